"""Finds the maximum likelihood estimates in closed form, one parameter after another."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np
import sympy as sp

from ...formula.logarithm import expand_log
from ...model.model import Model
from .equations import solutions
from .profile import Coordinate, Estimate
from .simplifying import expanded, factored, oriented, size, tidy
from .spot_checks import Trials, trials
from .statistics import (
    Statistic,
    average,
    depends,
    hides,
    log_density,
    put,
    reopened,
    support_conditions,
)
from .summation import length, public, simplest

Formulas = dict[sp.Symbol, sp.Expr]
Edge = tuple[sp.Symbol, sp.Expr, int]  # a parameter, an end of its range, and 1 if the lower
MAX_LEANING = 3  # with more, substitution gives determinants too large to read
MAX_EDGES = 3  # every combination of edges is solved on its own


@dataclass(frozen=True)
class Maximum:
    """The estimates in the order found, each in terms of later ones, and the equations left.

    If they can cross an edge of the range, `cases` has it, the maximum without it, and that on it.
    """

    estimates: tuple[Estimate, ...]
    formulas: Formulas  # in the sample and the unsolved parameters alone
    equations: Formulas
    cases: "tuple[Edge, Maximum, Maximum] | None" = None


@lru_cache(maxsize=64)
def maximum(model: Model) -> Maximum:
    """As much of the maximum as can be found and then confirmed on seeded samples."""
    found = _solve(model, ())
    edges = [edge for e in found.estimates for edge in loose_edges(model, e)]
    if edges and not found.equations and len(edges) <= MAX_EDGES:
        found = _restricted(model, (), edges)
    elif edges:  # what follows such an estimate holds only away from its edge
        found = _solve(model, (), [e.parameter for e in found.estimates].index(edges[0][0]) + 1)
        if not found.equations:
            found = _solve(model, (), 0)
    steps = len(found.estimates)
    while steps and not _confirmed(model, found):
        steps -= 1
        found = _solve(model, (), steps)
    return found


def _solve(model: Model, fixed: tuple[Estimate, ...], limit: int | None = None) -> Maximum:
    chain, conditions = list(fixed), support_conditions(model)
    logpdf = log_density(model)
    while left := [theta for theta in model.theta if all(e.parameter != theta for e in chain)]:
        problems = {
            theta: Coordinate(
                model,
                theta,
                logpdf,
                tuple(chain),
                tuple(t for t in left if t != theta),
                tuple(conditions),
            )
            for theta in left
        }
        best = None if len(chain) == limit else _easiest(problems)
        if best is None or best.formula is sp.nan:
            if best is None and limit is None and (joint := _jointly(model, problems[left[0]])):
                return joint
            stuck = (best,) if best else ()
            equations = {theta: _equation(problem) for theta, problem in problems.items()}
            return Maximum((*chain, *stuck), _resolved(model, chain), equations)
        chain.append(best)
        # There must still be room for this parameter between its bounds.
        conditions = [c for c in conditions if not depends(c, [best.parameter])]
        conditions += [b - a for a in best.lower for b in best.upper if depends(b - a, left)]
    return Maximum(tuple(chain), _resolved(model, chain), {})


def _easiest(problems: dict[sp.Symbol, Coordinate]) -> Estimate | None:
    """The estimate that leans least on the parameters still to be found."""
    ranked: list[tuple[tuple, Estimate]] = []
    for theta, problem in problems.items():
        if not (found := problem.best()):
            continue
        if found.formula is sp.nan:
            ranked.append(((True,), found))
            continue
        if hides(found.formula, problem.free) and found.formula == found.root:
            opened = tidy(reopened(found.root, problem.model, [*problem.free]), problem.trials.sign)
            if not hides(opened, problem.free) and size(opened) < 25:
                slope = factored(reopened(found.slope, problem.model, [*problem.free]))
                slope = oriented(slope, problem.trials.sign)
                found = replace(found, formula=opened, root=opened, slope=slope)
        leans = sum(depends(found.formula, [other]) for other in problem.free)
        if not leans:
            return found
        if not theta.is_integer and leans <= MAX_LEANING:
            awkward = bool(loose_edges(problem.model, found)) or found.formula.has(sp.Max, sp.Min)
            radical = any(p.exp == sp.S.Half and p.base.is_Add for p in found.formula.atoms(sp.Pow))
            order = (
                False,
                radical,
                awkward,
                hides(found.formula, problem.free),
                leans,
                size(found.formula),
            )
            ranked.append((order, found))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def loose_edges(model: Model, found: Estimate) -> list[Edge]:
    """The closed ends of the range that an estimate in terms of other parameters may cross."""
    allowed = model.params[found.parameter.name]
    ends = [(allowed.low, 1)] * allowed.closed_low + [(allowed.high, -1)] * allowed.closed_high
    return [
        (found.parameter, end, side)
        for end, side in ends
        if found.kind in ("root", "joint")
        and found.formula == found.root
        and depends(found.formula, model.theta)
        and trials(model).sign(factored(side * (found.formula - end))) != 1
    ]


def _restricted(model: Model, fixed: tuple[Estimate, ...], edges: list[Edge]) -> Maximum:
    """If the best point with one edge ignored lies beyond that edge, the maximum lies on it."""
    if not edges:
        return _solve(model, fixed)
    (theta, end, side), *rest = edges
    inside = _restricted(model, fixed, rest)
    if inside.equations or any(e.parameter == theta for e in fixed):
        return inside
    margin = side * (inside.formulas[theta] - end)
    if trials(model).sign(margin) == 1:
        return inside
    on_edge = _restricted(model, (*fixed, Estimate(theta, "edge", end)), rest)
    if on_edge.equations:
        return _solve(model, (), 0)
    formulas = {
        other: sp.Piecewise((formula, margin >= 0), (on_edge.formulas[other], True))
        for other, formula in inside.formulas.items()
    }
    return Maximum(inside.estimates, formulas, {}, (edges[0], inside, on_edge))


def _jointly(model: Model, problem: Coordinate) -> Maximum | None:
    """Solve the score equations that are left as a system, taking any one for any parameter."""
    unknowns = [problem.parameter, *problem.free, *(e.parameter for e in problem.tied)]
    slopes = [average(problem.logpdf.diff(theta), model, unknowns) for theta in unknowns]
    if not 1 < len(unknowns) <= MAX_LEANING or model.moving or hides(sp.Tuple(*slopes), unknowns):
        return None
    if any(theta.is_integer for theta in unknowns):
        return None
    settled = [e for e in problem.earlier if e.parameter not in unknowns]
    for solution in islice(solutions(slopes, unknowns), 8):
        chain = [*settled]
        for theta in (theta for theta in model.theta if theta in unknowns):
            formula = tidy(solution[theta], trials(model).sign)
            chain.append(Estimate(theta, "joint", formula, root=formula))
        found = Maximum(tuple(chain), _resolved(model, chain), {})
        if _confirmed(model, found):
            return found
    return None


def _resolved(model: Model, chain: list[Estimate]) -> Formulas:
    """Each estimate with the others substituted into it."""
    formulas: Formulas = {}
    for later in reversed(chain):
        formulas[later.parameter] = later.formula
    for _ in chain:
        formulas = {theta: put(formula, formulas) for theta, formula in formulas.items()}
    return {theta: simplest(formulas[theta], model) for theta in model.theta if theta in formulas}


def _equation(problem: Coordinate) -> sp.Expr:
    """What is left to solve, with the factors that cannot be zero cancelled."""
    sign, unknown = problem.trials.sign, [problem.parameter, *problem.free]
    plain = {e.parameter: e.formula for e in problem.earlier if isinstance(e.formula, Statistic)}
    slope = put(problem.slope, plain)
    logs = {f: expand_log(f.args[0], sign) for f in slope.atoms(sp.log)}
    slope = factored(slope.xreplace(logs))
    factors = sp.Mul.make_args(slope)
    turning = [f for f in factors if f.is_Add and depends(f, unknown) and not sign(f)] or [slope]
    with_data = [f for f in factors if f in turning or f.atoms(Statistic)] or [slope]
    forms = [expanded(slope), expanded(sp.Mul(*with_data)), sp.Mul(*turning)]
    return min((oriented(form, sign) for form in forms), key=length)


def _confirmed(model: Model, found: Maximum) -> bool:
    """Whether the formulas give an allowed point, and no other point tried does better."""
    if not found.formulas:
        return True
    samples = trials(model, 4, 24, False)
    for formula in found.formulas.values():  # the form that users get must say the same
        a, b = samples(formula), samples(public(formula, model))
        if np.mean(np.isclose(a, b, equal_nan=True)) < 0.9:
            return False
    for samples in (trials(model, 7, 32, False), trials(model, 4, 24, False)):
        best: Trials = samples.at(found.formulas)
        share = np.mean(np.isfinite(best.loglik()))
        if not best.valid.size or best.is_beaten(list(found.formulas)):
            return False
        if share < 0.6 and any(e.kind in ("compared", "joint") for e in found.estimates):
            return False
        if share == 0 and not np.any(trials(model).at(found.formulas).valid):
            return False
    return True
