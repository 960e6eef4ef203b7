"""Steps 1 to 3: the likelihood, its logarithm with the sufficient statistics, and the score."""

from collections import defaultdict

import sympy as sp

from ..model import Model
from ..notation import indexed, n
from .algebra import size
from .information import corners, score
from .lines import Label, Line, Say, Show, inline, label, listed, row
from .statistics import Indicator, Statistic, columns, domain, log_density, split, statistic
from .steps import Formulas, Step
from .writing import count, over_sample, public, summed, written

ELL = label(r"\ell", "l")
_SPECIAL = {
    sp.polygamma: Say(
        "Here @ is the derivative of @, the digamma function.",
        label(r"\psi", "polygamma(0, .)"),
        label(r"\log\Gamma", "log(gamma)"),
    ),
    sp.sign: Say(
        "Here @ is +1 if @ is positive and -1 if it is negative.",
        label(r"\operatorname{sign}(u)", "sign(u)"),
        sp.Symbol("u"),
    ),
}


def of(tex: str, text: str, arguments: tuple[sp.Symbol, ...]) -> Label:
    """A function of the parameters, such as L(μ, σ)."""
    return label(f"{tex}(@)", f"{text}(@)", listed(arguments))


def partial(*thetas: sp.Symbol, name: Label = ELL) -> Label:
    """The label of a first or second derivative."""
    if len(thetas) == 1:
        return label(r"\frac{\partial @}{\partial @}", "d@/d@", name, *thetas)
    if thetas[0] != thetas[1]:
        return label(r"\frac{\partial^2 @}{\partial @ \, \partial @}", "d2@/d@ d@", name, *thetas)
    below = "(@)^2" if thetas[0].name == "sigma2" else "@^2"
    return label(rf"\frac{{\partial^2 @}}{{\partial {below}}}", "d2@/d@^2", name, thetas[0])


def _inside(model: Model, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The indicator that everything from `low` to `high` lies in a support that moves."""
    rows = {column: indexed(column) for column in columns(model)}
    support = model.support
    sides = [
        (sp.Ge if support.closed_low else sp.Gt, low, support.low),
        (sp.Le if support.closed_high else sp.Lt, high, support.high),
    ]
    tests = (
        test(x, end.xreplace(rows), evaluate=False) for test, x, end in sides if not end.is_infinite
    )
    return sp.Mul(*map(Indicator, tests)) if model.moving else sp.S.One


def _as_piecewise(expr: sp.Expr) -> sp.Expr:
    return expr.replace(Indicator, lambda c: sp.Piecewise((1, c), (0, True), evaluate=False))


def likelihood(model: Model) -> Step:
    rows = {column: indexed(column) for column in columns(model)}
    factor = model.density.xreplace(rows) * _inside(model, rows[model.x], rows[model.x])
    noun = "probability" if model.support.integer else "density"
    words = Say(
        f"The observations are independent, so their joint {noun} is a product with one factor for "
        "each. The likelihood is that product, read as a function of @ with the data held fixed.",
        listed(model.theta),
    )
    if model.covariates:
        words += Say("Each factor is conditional on @.", listed([*rows.values()][1:]))
    if model.known:
        values = (inline(model.symbols[k], "=", f"{v:g}") for k, v in model.known.items())
        words += Say("We know that @.", listed(values))
    if factor.has(Indicator):
        words += Say(
            "The support moves with a parameter, so it must be written in: the indicator @ is 1 "
            "where its condition holds, and 0 elsewhere.",
            label(r"\mathbf{1}(\cdot)", "indicator(.)"),
        )
    given = listed([*[*rows.values()][1:], *model.theta])
    general = label(r"\prod_{i=1}^{n} f(@ \mid @)", "product(f(@ | @))", rows[model.x], given)
    line = Show(of("L", "L", model.theta), "=", general, "=", over_sample(sp.Product, factor))
    formula = over_sample(sp.Product, _as_piecewise(factor))
    return Step.of(model, "Step 1. Write the likelihood", [words, line], formula)


def _product_form(loglik: sp.Expr) -> sp.Expr:
    """exp(loglik), with c·log u as u^c and c·Σ log u as (Π u)^c."""
    bases, exponent = defaultdict(lambda: sp.S.One), sp.S.Zero
    for term in sp.Add.make_args(loglik):
        for factor in sp.Mul.make_args(term):
            inner = factor.function if isinstance(factor, sp.Sum) else factor
            if isinstance(inner, sp.log | sp.loggamma):
                base = inner.args[0] if isinstance(inner, sp.log) else sp.gamma(inner.args[0])
                base = over_sample(sp.Product, base) if inner is not factor else base
                bases[term / factor, inner is factor] *= base
                break
        else:
            exponent += term
    return sp.Mul(*(base**power for (power, _), base in bases.items()), sp.exp(exponent))


def loglik(model: Model) -> Step:
    logpdf, x = log_density(model), model.x
    for factor in sp.Mul.make_args(model.density):  # a binomial coefficient reads better whole
        if (
            isinstance(factor, sp.binomial)
            and not factor.has(*model.theta)
            and logpdf == model.logpdf
        ):
            logpdf += sp.log(factor) - model.log(factor)
    total = summed(logpdf, model)
    shown = written(total, model, bars=False)
    ends = [written(statistic(x, rank), model) for rank in (sp.S.One, n)]
    inside = _inside(model, *ends)
    if model.moving and not model.support.free_symbols.isdisjoint(columns(model)):
        inside = over_sample(sp.Product, _inside(model, indexed(x), indexed(x)))
    if domain(model) is not sp.true:
        inside *= over_sample(sp.Product, written(Indicator(domain(model)), model))
    words = Say("Collect like factors: multiplying powers adds their exponents.")
    if _counts(model):
        words += Say(
            "Write @ for the number of observations that equal @.", *map(sp.Symbol, ("n_k", "k"))
        )
    if not model.moving and any(
        not count(f, model) for f in total.atoms(Statistic) for f in f.term.atoms(Indicator)
    ):
        words += Say(
            "The indicator @ is 1 where its condition holds, and 0 elsewhere.",
            label(r"\mathbf{1}(\cdot)", "indicator(.)"),
        )
    if inside.has(*ends):
        words += Say(
            "All the observations are in the support if the smallest, @, and the largest, @, are.",
            *ends,
        )
    where = " Where the indicators are 1:" if model.moving else ""
    lines: list[Line] = [
        words,
        Show(of("L", "L", model.theta), "=", _product_form(shown) * inside),
        Say(f"The logarithm turns products into sums, and it does not move the peak.{where}"),
        Show(of(r"\ell", "l", model.theta), "=", shown),
    ]
    if summaries := _sufficient(model):
        noun = (
            "this is a sufficient statistic"
            if len(summaries) == 1
            else "these are sufficient statistics"
        )
        shown = listed(written(s, model, bars=False) for s in summaries)
        lines.append(Say(f"The @ affect its shape only through @, so {noun}.", indexed(x), shown))
    formula = public(total, model, bars=False)
    return Step.of(model, "Step 2. Simplify, and take the logarithm", lines, formula)


def _counts(model: Model) -> bool:
    return any(count(f, model) for f in log_density(model).atoms(Indicator))


def _sufficient(model: Model) -> list[sp.Expr]:
    """By the factorisation theorem: whatever the parameters meet the sample through, if it is short."""
    parts = split(log_density(model), model)
    terms = [t for t, g in parts.items() if t.has(model.x) and (g * t).has(*model.theta)]
    terms.sort(key=lambda t: (size(t), sp.default_sort_key(t)))
    ends = [(model.support.low, sp.S.One), (model.support.high, n)]
    ends = [(end, rank) for end, rank in ends if end.has(*model.theta)]
    if (
        domain(model) is not sp.true
        or any(t.has(*model.theta) for t in terms)
        or any(e.has(*columns(model)) for e, _ in ends)
    ):
        return []
    return [n * statistic(t) for t in terms] + [statistic(model.x, rank) for _, rank in ends]


def sufficient(model: Model) -> Step:
    title, found, thetas = "Sufficient statistics", _sufficient(model), listed(model.theta)
    if not found:
        words = Say(
            "The log-likelihood was not split into sums of the data times functions of @, so no "
            "short summary was found. The whole sample is always sufficient.",
            thetas,
        )
        return Step.of(model, title, [words])
    given = ", given the covariates" * bool(model.covariates)
    words = Say(
        "Apart from a factor free of @, the likelihood depends on the @ only through what follows. "
        f"By the factorisation theorem that is sufficient{given}: the rest of the sample says "
        "nothing more about @.",
        thetas,
        indexed(model.x),
        thetas,
    )
    shown = row(written(s, model, bars=False) for s in found)
    return Step.of(model, title, [words, shown], tuple(public(s, model, bars=False) for s in found))


def scores(model: Model) -> Formulas:
    totals = {theta: summed(s, model) for theta, s in zip(model.theta, score(model), strict=True)}
    which = "@" if len(totals) == 1 else "@, one at a time"
    words = Say(
        f"Differentiate with respect to {which}. This slope is called the score. At a smooth peak "
        "inside the range, it is zero.",
        listed(model.theta),
    )
    if whole := [theta for theta in model.theta if theta.is_integer]:
        words += Say("For the moment, treat the integer @ as a real number.", listed(whole))
    if corners(model):
        words += Say(
            "The formula for @ switches as a parameter passes an observation, and there the slope "
            "may not exist. What follows holds between those points.",
            ELL,
        )
    lines: list[Line] = [words]
    lines += [
        Show(partial(theta), "=", written(s, model, bars=False)) for theta, s in totals.items()
    ]
    terms = sp.Tuple(*score(model))
    lines += [meaning for function, meaning in _SPECIAL.items() if terms.has(function)]
    formulas = {theta.name: public(s, model, bars=False) for theta, s in totals.items()}
    return Formulas.of(model, "Step 3. Differentiate", lines, formulas)
