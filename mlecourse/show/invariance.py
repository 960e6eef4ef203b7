"""One likelihood on two axes: against a parameter, and against a function of it."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..compute import compute
from ..numeric.fitting import Fit
from ..parsing import parse
from .likelihood import broken, draw_curve, draw_point
from .style import BLACK, BLUE, GREY, ORANGE
from .view import View, maths, names, number, panel

if TYPE_CHECKING:
    from .explorer import Explorer


def plot_invariance(fit: Fit, formula: str, ax: Any = None) -> Any:
    """Draw the likelihood against a parameter and against `formula`, and return the two Axes."""
    view = View(fit, _read(fit, formula)[1])
    peak = number(float(_apply(view, formula, view.best)))
    alt = (
        f"One likelihood on two axes. Against {view.name} it is highest at "
        f"{view.text(view.best)}; against {formula}, at {peak}."
    )
    return panel(ax, alt, lambda ax: _draw_both(ax, view, formula), panels=2)


def explore_invariance(fit: Fit, formula: str) -> Explorer:
    """Move a parameter, and watch a function of it move at the same height. Type any formula."""
    from .explore import TO_MLE, snapped
    from .explorer import Explorer

    view = View(fit, _read(fit, formula)[1])
    slider = view.slider(view.aside())

    def draw(ax: Any, value: float, formula: str) -> str:
        value = snapped(view, value, slider.step)
        relative = float(np.interp(value, view.x, np.exp(view.profile[0] - fit.loglik)))
        image = float(_apply(view, formula, value))
        for one, x in zip(ax, (value, image), strict=True):
            one.axhline(relative, color=ORANGE, lw=0.8, ls="--")
            draw_point(one, x, relative)
        return (
            f"{view.name} = {view.text(value)} and {formula} = {number(image)}: "
            f"relative likelihood {relative:.3f} on both axes"
        )

    def background(ax: Any, formula: str) -> None:
        _draw_both(ax, view, formula)

    alt = f"One likelihood on two linked axes: against {view.name}, and against a formula in it."
    controls = {"value": slider, "formula": str(formula)}
    explorer = Explorer(draw, alt, controls, background=background, panels=2)
    return explorer.add_button(TO_MLE, {"value": view.best})


def induced(tau: np.ndarray, height: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """At each value in `grid`, the greatest height at which the curve (tau, height) crosses it."""
    share = (grid[:, None] - tau[:-1]) / np.diff(tau)
    crossing = np.where((share >= 0) & (share <= 1), height[:-1] + share * np.diff(height), np.nan)
    return np.fmax.reduce(crossing, axis=1)


def _draw_both(ax: Any, view: View, formula: str) -> None:
    expr, name = _read(view.fit, formula)
    if name != view.name:
        raise ValueError(f"The slider moves {view.name}, so write a formula in {view.name}.")
    relative = np.exp(view.profile[0] - view.fit.loglik)
    tau = _apply(view, formula, view.x)
    tau = np.where(np.isfinite(tau) & (relative > 0), tau, np.nan)
    likely = tau[(relative > 0.03) & np.isfinite(tau)]
    if not likely.size or not np.ptp(likely):
        raise ValueError(f"{formula} does not take a range of real values near the MLE.")
    low, high = np.quantile(likely, [0.05, 0.95])
    likely = likely[np.abs(likely - (low + high) / 2) < 1.5 * (high - low)]  # Bar any pole.
    room = np.ptp(likely) / 8
    limits = likely.min() - room, likely.max() + room

    # Across a pole or a jump, neighbours on the left are not neighbours on the right.
    steps = np.abs(np.diff(tau))
    around = np.fmax(np.append(0, steps[:-1]), np.append(steps[1:], 0))
    tau, relative = broken(tau, relative, (steps > 8 * room) & (steps >= around))

    draw_curve(ax[0], view, "relative")
    if view.space.integer:
        ax[1].plot(tau, relative, ".", color=BLUE)
    else:
        grid = np.unique(tau[np.isfinite(tau)])
        top = induced(tau, relative, grid)
        if np.any(np.interp(tau, grid, top) > relative + 0.01):
            ax[1].plot(
                tau, relative, "--", color=GREY, label="less likely routes to the same value"
            )
        ax[1].plot(grid, top, color=BLUE, lw=2)
    peak = float(_apply(view, formula, view.best))
    ax[1].axvline(peak, color=GREY, lw=0.8, ls=":")
    ax[1].plot(peak, 1, "D", color=BLACK, ms=5)
    ax[1].set(xlim=limits, ylim=ax[0].get_ylim(), xlabel=maths(expr))


def _read(fit: Fit, formula: str) -> tuple[sp.Expr, str]:
    """The formula, and the parameter that it is a function of."""
    first = names(fit, None)[0]
    expr = _parse(fit.model, formula)
    used = sorted(s.name for s in expr.free_symbols if s.name not in fit.model.known)
    if len(used) != 1 or used[0] not in fit.estimates:
        raise ValueError(
            f"This picture needs a formula in one parameter, such as exp({first}). "
            "fit.transform takes formulas in several."
        )
    return expr, used[0]


@lru_cache(maxsize=32)
def _parse(model: Any, formula: str) -> sp.Expr:
    return parse(formula, model.symbols)


def _apply(view: View, formula: str, x: Any) -> np.ndarray:
    model = view.fit.model
    return compute(_parse(model, formula), {**model.known, view.name: x})
