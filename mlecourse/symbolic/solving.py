"""Step 4: the reasons why each estimate is the maximum, in words."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

import numpy as np
import sympy as sp

from ..model import Model
from ..notation import indexed, n
from ..typeset import fraction
from .algebra import factored
from .information import corners, score
from .lines import Label, Line, Say, Show, inline, label, listed, row
from .maximum import Edge, Maximum, maximum
from .setting_up import ELL
from .statistics import Indicator, Statistic, columns, depends, log_density, put, statistic
from .steps import Formulas
from .trials import Trials, trials
from .writing import hat, length, public, summed, written


def estimates(model: Model) -> Formulas:
    found = maximum(model)
    closed = {t: f for t, f in found.formulas.items() if not depends(f, model.theta)}
    formulas = {t.name: public(closed[t], model) if t in closed else None for t in model.theta}
    return Formulas.of(model, "Step 4. Solve for the maximum", _working(model, found), formulas)


def _working(model: Model, found: Maximum, final: bool = True) -> Iterator[Line]:
    if found.edge:
        theta, end, _ = found.edge
        yield Say("At first, ignore that the range of @ ends at @.", theta, end)
        yield from _working(model, found.inside, False)
        yield Say(
            "**Boundary check.** If that gives @, it is not allowed, and the maximum lies on the "
            "edge. The other estimates move too, so solve again with @.",
            _beyond(found.edge),
            inline(hat(theta), "=", end),
        )
        yield from _summary(model, found.on_edge)
        return
    if any(e.kind == "joint" for e in found.estimates):
        yield Say(
            "Set the scores to zero and solve them together, substituting from one equation into "
            "the next. The solution below was checked numerically to be the maximum."
        )
        yield from _summary(model, found)
        return
    for k, estimate in enumerate(found.estimates):
        yield from _REASONS[estimate.kind](_Context(model, found, k))
    if found.equations:
        yield from _left_over(model, found)
    elif final:
        yield from _boundary(model, found)
        if len(model.theta) > 1:
            yield Say("Together, the maximum likelihood estimates are")
            yield from _summary(model, found)


def _beyond(edge: Edge) -> Label:
    theta, end, side = edge
    return inline(hat(theta), "<" if side == 1 else ">", end)


def _summary(model: Model, found: Maximum) -> Iterator[Line]:
    if found.edge:
        yield from _summary(model, found.inside)
        yield Say("or, if that gives @,", _beyond(found.edge))
        yield from _summary(model, found.on_edge)
        return
    steps = {e.parameter: e.formula for e in found.estimates}
    for theta, whole in found.formulas.items():
        short = length(whole) <= length(steps[theta]) + 1 or length(whole) < 8
        yield Show(hat(theta), "=", written(whole if short else steps[theta], model, model.theta))


class _Context:
    """One estimate, and how to write formulas at its place in the working."""

    def __init__(self, model: Model, found: Maximum, k: int) -> None:
        self.model, self.found, self.estimate = model, found, found.estimates[k]
        self.earlier = [e.parameter for e in found.estimates[:k]]
        self.theta = self.estimate.parameter
        self.allowed = model.params[self.theta.name]

    def write(self, expr: sp.Basic) -> sp.Basic:
        return written(expr, self.model, self.earlier)

    def result(self, expr: sp.Expr | None = None) -> tuple:
        expr = self.estimate.formula if expr is None else expr
        return hat(self.theta), "=", written(expr, self.model, self.model.theta)

    def opening(self, text: str, *parts: object) -> Say:
        if not self.earlier:
            return Say(text, *parts)
        return Say(
            f"With @ put in, {text[0].lower()}{text[1:]}", listed(map(hat, self.earlier)), *parts
        )

    def bounds(self) -> object:
        """lower ≤ θ ≤ upper."""
        e, parts = self.estimate, [self.theta]
        if e.lower and (e.kind != "rising" or sp.Tuple(*e.lower).atoms(Statistic)):
            parts = [self.write(sp.Max(*e.lower)), "<=", *parts]
        if e.upper and (e.kind != "falling" or sp.Tuple(*e.upper).atoms(Statistic)):
            parts += ["<=", self.write(sp.Min(*e.upper))]
        return inline(*parts) if parts[-1] != self.theta else inline(self.theta, ">=", parts[0])


def _root(c: _Context) -> Iterator[Line]:
    e = c.estimate
    words = c.opening("Set the score for @ to zero.", c.theta)
    slope = c.write(n * e.slope)
    if not c.earlier and fraction(slope)[1] and not slope.is_Add:
        words += Say("Written as one fraction, it is zero when its numerator is.")
    means = [s for s in map(statistic, columns(c.model)) if slope.has(public(s, c.model))]
    if means and not c.earlier:
        sums = (inline(public(n * s, c.model, False), "=", public(n * s, c.model)) for s in means)
        words += Say("A bar marks a sample mean, so @.", listed(sums))
    yield words
    free = e.formula == e.root
    solved = c.result() if free else (c.theta, "=", written(e.root, c.model, c.model.theta))
    yield Show(slope, "=", 0, "=>", *solved)
    for other in e.others:
        never = not np.any(c.allowed.contains(trials(c.model)(other)))
        why = Say("is never in the range @.", c.allowed) if never else Say("is not a peak.")
        yield Say("The other root, @,", written(other, c.model, c.model.theta)) + why
    if free:
        return
    yield Say(
        "**Boundary check.** We need @, and the root may break that. If it does, the score keeps "
        "one sign over all the allowed values, so @ only rises or only falls, and the best "
        "allowed value is at the edge.",
        c.bounds(),
        ELL,
    )
    if not isinstance(e.formula, sp.Piecewise):
        root = e.root
        cases = (
            [(sp.Max(*e.lower), sp.Lt(root, sp.Max(*e.lower), evaluate=False))] if e.lower else []
        )
        cases += (
            [(sp.Min(*e.upper), sp.Gt(root, sp.Min(*e.upper), evaluate=False))] if e.upper else []
        )
        if length(root) < 10:
            both = sp.Piecewise(*cases, (root, True), evaluate=False)
            yield Show(*c.result(both), *c.result()[1:])
            return
    yield Show(*c.result())


def _monotone(c: _Context) -> Iterator[Line]:
    e, rising = c.estimate, c.estimate.kind == "rising"
    trend, best = ("positive", "largest") if rising else ("negative", "smallest")
    words = c.opening(
        f"The score for @ is always {trend}, so the likelihood {'rises' if rising else 'falls'} as @ grows.",
        c.theta,
        c.theta,
    )
    if e.formula is None:
        yield words + Say(f"The range @ has no {best} value, so there is no maximum.", c.allowed)
        return
    why = (
        "Every observation must stay in the support"
        if e.formula.atoms(Statistic)
        else "The range has an end"
    )
    if e.formula.atoms(Statistic) and any(b.is_number for b in (e.upper if rising else e.lower)):
        why += ", and the parameter in its range"
    yield words + Say(f"{why}, so we need @. The {best} such value is best.", c.bounds())
    yield Show(*c.result())


def _flat(c: _Context) -> Iterator[Line]:
    e = c.estimate
    words = c.opening("The score for @ is zero: the likelihood is flat.", c.theta)
    if e.formula is None:
        yield words + Say("The data cannot tell its values apart, so it is not identified.")
        return
    yield words + Say("Any value does equally well if it keeps every observation in the support:")
    yield Show(c.bounds())
    gap = put(sp.Min(*e.upper) - sp.Max(*e.lower), c.found.formulas)
    if factored(gap) == 0:
        yield Say("That interval will shrink to a single point, its middle.")
    elif not depends(gap, c.model.theta):
        yield Say("So the maximum is not unique. Every such value is an MLE; we report this one:")
    yield Show(*c.result())


def _quantile(c: _Context) -> Iterator[Line]:
    e, [level] = c.estimate, c.estimate.others
    words = c.opening(
        "The score for @ depends only on how many observations lie on each side.", c.theta
    )
    [middle] = e.root.atoms(Statistic)
    if level == sp.S.Half:
        yield words + Say(
            "It changes from positive to negative where half lie below: at the median, @. If @ is "
            "even, every point between the middle two observations does equally well.",
            c.write(middle),
            n,
        )
    else:
        yield words + Say(
            "It changes from positive to negative where a share @ lies below: at the observation "
            "of rank @. If @ is a whole number, every point up to the next one does equally well.",
            level,
            middle.rank,
            n * level,
        )
    if e.formula != e.root:
        yield Say("If that breaks @, the nearest allowed value is best.", c.bounds())
    yield Show(*c.result())


def _ratio(c: _Context) -> Iterator[Line]:
    e = c.estimate
    yield c.opening(
        "Since @ is an integer, ask when a step up from @ to @ does not lower @.",
        c.theta,
        c.theta - 1,
        c.theta,
        ELL,
    )
    step = label(r"\ell(@) - \ell(@)", "l(@) - l(@)", c.theta, c.theta - 1)
    yield Show(step, "=", c.write(n * e.slope), ">=", 0, "<=>", c.theta, "<=", c.write(e.root))
    yield Say(
        "The last such step in the range is best. If the bound is itself an integer, the one before it does equally well, if the range has it."
    )
    yield Show(*c.result())


def _compared(c: _Context) -> Iterator[Line]:
    e = c.estimate
    if not c.theta.is_integer:
        yield c.opening(
            "The candidates for @ are the roots of its score and any closed ends of its range.",
            c.theta,
        )
        yield Show(c.write(n * e.slope), "=", 0)
    elif e.root is None:
        yield c.opening("The range of @ has only a few values.", c.theta)
    else:
        yield c.opening(
            "The peak over all real @ is at @. The best integer is one of its neighbours.",
            c.theta,
            c.write(e.root),
        )
    values = [c.write(other) for other in e.others]
    if sum(map(length, e.others)) < 16:
        yield row(inline(c.theta, "=", value) for value in values)
    else:
        yield from (Show(c.theta, "=", value) for value in values)
    yield Say("The estimate @ is whichever of these gives the highest @.", hat(c.theta), ELL)
    if length(e.formula) < 40:
        yield Show(*c.result())
    if e.ties:
        yield Say("The maximum is not unique: @ does equally well.", listed(map(c.write, e.ties)))


_REASONS = {
    "root": _root,
    "rising": _monotone,
    "falling": _monotone,
    "flat": _flat,
    "quantile": _quantile,
    "ratio": _ratio,
    "compared": _compared,
}


def _boundary(model: Model, found: Maximum) -> Iterator[Line]:
    """Why no end of a range beats a root, and what happens when the root reaches one."""
    support = model.support
    ends = [(support.low, support.closed_low), (support.high, support.closed_high)]
    if any(end.has(*model.theta) and not closed for end, closed in ends):
        yield Say(
            "Strictly, the support leaves out its moving end. Changing a density at one point "
            "changes no probability, so we count the end in, as textbooks do."
        )
    roots = [e.parameter for e in found.estimates if e.kind == "root" and e.formula == e.root]
    words = []
    if roots:
        subject = Say("The score" if len(roots) == 1 else "Each score")
        if len(roots) < len(model.theta):
            subject += Say("for @", listed(roots))
        words = [
            Say("**Boundary check.**"),
            subject,
            Say(
                "is positive below its root and negative above it. So @ climbs to the root and then "
                "falls, and no value nearer an end of the range does better.",
                ELL,
            ),
        ]
    words += _at_ends(model, found)
    if words:
        yield reduce(operator.add, words)


def _at_ends(model: Model, found: Maximum) -> Iterator[Say]:
    """When the formulas reach or pass an end of the range, and whether there is an MLE then."""
    samples, x, support = trials(model), model.variable, model.support
    explained, reached = np.False_, defaultdict(list)
    [theta, *others] = model.theta
    counted = not others and support.integer and not log_density(model).has(Indicator)
    for k in (support.low, support.high) if counted and found.estimates[0].kind == "root" else ():
        alike = Trials(model, {**samples.values, x: 0 * samples.values[x] + samples(k)})
        allowed, value = model.params[theta.name], alike(found.estimates[0].root)
        for end, closed in ((allowed.low, allowed.closed_low), (allowed.high, allowed.closed_high)):
            if k.is_finite and not k.has(theta) and np.allclose(value, float(end)):
                explained = explained | np.all(samples.values[x] == samples(k), -1, keepdims=True)
                reached[closed] += [
                    inline(hat(theta), "=", end),
                    indexed(model.x),
                    written(k, model),
                ]
    for closed, parts in reached.items():
        cases = ", and ".join(["@ if every @ is @"] * (len(parts) // 3))
        them = "that end" if len(parts) == 3 else "those ends"
        verdict = f"includes {them}, so the formula still holds"
        verdict = verdict if closed else f"leaves out {them}, so then there is no MLE"
        yield Say(f"The formula gives {cases}. The range {verdict}.", *parts)
    strays = {}
    for theta, formula in found.formulas.items():
        value, allowed = samples(formula), model.params[theta.name]
        outside = value[~allowed.contains(value) & ~explained & ~np.isnan(value)]
        strays |= {theta: np.all(outside == float(allowed.low))} if len(outside) else {}
    for theta, only_at_end in strays.items():
        allowed = model.params[theta.name]
        if len(strays) > 1 and allowed.low.is_infinite and allowed.high.is_infinite:
            continue  # it is infinite only because another one strays
        if only_at_end:
            at_end = inline(hat(theta), "=", allowed.low)
            yield Say(
                "If the formula gives @, which the range leaves out, there is no MLE.", at_end
            )
        else:
            yield Say("If the formula puts @ outside @, there is no MLE.", hat(theta), allowed)


def _left_over(model: Model, found: Maximum) -> Iterator[Line]:
    if any(e.formula is None for e in found.estimates):
        return
    left = list(found.equations)
    done = [e.parameter for e in found.estimates]
    plural = "these equations" if len(left) > 1 else "this equation"
    if done:
        yield Say(
            f"With @ put in, what is left for @ is {plural}:", listed(map(hat, done)), listed(left)
        )
    else:
        yield Say(f"Setting the score to zero gives {plural}:")
    for theta, slope in zip(model.theta, score(model), strict=True):
        if theta in left and done:
            yield Show(written(found.equations[theta], model, done), "=", 0)
        elif theta in left:
            yield Show(written(summed(slope, model), model, bars=False), "=", 0)
    words = Say("No closed form was found for @.", listed(map(hat, left)))
    if corners(model) or model.moving or any(theta.is_integer for theta in left):
        words += Say(
            "The maximum need not be at a root: it can be at a corner or a bound."
            if not any(t.is_integer for t in left)
            else "The best integer is near a root, or at a bound."
        )
    yield words + Say("`mle.fit(model, data)` finds the maximum numerically.")
