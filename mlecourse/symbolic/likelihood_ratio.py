"""`likelihood_ratio`: the test of a null hypothesis, worked as a formula in the sample."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from ..model.model import Model
from .algebra.maximum import maximum
from .algebra.ratio import ratio, read_null, region
from .steps import testing
from .steps.sample_size import allowing_n
from .steps.step import Formulas, Step, Worked, check_size


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatio(Worked):
    """The likelihood ratio test. Each of the `steps` displays alone.

    Attributes:
        mle, restricted: The estimates by name, with the parameters free and under the null.
        statistic: -2 log Λ as a formula in the sample, or None with no closed form. It is infinite
            for a sample that the null cannot give.
        summary: The one function of the sample that decides the test, or None.
        df: The degrees of freedom of its large-sample χ² distribution, or None if that fails.
    """

    model: Model
    mle: Formulas
    restricted: Formulas
    statistic: sp.Expr | None
    summary: sp.Expr | None
    df: int | None
    steps: tuple[Step, ...]


@allowing_n
def likelihood_ratio(model: Model, null: Mapping[str, object]) -> LikelihoodRatio:
    """Test that some parameters have given values, against their having any others.

    A value is a number, a new name such as "lambda0", or a formula in the other parameters.
    """
    check_size(model)
    hypothesis = read_null(model, null)

    full, restricted = maximum(model), hypothesis.maximum(model)
    found = ratio(model, hypothesis, full, restricted)  # 2 (ℓ at the one - ℓ at the other)
    rejection = found and region(model, found, restricted)

    working = testing.Working(model, hypothesis)
    free, held = working.maximise(full), working.restrict(restricted)
    results = working.compare(found), working.reject(found, rejection), working.calibrate()
    statistic, summary, df = (step.formula for step in results)
    return LikelihoodRatio(model, free, held, statistic, summary, df, (free, held, *results))
