"""Why one parameter's estimate is the best, in words: one method for each kind of argument."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from ...formula.arrangement import fraction
from ...formula.notation import n
from ...model.model import Model
from ..algebra.maximum import Maximum
from ..algebra.simplifying import factored
from ..algebra.spot_checks import trials
from ..algebra.statistics import Statistic, columns, depends, put, statistic
from ..algebra.summation import length, public, written
from ..page.blackboard import Label, Line, Listed, Say, Show, inline, side_by_side
from ..page.labels import ELL, call, hats, marked


class Reason:
    """The working for the kth estimate to be found."""

    def __init__(self, model: Model, found: Maximum, k: int) -> None:
        self.model, self.found, self.estimate = model, found, found.estimates[k]
        self.earlier = [e.parameter for e in found.estimates[:k]]
        self.theta = self.estimate.parameter
        self.allowed = model.params[self.theta.name]

    def lines(self) -> Iterator[Line]:
        return getattr(self, self.estimate.kind)()

    def root(self) -> Iterator[Line]:
        e, model = self.estimate, self.model
        words, slope = self._opening("Set the score for @ to zero."), self._write(n * e.slope)
        if not self.earlier and fraction(slope)[1] and not slope.is_Add:
            words += Say("Written as one fraction, it is zero when its numerator is.")
        means = [s for s in map(statistic, columns(model)) if slope.has(public(s, model))]
        if means and not self.earlier:
            sums = (inline(public(n * s, model, False), "=", public(n * s, model)) for s in means)
            words += Say("A bar marks a sample mean, so @.", Listed(sums))
        yield words
        unknown = marked(self.theta) if e.formula == e.root else self.theta
        yield Show(slope, "=", 0, "=>", unknown, "=", self._final(e.root))
        for other in e.others:
            never = not np.any(self.allowed.contains(trials(model)(other)))
            why = Say("is never in the range @.", self.allowed) if never else Say("is not a peak.")
            yield Say("The other root, @,", self._final(other)) + why
        if e.formula != e.root:
            yield from self._restricted()

    def _restricted(self) -> Iterator[Line]:
        e = self.estimate
        text = (
            "**Boundary check.** We need @, and the root may break that. If it does, the score "
            "keeps one sign over all the allowed values, so @ only rises or only falls, and the "
            "best allowed value is at the edge."
        )
        yield Say(text, self._bounds(), ELL)
        if isinstance(e.formula, sp.Piecewise) or length(e.root) > 9:
            yield self._result()
            return
        ends = [(sp.Max(*e.lower), sp.Lt), (sp.Min(*e.upper), sp.Gt)]
        cases = [
            (end, past(e.root, end, evaluate=False)) for end, past in ends if not end.is_infinite
        ]
        both = sp.Piecewise(*cases, (e.root, True), evaluate=False)
        yield Show(marked(self.theta), "=", self._final(both), "=", self._final(e.formula))

    def rising(self) -> Iterator[Line]:
        return self._monotone("positive", "rises", "largest", self.estimate.upper)

    def falling(self) -> Iterator[Line]:
        return self._monotone("negative", "falls", "smallest", self.estimate.lower)

    def _monotone(self, sign: str, trend: str, best: str, bounds: tuple) -> Iterator[Line]:
        when = "wherever the likelihood is not zero" if self.model.moving else "everywhere"
        words = self._opening(f"The score for @ is {sign} {when},")
        words += Say(f"so the likelihood {trend} as @ grows.", self.theta)
        if not bounds:
            yield words + Say(f"No value in @ is the {best}, so there is no maximum.", self.allowed)
            return
        why = "Every observation must stay in the support"
        if all(bound.is_number for bound in bounds):
            why = "The range has an end"
        elif any(bound.is_number for bound in bounds):
            why += ", and the parameter in its range"
        yield words + Say(f"{why}, so we need @. The {best} such value is best.", self._bounds())
        yield self._result()

    def flat(self) -> Iterator[Line]:
        e = self.estimate
        words = self._opening("The score for @ is zero: the likelihood is flat.")
        if e.formula is sp.nan:
            yield words + Say("The data cannot tell its values apart, so it is not identified.")
            return
        yield words + Say("Any value does equally well if it keeps the sample in the support:")
        yield Show(self._bounds())
        gap = put(sp.Min(*e.upper) - sp.Max(*e.lower), self.found.formulas)
        if factored(gap) == 0:
            yield Say("That interval will shrink to a single point, its middle.")
        elif not depends(gap, self.model.theta):
            yield Say("So the maximum is not unique. Every such value is an MLE; here is one:")
        yield self._result()

    def quantile(self) -> Iterator[Line]:
        e, [share] = self.estimate, self.estimate.others
        [middle] = e.root.atoms(Statistic)
        words = self._opening(
            "The score for @ depends only on how many observations lie each side."
        )
        words += Say("It changes from positive to negative where")
        if share == sp.S.Half:
            words += Say("half lie below: at the median, @. If @ is even,", self._write(middle), n)
            words += Say("every point between the middle two observations does equally well.")
        else:
            words += Say("a share @ lies below: at the observation of rank @.", share, middle.rank)
            words += Say("If @ is whole, every point up to the next does equally well.", n * share)
        if e.formula != e.root:
            words += Say("If that breaks @, the nearest allowed value is best.", self._bounds())
        yield words
        yield self._result()

    def ratio(self) -> Iterator[Line]:
        e, k = self.estimate, self.theta
        words = self._opening("Since @ is an integer,")
        yield words + Say("ask when a step up from @ to @ does not lower @.", k - 1, k, ELL)
        gain = inline(call(ELL, k), "-", call(ELL, k - 1))
        yield Show(
            gain, "=", self._write(n * e.slope), ">=", 0, "<=>", k, "<=", self._write(e.root)
        )
        yield Say(
            "The last such step in the range is best. If the bound is itself an integer, the one "
            "before it does equally well, if the range has it."
        )
        yield self._result()

    def compared(self) -> Iterator[Line]:
        e, theta = self.estimate, self.theta
        if not theta.is_integer:
            yield self._opening("The candidates for @ are the roots of its score, and its bounds.")
            yield Show(self._write(n * e.slope), "=", 0)
        elif e.root is sp.nan:
            yield self._opening("The range of @ has only a few values.")
        else:
            words = self._opening("Over all real @, the peak is at")
            yield words + Say("@. The best integer is one of its neighbours.", self._write(e.root))
        values = [(theta, "=", self._write(other)) for other in e.others]
        if sum(map(length, e.others)) < 16:
            yield side_by_side(inline(*value) for value in values)
        else:
            yield from (Show(*value) for value in values)
        yield Say("The estimate @ is whichever of these gives the highest @.", marked(theta), ELL)
        if length(e.formula) < 40:
            yield self._result()
        if e.ties:
            ties = Listed(map(self._write, e.ties))
            yield Say("The maximum is not unique: @ does equally well.", ties)

    def _opening(self, text: str) -> Say:
        """A first sentence about the parameter, which says what has been substituted."""
        if not self.earlier:
            return Say(text, self.theta)
        return Say(f"With @ put in, {text[0].lower()}{text[1:]}", hats(self.earlier), self.theta)

    def _write(self, expr: sp.Expr) -> sp.Expr:
        return written(expr, self.model, self.earlier)

    def _final(self, expr: sp.Expr) -> sp.Expr:
        return written(expr, self.model, self.model.theta)

    def _result(self) -> Show:
        return Show(marked(self.theta), "=", self._final(self.estimate.formula))

    def _bounds(self) -> Label:
        """lower ≤ θ ≤ upper, less an end of the range that the likelihood is heading away from."""
        e = self.estimate
        lower, upper = (
            bounds if e.kind != away or sp.Tuple(*bounds).atoms(Statistic) else ()
            for bounds, away in ((e.lower, "rising"), (e.upper, "falling"))
        )
        low, high = self._write(sp.Max(*lower)), self._write(sp.Min(*upper))
        before: list[Any] = [low, "<="] if lower else []
        return inline(*before, self.theta, "<=", high) if upper else inline(self.theta, ">=", low)
