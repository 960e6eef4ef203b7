"""Turns data and parameter values as users hold them into checked floats."""

import numbers
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from ..formula.evaluating import Values
from ..formula.stable import Array
from .model import Model
from .ranges import Range

Data: TypeAlias = Any  # a list, array, Series, dict or DataFrame: whatever a user holds

# Data are copied, so that editing them later cannot change a fit. Past this, memory matters more.
_MAX_COPIED = 50_000_000
DROP = ' To leave such rows out of a fit, give missing="drop".'
_SHOWN = 5  # bad rows that a message lists


def read_data(model: Model, data: Data) -> dict[str, Array]:
    """The model's columns as read-only copies. A fault is reported with the rows that have it."""
    names = [model.variable, *model.covariates]
    if not is_table(data):
        if model.covariates:
            raise ValueError(f"Give a DataFrame or a dict with the columns {', '.join(names)}.")
        data = {model.variable: data}
    if model.levels:
        require(data, names)
        data = {name: data[name] for name in names}
        data[model.variable] = level_codes(model.levels, model.variable, data[model.variable])
    columns = _columns(data, names)
    _check_ranges(model, data, columns)
    check_support(model, columns, data[model.variable], model.variable)
    return columns


def check_support(
    model: Model, columns: Values, given: Data, name: str, excused: Array = np.False_
) -> None:
    """Refuse the responses that no value of the parameters can bring into the support."""
    if (outside := _outside(model, columns[model.variable], columns)) is not None:
        refuse(outside & ~excused, given, f"{name} is outside the support {model.support}")


def level_codes(levels: Sequence[Hashable], name: str, given: Data) -> Array:
    """Each value's place among the levels, from 0. One that is not a level is refused."""
    import pandas as pd  # slow to load, and most models never need it

    values = given if hasattr(given, "dtype") else np.array(list(given), dtype=object)
    places, distinct = pd.factorize(values, use_na_sentinel=False)
    code = {level: k for k, level in enumerate(levels)}
    codes = np.array([code.get(value, -1) for value in distinct], dtype=float)[places]
    listed = ", ".join(map(repr, levels))
    refuse(codes < 0, values, f"{name} is not one of the levels {listed}")
    return codes


def _check_ranges(model: Model, data: Data, columns: Mapping[str, Array]) -> None:
    for name, allowed in model.covariate_ranges.items():
        problem = f"{name} is outside its range {allowed}"
        refuse(~allowed.contains(columns[name]), data[name], problem)


def flags_in(name: str, given: Data) -> Array:
    """A column of True and False."""
    flags = numbers_in(name, given)
    hint = " (to reverse 0s and 1s write == 0, not ~)" * bool(np.isin(flags, (-1, -2)).all())
    refuse((flags != 0) & (flags != 1), given, f"{name} must be True or False{hint}, but is not")
    return flags == 1


def read_covariates(model: Model, covariates: Data, n: int) -> dict[str, Array]:
    """The columns that n draws from the model are conditional on."""
    if not model.covariates:
        return {}
    if not is_table(covariates):
        wanted = ", ".join(model.covariates)
        raise ValueError(f"Give `covariates`: a DataFrame or a dict with the columns {wanted}.")
    columns = _columns(covariates, model.covariates)
    _check_ranges(model, covariates, columns)
    if (rows := len(columns[model.covariates[0]])) != n:
        raise ValueError(f"The covariates have {rows} rows, but a sample has n = {n}.")
    return columns


def sample_rows(samples: Data) -> Array:
    """A matrix with a sample in each row, as yet unchecked."""
    raw = samples if isinstance(samples, np.ndarray) else np.asarray(samples, dtype=object)
    if raw.ndim != 2 or raw.size == 0:
        raise ValueError("Give a 2-D array with one sample in each row, all of the same length.")
    return raw


def read_samples(model: Model, raw: Array, columns: Values) -> Array:
    """That matrix as floats, given the covariates that its samples share."""
    if model.levels:
        return level_codes(model.levels, model.variable, raw.ravel()).reshape(raw.shape)
    x = _floats(raw)
    outside = _outside(model, x, columns)
    bad = ~np.isfinite(x) if outside is None else ~np.isfinite(x) | outside
    if bad.any():
        row = int(bad.any(axis=1).argmax())
        try:
            read_data(model, {**columns, model.variable: raw[row]})
        except ValueError as error:
            raise ValueError(f"In sample {row}, {error}") from None
    return x


def read_values(
    model: Model, values: Data, partial: bool = False, closure: bool = False
) -> dict[str, float]:
    """Values of all the parameters, or some if `partial`. With `closure`, any end is allowed."""
    if not isinstance(values, Mapping) or not values:
        raise ValueError(f'Give parameter values as a dict: {{"{next(iter(model.params))}": ...}}.')
    for name, value in values.items():
        allowed = model.params[list(model.params)[position(model, name)]]
        if not isinstance(value, numbers.Real | sp.Number) or not np.isfinite(float(value)):
            raise ValueError(f"{name} must be a finite number, not {value!r}.")
        if not (allowed.contains(float(value)) or closure and value in allowed.ends()):
            raise ValueError(f"{name} = {float(value):g} is outside its range {allowed}.")
    found = {name: float(values[name]) for name in model.params if name in values}
    if not partial:
        if missing := [name for name in model.params if name not in values]:
            raise ValueError(f"No value is given for {', '.join(missing)}.")
        if not model.allows(found):
            raise ValueError(f"The density is negative or undefined at {found}.")
    return found


def named(model: Model, values: Iterable) -> dict:
    """Values in the model's order, by name. A vector gives plain floats."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        values = values.tolist()
    return dict(zip(model.params, values, strict=True))


def whole_number(name: str, value: object) -> int:
    """A size or a number of repeats."""
    if not (isinstance(value, numbers.Real) and float(value) >= 1 and float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number, at least 1, not {value!r}.")
    return int(float(value))


def one_of(choice: str, *allowed: str) -> str:
    """A choice of method, checked."""
    if choice not in allowed:
        raise ValueError(f"{choice!r} is not one of {', '.join(map(repr, allowed))}.")
    return choice


def position(model: Model, name: str) -> int:
    """A parameter's place in the model's order."""
    if name not in model.params:
        known = ", ".join(model.params)
        raise ValueError(f"{name!r} is not a parameter. The parameters are: {known}.")
    return list(model.params).index(name)


def is_table(data: Data) -> bool:
    """Whether the data are columns by name."""
    return isinstance(data, Mapping) or hasattr(data, "columns")


def require(data: Data, names: Sequence[str]) -> None:
    """Refuse a table that lacks one of these columns."""
    if missing := [name for name in names if name not in data]:
        found = ", ".join(map(str, data)) or "none"
        raise ValueError(f"The data have no column {missing[0]!r}. Their columns are: {found}.")


def _columns(data: Data, names: Sequence[str]) -> dict[str, Array]:
    require(data, names)
    given = {name: data[name] for name in names}
    largest = _MAX_COPIED // len(names)
    columns = {name: numbers_in(name, column, False, largest) for name, column in given.items()}
    same_rows(
        {name: given[name] if hasattr(given[name], "iloc") else columns[name] for name in names}
    )
    return columns


def same_rows(given: Mapping[str, Data]) -> None:
    """Refuse columns that do not line up."""
    if len({len(column) for column in given.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in given.items())
        raise ValueError(f"The columns differ in length: {sizes}.")
    # Series with the same labels in another order could be paired by label or by position.
    labelled = [(name, column.index) for name, column in given.items() if hasattr(column, "iloc")]
    for name, index in labelled[1:]:
        first, labels = labelled[0]
        if not index.equals(labels) and set(index) == set(labels):
            raise ValueError(f"{first} and {name} have the same row labels in a different order.")


def _floats(raw: Array, largest: int = _MAX_COPIED) -> Array:
    """Read-only floats, with NaN for whatever is not a real number. A copy, up to `largest`."""
    if raw.dtype.kind in "biuf":
        shared = raw.size > largest and not hasattr(raw, "mask")
        found = np.array(raw, dtype=float, order="C", copy=None if shared else True).view()
    else:
        real = [isinstance(v, numbers.Number | np.bool_ | sp.Number) for v in raw.flat]
        cells = zip(real, raw.flat, strict=True)
        values = [
            v if ok and not isinstance(v, complex | np.timedelta64) else np.nan for ok, v in cells
        ]
        found = np.array(values, dtype=float).reshape(raw.shape)
    if hasattr(raw, "mask"):
        found[np.ma.getmaskarray(raw)] = np.nan
    found.flags.writeable = False
    return found


def as_column(name: str, given: Data) -> Data:
    """A Series as it is, and anything else as an array with one axis."""
    if hasattr(given, "iloc") and given.ndim == 1:
        return given
    given = list(given) if isinstance(given, Iterator) else given
    try:
        raw = np.asanyarray(given)
    except ValueError:  # rows of unequal length
        raw = np.empty((0, 0))
    if raw.ndim != 1:
        raise ValueError(f"{name} must be one column of numbers, such as [7] or [1, 0, 1].")
    return np.asarray(given, dtype=object) if raw.dtype.kind in "US" else raw


def numbers_in(name: str, given: Data, infinite: bool = False, largest: int = _MAX_COPIED) -> Array:
    """A column as read-only floats, which must be finite unless they are limits."""
    raw = np.asanyarray(given := as_column(name, given))
    if len(raw) == 0:
        raise ValueError("The data have no rows.")
    if raw.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers, such as days.")
    if raw.dtype.kind not in "biuf":
        raw = np.asarray(given, dtype=object)
        text = np.array([isinstance(value, str | bytes) for value in raw])
        refuse(text, given, f"{name} holds text, not a number,")
    column = _floats(raw, largest)
    if raw.dtype.kind in "biu" and not hasattr(raw, "mask"):
        return column
    if (bad := np.isnan(column) if infinite else ~np.isfinite(column)).any():
        advice = DROP if np.isnan(column).any() else ""
        refuse(bad, given, f"{name} is missing or not a finite number", advice)
    return column


@lru_cache(maxsize=256)
def fixed_support(model: Model) -> Range:
    """The support as far as no parameter can move it."""
    support = model.support
    low, high = (
        part.func(*(a for a in part.args if not a.has(*model.theta)))
        if isinstance(part, kind)
        else (far if part.has(*model.theta) else part)
        for part, kind, far in ((support.low, sp.Max, -sp.oo), (support.high, sp.Min, sp.oo))
    )
    closed = (support.closed_low or low != support.low, support.closed_high or high != support.high)
    return Range(low, high, *closed, support.integer)


@lru_cache(maxsize=256)
def _limits(model: Model) -> tuple[float, float]:
    """The least and greatest float in that support, or NaN if a column moves an end."""
    support = fixed_support(model)
    if any(symbol.name in model.covariates for symbol in support.free_symbols):
        return np.nan, np.nan
    ends = np.array(support.ends(model.known))
    reached = np.isinf(ends) | [support.closed_low, support.closed_high]
    low, high = np.where(reached, ends, np.nextafter(ends, [np.inf, -np.inf]))
    return low, high


def _outside(model: Model, x: Array, columns: Values) -> Array | None:
    """Which values no parameter can bring into the support, or None if there are none."""
    support = fixed_support(model)
    low, high = _limits(model)
    within = (low == -np.inf or low <= x.min()) and (high == np.inf or x.max() <= high)
    if within and (not support.integer or (np.floor(x) == x).all()):
        return None
    inside = support.contains(x, {**model.known, **columns})
    return None if inside.all() else ~inside


def refuse(bad: Array, given: Data, problem: str, advice: str = "") -> None:
    """Raise if any row is bad, and show the first few."""
    if not bad.any():
        return
    rows = np.flatnonzero(bad)
    labels = given.index[rows[:_SHOWN]] if hasattr(given, "iloc") else rows[:_SHOWN]
    values = np.asanyarray(given, dtype=object)[rows[:_SHOWN]]
    shown = ", ".join(f"{label} ({value})" for label, value in zip(labels, values, strict=True))
    more = f" and {len(rows) - _SHOWN} more" if len(rows) > _SHOWN else ""
    raise ValueError(f"{problem} in row{'s' * (len(rows) > 1)} {shown}{more}.{advice}")
