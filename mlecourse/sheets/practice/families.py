"""Draws densities: a family, on a transformed scale, reparameterised, with small constants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np
import sympy as sp
from sympy import exp, log, pi, sqrt

from ...formula.notation import HALF, ONE
from ...formula.typeset import plain
from ...model.model import Model

Random: TypeAlias = np.random.RandomState
Option = TypeVar("Option")
REAL, POSITIVE, UNIT, COUNTS = "(-oo, oo)", "(0, oo)", "(0, 1)", "{0, 1, ...}"

x, theta, sigma, tau, alpha = sp.symbols("x theta sigma tau alpha", positive=True)
mu, signed = sp.symbols("mu x", real=True)  # `signed` is an observation that may be negative


@dataclass(frozen=True)
class Family:
    """A density, with values of the parameters for tidy data, and P(X > x) if it is simple."""

    density: sp.Expr
    params: dict[str, str]
    support: str
    typical: tuple[float, ...] = (0.5, 1, 2, 3)
    survival: sp.Expr | None = None

    @property
    def model(self) -> Model:
        """The model, read from the text that an exam's notebook would hold."""
        return Model(plain(sp.powsimp(self.density)), self.params, self.support)


def pick(rng: Random, options: Sequence[Option]) -> Option:
    """One of the options. One that is listed twice is twice as likely."""
    return options[rng.randint(len(options))]


def power_gamma(rng: Random) -> Family:
    """A power of X is gamma with a known shape: Weibull, Rayleigh, Fréchet, Maxwell."""
    power = sp.S(pick(rng, [1, 1, 1, 2, 2, 2, 3, 4, HALF, -1, -2]))
    shape = pick(rng, {1: [1, 1, 2, 3, 4], 2: [1, 1, 2, HALF, 3 * HALF]}.get(power, [1, 1, 2]))
    scale = 1 / theta**power if power.is_Integer else theta
    rate = pick(rng, [theta, theta, 1 / theta, scale, scale / 2, pick(rng, [2, 3]) * theta])
    decay = exp(-rate * x**power)
    density = abs(power) * rate**shape * x ** (power * shape - 1) * decay / sp.gamma(shape)
    survival = None if shape != 1 else decay if power > 0 else 1 - decay
    return Family(density, {"theta": POSITIVE}, POSITIVE, survival=survival)


def power_law(rng: Random) -> Family:
    """A power of something uniform: the power density, Pareto, Lomax, Burr and Kumaraswamy."""
    a, c = pick(rng, [1, 1, 2, 3, 5]), pick(rng, [1, 1, 2, 3])
    # Each runs between 0 and 1 over the support.
    base, support = pick(
        rng,
        [
            (x / a, f"(0, {a})"),
            (x**c, UNIT),
            (1 - x**c, UNIT),
            (a / x, f"({a}, oo)"),
            (a / x, f"({a}, oo)"),
            (a / (a + x), POSITIVE),
            (1 / (1 + x**c), POSITIVE),
        ],
    )
    powers = [(theta, 0), (theta, 0), (1 / theta, 0), (theta + 1, -1), (2 * theta, 0)]
    top, bottom = sp.fraction(base)
    power, low = pick(rng, powers if base in (x, 1 - x, 1 / x, 1 / (1 + x)) else powers[:3])
    tail = sp.powdenest(top**power) * bottom**-power
    rising = base.diff(x).subs(x, HALF) > 0
    density = power * tail * (top.diff(x) / top - bottom.diff(x) / bottom) * (1 if rising else -1)
    typical = (0.25, 0.5) if power == 1 / theta else (1.5, 2, 3)
    return Family(
        density, {"theta": f"({low}, oo)"}, support, typical, 1 - tail if rising else tail
    )


def transformed_exponential(rng: Random) -> Family:
    """One of X - a, |X| and Gompertz's e^X - 1 is exponential."""
    a, rate = pick(rng, [1, 2, 3, 5]), pick(rng, [theta, 1 / theta, 2 * theta])
    wait, slope, support = pick(
        rng, [(x - a, ONE, f"({a}, oo)"), (exp(x) - 1, exp(x), POSITIVE), (abs(signed), HALF, REAL)]
    )
    decay = exp(-rate * wait)
    survival = None if support == REAL else decay
    return Family(rate * slope * decay, {"theta": POSITIVE}, support, survival=survival)


def _bell(rng: Random, mean: sp.Expr, variance: sp.Expr, *more: tuple) -> tuple[sp.Expr, str]:
    """The density and support if X, its logarithm, or one of `more` is normal."""
    scale, slope, support = pick(rng, [(signed, 1, REAL), (log(x), 1 / x, POSITIVE), *more])
    return slope * exp(-((scale - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance), support


def normal_mean(rng: Random) -> Family:
    """A normal or lognormal with a known variance."""
    density, support = _bell(rng, pick(rng, [1, 1, 1, 2]) * mu, sp.S(pick(rng, [1, 1, 2, 4])))
    return Family(density, {"mu": REAL}, support, (0.5, 1))


def normal_spread(rng: Random) -> Family:
    """A normal or lognormal with a known mean."""
    density, support = _bell(rng, sp.S(rng.randint(3)), pick(rng, [theta, theta**2, 1 / theta]))
    return Family(density, {"theta": POSITIVE}, support, (0.5, 1, 2))


def poisson(rng: Random) -> Family:
    """Counts, perhaps over a known exposure."""
    mean = pick(rng, [theta, theta**2, 1 / theta, *(k * theta for k in (2, 3, 4, 5))])
    density = sp.Pow(mean, x, evaluate=False) * exp(-mean) / sp.factorial(x)
    return Family(density, {"theta": POSITIVE}, COUNTS)


def trials(rng: Random) -> Family:
    """The successes in so many trials, or the failures before so many successes."""
    m, r = sp.S(rng.randint(1, 7)), sp.S(rng.randint(1, 4))
    ways, wins, losses, support = pick(
        rng,
        [
            (sp.binomial(m, x) if m > 1 else ONE, x, m - x, f"{{0, ..., {m}}}"),
            (sp.expand_func(sp.binomial(x + r - 1, r - 1)), r, x, COUNTS),
            (ONE, ONE, x - 1, "{1, 2, ...}"),
        ],
    )
    density, allowed = pick(
        rng,
        [
            *[(theta**wins * (1 - theta) ** losses, UNIT)] * 2,
            (theta**wins / (1 + theta) ** (wins + losses), POSITIVE),  # the odds
            (theta**losses / (1 + theta) ** (wins + losses), POSITIVE),  # the odds against
        ],
    )
    return Family(ways * density, {"theta": allowed}, support, (0.3, 0.5, 0.7))


def regular(rng: Random) -> Family:
    """Any family with one parameter and a fixed support."""
    often = [power_gamma, power_gamma, power_law, trials]
    return pick(
        rng, [*often, *often, transformed_exponential, normal_mean, normal_spread, poisson]
    )(rng)


def lifetime(rng: Random) -> Family:
    """A family of positive times, which may have a simple survival function."""
    return pick(rng, [*[power_gamma] * 5, *[power_law] * 3, transformed_exponential])(rng)


def restricted(rng: Random) -> Family:
    """A regular family whose parameter is known to lie on one side of a value."""
    family = regular(rng)
    ((name, allowed),) = family.params.items()
    edge = sp.S(pick(rng, ["1/2", "1/4", "1/3", "2/3"] if allowed == UNIT else [1, 1, 2, 3]))
    low, high = allowed.strip("()").split(", ")
    allowed = pick(rng, [f"[{edge}, {high})", f"({low}, {edge}]"])
    return replace(family, params={name: allowed}, typical=(float(edge),))


def moving(rng: Random) -> Family:
    """A support that ends at the parameter, or at a multiple of it."""
    k, c = sp.S(rng.randint(1, 6)), sp.S(pick(rng, [1, 1, 1, 2, 3]))
    end = c * theta
    density, support, allowed = pick(
        rng,
        [
            *[(k * x ** (k - 1) / end**k, f"[0, {end}]", POSITIVE)] * 2,
            (2 * end**2 / x**3, f"[{end}, oo)", POSITIVE),
            (k * theta**k / x ** (k + 1), "[theta, oo)", POSITIVE),
            (exp(end - x), f"[{end}, oo)", REAL),
            (k * exp(-k * (x - theta)), "[theta, oo)", REAL),
            (exp(-(x - theta) / k) / k, "[theta, oo)", REAL),
            (2 * x * exp(theta**2 - x**2), "[theta, oo)", POSITIVE),
            (1 / (theta - k), f"[{k}, theta]", f"({k}, oo)"),
        ],
    )
    return Family(density, {"theta": allowed}, support, (2, 3, 5, 8))


def two_parameters(rng: Random) -> Family:
    """A normal on some scale, an inverse Gaussian, or a threshold with a rate."""
    a, c = pick(rng, [1, 2, 3]), pick(rng, [1, 2, 3])
    spread, variance = pick(rng, [(sigma, sigma**2), (tau, tau), (tau, 1 / tau)])
    scales = [(log(x - a), 1 / (x - a), f"({a}, oo)"), (log(x + a), 1 / (x + a), f"(-{a}, oo)")]
    density, support = _bell(rng, mu, variance, *scales)
    bell = Family(density, {"mu": REAL, spread.name: POSITIVE}, support, (0.5, 1))
    wald = exp(-((x - mu) ** 2) / (2 * variance * mu**2 * x)) / sqrt(2 * pi * variance * x**3)
    rate = pick(rng, [alpha, 1 / alpha])
    edged, support, allowed = pick(
        rng,
        [
            (rate * exp(-rate * (x - theta)), "[theta, oo)", REAL),
            (c * rate * theta ** (c * rate) / x ** (c * rate + 1), "[theta, oo)", POSITIVE),
            (c * rate * x ** (c * rate - 1) / theta ** (c * rate), "(0, theta]", POSITIVE),
        ],
    )
    edge = Family(edged, {"alpha": POSITIVE, "theta": allowed}, support, (1, 2, 3))
    inverse = Family(wald, {"mu": POSITIVE, spread.name: POSITIVE}, POSITIVE, (1, 2))
    return pick(rng, [bell, bell, bell, inverse, edge, edge])
