import re

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import special, stats

import mlecourse as mle
from mlecourse.formula.evaluating import compute
from mlecourse.symbolic.algebra.chain import Chain

models, REAL, POSITIVE = mle.models, "(-oo, oo)", "(0, oo)"
STEP = 1e-4


def derived(base, *formulas):
    return mle.derive(mle.regression(base, "outcome", *(f"{left} ~ age" for left in formulas)))


def levels(shares):
    return stats.rv_discrete(values=(range(len(shares)), shares))


def ordered(cdf):
    return lambda e, *cuts: levels(np.diff([0, *cdf(np.subtract(cuts, e)), 1]))


# A base, its left sides, the same distribution in SciPy, and values of the inner parameters.
CASES = {
    "logit": (models.bernoulli, ["logit(p)"], lambda e: stats.bernoulli(special.expit(e)), [0.4]),
    "probit": (models.bernoulli, ["probit(p)"], lambda e: stats.bernoulli(special.ndtr(e)), [0.4]),
    "cloglog": (
        models.bernoulli,
        ["log(-log(1 - p))"],
        lambda e: stats.bernoulli(1 - np.exp(-np.exp(e))),
        [-0.4],
    ),
    "root": (models.poisson, ["sqrt(lambda)"], lambda e: stats.poisson(e**2), [1.3]),
    "spread": (
        models.normal,
        ["mu", "log(sigma)"],
        lambda m, e: stats.norm(m, np.exp(e)),
        [1, 0.3],
    ),
    "weibull": (
        models.weibull,
        ["log(lambda)"],
        lambda e, k: stats.weibull_min(k, scale=np.exp(e)),
        [0.3, 1.7],
    ),
    "gamma": (models.gamma, ["1/beta"], lambda e, a: stats.gamma(a, scale=1 / e), [0.7, 2.5]),
    "ordered": (
        models.ordered_logit(["a", "b", "c"]),
        ["eta"],
        ordered(special.expit),
        [0.3, -1, 1],
    ),
    "oprobit": (models.ordered_probit([1, 2, 3]), ["eta"], ordered(special.ndtr), [0.3, -1, 1]),
    "multinomial": (
        models.multinomial([1, 2, 3]),
        ["eta"],
        lambda *etas: levels(special.softmax([0, *etas])),
        [0.3, -0.5],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_rows_formulas_agree_with_scipy(name):
    base, lefts, law, at = CASES[name]
    steps = derived(base, *lefts)
    inner, unit = steps.model.inner, STEP * np.eye(len(at))

    def logpdf(y, move):
        moved = law(*(at + move))
        return moved.logpmf(y) if inner.support.integer else moved.logpdf(y)

    def slope(y, j, move=0):
        return (logpdf(y, move + unit[j]) - logpdf(y, move - unit[j])) / (2 * STEP)

    values = dict(zip(inner.params, at, strict=True))
    values |= {piece: compute(formula, values) for piece, formula in inner.pieces.items()}
    y = law(*at).ppf(np.array([0.1, 0.5, 0.9]))
    values[inner.variable] = y
    if inner.support.integer:
        nodes = np.arange(law(*at).ppf(1 - 1e-12) + 1)
        weights = law(*at).pmf(nodes)
    else:
        shares, weights = np.polynomial.legendre.leggauss(400)
        nodes, weights = law(*at).ppf((1 + shares) / 2), weights / 2
    for j, a in enumerate(inner.params):
        assert compute(steps.score[a], values) == approx(slope(y, j), abs=1e-6)
        for k, b in enumerate(inner.params):
            bend = (slope(y, j, unit[k]) - slope(y, j, -unit[k])) / (2 * STEP)
            assert compute(steps.hessian[a, b], values) + 0 * y == approx(bend, abs=1e-5)
            mean = weights @ (slope(nodes, j) * slope(nodes, k))
            assert compute(steps.information[a, b], values) == approx(mean, rel=5e-3, abs=1e-6)
    assert "erf" not in repr(steps) and "@" not in steps._repr_markdown_()


def test_a_logit_in_matrix_form():
    text = repr(derived(models.bernoulli, "logit(p)"))
    for line in ("= X'(y - p)", "= X'WX", "w[i] = p[i]*(1 - p[i])", "(X'WX)^-1", "No closed form"):
        assert line in text
    assert text.index("The matrix X") < text.index("X'") and text.count("w[i] =") == 1


def test_least_squares_only_where_it_is_the_maximum():
    text = repr(derived(models.normal, "mu"))
    assert "beta_hat = (X'X)^-1 X'y" in text
    assert "sigma_hat = sqrt(sum((y[i] - mu_hat[i])^2)/n)" in text
    logs = mle.derive(mle.regression(models.lognormal, "pay", "mu ~ age + offset(k)"))
    assert "values log(y[i])" in repr(logs) and "(X'X)^-1 X'(z - o)" in repr(logs)
    for base, *lefts in [
        (models.normal, "log(mu)"),
        (models.normal, "mu", "log(sigma)"),
        (models.normal_nonnegative_mean, "mu"),
        (models.laplace, "mu"),
        (models.poisson, "lambda"),
    ]:
        assert "least squares" not in repr(derived(base, *lefts))


def test_what_has_no_formula_says_so():
    counts = derived(models.negative_binomial, "log(mu)")
    assert counts.information["r", "r"] is None and counts.information["eta", "r"] == 0
    assert "(X'WX)^-1" in repr(counts.se)
    moving = repr(derived(models.uniform, "log(theta)"))
    assert "lies in [0, theta[i]]" in moving and "X'WX" not in moving


def test_letters_that_the_density_has_are_left_to_it():
    assert "x[i]'delta" in repr(derived(models.gamma, "log(beta)"))
    text = repr(derived(models.zero_inflated_poisson, "log(lambda)", "logit(w)"))
    assert "X'V11X" in text and "W" not in re.findall(r"X'(\w)", text)


def test_a_binomials_n_is_not_the_samples_size():
    density = "binomial(n, y) * p^y * (1 - p)^(n - y)"
    base = mle.Model(density, {"p": "[0, 1]"}, "{0, ..., n}", "y", {"n": "{1, 2, ...}"})
    text = repr(derived(base, "logit(p)"))
    assert "row i of N" in text and "y[i] - n[i]*p[i]" in text


def test_a_columns_name_stays_text():
    steps = mle.derive(mle.regression(models.poisson, "a@b $", "log(lambda) ~ I(u**2) + I(v**2)"))
    assert "a@b $" in repr(steps) and "I(u ^ 2) and I(v ^ 2)" in repr(steps)
    assert steps.to_latex().count(r"\textbf") == 8  # the steps, and the second-order test


def test_a_typed_logit_keeps_its_pieces():
    pieces = {"p": "expit(eta)", "eta": "a + b*x"}
    ranges = {"a": REAL, "b": REAL}
    steps = mle.derive(mle.Model("p^y * (1-p)^(1-y)", ranges, "{0, 1}", "y", ["x"], where=pieces))
    assert "dl/db = sum((y[i] - p[i])*x[i])" in repr(steps.score)
    assert "= X'WX" in repr(steps.information) and repr(steps).count("exp(") == 1
    data = {"a": 0.3, "b": -1, "x": np.array([1, 2.0]), "y": np.array([1, 0.0]), "n": 2}
    expected = (data["y"] - special.expit(0.3 - data["x"])) @ data["x"]
    assert compute(steps.score["b"], data) == approx(expected)


def test_two_samples_have_their_own_estimates():
    model = mle.Model(
        "rate * exp(-rate*x)",
        {"a": POSITIVE, "b": POSITIVE},
        "[0, oo)",
        covariates={"arm": "{0, 1}"},
        where={"rate": "a * ratio^arm", "ratio": "b/a"},
    )
    steps = mle.derive(model)
    assert steps.evaluate({"x": [1, 3, 4, 6], "arm": [0, 0, 1, 1]}) == approx({"a": 0.5, "b": 0.2})
    assert "[[sum(1 - arm[i])/a^2, 0], [0, sum(arm[i])/b^2]]" in repr(steps.information)


def test_a_wrong_simplification_is_not_shown():
    chain = Chain(mle.regression(models.bernoulli, "vote", "logit(p) ~ age").inner)
    [p], [eta], y = chain.where, chain.model.theta, chain.model.x
    truth = sp.diff(chain.model.logpdf, eta)
    assert chain.checked(y - p, truth) == y - p and chain.checked(y - p**2, truth) == truth
