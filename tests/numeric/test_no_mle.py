"""Each way for a maximum not to exist is refused, with the parameter and the cause."""
# The cases are a table, which reads best with long, plain rows.
# ruff: noqa: C408, E501

import numpy as np
import pytest
from scipy import stats

import mlecourse as mle

R, POSITIVE, COUNTS = "(-oo, oo)", "(0, oo)", "{0, 1, ...}"
NORMAL = "exp(-(x - ({0}))**2 / (2*s**2)) / (s*sqrt(2*pi))"
LOGIT = "exp(x*({0})) / (1 + exp({0}))"
U = (np.arange(40) + 0.5) / 40
T = np.arange(12.0)
GROUP = (T > 8) * 1

# fmt: off
CASES = {
    "quasi-separation": (
        LOGIT.format("a + b*t + c*g"), dict(a=R, b=R, c=R), "{0, 1}",
        dict(x=[0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1], t=T, g=GROUP),
        "as c grows without limit: x is predicted perfectly by g in 3 of the 12 rows"),
    "probit-separation": (
        "((1 + erf((a + b*t)/sqrt(2)))/2)**x * (1 - (1 + erf((a + b*t)/sqrt(2)))/2)**(1 - x)",
        dict(a=R, b=R), "{0, 1}", dict(x=T < 5, t=1e9 + T), r"b falls without limit.*\(complete separation"),
    "empty-group": (
        "exp(x*(a + b*g) - exp(a + b*g)) / factorial(x)", dict(a=R, b=R), COUNTS,
        dict(x=[3, 1, 4, 1, 5, 9, 2, 6, 5, 0, 0, 0], g=GROUP), "as b falls without limit.* by g"),
    "dummy-trap": (
        LOGIT.format("a + b*g + c*h + d*t"), dict(a=R, b=R, c=R, d=R), "{0, 1}",
        dict(x=T % 2, g=GROUP, h=1 - GROUP, t=T), "identify a, b and c: the constant, g and h are collinear"),
    "exact-line": (
        NORMAL.format("a + b*t"), dict(a=R, b=R, s=POSITIVE), R, dict(x=0.1 + 0.7 * T, t=T),
        "without bound as s approaches 0: the model fits x exactly"),
    "product": (
        "a*b*exp(-a*b*x)", dict(a=POSITIVE, b=POSITIVE), POSITIVE, dict(x=U), "not identify a and b"),
    "sum": (NORMAL.format("a + b"), dict(a=R, b=R, s=POSITIVE), R, dict(x=U), "not identify a and b:"),
    "beta-binomial-limit": (
        "binomial(10, x) * beta(x + a, 10 - x + b) / beta(a, b)", dict(a=POSITIVE, b=POSITIVE), "{0, ..., 10}",
        dict(x=[4, 5, 5, 6, 5, 4, 6, 5, 3, 5]), "as a and b grow without limit"),
    "student-limit": (
        "gamma((v + 1)/2) / (gamma(v/2)*sqrt(v*pi)*s) * (1 + ((x - m)/s)**2/v)**(-(v + 1)/2)",
        dict(m=R, s=POSITIVE, v="[1, oo)"), R, dict(x=U), "keeps rising as v grows without limit"),
    "lomax-limit": (
        "a/s * (1 + x/s)**(-a - 1)", dict(a=POSITIVE, s=POSITIVE), "[0, oo)", dict(x=U), "as a and s grow without limit:"),
    "skew-normal-limit": (
        "exp(-x**2/2)/sqrt(2*pi) * (1 + erf(a*x/sqrt(2)))", dict(a=R), R, dict(x=U), "a grows without limit"),
    "binomial-size": (
        "binomial(N, x) * p**x * (1 - p)**(N - x)", dict(N="{1, 2, ...}", p="(0, 1)"), "{0, ..., N}",
        dict(x=[0, 1, 9, 2, 14, 3, 0, 7]), "N grows without limit.*variance"),
    "weibull-spike": (
        "k/s * ((x - c)/s)**(k - 1) * exp(-((x - c)/s)**k)", dict(k=POSITIVE, s=POSITIVE, c=R), "(c, oo)",
        dict(x=5 + stats.weibull_min.ppf(U, 0.6)), "without bound as c approaches 5.0"),
    "gamma-all-equal": (
        "x**(a - 1)*exp(-x/b) / (gamma(a)*b**a)", dict(a=POSITIVE, b=POSITIVE), POSITIVE, dict(x=[3.0] * 5),
        "without bound.*all 5 values of x are 3"),
    "weibull-all-equal": (
        "k/s * (x/s)**(k - 1) * exp(-(x/s)**k)", dict(k=POSITIVE, s=POSITIVE), POSITIVE, dict(x=[3.3] * 5),
        "without bound as k grows"),
    "cauchy-ties": (
        "s/(pi*(s**2 + (x - m)**2))", dict(m=R, s=POSITIVE), R, dict(x=[2, 2, 2, 2, 1, 7]),
        "without bound as s approaches 0"),
    "open-edge": (
        "exp(-(x - m)**2/2)/sqrt(2*pi)", dict(m=POSITIVE), R, dict(x=[-1, 1, -2, 2]),
        r'(?s)m approaches 0, which \(0, oo\) leaves out.*closed range "\[0, oo\)"'),
    "poisson-zeros": (
        "exp(-m)*m**x/factorial(x)", dict(m=POSITIVE), COUNTS, dict(x=[0] * 6), "all 6 values of x are 0"),
    "pareto-all-equal": (
        "a*c**a/x**(a + 1)", dict(a=POSITIVE, c=POSITIVE), "[c, oo)", dict(x=[0.5157] * 3), "a grows without limit"),
    "one-point-uniform": ("1/(2*h)", dict(m=R, h=POSITIVE), "[m - h, m + h]", dict(x=[0.77]), "h approaches 0"),
    "gamma-at-zero": ("x**(a - 1)*exp(-x)/gamma(a)", dict(a=POSITIVE), "[0, oo)", dict(x=[0, 1, 2]), "infinite at x = 0"),
    "gumbel-limit": (
        "(1 + k*(x - m)/s)**(-1/k - 1) * exp(-(1 + k*(x - m)/s)**(-1/k)) / s", dict(m=R, s=POSITIVE, k="(0, 1)"),
        "(m - s/k, oo)", dict(x=stats.norm.ppf(U, 3e4, 1e3)), "keeps rising as k approaches 0"),
    "straight-saturation": (
        NORMAL.format("a*t/(k + t)"), dict(a=POSITIVE, k=POSITIVE, s=POSITIVE), R,
        dict(x=T + 0.02 * T**2, t=T), "as a and k grow without limit"),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_refusal_names_parameter_and_cause(name):
    density, params, support, data, message = CASES[name]
    model = mle.Model(density, params, support, covariates=[c for c in data if c != "x"])
    with pytest.raises(mle.NoMLE, match=message):
        mle.fit(model, data)


@pytest.mark.parametrize("name", ["beta", "gamma"])
@pytest.mark.parametrize("spread", [1e-6, 1e-7, 1e-9])
@pytest.mark.parametrize(("centre", "n"), [(0.5, 3), (0.2, 2), (0.9, 30)])
def test_a_peak_beyond_floating_point_is_not_denied(name, spread, centre, n):
    """Two distinct values are enough for both families to have an MLE, at huge shapes."""
    x = centre + spread * np.linspace(-1, 1, n)
    shape = centre**2 / x.var() * (1 - centre if name == "beta" else 1)  # the normal limit
    try:
        alpha = mle.fit(getattr(mle.models, name), x).estimates["alpha"]
    except RuntimeError as error:
        assert "cannot tell" in str(error) or "did not converge" in str(error)
    else:
        assert alpha == pytest.approx(shape, rel=0.1)
