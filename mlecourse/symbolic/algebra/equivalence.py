"""Decides whether two formulas agree, by evaluating both on many seeded samples.

Floating point screens a thousand points at once. It never has the last word against an answer:
a point where the formulas differ, overflow or vanish is worked again to 80 digits.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...formula.evaluating import compute
from ...formula.exact import NotReal, Precise, mp
from ...formula.notation import STATISTICS
from ...formula.reading import Meaningless
from ...formula.typeset import latex, plain
from .domain import REAL, ROWS, TAME, Domain, columns_in, draw

TOLERANCE = 1e-6
SIZES = (2, 3, 1, 4, 5, 6, 7, 12, 31, 60)  # a difference is reported from the first that shows one
EFFORT = 300_000  # operations on one sample, beyond which larger samples are left out
UP_TO = {
    None: "",
    "constant": "up to an added term that is free of the parameters",
    "factor": "up to a positive factor that is free of the parameters",
}
Point = dict[str, Any]  # a number for each parameter and for n, a list for each column


@dataclass(frozen=True)
class Equivalence:
    """Truthy if the formulas agree. If they do not, `reason` gives a sample that shows it."""

    answer: sp.Expr | None
    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason

    def __repr__(self) -> str:
        return self._written(plain, "{}")

    def _repr_markdown_(self) -> str:
        return self._written(latex, r"$\displaystyle {}$")

    def _written(self, write: Any, maths: str) -> str:
        read = "" if self.answer is None else f" Read as {maths.format(write(self.answer))}."
        return f"Equivalent.{read}" if self else f"Not equivalent.{read} {self.reason}"


def equivalent(
    answer: Any,
    reference: Any,
    params: Mapping[str, str],
    support: str | Mapping[str, str] = REAL,
    up_to: str | None = None,
) -> Equivalence:
    """Whether two formulas agree for all samples and parameters.

    >>> bool(equivalent("n/p + n/(1 - p)", "n/(p*(1 - p))", {"p": "(0, 1)"}))
    True

    Args:
        answer: Text or a SymPy expression. A typing slip raises a ValueError that names it.
        reference: The right formula. A sample on which it is undefined decides nothing.
        params: Each parameter's range.
        support: The range of every column, or of each: `{"x": "(-oo, oo)", "y": "{0, 1}"}`.
        up_to: `"constant"` allows an added term free of the parameters, `"factor"` a positive
            factor free of them.
    """
    if up_to not in UP_TO:
        raise ValueError(f'up_to is "constant", "factor" or None, not {up_to!r}.')
    if not isinstance(support, Mapping):
        names = columns_in(f"y, {reference}", params)
        support = dict.fromkeys(names, support)
    domain = Domain.declared(params, support)
    right = domain.read(reference)
    try:
        return compare(domain.read(answer), right, domain, up_to)
    except Meaningless as why:
        return Equivalence(None, str(why))


@lru_cache(maxsize=1024)
def compare(answer: sp.Expr, reference: sp.Expr, domain: Domain, up_to: str | None) -> Equivalence:
    """`equivalent`, for formulas that have been read."""
    trial = _Trial(answer, reference, domain, up_to)
    points = trial.counterexample()
    return Equivalence(answer, trial.explain(trial.tidied(points)) if points else "")


@lru_cache(maxsize=4096)
def agree(answer: sp.Expr, reference: sp.Expr, domain: Domain, up_to: str | None) -> bool:
    """`compare`, without the cost of finding the words."""
    return not _Trial(answer, reference, domain, up_to).counterexample()


def _extent(formulas: sp.Tuple) -> tuple[list[int], float]:
    """The sizes of sample and the reach of the values that pass every threshold in the formulas."""
    corners = formulas.atoms(sp.Max, sp.Min, sp.Abs, sp.sign, sp.core.relational.Relational)
    marks = {abs(c) for corner in corners for c in corner.atoms(sp.Rational) if c}
    reach = max([12, *(round(abs(math.log(c.p) - math.log(c.q))) + 4 for c in marks)])
    sizes = [*SIZES, *sorted(int(c) + k for c in marks if 7 < c <= 1000 for k in (0, 1))[-8:]]
    return [n for n in sizes if n < 6 or _operations(formulas, n) < EFFORT], min(reach, 30)


def _operations(expr: sp.Basic, n: int) -> int:
    repeats = n ** len(expr.limits) if isinstance(expr, sp.Sum | sp.Product) else 1
    return 1 + repeats * sum(_operations(argument, n) for argument in expr.args)


@dataclass(frozen=True)
class _Trial:
    answer: sp.Expr
    reference: sp.Expr
    domain: Domain
    up_to: str | None

    def counterexample(self) -> list[Point]:
        """A sample and parameters on which the formulas differ: none if they agree."""
        sizes, reach = _extent(sp.Tuple(self.answer, self.reference))
        agreed = 0
        for n in sizes:
            values = draw(self.domain, n, reach)
            passed, doubtful = self.screen(values)
            unanswered: list[Point] = []
            for row in doubtful:
                points = self.points(values, row)
                outcome = self.settle(points, tame=row % ROWS < TAME)
                ordinary = 3 < n < 12 and row % ROWS < TAME and _ordinary(points[0])
                if outcome == "differ" or (outcome == "indeterminate" and ordinary):
                    return points
                passed += outcome == "agree"
                unanswered = unanswered or points * (outcome == "indeterminate")
            # 0/0 is forgiven where it is an accident of the sample: n = 1, or all values equal.
            if unanswered and not passed and 3 < n < 12:
                return unanswered
            agreed += passed
        if not agreed:
            raise ValueError("The reference formula is undefined on every sample tried.")
        return []

    def screen(self, values: dict[str, Any]) -> tuple[int, list[int]]:
        """How many points agree in floating point, and the rows most worth working precisely."""
        mine, right = (_computed(formula, values) for formula in (self.answer, self.reference))
        # A likelihood that is written with its indicator is also tried where that makes it zero.
        fenced = self.reference.has(sp.Piecewise) & (right == 0)
        usable = self.domain.allows(values) & (self.domain.supports(values) | fenced)
        with np.errstate(all="ignore"):
            if self.up_to == "constant":
                mine, right, usable = mine[1] - mine[0], right[1] - right[0], usable.all(axis=0)
            elif self.up_to == "factor":
                mine, right = mine[1] / abs(mine[0]), right[1] / abs(right[0])
                usable = usable.all(axis=0)
            close = abs(mine - right) <= TOLERANCE * abs(right)
        blind = ~np.isfinite(right) | (close & (right == 0))
        budget = max(2, 24 // values["n"])
        doubtful = _some(usable & ~blind & ~close, budget)
        doubtful += _some(usable & blind, budget // 2 if values["n"] < 60 else 0)
        return int(np.sum(usable & close & ~blind)), doubtful

    def points(self, values: dict[str, Any], row: int) -> list[Point]:
        """One sample, with one set of parameters, or with both if only a change in them counts."""
        side, row = divmod(row, ROWS)
        sample = {name: values[name][row].tolist() for name, _ in self.domain.columns}
        sample |= {"n": values["n"], **dict(self.domain.known)}
        return [
            sample | {name: float(values[name][k, row, 0]) for name, _ in self.domain.params}
            for k in ((0, 1) if self.up_to else (side,))
        ]

    def value(self, formula: sp.Expr, points: list[Point]) -> tuple[Any, bool]:
        """The number to compare (infinite if not real), and whether rounding may have spoilt it."""
        at = [Precise(point, point["n"]) for point in points]
        try:
            found = [evaluate(formula) for evaluate in at]
        except NotReal:
            found = [mp.inf]
        if formula is self.reference and any(evaluate.singular for evaluate in at):
            number = mp.nan
        elif len(found) == 1:
            number = found[0]
        elif any(mp.isinf(value) for value in found):
            number = mp.inf
        elif self.up_to == "constant":
            number = at[0].add([found[1], -found[0]])
        else:
            number = found[1] / abs(found[0]) if found[0] else mp.inf
        return number, any(evaluate.rounded for evaluate in at)

    def settle(self, points: list[Point], tame: bool = True) -> str:
        right, rounded = self.value(self.reference, points)
        if not mp.isfinite(right):
            return "undecided"
        mine, rounded_too = self.value(self.answer, points)
        if mp.isnan(mine):
            return "indeterminate"
        if abs(mine - right) <= TOLERANCE * abs(right):
            return "agree"
        return "undecided" if (rounded or rounded_too) and not tame else "differ"

    def tidied(self, points: list[Point]) -> list[Point]:
        """The same failure in numbers short enough to try by hand."""
        outcome = self.settle(points)
        for digits in (1, 2, 3, 4):
            short = [_rounded(point, digits) for point in points]
            short = [point | dict(self.domain.known) for point in short]
            if list(map(self._place, short)) == list(map(self._place, points)):
                ties = any(len({*v}) == 1 < len(v) for v in short[0].values() if type(v) is list)
                if (digits == 4 or not ties) and self.settle(short) == outcome:
                    return short
        return points

    def _place(self, point: Point) -> tuple[bool, bool]:
        values = {name: np.asarray(value, float) for name, value in point.items()}
        return bool(self.domain.allows(values).all()), bool(self.domain.supports(values).all())

    def explain(self, points: list[Point]) -> str:
        mine, right = (self.value(formula, points)[0] for formula in (self.answer, self.reference))
        both = sp.Tuple(self.answer, self.reference)
        sample = ", ".join(_settings(points[0], both, ["n", *dict(self.domain.columns)]))
        at = [", ".join(_settings(point, both, self.domain.constants)) for point in points]
        digits = next(k for k in range(4, 12) if k > 10 or mp.nstr(mine, k) != mp.nstr(right, k))
        mine_text, right_text = (mp.nstr(v, digits).removesuffix(".0") for v in (mine, right))
        if not self.up_to or not at[0]:
            where = "; ".join(filter(None, [sample, at[0]]))
            start, verb = f"Try {where}: the formula" if where else "The formula", "gives"
        else:
            start = f"{f'Try {sample}. ' if sample else ''}From {at[0]} to {at[1]} the formula"
            verb = "changes by" if self.up_to == "constant" else "changes by a factor of"
        if not mp.isfinite(mine):
            return f"{start} is {'zero or ' * (self.up_to == 'factor')}undefined."
        return f"{start} {verb} {mine_text}, where the right one {verb} {right_text}."


def _ordinary(point: Point) -> bool:
    """Whether there is no tie and no whole number, which might make 0/0 an accident."""
    values = np.hstack([[], *(value for name, value in point.items() if name != "n")])
    return bool(np.all(values % 1)) and len(set(values)) == len(values)


def _some(chosen: Any, count: int) -> list[int]:
    """A few of the chosen rows: the tamest, and a spread of the rest."""
    rows = np.flatnonzero(chosen)
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)].tolist()


def _computed(formula: sp.Expr, values: dict[str, Any]) -> Any:
    try:
        found = compute(formula, values)
    except (ValueError, TypeError, OverflowError):  # left to the precise evaluation
        found = np.nan
    return np.broadcast_to(found, (2, ROWS, 1))[..., 0]


def _rounded(point: Point, digits: int) -> Point:
    def short(value: Any) -> Any:
        return [*map(short, value)] if isinstance(value, list) else float(f"{value:.{digits}g}")

    return {name: value if name == "n" else short(value) for name, value in point.items()}


def _settings(point: Point, formulas: sp.Tuple, names: list[str]) -> Iterator[str]:
    """'p = 0.3' and 'x = (1, 0)', for the names that the formulas use."""
    used = {symbol.name for symbol in formulas.atoms(sp.Symbol)}
    for name in names:
        if not isinstance(point[name], list):
            if name in used:
                yield f"{name} = {point[name]:g}"
        elif used & {name + kind for kind in ("", *STATISTICS)}:
            listed = ", ".join(f"{value:g}" for value in point[name][:12])
            yield f"{name} = ({listed}{', ...' * (len(point[name]) > 12)})"
