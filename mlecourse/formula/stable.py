"""Functions that keep their digits where the textbook formula would overflow or cancel."""

from typing import TypeAlias

import numpy as np
from scipy import special

Array: TypeAlias = np.ndarray

LOG_ZERO = -1e100  # stands for log 0 in the data, so that 0 times it is still 0
INFINITE = 1e90  # a log-density past this holds a multiple of LOG_ZERO
_LARGEST_GAMMA = 1e13  # past it, a difference of two log-gammas is all rounding error
_FAR_TAIL = -40  # standard deviations, from which six terms of a tail series give every digit
_LONG = 200  # from this length, the quicker routes below repay their cost
_LOG_GAMMA = special.gammaln(np.arange(500))


def softplus(u: Array) -> Array:
    """log(1 + exp(u))."""
    excess = np.log1p(np.exp(-np.abs(u)))
    return np.maximum(u + excess, excess)


def log_sum(a: Array, b: Array) -> Array:
    """log(exp(a) + exp(b)). Several times faster than NumPy's own on long arrays."""
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0)))


def log_complement(u: Array) -> Array:
    """log(1 - exp(u))."""
    return np.where(u < -1, np.log1p(-np.exp(u)), np.log(-np.expm1(u)))


def log_gamma(z: Array) -> Array:
    """log Γ(z), infinite for z <= 0 so that an impossible binomial coefficient is 0."""
    if z.ndim == 0:
        return special.gammaln(max(z, 0.0) if z <= _LARGEST_GAMMA else np.nan)
    small = z.size > _LONG and z.min() >= 0 and z.max() < len(_LOG_GAMMA)
    if small and ((k := z.astype(int)) == z).all():
        return _LOG_GAMMA.take(k)  # for counts, ten times faster
    return special.gammaln(np.where(z <= _LARGEST_GAMMA, np.maximum(z, 0), np.nan))


def trigamma(z: Array) -> Array:
    """ψ'(z). On long arrays, by recurrence and series (Abramowitz and Stegun 6.4.6, 6.4.12)."""
    if np.size(z) < _LONG:
        return special.zeta(2, z)
    r = 1 / (z + 8)
    series = np.polyval([5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], r * r)
    return sum(1 / (z + k) ** 2 for k in range(8)) + r * (1 + r * (0.5 + r * series))


def mills(u: Array) -> Array:
    """φ(u) / Φ(u), the slope of log Φ."""
    return np.sqrt(2 / np.pi) / special.erfcx(-u / np.sqrt(2))


def mills_excess(u: Array) -> Array:
    """u + φ(u) / Φ(u). Far into the lower tail these cancel, so there it is their series."""
    series = np.polyval([-8162, 706, -74, 10, -2, 1], 1 / (u * u)) / -u
    return np.where(u < _FAR_TAIL, series, u + mills(u))


def log_besseli(order: Array, z: Array) -> Array:
    """log I(z) - z."""
    return np.log(special.ive(order, z))


def log_besselk(order: Array, z: Array) -> Array:
    """log K(z) + z."""
    return np.log(special.kve(order, z))


def log_datum(x: Array) -> Array:
    """log x, finite at 0 so that 0^k and its derivatives in k all come out as 0."""
    log = np.log(x)
    return log if log.min() > -np.inf else np.maximum(log, LOG_ZERO)


def times(a: Array, b: Array) -> Array:
    """a * b, where 0 * log 0 is 0, because the term comes from 0^0 = 1 in a density."""
    return np.where((a == 0) & np.isinf(b) | (b == 0) & np.isinf(a), 0.0, a * b)


def settled(log: Array) -> Array:
    """A log-density with true infinities for those that `log_datum` made, and -inf for NaN."""
    return np.where(log > -INFINITE, np.where(log < INFINITE, log, np.inf), -np.inf)
