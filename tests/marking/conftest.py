"""A small sheet, and submissions for it whose answers are worked out here, not by the key."""

import json

import pytest

OPENING = 'import mlecourse as mle\nsheet = mle.Sheet("homework-1", format=1, student="{}")'
DATA = 'waits = sheet.random("waits").exponential(4, 12).round(1)'
KEY = """
sheet.choice("meaning", "b", options="abc")
sheet.formula("score", "n/lambda - Sum(x[i], (i, 1, n))", model=mle.models.exponential, marks=2)
sheet.number("rate", 1 / waits.mean(), digits=4, marks=2)
sheet.function("mean", lambda x: x.mean(), inputs=lambda rng: rng.exponential(4, 7), marks=2)
sheet.written("why", marks=3)
"""
RIGHT = [
    'sheet.answer("meaning", "b")',
    'sheet.answer("score", "n*(1/lambda - xbar)")',
    'sheet.answer("rate", 12 / sum(waits))',
    'def mean(x):\n    return sum(x) / len(x)\nsheet.answer("mean", mean)',
]


class Notebooks:
    """`right` earns 1 + 2 + 2 + 2 marks. The written answer is worth 3 more."""

    right = RIGHT

    @staticmethod
    def of(*cells):
        cells = [{"cell_type": "code", "source": cell} for cell in cells]
        return json.dumps({"cells": cells}).encode()

    @classmethod
    def answering(cls, *cells, student=""):
        return cls.of(OPENING.format(student), DATA, *cells)


@pytest.fixture(scope="session")
def notebooks():
    return Notebooks


@pytest.fixture(scope="session")
def solution(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "homework-1.ipynb"
    path.write_bytes(Notebooks.answering(KEY, *RIGHT))
    return path
