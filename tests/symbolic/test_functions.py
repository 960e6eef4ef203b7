"""Invariance, the delta method, the Cramér–Rao bound, and the method of moments."""

import numpy as np
import pytest

import mlecourse as mle
from mlecourse.formula.evaluating import compute

COIN = [1] * 7 + [0] * 3


def test_the_odds_by_both_routes():
    odds = mle.invariance(mle.models.bernoulli, "p / (1 - p)")
    for route in (odds.maximised, odds.transformed):
        assert compute(route.formula, {"x": COIN, "n": 10}) == pytest.approx(7 / 3)
    assert odds.evaluate(COIN) == pytest.approx(7 / 3)
    assert compute(odds.se, {"p": 0.7, "n": 10}) == pytest.approx(1.610153)
    with pytest.raises(mle.NoMLE, match="no finite value"):
        odds.evaluate([1, 1])


def test_a_function_that_is_not_one_to_one():
    variance = mle.invariance(mle.models.bernoulli, "p * (1 - p)")
    assert variance.evaluate(COIN) == pytest.approx(0.21)
    assert "induced" in repr(variance.maximised)
    assert compute(variance.se, {"p": 0.7, "n": 10}) == pytest.approx(0.4 * np.sqrt(0.021))


def test_a_function_of_two_parameters():
    ratio, x = mle.invariance(mle.models.normal, "mu / sigma"), np.array([1.0, 2.5, 4.5])
    assert ratio.evaluate(x) == pytest.approx(x.mean() / x.std())
    assert compute(ratio.se, {"mu": 4, "sigma": 2, "n": 12}) == pytest.approx(np.sqrt(3 / 12))


def test_no_delta_method_where_the_support_moves():
    mean = mle.invariance(mle.models.uniform, "theta / 2")
    assert mean.evaluate([1, 5]) == 2.5
    assert mean.se is None
    assert mle.cramer_rao(mle.models.uniform).formula is None


@pytest.mark.parametrize(
    ("formula", "bound", "verdict"),
    [(None, 2 / 5, "W = xbar"), ("exp(-lambda)", 2 * np.exp(-4) / 5, "and here it is not")],
)
def test_cramer_rao(formula, bound, verdict):
    found = mle.cramer_rao(mle.models.poisson, formula)
    assert compute(found.formula, {"lambda": 2, "n": 5}) == pytest.approx(bound)
    assert verdict in " ".join(repr(found).split())


@pytest.mark.parametrize(
    ("formula", "message"), [(None, "Say what"), ("2", "must use a parameter"), ("x + mu", "x")]
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(ValueError, match=message):
        mle.cramer_rao(mle.models.normal, formula)


def test_moments_can_leave_the_range():
    moments = mle.method_of_moments(mle.models.normal_nonnegative_mean)
    assert moments.evaluate([-1, -2]) == {"mu": -1.5}
    assert "mu_tilde = xbar" in repr(moments.estimates)


def test_moments_that_do_not_exist():
    moments = mle.method_of_moments(mle.models.cauchy)
    assert dict(moments.estimates) == {"mu": None, "sigma": None}
    assert "does not exist" in repr(moments.moments)
    assert "alpha - 2 > 0" in repr(mle.method_of_moments(mle.models.pareto))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("indicator(mu > 0)", 1),
        ("indicator(mu > sigma)", 0),
        ("sigma * (mu <= 2)", 2),
        ("Piecewise((mu, sigma < 1), (-mu, True))", -1.5),
        ("floor(mu)", 1),
        ("ceiling(mu/sigma)", 1),
        ("sign(mu - 2)", -1),
        ("heaviside(mu)", 1),
        ("max(mu, sigma)", 2),
    ],
)
def test_a_function_with_steps_has_an_estimate_but_no_delta_method(formula, expected):
    found, x = mle.invariance(mle.models.normal, formula), [-0.5, 3.5]  # mu = 1.5 and sigma = 2
    assert found.evaluate(x) == pytest.approx(expected)
    assert compute(found.mle, {"x": x, "n": 2}) == pytest.approx(expected)
    assert found.se is None
    assert "induced" in found.to_latex()


def test_the_estimator_does_not_take_a_parameters_letter():
    model = mle.Model("exp(-x/W)/W", {"W": "(0, oo)"}, "(0, oo)")
    assert "T = xbar" in repr(mle.cramer_rao(model))
