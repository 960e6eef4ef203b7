"""Seeded samples and parameter values, on which every claim is tried before it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...formula.evaluating import Values, compute, ranked
from ...model.model import Model
from ...model.ranges import read_range
from .statistics import Statistic, columns, depends, domain

ROUNDING = 1e-9


def evaluate(expr: sp.Basic, values: Values, summaries: dict[str, Any] | None = None) -> Any:
    """`compute`, for a formula with statistics in it, whose values are kept in `summaries`."""
    summaries = {} if summaries is None else summaries
    for atom in expr.atoms(Statistic, sp.Derivative):
        if isinstance(atom, sp.Derivative):  # one that SymPy has no name for, such as ζ'(s)
            expr = expr.xreplace({atom: atom.as_finite_difference(sp.Rational(1, 10**4))})
        elif atom.name not in summaries:
            terms = np.atleast_1d(evaluate(atom.term, values, summaries))
            with np.errstate(all="ignore"):
                summaries[atom.name] = (
                    _mean(terms) if atom.rank is None else ranked(terms, compute(atom.rank, values))
                )
    try:
        return compute(expr, {**values, **summaries})
    except ValueError:  # a function that NumPy lacks: no claim about it can be confirmed
        return np.float64(np.nan)


def _mean(terms: Any) -> Any:
    mean = terms.mean(axis=-1, keepdims=True)
    # Equal values must give that very value, so that their variance is 0 and not 1e-33.
    return np.where(np.all(terms == terms[..., :1], axis=-1, keepdims=True), terms[..., :1], mean)


@dataclass(frozen=True, eq=False)
class Trials:
    """Arrays with three axes: the trial, the parameter values tried in it, and the observation."""

    model: Model
    values: Values
    _summaries: dict[str, Any] = field(default_factory=dict)

    def __call__(self, expr: sp.Basic) -> Any:
        return evaluate(expr, self.values, self._summaries)

    @cached_property
    def valid(self) -> Any:
        """Where the parameters are allowed, and their support holds the sample."""
        x = self.values[self.model.variable]
        low, high = self.model.support.ends(self.values)
        slack = 1e-13 * (1 + np.abs(x).max(axis=-1, keepdims=True))
        covered = np.all(
            (low <= x + slack) & (x - slack <= high) & self(domain(self.model)),
            axis=-1,
            keepdims=True,
        )
        return self.model.allows(self.values) & covered

    def loglik(self) -> Any:
        terms = self(self.model.logpdf) + np.zeros_like(self.values[self.model.variable])
        with np.errstate(all="ignore"):
            return np.where(self.valid, terms.sum(axis=-1, keepdims=True), np.nan)

    def signs(self, expr: sp.Expr) -> Any:
        """-1, 0 or 1 in each trial, with 0 for mere rounding error, and NaN where undefined."""
        with np.errstate(all="ignore"):
            if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
                pairs = (f.as_base_exp() for f in sp.Mul.make_args(expr))
                result = np.float64(1)
                for base, power in pairs:
                    whole = power.is_Integer and base.is_Add
                    result = result * (
                        self.signs(base) ** (2 - power % 2).p
                        if whole
                        else np.sign(self(base**power))
                    )
                return result
            terms = [self(term) for term in sp.Add.make_args(expr)]
            total, scale = sum(terms), sum(map(np.abs, terms))
            return np.where(np.abs(total) < ROUNDING * scale, 0, np.sign(total))

    def sign(self, expr: sp.Expr) -> int | None:
        """1 or -1 if a formula keeps that sign (or is 0) in every valid trial, and None if not."""
        if not expr.is_Add and (expr.is_nonnegative or expr.is_nonpositive):
            return 1 if expr.is_nonnegative else -1
        signs = np.where(self.valid, self.signs(expr), 0)
        positive, negative = np.any(signs > 0), np.any(signs < 0)
        return None if positive == negative else 1 if positive else -1

    def at(self, formulas: Mapping[sp.Symbol, sp.Expr]) -> "Trials":
        """The same samples, with parameters set by formulas, each after those that it uses."""
        values, waiting = dict(self.values), dict(formulas)
        while waiting:
            ready = (s for s, f in waiting.items() if not depends(f, waiting.keys() - {s}))
            symbol = next(ready)
            value = evaluate(waiting.pop(symbol), values)
            values[symbol.name] = value + np.zeros_like(values[symbol.name])
        return Trials(self.model, values)

    def slope(self, expr: sp.Expr, parameter: sp.Symbol) -> Any:
        """The derivative of a formula, by a central difference."""
        up, down = (self.at({parameter: parameter + h})(expr) for h in (1e-5, -1e-5))
        with np.errstate(all="ignore"):
            return (up - down) / 2e-5 + np.zeros_like(self.values[parameter.name])

    def along(self, parameter: sp.Symbol) -> "Trials":
        """The same samples, with one parameter running upwards through its range."""
        own, rng = self.values[parameter.name], np.random.default_rng(0)
        spread = np.resize([1, 3, _reach(self.model)], 24)[:, None]
        far = self.model.params[parameter.name].draw(rng, (len(own), 24, 1), spread=spread)
        grid = np.sort(np.concatenate([own, far], axis=1), axis=1)
        return Trials(self.model, {**self.values, parameter.name: grid})

    def is_beaten(self, parameters: list[sp.Symbol]) -> bool:
        """Whether other values of these parameters, near or far, have a higher likelihood."""
        rng, rivals = np.random.default_rng(0), dict(self.values)
        shape = (len(self.values[self.model.variable]), 40 + 20 * len(parameters), 1)
        step = 10.0 ** rng.integers(-4, 1, shape)
        for symbol in parameters:
            allowed, own = self.model.params[symbol.name], self.values[symbol.name]
            move = rng.normal(size=shape) * (rng.random(shape) < 0.7)
            with np.errstate(all="ignore"):
                near = own + (np.round(move) if allowed.integer else move * step * (0.1 + abs(own)))
            far = allowed.draw(rng, shape, spread=rng.choice([1, 5], shape))
            rivals[symbol.name] = np.clip(np.where(step == 1, far, near), *allowed.ends())
        best, others = self.loglik(), Trials(self.model, rivals).loglik()
        best = np.where(best == -np.inf, -1e300, best)
        return bool(np.any(others > best + 1e-7 * (1 + np.abs(best))))


@lru_cache(maxsize=64)
def trials(model: Model, size: int = 4, count: int = 240, extreme: bool = True) -> Trials:
    """Samples that the model can give. `extreme` ones reach far out, and some are all one value."""
    size += 2 * max(len(model.theta) - 2, 0)  # with too few observations, any fit is perfect
    for rows in (2 * count, 40 * count):  # the second, if few draws suit the model
        values, fixed = _draw(model, rows, size, extreme), {**model.known, "n": size}
        keep = np.flatnonzero(np.isfinite(Trials(model, values | fixed).loglik()))[:count]
        if len(keep) > 0.7 * count:
            break
    return Trials(model, {name: value[keep] for name, value in values.items()} | fixed)


def _draw(model: Model, rows: int, size: int, extreme: bool) -> dict[str, Any]:
    rng = np.random.default_rng(size)
    spread = rng.choice([1, 2, 3, _reach(model) if extreme else 2], (rows, 1, 1))
    values = {k: r.draw(rng, (rows, 1, 1), spread=spread) for k, r in model.params.items()}
    shape = (rows, 1, size)
    # A model does not say what its covariates are: try each kind, and keep what it can digest.
    kinds = [model.covariate_range]
    if kinds[0] == read_range("(0, oo)", {}):
        kinds.append(read_range("(-oo, oo)", {}))
    if any(c.has(*columns(model)[1:]) for c in model.logpdf.atoms(sp.Eq, sp.Ne)):
        kinds = [read_range("{0, 1}", {}), read_range("{0, ..., 4}", {})]  # labels of groups
    for name in model.covariates:
        drawn = [kind.draw(rng, shape) for kind in kinds]
        values[name] = np.choose(rng.integers(len(kinds), size=(rows, 1, 1)), drawn)
    narrowing = rng.choice([1, 0.3], (rows, 1, 1))  # so that the middle cells are filled too
    with np.errstate(all="ignore"):
        x = model.support.draw(rng, shape, {**model.known, **values}, spread * narrowing)
    # Each sample is drawn from a few values, so that ties and empty cells are common.
    distinct = rng.integers(1 if extreme else 3, size + 2, (rows, 1, 1))
    values[model.variable] = np.take_along_axis(x, np.arange(size) % distinct, axis=-1)
    return values


@lru_cache(maxsize=64)
def _reach(model: Model) -> float:
    """How far trials spread, on the log scale, to get well past every number in the model."""
    ranges = [*model.params.values(), model.support]
    formulas = sp.Tuple(model.density, *(end for r in ranges for end in (r.low, r.high)))
    numbers = np.abs([*map(float, formulas.atoms(sp.Rational)), *model.known.values(), 1])
    # An estimate such as mean(log x) passes an end c of its range only if the data reach e^c.
    ends = np.abs([end for allowed in model.params.values() for end in allowed.ends() if end])
    logs = [2 * c for c in np.maximum(ends, 1 / ends) if c < 35]
    return float(min(max([5 + 2 * np.abs(np.log(numbers[numbers > 0])).max(), *logs]), 40))
