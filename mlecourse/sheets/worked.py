"""Finds where a worked solution starts in a cell, and refuses to guess where that is in doubt."""

import re
from collections.abc import Sequence

from .cells import Cell

_WORD = r"(?:(?:worked|model|sample|suggested|example|full) +)?solutions?|(?:worked|model) answers?"
_OF = r"(?: +(?:to|for|of))?(?: *(?:question|exercise|problem|part|q))? *(?:\d[\d.]*[a-z]?|\(\w+\))"
_LABEL = rf"(?:{_WORD}|answer key)(?:{_OF})*"
_STRESS = r"(?:[*_]|</?\w[^<>\n]*>)"
# The label is closed by punctuation, by the end of its line, or by emphasis and a new sentence.
_CLOSED = rf"(?:{_STRESS}* *(?:[.:!—–]|- |-->|#*$)|{_STRESS}+ +(?-i:[^a-z ]))"
_LEAD = rf"^(?:[\s>#+-]|\d+[.)]|<!--|{_STRESS})*"
_MARKED_LEAD = r"^[ \t>+-]*(?:\d+[.)] *)?[#*_<](?:[#*_ !-]|<?\w*>)*"

_STARTS = {
    "code": re.compile(rf"(?i)^\s*#[#\s*=-]*{_LABEL} *(?:[.:!—–=*-]|#*$)"),
    "markdown": re.compile(rf"(?i){_LEAD}{_LABEL}{_CLOSED}"),
}
# These may be worked answers, or may be meant for students.
_DOUBTS = {
    "code": re.compile(rf"(?i)#[#\s*=-]*(?:begin +)?(?:(?:{_WORD})\b|answers? *:\s*\S)"),
    "markdown": re.compile(
        rf"(?i){_MARKED_LEAD}(?:begin +)?(?:{_WORD})(?![a-z])"
        rf"|{_STRESS}{_LABEL}{_STRESS}*[.:]"
        rf"|{_LEAD}answers?(?:{_OF})*{_STRESS}*[.:](?:{_STRESS}| )*+[^\s.…]"
    ),
}
_OPENS_PROSE = re.compile(r"\s*(?:Worked [Ss]|S)olution\b")
_NEXT_QUESTION = re.compile(r"(?m)^(?:##? |[#*_][#*_ ]*(?:Question|Exercise|Problem) +\d).*")


def split(cell: Cell, number: int) -> tuple[str, str]:
    """The text of a cell that is for students, and the solution that runs from there to its end."""
    kind = "code" if cell.kind == "code" else "markdown"
    lines = cell.text.splitlines(keepends=True)
    start = next((k for k, line in enumerate(lines) if _STARTS[kind].match(line)), len(lines))
    shown = "".join(lines[:start])
    doubtful = [line for line in lines[:start] if _DOUBTS[kind].search(line)]
    if doubtful or (kind != "code" and _OPENS_PROSE.match(shown)):
        raise ValueError(
            f"Is this line of cell {number} a worked solution? "
            f"{(doubtful or [shown])[0].strip()[:80]!r} If so, start its line with "
            f"{'# Solution:' if kind == 'code' else '**Solution.**'} If it is for students, "
            "open it with other words."
        )
    prose = re.sub(r"(?s)```.*?```", "", "".join(lines[start + 1 :]))
    if kind != "code" and (heading := _NEXT_QUESTION.search(prose)):
        raise ValueError(
            f"Students will not see {heading[0]!r} in cell {number}, since a solution runs to the "
            "end of its cell. Start a new cell there, or use ### within a solution."
        )
    return shown, "".join(lines[start:])


def require_ended(kind: str, solution: str, following: Sequence[Cell], number: int) -> None:
    """Refuse a heading over a solution that may go on in the cells that students see next."""
    first, _, rest = solution.strip().partition("\n")
    bare = not rest and re.fullmatch(rf"(?i){_LEAD}{_LABEL}(?:\W|{_STRESS})*", first)
    for cell in following if bare or (kind != "code" and re.match("##? ", first)) else ():
        shown = split(cell, number + 1)[0].strip()
        if shown and not shown.startswith("sheet.score" if cell.kind == "code" else "#"):
            raise ValueError(
                f"The solution under {first[:40]!r} in cell {number} ends with that cell, so "
                "students would see the next one. Mark that as a solution too, or put a heading "
                "above it."
            )
