"""Finds where a worked solution starts in a cell, and refuses to guess where that is in doubt."""

import re
from collections.abc import Sequence

from .cells import Cell

# A label is "Solution", "Worked solutions", "Solution to question 2(b)" or the like.
_WORD = r"(?:(?:worked|model|sample|suggested|full) +)?solutions?|(?:worked|model) answers?"
_PLACE = r"\d++(?:\.\d+)*+[a-z]?|\(\w+\)"
_OF = rf"(?: +(?:to|for|of))?(?: *(?:question|exercise|problem|part|q))? *(?:{_PLACE})"
_LABEL = rf"(?:{_WORD}|answer key)(?:{_OF})*"
_STRESS = r"(?:[*_]|</?\w[^<>\n]*>)"
_INDENT = r"^(?:[ \t>+-]|\* |\d+[.)])*+"  # of a quotation or a list
_MARKUP = rf"(?:[# ]|<!--|{_STRESS})"
# It is closed by punctuation, by the end of its line, or by emphasis and a new sentence.
_CLOSED = rf"(?:{_STRESS}* *(?:[.:!—–]|- |-->|#*\s*$)|{_STRESS}+ +(?-i:[^a-z ]))"
_COMMENT = r"#[# \t*=-]*"

_STARTS = {
    "code": rf"^[ \t]*{_COMMENT}{_LABEL} *(?:[.:!—–=*]|-(?!\w)|#*\s*$)",
    # With no markup, a word in lower case or in a list may be part of a prompt.
    "markdown": rf"(?:{_INDENT}{_MARKUP}+|^[ >]*(?-i:(?=[A-Z]))){_LABEL}{_CLOSED}",
}
# These may be worked answers, or may be meant for students.
_DOUBTS = {
    "code": rf"{_COMMENT}(?:begin +)?(?:(?:{_WORD})\b|answers? *: *\S)",
    "markdown": "|".join(
        [
            rf"{_INDENT}{_MARKUP}+(?:begin +)?(?:{_WORD})(?![a-z])",
            rf"{_INDENT}{_LABEL}{_CLOSED}",
            rf"{_STRESS}{_LABEL}{_STRESS}*[.:]",
            r"\A\s*(?-i:Worked [Ss]|S)olution\b",
            rf"{_INDENT}{_MARKUP}*answers?(?:{_OF})*{_STRESS}*(?:[.:]|$)(?:{_STRESS}|\s)*+[^.…]",
        ]
    ),
}
_NEXT_QUESTION = re.compile(r"\n(##? .*|[#*_][#*_ ]*(?:Question|Exercise|Problem) +\d.*)")


def split(cell: Cell, number: int) -> tuple[str, str]:
    """The text of a cell that is for students, and the solution that runs from there to its end."""
    kind = "code" if cell.kind == "code" else "markdown"
    text = cell.text.replace("\N{NO-BREAK SPACE}", " ")
    found = re.search(_STARTS[kind], text, re.IGNORECASE | re.MULTILINE)
    start = found.start() if found else len(cell.text)
    shown, solution = cell.text[:start], cell.text[start:]
    if doubt := re.search(_DOUBTS[kind], text[:start], re.IGNORECASE | re.MULTILINE):
        line = shown[doubt.start() :].strip().splitlines()[0]
        marker = "# Solution:" if kind == "code" else "**Solution.**"
        raise ValueError(
            f"In cell {number}, {line[:80]!r} may be a worked solution. If it is, start a line "
            f"with {marker} in its place. If it is for students, open it with other words."
        )
    heading = _NEXT_QUESTION.search(re.sub(r"(?s)```.*?```", "", solution))
    if heading and kind != "code":
        raise ValueError(
            f"Students will not see {heading[1]!r} in cell {number}, since a solution runs to the "
            "end of its cell. Start a new cell there, or use ### within a solution."
        )
    return shown, solution


def require_ended(kind: str, solution: str, following: Sequence[Cell], number: int) -> None:
    """Refuse a bare or main heading whose solution may go on in the cell that students see next."""
    bare = re.fullmatch(rf"(?i)(?:{_STRESS}|\W)*+{_LABEL}(?:{_STRESS}|\W)*+", solution)
    for cell in following if bare or (kind != "code" and re.match("##? ", solution)) else ():
        shown = split(cell, number + 1)[0].strip()
        if shown and not shown.startswith("sheet.score" if cell.kind == "code" else "#"):
            raise ValueError(
                f"The solution in cell {number} ends with that cell, so students would see the "
                "next one. Mark that as a solution too, or put a heading above it."
            )
