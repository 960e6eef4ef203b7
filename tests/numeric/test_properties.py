"""What must hold for any sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mlecourse as mle
from mlecourse import models

seeds, sizes = st.integers(0, 10**6), st.integers(12, 400)


def draw(model, seed, n):
    values = model.examples[seed % len(model.examples)]
    return mle.sample(model, {name: values[name] for name in model.params}, n, seed)


@given(
    st.sampled_from(["normal", "exponential", "lognormal", "uniform", "pareto", "laplace"]),
    seeds,
    sizes,
)
def test_fit_agrees_with_derive(name, seed, n):
    model = getattr(models, name)
    x = draw(model, seed, n)
    assert mle.fit(model, x).estimates == pytest.approx(mle.derive(model).evaluate(x), 1e-8)


@given(
    st.sampled_from(["normal", "cauchy", "laplace"]),
    seeds,
    sizes,
    st.integers(-9, 9),
    st.integers(0, 7),
)
def test_fit_follows_a_shift_and_a_change_of_units(name, seed, n, power, offset):
    model, scale = getattr(models, name), 10.0**power
    x = draw(model, seed, n)
    before, after = mle.fit(model, x), mle.fit(model, scale * (x + 10**offset))
    location, spread = np.array(list(after.estimates.values())) / scale
    assert [location - 10**offset, spread] == pytest.approx(
        list(before.estimates.values()), abs=1e-6
    )
    assert np.array(list(after.se.values())) / scale == pytest.approx(
        list(before.se.values()), 1e-4
    )
    assert after.loglik + n * np.log(scale) == pytest.approx(before.loglik, abs=1e-5)


PEERS = {
    "gamma": (stats.gamma, {"floc": 0}),
    "weibull": (stats.weibull_min, {"floc": 0}),
    "cauchy": (stats.cauchy, {}),
    "beta": (stats.beta, {"floc": 0, "fscale": 1}),
}


@given(st.sampled_from(list(PEERS)), seeds, sizes)
def test_scipy_never_finds_a_higher_point(name, seed, n):
    model, (peer, fixed) = getattr(models, name), PEERS[name]
    x = draw(model, seed, n)
    assert mle.fit(model, x).loglik >= peer.logpdf(x, *peer.fit(x, **fixed)).sum() - 1e-8


def test_many_blocks_give_the_digits_of_one():
    x = np.random.default_rng(0).gumbel(1e6, 3, 300_000)
    fit = mle.fit(
        mle.Model("exp(-(x - m)/s - exp(-(x - m)/s))/s", {"m": "(-oo, oo)", "s": "(0, oo)"}), x
    )
    m, s = stats.gumbel_r.fit(x - 1e6)
    assert fit.estimates == pytest.approx({"m": m + 1e6, "s": s}, rel=0, abs=1e-7)
    assert fit.loglik == pytest.approx(stats.gumbel_r.logpdf(x - 1e6, m, s).sum(), 1e-10)


def test_counts_so_large_that_the_heights_are_mostly_rounding():
    x = np.random.default_rng(0).poisson(1e9, 100_000)
    assert mle.fit(models.poisson, x).estimates["lambda"] == pytest.approx(x.mean(), 1e-12)


def test_a_peak_beyond_floating_point_is_an_error_and_not_a_verdict():
    with pytest.raises(RuntimeError, match="did not converge"):
        mle.fit(models.gamma, 1e7 + np.random.default_rng(0).normal(size=100))


@pytest.mark.parametrize("seed", range(12))
def test_the_highest_of_many_ripples(seed):
    x = 30 * np.random.default_rng(seed).standard_cauchy(400)
    fit = mle.fit(mle.Model("1/(pi*(1 + (x - t)**2))", {"t": "(-oo, oo)"}), x)
    assert fit.loglik >= stats.cauchy.logpdf(x, x[:, None]).sum(axis=1).max()


@pytest.mark.parametrize("name", ["normal", "gamma", "beta", "cauchy", "pareto"])
@pytest.mark.parametrize("value", [0.27, 2.7e-9])
def test_equal_values_leave_no_spread_to_estimate(name, value):
    with pytest.raises(mle.NoMLE, match="all 7 values"):
        mle.fit(getattr(models, name), [value] * 7)
