"""Writes formulas as a textbook prints them, in LaTeX and in plain text."""

import sympy as sp


def latex(expr: sp.Basic) -> str:
    return sp.latex(expr)


def plain(expr: sp.Basic) -> str:
    return sp.sstr(expr)
