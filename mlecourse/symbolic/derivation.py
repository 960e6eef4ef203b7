"""`derive`: the seven steps from a density to its estimates and standard errors."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..formula.typeset import plain
from ..model.model import Model, NoMLE
from ..model.sample import read_data
from .algebra.maximum import maximum
from .algebra.simplifying import size
from .algebra.spot_checks import Trials, trials
from .algebra.statistics import Statistic
from .algebra.summation import length, written
from .steps import curvature
from .steps import estimates as solving
from .steps import likelihood as setting_up
from .steps.step import Formulas, Step, StepMatrix, Worked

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
        # A sum that is never positive reaches 0 from below, so -1/sum is then +∞ and not -∞.
        zeros = [s for s in sp.Tuple(*found.formulas.values()).atoms(Statistic) if sample(s) == 0]
        below = {s.name: -abs(sample(s)) for s in zeros if trials(model).sign(s) == -1}
        sample = Trials(model, sample.values, below) if below else sample
        for estimate in (e for e in found.estimates if e.formula is sp.nan):
            why = "is flat in" if estimate.kind == "flat" else f"keeps {estimate.kind} with"
            raise NoMLE(f"the likelihood {why} {estimate.parameter}, whatever the data.")
        solved = [theta for theta in model.theta if self.mle[theta.name] is not None]
        values = {t.name: _value(model, t, found.formulas[t], sample) for t in solved}
        if len(values) == len(model.theta):
            at = Trials(model, {**sample.values, **values})
            where = ", ".join(f"{name} = {value:g}" for name, value in values.items())
            if model.moving and not at.valid:
                raise NoMLE(f"even at {where}, the support {model.support} misses some data.")
            if at.loglik() == np.inf or any(at(c) < -1e-9 for c in model.constraints):
                raise NoMLE(f"the likelihood keeps rising towards {where}, which is not allowed.")
        return values


def _value(model: Model, theta: sp.Symbol, formula: sp.Expr, sample: Trials) -> float:
    """One estimate, if it is in its range by more than rounding error."""
    value, allowed = sample(formula).item() + 0.0, model.params[theta.name]

    def wobble(*names: str, by: float = 1e-15) -> float:
        """How far the estimate moves when these columns change in their last digit."""
        shake = 1 + by * np.cos(np.arange(sample.values["n"]) ** 2)
        shaken = {name: sample.values[name] * shake for name in names}
        return abs(Trials(model, {**sample.values, **shaken})(formula).item() - value)

    if not model.support.integer:  # a perfect fit leaves a variance of 1e-32, which is 0
        error = 20 * wobble(model.variable)
        near = [end for end in map(float, allowed.ends()) if abs(value - end) < error]
        # Rounding error grows with the shake. A jump, as when x = 1 crosses x < 1, does not.
        value = near[0] if near and wobble(model.variable, by=1e-11) > 5 * error else value
    if model.covariates and not model.logpdf.has(sp.Piecewise):  # collinear columns give 0/0
        scale = abs(value) + 1e-6 * np.abs(sample(model.x)).max()
        value = np.nan if value and wobble(*model.covariates) > 0.01 * scale else value
    if allowed.contains(value):
        return value
    text = plain(written(formula, model)) if length(formula) < 20 else "its formula"
    if np.isnan(value):
        raise NoMLE(f"{theta} has no estimate: {text} is undefined for these data.")
    raise NoMLE(
        f"{text} gives {theta} = {value:g} for these data, which {allowed} leaves out: "
        "the likelihood keeps rising towards an end of that range."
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
            f"{size(model.density)} symbols and operations, and the limits are {MAX_PARAMETERS} "
            f"and {MAX_SIZE}. mle.fit(model, data) can still fit it."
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
