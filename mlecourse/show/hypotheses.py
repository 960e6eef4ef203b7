"""The Wald, score and likelihood ratio tests as three measurements of one curve."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ..numeric.fitting import Fit
from .explorer import Explorer
from .likelihood import draw_curve, draw_guide, draw_point, draw_tangent
from .style import BLACK, PURPLE, drawing_on
from .view import Values, View, given, names
from .wording import number

TESTS = {"wald": "Wald", "score": "score", "lr": "likelihood ratio"}
ALT = (
    "The log-likelihood of {}. The Wald test measures the distance from the null "
    "value to the MLE, the likelihood ratio test the drop, and the score test the slope."
)


def plot_tests(fit: Fit, null: Values, ax: Axes | None = None) -> Axes:
    """Draw the three tests of a null value such as `{"p": 0.5}`."""
    view, value = _view(fit, null)
    with drawing_on(ax, f"{ALT.format(view.name)} {_results(view, value)}") as ax:
        draw_curve(ax, view, parabola=True)
        # Close in on the three measurements.
        gap = np.fmax(abs(value - view.best), view.se) or view.width
        ax.set_xlim(np.clip((value + view.best) / 2 + gap * np.array([-1.5, 1.5]), *view.limits))
        depth = np.clip(2.5 * (fit.loglik - view.profile_at([value])[0][0]), 1.5, view.depth)
        ax.set_ylim(fit.loglik - depth, fit.loglik + depth / 6)
        _draw_null(ax, view, value)
    return ax


def explore_tests(fit: Fit, null: Values | None = None) -> Explorer:
    """Move the null value, and watch the three tests agree and part."""
    view, value = _view(fit, null)

    def draw(ax: Axes, null: float) -> str:
        """The three measurements at this null value."""
        _draw_null(ax, view, null)
        return _results(view, null)

    curve = partial(draw_curve, view=view, parabola=True)
    return Explorer(draw, ALT.format(view.name), null=view.slider(value, "null "), background=curve)


def _view(fit: Fit, null: Values | None) -> tuple[View, float]:
    """The view of the parameter under test, and its null value."""
    null = given(fit, null)
    fit.maximum.require_likelihood("A picture of the three tests")
    view = View(fit, names(fit, null or None)[0], null.values())
    return view, null.get(view.name, view.aside())


def _draw_null(ax: Axes, view: View, null: float) -> None:
    (y,), ridge = view.profile_at([null])
    top, (slope,) = view.fit.loglik, view.fit.score_at(ridge)[view.name]
    draw_guide(ax, null)
    ax.plot([null, view.best], [top, top], "|-", color=BLACK, label="Wald: distance across")
    drop = [max(y, top - view.depth), top]
    ax.plot([null, null], drop, color=PURPLE, lw=4, solid_capstyle="butt", label="ratio: drop")
    draw_tangent(ax, null, y, slope, "-.", "score: slope")
    draw_point(ax, null, y)


def _results(view: View, null: float) -> str:
    """A line for each test, and then each note once, with the tests that it is about."""
    lines = [f"Against {view.name} = {view.text(null)}:"]
    notes: dict[str, list[str]] = {}
    for method, title in TESTS.items():
        test = view.fit.test({view.name: null}, method=method)
        lines.append(f"{title} χ² = {number(test.statistic)}, p-value {number(test.p_value, 3)}")
        notes.setdefault(test.note, []).append(title)
    lines += [f"Note ({', '.join(titles)}): {note}" for note, titles in notes.items() if note]
    return "\n".join(lines)
