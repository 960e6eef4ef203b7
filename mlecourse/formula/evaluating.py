"""Evaluates a SymPy expression on NumPy arrays by walking its tree, with nothing to compile."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from .notation import OrderStatistic

Values = Mapping[str, Any]


def _fold(ufunc: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: reduce(ufunc, arguments)


def ranked(values: Any, rank: Any) -> Any:
    """The value of some rank along the last axis. Rank 2.5 is halfway from the 2nd to the 3rd."""
    k = np.ravel(rank)[0] - 1
    neighbours = np.sort(values, axis=-1)[..., [int(np.floor(k)), int(np.ceil(k))]]
    return neighbours.mean(axis=-1, keepdims=True)


UFUNCS: dict[type, Callable[..., Any]] = {
    OrderStatistic: ranked,
    sp.Add: _fold(np.add),
    sp.Mul: _fold(np.multiply),
    sp.Pow: np.power,
    sp.Max: _fold(np.maximum),
    sp.Min: _fold(np.minimum),
    sp.And: _fold(np.logical_and),
    sp.Or: _fold(np.logical_or),
    sp.Not: np.logical_not,
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.Lt: np.less,
    sp.Le: np.less_equal,
    sp.Gt: np.greater,
    sp.Ge: np.greater_equal,
    sp.Abs: np.abs,
    sp.ceiling: np.ceil,
    sp.atan2: np.arctan2,
    sp.Mod: np.mod,
    sp.erfinv: special.erfinv,
    sp.Heaviside: np.heaviside,
    sp.cot: lambda z: 1 / np.tan(z),
    sp.loggamma: special.gammaln,
    sp.polygamma: lambda k, z: special.digamma(z) if k == 0 else special.polygamma(int(k), z),
    sp.factorial: lambda k: special.gamma(k + 1),
    sp.binomial: special.binom,
    sp.besseli: special.iv,
    sp.besselk: special.kv,
    sp.lowergamma: lambda a, z: special.gamma(a) * special.gammainc(a, z),
    sp.uppergamma: lambda a, z: special.gamma(a) * special.gammaincc(a, z),
    **{getattr(sp, f): getattr(special, f) for f in ["gamma", "beta", "zeta", "erf", "erfc"]},
    **{getattr(sp, f): getattr(np, f) for f in ["exp", "log", "sign", "floor"]},
    **{
        getattr(sp, inverse + f): getattr(np, inverse + f)
        for f in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
        for inverse in ["", "a"]
    },
}
_STATISTICS: dict[str, Callable[..., Any]] = {
    "bar": np.mean,
    "min": np.min,
    "max": np.max,
    "median": np.median,
}


def compute(expr: sp.Basic, values: Values) -> Any:
    """The value of `expr`, with symbols looked up by name. Undefined is NaN, without a warning.

    In a formula about a sample, the last axis of each column runs over the sample, and a sum or a
    statistic keeps that axis with length 1. `values` must then give n.
    """
    with np.errstate(all="ignore"):
        return _walk(expr, values)


def _walk(expr: sp.Basic, values: Values) -> Any:
    if isinstance(expr, sp.Indexed):  # first, since SymPy calls it a symbol and an atom
        return _observation(expr, values)
    if expr.is_Symbol:
        return _look_up(expr.name, values)
    if expr is sp.true or expr is sp.false:
        return np.bool_(bool(expr))
    if expr.is_Atom:
        return np.float64(float(expr) if expr.is_extended_real else np.nan)
    if isinstance(expr, sp.Sum | sp.Product):
        return _over_sample(expr, values)
    if isinstance(expr, sp.Piecewise):
        result: Any = np.float64(np.nan)
        for piece, condition in reversed(expr.args):
            result = np.where(_walk(condition, values), _walk(piece, values), result)
        return result
    if isinstance(expr, sp.log):
        size, sign = _signed_log(expr.args[0], values)
        return np.where((sign < 0) & (size > -np.inf), np.nan, size)
    if expr.func not in UFUNCS:
        raise ValueError(f"Cannot compute {expr.func.__name__} numerically.")
    arguments = [_walk(argument, values) for argument in expr.args]
    result = UFUNCS[expr.func](*arguments)
    if expr.is_Mul and expr.has(sp.log) and np.isnan(result).any():
        # 0 log 0 = 0, because the term comes from 0^0 = 1 in a density.
        pairs = list(zip(expr.args, arguments, strict=True))
        zero = reduce(np.logical_or, [value == 0 for _, value in pairs])
        defined = [
            np.isfinite(v) | (a.has(sp.log) & (not a.is_Pow) & np.isinf(v)) for a, v in pairs
        ]
        return np.where(zero & reduce(np.logical_and, defined), 0.0, result)
    return result


def _look_up(name: str, values: Values) -> Any:
    if name in values:
        return np.asarray(values[name], dtype=float)
    for kind, summary in _STATISTICS.items():
        if name.endswith(kind) and (column := name.removesuffix(kind)) in values:
            return summary(_look_up(column, values), axis=-1, keepdims=True)
    raise ValueError(f"No value is given for {name}.")


def _observation(expr: sp.Indexed, values: Values) -> Any:
    column = _look_up(expr.base.name, values)
    index = np.atleast_1d(_walk(expr.indices[0], values))
    exists = (index >= 1) & (index <= column.shape[-1]) & (index % 1 == 0)
    return np.where(exists, column[..., np.where(exists, index, 1).astype(int) - 1], np.nan)


def _over_sample(expr: sp.Sum | sp.Product, values: Values) -> Any:
    *inner, (index, low, high) = expr.limits
    term = expr.func(expr.function, *inner) if inner else expr.function
    first, last = (np.ravel(_walk(end, values))[0] for end in (low, high))
    if not 0 <= first <= last + 1 <= values["n"] + 2:
        raise ValueError("A sum must run over the sample: (i, 1, n).")
    steps = np.arange(first, last + 1)
    ufunc = np.add if isinstance(expr, sp.Sum) else np.multiply
    if any(index in other.free_symbols for other in term.atoms(sp.Sum, sp.Product)):
        # The inner sum needs the sample's axis, so this one goes a step at a time.
        terms = (_walk(term, {**values, index.name: step}) for step in steps)
        return reduce(ufunc, terms, np.float64(ufunc.identity))
    terms = _walk(term, {**values, index.name: steps}) + np.zeros_like(steps)
    return ufunc.reduce(terms, axis=-1, keepdims=True)


def _signed_log(expr: sp.Expr, values: Values) -> tuple[Any, Any]:
    """log |expr| and the sign of expr, found without forming a number that overflows."""
    if isinstance(expr, sp.exp):
        return _walk(expr.args[0], values), np.float64(1)
    if isinstance(expr, sp.factorial | sp.gamma):
        z = _walk(expr.args[0], values) + isinstance(expr, sp.factorial)
        return special.gammaln(z), special.gammasgn(z)
    if isinstance(expr, sp.besseli):
        order, z = (_walk(argument, values) for argument in expr.args)
        scaled = special.ive(order, z)
        return np.log(np.abs(scaled)) + np.abs(z), np.sign(scaled)
    if expr.is_Pow:
        (size, sign), power = _signed_log(expr.base, values), _walk(expr.exp, values)
        sign = np.power(np.where(sign < 0, -1.0, 1.0), power)
        return np.where(np.isnan(sign), np.nan, np.where(power == 0, 0.0, power * size)), sign
    if expr.is_Mul or (expr.is_Add and expr.has(sp.exp, sp.gamma, sp.factorial)):
        sizes, signs = zip(*(_signed_log(argument, values) for argument in expr.args), strict=True)
        if expr.is_Mul:
            return reduce(np.add, sizes), reduce(np.multiply, signs)
        top = np.nan_to_num(reduce(np.maximum, sizes))
        scaled = sum(sign * np.exp(size - top) for size, sign in zip(sizes, signs, strict=True))
        return top + np.log(np.abs(scaled)), np.sign(scaled)
    value = _walk(expr, values)
    return np.log(np.abs(value)), np.sign(value)
