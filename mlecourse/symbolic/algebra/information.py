"""The score, the Hessian, the information and its inverse, as formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
import sympy as sp

from ...formula.notation import n
from ...model.model import Model
from .expectation import DIVERGES, Expected, expectations
from .simplifying import MAX_SIZE, factored, size, tidy
from .spot_checks import Trials, trials
from .statistics import Indicator, Statistic, columns, derivative, log_density, statistic
from .summation import centred, facing, summed

_EMPTY = sp.ImmutableMatrix([])
Obstacle = Literal["", "moving", "integer", "jump", "unknown"]


@dataclass(frozen=True)
class Information:
    """The matrix for the whole sample and its inverse, or the `obstacle` to having one."""

    matrix: sp.Matrix = _EMPTY
    inverse: sp.Matrix = _EMPTY  # also if it is too long, or does not exist
    used: tuple[tuple[sp.Expr, Expected], ...] = ()  # the expectations that went into it
    obstacle: Obstacle = ""
    singular: bool = False
    raw: sp.Matrix = _EMPTY  # the matrix before it was simplified


def switches(model: Model) -> list[sp.Expr]:
    """The parts of the log-density whose formula changes as a parameter moves."""
    kinds = (sp.Abs, sp.sign, Indicator, sp.Piecewise, sp.Max, sp.Min, sp.floor, sp.ceiling)
    logs = {
        f: f.args[0].args[0] for f in log_density(model).atoms(sp.log) if f.args[0].func == sp.Abs
    }
    return [f for f in log_density(model).xreplace(logs).atoms(*kinds) if f.has(*model.theta)]


def corners(model: Model) -> bool:
    """Whether such a change happens as a parameter passes an observation."""
    return any(f.has(*columns(model)) for f in switches(model))


@lru_cache(maxsize=64)
def score(model: Model) -> list[sp.Expr]:
    """The score of one observation."""
    return [derivative(log_density(model), theta) for theta in model.theta]


def _symmetric(model: Model, entry: Callable[[int, int], sp.Expr]) -> sp.Matrix:
    k, once = len(model.theta), cache(entry)
    return sp.ImmutableMatrix(k, k, lambda a, b: once(min(a, b), max(a, b)))


@lru_cache(maxsize=64)
def hessian(model: Model) -> sp.Matrix:
    """The Hessian of the whole sample."""
    return _symmetric(
        model, lambda j, k: summed(derivative(score(model)[j], model.theta[k]), model)
    )


@lru_cache(maxsize=64)
def information(model: Model) -> Information:
    """Minus the expected Hessian, or at corners the variance of the score, which checks it."""
    if model.moving or any(theta.is_integer for theta in model.theta):
        return Information(obstacle="moving" if model.moving else "integer")
    if any(isinstance(f, sp.floor | sp.ceiling) for f in switches(model)):
        return Information(obstacle="unknown")
    expect, slopes = expectations(model), score(model)
    if corners(model) and not all(expect.agrees(slope, Expected(sp.S.Zero)) for slope in slopes):
        return Information(obstacle="jump")

    def whole(j: int, k: int) -> sp.Expr:
        square = slopes[j] * slopes[k] if corners(model) else -derivative(slopes[j], model.theta[k])
        return n * statistic(tidy(square, facing(model)))

    # Term by term is how it is done by hand, but terms with no closed form may cancel in the whole.
    for way in [whole] if corners(model) else [lambda j, k: -hessian(model)[j, k], whole]:
        observed, used = _symmetric(model, way), {}
        for s in sorted(observed.atoms(Statistic), key=lambda s: (size(s.term), s.name)):
            if s.term.has(model.x):
                if not (mean := expect.of(s.term)) or mean is DIVERGES:
                    break
                used[s.term] = mean
        else:
            return _assembled(model, observed, used)
    return Information(obstacle="unknown")


def _assembled(model: Model, observed: sp.Matrix, used: dict[sp.Expr, Expected]) -> Information:
    expect, slopes = expectations(model), score(model)
    raw = observed.xreplace({statistic(t): summed(e.value, model) / n for t, e in used.items()})
    matrix = _symmetric(model, lambda j, k: _compact(raw[j, k], model))
    needs = tuple(need for found in used.values() for need in found.needs)
    for j, k in combinations_with_replacement(range(matrix.rows), 2):
        entry = matrix[j, k].xreplace({s: s.term for s in matrix.atoms(Statistic)}).subs(n, 1)
        if not expect.agrees(slopes[j] * slopes[k], Expected(entry, needs)):
            return Information(obstacle="unknown")
    inverse, singular = _inverse(matrix, model)
    return Information(matrix, inverse, tuple(used.items()), "", singular, raw)


def _compact(expr: sp.Expr, model: Model) -> sp.Expr:
    return tidy(n * factored(expr / n), facing(model))


def _inverse(matrix: sp.Matrix, model: Model) -> tuple[sp.Matrix, bool]:
    """The inverse by cofactors, block by block, if it is short; and whether there is none."""
    if _is_singular(matrix, model):
        return _EMPTY, True
    inverse = sp.zeros(matrix.rows)
    for block in matrix.connected_components():
        part = matrix.extract(block, block)
        if len(block) > 3 or sum(map(size, part)) > MAX_SIZE:
            return _EMPTY, False
        whole = determinant(part, model)
        for j, k in combinations_with_replacement(range(len(block)), 2):
            cofactor = (-1) ** (j + k) * determinant(part.minor_submatrix(j, k), model)
            entry = tidy(cofactor / whole, facing(model))
            inverse[block[j], block[k]] = inverse[block[k], block[j]] = entry
    return inverse, False


def determinant(matrix: sp.Matrix, model: Model) -> sp.Expr:
    letters = sp.Matrix(*matrix.shape, lambda j, k: sp.Symbol(f"_{j}{k}"))
    value = letters.det("berkowitz").xreplace(dict(zip(letters, matrix, strict=True)))
    return tidy(centred(factored(value), model), facing(model)) if matrix.rows else sp.S.One


def _is_singular(matrix: sp.Matrix, model: Model) -> bool:
    ranks = np.linalg.matrix_rank(scaled(matrix, trials(model, 7, 32, False)), tol=1e-9)
    return len(ranks) > 0 and max(ranks) < matrix.rows


def scaled(matrix: sp.Matrix, samples: Trials) -> np.ndarray:
    """A matrix in each valid trial, scaled to a diagonal of ±1, which keeps its definiteness."""
    entries = np.broadcast_arrays(samples.valid, *(samples(entry) for entry in matrix))[1:]
    values = np.stack(entries, axis=-1)[np.broadcast_to(samples.valid, entries[0].shape)]
    values = values.reshape(-1, *matrix.shape)
    values = values[np.isfinite(values).all(axis=(1, 2))]
    scale = np.sqrt(np.abs(np.diagonal(values, axis1=1, axis2=2))) + 1e-150
    return values / scale[:, :, None] / scale[:, None, :]


def square_root(variance: sp.Expr, model: Model) -> sp.Expr:
    """The square root, with whole squares brought out from under the sign."""
    outside, inside = [], []
    for factor in sp.Mul.make_args(variance):
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        if isinstance(factor, sp.exp):
            outside.append(sp.exp(factor.args[0] / 2))
        elif (power / 2).as_coeff_Mul()[0].is_Integer and (side := trials(model).sign(base)):
            outside.append((side * base) ** (power / 2))
        else:
            inside.append(factor)
    return sp.Mul(*outside, sp.sqrt(sp.Mul(*inside)))
