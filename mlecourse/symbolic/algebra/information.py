"""The expected information and its inverse, as formulas."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import sympy as sp

from ...formula.arrangement import powers_of
from ...formula.notation import ONE, ZERO, n
from ...model.model import Model
from .expectation import DIVERGES, Expected, expectations
from .simplifying import MAX_SIZE, factored, size
from .spot_checks import ordinary, trials
from .statistics import (
    ROUGH,
    Indicator,
    Solution,
    Statistic,
    columns,
    log_density,
    responses,
    statistic,
    unsigned_logs,
)
from .summation import Total, centred, neat, recounted, summed

MAX_BLOCK = 3  # parameters that are inverted together; larger determinants cannot be read

Obstacle = Literal["", "moving", "integer", "jump", "unknown"]


class Information(NamedTuple):
    """The matrix for the whole sample and its inverse, or the `obstacle` to having one."""

    obstacle: Obstacle
    matrix: sp.Matrix | None = None
    inverse: sp.Matrix | None = None  # also None if it is too long, or the matrix is `singular`
    singular: bool = False
    used: Mapping[sp.Expr, Expected] = {}  # the expectations that went into it
    raw: sp.Matrix | None = None  # the matrix before it was simplified


def switches(model: Model) -> list[sp.Expr]:
    """The parts of the log-density whose formula changes as a parameter moves."""
    logpdf = log_density(model)
    parts = logpdf.xreplace(unsigned_logs(logpdf)).atoms(sp.Abs, Indicator, *ROUGH)
    return [f for f in parts if f.has(*model.theta)]


def corners(model: Model) -> bool:
    """Whether such a change happens as a parameter passes an observation."""
    return any(f.has(*columns(model)) for f in switches(model))


@lru_cache(maxsize=64)
def fisher_information(score: Total) -> Information:
    """Minus the expected Hessian, or at corners the variance of the score, which checks it."""
    model, hessian = score.model, score.diff(score.model.theta)
    if responses(model)[1:]:  # the model does not say how values come to be censored
        return Information("unknown")
    expect, squares = expectations(model), score.share.T * score.share
    if model.moving or any(theta.is_integer for theta in model.theta):
        return Information("moving" if model.moving else "integer")
    if sp.Tuple(*switches(model)).has(sp.floor, sp.ceiling):
        return Information("unknown")
    if corners(model) and not all(expect.agrees(slope, Expected(ZERO)) for slope in score.share):
        return Information("jump")

    def unsplit(entry: sp.Expr) -> sp.Expr:
        """The sum of an entry, with all that holds the observation under one Σ."""
        return n * statistic(neat(entry, model)) if entry.has(model.x) else summed(entry, model)

    # Term by term is how it is done by hand, but terms with no closed form may cancel in the whole.
    found = None if corners(model) else _expected(-hessian.whole, model)
    if not found:
        share = squares if corners(model) else -hessian.share
        found = _expected(share.applyfunc(unsplit), model)
    if not found:
        return Information("unknown")
    raw, used = found
    matrix = raw.applyfunc(lambda entry: neat(n * recounted(factored(entry / n), model), model))
    needs = tuple(need for mean in used.values() for need in mean.needs)
    one = matrix.xreplace({s: s.term for s in matrix.atoms(Statistic)} | {n: ONE})
    pairs = dict.fromkeys(zip(squares, one, strict=True))
    if not all(expect.agrees(square, Expected(entry, needs)) for square, entry in pairs):
        return Information("unknown")
    singular = ordinary(model).is_singular(matrix)
    return Information(
        "", matrix, None if singular else inverse_of(matrix, model), singular, used, raw
    )


def _expected(observed: sp.Matrix, model: Model) -> tuple[sp.Matrix, dict] | None:
    """A matrix with each sum over the data replaced by its mean, and the means of the terms."""
    used = {}
    for term in sorted(
        (s.term for s in observed.atoms(Statistic)), key=lambda t: (size(t), str(t))
    ):
        if term.has(model.x):
            if not (mean := expectations(model).of(term)) or mean is DIVERGES:
                return None
            used[term] = mean
    return observed.xreplace(
        {statistic(t): summed(e.value, model) / n for t, e in used.items()}
    ), used


def inverse_of(matrix: sp.Matrix, model: Model) -> sp.Matrix | None:
    """The inverse by cofactors, block by block, if it is short."""
    inverse = sp.zeros(matrix.rows)
    for block in matrix.connected_components():
        part = matrix.extract(block, block)
        if len(block) > MAX_BLOCK or sum(map(size, part)) > MAX_SIZE:
            return None
        whole = determinant(part, model)
        for j, k in combinations_with_replacement(range(len(block)), 2):
            cofactor = (-1) ** (j + k) * determinant(part.minor_submatrix(j, k), model)
            inverse[block[j], block[k]] = inverse[block[k], block[j]] = neat(
                cofactor / whole, model
            )
    return inverse.as_immutable()


def determinant(matrix: sp.Matrix, model: Model) -> sp.Expr:
    """The determinant, with sums of squares centred."""
    letters = sp.Matrix(*matrix.shape, lambda j, k: sp.Symbol(f"_{j}{k}"))
    value = letters.det("berkowitz").xreplace(dict(zip(letters, matrix, strict=True)))
    return neat(centred(factored(value), model), model) if matrix.rows else ONE


def standard_errors(covariance: sp.Matrix | None, model: Model) -> Solution:
    """The square roots of the diagonal, for each parameter."""
    variances = covariance.diagonal() if covariance else ()
    return {t: square_root(v, model) for t, v in zip(model.theta, variances, strict=False)}


def square_root(variance: sp.Expr, model: Model) -> sp.Expr:
    """The square root, with whole squares brought out from under the sign."""
    outside, inside = ONE, []
    for base, power in powers_of(variance):
        even = base is sp.E or (power / 2).as_coeff_Mul()[0].is_Integer
        if even and (side := trials(model).sign(base)):
            outside *= (side * base) ** (power / 2)
        else:
            inside.append(base**power)
    return outside * sp.sqrt(sp.Mul(*inside))
