"""Turns data as users hold them into checked columns of floats."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from .model import Model


def read_data(model: Model, data: Any) -> dict[str, np.ndarray]:
    """The model's columns as read-only arrays. A fault is reported with the rows that have it."""
    names = [model.variable, *model.covariates]
    if not (isinstance(data, Mapping) or hasattr(data, "columns")):
        if model.covariates:
            raise ValueError(f"Give a DataFrame or a dict with the columns {', '.join(names)}.")
        data = {model.variable: data}
    if missing := [name for name in names if name not in data]:
        found = ", ".join(map(str, data))
        raise ValueError(f"The data have no column {missing[0]!r}. Their columns are: {found}.")
    columns = {name: _column(name, data[name]) for name in names}
    if len({len(column) for column in columns.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"The columns differ in length: {sizes}.")
    _check_support(model, columns, data[model.variable])
    return columns


def _column(name: str, given: Any) -> np.ndarray:
    raw = np.asarray(given)
    if raw.ndim != 1:
        raise ValueError(f"{name} must be one column of numbers, such as [7] or [1, 0, 1].")
    if len(raw) == 0:
        raise ValueError("The data have no rows.")
    if raw.dtype.kind not in "biuf":
        raw = np.asarray(given, dtype=object)
        text = np.array([isinstance(value, str | bytes) for value in raw])
        _refuse(text, given, f"{name} holds text, not a number,")
        raw = np.array([value if hasattr(value, "__float__") else np.nan for value in raw])
    column = raw.astype(float, copy=False).view()
    column.flags.writeable = False
    _refuse(~np.isfinite(column), given, f"{name} is missing or not a finite number")
    return column


def _check_support(model: Model, columns: dict[str, np.ndarray], given: Any) -> None:
    """Check x against the ends of the support that no parameter can move."""
    support = model.support
    fixed = replace(
        support,
        low=-sp.oo if support.low.has(*model.theta) else support.low,
        high=sp.oo if support.high.has(*model.theta) else support.high,
    )
    inside = fixed.contains(columns[model.variable], {**model.known, **columns})
    _refuse(~inside, given, f"{model.variable} is outside the support {support}")


def _refuse(bad: np.ndarray, given: Any, problem: str) -> None:
    if not bad.any():
        return
    rows = np.flatnonzero(bad)
    labels = given.index[rows[:5]] if hasattr(given, "iloc") else rows[:5]
    values = np.asarray(given, dtype=object)[rows[:5]]
    shown = ", ".join(f"{label} ({value})" for label, value in zip(labels, values, strict=True))
    more = f" and {len(rows) - 5} more" if len(rows) > 5 else ""
    raise ValueError(f"{problem} in row{'s' * (len(rows) > 1)} {shown}{more}.")
