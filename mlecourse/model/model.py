"""A model: the density of one observation, its parameters and its support."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property

import sympy as sp

from ..formula.evaluating import Values
from ..formula.notation import in_short, set_apart
from ..formula.reading import parse
from ..formula.typeset import latex, plain
from .declaration import Declaration
from .display import coded, displayed
from .distribution import Distribution
from .irregularities import Irregularities, irregularities_of
from .normalisation import checked_examples
from .ranges import Range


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
        covariates: The names of the columns that the density is conditional on, or name → range.
        known: Constants, shown as symbols and computed as numbers.
        where: Named pieces: name → formula, for use in the density, the support and one another.
        levels: What the data hold in place of the values 0, 1, ..., such as text.

    Attributes:
        density: The density with its pieces written out. `written` keeps them by name.
        pieces: Each piece's name → its formula, written out. `where` maps its symbol to the
            formula as typed. In both, a piece comes before those that it uses.
        logpdf: The logarithm of the density, expanded into a sum.
        symbols: The SymPy symbol of every declared name but the pieces'. `x` is the variable's,
            `theta` the parameters'.
        examples: A few values of the parameters, constants and covariates at which the density
            was found to integrate to 1, with the covariates drawn from `range_of`.
    """

    among: Callable[[tuple], "Model"] | None = None  # the same kind of model, on other levels

    def __init__(
        self,
        density: str | sp.Expr,
        params: Mapping[str, str],
        support: str = "(-oo, oo)",
        variable: str = "x",
        covariates: Iterable[str] | Mapping[str, str] = (),
        known: Mapping[str, float] | None = None,
        where: Mapping[str, str | sp.Expr] | None = None,
        levels: Iterable[Hashable] | None = None,
    ) -> None:
        super().__init__(density, params, support, variable, covariates, known, where, levels)
        self.covariate_range, self.examples = checked_examples(self)

    @cached_property
    def irregularities(self) -> Irregularities:
        """Where the usual theory can fail: moving ends, kinks, jumps, mixtures and their like."""
        return irregularities_of(self)

    def range_of(self, covariate: str) -> Range:
        """A covariate's declared range, or else one over which the density was found to hold."""
        return self.covariate_ranges.get(covariate, self.covariate_range)

    def at(self, values: Values) -> Distribution:
        """The distribution of an observation at these values of the parameters and covariates."""
        return Distribution(self, values)

    def read(self, formula: str | sp.Expr) -> sp.Expr:
        """A formula in the parameters, known constants and pieces, with the pieces written out."""
        symbols = {name: self.symbols[name] for name in (*self.params, *self.known)}
        written = parse(formula, symbols | {piece.name: piece for piece in self.where})
        return written.xreplace({piece: self.pieces[piece.name] for piece in self.where})

    @property
    def arguments(self) -> dict:
        """The arguments of `Model` that declare this one, for declaring another like it."""
        ranges = {name: str(allowed) for name, allowed in self.covariate_ranges.items()}
        return {
            "density": self.written,
            "params": {name: str(allowed) for name, allowed in self.params.items()},
            "support": str(self.written_support),
            "variable": self.variable,
            "covariates": ranges or self.covariates,
            "known": dict(self.known),
            "where": {piece.name: formula for piece, formula in self.where.items()},
            "levels": self.levels,
        }

    @cached_property
    def with_n_apart(self) -> "Model":
        """The model that the algebra works on, in which no declared name is the sample size's."""
        if "n" not in (*self.symbols, *self.pieces):
            return self
        given: dict = self.arguments | {"variable": set_apart(self.variable)}
        for key in ("params", "covariates", "known", "where"):
            names = [*map(set_apart, old := given[key])]
            given[key] = dict(zip(names, old.values(), strict=True)) if type(old) is dict else names
        return Model(**given)  # The reader takes n for a spelling of the new name.

    def __reduce__(self) -> tuple:
        return Model, tuple(self.arguments.values())

    @property
    def shown(self) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
        """The density and its pieces, as they are displayed."""
        names = [*self.symbols, *self.pieces]
        pieces = {piece: in_short(formula, names) for piece, formula in self.where.items()}
        return in_short(self.written, names) if pieces else self.density, pieces

    def _ranges(self) -> dict[str, Range]:
        named = self.written_support.free_symbols & {*self.where}
        support = {self.variable: self.written_support if named else self.support}
        return support | {**self.covariate_ranges, **self.params}

    def __repr__(self) -> str:
        (density, where), ranges = self.shown, self._ranges()
        facts = [f"{name} in {allowed}" for name, allowed in ranges.items()]
        facts += [f"{name} = {value:g}" for name, value in self.known.items()]
        given = ", ".join([*self.covariates, *self.params])
        lines = [f"f({self.variable} | {given}) = {plain(density)}"]
        lines += [f"{piece} = {plain(formula)}" for piece, formula in where.items()]
        lines += [", ".join(facts)]
        if self.levels:
            lines += [", ".join(f"{k}: {level}" for k, level in enumerate(self.levels))]
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        (density, where), ranges = self.shown, self._ranges()
        name = {k: latex(symbol) for k, symbol in self.symbols.items()}
        facts = [rf"{name[k]} \in {allowed.latex()}" for k, allowed in ranges.items()]
        facts += [f"{name[k]} = {value:g}" for k, value in self.known.items()]
        given = ", ".join(name[k] for k in [*self.covariates, *self.params])
        head = rf"f({name[self.variable]} \mid {given}) = {latex(density)}"
        pieces = [f"{latex(piece)} = {latex(formula)}" for piece, formula in where.items()]
        return displayed([head], pieces, facts, coded(self.levels))
