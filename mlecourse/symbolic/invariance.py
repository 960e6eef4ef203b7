"""Functions of the parameters: their MLE by invariance, the delta method, the Cramér–Rao bound."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from ..model import Model, NoMLE
from ..parsing import parse
from ..ranges import Range
from .algebra import factored, roots, size, tidy
from .curvature import obstacle, se, why_no_inverse
from .derivation import check_size, derive
from .information import information, score, square_root
from .lines import Line, Say, Show, inline, label, listed, row
from .maximum import maximum
from .setting_up import of, partial
from .statistics import Statistic, average, depends, log_density, put
from .steps import Step, Worked
from .trials import evaluate, trials
from .writing import centred, facing, hat, length, public, summed, written

MAX_SIZE = 80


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
        if self.mle is None:
            raise ValueError("This estimate has no closed form. Use mle.fit(...).transform(...).")
        estimates = derive(self.model).evaluate(data)
        value = float(evaluate(self.formula, {**self.model.known, **estimates}))
        if not np.isfinite(value):
            at = ", ".join(f"{name} = {estimate:g}" for name, estimate in estimates.items())
            raise NoMLE(f"{self.formula} has no finite value at the estimate {at}.")
        return value


def _read(model: Model, formula: Any) -> tuple[sp.Expr, sp.Symbol]:
    """The formula, and a letter for it that the model does not use."""
    check_size(model)
    tau = parse(formula, {name: model.symbols[name] for name in [*model.params, *model.known]})
    if not tau.has(*model.theta):
        raise ValueError(f"The formula must use a parameter: {', '.join(model.params)}.")
    if size(tau) > MAX_SIZE:
        raise ValueError(
            f"The formula is too long: the limit is {MAX_SIZE} symbols and operations."
        )
    letters = (f"{a}{b}" for b in ("", "_0", "_1") for a in ("eta", "phi", "omega", "xi"))
    return tau, sp.Symbol(next(name for name in letters if name not in model.symbols), real=True)


def invariance(model: Model, formula: str | sp.Expr) -> Invariance:
    """The MLE of any function of the parameters, such as "p / (1 - p)", found in both ways."""
    tau, eta = _read(model, formula)
    whole = put(tau, maximum(model).formulas)
    solved = None if depends(whole, model.theta) else tidy(whole, facing(model))
    lines: list[Line] = [
        Say("The MLE of a function of the parameters is that function of their MLE.")
    ]
    parts = [hat(eta), "=", written(tau, model, model.theta)]
    if solved is not None and length(solved) < 45:
        parts += ["=", written(solved, model)]
    lines.append(Show(*parts))
    direct, agrees = _maximised(model, tau, eta, solved)
    if agrees:
        lines.append(Say("The two routes agree, and this one needed no calculus."))
    elif solved is None:
        lines.append(
            Say(
                "No closed form was found for those estimates. `mle.fit(model, data).transform(formula)` gives the number."
            )
        )
    mle = None if solved is None else public(solved, model)
    transformed = Step.of(model, "Route 2. Transform the estimate", lines, mle)
    delta = _delta(model, tau, eta)
    steps = (direct, transformed, delta)
    return Invariance(model, tau, *steps, mle, delta.formula, steps)


def _maximised(
    model: Model, tau: sp.Expr, eta: sp.Symbol, solved: sp.Expr | None
) -> tuple[Step, bool]:
    title = "Route 1. Maximise the re-expressed likelihood"
    change = next(_re_expressions(model, tau, eta), None)
    if change is None:
        return Step.of(model, title, _induced(model, tau, eta)), False
    theta, inverse, new = change
    eta, star = new.symbols[eta.name], label(r"\ell^{\ast}", "l*")
    lines: list[Line] = [
        Say(
            "Let @. Each value of @ in @ comes from just one @, so we can solve for that:",
            inline(eta, "=", tau),
            eta,
            new.params[eta.name],
            theta,
        ),
        Show(theta, "=", inverse),
        Say("Put this into the log-likelihood, and differentiate."),
        Show(
            of(r"\ell^{\ast}", "l*", new.theta),
            "=",
            written(summed(log_density(new), new), new, bars=False),
        ),
        *(
            Show(partial(t, name=star), "=", written(summed(s, new), new, bars=False))
            for t, s in zip(new.theta, score(new), strict=True)
        ),
    ]
    direct, samples = maximum(new).formulas.get(eta), trials(model, 7, 32, False)
    if direct is None or solved is None or depends(direct, new.theta):
        return Step.of(
            model, title, [*lines, Say("No closed form was found for its maximum.")]
        ), False
    a, b = samples(direct), samples(solved)
    if not np.all(
        np.isclose(a, b) | ~np.isfinite(a + b) | ~samples.at(maximum(model).formulas).valid
    ):
        return Step.of(model, title, [*lines, Say("Its maximum is not unique.")]), False
    lines += [
        Say("Maximising it, as in step 4 of any derivation, gives"),
        Show(hat(eta), "=", written(centred(direct, new), new)),
    ]
    return Step.of(new, title, lines, public(direct, new)), True


def _re_expressions(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Iterator[tuple]:
    """A parameter that η can replace, its formula in η, and the model in those terms."""
    samples = trials(model, 7, 32, False)
    for theta in model.theta:
        old, side = model.params[theta.name], trials(model).sign(tau.diff(theta))
        if old.integer or not tau.has(theta) or not side or size(tau) > 30:
            continue
        inverses = [
            r
            for r in roots(tau - eta, theta)
            if np.allclose(samples(r.subs(eta, tau)), samples(theta))
        ]
        with suppress(ValueError, NotImplementedError):  # an end that moves, or has no limit
            numbers = {model.symbols[k]: sp.Rational(str(v)) for k, v in model.known.items()}
            low, high = (
                sp.limit(tau.subs(numbers), theta, end, way)
                for end, way in ((old.low, "+"), (old.high, "-"))
            )
            closed = [old.closed_low and low.is_finite, old.closed_high and high.is_finite]
            allowed = Range(*[low, high][::side], *map(bool, closed[::side]))
            if not inverses or allowed.free_symbols or not np.all(allowed.contains(samples(tau))):
                continue
            letter = allowed.symbol(eta.name)
            inverse = tidy(inverses[0].subs(eta, letter), lambda e: _sign(e, samples, tau, letter))
            params = {
                (eta.name if t == theta else t.name): str(
                    allowed if t == theta else model.params[t.name]
                )
                for t in model.theta
            }
            support = model.support
            support = Range(
                support.low.subs(theta, inverse),
                support.high.subs(theta, inverse),
                support.closed_low,
                support.closed_high,
                support.integer,
            )
            density = model.density.subs(theta, inverse)
            yield (
                theta,
                inverse,
                Model(density, params, str(support), model.variable, model.covariates, model.known),
            )


def _sign(expr: sp.Expr, samples: Any, tau: sp.Expr, eta: sp.Symbol) -> int | None:
    return samples.sign(expr.subs(eta, tau))


def _induced(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Iterator[Line]:
    thetas, hats = listed(model.theta), listed(map(hat, model.theta))
    folds = (
        len(model.theta) == 1
        and not model.theta[0].is_integer
        and not trials(model).sign(tau.diff(model.theta[0]))
    )
    why = (
        Say("Different values of @ can give the same @, so we cannot solve for it.", thetas, eta)
        if folds
        else Say("We do not solve for a parameter here.")
    )
    yield (
        Say("Let @.", inline(eta, "=", tau))
        + why
        + Say(
            "Instead, give each value of @ the highest likelihood among the parameters that lead to it. This is the induced likelihood.",
            eta,
        )
    )
    best = label(r"\max\left\{ L(@) : @ \right\}", "max{L(@) : @}", thetas, inline(tau, "=", eta))
    yield Show(label(r"L^{\ast}(@)", "L*(@)", eta), "=", best)
    yield Say(
        "It can never exceed @, the highest likelihood of all, and it reaches that height at",
        label("L(@)", "L(@)", hats),
    )
    yield Show(hat(eta), "=", written(tau, model, model.theta))


def _sandwiched(
    model: Model, tau: sp.Expr, eta: sp.Symbol, left: Any, relation: str
) -> tuple[list[Line], sp.Expr]:
    """The gradient times the inverse information times the gradient, with its working."""
    gradient = sp.Matrix([tidy(tau.diff(theta), facing(model)) for theta in model.theta])
    variance = tidy((gradient.T * information(model).inverse * gradient)[0], facing(model))
    slopes = [
        inline(partial(t, name=eta), "=", g) for t, g in zip(model.theta, gradient, strict=True)
    ]
    thetas = listed(model.theta)
    if len(model.theta) == 1:
        rule = label(
            r"\left(@\right)^{2} I(@)^{-1}", "(@)^2 / I(@)", partial(*model.theta, name=eta), thetas
        )
        inverse = [
            inline(
                label("I(@)^{-1}", "1/I(@)", thetas),
                "=",
                written(information(model).inverse[0], model, bars=False),
            )
        ]
    else:
        rule, inverse = (
            label(
                r"\nabla @^{\top} \, I(@)^{-1} \, \nabla @",
                "grad(@)' inverse I(@) grad(@)",
                eta,
                thetas,
                eta,
            ),
            [],
        )
    lines: list[Line] = [
        row([*slopes, *inverse]),
        Show(left, relation, rule, "=", written(variance, model)),
    ]
    if tau.is_Symbol:
        rule = (
            label("I(@)^{-1}", "1/I(@)", thetas)
            if inverse
            else label(r"\big[I(@)^{-1}\big]_{@}", "inverse I(@)[@]", thetas, listed([tau, tau]))
        )
        lines = [Show(left, relation, rule, "=", written(variance, model))]
    return lines, variance


def _delta(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Step:
    title = "The standard error, by the delta method"
    if information(model).inverse is None:
        return Step.of(model, title, [why_no_inverse(model)])
    if tau.has(sp.floor, sp.ceiling, sp.Piecewise, sp.sign, sp.Max, sp.Min):
        return Step.of(
            model,
            title,
            [Say("The delta method needs a smooth function, and this one has steps or corners.")],
        )
    left = label(r"\operatorname{Var}(@)", "Var(@)", hat(eta))
    working, variance = _sandwiched(model, tau, eta, left, "~")
    error = square_root(variance, model)
    lines = [
        Say(
            "Near the true value, @ is almost linear in @, so errors are multiplied by the slope, and variances by its square."
            if len(model.theta) == 1
            else "Near the true value, @ is almost linear in @, so its variance follows from its slopes and their covariances.",
            eta,
            listed(model.theta),
        ),
        *working,
        Show(se(hat(eta)), "=", written(error, model, model.theta)),
    ]
    if not any(trials(model).sign(tau.diff(theta)) for theta in model.theta if tau.has(theta)):
        lines.append(Say("Where the slope is zero or undefined, this approximation fails."))
    return Step.of(model, title, lines, public(error, model, bars=False))


def cramer_rao(model: Model, formula: str | sp.Expr | None = None) -> Step:
    """The least variance of an unbiased estimator of a formula, by default the only parameter.

    The result displays its working. Its `.formula` is the bound, or None where there is none.
    """
    check_size(model)
    if formula is None and len(model.theta) > 1:
        raise ValueError(f"Say what is to be estimated: a formula in {', '.join(model.params)}.")
    tau, eta = _read(model, model.theta[0] if formula is None else formula)
    title, w = "The Cramér–Rao bound", sp.Symbol("W")
    if information(model).inverse is None:
        why = obstacle(model) if information(model).obstacle else why_no_inverse(model)
        return Step.of(model, title, [why])
    target = tau if tau.is_Symbol else inline(eta, "=", tau)
    working, bound = _sandwiched(model, tau, eta, label(r"\operatorname{Var}(W)", "Var(W)"), ">=")
    lines = [
        Say("No unbiased estimator @ of @ can have a variance below this bound.", w, target),
        *working,
        *_attained(model, tau, w),
    ]
    return Step.of(model, title, lines, public(bound, model, bars=False))


def _attained(model: Model, tau: sp.Expr, w: sp.Symbol) -> Iterator[Line]:
    """The bound is reached just when the score is a multiple of W - τ."""
    slope = factored(average(score(model)[0], model))
    means = [s for s in slope.atoms(Statistic) if s.term.has(model.x)]
    if len(model.theta) > 1 or len(means) != 1 or depends(means[0], model.theta):
        return
    [theta], [mean] = model.theta, means
    for expected in roots(slope.xreplace({mean: w}), w):
        scale = factored(tau.diff(theta) / expected.diff(theta))
        if depends(scale, [theta]):
            if trials(model).sign(scale.diff(theta) ** 2) and not depends(
                sp.Tuple(*scale.atoms(Statistic)), [theta]
            ):
                yield Say(
                    "The bound is reached only if the score is a multiple of @, and here it is not. So no unbiased estimator reaches it for every @.",
                    inline(w, "-", label("(@)", "(@)", tau) if tau.is_Add else tau),
                    theta,
                )
        else:
            best = tidy(scale * mean + factored(tau - scale * expected), facing(model))
            yield Say(
                "The score is a multiple of @ for the estimator below. So it is unbiased, and its variance equals the bound.",
                inline(w, "-", label("(@)", "(@)", tau) if tau.is_Add else tau),
            )
            yield Show(w, "=", written(best, model))
