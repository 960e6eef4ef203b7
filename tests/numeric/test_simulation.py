"""Sampling, many fits at once, and the bootstrap, against exact distributions and single fits."""

import numpy as np
import pytest
from scipy import stats

import mlecourse as mle
from mlecourse import models

R, POSITIVE = "(-oo, oo)", "(0, oo)"
LINE = mle.Model(
    "exp(-(y - a - b*t)**2/(2*s**2))/(s*sqrt(2*pi))", {"a": R, "b": R, "s": POSITIVE}, R, "y", ["t"]
)


@pytest.mark.parametrize(
    ("model", "values", "exact"),
    [
        (models.normal, [1e9, 2], stats.norm(1e9, 2)),
        (models.gamma, [0.3, 1e-9], stats.gamma(0.3, 0, 1e-9)),
        (models.beta, [0.5, 0.5], stats.beta(0.5, 0.5)),
        (models.cauchy, [3, 2], stats.cauchy(3, 2)),
        (models.uniform, [7], stats.uniform(0, 7)),
        (models.poisson, [4200], stats.poisson(4200)),
    ],
)
def test_draws_are_quantiles_of_uniform_numbers(model, values, exact):
    x = mle.sample(model, dict(zip(model.params, values, strict=True)), (40, 50), seed=1)
    u = np.random.default_rng(1).random((40, 50))
    assert exact.cdf(x) == pytest.approx(exact.cdf(exact.ppf(u)), abs=2e-5)


def test_draws_follow_their_covariates():
    t = np.linspace(0, 1000, 300)
    y = mle.sample(LINE, {"a": 5, "b": 3, "s": 2}, 300, seed=1, covariates={"t": t})
    u = np.random.default_rng(1).random(300)
    assert stats.norm.cdf(y, 5 + 3 * t, 2) == pytest.approx(u, abs=1e-4)


@pytest.mark.parametrize("name", ["weibull", "negative_binomial", "laplace", "pareto"])
def test_fit_many_is_fit_on_each_row(name):
    model = getattr(models, name)
    samples = mle.sample(model, dict.fromkeys(model.params, 3), (25, 10), seed=2)
    many, first = mle.fit_many(model, samples), next(iter(model.params))
    for row, x in enumerate(samples):
        try:
            fit = mle.fit(model, x)
        except mle.NoMLE:
            assert np.isnan(many.estimates[first][row])
            continue
        for found, single in (many.estimates, fit.estimates), (many.se, fit.se):
            assert {k: v[row] for k, v in found.items()} == pytest.approx(single, 1e-4, nan_ok=True)


def test_fit_many_finds_each_highest_mode():
    samples = 3 * np.random.default_rng(0).standard_cauchy((300, 7))
    many = mle.fit_many(mle.Model("1/(pi*(1 + (x - t)**2))", {"t": R}), samples)
    rivals = stats.cauchy.logpdf(samples[:, None], samples[:, :, None]).sum(axis=2).max(axis=1)
    assert np.all(many.loglik >= rivals)


def test_fit_many_with_rows_on_very_different_scales():
    samples = np.random.default_rng(0).exponential(size=(19, 30)) * np.logspace(-9, 9, 19)[:, None]
    rates = mle.fit_many(models.exponential, samples).estimates["lambda"]
    assert rates * samples.mean(axis=1) == pytest.approx(np.ones(19))


def test_coverage_for_ten_tosses():
    tosses = mle.simulate(models.bernoulli, {"p": 0.7}, 10, 20_000, seed=1)
    assert tosses.coverage("p") == pytest.approx(0.840, abs=0.008)
    assert tosses.mse["p"] == pytest.approx(0.021, rel=0.03)
    assert tosses.asymptotic_se["p"] == pytest.approx(0.021**0.5)
    assert tosses.estimates["p"] == pytest.approx(tosses.samples.mean(axis=1))


@pytest.mark.parametrize("method", ["wald", "profile", "score"])
def test_coverage_counts_the_intervals(method):
    found = mle.simulate(models.gamma, {"alpha": 2, "beta": 3}, 15, 60, seed=1)
    low, high = found.intervals("alpha", method, 0.8)
    assert found.coverage("alpha", method, 0.8) == np.mean((low <= 2) & (high >= 2))
    single = mle.fit(models.gamma, found.samples[7]).interval("alpha", method, 0.8)
    assert (low[7], high[7]) == pytest.approx(single, 1e-5)


def test_samples_without_an_mle_are_counted():
    model = mle.Model("p**x * (1 - p)**(1 - x)", {"p": "(0, 1)"}, "{0, 1}")
    found = mle.simulate(model, {"p": 0.7}, 4, 500, seed=1)
    assert found.no_mle == np.sum(np.ptp(found.samples, axis=1) == 0)
    assert f"{found.no_mle} of the 500 samples have no MLE" in repr(found)


def test_uniform_maximum_is_biased():
    found = mle.simulate(models.uniform, {"theta": 6}, 5, 20_000, seed=1)
    assert found.bias["theta"] == pytest.approx(-1, abs=0.02)
    assert np.array_equal(found.estimates["theta"], found.samples.max(axis=1))


def test_bootstraps_match_the_model_and_the_sandwich():
    rng = np.random.default_rng(0)
    t = rng.normal(size=300)
    fit = mle.fit(LINE, {"t": t, "y": t + t * rng.normal(size=300)})
    assert mle.bootstrap(fit, 600, seed=1).se["b"] == pytest.approx(fit.se["b"], 0.1)
    plain = mle.bootstrap(fit, 600, seed=1, kind="plain")
    assert plain.se["b"] == pytest.approx(fit.standard_errors("sandwich")["b"], 0.1)
    assert plain.interval("b") == pytest.approx(np.quantile(plain.estimates["b"], [0.025, 0.975]))


def test_plain_bootstrap_keeps_each_value_with_its_censoring():
    x, censored = np.arange(1.0, 21), np.arange(20) % 3 == 0
    found = mle.bootstrap(mle.fit(models.exponential, x, censored), 30, seed=4, kind="plain")
    rows = np.random.default_rng(4).integers(20, size=(30, 20))
    assert found.estimates["lambda"] == pytest.approx((~censored[rows]).sum(1) / x[rows].sum(1))


def test_only_a_large_job_shows_progress_and_it_shows_no_times(capsys):
    mle.simulate(models.exponential, {"lambda": 1}, 2, 1000, seed=1)
    assert capsys.readouterr().out == ""
    mle.simulate(models.exponential, {"lambda": 1}, 2, 700_000, seed=1)
    shown = capsys.readouterr().out
    assert shown.rstrip().endswith("700,000 of 700,000 samples") and ":" not in shown


def test_a_simulated_mixture_keeps_its_labels():
    density = "(w*exp(-(x - a)**2/2) + (1 - w)*exp(-(x - b)**2/2))/sqrt(2*pi)"
    model = mle.Model(density, {"w": "(0, 1)", "a": R, "b": R})
    found = mle.simulate(model, {"w": 0.4, "a": 4, "b": 0}, 60, 50, seed=1)
    assert np.all(found.estimates["a"] > found.estimates["b"])


def test_plain_bootstrap_of_a_median_regression():
    rng = np.random.default_rng(0)
    t = rng.normal(size=21)
    y = t + rng.laplace(size=21)
    model = mle.Model(
        "exp(-Abs(y - a - b*t)/s)/(2*s)", {"a": R, "b": R, "s": POSITIVE}, R, "y", ["t"]
    )
    found = mle.bootstrap(mle.fit(model, {"t": t, "y": y}), 4, seed=2, kind="plain")
    resamples = np.random.default_rng(2).integers(21, size=(4, 21))
    assert found.loglik == pytest.approx(
        [mle.fit(model, {"t": t[r], "y": y[r]}).loglik for r in resamples]
    )


@pytest.mark.parametrize("mean", [2, 30, 5000])
def test_counts_are_tallied_rightly_however_widely_they_spread(mean):
    samples = np.random.default_rng(mean).poisson(mean, (60, 25))
    fits = mle.fit_many(mle.models.poisson, samples)
    means = samples.mean(axis=1)
    assert fits.estimates["lambda"] == pytest.approx(means)
    assert fits.loglik == pytest.approx(stats.poisson.logpmf(samples, means[:, None]).sum(axis=1))
