"""The MLE of a function of the parameters, found by both routes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from ..formula.typeset import plain
from ..model.model import Model, NoMLE
from ..model.ranges import Range
from .algebra.equations import roots
from .algebra.information import score
from .algebra.maximum import maximum
from .algebra.simplifying import size, tidy
from .algebra.spot_checks import evaluate, trials
from .algebra.statistics import depends, log_density, put
from .algebra.summation import length, public, simplest, summed, written
from .cramer_rao import delta_method, read_function
from .derivation import derive
from .page.blackboard import Label, Line, Say, Show, inline
from .page.labels import L, call, marked, partial
from .steps.estimates import at_ends
from .steps.step import Step, Worked

_STAR = Label(r"\ell^{\ast}", "l*")


@dataclass(frozen=True, repr=False, eq=False)
class Invariance(Worked):
    """The MLE of a function of the parameters, by both routes. Each step displays alone.

    Attributes:
        maximised: Route 1, which maximises the re-expressed likelihood.
        transformed: Route 2, which transforms the estimate.
        delta: The standard error, by the delta method.
        mle: The estimate as a formula in the sample, or None.
        se: Its standard error as a formula in the parameters and n, or None.
    """

    model: Model
    formula: sp.Expr
    maximised: Step
    transformed: Step
    delta: Step
    mle: sp.Expr | None
    se: sp.Expr | None
    steps: tuple[Step, ...]

    def evaluate(self, data: Any) -> float:
        """The estimate for these data."""
        estimates = derive(self.model).evaluate(data)
        if any(self.formula.has(t) and t.name not in estimates for t in self.model.theta):
            raise ValueError("This estimate has no closed form. Use mle.fit(...).transform(...).")
        value = float(evaluate(self.formula, {**self.model.known, **estimates}))
        if not np.isfinite(value):
            at = ", ".join(f"{name} = {estimate:g}" for name, estimate in estimates.items())
            raise NoMLE(f"{plain(self.formula)} has no finite value at the estimate {at}.")
        return value


def invariance(model: Model, formula: str | sp.Expr) -> Invariance:
    """The MLE of any function of the parameters, such as "p / (1 - p)", found in both ways."""
    tau, eta = read_function(model, formula)
    whole = simplest(put(tau, maximum(model).formulas), model)
    mle = None if depends(whole, model.theta) else public(whole, model)
    direct = _maximised(model, tau, eta, whole)
    solved = ["=", written(whole, model)] if mle is not None and length(whole) < 45 else []
    lines: list[Line] = [
        Say("The MLE of a function of the parameters is that function of their MLE."),
        Show(marked(eta), "=", written(tau, model, model.theta), *solved),
    ]
    if direct.formula is not None:
        lines.append(Say("The two routes agree, and this one needed no calculus."))
    elif mle is None:
        words = Say("No closed form was found for those estimates.")
        lines.append(words + Say("`mle.fit(model, data).transform(formula)` gives the number."))
    transformed = Step.of(model, "Route 2. Transform the estimate", lines, mle)
    delta = delta_method(model, tau, eta)
    steps = (direct, transformed, delta)
    return Invariance(model, tau, *steps, mle, delta.formula, steps)


def _maximised(model: Model, tau: sp.Expr, eta: sp.Symbol, transformed: sp.Expr) -> Step:
    title = "Route 1. Maximise the re-expressed likelihood"
    changes = (_re_expressed(model, tau, eta, theta) for theta in model.theta)
    if not (change := next(filter(None, changes), None)):
        return Step.of(model, title, _induced(model, tau, eta))
    theta, inverse, new = change
    eta, others = new.symbols[eta.name], ", given the other parameters" * (len(new.theta) > 1)
    text = f"Let @. Each value of @ in @ comes from just one @{others}, so we can solve for that:"
    names = [call(_STAR, *new.theta), *(partial(t, of=_STAR) for t in new.theta)]
    totals = [written(summed(f, new), new, bars=False) for f in (log_density(new), *score(new))]
    lines: list[Line] = [
        Say(text, inline(eta, "=", tau), eta, new.params[eta.name], theta),
        Show(theta, "=", inverse),
        Say("Put this into the log-likelihood, and differentiate."),
        *(Show(name, "=", total) for name, total in zip(names, totals, strict=True)),
    ]
    direct, samples = maximum(new).formulas.get(eta, eta), trials(model, 7, 32, False)
    if depends(direct, new.theta) or depends(transformed, model.theta):
        return Step.of(new, title, [*lines, Say("No closed form was found for its maximum.")])
    a, b, valid = samples(direct), samples(transformed), samples.at(maximum(model).formulas).valid
    if np.any(valid & np.isfinite(a + b) & ~np.isclose(a, b)):
        return Step.of(new, title, [*lines, Say("Its maximum is not unique.")])
    lines.append(Say("Maximising it, as in step 4 of any derivation, gives"))
    lines.append(Show(marked(eta), "=", written(direct, new)))
    if (ends := sum(at_ends(new, maximum(new)), Say(""))).text:
        lines.append(ends)
    return Step.of(new, title, lines, public(direct, new))


def _re_expressed(model: Model, tau: sp.Expr, eta: sp.Symbol, theta: sp.Symbol) -> tuple | None:
    """If η can replace this parameter: the parameter, its formula in η, and the new model."""
    samples, allowed = trials(model, 7, 32, False), _image(model, tau, theta)
    if allowed is None or not np.all(allowed.contains(samples(tau))):
        return None
    eta, support = allowed.symbol(eta.name), model.support
    for root in roots(tau - eta, theta):
        if np.allclose(samples(root.subs(eta, tau)), samples(theta)):
            inverse = tidy(
                sp.expand_log(root), lambda bracket: samples.sign(bracket.subs(eta, tau))
            )
            ranges = [
                (eta.name, allowed) if k == theta.name else (k, r) for k, r in model.params.items()
            ]
            low, high = (end.subs(theta, inverse) for end in (support.low, support.high))
            rest = str(replace(support, low=low, high=high)), model.variable, model.covariates
            with suppress(ValueError):  # the density cannot be computed in these terms
                params = {name: str(r) for name, r in ranges}
                return (
                    theta,
                    inverse,
                    Model(model.density.subs(theta, inverse), params, *rest, model.known),
                )
    return None


def _image(model: Model, tau: sp.Expr, theta: sp.Symbol) -> Range | None:
    """The range that τ runs through with one parameter, if it runs one way between two numbers."""
    old, side = model.params[theta.name], trials(model).sign(tau.diff(theta))
    if old.integer or not tau.has(theta) or not side or size(tau) > 30:
        return None
    tau = tau.subs({model.symbols[k]: sp.Rational(str(v)) for k, v in model.known.items()})
    with suppress(ValueError, NotImplementedError, sp.PoleError):
        low, high = sp.limit(tau, theta, old.low, "+"), sp.limit(tau, theta, old.high, "-")
        closed = bool(old.closed_low and low.is_finite), bool(old.closed_high and high.is_finite)
        if all(end.is_number and end.is_extended_real for end in (low, high)):
            return (
                Range(low, high, *closed) if side == 1 else Range(high, low, closed[1], closed[0])
            )
    return None


def _induced(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Iterator[Line]:
    [theta, *others], equation = model.theta, inline(tau, "=", eta)
    words = Say("Let @.", inline(eta, "=", tau))
    slopes = trials(model).signs(tau.diff(theta))
    if not others and not theta.is_integer and np.any(slopes > 0) and np.any(slopes < 0):
        words += Say(
            "Different values of @ can give the same @, so we cannot solve for it.", theta, eta
        )
    words += Say("Give each value of @ the highest likelihood among the parameters", eta)
    yield words + Say("that lead to it. This is the induced likelihood.")
    best = Label(r"\max\left\{ @ : @ \right\}", "max{@ : @}", call(L, *model.theta), equation)
    yield Show(call(Label(r"L^{\ast}", "L*"), eta), "=", best)
    top = call(L, *map(marked, model.theta))
    yield Say("It can never exceed @, the highest likelihood of all, and it reaches that at", top)
    yield Show(marked(eta), "=", written(tau, model, model.theta))
