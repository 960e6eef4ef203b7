"""Exact moments of estimators. The expected values are model-worked, or found by enumeration."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mlecourse as mle
from mlecourse.formula.evaluating import compute
from mlecourse.formula.reading import parse
from mlecourse.symbolic.algebra import sampling
from mlecourse.symbolic.algebra.expectation import Expected, expectations

M = mle.models
SHIFTED = ("exp(-(x - mu)/b)/b", {"mu": "(-oo, oo)", "b": "(0, oo)"}, "[mu, oo)")
VALUES = {"theta": 2.5, "lambda": 0.7, "mu": 1.5, "sigma": 2, "p": 0.3, "alpha": 4.5, "nu": 2}
VALUES |= {"b": 0.6, "beta": 0.7, "sigma2": 2.5, "m": 10}

# model, estimator, expectation, variance
WORKED = [
    ("uniform", "xmax", "n*theta/(n + 1)", "n*theta^2/((n + 1)^2*(n + 2))"),
    ("uniform", "xmax - xmin", "(n - 1)*theta/(n + 1)", "2*(n - 1)*theta^2/((n + 1)^2*(n + 2))"),
    ("uniform", "xbar/xmax", "(n + 1)/(2*n)", "(n - 1)/(12*n^2)"),
    ("uniform", "prod(x)^(1/n)", "theta*(n/(n + 1))^n",
     "theta^2*((n/(n + 2))^n - (n/(n + 1))^(2*n))"),
    ("exponential", "(n - 1)/sum(x)", "lambda", "lambda^2/(n - 2)"),
    ("uniform", "min(1/x)", "n/((n - 1)*theta)", "n/((n - 1)^2*(n - 2)*theta^2)"),
    ("exponential", "n*xmin", "1/lambda", "1/lambda^2"),
    ("exponential", "log(xbar)", "digamma(n) - log(n*lambda)", "trigamma(n)"),
    ("exponential", "xmax", "(digamma(n + 1) - digamma(1))/lambda",
     "(pi^2/6 - trigamma(n + 1))/lambda^2"),
    ("normal", "(x[1] + 2*x[n])/3", "mu", "5*sigma^2/9"),
    ("normal", "2*sum(i*x)/(n*(n + 1))", "mu", "2*(2*n + 1)*sigma^2/(3*n*(n + 1))"),
    ("normal", "1/sum((x - xbar)^2)", "1/((n - 3)*sigma^2)", "2/((n - 3)^2*(n - 5)*sigma^4)"),
    ("normal", "exp(xbar)", "exp(mu + sigma^2/(2*n))",
     "exp(2*mu + sigma^2/n)*(exp(sigma^2/n) - 1)"),
    ("poisson", "mean(indicator(x == 0))", "exp(-lambda)", "exp(-lambda)*(1 - exp(-lambda))/n"),
    ("pareto", "n/sum(log(x/xmin))", "n*alpha/(n - 2)", "n^2*alpha^2/((n - 2)^2*(n - 3))"),
    ("geometric", "xmin", "1/(1 - (1 - p)^n)", "(1 - p)^n/(1 - (1 - p)^n)^2"),
    (SHIFTED, "xbar - xmin", "(n - 1)*b/n", "(n - 1)*b^2/n^2"),
    (("1/(2*b)", {"b": "(0, oo)"}, "[-b, b]"), "max(abs(x))", "n*b/(n + 1)",
     "n*b^2/((n + 1)^2*(n + 2))"),
    ("normal", "mean(indicator(x > 1))", "normcdf(1/4)", "normcdf(1/4)*normcdf(-1/4)/n"),
    ("bernoulli", "prod(x)", "p^n", "p^n*(1 - p^n)"),
    ("inverse_gaussian", "mean(1/x) - 1/xbar", "(n - 1)/(n*lambda)", "2*(n - 1)/(n*lambda)^2"),
    ("inverse_gaussian", "1/xbar", "1/mu + 1/(n*lambda)", "1/(n*mu*lambda) + 2/(n*lambda)^2"),
    ("gamma", "log(xbar) - mean(log(x))", "digamma(n*alpha) - digamma(alpha) - log(n)",
     "trigamma(alpha)/n - trigamma(n*alpha)"),
]  # fmt: skip


def number(formula, n, **more):
    return compute(formula, {**VALUES, "n": n, **more}).item()


def typed(text, n):
    names = {name: sp.Symbol(name) for name in [*VALUES, "n"]}
    return number(parse(text, names), n)


def judged(model, formula):
    model = getattr(M, model) if isinstance(model, str) else mle.Model(*model)
    return mle.estimator(model, formula, of=model.theta[0])


@pytest.mark.parametrize(("model", "formula", "mean", "variance"), WORKED)
def test_moments_are_those_worked_by_algebra(model, formula, mean, variance):
    found = judged(model, formula)
    for n in (6, 11):
        bias = typed(mean, n) - VALUES[found.of.name]
        expected = [typed(mean, n), bias, typed(variance, n), typed(variance, n) + bias**2]
        moments = (found.expectation, found.bias, found.variance, found.mse)
        assert [number(f, n) for f in moments] == pytest.approx(expected)
    assert "$" in found.to_latex() and "Step 5" in repr(found)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.sampled_from(["xbar", "mean(x^2)", "x[1]", "x[n]", "2^sum(x)"]), min_size=1, max_size=2
    )
)
def test_products_of_means_agree_with_every_possible_sample(factors):
    model = mle.Model("binomial(2, x)*p^x*(1 - p)^(2 - x)", {"p": "(0, 1)"}, "{0, 1, 2}")
    found = mle.estimator(model, "*".join(factors) + " + xbar")
    x = np.array(list(product(range(3), repeat=4)))
    chance = stats.binom.pmf(x, 2, VALUES["p"]).prod(axis=1)
    w = compute(found.formula, {"x": x, "n": 4}).ravel()
    assert number(found.expectation, 4) == pytest.approx(chance @ w)
    assert number(found.variance, 4) == pytest.approx(chance @ w**2 - (chance @ w) ** 2)


@pytest.mark.parametrize(
    ("model", "formula", "of_sum", "law"),
    [
        ("poisson", "n/(sum(x) + 1)", lambda s: 6 / (s + 1), stats.poisson(6 * 0.7)),
        ("bernoulli", "n/(sum(x) + 1)", lambda s: 6 / (s + 1), stats.binom(6, 0.3)),
        ("geometric", "(n - 1)/(sum(x) - 1)", lambda s: 5 / (s + 5), stats.nbinom(6, 0.3)),
    ],
)
def test_a_ratio_in_a_count(model, formula, of_sum, law):
    s = np.arange(500)
    assert number(judged(model, formula).expectation, 6) == pytest.approx(law.pmf(s) @ of_sum(s))


def test_an_estimate_held_at_a_boundary():
    found, sd = judged("normal_nonnegative_mean", "max(xbar, 0)"), 1 / np.sqrt(5)
    expected = 0.3 * stats.norm.cdf(0.3 / sd) + sd * stats.norm.pdf(0.3 / sd)
    assert number(found.expectation, 5, mu=0.3) == pytest.approx(expected)


def test_a_median_depends_on_whether_the_sample_is_even():
    found = judged("uniform", "2*xmedian")
    assert found.bias == 0
    assert number(found.variance, 7) == pytest.approx(2.5**2 / 9)
    assert number(found.variance, 6) == pytest.approx(2.5**2 * 6 / (7 * 8))


def test_the_intercept_of_a_regression_is_conditional_on_the_covariates():
    slope = "sum((x - xbar)*y)/sum((x - xbar)^2)"
    found = mle.estimator(M.linear_regression, f"ybar - xbar*{slope}", of="alpha")
    x = np.array([0.5, 1, 2.5, 3, 7])
    design = np.column_stack([x**0, x])
    assert found.bias == 0
    assert number(found.variance, 5, x=x) == pytest.approx(
        2.5 * np.linalg.inv(design.T @ design)[0, 0]
    )


def test_it_says_where_a_moment_is_finite():
    found = mle.estimator(M.exponential, "1/xbar")
    assert [str(found.conditions[k]) for k in ("bias", "mse")] == ["n > 1", "n > 2"]
    assert "finite only where n > 2" in repr(found.steps[2])
    assert "n*lambda > 1" in repr(mle.estimator(M.exponential, "exp(xbar)").steps[0])


@pytest.mark.parametrize(
    ("model", "formula", "reason"),
    [
        ("bernoulli", "xbar/(1 - xbar)", "no finite value"),
        ("poisson", "log(xbar)", "no finite value"),
        ("cauchy", "xbar", "too heavy"),
        ("normal", "1/xbar", "mle.simulate"),
        ("uniform", "1/xmin", "no finite value"),
        ("weibull", "sqrt(xbar)", "No closed form"),
        ("uniform", "mean(indicator(x > 1))", "No closed form"),  # its formula changes at θ = 1
    ],
)
def test_no_formula_comes_with_its_reason(model, formula, reason):
    found = judged(model, formula)
    assert (found.expectation, found.bias, found.variance, found.mse) == (None,) * 4
    assert reason in " ".join(repr(found).split())


def test_the_variance_is_set_beside_the_bound():
    assert "equals the bound" in repr(mle.estimator(M.poisson, "xbar"))
    found = mle.estimator(M.exponential, "(n - 1)/sum(x)")
    assert "efficiency = (n - 2)/n" in repr(found) or "efficiency = 1 - 2/n" in repr(found)
    assert number(found.bound, 10) == pytest.approx(0.7**2 / 10)
    assert mle.estimator(M.uniform, "2*xbar").bound is None


def test_the_simulation_refutes_a_formula_that_is_slightly_wrong(monkeypatch):
    class Biased(sampling.ROUTES[2]):
        def mean(self, product):
            return super().mean(product) * sp.Rational(21, 20)

    monkeypatch.setattr(sampling, "ROUTES", [Biased])
    assert mle.estimator(M.exponential, "7/xbar").expectation is None


def test_an_expectation_is_checked_in_every_group():
    density = "Piecewise((a*exp(-a*y), g == 1), (b*exp(-b*y), True))"
    model = mle.Model(density, {"a": "(0, oo)", "b": "(0, oo)"}, "(0, oo)", "y", ["g"])
    (a, b), g = model.theta, model.symbols["g"]
    right = sp.Piecewise((1 / a, sp.Eq(g, 1)), (1 / b, True))
    assert expectations(model).agrees(model.x, Expected(right))
    assert not expectations(model).agrees(model.x, Expected(1 / b))
    assert not expectations(model).agrees(model.x, Expected(1 / a))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("xbar",), "what is estimated"),
        (("xbar + c", "mu"), "Unknown name"),
        (("x", "mu"), "sample"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        mle.estimator(M.normal, *arguments)


def test_a_ratio_of_two_groups_means_has_an_f_distribution():
    rates = {"a": "(0, oo)", "b": "(0, oo)"}
    model = mle.Model("a*b^g*exp(-a*b^g*y)", rates, "(0, oo)", "y", {"g": "{0, 1}"})
    found = mle.estimator(model, "sum((1 - g)*y)/sum(1 - g) * sum(g)/sum(g*y)", of="b")
    g, law = np.repeat([0, 1], [3, 5]), stats.f(6, 10, scale=VALUES["b"])
    assert number(found.expectation, 8, g=g) == pytest.approx(law.mean())
    assert number(found.variance, 8, g=g) == pytest.approx(law.var())
