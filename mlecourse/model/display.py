"""Sets out a declaration in LaTeX, with the user's own text kept as text."""

import re
from collections.abc import Hashable, Iterable


def coded(levels: Iterable[Hashable] | None) -> list[str]:
    """Each level beside its code, in LaTeX."""
    return [rf"{k}\colon {verbatim(str(level))}" for k, level in enumerate(levels or ())]


def verbatim(text: str) -> str:
    """A user's text in LaTeX, where MathJax shows it as it is and nothing in it can act."""
    parts = re.split(r"([\\{}$%&#_^~<>`*])", " ".join(text.split()))
    signs = {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"{\sim}", "`": r"\grave{\phantom{a}}"}
    signs |= {"<": "{<}", ">": "{>}", "*": "{*}"}
    return "".join(
        signs.get(part, f"\\{part}") if k % 2 else rf"\texttt{{{part}}}"
        for k, part in enumerate(parts)
        if part
    )


def displayed(*groups: list[str]) -> str:
    """Formulas set flush left, with each group starting a line, and four to a line."""
    lines = [
        r", \quad ".join(group[k : k + 4]) for group in groups for k in range(0, len(group), 4)
    ]
    body = r" \\[4pt] ".join(f"& {line}" for line in lines)
    return rf"$\displaystyle \begin{{aligned}} {body} \end{{aligned}}$"
