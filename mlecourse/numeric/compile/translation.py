"""Carries a SymPy formula into a graph, choosing the forms that are safe in floating point."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from ...formula.evaluating import UFUNCS
from ...model.model import Model
from . import functions as fn
from .graph import Graph, Node

Terms = tuple[tuple[int, sp.Expr], ...]  # a linear predictor: (parameter's position, its column)

_BESSEL = {sp.besseli: (fn.log_besseli, 1), sp.besselk: (fn.log_besselk, -1)}


def with_branches(expr: sp.Expr) -> sp.Expr:
    """The same formula, with every corner and jump written as a Piecewise."""

    def branches(f: sp.Expr) -> sp.Expr:
        u = f.args[0]
        if isinstance(f, sp.Max | sp.Min):
            v = f.func(*f.args[1:])
            v = branches(v) if isinstance(v, f.func) else v
            u, (above, below) = u - v, (u, v) if isinstance(f, sp.Max) else (v, u)
        else:
            above, below = {sp.Abs: (u, -u), sp.sign: (1, -1), sp.Heaviside: (1, 0)}[f.func]
        return sp.Piecewise((above, u >= 0), (below, True), evaluate=False)

    corners = sp.Abs | sp.sign | sp.Heaviside | sp.Max | sp.Min
    return expr.replace(lambda f: isinstance(f, corners), branches)


class Translation:
    """Call it on a formula in a model's names to get the formula's node.

    A sum b0 + b1*x1 + ... becomes a single input, a linear predictor. Derivatives are taken with
    respect to that, so a regression's Hessian is X'WX however many columns it has.
    """

    def __init__(self, model: Model, graph: Graph, predictors: dict[Terms, Node] | None) -> None:
        self.model, self.graph, self.predictors = model, graph, predictors
        self.nodes: dict[sp.Basic, Node] = {}
        for name, symbol in model.symbols.items():
            if name in model.known:
                self.nodes[symbol] = graph.node(model.known[name])
            else:
                moving = name in model.params
                self.nodes[symbol] = graph.input(f":{name}", not moving, moving)

    def given(self, fixed: Mapping[sp.Basic, Any]) -> "Translation":
        """A translation in which some symbols or conditions stand for something else."""
        other = Translation(self.model, self.graph, self.predictors)
        other.nodes |= {expr: self.graph.node(value) for expr, value in fixed.items()}
        return other

    def __call__(self, expr: sp.Basic) -> Node:
        if expr not in self.nodes:
            self.nodes[expr] = self.graph.node(self._translate(expr))
        return self.nodes[expr]

    def _translate(self, expr: sp.Basic) -> Any:
        if expr.is_Atom and expr.is_Boolean:
            return bool(expr)
        if expr.is_Atom:
            return float(expr) if expr.is_extended_real else np.nan
        if expr.is_Add:
            nodes = sorted(self._terms(expr), key=lambda f: (f.rowwise and f.moving, f.moving))
            return reduce(Node.__add__, nodes)
        if expr.is_Mul:
            return reduce(Node.__mul__, map(self, expr.args))
        if expr.is_Pow:
            base, power = expr.args
            if isinstance(self(power).op, float):
                return self(base) ** self(power).op if self(power).op else 1
            if power.is_integer and self.model.sign(base) != 1:
                return self(base).then(np.power, self(power))
            return (self(power) * self._log(base)).then(np.exp)
        if isinstance(expr, sp.Piecewise):
            result = self.graph.node(np.nan)
            for piece, condition in reversed(expr.args):
                holds = self(condition)
                if isinstance(holds.op, float):
                    result = self(piece) if holds.op else result
                else:
                    result = holds.then(np.where, self(piece), result)
            return result
        if isinstance(expr, sp.Max | sp.Min | sp.Heaviside):
            return self(with_branches(expr))
        if isinstance(expr, sp.log):
            return self._log(expr.args[0])
        if isinstance(expr, sp.loggamma):
            return self(expr.args[0]).then(fn.log_gamma)
        if expr.func not in UFUNCS:
            raise ValueError(f"Cannot compute {expr.func.__name__} numerically.")
        return self.graph.apply(UFUNCS[expr.func], *map(self, expr.args))

    def _terms(self, expr: sp.Add) -> list[Node]:
        """The terms of a sum, with those of each linear predictor made into one."""
        model, left, nodes = self.model, list(expr.args), []
        groups: dict[sp.Expr, list[tuple[int, sp.Expr, sp.Expr]]] = {}
        for term in left if model.covariates and self.predictors is not None else []:
            column, rest = term.as_independent(model.x, *model.theta, as_Add=False)
            for k, symbol in enumerate(model.theta):
                if symbol in sp.Mul.make_args(rest) and not (rest / symbol).has(symbol):
                    groups.setdefault(rest / symbol, []).append((k, column, term))
        for factor, group in sorted(groups.items(), key=lambda item: -len(item[1])):
            group = [entry for entry in group if entry[2] in left]
            columns: dict[int, sp.Expr] = {}
            for k, column, _ in group:
                columns[k] = columns.get(k, 0) + column
            if len(columns) < 2 or all(column.is_number for column in columns.values()):
                continue
            # Take out what the columns share, so that η and -m*η/2 are the same predictor.
            shared = set.intersection(*(set(sp.Mul.make_args(c)) for c in columns.values()))
            number = columns[min(columns)].as_coeff_Mul()[0]
            common = number * sp.Mul(*(f for f in shared if not f.is_number))
            terms = tuple((k, columns[k] / common) for k in sorted(columns))
            if any(s.name in model.covariates for _, c in terms for s in c.free_symbols):
                nodes.append(self._predictor(terms) * self(common) * self(factor))
                left = [term for term in left if term not in [entry[2] for entry in group]]
        return [*nodes, *map(self, left)]

    def _predictor(self, terms: Terms) -> Node:
        known: Any = self.predictors
        if terms not in known:
            known[terms] = self.graph.input(f"eta{len(known)}", True, True)
        return known[terms]

    def _log(self, expr: sp.Expr) -> Node:
        """log(expr), without forming a number that overflows or a difference that cancels."""
        if not self(expr).moving and not expr.has(sp.gamma, sp.factorial, sp.binomial, sp.exp):
            return self(expr).then(fn.log_datum)
        if isinstance(expr, sp.exp):
            return self(expr.args[0])
        if isinstance(expr, sp.gamma | sp.factorial):
            return (self(expr.args[0]) + isinstance(expr, sp.factorial)).then(fn.log_gamma)
        if expr.func in _BESSEL:
            (scaled, sign), (order, z) = _BESSEL[expr.func], expr.args
            z = self(z) if self.model.sign(z) == 1 else self(z).then(np.abs)  # I₀ is even
            return self(order).then(scaled, z) + sign * z
        if isinstance(expr, sp.erfc):
            return (self(expr.args[0]) * -np.sqrt(2)).then(special.log_ndtr) + np.log(2)
        if expr.is_Add and (found := self._log_of_sum(expr)) is not None:
            return found
        if not (expr.is_Add or (expanded := self.model.log(expr)).has(sp.log(expr))):
            return self(expanded)
        return self(expr).then(np.log)

    def _log_of_sum(self, expr: sp.Add) -> Node | None:
        constant, rest = expr.as_coeff_Add()
        if constant > 0:  # log(c + rest) = log c + log(1 + u)
            u, scale = rest / constant, float(sp.log(constant))
            sign, size = (-1, -u) if u.could_extract_minus_sign() else (1, u)
            if sign < 0 and isinstance(2 * size, sp.erfc):  # SymPy writes erfc(-z) as 2 - erfc(z)
                return (self((2 * size).args[0]) * np.sqrt(2)).then(special.log_ndtr) + scale
            if isinstance(size, sp.erf):
                z = self(size.args[0]) * (sign * np.sqrt(2))
                return z.then(special.log_ndtr) + (scale + np.log(2))
            if _is_steep(size) and not size.is_Add and self.model.sign(size) == 1:
                return self._log(size).then(fn.softplus if sign > 0 else fn.log_complement) + scale
            if not (_is_steep(u) and u.is_Add):
                return self(u).then(np.log1p) + scale
        if not _is_steep(expr):
            return None
        weights = {term: weight_of(self.model, term) for term in expr.args}
        if all(self.model.sign(term / w) == 1 for term, w in weights.items()):
            logs = [self._log(term / w) + self(w).then(np.log) for term, w in weights.items()]
            return reduce(lambda a, b: a.then(fn.log_sum, b), logs)
        return None


def weight_of(model: Model, term: sp.Expr) -> sp.Expr:
    """The factor 1 - p - q of a mixture's last component, which must not be negative; else 1."""
    for factor in sp.Mul.make_args(term):
        constant, rest = factor.as_coeff_Add()
        shares = [-share for share in sp.Add.make_args(rest)]
        if constant == 1 and len(shares) > 1 and set(shares) <= set(model.theta):
            return factor
    return sp.S.One


def _is_steep(expr: sp.Expr) -> bool:
    """Whether a formula can overflow or underflow at ordinary values."""
    powers = any(not power.exp.is_number for power in expr.atoms(sp.Pow))
    return powers or expr.has(sp.exp, sp.gamma, sp.factorial)
