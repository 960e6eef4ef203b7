"""The catalogue: named models, each only a declaration."""

from functools import cache
from typing import Any

from .model.model import Model

REAL, POSITIVE, NONNEGATIVE, COUNTS = "(-oo, oo)", "(0, oo)", "[0, oo)", "{0, 1, ...}"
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


@cache
def __getattr__(name: str) -> Model:
    """Build a model when it is first asked for, since checking a density takes a moment."""
    if name not in _CATALOGUE:
        raise AttributeError(f"No model is named {name!r}. There are: {', '.join(_CATALOGUE)}.")
    density, params, support, *more = _CATALOGUE[name]
    return Model(density, params, support, **dict(*more))


def __dir__() -> list[str]:
    return list(_CATALOGUE)
