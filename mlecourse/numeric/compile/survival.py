"""Looks for the survival function among the pieces of the density."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import sympy as sp

from ...formula.evaluating import compute
from ...model.model import Model
from ...model.quadrature import quadrature


@lru_cache(maxsize=256)
def log_survival(model: Model) -> sp.Expr | None:
    """log P(X > x) as a formula, or None if it must be integrated numerically.

    Most lifetime densities carry it in plain sight: the Weibull's is its factor exp(-(x/λ)^k).
    Guessing and checking takes milliseconds, where `sympy.integrate` may never return.
    """
    if model.support.integer:
        return None
    checks = [(at, quadrature(model, at).quantile([0.2, 0.5, 0.9])) for at in model.examples]
    low = model.support.low
    for piece in _pieces(model):
        forms = [piece, piece / 2, 1 - piece]
        if low.is_finite:
            forms.append(piece / piece.subs(model.x, low))
        for form in forms:
            if all(_is_survival(model, form, {**model.known, **at}, x) for at, x in checks):
                below = model.x <= low if low.has(*model.theta) else False
                return sp.Piecewise((0, below), (model.log(form), True))
    return None


def _pieces(model: Model) -> Iterator[sp.Expr]:
    """Functions of x whose derivatives look like the density."""
    for term in sp.Add.make_args(model.logpdf):
        factor, varying = term.as_independent(model.x, as_Add=False)
        if isinstance(varying, sp.log):
            yield varying.args[0] ** (factor + 1)
        elif term.has(model.x):
            yield sp.exp(term)
            if varying.is_Pow and varying.exp == 2:
                yield from (sp.erfc(side * sp.sqrt(-factor) * varying.base) for side in (1, -1))


def _is_survival(model: Model, form: sp.Expr, at: dict[str, float], x: np.ndarray) -> bool:
    """Whether it is about right at three quantiles, and falls there at exactly the rate f(x)."""
    h = 1e-6 * np.diff(x).min()
    before, after = compute(form, {**at, model.variable: x + [[-h], [h]]}) + np.zeros((2, 3))
    density = np.exp(compute(model.logpdf, {**at, model.variable: x}))
    with np.errstate(all="ignore"):
        rate = (before - after) / (2 * h)
    return np.allclose(before, [0.8, 0.5, 0.1], 0, 0.01) and np.allclose(rate, density, 1e-6, 0)
