"""The Wald, score and likelihood ratio tests as three measurements of one curve."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numeric.fitting import Fit
from .likelihood import draw_curve, draw_point, draw_tangent
from .style import BLACK, GREY, ORANGE, PURPLE
from .view import View, names, number, panel

if TYPE_CHECKING:
    from .explorer import Explorer

TESTS = {"wald": "Wald", "score": "score", "lr": "likelihood ratio"}


def plot_tests(fit: Fit, null: Mapping[str, float], ax: Any = None) -> Any:
    """Draw the three tests of a null value such as `{"p": 0.5}`."""
    view = _view(fit, null)

    def draw(ax: Any) -> None:
        draw_curve(ax, view, parabola=True)
        _draw_null(ax, view, null[view.name])

    return panel(ax, f"{_alt(view)} {_results(view, null[view.name])}", draw)


def explore_tests(fit: Fit, null: Mapping[str, float] | None = None) -> Explorer:
    """Move the null value, and watch the three tests agree and part."""
    from .explorer import Explorer

    view = _view(fit, null)
    slider = view.slider(null[view.name] if null else view.aside())
    slider.description = f"null {slider.description}"

    def draw(ax: Any, null: float) -> str:
        _draw_null(ax, view, null)
        return _results(view, null)

    def background(ax: Any) -> None:
        draw_curve(ax, view, parabola=True)

    return Explorer(draw, _alt(view), null=slider, background=background)


def _view(fit: Fit, null: Mapping[str, float] | None) -> View:
    if null is not None and not isinstance(null, Mapping):
        raise ValueError(f'Give the null value with its name: {{"{names(fit, None)[0]}": {null}}}.')
    return View(fit, names(fit, null)[0], (null or {}).values())


def _alt(view: View) -> str:
    return (
        f"The log-likelihood of {view.name}. The Wald test measures the distance from the null "
        "value to the MLE, the likelihood ratio test the drop, and the score test the slope."
    )


def _draw_null(ax: Any, view: View, null: float) -> None:
    loglik, ridge = view.profile_at([null])
    y, top = float(loglik[0]), view.fit.loglik
    slope = view.fit.score_at(ridge)[view.name][0] if np.isfinite(y) else np.nan
    ax.axvline(null, color=GREY, lw=0.8, ls=":")
    ax.plot([null, view.best], [top, top], "|-", color=BLACK, label="Wald: distance across")
    drop = [max(y, view.heights[0]), top]
    ax.plot([null, null], drop, color=PURPLE, lw=4, solid_capstyle="butt", label="ratio: drop")
    draw_tangent(ax, view, null, y, slope, color=ORANGE, ls="-.", label="score: slope")
    draw_point(ax, null, y)


def _results(view: View, null: float) -> str:
    lines = [f"Against {view.name} = {view.text(null)}:"]
    for method, title in TESTS.items():
        test = view.fit.test({view.name: null}, method=method)
        lines.append(f"{title} χ² = {number(test.statistic)}, p-value {number(test.p_value, 3)}")
    return "\n".join(lines)
