"""The left side of a regression's formula: a one-to-one function of a parameter, inverted."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sympy as sp

from ..formula.evaluating import compute
from ..formula.reading import parse
from ..formula.whitelist import FUNCTIONS
from .ranges import Range

ETA = sp.Dummy("eta", real=True)
_TRIED, _SPREAD = 60, 3  # values of the parameter at which an inverse is checked, and how far out

# Links that go by name, each with its inverse in the form that textbooks print.
_NAMED: dict[str, tuple[Callable, Callable]] = {
    "logit": (FUNCTIONS["logit"], FUNCTIONS["expit"]),
    "probit": (lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1), FUNCTIONS["normcdf"]),
    "cloglog": (lambda p: sp.log(-sp.log(1 - p)), lambda z: 1 - sp.exp(-sp.exp(z))),
    "cauchit": (
        lambda p: sp.tan(sp.pi * (p - sp.S.Half)),
        lambda z: sp.atan(z) / sp.pi + sp.S.Half,
    ),
}


class Link(NamedTuple):
    """A parameter, its formula in the linear predictor `ETA`, and the predictor's range."""

    name: str
    inverse: sp.Expr
    allowed: Range


def read_link(text: str, ranges: Mapping[str, Range], known: Mapping[str, float]) -> Link:
    """Read "logit(p)" and its like, given each parameter's range and the known constants."""
    named = re.fullmatch(rf"({'|'.join(_NAMED)})\s*\(([^()]*)\)", text)
    link, undo = _NAMED[named[1]] if named else (sp.Id, sp.Id)
    symbols = {name: sp.Symbol(name, real=True) for name in [*ranges, *known]}
    try:
        inside = parse(named[2] if named else text, symbols)
    except ValueError as error:
        raise ValueError(
            f"The left side of ~ is a parameter or a function of one, not the response. {error}"
        ) from None
    inside = inside.subs({symbols[k]: sp.Rational(str(v)) for k, v in known.items()})
    if len(inside.free_symbols) != 1:
        raise ValueError(f"{text} must hold exactly one of the parameters: {', '.join(ranges)}.")
    (theta,) = inside.free_symbols
    allowed = ranges[theta.name]
    if allowed.integer:
        raise ValueError(f"{theta} takes whole values, so it cannot follow a linear predictor.")
    if link(inside) == theta:
        return Link(theta.name, ETA, allowed)

    tried = allowed.draw(np.random.default_rng(0), _TRIED, spread=_SPREAD)
    values = compute(link(inside), {theta.name: tried})
    defined, unknown = np.isfinite(values), sp.Symbol("linear predictor", real=True)
    with suppress(NotImplementedError):
        for root in sp.solve(inside - unknown, theta, check=False, simplify=False):
            inverse = root.xreplace({unknown: undo(ETA)})
            with suppress(ValueError):  # a root that cannot be computed
                back = compute(inverse, {ETA.name: values[defined]})
                if defined.any() and np.allclose(back, tried[defined]):
                    return Link(theta.name, inverse, _image(link(inside), theta, allowed, values))
    raise ValueError(f"{text} cannot be solved for one value of {theta} in {allowed}.")


def _image(link: sp.Expr, theta: sp.Symbol, allowed: Range, values: np.ndarray) -> Range:
    """The range that a link runs through, given its values at some points."""
    ends = [(allowed.low, "+", allowed.closed_low), (allowed.high, "-", allowed.closed_high)]
    if np.isnan(values).any():  # the root or logarithm of a parameter that may be negative
        ends.append((sp.S.Zero, "+", False))
    low, high = (-sp.oo, False), (sp.oo, False)
    for end, side, closed in ends:
        limit = link.subs(theta, end)
        limit = sp.limit(link, theta, end, side) if limit is sp.nan else limit
        if limit.is_real and limit.is_number:
            if low[0] < limit <= np.nanmin(values):
                low = limit, closed
            elif np.nanmax(values) <= limit < high[0]:
                high = limit, closed
    return Range(low[0], high[0], low[1], high[1])
