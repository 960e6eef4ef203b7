"""A model may declare n, and the sample's size is then N. The answers follow from algebra."""

import math

import pytest
import sympy as sp

import mlecourse as mle
from mlecourse.formula.evaluating import compute

BINOMIAL = {"density": "C(n, x) p^x (1 - p)^(n - x)", "params": {"p": "(0, 1)"}}
TEN = mle.Model(**BINOMIAL, support="{0, ..., n}", known={"n": 10})
WHOLE = "{1, 2, ...}"


def test_a_derivation_keeps_the_two_apart():
    found, at = mle.derive(TEN), {"p": 0.3, "n": 10, "N": 4}
    assert found.evaluate([3, 6, 4, 2]) == pytest.approx({"p": 15 / 40})
    assert compute(found.information[0], at) == pytest.approx(40 / 0.21)
    assert compute(found.se["p"], at) == pytest.approx((0.21 / 40) ** 0.5)
    assert "p_hat = xbar/n" in repr(found.mle) and "N*n/(p*(1 - p))" in repr(found.information)
    assert r"\prod_{i=1}^{N} {\binom{n}{x_{i}}}" in found.to_latex()
    assert "n__" not in repr(found) + found.to_latex()
    assert found.model is TEN


def test_so_do_invariance_moments_and_the_bound():
    mean = mle.invariance(TEN, "np")
    assert mean.evaluate([3, 4]) == pytest.approx(3.5)
    assert compute(mean.se, {"p": 0.3, "n": 10, "N": 4}) == pytest.approx((2.1 / 4) ** 0.5)
    assert mle.method_of_moments(TEN).evaluate([3, 4]) == pytest.approx({"p": 0.35})
    assert {*map(str, mle.cramer_rao(TEN).formula.free_symbols)} == {"n", "N", "p"}


def test_so_does_the_exact_theory():
    at = {"p": 0.3, "n": 10, "N": 4, "x": [3, 6, 4, 2]}
    assert compute(mle.estimator(TEN, "xbar/n").variance, at) == pytest.approx(0.21 / 40)
    statistic = mle.likelihood_ratio(TEN, {"p": "1/2"}).statistic
    expected = 2 * (15 * math.log(15 / 20) + 25 * math.log(25 / 20))
    assert compute(statistic, {"xbar": 3.75, "n": 10, "N": 4}) == pytest.approx(expected)
    runs = mle.simulate(TEN, {"p": 0.3}, 4, reps=20, seed=1, estimators={"mine": "Σx/(nN)"})
    assert "samples of N = 4" in repr(runs) and "fit, N = 2" in repr(mle.fit(TEN, [3, 4]))
    assert [*runs.estimates["mine"]] == pytest.approx([*runs.estimates["p"]], abs=1e-6)


def test_working_is_checked_and_shown_back_in_the_same_letters():
    assert mle.check(TEN, mle="Σx/(Nn)").verdicts == {"mle": "right"}
    wrong = repr(mle.check(TEN, mle="xmax/N"))
    assert "With N = 2," in wrong and "n = 10" in wrong and "p_hat = xmax/N" in wrong


def test_a_sheet_reads_them_the_same_way():
    sheet = mle.Sheet("test", format=1)
    sheet.formula("q", "xbar/n", model=TEN)
    verdict = sheet.questions["q"].judge("Σx/n")
    assert verdict.message.startswith("That is N times too large")
    assert "sum(x)/(n*N) or" in sheet.questions["q"].judge("Σx/nN").message
    assert verdict.latex == r"\frac{\sum_{i=1}^{N} x_{i}}{n}"


def test_n_may_be_a_covariate():
    model = mle.Model(**BINOMIAL, support="{0, ..., n}", covariates={"n": WHOLE})
    assert mle.derive(model).evaluate({"x": [1, 2], "n": [4, 6]}) == pytest.approx({"p": 0.3})
    report = mle.check(model, mle="Σx_i/Σn_i", information="N nbar/(p(1 - p))")
    assert {*report.verdicts.values()} == {"right"}


def test_n_may_be_a_parameter():
    tanks = mle.Model("1/n", {"n": WHOLE}, "{1, ..., n}")
    assert dict(mle.derive(tanks).mle) == {"n": sp.Symbol("xmax", real=True)}
    assert mle.derive(tanks).evaluate([2, 5]) == {"n": 5}
    assert mle.method_of_moments(tanks).evaluate([2, 5]) == pytest.approx({"n": 6})
    assert mle.check(tanks, mle={"n": "x_(N)"}).verdicts == {"mle": "right"}


def test_beside_both_n_and_capital_n_the_size_is_n_obs():
    params = {"n": WHOLE, "N": WHOLE}
    assert mle.equivalent("sum(x)/n_obs", "xbar", params)
    assert not mle.equivalent("sum(x)/N", "xbar", params)
    assert not mle.equivalent("sum(x)/n", "xbar", params)
