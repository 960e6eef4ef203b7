"""The catalogue: named models, each only a declaration."""

from collections.abc import Hashable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from .model.model import Model

REAL, POSITIVE, NONNEGATIVE, COUNTS = "(-oo, oo)", "(0, oo)", "[0, oo)", "{0, 1, ...}"
MAX_LEVELS = 40  # a longer density passes the limits on a formula
ON_X = {"variable": "y", "covariates": ["x"]}

# density, parameters, support, and any further arguments of Model
_CATALOGUE: dict[str, tuple[Any, ...]] = {
    "bernoulli": ("p^x * (1 - p)^(1 - x)", {"p": "[0, 1]"}, "{0, 1}"),
    "bernoulli_odds": ("eta^x / (1 + eta)", {"eta": NONNEGATIVE}, "{0, 1}"),
    "binomial": (
        "binomial(m, x) * p^x * (1 - p)^(m - x)",
        {"p": "[0, 1]"},
        "{0, ..., m}",
        {"known": {"m": 10}},
    ),
    "geometric": ("p * (1 - p)^(x - 1)", {"p": "(0, 1]"}, "{1, 2, ...}"),
    "poisson": ("lambda^x * exp(-lambda) / factorial(x)", {"lambda": NONNEGATIVE}, COUNTS),
    "negative_binomial": (
        "gamma(x + r) / (gamma(r) * factorial(x)) * (r/(r + mu))^r * (mu/(r + mu))^x",
        {"mu": POSITIVE, "r": POSITIVE},
        COUNTS,
    ),
    "zero_inflated_poisson": (
        "Piecewise((w + (1 - w) * exp(-lambda), x == 0), "
        "((1 - w) * lambda^x * exp(-lambda) / factorial(x), True))",
        {"w": "[0, 1)", "lambda": POSITIVE},
        COUNTS,
    ),
    "discrete_uniform": ("1/N", {"N": "{1, 2, ...}"}, "{1, ..., N}"),
    "uniform": ("1/theta", {"theta": POSITIVE}, "[0, theta]"),
    "normal": (
        "exp(-(x - mu)^2 / (2*sigma^2)) / sqrt(2*pi*sigma^2)",
        {"mu": REAL, "sigma": POSITIVE},
        REAL,
    ),
    "normal_variance": (
        "exp(-(x - mu)^2 / (2*tau)) / sqrt(2*pi*tau)",
        {"mu": REAL, "tau": POSITIVE},
        REAL,
    ),
    "normal_nonnegative_mean": ("exp(-(x - mu)^2 / 2) / sqrt(2*pi)", {"mu": NONNEGATIVE}, REAL),
    "lognormal": (
        "exp(-(log(x) - mu)^2 / (2*sigma^2)) / (x * sigma * sqrt(2*pi))",
        {"mu": REAL, "sigma": POSITIVE},
        POSITIVE,
    ),
    "exponential": ("lambda * exp(-lambda*x)", {"lambda": POSITIVE}, NONNEGATIVE),
    "gamma": (
        "x^(alpha - 1) * exp(-x/beta) / (gamma(alpha) * beta^alpha)",
        {"alpha": POSITIVE, "beta": POSITIVE},
        POSITIVE,
    ),
    "weibull": (
        "k/lambda * (x/lambda)^(k - 1) * exp(-(x/lambda)^k)",
        {"k": POSITIVE, "lambda": POSITIVE},
        POSITIVE,
    ),
    "rayleigh": ("x/sigma^2 * exp(-x^2 / (2*sigma^2))", {"sigma": POSITIVE}, POSITIVE),
    "inverse_gaussian": (
        "sqrt(lambda / (2*pi*x^3)) * exp(-lambda * (x - mu)^2 / (2*mu^2*x))",
        {"mu": POSITIVE, "lambda": POSITIVE},
        POSITIVE,
    ),
    "pareto": ("alpha * nu^alpha / x^(alpha + 1)", {"alpha": POSITIVE, "nu": POSITIVE}, "[nu, oo)"),
    "beta": (
        "gamma(alpha + beta) / (gamma(alpha) * gamma(beta)) * x^(alpha - 1) * (1 - x)^(beta - 1)",
        {"alpha": POSITIVE, "beta": POSITIVE},
        "(0, 1)",
    ),
    "laplace": ("exp(-abs(x - mu)/b) / (2*b)", {"mu": REAL, "b": POSITIVE}, REAL),
    "cauchy": (
        "1 / (pi * sigma * (1 + ((x - mu)/sigma)^2))",
        {"mu": REAL, "sigma": POSITIVE},
        REAL,
    ),
    "student_t": (
        "gamma((nu + 1)/2) / (gamma(nu/2) * sqrt(nu*pi) * sigma) "
        "* (1 + ((x - mu)/sigma)^2 / nu)^(-(nu + 1)/2)",
        {"mu": REAL, "sigma": POSITIVE, "nu": POSITIVE},
        REAL,
    ),
    "gumbel": (
        "exp(-(x - mu)/beta - exp(-(x - mu)/beta)) / beta",
        {"mu": REAL, "beta": POSITIVE},
        REAL,
    ),
    "linear_regression": (
        "exp(-(y - alpha - beta*x)^2 / (2*sigma2)) / sqrt(2*pi*sigma2)",
        {"alpha": REAL, "beta": REAL, "sigma2": POSITIVE},
        REAL,
        ON_X,
    ),
    "logistic_regression": (
        "exp(y * (alpha + beta*x)) / (1 + exp(alpha + beta*x))",
        {"alpha": REAL, "beta": REAL},
        "{0, 1}",
        ON_X,
    ),
    "poisson_regression": (
        "exp(y * (alpha + beta*x) - exp(alpha + beta*x)) / factorial(y)",
        {"alpha": REAL, "beta": REAL},
        COUNTS,
        ON_X,
    ),
}


def ordered_logit(levels: Iterable[Hashable]) -> Model:
    """Ordered levels, with P(x ≤ level j) = expit(cut j − η). Without a regression, η is 0."""
    return _ordered("expit", _listed(levels))


def ordered_probit(levels: Iterable[Hashable]) -> Model:
    """Ordered levels, with P(x ≤ level j) = Φ(cut j − η). Without a regression, η is 0."""
    return _ordered("normcdf", _listed(levels))


def multinomial(levels: Iterable[Hashable]) -> Model:
    """Levels in no order. Each but the first has an η: its log-odds against the first."""
    return _multinomial(_listed(levels))


@cache
def _ordered(cdf: str, levels: tuple[Hashable, ...]) -> Model:
    last = len(levels) - 1
    below = {f"F{j}": f"{cdf}(cut{j} - eta)" for j in range(1, last + 1)}
    cases = ["(F1, x == 0)", *(f"(F{j + 1} - F{j}, x == {j})" for j in range(1, last))]
    density = f"Piecewise({', '.join(cases)}, (1 - F{last}, True))"
    cuts = {f"cut{j}": REAL for j in range(1, last + 1)}
    model = Model(
        density, cuts, f"{{0, ..., {last}}}", known={"eta": 0}, where=below, levels=levels
    )
    model.among = partial(_ordered, cdf)
    return model


@cache
def _multinomial(levels: tuple[Hashable, ...]) -> Model:
    others = range(1, len(levels))
    chosen = " + ".join(f"eta{j} * (x == {j})" for j in others)
    total = " + ".join(f"exp(eta{j})" for j in others)
    params, support = {f"eta{j}": REAL for j in others}, f"{{0, ..., {others[-1]}}}"
    model = Model(f"exp({chosen}) / T", params, support, where={"T": f"1 + {total}"}, levels=levels)
    model.among = _multinomial
    return model


def _listed(levels: Iterable[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(levels, str | set | frozenset) or not isinstance(levels, Iterable):
        raise ValueError('List the levels in order, such as ["low", "middle", "high"].')
    found = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    if not 2 <= len(found) <= MAX_LEVELS:
        raise ValueError(f"List 2 to {MAX_LEVELS} levels, each once, not {len(found)}.")
    if any(str(level) in ("nan", "None", "<NA>") and not isinstance(level, str) for level in found):
        raise ValueError("A missing value cannot be a level.")
    return found


@cache
def __getattr__(name: str) -> Model:
    """Build a model when it is first asked for, since checking a density takes a moment."""
    if name not in _CATALOGUE:
        raise AttributeError(f"No model is named {name!r}. There are: {', '.join(_CATALOGUE)}.")
    density, params, support, *more = _CATALOGUE[name]
    return Model(density, params, support, **dict(*more))


def __dir__() -> list[str]:
    return list(_CATALOGUE)
