"""Whatever the library prints can be typed back, and no text gives anything but a ValueError."""

from contextlib import suppress

import mpmath
import pytest
import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st

import mlecourse as mle
from mlecourse.formula.exact import NotReal, Precise
from mlecourse.formula.reading import parse
from mlecourse.formula.typeset import latex, plain

AT = {"p": 0.3, "lambda": 1.7, "sigma2": 2.3, "beta": 0.9, "mu_0": 0.4, "rate": 1.1}
SYMBOLS = {name: sp.Symbol(name, positive=True) for name in AT}
SAMPLE = {"x": [0.8, 2.1, 1.3], "y": [1.5, 0.2, 0.7]}

FORMS = """({} + {}); ({} - {}); {}*{}; {}/({}); ({})^2; ({})^(-p); p^({}); sqrt({}); log({});
    exp(-{}); abs({} - 1); gamma({}); digamma({}); erf({}); max({}, 1); indicator({} < 2);
    binomial({}, p); factorial({}); atan({}); sum(x*{}); sum(log(x + {})); prod(y + {});
    sum((x - {})^2); max(x/y)*{}"""
LEAVES = [*AT, "n", "xbar", "ymax", "xmin", "xmedian", "x[1]", "sum(y)", "pi", "2", "3", "(1/2)"]
TEXTS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS.split(";")), inner, inner),
    max_leaves=8,
)


def value(formula, at=AT | SAMPLE):
    with suppress(NotReal):
        return Precise(at, 3)(formula)
    return mpmath.nan


@pytest.mark.parametrize("write", [plain, latex])
@given(texts=st.lists(TEXTS, min_size=4, max_size=4))
def test_what_is_printed_reads_back_as_the_same_number(write, texts):
    formulas = []
    for text in texts:
        with suppress(ValueError):  # past a limit, or 1/0
            formulas.append(parse(text, SYMBOLS, SAMPLE))
    finite = [formula for formula in formulas if abs(value(formula)) < 1e100]
    assume(finite)
    for formula in finite:
        again = parse(write(formula), SYMBOLS, SAMPLE)
        assert float(value(again)) == pytest.approx(float(value(formula))), write(formula)


@pytest.mark.parametrize("name", ["bernoulli", "poisson", "normal", "gamma", "pareto", "laplace"])
def test_the_lines_of_a_derivation_read_back(name):
    model = getattr(mle.models, name)
    found, sample = mle.derive(model), {"x": [1, 0, 1] if model.support.integer else [2, 3, 5.5]}
    at = sample | dict.fromkeys(model.params, 0.6)
    symbols = {name: model.symbols[name] for name in model.params}
    lines = [found.likelihood.formula, found.loglik.formula, *found.score.values()]
    for line in filter(None, [*lines, *found.mle.values(), *found.se.values()]):
        for write in (plain, latex):
            again = parse(write(line), symbols, ["x"])
            assert float(value(again, at)) == pytest.approx(float(value(line, at))), write(line)


PIECES = r"""x y p n i j e xbar x_i x[i] lambda σ β Σ ∏ √ ² ⁻¹ ᵢ ̄ ̂ ( ) ( ) [ ] { } | + - * / ^ _
    ! , . = < & 0 1 2 9 .5 1e308 oo log exp sum max gamma Piecewise True and not .sum() ` ' $
    \ \frac \sum_ \left| \right| \bar \hat \sqrt \binom \text \begin{cases}
    \end{cases} _{i=0}^{n-1} (i,0,n)"""
JUMBLES = st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=9).map("".join)


@given(st.lists(JUMBLES | st.text(max_size=20), min_size=20, max_size=20))
def test_any_text_gives_a_formula_or_a_value_error(texts):
    for text in texts:
        try:
            formula = parse(text, SYMBOLS, SAMPLE)
        except ValueError as error:
            assert str(error)
        else:
            assert isinstance(formula, sp.Expr) and plain(formula) and latex(formula)
