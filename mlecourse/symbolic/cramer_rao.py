"""How well a function of the parameters can be estimated: the delta method and Cramér–Rao."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from ..model.model import Model
from .algebra.equations import roots
from .algebra.information import information, score, square_root
from .algebra.simplifying import factored, size, tidy
from .algebra.spot_checks import trials
from .algebra.statistics import Statistic, average, depends
from .algebra.summation import facing, public, written
from .derivation import check_size
from .page.blackboard import Label, Line, Listed, Say, Show, inline, side_by_side
from .page.labels import SE, VAR, call, entry, inverse_information, marked, partial
from .steps.curvature import OBSTACLES, why_no_inverse
from .steps.step import Step

MAX_SIZE = 80
_W = sp.Symbol("W")
_ROUGH = (sp.floor, sp.ceiling, sp.Piecewise, sp.sign, sp.Max, sp.Min)


def read_function(model: Model, formula: Any) -> tuple[sp.Expr, sp.Symbol]:
    """A formula in the parameters, and a letter for it that the model does not use."""
    check_size(model)
    tau = model.read(formula)
    if not tau.has(*model.theta):
        raise ValueError(f"The formula must use a parameter: {', '.join(model.params)}.")
    if size(tau) > MAX_SIZE:
        raise ValueError(f"The formula is too long: it may have {MAX_SIZE} symbols and operations.")
    letters = (a + mark for mark in ("", "_0", "_1") for a in ("eta", "phi", "omega", "xi"))
    return tau, sp.Symbol(next(name for name in letters if name not in model.symbols), real=True)


def _variance(model: Model, tau: sp.Expr, eta: sp.Symbol, *left: Any) -> tuple[list[Line], sp.Expr]:
    """The gradient times the inverse information times the gradient, with its working."""
    inverse, name = information(model).inverse, inverse_information(model)
    gradient = [tidy(tau.diff(theta), facing(model)) for theta in model.theta]
    variance = tidy(sp.Matrix(gradient).dot(inverse * sp.Matrix(gradient)), facing(model))
    pieces = [
        inline(partial(t, of=eta), "=", g) for t, g in zip(model.theta, gradient, strict=True)
    ]
    if tau.is_Symbol:
        pieces, rule = [], entry(name, tau, tau) if model.theta[1:] else name
    elif len(model.theta) == 1:
        pieces.append(inline(name, "=", written(inverse[0], model)))
        rule = Label(r"\left(@\right)^{2} @", "(@)^2 * @", partial(*model.theta, of=eta), name)
    else:
        rule = Label(r"\nabla @^{\top} \, @ \, \nabla @", "grad(@)' @ grad(@)", eta, name, eta)
    lines: list[Line] = [side_by_side(pieces[k : k + 2]) for k in range(0, len(pieces), 2)]
    return [*lines, Show(*left, rule, "=", written(variance, model))], variance


def delta_method(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Step:
    title = "The standard error, by the delta method"
    if not information(model).inverse:
        return Step.of(model, title, [why_no_inverse(model)])
    if tau.has(*_ROUGH):
        return Step.of(model, title, [Say("It needs a smooth function, with no steps or corners.")])
    working, variance = _variance(model, tau, eta, call(VAR, marked(eta)), "~")
    error = square_root(variance, model)
    why = "errors are multiplied by the slope, and variances by its square"
    why = "its variance follows from its slopes and their covariances" if model.theta[1:] else why
    words = Say(
        f"Near the true value, @ is almost linear in @, so {why}.", eta, Listed(model.theta)
    )
    lines = [words, *working, Show(call(SE, marked(eta)), "=", written(error, model, model.theta))]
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
    tau, eta = read_function(model, model.theta[0] if formula is None else formula)
    title, found = "The Cramér–Rao bound", information(model)
    if not found.inverse:
        why = Say(OBSTACLES[found.obstacle]) if found.obstacle else why_no_inverse(model)
        return Step.of(model, title, [why])
    if tau.has(*_ROUGH):
        return Step.of(model, title, [Say("It needs a smooth function, with no steps or corners.")])
    target = tau if tau.is_Symbol else inline(eta, "=", tau)
    words = Say("No unbiased estimator @ of @ can have a variance below this bound.", _W, target)
    working, bound = _variance(model, tau, eta, call(VAR, _W), ">=")
    lines = [words, *working, *_attained(model, tau, tau if tau.is_Symbol else eta)]
    return Step.of(model, title, lines, public(bound, model, bars=False))


def _attained(model: Model, tau: sp.Expr, eta: sp.Symbol) -> Iterator[Line]:
    """The bound is reached just when the score is a multiple of W - τ."""
    slope, error = factored(average(score(model)[0], model)), inline(_W, "-", eta)
    means = [s for s in slope.atoms(Statistic) if s.term.has(model.x)]
    if (
        model.theta[1:]
        or len(means) != 1
        or depends(sp.Tuple(*slope.atoms(Statistic)), model.theta)
    ):
        return
    [theta], [mean], samples = model.theta, means, trials(model, 7, 32, False)
    for centre in roots(slope.xreplace({mean: _W}), _W):
        scale = factored(tau.diff(theta) / centre.diff(theta))
        best = tidy(scale * mean + factored(tau - scale * centre), facing(model))
        if not best.has(theta):
            words = Say("The score is a multiple of @ for the estimator below.", error)
            yield words + Say("So it is unbiased, and its variance equals the bound.")
            yield Show(_W, "=", written(best, model))
        elif (abs(samples.slope(scale, theta)) > 1e-6 * abs(samples(scale))).any():
            words = Say("The bound is reached only if the score is a multiple of @,", error)
            yield words + Say(
                "and here it is not. So no unbiased @ reaches it for all @.", _W, theta
            )
