"""Awkward models on simulated data, against SciPy's own densities maximised from the truth."""
# The cases are a table, which reads best with long, plain rows.
# ruff: noqa: C408, E501

import numpy as np
import pytest
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3

import mlecourse as mle

R, POSITIVE, UNIT, COUNTS = "(-oo, oo)", "(0, oo)", "(0, 1)", "{0, 1, ...}"
PHI = "exp(-(x - {0})**2 / (2*{1}**2)) / ({1}*sqrt(2*pi))"
GEV = "(1 + xi*(x - mu)/s)**(-1/xi - 1) * exp(-(1 + xi*(x - mu)/s)**(-1/xi)) / s"


class Mixture:
    def __init__(self, w, first, second):
        self.w, self.first, self.second = w, first, second

    def rvs(self, size, random_state):
        draws = [
            part.rvs(size=size, random_state=random_state) for part in (self.first, self.second)
        ]
        return np.where(random_state.random(size) < self.w, *draws)

    def logpdf(self, x):
        a, b = logpdf(self.first, x), logpdf(self.second, x)
        return np.logaddexp(np.log(self.w) + a, np.log1p(-self.w) + b)


def logpdf(distribution, x):
    return (getattr(distribution, "logpmf", None) or distribution.logpdf)(x)


def case(density, truth, family, n, support=R, ranges=(), t=None, censor=None, smooth=True):
    """`family(t, *parameters)` is SciPy's distribution, and `t(rng, n)` draws the covariate."""
    params = dict.fromkeys(truth, POSITIVE) | dict(ranges)
    return density, params, support, list(truth.values()), family, n, t, censor, smooth


def real(*names):
    return dict.fromkeys(names, R)


def grid(low, high):
    return lambda rng, n: np.linspace(low, high, n)


def gaussian(rng, n):
    return rng.normal(size=n)


def curve(mean, truth, sd, t, n, positive=()):
    """Nonlinear least squares. The curves and their values are those of NIST's reference problems."""
    names = [f"b{k + 1}" for k in range(len(truth))]
    code = compile(mean, "mean", "eval")

    def family(t, *theta):
        scope = dict(zip(names, theta, strict=False), t=t, exp=np.exp, cos=np.cos, sin=np.sin)
        return stats.norm(eval(code, scope), theta[-1])

    values = dict(zip(names, truth, strict=True), s=sd)
    ranges = real(*(name for name in names if name not in positive))
    return case(PHI.format(f"({mean})", "s"), values, family, n, ranges=ranges, t=t)


# fmt: off
CASES = {
    "weibull-3": case(
        "k/s * ((x - c)/s)**(k - 1) * exp(-((x - c)/s)**k)", dict(k=2.6, s=40, c=1000),
        lambda t, k, s, c: stats.weibull_min(k, c, s), 150, "[c, oo)", real("c")),
    "lognormal-3": case(
        "exp(-(log(x - c) - m)**2 / (2*s**2)) / ((x - c)*s*sqrt(2*pi))", dict(m=2, s=0.6, c=-30),
        lambda t, m, s, c: stats.lognorm(s, c, np.exp(m)), 120, "(c, oo)", real("m", "c")),
    "gamma-3": case(
        "(x - c)**(a - 1) * exp(-(x - c)/b) / (gamma(a) * b**a)", dict(a=4, b=2e-9, c=5e-9),
        lambda t, a, b, c: stats.gamma(a, c, b), 200, "(c, oo)", real("c")),
    "gev-bounded-above": case(
        GEV, dict(mu=4e9, s=2e8, xi=-0.2), lambda t, mu, s, xi: stats.genextreme(-xi, mu, s), 90,
        "(-oo, mu - s/xi)", {"mu": R, "xi": "(-1, 0)"}),
    "generalised-pareto": case(
        "(1 + xi*x/s)**(-1/xi - 1) / s", dict(s=700, xi=0.4),
        lambda t, s, xi: stats.genpareto(xi, 0, s), 150, "[0, oo)"),
    "generalised-pareto-bounded": case(
        "(1 - k*x/s)**(1/k - 1) / s", dict(s=3, k=0.3),
        lambda t, s, k: stats.genpareto(-k, 0, s), 150, "[0, s/k]", {"k": UNIT}),
    "normal-mixture": case(
        f"w*{PHI.format('a', 'u')} + (1 - w)*{PHI.format('b', 'v')}", dict(w=0.3, a=100, u=2, b=115, v=5),
        lambda t, w, a, u, b, v: Mixture(w, stats.norm(a, u), stats.norm(b, v)), 300,
        ranges={"w": UNIT} | real("a", "b")),
    "poisson-mixture": case(
        "(w*exp(-a)*a**x + (1 - w)*exp(-b)*b**x) / factorial(x)", dict(w=0.6, a=200, b=260),
        lambda t, w, a, b: Mixture(w, stats.poisson(a), stats.poisson(b)), 200, COUNTS, {"w": "[0, 1]"}),
    "exponential-mixture": case(
        "w*a*exp(-a*x) + (1 - w)*b*exp(-b*x)", dict(w=0.5, a=1e-3, b=2e-2),
        lambda t, w, a, b: Mixture(w, stats.expon(0, 1 / a), stats.expon(0, 1 / b)), 300, POSITIVE, {"w": UNIT}),
    "regression-mixture": case(
        f"w*{PHI.format('a - b*t', 's')} + (1 - w)*{PHI.format('c - d*t', 's')}",
        dict(w=0.4, a=1, b=2, c=3, d=-1, s=0.5),
        lambda t, w, a, b, c, d, s: Mixture(w, stats.norm(a + b * t, s), stats.norm(c + d * t, s)), 150,
        ranges={"w": UNIT} | real(*"abcd"), t=gaussian),
    "beta-binomial": case(
        "binomial(12, x) * beta(x + a, 12 - x + b) / beta(a, b)", dict(a=6, b=9),
        lambda t, a, b: stats.betabinom(12, a, b), 600, "{0, ..., 12}"),
    "zero-inflated-regression": case(
        "Piecewise((1/(1 + exp(-g - h*t)), Eq(x, 0)), (0, True)) + (1 - 1/(1 + exp(-g - h*t)))"
        " * exp(-exp(a + b*t)) * exp(a + b*t)**x / factorial(x)", dict(g=-0.5, h=1, a=1.2, b=0.4),
        lambda t, g, h, a, b: Mixture(special.expit(g + h * t), stats.randint(0, 1), stats.poisson(np.exp(a + b * t))),
        300, COUNTS, real(*"ghab"), gaussian),
    "negative-binomial-regression": case(
        "gamma(x + r)/(gamma(r)*factorial(x)) * (r/(r + exp(a + b*t)))**r * (exp(a + b*t)/(r + exp(a + b*t)))**x",
        dict(a=-55, b=0.03, r=2), lambda t, a, b, r: stats.nbinom(r, r / (r + np.exp(a + b * t))),
        200, COUNTS, real("a", "b"), grid(1950, 2020)),
    "cloglog": case(
        "(1 - exp(-exp(a + b*t)))**x * exp(-exp(a + b*t))**(1 - x)", dict(a=-3, b=2e-9),
        lambda t, a, b: stats.bernoulli(-np.expm1(-np.exp(a + b * t))), 200, "{0, 1}", real("a", "b"), grid(0, 3e9)),
    "heteroscedastic": case(
        PHI.format("a - b*t", "exp(c + d*t)"), dict(a=1e6, b=3, c=1, d=0.7),
        lambda t, a, b, c, d: stats.norm(a + b * t, np.exp(c + d * t)), 100, ranges=real(*"abcd"), t=gaussian),
    "tobit": case(
        PHI.format("a - b*t", "s"), dict(a=500, b=40, s=25), lambda t, a, b, s: stats.norm(a + b * t, s),
        120, ranges=real("a", "b"), t=gaussian, censor=0.6),
    "censored-gamma": case(
        "b**a * x**(a - 1) * exp(-b*x) / gamma(a)", dict(a=0.6, b=1e-6),
        lambda t, a, b: stats.gamma(a, 0, 1 / b), 100, POSITIVE, censor=0.6),
    "censored-log-logistic": case(
        "(b/a) * (x/a)**(b - 1) / (1 + (x/a)**b)**2", dict(a=300, b=1.7),
        lambda t, a, b: stats.fisk(b, 0, a), 100, POSITIVE, censor=0.5),
    "censored-inverse-gaussian": case(
        "sqrt(k/(2*pi*x**3)) * exp(-k*(x - m)**2 / (2*m**2*x))", dict(m=5, k=40),
        lambda t, m, k: stats.invgauss(m / k, 0, k), 80, POSITIVE, censor=0.7),
    "censored-gompertz": case(
        "a*exp(b*x) * exp(-a/b*(exp(b*x) - 1))", dict(a=5e-5, b=0.09),
        lambda t, a, b: stats.gompertz(a / b, 0, 1 / b), 200, "[0, oo)", censor=0.7),
    "censored-geometric": case(
        "p * (1 - p)**(x - 1)", dict(p=0.1), lambda t, p: stats.geom(p), 80, "{1, 2, ...}", {"p": UNIT}, censor=0.6),
    "censored-weibull-regression": case(
        "k * x**(k - 1) * exp(a + b*t) * exp(-x**k * exp(a + b*t))", dict(a=-12, b=0.05, k=1.5),
        lambda t, a, b, k: stats.weibull_min(k, 0, np.exp(-(a + b * t) / k)), 150, POSITIVE, real("a", "b"),
        grid(40, 80), 0.7),
    "skew-normal": case(
        "exp(-(x - m)**2/(2*s**2)) / (s*sqrt(2*pi)) * (1 + erf(a*(x - m)/(s*sqrt(2))))", dict(m=20, s=4, a=-3),
        lambda t, m, s, a: stats.skewnorm(a, m, s), 200, ranges=real("m", "a")),
    "zipf": case("x**(-s) / zeta(s)", dict(s=2.2), lambda t, s: stats.zipf(s), 200, "{1, 2, ...}", {"s": "(1, oo)"}),
    "rice": case(
        "x/s**2 * exp(-(x**2 + v**2)/(2*s**2)) * besseli(0, x*v/s**2)", dict(v=30, s=2),
        lambda t, v, s: stats.rice(v / s, 0, s), 80, POSITIVE),
    "burr": case(
        "c*k/s * (x/s)**(c - 1) / (1 + (x/s)**c)**(k + 1)", dict(c=3, k=1.2, s=4e4),
        lambda t, c, k, s: stats.burr12(c, k, 0, s), 400, POSITIVE),
    "logistic-offset": case(
        "exp(-(x - m)/s) / (s*(1 + exp(-(x - m)/s))**2)", dict(m=1.7e9, s=30),
        lambda t, m, s: stats.logistic(m, s), 60, ranges=real("m")),
    "exponential-power": case(
        "b/(2*s*gamma(1/b)) * exp(-(Abs(x - m)/s)**b)", dict(m=3, s=2, b=3),
        lambda t, m, s, b: stats.gennorm(b, m, s), 300, ranges={"m": R, "b": "[1, oo)"}),
    "broken-stick": case(
        PHI.format("a - b*t - c*Max(t - k, 0)", "s"), dict(a=1, b=0.5, c=-2, k=6.1, s=0.5),
        lambda t, a, b, c, k, s: stats.norm(a + b * t + c * np.maximum(t - k, 0), s), 60,
        ranges=real(*"abck"), t=grid(0, 10), smooth=False),
    "chwirut": curve("exp(-b1*t)/(b2 + b3*t)", [0.1666, 5.165e-3, 1.215e-2], 3.2, grid(0.5, 6), 54),
    "danwood": curve("b1*t**b2", [0.769, 3.86], 0.033, grid(1.3, 1.7), 8),
    "boxbod": curve("b1*(1 - exp(-b2*t))", [213.8, 0.547], 10, grid(1, 10), 8),
    "rat43": curve("b1/(1 + exp(b2 - b3*t))**(1/b4)", [699.6, 5.28, 0.76, 1.28], 10, grid(1, 15), 30),
    "eckerle4": curve("b1/b2*exp(-((t - b3)/b2)**2/2)", [1.554, 4.089, 451.54], 0.0068, grid(400, 500), 50),
    "mgh09": curve("b1*(t**2 + t*b2)/(t**2 + t*b3 + b4)", [0.193, 0.191, 0.123, 0.136], 0.001, grid(0.06, 4), 40),
    "mgh10": curve("b1*exp(b2/(t + b3))", [5.61e-3, 6181.3, 345.2], 2.6, grid(50, 125), 16),
    "mgh17": curve("b1 + b2*exp(-t*b4) + b3*exp(-t*b5)", [0.375, 1.94, -1.46, 0.0129, 0.0221], 0.0005, grid(0, 320), 33),
    "kirby2": curve("(b1 + b2*t + b3*t**2)/(1 + b4*t + b5*t**2)", [1.67, -0.139, 2.6e-3, -1.72e-3, 2.17e-5], 0.16, grid(10, 370), 100),
    "thurber": curve("(b1 + b2*t + b3*t**2 + b4*t**3)/(1 + b5*t + b6*t**2 + b7*t**3)", [1288, 1491, 583.2, 75.4, 0.966, 0.398, 0.0497], 5, grid(-3, 2.2), 37),
    "gauss1": curve("b1*exp(-b2*t) + b3*exp(-(t - b4)**2/b5**2) + b6*exp(-(t - b7)**2/b8**2)", [98.8, 0.0105, 100.5, 67.5, 23.1, 72, 179, 18.4], 2.3, grid(1, 250), 250),
    "bennett5": curve("b1*(b2 + t)**(-1/b3)", [-2523.5, 46.7, 0.932], 0.0002, grid(7.4, 12.3), 154),
    "emax": curve("b1 + b2*t**b4/(b3**b4 + t**b4)", [5, 40, 20, 2], 2, grid(0, 100), 40, ["b3", "b4"]),
    "hahn1": curve("(b1 + b2*t + b3*t**2 + b4*t**3)/(1 + b5*t + b6*t**2 + b7*t**3)", [1.078, -0.1227, 4.086e-3, -1.426e-6, -5.76e-3, 2.405e-4, -1.231e-7], 0.08, grid(14, 850), 236),
    "lanczos": curve("b1*exp(-b2*t) + b3*exp(-b4*t) + b5*exp(-b6*t)", [0.0951, 1, 0.8607, 3, 1.5576, 5], 2e-6, grid(0, 1.15), 24),
    "gauss3": curve("b1*exp(-b2*t) + b3*exp(-(t - b4)**2/b5**2) + b6*exp(-(t - b7)**2/b8**2)", [98.9, 0.0109, 100.7, 111.6, 23.3, 73.7, 147.8, 19.7], 2.3, grid(1, 250), 250),
    "misra1c": curve("b1*(1 - (1 + 2*b2*t)**(-1/2))", [636.4, 2.08e-4], 0.058, grid(77, 760), 14),
    "rat42": curve("b1/(1 + exp(b2 - b3*t))", [72.46, 2.618, 0.0674], 1.16, grid(9, 79), 9),
    "sine": curve("b1 + b2*cos(t*b4) + b3*sin(t*b4)", [10.5, 3, 0.5, 0.5236], 2.2, grid(1, 168), 168),
    "damped-cosine": curve("b1*exp(-b2*t)*cos(b3*t + b4)", [5, 0.3, 4, 1], 0.3, grid(0, 10), 100),
    "logistic-growth": curve("b1/(1 + exp(-(t - b2)/b3))", [4.4e8, 1976, 46], 4e6, grid(1790, 2000), 22),
    "one-compartment": curve("b1*(exp(-b2*t) - exp(-b3*t))", [11, 0.08, 1.5], 0.4, grid(0.25, 24), 30, ["b1", "b2", "b3"]),
    "three-normals": case(
        f"w*{PHI.format('a', 's')} + v*{PHI.format('b', 's')} + (1 - w - v)*{PHI.format('c', 's')}",
        dict(w=0.1, v=0.6, a=9700, b=21000, c=33000, s=2000),
        lambda t, w, v, a, b, c, s: Mixture(w, stats.norm(a, s), Mixture(v / (1 - w), stats.norm(b, s), stats.norm(c, s))),
        100, ranges={"w": UNIT, "v": UNIT} | real(*"abc")),
    "contaminated-normal": case(
        f"w*{PHI.format('m', 'u')} + (1 - w)*{PHI.format('m', 'v')}", dict(w=0.85, m=1e-6, u=1e-9, v=9e-9),
        lambda t, w, m, u, v: Mixture(w, stats.norm(m, u), stats.norm(m, v)), 200, ranges={"w": UNIT, "m": R}),
    "beta-regression": case(
        "x**(k/(1 + exp(-a - b*t)) - 1) * (1 - x)**(k*(1 - 1/(1 + exp(-a - b*t))) - 1) / beta(k/(1 + exp(-a - b*t)), k*(1 - 1/(1 + exp(-a - b*t))))",
        dict(a=-1, b=0.6, k=40), lambda t, a, b, k: stats.beta(k * special.expit(a + b * t), k * special.expit(-a - b * t)),
        60, UNIT, real("a", "b"), gaussian),
    "gamma-regression": case(
        "(k/exp(a + b*t))**k * x**(k - 1) * exp(-k*x/exp(a + b*t)) / gamma(k)", dict(a=20, b=0.01, k=3),
        lambda t, a, b, k: stats.gamma(k, 0, np.exp(a + b * t) / k), 80, POSITIVE, real("a", "b"), grid(0, 200)),
    "student-regression": case(
        "gamma((v + 1)/2)/(gamma(v/2)*sqrt(v*pi)*s) * (1 + ((x - a - b*t)/s)**2/v)**(-(v + 1)/2)", dict(a=-4e5, b=200, s=3, v=2),
        lambda t, a, b, s, v: stats.t(v, a + b * t, s), 100, ranges=real("a", "b"), t=grid(1990, 2020)),
    "gev-trend": case(
        f"Piecewise(({GEV.replace('mu', '(a + b*t)')}, 1 + xi*(x - a - b*t)/s > 0), (0, True))", dict(a=-10, b=0.007, s=0.2, xi=0.15),
        lambda t, a, b, s, xi: stats.genextreme(-xi, a + b * t, s), 90, ranges=real("a", "b", "xi"), t=grid(1900, 1990)),
    "generalised-gamma": case(
        "c * x**(a*c - 1) * exp(-(x/s)**c) / (s**(a*c) * gamma(a))", dict(a=1.5, c=2, s=500),
        lambda t, a, c, s: stats.gengamma(a, c, 0, s), 600, POSITIVE),
    "truncated-normal": case(
        PHI.format("m", "s") + " * 2/(1 + erf(m/(s*sqrt(2))))", dict(m=1, s=2),
        lambda t, m, s: stats.truncnorm(-m / s, np.inf, m, s), 300, POSITIVE, real("m")),
    "exponentially-modified-normal": case(
        "r/2 * exp(r/2*(2*m + r*s**2 - 2*x)) * erfc((m + r*s**2 - x)/(sqrt(2)*s))", dict(m=400, s=40, r=0.01),
        lambda t, m, s, r: stats.exponnorm(1 / (s * r), m, s), 200, ranges=real("m")),
    "skellam": case(
        "exp(-a - b) * (a/b)**(x/2) * besseli(Abs(x), 2*sqrt(a*b))", dict(a=3, b=2),
        lambda t, a, b: stats.skellam(a, b), 100, "{..., -1, 0, 1, ...}"),
    "fatigue-life": case(
        "(sqrt(x/b) + sqrt(b/x))/(2*a*x*sqrt(2*pi)) * exp(-(x/b + b/x - 2)/(2*a**2))", dict(a=0.17, b=131000),
        lambda t, a, b: stats.fatiguelife(a, 0, b), 100, POSITIVE, censor=0.7),
}
# fmt: on


def check(name, seed):
    density, params, support, truth, family, n, covariate, censor, smooth = CASES[name]
    rng = np.random.default_rng(seed)
    t = covariate(rng, n) if covariate else None
    x = family(t, *truth).rvs(size=n, random_state=rng)
    censored = np.zeros(n, bool)
    if censor:
        limit = np.quantile(x, rng.uniform(censor - 0.2, censor + 0.2, n), method="lower")
        x, censored = np.minimum(x, limit), x > limit

    def loglik(theta):
        distribution = family(t, *theta)
        terms = logpdf(distribution, x)
        return np.sum(np.where(censored, distribution.logsf(x), terms) if censor else terms)

    model = mle.Model(density, params, support, covariates=["t"] * bool(covariate))
    fit = mle.fit(model, {"x": x, "t": t}, censored)
    theta = np.array(list(fit.estimates.values()))
    assert fit.loglik == pytest.approx(loglik(theta), rel=1e-8, abs=1e-7)

    # In units of the fit's own covariance the problem is round, so SciPy's search does well.
    axes = np.linalg.cholesky(fit.cov) if smooth else np.diag(np.abs(truth)) / 10
    with np.errstate(all="ignore"):
        rival = optimize.minimize(
            lambda z: -loglik(truth + axes @ z), 0 * theta, options={"maxiter": 12}
        )
    assert not -rival.fun > fit.loglik + 1e-6
    if smooth:
        curvature = approx_hess3(0 * theta, lambda z: -loglik(theta + axes @ z), epsilon=2e-4)
        assert curvature == pytest.approx(np.eye(len(theta)), abs=0.02)


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_scipy_and_is_not_beaten(name):
    check(name, seed=1)
