"""The symbols of a sample: its size n, its index i, its values x[i] and their summaries."""

import sympy as sp

n = sp.Symbol("n", positive=True, integer=True)
i = sp.Symbol("i", positive=True, integer=True)

ZERO, HALF, ONE = sp.S.Zero, sp.S.Half, sp.S.One
STATISTICS = ("bar", "min", "max", "median")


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
