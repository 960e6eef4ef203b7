"""Read the cells of a notebook that anyone may have saved, in any of its formats."""

import hashlib
import json
from typing import NamedTuple


class Cell(NamedTuple):
    """Metadata, ids and saved outputs play no part. `pictures` are the cell's attachments."""

    kind: str
    text: str
    pictures: dict[str, object] | None = None


def read_cells(content: bytes) -> list[Cell]:
    """The cells, or a ValueError that says what the file is instead."""
    try:
        notebook = json.loads(content, strict=False)
    except json.JSONDecodeError as error:
        guesses = {
            "": "empty file",
            "<": "not a notebook: an HTML page",
            "{": "unreadable: the file is truncated or damaged",
        }
        raise ValueError(guesses.get(error.doc.lstrip()[:1], "not a notebook")) from None
    except (ValueError, RecursionError):  # Not text, or cut in the middle of a character.
        raise ValueError("not a notebook, or a truncated one") from None
    try:
        pages = [notebook] if "cells" in notebook else notebook["worksheets"]  # Formats 4 and 3.
        return [
            Cell(
                cell.get("cell_type", "code"),
                "".join(cell.get("source") or cell.get("input") or ""),
                cell.get("attachments"),
            )
            for page in pages
            for cell in page["cells"]
            if isinstance(cell, dict)
        ]
    except (KeyError, TypeError):
        raise ValueError("not a notebook: JSON of another kind") from None


def fingerprint(cells: list[Cell]) -> str:
    """What `release` notes in a copy's metadata. Running and saving the copy do not change it."""
    return hashlib.sha256(json.dumps([(c.kind, c.text) for c in cells]).encode()).hexdigest()[:16]


def is_untouched(content: bytes) -> bool:
    """Whether this file's cells are as they were released. Marking never looks at metadata."""
    try:
        return fingerprint(read_cells(content)).encode() in content
    except ValueError:
        return False
