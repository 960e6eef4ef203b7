"""The likelihood of a fit as a curve or a surface, with its score, profile and slices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from scipy.special import chdtri

from ..numeric.fitting import Fit
from .style import BLACK, BLUE, GREEN, GREY, ORANGE
from .view import View, height, listed, names, panel

SCALES = ("log", "likelihood", "relative")
ZERO = {
    "facecolor": "none",
    "edgecolor": "0.75",
    "hatch": "//",
    "lw": 0,
    "label": "likelihood is 0",
}


def plot_likelihood(
    fit: Fit,
    ax: Any = None,
    *,
    params: str | Iterable[str] | None = None,
    scale: str = "log",
    parabola: bool = False,
    interval: bool = False,
    level: float = 0.95,
) -> Any:
    """Draw the likelihood: a curve for one parameter, a surface for two.

    Parameters that `params` leaves out are maximised out. For a curve, `scale` is "log",
    "likelihood" or "relative" (to the maximum), `parabola` adds the quadratic approximation, and
    `interval` the likelihood interval.
    """
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}.")
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    views = [View(fit, name) for name in names(fit, params, most=2)]
    peak = listed({view.name: view.best for view in views}, views)
    if len(views) == 2:
        if parabola or interval or scale != "log":
            raise ValueError(f'A curve needs one parameter: add params="{views[0].name}".')
        alt = f"Contours of the log-likelihood around its peak at {peak}."
        return panel(ax, alt, lambda ax: draw_surface(ax, views[0], views[1], level))
    (view,) = views
    alt = f"The {'log-' * (scale == 'log')}likelihood of {view.name}, highest at {peak}."
    if scale == "likelihood" and abs(fit.loglik) > 600:  # Beyond what a float can hold.
        scale = "relative"

    def draw(ax: Any) -> None:
        draw_curve(ax, view, scale, parabola)
        if interval:
            low, high = fit.interval(view.name, level=level)
            label = f"{100 * level:g}% interval: {view.text(low)} to {view.text(high)}"
            ax.axvspan(low, min(high, view.limits[1]), color=BLUE, alpha=0.14, lw=0, label=label)
            cut = _scaled(fit, fit.loglik - chdtri(1, 1 - level) / 2, scale)
            ax.plot([low, min(high, view.limits[1])], [cut, cut], color=BLUE, lw=0.8)

    return panel(ax, alt, draw)


def plot_score(fit: Fit, ax: Any = None, *, param: str | None = None) -> Any:
    """Draw the score: the slope of the log-likelihood, or of its profile."""
    view = View(fit, param)
    if view.space.integer:
        raise ValueError(
            f"{view.name} is a whole number, so the log-likelihood has no slope in it."
        )
    alt = f"The score against {view.name}. The MLE is {view.text(view.best)}."
    return panel(ax, alt, lambda ax: draw_score(ax, view))


def plot_profile(fit: Fit, ax: Any = None, *, param: str | None = None) -> Any:
    """Draw one parameter's profile log-likelihood, and the slice with the others at their MLE."""
    view = View(fit, param)
    alt = (
        f"The profile log-likelihood of {view.name}, and the slice, which is never above it. "
        f"Both are highest at {view.text(view.best)}."
    )

    def draw(ax: Any) -> None:
        draw_curve(ax, view)
        draw_slice(ax, view, fit.estimates)

    return panel(ax, alt, draw)


def draw_curve(ax: Any, view: View, scale: str = "log", parabola: bool = False) -> None:
    """One parameter's log-likelihood, the others maximised out, with its peak marked."""
    fit, x, loglik = view.fit, view.x, view.profile[0]
    what = {"log": "log-likelihood", "relative": "relative likelihood"}.get(scale, scale)
    label = what if len(fit.estimates) == 1 else "profile"
    # A gap, not a steep line, where the likelihood jumps to zero.
    zero = np.isneginf(loglik) & view.space.contains(x)
    cliffs = np.diff(zero) & (np.fmax(loglik[1:], loglik[:-1]) > fit.loglik - 3)
    line = broken(x, _scaled(fit, loglik, scale), cliffs)
    ax.plot(*line, "." if view.space.integer else "-", color=BLUE, lw=2, label=label)
    if np.any(zero[1:] & zero[:-1]):
        ax.fill_between(x, 0, 1, zero, transform=ax.get_xaxis_transform(), **ZERO)
    if parabola and view.se > 0:
        wide = np.linspace(*view.limits, 201)
        quadratic = fit.loglik - ((wide - view.best) / view.se) ** 2 / 2
        ax.plot(wide, _scaled(fit, quadratic, scale), "--", color=GREEN, label="parabola")
    top = float(_scaled(fit, fit.loglik, scale))
    ax.axvline(view.best, color=GREY, lw=0.8, ls=":")
    ax.plot(view.best, top, "D", color=BLACK, ms=5, label="MLE")
    ax.set(ylabel=what, ylim=view.heights if scale == "log" else (-0.02 * top, 1.1 * top))
    if scale == "log":
        ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    view.dress(ax)


def _scaled(fit: Fit, loglik: Any, scale: str) -> Any:
    if scale == "log":
        return np.where(np.isfinite(loglik), loglik, np.nan)
    return np.exp(loglik - fit.loglik * (scale == "relative"))


def draw_score(ax: Any, view: View) -> None:
    """The score along the profile, framed on the part near the peak."""
    loglik, ridge = view.profile
    score = np.where(np.isfinite(loglik), view.source.score_at(ridge)[view.name], np.nan)
    near = np.abs(score[(loglik > view.fit.loglik - 3) & np.isfinite(score)])
    reach = 1.25 * np.quantile(near, 0.95) if near.any() else 1.0
    ax.axhline(0, color=GREY, lw=0.8)
    ax.axvline(view.best, color=GREY, lw=0.8, ls=":")
    ax.plot(*broken(view.x, score, jumps(view.x, score, reach / 20)), color=BLUE, lw=2)
    ax.set(ylabel="score (slope)", ylim=(-reach, reach))
    view.dress(ax)


def draw_slice(ax: Any, view: View, values: Mapping[str, float]) -> None:
    """The log-likelihood in one parameter, with the others held at these values."""
    count, source = view.affordable(61, terms=150_000), view.source
    x = view.grid(count)
    loglik = source.loglik_at({**values, view.name: x})
    (seen,) = np.nonzero(loglik >= min(view.heights[0], loglik.max()))
    if 0 < len(seen) < count / 2:  # A narrow slice needs a closer look.
        x = np.linspace(x[max(seen[0] - 1, 0)], x[min(seen[-1] + 1, len(x) - 1)], count)
        x = np.unique(x.round()) if view.space.integer else x
        loglik = source.loglik_at({**values, view.name: x})
    ax.plot(x, loglik, "x" if view.space.integer else "--", color=ORANGE, ms=3, label="slice")


def draw_tangent(ax: Any, view: View, x: float, y: float, slope: float, **look: Any) -> None:
    """A piece of tangent that has the same length on the page at any slope."""
    run = 0.2 / np.hypot(1 / view.width, slope / np.ptp(view.heights)) * np.array([-1, 1])
    ax.plot(x + run, y + slope * run, **{"color": ORANGE, "label": "tangent", **look})


def draw_point(ax: Any, x: float, y: float) -> None:
    """The point that the reader moves. Out of view, it is an arrow on the frame."""
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    marker = "<" if x < left else ">" if x > right else "v" if y < low else "^" if y > high else "o"
    place = np.clip(x, left, right), np.clip(y, low, high)
    ax.plot(*place, marker, color=ORANGE, mec="white", ms=9, zorder=5, clip_on=False)


def draw_surface(ax: Any, across: View, up: View, level: float = 0.95) -> None:
    """Contours of the log-likelihood in two parameters, and the confidence region."""
    grid, loglik = across.surface(up)
    a, b = grid.values()

    def even(z: Any) -> Any:
        """Standard errors from the peak, on a scale that interpolates well both near and far."""
        return np.arcsinh(np.asarray(z) / 6)

    distance = np.sqrt(2 * np.maximum(across.fit.loglik - loglik, 0))
    surface = a, b, np.ma.masked_invalid(even(distance))
    rings = even([0, 1, 2, 3, 4, 6, 9, 14, 20, 30, 50, 1e150])
    tints = 1 - np.outer(0.6 * 0.66 ** np.arange(len(rings) - 1), 1 - np.array(to_rgb(BLUE)))
    ax.contourf(*surface, rings, colors=tints)
    ax.contour(*surface, rings[1:-1], colors=BLUE, linewidths=0.3)
    ax.contour(*surface, even([chdtri(2, 1 - level) ** 0.5]), colors=BLACK, linewidths=1.4)
    for edge, end in ((b[0], up.low), (b[-1], up.high)):  # Beyond a limit such as p + q = 1.
        ax.fill_between(a[0], edge, end, facecolor="0.88", lw=0)
    zero = np.isneginf(loglik) & across.space.contains(a)
    if zero.mean() > 0.1:
        hatched = ax.contourf(a, b, zero, [0.5, 1.5], colors="none", hatches=["//"])
        hatched.set(edgecolor="0.75", linewidth=0)
        ax.fill([], [], **ZERO)
    nominal = "" if across.se > 0 and up.se > 0 else " (nominal)"
    ax.plot([], [], color=BLACK, lw=1.4, label=f"{100 * level:g}% region{nominal}")
    ax.plot(across.best, up.best, "D", color=BLACK, ms=5, label="MLE")
    across.dress(ax)
    up.dress(ax, "y")


def jumps(x: np.ndarray, y: np.ndarray, least: float) -> np.ndarray:
    """Which steps along a curve are jumps: over `least`, and far steeper than a neighbour."""
    slopes = np.abs(np.diff(y) / np.diff(x))
    padded = np.pad(slopes, 1, constant_values=np.inf)
    return (np.abs(np.diff(y)) > least) & (slopes > 10 * np.fmin(padded[:-2], padded[2:]))


def broken(x: np.ndarray, y: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A curve with a gap at each of these steps."""
    at = np.flatnonzero(steps) + 1
    return np.insert(x, at, np.nan), np.insert(y, at, np.nan)


def standing(fit: Fit, loglik: float) -> str:
    """How a log-likelihood compares with the maximum, in words."""
    if not np.isfinite(loglik):
        return "log-likelihood −∞: the data are impossible here"
    gap = fit.loglik - loglik
    where = f"{height(gap)} below the maximum" if gap > 5e-4 else "the maximum"
    return f"log-likelihood {height(loglik)} ({where})"
