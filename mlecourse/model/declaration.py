"""What a user declares, read into symbols and ranges, with what follows from that alone."""

import math
import numbers
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from types import MappingProxyType
from typing import Self

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ..formula.evaluating import Values, compute
from ..formula.logarithm import expand_log
from ..formula.notation import STATISTICS
from ..formula.reading import parse
from ..formula.stable import Array
from .pieces import Pieces
from .points import guesses, points
from .ranges import Range, read_range
from .support import narrow

MAX_PARAMETERS = 60
MAX_PIECES = 120
_CLOUD = 1000  # points on which the sign of a formula is judged


class Declaration:
    """A model as it was written, before anything is known of its distribution. See `Model`."""

    linear: Mapping[sp.Symbol, range] = {}  # in a regression, each predictor's coefficients

    def __init__(
        self,
        density: str | sp.Expr,
        params: Mapping[str, str],
        support: str,
        variable: str,
        covariates: Iterable[str] | Mapping[str, str],
        known: Mapping[str, float] | None,
        where: Mapping[str, str | sp.Expr] | None = None,
        levels: Iterable[Hashable] | None = None,
    ) -> None:
        if not isinstance(params, Mapping) or not 1 <= len(params) <= MAX_PARAMETERS:
            raise ValueError(
                f'params must map 1 to {MAX_PARAMETERS} names to ranges, like {{"p": "[0, 1]"}}.'
            )
        if not isinstance(where := where or {}, Mapping) or len(where) > MAX_PIECES:
            raise ValueError(
                f'where must map up to {MAX_PIECES} names to formulas, like {{"p": "expit(a)"}}.'
            )
        self.variable, self.levels = variable, None if levels is None else tuple(levels)
        self.covariates = (covariates,) if isinstance(covariates, str) else tuple(covariates)
        self.known = MappingProxyType(dict(known or {}))
        _check_names([*params, *self.known, *where], [variable, *self.covariates])
        self.params = MappingProxyType({name: _range_of(name, params[name]) for name in params})
        ranged = covariates if isinstance(covariates, Mapping) else {}
        self.covariate_ranges = MappingProxyType({k: _range_of(k, ranged[k]) for k in ranged})

        symbols = {name: allowed.symbol(name) for name, allowed in self.params.items()}
        symbols |= {name: _constant(name, value) for name, value in self.known.items()}
        symbols |= {name: sp.Symbol(name, real=True) for name in self.covariates}
        symbols |= {name: allowed.symbol(name) for name, allowed in self.covariate_ranges.items()}
        self.theta = tuple(symbols[name] for name in self.params)
        pieces = Pieces(where, [*symbols, variable])
        pieces.read(symbols)
        self.written_support = typed = read_range(support, symbols | pieces.symbols)
        low, high = (pieces.written_out(end, symbols) for end in (typed.low, typed.high))
        self.support = replace(typed, low=low, high=high)
        self.x = x = self.support.symbol(variable)
        pieces.read(symbols | {variable: x})
        written = parse(density, symbols | {variable: x} | pieces.symbols)
        pieces.check_used(written, typed.low, typed.high)
        self.density = pieces.written_out(written, symbols | {variable: x})
        if self.density.has(sp.Piecewise):
            exact = [{symbols[k]: sp.Rational(str(at[k])) for k in at} for at in self.guesses(6)]
            narrowed, self.support = narrow(self.density, self.x, self.support, exact)
            self.density = narrowed.xreplace({self.x: self.support.symbol(variable)})
            self.x = self.support.symbol(variable)
        self.symbols = MappingProxyType(symbols | {variable: self.x})
        final = {x: self.x}  # a narrower support may say more of the variable
        self.written = written.xreplace(final)
        inward = pieces.outermost_first()
        self.where = MappingProxyType({s: pieces.written[s].xreplace(final) for s in inward})
        self.pieces = MappingProxyType({s.name: pieces.full[s].xreplace(final) for s in inward})
        if self.levels is not None:
            _check_levels(self.levels, self.support)

        used = self.density.free_symbols | self.support.free_symbols
        if unused := [s.name for s in self.theta if s not in used]:
            raise ValueError(f"{unused[0]} is declared as a parameter, but is not in the density.")
        self.sign = lru_cache(maxsize=1024)(self._sign)
        self.logpdf = self.log(self.density)

    @property
    def inner(self) -> Self:
        """The model of one row, which is this one unless it is a regression."""
        return self

    @cached_property
    def direct(self) -> range:
        """The places of the parameters that are not a regression's coefficients."""
        return range(sum(map(len, self.linear.values())), len(self.theta))

    @property
    def conditional(self) -> bool:
        """Whether the distribution differs from row to row."""
        return bool(self.covariates or self.linear)

    def guesses(self, count: int, covariates: Range | None = None) -> Iterable[Values]:
        """Seeded, round values of every name but the variable: moderate at first, then less so."""
        columns = dict.fromkeys(self.covariates, covariates or read_range("(0, oo)", {}))
        columns |= self.covariate_ranges
        return ({**self.known, **at} for at in guesses(self.params, columns, count))

    @cached_property
    def cloud(self) -> dict[str, Array]:
        """Seeded values of every name, far over the ranges and the support. The first are tame."""
        rng, spread = np.random.default_rng(0), np.repeat([1, 3, 8, 8], _CLOUD // 4)
        cloud = points(self.params, spread, rng)
        for name in self.covariates:  # every other point suits a logarithm of them all
            column = read_range("(-oo, oo)", {}).draw(rng, _CLOUD, spread=spread)
            cloud[name] = np.where(np.arange(_CLOUD) % 2, column, np.abs(column))
        for name, allowed in self.covariate_ranges.items():
            cloud[name] = allowed.draw(rng, _CLOUD, spread=spread)
        cloud |= {name: np.full(_CLOUD, float(value)) for name, value in self.known.items()}
        cloud[self.variable] = self.support.draw(rng, _CLOUD, cloud, spread)
        low, high = self.support.ends(cloud)
        return {name: np.where(low <= high, value, np.nan) for name, value in cloud.items()}

    def _sign(self, expr: sp.Expr) -> int | None:
        """1 or -1 if a formula in the declared names keeps that sign (or is 0), and None if not.

        SymPy's assumptions decide where they can. They cannot tell that 1 - p is positive, so the
        rest is judged on the cloud.
        """
        if not expr.is_Add:
            if expr.is_nonnegative:
                return 1
            if expr.is_nonpositive:
                return -1
        value = compute(expr, self.cloud)
        positive, negative = np.any(value > 0), np.any(value < 0)
        return None if positive == negative else 1 if positive else -1

    def log(self, expr: sp.Expr) -> sp.Expr:
        """The logarithm of a positive formula in the declared names, expanded into a sum."""
        return expand_log(expr, self.sign)

    @cached_property
    def moving(self) -> bool:
        """Whether an end of the support moves with a parameter."""
        walls = self.logpdf.atoms(Relational) if self.logpdf.has(-sp.oo) else ()
        ends = [self.support.low, self.support.high, *(w for w in walls if w.has(self.x))]
        return any(end.has(*self.theta) for end in ends)

    @cached_property
    def constraints(self) -> tuple[sp.Expr, ...]:
        """Formulas in the parameters that must not be negative, beyond their declared ranges."""
        ends = [end for end in (self.support.low, self.support.high) if end.is_finite]
        # The points that `sign` looks at all have room in their support, so ask SymPy alone.
        found = [b - a for a, b in pairwise(ends) if not (b - a).is_nonnegative]
        for logarithm in sp.ordered(self.logpdf.atoms(sp.log, sp.loggamma)):
            argument = logarithm.args[0]
            if not argument.has(self.x):
                bounds = [argument]
            elif not self.logpdf.has(sp.Piecewise) and not self.sign(argument):
                bounds = [argument.subs(self.x, end) for end in ends]
            else:
                continue
            found += [c for c in bounds if not c.has(sp.zoo, sp.nan) and self.sign(c) != 1]
        fixed = {*self.theta, *(self.symbols[name] for name in self.known)}
        return tuple(
            dict.fromkeys(c for c in found if c.free_symbols <= fixed and c.has(*self.theta))
        )

    def allows(self, values: Values) -> Array:
        """Whether these values of the parameters are in the parameter space."""
        inside = np.True_
        for name, allowed in self.params.items():
            inside = inside & allowed.contains(values[name])
        for constraint in self.constraints:
            inside = inside & (compute(constraint, {**self.known, **values}) >= 0)
        return inside

    @cached_property
    def _identity(self) -> tuple:
        names = (self.variable, self.covariates, tuple(self.known.items()), self.levels)
        pieces = (self.written, frozenset(self.where.items())) if self.where else ()
        more = (pieces, tuple(self.covariate_ranges.items()))
        return self.density, tuple(self.params.items()), self.support, names, more

    def __eq__(self, other: object) -> bool:
        return self is other or isinstance(other, Declaration) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self.density)  # SymPy keeps this one, and caches look models up often


def _check_names(constants: list[str], columns: list[str]) -> None:
    names = constants + columns
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name):
            raise ValueError(f"{name!r} cannot be a name: start with a letter, and use no spaces.")
        if name == "i":
            raise ValueError("i is kept for the index of an observation. Choose another name.")
        if any(name == f"{column}{kind}" for column in columns for kind in STATISTICS):
            raise ValueError(f"{name} is kept for a statistic of the sample. Choose another name.")
        if names.count(name) > 1:
            hint = ' Name the response with variable="y".' if columns.count(name) > 1 else ""
            raise ValueError(f"{name} is declared twice.{hint}")


def _range_of(name: str, text: str) -> Range:
    try:
        return read_range(text, {})
    except ValueError as error:
        raise ValueError(f"{name} needs a range with numbers as its ends. {error}") from None


def _check_levels(levels: tuple[Hashable, ...], support: Range) -> None:
    if repeated := [level for level in levels if levels.count(level) > 1]:
        raise ValueError(f"The level {repeated[0]!r} is listed twice.")
    if not (support.integer and support.low == 0 and support.high == len(levels) - 1):
        raise ValueError(f"{len(levels)} levels need the support {{0, ..., {len(levels) - 1}}}.")


def _constant(name: str, value: float) -> sp.Symbol:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"The known constant {name} must be a finite number, not {value!r}.")
    sign = {"positive": True} if value > 0 else {"negative": True} if value < 0 else {}
    return sp.Symbol(name, **{"integer" if value == int(value) else "real": True}, **sign)
