"""Step 4: the estimates with their reasons, the boundary check, and any equations left over."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from ...formula.notation import indexed
from ...model.model import Model
from ..algebra.information import corners, score
from ..algebra.maximum import Edge, Maximum, loose_edges, maximum
from ..algebra.spot_checks import Trials, trials
from ..algebra.statistics import Indicator, depends, log_density
from ..algebra.summation import length, public, summed, written
from ..page.blackboard import Label, Line, Listed, Say, Show, inline
from ..page.labels import ELL, hats, marked
from .optimality import Reason
from .step import Formulas


def estimates(model: Model) -> Formulas:
    found = maximum(model)
    closed = {t: f for t, f in found.formulas.items() if not depends(f, model.theta)}
    formulas = {t.name: public(closed[t], model) if t in closed else None for t in model.theta}
    return Formulas.of(model, "Step 4. Solve for the maximum", _working(model, found), formulas)


def _working(model: Model, found: Maximum, final: bool = True) -> Iterator[Line]:
    if found.cases:
        edge, inside, on_edge = found.cases
        yield Say("At first, ignore that the range of @ ends at @.", *edge[:2])
        yield from _working(model, inside, final=False)
        text = (
            "**Boundary check.** If that gives @, it is not allowed, and the maximum lies on the "
            "edge. The other estimates move too, so solve again with @."
        )
        yield Say(text, _beyond(edge), inline(marked(edge[0]), "=", edge[1]))
        yield from _summary(model, on_edge)
    elif any(e.kind == "joint" for e in found.estimates):
        yield Say(
            "Set the scores to zero and solve them together, substituting from one equation into "
            "the next. The solution below was checked numerically to be the maximum."
        )
        yield from _summary(model, found)
    else:
        for k in range(len(found.estimates)):
            yield from Reason(model, found, k).lines()
        if found.equations:
            yield from _left_over(model, found)
        elif final:
            yield from _boundary(model, found)
            if len(model.theta) > 1:
                yield Say("Together, the maximum likelihood estimates are")
                yield from _summary(model, found)


def _beyond(edge: Edge) -> Label:
    theta, end, side = edge
    return inline(marked(theta), "<" if side == 1 else ">", end)


def _summary(model: Model, found: Maximum) -> Iterator[Line]:
    if found.cases:
        edge, inside, on_edge = found.cases
        yield from _summary(model, inside)
        yield Say("or, if that gives @,", _beyond(edge))
        yield from _summary(model, on_edge)
        return
    steps = {e.parameter: e.formula for e in found.estimates}
    for theta, whole in found.formulas.items():
        formula = whole if length(whole) <= max(length(steps[theta]) + 1, 7) else steps[theta]
        yield Show(marked(theta), "=", written(formula, model, model.theta))


def _boundary(model: Model, found: Maximum) -> Iterator[Line]:
    """Why no end of a range beats a root, and what happens when a formula reaches one."""
    support, words = model.support, Say("")
    ends = [(support.low, support.closed_low), (support.high, support.closed_high)]
    if any(end.has(*model.theta) and not closed for end, closed in ends):
        yield Say(
            "Strictly, the support leaves out its moving end, and a maximum there is approached "
            "but never reached. Changing a density at one point changes no probability, so we "
            "count the end in, as textbooks do. `mle.fit` is strict: give it a closed end."
        )
    if roots := [e.parameter for e in found.estimates if e.kind == "root" and e.formula == e.root]:
        words = Say(f"**Boundary check.** {'Each' if roots[1:] else 'The'} score")
        if len(roots) < len(model.theta):
            words += Say("for @", Listed(roots))
        words += Say("is positive below its root and negative above it. So @ climbs to the", ELL)
        words += Say("root and then falls, and no value nearer an end of the range does better.")
    if (words := sum(at_ends(model, found), words)).text:
        yield words


def at_ends(model: Model, found: Maximum) -> Iterator[Say]:
    """When the formulas reach or pass an end of the range, and whether there is an MLE then."""
    samples, x, explained = trials(model), model.variable, np.False_
    for closed in (True, False):
        parts = []
        for k, end in _extreme_counts(model, found, closed):
            explained = explained | np.all(samples.values[x] == samples(k), -1, keepdims=True)
            parts += [inline(marked(model.theta[0]), "=", end), indexed(model.x), written(k, model)]
        if parts:
            cases = ", and ".join(["@ if every @ is @"] * (len(parts) // 3))
            them = "those ends" if parts[3:] else "that end"
            verdict = "includes {}, so the formula still holds"
            verdict = verdict if closed else "leaves out {}, so then there is no MLE"
            yield Say(f"The formula gives {cases}. The range {verdict.format(them)}.", *parts)
    for theta, formula in found.formulas.items():
        value, allowed = samples(formula), model.params[theta.name]
        outside = value[~allowed.contains(value) & ~explained & ~np.isnan(value)]
        if not len(outside) or (model.theta[1:] and np.isinf(allowed.ends()).all()):
            continue  # among several estimates, such a one is infinite only when another strays
        if np.all(outside == float(allowed.low)):
            words = Say("If the formula gives @,", inline(marked(theta), "=", allowed.low))
            yield words + Say("which the range leaves out, there is no MLE.")
        else:
            yield Say("If the formula puts @ outside @, there is no MLE.", marked(theta), allowed)


def _extreme_counts(model: Model, found: Maximum, closed: bool) -> Iterator[tuple]:
    """Each end k of a discrete support such that a sample of all k's puts the root on an end."""
    first, samples, support = found.estimates[0], trials(model), model.support
    counted = support.integer and not model.moving and not log_density(model).has(Indicator)
    if not counted or model.theta[1:] or first.kind != "root":
        return
    allowed = model.params[first.parameter.name]
    ends = [(allowed.low, allowed.closed_low), (allowed.high, allowed.closed_high)]
    for k in (k for k in (support.low, support.high) if k.is_finite):
        alike = {model.variable: 0 * samples(model.x) + samples(k)}
        value = Trials(model, {**samples.values, **alike})(first.root)
        yield from ((k, end) for end, c in ends if c == closed and np.allclose(value, float(end)))


def _left_over(model: Model, found: Maximum) -> Iterator[Line]:
    if any(e.formula is sp.nan for e in found.estimates):
        return
    left, done = list(found.equations), [e.parameter for e in found.estimates]
    these = "these equations" if left[1:] else "this equation"
    for e in (e for e in found.estimates if loose_edges(model, e)):
        allowed = model.params[e.parameter.name]
        yield Say("That formula applies only while it keeps @ in @.", marked(e.parameter), allowed)
    if done:
        yield Say(f"With @ put in, what is left for @ is {these}:", hats(done), Listed(left))
        for equation in (written(e, model, done) for e in found.equations.values()):
            brackets = [f for f in equation.args if f.is_Add] if equation.is_Mul else []
            yield Show(brackets[0] if len(brackets) == 1 else equation, "=", 0)
    else:
        yield Say(f"Setting the score to zero gives {these}:")
        yield from (
            Show(written(summed(s, model), model, bars=False), "=", 0) for s in score(model)
        )
    words = Say("No closed form was found for @.", hats(left))
    if any(theta.is_integer for theta in left):
        words += Say("The best integer is near a root, or at a bound.")
    elif corners(model) or model.moving:
        words += Say("The maximum need not be at a root: it can be at a corner or a bound.")
    yield words + Say("`mle.fit(model, data)` finds the maximum numerically.")
