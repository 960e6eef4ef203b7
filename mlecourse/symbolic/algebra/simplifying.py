"""Tidies formulas, with an effort that is bounded by their size."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from scipy import special
from sympy.polys.rings import PolyElement

from ...formula.arrangement import is_subtracted
from ...formula.logarithm import Sign

MAX_SIZE = 400  # no algebra is tried on a formula with more nodes, so that none takes long
MAX_TERMS = 1500  # nor on one that could have more terms when multiplied out


@lru_cache(maxsize=16384)
def size(expr: sp.Basic) -> int:
    """A measure of how long a formula is to write."""
    return 0 if expr == -1 else 1 + sum(map(size, expr.args))


class Mask:
    """Hides all but + - × ÷ behind letters, so that SymPy sees only a ratio of polynomials."""

    def __init__(self) -> None:
        self.letters: dict[sp.Expr, sp.Symbol] = {}

    def hide(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Symbol or expr.is_Rational:
            return expr
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self.hide, expr.args))
        if expr.is_Pow or isinstance(expr, sp.exp) or expr is sp.E:
            base, power = expr.as_base_exp()
            return sp.Mul(*(self._power(base, term) for term in sp.Add.make_args(power)))
        return self._letter(expr)

    def show(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({letter: hidden for hidden, letter in self.letters.items()})

    def _letter(self, expr: sp.Expr) -> sp.Symbol:
        return self.letters.setdefault(expr, sp.Symbol(f"_{len(self.letters)}"))

    def _power(self, base: sp.Expr, power: sp.Expr) -> sp.Expr:
        number, rest = power.as_coeff_Mul(rational=True)
        if abs(number.p) > 24:
            return self._letter(base**power)
        whole = int(number) if rest == 1 and base is not sp.E else 0
        result = self.hide(base) ** whole if whole else sp.S.One
        if number != whole:
            result *= self._letter(base ** (rest / number.q)) ** ((number - whole) * number.q)
        return result


def _terms(expr: sp.Expr) -> tuple[float, float]:
    """Bounds on the number of terms above and below the line, once all is multiplied out."""
    if expr.is_Pow:
        k = abs(int(expr.exp))
        top, bottom = (special.comb(t + k - 1, k) for t in _terms(expr.base))
        return (top, bottom) if expr.exp > 0 else (bottom, top)
    pairs = [_terms(argument) for argument in expr.args] or [(1, 1)]
    if expr.is_Add:
        shared = {
            term.as_numer_denom()[1].as_coeff_Mul()[1]: b
            for term, (_, b) in zip(expr.args, pairs, strict=True)
            if b > 1
        }
        bottom = float(np.prod(list(shared.values())))
        return sum(t * bottom / b for t, b in pairs), bottom
    return float(np.prod([t for t, _ in pairs])), float(np.prod([b for _, b in pairs]))


def _rational(expr: sp.Expr, change: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Apply some polynomial algebra, unless the formula is too large for it."""
    if size(expr) > MAX_SIZE or expr.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
        return expr
    mask = Mask()
    hidden = mask.hide(expr)
    return mask.show(change(hidden)) if is_small(hidden) else expr


def is_small(hidden: sp.Expr) -> bool:
    return all(max(_terms(f)) <= MAX_TERMS for f in sp.Mul.make_args(hidden))


def _factor(hidden: sp.Expr) -> sp.Expr:
    factors = []
    for factor in sp.Mul.make_args(sp.together(hidden)):
        base, power = factor.as_base_exp()
        if base.is_Add and base.free_symbols:
            ring = sp.ring(sorted(base.free_symbols, key=str), sp.QQ)[0]
            factors += [f.as_expr() ** power for f in _split(ring(base))]
        else:
            factors.append(factor)
    return sp.Mul(*factors)


def _split(polynomial: PolyElement) -> list[PolyElement]:
    """Factors found by greatest common divisors, which is enough for nearly all formulas.

    SymPy's full factorisation is randomised, and with many letters it now and then runs for
    minutes. So it gets only what is left over, and only if that is small.
    """
    if len(polynomial) < 2:
        return [polynomial]
    ring, (number, rest) = polynomial.ring, polynomial.primitive()
    number, rest = (-number, -rest) if rest.LC < 0 else (number, rest)
    degrees = {letter: k for letter, k in zip(ring.gens, rest.degrees(), strict=True) if k}
    for letter, degree in degrees.items() if len(rest) <= 120 else ():
        coefficients = sorted((rest.coeff_wrt(letter, k) for k in range(degree + 1)), key=len)
        common = reduce(PolyElement.gcd, filter(None, coefficients))
        if common.is_ground and degree > 1:
            common = rest.gcd(rest.diff(letter))  # a repeated factor
        if not common.is_ground:
            return [ring(number), *_split(common), *_split(rest.quo(common))]
    small = len(degrees) <= 4 and sum(degrees.values()) <= (12 if len(degrees) > 1 else 24)
    if not small or 1 in degrees.values():
        return [ring(number), rest]
    constant, pairs = sp.Poly(
        rest.as_expr(), *(letter.as_expr() for letter in degrees)
    ).factor_list()
    return [
        ring(number * ring.domain.convert(constant)),
        *(ring(f.as_expr()) for f, k in pairs for _ in range(k)),
    ]


@lru_cache(maxsize=4096)
def factored(expr: sp.Expr) -> sp.Expr:
    """One fraction in lowest terms, and so 0 for a formula that cancels out."""
    result = _rational(expr, _factor)
    has_roots = any(not p.exp.is_Integer and p.exp.is_Rational for p in result.atoms(sp.Pow))
    return _rational(result, _factor) if has_roots else result  # √u·√u may have become u


def expanded(expr: sp.Expr) -> sp.Expr:
    return _rational(expr, _distribute)


def _distribute(expr: sp.Expr) -> sp.Expr:
    """Multiply out, leaving denominators as they are."""
    if expr.is_Add:
        return sp.Add(*map(_distribute, expr.args))
    terms = [sp.S.One]
    for factor in sp.Mul.make_args(expr):
        base, power = factor.as_base_exp()
        for part in [_distribute(base)] * power if base.is_Add and power > 0 else [factor]:
            terms = sp.Add.make_args(
                sp.Add(*(a * b for a in terms for b in sp.Add.make_args(part)))
            )
    return sp.Add(*terms)


def tidy(expr: sp.Expr, sign: Sign) -> sp.Expr:
    """The shortest of a few forms of a formula."""
    if expr.is_Atom or isinstance(expr, sp.Piecewise | sp.Max | sp.Min):
        return expr
    inner = {f: f.func(tidy(f.args[0], sign)) for f in expr.atoms(sp.log) if size(f) > 5}
    for root in (p for p in expr.atoms(sp.Pow) if not p.exp.is_Integer):
        number, rest = tidy(root.base, sign).primitive()  # √(4a + 4b) is 2√(a + b)
        inner[root] = number**root.exp * rest**root.exp if root.exp.is_Rational else root
    expr = expr.xreplace(inner)
    forms = [factored(expr), _rational(expr, sp.factor_terms), expr]
    if size(forms[0]) < 60:
        forms.append(expanded(forms[0]))
    return min((oriented(form, sign) for form in forms), key=_awkwardness)


def collected(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """A product with each bracket arranged by powers of the unknown, where that is shorter."""

    def arrange(factor: sp.Expr) -> sp.Expr:
        groups = defaultdict(list)
        for term in sp.Add.make_args(factor):
            coefficient, power = term.as_independent(unknown, as_Add=False)
            groups[power].append(coefficient)
        return min(factor, sp.Add(*(sp.Add(*c) * p for p, c in groups.items())), key=size)

    return sp.Mul(*map(arrange, sp.Mul.make_args(expr)))


def _awkwardness(expr: sp.Expr) -> int:
    """Length, with a price on each fraction inside a bracket."""
    brackets = [b for f in sp.Mul.make_args(expr) if (b := f.as_base_exp()[0]).is_Add and b != expr]
    inner = (f for b in brackets for term in b.args for f in sp.Mul.make_args(term))
    return size(expr) + 4 * sum(f.is_Pow and bool(f.exp.is_negative) for f in inner)


def oriented(expr: sp.Expr, sign: Sign) -> sp.Expr:
    """Turns brackets to face the way a reader expects: 1 - p for a probability, and x - mu."""
    if expr.is_Add:
        return sp.Add(*(oriented(term, sign) for term in expr.args))
    side, free = 1, []
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    factors: list[sp.Expr] = []
    for factor in sp.Mul.make_args(expr):
        base, power = factor.as_base_exp()
        if base is sp.E or (base.is_Symbol and base.is_positive):  # b·b^k is b^(k + 1)
            exponents[base] += power
        elif base.is_Add and power.is_Integer:
            base = oriented(base, sign)
            if (found := sign(base)) == -1:
                base, side = -base, side * (-1) ** int(power % 2)
            elif not found and power.is_odd:
                free.append(len(factors))
            factors.append(base**power)
        elif factor.is_Number and factor.is_negative:
            side = -side
            factors.append(-factor)
        else:
            factors.append(factor)
    for k in free:  # a bracket of either sign can take up a minus
        base, power = factors[k].as_base_exp()
        minus = [*map(is_subtracted, base.args)]
        if all(minus) or (side < 0 and any(minus)):
            factors[k], side = (-base) ** power, -side
    return sp.Mul(side, *factors, *(base**power for base, power in exponents.items()))


def step(logpdf: sp.Expr, k: sp.Symbol) -> sp.Expr:
    """A log-density at k less its value at k - 1, using Γ(z + 1) = zΓ(z)."""
    gammas = {f: f.args[0] for f in logpdf.atoms(sp.loggamma)}
    gammas |= {f: f.args[0].args[0] for f in logpdf.atoms(sp.log) if f.args[0].func == sp.gamma}
    before = {f: f - sp.log(z - 1) for f, z in gammas.items() if z.diff(k) == 1}
    before |= {f: f + sp.log(z) for f, z in gammas.items() if z.diff(k) == -1}
    return expanded(logpdf - logpdf.xreplace({**before, k: k - 1}))
