"""Checks that a density is one: never negative, and with total probability 1."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ..formula.evaluating import Values, compute
from .quadrature import quadrature
from .ranges import Range, read_range

if TYPE_CHECKING:
    from .model import Model

# A model does not say what values its covariates take, so each of these is tried in turn.
COVARIATE_RANGES = ("(0, oo)", "{2, 3, ...}", "(0, 1)", "{0, 1}")


def checked_examples(model: "Model") -> tuple[Range, tuple[Values, ...]]:
    """A range for the covariates, and values at which the density integrates to 1."""
    wrong: list[tuple[Values, float]] = []
    for covariates in COVARIATE_RANGES[: None if model.covariates else 1]:
        valid = (at for at in guesses(model, 200, covariates) if _is_valid(model, at))
        totals = [(at, *_total(model, at)) for at in islice(valid, 4)]
        failed = [(at, total) for at, total, slack in totals if not abs(total - 1) < slack]
        if totals and not failed and not (failed := _remote_failures(model, totals[0][0])):
            return read_range(covariates, {}), tuple(at for at, *_ in totals)
        wrong = wrong or failed
    raise ValueError(_why_not(model, wrong))


def guesses(model: "Model", count: int, covariates: str = COVARIATE_RANGES[0]) -> Iterator[Values]:
    """Seeded, round values of every name but the variable: moderate at first, then less so."""
    rng = np.random.default_rng(0)
    ranges = dict(model.params) | dict.fromkeys(model.covariates, read_range(covariates, {}))
    for attempt in range(count):
        values = dict(model.known)
        for name, allowed in ranges.items():
            value = float(allowed.draw(rng, None, spread=1 + attempt // 20))
            # Shrinking finds the corner where p + q + r < 1.
            shrunk = value * 0.3 ** (attempt % 3 if attempt > 8 else 0)
            choices = [float(f"{shrunk:.2g}"), float(f"{value:.2g}")]
            values[name] = next((v for v in choices if allowed.contains(v)), value)
        yield values


def _remote_failures(model: "Model", example: Values) -> list[tuple[Values, float]]:
    """Totals far from 1 when a parameter reaches a far end of the support, or passes a switch."""
    ends = [end for end in (model.support.low, model.support.high) if end.is_Rational]
    switches = sp.Tuple(*model.density.atoms(Relational, sp.Max, sp.Min, sp.Abs))
    marks = ends + [
        side * 2 * number
        for switch in switches
        if switch.has(*model.theta) and not switch.has(model.x)
        for number in switch.atoms(sp.Rational)
        for side in (1, -1)
    ]
    far = sorted({float(mark) for mark in marks if abs(mark) > 3})
    points = ({**example, name: mark} for name in model.params for mark in far)
    totals = [(at, *_total(model, at)) for at in islice(points, 8) if _is_valid(model, at)]
    # So far out, a total of 0 or a small error may be the fault of floating point.
    return [(at, t) for at, t, slack in totals if slack < 1e-3 < t and abs(t - 1) > 0.1]


def _is_valid(model: "Model", values: Values) -> bool:
    """Whether the density is defined and not negative across the support."""
    low, high = model.support.ends(values)
    whole = not model.support.integer or all(np.floor(end) == end for end in (low, high))
    roomy = low <= high if model.support.integer else low < high
    if not (whole and roomy and model.allows(values)):
        return False
    x = model.support.draw(np.random.default_rng(0), 200, values, spread=3)
    at = {**values, model.variable: x}
    negative = np.any(compute(model.density, at) < -1e-12)
    return not (negative or np.isnan(compute(model.logpdf, at)).any())


def _total(model: "Model", values: Values) -> tuple[float, float]:
    """The total probability, and how far from 1 rounding can take it."""
    rule = quadrature(model, values)
    # Mass piled against a finite end, or far out in a tail, is beyond floating point.
    low, high = model.support.ends(values)
    if model.support.integer:
        unsure = np.abs(rule.x) > 1e6
    else:
        unsure = np.isclose(rule.x, low, 1e-12, 1e-60) | np.isclose(rule.x, high, 1e-12, 1e-60)
        unsure |= np.abs(rule.x) > 1e20
    sign = np.where(compute(model.density, {**values, model.variable: rule.x}) < 0, -1, 1)
    return np.sum(sign * rule.weight), 1e-6 + min(5 * rule.weight[unsure].sum(), 0.05)


def _why_not(model: "Model", wrong: list[tuple[Values, float]]) -> str:
    if not wrong:
        return (
            f"The density is negative or undefined on part of the support {model.support} at "
            "every parameter value tried. Check the support and the parameters' ranges."
        )
    sizes = ["infinity" if total > 1e9 else f"{total:.6g}" for _, total in wrong]
    if len(sizes) > 1 and len(set(sizes)) == 1:
        found = sizes[0]
    else:
        places = [", ".join(f"{k} = {v:g}" for k, v in values.items()) for values, _ in wrong]
        found = " and to ".join(f"{s} at {p}" for s, p in zip(sizes[:2], places, strict=False))
    return (
        f"The density {'sums' if model.support.integer else 'integrates'} to {found}, not to 1, "
        f"over {model.variable} in {model.support}. Look for a missing constant or a wrong support."
    )
