"""Exact integrals and sums, by changing the variable until a gamma or beta function appears."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import pairwise

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ...formula.evaluating import compute
from ...model.model import Model
from .equations import roots
from .simplifying import expanded, factored, size
from .statistics import cells

_U = sp.Symbol("u_", positive=True)
_V = sp.Symbol("v_", real=True)
_S, _D, _LOG_U, _LOG_BRACKET = sp.symbols("s_ d_ log_u log_bracket", real=True)

Needs = list[sp.Expr]  # formulas that must be positive for an integral to converge


class NoClosedForm(Exception):
    """None of the rules here applies."""


def expected_value(term: sp.Expr, model: Model, needs: Needs) -> sp.Expr:
    """The integral or sum of `term` times the density. What it takes to converge joins `needs`."""
    x, support = model.x, model.support
    integrand = term * model.density
    if cells(model):
        return sp.Add(*(integrand.subs(x, k) for k in cells(model)))
    if size(integrand) > 150:
        raise NoClosedForm
    total = sp.S.Zero
    extremes = {f: f.rewrite(sp.Piecewise) for f in integrand.atoms(sp.Max, sp.Min) if f.has(x)}
    integrand = integrand.xreplace(extremes).rewrite([sp.cosh, sp.sinh, sp.tanh], sp.exp)
    for low, high, piece in _pieces(integrand, model):
        if support.integer:
            total += sp.Add(*(_series(t, x, low, high) for t in _terms(piece)))
        else:
            total += _integral(piece, x, low, high, needs)
    total = total.xreplace({f: sp.expand_log(f) for f in total.atoms(sp.log)})
    total = total.replace(sp.gamma, lambda z: sp.gamma(expanded(z)))
    powers = (p for p in total.atoms(sp.Pow) if p.base.is_Mul and not p.exp.is_number)
    apart = {p: sp.expand_power_base(p.base ** expanded(p.exp)) for p in powers}
    shifted = {f: sp.expand_func(f) for f in total.atoms(sp.gamma, sp.beta, sp.polygamma)}
    if size(factored(total)) > 80:  # too long to cancel at one go, but its terms may cancel in turn
        stepwise = reduce(lambda a, b: factored(a + factored(b)), sp.Add.make_args(total)[:30], 0)
        total = min(total, stepwise + sp.Add(*sp.Add.make_args(total)[30:]), key=size)
    forms = [total, total.xreplace(shifted), total.xreplace(shifted).xreplace(apart)]
    return min(map(factored, forms), key=size)


def _terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return sp.Add.make_args(expanded(expr))


def _pieces(integrand: sp.Expr, model: Model) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """The stretches of the support where no |.| or condition switches, and the formula on each."""
    x, at, support = model.x, model.examples[0], model.support
    bars = [a for a in sp.ordered(integrand.atoms(sp.Abs, sp.sign)) if a.has(x)]
    tests = [c for c in sp.ordered(integrand.atoms(Relational)) if c.has(x)]
    lines = [a.args[0] for a in bars] + [c.lhs - c.rhs for c in tests]
    cuts = [cut for line in lines for cut in roots(line, x)]
    if support.integer:  # each cut is a stretch of its own
        cuts = [cut + half for cut in cuts for half in (-sp.S.Half, sp.S.Half)]
    margin = sp.S.Half if support.integer else 0
    first, last = support.low - margin, support.high + margin
    marks = {float(compute(mark, at)): mark for mark in [*cuts, first, last]}
    inside = sorted(v for v in marks if compute(first, at) <= v <= compute(last, at))
    for a, b in pairwise(inside):
        middle = np.mean([max(a, min(b, 0) - 1), min(b, max(a, 0) + 1)])
        here = {**at, x.name: middle}
        settled = {c: sp.true if compute(c, here) else sp.false for c in tests}
        for bar in bars:
            side = int(np.sign(compute(bar.args[0], here)))
            settled[bar] = side * (bar.args[0] if isinstance(bar, sp.Abs) else sp.S.One)
        yield marks[a] + margin, marks[b] - margin, integrand.xreplace(settled)


def _series(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The sum of a polynomial times r^x, or times r^x/x!."""
    if low == high:
        return term.subs(x, low)
    constant, rest = term.as_independent(x, as_Add=False)
    degree, ratio, r = 0, sp.S.One, sp.Dummy()
    series = (r**low - (r ** (high + 1) if high.is_finite else 0)) / (1 - r)
    for factor in sp.Mul.make_args(rest):
        base, power = factor.as_base_exp()
        if base == x and power.is_Integer and power > 0:
            degree = int(power)
        elif factor == 1 / sp.factorial(x) and low.is_Integer and high == sp.oo:
            series = sp.exp(r) - sum(r**k / sp.factorial(k) for k in range(low))
        elif not base.has(x) and not power.diff(x).has(x):
            constant, ratio = constant * base ** power.subs(x, 0), ratio * base ** power.diff(x)
        else:
            raise NoClosedForm
    if low == -sp.oo:
        return _series(term.subs(x, -x), x, -high, sp.oo)
    if ratio == 1 and high.is_finite:
        return constant * sp.summation(x**degree, (x, low, high))
    for _ in range(degree):
        series = r * series.diff(r)
    return factored(constant * factored(series).subs(r, ratio))


def _integral(f: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, needs: Needs) -> sp.Expr:
    return sp.Add(*(_one_term(term, x, low, high, needs) for term in _terms(f) if term != 0))


def _one_term(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, needs: Needs) -> sp.Expr:
    for changes in _changes(term, x, low, high):
        with suppress(NoClosedForm):
            found = [
                _kernel(part, shapes, end)
                for old, jacobian, end in changes
                for part, shapes in _marked(term.xreplace({x: old}) * jacobian)
            ]
            needs += [need for _, conditions in found for need in conditions]
            return sp.Add(*(value for value, _ in found))
    if x == _V or not any(a.has(x) for a in term.atoms(sp.log)):
        raise NoClosedForm
    new = sp.expand_log(term.xreplace({x: sp.exp(_V)})) * sp.exp(_V)
    return _integral(new, _V, -sp.oo if low == 0 else sp.log(low), sp.log(high), needs)


def _changes(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Iterator[list[tuple]]:
    """Ways to cover the range: x in terms of u, |dx/du|, and whether u runs from 0 to 1 or to ∞."""
    below, above = low == -sp.oo, high == sp.oo
    if not below and not above:
        yield [(low + (high - low) * _U, high - low, 1)]
        return
    if below != above:
        yield [(high - _U if below else low + _U, 1, sp.oo)]
    if not below and low != 0:
        yield [(low / _U, low / _U**2, 1)]
    exponent = sp.Add(*(f.args[0] for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)))
    brackets = [p.base for p in sp.ordered(term.atoms(sp.Pow)) if p.base.is_Add]
    for shape in [exponent, *brackets] if below and above else []:
        if shape.is_polynomial(x) and len(centres := roots(shape.diff(x), x)) == 1:
            yield [(centres[0] + _U, 1, sp.oo), (centres[0] - _U, 1, sp.oo)]
    for line in (e.args[0] for e in sp.ordered(term.atoms(sp.exp))):
        if above and line.has(x) and not (rate := abs(line.diff(x))).has(x):
            start, end = (roots(line, x)[0], sp.oo) if below else (low, 1)
            yield [(start - sp.log(_U) / rate, 1 / (rate * _U), end)]


def _powers(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """A sum of powers of u, as {exponent: coefficient}."""
    found: dict[sp.Expr, sp.Expr] = {}
    for term in _terms(expr):
        coefficient, exponent = sp.S.One, sp.S.Zero
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if not factor.has(_U):
                coefficient *= factor
            elif base == _U and not power.has(_U):
                exponent += power
            elif base is sp.E:
                start, slope = _linear_in_log(power)
                coefficient, exponent = coefficient * sp.exp(start), exponent + slope
            elif power != 1 and not power.has(_U) and len(inner := _powers(base)) == 1:
                [(c, k)] = inner.items()
                coefficient, exponent = coefficient * k**power, exponent + c * power
            else:
                raise NoClosedForm
        exponent = factored(exponent)
        found[exponent] = found.get(exponent, sp.S.Zero) + coefficient
    return {c: k for c in found if (k := factored(found[c])) != 0}


def _linear_in_log(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    line = expr.xreplace({sp.log(_U): _LOG_U})
    if line.has(_U) or line.diff(_LOG_U).has(_LOG_U):
        raise NoClosedForm
    return factored(line.subs(_LOG_U, 0)), line.diff(_LOG_U)


def _bracket(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr, tuple[sp.Expr, sp.Expr] | None]:
    """k, a and (r, c), where `expr` is k·u^a·(1 + r·u^c)."""
    powers = sorted(_powers(expr).items(), key=lambda p: (p[0] != 0, sp.default_sort_key(p[0])))
    if len(powers) not in (1, 2):
        raise NoClosedForm
    (a, k), *other = powers
    return k, a, (factored(other[0][1] / k), other[0][0] - a) if other else None


def _marked(f: sp.Expr) -> Iterator[tuple[sp.Expr, set[tuple[sp.Expr, sp.Expr]]]]:
    """The terms of f, with letters for the logarithms among their factors."""
    for term in _terms(f):
        shapes, factors = set(), []
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if isinstance(base, sp.log) and base.has(_U) and power.is_Integer and power > 0:
                k, a, shape = _bracket(base.args[0])
                factor = (sp.log(k) + a * _LOG_U + (_LOG_BRACKET if shape else 0)) ** power
                shapes |= {shape} if shape else set()
            factors.append(factor)
        yield from ((t, shapes) for t in _terms(sp.Mul(*factors)))


def _kernel(term: sp.Expr, shapes: set[tuple], end: sp.Expr) -> tuple[sp.Expr, Needs]:
    """The integral of u^(s - 1) times exp(-r·u^c) or (1 + r·u^c)^d, and times logarithms."""
    constant, s, d, exponent = sp.S.One, sp.S.One, sp.S.Zero, sp.S.Zero
    orders = {_LOG_U: 0, _LOG_BRACKET: 0}
    for factor in sp.Mul.make_args(term):
        base, power = factor.as_base_exp()
        if base in orders:
            orders[base] = power
        elif not factor.has(_U):
            constant *= factor
        elif not base.has(_U):
            exponent += power * sp.log(base)
        elif power.has(_U):
            raise NoClosedForm
        else:
            k, a, shape = _bracket(base)
            constant, s = constant * k**power, s + a * power
            if shape:
                shapes, d = shapes | {shape}, d + power
    logs = sp.Add(*(t for t in _terms(exponent) if t.as_independent(_U)[1] == sp.log(_U)))
    s += logs.subs(sp.log(_U), 1)
    decay = _powers(expanded(exponent) - logs)
    constant *= sp.exp(decay.pop(sp.S.Zero, 0))
    if len(shapes) + len(decay) > 1:
        raise NoClosedForm
    s = factored(s)
    value, conditions = _table(s, d, end, next(iter(decay.items()), None), next(iter(shapes), None))
    # A logarithm is the derivative of a power with respect to its exponent.
    value = value.diff((_S, orders[_LOG_U]), (_D, orders[_LOG_BRACKET]))
    at = {_S: s, _D: d}
    return constant * value.xreplace(at), [factored(c.xreplace(at)) for c in conditions]


def _table(
    s: sp.Expr, d: sp.Expr, end: sp.Expr, decay: tuple | None, shape: tuple | None
) -> tuple[sp.Expr, Needs]:
    whole = s.is_Integer and s > 0
    if decay:
        c, r = decay[0], -decay[1]
        z = _S / c
        if end == sp.oo:
            return sp.gamma(z) / r**z / abs(c), [z]
        if c == 1 and whole:
            tail = sp.exp(-r) * sum(r**k / sp.factorial(k) for k in range(s))
            return sp.factorial(s - 1) * (1 - tail) / r**s, []
    elif shape:
        r, c = shape
        z = _S / c
        if end == sp.oo:
            return sp.gamma(z) * sp.gamma(-_D - z) / sp.gamma(-_D) / r**z / abs(c), [z, -_D - z]
        if r == -1:
            return sp.gamma(z) * sp.gamma(_D + 1) / sp.gamma(z + _D + 1) / c, [z, _D + 1]
        if c == 1 and whole:  # put v = 1 + r·u, and expand (v - 1)^(s - 1)
            top = factored(1 + r)
            parts = (
                sp.binomial(s - 1, k - 1)
                * (-1) ** (s - k)
                * (sp.log(top) if d + k == 0 else (top ** (_D + k) - 1) / (_D + k))
                for k in range(1, s + 1)
            )
            return sp.Add(*parts) / r**s, []
    elif end == 1:
        return 1 / _S, [_S]
    raise NoClosedForm
