"""The method of moments: set the model's moments equal to the sample's, and solve."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from ..model import Model
from .algebra import solutions, tidy
from .derivation import check_size, observed
from .expectation import DIVERGES, Expected, expectations
from .lines import Label, Line, Say, Show, inline, label, listed
from .statistics import average, columns, depends, statistic
from .steps import Formulas, Step, Worked
from .trials import trials
from .writing import centred, facing, hat, length, public, written

MAX_ORDER = 6


@dataclass(frozen=True)
class _Moment:
    name: Label  # E[X], say
    expected: Expected | None  # for one observation
    population: sp.Expr | None = None
    sample: sp.Expr | None = None
    raw: "_Moment | None" = None  # E[X²], where this is the variance


@dataclass(frozen=True, repr=False, eq=False)
class Moments(Worked):
    """The model's `moments`, the `equations`, and the `estimates` by name. Each displays alone."""

    model: Model
    moments: Step
    equations: Step
    estimates: Formulas
    steps: tuple[Step, ...]
    _formulas: dict[sp.Symbol, sp.Expr]

    def evaluate(self, data: Any) -> dict[str, float]:
        """The estimates that have a formula, for these data, even if they are out of range."""
        sample = observed(self.model, data)
        return {theta.name: sample(f).item() for theta, f in self._formulas.items()}


def method_of_moments(model: Model) -> Moments:
    """Estimate the parameters by matching the lowest moments that depend on them."""
    check_size(model)
    seen, used = _choose(model)
    formulas, ambiguous = _solve(model, used)
    first = Step.of(model, "Step 1. Find the model's moments", _listing(model, seen, used))
    equations = [(m.population, m.sample) for m in used]
    second = Step.of(
        model,
        "Step 2. Set them equal to the sample's",
        [
            Say(
                "Each moment of the model should be near its counterpart in the sample."
                if used
                else "There is no moment to match."
            ),
            *(Show(written(a, model), "=", written(b, model)) for a, b in equations),
        ],
        tuple(sp.Eq(public(a, model), public(b, model), evaluate=False) for a, b in equations),
    )
    third = Formulas.of(
        model,
        "Step 3. Solve for the parameters",
        _conclusion(model, formulas, ambiguous),
        {t.name: public(formulas[t], model) if t in formulas else None for t in model.theta},
    )
    return Moments(model, first, second, third, (first, second, third), formulas)


def _candidates(model: Model) -> Iterator[_Moment]:
    """The moments in order. The variance stands in for the second, once the mean is matched."""
    x, expect = model.x, expectations(model)
    mean = None
    for order in range(1, (2 if model.covariates else MAX_ORDER) + 1):
        name = label(r"E\left[@\right]", "E[@]", written(x**order, model))
        found = expect.of(x**order)
        if found is None or found is DIVERGES:
            yield _Moment(name, found)
            return
        sample, raw = statistic(x**order), None
        if order == 1:
            mean = found.value
        elif order == 2 and mean.has(*model.theta):
            raw = _Moment(name, found)
            name = label(r"\operatorname{Var}(@)", "Var(@)", written(x, model))
            found = Expected(tidy(found.value - mean**2, facing(model)), found.needs)
            sample = statistic((x - (mean if model.covariates else statistic(x))) ** 2)
        yield _Moment(name, found, average(found.value, model), sample, raw)
        for z in columns(model)[1:] if order == 1 else ():
            name = label(r"E\left[@\right]", "E[@]", written(z * x, model))
            yield _Moment(name, Expected(z * mean), average(z * mean, model), statistic(z * x))


def _choose(model: Model) -> tuple[list[_Moment], list[_Moment]]:
    """The moments looked at, and those among them that each say something new."""
    samples, seen, used, rows = trials(model, 7, 32, False), [], [], []
    for moment in _candidates(model):
        seen.append(moment)
        if moment.population is None:
            break
        steps = ({t: t + 1e-5 * side for side in [s]} for t in model.theta for s in (1, -1))
        values = [samples.at(step)(moment.population) + 0.0 * samples.valid for step in steps]
        with np.errstate(all="ignore"):
            row = np.concatenate(
                [a - b for a, b in zip(values[::2], values[1::2], strict=True)], axis=-1
            )
            row = np.nan_to_num(row / np.abs(row).max(axis=-1, keepdims=True))
        ranks = np.linalg.matrix_rank(np.concatenate([*rows, row], axis=1), tol=1e-6)
        if np.mean(ranks > len(rows)) > 0.3:
            rows.append(row)
            used.append(moment)
        if len(used) == len(model.theta):
            break
    return seen, used


def _solve(model: Model, used: list[_Moment]) -> tuple[dict[sp.Symbol, sp.Expr], bool]:
    """The solution of as many equations as can be solved, and whether another is as good."""
    samples = trials(model, 7, 32, False)
    for count in range(len(used), 0, -1):
        equations = [m.population - m.sample for m in used[:count]]
        unknowns = [theta for theta in model.theta if depends(sp.Tuple(*equations), [theta])]
        scored = []
        for found in islice(solutions(equations, unknowns), 8 if len(unknowns) == count else 0):
            at = samples.at(found)
            sides = [(at(m.population), at(m.sample)) for m in used[:count]]
            with np.errstate(all="ignore"):
                wrong = sum(abs(a - b) > 1e-6 * (1 + abs(b)) for a, b in sides)
            defined = np.isfinite(sum(at(theta) for theta in unknowns))
            if np.any(defined) and np.sum(defined & (wrong > 0)) <= np.sum(defined) / 10:
                inside = [model.params[t.name].contains(at(t)) for t in unknowns]
                scored.append((np.mean(inside) + np.mean(model.allows(at.values)), found, at))
        if scored:
            share, best, at = max(scored, key=lambda item: item[0])
            ambiguous = any(
                s > share / 2
                and not all(np.allclose(at(t), other(t), equal_nan=True) for t in unknowns)
                for s, _, other in scored
            )
            return {t: _tidied(best[t], model) for t in unknowns}, ambiguous
    return {}, False


def _tidied(formula: sp.Expr, model: Model) -> sp.Expr:
    formula = tidy(formula, facing(model))
    return tidy(centred(formula, model), facing(model)) if model.covariates else formula


def _listing(model: Model, seen: list[_Moment], used: list[_Moment]) -> Iterator[Line]:
    words = Say(
        "We need one moment for each parameter. Take the lowest ones that say something new about @.",
        listed(model.theta),
    )
    yield words + Say("They are conditional on the covariates.") if model.covariates else words
    for moment in seen:
        if moment.expected is DIVERGES:
            yield Say("@ does not exist: the tails are too heavy.", moment.name)
        elif moment.expected is None:
            yield Say("No closed form was found for @.", moment.name)
        elif moment in used and moment.raw:
            yield Show(moment.raw.name, "=", written(moment.raw.expected.value, model))
            yield Say("With the mean matched, it is the same, and tidier, to match the variance:")
            rule = label(r"@ - E[@]^2", "@ - E[@]^2", moment.raw.name, written(model.x, model))
            yield Show(moment.name, "=", rule, "=", written(moment.expected.value, model))
        elif moment in used:
            yield Show(moment.name, "=", written(moment.expected.value, model))
        else:
            yield Say(
                "@ adds nothing, so we pass over it.",
                inline(moment.name, "=", written(moment.expected.value, model))
                if length(moment.expected.value) < 12
                else moment.name,
            )
    needs = list(dict.fromkeys(need for moment in used for need in moment.expected.needs))
    needs = [a for a in needs if not any((a - b).is_positive for b in needs)]
    if needs:
        yield Say(
            "This needs @; otherwise a moment does not exist.",
            listed(inline(written(need, model), ">", 0) for need in needs),
        )


def _conclusion(
    model: Model, formulas: dict[sp.Symbol, sp.Expr], ambiguous: bool
) -> Iterator[Line]:
    if formulas:
        yield Say(
            "Solving gives the method-of-moments estimates."
            if len(formulas) > 1
            else "Solving gives the method-of-moments estimate."
        )
    for theta, formula in formulas.items():
        yield Show(hat(theta), "=", written(formula, model, model.theta))
    if ambiguous:
        yield Say("The equations have another solution in the range, so this one is not unique.")
    if missing := [theta for theta in model.theta if theta not in formulas]:
        yield Say("No closed form was found for @.", listed(map(hat, missing)))
    else:
        at = trials(model).at(formulas)
        defined = np.all([np.isfinite(at(theta)) for theta in model.theta], axis=0)
        if model.moving and np.any(defined & ~at.valid):
            yield Say(
                "Nothing makes the fitted support cover the data: some samples give estimates under which they could not have occurred."
            )
        elif any(
            np.any((at(t) < r.ends()[0]) | (at(t) > r.ends()[1]))
            for t, r in zip(model.theta, model.params.values(), strict=True)
        ):
            yield Say(
                "Nothing keeps a moment estimate inside the parameter's range, and some samples put it outside."
            )
