"""Profile intervals that run towards a limiting family or start on an edge, against SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import mlecourse as mle

R, POSITIVE, CUT = "(-oo, oo)", "(0, oo)", stats.chi2.ppf(0.95, 1)
STUDENT = "gamma((v+1)/2) / (gamma(v/2)*sqrt(v*pi)*s) * (1 + ((x - m)/s)**2/v)**(-(v+1)/2)"
GEV = "(1 + k*(x - m)/s)**(-1/k - 1) * exp(-(1 + k*(x - m)/s)**(-1/k)) / s"


def ratio(fit, logpdf, low, high):
    """2(ℓ̂ - ℓ), with the one argument of `logpdf` maximised out."""
    found = optimize.minimize_scalar(lambda t: -logpdf(t).sum(), bounds=(low, high))
    return 2 * (fit.loglik + found.fun)


def test_a_plateau_in_another_parameter_is_not_the_profile():
    x = np.array([0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 6, 7, 2, 3, 1, 5])
    density = "gamma(x + r)/(gamma(r)*factorial(x)) * (r/(r + m))**r * (m/(r + m))**x"
    fit = mle.fit(mle.Model(density, {"m": POSITIVE, "r": POSITIVE}, "{0, 1, ...}"), x)
    for m in fit.interval("m"):
        found = ratio(fit, lambda q, m=m: stats.nbinom.logpmf(x, 1 / q, 1 / (1 + m * q)), 1e-7, 2)
        assert found == pytest.approx(CUT, abs=1e-3)


def test_student_t_beside_its_normal_limit():
    x = stats.t.ppf((np.arange(25) + 0.5) / 25, 4.5)
    fit = mle.fit(mle.Model(STUDENT, {"m": R, "s": POSITIVE, "v": "[1, oo)"}), x)
    assert fit.interval("v")[1] == np.inf
    scales = np.linspace(1.5, 2.5, 40)
    limit = stats.norm.logpdf(x, 0, scales[:, None]).sum(axis=1)
    assert fit.profile({"s": scales}).loglik == pytest.approx(limit, abs=2e-4)


def test_extreme_values_beside_their_gumbel_limit():
    x = stats.genextreme.ppf((np.arange(25) + 0.5) / 25, -0.04, 10, 2)
    fit = mle.fit(mle.Model(GEV, {"m": R, "s": POSITIVE, "k": "(0, 1)"}, "(m - s/k, oo)"), x)
    m = fit.interval("m")[1]
    assert ratio(fit, lambda s: stats.gumbel_r.logpdf(x, m, s), 1, 4) == pytest.approx(CUT, 1e-3)


def test_a_limit_that_fits_well_leaves_the_intervals_unbounded():
    x = stats.weibull_min.ppf((np.arange(25) + 0.5) / 25, 6, 50, 10)
    density = "k/s * ((x - c)/s)**(k - 1) * exp(-((x - c)/s)**k)"
    fit = mle.fit(mle.Model(density, {"k": "[1, oo)", "s": POSITIVE, "c": R}, "[c, oo)"), x)
    assert 2 * (fit.loglik - stats.gumbel_l.logpdf(x, *stats.gumbel_l.fit(x)).sum()) < CUT
    assert fit.interval("k")[1] == fit.interval("s")[1] == np.inf


def test_a_slowly_falling_profile_has_its_end_far_out():
    x, censored = np.array([3, 5, 8, 10, 12, 2000]), np.array([1, 0, 0, 1, 1, 1], bool)
    density = "k/s * (x/s)**(k - 1) * exp(-(x/s)**k)"
    fit = mle.fit(mle.Model(density, {"k": POSITIVE, "s": POSITIVE}, POSITIVE), x, censored)
    s = fit.interval("s")[1]
    found = ratio(fit, lambda k: ~censored * np.log(k / x * (x / s) ** k) - (x / s) ** k, 1e-3, 2)
    assert found == pytest.approx(CUT, 1e-3)


def test_an_edge_where_the_score_is_always_zero():
    x = stats.weibull_min.ppf((np.arange(25) + 0.5) / 25, 1.8)
    density = "x/s**2 * exp(-(x**2 + v**2)/(2*s**2)) * besseli(0, x*v/s**2)"
    fit = mle.fit(mle.Model(density, {"v": "[0, oo)", "s": POSITIVE}, POSITIVE), x)
    assert fit.estimates == pytest.approx({"v": 0, "s": np.sqrt(np.mean(x**2) / 2)})
    s = fit.interval("s")[0]
    assert ratio(fit, lambda v: stats.rice.logpdf(x, v / s, 0, s), 0, 2) == pytest.approx(CUT, 1e-3)


def test_erfc_of_a_negative_keeps_its_tail():
    x = np.array([0.2, 0.5, 1, 1.5, 3])
    density = "exp(-(x - m)**2/2) / sqrt(2*pi) * 2/erfc(-m/sqrt(2))"
    fit = mle.fit(mle.Model(density, {"m": R}, POSITIVE), x)
    exact = np.sum(stats.norm.logpdf(x, -20) - special.log_ndtr(-20))
    assert fit.loglik_at({"m": -20}) == pytest.approx(exact)


@pytest.mark.parametrize("df", [3.35, 3.5, 3.75])
def test_rounding_at_huge_degrees_of_freedom_does_not_beat_the_peak(df):
    x = stats.t.ppf((np.arange(25) + 0.5) / 25, df)
    fit = mle.fit(mle.Model(STUDENT, {"m": R, "s": POSITIVE, "v": "[1, oo)"}), x)
    v, m, s = stats.t.fit(x)
    assert fit.estimates == pytest.approx({"m": m, "s": s, "v": v}, abs=0.01)


def test_a_level_profile_still_ends_at_a_wall():
    model = mle.Model("1/2", {"a": R, "b": R}, "[a + b*t - 1, a + b*t + 1]", covariates=["t"])
    fit = mle.fit(model, {"x": [0.1, -0.2, 1.3, 0.8], "t": [0, 0, 1, 1]})
    assert fit.interval("a") == pytest.approx((-0.9, 0.8), abs=1e-3)
