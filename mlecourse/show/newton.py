"""Newton's steps on the log-likelihood of a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numeric.fitting import Fit, newton_steps
from .likelihood import draw_curve, draw_point, draw_surface, standing
from .style import GREEN, ORANGE
from .view import View, listed, names, panel

if TYPE_CHECKING:
    from .explorer import Explorer


def plot_newton(
    fit: Fit, start: Mapping[str, float], ax: Any = None, *, method: str = "newton", steps: int = 4
) -> Any:
    """Draw the first steps from `start`, by "newton" or by Fisher "scoring"."""
    views = _views(fit, start, method, steps)
    start = {**fit.estimates, **start}
    alt = f"{steps} steps on the log-likelihood, from {listed(start, views)}."

    def draw(ax: Any) -> None:
        _draw_ground(ax, views)
        _draw_steps(ax, views, start, method, steps)

    return panel(ax, alt, draw)


def explore_newton(
    fit: Fit, start: Mapping[str, float] | None = None, *, method: str = "newton", steps: int = 8
) -> Explorer:
    """Step through the iterations, from any start, by either method."""
    from .explorer import Explorer

    views = _views(fit, start, method, steps)
    first = {**fit.estimates, **(start or {view.name: view.aside() for view in views})}
    sliders = {f"start_{view.name}": view.slider(first[view.name]) for view in views}
    for slider in sliders.values():
        slider.description = f"start {slider.description}"

    def draw(ax: Any, step: int = 1, method: str = method, **starts: float) -> str:
        start = first | {view.name: starts[f"start_{view.name}"] for view in views}
        return _draw_steps(ax, views, start, method, step)

    alt = f"Newton's steps on the log-likelihood of {' and '.join(v.name for v in views)}."
    # Scoring needs the expected information, which censored data do not determine.
    methods = ["newton", "scoring"] if fit.censored is None else ["newton"]
    controls = {"step": (0, steps), **sliders, "method": methods}
    return Explorer(draw, alt, controls, background=lambda ax: _draw_ground(ax, views))


def _views(fit: Fit, start: Mapping[str, float] | None, method: str, steps: int) -> list[View]:
    """Views of the first two parameters, those that `start` names first, with room for the path."""
    if start is not None and not isinstance(start, Mapping):
        raise ValueError(f'Give the start with its name: {{"{names(fit, None)[0]}": {start}}}.')
    shown = list(dict.fromkeys([*names(fit, start, most=99), *fit.estimates]))[:2]
    views = [View(fit, k, [start[k]] if start and k in start else []) for k in shown]
    if not start:
        return views
    path = newton_steps(fit, start, method, steps)
    # A step that flies far off would shrink the peak to a dot, so it is left to its arrow.
    near = np.isfinite(path["loglik"])
    for view in views:
        near &= (path[view.name] - view.best).abs() < 3 * view.width
    return [View(fit, view.name, [*view.include, *path[view.name][near]]) for view in views]


def _draw_ground(ax: Any, views: list[View]) -> None:
    if len(views) == 1:
        draw_curve(ax, views[0])
    else:
        draw_surface(ax, views[0], views[1])


def _draw_steps(
    ax: Any, views: list[View], start: Mapping[str, float], method: str, steps: int
) -> str:
    fit = views[0].fit
    table = newton_steps(fit, start, method=method, steps=steps)
    path = dict(zip(table.columns, table.to_numpy().T, strict=True))
    x, y = path[views[0].name], path[views[1].name if len(views) == 2 else "loglik"]
    if len(views) == 1:
        _draw_parabola(ax, views[0], x[-2:], y[-2:])
    ax.plot(x, y, "o-" if len(views) == 2 else "o", color=ORANGE, ms=4, lw=1, label="steps")
    spots = ax.transLimits.transform(np.column_stack([x, y]))
    for k, spot in enumerate(spots):
        clear = not np.any(np.hypot(*(spots[:k] - spot).T) < 0.05)
        if clear and np.all(np.abs(spot - 0.5) <= 0.5):
            ax.text(spot[0] - 0.012, spot[1] + 0.025, k, ha="right", transform=ax.transAxes)
    draw_point(ax, x[-1], y[-1])

    at = {name: path[name][-1] for name in fit.estimates}
    text = f"Step {len(x) - 1}: {listed(at, views)}"
    if not fit.model.allows(at):
        return f"{text} is outside the parameter space, so the iteration has failed."
    return f"{text}: {standing(fit, path['loglik'][-1])}"


def _draw_parabola(ax: Any, view: View, x: np.ndarray, y: np.ndarray) -> None:
    """The parabola behind the last step: tangent at the old value, and flat at the new."""
    grid = np.linspace(*view.limits, 120)
    slope = view.fit.score_at({view.name: x[0]})[view.name]
    step = x[-1] - x[0] if abs(x[-1] - x[0]) > 1e-9 * view.width else np.nan
    parabola = y[0] + slope * (grid - x[0]) * (1 - (grid - x[0]) / (2 * step))
    ax.plot(grid, parabola, "--", color=GREEN, label="parabola of the last step")
    ax.plot([x[-1]] * 2, [y[0] + slope * step / 2, max(y[-1], view.heights[0])], ":", color=GREEN)
