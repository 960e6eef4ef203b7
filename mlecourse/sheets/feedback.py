"""What a student is shown: the verdict on an answer, a hint, the score."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass

# Each status has a sign and a word, so colour adds only emphasis. Text keeps the theme's colour.
STATUSES = {
    "right": ("✓", "Right", "#2a9150"),
    "follows": ("½", "Follows", "#b07a00"),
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
        """The marks earned, apart from those that a person gives."""
        return sum(verdict.marks for verdict in self.verdicts.values())


@dataclass(frozen=True)
class Score:
    """The verdicts so far. Without a key, as in a copy for credit, answers can only be counted."""

    verdicts: tuple[Verdict, ...]
    student: str
    keyed: bool
    numbers: Mapping[str, str]
    written: Set[str]

    @property
    def summary(self) -> str:
        """The marks that were earned, or the answers that were given, out of how many."""
        if not self.keyed:
            done = sum(verdict.status in ("recorded", "written") for verdict in self.verdicts)
            return f"Answered: {done} of {len(self.verdicts)}."
        marks = sum(verdict.marks for verdict in self.verdicts)
        out_of = sum(v.out_of for v in self.verdicts if v.question not in self.written)
        return f"Score: {marks:g} of {out_of:g}."

    @property
    def answered(self) -> list[int]:
        """The places of the questions that have an answer."""
        return [k for k, verdict in enumerate(self.verdicts) if verdict.status != "blank"]

    @property
    def _caution(self) -> str:
        """A kernel cannot see an edit that was not run, so this is always said."""
        start = (
            "This counts the answers as you last ran them, and the saved notebook may earn "
            "something else."
            if self.answered
            else "No answer has been run since the sheet was started. Any that you typed before "
            "are not lost."
        )
        return f"{start} To check, restart the kernel, run all cells, and save."

    @property
    def _signature(self) -> str:
        if self.student:
            return f"Your id: {self.student}."
        return "" if self.keyed else "You have not typed your id in the first code cell."

    def _marks(self, verdict: Verdict) -> str:
        if not verdict.out_of:
            return ""
        if verdict.question in self.written:
            return f"{verdict.out_of:g}, marked by a person"
        return f"{verdict.marks:g} of {verdict.out_of:g}" if self.keyed else f"{verdict.out_of:g}"

    def _title(self, verdict: Verdict, style: str = "{}") -> str:
        number = self.numbers.get(verdict.question)
        return (f"{number}. " if number else "") + style.format(verdict.question)

    def __repr__(self) -> str:
        width = max((len(self._title(verdict)) for verdict in self.verdicts), default=0)
        rows = [
            f"{self._title(v):{width}}  {' '.join(STATUSES[v.status][:2]):18}  {self._marks(v)}"
            for v in self.verdicts
        ]
        lines = [*rows, f"{self.summary} {self._signature}", self._caution]
        return "\n".join(map(str.strip, lines))

    def _repr_markdown_(self) -> str:
        rows = [
            f"| {self._title(v, '`{}`')} | {_badge(v.status)} | {self._marks(v)} |"
            for v in self.verdicts
        ]
        table = "\n".join(["| Question | Answer | Marks |", "| :-- | :-- | --: |", *rows])
        return f"{table}\n\n**{self.summary}** {_as_text(self._signature)}\n\n{self._caution}"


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
        if status != "blank" and len(self.score.answered) == 1 and self.score.answered[0]:
            parts.insert(1, "Earlier answers count once you have run their cells.")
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


@dataclass(frozen=True)
class Note:
    """The reply to a slip that left nothing to judge. It may quote a student's text."""

    text: str

    def __repr__(self) -> str:
        return f"{STATUSES['unreadable'][0]} {self.text}"

    def _repr_markdown_(self) -> str:
        return _badge("unreadable", "") + _as_text(self.text)


def _badge(status: str, style: str = "{}") -> str:
    sign, word, colour = STATUSES[status]
    return f'<span style="color: {colour}; font-weight: bold">{sign}</span> {style.format(word)}'


def _as_text(text: str) -> str:
    """Text that neither Markdown, HTML nor MathJax acts on."""
    escaped = re.sub(r"[\\`*_\[\]<>&~|]", lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))
    return escaped.replace("$", "<span>&#36;</span>")
