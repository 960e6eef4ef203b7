"""Splits a log-density into a sum of g(θ)·T(x), whose sums of T are the sufficient statistics."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from ...formula.evaluating import UFUNCS
from ...formula.notation import n
from ...model.model import Model

Parts = dict[sp.Expr, sp.Expr]  # T(x) -> g(θ); the key 1 holds what is free of the data
ONE = sp.S.One
MAX_CELLS = 12  # a support with no more values than this can be tabulated
MAX_PARTS = 40  # a product is not multiplied out beyond this


class Indicator(sp.Function):
    """1 where a condition holds and 0 elsewhere. Unlike a Piecewise, it is an ordinary factor."""

    is_nonnegative = True

    @classmethod
    def eval(cls, condition: sp.Basic) -> sp.Expr | None:
        return {sp.true: ONE, sp.false: sp.S.Zero}.get(condition)

    def _eval_power(self, power: sp.Expr) -> sp.Expr | None:
        return self if power.is_positive else None

    def _eval_derivative(self, _: sp.Symbol) -> sp.Expr:
        return sp.S.Zero  # everywhere but at the jump


UFUNCS[Indicator] = lambda holds: 1.0 * holds


class Statistic(sp.Symbol):
    """The mean of a term over the sample, or its order statistic of some rank, as one symbol.

    Algebra cannot reach inside a symbol, so the mean of (x - mu)**2 is never multiplied out.
    """

    term: sp.Expr
    rank: sp.Expr | None

    def __new__(cls, term: sp.Expr, rank: sp.Expr | None = None) -> "Statistic":
        sign = "positive" if term.is_positive else "nonnegative" if term.is_nonnegative else "real"
        self = sp.Symbol.__xnew__(cls, f"{rank or 'mean'}[{term}]", **{sign: True})
        self.term, self.rank = term, rank
        return self

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.term)


statistic = lru_cache(maxsize=4096)(Statistic)


def columns(model: Model) -> tuple[sp.Symbol, ...]:
    return model.x, *(model.symbols[name] for name in model.covariates)


def cells(model: Model) -> list[sp.Expr]:
    """The values of a small discrete support, and none for any other."""
    low, width = model.support.low, model.support.high - model.support.low
    small = model.support.integer and low.is_Integer and width.is_Integer and width < MAX_CELLS
    return [low + k for k in range(width + 1)] if small else []


def depends(expr: sp.Basic, symbols: Iterable[sp.Symbol]) -> bool:
    """Whether any of the symbols is in `expr`, inside a statistic or out."""
    wanted = set(symbols)
    return any(
        s in wanted or (isinstance(s, Statistic) and depends(s.term, wanted))
        for s in expr.free_symbols
    )


def hides(expr: sp.Basic, symbols: Iterable[sp.Symbol]) -> bool:
    """Whether any of the symbols is inside a statistic, where no equation can be solved for it."""
    return depends(sp.Tuple(*expr.atoms(Statistic)), symbols)


def put(expr: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Substitute, inside statistics too."""
    inside = {
        s: statistic(put(s.term, values), s.rank)
        for s in expr.atoms(Statistic)
        if depends(s, values)
    }
    return expr.xreplace({**inside, **values})


@lru_cache(maxsize=256)
def log_density(model: Model) -> sp.Expr:
    """The model's log-density as a plain sum, with indicators in place of branches."""
    x, logpdf = model.x, model.logpdf
    tangled = logpdf.has(sp.Piecewise) or any(t.has(*model.theta) for t in split(logpdf, model))
    if tangled and cells(model) and not model.covariates:
        masses = {k: sp.factor_terms(sp.together(model.density.subs(x, k))) for k in cells(model)}
        return sp.Add(
            *(_where(sp.Eq(x, k), model.log(mass)) for k, mass in masses.items() if mass != 0)
        )
    return sp.Add(*(_unbranch(term, model) for term in sp.Add.make_args(logpdf)))


def derivative(expr: sp.Expr, theta: sp.Symbol) -> sp.Expr:
    """The derivative, away from any corner. That of log|u| is u'/u, with no corner in it."""
    smooth = {f: sp.log(f.args[0].args[0]) for f in expr.atoms(sp.log) if f.args[0].func == sp.Abs}
    slope = expr.xreplace(smooth).diff(theta).xreplace({new: f for f, new in smooth.items()})
    return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def _where(condition: sp.Basic, expr: sp.Expr) -> sp.Expr:
    return sp.Add(*(Indicator(condition) * term for term in sp.Add.make_args(expr)))


def _unbranch(term: sp.Expr, model: Model) -> sp.Expr:
    folded = sp.piecewise_fold(term) if term.has(sp.Piecewise) else term
    if not isinstance(folded, sp.Piecewise) or not folded.has(*columns(model)):
        return term
    live = [piece for piece, _ in folded.args if piece != -sp.oo]  # see `domain` for the rest
    if len(live) == 1:
        return live[0]
    x, terms = model.x, []
    earlier: list[sp.Basic] = []
    for piece, condition in folded.args:
        points, here = [point(c, x) for c in earlier], point(condition, x)
        if piece == -sp.oo:
            pass
        elif None not in (*points, here):
            terms.append(_where(sp.Eq(x, here), piece.subs(x, here)))
        elif condition is sp.true and None not in points:
            terms += [_except_at(points, part, x) for part in sp.Add.make_args(piece)]
        else:
            terms.append(_where(_all_of([condition, *map(sp.Not, earlier)]), piece))
        earlier.append(condition)
    return sp.Add(*terms)


def _all_of(conditions: list[sp.Basic]) -> sp.Basic:
    """The conditions together, less each bound that a tighter one implies."""
    bounds = [c for c in conditions if hasattr(c, "gts")]
    loose = [a for a in bounds for b in bounds if (a.gts - a.lts - b.gts + b.lts).is_positive]
    return sp.And(*(c for c in conditions if c not in loose))


def point(condition: sp.Basic, x: sp.Symbol) -> sp.Expr | None:
    """k, if the condition is that x = k."""
    if isinstance(condition, sp.Eq) and x in condition.args:
        return condition.rhs if condition.lhs == x else condition.lhs
    return None


@lru_cache(maxsize=256)
def domain(model: Model) -> sp.Basic:
    """Where the density is not zero, if that moves with a parameter in a way that no end shows."""
    if not model.logpdf.has(-sp.oo):
        return sp.true
    alive = sp.false
    for piece, when in reversed(sp.piecewise_fold(model.logpdf).args):
        alive = ~when & alive if piece.has(-sp.oo) else when | alive
    return alive if alive.has(*model.theta) else sp.true


def _except_at(points: list[sp.Expr], term: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """A term that counts everywhere but at some points: x·1(x ≠ 0) is just x."""
    g, t = term.as_independent(x, as_Add=False)
    if all(t.subs(x, k).is_finite for k in points):
        return g * (t - sum(t.subs(x, k) * Indicator(sp.Eq(x, k)) for k in points))
    return term * Indicator(sp.And(*(sp.Ne(x, k) for k in points)))


def split(
    expr: sp.Expr,
    model: Model,
    params: Iterable[sp.Symbol] | None = None,
    data: Iterable[sp.Symbol] | None = None,
) -> Parts:
    """`expr` as {T: g}, standing for the sum of g·T, where no g holds the data.

    It is multiplied out just far enough to get `params` (by default, all) out of each T. Where
    that cannot be done, as in log(1 + (x - θ)²), they stay in T.
    """
    wanted = tuple(model.theta if params is None else params)
    observed = tuple(columns(model) if data is None else data)
    total: Parts = defaultdict(lambda: sp.S.Zero)
    for t, g in _split(expr, model, wanted, observed).items():
        for term in sp.Add.make_args(t):
            constant, rest = term.as_independent(*observed, as_Add=False)
            total[rest] += g * constant
    return {t: g for t, g in total.items() if g != 0}


@lru_cache(maxsize=4096)
def _split(
    expr: sp.Expr, model: Model, params: tuple[sp.Symbol, ...], data: tuple[sp.Symbol, ...]
) -> Parts:
    def parts(other: sp.Expr) -> Parts:
        return _split(other, model, params, data)

    g, t = expr.as_independent(*data, as_Add=False)
    if not t.has(*params):
        return {t: g}
    if expr.is_Add:
        groups: Parts = defaultdict(lambda: sp.S.Zero)  # βx̄ - βx is β(x̄ - x): keep it centred
        for term in expr.args:
            fixed, moving = term.as_independent(*params, as_Add=False)
            groups[moving] += fixed
        return _add(
            _multiply(parts(moving), _facing_up(fixed, data)) for moving, fixed in groups.items()
        )
    factors = []
    if expr.is_Mul:
        factors = [{ONE: g}, *map(parts, sp.Mul.make_args(t))]
    elif expr.is_Pow and expr.exp.is_Integer and expr.base.is_Add and 1 < expr.exp <= 6:
        factors = [parts(expr.base)] * int(expr.exp)
    elif expr.is_Pow and not expr.exp.has(*data):
        scale, rest = sp.factor_terms(expr.base).as_independent(*data, as_Add=False)
        if scale != 1 and (expr.exp.is_Integer or scale.is_positive):
            factors = [{ONE: scale**expr.exp}, parts(rest**expr.exp)]
    elif isinstance(expr, sp.exp):
        inner = split(expr.args[0], model, params, data)
        return {
            sp.exp(sp.Add(*(c * u for u, c in inner.items() if u != 1))): sp.exp(inner.get(ONE, 0))
        }
    elif isinstance(expr, sp.log) and not expr.args[0].is_Add and not expr.atoms(Statistic):
        if (expanded := model.log(expr.args[0])) != expr:
            return parts(expanded)
    elif isinstance(expr, sp.sin | sp.cos) and expr.args[0].is_Add:
        return parts(sp.expand_trig(expr, deep=False))
    if factors and np.prod([len(f) for f in factors], dtype=float) <= MAX_PARTS**2:
        product = reduce(_multiply, factors)
        if len(product) <= MAX_PARTS:
            return product
    return {t: g}


def _facing_up(expr: sp.Expr, data: tuple[sp.Symbol, ...]) -> Parts:
    """A formula without parameters as one g·T, so that x̄ - x and x - x̄ share their T."""
    g, t = expr.as_independent(*data, as_Add=False)
    down = t.is_Add and t.atoms(Statistic) and t.as_independent(*data)[1].could_extract_minus_sign()
    return {-t: -g} if down else {t: g}


def _add(summands: Iterable[Parts]) -> Parts:
    total: Parts = {}
    for parts in summands:
        for t, g in parts.items():
            total[t] = total.get(t, sp.S.Zero) + g
    return total


def _multiply(a: Parts, b: Parts) -> Parts:
    return _add({s * t: f * g} for s, f in a.items() for t, g in b.items())


def separated(expr: sp.Expr, model: Model, params: Iterable[sp.Symbol]) -> sp.Expr:
    """The same formula, rewritten as the sum of g·T."""
    return sp.Add(*(g * t for t, g in split(expr, model, params).items()))


def average(expr: sp.Expr, model: Model, params: Iterable[sp.Symbol] | None = None) -> sp.Expr:
    """The sample mean of a formula in one observation, with `params` outside the statistics."""
    parts = split(expr, model, params)
    return sp.Add(*(g if t == 1 else g * statistic(t) for t, g in parts.items()))


def reopened(expr: sp.Expr, model: Model, params: list[sp.Symbol]) -> sp.Expr:
    """The same formula, with `params` brought out of its means where they can be."""
    means = [s for s in expr.atoms(Statistic) if s.rank is None and depends(s, params)]
    return expr.xreplace({s: average(s.term, model, params) for s in means})


def support_conditions(model: Model) -> list[sp.Expr]:
    """Formulas that are not negative just when the support holds the whole sample."""
    x, data, conditions = model.x, columns(model), []
    for end, side, rank in ((model.support.low, 1, ONE), (model.support.high, -1, n)):
        for part in end.args if isinstance(end, sp.Max if side == 1 else sp.Min) else [end]:
            if part.is_finite is not False:
                conditions.append(side * ((x if part.has(*data) else statistic(x, rank)) - part))
    return conditions
