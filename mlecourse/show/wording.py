"""Formulas for axis labels, and numbers for readouts."""

import html
import math
from functools import lru_cache

import sympy as sp
from matplotlib.mathtext import MathTextParser

from ..formula.typeset import latex, plain
from ..model.linear import Coefficient

WHOLE = 1e15  # Below this a float holds every digit before the point, so all are written.


@lru_cache(maxsize=256)
def maths(expr: sp.Expr) -> str:
    """A formula for an axis label: typeset if Matplotlib knows its notation."""
    if expr.has(Coefficient):  # Its name is a column's, not a symbol's.
        return literal(str(expr))
    text = f"${latex(expr)}$".replace(r"\frac", r"\dfrac", 1)
    try:
        MathTextParser("path").parse(text)
    except ValueError:
        return plain(expr)
    return text


def literal(text: object) -> str:
    """A user's text as a label. Matplotlib would typeset $...$, and hide what starts with _."""
    text = str(text).replace("$", r"\$")
    return " " * text.startswith("_") + text


def number(value: float, digits: int = 4) -> str:
    """A number for a readout."""
    if math.isnan(value):
        return "undefined"
    if 1e3 <= abs(value) < WHOLE:
        digits = max(digits, len(str(int(abs(value)))))
    return f"{value + 0.0:.{digits}g}".replace("inf", "∞").replace("-", "−").replace("e−", "e-")


def height(loglik: float) -> str:
    """A log-likelihood for a readout: differences matter, so always three decimals."""
    return f"{loglik:z.3f}".replace("-", "−") if abs(loglik) < WHOLE else number(loglik)


def as_html(text: str) -> str:
    """Text as HTML that shows just that text, line by line."""
    return html.escape(text, quote=False).replace("\n", "<br>")
