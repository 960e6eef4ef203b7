"""The method of moments: set the model's moments equal to the sample's, and solve."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from ..model.model import Model
from .algebra.equations import solutions
from .algebra.expectation import DIVERGES, Expected, expectations
from .algebra.simplifying import tidy
from .algebra.spot_checks import trials
from .algebra.statistics import average, columns, depends, statistic
from .algebra.summation import facing, length, public, simplest, written
from .derivation import check_size, observed
from .page.blackboard import Label, Line, Listed, Say, Show, inline
from .page.labels import VAR, call, expected, marked, random
from .steps.step import Formulas, Step, Worked

MAX_ORDER = 6
Estimates = dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True, repr=False, eq=False)
class Moments(Worked):
    """The model's `moments`, the `equations`, and the `estimates` by name. Each displays alone."""

    model: Model
    moments: Step
    equations: Step
    estimates: Formulas
    steps: tuple[Step, ...]
    _formulas: Estimates

    def evaluate(self, data: Any) -> dict[str, float]:
        """The estimates that have a formula, for these data, even if they are out of range."""
        sample = observed(self.model, data)
        return {theta.name: sample(formula).item() for theta, formula in self._formulas.items()}


@dataclass(frozen=True)
class _Moment:
    """A moment of one observation, its average over the covariates, and the sample's version."""

    name: Label
    mean: Expected
    population: sp.Expr
    sample: sp.Expr
    working: tuple[Line, ...]


def method_of_moments(model: Model) -> Moments:
    """Estimate the parameters by matching the lowest moments that depend on them."""
    check_size(model)
    used, lines = _choose(model)
    formulas, ambiguous = _solve(model, used)
    first = Step.of(model, "Step 1. Find the model's moments", lines)
    text = "Each moment of the model should be near its counterpart in the sample."
    lines = [Say(text if used else "There is no moment to match.")]
    lines += [Show(written(m.population, model), "=", written(m.sample, model)) for m in used]
    sides = [(public(m.population, model), public(m.sample, model)) for m in used]
    equations = tuple(sp.Eq(*pair, evaluate=False) for pair in sides)
    second = Step.of(model, "Step 2. Set them equal to the sample's", lines, equations)
    typed = {t.name: public(formulas[t], model) if t in formulas else None for t in model.theta}
    lines = list(_conclusion(model, formulas, ambiguous))
    third = Formulas.of(model, "Step 3. Solve for the parameters", lines, typed)
    return Moments(model, first, second, third, (first, second, third), formulas)


def _candidates(model: Model) -> Iterator[_Moment | Say]:
    """The moments in order, ending with the reason if one cannot be had."""
    x, first = model.x, sp.S.Zero

    def name(term: sp.Expr) -> Label:
        return expected(random(written(term, model), model))

    def moment(label: Label, mean: Expected, term: sp.Expr, *before: Line) -> _Moment:
        working = (*before, Show(label, "=", written(mean.value, model)))
        return _Moment(label, mean, average(mean.value, model), statistic(term), working)

    for order in range(1, (2 if model.covariates else MAX_ORDER) + 1):
        found, label = expectations(model).of(x**order), name(x**order)
        if found is None or found is DIVERGES:
            why = (
                "@ does not exist: the tails are too heavy."
                if found
                else "No formula was found for @."
            )
            yield Say(why, label)
            return
        if order == 2 and first.has(*model.theta):
            variance = Expected(tidy(found.value - first**2, facing(model)), found.needs)
            words = Say("With the mean matched, it is the same, and tidier, to match the variance:")
            rule = inline(label, "-", Label("(@)^2", "@^2", name(x)))
            both = inline(call(VAR, random(written(x, model), model)), "=", rule)
            centre, raw = first if model.covariates else statistic(x), written(found.value, model)
            yield moment(both, variance, (x - centre) ** 2, Show(label, "=", raw), words)
            continue
        yield moment(label, found, x**order)
        if order == 1:
            first = found.value
            for z in columns(model)[1:]:
                yield moment(name(z * x), Expected(z * first), z * x)


def _choose(model: Model) -> tuple[list[_Moment], list[Line]]:
    """The moments that each raise the rank of the equations, and the working that finds them."""
    samples = trials(model, 7, 32, False)
    used: list[_Moment] = []
    rows: list[np.ndarray] = []
    text = "We need one moment for each parameter. Take the lowest that say something new about @."
    given = " They are conditional on the covariates." * bool(model.covariates)
    lines: list[Line] = [Say(text + given, Listed(model.theta))]
    for moment in _candidates(model):
        if isinstance(moment, Say):
            lines.append(moment)
            break
        with np.errstate(all="ignore"):
            row = np.concatenate([samples.slope(moment.population, t) for t in model.theta], -1)
            row = np.nan_to_num(row / np.abs(row).max(axis=-1, keepdims=True))
        if np.mean(np.linalg.matrix_rank(np.concatenate([*rows, row], 1), 1e-6) > len(rows)) > 0.3:
            rows, used, lines = [*rows, row], [*used, moment], [*lines, *moment.working]
        else:
            value = ["=", written(moment.mean.value, model)] * (length(moment.mean.value) < 12)
            lines.append(Say("@ adds nothing, so we pass over it.", inline(moment.name, *value)))
        if len(used) == len(model.theta):
            break
    needs = list(dict.fromkeys(need.primitive()[1] for m in used for need in m.mean.needs))
    if needs := [a for a in needs if not any((a - b).is_positive for b in needs)]:
        conditions = Listed(inline(written(need, model), ">", 0) for need in needs)
        lines.append(Say("This needs @; otherwise a moment does not exist.", conditions))
    return used, lines


def _solve(model: Model, used: list[_Moment]) -> tuple[Estimates, bool]:
    """The solution of as many equations as can be solved, and whether another is as good."""
    samples = trials(model, 7, 32, False)
    for count in range(len(used), 0, -1):
        equations = [m.population - m.sample for m in used[:count]]
        unknowns = [theta for theta in model.theta if depends(sp.Tuple(*equations), [theta])]
        scored = []
        for found in islice(solutions(equations, unknowns), 8 if len(unknowns) == count else 0):
            at = samples.at(found)
            values = np.array([at(theta) for theta in unknowns])
            right = np.all([np.isclose(at(m.population), at(m.sample)) for m in used[:count]], 0)
            defined = np.isfinite(values).all(axis=0)
            if np.any(defined) and np.mean(right[defined]) > 0.9:
                inside = np.mean([model.params[t.name].contains(at(t)) for t in unknowns])
                scored.append((np.mean(model.allows(at.values)), inside, found, values))
        if scored:
            share, _, best, values = max(scored, key=lambda item: item[:2])
            rivals = [other for s, *_, other in scored if s > share / 2]
            ambiguous = any(not np.allclose(other, values, equal_nan=True) for other in rivals)
            return {theta: simplest(best[theta], model) for theta in unknowns}, ambiguous
    return {}, False


def _conclusion(model: Model, formulas: Estimates, ambiguous: bool) -> Iterator[Line]:
    if formulas:
        yield Say(f"Solving gives the method-of-moments estimate{'s' * (len(formulas) > 1)}.")
    for theta, formula in formulas.items():
        yield Show(marked(theta, "tilde"), "=", written(formula, model))
    if ambiguous:
        yield Say("The equations have another solution in the range, so this one is not unique.")
    if missing := [marked(theta, "tilde") for theta in model.theta if theta not in formulas]:
        yield Say("No formula was found for @.", Listed(missing))
        return
    at = trials(model).at(formulas)
    values = [(at(theta), *model.params[theta.name].ends()) for theta in model.theta]
    if any(np.any((value < low) | (value > high)) for value, low, high in values):
        yield Say("Nothing keeps a moment estimate in its range, and some samples put it outside.")
    if model.moving and np.any(model.allows(at.values) & ~at.valid):
        yield Say(
            "Nothing makes the fitted support hold the data, and for some samples it does not."
        )
