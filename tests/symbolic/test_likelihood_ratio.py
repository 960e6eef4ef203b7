"""Likelihood ratio statistics, against SciPy's tests and densities."""

import numpy as np
import pytest
from scipy import stats

import mlecourse as mle
from mlecourse.formula.evaluating import compute

M = mle.models
X = np.array([1.8, 2.4, 1.3, 5.2, 3.1, 4.0])
Y = np.array([0.3, 2.9, 1.1, 4.2, 4.1, 2.0])


def value(formula, **values):
    return compute(formula, {"n": 6, "x": X, **values}).item()


def test_a_normal_mean_gives_the_t_test():
    found = mle.likelihood_ratio(M.normal, {"mu": "mu0"})
    t = stats.ttest_1samp(X, 1.5).statistic
    assert value(found.statistic, mu0=1.5) == pytest.approx(6 * np.log(1 + t**2 / 5))
    assert value(found.summary, mu0=1.5) == pytest.approx(t**2 / 5)
    assert value(found.restricted["sigma"], mu0=1.5) == pytest.approx(
        np.mean((X - 1.5) ** 2) ** 0.5
    )
    assert found.df == 1 and "T >= c" in repr(found)


def test_two_parameters_at_once():
    found = mle.likelihood_ratio(M.normal, {"mu": 2, "sigma": 0.5})
    gap = stats.norm.logpdf(X, X.mean(), X.std()) - stats.norm.logpdf(X, 2, 0.5)
    assert value(found.statistic) == pytest.approx(2 * gap.sum())
    assert found.df == 2 and "5.99" in repr(found)


def test_a_slope():
    found = mle.likelihood_ratio(M.linear_regression, {"beta": 0})
    assert value(found.statistic, y=Y) == pytest.approx(
        -6 * np.log(1 - stats.pearsonr(X, Y)[0] ** 2)
    )


def test_one_parameter_set_equal_to_another():
    found = mle.likelihood_ratio(M.linear_regression, {"alpha": "beta"})
    residuals = [np.linalg.lstsq(np.column_stack(c), Y)[1][0] for c in ([1 + X], [X**0, X])]
    assert value(found.statistic, y=Y) == pytest.approx(6 * np.log(residuals[0] / residuals[1]))


def test_a_rate_is_rejected_on_both_sides():
    found = mle.likelihood_ratio(M.exponential, {"lambda": "λ0"})
    gap = stats.expon.logpdf(X, scale=X.mean()) - stats.expon.logpdf(X, scale=0.5)
    assert value(found.statistic, lambda0=2) == pytest.approx(2 * gap.sum())
    assert "xbar <= c_1  or  xbar >= c_2" in repr(found)


def test_a_moving_support_can_rule_the_null_out():
    found = mle.likelihood_ratio(M.pareto, {"nu": "nu0"})
    tops = [stats.pareto.logpdf(X, 1 / np.log(X / nu).mean(), scale=nu).sum() for nu in (1.3, 1.1)]
    assert value(found.statistic, nu0=1.1) == pytest.approx(2 * (tops[0] - tops[1]))
    assert value(found.statistic, nu0=1.4) == np.inf
    assert found.df is None


def test_a_null_on_the_edge_has_no_chi_squared():
    found = mle.likelihood_ratio(M.normal_nonnegative_mean, {"mu": 0})
    assert value(found.statistic) == pytest.approx(6 * X.mean() ** 2)
    assert value(found.statistic, x=-X) == 0
    assert found.df is None and "end of its range" in " ".join(repr(found).split())


def test_no_closed_form_still_shows_the_restricted_estimate():
    found = mle.likelihood_ratio(M.gamma, {"alpha": 2})
    assert found.statistic is None and ".test(" in found.to_latex()
    assert value(found.restricted["beta"]) == pytest.approx(X.mean() / 2)


@pytest.mark.parametrize(
    ("null", "message"),
    [
        ({}, "as a dict"),
        ("mu = 0", "as a dict"),
        ({"m": 0}, "not a parameter"),
        ({"sigma": -1}, "outside"),
        ({"sigma": "mu"}, "can fall outside"),
        ({"mu": "mu"}, "must not use"),
        ({"mu": "xbar"}, "Unknown name"),
        ({"mu": "a", "sigma": "a"}, "twice"),
    ],
)
def test_bad_nulls(null, message):
    with pytest.raises(ValueError, match=message):
        mle.likelihood_ratio(M.normal, null)


def test_two_rates_are_compared_by_one_groups_share():
    rates, g = {"a": "(0, oo)", "b": "(0, oo)"}, np.array([0, 1, 1, 0, 1, 1])
    model = mle.Model("a*b^g*exp(-a*b^g*x)", rates, "(0, oo)", covariates={"g": "{0, 1}"})
    found = mle.likelihood_ratio(model, {"b": 1})
    tops = [stats.expon.logpdf(x, scale=x.mean()).sum() for x in (X[g == 0], X[g == 1], X)]
    assert value(found.statistic, g=g) == pytest.approx(2 * (tops[0] + tops[1] - tops[2]))
    assert value(found.summary, g=g) == pytest.approx(X @ g / X.sum())
