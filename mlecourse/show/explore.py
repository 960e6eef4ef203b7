"""Linked pictures of a fit: the data, the likelihood and the score under the reader's sliders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np

from ..numeric.fitting import Fit
from .density import Overlay, draw_data
from .explorer import Explorer
from .likelihood import (
    draw_curve,
    draw_point,
    draw_score,
    draw_slice,
    draw_surface,
    draw_tangent,
    standing,
)
from .style import BLUE, ORANGE
from .view import View, height, listed, names, number

TO_MLE = "Go to the MLE"
BESIDE = np.array([-1e-7, 0, 1e-7])
SIDES = ("surface_across", "surface_up")


def explore(
    fit: Fit,
    *,
    start: Mapping[str, float] | None = None,
    params: Iterable[str] | None = None,
    covariate: str | None = None,
) -> Explorer:
    """Move the parameters, and watch the model over the data and the point on the likelihood.

    The sliders begin at `start`, or at the MLE. `params` is the pair that the surface shows first.
    """
    pair = names(fit, params, most=2)
    start = dict(start or {})
    names(fit, start or None, most=99)
    views = {k: View(fit, k, [start[k]] if k in start else []) for k in fit.estimates}
    controls = {k: view.slider(start.get(k)) for k, view in views.items()}
    if len(views) > 2:
        for side, k in zip(SIDES, dict.fromkeys([*pair, *views]), strict=False):
            controls[side] = widgets.Dropdown(options=list(views), value=k)
    overlay: Overlay

    def shown(values: Mapping[str, Any]) -> list[View]:
        """The one parameter, or the two that the menus choose."""
        chosen = [values[side] for side in SIDES if side in values] or pair
        return [views[k] for k in dict.fromkeys([*chosen, *views])][:2]

    def background(ax: Any, surface_across: str = "", surface_up: str = "") -> None:
        nonlocal overlay
        overlay = draw_data(ax[0], fit, covariate)
        menus = zip(SIDES, (surface_across, surface_up), strict=True)
        first, *second = shown({side: name for side, name in menus if name})
        if second:
            draw_surface(ax[1], first, second[0])
            draw_curve(ax[2], first)
            draw_curve(ax[3], second[0])
        else:
            draw_curve(ax[1], first, parabola=True)
            if not first.space.integer:
                draw_score(ax[2], first)

    def draw(ax: Any, /, **values: Any) -> str:
        at = {k: snapped(view, values[k], controls[k].step) for k, view in views.items()}
        where = listed(at, views.values())
        if not fit.model.allows(at):
            return f"{where}: outside the parameter space"
        overlay(ax[0], at)
        loglik = float(fit.loglik_at(at))
        mark = _mark_curve if len(views) == 1 else _mark_surface
        return f"{where}: {standing(fit, loglik)}{mark(ax, shown(values), at, loglik)}"

    if len(views) > 1:
        panels, rest = 4, "surface with its 95% confidence region, and its slices and profiles"
    elif views[pair[0]].space.integer:
        panels, rest = 2, f"of {pair[0]}"
    else:
        panels, rest = 3, f"of {pair[0]} with its tangent, and the score"
    alt = f"Linked pictures: the model over the data, the log-likelihood {rest}."
    explorer = Explorer(draw, alt, controls, background=background, panels=panels)
    return explorer.add_button(TO_MLE, fit.estimates)


def _mark_curve(ax: Any, views: list[View], at: Mapping[str, float], loglik: float) -> str:
    (view,) = views
    draw_point(ax[1], at[view.name], loglik)
    if view.space.integer:
        return ""
    x = at[view.name]
    left, score, right = view.fit.score_at({view.name: x + view.width * BESIDE})[view.name]
    if abs(left - right) > 0.01 * (abs(score) + 1 / view.width) and np.isfinite(score):
        return f", a kink: the slope jumps from {number(left)} to {number(right)}"
    score = 0.0 if abs(score) * view.width < 1e-5 else score
    if not np.isfinite(loglik):
        return ""
    draw_tangent(ax[1], view, x, loglik, score)
    draw_point(ax[2], x, score)
    return f", score {number(score)}" + " (on one side only)" * bool(np.isnan(left + right))


def _mark_surface(ax: Any, views: list[View], at: Mapping[str, float], loglik: float) -> str:
    draw_point(ax[1], *(at[view.name] for view in views))
    for panel, view in zip(ax[2:], views, strict=True):
        draw_slice(panel, view, at)
        draw_point(panel, at[view.name], loglik)
    return ""


def explore_profile(fit: Fit, param: str | None = None, other: str | None = None) -> Explorer:
    """Move one parameter: the profile follows the surface's ridge, and the slice does not."""
    view = View(fit, param)
    rest = [k for k in fit.estimates if k != view.name]
    if not rest or other == view.name:
        raise ValueError(f"A profile of {view.name} needs another parameter to maximise out.")
    up = View(fit, other or rest[0])
    slider = view.slider(view.aside())
    stops = np.union1d(
        np.arange(slider.min, slider.max, slider.step), [slider.max, slider.value, view.best]
    )
    profile, ridge = view.profile_at(stops)  # All at once: far quicker than one for each frame.

    def background(ax: Any) -> None:
        draw_surface(ax[0], view, up)
        ax[0].plot(stops, np.where(np.isfinite(profile), ridge[up.name], np.nan), color=BLUE, lw=2)
        ax[0].axhline(up.best, color=ORANGE, ls="--")
        draw_curve(ax[1], view)
        draw_slice(ax[1], view, fit.estimates)

    def draw(ax: Any, /, **values: float) -> str:
        k = np.abs(stops - snapped(view, values[view.name], slider.step)).argmin()
        x, sliced = stops[k], float(fit.loglik_at({view.name: stops[k]}))
        for panel, on_slice, on_ridge in zip(
            ax, (up.best, sliced), (ridge[up.name][k], profile[k]), strict=True
        ):
            draw_point(panel, x, on_slice)
            panel.plot(x, on_ridge, "s", color=BLUE, mec="white", ms=8, zorder=6)
        best = listed({name: ridge[name][k] for name in rest}, [up])
        return (
            f"{view.name} = {view.text(x)}: profile {height(profile[k])} (at {best}), "
            f"slice {height(sliced)}, maximum {height(fit.loglik)}"
        )

    alt = (
        f"The log-likelihood surface of {view.name} and {up.name} with its ridge, "
        f"beside the profile and the slice in {view.name}."
    )
    explorer = Explorer(draw, alt, {view.name: slider}, background=background, panels=2)
    return explorer.add_button(TO_MLE, {view.name: view.best})


def snapped(view: View, value: float, step: float) -> float:
    """The MLE, from the slider's nearest stop to it: the browser allows only the stops."""
    return view.best if abs(value - view.best) <= 0.5001 * step else value
