"""Checking a student's working. Each line here is model-worked, apart from the library."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import mlecourse as mle
from mlecourse import models
from mlecourse.symbolic.working.numerical import is_integral

R, W, F = "right", "wrong", "follows"
CAUCHY = mle.Model("1/(pi*(1 + (x - theta)^2))", {"theta": "(-oo, oo)"})
WINDOW = mle.Model("1", {"theta": "(-oo, oo)"}, "[theta, theta + 1]")
TILTED = mle.Model("(1 + theta*sin(x^3))/2", {"theta": "(-1, 1)"}, "[-1, 1]")
EXPOSURE = mle.Model(
    "(b*t)^y*exp(-b*t)/factorial(y)", {"b": "(0, oo)"}, "{0, 1, ...}", "y", covariates=["t"]
)
LOGIT = mle.Model(
    "p^y * (1 - p)^(1 - y)", {"a": "(-oo, oo)", "b": "(-oo, oo)"}, "{0, 1}", "y", ["x"],
    where={"p": "expit(eta)", "eta": "a + b*x"},
)  # fmt: skip
MEAN = mle.Model("r*exp(-r*x)", {"theta": "(0, oo)"}, "(0, oo)", where={"r": "1/theta"})
CURVED = [["-sum(p*(1 - p))", "-sum(p*(1 - p)*x)"], ["-sum(p*(1 - p)*x)", "-sum(p*(1 - p)*x^2)"]]
SPREAD = "sqrt(mean((x - mu)^2))"
CASES = [
    (
        models.geometric,
        {
            "likelihood": ("prod(p*(1 - p)^x)", W),
            "score": ("n/p - sum(x)/(1 - p)", F),
            "mle": ("1/(1 + xbar)", F),
            "hessian": ("-n/p^2 - n*xbar/(1 - p)^2", F),
            "information": ("n/p^2 + n/(p*(1 - p)^2)", F),
        },
    ),
    (models.exponential, {"loglik": ("log(lambda) - lambda*sum(x)", W), "se": ("lambda", F)}),
    (models.exponential, {"score": ("n/lambda - sum(x)", R), "mle": ("xbar", W)}),
    (models.exponential, {"loglik": ("7", W), "score": ("0", W), "mle": ("xbar", W)}),
    (models.exponential, {"score": ("n/lambda", W), "mle": ("10^9*n", W)}),
    (models.exponential, {"score": ("n/lambda + n", W), "mle": ("lambda", W)}),
    (models.exponential, {"loglik": ("n*floor(lambda)", W), "se": ("xbar", W)}),
    (models.exponential, {"se": ("1/(xbar*sqrt(n))", R)}),
    (models.exponential, {"mle": ("xbar", W), "se": ("xbar/sqrt(n)", F)}),
    (models.poisson, {"information": ("sum(x)/lambda", W), "se": ("sqrt(lambda/sum(x))", F)}),
    (models.poisson, {"hessian": ("-xbar^2/lambda", W), "information": ("lambda", W)}),
    (models.binomial, {"hessian": ("-sum(x)/p^2", W), "information": ("n*m/p", F)}),
    (models.normal, {"mle": ({"mu": "xbar", "sigma": SPREAD}, R)}),
    (models.normal, {"mle": ({"σ": SPREAD}, R)}),
    (models.normal, {"mle": ({"mu": "xmedian", "sigma": SPREAD}, W)}),
    (
        models.normal,
        {
            "information": ([["n/sigma^2", "n/sigma^2"], ["n/sigma^2", "2*n/sigma^2"]], W),
            "se": ({"mu": "sigma*sqrt(2/n)", "sigma": "sigma/sqrt(n)"}, F),
        },
    ),
    (
        models.normal_variance,
        {
            "score": ({"mu": "sum(x - mu)", "tau": "-n/(2*tau) + sum((x - mu)^2)/(2*tau^2)"}, W),
            "hessian": ([["-n", 0], [0, "n/(2*tau^2) - sum((x - mu)^2)/tau^3"]], F),
        },
    ),
    (models.normal_nonnegative_mean, {"score": ("sum(x) - mu", W), "mle": ("max(sum(x), 0)", F)}),
    (models.uniform, {"likelihood": ("theta^-n", W), "loglik": ("-n*log(theta)", R)}),
    (models.uniform, {"mle": ("xmax", R), "information": ("n/theta^2", W)}),
    (models.uniform, {"mle": ("xmax*(n + 1)/n", W)}),
    (
        models.pareto,
        {
            "loglik": ("n*log(alpha) - (alpha + 1)*sum(log(x))", W),
            "mle": ({"alpha": "n/sum(log(x))", "nu": "xmin"}, F),
        },
    ),
    (WINDOW, {"mle": ("(xmin + xmax - 1)/2", R)}),
    (WINDOW, {"mle": ("xmin", R)}),
    (WINDOW, {"mle": ("xmax - 1", R)}),
    (WINDOW, {"mle": ("xbar - 1/2", W)}),
    (models.laplace, {"mle": ({"mu": "xmedian", "b": "mean(abs(x - mu))"}, R)}),
    (models.laplace, {"mle": ({"mu": "xbar"}, W)}),
    (models.gamma, {"mle": ({"beta": "xbar/alpha"}, R)}),
    (models.gamma, {"mle": ({"beta": "xbar*alpha"}, W)}),
    (models.gamma, {"mle": ({"beta": "xbar/alpha", "alpha": "xbar/beta"}, W)}),
    (CAUCHY, {"mle": ("xmedian", W), "information": ("n/2", R), "se": ("sqrt(2/n)", R)}),
    (CAUCHY, {"score": ("sum(x - theta)", W), "mle": ("xbar", F)}),
    (TILTED, {"information": ("n/7", W), "se": ("sqrt(7/n)", F)}),
    (
        LOGIT,
        {
            "loglik": ("sum(y*eta - log(1 + exp(eta)))", R),
            "score": ({"a": "n*(ybar - pbar)", "b": "sum((y[i] - p[i])*x[i])"}, R),
            "hessian": (CURVED, R),
        },
    ),
    (LOGIT, {"loglik": ("sum(y*log(p))", W), "score": ({"b": "sum(y*(1 - p)*x)"}, F)}),
    (MEAN, {"loglik": ("n*log(r) - r*sum(x)", R), "score": ("n/r - sum(x)", W)}),
    (EXPOSURE, {"hessian": ("-sum(y)/b", W), "information": ("sum(t)", F)}),
    (EXPOSURE, {"mle": ("sum(y)/sum(t)", R), "se": ("sqrt(b/sum(t))", R)}),
]


@pytest.mark.parametrize(("model", "lines"), CASES)
def test_verdicts(model, lines):
    report = mle.check(model, **{step: typed for step, (typed, _) in lines.items()})
    assert report.verdicts == {step: verdict for step, (_, verdict) in lines.items()}
    assert repr(report).count("Not yet") == [*report.verdicts.values()].count(W)
    assert report._repr_markdown_().count("Follows") == [*report.verdicts.values()].count(F)


@pytest.mark.parametrize("name", ["bernoulli", "rayleigh", "normal", "gamma", "linear_regression"])
def test_the_librarys_own_derivation_is_right(name):
    model = getattr(models, name)
    steps = mle.derive(model)
    lines = {"likelihood": steps.likelihood.formula, "loglik": steps.loglik.formula}
    lines |= {"score": steps.score, "hessian": steps.hessian, "information": steps.information}
    assert set(mle.check(model, se=steps.se, **lines).verdicts.values()) == {R}


def test_censored_working():
    lines = {"likelihood": "lambda^sum(d)*exp(-lambda*sum(x))", "mle": "sum(d)/sum(x)"}
    assert {*mle.check(models.exponential, censored=True, **lines).verdicts.values()} == {R}
    lines = {"loglik": "sum(d*(log(lambda) - lambda*x))", "mle": "sum(d)/sum(d*x)"}
    assert [*mle.check(models.exponential, censored=True, **lines).verdicts.values()] == [W, F]
    with pytest.raises(ValueError, match="minus the hessian"):
        mle.check(models.exponential, censored=True, se="lambda")


def test_information_can_be_checked_by_integration():
    sigma, n = sp.symbols("sigma n")
    assert is_integral(models.normal, ("sigma", "sigma"), 2 * n / sigma**2)
    assert is_integral(models.normal, ("mu", "sigma"), sp.S.Zero)
    assert is_integral(models.normal, ("sigma",), sigma / sp.sqrt(2 * n))
    assert not is_integral(models.normal, ("sigma",), sigma / sp.sqrt(n))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3))
def test_any_slip_in_the_coefficients_is_carried_through(a, b, c):
    verdicts = mle.check(
        models.exponential,
        loglik=f"{a}*n*log(lambda) - {b}*lambda*sum(x)",
        score=f"{a}*n/lambda - {b}*sum(x)",
        mle=f"{a * c}/({b}*xbar)",
    ).verdicts
    first, second = (R, R) if a == b == 1 else (W, F)
    last = R if a * c == b else F if c == 1 else W
    assert verdicts == {"loglik": first, "score": second, "mle": last}


def test_the_display_names_the_slip_and_keeps_the_answer_back():
    shown = repr(mle.check(models.exponential, score="n/lambda + sum(x)", mle="-1/xbar"))
    assert shown.startswith("The slip is in your score.")
    assert "One term has the wrong sign" in shown and "worked from your score" in shown
    assert "- sum" not in shown and "= 1/xbar" not in shown
    assert "boundary" in repr(mle.check(models.normal_nonnegative_mean, mle="xbar"))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ({}, "Give any of"),
        ({"scor": "n"}, "No step is named scor"),
        ({"score": "n/sigma"}, "In score: Give a dict .* mu and sigma"),
        ({"mle": {"tau": "1"}}, "'tau' is not a parameter"),
        ({"hessian": [["1", "2", "3"], ["4"]]}, "list of rows"),
        ({"loglik": "__import__('os')"}, "In loglik"),
    ],
)
def test_bad_input_names_its_cause(steps, words):
    with pytest.raises(ValueError, match=words):
        mle.check(models.normal, **steps)
