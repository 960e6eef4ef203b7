"""The symbols of a sample: its size n, its index i, its values x[i] and their summaries."""

from collections.abc import Collection

import sympy as sp

n = sp.Symbol("n", positive=True, integer=True)
i = sp.Symbol("i", positive=True, integer=True)

ZERO, HALF, ONE = sp.S.Zero, sp.S.Half, sp.S.One
STATISTICS = ("bar", "min", "max", "median")
DECLARED_N = "n__"  # what the algebra calls an n that was declared, since its own n is the size


def set_apart(name: str) -> str:
    """The algebra's name for a declared name."""
    return DECLARED_N if name == "n" else name


def size_name(declared: Collection[str]) -> str:
    """How the sample's size is typed and shown, beside these declared names."""
    taken = {*map(set_apart, declared)}
    return "n" if DECLARED_N not in taken else "n_obs" if "N" in taken else "N"


def indexed(symbol: sp.Symbol, index: sp.Expr = i) -> sp.Indexed:
    """x[i] for the column x, with the same assumptions as x."""
    return sp.IndexedBase(symbol)[index]


def total(term: sp.Expr) -> sp.Sum:
    """The sum of a term over the sample."""
    return sp.Sum(term, (i, 1, n))


def statistic(column: str, kind: str) -> sp.Symbol:
    """xbar, xmin, xmax or xmedian, for the column x."""
    return sp.Symbol(column + kind, real=True)


class OrderStatistic(sp.Function):
    """OrderStatistic(y/x, k) is the kth smallest of the y[i]/x[i]."""

    is_real = True
