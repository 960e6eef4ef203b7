"""Step 4: the reasons why each estimate is the maximum, in words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import sympy as sp

from ..model import Model
from ..notation import indexed, n
from ..typeset import fraction
from .algebra import factored, size
from .information import corners, score
from .lines import Line, Say, Show, inline, label, listed, row
from .maximum import Maximum, maximum
from .setting_up import ELL
from .statistics import Statistic, depends, put
from .steps import Formulas
from .trials import Trials, trials
from .writing import hat, public, summed, written


def estimates(model: Model) -> Formulas:
    found = maximum(model)
    closed = {t: f for t, f in found.formulas.items() if not depends(f, model.theta)}
    formulas = {t.name: public(closed[t], model) if t in closed else None for t in model.theta}
    return Formulas.of(model, "Step 4. Solve for the maximum", _working(model, found), formulas)


def _working(model: Model, found: Maximum) -> Iterator[Line]:
    if found.inside and found.on_edge:
        theta, end = found.edge.args
        yield Say("First ignore that @ may not pass @.", theta, end)
        yield from _working(model, found.inside)
        yield Say(
            "**Boundary check.** If that gives @, it is not allowed, and the maximum lies on the "
            "edge. The other estimates move too, so solve again with @.",
            written(found.edge, model, [theta]),
            inline(hat(theta), "=", end),
        )
        yield from _summary(model, found.on_edge)
        return
    if any(e.kind == "joint" for e in found.estimates):
        yield Say(
            "Set the scores to zero and solve them together, substituting from one equation into "
            "the next. Of the solutions, keep the one in the range; it was checked numerically to "
            "be the maximum."
        )
    else:
        for k, estimate in enumerate(found.estimates):
            yield from _REASONS[estimate.kind](_Context(model, found, k))
        yield from _boundary(model, found)
    if found.equations:
        yield from _left_over(model, found)
    elif len(model.theta) > 1:
        yield Say("Together, the maximum likelihood estimates are")
        yield from _summary(model, found)


def _summary(model: Model, found: Maximum) -> Iterator[Line]:
    if found.inside and found.on_edge:
        yield from _summary(model, found.inside)
        yield Say("or, if that gives @,", written(found.edge, model, model.theta))
        yield from _summary(model, found.on_edge)
        return
    steps = {e.parameter: e.formula for e in found.estimates}
    for theta, whole in found.formulas.items():
        short = length(whole) <= length(steps[theta]) + 1 or length(whole) < 8
        yield Show(hat(theta), "=", written(whole if short else steps[theta], model, model.theta))


def length(expr: sp.Expr) -> int:
    """The size of a formula, counting what is inside its statistics."""
    inner = (s.term for s in sp.preorder_traversal(expr) if isinstance(s, Statistic))
    return size(expr) + sum(length(term) - 1 for term in inner)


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
        if e.lower and e.kind != "rising":
            parts = [self.write(sp.Max(*e.lower)), "<=", *parts]
        if e.upper and e.kind != "falling":
            parts += ["<=", self.write(sp.Min(*e.upper))]
        return inline(*parts) if parts[-1] != self.theta else inline(self.theta, ">=", parts[0])


def _root(c: _Context) -> Iterator[Line]:
    e = c.estimate
    words = c.opening("Set the score for @ to zero.", c.theta)
    slope = c.write(n * e.slope)
    if not c.earlier and fraction(slope)[1] and not slope.is_Add:
        words += Say("Written as one fraction, it is zero when its numerator is.")
    if not c.earlier and (
        bars := [
            s for s in sp.ordered(e.slope.atoms(Statistic)) if s.term.is_Symbol and s.rank is None
        ]
    ):
        sums = (inline(written(n * s, c.model, bars=False), "=", c.write(n * s)) for s in bars)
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
        "The last such step in the range is best. If the bound is itself an integer, the value before it does equally well."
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
    yield row(inline(c.theta, "=", c.write(other)) for other in e.others)
    yield Say("Compare @ at these, and take the highest.", ELL)
    yield Show(*c.result())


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
    loose = [(support.low, support.closed_low), (support.high, support.closed_high)]
    if found.formulas and any(end.has(*model.theta) and not closed for end, closed in loose):
        if not found.equations:
            yield Say(
                "Strictly, the support leaves out its moving end. Changing a density at one point "
                "changes no probability, so we count the end in, as textbooks do."
            )
    roots = [e.parameter for e in found.estimates if e.kind == "root" and e.formula == e.root]
    if not roots or found.equations:
        return
    words = Say(
        f"**Boundary check.** {'The' if len(roots) == 1 else 'Each'} score{' for @' * (len(model.theta) > len(roots))} "
        "is positive below its root and negative above it. So @ climbs to the root and then falls, "
        "and no value nearer an end of the range does better.",
        *[listed(roots)] * (len(model.theta) > len(roots)),
        ELL,
    )
    for theta in roots:
        for sentence in _at_ends(model, theta, found.formulas[theta]):
            words += sentence
    yield words


def _at_ends(model: Model, theta: sp.Symbol, formula: sp.Expr) -> Iterator[Say]:
    """When the formula reaches or passes an end of the range, and whether it is an MLE there."""
    allowed, samples, x = model.params[theta.name], trials(model), model.variable
    ends = {allowed.low: allowed.closed_low, allowed.high: allowed.closed_high}
    explained, reached = np.False_, defaultdict(list)
    for k in (model.support.low, model.support.high) if model.support.integer else ():
        alike = Trials(model, {**samples.values, x: 0 * samples.values[x] + samples(k)})
        for end, closed in ends.items():
            if k.is_finite and not k.has(*model.theta) and np.allclose(alike(formula), float(end)):
                explained = explained | np.all(
                    samples.values[x] == samples(k), axis=-1, keepdims=True
                )
                reached[closed] += [inline(hat(theta), "=", end), indexed(model.x), k]
    for closed, parts in reached.items():
        cases = ", and ".join(["@ if every @ is @"] * (len(parts) // 3))
        them = "that end" if len(parts) == 3 else "those ends"
        verdict = (
            f"includes {them}, so the formula still holds"
            if closed
            else f"leaves out {them}, so then there is no MLE"
        )
        yield Say(f"The formula gives {cases}. The range {verdict}.", *parts)
    value = samples(formula)
    outside = value[~allowed.contains(value) & ~explained]
    if any(ends.values()):  # at 0/0, the maximum may lie on a closed end
        outside = outside[~np.isnan(outside)]
    if len(outside) and np.all(outside == float(allowed.low)):
        yield Say(
            "If the formula gives @, which the range leaves out, there is no MLE.",
            inline(hat(theta), "=", allowed.low),
        )
    elif len(outside):
        yield Say("If the formula gives no value of @ in @, there is no MLE.", hat(theta), allowed)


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
            else "The best integer need not be a root."
        )
    yield words + Say("`mle.fit(model, data)` finds the maximum numerically.")
