"""Edges, walls, kinks and integers, against closed forms, linear programs and brute force."""

import numpy as np
import pytest
from scipy import optimize, stats

import mlecourse as mle

R, POSITIVE = "(-oo, oo)", "(0, oo)"
LINE = {"a": R, "b": R, "s": POSITIVE}


@pytest.fixture(params=[0])
def rng(request):
    return np.random.default_rng(request.param)


def test_uniform_with_both_ends_free(rng):
    x = 1e9 + rng.random(30)
    fit = mle.fit(mle.Model("1/(b - a)", {"a": R, "b": R}, "[a, b]"), x)
    assert fit.estimates == {"a": x.min(), "b": x.max()}
    assert np.isnan(list(fit.se.values())).all()


def test_uniform_by_centre_and_half_width(rng):
    x = rng.uniform(40, 50, 25)
    fit = mle.fit(mle.Model("1/(2*h)", {"m": R, "h": POSITIVE}, "[m - h, m + h]"), x)
    assert fit.estimates == pytest.approx({"m": x.min() + np.ptp(x) / 2, "h": np.ptp(x) / 2}, 1e-9)
    assert np.isnan(list(fit.se.values())).all()
    assert fit.interval("h")[1] == pytest.approx(np.ptp(x) / 2 * np.exp(3.841459 / 50))


def test_sliding_uniform_has_a_flat_top(rng):
    x = 3 + rng.random(8)
    fit = mle.fit(mle.Model("1", {"theta": R}, "[theta, theta + 1]"), x)
    assert fit.estimates["theta"] == pytest.approx((x.max() - 1 + x.min()) / 2)
    assert "not unique" in fit.notes[0]


def test_two_parameter_exponential(rng):
    x = 1e-9 * (7 + rng.exponential(size=40))
    fit = mle.fit(mle.Model("exp(-(x - c)/s)/s", {"c": R, "s": POSITIVE}, "[c, oo)"), x)
    assert fit.estimates["c"] == x.min()
    assert fit.estimates["s"] == pytest.approx(x.mean() - x.min(), 1e-9, 0)
    assert fit.se["s"] == pytest.approx(fit.estimates["s"] / np.sqrt(40), 1e-6, 0)


def test_triangular_mode_is_the_best_observation(rng):
    x = rng.triangular(0, 0.3, 1, 60)
    density = "Piecewise((2*x/c, x < c), (2*(1 - x)/(1 - c), True))"
    fit = mle.fit(mle.Model(density, {"c": "(0, 1)"}, "[0, 1]"), x)
    assert fit.estimates["c"] == x[stats.triang.logpdf(x, x[:, None]).sum(axis=1).argmax()]


def test_triangular_with_free_ends(rng):
    x = rng.triangular(10, 14, 20, 40)
    density = "Piecewise((2*(x - a)/((b - a)*(c - a)), x < c), (2*(b - x)/((b - a)*(b - c)), True))"
    fit = mle.fit(mle.Model(density, {"a": R, "b": R, "c": R}, "[a, b]"), x)

    def loss(ends, c):
        a, b = x.min() - np.exp(ends[0]), x.max() + np.exp(ends[1])
        return -np.log(np.where(x < c, (x - a) / (c - a), (b - x) / (b - c)) * 2 / (b - a)).sum()

    best = min(optimize.minimize(loss, [0, 0], (c,)).fun for c in x)
    assert fit.loglik == pytest.approx(-best, abs=1e-4)


@pytest.mark.parametrize(
    ("density", "tau"),
    [
        ("exp(-Abs(y - a - b*t)/s) / (2*s)", 0.5),
        ("3/16/s * exp(-(y - a - b*t)/s * Piecewise((1/4, y >= a + b*t), (-3/4, True)))", 0.25),
        ("9/100/s * exp(-Max(0.9*(y - a - b*t), -0.1*(y - a - b*t))/s)", 0.9),
    ],
)
def test_quantile_regression_solves_its_linear_program(density, tau, rng):
    t = rng.uniform(400, 2000, 81)
    y = 80 + 0.5 * t + rng.laplace(size=81) * 60
    fit = mle.fit(mle.Model(density, LINE, R, "y", ["t"]), {"y": y, "t": t})
    costs = np.r_[0, 0, np.full(81, tau), np.full(81, 1 - tau)]
    rows = np.c_[np.ones(81), t, np.eye(81), -np.eye(81)]
    exact = optimize.linprog(
        costs, A_eq=rows, b_eq=y, bounds=[(None, None)] * 2 + [(0, None)] * 162
    )
    assert [fit.estimates["a"], fit.estimates["b"]] == pytest.approx(exact.x[:2], 1e-7)
    assert fit.se["b"] > 0


def test_uniform_errors_give_the_minimax_line(rng):
    t = np.arange(30.0)
    y = 2 + 0.3 * t + rng.uniform(-1, 1, 30)
    model = mle.Model("1/(2*s)", LINE, "[a + b*t - s, a + b*t + s]", "y", ["t"])
    rows = np.r_[np.c_[-np.ones(30), -t, -np.ones(30)], np.c_[np.ones(30), t, -np.ones(30)]]
    exact = optimize.linprog([0, 0, 1], rows, np.r_[-y, y], bounds=(None, None))
    assert list(mle.fit(model, {"y": y, "t": t}).estimates.values()) == pytest.approx(exact.x, 1e-7)


def test_binomial_with_unknown_size(rng):
    x = rng.binomial(30, 0.6, 60)
    params = {"N": "{1, 2, ...}", "p": "(0, 1)"}
    fit = mle.fit(mle.Model("binomial(N, x) * p**x * (1 - p)**(N - x)", params, "{0, ..., N}"), x)
    sizes = np.arange(x.max(), 3000)[:, None]
    profile = stats.binom.logpmf(x, sizes, x.mean() / sizes).sum(axis=1)
    assert fit.estimates["N"] == sizes[profile.argmax(), 0]
    inside = sizes[profile > profile.max() - 3.841459 / 2]
    assert fit.interval("N") == (inside.min(), inside.max() if inside.max() < 2999 else np.inf)


def test_capture_and_recapture():
    density = "binomial(60, x) * binomial(N - 60, 40 - x) / binomial(N, 40)"
    fit = mle.fit(mle.Model(density, {"N": "{100, 101, ...}"}, "{0, ..., 40}"), [7])
    assert fit.estimates["N"] == 60 * 40 // 7


def test_erlang_shape_is_the_best_integer(rng):
    x = rng.gamma(5, 3, 50)
    params = {"k": "{1, 2, ...}", "r": POSITIVE}
    fit = mle.fit(
        mle.Model("r**k * x**(k - 1) * exp(-r*x) / factorial(k - 1)", params, POSITIVE), x
    )
    k = np.arange(1, 40)[:, None]
    assert fit.estimates["k"] == 1 + stats.gamma.logpdf(x, k, 0, x.mean() / k).sum(axis=1).argmax()


def test_trinomial_with_an_empty_cell():
    density = "Piecewise((p, Eq(x, 0)), (q, Eq(x, 1)), (1 - p - q, True))"
    fit = mle.fit(
        mle.Model(density, {"p": "[0, 1]", "q": "[0, 1]"}, "{0, 1, 2}"), [0] * 3 + [1] * 7
    )
    assert fit.estimates == pytest.approx({"p": 0.3, "q": 0.7}, 1e-9)
    assert np.isnan(list(fit.se.values())).all()


def test_change_point(rng):
    t = np.arange(1851.0, 1931)
    y = rng.poisson(np.where(t < 1890, 3, 0.8))
    rate = "Piecewise((a, t < c), (b, True))"
    params = {"a": POSITIVE, "b": POSITIVE, "c": R}
    model = mle.Model(f"exp(-{rate}) * {rate}**y / factorial(y)", params, "{0, 1, ...}", "y", ["t"])
    fit = mle.fit(model, {"y": y, "t": t})
    splits = [np.split(y, [k]) for k in range(1, 80)]
    heights = [sum(stats.poisson.logpmf(part, part.mean()).sum() for part in two) for two in splits]
    assert fit.loglik == pytest.approx(max(heights))
    assert fit.estimates["c"] == t[np.argmax(heights)] + 0.5
    assert np.isnan(fit.se["c"])


def test_censored_uniform():
    x, censored = [1, 2, 3, 4, 4, 4], [0, 0, 0, 1, 1, 1]
    fit = mle.fit(mle.models.uniform, x, censored)  # θ^-6 (θ - 4)^3 peaks at 8
    assert fit.estimates["theta"] == pytest.approx(8)
    assert fit.se["theta"] == pytest.approx((3 / 16 - 6 / 64) ** -0.5)


def test_no_extra_zeros_puts_the_weight_on_its_edge():
    density = (
        "Piecewise((w + (1 - w)*exp(-m), Eq(x, 0)), ((1 - w)*exp(-m)*m**x/factorial(x), True))"
    )
    x = [0] + [1] * 9 + [2] * 7 + [3] * 3
    fit = mle.fit(mle.Model(density, {"w": "[0, 1]", "m": POSITIVE}, "{0, 1, ...}"), x)
    assert fit.estimates == pytest.approx({"w": 0, "m": np.mean(x)})
    assert np.isnan(fit.se["w"])


def test_a_parameter_that_only_picks_a_density():
    model = mle.Model("Piecewise((1, Eq(k, 0)), (1/(2*sqrt(x)), True))", {"k": "{0, 1}"}, "(0, 1)")
    assert [mle.fit(model, x).estimates["k"] for x in ([0.6, 0.5], [0.1, 0.2])] == [0, 1]


def test_a_wall_that_is_not_linear():
    assert mle.fit(mle.Model("1/t**2", {"t": POSITIVE}, "[0, t**2]"), [3, 9]).estimates == {"t": 3}


def test_regular_peak_beside_a_spike_on_an_oblique_wall():
    x = stats.genextreme.rvs(0.6, 30, size=20, random_state=30)
    z = "(1 + xi*(x - m)/s)"
    density = f"Piecewise(({z}**(-1/xi - 1) * exp(-{z}**(-1/xi)) / s, {z} > 0), (0, True))"
    fit = mle.fit(mle.Model(density, {"m": R, "s": POSITIVE, "xi": R}), x)
    assert fit.estimates["xi"] == pytest.approx(-stats.genextreme.fit(x, 0.5, loc=30)[0], abs=1e-3)


@pytest.mark.parametrize(
    ("x", "size", "note"),
    [([3, 4, 4, 5, 5, 5, 6, 6, 7, 2], 8, "N is an integer"), ([5, 5, 4, 5], 5, "N = 5 is set by")],
)
def test_a_binomial_size_is_blamed_on_the_support_only_at_the_largest_value(x, size, note):
    params = {"N": "{1, 2, ...}", "p": "(0, 1)"}
    model = mle.Model("binomial(N, x) * p**x * (1 - p)**(N - x)", params, "{0, ..., N}")
    heights = {N: stats.binom.logpmf(x, N, np.mean(x) / N).sum() for N in range(max(x), 200)}
    fit = mle.fit(model, x)
    assert fit.estimates["N"] == max(heights, key=heights.get) == size
    assert fit.notes[0].startswith(note)


@pytest.mark.parametrize("n", [4000, 4001])
def test_too_many_kinks_to_try_still_give_the_median(n):
    x = np.random.default_rng(n).laplace(3, 2, n)
    location, scale = mle.fit(mle.models.laplace, x).estimates.values()
    assert location == pytest.approx(np.median(x), rel=1e-12)
    assert scale == pytest.approx(np.abs(x - np.median(x)).mean())
