"""Equations in a notebook are inline maths, row by row, which a browser can wrap."""

import re

import mlecourse as mle
from mlecourse.symbolic.page.layout import aligned, flowing


def test_each_row_of_a_long_equation_is_lined_up_under_the_first():
    tex = aligned([["L"], ["a" * 60, "+ " + "b" * 60], ["c" * 60]], ["=", "="])
    assert re.findall(r"^\$\\displaystyle (.*)\$$", flowing(f"$$\n{tex}\n$$"), re.M) == [
        "L = " + "a" * 60,
        r"\hphantom{L} \quad {} + " + "b" * 60,
        r"\hphantom{L} = " + "c" * 60,
    ]


def test_the_notebook_and_the_latex_hold_the_same_equations():
    steps = mle.derive(mle.models.normal)
    assert steps._repr_markdown_().count("overflow-x:auto") == steps.to_latex().count("\\[\n") > 5
    assert "<div" not in steps.to_latex()
