"""Intervals and runs of integers: the range of a parameter, or the support of a density."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..formula.evaluating import Values, compute
from ..formula.reading import parse
from ..formula.stable import Array
from ..formula.typeset import latex, plain

_FORMS = 'Write a range like "(0, 1)", "[0, oo)", "{0, 1}", "{1, 2, ...}" or "{0, ..., m}".'


@dataclass(frozen=True)
class Range:
    """The numbers, or only the integers, between two ends. An end may be a formula."""

    low: sp.Expr
    high: sp.Expr
    closed_low: bool
    closed_high: bool
    integer: bool = False

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The names in its ends."""
        return self.low.free_symbols | self.high.free_symbols

    def ends(self, values: Values | None = None) -> tuple[Array, Array]:
        """The two ends as numbers, given the values of the names in them."""
        return compute(self.low, values or {}), compute(self.high, values or {})

    def contains(self, x: ArrayLike, values: Values | None = None) -> Array:
        """Whether each x lies in the range."""
        low, high = self.ends(values)
        above = x >= low if self.closed_low else x > low
        below = x <= high if self.closed_high else x < high
        return above & below & (np.floor(x) == x if self.integer else True)

    def draw(
        self,
        rng: np.random.Generator,
        size: int | tuple | None,
        values: Values | None = None,
        spread: ArrayLike = 1,
    ) -> Array:
        """Random points inside: of order 1 from an end, and more extreme as `spread` grows."""
        low, high = self.ends(values)
        z = spread * rng.uniform(-1, 1, size)
        if self.integer:
            low, high = low - 0.5, high + 0.5
        step = np.exp(z) * (4 if self.integer else 1.5)
        with np.errstate(invalid="ignore"):
            between = low + (high - low) / (1 + np.exp(-z * (3 if self.integer else 1)))
        beyond = np.where(np.isfinite(low), low + step, high - step)
        x = np.where(np.isfinite(low) & np.isfinite(high), between, beyond)
        x = np.where(np.isinf(low) & np.isinf(high), 2 * np.sinh(z), x)
        return np.round(x) if self.integer else x

    def symbol(self, name: str) -> sp.Symbol:
        """A symbol that carries what SymPy can know of a value in this range."""
        facts = {"integer": True} if self.integer else {"real": True}
        if self.low.is_nonnegative:
            strict = self.low.is_positive or not self.closed_low
            facts["positive" if strict else "nonnegative"] = True
        elif self.high.is_nonpositive:
            strict = self.high.is_negative or not self.closed_high
            facts["negative" if strict else "nonpositive"] = True
        return sp.Symbol(name, **facts)

    def __str__(self) -> str:
        return self._written(plain, "{%s}", "...")

    def __repr__(self) -> str:
        return str(self)

    def latex(self) -> str:
        """The range, typeset."""
        return self._written(latex, r"\{%s\}", r"\dots")

    def _written(self, write: Callable, braces: str, dots: str) -> str:
        if not self.integer:
            left, right = "(["[self.closed_low], ")]"[self.closed_high]
            return f"{left}{write(self.low)}, {write(self.high)}{right}"
        width = self.high - self.low
        if width.is_Integer and width <= 3:
            items = [self.low + k for k in range(width + 1)]
        elif self.low == -sp.oo:
            items = [..., -1, 0, 1, ...] if self.high == sp.oo else [..., self.high - 1, self.high]
        else:
            items = (
                [self.low, self.low + 1, ...] if self.high == sp.oo else [self.low, ..., self.high]
            )
        return braces % ", ".join(dots if k is ... else write(sp.sympify(k)) for k in items)


def read_range(text: str, symbols: Mapping[str, sp.Symbol]) -> Range:
    """Read "(0, 1)", "[0, theta]", "{1, 2, ...}" and the like."""
    found = re.fullmatch(r"([(\[{])(.*)([)\]}])", text.strip()) if isinstance(text, str) else None
    if not found or (found[1] == "{") != (found[3] == "}"):
        raise ValueError(f"Cannot read the range {text!r}. {_FORMS}")
    try:
        items = [... if s in ("...", "…") else parse(s, symbols) for s in _split(found[2])]
    except ValueError as error:
        raise ValueError(f"Cannot read the range {text!r}. {error}") from None
    if found[1] == "{":
        result = _run(items, text)
    elif len(items) == 2 and ... not in items:
        low, high = items
        result = Range(
            low, high, found[1] == "[" and low != -sp.oo, found[3] == "]" and high != sp.oo
        )
    else:
        raise ValueError(f"Cannot read the range {text!r}. {_FORMS}")
    width = result.high - result.low
    if width.is_extended_negative or width is sp.nan or (width.is_zero and not result.integer):
        raise ValueError(f"The range {text!r} is empty: its lower end must be below its upper end.")
    return result


def _split(text: str) -> list[str]:
    """The items between the commas that lie outside all brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def _run(items: list, text: str) -> Range:
    listed = [item for item in items if item is not ...]
    steps = [b - a for a, b in pairwise(items) if a is not ... and b is not ...]
    fractions = any(k.is_number and k.is_finite and not k.is_integer for k in listed)
    if not listed or fractions or any(step != 1 for step in steps):
        raise ValueError(f"{text!r} must be a run of consecutive integers, in order. {_FORMS}")
    low = -sp.oo if items[0] is ... else items[0]
    high = sp.oo if items[-1] is ... else items[-1]
    return Range(low, high, low != -sp.oo, high != sp.oo, integer=True)
