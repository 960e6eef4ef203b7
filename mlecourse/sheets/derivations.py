"""The questions that are the steps of one derivation, where a line that follows earns half."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ..model.model import Model
from ..symbolic.algebra.equivalence import UP_TO
from ..symbolic.steps.step import check_size
from ..symbolic.working.lines import STEPS, Entries, form_of, names_in, right_line, subject
from ..symbolic.working.verdicts import judge
from .feedback import Verdict
from .questions import Question
from .reading import READERS
from .records import Trials

FOLLOWING = 0.5  # of the marks, for a line that is rightly worked from a wrong one


class DerivationStep(Question):
    """One line of a derivation. The model is its key."""

    kind = "step"

    def __init__(
        self, derivation: str, step: str, model: Model, marks: float, hints: Sequence[str]
    ) -> None:
        super().__init__(f"{derivation}.{step}", None, marks, hints)
        # Found now, so that the time it takes does not count against a student's answer.
        right_line(model, "mle")
        if not right_line(model, step):
            raise ValueError(f"There is no formula for the {STEPS[step].title}: leave out {step}.")
        self.derivation, self.step, self.model = derivation, step, model
        params = [*model.params]
        self.form = {"step": step, "params": params, **names_in(model)}
        self.wanted = ", ".join(filter(None, [form_of(step, params), UP_TO[STEPS[step].up_to]]))

    def marked(
        self, verdict: Verdict, answer: Entries, trials: Trials, given: Mapping[str, object]
    ) -> Verdict:
        """As `check` judges it, beside the other lines that have been given and can be read."""
        lines = {}
        for step in STEPS:
            with suppress(Exception):  # That line's own verdict says what is wrong with it.
                value = given[f"{self.derivation}.{step}"]
                lines[step] = READERS[self.kind](value, **self.form | {"step": step})
        line = judge(self.model, self.step, lines | {self.step: answer})
        share = {"right": 1, "follows": FOLLOWING, "wrong": 0}[line.verdict]
        mistake, message = line.finding
        marks = share * self.marks
        return replace(verdict, status=line.verdict, marks=marks, mistake=mistake, message=message)


def steps_of(
    name: str,
    model: Model,
    steps: Sequence[str],
    marks: float | Mapping[str, float],
    hints: Mapping[str, Sequence[str]],
    censored: bool,
) -> list[DerivationStep]:
    """A question for each step, once the author's arguments have been checked."""
    check_size(model)
    steps = [steps] if isinstance(steps, str) else list(steps)
    if not steps or len({*steps} & STEPS.keys()) < len(steps):
        raise ValueError(f"steps lists some of {', '.join(STEPS)}, once each, not {steps!r}.")
    marks = marks if isinstance(marks, Mapping) else dict.fromkeys(steps, marks)
    if not isinstance(hints, Mapping) or not {*marks, *hints} <= {*steps}:
        raise ValueError(f"A dict of marks or hints goes by the steps: {', '.join(steps)}.")
    model = subject(model.with_n_apart, censored, steps)
    return [DerivationStep(name, s, model, marks.get(s, 1), hints.get(s, ())) for s in steps]
