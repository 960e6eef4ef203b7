"""Steps 1 to 3: the likelihood, its logarithm with the sufficient statistics, and the score."""

import sympy as sp

from ...formula.notation import indexed, n
from ...model.model import Model
from ..algebra.information import corners, score
from ..algebra.simplifying import size
from ..algebra.statistics import Indicator, columns, domain, log_density, split, statistic
from ..algebra.summation import count, over_sample, public, summed, written
from ..page.blackboard import Label, Line, Listed, Say, Show, inline, side_by_side
from ..page.labels import ELL, INDICATOR, L, call, partial
from .step import Formulas, Step

_INDICATOR = Say("The indicator @ is 1 where its condition holds, and 0 elsewhere.", INDICATOR)
_PSI, _LOG_GAMMA = Label(r"\psi", "polygamma(0, .)"), Label(r"\log\Gamma", "loggamma")
_MEANINGS = {
    sp.polygamma: Say("Here @, the digamma function, is the derivative of @.", _PSI, _LOG_GAMMA),
    sp.sign: Say("The sign of a number is @ if it is positive, and @ if it is negative.", 1, -1),
}


def _inside(model: Model, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The indicator that everything from `low` to `high` lies in a support that moves."""
    support = model.support
    sides = [
        (sp.Ge if support.closed_low else sp.Gt, low, written(support.low, model)),
        (sp.Le if support.closed_high else sp.Lt, high, written(support.high, model)),
    ]
    tests = (test(x, end, evaluate=False) for test, x, end in sides if not end.is_infinite)
    return sp.Mul(*map(Indicator, tests)) if model.moving else sp.S.One


def likelihood(model: Model) -> Step:
    rows = {column: indexed(column) for column in columns(model)}
    x, *given = rows.values()
    factor = model.density.xreplace(rows) * _inside(model, x, x)
    words = Say(
        "The observations are independent, so their joint "
        f"{'probability' if model.support.integer else 'density'} is a product with one factor for "
        "each. The likelihood is that product, read as a function of @ with the data held fixed.",
        Listed(model.theta),
    )
    if given:
        words += Say("Each factor is conditional on @.", Listed(given))
    if model.known:
        values = (inline(model.symbols[k], "=", f"{v:.10g}") for k, v in model.known.items())
        words += Say("We know that @.", Listed(values))
    if factor.has(Indicator):
        words += Say("The support moves with a parameter, so it must be written in.") + _INDICATOR
    conditions = Listed([*given, *model.theta])
    general = Label(r"\prod_{i=1}^{n} f(@ \mid @)", "product(f(@ | @))", x, conditions)
    line = Show(call(L, *model.theta), "=", general, "=", over_sample(sp.Product, factor))
    typed = factor.replace(Indicator, lambda c: sp.Piecewise((1, c), (0, True), evaluate=False))
    formula = over_sample(sp.Product, typed)
    return Step.of(model, "Step 1. Write the likelihood", [words, line], formula)


def loglik(model: Model) -> Step:
    logpdf, x = log_density(model), indexed(model.x)
    for factor in sp.Mul.make_args(model.density) if logpdf == model.logpdf else ():
        if isinstance(factor, sp.binomial) and not factor.has(*model.theta):
            logpdf += sp.log(factor) - model.log(factor)  # it reads better whole
    total = summed(logpdf, model)
    shown = written(total, model, bars=False)
    ends = [written(statistic(model.x, rank), model) for rank in (sp.S.One, n)]
    inside = _inside(model, *ends)
    if inside.has(sp.Indexed):
        inside = over_sample(sp.Product, _inside(model, x, x))
    if domain(model) is not sp.true:
        inside *= over_sample(sp.Product, written(Indicator(domain(model)), model))

    words = Say("Collect like factors: multiplying powers adds their exponents.")
    if any(count(f, model) for f in logpdf.atoms(Indicator)):
        words += Say("Write @ for the number of observations equal to @.", *sp.symbols("n_k k"))
    if shown.has(Indicator):
        words += _INDICATOR
    if inside.has(*ends):
        text = (
            "All the observations are in the support if the smallest, @, and the largest, @, are."
        )
        words += Say(text, *ends)
    where = " Where the indicators are 1:" * (inside != 1)
    lines: list[Line] = [
        words,
        Show(call(L, *model.theta), "=", _product_form(shown) * inside),
        Say(f"The logarithm turns products into sums, and it does not move the peak.{where}"),
        Show(call(ELL, *model.theta), "=", shown),
    ]
    if found := [written(s, model, bars=False) for s in _sufficient(model)]:
        what = "these are sufficient statistics" if found[1:] else "this is a sufficient statistic"
        lines.append(Say(f"The @ affect its shape only through @, so {what}.", x, Listed(found)))
    formula = public(total, model, bars=False)
    return Step.of(model, "Step 2. Simplify, and take the logarithm", lines, formula)


def _product_form(loglik: sp.Expr) -> sp.Expr:
    """exp(loglik), with c·log u as u^c and c·Σ log u as (Π u)^c."""
    bases: dict[tuple[sp.Expr, bool], sp.Expr] = {}  # by their exponent, with products apart
    powers = {sp.E: sp.S.Zero}  # by their base: e, or a prime
    for term in sp.Add.make_args(loglik):
        for factor in sp.Mul.make_args(term):
            is_sum, power = isinstance(factor, sp.Sum), term / factor
            if isinstance(inner := factor.function if is_sum else factor, sp.log | sp.loggamma):
                base = inner.args[0] if isinstance(inner, sp.log) else sp.gamma(inner.args[0])
                base = over_sample(sp.Product, base) if is_sum else base
                if base.is_Rational and not (power / n).is_number:
                    for prime, k in sp.factorrat(base).items():
                        powers[prime] = powers.get(prime, 0) + k * power
                else:
                    bases[power, is_sum] = bases.get((power, is_sum), 1) * base
                break
        else:
            powers[sp.E] += term
    pairs = [*((base, power) for (power, _), base in bases.items()), *powers.items()]
    return sp.Mul(*(base**power for base, power in pairs))


def _sufficient(model: Model) -> list[sp.Expr]:
    """The statistics through which the parameters meet the sample, or none if there is no list."""
    parts = split(log_density(model), model)
    terms = [t for t, g in parts.items() if t.has(model.x) and (g * t).has(*model.theta)]
    terms.sort(key=lambda t: (size(t), sp.default_sort_key(t)))
    ends = [(model.support.low, sp.S.One), (model.support.high, n)]
    ends = [(end, rank) for end, rank in ends if end.has(*model.theta)]
    tangled = sp.Tuple(domain(model), *terms).has(*model.theta)
    if tangled or any(end.has(*columns(model)) for end, _ in ends):
        return []
    return [n * statistic(t) for t in terms] + [statistic(model.x, rank) for _, rank in ends]


def sufficient(model: Model) -> Step:
    title, found, thetas = "Sufficient statistics", _sufficient(model), Listed(model.theta)
    if not found:
        text = (
            "The log-likelihood was not split into sums of the data times functions of @, so no "
            "short summary was found. The whole sample is always sufficient."
        )
        return Step.of(model, title, [Say(text, thetas)])
    text = (
        "Apart from a factor free of @, the likelihood depends on the @ only through what follows. "
        "By the factorisation theorem that is sufficient"
        f"{', given the covariates' * bool(model.covariates)}: the rest of the sample says nothing "
        "more about @."
    )
    shown = side_by_side(written(s, model, bars=False) for s in found)
    formula = tuple(public(s, model, bars=False) for s in found)
    return Step.of(model, title, [Say(text, thetas, indexed(model.x), thetas), shown], formula)


def scores(model: Model) -> Formulas:
    totals = {theta: summed(s, model) for theta, s in zip(model.theta, score(model), strict=True)}
    words = Say(
        f"Differentiate with respect to @{', one at a time' * (len(totals) > 1)}. This slope is "
        "called the score. At a smooth peak inside the range, it is zero.",
        Listed(model.theta),
    )
    if whole := [theta for theta in model.theta if theta.is_integer]:
        words += Say("For the moment, treat the integer @ as a real number.", Listed(whole))
    if corners(model):
        words += Say("The formula for @ switches as a parameter passes an observation,", ELL)
        words += Say("and there the slope may not exist. What follows holds between those points.")
    slopes = [Show(partial(t), "=", written(s, model, bars=False)) for t, s in totals.items()]
    meanings = [text for f, text in _MEANINGS.items() if sp.Tuple(*score(model)).has(f)]
    formulas = {theta.name: public(s, model, bars=False) for theta, s in totals.items()}
    return Formulas.of(model, "Step 3. Differentiate", [words, *slopes, *meanings], formulas)
