"""A model: the density of one observation, its parameters and its support."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ..formula.evaluating import Values, compute
from ..formula.logarithm import expand_log
from ..formula.notation import STATISTICS
from ..formula.reading import parse
from ..formula.typeset import latex, plain
from .normalisation import checked_examples, guesses
from .ranges import Range, read_range
from .support import narrow

MAX_PARAMETERS = 60


class NoMLE(Exception):
    """The data are valid, but the likelihood has no maximum, or does not identify one."""


class NoUniqueMLE(NoMLE):
    """The likelihood has a ridge: many values of the parameters are equally likely."""

    def __str__(self) -> str:
        return f"no unique MLE: {super().__str__()}"


class Model:
    """The density of one observation, from which everything else in the library follows.

    >>> coin = Model("p**x * (1 - p)**(1 - x)", params={"p": "[0, 1]"}, support="{0, 1}")

    Args:
        density: The pdf or pmf, as text or a SymPy expression.
        params: Each parameter's range, such as `"(0, oo)"`, `"[0, 1]"` or `"{1, 2, ...}"`.
        support: The values that an observation can take. Its ends may be formulas.
        variable: The name of the observation.
        covariates: The names of the columns that the density is conditional on.
        known: Constants, shown as symbols and computed as numbers.

    Attributes:
        logpdf: The logarithm of the density, expanded into a sum.
        symbols: Every declared name's SymPy symbol. `x` is the variable's, `theta` the parameters'.
        examples: A few values of the parameters, constants and covariates at which the density
            was found to integrate to 1, with the covariates drawn from `covariate_range`.
    """

    def __init__(
        self,
        density: str | sp.Expr,
        params: Mapping[str, str],
        support: str = "(-oo, oo)",
        variable: str = "x",
        covariates: Iterable[str] = (),
        known: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(params, Mapping) or not 1 <= len(params) <= MAX_PARAMETERS:
            raise ValueError(
                f'params must map 1 to {MAX_PARAMETERS} names to ranges, like {{"p": "[0, 1]"}}.'
            )
        self.variable = variable
        self.covariates = (covariates,) if isinstance(covariates, str) else tuple(covariates)
        self.known = MappingProxyType(dict(known or {}))
        _check_names([*params, *self.known], [variable, *self.covariates])
        self.params = MappingProxyType({name: _range_of(name, params[name]) for name in params})

        symbols = {name: allowed.symbol(name) for name, allowed in self.params.items()}
        symbols |= {name: _constant(name, value) for name, value in self.known.items()}
        symbols |= {name: sp.Symbol(name, real=True) for name in self.covariates}
        self.theta = tuple(symbols[name] for name in self.params)
        self.support = read_range(support, symbols)
        self.x = self.support.symbol(variable)
        self.density = parse(density, symbols | {variable: self.x})
        if self.density.has(sp.Piecewise):
            points = [
                {symbols[k]: sp.Rational(str(v)) for k, v in at.items()} for at in guesses(self, 6)
            ]
            narrowed, self.support = narrow(self.density, self.x, self.support, points)
            self.density = narrowed.xreplace({self.x: self.support.symbol(variable)})
            self.x = self.support.symbol(variable)
        self.symbols = MappingProxyType(symbols | {variable: self.x})

        used = self.density.free_symbols | self.support.free_symbols
        if unused := [s.name for s in self.theta if s not in used]:
            raise ValueError(f"{unused[0]} is declared as a parameter, but is not in the density.")
        self.logpdf = self.log(self.density)
        self.covariate_range, self.examples = checked_examples(self)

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

    def allows(self, values: Values) -> Any:
        """Whether these values of the parameters are in the parameter space."""
        inside = np.True_
        for name, allowed in self.params.items():
            inside = inside & allowed.contains(values[name])
        for constraint in self.constraints:
            inside = inside & (compute(constraint, {**self.known, **values}) >= 0)
        return inside

    def sign(self, expr: sp.Expr) -> int | None:
        """1 or -1 if a formula in the declared names keeps that sign (or is 0), and None if not.

        SymPy's assumptions decide where they can. They cannot tell that 1 - p is positive, so the
        rest is judged on a thousand seeded points that spread far over the ranges and the support.
        """
        if not expr.is_Add:
            if expr.is_nonnegative:
                return 1
            if expr.is_nonpositive:
                return -1
        value = compute(expr, self._cloud)
        positive, negative = np.any(value > 0), np.any(value < 0)
        return None if positive == negative else 1 if positive else -1

    def read(self, formula: str | sp.Expr) -> sp.Expr:
        """A formula in the parameters and known constants, such as the odds."""
        return parse(formula, {name: self.symbols[name] for name in (*self.params, *self.known)})

    def log(self, expr: sp.Expr) -> sp.Expr:
        """The logarithm of a positive formula in the declared names, expanded into a sum."""
        return expand_log(expr, self.sign)

    @cached_property
    def _cloud(self) -> dict[str, Any]:
        rng, size = np.random.default_rng(0), 1000
        spread = rng.choice([1, 3, 8], size)
        ranges = dict.fromkeys(self.covariates, read_range("(-oo, oo)", {})) | dict(self.params)
        cloud = {name: allowed.draw(rng, size, spread=spread) for name, allowed in ranges.items()}
        cloud |= {name: np.full(size, float(value)) for name, value in self.known.items()}
        cloud[self.variable] = self.support.draw(rng, size, cloud, spread)
        low, high = self.support.ends(cloud)
        return {name: np.where(low <= high, value, np.nan) for name, value in cloud.items()}

    @cached_property
    def _declaration(self) -> tuple[Any, ...]:
        names = (self.variable, self.covariates, tuple(self.known.items()))
        return self.density, tuple(self.params.items()), self.support, names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._declaration == other._declaration

    def __hash__(self) -> int:
        return hash(self.density)  # SymPy keeps this one, and caches look models up often

    def __reduce__(self) -> tuple[Any, ...]:
        params = {name: str(allowed) for name, allowed in self.params.items()}
        names = (self.variable, self.covariates, dict(self.known))
        return Model, (self.density, params, str(self.support), *names)

    def __repr__(self) -> str:
        facts = [f"{name} in {allowed}" for name, allowed in self.params.items()]
        facts += [f"{name} = {value:g}" for name, value in self.known.items()]
        given = ", ".join([*self.covariates, *self.params])
        head = f"f({self.variable} | {given}) = {plain(self.density)}"
        return f"{head}\n{', '.join([f'{self.variable} in {self.support}', *facts])}"

    def _repr_latex_(self) -> str:
        name = {k: latex(symbol) for k, symbol in self.symbols.items()}
        facts = [rf"{name[self.variable]} \in {self.support.latex()}"]
        facts += [rf"{name[k]} \in {allowed.latex()}" for k, allowed in self.params.items()]
        facts += [f"{name[k]} = {value:g}" for k, value in self.known.items()]
        given = ", ".join(name[k] for k in [*self.covariates, *self.params])
        lines = [rf"f({name[self.variable]} \mid {given}) = {latex(self.density)}"]
        lines += [r", \quad ".join(facts[k : k + 4]) for k in range(0, len(facts), 4)]
        body = r" \\[4pt] ".join(f"& {line}" for line in lines)
        return rf"$\displaystyle \begin{{aligned}} {body} \end{{aligned}}$"


def _check_names(constants: list[str], columns: list[str]) -> None:
    names = constants + columns
    reserved = {"n": ("the sample size", "m"), "i": ("the index of an observation", "j")}
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name):
            raise ValueError(f"{name!r} cannot be a name: start with a letter, and use no spaces.")
        if name in reserved:
            meaning, other = reserved[name]
            raise ValueError(f"{name} is kept for {meaning}. Choose another name, such as {other}.")
        if any(name == f"{column}{kind}" for column in columns for kind in STATISTICS):
            raise ValueError(f"{name} is kept for a statistic of the sample. Choose another name.")
        if names.count(name) > 1:
            hint = ' Name the response with variable="y".' if columns.count(name) > 1 else ""
            raise ValueError(f"{name} is declared twice.{hint}")


def _range_of(name: str, text: str) -> Range:
    try:
        return read_range(text, {})
    except ValueError as error:
        raise ValueError(
            f"Parameter {name} needs a range with numbers as its ends. {error}"
        ) from None


def _constant(name: str, value: float) -> sp.Symbol:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"The known constant {name} must be a finite number, not {value!r}.")
    sign = {"positive": True} if value > 0 else {"negative": True} if value < 0 else {}
    return sp.Symbol(name, **{"integer" if value == int(value) else "real": True}, **sign)
