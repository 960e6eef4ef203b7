"""Awkward tests and intervals. Each case says where its model-worked reference comes from."""
# ruff: noqa: E501

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import mlecourse as mle

REAL, POSITIVE, NONNEGATIVE, COUNTS = "(-oo, oo)", "(0, oo)", "[0, oo)", "{0, 1, ...}"
CUT = stats.chi2.ppf(0.95, 1)
seeded = np.random.RandomState


def highest(loglik, *start):
    """The maximum of a log-likelihood, by Nelder-Mead."""

    def loss(t):
        with np.errstate(all="ignore"):
            value = loglik(*t)
        return -value if np.isfinite(value) else 1e300

    tight = {"xatol": 1e-6, "fatol": 1e-10, "maxiter": 5000}
    return -optimize.minimize(loss, start, method="Nelder-Mead", options=tight).fun


def top(f, low, high, points=25):
    """The maximum of f on [low, high]: the best point of a grid, refined by Brent's method."""
    grid = np.linspace(low, high, points)
    with np.errstate(all="ignore"):
        values = np.nan_to_num([f(t) for t in grid], nan=-1e300, neginf=-1e300)
        j = values.argmax()
        near = grid[max(j - 1, 0)], grid[min(j + 1, points - 1)]
        found = optimize.minimize_scalar(lambda t: -f(t), bounds=near, options={"xatol": 1e-10})
    return np.fmax(values[j], -found.fun)


def hull(ratio, grid, cut=CUT):
    """The outermost crossings of the cut-off. An end of the grid that is inside is kept."""
    inside = np.flatnonzero([ratio(t) <= cut for t in grid])

    def end(j, k):
        if not 0 <= k < len(grid):
            return grid[j]
        return optimize.brentq(lambda t: ratio(t) - cut, grid[j], grid[k], xtol=1e-13, rtol=1e-10)

    return end(inside[0], inside[0] - 1), end(inside[-1], inside[-1] + 1)


def rss(y, *columns):
    """The residual sum of squares of least squares on these columns."""
    design = np.column_stack(np.broadcast_arrays(*columns)).astype(float)
    design /= np.linalg.norm(design, axis=0)
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) ** 2)


def regression(mean, params, *covariates):
    """Normal errors of unknown spread `s` about a curve."""
    density = f"exp(-(y - ({mean}))^2 / (2*s^2)) / (s * sqrt(2*pi))"
    return mle.Model(density, {**params, "s": POSITIVE}, variable="y", covariates=list(covariates))


def assert_interval(found, expected):
    """Each end is right to 0.1% of the width, and to 0.2% of itself; an infinite one exactly."""
    width = expected[1] - expected[0]
    for end, right in zip(tuple(found), expected, strict=True):
        slack = min(1e-3 * width, 2e-3 * abs(right) + 1e-5 * min(width, 1))
        assert end == (right if np.isinf(right) else approx(right, abs=slack)), (found, expected)


def assert_regular(test, ratio, df=1):
    """The statistic is right, and has its whole χ² p-value."""
    assert test.statistic == approx(ratio, abs=1e-3)
    assert test.p_value == approx(stats.chi2.sf(ratio, df), rel=3e-3)


def assert_right_or_withheld(test, ratio, p_value, rel=3e-3):
    """The statistic is right. So is the p-value, or it is NaN and a note says why."""
    assert test.statistic == approx(ratio, abs=1e-3)
    if np.isnan(test.p_value):
        assert test.note
    else:
        assert test.p_value == approx(p_value, rel=rel)


# Nulls at removable singularities


def test_box_tidwell_power_zero_is_the_logarithm():
    """Least squares on SciPy's boxcox of the covariate; the interval runs across the 0/0 at 0."""
    z = np.geomspace(0.5, 40, 24)
    y = 1 + 2 * special.boxcox(z, 0.1) + seeded(21).normal(0, 0.9, 24)

    def profile(power):
        return -12 * np.log(rss(y, 1, special.boxcox(z, power)))

    full = top(profile, -2, 2)
    ratio = 2 * (full - profile(0))
    ends = hull(lambda v: 2 * (full - profile(v)), np.linspace(-2, 2, 81))
    assert ends[0] < 0 < ends[1]
    model = regression("a + b*(z^l - 1)/l", {"a": REAL, "b": REAL, "l": REAL}, "z")
    fit = mle.fit(model, {"z": z, "y": y})
    assert_regular(fit.test({"l": 0}), ratio)
    assert_interval(fit.interval("l"), ends)


def test_score_test_that_a_tilted_uniform_is_flat():
    """Algebra: at r = 0 the score is n(1/2 - xbar), and the information is n/12."""
    x = seeded(2).beta(1, 1.3, 40)
    ratio = 2 * top(lambda r: np.sum(-r * x - np.log(special.exprel(-r))), -10, 10)
    score = 12 * 40 * (x.mean() - 0.5) ** 2
    fit = mle.fit(mle.Model("r * exp(-r*x) / (1 - exp(-r))", {"r": REAL}, "[0, 1]"), x)
    assert_regular(fit.test({"r": 0}), ratio)
    assert_regular(fit.test({"r": 0}, method="score"), score)


def test_beta_binomial_litters_without_correlation():
    """Griffiths's (1973) product form, which holds at t = 0 too; half a χ² on the edge."""
    x, j = stats.betabinom.rvs(12, 7, 14, size=30, random_state=seeded(3)), np.arange(12)

    def profile(t):
        def loglik(p):
            yes, no = np.log(p + j * t) * (j < x[:, None]), np.log(1 - p + j * t)
            return yes.sum() + (no * (j < 12 - x[:, None])).sum() - 30 * np.log1p(j * t).sum()

        return top(loglik, 0.1, 0.7, 7)

    full = top(profile, 0, 0.5)
    ratio = 2 * (full - profile(0))
    ends = hull(lambda t: 2 * (full - profile(t)), np.linspace(0, 1, 41))
    assert ratio > 0.5
    density = "binomial(12, x) * beta(x + p/t, 12 - x + (1 - p)/t) / beta(p/t, (1 - p)/t)"
    fit = mle.fit(mle.Model(density, {"p": "(0, 1)", "t": NONNEGATIVE}, "{0, ..., 12}"), x)
    assert_right_or_withheld(fit.test({"t": 0}), ratio, stats.chi2.sf(ratio, 1) / 2)
    assert_interval(fit.interval("t"), ends)


def test_censored_gamma_frailty_of_variance_zero_is_the_weibull():
    """SciPy's burr12 against its weibull_min, with logsf for censored rows; half a χ²."""
    rng = seeded(4)
    life, watch = (
        5 * (rng.exponential(size=80) / rng.gamma(1, 1, 80)) ** 0.5,
        rng.uniform(4, 25, 80),
    )
    x, censored = np.minimum(life, watch), life > watch

    def loglik(law, *t):
        return law.logpdf(x[~censored], *t).sum() + law.logsf(x[censored], *t).sum()

    full = highest(lambda c, d, w: loglik(stats.burr12, c, d, 0, w), 2, 1, 5)
    ratio = 2 * (full - highest(lambda k, w: loglik(stats.weibull_min, k, 0, w), 1.3, 7))
    assert ratio > 0.5
    density = "k/w * (x/w)^(k - 1) * (1 + v*(x/w)^k)^(-1/v - 1)"
    model = mle.Model(density, {"k": POSITIVE, "w": POSITIVE, "v": NONNEGATIVE}, POSITIVE)
    test = mle.fit(model, x, censored=censored).test({"v": 0})
    assert_right_or_withheld(test, ratio, stats.chi2.sf(ratio, 1) / 2)


# Impossible nulls


def test_a_guarantee_time_on_either_side_of_the_first_failure():
    """Algebra: χ² = 2n log(1 + u) with u = (xmin - c)/(xbar - xmin), and P = (1 + u)^(1 - n)."""
    x = np.array([12.4, 13.1, 14.9, 15.2, 17.7, 19.0, 22.3, 25.8, 31.5, 44.0])
    u = (x.min() - 10) / (x.mean() - x.min())
    ratio, p_value = 20 * np.log1p(u), (1 + u) ** -9
    fit = mle.fit(mle.Model("exp(-(x - c)/b) / b", {"c": REAL, "b": POSITIVE}, "[c, oo)"), x)
    late = fit.test({"c": 12.5})
    assert late.statistic == np.inf
    assert late.p_value == 0 or (np.isnan(late.p_value) and late.note)
    assert_right_or_withheld(fit.test({"c": 10}), ratio, p_value, rel=0.3)  # or χ² on 2 df


def test_complete_inbreeding_with_one_heterozygote():
    """A heterozygote has probability 0 at f = 1, whatever p; the interval is from the trinomial."""
    counts = np.array([14, 1, 25])

    def profile(f):
        def loglik(p):
            h = p * (1 - p) * (1 - f)
            return counts @ np.log([1 - p - h, 2 * h, p - h])

        return top(loglik, 0.3, 0.9)

    full = counts @ np.log(counts / 40)
    ends = hull(lambda f: 2 * (full - profile(f)), np.linspace(0, 1 - 1e-9, 41))
    density = """Piecewise(((1 - p)^2 + f*p*(1 - p), x == 0), (2*p*(1 - p)*(1 - f), x == 1),
        (p^2 + f*p*(1 - p), True))"""
    model = mle.Model(density, {"p": "(0, 1)", "f": "[0, 1]"}, "{0, ..., 2}")
    fit = mle.fit(model, np.repeat([0, 1, 2], counts))
    for test in (fit.test({"f": 1}), fit.transform("1 - f").test(0)):
        assert (test.statistic, test.p_value) == (np.inf, 0)
    assert_interval(fit.interval("f"), ends)


# Ratios, products and other functions of parameters


def test_vaccine_efficacy_with_no_case_among_the_vaccinated():
    """Algebra: given 9 cases in all, χ² = 18 log(1 + ratio · t1/t0); efficacy ends at exactly 1."""
    data = {"y": [4, 5, 0, 0], "g": [0, 0, 1, 1], "t": [400.0, 600.0, 700.0, 800.0]}
    low, ratio = 1 - np.expm1(CUT / 18) / 1.5, 18 * np.log1p(0.7 * 1.5)
    mean = "(t*(r0*(1 - g) + r1*g))"
    params = {"r0": NONNEGATIVE, "r1": NONNEGATIVE}
    density = f"{mean}^y * exp(-{mean}) / factorial(y)"
    fit = mle.fit(mle.Model(density, params, COUNTS, variable="y", covariates=["g", "t"]), data)
    efficacy = fit.transform("1 - r1/r0")
    assert_interval(efficacy.interval(), (low, 1))
    assert_right_or_withheld(efficacy.test(0.3), ratio, stats.chi2.sf(ratio, 1))


def test_number_needed_to_treat_when_the_difference_may_be_zero():
    """Altman (1998): the set is two rays. SciPy's binom, maximised along p1 - p0 = 1/v."""
    g, y = np.repeat([0, 1], 30), np.r_[np.arange(30) < 11, np.arange(30) < 16].astype(int)

    def loglik(p0, p1):
        return stats.binom.logpmf([11, 16], 30, [p0, p1]).sum()

    def ratio(v):
        return 2 * (loglik(11 / 30, 16 / 30) - top(lambda p: loglik(p, p + 1 / v), 0.1, 0.6))

    ratios = {v: ratio(v) for v in (3, -8, -50)}
    assert ratio(np.inf) < CUT
    risk = "(p0*(1 - g) + p1*g)"
    params = {"p0": "(0, 1)", "p1": "(0, 1)"}
    model = mle.Model(
        f"{risk}^y * (1 - {risk})^(1 - y)", params, "{0, 1}", variable="y", covariates=["g"]
    )
    needed = mle.fit(model, {"g": g, "y": y}).transform("1/(p1 - p0)")
    assert_interval(needed.interval(), (-np.inf, np.inf))
    for v, right in ratios.items():
        assert_regular(needed.test(v), right)


def test_a_mediated_effect_is_a_product():
    """Algebra: ab = 0 is two lines, so χ² is the smaller z². The ends are ab's range on a disc."""
    g = np.repeat([0, 1], 4)
    y = np.array([0.1, 1.3, 0.9, 0.5, -0.4, 1.6, 0.3, 0.9])
    a, b, radius = y[:4].mean(), y[4:].mean(), np.sqrt(CUT / 4)
    angle = np.linspace(0, 2 * np.pi, 200_001)
    products = (a + radius * np.cos(angle)) * (b + radius * np.sin(angle))
    ratio = 4 * min(a**2, b**2)
    density = "exp(-(y - a*(1 - g) - b*g)^2 / 2) / sqrt(2*pi)"
    model = mle.Model(density, {"a": REAL, "b": REAL}, variable="y", covariates=["g"])
    effect = mle.fit(model, {"g": g, "y": y}).transform("a*b")
    assert_interval(effect.interval(), (products.min(), products.max()))
    assert_right_or_withheld(effect.test(0), ratio, stats.chi2.sf(ratio, 1))


def test_the_peak_year_of_a_barely_curved_parabola():
    """Fieller's set, by least squares on (year - v)²: bounded, but with one end far away."""
    year = np.arange(1995.0, 2021)
    y = 50 - 0.012 * (year - 2016) ** 2 + seeded(22).normal(0, 1.5, 26)
    best = rss(y, 1, year - 2008, (year - 2008) ** 2)
    assert CUT < 26 * np.log(rss(y, 1, year - 2008) / best) < 2 * CUT
    grid = 2008 + np.sinh(np.linspace(-10, 10, 401))
    ends = hull(lambda v: 26 * np.log(rss(y, 1, (year - v) ** 2) / best), grid)
    model = regression("a + b*year + c*year^2", dict.fromkeys("abc", REAL), "year")
    assert_interval(mle.fit(model, {"year": year, "y": y}).transform("-b/(2*c)").interval(), ends)


def test_a_squared_effect_size_of_zero_is_not_on_an_edge():
    """(mu/sigma)² = 0 is mu = 0: the t test's whole χ². The upper end is from SciPy's norm."""
    x = seeded(6).normal(0.4, 1, 15)
    ratio = 15 * np.log1p(x.mean() ** 2 / x.var())
    full = stats.norm.logpdf(x, x.mean(), x.std()).sum()

    def at(d):
        return 2 * (full - top(lambda s: stats.norm.logpdf(x, d * s, s).sum(), 0.3, 3, 7))

    low, high = hull(at, np.linspace(-2, 2, 17))
    assert low < 0 < high
    squared = mle.fit(mle.models.normal, x).transform("mu^2/sigma^2")
    assert_interval(squared.interval(), (0, max(low**2, high**2)))
    assert_right_or_withheld(squared.test(0), ratio, stats.chi2.sf(ratio, 1))


# Several peaks


def test_a_correlation_with_known_variances_has_two_peaks():
    """SciPy's norm for y given z, on a grid: the set has a piece of each sign, and omits 0."""
    z = np.array([0.3, -0.5, 0.2, 0.4, -0.1, -0.3, 0.5, 0.1])
    y = np.array([0.4, 0.2, -0.3, 0.1, -0.4, -0.2, 0.1, 0.3])

    def loglik(r):
        return stats.norm.logpdf(y, r * z, np.sqrt(1 - r**2)).sum()

    full = top(loglik, -0.999, 0.999, 201)
    ends = hull(lambda r: 2 * (full - loglik(r)), np.linspace(-0.999, 0.999, 401))
    ratio = 2 * (full - loglik(0))
    assert ends[0] < 0 < ends[1] and ratio > CUT
    density = "exp(-(y - r*z)^2 / (2*(1 - r^2))) / sqrt(2*pi*(1 - r^2))"
    model = mle.Model(density, {"r": "(-1, 1)"}, variable="y", covariates=["z"])
    fit = mle.fit(model, {"z": z, "y": y})
    assert_interval(fit.interval("r"), ends)
    assert_regular(fit.test({"r": 0}), ratio)


TWO_LABS = np.array([9.8, 10.1, 10.3, 9.9, 10.0, 13.7, 14.3, 14.0, 13.8, 14.1])
LAB = np.repeat([0, 1], 5)


def two_labs():
    spread = "(s0*(1 - g) + s1*g)"
    density = f"exp(-(y - mu)^2 / (2*{spread}^2)) / ({spread} * sqrt(2*pi))"
    params = {"mu": REAL, "s0": POSITIVE, "s1": POSITIVE}
    return mle.fit(
        mle.Model(density, params, variable="y", covariates=["g"]), {"g": LAB, "y": TWO_LABS}
    )


def two_labs_profile(mu):
    return -2.5 * np.log(((TWO_LABS - mu) ** 2).reshape(2, 5).mean(axis=1)).sum() - 5


def test_the_common_mean_of_two_laboratories_that_disagree():
    """Behrens-Fisher: the profile is -Σ n/2 log(v + (ybar - mu)²), with a narrow peak at each."""
    full = top(two_labs_profile, 8, 16, 401)
    ends = hull(lambda mu: 2 * (full - two_labs_profile(mu)), np.linspace(8, 16, 801))
    assert ends[0] < 10 and ends[1] > 14
    assert_interval(two_labs().interval("mu"), ends)


def test_a_spread_whose_nuisance_mean_jumps_to_the_other_peak():
    """A grid over the common mean, with the other spread in closed form. The set is two pieces."""
    full = top(two_labs_profile, 8, 16, 401)

    def ratio(s):
        def loglik(mu):
            first, second = ((TWO_LABS - mu) ** 2).reshape(2, 5).mean(axis=1)
            return -5 * np.log(s) - 2.5 * (first / s**2 + np.log(second) + 1)

        return 2 * (full - top(loglik, 9, 15, 61))

    ends, far = hull(ratio, np.geomspace(0.03, 30, 61)), ratio(4)
    assert ends[0] < 0.2 and ratio(1) > CUT > far
    fit = two_labs()
    assert_regular(fit.test({"s0": 4}), far)
    assert_interval(fit.interval("s0"), ends)


# Circles


def test_an_acrophase_just_before_midnight():
    """Cosinor least squares accepts an arc across 24 h. Hold it wrapped, unwrapped or as the day."""
    t = np.arange(0.0, 48, 2)
    y = 10 + 2 * np.cos(2 * np.pi * (t - 23.7) / 24) + seeded(7).normal(0, 1.2, 24)
    best = rss(y, 1, np.cos(np.pi * t / 12), np.sin(np.pi * t / 12))

    def ratio(phase):
        return 24 * np.log(rss(y, 1, np.cos(np.pi * (t - phase) / 12)) / best)

    first, last = hull(ratio, np.linspace(19, 29, 41))
    assert first < 24 < last
    at_midnight, at_one = ratio(0), ratio(1)
    params = {"m": REAL, "A": POSITIVE, "phi": "[0, 24)"}
    fit = mle.fit(regression("m + A*cos(2*pi*(t - phi)/24)", params, "t"), {"t": t, "y": y})
    assert_regular(fit.test({"phi": 0}), at_midnight)
    assert_regular(fit.test({"phi": 1}), at_one)
    low, high = fit.interval("phi")
    if (low, high) != approx((0, 24), abs=1e-6):
        assert (low % 24, high % 24) == approx((first, last - 24), abs=3e-3)


WRAPPED_CAUCHY = "(1 - r^2) / (2*pi*(1 + r^2 - 2*r*cos(x - mu)))"


def wrapped_cauchy(x, mu, r):
    return np.log((1 - r**2) / (2 * np.pi * (1 + r**2 - 2 * r * np.cos(x - mu)))).sum()


def test_the_sine_and_cosine_of_a_direction_at_the_seam():
    """The wrapped Cauchy's arc, by a profile on a grid, holds 0; so cos(mu) reaches 1 exactly."""
    x = (0.1 + 0.5 * seeded(24).standard_cauchy(25)) % (2 * np.pi)

    def profile(mu):
        return top(lambda r: wrapped_cauchy(x, mu, r), 0, 0.99)

    full = top(profile, -1.5, 1.5)
    arc = np.array(hull(lambda mu: 2 * (full - profile(mu)), np.linspace(-1.5, 1.5, 31)))
    assert -1.5 < arc[0] < 0 < arc[1] < 1.5
    fit = mle.fit(mle.Model(WRAPPED_CAUCHY, {"mu": "[0, 2*pi)", "r": "[0, 1)"}, "[0, 2*pi)"), x)
    assert_interval(fit.transform("sin(mu)").interval(), tuple(np.sin(arc)))
    assert_interval(fit.transform("cos(mu)").interval(), (np.cos(arc).min(), 1))


# Parameters that vanish under the null


def test_uniform_directions_have_no_mean_direction():
    """In (r cos mu, r sin mu) the null is an interior point, so the statistic is χ² on 2 df."""
    x = seeded(9).vonmises(1, 0.35, 120)
    full = highest(lambda u, v: wrapped_cauchy(x, np.arctan2(v, u), np.hypot(u, v)), 0.1, 0.1)
    ratio = 2 * (full + 120 * np.log(2 * np.pi))
    fit = mle.fit(mle.Model(WRAPPED_CAUCHY, {"mu": "(-pi, pi]", "r": "[0, 1)"}, "(-pi, pi]"), x)
    assert_right_or_withheld(fit.test({"r": 0}), ratio, stats.chi2.sf(ratio, 2), rel=0.25)


def test_a_bump_of_unknown_position_looks_elsewhere():
    """Gross and Vitells (2010): 20,000 simulated null spectra, each scanned over the position."""
    e, positions = np.arange(40.0), np.linspace(3, 36, 331)
    y = seeded(10).normal(size=(20_001, 40))
    y[0] += 0.8 * np.exp(-((e - 22) ** 2) / 8)

    def shape(m):
        bump = np.exp(-((e - m) ** 2) / 8)
        return (bump - bump.mean()) / np.linalg.norm(bump - bump.mean())

    ratio = top(lambda m: y[0] @ shape(m), 3, 36, 331) ** 2
    null = (y[1:] @ np.array([shape(m) for m in positions]).T).max(axis=1).clip(0) ** 2
    p_value = np.mean(null >= ratio)
    assert p_value > max(0.005, 3 * stats.chi2.sf(ratio, 1))
    density = "exp(-(y - b - h*exp(-(z - m)^2/8))^2 / 2) / sqrt(2*pi)"
    params = {"b": REAL, "h": NONNEGATIVE, "m": "[3, 36]"}
    fit = mle.fit(mle.Model(density, params, variable="y", covariates=["z"]), {"z": e, "y": y[0]})
    assert_right_or_withheld(fit.test({"h": 0}), ratio, p_value, rel=0.3)


def test_the_position_of_a_component_that_may_be_absent():
    """A grid over SciPy's norm mixture: w = 0 is inside the cut-off, so every position is."""
    x = np.r_[stats.norm.ppf((np.arange(37) + 0.5) / 37), 1.9, 2.3, 2.7]
    null, positions = stats.norm.logpdf(x).sum(), np.linspace(-6, 6, 49)

    def gain(w, m):
        return np.log1p(w * np.expm1(m * x - m**2 / 2)).sum()

    full = highest(gain, 0.08, 2)
    assert 1 < 2 * full < CUT
    # At m = 0 the weight vanishes instead, with the same likelihood: so every weight is inside too.
    assert max(top(lambda w, m=m: gain(w, m), 0, 1) for m in positions) <= full + 1e-9
    density = "((1 - w)*exp(-x^2/2) + w*exp(-(x - m)^2/2)) / sqrt(2*pi)"
    fit = mle.fit(mle.Model(density, {"w": "[0, 1]", "m": REAL}), x)
    assert fit.loglik == approx(null + full, abs=1e-5)
    assert_interval(fit.interval("m"), (-np.inf, np.inf))
    assert_interval(fit.interval("w"), (0, 1))


# Edges and corners


def test_two_nonnegative_effects_both_zero_through_their_sum():
    """a + b = 0 is the corner: χ² is Σ n·ybar², with weights 1/4, 1/2, 1/4 on 0, 1 and 2 df."""
    g, y = np.repeat([0, 1], 4), np.array([0.2, 1.5, 1.1, 0.6, -0.3, 1.4, 0.2, 0.9])
    ratio = 4 * (y[:4].mean() ** 2 + y[4:].mean() ** 2)
    p_value = stats.chi2.sf(ratio, 1) / 2 + stats.chi2.sf(ratio, 2) / 4
    density = "exp(-(y - a*(1 - g) - b*g)^2 / 2) / sqrt(2*pi)"
    model = mle.Model(density, {"a": NONNEGATIVE, "b": NONNEGATIVE}, variable="y", covariates=["g"])
    fit = mle.fit(model, {"g": g, "y": y})
    assert_right_or_withheld(fit.test({"a": 0, "b": 0}), ratio, p_value)
    assert_right_or_withheld(fit.transform("a + b").test(0), ratio, p_value)


def test_a_signal_below_its_background():
    """The on/off problem, by SciPy's poisson: the signal is 0 at the fit, and leaves the edge."""

    def loglik(s, b):
        return stats.poisson.logpmf([3, 13], [s + b, 3 * b]).sum()

    full = loglik(0, 4)
    signal_ends = hull(lambda s: 2 * (full - top(lambda b: loglik(s, b), 1, 8, 5)), np.arange(11.0))
    ends = hull(lambda b: 2 * (full - loglik(max(3 - b, 0), b)), np.linspace(1, 9, 17))
    assert ends[0] < 3
    mean = "(s*g + b*t)"
    density, params = f"{mean}^y * exp(-{mean}) / factorial(y)", {"s": NONNEGATIVE, "b": POSITIVE}
    model = mle.Model(density, params, COUNTS, variable="y", covariates=["g", "t"])
    fit = mle.fit(model, {"y": [3, 4, 6, 3], "g": [1, 0, 0, 0], "t": [1, 1, 1, 1]})
    assert_interval(fit.interval("s"), signal_ends)
    assert_interval(fit.interval("b"), ends)


def test_heterogeneity_in_a_meta_analysis_on_the_scale_of_tau():
    """Hardy and Thompson (1996), by weighted means. tau's score is 0 at 0; still half a χ²."""
    y = np.array([-0.62, 0.05, -0.35, 0.21, -0.80, -0.12, -0.41])
    v = np.array([0.06, 0.03, 0.09, 0.05, 0.12, 0.02, 0.08])

    def loglik(mu, tau):
        return -0.5 * np.sum(np.log(v + tau**2) + (y - mu) ** 2 / (v + tau**2))

    def profile(tau):
        return loglik(np.average(y, weights=1 / (v + tau**2)), tau)

    full = top(profile, 0, 2)
    ratio = 2 * (full - profile(0))
    tau_ends = hull(lambda tau: 2 * (full - profile(tau)), np.linspace(0, 2, 21))
    ends = hull(lambda m: 2 * (full - top(lambda t: loglik(m, t), 0, 2)), np.linspace(-1, 1, 21))
    assert 0.1 < ratio < CUT
    density = "exp(-(y - mu)^2 / (2*(v + tau^2))) / sqrt(2*pi*(v + tau^2))"
    model = mle.Model(density, {"mu": REAL, "tau": NONNEGATIVE}, variable="y", covariates=["v"])
    fit = mle.fit(model, {"y": y, "v": v})
    assert_right_or_withheld(fit.test({"tau": 0}), ratio, stats.chi2.sf(ratio, 1) / 2)
    assert_interval(fit.interval("tau"), tau_ends)
    assert_interval(fit.interval("mu"), ends)


def test_a_lead_in_a_poll_with_an_empty_third_cell():
    """The fit is on the undeclared edge p + q = 1, and so is the profile: twice a binomial's ends."""
    full = 13 * np.log(0.65) + 7 * np.log(0.35)
    low, high = hull(
        lambda p: 2 * (full - 13 * np.log(p) - 7 * np.log1p(-p)), np.linspace(0.05, 0.95, 19)
    )
    third = -np.expm1(-CUT / 40)
    density = "Piecewise((p, x == 1), (q, x == 2), (1 - p - q, True))"
    model = mle.Model(density, {"p": "[0, 1]", "q": "[0, 1]"}, "{1, 2, 3}")
    fit = mle.fit(model, [1] * 13 + [2] * 7)
    assert_interval(fit.transform("p - q").interval(), (2 * low - 1, 2 * high - 1))
    assert_interval(fit.transform("1 - p - q").interval(), (0, third))


# Ridges and limiting families


def test_michaelis_menten_far_from_saturation():
    """Least squares along the ridge: a line is not rejected, so V is unbounded but V/K is not."""
    z = np.repeat([1.0, 2, 4, 6, 8, 10], 2)
    y = 30 * z / (40 + z) + seeded(11).normal(0, 0.35, 12)
    full = top(lambda u: -6 * np.log(rss(y, z / (1 + u * z))), 0, 0.5)

    def ratio(curve, low, high):
        return 2 * (full - top(lambda t: -6 * np.log(np.sum((y - curve(t)) ** 2)), low, high))

    def at_v(v):
        return ratio(lambda slope: slope * z / (1 + slope * z / v), 0.2, 3)

    assert 0.3 < at_v(np.inf) < CUT
    low, far = hull(at_v, np.geomspace(5, 1e4, 30))[0], at_v(1e5)
    slopes = hull(lambda c: ratio(lambda u: c * z / (1 + u * z), 0, 0.5), np.linspace(0.3, 1.5, 49))
    fit = mle.fit(regression("V*z/(K + z)", {"V": POSITIVE, "K": POSITIVE}, "z"), {"z": z, "y": y})
    assert_interval(fit.interval("V"), (low, np.inf))
    assert_regular(fit.test({"V": 1e5}), far)
    assert_interval(fit.transform("V/K").interval(), slopes)


def test_the_final_size_of_an_epidemic_in_its_early_growth():
    """SciPy's poisson on c·e^(rt)/(1 + c·e^(rt)/K): exponential growth, K = ∞, is not rejected."""
    t = np.arange(14.0)
    y = seeded(23).poisson(400 * special.expit(0.3 * (t - 16)))

    def profile(inverse):
        def loglik(c, r):
            mean = 1 / (np.exp(-c - r * (t - 8)) + inverse)
            return np.sum(y * np.log(mean) - mean)

        return highest(loglik, 3.6, 0.3)

    full = top(profile, 0, 0.01, 6)
    assert 0.3 < 2 * (full - profile(0)) < CUT
    low = 1 / hull(lambda u: 2 * (full - profile(u)), np.linspace(0, 0.01, 6))[1]
    far = 2 * (full - profile(1e-6))
    mean = "(K/(1 + exp(-r*(t - m))))"
    density, params = (
        f"{mean}^y * exp(-{mean}) / factorial(y)",
        {"K": POSITIVE, "r": POSITIVE, "m": REAL},
    )
    fit = mle.fit(
        mle.Model(density, params, COUNTS, variable="y", covariates=["t"]), {"t": t, "y": y}
    )
    assert_interval(fit.interval("K"), (low, np.inf))
    assert_regular(fit.test({"K": 1e6}), far)


@pytest.mark.parametrize(
    ("formula", "factor"), [("1000^(1/lambda) - 1", np.log(1000)), ("2 - 2*exp(-1/lambda)", 2)]
)
def test_a_power_near_one_loses_no_digits(formula, factor):
    """To first order, e^u - 1 = u; here u is about 1e-15."""
    found = mle.fit(mle.models.exponential, [1e-15, 2e-15]).transform(formula)
    assert found.estimate == approx(factor * 1.5e-15, rel=1e-6, abs=0)


def test_a_lomax_quantile_whose_end_lies_in_the_exponential_limit():
    """The Lomax as a generalised Pareto with xi = 1/a ≥ 0, by the quantile and xi, limit included."""
    x = stats.lomax.rvs(5, scale=10, size=40, random_state=seeded(13))

    def loglik(q, xi):
        if xi < 1e-12:
            return np.sum(np.log(np.log(1000) / q) - x * np.log(1000) / q)
        s = q * xi / np.expm1(xi * np.log(1000))
        return np.sum(-np.log(s) - (1 / xi + 1) * np.log1p(xi * x / s))

    def profile(q):
        return top(lambda xi: loglik(q, xi), 0, 2)

    full = top(profile, 5, 150)
    ends = hull(lambda q: 2 * (full - profile(q)), np.geomspace(3, 1e4, 25))
    shapes = hull(
        lambda xi: 2 * (full - top(lambda u: loglik(np.exp(u), xi), 1, 15)), np.linspace(0, 2, 11)
    )
    assert shapes[0] == 0 and profile(ends[0]) == approx(loglik(ends[0], 0), abs=1e-7)
    assert full > top(lambda q: loglik(q, 0), 5, 150) + 0.02
    model = mle.Model("a/b * (1 + x/b)^(-a - 1)", {"a": POSITIVE, "b": POSITIVE}, NONNEGATIVE)
    fit = mle.fit(model, x)
    assert_interval(fit.interval("a"), (1 / shapes[1], np.inf))
    assert_interval(fit.transform("b*(1000^(1/a) - 1)").interval(), ends)


# Integer parameters


def test_a_population_size_from_one_recapture():
    """SciPy's hypergeom at every whole N up to 5,000: 60 marked, 50 caught, 7 of them marked."""
    sizes = np.arange(110, 5001)
    loglik = stats.hypergeom.logpmf(7, sizes, 60, 50)
    ratios = 2 * (loglik.max() - loglik)
    inside = sizes[ratios <= CUT]
    density = "binomial(60, x) * binomial(N - 60, 50 - x) / binomial(N, 50)"
    fit = mle.fit(mle.Model(density, {"N": "{110, 111, ...}"}, "{0, ..., 50}"), [7])
    assert fit.estimates == {"N": 428}
    assert fit.test({"N": 1000}).statistic == approx(ratios[1000 - 110], abs=1e-3)
    assert tuple(fit.interval("N")) == (inside.min(), inside.max())


def test_an_erlang_rate_beside_a_whole_number_of_stages():
    """SciPy's gamma at each whole shape up to 40: the rate's set has one piece for each shape."""
    x, stages = seeded(14).gamma(3, 2, 40), np.arange(1, 41)

    def profile(rate):
        return stats.gamma.logpdf(x[:, None], stages, scale=1 / rate).sum(axis=0).max()

    full = max(profile(k / x.mean()) for k in stages)
    ends = hull(lambda rate: 2 * (full - profile(rate)), np.linspace(0.05, 2, 781))
    between = 2.5 / x.mean()
    ratio = 2 * (full - profile(between))
    density = "r^k * x^(k - 1) * exp(-r*x) / factorial(k - 1)"
    fit = mle.fit(mle.Model(density, {"k": "{1, 2, ...}", "r": POSITIVE}, POSITIVE), x)
    assert_interval(fit.interval("r"), ends)
    assert fit.test({"r": between}).statistic == approx(ratio, abs=1e-3)


# Censoring


def test_a_lognormal_mean_from_four_failures_in_thirty():
    """SciPy's log_ndtr, maximised along mu + s²/2 = log(mean): the upper end is very far out."""
    seen = np.array([210.0, 480, 640, 910])
    x, censored = np.r_[seen, [1000.0] * 26], np.arange(30) >= 4

    def profile(log_mean):
        def loglik(s):
            mu = log_mean - s**2 / 2
            failed = -np.log(s) - (np.log(seen) - mu) ** 2 / (2 * s**2)
            return failed.sum() + 26 * special.log_ndtr((mu - np.log(1000)) / s)

        return top(loglik, 0.1, 10, 50)

    full = top(profile, 7, 15)
    ends = tuple(np.exp(hull(lambda v: 2 * (full - profile(v)), np.linspace(6, 40, 35))))
    density = "exp(-(log(x) - mu)^2 / (2*s^2)) / (x * s * sqrt(2*pi))"
    fit = mle.fit(mle.Model(density, {"mu": REAL, "s": POSITIVE}, POSITIVE), x, censored=censored)
    assert_interval(fit.transform("exp(mu + s^2/2)").interval(), ends)


def test_a_censored_first_passage_whose_drift_may_be_zero():
    """The inverse Gaussian's closed-form survival in 1/mu: the Lévy limit, mu = ∞, is inside."""
    life = stats.invgauss.rvs(4, scale=2, size=25, random_state=seeded(15))
    x, censored = np.minimum(life, 8), life > 8

    def profile(drift):
        def loglik(shape):
            seen, root = x[~censored], np.sqrt(shape / 8)
            mirror = np.exp(2 * shape * drift) * special.ndtr(-root * (8 * drift + 1))
            survival = special.ndtr(root * (1 - 8 * drift)) - mirror
            failed = np.log(shape) / 2 - shape * (seen * drift - 1) ** 2 / (2 * seen)
            return failed.sum() + censored.sum() * np.log(survival)

        return top(loglik, 0.2, 10)

    full = top(profile, 0, 0.8)
    assert 0.3 < 2 * (full - profile(0)) < CUT and censored.sum() > 2
    low = 1 / hull(lambda d: 2 * (full - profile(d)), np.linspace(0, 0.8, 17))[1]
    far = 2 * (full - profile(1e-3))
    density = "sqrt(l/(2*pi*x^3)) * exp(-l*(x - mu)^2 / (2*mu^2*x))"
    fit = mle.fit(
        mle.Model(density, {"mu": POSITIVE, "l": POSITIVE}, POSITIVE), x, censored=censored
    )
    assert_regular(fit.test({"mu": 1000}), far)
    assert_interval(fit.interval("mu"), (low, np.inf))


def test_zero_inflation_in_counts_recorded_as_more_than_three():
    """SciPy's poisson, with sf for the top-coded rows; half a χ² for no inflation."""
    counts = np.array([11, 10, 13, 11, 15])  # 0, 1, 2, 3, and more than 3
    x, censored = np.repeat([0, 1, 2, 3, 3], counts), np.repeat([False] * 4 + [True], counts)

    def profile(w):
        def loglik(m):
            cells = (1 - w) * np.r_[stats.poisson.pmf([0, 1, 2, 3], m), special.pdtrc(3, m)]
            return counts @ np.log(cells + [w, 0, 0, 0, 0])

        return top(loglik, 1, 5, 5)

    full = top(profile, 0, 0.5, 6)
    ratio = 2 * (full - profile(0))
    ends = hull(lambda w: 2 * (full - profile(w)), np.linspace(0, 0.5, 6))
    density = "w*indicator(x == 0) + (1 - w) * m^x * exp(-m) / factorial(x)"
    fit = mle.fit(mle.Model(density, {"w": "[0, 1)", "m": POSITIVE}, COUNTS), x, censored=censored)
    assert_right_or_withheld(fit.test({"w": 0}), ratio, stats.chi2.sf(ratio, 1) / 2)
    assert_interval(fit.interval("w"), ends)


# compare


def test_compare_finds_the_rayleigh_in_two_families_that_are_not_nested():
    """SciPy's rayleigh, weibull_min and nakagami: a whole χ² for each, and no test between them."""
    x = 3 * seeded(16).weibull(2.5, 50)
    small = stats.rayleigh.logpdf(x, 0, np.sqrt(np.mean(x**2) / 2)).sum()
    ratios = [
        2 * (highest(lambda k, s, law=law: law.logpdf(x, k, 0, s).sum(), 2, 3) - small)
        for law in (stats.weibull_min, stats.nakagami)
    ]
    density = "2 * m^m * x^(2*m - 1) * exp(-m*x^2/w) / (gamma(m) * w^m)"
    nakagami = mle.fit(mle.Model(density, {"m": POSITIVE, "w": POSITIVE}, POSITIVE), x)
    rayleigh, weibull = mle.fit(mle.models.rayleigh, x), mle.fit(mle.models.weibull, x)
    assert_regular(mle.compare(rayleigh, weibull).test, ratios[0])
    assert_regular(mle.compare(nakagami, rayleigh).test, ratios[1])
    assert not mle.compare(weibull, nakagami).tests


def test_compare_puts_the_normal_on_the_edge_of_the_t_and_the_cauchy_inside():
    """SciPy's t, norm and cauchy: df = ∞ is an edge, so half a χ²; df = 1 has a whole one."""
    x = 5 + 2 * seeded(17).standard_t(3, 60)
    full = highest(lambda *t: stats.t.logpdf(x, *t).sum(), 3, 5, 2)
    thin = 2 * (full - stats.norm.logpdf(x, x.mean(), x.std()).sum())
    thick = 2 * (full - highest(lambda *t: stats.cauchy.logpdf(x, *t).sum(), 5, 2))
    density = (
        "gamma((v + 1)/2) / (gamma(v/2) * s * sqrt(v*pi)) * (1 + ((x - m)/s)^2/v)^(-(v + 1)/2)"
    )
    student = mle.fit(mle.Model(density, {"m": REAL, "s": POSITIVE, "v": POSITIVE}), x)
    cauchy = mle.fit(mle.Model("g / (pi * (g^2 + (x - c)^2))", {"c": REAL, "g": POSITIVE}), x)
    assert_regular(mle.compare(cauchy, student).test, thick)
    test = mle.compare(mle.fit(mle.models.normal, x), student).test
    assert_right_or_withheld(test, thin, stats.chi2.sf(thin, 1) / 2)


# Many fits at once, the bootstrap, and sampling


def test_fit_many_intervals_hold_the_peaks_of_both_signs():
    """N(theta, theta²) has a peak on each side of 0; each sample's set is read from a grid."""
    x = seeded(18).normal(1, 1, (60, 2))
    side = np.geomspace(1e-3, 1e3, 20_001)
    grid, expected, tops = np.r_[-side[::-1], side], [], []
    for row in x:
        loglik = -2 * np.log(abs(grid)) - ((row[:, None] / grid - 1) ** 2).sum(axis=0) / 2
        inside = grid[2 * (loglik.max() - loglik) <= CUT]
        expected.append((inside.min(), inside.max()))
        tops.append(loglik.max() - np.log(2 * np.pi))
    expected = np.array(expected)
    assert 5 < np.sum(expected.prod(axis=1) < 0) < 55
    model = mle.Model("exp(-(x - theta)^2 / (2*theta^2)) / sqrt(2*pi*theta^2)", {"theta": REAL})
    fits = mle.fit_many(model, x)
    assert fits.loglik == approx(np.array(tops), abs=1e-4)
    assert np.column_stack(fits.intervals("theta", method="profile")) == approx(expected, rel=3e-3)


def test_profile_coverage_counts_samples_on_the_edge():
    """Exact sums over SciPy's poisson: totals of 0, 17% of all, have the interval [0, 1.92/n]."""
    totals, truth = np.arange(60), 1.8
    ratios = 2 * (special.xlogy(totals, totals / truth) - totals + truth)
    coverage = stats.poisson.pmf(totals, truth)[ratios <= CUT].sum()
    assert ratios[0] < CUT
    model = mle.Model("m^x * exp(-m) / factorial(x)", {"m": NONNEGATIVE}, COUNTS)
    study = mle.simulate(model, {"m": 0.3}, n=6, reps=4000, seed=1)
    assert study.coverage("m", "profile") == approx(coverage, abs=0.012)
    empty = np.asarray(study.samples).sum(axis=1) == 0
    low, high = study.intervals("m", method="profile")
    assert low[empty] == approx(0, abs=1e-8) and high[empty] == approx(CUT / 12, rel=1e-3)


def test_a_plain_bootstrap_of_a_mean_life_with_two_failures():
    """Total time over failures in 200,000 NumPy resamples: 11% have no failure, and mean ∞."""
    x = np.array([3.0, 7, 5, 8, 9, 10, 10, 11, 12, 12, 14, 15])
    censored = np.arange(12) >= 2
    rows = seeded(19).randint(12, size=(200_000, 12))
    with np.errstate(divide="ignore"):
        means = np.sort(x[rows].sum(axis=1) / (~censored)[rows].sum(axis=1))
    low, high = means[5000], means[-5000]
    fit = mle.fit(mle.Model("exp(-x/m) / m", {"m": POSITIVE}, NONNEGATIVE), x, censored=censored)
    found = mle.bootstrap(fit, reps=4000, seed=1, kind="plain").interval("m")
    assert tuple(found) == approx((low, high), rel=0.08)


def test_a_yule_simon_sample_keeps_its_far_tail():
    """SciPy's yulesimon: P(X > k) = k·B(k, r + 1). Far values are odd as often as even."""
    cuts = np.array([1, 10, 1e3, 1e5, 1e6, 1e7])
    tails = cuts * special.beta(cuts, 1.5)
    slack = 4.5 * np.sqrt(tails * (1 - tails) / 100_000)
    model = mle.Model("r * beta(x, r + 1)", {"r": POSITIVE}, "{1, 2, ...}")
    x = np.asarray(mle.sample(model, {"r": 0.5}, 100_000, seed=1), dtype=float)
    assert np.all(abs((x[:, None] > cuts).mean(axis=0) - tails) < slack)
    far = x[x > 1e5]
    assert np.mean(far % 2) == approx(0.5, abs=0.15)
    assert len(np.unique(far)) > 0.97 * len(far)


# Densities that must be refused or accepted


def test_cycles_to_conception_seen_only_up_to_a_limit():
    """Without 1 - (1 - p)^120 the total is 0.70 at p = 0.01. With it, a grid on SciPy's geom."""
    x = np.array([3, 11, 17, 25, 38, 44, 59, 71, 86, 112])

    def loglik(p):
        return stats.geom.logpmf(x, p).sum() - 10 * stats.geom.logcdf(120, p)

    full = top(loglik, 1e-4, 0.1)
    assert 2 * (full + 10 * np.log(120)) < CUT  # the uniform limit at p = 0 is inside
    high = hull(lambda p: 2 * (full - loglik(p)), np.linspace(1e-4, 0.1, 21))[1]
    with pytest.raises(ValueError):
        mle.Model("p * (1 - p)^(x - 1)", {"p": "(0, 1)"}, "{1, ..., 120}")
    model = mle.Model("p * (1 - p)^(x - 1) / (1 - (1 - p)^120)", {"p": "(0, 1)"}, "{1, ..., 120}")
    assert_interval(mle.fit(model, x).interval("p"), (0, high))


# Rescaled models, and tiny samples


def test_a_weibull_hazard_constant_in_seconds():
    """The shape's profile in closed form, in years. In seconds, l·x^k has l below 1e-23."""
    years = 6 * seeded(20).weibull(3, 15)
    second = 1 / 31_557_600

    def profile(k):
        return 15 * np.log(k / np.mean(years**k)) + (k - 1) * np.log(years).sum() - 15

    full = top(profile, 0.5, 10)
    shapes = hull(lambda k: 2 * (full - profile(k)), np.linspace(0.5, 10, 20))

    def at(log_l):
        def loglik(k):
            c = log_l - k * np.log(second)
            return (
                15 * (c + np.log(k)) + (k - 1) * np.log(years).sum() - np.sum(np.exp(c) * years**k)
            )

        return 2 * (full - top(loglik, 0.3, 10, 200))

    logs, ratio = hull(at, np.linspace(-150, -10, 29)), 2 * (full - profile(2))
    model = mle.Model("l * k * x^(k - 1) * exp(-l * x^k)", {"l": POSITIVE, "k": POSITIVE}, POSITIVE)
    fit = mle.fit(model, years / second)
    assert_interval(fit.interval("k"), shapes)
    assert_regular(fit.test({"k": 2}), ratio)
    with np.errstate(divide="ignore"):
        assert tuple(np.log(tuple(fit.interval("l")))) == approx(logs, abs=0.02)


def test_three_time_stamps_with_laplace_errors_at_a_high_level():
    """Algebra: χ² = 6 log(Σ|x - mu| / range), so the ends are xbar ± range·e^(cut/6)/3."""
    offsets, origin = np.array([0.25, 1.0, 4.5]), 1.7e9
    reach = 4.25 * np.exp(stats.chi2.ppf(0.999, 1) / 6) / 3
    ends = origin + offsets.mean() - reach, origin + offsets.mean() + reach
    ratio = 6 * np.log(abs(offsets - 3).sum() / 4.25)
    model = mle.Model("exp(-abs(x - mu)/b) / (2*b)", {"mu": REAL, "b": POSITIVE})
    fit = mle.fit(model, origin + offsets)
    assert_interval(fit.interval("mu", level=0.999), ends)
    assert_regular(fit.test({"mu": origin + 3}), ratio)
