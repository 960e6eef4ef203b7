"""What a student is shown: the verdict on an answer, a hint, the score."""

import re
from dataclasses import dataclass

# Each status has a sign and a word, so colour adds only emphasis. Text keeps the theme's colour.
STATUSES = {
    "right": ("✓", "Right", "#2a9150"),
    "wrong": ("✗", "Not yet", "#d9582b"),
    "unreadable": ("?", "Cannot be marked", "#b07a00"),
    "blank": ("○", "Not answered yet", "#808080"),
    "written": ("✎", "Recorded", "#3b82d0"),
    "recorded": ("●", "Recorded", "#3b82d0"),
}


@dataclass(frozen=True)
class Verdict:
    """How one answer did. `answer`, and the message for an unreadable one, are a student's text."""

    question: str
    status: str
    marks: float
    out_of: float
    message: str = ""
    mistake: str = ""
    answer: str = ""
    latex: str = ""


@dataclass(frozen=True)
class Marked:
    """One submission's verdicts, the id typed in it, and another sheet's name, if it has one."""

    student: str
    verdicts: dict[str, Verdict]
    other_sheet: str

    @property
    def score(self) -> float:
        return sum(verdict.marks for verdict in self.verdicts.values())


@dataclass(frozen=True)
class Score:
    """The verdicts so far. Without a key, as in a copy for credit, answers can only be counted."""

    verdicts: tuple[Verdict, ...]
    student: str
    keyed: bool

    @property
    def summary(self) -> str:
        if not self.keyed:
            done = sum(verdict.status in ("recorded", "written") for verdict in self.verdicts)
            return f"Answered: {done} of {len(self.verdicts)}."
        marks = sum(verdict.marks for verdict in self.verdicts)
        return f"Score: {marks:g} of {sum(verdict.out_of for verdict in self.verdicts):g}."

    @property
    def _signature(self) -> str:
        if self.student:
            return f"Your id: {self.student}."
        return "" if self.keyed else "You have not typed your id in the first code cell."

    def _marks(self, verdict: Verdict) -> str:
        if not verdict.out_of:
            return ""
        return f"{verdict.marks:g} of {verdict.out_of:g}" if self.keyed else f"{verdict.out_of:g}"

    def __repr__(self) -> str:
        width = max((len(verdict.question) for verdict in self.verdicts), default=0)
        rows = [
            f"{v.question:{width}}  {' '.join(STATUSES[v.status][:2]):18}  {self._marks(v)}".strip()
            for v in self.verdicts
        ]
        return "\n".join([*rows, f"{self.summary} {self._signature}".strip()])

    def _repr_markdown_(self) -> str:
        rows = [
            f"| `{v.question}` | {_badge(v.status)} | {self._marks(v)} |" for v in self.verdicts
        ]
        table = "\n".join(["| Question | Answer | Marks |", "| :-- | :-- | --: |", *rows])
        return f"{table}\n\n**{self.summary}** {_as_text(self._signature)}".strip()


@dataclass(frozen=True)
class Feedback:
    """The reply to `sheet.answer`."""

    verdict: Verdict
    score: Score
    hints_left: int

    @property
    def _footer(self) -> str:
        name, status = self.verdict.question, self.verdict.status
        if status == "blank" and self.verdict not in self.score.verdicts:
            return "The answer that you gave before still counts."
        offer = f'For a hint, run `sheet.hint("{name}")`.' if self.hints_left else ""
        parts = [self.score.summary * (status != "blank"), offer * (status in ("wrong", "blank"))]
        if not self.score.keyed and not self.score.student and status != "blank":
            parts.append(self.score._signature)
        return " ".join(filter(None, parts))

    def __repr__(self) -> str:
        sign, word, _ = STATUSES[self.verdict.status]
        read = f"Read as: {self.verdict.answer}" if self.verdict.latex else ""
        lines = [f"{sign} {word}. {self.verdict.message}".strip(), read, self._footer]
        return "\n".join(filter(None, lines))

    def _repr_markdown_(self) -> str:
        verdict = self.verdict
        message = _as_text(verdict.message) if verdict.status == "unreadable" else verdict.message
        read = rf"Read as: $\quad\displaystyle {verdict.latex}$" if verdict.latex else ""
        lines = [f"{_badge(verdict.status, '**{}.**')} {message}".strip(), read, self._footer]
        return "\n\n".join(filter(None, lines))


@dataclass(frozen=True)
class Hint:
    """The hints asked for so far, out of `total`."""

    hints: tuple[str, ...]
    total: int

    def _lines(self, heading: str) -> list[str]:
        lines = [
            f"{heading.format(f'Hint {k} of {self.total}.')} {hint}"
            for k, hint in enumerate(self.hints, 1)
        ]
        more = ["Run this again for the next hint."] * (len(self.hints) < self.total)
        return [*lines, *more] or ["This question has no hints."]

    def __repr__(self) -> str:
        return "\n".join(self._lines("{}"))

    def _repr_markdown_(self) -> str:
        return "\n\n".join(self._lines("**{}**"))


def _badge(status: str, style: str = "{}") -> str:
    sign, word, colour = STATUSES[status]
    return f'<span style="color: {colour}; font-weight: bold">{sign}</span> {style.format(word)}'


def _as_text(text: str) -> str:
    """Text that neither Markdown, HTML nor MathJax acts on."""
    escaped = re.sub(r"[\\`*_\[\]<>&~|]", lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))
    return escaped.replace("$", "<span>&#36;</span>")
