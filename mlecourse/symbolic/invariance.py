"""The MLE of a function of the parameters, found by both routes."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from ..formula.evaluating import compute
from ..formula.typeset import plain
from ..model.model import Model, NoMLE
from .algebra.evaluation import estimates_for, stated
from .algebra.maximum import maximum
from .algebra.reparameterising import read_function, reparameterised
from .algebra.statistics import put
from .algebra.summation import simplest
from .cramer_rao import delta_method
from .steps import functions
from .steps.sample_size import allowing_n
from .steps.step import Step, Worked, check_size


@dataclass(frozen=True, repr=False, eq=False)
class Invariance(Worked):
    """The MLE of a function of the parameters, by both routes. Each step displays alone.

    Attributes:
        maximised: Route 1, which maximises the re-expressed likelihood.
        transformed: Route 2, which transforms the estimate.
        delta: The standard error, by the delta method.
        mle: The estimate as a formula in the sample, or None.
        se: Its standard error as a formula in the parameters and n, or None.
    """

    model: Model
    formula: sp.Expr
    maximised: Step
    transformed: Step
    delta: Step
    mle: sp.Expr | None
    se: sp.Expr | None
    steps: tuple[Step, ...]

    def evaluate(self, data: object) -> float:
        """The estimate for these data."""
        estimates = estimates_for(self.model, data)
        if any(self.formula.has(t) and t.name not in estimates for t in self.model.theta):
            raise ValueError("This estimate has no closed form. Use mle.fit(...).transform(...).")
        value = float(compute(self.formula, {**self.model.known, **estimates}))
        if not np.isfinite(value):
            raise NoMLE(
                f"{plain(self.formula)} has no finite value at the estimate {stated(estimates)}."
            )
        return value


@allowing_n
def invariance(model: Model, formula: str | sp.Expr) -> Invariance:
    """The MLE of any function of the parameters, such as "p / (1 - p)", found in both ways."""
    check_size(model)
    tau, eta = read_function(model, formula)  # the function, and the letter η that stands for it

    eta_hat = simplest(put(tau, maximum(model).formulas), model)  # τ(θ̂)
    change = reparameterised(model, tau, eta)  # the model in terms of η, if τ is one-to-one

    maximised = functions.maximise(model, tau, eta, change, eta_hat)
    transformed = functions.transform(model, tau, eta, eta_hat, maximised)
    delta = functions.standard_error(model, tau, eta, delta_method(model, tau))
    steps = (maximised, transformed, delta)
    return Invariance(model, tau, *steps, transformed.formula, delta.formula, steps)
