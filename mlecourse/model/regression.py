"""A regression: a model whose parameters depend on covariates through linear predictors."""

import re
from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import sympy as sp

from ..formula.typeset import latex, plain
from .data import Data, level_codes
from .design import Design, Predictor, build_design
from .display import coded, displayed, verbatim
from .links import ETA, Link, read_link
from .model import Model
from .ranges import read_range
from .terms import read_terms


def regression(base: Model, response: str, *formulas: str) -> "Regression":
    """A model whose parameters depend on the columns of a table.

    >>> vote = regression(models.bernoulli, "vote", "logit(p) ~ age + C(educ)")

    Args:
        base: The distribution of the response.
        response: The response's column.
        formulas: One for each parameter that varies. The left side is the parameter, or any
            one-to-one function of it. The right side is read by `formulaic`, and is run as Python.
    """
    return Regression(base, response, *formulas)


class Regression:
    """What `regression` declares.

    Attributes:
        inner: The model of one row, with a parameter for each linear predictor and then the base's
            other parameters. Those that vary are its named pieces.
        predictors: The names of those first parameters.
        varying: The base's parameter that each of them gives.
        sides: The right side of each, with the prefix of its coefficients' names.
        levels: The response's values, if it is coded 0, 1, ...
    """

    def __init__(self, base: Model, response: str, *formulas: str) -> None:
        if not isinstance(base, Model):
            raise ValueError(
                "The first argument is a model, such as mle.models.bernoulli, or "
                'mle.models.ordered_logit(["low", "middle", "high"]) with its levels.'
            )
        if not (isinstance(response, str) and formulas and all(map(_is_formula, formulas))):
            raise ValueError(
                "Give the response's column, and then a formula for each parameter that varies: "
                f'regression(model, "y", "{next(iter(base.params))} ~ age + income").'
            )
        self.base, self.response, self.formulas = base, response, formulas
        self.levels: tuple[Hashable, ...] | None = base.levels
        links: list[Link] = []
        sides = []
        for formula in formulas:
            left, right = (side.strip() for side in formula.split("~", 1))
            if response in read_terms(right).names:
                raise ValueError(f"{response} is the response, so it cannot be a covariate too.")
            for link, label in _links(base, left):
                prefixed = bool(links) or label != link.name
                sides.append(Predictor(right, label, prefixed, link.name in base.params))
                links.append(link)
        self.varying, self.sides = tuple(link.name for link in links), tuple(sides)
        if twice := [name for name in self.varying if self.varying.count(name) > 1]:
            raise ValueError(f"{twice[0]} has two formulas. Join their terms with +.")
        self.inner = _inner(base, tuple(links))
        self.predictors = tuple(self.inner.params)[: len(links)]

    def columns(self, data: Data) -> list[str]:
        """The columns of the data that the formulas use. A name that is not there is an error."""
        found = (name for side in self.sides for name in read_terms(side.right).columns(data))
        return list(dict.fromkeys(found))

    def design(self, data: Data) -> Design:
        """The design matrix of each linear predictor on these rows."""
        return build_design(self.sides, data, list(self.inner.params)[len(self.sides) :])

    def empty(self, responses: Data) -> list[Hashable]:
        """The levels that no row has, where the model can do without them."""
        if not (self.levels and self.base.among) or len(self.formulas) > 1:
            return []
        counts = np.bincount(level_codes(self.levels, self.response, responses).astype(int))
        seen = [self.levels[k] for k in np.flatnonzero(counts)]
        return [level for level in self.levels if level not in seen and len(seen) > 1]

    def without(self, empty: list[Hashable]) -> "Regression":
        """The same regression on the other levels."""
        kept = tuple(level for level in self.levels or () if level not in empty)
        return Regression(self.base.among(kept), self.response, *self.formulas)  # type: ignore[misc]

    def __reduce__(self) -> tuple:
        return Regression, (self.base, self.response, *self.formulas)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Regression) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    @property
    def letter(self) -> sp.Symbol:
        """What stands for the response in a display: y, if that is free."""
        inner = self.inner
        taken = {"y", "Y"} & {*inner.symbols, *inner.pieces}
        return inner.x if taken else sp.Symbol("y", **inner.x.assumptions0)

    def _shown(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The base's density and pieces, each beside its name."""
        density, pieces = self.base.shown
        pairs = [(sp.Function("f")(self.base.x), density), *pieces.items()]
        return [tuple(sp.Tuple(*pair).xreplace({self.base.x: self.letter})) for pair in pairs]

    def __repr__(self) -> str:
        lines = [f"{name} = {plain(formula)}" for name, formula in self._shown()]
        codes = "".join(f", {k}: {level}" for k, level in enumerate(self.levels or ()))
        return "\n".join([*lines, *self.formulas, f"{self.letter} is {self.response}{codes}"])

    def _repr_latex_(self) -> str:
        inner = self.inner
        support, others = inner.written_support.latex(), inner.theta[len(self.sides) :]
        facts = [rf"{latex(self.letter)} = {verbatim(self.response)} \in {support}"]
        facts += [rf"{latex(s)} \in {inner.params[s.name].latex()}" for s in others]
        facts += [f"{latex(inner.symbols[k])} = {value:g}" for k, value in inner.known.items()]
        density, *pieces = (f"{latex(name)} = {latex(formula)}" for name, formula in self._shown())
        formulas = ([verbatim(formula)] for formula in self.formulas)
        return displayed([density], pieces, *formulas, facts, coded(self.levels))


def _is_formula(formula: object) -> bool:
    return isinstance(formula, str) and bool(
        re.fullmatch(r"[^~]*[^~\s][^~]*~.*\S.*", formula, re.S)
    )


@lru_cache(maxsize=256)
def _links(base: Model, left: str) -> tuple[tuple[Link, str], ...]:
    """The links that a left side stands for, each with a label for its coefficients.

    A model of levels may have an η for each level but the first. Or it holds η at 0, since its cut
    points take the place of an intercept: then a regression frees it.
    """
    ranges, known = dict(base.params), dict(base.known)
    each = {f"eta{k}": str(level) for k, level in enumerate(base.levels or ()) if k}
    if each and left in ("eta", "η") and each.keys() <= ranges.keys():
        return tuple((read_link(name, ranges, known), level) for name, level in each.items())
    if each and known.pop("eta", None) is not None:
        ranges["eta"] = read_range("(-oo, oo)", {})
    link = read_link(left, ranges, known)
    return ((link, each.get(link.name, link.name)),)


@lru_cache(maxsize=256)
def _inner(base: Model, links: tuple[Link, ...]) -> Model:
    """The base, with each varying parameter as a named piece in its linear predictor."""
    taken = [*base.symbols, *base.pieces]
    stems = ("eta", "xi", "zeta", "omega", "linear")
    stem = next(s for s in stems if not any(re.fullmatch(rf"{s}\d*", name) for name in taken))
    etas = {stem + f"{k}" * (len(links) > 1): link for k, link in enumerate(links, 1)}
    varying = {link.name: link.inverse.xreplace({ETA: sp.Symbol(k)}) for k, link in etas.items()}
    given: dict = base.arguments | {"levels": None}
    given["params"] = {name: str(link.allowed) for name, link in etas.items()} | given["params"]
    for kind in ("params", "known"):
        given[kind] = {name: value for name, value in given[kind].items() if name not in varying}
    given["where"] |= varying
    return Model(**given)
