"""Draws from any density, by inverting its distribution function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..formula.evaluating import compute
from ..model.model import Model
from ..model.sample import read_covariates, read_values
from .compile.integrals import distributions

Quantile = Callable[[np.ndarray], np.ndarray]


def sample(
    model: Model, values: Mapping[str, float], n: Any, seed: Any = None, covariates: Any = None
) -> np.ndarray:
    """Random draws at these parameter values. `n` is a size or a shape.

    With covariates, the last axis has one draw for each of their rows.
    """
    shape = tuple(int(count("n", size)) for size in np.atleast_1d(n))
    columns = read_covariates(model, covariates, shape[-1])
    quantile = quantile_function(model, read_values(model, values), columns)
    draws = quantile(np.random.default_rng(seed).random(shape))
    return draws.astype(int) if model.support.integer else draws


def count(name: str, value: Any) -> int:
    number = isinstance(value, int | float | np.number)
    if not (number and value >= 1 and float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number, at least 1, not {value!r}.")
    return int(value)


def quantile_function(
    model: Model, values: Mapping[str, float], covariates: Mapping[str, Any]
) -> Quantile:
    """A function from uniform numbers to draws, whose last axis runs over any covariates' rows."""
    if not covariates:
        ((_, nodes, weight),) = distributions(model, dict(values))
        (x,), (cdf,) = _table(model, values, nodes, weight, 32)
        return lambda u: _invert(u, x, cdf, model.support.integer)
    table = np.column_stack(list(covariates.values()))
    distinct, owner, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    columns = dict(zip(covariates, distinct.T, strict=True))
    members = np.split(np.argsort(owner.ravel(), kind="stable"), np.cumsum(counts))

    def tables() -> Any:
        for rows, nodes, weight in distributions(model, {**values, **columns}):
            at = {**values, **{name: column[rows, None] for name, column in columns.items()}}
            yield from zip(rows, *_table(model, at, nodes, weight, 6), strict=True)

    kept = list(tables()) if len(distinct) <= 5000 else None  # more would crowd the memory

    def quantile(u: np.ndarray) -> np.ndarray:
        draws = np.empty_like(u)
        for row, x, cdf in kept or tables():
            draws[..., members[row]] = _invert(u[..., members[row]], x, cdf, model.support.integer)
        return draws

    return quantile


@np.errstate(all="ignore")
def _table(
    model: Model, values: Mapping[str, Any], x: np.ndarray, weight: np.ndarray, splits: int
) -> Any:
    """Points and the distribution function at each, with every gap between nodes split finer."""
    if not np.all(np.abs(weight.sum(axis=1) - 1) < 0.03):
        raise ValueError(
            "The density is not a distribution at these values of the parameters and covariates."
        )
    if not model.support.integer:
        tails = np.minimum(weight.cumsum(axis=1), weight[:, ::-1].cumsum(axis=1)[:, ::-1])
        x = x[:, (tails > 1e-14).any(axis=0)]
        fine = x[:, :-1, None] + np.diff(x)[:, :, None] * (np.arange(splits) / splits)
        x = np.concatenate([fine.reshape(len(x), -1), x[:, -1:]], axis=1)
        middles = {**model.known, **values, model.variable: (x[:, 1:] + x[:, :-1]) / 2}
        mass = np.nan_to_num(np.exp(compute(model.logpdf, middles)) * np.diff(x), posinf=0)
        weight = np.pad(mass, [(0, 0), (1, 0)])
    cdf = weight.cumsum(axis=1)
    return x, cdf / cdf[:, -1:]


def _invert(u: np.ndarray, x: np.ndarray, cdf: np.ndarray, integer: bool) -> np.ndarray:
    return np.round(x[np.searchsorted(cdf, u, "right")]) if integer else np.interp(u, cdf, x)
