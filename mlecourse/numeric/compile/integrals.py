"""Integrates many distributions at once: one for each row of covariates, or point of a batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ...formula.evaluating import compute
from ...model.model import Model
from ...model.quadrature import quadrature
from .kernel import compiled_logpdf

_ZOOM = np.linspace(-1, 1, 9)
_MAX_TERMS = 4096


def half_line(
    logpdf: Callable[[Any], Any], start: Any, end: Any, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes between a finite start and any end, and the log of the probability at each.

    In t = log(distance from the start) the integrand is a bump that dies away on both sides. We
    zoom in on its peak, then use the trapezoid rule with nodes that crowd there.
    """
    width = end - start

    def at(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.isinf(width).all():
            x, stretch = start + np.sign(width) * np.exp(t), t
        else:
            x = start + width * special.expit(t)
            stretch = np.log(np.abs(width)) + special.log_expit(t) + special.log_expit(-t)
        height = logpdf(x) + stretch
        return x, np.where(height < np.inf, height, -np.inf)

    centre, reach = np.zeros(1), np.full(1, 64.0)
    for _ in range(20):
        height = at(centre + reach * _ZOOM)[1]
        top = height.max(axis=-1, keepdims=True)
        centre = centre + reach * _ZOOM[height.argmax(axis=-1, keepdims=True)]
        broad = ((height >= top - 2).sum(axis=-1, keepdims=True) >= 3) & (reach < 8)
        if broad.all():
            break
        reach = np.where(broad, reach, reach / 4)
    limit = np.asinh(100 / reach)
    v = limit * np.linspace(-1, 1, size)
    x, height = at(centre + reach / 2 * np.sinh(v))
    height = height + np.log(reach * np.cosh(v) * limit / (size - 1))
    return np.broadcast_to(x, height.shape), height


def distributions(
    model: Model, values: dict[str, Any], quick: bool = False
) -> Iterator[tuple[Any, Any, Any]]:
    """(rows, sorted nodes, probabilities), in pieces, for values that are columns of equal length.

    A quick rule serves most rows. Where its probabilities do not add to 1, `quadrature` takes over.
    That also takes a lone density, for its finer nodes, unless only a `quick` mean is wanted.
    """
    arrays = np.broadcast_arrays(*map(np.atleast_1d, values.values()))
    columns, count = dict(zip(values, arrays, strict=True)), len(arrays[0])
    density = compiled_logpdf(model) if quick else partial(compute, model.logpdf)
    nodes, error = (120, 1e-7) if count > 1 or model.support.integer else (400, 1e-11)
    for rows in np.array_split(np.arange(count), -(-count // 200)):
        if quick or count > 1 or model.support.integer:
            some = {name: column[rows, None] for name, column in columns.items()}
            x, weight = _quick_rule(model, density, {**model.known, **some}, len(rows), nodes)
            good = np.abs(weight.sum(axis=1) - 1) < error
            if good.any():
                yield rows[good], x[good], weight[good]
            rows = rows[~good]
        for row in rows:
            rule = quadrature(model, {name: column[row] for name, column in columns.items()})
            yield np.array([row]), rule.x[None], rule.weight[None]


@np.errstate(all="ignore")
def _quick_rule(
    model: Model, density: Any, values: dict[str, Any], count: int, nodes: int
) -> tuple[Any, Any]:
    low, high = (end + np.zeros((count, 1)) for end in model.support.ends(values))

    def logpdf(x: np.ndarray) -> Any:
        return density({**values, model.variable: x})

    if model.support.integer:
        size = int(min(np.max(high - low) + 1, 32))
        while True:
            x = np.where(np.isfinite(low), low, -size // 2) + np.arange(size)
            weight = np.where(x <= high, np.nan_to_num(np.exp(logpdf(x))), 0)
            if size >= _MAX_TERMS or np.all(weight.sum(axis=1) > 1 - 1e-11):
                return x, weight
            size *= 2
    if np.isfinite(low).all():
        halves = [(low, high)]
    else:
        start = np.where(np.isfinite(high), high, _centre(logpdf, count))
        halves = [(start, low)] + [(start, high)] * bool(np.isinf(high).all())
    x, height = np.concatenate([half_line(logpdf, *half, nodes) for half in halves], axis=2)
    order = x.argsort(axis=1)
    return np.take_along_axis(x, order, 1), np.exp(np.take_along_axis(height, order, 1))


def _centre(logpdf: Callable[[Any], Any], count: int) -> np.ndarray:
    """A mode on the whole line. A kink is usually there, and the rule must not straddle one."""
    centre, reach = np.zeros((count, 1)), 32.0
    for _ in range(25):
        height = np.fmax(logpdf(np.sinh(centre + reach * _ZOOM)), -np.inf)
        centre, reach = centre + reach * _ZOOM[height.argmax(axis=1, keepdims=True)], reach / 4
    return np.sinh(centre)
