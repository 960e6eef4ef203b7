"""Estimators other than the MLE in a simulation."""

import numpy as np
import pytest

import mlecourse as mle

M = mle.models


def test_they_see_the_same_samples_as_the_mle_even_with_no_seed():
    def middle(x):
        x.sort()
        return x[2]

    rules = {"middle": middle, "first": "x[1]", "top": "max(abs(x))"}
    found = mle.simulate(M.uniform, {"theta": 3}, 5, 30, estimators=rules)
    assert found.estimates["middle"] == pytest.approx(np.median(found.samples, axis=1))
    assert found.estimates["first"] == pytest.approx(found.samples[:, 0])
    assert found.estimates["top"] == pytest.approx(found.estimates["theta"])
    assert found.variance["first"] == pytest.approx(found.samples[:, 0].var())


def test_with_covariates_a_function_is_given_the_columns():
    rules = {"f": lambda s: np.polyfit(s["x"], s["y"], 1)[0], "mean": "ybar - xbar"}
    values, x = {"alpha": 1, "beta": 2, "sigma2": 1}, {"x": [1, 2, 4, 9]}
    found = mle.simulate(M.linear_regression, values, 4, 20, 0, x, rules)
    assert found.estimates["f"] == pytest.approx(found.estimates["beta"])
    assert found.estimates["mean"] == pytest.approx(found.samples.mean(axis=1) - 4)


def test_values_that_are_not_finite_are_counted():
    found = mle.simulate(M.poisson, {"lambda": 0.3}, 3, 50, 0, estimators={"wait": "1/xbar"})
    assert f"not finite in {(found.samples.sum(axis=1) == 0).sum()} samples" in repr(found)


@pytest.mark.parametrize(
    ("rules", "message"),
    [(["xbar"], "dict"), ({"theta": "xbar"}, "names the MLE"), ({"a": sorted}, "one number")],
)
def test_bad_estimators(rules, message):
    with pytest.raises(ValueError, match=message):
        mle.simulate(M.uniform, {"theta": 3}, 5, 3, estimators=rules)
