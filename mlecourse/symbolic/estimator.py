"""`estimator`: the exact expectation, bias, variance and mean squared error of any statistic."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from ..model.model import Model
from .algebra.reparameterising import read_function
from .algebra.sample_means import read_estimator
from .algebra.sampling import exact_moments
from .cramer_rao import delta_method
from .steps import judging
from .steps.sample_size import allowing_n
from .steps.step import Step, Worked, check_size


@dataclass(frozen=True, repr=False, eq=False)
class Estimator(Worked):
    """How good an estimator is, at every size of sample. Each of the `steps` displays alone.

    Attributes:
        formula, of: The estimator, and what it estimates.
        expectation, bias, variance, mse: Formulas in n and the parameters. One is None if it is not
            finite or no closed form was found, and its step says which.
        bound: The Cramér–Rao bound for an unbiased estimator, or None where there is none.
        conditions: For each of the four by name, where its formula holds, such as n > 2.
    """

    model: Model
    formula: sp.Expr
    of: sp.Expr
    expectation: sp.Expr | None
    bias: sp.Expr | None
    variance: sp.Expr | None
    mse: sp.Expr | None
    bound: sp.Expr | None
    conditions: Mapping[str, sp.Basic]
    steps: tuple[Step, ...]


@allowing_n
def estimator(model: Model, formula: str | sp.Expr, of: str | sp.Expr | None = None) -> Estimator:
    """Judge a formula in the sample as an estimator of a formula in the parameters.

    With one parameter, `of` may be left out.

    >>> estimator(models.uniform, "2*xbar").variance
    theta**2/(3*n)
    """
    check_size(model)
    if of is None and len(model.theta) > 1:
        raise ValueError(f"Say what is estimated: of= a formula in {', '.join(model.params)}.")
    statistic = read_estimator(model, formula)
    tau, _ = read_function(model, model.theta[0] if of is None else of)

    working = judging.Working(model, statistic, tau, exact_moments(model, statistic))
    steps = (
        working.expectation(),
        working.bias(),  # the expectation, less τ
        working.variance(),
        working.mse(),  # the variance, plus the square of the bias
        working.bound(delta_method(model, tau)),
    )
    mean, bias, variance, mse, bound = (step.formula for step in steps)
    where = working.conditions()
    return Estimator(model, statistic, tau, mean, bias, variance, mse, bound, where, steps)
