"""One likelihood on two axes: against a parameter, and against a function of it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..formula.evaluating import compute
from ..model.model import Model
from ..numeric.fitting import Fit
from .likelihood import broken, draw_curve, draw_point, draw_surface
from .style import BLACK, BLUE, GREY, ORANGE, PURPLE
from .view import View, listed, maths, names, number, panel

if TYPE_CHECKING:
    from .explorer import Explorer


def plot_invariance(fit: Fit, formula: str, ax: Any = None) -> Any:
    """Draw the likelihood against its parameters and against `formula`, and return both Axes."""
    views = _views(fit, formula)
    peak = {view.name: view.best for view in views}
    alt = (
        f"One likelihood on two axes. It is highest at {listed(peak, views)}, "
        f"and so at {formula} = {number(float(_apply(fit, formula, peak)))}."
    )
    return panel(ax, alt, lambda ax: _draw_both(ax, views, formula), panels=2)


def explore_invariance(fit: Fit, formula: str) -> Explorer:
    """Move a parameter, and watch a function of it move at the same height. Type any formula."""
    from .explore import TO_MLE, snapped
    from .explorer import Explorer

    views = _views(fit, formula)
    sliders = {view.name: view.slider(view.aside() if len(views) == 1 else None) for view in views}

    def draw(ax: Any, /, formula: str, **values: float) -> str:
        at = {v.name: snapped(v, values[v.name], sliders[v.name].step) for v in views}
        loglik = fit.loglik_at(at) if len(at) == len(fit.estimates) else fit.profile(at).loglik
        relative, tau = float(np.exp(loglik - fit.loglik)), float(_apply(fit, formula, at))
        draw_point(ax[0], *[*at.values(), relative][:2])
        draw_point(ax[1], tau, relative)
        for one in ax[len(views) - 1 :]:
            one.axhline(relative, color=ORANGE, lw=0.8, ls="--")
        return (
            f"{listed(at, views)} and {formula} = {number(tau)}: "
            f"relative likelihood {relative:.3f} on both sides"
        )

    def background(ax: Any, formula: str) -> None:
        _draw_both(ax, views, formula)

    alt = f"One likelihood, linked: against {' and '.join(sliders)}, and against a formula."
    explorer = Explorer(draw, alt, sliders, formula=str(formula), background=background, panels=2)
    return explorer.add_button(TO_MLE, {view.name: view.best for view in views})


def induced(tau: np.ndarray, height: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """At each value in `grid`, the greatest height at which the curve (tau, height) crosses it."""
    share = (grid[:, None] - tau[:-1]) / np.diff(tau)
    crossing = np.where((share >= 0) & (share <= 1), height[:-1] + share * np.diff(height), np.nan)
    return np.fmax.reduce(crossing, axis=1)


def _draw_both(ax: Any, views: list[View], formula: str) -> None:
    fit, shown = views[0].fit, [view.name for view in views]
    if not set(_used(fit, formula)) <= set(shown):
        raise ValueError(f"This picture shows {' and '.join(shown)}: use no other parameter.")
    if len(views) == 1:
        points, loglik = {shown[0]: views[0].x}, views[0].profile[0]
        draw_curve(ax[0], views[0], "relative")
    else:
        points, loglik = views[0].surface(views[1])
        draw_surface(ax[0], views[0], views[1])
    relative, tau = np.exp(loglik - fit.loglik), _apply(fit, formula, points)
    tau = np.where(np.isfinite(tau) & (relative > 0), tau, np.nan)
    low, high = _limits(tau[(relative > 0.03) & np.isfinite(tau)], formula)
    peak = float(_apply(fit, formula, fit.estimates))

    if len(views) == 2:
        ax[0].contour(*points.values(), tau, [peak], colors=PURPLE, linestyles="-.")
        ax[0].plot([], [], "-.", color=PURPLE, label="the formula equals its MLE")
        # Walk every row and column of the surface as one broken curve.
        tau, relative = (
            np.concatenate([np.append(line, np.nan) for line in (*grid, *grid.T)])
            for grid in (tau, relative)
        )
    # Across a pole or a jump, neighbours on the left are not neighbours on the right.
    steps = np.abs(np.diff(tau))
    around = np.fmax(np.append(0, steps[:-1]), np.append(steps[1:], 0))
    tau, relative = broken(tau, relative, (steps > (high - low) * 0.8) & (steps >= around))

    whole = all(view.space.integer for view in views)
    grid = np.linspace(low, high, 201) if len(views) == 2 else np.unique(tau[np.isfinite(tau)])
    top = induced(tau, relative, grid)
    if len(views) == 1 and np.any(np.interp(tau, grid, top) > relative + 0.01):
        ax[1].plot(tau, relative, "--", color=GREY, label="less likely routes to the same value")
    ax[1].plot(grid, top, "." if whole else "-", color=BLUE, lw=2)
    ax[1].axvline(peak, color=GREY, lw=0.8, ls=":")
    ax[1].plot(peak, 1, "D", color=BLACK, ms=5)
    ax[1].set(xlim=(low, high), ylim=(-0.02, 1.1), ylabel="relative likelihood")
    ax[1].set_xlabel(maths(_parse(fit.model, formula)))


def _limits(likely: np.ndarray, formula: str) -> tuple[float, float]:
    """An axis for these values, bar the few that run off to a pole."""
    if not likely.size or not np.ptp(likely):
        raise ValueError(f"{formula} does not take a range of real values near the MLE.")
    low, high = np.quantile(likely, [0.05, 0.95])
    likely = likely[np.abs(likely - (low + high) / 2) <= 1.5 * ((high - low) or np.inf)]
    return likely.min() - np.ptp(likely) / 8, likely.max() + np.ptp(likely) / 8


def _views(fit: Fit, formula: str) -> list[View]:
    names(fit, None)
    return [View(fit, name) for name in _used(fit, formula)]


def _used(fit: Fit, formula: str) -> list[str]:
    used = [s.name for s in fit.model.theta if _parse(fit.model, formula).has(s)]
    if not 1 <= len(used) <= 2:
        raise ValueError(
            f"This picture needs a formula in one or two of {', '.join(fit.estimates)}. "
            "fit.transform takes formulas in more."
        )
    return used


@lru_cache(maxsize=32)
def _parse(model: Model, formula: str) -> sp.Expr:
    return model.read(formula)


def _apply(fit: Fit, formula: str, values: Mapping[str, Any]) -> np.ndarray:
    return compute(_parse(fit.model, formula), {**fit.model.known, **values})
