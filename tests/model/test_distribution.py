"""A model at given values, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import mlecourse as mle
from mlecourse import models
from mlecourse.model.distribution import Distribution

CASES = [
    (models.normal, [1e6, 1e-3], stats.norm(1e6, 1e-3)),
    (models.gamma, [0.3, 1e-9], stats.gamma(0.3, 0, 1e-9)),
    (models.cauchy, [3e6, 2], stats.cauchy(3e6, 2)),
    (models.laplace, [3, 2], stats.laplace(3, 2)),
    (models.poisson, [1e6], stats.poisson(1e6)),
    (models.geometric, [1e-7], stats.geom(1e-7)),
    (models.discrete_uniform, [10**7], stats.randint(1, 10**7 + 1)),
]


@pytest.mark.parametrize(("model", "values", "exact"), CASES)
def test_probabilities_and_quantiles(model, values, exact):
    found, u = model.at(dict(zip(model.params, values, strict=True))), np.linspace(0.001, 0.999, 23)
    x = exact.ppf(u)
    assert found.cdf(x) == pytest.approx(exact.cdf(x), abs=1e-6)
    assert exact.cdf(found.quantile(u)) == pytest.approx(exact.cdf(x), abs=1e-5)


def test_far_tails_keep_their_digits():
    z = np.array([5, 30, 300])
    normal = Distribution(models.normal, {"mu": 0, "sigma": 1}, low=z)
    assert normal.log_mass() == pytest.approx(stats.norm.logsf(z), rel=1e-10)
    counts = Distribution(models.poisson, {"lambda": 2}, low=[0, 40])
    assert counts.log_mass() == pytest.approx(stats.poisson.logsf([0, 40], 2), rel=1e-10)


def test_rows_that_repeat_and_span_several_pieces():
    means = np.tile(np.linspace(0.01, 300, 700), 2)
    found, u = models.poisson.at({"lambda": means}), np.random.default_rng(0).random(1400)
    assert found.expect(lambda at: at["x"]) == pytest.approx(means)
    assert np.array_equal(found.quantile(u), stats.poisson.ppf(u, means))


def test_a_removable_singularity_off_the_axes():
    """The sum of two exponentials is a gamma when their rates are equal."""
    rates = dict.fromkeys("ab", "(0, oo)")
    model = mle.Model("a*b/(b - a) * (exp(-a*x) - exp(-b*x))", rates, "(0, oo)")
    x = np.array([0.1, 1, 7])
    assert model.at({"a": 2, "b": 2}).logpdf(x) == pytest.approx(stats.gamma.logpdf(x, 2, 0, 0.5))


@pytest.mark.parametrize(
    ("density", "allowed", "support"),
    [("t*exp(-t*x)", "(0, oo)", "[0, 500]"), ("t*(1 - t)^x", "(0, 1)", "{0, ..., 300}")],
)
def test_a_truncated_density_without_its_normaliser_is_refused(density, allowed, support):
    with pytest.raises(ValueError, match="not to 1"):
        mle.Model(density, {"t": allowed}, support)
