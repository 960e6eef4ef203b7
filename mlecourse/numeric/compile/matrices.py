"""Batches of symmetric matrices, handled so that the units of the parameters do not matter."""

import math

import numpy as np

from ...formula.stable import Array

TINY = 1e-250  # keeps a divisor from being 0, and leaves its reciprocal room to grow
_SINGULAR = 1e-14  # a scaled eigenvalue this small is rounding error
_MANY = 30  # 2 by 2 matrices, from which the formula beats LAPACK


def diagonal(matrices: Array) -> Array:
    """A writable view of each matrix's diagonal."""
    return matrices.reshape(-1, matrices.shape[1] ** 2)[:, :: matrices.shape[1] + 1]


def _eigen(matrices: Array) -> tuple[Array, Array]:
    """Eigenvalues, rising, and eigenvectors."""
    if matrices.shape == (1, 2, 2):  # in plain floats, since NumPy's checks cost more than the work
        a, b, _, c = matrices.ravel().tolist()
        angle, radius = math.atan2(2 * b, a - c) / 2, math.hypot((a - c) / 2, b)
        cos, sin, mean = math.cos(angle), math.sin(angle), (a + c) / 2
        return np.array([[mean - radius, mean + radius]]), np.array([[[-sin, cos], [cos, sin]]])
    if matrices.shape[1] != 2 or len(matrices) < _MANY:
        return np.linalg.eigh(matrices)
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    angle, radius = np.arctan2(2 * b, a - c) / 2, np.sqrt((a - c) ** 2 / 4 + b * b)
    cos, sin = np.cos(angle), np.sin(angle)
    values = np.stack([(a + c) / 2 - radius, (a + c) / 2 + radius], axis=1)
    return values, np.stack([-sin, cos, cos, sin], axis=1).reshape(-1, 2, 2)


def principal(matrices: Array) -> tuple[Array, Array]:
    """Principal curvatures, rising, and their axes, after scaling to a unit diagonal.

    Undefined axes are NaN.
    """
    unit = (np.abs(matrices.diagonal(0, 1, 2)) + TINY)[:, :, None] ** -0.5
    scaled = matrices * (unit * unit.mT)
    if not math.isfinite(scaled.sum()):
        broken = ~np.isfinite(scaled).all(axis=(1, 2))
        scaled[broken], unit[broken] = 0, np.nan
    values, axes = _eigen(scaled)
    return values, axes * unit


def invert(matrices: Array, left_out: Array) -> Array:
    """Inverses with some rows and columns left out (as 0). NaN unless positive definite."""
    dropped = left_out[:, None] | left_out[:, :, None]
    values, axes = principal(np.where(dropped, np.eye(matrices.shape[1]), matrices))
    values = np.where(values[:, :1] > _SINGULAR, values, np.nan)
    return np.where(dropped, 0, (axes / values[:, None]) @ axes.mT)
