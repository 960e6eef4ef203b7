import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import mlecourse as mle
from mlecourse.formula.evaluating import compute

POSITIVE, REAL = "(0, oo)", "(-oo, oo)"

SCIPY = {
    "bernoulli": lambda p: stats.bernoulli(p),
    "bernoulli_odds": lambda eta: stats.bernoulli(eta / (1 + eta)),
    "binomial": lambda p: stats.binom(10, p),
    "geometric": stats.geom,
    "poisson": stats.poisson,
    "negative_binomial": lambda mu, r: stats.nbinom(r, r / (r + mu)),
    "zero_inflated_poisson": lambda w, rate: stats.rv_discrete(
        values=(range(60), (1 - w) * stats.poisson.pmf(range(60), rate) + w * np.eye(60)[0])
    ),
    "discrete_uniform": lambda top: stats.randint(1, top + 1),
    "uniform": lambda theta: stats.uniform(0, theta),
    "normal": stats.norm,
    "normal_variance": lambda mu, tau: stats.norm(mu, tau**0.5),
    "normal_nonnegative_mean": stats.norm,
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda a, b: stats.gamma(a, scale=b),
    "weibull": lambda k, scale: stats.weibull_min(k, scale=scale),
    "rayleigh": lambda sigma: stats.rayleigh(scale=sigma),
    "inverse_gaussian": lambda mu, shape: stats.invgauss(mu / shape, scale=shape),
    "pareto": lambda a, nu: stats.pareto(a, scale=nu),
    "beta": stats.beta,
    "laplace": stats.laplace,
    "cauchy": stats.cauchy,
    "student_t": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "gumbel": stats.gumbel_r,
    "linear_regression": lambda a, b, v, x: stats.norm(a + b * x, v**0.5),
    "logistic_regression": lambda a, b, x: stats.bernoulli(stats.logistic.cdf(a + b * x)),
    "poisson_regression": lambda a, b, x: stats.poisson(np.exp(a + b * x)),
}


@pytest.mark.parametrize("name", dir(mle.models))
def test_catalogue_agrees_with_scipy(name):
    model = getattr(mle.models, name)
    for values in model.examples:
        reference = SCIPY[name](*(values[k] for k in [*model.params, *model.covariates]))
        x = reference.ppf([0.07, 0.43, 0.93])
        expected = reference.logpmf(x) if model.support.integer else reference.logpdf(x)
        at = {**values, model.variable: x}
        assert compute(model.logpdf, at) + 0 * x == pytest.approx(expected, abs=1e-9)
        assert compute(model.density, at) + 0 * x == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("density", "params", "support", "message"),
    [
        ("exp(-theta*x)", {"theta": POSITIVE}, POSITIVE, "integrates to 0.5 at theta = 2"),
        ("exp(-(x - m)^2/2)", {"m": REAL}, REAL, "integrates to 2.50663, not to 1"),
        ("p*(1 - p)^x", {"p": "(0, 1)"}, "{1, 2, ...}", "sums to"),
        ("theta*exp(-theta*x)", {"theta": POSITIVE}, REAL, "integrates to infinity"),
        ("-theta*exp(-theta*x)", {"theta": POSITIVE}, POSITIVE, "negative|integrates to -1"),
        ("a*exp(-b*x)", {"a": POSITIVE}, POSITIVE, "Unknown name 'b'.*a, x"),
        ("a*exp(-a*x)", {"a": POSITIVE, "b": REAL}, POSITIVE, "b is declared.*not in the density"),
        ("1/i", {"i": "{1, 2, ...}"}, "{1, ..., i}", "i is kept for the index"),
        ("1/a", {"a": "(0, 1"}, "[0, a]", "Cannot read the range"),
        ("1/a", {"a": "(1, 0)"}, "[0, a]", "is empty"),
        ("1/a", {"a": POSITIVE}, "{0, 2, 4}", "consecutive integers"),
        ("1/x", {"x": POSITIVE}, "[0, 1]", "x is declared twice"),
        ("1/a", ["a"], "[0, a]", "params must map"),
    ],
)
def test_bad_declarations_name_their_cause(density, params, support, message):
    with pytest.raises(ValueError, match=message):
        mle.Model(density, params, support)


@pytest.mark.parametrize(
    ("density", "params", "support"),
    [
        ("x^(-a)*(1 - x)^(a - 1)*sin(pi*a)/pi", {"a": "(0, 1)"}, "(0, 1)"),
        ("x^(-s)/zeta(s)", {"s": "(1, oo)"}, "{1, 2, ...}"),
        ("r*beta(x, r + 1)", {"r": POSITIVE}, "{1, 2, ...}"),
        ("(1 - q)/(1 + q)*q^abs(x)", {"q": "(0, 1)"}, "{..., -1, 0, 1, ...}"),
        ("exp(-(x - m - 1e6)^2*5e5)*1000/sqrt(2*pi)", {"m": REAL}, REAL),
        ("x/v*exp(-(x^2 + a^2)/(2*v))*besseli(0, x*a/v)", {"a": POSITIVE, "v": POSITIVE}, POSITIVE),
        ("a*b*exp(-b*x)*(1 - exp(-b*x))^(a - 1)", {"a": POSITIVE, "b": POSITIVE}, POSITIVE),
        ("exp(-(x - m))/(1 + exp(-(x - m)))^2", {"m": REAL}, REAL),
        ("2*exp(-x^2/2)/sqrt(2*pi)*normcdf(a*x)", {"a": REAL}, REAL),
        ("sqrt(c/(2*pi))*exp(-c/(2*x))/x^1.5", {"c": POSITIVE}, POSITIVE),
        ("exp(-t*x)*(t*x)^(x - 1)/factorial(x)", {"t": "(0, 1)"}, "{1, 2, ...}"),
        ("binomial(N, x)*p^x*(1 - p)^(N - x)", {"N": "{1, 2, ...}", "p": "(0, 1)"}, "{0, ..., N}"),
        ("choose(K, x)*choose(20 - K, 5 - x)/choose(20, 5)", {"K": "{0, ..., 20}"}, "{0, ..., 5}"),
        ("2*(x - a)/(b - a)^2", {"a": REAL, "b": REAL}, "[a, b]"),
        ("1/(2*cosh(pi*(x - m)/2))", {"m": REAL}, REAL),
        ("1/(pi*sqrt(a^2 - x^2))", {"a": POSITIVE}, "(-a, a)"),
        ("a*exp(-a*x)", {"a": "(1e6, 1e9)"}, POSITIVE),
    ],
)
def test_awkward_densities_are_accepted(density, params, support):
    model = mle.Model(density, params, support)
    assert model.at(model.examples[0]).log_mass() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("density", "declared", "narrowed"),
    [
        ("Piecewise((t*exp(-t*x), x > 0), (0, True))", REAL, "(0, oo)"),
        ("Piecewise((0, x < t), (exp(t - x), True))", REAL, "[t, oo)"),
        ("indicator(0 <= x <= t)/t", REAL, "[0, t]"),
        ("Piecewise((1/(2*t), abs(x) < t), (0, True))", REAL, "(-t, t)"),
        ("Piecewise((1/t, x <= t))", POSITIVE, "(0, t]"),
        (
            "Piecewise((0, x == 0), (t^x/(factorial(x)*(exp(t) - 1)), True))",
            "{0, 1, ...}",
            "{1, 2, ...}",
        ),
        (
            "Piecewise((0, x < 0), (x/t^2, x < t), ((2*t - x)/t^2, x <= 2*t), (0, True))",
            REAL,
            "[0, 2*t]",
        ),
    ],
)
def test_a_zero_branch_narrows_the_support(density, declared, narrowed):
    assert str(mle.Model(density, {"t": POSITIVE}, declared).support) == narrowed


def test_values_that_make_the_density_negative_are_outside_the_space():
    unit = "(0, 1)"
    cells = "Piecewise((p, x == 0), (q, x == 1), (1 - p - q, True))"
    three = mle.Model(cells, {"p": unit, "q": unit}, "{0, 1, 2}")
    assert three.allows({"p": 0.5, "q": 0.4}) and not three.allows({"p": 0.7, "q": 0.4})
    slope = mle.Model("(1 + a*x)/2", {"a": REAL}, "[-1, 1]")
    assert list(slope.allows({"a": np.array([-1.1, -1, 0.9, 1.1])})) == [False, True, True, False]


def test_a_density_that_needs_a_binary_covariate():
    density = "a^d * b^(1 - d) * exp(-(a*d + b*(1 - d))*x)"
    model = mle.Model(density, {"a": POSITIVE, "b": POSITIVE}, POSITIVE, covariates=["d"])
    assert str(model.covariate_range) == "{0, 1}"


def test_sympy_symbols_match_by_name_and_models_survive_pickling():
    x, rate = sp.symbols("x lambda")
    model = mle.Model(rate * sp.exp(-rate * x), {"lambda": POSITIVE}, "[0, oo)")
    assert model == mle.models.exponential == pickle.loads(pickle.dumps(model))


@given(st.floats(-1e3, 1e3), st.integers(-9, 9))
def test_integration_finds_the_mass_at_any_scale(z, power):
    sigma = 10.0**power
    found = mle.models.normal.at({"mu": z * sigma, "sigma": sigma})
    assert found.expect(lambda at: (at["x"] - at["mu"]) ** 2) == pytest.approx(
        sigma**2, rel=1e-7, abs=0
    )


@given(st.floats(0.01, 1e6))
def test_integration_sums_counts_whose_factorials_overflow(rate):
    found = mle.models.poisson.at({"lambda": rate})
    assert found.expect(lambda at: at["x"]) == pytest.approx(rate, rel=1e-7)
    assert found.quantile(0.9) == stats.poisson.ppf(0.9, rate)


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [("strep_tb", "improved", 55), ("indo_rct", "pancreatitis", 79), ("aircondit", "hours", 1297)],
)
def test_data_sets_match_their_published_totals(name, column, total):
    assert mle.datasets.load(name)[column].sum() == total


def test_unknown_names_list_the_known_ones():
    with pytest.raises(ValueError, match="anes96"):
        mle.datasets.load("../anes96")
    with pytest.raises(AttributeError, match="bernoulli"):
        _ = mle.models.bernouli


def test_a_zero_branch_that_changes_sides_stays_and_moves_the_support():
    z = "(1 + xi*x)"
    density = f"Piecewise(({z}^(-1/xi - 1) * exp(-{z}^(-1/xi)), {z} > 0), (0, True))"
    model = mle.Model(density, {"xi": "(-1, 1)"})
    assert model.moving
    for xi in (-0.4, 0.4):
        found = model.at({"xi": xi})
        assert found.expect(lambda at: at["x"]) == pytest.approx(stats.genextreme.mean(-xi))


@given(st.floats(50, 5000), st.floats(0.01, 1))
def test_integration_finds_a_narrow_part_of_a_mixture(mean, sd):
    density = "(exp(-(x - 200)^2/200)/10 + exp(-(x - m)^2/(2*s^2))/s) / (2*sqrt(2*pi))"
    found = mle.Model(density, {"m": REAL, "s": POSITIVE}).at({"m": mean, "s": sd})
    assert found.expect(lambda at: at["x"]) == pytest.approx((200 + mean) / 2)


def test_integration_reaches_mass_piled_against_zero():
    found = mle.models.gamma.at({"alpha": 0.05, "beta": 1})
    assert found.expect(lambda at: np.log(at["x"])) == pytest.approx(
        special.digamma(0.05), rel=1e-9
    )


@pytest.mark.parametrize(
    ("density", "support", "total"),
    [
        ("exp(-x/t)/t", "[0, 100]", "0.632121 at t = 100"),  # 1 - 1/e
        ("exp(-(x - t)^2/2)/sqrt(2*pi)", "[-10, 10]", "0.5 at t = 10"),
        ("Min(t, 5)*exp(-t*x)", "(0, oo)", "0.5 at t = 10"),
    ],
)
def test_a_density_normalised_on_only_part_of_the_range_is_refused(density, support, total):
    with pytest.raises(ValueError, match=total):
        mle.Model(density, {"t": "(0, oo)"}, support)
