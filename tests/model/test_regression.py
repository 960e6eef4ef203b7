import pickle
import tracemalloc
from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats

import mlecourse as mle

models = mle.models


def table(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "pay": rng.lognormal(size=rows),
            "educ": rng.permutation(np.arange(rows) % 4 + 1),
            "town": rng.permutation(np.resize(["York", "Ayr", "Hull"], rows)),
            "male": rng.random(rows) < 0.5,
            "odd name": rng.normal(size=rows),
        }
    )


def design(right, data):
    return mle.regression(models.normal, "y", f"mu ~ {right}").design(data)


TERMS = """age|pay|male|town|C(educ)|I(age**2)|log(pay)|`odd name`|np.abs(`odd name`)|center(pay)
|poly(age, 2)|bs(pay, df=4)|bs(age, df=4, include_intercept=True)|C(educ, contr.sum)|{age / 10}
|C(town, Treatment('Hull'))|C(age > 50)|C(town, levels=['York', 'Hull', 'Ayr'])|C(male)|Q('age')"""
products = st.lists(st.sampled_from(TERMS.replace("\n", "").split("|")), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(products.map(":".join), min_size=1, max_size=4), st.sampled_from(["0", "1"]))
def test_matrices_and_names_are_formulaics(terms, intercept):
    right, data = " + ".join([intercept, *terms]), table()
    expected, found = formulaic.model_matrix(right, data), design(right, data)
    assert found.names == [list(expected.columns)]
    assert found.matrices[0].flags.c_contiguous and found.matrices[0].dtype == float
    np.testing.assert_allclose(found.matrices[0].T, expected.to_numpy(float), atol=1e-12)
    again = pickle.loads(pickle.dumps(found)).at(data.iloc[[7, 3]])
    np.testing.assert_allclose(again.matrices[0], found.matrices[0][:, [7, 3]], atol=1e-12)


@pytest.mark.parametrize(
    ("left", "inverse", "allowed"),
    [
        ("logit(p)", special.expit, "(-oo, oo)"),
        ("log(p/(1 - p))", special.expit, "(-oo, oo)"),
        ("probit(p)", stats.norm.cdf, "(-oo, oo)"),
        ("log(-log(1 - p))", lambda z: 1 - np.exp(-np.exp(z)), "(-oo, oo)"),
        ("cloglog(p)", lambda z: 1 - np.exp(-np.exp(z)), "(-oo, oo)"),
        ("cauchit(p)", stats.cauchy.cdf, "(-oo, oo)"),
        ("p", lambda z: z, "[0, 1]"),
        ("-log(p)", lambda z: np.exp(-z), "[0, oo)"),
        ("sqrt(p)", np.square, "[0, 1]"),
    ],
)
def test_links(left, inverse, allowed):
    model = mle.regression(models.bernoulli, "y", f"{left} ~ age")
    assert model.predictors == ("eta",) and str(model.inner.params["eta"]) == allowed
    assert model.inner.at({"eta": 0.3}).logpdf(1) == approx(np.log(inverse(0.3)))
    assert mle.regression(models.bernoulli, "vote", f"{left} ~ pay").inner is model.inner


def test_several_formulas_offsets_and_sources():
    data = table().assign(nu=lambda d: d.pay**2)
    formulas = "mu ~ nu + age:town + offset(log(pay))", "log(sigma) ~ C(educ)"
    model = mle.regression(models.student_t, "y", *formulas)
    found = model.design(data)
    assert list(model.inner.params) == ["eta1", "eta2", "nu"]
    assert set(model.columns(data)) == {"nu", "age", "town", "pay", "educ"}
    assert found.names[0][:2] == ["Intercept", "mu.nu"]
    assert found.names[1][:2] == ["sigma.Intercept", "sigma.C(educ)[T.2]"]
    assert found.offsets[0] == approx(np.log(data.pay.to_numpy())) and found.offsets[1] is None
    assert found.sources["age:town[Ayr]"] == ("age", "town") and found.sources["Intercept"] == ()
    assert found.factors == {"town": ("Ayr", "Hull", "York"), "educ": (1, 2, 3, 4)}
    assert pickle.loads(pickle.dumps(model)) == model


@pytest.mark.parametrize(
    ("make", "cdf"), [(models.ordered_logit, special.expit), (models.ordered_probit, special.ndtr)]
)
def test_ordered_models(make, cdf):
    base = make(["low", "middle", "high"])
    for right in ("town", "0 + town"):
        model = mle.regression(base, "y", f"eta ~ {right}")
        assert model.design(table()).names == [["town[T.Hull]", "town[T.York]"]]
    at = model.inner.at({model.predictors[0]: 0.4, "cut1": -1, "cut2": 0.5})
    assert np.exp(at.logpdf(np.arange(3))) == approx(np.diff([0, cdf(-1.4), cdf(0.1), 1]))
    fit = mle.fit(base, ["low"] * 2 + ["high"] * 3 + ["middle"] * 5)
    assert cdf(list(fit.estimates.values())) == approx([0.2, 0.7])
    with pytest.raises(ValueError, match=r"levels.*row 1 \(Low\)"):
        mle.fit(base, ["low", "Low"])


def test_multinomial():
    base = models.multinomial([5, 1, 3])
    model = mle.regression(base, "y", "eta ~ age")
    found = model.design(table())
    assert found.names == [["1.Intercept", "1.age"], ["3.Intercept", "3.age"]]
    assert found.matrices[0] is found.matrices[1] and model.levels == (5, 1, 3)
    fit = mle.fit(base, [5, 5, 1, 3, 3, 3])
    assert list(fit.estimates.values()) == approx(np.log([1 / 2, 3 / 2]))


def test_a_multinomial_with_the_most_levels():
    etas = np.linspace(-1, 1, 39)
    at = models.multinomial(range(40)).at({f"eta{k}": eta for k, eta in enumerate(etas, 1)})
    assert at.logpdf(np.arange(40)) == approx(special.log_softmax([0, *etas]))


def test_data_as_users_hold_them(tmp_path):
    data, right = table(), "I(age**2) + I(age**12) + C(educ) + town + male + I(male + male) + pay"
    expected = design(right, data)
    assert expected.matrices[0][2] == approx(data.age.to_numpy(float) ** 12)
    assert expected.matrices[0][-2] == approx(2.0 * data.male.to_numpy())
    towns = pd.Categorical(data.town, ["Aberdeen", "Ayr", "Hull", "Leeds", "York"], ordered=True)
    small = data.drop(columns="odd name").astype({"age": "int8"}).assign(town=towns)
    small.to_stata(tmp_path / "study.dta")
    for held in (
        data.convert_dtypes(),
        data.astype(object),
        data.to_dict("list"),
        data.set_axis(["a", "b"] * 30),
        data.set_index(["town", "educ"], drop=False),
        pd.read_stata(tmp_path / "study.dta"),
    ):
        found = design(right, held)
        assert found.names == expected.names
        assert np.array_equal(found.matrices[0], expected.matrices[0])
        assert np.array_equal(found.at(data).matrices[0], expected.matrices[0])


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("age + twon", "'twon'. Did you mean town"),
        ("log(Pay)", "'Pay'. Did you mean pay"),
        ("odd name", "backticks"),
        ("log(educ - 1)", r"log\(educ - 1\) is missing or not a finite number in rows \d"),
        ("log(town)", "town does not hold plain numbers"),
        ("age + age^2", r"I\(age\*\*2\)"),
        ("I(age^2)", r"write \*\*"),
        ("factor(educ)", r"Use C\("),
        ("age:offset(pay)", "term of its own"),
        ("age - offset(pay)", "term of its own"),
        ("offset(town)", "numbers"),
        ("C(age > 0)", "in every row"),
        (". - age", "in place of the dot"),
        ("I(1e200 * age):I(1e200 * pay)", "too large"),
        ("age + y", "response"),
        ("age | pay", "several parts"),
        ("C(pay):C(age)", r"C\(pay\):C\(age\) needs"),
        ("C(town, levels=['Ayr'])", "town.*not one of the levels"),
    ],
)
def test_bad_right_sides(right, message):
    with pytest.raises(ValueError, match=message):
        design(right, table())


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ([], "a formula for each"),
        (["y ~ age"], "not the response"),
        (["mu^2 ~ age"], "cannot be solved"),
        (["mu/sigma ~ age"], "exactly one"),
        (["sigma ~ age", "log(sigma) ~ pay"], "two formulas"),
    ],
)
def test_bad_left_sides(formulas, message):
    with pytest.raises(ValueError, match=message):
        mle.regression(models.normal, "y", *formulas)


def test_a_column_may_be_one_of_pythons_words():
    data = table().rename(columns={"educ": "class", "pay": "yield", "town": "from"})
    found = design("C(class) + log(`yield`) + from", data)
    assert np.array_equal(
        found.matrices[0], design("C(educ) + log(pay) + town", table()).matrices[0]
    )
    assert found.names[0][3:6] == ["C(class)[T.4]", "log(yield)", "from[T.Hull]"]
    assert list(found.factors) == ["class", "from"] and found.sources["log(yield)"] == ("yield",)


def test_numbers_are_not_taken_for_levels():
    assert design("0 + u", {"u": [Decimal("1.5"), Decimal(2)]}).matrices[0].tolist() == [[1.5, 2]]
    with pytest.raises(ValueError, match=r"u .*text in row 1 \(n/a\)"):
        design("u", {"u": [1.5, "n/a", 2]})


def test_new_rows():
    found = design("C(educ) + center(pay)", table())
    row = found.at({"educ": 3.0, "pay": 2}).matrices[0][:, 0]
    assert row == approx([1, 0, 1, 0, 2 - table().pay.mean()])
    with pytest.raises(ValueError, match=r"educ.*row 1 \(9\)"):
        found.at({"educ": [1, 9], "pay": [1, 1]})


def test_new_rows_keep_the_summaries_and_order_of_the_first():
    data = table().astype({"town": pd.CategoricalDtype(["York", "Hull", "Ayr"], ordered=True)})
    right = (
        "0 + I((age - age.mean()) / np.std(`odd name`)) + I(town > 'Hull') + np.minimum(age, 50)"
    )
    row = design(right, data).at({"age": 70, "odd name": 1, "town": "Ayr"}).matrices[0][:, 0]
    assert row == approx([(70 - data.age.mean()) / np.std(data["odd name"]), 1, 50])
    for right in ("I(pay.rank())", "pd.qcut(pay, 3)", "np.cumsum(pay)"):
        found = design(right, data)
        with pytest.raises(ValueError, match="all the rows at once"):
            found.at(data.head(9))


def test_the_limit_on_coefficients_is_exact():
    assert len(design("C(id)", {"id": np.arange(500)}).names[0]) == 500
    for rows in (501, 100_000):
        with pytest.raises(ValueError, match=r"C\(id\) needs"):
            design("C(id)", {"id": np.arange(rows)})


def test_memory_is_little_more_than_the_matrix():
    data, right = table(50_000), "C(age) + town * pay"
    design(right, data)
    tracemalloc.start()
    size = design(right, data).matrices[0].nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * size


def test_display_keeps_text_as_text():
    model = mle.regression(models.bernoulli, "a$}<b>", "logit(p) ~ `x_1 & 2`")
    shown = model._repr_latex_()
    assert "p^{y} (1 - p)^{1 - y}" in shown and "<b" not in shown
    assert shown.replace(r"\$", "").count("$") == 2
    assert "logit(p) ~ `x_1 & 2`" in repr(model)
