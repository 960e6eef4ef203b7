"""What a student is told about each kind of answer."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import mlecourse as mle
from mlecourse.sheets.feedback import Feedback

NORMAL = {"params": {"mu": "(-oo, oo)", "sigma": "(0, oo)"}}
VARIANCE = "sum((x - xbar)^2)/n"


def verdict(kind, right, answer, **options):
    sheet = mle.Sheet("test", format=1)
    getattr(sheet, kind)("q", right, **options)
    sheet.answer("q", answer)
    return sheet._score().verdicts[0]


@pytest.mark.parametrize(
    "right, answer, mistake",
    [
        ("-n/sigma^2", "n/sigma^2", "sign"),
        ("n/sigma - sum(x)", "n/sigma + n*xbar", "sign of a term"),
        ("sigma^2/n", "n/sigma^2", "reciprocal"),
        ("n/sigma^2", "1/sigma^2", "lost factor of n"),
        ("sum(x) - n*mu", "sum(x) - mu", "lost factor of n"),
        ("xbar", "sum(x)", "extra factor of n"),
        (VARIANCE, "(sum(x^2) - n*xbar^2)/(n - 1)", "n - 1 for n"),
        (f"sqrt({VARIANCE})", "sqrt(sum((x - xbar)^2)/(n - 1))", "n - 1 for n"),
        ("sum((x - xbar)^2)/(n - 1)", VARIANCE, "n for n - 1"),
        (VARIANCE, f"sqrt({VARIANCE})", "square root"),
        ("sigma/sqrt(n)", "sigma^2/n", "square"),
        ("sum(x - mu)/sigma^2", "sum(x - mu)/sigma", "sigma for sigma^2"),
        ("n*log(sigma) - sigma*sum(x)", "n*sigma - sigma*sum(x)", "lost log"),
        ("max(xbar, 0)", "xbar", "forgotten boundary"),
        ("indicator(xmax <= sigma)/sigma^n", "sigma^-n", "forgotten boundary"),
        ("xbar", "mu", "parameter in a statistic"),
        ("n/sigma^2", "sum((x - mu)^2)/sigma^4", "data in an expectation"),
        ("-n*log(2*pi*sigma)", "-n*log(sigma)", "constant"),
    ],
)
def test_general_mistakes_in_formulas_are_named(right, answer, mistake):
    found = verdict("formula", right, answer, **NORMAL)
    assert (found.status, found.marks, found.mistake) == ("wrong", 0, mistake)


@pytest.mark.parametrize(
    "right, answer",
    [
        ("-sum(x^2)/sigma^2", "xbar"),  # Its root is defined only where both are 0.
        ("log(sigma) - sigma + 1", "1"),  # Without the log, all else cancels.
        ("1 - exp(-sigma)", "1"),
    ],
)
def test_no_mistake_is_named_in_a_formula_that_does_not_show_it(right, answer):
    found = verdict("formula", right, answer, params=NORMAL["params"], support="{0, 1, ...}")
    assert (found.status, found.mistake) == ("wrong", "")


def test_advice_about_spreads_and_about_sigma_is_kept_for_them():
    def message(name, right, answer):
        sheet = mle.Sheet("test", format=1)
        sheet.formula(name, right, params={"m": "(0, oo)"})
        return sheet.questions[name].judge(answer).message

    assert message("rate", "1/m", "1/m^2") == "That is the square of what is asked for."
    assert "variance for a standard deviation" in message("rate.se", "1/m", "1/m^2")
    assert "σ" not in message("rate", "n/m^2 + 1", "n/m + 1")
    assert "a mean for a sum" in message("filling", "n*m", "m/n")


@pytest.mark.parametrize(
    "right, answer, options",
    [
        (2250, 0, {"decimals": 0}),  # 1/2250 rounds to 0,
        (2250, 0.4, {"decimals": 0}),  # and so does 0.4.
        (-31.5, 0, {"decimals": 2}),  # So does exp(-31.5).
        ((0.002, 0.003), (0, 0), {"decimals": 3}),
        (0, 1, {"decimals": 1}),
        (4.2, 2, {"decimals": 1}),  # One digit of its root.
        (4, 2, {"decimals": 0}),  # Half of it, or its root?
        (35, 3500, {}),  # It was no proportion.
        (0.1414, 1.15, {}),
        (12.5, 0, {"decimals": 1, "wrong": {0.002: "That is the rate."}}),
    ],
)
def test_no_mistake_is_named_in_a_number_that_does_not_show_it(right, answer, options):
    found = verdict("number", right, answer, **options)
    assert found.status == "wrong" and found.mistake in ("", "rounding")


@given(st.floats(2.5, 1e4), st.integers(0, 3))
def test_a_reciprocal_is_named_and_zero_is_not(right, decimals):
    assert verdict("number", right, 1 / right, decimals=decimals).mistake == "reciprocal"
    assert verdict("number", right, 0, decimals=decimals).mistake == ""


def test_no_mistake_is_named_in_a_function_that_returns_nan_or_zero():
    options = {"inputs": lambda rng: rng.uniform(800, 900)}
    for result in (np.nan, 0):  # The root of the right result, and its exponential as a float.
        assert verdict("function", np.negative, lambda x, r=result: r, **options).mistake == ""


def test_an_authors_message_comes_first_and_meets_any_form_of_the_mistake():
    wrong = {"-xbar": "Mind the minus. It matters."}
    found = verdict("formula", "xbar", "sum(-x/n)", wrong=wrong, **NORMAL)
    assert (found.mistake, found.message) == ("Mind the minus.", "Mind the minus. It matters.")


def test_an_unforeseen_mistake_gets_a_small_sample():
    message = verdict("formula", "xbar", "xmax", **NORMAL).message
    assert message == "With x = (1, 2), your formula gives 2, but the right one gives 1.5."


def test_a_models_known_constant_may_be_typed_as_its_name_or_its_value():
    for answer, status in [("xbar/m", "right"), ("xbar/10", "right"), ("xbar/11", "wrong")]:
        assert verdict("formula", "xbar/m", answer, model=mle.models.binomial).status == status


@pytest.mark.parametrize(
    "typed, words",
    [
        ("1/2mu", "1/(2*mu) or (1/2)*mu"),
        ("log 2sigma", "log(2*sigma) or log(2)*sigma"),
        ("sigma2", "Did you mean sigma^2?"),
        ("sgima", "Did you mean sigma?"),
        ("x.var()", "by n or by n - 1"),
        ("(mu + 1", "brackets do not match"),
        ("\frac{1}{n}", "Put r before the quotes"),
        ("n*mu - sum(x) = 0", "not an equation"),
        ("x[i]/n", "inside Sum"),
        ("Product(x[i], (i, 0, n))", "numbered from 1"),
        ("sum(x[i + 1])", "numbered from 1"),
        ("(x[0] + x[-1])/2", "numbered from 1"),
        ("__import__('os')", "cannot contain"),
        ("mu.func", "Cannot make sense"),
        ("9^9^9", "too large"),
        ("abs(" * 30 + "mu" + ")" * 30, "nested too deep"),
        ("mu+" * 2000 + "1", "limit"),
        (["xbar", "mu"], "one formula"),
    ],
)
def test_a_typing_slip_is_named(typed, words):
    found = verdict("formula", "xbar", typed, **NORMAL)
    assert found.status == "unreadable" and words in found.message


@pytest.mark.parametrize(
    "typed",
    [
        "x̄",
        "Sum(x[i + 1], (i, 0, n - 1))/n",
        "Sum(x[i], (i, 0, n - 1))/n",
        r"\hat\mu = \frac1n \sum_{i=1}^n X_i",
        "x_bar",
        "Σ(xᵢ)/n",
        "np.sum(x)/len(x)",
        sp.Symbol("xbar"),
    ],
)
def test_formulas_are_read_as_people_type_them(typed):
    assert verdict("formula", "xbar", typed, **NORMAL).status == "right"


SE = 0.021**0.5  # 0.144914


@pytest.mark.parametrize(
    "answer",
    [0.145, 0.1449, SE, "0.145", "sqrt(21/1000)", np.float32(SE), np.array([SE]), pd.Series([SE])]
    + [sp.sqrt(sp.Rational(21, 1000)), {"p": SE}, 0.1454],
)
def test_a_number_in_any_form_is_right_to_the_digits_asked(answer):
    assert verdict("number", SE, answer).status == "right"


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (0.14, "rounding"),
        (0.144, "rounding"),
        (-0.145, "sign"),
        (0.021, "square"),
        (6.90, "reciprocal"),
        (14.5, "percentage"),
        (0.153, "n - 1 for n"),
        (0.458, "factor of root n"),
        (0.5, ""),
        (float("nan"), ""),
        (float("inf"), ""),
        ("0,145", "unreadable"),
        ((0.145, 0.145), "unreadable"),
        (10**400, "unreadable"),
        (len, "unreadable"),
        (object(), "unreadable"),
    ],
)
def test_wrong_numbers_get_a_reason(answer, mistake):
    found = verdict("number", SE, answer, n=10)
    assert (found.marks, found.mistake) == (0, mistake)


@given(st.floats(1e-30, 1e30), st.integers(1, 6), st.sampled_from([1, -1]))
def test_rounding_to_the_digits_asked_is_always_right(size, digits, sign):
    right = sign * size
    assert verdict("number", right, float(f"{right:.{digits}g}"), digits=digits).status == "right"
    assert verdict("number", right, right * (1 + 20 * 0.1**digits), digits=digits).status == "wrong"


def test_several_numbers_decimals_and_tolerance():
    interval = (0.415974, 0.984026)
    assert verdict("number", interval, "[0.42, 0.98]", decimals=2).status == "right"
    assert verdict("number", interval, (0.984, 0.416)).mistake == "order"
    assert "number 2" in verdict("number", interval, (0.416, 0.9)).message
    assert verdict("number", 1234, 1230, decimals=0).status == "wrong"
    assert verdict("number", 0, 0).status == "right"
    assert [verdict("number", 0.84, a, tolerance=0.02).marks for a in (0.825, 0.865)] == [1, 0]
    assert "3 significant digits" in verdict("number", SE, ...).message


def test_choices():
    assert {verdict("choice", "b", a).status for a in ("b", " B", "(b)", "b.", ["b"])} == {"right"}
    assert {verdict("choice", "b", a).status for a in ("abcd", "e", 2)} == {"unreadable"}
    assert {verdict("choice", "ac", a).status for a in ("c, a", "a and c", {"a", "c"})} == {"right"}
    assert verdict("choice", "ac", "a").marks == verdict("choice", "ac", "abc").marks == 0
    assert verdict("choice", "ac", "abc", wrong={"b": "Not b."}).message == "Not b."


def test_functions_are_tried_on_many_inputs():
    def tried(answer):
        return verdict("function", np.var, answer, inputs=lambda rng: rng.normal(size=4).round(1))

    def spoils_its_input(x):
        x -= x.mean()
        return x @ x / len(x)

    def unstarted(x):
        """Left as it came."""
        return ...

    assert tried(spoils_its_input).status == "right"
    assert tried(unstarted).status == "blank"
    assert tried(np.std).mistake == "square root"
    assert tried(lambda x: x.var(ddof=1)).mistake == "n - 1 for n"
    assert "With the inputs" in tried(lambda x: x.var() * (x[0] > 0)).message
    assert "ZeroDivisionError" in tried(lambda x: 1 / 0).message
    assert "a power is **" in tried(lambda x: x ^ 2).message
    assert "must return numbers" in tried(lambda x: "3 to 7").message
    assert "is 4 and should be 1" in tried(lambda x: x**2).message
    assert "returns nothing" in tried(lambda x: None).message
    assert "function itself" in tried(0.5).message


def test_a_tiny_result_is_not_taken_for_zero():
    options = {"inputs": lambda rng: rng.uniform(50, 60)}
    assert verdict("function", lambda x: np.exp(-x), lambda x: 0, **options).status == "wrong"


def test_hints_come_one_at_a_time_and_the_score_runs(capsys):
    sheet = mle.Sheet("test", format=1)
    sheet.number("a.first", 1, hints=["Look.", "Think."])
    sheet.number("a.second", 2, marks=2)
    said = []
    for act in (
        lambda: sheet.hint("a.first"),
        lambda: sheet.hint("a.first"),
        lambda: sheet.answer("a.second", 2),
        lambda: sheet.answer("a.second", ...),
        lambda: sheet.answer("a.second", 7),
    ):
        act()
        said.append(capsys.readouterr().out)
    assert "Look." in said[0] and "Think." not in said[0] and "Think." in said[1]
    assert "Score: 2 of 3." in said[2] and "still counts" in said[3] and "0 of 3" in said[4]


def test_a_students_text_stays_text_in_markdown():
    def rude(x):
        raise ValueError("<img src=x> **bold** [a](b) `c`")

    found = verdict("function", abs, rude, inputs=lambda rng: 1)
    shown = Feedback(found, mle.Sheet("test", format=1)._score(), 0)._repr_markdown_()
    assert not any(markup in shown for markup in ("<img", "**bold", "[a]", "`c`"))


def test_data_follow_the_id_and_never_change():
    def draw(student, label="a"):
        return mle.Sheet("test", format=1, student=student).random(label).normal()

    assert draw(" AB12 ") == draw("ab12") != draw("ab13")
    assert draw(12) == draw("12") != draw("12", "b")
    # Format 1 fixes this number: the seed is SHA-256 of ["test", "ab12", "a"].
    assert draw("ab12") == pytest.approx(-1.0861802161179053, abs=1e-12)


def test_a_later_format_is_refused_with_advice():
    with pytest.raises(ValueError, match="Upgrade"):
        mle.Sheet("test", format=2)


def test_a_notebook_being_graded_unpacks_no_key_and_waits_for_no_sympy():
    script = """
import sys
import mlecourse as mle
from mlecourse.sheets import records
records.recorder = records.Recorder(print, {"f": [[{"array": [1, 2]}]]})
sheet = mle.Sheet("test", student="Al", format=1, questions="not even readable")
sheet.answer("f", sum)
assert "sympy" not in sys.modules
"""
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    expected = {"sheet": "test", "student": "al", "question": "f", "value": {"results": [3]}}
    assert json.loads(lines.splitlines()[-1]) == {"format": 1, **expected}
