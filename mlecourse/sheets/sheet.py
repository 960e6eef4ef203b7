"""An exercise sheet: the one object through which questions are set and answers handed in."""

import base64
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import records
from .feedback import Feedback, Hint, Note, Score, Verdict

if TYPE_CHECKING:  # It brings SymPy, which a notebook being graded need not wait for.
    from ..model.model import Model
    from .questions import Question

KINDS = ("formula", "number", "choice", "function", "written", "derivation")
_NAME = re.compile(r"\w[\w./-]{0,79}")
_RUN_AGAIN = "Run all the cells again, with Kernel > Restart Kernel and Run All Cells."

# The student copy of each sheet that was opened last in this kernel.
_opened: dict[str, "Sheet"] = {}


class Unopened(ValueError):
    """A sheet cannot be opened."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook. A traceback would quote the cell, and so the packed key."""
        return [str(self)]


class Sheet:
    """A sheet of questions. Students call `answer`, `hint` and `score`; authors call the rest.

    Every kind of question takes `marks`, `hints` (given one at a time, on request) and `wrong`
    (a dict from a wrong answer to what its writer should be told).

    Args:
        name: Tells this sheet from others, and seeds its data. It must not change once released.
        format: The version of the sheet format that the notebook is written in.
        student: The student's id, which seeds the data. A student copy has it from `start`.
        questions: The questions, as `mlecourse release` packs them. Marking empties this text.
        edition: Lets a question change, while the copies already out are marked as they were.
    """

    def __init__(
        self,
        name: str,
        *,
        format: int,
        student: object = None,
        questions: str | None = None,
        edition: int = 1,
    ) -> None:
        if format != records.FORMAT:
            raise Unopened(
                f"This sheet is in format {format!r}, and this mlecourse reads format "
                f"{records.FORMAT}. Upgrade mlecourse."
            )
        if questions is not None and student is None and name in _opened:
            student = _opened[name].student
        self.name, self.edition = _checked(name), edition
        self.student: str = records.student_id(student)
        self.questions: dict[str, Question] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.steps: list[str] = []  # the names that derivations have set
        self._given: dict[str, object] = {}  # the answers that count, as plain data
        self._numbers: dict[str, str] = {}  # of the questions, as the notebook's headings give them
        self._hints_given: dict[str, int] = {}
        self._drawn: dict[str, str] = {}  # the id under which each label's data were last drawn
        self._former: dict[str, Question] = {}  # the questions under the id before this one
        self._recorder = records.recorder
        if self._recorder:
            self._recorder.record(self.name, self.student)
        if questions is not None:
            self._take_over()
        if questions is not None and not self._recorder:
            self._unpack(questions)
            if student is None:
                _show(Note("Type your id above, between quotes. Then run both cells again."))

    @classmethod
    def start(cls, name: str, student: object) -> "Sheet":
        """Take the student's id. In a student copy, the folded cell then brings the questions."""
        sheet = cls(name, format=records.FORMAT, student=student)
        sheet._take_over()
        return sheet

    def __repr__(self) -> str:
        return f"Sheet {self.name}, with {len(self.questions)} questions"

    def random(self, label: str) -> np.random.RandomState:
        """Random numbers that depend only on the sheet's name, the student's id and `label`."""
        self._drawn[str(label)] = self.student
        return records.seeded(self.name, self.student, str(label))

    def answer(self, question: str = "", answer: object = ..., *more: object) -> None:
        """Hand in an answer, and see how it did. The last one that is not blank counts."""
        question, answer = str(question)[:100], (answer, *more) if more else answer
        if self._recorder:
            value = records.plain_answer(answer, self._recorder.trials.get(question, []))
            edition = {"edition": self.edition} if self.edition != 1 else {}
            self._recorder.record(
                self.name, self.student, question=question, value=value, **edition
            )
        elif asked := self._question(question):
            verdict = self._judge(asked, answer)
            if verdict.status != "blank":
                self.verdicts[question] = verdict
                # Whether a line follows depends on the lines before it, as they now stand.
                for name in self.verdicts if asked.kind == "step" else ():
                    if (other := self.questions[name]).kind == "step" and name != question:
                        self.verdicts[name] = other.judge(self._given[name], (), self._given)
            hints_left = len(asked.hints) - self._hints_given.get(question, 0)
            _show(Feedback(verdict, self._score(), hints_left))

    def hint(self, question: str = "") -> None:
        """Show the next hint for a question."""
        if not self._recorder and (asked := self._question(str(question))):
            given = min(self._hints_given.get(asked.name, 0) + 1, len(asked.hints))
            self._hints_given[asked.name] = given
            _show(Hint(asked.hints[:given], len(asked.hints)))

    def score(self) -> None:
        """Show the marks of the answers that have been run, question by question."""
        if not self._recorder and self._has_questions():
            _show(self._score())

    def formula(self, name: str, answer: object, **options: object) -> None:
        """Ask for a formula, about a `model` or about `params` and `support`, `up_to` something."""
        self._set("formula", name, answer, **options)

    def number(self, name: str, answer: float | Sequence[float], **options: object) -> None:
        """Ask for a number or several, to so many `digits` or `decimals`, or a `tolerance`."""
        self._set("number", name, answer, **options)

    def choice(self, name: str, answer: str, **options: object) -> None:
        """Ask for a letter among `options`, or for all that apply."""
        self._set("choice", name, answer, **options)

    def function(self, name: str, answer: Callable[..., object], **options: object) -> None:
        """Ask for a function, to be tried on the arguments that `inputs(rng)` returns."""
        self._set("function", name, answer, **options)

    def written(self, name: str, **options: object) -> None:
        """Ask for a few sentences, which a person marks."""
        self._set("written", name, None, **options)

    def derivation(
        self,
        name: str,
        model: "Model",
        steps: Sequence[str] = ("loglik", "score", "mle"),
        marks: float | Mapping[str, float] = 1,
        hints: Mapping[str, Sequence[str]] | None = None,
        censored: bool = False,
    ) -> None:
        """Ask for each step, as `name.loglik` and so on. A line that follows earns half marks."""
        if self._recorder:
            return
        from .derivations import steps_of

        try:
            for question in steps_of(_checked(name), model, steps, marks, hints or {}, censored):
                self.questions[_checked(question.name)] = question
                self.steps.append(question.name)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Derivation {name!r}: {error}") from None

    def _set(self, kind: str, name: str, answer: object, **options: object) -> None:
        if self._recorder:
            return
        from .quantities import Function, Number
        from .questions import Choice, Formula, Written

        build: Any = {q.kind: q for q in (Formula, Number, Choice, Function, Written)}[kind]
        try:
            self.questions[name] = build(_checked(name), answer, **options)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Question {name!r}: {error}") from None

    def _judge(self, asked: "Question", answer: object) -> Verdict:
        """The verdict, which does not blame the working for what a change of id has done."""
        from .slips import tried

        trials = asked.trials("practice")
        value = tried(answer, trials)
        if not records.is_blank(value):
            self._given[asked.name] = value
        verdict = asked.judge(value, trials, self._given)
        if verdict.status == "written" and re.search("[\a\b\f\t\v\r]", str(value)):
            advice = 'Python has changed a backslash. To keep them, open with an r: `r"""`.'
            return replace(verdict, message=advice)
        former = self._former.get(asked.name, asked)
        personal = former.answer != asked.answer if asked.keyed else asked.kind == "number"
        if verdict.status not in ("wrong", "recorded") or trials or not personal:
            return verdict
        if {*self._drawn.values()} - {self.student}:
            changed = "Your id has changed, and some of the data here are still the old id's."
            status = "unreadable" if asked.keyed else "recorded"
            return replace(verdict, status=status, message=f"{changed} {_RUN_AGAIN}")
        if former.judge(value).marks:
            changed = "That was right for your earlier id, but your data have changed with it."
            return replace(verdict, message=f"{changed} Run the cells again, and use the new data.")
        return verdict

    def _has_questions(self) -> bool:
        if not self.questions:
            _show(Note(f"The folded cell under your id has yet to run. {_RUN_AGAIN}"))
        return bool(self.questions)

    def _question(self, name: str) -> "Question | None":
        if self._has_questions() and name not in self.questions:
            names = ", ".join(f'"{known}"' for known in self.questions)
            _show(Note(f"Give the question's name first, between quotes. This sheet has {names}."))
        return self.questions.get(name)

    def _score(self) -> Score:
        questions = self.questions.values()
        return Score(
            tuple(self.verdicts.get(q.name) or q.judge(None) for q in questions),
            self.student,
            all(q.keyed for q in questions),
            self._numbers,
            {q.name for q in questions if q.kind == "written"},
        )

    def _take_over(self) -> None:
        """Follow on from the last opening of this sheet, whose data are still in the kernel."""
        if last := _opened.get(self.name):
            changed = last.student != self.student and last.questions
            self._drawn, self._former = last._drawn, last.questions if changed else last._former
        _opened[self.name] = self
        if not self._recorder:
            from .slips import watch

            watch()

    def _unpack(self, packed: str) -> None:
        try:
            contents = unpack(packed)
            key = Sheet(
                self.name, format=records.FORMAT, student=self.student, edition=self.edition
            )
            exec(contents.get("key", ""), {"sheet": key})
            from .questions import Unkeyed
        except (Exception, KeyboardInterrupt) as error:
            why = str(error) or "Run this cell again."
            raise Unopened(f"The questions were not loaded. {why}") from None
        unkeyed = {form["name"]: Unkeyed(**form) for form in contents.get("forms", [])}
        self.questions, self._numbers = key.questions | unkeyed, contents.get("numbers", {})


def pack(contents: Mapping[str, object]) -> str:
    """Keeps a key from being read by accident. It is no protection against a student who tries."""
    return base64.b64encode(json.dumps(contents).encode()[::-1]).decode()


def unpack(packed: str) -> dict[str, Any]:
    """What `pack` was given."""
    try:
        return json.loads(base64.b64decode(packed, validate=True)[::-1])
    except ValueError:
        raise ValueError(
            "The text after questions= has been changed. Take it from a fresh copy."
        ) from None


def _checked(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be a name: use up to 80 letters, digits and - _ . /")
    return name


def _show(result: object) -> None:
    from IPython.display import display

    display(result)
