"""The seven steps: their values, their words, and how they fail."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from scipy import integrate, linalg, stats

import mlecourse as mle
from mlecourse.formula.evaluating import compute

REAL, POSITIVE = "(-oo, oo)", "(0, oo)"
COIN = [1] * 7 + [0] * 3
OPEN_COIN = mle.Model("p^x * (1 - p)^(1 - x)", {"p": "(0, 1)"}, "{0, 1}")


def words(result):
    return " ".join(repr(result).split())


def number(formula, **values):
    return compute(formula, values).item()


def test_the_coin():
    steps, at = mle.derive(mle.models.bernoulli), {"x": COIN, "n": 10, "p": 0.7}
    assert steps.evaluate(COIN) == {"p": 0.7}
    assert number(steps.likelihood.formula, **at) == pytest.approx(0.7**7 * 0.3**3)
    assert number(steps.loglik.formula, **at) == pytest.approx(-6.108643)
    assert number(steps.hessian[0], **at) == pytest.approx(-10 / 0.21)
    assert number(steps.se["p"], **at) == pytest.approx(0.144914, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "logpdf"),
    [
        ("normal", lambda x, a, b: stats.norm.logpdf(x, a, b)),
        ("gamma", lambda x, a, b: stats.gamma.logpdf(x, a, scale=b)),
        ("weibull", lambda x, a, b: stats.weibull_min.logpdf(x, a, scale=b)),
        ("gumbel", lambda x, a, b: stats.gumbel_r.logpdf(x, a, b)),
        ("inverse_gaussian", lambda x, a, b: stats.invgauss.logpdf(x, a / b, scale=b)),
    ],
)
def test_every_step_agrees_with_scipy(name, logpdf):
    model, x, h = getattr(mle.models, name), np.array([0.7, 2.1, 1.3, 3.4]), 1e-4
    steps, point = mle.derive(model), np.array([1.6, 1.2])
    at = {"x": x, "n": 4, **dict(zip(model.params, point, strict=True))}

    def loglik(shift):
        return logpdf(x, *(point + shift)).sum()

    assert number(steps.loglik.formula, **at) == pytest.approx(loglik(0))
    information = np.array(steps.information.applyfunc(lambda e: number(e, **at)), dtype=float)
    for j, (key, u) in enumerate(zip(model.params, h * np.eye(2), strict=True)):
        slope = (loglik(u) - loglik(-u)) / (2 * h)
        assert number(steps.score[key], **at) == pytest.approx(slope, rel=1e-5)
        assert number(steps.se[key], **at) ** 2 == pytest.approx(np.linalg.inv(information)[j, j])
        for k, v in enumerate(h * np.eye(2)):
            bend = (loglik(u + v) - loglik(u - v) - loglik(v - u) + loglik(-u - v)) / (4 * h**2)
            assert number(steps.hessian[j, k], **at) == pytest.approx(bend, rel=1e-4)


@given(st.lists(st.integers(-500, 500), min_size=2, max_size=9, unique=True))
def test_estimates_agree_with_scipy_on_any_sample(tenths):
    x = np.array(tenths) / 10
    for model, family in [(mle.models.normal, stats.norm), (mle.models.laplace, stats.laplace)]:
        found = list(mle.derive(model).evaluate(x).values())
        assert found == pytest.approx(family.fit(x), abs=1e-9)
    restricted = mle.derive(mle.models.normal_nonnegative_mean).evaluate(x)
    assert restricted["mu"] == pytest.approx(max(x.mean(), 0), abs=1e-9)


def test_four_heads_need_a_closed_range():
    assert mle.derive(mle.models.bernoulli).evaluate([1] * 4) == {"p": 1}
    with pytest.raises(mle.NoMLE, match=r"p = 1 .* \(0, 1\) leaves out"):
        mle.derive(OPEN_COIN).evaluate([1] * 4)
    assert "leaves out those ends, so then there is no MLE" in words(mle.derive(OPEN_COIN).mle)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (mle.models.normal, [0.1, 0.1, 0.1]),
        (mle.models.linear_regression, {"x": [0.1, 0.2, 0.7], "y": [0.4, 0.7, 2.2]}),
        (mle.models.linear_regression, {"x": [0.1, 0.1, 0.1], "y": [1, 2, 4]}),
        (mle.Model("1/(b - a)", {"a": REAL, "b": REAL}, "[a, b]"), [2.5]),
        (mle.Model("1/t", {"t": POSITIVE}, "[t, 2*t]"), [1, 5]),
    ],
)
def test_degenerate_data_have_no_estimate(model, data):
    with pytest.raises(mle.NoMLE):
        mle.derive(model).evaluate(data)


def test_a_large_offset_is_not_mistaken_for_rounding():
    found = mle.derive(mle.models.normal).evaluate(1e9 + np.array([-0.01, 0.01]))
    assert found["sigma"] == pytest.approx(0.01, rel=1e-4)


def test_parameters_that_are_not_identified():
    steps = mle.derive(mle.Model("a*b*exp(-a*b*x)", {"a": POSITIVE, "b": POSITIVE}, POSITIVE))
    assert dict(steps.mle) == dict(steps.se) == {"a": None, "b": None}
    assert "not identified" in words(steps.mle)
    with pytest.raises(mle.NoUniqueMLE, match="flat"):
        steps.evaluate([1, 2])


def test_a_jump_in_the_density_has_no_information():
    steps = mle.derive(
        mle.Model("Piecewise((1/(2*c), x < c), (1/(2 - 2*c), True))", {"c": "(0, 1)"}, "(0, 1)")
    )
    assert steps.information is None
    assert steps.mle["c"] is None
    assert "jumps" in words(steps.steps[5])


@pytest.mark.parametrize(
    ("model", "step", "expected"),
    [
        (mle.models.uniform, 3, "we need theta >= xmax"),
        (mle.models.uniform, 5, "The support moves with a parameter"),
        (mle.models.normal, 4, "det H = 2*n^2/sigma_hat^4 > 0"),
        (mle.models.gamma, 3, "beta_hat = xbar/alpha_hat"),
        (mle.models.gamma, 3, "mle.fit"),
        (mle.models.linear_regression, 3, "(y[i] - ybar))/sum((x[i] - xbar)^2)"),
        (mle.Model("1", {"t": REAL}, "[t, t + 1]"), 3, "xmax - 1 <= t <= xmin"),
        (mle.Model("t^2*(1 + x)*exp(-t*x)/(1 + t)", {"t": POSITIVE}, POSITIVE), 3, "is never in"),
    ],
)
def test_the_reason_is_given(model, step, expected):
    assert expected in words(mle.derive(model).steps[step])


def test_sufficient_statistics():
    found = mle.derive(mle.models.pareto).sufficient.formula
    assert [number(s, x=[2, 3, 5], n=3) for s in found] == pytest.approx([np.log(30), 2])
    assert mle.derive(mle.models.weibull).sufficient.formula is None


def test_each_step_displays_alone_and_exports():
    steps = mle.derive(mle.models.normal)
    parts = [steps.likelihood, steps.loglik, steps.score, steps.mle]
    for k, part in enumerate([*parts, steps.hessian, steps.information, steps.se], 1):
        shown = DisplayFormatter().format(part)[0]
        assert set(shown) == {"text/plain", "text/markdown"}
        assert shown["text/plain"].startswith(f"Step {k}.")
        assert part.to_latex().startswith(rf"\textbf{{Step {k}.")
        assert part.to_latex().strip() in steps.to_latex()
    assert "$$" not in steps.to_latex()
    assert steps.information * steps.information.inv() == sp.eye(2)


def test_a_model_past_the_limit_is_refused():
    names = [f"a{k}" for k in range(9)]
    mean = " + ".join(f"{a}*t^{k}" for k, a in enumerate(names))
    model = mle.Model(
        f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", dict.fromkeys(names, REAL), covariates=["t"]
    )
    with pytest.raises(ValueError, match="too large to derive: it has 9 parameters"):
        mle.derive(model)


def test_output_is_the_same_under_every_hash_seed():
    script = (
        "import mlecourse as m\n"
        "for k in m.models.linear_regression, m.models.zero_inflated_poisson:\n"
        "    print(m.derive(k).to_latex(), m.method_of_moments(k).to_latex())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_an_integral_in_many_pieces_is_brought_together():
    information = mle.derive(mle.Model("(1 + a*x)/2", {"a": "[-1, 1]"}, "[-1, 1]")).information
    assert sp.count_ops(information[0]) < 15  # n (log((1 + a)/(1 - a)) - 2a) / (2a³)


def test_no_formula_if_some_samples_have_no_candidate():
    # asin(xbar) is undefined for |xbar| > 1, where the maximum is at sin(t) = ±1.
    model = mle.Model("exp(-(x - sin(t))^2/2)/sqrt(2*pi)", {"t": REAL})
    assert mle.derive(model).mle["t"] is None


@pytest.mark.parametrize(
    ("density", "support", "edge"), [("t*x^(t - 1)", "(0, 1]", 1), ("t*exp(t*x)", "(-oo, 0]", 0)]
)
def test_a_sample_on_the_edge_of_the_support_takes_the_upper_bound(density, support, edge):
    # The likelihood is t^2.
    assert mle.derive(mle.Model(density, {"t": "[1, 5]"}, support)).evaluate([edge] * 2) == {"t": 5}
    with pytest.raises(mle.NoMLE):
        mle.derive(mle.Model(density, {"t": "[1, oo)"}, support)).evaluate([edge] * 2)


@pytest.mark.parametrize(
    ("mean", "data"),
    [
        ("a + b*u", {"u": [0.1] * 4}),
        ("a*u + b*v", {"u": [1, 2, 3, 5], "v": [2, 4, 6, 10]}),
        ("a*u + b*v", {"u": [0.1, 0.2, 0.3, 0.7], "v": [0.3, 0.6, 0.9, 2.1]}),
        ("a*(u == 1) + b*(u != 1)", {"u": [1, 1, 1, 1]}),
    ],
)
def test_collinear_columns_have_no_unique_estimate(mean, data):
    density, params = f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", {"a": REAL, "b": REAL}
    steps = mle.derive(mle.Model(density, params, covariates=list(data)))
    with pytest.raises(mle.NoUniqueMLE):
        steps.evaluate({"x": [1, 2, 4, 3], **data})


def test_an_unbounded_likelihood_is_not_called_a_ridge():
    with pytest.raises(mle.NoMLE) as raised:
        mle.derive(mle.models.normal).evaluate([2, 2, 2])
    assert not isinstance(raised.value, mle.NoUniqueMLE)


@pytest.mark.parametrize(
    ("density", "support", "family"),
    [
        ("exp(-x/s)/(s*(1 + exp(-x/s))^2)", REAL, stats.logistic),
        ("1/(s*(2 + exp(x/s) + exp(-x/s)))", REAL, stats.logistic),
        ("expit(x/s)*(1 - expit(x/s))/s", REAL, stats.logistic),
        ("2*exp(-x/s)/(s*(1 + exp(-x/s))^2)", POSITIVE, stats.halflogistic),
        ("sech(x/(2*s))^2/(2*s)", POSITIVE, stats.halflogistic),
    ],
)
def test_the_information_of_logistic_scales(density, support, family):
    def square(x, s=1.7, h=1e-5):
        slope = (family.logpdf(x, scale=s + h) - family.logpdf(x, scale=s - h)) / (2 * h)
        return slope**2 * family.pdf(x, scale=s)

    [found] = mle.derive(mle.Model(density, {"s": POSITIVE}, support)).information
    expected = integrate.quad(square, max(family.support()[0], -80), 80)[0]
    assert number(found, n=1, s=1.7) == pytest.approx(expected)
    assert not found.has(sp.polygamma)


def test_the_information_of_a_logistic_location():
    model = mle.Model("exp(-(x - mu))/(1 + exp(-(x - mu)))^2", {"mu": REAL})
    assert number(mle.derive(model).information[0], n=6) == pytest.approx(2)


@pytest.mark.parametrize(
    ("mean", "design"),
    [
        ("Piecewise((a, g == 1), (b, True))", lambda g: [g == 1, g != 1]),
        ("Piecewise((a, g == 0), (b, g == 1), (a + b, True))", lambda g: [g != 1, g != 0]),
        ("a*(g > 1) + b", lambda g: [g > 1, g == g]),
        ("a*(g < 20) + b*(g >= 20)*g", lambda g: [g < 20, (g >= 20) * g]),
    ],
)
def test_the_information_of_group_means(mean, design):
    # For a linear model it is X'X/v, beside n/(2v²) for the variance.
    density, g = f"exp(-(x - ({mean}))^2/(2*v))/sqrt(2*pi*v)", np.array([0, 1, 1, 2, 30])
    model = mle.Model(density, {"a": REAL, "b": REAL, "v": POSITIVE}, covariates=["g"])
    found = [number(e, g=g, n=5, a=1, b=3, v=2) for e in mle.derive(model).information]
    columns = np.array(design(g), dtype=float)
    assert found == pytest.approx(linalg.block_diag(columns @ columns.T / 2, 5 / 8).ravel())


def test_a_scale_beside_a_known_shape():
    model = mle.Model("a/b*(x/b)^(a - 1)*exp(-(x/b)^a)", {"b": POSITIVE}, POSITIVE, known={"a": 2})
    assert mle.derive(model).evaluate([1, 7])["b"] == pytest.approx(5)


def test_notation_is_explained_before_it_is_used():
    params = {"a": POSITIVE, "b": POSITIVE}
    steps = mle.derive(mle.Model("a*b*x^(a - 1)*(1 - x^a)^(b - 1)", params, "(0, 1)"))
    for shown in (steps, steps.information, steps.se):
        text = shown.to_latex()
        assert text.index("digamma function") < text.index(r"\psi")
        assert text.index("Euler's constant") < text.index(r"\gamma")
        assert text.count("digamma function") == 1


def test_a_letter_keeps_one_meaning():
    density = "sqrt(w/(2*pi*v)) * exp(-w*(x - a - b*t)^2/(2*v))"
    model = mle.Model(density, {"a": REAL, "b": REAL, "v": POSITIVE}, covariates=["t", "w"])
    defined = re.findall(r"(S_\{\d+\}) = \\sum", mle.derive(model).to_latex())
    assert len(defined) == len(set(defined)) > 0


def test_a_parameter_named_psi_is_not_the_digamma_function():
    model = mle.Model("x^(psi - 1)*exp(-x)/gamma(psi)", {"psi": POSITIVE}, POSITIVE)
    assert r"\operatorname{digamma}(\psi)" in mle.derive(model).score.to_latex()


def test_a_parameter_named_gamma_is_not_eulers_constant():
    model = mle.Model("exp(-x/gamma - exp(-x/gamma))/gamma", {"gamma": POSITIVE})
    assert r"\gamma_{E} \approx 0.5772" in mle.derive(model).information.to_latex()


def test_the_boundary_check_is_along_the_profile():
    assert "earlier ones at their best values" in words(mle.derive(mle.models.normal).mle)


def test_what_is_computed_from_a_step_displays_as_a_plain_matrix():
    doubled = 2 * mle.derive(mle.models.poisson).information
    shown = DisplayFormatter().format(doubled)[0]
    assert set(shown) == {"text/plain", "text/latex"}
    assert shown["text/plain"] == "Matrix([[2*n/lambda]])"


def test_a_students_own_formula_in_textbook_form():
    n, k, p, x, mu = sp.symbols("n k p x mu")
    assert repr(mle.textbook(k / p - (n - k) / (1 - p))) == "k/p - (n - k)/(1 - p)"
    assert repr(mle.textbook(-n / (p * (p - 1)), -k / n)) == "n/(p*(1 - p)),   -k/n"
    hessian = mle.textbook(sp.Matrix([-(x - mu) / p**2, (2 * mu - 2 * x) / (2 * p**2)]))
    assert hessian._repr_markdown_().count(r"\frac{\mu - x}{p^{2}}") == 2
