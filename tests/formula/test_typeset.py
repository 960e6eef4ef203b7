"""Formulas are printed in textbook form, and printing never changes their value."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st

from mlecourse.formula.evaluating import compute
from mlecourse.formula.reading import parse
from mlecourse.formula.typeset import latex, plain

SYMBOLS = {name: sp.Symbol(name, positive=True) for name in ["p", "sigma", "sigma2", "Vmax"]}
SYMBOLS |= {name: sp.Symbol(name, real=True) for name in ["mu", "x"]}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-p + 1", "1 - p"),
        ("2 + 4*p + p^2", "p^{2} + 4 p + 2"),
        ("1/sqrt(2*pi)", r"\frac{1}{\sqrt{2 \pi}}"),
        ("sqrt(p/n)", r"\sqrt{\frac{p}{n}}"),
        ("sum(abs(mu - x[i]))", r"\sum_{i=1}^{n} |x_{i} - \mu|"),
        ("sum((x[i] - xbar)^2)/n", r"\frac{1}{n} \sum_{i=1}^{n} (x_{i} - \bar{x})^{2}"),
        ("xmin/2 + xmax/2", r"\frac{x_{(n)} + x_{(1)}}{2}"),
        ("exp(-(x[1] - mu)/sigma)", r"e^{-(x_{1} - \mu)/\sigma}"),
        ("sigma2^2", r"\sigma^{4}"),
        ("Vmax", r"\mathrm{Vmax}"),
    ],
)
def test_textbook_form(formula, expected):
    assert latex(parse(formula, SYMBOLS, ["x"])) == expected


def test_sigma2_is_a_second_sigma_beside_sigma1():
    assert latex(SYMBOLS["sigma2"], names=["sigma1", "sigma2"]) == r"\sigma_{2}"


def test_joined_conditions_read_back():
    formula = parse("indicator((x == 1 or mu != 2) and not (p < 1 and x == 3))", SYMBOLS)
    assert parse(plain(formula), SYMBOLS) == formula


LEAVES = st.sampled_from([*SYMBOLS.values(), sp.pi, *map(sp.S, [1, -1, 2, -3, "1/2", "-2/3"])])
POWERS = st.sampled_from([*map(sp.S, [-2, -1, 2, "1/2", "-1/2", "3/2"]), -SYMBOLS["p"] - 1])
FORMULAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(sp.Add, inner, inner),
        st.builds(sp.Mul, inner, inner, inner),
        st.builds(sp.Pow, inner, POWERS),
        st.builds(sp.Abs, inner),
    ),
    max_leaves=9,
)


@given(st.lists(FORMULAS, min_size=5, max_size=5))
def test_plain_text_reads_back_as_the_same_number(formulas):
    at = {"p": 0.3, "sigma": 1.7, "sigma2": 2.3, "Vmax": 0.9, "mu": -0.4, "x": 1.1}
    real = [f for f in formulas if not f.has(sp.I, sp.re, sp.arg) and np.isfinite(compute(f, at))]
    assume(real)
    for formula in real:
        assert compute(parse(plain(formula), SYMBOLS), at) == pytest.approx(compute(formula, at))
