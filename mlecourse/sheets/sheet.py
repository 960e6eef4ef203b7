"""An exercise sheet: the one object through which questions are set and answers handed in."""

import base64
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import records
from .feedback import Feedback, Hint, Score, Verdict

if TYPE_CHECKING:
    from .questions import Question

KINDS = ("formula", "number", "choice", "function", "written")
_NAME = re.compile(r"\w[\w./-]{0,79}")


class Sheet:
    """A sheet of questions. Students call `answer`, `hint` and `score`; authors call the rest.

    Every kind of question takes `marks`, `hints` (given one at a time, on request) and `wrong`
    (a dict from a wrong answer to what its writer should be told).

    Args:
        name: Tells this sheet from others, and seeds its data. It must not change once released.
        format: The version of the sheet format that the notebook is written in.
        student: The student's id, which seeds the data.
        questions: The questions, as `mlecourse release` packs them.
    """

    def __init__(self, name: str, *, format: int, student: Any = "", questions: str = "") -> None:
        if format != records.FORMAT:
            raise ValueError(
                f"This sheet is in format {format!r}, and this mlecourse reads format "
                f"{records.FORMAT}. Upgrade mlecourse."
            )
        self.name, self.student = _checked(name), records.student_id(student)
        self.questions: dict[str, Question] = {}
        self.verdicts: dict[str, Verdict] = {}
        self._hints_given: dict[str, int] = {}
        self._recorder = records.recorder
        if self._recorder:
            self._recorder.record(self.name, self.student)
        elif questions:
            self._unpack(questions)

    def __repr__(self) -> str:
        return f"Sheet {self.name}, with {len(self.questions)} questions"

    def random(self, label: str) -> np.random.RandomState:
        """Random numbers that depend only on the sheet's name, the student's id and `label`."""
        return records.seeded(self.name, self.student, str(label))

    def answer(self, question: str, answer: Any = ...) -> None:
        """Hand in an answer, and see how it did. The last one that is not blank counts."""
        if self._recorder:
            question = str(question)[:100]
            value = records.plain_answer(answer, self._recorder.trials.get(question, []))
            self._recorder.record(self.name, self.student, question=question, value=value)
            return
        asked = self._question(question)
        trials = asked.trials("practice")
        verdict = asked.judge(records.plain_answer(answer, trials), trials)
        if verdict.status != "blank":
            self.verdicts[question] = verdict
        hints_left = len(asked.hints) - self._hints_given.get(question, 0)
        _show(Feedback(verdict, self._score(), hints_left))

    def hint(self, question: str) -> None:
        """Show the next hint for a question."""
        if not self._recorder:
            hints = self._question(question).hints
            given = min(self._hints_given.get(question, 0) + 1, len(hints))
            self._hints_given[question] = given
            _show(Hint(hints[:given], len(hints)))

    def score(self) -> None:
        """Show the marks so far, question by question."""
        if not self._recorder:
            _show(self._score())

    def formula(self, name: str, answer: Any, **options: Any) -> None:
        """Ask for a formula, about a `model` or about `params` and `support`, `up_to` something."""
        self._set("formula", name, answer, **options)

    def number(self, name: str, answer: float | Sequence[float], **options: Any) -> None:
        """Ask for a number or several, to so many `digits` or `decimals`, or a `tolerance`."""
        self._set("number", name, answer, **options)

    def choice(self, name: str, answer: str, **options: Any) -> None:
        """Ask for a letter among `options`, or for all that apply."""
        self._set("choice", name, answer, **options)

    def function(self, name: str, answer: Callable[..., Any], **options: Any) -> None:
        """Ask for a function, to be tried on the arguments that `inputs(rng)` returns."""
        self._set("function", name, answer, **options)

    def written(self, name: str, **options: Any) -> None:
        """Ask for a few sentences, which a person marks."""
        self._set("written", name, None, **options)

    def _set(self, kind: str, name: str, answer: Any, **options: Any) -> None:
        if self._recorder:
            return
        # These bring SymPy, which a notebook being graded need not wait for.
        from .quantities import Function, Number
        from .questions import Choice, Formula, Written

        build: Any = {q.kind: q for q in (Formula, Number, Choice, Function, Written)}[kind]
        try:
            self.questions[name] = build(_checked(name), answer, **options)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Question {name!r}: {error}") from None

    def _question(self, name: str) -> "Question":
        if name not in self.questions:
            names = ", ".join(self.questions) or "none yet"
            raise ValueError(f"This sheet has no question {name!r}. Its questions are: {names}.")
        return self.questions[name]

    def _score(self) -> Score:
        rows = (self.verdicts.get(name) or q.judge(None) for name, q in self.questions.items())
        keyed = all(question.keyed for question in self.questions.values())
        return Score(tuple(rows), self.student, keyed)

    def _unpack(self, packed: str) -> None:
        try:
            contents = json.loads(base64.b64decode(packed, validate=True)[::-1])
        except ValueError:
            raise ValueError(
                "The text after questions= has been changed. Take it from a fresh copy."
            ) from None
        if "key" in contents:
            exec(contents["key"], {"sheet": self})
        else:
            from .questions import Unkeyed

            self.questions = {form["name"]: Unkeyed(**form) for form in contents["forms"]}


def pack(contents: Mapping[str, Any]) -> str:
    """Keeps a key from being read by accident. It is no protection against a student who tries."""
    return base64.b64encode(json.dumps(contents).encode()[::-1]).decode()


def _checked(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be a name: use up to 80 letters, digits and - _ . /")
    return name


def _show(result: object) -> None:
    from IPython.display import display

    display(result)
