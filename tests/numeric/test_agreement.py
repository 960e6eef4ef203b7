"""Tests, intervals and fits agree, whatever the model and however it is written."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import mlecourse as mle
from mlecourse import models

R, POSITIVE, COUNTS = "(-oo, oo)", "(0, oo)", "{0, 1, ...}"
Z = "(1 + k*(x - m)/s)"
# density, parameters, support, true values and sample size
AWKWARD = {
    "dispersion": (
        "gamma(x + 1/a) / (gamma(1/a) * factorial(x)) * (1 + a*m)^(-1/a) * (a*m/(1 + a*m))^x",
        {"m": POSITIVE, "a": "[0, oo)"},
        COUNTS,
        [5, 0.1],
        60,
    ),
    "extremes": (
        f"Piecewise(({Z}^(-1/k - 1) * exp(-{Z}^(-1/k)) / s, {Z} > 0), (0, True))",
        {"m": R, "s": POSITIVE, "k": "(-1, 1)"},
        R,
        [10, 2, 0],
        80,
    ),
    "direction": (
        "exp(c*cos(x - m)) / (2*pi*besseli(0, c))",
        {"m": "(-pi, pi]", "c": POSITIVE},
        "(-pi, pi]",
        [3.1, 2],
        25,
    ),
    "two peaks": ("1/(pi*(1 + (x - t)^2))", {"t": R}, R, [0], 3),
    "either sign": ("exp(-(x - t)^2/(2*t^2)) / sqrt(2*pi*t^2)", {"t": R}, R, [1], 2),
    "threshold": (
        "exp(-(log(x - c) - m)^2 / (2*s^2)) / ((x - c)*s*sqrt(2*pi))",
        {"c": R, "m": R, "s": POSITIVE},
        "(c, oo)",
        [5, 1, 0.5],
        50,
    ),
}
SMOOTH = [n for n in dir(models) if not getattr(models, n).moving and "regression" not in n]


@cache
def problem(name):
    if name in AWKWARD:
        density, params, support, values, n = AWKWARD[name]
        return mle.Model(density, params, support), dict(zip(params, values, strict=True)), n
    model = getattr(models, name)
    return model, {k: model.examples[0][k] for k in model.params}, 60


def fits(name, count):
    """The fits of the first few seeded samples that have an MLE."""
    model, values, n = problem(name)
    samples = mle.sample(model, values, (4 * count, n), seed=3)
    return [
        mle.fit(model, x) for x in samples[np.isfinite(mle.fit_many(model, samples).loglik)][:count]
    ]


@pytest.mark.parametrize("name", [*SMOOTH, *AWKWARD])
def test_the_p_value_at_the_end_of_each_piece_is_the_level(name):
    found = [
        fit.test({parameter: end}).p_value
        for fit in fits(name, 2)
        for parameter, allowed in fit.model.params.items()
        for end in np.ravel(fit.interval(parameter).pieces)
        if end not in allowed.ends() and end != fit.data["x"].min()
    ]
    assert found and found == pytest.approx([0.05] * len(found), abs=1e-5)


@pytest.mark.parametrize(
    "name", [*SMOOTH[::2], "pareto", "student_t", "two peaks", "either sign", "direction"]
)
def test_fit_many_is_fit(name):
    model, values, n = problem(name)
    samples, first = mle.sample(model, values, (8, n), seed=5), next(iter(model.params))
    many = mle.fit_many(model, samples)
    ends = np.column_stack(many.intervals(first, "profile"))
    for x, loglik, interval in zip(samples, many.loglik, ends, strict=True):
        if np.isnan(loglik):
            with pytest.raises(mle.NoMLE):
                mle.fit(model, x)
        else:
            fit = mle.fit(model, x)
            assert loglik == pytest.approx(fit.loglik, abs=1e-5)
            assert interval == pytest.approx(fit.interval(first), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unit", [1e-7, 1, 1e8])
def test_another_parameterisation_and_unit_give_the_same_inference(seed, unit):
    x = np.random.default_rng(seed).gamma(2, 3, 12)
    by_mean = "(a/exp(g))^a * x^(a - 1) * exp(-a*x/exp(g)) / gamma(a)"
    one = mle.fit(models.gamma, x).transform("alpha * beta")
    other = mle.fit(mle.Model(by_mean, {"g": R, "a": POSITIVE}, POSITIVE), unit * x)
    assert np.exp(other.interval("g")) / unit == pytest.approx(one.interval(), rel=1e-6)
    for mean in 2, 40:
        statistic = other.test({"g": np.log(unit * mean)}).statistic
        assert statistic == pytest.approx(one.test(mean).statistic, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "parameter"), [("weibull", "k"), ("cauchy", "mu"), ("direction", "m")]
)
def test_p_values_are_uniform_under_a_regular_null(name, parameter):
    null = {parameter: problem(name)[1][parameter]}
    p_values = [fit.test(null).p_value for fit in fits(name, 150)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.005


def test_on_an_edge_half_the_p_values_are_one_and_the_rest_uniform_below_a_half():
    model = problem("dispersion")[0]
    samples = mle.sample(model, {"m": 4, "a": 0}, (80, 300), seed=1)
    p_values = np.array([mle.fit(model, x).test({"a": 0}).p_value for x in samples])
    assert stats.binomtest(int(np.sum(p_values == 1)), 80).pvalue > 0.005
    assert stats.kstest(2 * p_values[p_values < 1], "uniform").pvalue > 0.005


@pytest.mark.parametrize("a", [0, 1e-14, 1e-9, 1e-5])
def test_the_likelihood_runs_smoothly_into_its_limit(a):
    """NB2's log-density is the Poisson's plus a((x - m)² - x)/2, to first order in a."""
    x = np.array([0, 1, 2, 2, 3, 5, 9, 14])
    fit, slope = mle.fit(problem("dispersion")[0], x), np.sum((x - 4) ** 2 - x) / 2
    limit = stats.poisson.logpmf(x, 4).sum()
    assert fit.loglik_at({"m": 4, "a": a}) == pytest.approx(limit + a * slope, abs=1e-7)
    assert fit.score_at({"m": 4, "a": a})["a"] == pytest.approx(slope, rel=1e-3)


def test_one_tested_value_of_two_on_an_edge_gives_a_mixture():
    x = np.random.default_rng(2).normal(0.4, 1.2, 30)
    model = mle.Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", {"m": "[0, oo)", "s": POSITIVE})
    test = mle.fit(model, x).test({"m": 0, "s": 1})
    ratio = 2 * (stats.norm.logpdf(x, x.mean(), x.std()) - stats.norm.logpdf(x)).sum()
    assert test.p_value == pytest.approx(stats.chi2.sf(ratio, [1, 2]).mean())


def test_a_set_in_pieces_shows_them():
    """1/mu, where mu's interval (xbar ± 1.96/2) holds 0."""
    model = mle.Model("exp(-(x - mu)^2/2)/sqrt(2*pi)", {"mu": R})
    found = mle.fit(model, [0, 1, -1, 2]).transform("1/mu").interval()
    low, high = 0.5 + np.array([-1, 1]) * stats.norm.ppf(0.975) / 2
    assert tuple(found) == (-np.inf, np.inf) and "2 pieces" in repr(found)
    assert np.ravel(found.pieces) == pytest.approx([-np.inf, 1 / low, 1 / high, np.inf])


def test_a_change_point_interval_holds_every_accepted_split():
    t, y = np.arange(1.0, 41), np.random.default_rng(5).normal(size=40) + (np.arange(40) >= 20)
    density = "exp(-(y - d*indicator(t > c))^2/2)/sqrt(2*pi)"
    model = mle.Model(density, {"d": R, "c": "[3, 37]"}, variable="y", covariates=["t"])
    splits = np.arange(3, 38)
    gains = np.array([y[k:].sum() ** 2 / (40 - k) for k in splits])
    inside = splits[gains > gains.max() - stats.chi2.ppf(0.95, 1)]
    assert np.diff(inside).max() > 1
    expected = inside.min(), min(inside.max() + 1, 37)
    assert mle.fit(model, {"t": t, "y": y}).interval("c") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("support", ["(c, oo)", "[c, oo)"])
def test_a_moving_end_counts_as_closed(support):
    fit = mle.fit(mle.Model("exp(-(x - c)/s)/s", {"c": R, "s": POSITIVE}, support), [3, 4, 11])
    assert fit.estimates == pytest.approx({"c": 3, "s": 3})


def test_a_ridge_is_no_unique_mle():
    with pytest.raises(mle.NoUniqueMLE, match="no unique MLE.*a and b"):
        mle.fit(mle.Model("a*b*exp(-a*b*x)", {"a": POSITIVE, "b": POSITIVE}, POSITIVE), [1, 2])
