"""The constants and functions that a formula may use, under every name that they go by."""

from collections.abc import Callable

import sympy as sp

CONSTANTS = {"pi": sp.pi, "e": sp.E, "E": sp.E, "oo": sp.oo, "inf": sp.oo}
CONSTANTS |= {"EulerGamma": sp.EulerGamma}
_SYMPY_NAMES = """exp log sqrt Abs sign Max Min floor ceiling sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh erf erfc gamma loggamma digamma trigamma polygamma beta factorial
    binomial zeta cbrt besseli besselk Eq Ne Lt Le Gt Ge And Or Not Piecewise Rational"""
FUNCTIONS: dict[str, Callable] = {
    **{name.lower(): getattr(sp, name) for name in _SYMPY_NAMES.split()},
    "log2": lambda z: sp.log(z, 2),
    "log10": lambda z: sp.log(z, 10),
    "log1p": lambda z: sp.log(1 + z),
    "expm1": lambda z: sp.exp(z) - 1,
    "ifelse": lambda condition, a, b: sp.Piecewise((a, condition), (b, True)),
    "cot": lambda z: sp.cos(z) / sp.sin(z),
    "atan2": lambda y, x: sp.atan2(y, x, evaluate=False),
    "sech": lambda z: 1 / sp.cosh(z),
    "expit": lambda z: 1 / (1 + sp.exp(-z)),
    "logit": lambda p: sp.log(p / (1 - p)),
    "normcdf": lambda z: (1 + sp.erf(z / sp.sqrt(2))) / 2,
    "normpdf": lambda z: sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi),
    "indicator": lambda condition: sp.Piecewise((1, condition), (0, True)),
    "heaviside": lambda z: (1 + sp.sign(z, evaluate=False)) / 2,
    "kroneckerdelta": lambda a, b: sp.Piecewise((1, sp.Eq(a, b)), (0, True)),
}
# What R, NumPy, SciPy and Stata call the same functions.
_OTHER_NAMES = {
    "log": "ln",
    "max": "maximum pmax",
    "min": "minimum pmin",
    "ceiling": "ceil",
    "binomial": "choose comb binom",
    "loggamma": "lgamma gammaln",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "expit": "invlogit inv_logit plogis logistic sigmoid",
    "logit": "qlogis",
    "ifelse": "where",
    "normcdf": "pnorm ndtr",
    "normpdf": "dnorm",
}
FUNCTIONS |= {k: FUNCTIONS[name] for name, others in _OTHER_NAMES.items() for k in others.split()}
# Those that take conditions, that grow fast with a whole number, and that are slow when nested.
LOGIC = {sp.And, sp.Or, sp.Not, sp.Piecewise, FUNCTIONS["indicator"], FUNCTIONS["ifelse"]}
GROWING = {sp.gamma, sp.loggamma, sp.digamma, sp.trigamma, sp.polygamma, sp.beta, sp.factorial}
GROWING |= {sp.binomial, sp.zeta, sp.besseli, sp.besselk}
SPECIAL = GROWING | {sp.erf, sp.erfc, FUNCTIONS["normcdf"]}
