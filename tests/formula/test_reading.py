"""Functions are read under the names that other software gives them."""

import pytest
import sympy as sp
from scipy import special

from mlecourse.formula.evaluating import compute
from mlecourse.formula.reading import parse

SYMBOLS = {"t": sp.Symbol("t", real=True)}


@pytest.mark.parametrize(
    ("names", "function"),
    [
        ("expit invlogit inv_logit plogis logistic sigmoid", special.expit),
        ("logit qlogis", special.logit),
        ("normcdf pnorm", special.ndtr),
        ("loggamma lgamma gammaln", special.gammaln),
    ],
)
def test_other_names(names, function):
    for name in names.split():
        assert compute(parse(f"{name}(t)", SYMBOLS), {"t": 0.3}) == pytest.approx(function(0.3))


@pytest.mark.parametrize("formula", ["gammaln(10^6)", "pnorm(pnorm(pnorm(pnorm(t))))"])
def test_another_name_has_the_same_limits(formula):
    with pytest.raises(ValueError, match="limit"):
        parse(formula, SYMBOLS)
