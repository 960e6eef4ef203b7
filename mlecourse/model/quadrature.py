"""One distribution as nodes and weights, wherever on the line its mass lies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ..formula.evaluating import Values, compute

if TYPE_CHECKING:
    from .model import Model

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_STEPS = 4.0 ** np.arange(-500, 161)  # distances from a landmark, at every scale
_NEGLIGIBLE = 60  # on the log scale
_MAX_TERMS = 50_000  # a sum is exact this far from its mode, and an integral beyond
_MAX_COUNT = 1e10  # past this, a difference of log-factorials is rounding error

LogDensity = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Quadrature:
    """Sorted nodes and their probabilities, so that E[g(X)] is `weight @ g(x)`."""

    x: np.ndarray
    weight: np.ndarray
    integer: bool

    def quantile(self, u: Any) -> Any:
        """Exact for a discrete distribution, and interpolated between nodes otherwise."""
        cdf = np.cumsum(self.weight) / self.weight.sum()
        if self.integer:
            return np.round(self.x[np.minimum(np.searchsorted(cdf, u), len(cdf) - 1)])
        return np.interp(u, cdf - self.weight / self.weight.sum() / 2, self.x)


def quadrature(model: "Model", values: Values) -> Quadrature:
    """The distribution at one value of each parameter, known constant and covariate."""
    values = {**model.known, **values}

    def along(formula: sp.Expr, x: np.ndarray) -> np.ndarray:
        result = compute(formula, {**values, model.x.name: x}) + np.zeros_like(x)
        return np.where(np.isfinite(result), result, -np.inf)

    logpdf = partial(along, model.logpdf)
    integer = model.support.integer
    reach = _MAX_COUNT if integer else _STEPS[-1]
    low, high = np.clip(model.support.ends(values), -reach, reach)
    marks = _breakpoints([low, high, 0.0, *_kinks(model, values)], low, high, integer)
    bumps = [model.logpdf, *_components(model)]
    peaks = np.concatenate([_peaks(partial(along, bump), marks, integer) for bump in bumps])
    marks = np.union1d(marks, _breakpoints(peaks, low, high, integer))
    live = _live(logpdf, marks)
    a, b = marks[:-1][live], marks[1:][live]
    if not integer:
        x, weight = _panels(logpdf, a, b)
    else:
        span = np.concatenate([a, b, peaks])
        first, last = max(span.min(), peaks[0] - _MAX_TERMS), min(span.max(), peaks[0] + _MAX_TERMS)
        counts = np.arange(first, last + 1)
        below = _panels(logpdf, *np.minimum([a[a < first], b[a < first]], first - 0.5))
        above = _panels(logpdf, *np.maximum([a[b > last], b[b > last]], last + 0.5))
        x, weight = np.concatenate([below, (counts, np.exp(logpdf(counts))), above], axis=1)
    order = np.argsort(x)
    order = order[weight[order] > 0]
    return Quadrature(x[order], weight[order], integer)


def _components(model: "Model") -> list[sp.Expr]:
    """The logarithms of a mixture's parts: a narrow one can hide in the tail of a wide one."""
    sums = [sp.Add.make_args(term.args[0]) for term in sp.ordered(model.logpdf.atoms(sp.log))]
    parts = [[part for part in terms if part.has(model.x)] for terms in sums]
    return [sp.log(part, evaluate=False) for terms in parts if len(terms) > 1 for part in terms]


def _kinks(model: "Model", values: Values) -> list[float]:
    """Where a linear argument of |.| or of a condition changes sign."""
    lines = [a.args[0] for a in model.logpdf.atoms(sp.Abs, sp.sign)]
    lines += [c.lhs - c.rhs for c in model.logpdf.atoms(Relational)]
    at = {**values, model.x.name: np.array([0.0, 1.0])}
    ends = [compute(line, at) for line in lines if line.has(model.x)]
    return [f[0] / (f[0] - f[1]) for f in ends if np.isfinite(f).all() and f[0] != f[1]]


def _breakpoints(landmarks: Any, low: float, high: float, integer: bool) -> np.ndarray:
    marks = np.add.outer(landmarks, np.concatenate([-_STEPS, [0], _STEPS]))
    return np.unique(np.clip(np.round(marks) if integer else marks, low, high))


def _peaks(logpdf: LogDensity, marks: np.ndarray, integer: bool) -> np.ndarray:
    """The few highest modes, the highest first, found by zooming in from the marks."""
    height = np.pad(logpdf(marks), 1, constant_values=-np.inf)
    tops = np.flatnonzero((height[1:-1] >= height[:-2]) & (height[1:-1] >= height[2:]))
    tops = tops[np.argsort(-height[1:-1][tops], kind="stable")[:6]]
    a, b = marks[np.maximum(tops - 1, 0)], marks[np.minimum(tops + 1, len(marks) - 1)]
    rows = np.arange(len(tops))
    for _ in range(9):
        grid = np.linspace(a, b, 129, axis=1)
        grid = np.round(grid) if integer else grid
        heights = logpdf(grid)
        best = heights.argmax(axis=1)
        step = (b - a) / 128
        peaks = grid[rows, best]
        a, b = np.maximum(peaks - step, a), np.minimum(peaks + step, b)
    return peaks[np.argsort(-heights[rows, best], kind="stable")]


def _live(logpdf: LogDensity, marks: np.ndarray) -> np.ndarray:
    """Which gaps between marks can hold mass that matters."""
    height = logpdf(marks)
    mass = np.maximum(height[:-1], height[1:]) + np.log(np.diff(marks))
    return mass > min(mass.max(initial=-np.inf), 0) - _NEGLIGIBLE


def _panels(logpdf: LogDensity, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes on each panel from a to b, halved until halving changes nothing."""

    def rule(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        half = (b - a)[:, None] / 2
        x = a[:, None] + half * (1 + _NODES)
        with np.errstate(divide="ignore"):  # a panel can be halved down to nothing
            return x, _WEIGHTS * np.exp(np.minimum(logpdf(x) + np.log(half), 600))

    done = []
    whole = rule(a, b)[1].sum(axis=1)
    tolerance = 1e-13 * whole.sum()
    for rounds_left in reversed(range(40)):
        middle = (a + b) / 2
        a, b = np.concatenate([a, middle]), np.concatenate([middle, b])
        x, weight = rule(a, b)
        halves = weight.sum(axis=1)
        rough = np.tile(np.abs(halves.reshape(2, -1).sum(axis=0) - whole) > tolerance, 2)
        rough &= rounds_left > 0 and len(a) < 4000
        done.append((x[~rough].ravel(), weight[~rough].ravel()))
        a, b, whole = a[rough], b[rough], halves[rough]
        if not rough.any():
            break
    x, weight = np.concatenate(done, axis=1)
    return x, weight
