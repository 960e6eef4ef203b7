"""Derivations of textbook exercises agree with model-worked answers."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, special

import mlecourse as mle
from mlecourse.formula.evaluating import compute

CASES = tomllib.loads(Path(__file__).with_name("homework.toml").read_text(encoding="utf-8"))
IRREGULAR = [name for name, case in CASES.items() if case.get("information") == "none"]
SAMPLES = {
    "real": [1.7, -0.4, 2.9, 0.8, -1.3, 3.6, 2.2],
    "negative": [-2.6, -0.8, 0.5, -4.1, -1.9],
    "positive": [0.6, 2.9, 1.1, 4.7, 0.25, 3.4, 1.6],
    "unit": [0.14, 0.62, 0.37, 0.85, 0.51],
    "narrow": [3.2, 3.9, 3.5, 3.45, 3.7],
    "counts": [3, 0, 2, 1, 6, 2, 4],
    "binary": [1, 0, 0, 1, 0, 0, 0],
}
TOOLS = vars(np) | vars(special) | {"nnls": optimize.nnls, "round": np.round}
TOOLS["ols"] = lambda y, *xs: np.linalg.lstsq(np.c_[np.broadcast_arrays(*xs)], y)[0]
TOOLS["peak"] = lambda f, points, limit: max((t for t in points if 0 < t <= limit), key=f)


def build(case):
    names = ["density", "params", "support", "variable", "covariates", "known"]
    return mle.Model(**{name: case[name] for name in names if name in case})


def samples(case):
    for sample in case["samples"]:
        sample = SAMPLES[sample] if isinstance(sample, str) else sample
        columns = sample if isinstance(sample, dict) else {"x": sample}
        yield {name: np.array(column, dtype=float) for name, column in columns.items()}


def worked(case, key, data):
    values = {**case.get("known", {}), **data, "n": len(data[case.get("variable", "x")])}
    for name, formula in case[key].items():
        values[name] = float(eval(formula, dict(TOOLS), values))
    return {name: values[name] for name in case[key]}


def having(key):
    return [name for name, case in CASES.items() if key in case]


@pytest.mark.parametrize("name", having("mle"))
def test_estimates(name):
    case = CASES[name]
    model = build(case)
    steps = mle.derive(model)
    for data in samples(case):
        expected = worked(case, "mle", data)
        assert steps.evaluate(data) == pytest.approx(expected)
        values = {**model.known, **data, "n": len(data[model.variable])}
        shown = {k: compute(f, values).item() for k, f in steps.mle.items() if f is not None}
        assert shown == pytest.approx(expected)
    debris = r"Dummy|Piecewise\w|mean\[|\b_\d|\bzoo\b|\bnan\b|@|\bre\(|\bim\("
    assert not re.search(debris, repr(steps) + steps.to_latex())


@pytest.mark.parametrize("name", having("moments"))
def test_moments(name):
    case = CASES[name]
    moments = mle.method_of_moments(build(case))
    for data in samples(case):
        assert moments.evaluate(data) == pytest.approx(worked(case, "moments", data))
    assert "@" not in repr(moments) + moments.to_latex()


@pytest.mark.parametrize("name", [k for k in having("information") if k not in IRREGULAR])
def test_information(name):
    case = CASES[name]
    information = mle.derive(build(case)).information
    values = {**case["at"], **case.get("known", {}), "n": 7}
    found = information.subs({s: values[s.name] for s in information.free_symbols})
    expected = 7 * np.array(eval(case["information"], dict(TOOLS), values), dtype=float)
    assert np.array(sp.N(found), dtype=float) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", IRREGULAR)
def test_no_information_where_the_theory_fails(name):
    assert mle.derive(build(CASES[name])).information is None
