"""A model: the density of one observation, its parameters and its support."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import sympy as sp

from ..formula.evaluating import Values
from ..formula.reading import parse
from ..formula.typeset import latex, plain
from .declaration import Declaration
from .distribution import Distribution
from .irregularities import Irregularities, irregularities_of
from .normalisation import checked_examples


class NoMLE(Exception):
    """The data are valid, but the likelihood has no maximum, or does not identify one."""


class NoUniqueMLE(NoMLE):
    """The likelihood has a ridge: many values of the parameters are equally likely."""

    def __str__(self) -> str:
        return f"no unique MLE: {super().__str__()}"


class Model(Declaration):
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
        super().__init__(density, params, support, variable, covariates, known)
        self.covariate_range, self.examples = checked_examples(self)

    @cached_property
    def irregularities(self) -> Irregularities:
        """Where the usual theory can fail: moving ends, kinks, jumps, mixtures and their like."""
        return irregularities_of(self)

    def at(self, values: Values) -> Distribution:
        """The distribution of an observation at these values of the parameters and covariates."""
        return Distribution(self, values)

    def read(self, formula: str | sp.Expr) -> sp.Expr:
        """A formula in the parameters and known constants, such as the odds."""
        return parse(formula, {name: self.symbols[name] for name in (*self.params, *self.known)})

    def __reduce__(self) -> tuple:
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
