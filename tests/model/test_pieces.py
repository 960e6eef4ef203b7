import pickle

import pytest
import sympy as sp
from pytest import approx

import mlecourse as mle

REAL, POSITIVE = "(-oo, oo)", "(0, oo)"
PIECES = {"p": "expit(eta)", "eta": "a + b*x"}


def logit(density="p^y * (1 - p)^(1 - y)", where=PIECES, covariates=("x",)):
    return mle.Model(density, {"a": REAL, "b": REAL}, "{0, 1}", "y", covariates, where=where)


def test_pieces_are_written_out_and_kept():
    model, typed = logit(), logit("expit(a + b*x)^y * (1 - expit(a + b*x))^(1 - y)", None)
    assert model.density == typed.density and model.logpdf == typed.logpdf
    a, b, x = (model.symbols[name] for name in "abx")
    assert model.pieces == {"p": 1 / (1 + sp.exp(-a - b * x)), "eta": a + b * x}
    assert model.read("eta - a") == b * x
    assert model != typed and model == logit(where=dict(reversed(PIECES.items())))
    assert pickle.loads(pickle.dumps(model)) == model
    assert "eta = a + b*x" in repr(model) and r"\eta = a + b x" in model._repr_latex_()


def test_pieces_may_hold_the_variable_or_end_the_support():
    normal = mle.Model("exp(-z^2/2) / sqrt(2*pi)", {"mu": REAL}, where={"z": "x - mu"})
    assert mle.fit(normal, [1, 2, 6]).estimates["mu"] == approx(3)
    uniform = mle.Model("1/(2*a)", {"a": POSITIVE}, "[0, top]", where={"top": "2*a"})
    assert mle.fit(uniform, [1, 2, 6]).estimates["a"] == approx(3)
    assert pickle.loads(pickle.dumps(uniform)) == uniform


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"p": "expit(eta)", "eta": "a + b*x*p"}, "circle: (p uses eta|eta uses p), which uses"),
        (PIECES | {"odds": "exp(eta)"}, "odds is defined in `where`, but"),
        (PIECES | {"a": "2*b"}, "a is declared twice"),
        ({"p": "expit(etta)", "eta": "a + b*x"}, "In the piece p: Unknown name 'etta'"),
        (["p"], "where must map"),
        (
            {"p": "expit(u30)", "u0": "a + b*x"}
            | {f"u{k + 1}": f"u{k} * (1 + u{k})" for k in range(30)},
            "written out",
        ),
    ],
)
def test_bad_pieces(where, message):
    with pytest.raises(ValueError, match=message):
        logit(where=where)


def test_a_covariate_keeps_to_its_range():
    model = mle.Model(
        "p^y * (1 - p)^(1 - y)",
        {"a": "[0, 1]", "b": "[0, 1]"},
        "{0, 1}",
        "y",
        {"g": "{0, 1}"},
        where={"p": "a*(1 - g) + b*g"},
    )
    assert {*model.cloud["g"]} == {at["g"] for at in model.guesses(30)} == {0, 1}
    assert pickle.loads(pickle.dumps(model)) == model and "g in {0, 1}" in repr(model)
    fit = mle.fit(model, {"y": [0, 1, 1, 1, 0], "g": [0, 0, 1, 1, 1]})
    assert fit.estimates == approx({"a": 1 / 2, "b": 2 / 3})
    with pytest.raises(ValueError, match=r"g is outside its range \{0, 1\} in row 1 \(2\)"):
        mle.fit(model, {"y": [0, 1], "g": [0, 2]})
