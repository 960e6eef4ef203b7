"""Data in the forms that people hold them, and the errors for data that cannot be right."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import mlecourse as mle
from mlecourse import models

TOSSES = [1, 0, 1, 1]


@pytest.mark.parametrize(
    "data",
    [
        tuple(TOSSES),
        np.array(TOSSES, np.uint8),
        np.array(TOSSES, bool),
        [Decimal(k) for k in TOSSES],
        pd.Series(TOSSES, list("dcba"), "Int64"),
        pd.Series(TOSSES, dtype="boolean"),
        pd.Series(TOSSES, dtype="category"),
        pd.DataFrame({"who": ["a", None, "c", "d"], "x": TOSSES}),
    ],
)
def test_forms_of_data(data):
    assert mle.fit(models.bernoulli, data).estimates == {"p": 0.75}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, None, 0], "missing.* row 1"),
        (pd.Series([1, pd.NA], ["ann", "bob"], "Int64"), "missing.* row bob"),
        (np.ma.array(TOSSES, mask=[0, 0, 1, 0]), "missing.* row 2"),
        ([1, "0"], "text.* row 1"),
        ([1, 1j], "row"),
        ([1, 2, 0.5], r"outside the support \{0, 1\} in rows 1 \(2\), 2 \(0.5\)"),
        ([], "no rows"),
        ([[1, 0], [1]], "one column"),
        ({"y": TOSSES}, "no column 'x'"),
        (pd.to_datetime(["2020-01-01"]), "dates"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(ValueError, match=message):
        mle.fit(models.bernoulli, data)


def test_the_fit_and_the_caller_do_not_share_data():
    x = np.array([3.0, 1.0, 2.0, 7.0])
    fit = mle.fit(models.weibull, x)
    assert x.tolist() == [3, 1, 2, 7]
    x[:] = 1
    assert fit.data["x"].tolist() == [3, 1, 2, 7]


def test_censoring_flags():
    table = pd.DataFrame({"x": [0, 2, 3, 5], "lost": [1, 0, 0, 1]})
    assert mle.fit(models.exponential, table, "lost").estimates == {"lambda": 0.2}
    for flags, message in (
        ([1, 2, 1, 1], "True or False"),
        ([1], "censored has 1"),
        (table.lost[::-1], "order"),
    ):
        with pytest.raises(ValueError, match=message):
            mle.fit(models.exponential, table, flags)


def test_data_that_no_parameter_allows():
    with pytest.raises(ValueError, match=r"No value of t .* 2 \(row 1\)"):
        mle.fit(mle.Model("1", {"t": "(-oo, oo)"}, "[t, t + 1]"), [0, 2])


def test_bad_arguments_name_the_fault():
    fit = mle.fit(models.bernoulli, TOSSES)
    calls = {
        "'q' is not a parameter": lambda: fit.interval("q"),
        "between 0 and 1": lambda: fit.interval("p", level=95),
        "'exact' is not one of": lambda: fit.test({"p": 0.5}, "exact"),
        "outside its range": lambda: fit.test({"p": 2}),
        "No value is given for sigma": lambda: mle.simulate(models.normal, {"mu": 0}, 5),
        "reps must be a whole number": lambda: mle.bootstrap(fit, 0),
        "In sample 1, x is outside": lambda: mle.fit_many(models.bernoulli, [[0, 1], [1, 3]]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
