"""Writes an exam: its solution notebook, and a paper and a key that print from a browser."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from ..sheets.practice.exam import marks_of, name_of, notebook_of, problems_for
from ..symbolic.page.blackboard import Line
from ..symbolic.page.layout import Page, rows_of
from .pages import TEMPLATES, prose, typeset


def write_exam(topics: Sequence[str], seed: str, folder: Path) -> list[Path]:
    """Write the three files, unless that would replace any with something else."""
    problems = problems_for(topics, seed)
    template = TEMPLATES.get_template("paper.html")
    about = {"problems": problems, "name": name_of(problems), "marks": marks_of}
    about |= {"page_for": Page, "html": _html}
    texts = {
        folder / "exam.ipynb": notebook_of(problems),
        folder / "paper.html": template.render(about, key=False),
        folder / "key.html": template.render(about, key=True),
    }
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise ValueError(f"{path} is left alone: move it away, or give another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_bytes(text.encode())
    return [*texts]


def _html(lines: Sequence[Line], page: Page) -> Markup:
    """Lines of a blackboard as paragraphs and displayed equations."""
    blocks = (block for line in lines for block in line.typeset(page).split("\n\n"))
    return Markup("\n").join(piece for block in blocks for piece in _block(block))


def _block(block: str) -> Iterator[Markup]:
    if display := re.fullmatch(r"\$\$\n(.*)\n\$\$", block):
        rows = (typeset(rf"\displaystyle {row}") for row in rows_of(display[1]))
        yield Markup('<div class="display"><div>{}</div></div>').format(
            Markup("</div><div>").join(rows)
        )
    else:
        pieces = enumerate(map(prose, block.split("**")))
        text = Markup().join(Markup("<b>{}</b>").format(p) if k % 2 else p for k, p in pieces)
        yield Markup("<p>{}</p>").format(text)
