"""Narrows a support to where a Piecewise density is not zero."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import sympy as sp
from sympy.core.relational import Relational
from sympy.solvers.solveset import invert_real

from .ranges import Range

Point = Mapping[sp.Symbol, sp.Expr]


def narrow(
    density: sp.Expr, x: sp.Symbol, support: Range, points: Sequence[Point]
) -> tuple[sp.Expr, Range]:
    """The density without its zero branch, and the support that is left.

    The conditions cut the line into cells. Which cells are live is read off at some `points` of
    the parameter space, and if they disagree the zero branch stays, as for an extreme-value
    density whose shape can take either sign.
    """
    bases = density.replace(lambda f: isinstance(f, sp.Pow | sp.exp), lambda f: f.base)
    if not bases.has(sp.Piecewise):  # an exponent makes nothing 0, and folding doubles with each
        return density, support
    folded = sp.piecewise_fold(density)
    if not isinstance(folded, sp.Piecewise):
        return density, support
    if folded.args[-1].cond is not sp.true:
        folded = sp.Piecewise(*folded.args, (0, True))
    if all(piece != 0 for piece, _ in folded.args):
        return density, support
    conditions = [c for c in sp.ordered(folded.atoms(Relational)) if c.has(x)]
    each = [roots(condition.lhs - condition.rhs, x) for condition in conditions]
    if None in each:
        raise ValueError(f"Write each condition as a bound on {x}, such as {x} > 0.")
    cuts = [cut for some in each for cut in some or ()]
    found = [_narrow_at(folded, x, support, cuts, point) for point in points]
    results = {result for result in found if result}
    return results.pop() if len(results) == 1 else (folded, support)


def roots(difference: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Where a formula in x can change its sign, or None if that cannot be solved for."""
    if bars := [a for a in sp.ordered(difference.atoms(sp.Abs)) if a.has(x)]:
        sides = (difference.xreplace({bars[0]: side * bars[0].args[0]}) for side in (1, -1))
        above, below = (roots(side, x) for side in sides)
        return None if above is None or below is None else above + below
    if not (slope := difference.diff(x)).has(x):
        return [-difference.subs(x, 0) / slope] if slope != 0 else []
    if (polynomial := difference.as_poly(x)) is not None and polynomial.degree() == 2:
        return [root for root in sp.ordered(sp.roots(polynomial)) if root.is_real is not False]
    solved, found = invert_real(difference, 0, x)
    return list(found) if solved == x and isinstance(found, sp.FiniteSet) else None


def _narrow_at(
    density: sp.Piecewise, x: sp.Symbol, support: Range, cuts: list[sp.Expr], point: Point
) -> tuple[sp.Expr, Range] | None:
    first, last = support.low.subs(point), support.high.subs(point)
    by_value = {cut.subs(point): cut for cut in [*cuts, support.low, support.high]}
    marks = sorted(v for v in by_value if v.is_extended_real and first <= v <= last)
    cells: list[tuple[sp.Expr, Range]] = []  # a value of x in the cell, and the cell
    for mark in marks:
        left_out = (mark == first and not support.closed_low) or (
            mark == last and not support.closed_high
        )
        if not left_out and (mark.is_integer or not support.integer):
            cells.append((mark, Range(by_value[mark], by_value[mark], True, True)))
    for a, b in pairwise(marks):
        low, high = by_value[a], by_value[b]
        if support.integer:
            inside = sp.floor(a) + 1 if a.is_finite else sp.Min(sp.ceiling(b) - 1, 0)
            cell = Range(sp.floor(low) + 1, sp.ceiling(high) - 1, a.is_finite, b.is_finite)
        else:
            inside = (sp.Max(a, sp.Min(b, 0) - 1) + sp.Min(b, sp.Max(a, 0) + 1)) / 2
            cell = Range(low, high, False, False)
        if inside < b:
            cells.append((inside, cell))
    cells.sort(key=lambda cell: cell[0])

    def holds(condition: sp.Basic, value: sp.Expr) -> bool:
        """Whether the condition is true at this value of x."""
        return condition.subs(point).subs(x, value) is sp.true

    def branch(value: sp.Expr) -> sp.Expr:
        """The piece of the density that applies at this value of x."""
        return next(piece for piece, condition in density.args if holds(condition, value))

    live = [k for k, (value, _) in enumerate(cells) if branch(value) != 0]
    if not live:
        return None
    cells = cells[live[0] : live[-1] + 1]
    settled = {}
    for condition in density.atoms(Relational):
        truths = {holds(condition, value) for value, _ in cells}
        if condition.has(x) and len(truths) == 1:
            settled[condition] = sp.true if truths.pop() else sp.false
    narrowed = density.xreplace(settled)
    if isinstance(narrowed, sp.Piecewise) and len(live) == len(cells):  # no gap inside
        *others, (piece, _) = [pair for pair in narrowed.args if pair.expr != 0]
        narrowed = sp.Piecewise(*others, (piece, True))
    left, right = cells[0][1], cells[-1][1]
    return narrowed, Range(
        left.low, right.high, left.closed_low, right.closed_high, support.integer
    )
