"""Sums over a sample, with or without weights. A batch keeps the sample's axis, with length 1."""

import math
from functools import lru_cache

import numpy as np

from .stable import Array


@lru_cache(maxsize=16)
def _ones(size: int) -> Array:
    return np.ones((size, 1))


def total(v: Array, weights: Array | None) -> Array:
    """The sum of v. A row with no weight counts for nothing, even if it is undefined."""
    if weights is None:
        return np.add.reduce(v) if v.ndim == 1 else v @ _ones(v.shape[-1])
    found = dot(v, weights, None)
    if math.isfinite(found.sum()):
        return found
    return dot(np.where(weights > 0, v, 0.0), weights, None)


def dot(u: Array, v: Array, weights: Array | None) -> Array:
    """The sum of u * v."""
    if weights is not None:
        return total(u * v, weights)
    return u @ v if u.ndim == v.ndim == 1 else np.vecdot(u, v)[..., None]


def least(v: Array, weights: Array | None) -> Array:
    """The smallest value."""
    v = v if weights is None else np.where(weights > 0, v, np.inf)
    return v.min(axis=-1, keepdims=v.ndim > 1)
