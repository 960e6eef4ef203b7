"""Functions that keep their digits where the textbook formula would overflow or cancel."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import special

_LOG_GAMMA = special.gammaln(np.arange(500))


def softplus(u: Any) -> Any:
    """log(1 + exp(u))."""
    excess = np.log1p(np.exp(-np.abs(u)))
    return np.maximum(u + excess, excess)


def log_sum(a: Any, b: Any) -> Any:
    """log(exp(a) + exp(b)). Several times faster than NumPy's own on long arrays."""
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0)))


def log_complement(u: Any) -> Any:
    """log(1 - exp(u))."""
    return np.where(u < -1, np.log1p(-np.exp(u)), np.log(-np.expm1(u)))


def log_gamma(z: Any) -> Any:
    """log Γ(z), infinite for z <= 0 so that an impossible binomial coefficient is 0.

    NaN past 10¹³, where a difference of two is all rounding error, and can fake a great height.
    """
    if z.size > 1000 and z.min() >= 0 and z.max() < 500 and ((k := z.astype(int)) == z).all():
        return _LOG_GAMMA.take(k)  # for counts, ten times faster
    if z.ndim == 0:
        return special.gammaln(max(z, 0.0) if z <= 1e13 else np.nan)
    return special.gammaln(np.where(z <= 1e13, np.maximum(z, 0), np.nan))


def trigamma(z: Any) -> Any:
    """ψ'(z). On long arrays, by recurrence and series (Abramowitz and Stegun 6.4.6, 6.4.12)."""
    if np.size(z) < 200:
        return special.zeta(2, z)
    r = 1 / (z + 8)
    series = np.polyval([5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], r * r)
    return sum(1 / (z + k) ** 2 for k in range(8)) + r * (1 + r * (0.5 + r * series))


def log_besseli(order: Any, z: Any) -> Any:
    """log I(z) - z."""
    return np.log(special.ive(order, z))


def log_besselk(order: Any, z: Any) -> Any:
    """log K(z) + z."""
    return np.log(special.kve(order, z))


def log_datum(x: Any) -> Any:
    """log x, finite at 0 so that 0^k and its derivatives in k all come out as 0."""
    log = np.log(x)
    return log if log.min() > -np.inf else np.maximum(log, -1e100)


def times(a: Any, b: Any) -> Any:
    """a * b, where 0 * log 0 is 0, because the term comes from 0^0 = 1 in a density."""
    return np.where((a == 0) & np.isinf(b) | (b == 0) & np.isinf(a), 0.0, a * b)


@lru_cache(maxsize=16)
def _ones(size: int) -> np.ndarray:
    return np.ones((size, 1))


def total(v: Any, weights: Any) -> Any:
    """The sum over the sample. A batch keeps the sample's axis, with length 1."""
    if weights is None:
        return np.add.reduce(v) if v.ndim == 1 else v @ _ones(v.shape[-1])
    found = dot(v, weights, None)  # a row with no weight counts for nothing, even if undefined
    if math.isfinite(found.sum()):
        return found
    return dot(np.where(weights > 0, v, 0.0), weights, None)


def dot(u: Any, v: Any, weights: Any) -> Any:
    """The sum of u * v over the sample."""
    if weights is not None:
        return total(u * v, weights)
    return u @ v if u.ndim == v.ndim == 1 else np.vecdot(u, v)[..., None]


def least(v: Any, weights: Any) -> Any:
    """The smallest value in the sample."""
    v = v if weights is None else np.where(weights > 0, v, np.inf)
    return v.min(axis=-1, keepdims=v.ndim > 1)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A writable view of each matrix's diagonal."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]


def _eigen(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, rising, and eigenvectors. Many 2 by 2 matrices go faster by formula."""
    if matrices.shape[1] != 2 or len(matrices) < 30:
        return np.linalg.eigh(matrices)
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    angle, radius = np.arctan2(2 * b, a - c) / 2, np.sqrt((a - c) ** 2 / 4 + b * b)
    cos, sin = np.cos(angle), np.sin(angle)
    values = np.stack([(a + c) / 2 - radius, (a + c) / 2 + radius], axis=1)
    return values, np.stack([-sin, cos, cos, sin], axis=1).reshape(-1, 2, 2)


def principal(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Symmetric matrices' principal curvatures, rising, and their axes. Undefined axes are NaN.

    Each matrix is scaled to a unit diagonal first, so the units of the data do not matter.
    """
    unit = (np.abs(matrices.diagonal(0, 1, 2)) + 1e-200)[:, :, None] ** -0.5
    scaled = matrices * (unit * unit.mT)
    if not math.isfinite(scaled.sum()):
        broken = ~np.isfinite(scaled).all(axis=(1, 2))
        scaled[broken], unit[broken] = 0, np.nan
    values, axes = _eigen(scaled)
    return values, axes * unit


def invert(matrices: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Inverses with some rows and columns left out (as 0). NaN unless positive definite."""
    dropped = left_out[:, None] | left_out[:, :, None]
    values, axes = principal(np.where(dropped, np.eye(matrices.shape[1]), matrices))
    values = np.where(values[:, :1] > 1e-14, values, np.nan)
    return np.where(dropped, 0, (axes / values[:, None]) @ axes.mT)


@cache
def slope(function: Callable[..., Any], k: int) -> Callable[..., Any]:
    """The derivative in argument k by differences, for the few that have no formula (ζ, say)."""

    def derivative(*arguments: Any) -> Any:
        z = arguments[k]
        h = 4e-4 * (np.abs(z) + 0.01)
        f = [function(*arguments[:k], z + m * h, *arguments[k + 1 :]) for m in (-2, -1, 1, 2)]
        return (8 * (f[2] - f[1]) - (f[3] - f[0])) / (12 * h)

    return derivative
