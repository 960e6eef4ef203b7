"""Each pair is equal, or not, by algebra."""

import re

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import mlecourse as mle

R, POSITIVE = "(-oo, oo)", "(0, oo)"
COIN = {"p": "(0, 1)"}, "{0, 1}"
NORMAL = {"mu": R, "sigma": POSITIVE}, R
RATE = {"lambda": POSITIVE}, POSITIVE
COUNTS = {"lambda": POSITIVE}, "{0, 1, ...}"
GEOMETRIC = {"p": "(0, 1)"}, "{1, 2, ...}"
BINOMIAL = {"m": "{1, 2, ...}", "p": "(0, 1)"}, "{0, ..., m}"
GAMMA = {"alpha": POSITIVE, "beta": POSITIVE}, POSITIVE
BETA = {"a": POSITIVE, "b": POSITIVE}, "(0, 1)"
UNIFORM = {"theta": POSITIVE}, "[0, theta]"
TWO_ENDS = {"a": R, "b": R}, "[a, b]"
SLIDING = {"theta": R}, "[theta, theta + 1]"
TANKS = {"N": "{1, 2, ...}"}, "{1, ..., N}"
PARETO = {"alpha": POSITIVE, "m": POSITIVE}, "[m, oo)"
LOGISTIC = {"a": R, "b": R}, {"x": R, "y": "{0, 1}"}
LINE = {"a": R, "b": R}, R
THREE = {"p": "(0, 1)", "q": "(0, 1 - p)"}, "{0, 1, 2}"
SS = "sum((x - xbar)^2)"
SLOPE = f"sum((x - xbar)*y)/{SS}"
LOGIT = "sum(y*(a + b*x) - log(1 + exp(a + b*x)))"
GAMMA_L = "prod(x^(alpha - 1)*exp(-x/beta)/(gamma(alpha)*beta^alpha))"
FENCED = "theta^-n * indicator(xmax <= theta)"

# setting, reference, up_to, right answers, wrong answers
CASES = [
    (RATE, "1/xbar", None, ["n/sum(x)", "1/mean(x)"], ["mean(1/x)", "(n - 1)/sum(x)", "1/xmedian"]),
    (RATE, "prod(x)^(1/n)", None, ["exp(mean(log(x)))"], ["sqrt(xmin*xmax)", "xbar"]),
    (RATE, "log(2)*xbar", None, ["0.6931471805599453*xbar"], ["0.693*xbar", "0.6931*xbar"]),
    (RATE, "min(1/xbar, 5000)", None, ["1/max(xbar, 1/5000)"], ["1/xbar", "min(1/xbar, 6000)"]),
    (RATE, "max(xbar, 1e-7)", None, ["max(10^-7, mean(x))"], ["xbar"]),
    (RATE, "xbar", None, ["abs(xbar)", "sqrt(xbar^2)"], ["xbar*1.0001", "xbar + 1e-6", "0"]),
    (RATE, "exp(-1000 - lambda)", None, ["exp(-1000)/e^lambda"], ["exp(-1001 - lambda)", "0"]),
    (RATE, "exp(900*n + lambda)", None, ["exp(900*n)*exp(lambda)"], ["exp(900*n + 2*lambda)"]),
    (
        RATE,
        "1/lambda",
        None,
        ["(10^30 + 1/lambda)^2/(2*10^30) - 10^30/2 - 1/(2*10^30*lambda^2)"],
        [],
    ),
    (RATE, "lambda", None, ["log(exp(lambda + 1) - 1 + 1) - 1"], ["lambda*indicator(n < 200)"]),
    (
        NORMAL,
        "xbar",
        None,
        ["xmin + mean(x - xmin)", "(Sum(x[i], (i, 1, n - 1)) + x[n])/n"],
        [
            "abs(xbar)",
            "xmedian",
            "x[i]/n",
            "sqrt(-1)*xbar",
            "exp(log(xbar))",
            "xbar*(sum(x) - n*xbar)/(sum(x - xbar))",
        ],
    ),
    (NORMAL, "xmedian", None, ["median(x)"], ["(sum(x) - xmin - xmax)/(n - 2)", "(xmin + xmax)/2"]),
    (NORMAL, "0", None, ["sum(x - xbar)", "sum(x)/3 - n*xbar/3"], ["1e-30", "sum(x - mu)"]),
    (NORMAL, "log(mu^2)", None, ["2*log(abs(mu))"], ["2*log(mu)"]),
    (
        NORMAL,
        "max(xbar, 0)",
        None,
        ["xbar*indicator(xbar > 0)", "xbar*Heaviside(xbar)", "xbar*(xbar > 0)"],
        ["abs(xbar)", "xbar + exp(-300)", "xbar*indicator(xmin > 0)", "max(xbar, 1/1000)"],
    ),
    (NORMAL, "min(max(xbar, -40), 40)", None, ["sign(xbar)*min(abs(xbar), 40)"], ["min(xbar, 40)"]),
    (
        NORMAL,
        f"{SS}/n",
        None,
        [
            "Sum(Sum((x[i] - x[j])^2, (j, 1, n)), (i, 1, n))/(2*n^2)",
            "mean(x^2) - mean(x)^2",
            "Sum(Sum((x[i] - x[j])^2, (j, 1, i)), (i, 1, n))/n^2",
            "sum((x - 10^9)^2)/n - (xbar - 10^9)^2",
            f"(1 - 1/n)*({SS}/(n - 1))",
        ],
        ["mean(abs(x - xbar))^2", "mean((x - xmedian)^2)", "mean((x - mu)^2)"],
    ),
    (NORMAL, "1 - normcdf((1 - xbar)/sigma)", None, ["erfc((1 - xbar)/(sigma*sqrt(2)))/2"], []),
    (
        NORMAL,
        "-sum(abs(x - mu))/sigma - n*log(2*sigma)",
        "constant",
        ["-n*log(sigma) - sum(sqrt((x - mu)^2))/sigma + 10^12*xmax"],
        ["-n*abs(xbar - mu)/sigma - n*log(sigma)", "-sum(abs(x - mu))/sigma + 10^12", "0"],
    ),
    (
        NORMAL,
        "prod(exp(-(x - mu)^2/2))",
        "factor",
        ["exp(-n*(xbar - mu)^2/2)", "exp(n*mu*xbar - n*mu^2/2)"],
        ["xbar*exp(-n*(xbar - mu)^2/2)", "sigma*exp(-n*(xbar - mu)^2/2)", "0", "1"],
    ),
    (NORMAL, "sum(x - mu)/sigma^2", "factor", ["(xbar - mu)/sigma^2"], ["abs(xbar - mu)/sigma^2"]),
    (
        COIN,
        "xbar/(1 - xbar)",
        None,
        ["1/(1/xbar - 1)", "exp(logit(xbar))"],
        ["mean(x/(1 - xbar)^2)"],
    ),
    (COIN, "max(xbar, 1/2)", None, ["1/2 + max(xbar - 0.5, 0)"], ["max(xbar, 1 - xbar)", "xbar"]),
    (COIN, "min(xbar, 0.95)", None, [], ["xbar", "xbar - xmin/20"]),
    (COIN, "xmin", None, ["prod(x)", "floor(xbar)"], ["xmax", "0"]),
    (
        COIN,
        "n*(xbar*log(xbar) + (1 - xbar)*log(1 - xbar))",
        None,
        ["log(xbar^(n*xbar)*(1 - xbar)^(n - n*xbar))"],
        ["n*xbar*log(xbar)"],
    ),
    (
        COIN,
        "prod(p^x*(1 - p)^(1 - x))",
        "factor",
        ["choose(n, n*xbar)*(p/(1 - p))^sum(x)*(1 - p)^n", "prod(x*p + (1 - x)*(1 - p))"],
        ["sum(x)*p^sum(x)*(1 - p)^(n - sum(x))"],
    ),
    (
        COUNTS,
        "prod(exp(-lambda)*lambda^x/factorial(x))",
        None,
        ["exp(n*xbar*log(lambda) - n*lambda - sum(loggamma(x + 1)))"],
        ["exp(-n*lambda)*lambda^sum(x)/factorial(sum(x))"],
    ),
    (COUNTS, "mean(indicator(x == 0))", None, ["1 - mean(min(x, 1))", "mean(0^x)"], ["exp(-xbar)"]),
    (COUNTS, "Piecewise((0, xbar == 0), (1/xbar, True))", None, [], ["1/xbar"]),
    (
        GEOMETRIC,
        "n*log(p) + (sum(x) - n)*log(1 - p)",
        "constant",
        ["n*logit(p) + n*xbar*log(1 - p)"],
        ["n*log(p) + sum(x)*log(1 - p)", "n*log(p) + (sum(x) - n)*log(p - 1)"],
    ),
    (
        BINOMIAL,
        "prod(binomial(m, x))",
        None,
        ["factorial(m)^n/prod(factorial(x)*factorial(m - x))"],
        ["binomial(n*m, sum(x))"],
    ),
    (
        GAMMA,
        GAMMA_L,
        None,
        ["prod(x)^(alpha - 1)*exp(-n*xbar/beta)/(gamma(alpha)^n*beta^(n*alpha))"],
        ["prod(x)^(alpha - 1)*exp(-n*xbar/beta)/(gamma(n*alpha)*beta^(n*alpha))"],
    ),
    (
        GAMMA,
        "n*trigamma(alpha)",
        None,
        ["n*polygamma(1, alpha + 1) + n/alpha^2", "n*zeta(2, alpha)"],
        ["n*digamma(alpha)", "n/alpha + n/(2*alpha^2) + n/(6*alpha^3)"],
    ),
    (
        GAMMA,
        "sum(log(alpha/beta) + (alpha - 1)*log(x/beta) - (x/beta)^alpha)",
        "constant",
        ["n*log(alpha) - n*alpha*log(beta) + alpha*sum(log(x)) - sum(x^alpha)/beta^alpha"],
        ["n*log(alpha) - n*alpha*log(beta) + alpha*sum(log(x)) - (sum(x)/beta)^alpha"],
    ),
    (BETA, "-n*log(beta(a, b))", None, ["n*(loggamma(a + b) - loggamma(a) - loggamma(b))"], []),
    (BETA, "-n/sum(log(x))", None, ["1/mean(log(1/x))", "-n/log(prod(x))"], ["-1/log(xbar)"]),
    (UNIFORM, "theta^-n", None, [FENCED, "prod(indicator(0 <= x <= theta)/theta)"], ["1/theta"]),
    (
        UNIFORM,
        FENCED,
        None,
        ["prod(indicator(x < theta))/theta^n"],
        ["theta^-n", "theta^-n*indicator(xmin <= theta)", "theta^-n*indicator(xbar <= theta)"],
    ),
    (UNIFORM, FENCED, "factor", [f"2*{FENCED}"], ["theta^-n"]),
    (
        UNIFORM,
        "-n*log(theta)",
        "constant",
        ["n*log(xmax/theta)", f"log({FENCED})"],
        ["-log(theta)"],
    ),
    (TWO_ENDS, "-n*log(b - a)", None, ["log((b - a)^-n)", "-n*log(abs(a - b))"], ["-n*log(b)"]),
    (
        TWO_ENDS,
        "xmax - xmin",
        None,
        ["abs(xmin - xmax)"],
        ["abs(x[n] - x[1])", "abs(xmax) - abs(xmin)"],
    ),
    (SLIDING, "(xmin + xmax - 1)/2", None, ["xmin - (1 - xmax + xmin)/2"], ["xbar - 1/2"]),
    (
        TANKS,
        "indicator(xmax <= N)/N^n",
        None,
        ["indicator(xmax < N + 1)/N^n"],
        ["indicator(xmax < N)/N^n"],
    ),
    (PARETO, "n/sum(log(x/xmin))", None, ["1/(mean(log(x)) - log(xmin))"], ["n/sum(log(x/m))"]),
    (
        LOGISTIC,
        LOGIT,
        None,
        [
            "sum(y*log(expit(a + b*x)) + (1 - y)*log(1 - expit(a + b*x)))",
            "-sum(log(1 + exp((1 - 2*y)*(a + b*x))))",
        ],
        ["sum(y*log(expit(a + b*x)))"],
    ),
    (
        LOGISTIC,
        "sum(y*log(1 - exp(-exp(a + b*x))) - (1 - y)*exp(a + b*x))",
        "constant",
        ["sum(y*log(exp(exp(a + b*x)) - 1) - exp(a + b*x))"],
        [LOGIT],
    ),
    (
        LOGISTIC,
        "sum(x^2*exp(a + b*x)/(1 + exp(a + b*x))^2)",
        None,
        ["sum(x^2*expit(a + b*x)*(1 - expit(a + b*x)))", "sum(x^2*(1 - tanh((a + b*x)/2)^2))/4"],
        ["sum(abs(x)*expit(a + b*x)*(1 - expit(a + b*x)))"],
    ),
    (
        LINE,
        SLOPE,
        None,
        ["(mean(x*y) - xbar*ybar)/(mean(x^2) - xbar^2)"],
        [f"abs({SLOPE})", "ybar/xbar"],
    ),
    (
        COUNTS,
        "sum(log(factorial(x)))",
        None,
        ["sum(Sum(log(j), (j, 1, x[i])))"],
        ["sum(Sum(j, (j, 2, x[i])))"],
    ),
    (LINE, "Sum(t[i]*w[i], (i, 1, n))/n", None, ["mean(t*w)"], ["tbar*wbar", "xbar"]),
    (
        ({"mu": "(-pi, pi]"}, "(-pi, pi]"),
        "atan2(sum(sin(x)), sum(cos(x)))",
        None,
        ["atan2(mean(sin(x)), mean(cos(x)))"],
        ["atan(sum(sin(x))/sum(cos(x)))", "xbar", "1/0"],
    ),
    (COUNTS, "exp(-1/xbar)", None, ["exp(n/sum(-x))"], []),
    (THREE, "n*log(1 - p - q)", None, ["n*log(abs(p + q - 1))"], ["n*log((1 - p)*(1 - q))"]),
]
PAIRS = [
    pytest.param(answer, reference, *setting, up_to, label, id=f"{answer} vs {reference}")
    for setting, reference, up_to, right, wrong in CASES
    for label, answers in [(True, [reference, *right]), (False, wrong)]
    for answer in answers
]


@pytest.mark.parametrize("answer, reference, params, support, up_to, label", PAIRS)
def test_right_forms_pass_and_wrong_ones_fail(answer, reference, params, support, up_to, label):
    assert bool(mle.equivalent(answer, reference, params, support, up_to)) is label


def test_sympy_objects_match_by_name_whatever_they_assume():
    n, i, rate = sp.Symbol("n"), sp.Idx("i"), sp.Symbol("lambda", negative=True)
    x = sp.IndexedBase("x")
    score = n / rate - sp.Sum(x[i], (i, 1, n))
    assert mle.equivalent(score, "n*(1/lambda - xbar)", *RATE)
    assert mle.equivalent("n*(1/lambda - xbar)", score, *RATE)
    assert not mle.equivalent(-score, score, *RATE)
    assert mle.equivalent(sp.E * sp.Symbol("E"), "exp(1)*E", {"E": R})
    assert mle.equivalent(sp.Symbol("xbar") * (1 / 3) - sp.Sum(x[i], (i, 1, n)) / (3 * n), 0, *RATE)
    j = sp.Dummy("j")
    assert mle.equivalent(sp.Sum(x[i] * x[j], (j, 1, n), (i, 1, n)), "sum(x)^2", *RATE)


@pytest.mark.parametrize(
    ("reference", "answer"),
    [("Σy_i/Σt_i", "ybar/tbar"), ("n log[1 + t̄^2]", "n*log(1 + mean(t)^2)"), ("Σxy", "sum(y*x)")],
)
def test_a_reference_names_its_columns_in_any_notation(reference, answer):
    assert mle.equivalent(answer, reference, *RATE)


def test_the_sample_in_the_reason_really_shows_the_difference():
    reason = mle.equivalent("xbar", "max(xbar, 0)", {"mu": "[0, oo)"}).reason
    first, second = map(float, reason.partition("(")[2].partition(")")[0].split(","))
    assert first + second < 0
    assert f"gives {(first + second) / 2:g}, but the right one gives 0." in reason


@pytest.mark.parametrize(
    "answer",
    [
        "sqrt(xbar)^2",
        "sqrt(xbar)*sqrt(xbar)",
        "2*xbar^1.5/sqrt(xbar)/2",
        "xbar + log(xbar) - log(xbar)",
    ],
)
def test_a_root_or_logarithm_that_cancels_still_needs_a_positive_number(answer):
    assert mle.equivalent(answer, "xbar", *RATE)
    assert not mle.equivalent(answer, "xbar", *NORMAL)


@pytest.mark.parametrize("function", ["gamma", "Γ", "normcdf"])
def test_a_nest_of_special_functions_is_refused(function):
    with pytest.raises(ValueError, match="nested too deep"):
        mle.equivalent(f"{function}(" * 10 + "xbar" + ")" * 10, "xbar", *RATE)


def test_a_formula_cannot_hide_behind_zero_over_zero_where_it_is_wrong():
    answer = "2*xbar*max(xbar, 0)/max(2*xbar, 0)"
    assert mle.equivalent(answer, "max(xbar, 0)", *RATE)
    assert not mle.equivalent(answer, "max(xbar, 0)", *NORMAL)


def test_a_reference_that_is_never_defined_is_an_error():
    with pytest.raises(ValueError, match="undefined on every sample"):
        mle.equivalent("1", "log(p - 2)", *COIN)


TERMS = st.recursive(
    st.sampled_from(["xbar", "xmax", "mu", "sigma", "n", "2", "sum(x^2)"]),
    lambda term: st.builds("({} {} {})".format, term, st.sampled_from("+-*"), term),
    max_leaves=6,
)


@given(TERMS)
def test_expanding_changes_nothing_and_one_part_in_ten_thousand_does(formula):
    reference = f"{formula}^2 + 1"
    expanded = sp.expand(mle.equivalent(reference, reference, *NORMAL).answer)
    assert mle.equivalent(expanded, reference, *NORMAL)
    assert not mle.equivalent(expanded * 1.0001, reference, *NORMAL)


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("max(abs(x))", "max(-xmin, xmax)", True),
        ("max(abs(x[i]))", "max(-xmin, xmax)", True),
        ("max(abs(x))", "xmax", False),
        ("min(x - mean(x))", "xmin - xbar", True),
        ("median(2*x)", "2*xmedian", True),
        ("median(x^2)", "xmedian^2", False),
        ("sum(x / max(exp(x)))", "n*xbar*exp(-xmax)", True),
    ],
)
def test_order_statistics_of_a_formula(answer, reference, right):
    outcome = mle.equivalent(answer, reference, {"theta": "(0, oo)"})
    assert bool(outcome) == right and "Read as" in outcome._repr_markdown_()


@given(st.integers(2, 9), st.integers(1, 9), st.sampled_from(["(-oo, oo)", "(0, oo)", "(0, t)"]))
def test_a_counterexample_is_in_easy_numbers_and_true(a, b, support):
    answer, right = f"sum(x^2)/{a} + t", f"n*xbar^2 + {b}*t"
    reason = mle.equivalent(answer, right, {"t": "(0, oo)"}, support).reason
    said = r"With n = 2, x = \((.+), (.+)\) and t = (.+), your .* gives (.+), but .* gives (.+)\."
    u, v, t, mine, theirs = map(float, re.fullmatch(said, reason).groups())
    assert all(number == float(f"{number:.1g}") for number in (u, v, t))
    assert mine == pytest.approx((u * u + v * v) / a + t, rel=1e-3) != theirs
    assert theirs == pytest.approx((u + v) ** 2 / 2 + b * t, rel=1e-3)


def test_a_counterexample_up_to_a_constant_changes_one_parameter():
    params = {"a": "(0, oo)", "b": "(0, oo)"}
    outcome = mle.equivalent("a^2 + b", "a + b", params, up_to="constant")
    said = r"With b = \d, your formula at a = (\d), minus your formula at a = (\d), gives (.+), but"
    after, before, change = map(float, re.match(said, outcome.reason).groups())
    assert change == after**2 - before**2 != after - before


def test_a_counterexample_shows_no_rounding_noise():
    score = "n/p - (sum(x) - n)/(1 - p)"
    outcome = mle.equivalent("n/p - (sum(x) - 1)/(1 - p)", score, {"p": "(0, 1)"}, "{1, 2, ...}")
    assert not outcome and "e-" not in outcome.reason
