"""Exact integrals and sums, by changing the variable until a gamma or beta function appears."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import pairwise

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from ...formula.arrangement import factors_of, powers_of, terms_of
from ...formula.evaluating import compute
from ...formula.notation import HALF, ONE, ZERO
from ...model.model import Model
from .equations import roots
from .simplifying import added, apart, expanded, factored, size
from .statistics import cells

MAX_INTEGRAND = 150  # nodes, beyond which no integral is tried
MAX_AT_ONCE, MAX_IN_TURN = 80, 30  # nodes of a result that cancels at one go; else terms in turn

_U = sp.Symbol("u_", positive=True)
_V, _S, _D = sp.symbols("v_ s_ d_", real=True)

Needs = list[sp.Expr]  # formulas that must be positive for an integral to converge
Shape = tuple[sp.Expr, sp.Expr]  # c and r, in r·u^c


class NoClosedForm(Exception):
    """None of the rules here applies."""


def expected_value(term: sp.Expr, model: Model, needs: Needs) -> sp.Expr:
    """The integral or sum of `term` times the density. What it takes to converge joins `needs`."""
    x, support, integrand = model.x, model.support, term * model.density
    if cells(model):
        return sp.Add(*(integrand.subs(x, k) for k in cells(model)))
    if size(integrand) > MAX_INTEGRAND:
        raise NoClosedForm
    extremes = {f: f.rewrite(sp.Piecewise) for f in integrand.atoms(sp.Max, sp.Min) if f.has(x)}
    integrand = integrand.xreplace(extremes).rewrite([sp.cosh, sp.sinh, sp.tanh], sp.exp)
    if any(p.exp.is_negative and p.base.is_Add and p.has(sp.exp) for p in integrand.atoms(sp.Pow)):
        # Over one denominator, every way to write a logistic curve is the same.
        integrand = factored(integrand.replace(sp.exp, lambda z: sp.exp(expanded(z))))
    total = sp.Add(
        *(
            _series(t, x, low, high) if support.integer else _integral(t, x, low, high, needs)
            for low, high, piece in _pieces(integrand, model)
            for t in _terms(piece)
        )
    )
    return _cancelled(total)


def _cancelled(total: sp.Expr) -> sp.Expr:
    """The result in its shortest form, using Γ(z + 1) = zΓ(z) where that helps."""
    total = total.replace(sp.log, lambda z: sp.expand_log(sp.log(z)))
    total = total.replace(sp.gamma, lambda z: sp.gamma(expanded(z)))
    total = total.replace(sp.polygamma, _polygamma)
    powers = (p for p in total.atoms(sp.Pow) if p.base.is_Mul and not p.exp.is_number)
    spread = {p: sp.expand_power_base(p.base ** expanded(p.exp)) for p in powers}
    shifted = {f: sp.expand_func(f) for f in total.atoms(sp.gamma, sp.beta, sp.polygamma)}
    if size(factored(total)) > MAX_AT_ONCE:
        first, rest = terms_of(total)[:MAX_IN_TURN], terms_of(total)[MAX_IN_TURN:]
        in_turn = reduce(lambda a, b: factored(a + factored(b)), first, 0)
        total = min(total, in_turn + sp.Add(*rest), key=size)
    forms = [total, total.xreplace(shifted), total.xreplace(shifted).xreplace(spread)]
    return min(map(factored, forms), key=lambda form: (form.has(sp.gamma), size(form)))


def _polygamma(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """The value at 5/2, say, from that at 1/2, which SymPy knows."""
    whole = sp.floor(z) if z.is_Rational else 0
    return sp.expand_func(sp.polygamma(order, _V + whole)).subs(_V, z - whole)


def _terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return terms_of(expanded(expr))


def _pieces(integrand: sp.Expr, model: Model) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """The stretches of the support where no |.| or condition switches, and the formula on each."""
    x, at, support = model.x, model.examples[0], model.support
    bars = [a for a in sp.ordered(integrand.atoms(sp.Abs, sp.sign)) if a.has(x)]
    tests = [c for c in sp.ordered(integrand.atoms(Relational)) if c.has(x)]
    lines = [a.args[0] for a in bars] + [c.lhs - c.rhs for c in tests]
    cuts = [cut for line in lines for cut in roots(line, x)]
    if support.integer:  # each cut is a stretch of its own
        cuts = [cut + half for cut in cuts for half in (-HALF, HALF)]
    margin = HALF if support.integer else 0
    first, last = support.low - margin, support.high + margin
    marks = {float(compute(mark, at)): mark for mark in [*cuts, first, last]}
    inside = sorted(v for v in marks if compute(first, at) <= v <= compute(last, at))
    for a, b in pairwise(inside):
        middle = np.mean([max(a, min(b, 0) - 1), min(b, max(a, 0) + 1)])
        here = {**at, x.name: middle}
        settled = {c: sp.true if compute(c, here) else sp.false for c in tests}
        for bar in bars:
            side = int(np.sign(compute(bar.args[0], here)))
            settled[bar] = side * (bar.args[0] if isinstance(bar, sp.Abs) else ONE)
        yield marks[a] + margin, marks[b] - margin, integrand.xreplace(settled)


def _series(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The sum of a polynomial times r^x, or times r^x/x!."""
    if low == high:
        return term.subs(x, low)
    constant, rest = apart(term, [x])
    degree, ratio, r = 0, ONE, sp.Dummy()
    series = (r**low - (r ** (high + 1) if high.is_finite else 0)) / (1 - r)
    for base, power in powers_of(rest):
        if base == x and power.is_Integer and power > 0:
            degree = int(power)
        elif base**power == 1 / sp.factorial(x) and low.is_Integer and high == sp.oo:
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


def _integral(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, needs: Needs) -> sp.Expr:
    """The integral of one product, by the first change of variable that works."""
    for changes in _changes(term, x, low, high):
        with suppress(NoClosedForm):
            found = [
                _kernel(part, end)
                for old, jacobian, end in changes
                for part in _terms(term.xreplace({x: old}).replace(sp.exp, _exp) * jacobian)
            ]
            needs += [need for _, conditions in found for need in conditions]
            return sp.Add(*(value for value, _ in found))
    if x == _V or not any(a.has(x) for a in term.atoms(sp.log)):
        raise NoClosedForm
    new = sp.expand_log(term.xreplace({x: sp.exp(_V)})) * sp.exp(_V)
    low = -sp.oo if low == 0 else sp.log(low)
    return sp.Add(*(_integral(t, _V, low, sp.log(high), needs) for t in _terms(new)))


def _exp(z: sp.Expr) -> sp.Expr:
    """exp(a + c·log u) as e^a·u^c."""
    c = expanded(z).coeff(sp.log(_U))
    return sp.exp(expanded(z - c * sp.log(_U))) * _U**c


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
    exponent = sp.Add(*(f.args[0] for f in factors_of(term) if isinstance(f, sp.exp)))
    brackets = [p.base for p in sp.ordered(term.atoms(sp.Pow)) if p.base.is_Add]
    for shape in [exponent, *brackets] if below and above else []:
        if shape.is_polynomial(x) and len(centres := roots(shape.diff(x), x)) == 1:
            yield [(centres[0] + _U, 1, sp.oo), (centres[0] - _U, 1, sp.oo)]
    for line in (e.args[0] for e in sp.ordered(term.atoms(sp.exp))):
        if above and line.has(x) and not (rate := abs(line.diff(x))).has(x):
            start, end = (roots(line, x)[0], sp.oo) if below else (low, 1)
            yield [(start - sp.log(_U) / rate, 1 / (rate * _U), end)]


def _product(term: sp.Expr) -> tuple[sp.Expr, sp.Expr, dict[Shape, sp.Expr]]:
    """k, a and each {(c, r): d}, where a term is k·u^a times some (1 + r·u^c)^d."""
    k, a, brackets = ONE, ZERO, []
    for base, power in powers_of(term):
        if power.has(_U):
            raise NoClosedForm
        if not base.has(_U):
            k *= base**power
        elif base == _U:
            a += power
        elif not base.is_Function and len(found := _powers(base)) in (1, 2):
            (lead, weight), *others = found
            k, a = k * weight**power, a + lead * power
            brackets += [((c - lead, factored(r / weight)), power) for c, r in others]
        else:
            raise NoClosedForm
    return k, factored(a), added(brackets)


def _powers(expr: sp.Expr) -> list[Shape]:
    """The exponent and the coefficient of each power of u in a sum, the lowest first."""
    parts = [*map(_product, _terms(expr))]
    if any(brackets for *_, brackets in parts):
        raise NoClosedForm
    found = [(c, factored(r)) for c, r in added((a, k) for k, a, _ in parts).items()]
    found.sort(key=lambda p: (not p[0].is_negative, p[0] != 0, sp.default_sort_key(p[0])))
    return [(c, r) for c, r in found if r != 0]


def _kernel(term: sp.Expr, end: sp.Expr) -> tuple[sp.Expr, Needs]:
    """The integral of u^(s - 1) times exp(-r·u^c) or (1 + r·u^c)^d, and times logarithms."""
    rest, exponent, logs = ONE, ZERO, []
    for base, power in powers_of(term):
        if isinstance(base, sp.log) and base.has(_U) and power.is_Integer and power > 0:
            logs += [_product(base.args[0])] * power
        elif power.has(_U) and not base.has(_U):
            exponent += power * sp.log(base)
        else:
            rest *= base**power
    constant, a, brackets = _product(rest)
    decay = dict(_powers(exponent))
    constant *= sp.exp(decay.pop(ZERO, 0))
    shapes = {shape for *_, found in logs for shape in found} | brackets.keys()
    if len(shapes) + len(decay) > 1:
        raise NoClosedForm
    s, d = a + 1, sum(brackets.values(), ZERO)
    if decay:
        value, needs = _gamma_integral(*decay.popitem(), s, end)
    else:
        c, r = next(iter(shapes), (1, 0))
        value, needs = _beta_integral(c, r, s, d, end, any(power for _, power, _ in logs))
    for k, power, found in logs:  # a logarithm is the derivative of a power in its exponent
        value = sp.log(k) * value + power * value.diff(_S) + sum(found.values()) * value.diff(_D)
    at = {_S: s, _D: d}
    return constant * value.xreplace(at), [factored(need.xreplace(at)) for need in needs]


def _gamma_integral(c: sp.Expr, r: sp.Expr, s: sp.Expr, end: sp.Expr) -> tuple[sp.Expr, Needs]:
    """The integral of u^(s - 1)·exp(r·u^c), from 0 to `end`."""
    z = _S / c
    if end == sp.oo:
        return sp.gamma(z) / (-r) ** z / abs(c), [z]
    if c == 1 and s.is_Integer and s > 0:
        return sp.lowergamma(s, -r) / (-r) ** s, []
    raise NoClosedForm


def _beta_integral(
    c: sp.Expr, r: sp.Expr, s: sp.Expr, d: sp.Expr, end: sp.Expr, with_log_u: bool
) -> tuple[sp.Expr, Needs]:
    """The integral of u^(s - 1)·(1 + r·u^c)^d, from 0 to `end`."""
    z = _S / c
    if r == 0 and end == 1:
        return 1 / _S, [_S]
    if r != 0 and end == sp.oo:
        return sp.gamma(z) * sp.gamma(-_D - z) / sp.gamma(-_D) / r**z / abs(c), [z, -_D - z]
    if r == -1:
        return sp.gamma(z) * sp.gamma(_D + 1) / sp.gamma(z + _D + 1) / c, [z, _D + 1]
    if r != 0 and c == 1 and s.is_Integer and s > 0 and not with_log_u:
        top = factored(1 + r)  # put v = 1 + r·u, and expand (v - 1)^(s - 1)
        parts = (
            sp.binomial(s - 1, k - 1)
            * (-1) ** (s - k)
            * (sp.log(top) if d + k == 0 else (top ** (_D + k) - 1) / (_D + k))
            for k in range(1, s + 1)
        )
        return sp.Add(*parts) / r**s, []
    if r == 1 and d.is_Integer and d < 0:
        # An alternating series gives the case d = -1, and integration by parts the others.
        value = (sp.digamma((z + 1) / 2) - sp.digamma(z / 2)) / 2
        for k in range(1, -d):
            value = (HALF**k + (k - z) * value) / k
        return value / c, [z]
    raise NoClosedForm
