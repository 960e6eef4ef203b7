"""Shows the verdicts on a student's working, with each line as it was read."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from ...formula.typeset import as_declared
from ..page.blackboard import Label, Say, Show, inline
from ..page.layout import Page
from .mistakes import Finding

# Each has a sign and a word, so colour adds only emphasis.
VERDICTS = {
    "right": ("✓", "Right", "#2a9150"),
    "follows": ("→", "Follows", "#b07a00"),
    "wrong": ("✗", "Not yet", "#d9582b"),
}


@dataclass(frozen=True)
class Judged:
    """One line: its `entries` as they were read, and the title of the line it follows from."""

    step: str
    title: str
    entries: tuple[tuple[Label | sp.Symbol, sp.Expr], ...]
    verdict: str
    source: str
    diagnose: Callable[[], Finding]  # Naming a mistake takes longer than the verdict.

    @property
    def finding(self) -> Finding:
        """The name of its mistake, if that is certain, and what to tell the student."""
        if self.verdict == "follows":
            return "", f"This is rightly worked from your {self.source}, so it carries that slip."
        return self.diagnose() if self.verdict == "wrong" else ("", "")


@dataclass(frozen=True, repr=False)
class Report:
    """The verdict on each line. It displays the first slip, and never the right formula."""

    lines: tuple[Judged, ...]
    names: tuple[str, ...]

    @property
    def verdicts(self) -> dict[str, str]:
        """For each step: "right", "wrong", or "follows" if rightly worked from a wrong line."""
        return {line.step: line.verdict for line in self.lines}

    @property
    def summary(self) -> str:
        """Where to look first."""
        slips = [line.title for line in self.lines if line.verdict == "wrong"]
        if not slips:
            return "Every line is right." if self.lines[1:] else "That is right."
        advice = " Mend that, and work on from there." * (slips[0] != self.lines[-1].title)
        return f"The {'first ' * bool(slips[1:])}slip is in your {slips[0]}.{advice}"

    def __repr__(self) -> str:
        rows = [self.summary]
        for line in self.lines:
            sign, word, _ = VERDICTS[line.verdict]
            rows.append(f"{sign} {line.step}: {word}. {line.finding[1]}".strip())
            rows += [as_declared(Show(a, "=", b).plain(), self.names) for a, b in line.entries]
        return "\n".join(rows)

    def _repr_markdown_(self) -> str:
        blocks, page = [f"**{self.summary}**"], Page(self.names)
        for line in self.lines:
            sign, word, colour = VERDICTS[line.verdict]
            badge = f'<span style="color: {colour}; font-weight: bold">{sign}</span>'
            blocks.append(f"{badge} `{line.step}` **{word}.** {line.finding[1]}".strip())
            read = (inline(r"\qquad\displaystyle", a, "=", b) for a, b in line.entries)
            typeset = " ".join(Say("@", equation).typeset(page) for equation in read)
            blocks.append(as_declared(typeset, self.names, maths=True))
        return "\n\n".join(blocks)
