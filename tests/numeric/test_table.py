"""Fits side by side: the numbers are statsmodels', and names stay text in every format."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import mlecourse as mle
from mlecourse.numeric.report.tex import as_tex

ANES = mle.datasets.load("anes96")
ODD = ["<b>50% & up</b>", r"\input{x}$_#", "[a]~^", "β ≥ 中"]


def logit(terms, data=ANES, **keywords):
    model = mle.regression(mle.models.bernoulli, "dole", f"logit(p) ~ {terms}")
    return mle.fit(model, data, **keywords)


def row(table, label):
    """The cells of a row of the plain text, and of the one under it."""
    lines = repr(table).splitlines()
    k = next(k for k, line in enumerate(lines) if line.startswith(label + " "))
    return lines[k].removeprefix(label).split(), lines[k + 1].split()


@pytest.fixture(scope="module")
def odd():
    data = ANES.assign(group=np.resize(["!", *ODD], len(ANES)))
    return mle.table(**{ODD[0]: logit("group", data), ODD[1]: logit("age", weights="education")})


def test_the_numbers_are_those_of_statsmodels():
    table = mle.table(logit("age"), Adjusted=logit("age + income"))
    expected = smf.logit("dole ~ age + income", ANES).fit(disp=0)
    column = table.to_frame()["Adjusted"]
    for name in expected.params.index:
        assert list(column[name]) == approx([expected.params[name], expected.bse[name]], rel=1e-5)
    facts = [column[label, ""] for label in ("n", "Log-likelihood", "AIC")]
    assert facts == approx([944, expected.llf, expected.aic])
    assert np.isnan(table.to_frame().loc[("income", "estimate"), "(1)"])
    estimate, se = expected.params["income"], expected.bse["income"]
    assert row(table, "income") == ([f"{estimate:.3f}"], [f"({se:.3f})"])


def test_a_working_likelihood_is_named_and_has_no_aic():
    table = mle.table(logit("age", cluster="income"))
    options = {"cov_type": "cluster", "cov_kwds": {"groups": ANES.income}, "disp": 0}
    expected = smf.logit("dole ~ age", ANES).fit(**options).bse["age"] * (942 / 943) ** 0.5
    assert table.to_frame().loc[("age", "se"), "(1)"] == approx(expected, rel=1e-5)
    assert row(table, "Clusters")[0] == ["24"]
    text = repr(table)
    assert "Pseudo-log-likelihood" in text and "sandwich" in text and "AIC" not in text


def test_fixed_counted_and_rowless_fits():
    held = mle.fit(mle.models.normal, [1.0, 3.0], counts=[600, 600], fixed={"sigma": 2})
    own = mle.maximise(lambda mu: -2 * (mu - 1) ** 2, {"mu": "(-oo, oo)"}, {"mu": 0})
    table = mle.table(held, own)
    assert row(table, "mu") == (["2.000", "1.000"], [f"({2 / 1200**0.5:.3f})", "(0.500)"])
    assert row(table, "sigma") == (["2.000"], ["(fixed)"])
    assert row(table, "n")[0] == ["1,200"]


@pytest.mark.parametrize("power", range(-14, 15, 2))
def test_two_figures_show_at_any_scale(power):
    fit = mle.fit(mle.models.normal, np.array([1.0, 2, 4, 8]) * 10.0**power)
    (estimate,), (se,) = row(mle.table(fit), "mu")
    expected = np.array([3.75, np.std([1, 2, 4, 8]) / 2]) * 10.0**power
    assert [float(estimate), float(se.strip("()"))] == approx(expected, rel=0.05, abs=0)


def test_a_new_coefficient_goes_before_the_scale():
    fits = (
        mle.fit(mle.regression(mle.models.normal, "age", f"mu ~ {term}"), ANES)
        for term in ("income", "party")
    )
    names = list(pd.unique(mle.table(*fits).to_frame().index.get_level_values(0)))
    assert names[:4] == ["Intercept", "income", "party", "sigma"]


def test_a_long_table_has_a_line_for_each_coefficient():
    table = mle.table(logit("C(income) + age"))
    assert re.fullmatch(r"-?[\d.]+ \([\d.]+\)", " ".join(row(table, "age")[0]))


def test_names_stay_text(odd):
    page, source = odd._repr_html_(), odd.to_latex()
    assert "<b>" not in page and "&lt;b&gt;50% &amp; up" in page and "mathjax_ignore" in page
    assert r"50\% \& up" in source and r"\input" not in source
    assert as_tex("[a]--b") == "{}[a]-{}-b"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_the_latex_compiles(odd, tmp_path):
    letters = as_tex("".join(map(chr, [*range(0x500), *range(0x2000, 0x2300)])))
    body = odd.to_latex() + mle.table(logit("C(income)")).to_latex() + letters
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_it_needs_fits():
    with pytest.raises(ValueError, match="results of `fit`"):
        mle.table(mle.models.normal)
