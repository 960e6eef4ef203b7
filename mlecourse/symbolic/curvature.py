"""Steps 5 to 7: the Hessian with the second-order test, the information, the standard errors."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy as sp

from ..model import Model
from ..notation import n
from .algebra import factored, roots
from .information import (
    corners,
    determinant,
    hessian,
    information,
    scaled,
    score,
    square_root,
    switches,
)
from .lines import Label, Line, Say, Show, Table, inline, label, listed
from .maximum import maximum
from .setting_up import ELL, of, partial
from .statistics import Statistic, average
from .steps import Formulas, Step
from .trials import Trials, trials
from .writing import hat, length, public, simplest, written

_OBSTACLES = {
    "moving": "The support moves with a parameter. The theory of the information swaps a derivative "
    "with an integral over the support, and that swap needs fixed ends. So the usual information, "
    "standard errors and Cramér–Rao bound do not apply.",
    "integer": "The information measures curvature, which needs a parameter that can move by any "
    "small amount. An integer cannot, so the usual information does not apply.",
    "jump": "The density jumps at a point that moves with a parameter, so the score does not have "
    "mean zero, and the usual information does not apply.",
    "unknown": "No closed form for the information was found and confirmed. `mle.fit(model, data)` "
    "computes it numerically.",
}


def obstacle(model: Model) -> Say:
    return Say(_OBSTACLES[information(model).obstacle])


def _write(
    matrix: sp.Matrix, model: Model, hats: tuple[sp.Symbol, ...] = (), bars: bool = False
) -> sp.Matrix:
    return matrix.applyfunc(lambda entry: written(entry, model, hats, bars))


def _public(matrix: sp.Matrix, model: Model) -> sp.Matrix:
    return matrix.applyfunc(lambda entry: public(entry, model, bars=False))


def _table(name: Label, matrix: sp.Matrix, model: Model) -> Table:
    def entry(j: int, k: int) -> Label:
        pair = listed([model.theta[j], model.theta[k]])
        return label(r"\big[@\big]_{@}", "@[@]", name, pair) if matrix.rows > 1 else name

    return Table(name, matrix, entry)


def second_derivatives(model: Model) -> Step:
    matrix, thetas = hessian(model), model.theta
    words = Say("Differentiate the score. The second derivative measures how sharply @ bends.", ELL)
    if len(thetas) > 1:
        words = Say(
            "Differentiate each score with respect to each parameter. These second derivatives "
            "form the Hessian, a symmetric matrix whose rows and columns are in the order @.",
            listed(thetas),
        )
    table = Table(
        of("H", "H", thetas), _write(matrix, model), lambda j, k: partial(thetas[j], thetas[k])
    )
    lines = [words, table, *_second_order_test(model)]
    return Step.of(model, "Step 5. Differentiate again", lines, _public(matrix, model))


def _second_order_test(model: Model) -> Iterator[Line]:
    found, matrix, thetas = maximum(model), hessian(model), model.theta
    test, negative = Say("**Second-order test.**"), _negative(model)
    kinds = {e.kind for e in found.estimates}
    if switches(model):
        yield test + Say("This holds only between the corners, so it cannot judge a peak at one.")
    elif any(t.is_integer for t in thetas) or kinds - {"root", "joint", "compared"}:
        yield test + Say("It is for a smooth peak inside the range, so it cannot settle step 4.")
    elif len(thetas) == 1 and trials(model).sign(factored(matrix[0])) == -1:
        yield test + Say(
            "This is never positive, whatever the data and @, so @ bends downwards everywhere. A "
            "point where the score is zero is therefore a maximum, and the highest one.",
            thetas[0],
            ELL,
        )
    elif not found.equations and "compared" not in kinds:
        yield from _at_the_root(model, test)
    elif len(thetas) > 1 and _is_negative_definite(matrix, trials(model, 7, 200, False)):
        yield test + Say(f"This was {negative} at every point tried, which suggests one peak.")
    else:
        yield test + Say(
            f"A root of the score is a peak if this is {negative} there. That was not shown for "
            "every root, so each must be checked."
        )


def _negative(model: Model) -> str:
    return "negative" if len(model.theta) == 1 else "negative definite"


def _is_negative_definite(matrix: sp.Matrix, samples: Trials) -> bool:
    values = scaled(matrix, samples)
    return bool(len(values) and np.all(np.linalg.eigvalsh(values) < 1e-12))


def _at_the_root(model: Model, test: Say) -> Iterator[Line]:
    matrix, thetas, expected = hessian(model), model.theta, information(model).matrix
    samples = trials(model, 7, 32, False).at(
        {e.parameter: e.root for e in maximum(model).estimates}
    )
    if not _is_negative_definite(matrix, samples):
        yield test + Say("No second-order argument was found; the maximum rests on step 4.")
        return
    with np.errstate(all="ignore"):
        alike = expected is not None and not any(
            np.any(samples.valid & (abs(samples(h + e)) ** 2 > 1e-14 * samples(a * b)))
            for h, e, (a, b) in zip(
                matrix, expected, product(matrix.diagonal(), repeat=2), strict=True
            )
        )
    value = -expected if alike else _by_score_equation(model)
    if value is None:
        yield test + Say(
            f"At the root, this was {_negative(model)} in every sample tried, as it should be at "
            "a peak."
        )
        return
    name = of("H", "H", tuple(map(hat, thetas)))
    yield test + Say("At the root, the score equations simplify this to")
    if len(thetas) == 1:
        yield Show(name, "=", written(value[0], model, thetas, bars=not alike), "<", 0)
        yield Say("A negative second derivative means that the root is a peak, not a dip.")
        return
    yield _table(name, _write(value, model, thetas), model)
    if len(thetas) == 2:
        yield Say("A peak needs a negative first entry and a positive determinant. Both hold:")
        first, whole = (written(e, model, thetas) for e in (value[0], determinant(value, model)))
        yield Show(first, "<", 0, ",", label(r"\det H", "det H"), "=", whole, ">", 0)
    else:
        yield Say(
            "This is minus the information of step 6. That is a matrix of variances and "
            "covariances, so wherever it has an inverse, @ is negative definite: @ bends "
            "downwards in every direction, and the root is a peak.",
            label("H", "H"),
            ELL,
        )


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

    def mean(term: sp.Expr) -> Label:
        return label(r"E\left[@\right]", "E[@]", written(term, model))

    if found.matrix is None:
        return Step.of(model, title, [obstacle(model)])
    name = of("I", "I", model.theta)
    means = [Show(mean(term), "=", written(e.value, model)) for term, e in found.used]
    if corners(model):
        lines: list[Line] = [
            Say(
                "The second derivatives miss the corners, so use the other definition: the information "
                "is the expected square of the score, or with several parameters the expected products."
            )
        ]
    elif means:
        words = Say(
            "The information is minus the expected value of step 5. The data enter only through sums, so replace each term by its mean under the model."
        )
        lines = [
            words,
            *means,
            Say(
                "Put these in and change the sign:"
                if len(means) > 1
                else "Put this in and change the sign:"
            ),
        ]
    else:
        lines = [
            Say(
                "The information is minus the expected value of step 5. That holds no @, so it is not random: just change the sign.",
                written(model.x, model),
            )
        ]
    if len(model.theta) == 1 and means and not corners(model):
        sides = dict.fromkeys(written(m[0], model, bars=False) for m in (found.raw, found.matrix))
        minus = label(r"-E\left[@\right]", "-E[@]", partial(*model.theta * 2))
        lines.append(Show(name, "=", minus, *(part for side in sides for part in ("=", side))))
    else:
        lines.append(_table(name, _write(found.matrix, model), model))
    if needs := dict.fromkeys(need for _, e in found.used for need in e.needs):
        lines.append(
            Say(
                "This holds where @.",
                listed(inline(written(need, model), ">", 0) for need in needs),
            )
        )
    if found.matrix.has(sp.EulerGamma):
        lines.append(Say("Here @ is Euler's constant.", inline(sp.EulerGamma, "~", "0.5772")))
    return Step.of(model, title, lines, _public(found.matrix, model))


def why_no_inverse(model: Model) -> Say:
    found = information(model)
    if found.singular:
        return Say("The information has no inverse: the parameters are not all identified.")
    if found.obstacle in (None, "unknown"):
        return Say(
            "No short formula for the inverse information was found. `mle.fit(model, data)` gives standard errors as numbers."
        )
    return Say(
        "The usual information does not apply to this model, so it gives no standard errors. `mle.simulate` shows how the estimates vary."
    )


def standard_errors(model: Model) -> Formulas:
    title, inverse, thetas = (
        "Step 7. Invert it for the standard errors",
        information(model).inverse,
        model.theta,
    )
    if inverse is None:
        return Formulas.of(model, title, [why_no_inverse(model)], dict.fromkeys(model.params))
    errors = {theta: square_root(inverse[k, k], model) for k, theta in enumerate(thetas)}
    what = (
        "the variance of the estimate"
        if len(thetas) == 1
        else "the variances of the estimates on its diagonal, and their covariances off it"
    )
    lines: list[Line] = [
        Say(f"In large samples, the inverse of the information gives {what}."),
        _table(
            label("I(@)^{-1}", "inverse I(@)", listed(thetas)),
            _write(inverse, model, bars=True),
            model,
        ),
        Say("A standard error is the square root of a variance, with the estimates put in."),
        *(Show(se(hat(theta)), "=", written(e, model, thetas)) for theta, e in errors.items()),
    ]
    if any(r.closed_low or r.closed_high for r in model.params.values()):
        lines.append(Say("This does not hold for an estimate on the edge of its range."))
    formulas = {theta.name: public(e, model, bars=False) for theta, e in errors.items()}
    return Formulas.of(model, title, lines, formulas)


def se(estimate: sp.Symbol) -> Label:
    return label(r"\operatorname{SE}(@)", "SE(@)", estimate)
