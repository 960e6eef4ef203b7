"""Steps 5 to 7: the Hessian with the second-order test, the information, the standard errors."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy as sp

from ...formula.notation import indexed, n
from ...model.model import Model
from ..algebra.equations import roots
from ..algebra.information import (
    corners,
    determinant,
    hessian,
    information,
    scaled,
    score,
    square_root,
    switches,
)
from ..algebra.maximum import maximum
from ..algebra.simplifying import factored
from ..algebra.spot_checks import Trials, trials
from ..algebra.statistics import Statistic, average
from ..algebra.summation import length, public, simplest, written
from ..page.blackboard import Label, Line, Listed, Say, Show, Table, inline
from ..page.labels import (
    ELL,
    INFO,
    SE,
    H,
    call,
    expected,
    inverse_information,
    marked,
    partial,
    random,
    table,
)
from .step import Formulas, Step

_TEST = Say("**Second-order test.**")
OBSTACLES = {
    "moving": "The support moves with a parameter. The theory of the information swaps a "
    "derivative with an integral over the support, and that swap needs fixed ends. So the usual "
    "information, standard errors and Cramér–Rao bound do not apply.",
    "integer": "The information measures curvature, which needs a parameter that can move by any "
    "small amount. An integer cannot, so the usual information does not apply.",
    "jump": "The density jumps at a point that moves with a parameter, so the score does not have "
    "mean zero, and the usual information does not apply.",
    "unknown": "No closed form for the information was found and confirmed. "
    "`mle.fit(model, data)` computes it numerically.",
}


def _write(matrix: sp.Matrix, model: Model, hats: tuple = (), bars: bool = False) -> sp.Matrix:
    return matrix.applyfunc(lambda entry: written(entry, model, hats, bars))


def _public(matrix: sp.Matrix, model: Model) -> sp.Matrix:
    return matrix.applyfunc(lambda entry: public(entry, model, bars=False))


def second_derivatives(model: Model) -> Step:
    matrix, thetas = hessian(model), model.theta
    words = Say("Differentiate the score. The second derivative measures how sharply @ bends.", ELL)
    if len(thetas) > 1:
        words = Say(
            "Differentiate each score with respect to each parameter. These second derivatives "
            "form the Hessian, a symmetric matrix whose rows and columns are in the order @.",
            Listed(thetas),
        )
    shown = Table(
        call(H, *thetas), _write(matrix, model), lambda j, k: partial(thetas[j], thetas[k])
    )
    lines = [words, shown, *_second_order_test(model)]
    return Step.of(model, "Step 5. Differentiate again", lines, _public(matrix, model))


def _second_order_test(model: Model) -> Iterator[Line]:
    found, matrix, thetas = maximum(model), hessian(model), model.theta
    kinds = {e.kind for e in found.estimates}
    negative = "negative definite" if thetas[1:] else "negative"
    if switches(model):
        yield _TEST + Say("This holds only between the corners, so it cannot judge a peak at one.")
    elif any(t.is_integer for t in thetas) or kinds - {"root", "joint", "compared"}:
        yield _TEST + Say("It is for a smooth peak inside the range, so it does not apply here.")
    elif len(thetas) == 1 and trials(model).sign(factored(matrix[0])) == -1:
        text = (
            "This is never positive, whatever the data and @, so @ bends downwards everywhere. A "
            "point where the score is zero is therefore a maximum, and the highest one."
        )
        yield _TEST + Say(text, thetas[0], ELL)
    elif not found.equations and "compared" not in kinds:
        yield from _at_the_root(model, negative)
    elif thetas[1:] and _is_negative_definite(matrix, trials(model, 7, 200, False)):
        yield _TEST + Say(f"This was {negative} at every point tried, which suggests one peak.")
    else:
        words = _TEST + Say(f"A root of the score is a peak if this is {negative} there.")
        yield words + Say("That was not shown for every root, so each must be checked.")


def _is_negative_definite(matrix: sp.Matrix, samples: Trials) -> bool:
    values = scaled(matrix, samples)
    return bool(len(values) and np.all(np.linalg.eigvalsh(values) < 1e-12))


def _at_the_root(model: Model, negative: str) -> Iterator[Line]:
    thetas, found = model.theta, {e.parameter: e.root for e in maximum(model).estimates}
    samples = trials(model, 7, 32, False).at(found)
    if not _is_negative_definite(hessian(model), samples):
        yield _TEST + Say("No second-order argument was found; the maximum rests on step 4.")
        return
    value = _minus_the_information(model, samples) or _by_score_equation(model)
    if value is None:
        yield _TEST + Say(f"At the root, this was {negative} in every sample tried, as at a peak.")
        return
    name = call(H, *map(marked, thetas))
    yield _TEST + Say("At the root, the score equations simplify this to")
    if len(thetas) == 1:
        yield Show(name, "=", written(value[0], model, thetas), "<", 0)
        yield Say("A negative second derivative means that the root is a peak, not a dip.")
        return
    yield table(name, _write(value, model, thetas), model)
    if len(thetas) == 2:
        yield Say("A peak needs a negative first entry and a positive determinant. Both hold:")
        first, whole = (written(e, model, thetas) for e in (value[0], determinant(value, model)))
        yield Show(first, "<", 0, ",", Label(r"\det H", "det H"), "=", whole, ">", 0)
    else:
        text = (
            "This is minus the information of step 6. That is a matrix of variances and "
            "covariances, so wherever it has an inverse, @ is negative definite: @ bends "
            "downwards in every direction, and the root is a peak."
        )
        yield Say(text, H, ELL)


def _minus_the_information(model: Model, samples: Trials) -> sp.Matrix | None:
    """That matrix, if it equals the Hessian at the root, as it does in an exponential family."""
    matrix, found = hessian(model), information(model)
    if found.obstacle:
        return None
    scales = product(matrix.diagonal(), repeat=2)
    with np.errstate(all="ignore"):
        for h, e, (a, b) in zip(matrix, found.matrix, scales, strict=True):
            if np.any(samples.valid & (samples(h + e) ** 2 > 1e-14 * samples(a * b))):
                return None
    return -found.matrix


def _by_score_equation(model: Model) -> sp.Matrix | None:
    """One parameter's second derivative, with a statistic removed by setting the score to zero."""
    if len(model.theta) > 1:
        return None
    [theta], letter = model.theta, sp.Dummy()
    slope, second = (average(score(model)[0].diff(theta, k), model) for k in (0, 1))
    forms = [
        simplest(n * factored(second.xreplace({s: value})), model)
        for s in sp.ordered(slope.atoms(Statistic))
        for value in roots(slope.xreplace({s: letter}), letter)
    ]
    return sp.Matrix([min(forms, key=length)]) if forms else None


def expected_information(model: Model) -> Step:
    title, found = "Step 6. Find the information", information(model)
    if found.obstacle:
        return Step.of(model, title, [Say(OBSTACLES[found.obstacle])])
    return Step.of(model, title, _expecting(model), _public(found.matrix, model))


def _expecting(model: Model) -> Iterator[Line]:
    found, name = information(model), call(INFO, *model.theta)
    words = Say("The information is minus the expected value of step 5.")
    result: Line = table(name, _write(found.matrix, model), model)
    if corners(model):
        yield Say(
            "The second derivatives miss the corners, so use the other definition: the information "
            "is the expected square of the score, or with several parameters the expected products."
        )
    elif not found.used:
        yield words + Say("That holds no @, so just change the sign.", indexed(model.x))
    else:
        yield words + Say("The data enter through sums, so replace each term by its mean.")
        for term, mean in found.used:
            yield Show(
                expected(random(written(term, model), model)), "=", written(mean.value, model)
            )
        yield Say(f"Put {'these' if found.used[1:] else 'this'} in and change the sign:")
        if len(model.theta) == 1:
            sides = dict.fromkeys(_write(m, model)[0] for m in (found.raw, found.matrix))
            minus = inline("-", expected(partial(*model.theta * 2)))
            result = Show(name, "=", minus, *(part for side in sides for part in ("=", side)))
    yield result
    if needs := dict.fromkeys(need for _, mean in found.used for need in mean.needs):
        yield Say("This holds where @.", Listed(inline(written(k, model), ">", 0) for k in needs))
    if found.matrix.has(sp.EulerGamma):
        yield Say("Here @ is Euler's constant.", inline(sp.EulerGamma, "~", "0.5772"))


def why_no_inverse(model: Model) -> Say:
    found = information(model)
    if found.singular:
        return Say("The information has no inverse: the parameters are not all identified.")
    if found.obstacle in ("", "unknown"):
        words = Say("No short formula for the inverse information was found.")
        return words + Say("`mle.fit(model, data)` gives standard errors as numbers.")
    words = Say("The usual information does not apply here, so it gives no standard errors.")
    return words + Say("`mle.simulate` shows how the estimates vary.")


def standard_errors(model: Model) -> Formulas:
    title, thetas = "Step 7. Invert it for the standard errors", model.theta
    if not (inverse := information(model).inverse):
        return Formulas.of(model, title, [why_no_inverse(model)], dict.fromkeys(model.params))
    errors = {theta: square_root(inverse[k, k], model) for k, theta in enumerate(thetas)}
    what = "the variances of the estimates on its diagonal, and their covariances off it"
    what = what if thetas[1:] else "the variance of the estimate"
    lines: list[Line] = [
        Say(f"In large samples, the inverse of the information gives {what}."),
        table(inverse_information(model), _write(inverse, model, bars=True), model),
        Say("A standard error is the square root of a variance, with the estimates put in."),
        *(Show(call(SE, marked(t)), "=", written(e, model, thetas)) for t, e in errors.items()),
    ]
    if any(r.closed_low or r.closed_high for r in model.params.values()):
        lines.append(Say("This does not hold for an estimate on the edge of its range."))
    formulas = {theta.name: public(e, model, bars=False) for theta, e in errors.items()}
    return Formulas.of(model, title, lines, formulas)
