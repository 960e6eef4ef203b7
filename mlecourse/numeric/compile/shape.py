"""Finds where a likelihood is not smooth: its walls and its kinks."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ...formula.evaluating import Values, compute
from ...model.model import Model
from .translation import weight_of, with_branches


@dataclass(frozen=True)
class Line:
    """slope * (parameter number k) + rest, where slope and rest depend only on the data."""

    k: int
    slope: sp.Expr
    rest: sp.Expr

    def root(self, values: Values) -> tuple[Any, Any]:
        """The parameter's value where the line crosses 0, and the slope, for each observation."""
        slope = compute(self.slope, values)
        with np.errstate(all="ignore"):
            return 0.0 - compute(self.rest, values) / slope, slope


@dataclass(frozen=True)
class Wall:
    """A formula that must stay positive, or may be 0 if `closed`: x - c for the support [c, oo)."""

    slack: sp.Expr
    closed: bool
    side: int  # -1 or 1 for the support's lower or upper end, 0 for a constraint
    steep: bool  # the density is 0 or infinite there
    line: Line | None  # a wall in one parameter only shortens that parameter's range


@dataclass(frozen=True)
class Shape:
    """A model's walls and kinks."""

    walls: tuple[Wall, ...]
    bent: tuple[int, ...]  # the parameters that take part in a kink or a jump
    jumps: bool  # the density jumps there, and does not only bend
    breaks: tuple[Line, ...]  # the kinks, if they all lie in one parameter
    corner: tuple[sp.Expr, Relational] | None  # else, if logpdf is the lower of two branches

    @property
    def oblique(self) -> list[Wall]:
        """The walls that tie several parameters together."""
        return [wall for wall in self.walls if wall.line is None]


@lru_cache(maxsize=256)
def shape_of(model: Model) -> Shape:
    branched = with_branches(model.logpdf)
    columns = [model.symbols[name] for name in (model.variable, *model.covariates)]
    tests = [c for c in sp.ordered(branched.atoms(Relational)) if not isinstance(c, sp.Eq | sp.Ne)]
    tests = [c for c in tests if c.has(*model.theta) and c.has(*columns)]
    guards = [wall for test in tests if (wall := _guard(model, branched, test))]
    tests = [test for test in tests if not _guard(model, branched, test)]
    bent = tuple(k for k, symbol in enumerate(model.theta) if any(c.has(symbol) for c in tests))
    lines = [_line(model, c.lhs - c.rhs) for c in tests]
    breaks = tuple(line for line in lines if line) if len(bent) == 1 and all(lines) else ()
    corner = not breaks and len(tests) == 1 and _is_lower_branch(model, branched, tests[0])
    jumps = any(_jumps(model, line) for line in breaks)
    walls = (*_walls(model), *guards)
    return Shape(walls, bent, jumps, breaks, (branched, tests[0]) if corner else None)


def _walls(model: Model) -> tuple[Wall, ...]:
    support, found = model.support, []
    ends = (-1, support.low, support.closed_low), (1, support.high, support.closed_high)
    for side, end, closed in ends:
        for part in end.args if isinstance(end, sp.Min if side > 0 else sp.Max) else [end]:
            if part.has(*model.theta):
                steep = not all(_is_sheer(model, part, side, at) for at in model.examples)
                found.append((side * (part - model.x), closed, side, steep))
    # A mean such as b0 + b1*x must be positive in every row, even one where y log(mean) is 0.
    arguments = [f.args[0] for f in sp.ordered(model.logpdf.atoms(sp.log))]
    logged = [u for u in arguments if u.has(*model.theta) and not u.has(model.x, sp.exp, sp.erf)]
    logged = [u for u in logged if any(s.name in model.covariates for s in u.free_symbols)]
    terms = [term for u in arguments if u.is_Add for term in u.args]
    logged += [w for term in terms if (w := weight_of(model, term)) != 1]
    for slack in [*model.constraints, *(u for u in logged if model.sign(u) != 1)]:
        found.append((slack, True, 0, False))
    return tuple(Wall(*wall, _line(model, wall[0])) for wall in found)


def _is_sheer(model: Model, end: sp.Expr, side: int, at: Values) -> bool:
    """Whether the density is neither 0 nor infinite at this end of the support."""
    x = compute(end, at) - np.array([0, side * 1e-9])
    on, inside = map(float, compute(model.logpdf, {**at, model.variable: x}) + np.zeros(2))
    return abs(on - inside) < 1e-3


def _guard(model: Model, branched: sp.Expr, test: Relational) -> Wall | None:
    """The wall that a condition is, if the density is 0 on one side of it."""
    for truth, holds in (sp.false, test), (sp.true, test.negated):
        if branched.xreplace({test: truth}) == -sp.oo:
            slack = holds.gts - holds.lts
            return Wall(slack, "=" in holds.rel_op, 0, False, _line(model, slack))
    return None


def _line(model: Model, expr: sp.Expr) -> Line | None:
    inside = [k for k, symbol in enumerate(model.theta) if expr.has(symbol)]
    symbol = model.theta[inside[0]]
    if len(inside) > 1 or not expr.is_polynomial(symbol) or expr.diff(symbol).has(symbol):
        return None
    return Line(inside[0], expr.diff(symbol), expr.subs(symbol, 0))


def _jumps(model: Model, line: Line) -> bool:
    for example in model.examples:
        x = model.support.draw(np.random.default_rng(0), 20, example)
        at = {**example, model.variable: x}
        across = line.root(at)[0] + np.array([[-1e-12], [1e-12]])
        left, right = compute(model.logpdf, at | {model.theta[line.k].name: across})
        if np.any(~np.isclose(left, right, 0, 1e-3) & np.isfinite(left) & np.isfinite(right)):
            return True
    return False


def _is_lower_branch(model: Model, branched: sp.Expr, test: Relational) -> bool:
    """Whether the log-density is min(one branch, the other), as -|u| is min(u, -u)."""
    sides = [branched.xreplace({test: truth}) for truth in (sp.true, sp.false)]
    for example in model.examples:
        x = model.support.draw(np.random.default_rng(0), 50, example, spread=3)
        whole, a, b = (compute(f, {**example, model.variable: x}) for f in (branched, *sides))
        if not np.allclose(whole, np.minimum(a, b)) or np.allclose(a, b):
            return False
    return True
