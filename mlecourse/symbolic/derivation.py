"""`derive`: the seven steps from a density to its estimates and standard errors."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..data import read_data
from ..model import Model, NoMLE
from ..typeset import plain
from . import curvature, setting_up, solving
from .algebra import size
from .maximum import maximum
from .steps import Formulas, Step, StepMatrix, Worked
from .trials import Trials

MAX_PARAMETERS = 8
MAX_SIZE = 250  # symbols, numbers and operations in the density


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Worked):
    """The seven steps. The whole displays itself, and so does each attribute alone.

    Attributes:
        likelihood, loglik: Steps 1 and 2. Each has a `.formula`.
        score, mle, se: Steps 3, 4 and 7: a formula, or None, for each parameter by name.
        hessian, information: Steps 5 and 6, as SymPy matrices for the whole sample. Where there is
            no information it is None, and `steps[5]` says why.
        sufficient: The sufficient statistics. Its `.formula` is a tuple of them, or None.
        steps: All seven, in order.
    """

    model: Model
    likelihood: Step
    loglik: Step
    sufficient: Step
    score: Formulas
    mle: Formulas
    hessian: StepMatrix
    information: StepMatrix | None
    se: Formulas
    steps: tuple[Step, ...]

    def evaluate(self, data: Any) -> dict[str, float]:
        """The estimates that have a formula, for these data. NoMLE if one is out of its range."""
        model, found = self.model, maximum(self.model)
        sample = observed(model, data)
        for estimate in found.estimates:
            if estimate.formula is None:
                why = "is flat in" if estimate.kind == "flat" else f"keeps {estimate.kind} with"
                raise NoMLE(f"the likelihood {why} {estimate.parameter}, whatever the data.")
        solved = [theta for theta in model.theta if self.mle[theta.name] is not None]
        values = {theta.name: sample(found.formulas[theta]).item() + 0.0 for theta in solved}
        for name, value in values.items():
            if not model.params[name].contains(value):
                raise NoMLE(_out_of_range(model, name, plain(self.mle[name]), value))
        if len(values) == len(model.theta) and not Trials(model, {**sample.values, **values}).valid:
            raise NoMLE(
                f"no allowed value of {', '.join(values)} puts all these data in the support "
                f"{model.support} and gives them the highest likelihood."
            )
        return values


def _out_of_range(model: Model, name: str, formula: str, value: float) -> str:
    allowed = model.params[name]
    formula = formula if len(formula) < 60 else "its formula"
    if np.isnan(value):
        return f"{name} has no estimate: {formula} is undefined for these data."
    low, high = allowed.ends()
    end = allowed.low if abs(value - low) <= abs(value - high) or value <= low else allowed.high
    end = allowed.high if value >= high else end
    return (
        f"{formula} gives {name} = {value:g} for these data, which {allowed} leaves out: "
        f"the likelihood keeps rising towards an end of that range."
    )


def observed(model: Model, data: Any) -> Trials:
    """Real data, checked, in the form in which formulas are evaluated."""
    columns = read_data(model, data)
    return Trials(model, {**model.known, **columns, "n": len(columns[model.variable])})


def check_size(model: Model) -> None:
    """Refuse at once a model that is too large for a blackboard."""
    if not isinstance(model, Model):
        raise TypeError(
            f"Give a Model, such as mle.models.bernoulli, not a {type(model).__name__}."
        )
    if len(model.theta) > MAX_PARAMETERS or size(model.density) > MAX_SIZE:
        raise ValueError(
            f"This model is too large to derive: it has {len(model.theta)} parameters and "
            f"{size(model.density)} symbols and operations, and the limits are {MAX_PARAMETERS} and "
            f"{MAX_SIZE}. mle.fit(model, data) can still fit it."
        )


def derive(model: Model) -> Derivation:
    """Work through the seven steps of maximum likelihood for a model, with the reason for each.

    >>> derive(models.bernoulli).mle["p"]
    xbar
    """
    check_size(model)
    return _derive(model)


@lru_cache(maxsize=64)
def _derive(model: Model) -> Derivation:
    likelihood, loglik = setting_up.likelihood(model), setting_up.loglik(model)
    score, mle = setting_up.scores(model), solving.estimates(model)
    hessian = curvature.second_derivatives(model)
    information, se = curvature.expected_information(model), curvature.standard_errors(model)
    return Derivation(
        model,
        likelihood,
        loglik,
        setting_up.sufficient(model),
        score,
        mle,
        StepMatrix.of(hessian),
        None if information.formula is None else StepMatrix.of(information),
        se,
        steps=(likelihood, loglik, score, mle, hessian, information, se),
    )
