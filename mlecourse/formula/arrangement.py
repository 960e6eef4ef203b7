"""Puts the terms and factors of a formula in the order in which a textbook prints them."""

from typing import Any

import sympy as sp

from .notation import STATISTICS


def is_subtracted(term: sp.Expr) -> bool:
    """Whether a term is written with a minus sign in front."""
    return not term.is_Add and sum(map(_is_negated, sp.Mul.make_args(term))) % 2 == 1


def _is_negated(factor: sp.Expr) -> bool:
    if factor.is_Add:
        return all(map(is_subtracted, factor.args))
    return bool(factor.is_Number and factor.is_extended_negative)


def ordered_terms(expr: sp.Expr) -> list[sp.Expr]:
    """The terms of a sum: added before subtracted, and simple before complicated."""
    terms = sp.Add.make_args(expr)

    letters = expr.free_symbols
    if len(terms) > 2 and len(letters) == 1 and expr.is_polynomial():
        descending = sorted(
            terms, key=lambda term: -sp.degree(term, *letters) if term.has(*letters) else 1
        )
        if not is_subtracted(descending[0]):
            return descending
    radicals = [t for t in terms if any(f.is_Pow and f.exp == sp.S.Half for f in (t, *t.args))]
    others_lead = len(terms) > 2 and not all(is_subtracted(t) for t in terms if t not in radicals)

    def place(term: sp.Expr) -> tuple[Any, ...]:
        rest = term.as_coeff_Mul()[1]
        last = term.is_Number and not (term == 1 and len(terms) == 2)  # 1 + x, but x + r + 1
        size = sum(not node.is_Number for node in sp.preorder_traversal(rest))
        trailing = others_lead and term in radicals
        return trailing, is_subtracted(term), last, size, sp.default_sort_key(rest)

    return sorted(terms, key=place)


def fraction(expr: sp.Expr) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The factors of a product above and below the line, less its sign, under one root at most."""
    factors = sp.Mul.make_args(expr)
    number = abs(sp.Mul(*(f for f in factors if f.is_Rational)))
    sides: tuple[list[sp.Expr], ...] = ([], [])
    roots: tuple[list[sp.Expr], ...] = ([], [])
    for factor in (f for f in factors if not f.is_Rational):
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        below = all(map(is_subtracted, sp.Add.make_args(power)))
        power = -power if below else power
        if power == sp.S.Half and base.is_Integer and number.q % base == 0:
            number, below = number * base, True  # SymPy turns 1/√2 into √2/2
        if power == sp.S.Half:
            roots[below].append(base)
        elif _is_negated(factor):
            sides[below].append(-factor)
        else:
            sides[below].append(base if power == 1 else sp.Pow(base, power, evaluate=False))
    for side, whole in zip(sides, (number.p, number.q), strict=True):
        side += [sp.Integer(whole)] * (whole != 1)
    if roots[0] and not sides[1]:  # √a/√b is √(a/b), unless that puts a fraction in a fraction
        roots = (roots[0] + [sp.Pow(base, -1, evaluate=False) for base in roots[1]], [])
    for side, bases in zip(sides, roots, strict=True):
        if inside := [f for base in bases for f in sp.Mul.make_args(base)]:
            side.append(sp.Pow(sp.Mul(*inside, evaluate=False), sp.S.Half, evaluate=False))
    return sorted(sides[0], key=_rank), sorted(sides[1], key=_rank)


def _rank(factor: sp.Expr) -> tuple[Any, ...]:
    """Numbers come first in a product, then letters and brackets, then sums and logarithms."""
    base = factor.base if factor.is_Pow else factor
    tests = (
        isinstance(base, sp.log | sp.loggamma),
        type(base).__name__ == "Indicator",
        isinstance(base, sp.Sum | sp.Product),
        isinstance(base, sp.exp),
        factor.is_Pow and factor.exp == sp.S.Half,
        base.is_Function and not isinstance(base, sp.binomial),
        base.is_Add,
        factor.is_Pow and not factor.exp.is_number,
        base.is_Indexed or (base.is_Symbol and base.name.endswith(STATISTICS)),
        not factor.is_Number,
        not factor.is_number,
        getattr(base, "name", "") != "n",
    )
    return *map(bool, tests), sp.default_sort_key(base)


def data_first(expr: sp.Expr) -> sp.Expr:
    """x[i] - mu for mu - x[i], where the sign makes no difference."""
    data = [t for t in sp.Add.make_args(expr) if t.has(sp.Indexed) or str(t) in ("x", "-x")]
    return -expr if data and all(map(is_subtracted, data)) and len(expr.args) == 2 else expr


def one_last(expr: sp.Expr) -> list[sp.Expr]:
    """The terms of an exponent or of a gamma function's argument: α + 1, not 1 + α."""
    return sorted(ordered_terms(expr), key=lambda term: (is_subtracted(term), bool(term.is_Number)))


def over_common_divisor(expr: sp.Expr) -> sp.Expr:
    """(a + b)/2, which SymPy holds as a/2 + b/2."""
    divisors = {getattr(term.as_coeff_Mul()[0], "q", 1) for term in expr.args}
    if len(divisors) > 1 or divisors == {1} or expr.has(sp.log):
        return expr
    if any(fraction(term.as_coeff_Mul()[1])[1] for term in expr.args):
        return expr
    [q] = divisors
    side = -1 if all(map(is_subtracted, expr.args)) else 1
    return sp.Mul(sp.Rational(side, q), side * q * expr, evaluate=False)
