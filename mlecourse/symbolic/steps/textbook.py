"""Shows a student's own SymPy formulas as a derivation would."""

import sympy as sp

from ...formula.typeset import latex, plain
from ..algebra.simplifying import oriented
from ..page.layout import flowing


class textbook:  # named as a function, since that is how it is used
    """Display SymPy formulas or matrices as a textbook prints them: n - k, and never -k + n.

    >>> textbook(-n / (p * (p - 1)))
    n/(p*(1 - p))
    """

    def __init__(self, *formulas: sp.Basic) -> None:
        self.formulas = [_signed(sp.sympify(formula, strict=True)) for formula in formulas]

    def __repr__(self) -> str:
        return ",   ".join(map(plain, self.formulas))

    def _repr_markdown_(self) -> str:
        return flowing("$$\n" + r", \qquad ".join(map(latex, self.formulas)) + "\n$$")


def _signed(formula: sp.Basic) -> sp.Basic:
    """A product with common factors cancelled, and its minus sign taken into a bracket."""
    if formula.is_Matrix:
        return formula.applyfunc(_signed)
    return oriented(sp.factor_terms(formula), _of_number) if formula.is_Mul else formula


def _of_number(factor: sp.Expr) -> int | None:
    return sp.sign(factor) if factor.is_Number else None
