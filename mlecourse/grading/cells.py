"""Read the cells of a notebook that anyone may have saved, in any of its formats."""

import json


def read_cells(content: bytes) -> list[tuple[str, str]]:
    """Each cell's type and text. Metadata, ids and saved outputs play no part."""
    start = content[:4096].lstrip(b"\xef\xbb\xbf \t\r\n")
    if not start and len(content) < 4096:
        raise ValueError("empty file")
    if start.startswith(b"<"):
        raise ValueError("not a notebook: an HTML page")
    try:
        notebook = json.loads(content, strict=False)
    except (ValueError, RecursionError):
        if start.startswith(b"{"):
            raise ValueError("unreadable: the file is truncated or damaged") from None
        raise ValueError("not a notebook") from None
    try:
        pages = [notebook] if "cells" in notebook else notebook["worksheets"]  # Formats 4 and 3.
        cells = [cell for page in pages for cell in page["cells"] if isinstance(cell, dict)]
        return [
            (cell.get("cell_type", "code"), "".join(cell.get("source") or cell.get("input") or ""))
            for cell in cells
        ]
    except (KeyError, TypeError):
        raise ValueError("not a notebook: JSON of another kind") from None
