"""One parameter's axis: the stretch worth drawing, its labels, its slider and its profile."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import MaxNLocator

from ..formula.typeset import latex, plain
from ..model.model import Model
from ..numeric.fitting import Fit
from ..numeric.optimise.climbs import PEAK
from . import style
from .parabola import stand_in

DEPTH = 5.5  # How far the log-likelihood falls across a picture: 3.3 standard errors each way.
REGION = 3.0  # How far it falls to the edge of the 95% region for two parameters.
LARGE = 20_000_000  # Terms of the log-likelihood that one curve may cost.
OUTSIDE = "outside the parameter space"


class View:
    """The values of one parameter that the data leave plausible, and any that are `include`d."""

    def __init__(self, fit: Fit, name: str | None = None, include: Iterable[float] = ()) -> None:
        self.fit, self.name = fit, names(fit, name)[0]
        self.space = fit.model.params[self.name]
        self.ends = float(self.space.ends()[0]), float(self.space.ends()[1])
        self.best, self.se = fit.estimates[self.name], fit.se[self.name]
        self.label = maths(fit.model.symbols[self.name])
        self._surfaces: dict[View, tuple] = {}
        self.include = [float(value) for value in include]
        for value in self.include:
            if not self.space.contains(value):
                raise ValueError(f"{self.name} = {value:g} is outside its range {self.space}.")

        if len(fit.estimates) == 1:  # Lesser peaks belong in the picture too.
            rivals = (fit.runs.status == PEAK) & (fit.runs.loglik > fit.loglik - 3 * DEPTH)
            self.include += [x for x in fit.runs.theta[rivals, 0] if abs(x - self.best) > self.se]
        near = all(abs(value - self.best) < 4 * self.se for value in self.include)
        self.source = stand_in(fit) if near else fit

        low = min([self._reach(-1), *self.include])
        high = max([self._reach(1), *self.include])
        width = high - low or abs(self.best) or 1.0
        # A peak at a cliff, or a value asked for, needs some room beside it.
        low = min(low, *(value - width / 8 for value in (self.best, *self.include)))
        high = max(high, *(value + width / 8 for value in (self.best, *self.include)))
        self.low = self.ends[0] if low - self.ends[0] < width / 3 else low
        self.high = self.ends[1] if self.ends[1] - high < width / 3 else high
        if self.space.integer:
            self.low, self.high = math.floor(self.low), math.ceil(self.high)
        self.width = self.high - self.low or 1.0
        room = self.width / 14
        self.limits = (
            self.low - room * (self.low == self.ends[0] or self.space.integer),
            self.high + room * (self.high == self.ends[1] or self.space.integer),
        )

    def profile_at(self, x: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The log-likelihood, and all parameters, with the others at their best for each x."""
        x = np.asarray(x, dtype=float)
        if len(self.fit.estimates) == 1:
            return np.asarray(self.source.loglik_at({self.name: x})), {self.name: x}
        profile = self.source.profile({self.name: x})
        return np.asarray(profile.loglik), {**profile.estimates, self.name: x}

    def affordable(self, points: int, terms: int = LARGE) -> int:
        """As many of these points as a curve can have without keeping the reader waiting."""
        rows = self.fit.rows if self.source is self.fit else 1
        return int(np.clip(terms // rows, min(points, 13), points))

    def grid(self, count: int) -> np.ndarray:
        """Values across the view. The estimate is one, so a kink or a jump there is exact."""
        x = np.append(np.linspace(self.low, self.high, count), [self.best, *self.include])
        if self.space.integer:
            return np.unique(np.round(x))
        beside = self.best + self.width * np.array([-1e-6, 1e-6])
        # Near an end the curve may dive to minus infinity, and should be seen to leave the frame.
        dives = np.add.outer(self.ends, self.width * np.array([-1e-4, -1e-8, 1e-8, 1e-4])).ravel()
        return np.unique(np.r_[x, beside, dives[(dives > self.low) & (dives < self.high)]])

    @cached_property
    def x(self) -> np.ndarray:
        return self.grid(self.affordable(301 if len(self.fit.estimates) == 1 else 101))

    @cached_property
    def profile(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return self.profile_at(self.x)

    def surface(self, up: View) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """A grid across this view and up another, and the profile log-likelihood on it."""
        if up not in self._surfaces:
            fit = self.fit
            side = int(self.affordable(61**2 if len(fit.estimates) == 2 else 35**2) ** 0.5) | 1
            side = max(side, 11)
            a = self.grid(side)
            # Rows crowd towards the ridge, so that even a thin, slanting region is drawn smoothly.
            ridge = self.profile[1][up.name]
            found = np.isfinite(ridge) & np.isfinite(self.profile[0])
            ridge = np.clip(np.interp(a, self.x[found], ridge[found]), up.low, up.high)
            t = np.linspace(-1, 1, side)[:, None]
            low, high = (self._as_far_as(up, a, ridge, end) for end in (up.low, up.high))
            b = ridge + np.where(t < 0, ridge - low, high - ridge) * t * np.abs(t)
            grid = {self.name: a + 0 * b, up.name: np.round(b) if up.space.integer else b}
            source, alone = self.source, len(fit.estimates) == 2
            loglik = source.loglik_at(grid) if alone else source.profile(grid).loglik
            self._surfaces[up] = grid, loglik
        return self._surfaces[up]

    @cached_property
    def heights(self) -> tuple[float, float]:
        """Limits for an axis of log-likelihood."""
        drops = self.fit.loglik - self.profile[0][np.isin(self.x, self.include)]
        depth = max([DEPTH + 1, *(1.25 * drops[np.isfinite(drops)])])
        return self.fit.loglik - depth, self.fit.loglik + depth / 6

    def dress(self, ax: Any, axis: str = "x") -> None:
        """Set an axis to this view, and shade what is outside the parameter space."""
        ax.set(**{f"{axis}lim": self.limits, f"{axis}label": self.label})
        if self.space.integer:
            getattr(ax, f"{axis}axis").set_major_locator(MaxNLocator(5, integer=True))
        span = ax.axvspan if axis == "x" else ax.axhspan
        for a, b in ((self.limits[0], self.ends[0]), (self.ends[1], self.limits[1])):
            if a < b:
                span(a, b, facecolor="0.88", lw=0)
            if a < b and all(t.get_text() != OUTSIDE for one in ax.figure.axes for t in one.texts):
                place = ((a + b) / 2, 0.5) if axis == "x" else (0.5, (a + b) / 2)
                frame = getattr(ax, f"get_{axis}axis_transform")()
                text = ax.text(*place, OUTSIDE, transform=frame, rotation=90 * (axis == "x"))
                text.set(ha="center", va="center", fontsize=7, in_layout=False)

    def slider(self, start: float | None = None) -> Any:
        """A slider over the view, in round steps, that stays inside the parameter space."""
        from .controls import round_step, slider

        start = self.best if start is None else start
        if self.space.integer:
            widget = slider(self.name, int(self.low), int(self.low + self.width), start=int(start))
        else:
            step = round_step(self.width)
            stops = np.arange(math.floor(self.low / step), math.ceil(self.high / step) + 1) * step
            stops = stops[self.space.contains(stops)]
            low, high = min(stops[0], self.best, start), max(stops[-1], self.best, start)
            widget = slider(self.name, float(low), float(high), step, start=float(start))
        return widget

    def aside(self) -> float:
        """A value off the peak, on its roomier side, from which to start exploring."""
        value = self.best + max(self.low - self.best, self.high - self.best, key=abs) / 2.5
        return round(value, 0 if self.space.integer else 1 - math.floor(math.log10(self.width)))

    def text(self, value: float) -> str:
        """A value with the digits that tell it from its neighbours in this view."""
        size = abs(value) / self.width if math.isfinite(value) else 1
        return number(value, 4 + int(math.log10(max(size, 1))))

    def _as_far_as(self, up: View, x: np.ndarray, start: np.ndarray, end: float) -> np.ndarray:
        """From `start` towards `end` in another parameter, as far as the parameter space goes."""
        if up.space.integer or len(self.fit.estimates) > 2:
            return np.clip(end, *(np.array(up.ends) + up.width * np.array([1e-4, -1e-4]))) + 0 * x
        reached = start
        for halving in range(1, 15):
            trial = reached + (end - start) / 2**halving
            allowed = self.fit.model.allows({self.name: x, up.name: trial})
            reached = np.where(allowed | ~self.space.contains(x), trial, reached)
        return start + (reached - start) * (1 - 1e-5)  # On the limit the likelihood may be 0.

    def _reach(self, side: int) -> float:
        """How far to one side the profile stays within DEPTH of its top, or returns to it."""
        alone = len(self.fit.estimates) == 1
        unit = max(self.se if self.se > 0 else self._unit(side), 2 * self.space.integer)
        steps = unit * np.geomspace(0.5, 60, self.affordable(150 if alone else 16))
        x = self._step(side, steps)
        drop = self.fit.loglik - self.profile_at(x)[0]
        x, drop = np.append(self.best, x), np.append(0, drop)
        # With several parameters, a peak beyond a valley is mostly the same fit, relabelled.
        within = drop < DEPTH if alone else np.logical_and.accumulate(drop < DEPTH)
        last = np.flatnonzero(within)[-1]
        if last + 1 == len(x) or not np.isfinite(drop[last + 1]):
            reach = x[min(last + 1, len(x) - 1)]
        else:
            reach = _crossing(x, drop, last, DEPTH)
        if not alone and drop[: last + 2].max() > REGION:  # A long, low tail would squash the rest.
            near = _crossing(x, drop, int(np.argmax(drop > REGION)) - 1, REGION) - self.best
            reach = self.best + min(reach - self.best, 1.4 * near or np.inf, key=abs)
        return float(reach)

    def _unit(self, side: int) -> float:
        """What stands in for a missing standard error: the step that costs about a half."""
        steps = (abs(self.best) or 1.0) * 4.0 ** np.arange(-22, 23)
        drop = self.fit.loglik - self.fit.loglik_at({self.name: self._step(side, steps)})
        return float(steps[np.argmax(~(drop < 0.5) | (steps == steps[-1]))])

    def _step(self, side: int, steps: np.ndarray) -> np.ndarray:
        return np.clip(
            self.best + side * (np.ceil(steps) if self.space.integer else steps), *self.ends
        )


def _crossing(x: np.ndarray, drop: np.ndarray, k: int, depth: float) -> float:
    """Where the drop reaches a depth, between x[k] and x[k + 1]. Its root is nearly straight."""
    roots = np.sqrt(np.maximum(drop[k : k + 2], 0))
    return float(np.interp(math.sqrt(depth), roots, x[k : k + 2]))


def names(fit: Fit, chosen: str | Iterable[str] | None, most: int = 1) -> list[str]:
    """The parameters of a fit that are asked for, or else the first few."""
    if not isinstance(fit, Fit):
        raise ValueError("This picture needs a fit. Make one with mle.fit(model, data).")
    return parameters(fit.model, chosen, most)


def parameters(model: Model, chosen: str | Iterable[str] | None, most: int = 1) -> list[str]:
    """The same for a model."""
    known = list(model.params)
    if chosen is None:
        return known[:most]
    chosen = [chosen] if isinstance(chosen, str) else list(chosen)
    for name in chosen:
        if name not in known:
            raise ValueError(f"{name} is not a parameter. The parameters are {', '.join(known)}.")
    if not 1 <= len(set(chosen)) == len(chosen) <= most:
        wanted = {1: "one parameter", 2: "one parameter or two"}.get(most, "each parameter once")
        raise ValueError(f"Name {wanted}, not {chosen}.")
    return chosen


def panel(ax: Any, alt: str, draw: Callable[[Any], Any], panels: int = 1) -> Any:
    """Draw on the caller's Axes, or on a new figure in the course style."""
    if isinstance(ax, str):
        raise ValueError(f'That argument is for Axes. Name the option, as in param="{ax}".')
    ax = style.figure(alt, panels) if ax is None else ax
    if np.size(ax) != panels:
        raise ValueError(f"This picture needs {panels} Axes, and ax has {np.size(ax)}.")
    with np.errstate(all="ignore"):
        draw(ax)
    for one in np.atleast_1d(ax):
        if not isinstance(one.figure, style.Picture) and one.get_legend_handles_labels()[0]:
            one.legend(frameon=False, fontsize=8)
    return ax


@lru_cache(maxsize=256)
def maths(expr: sp.Expr) -> str:
    """A formula for an axis label: typeset if Matplotlib knows its notation."""
    text = f"${latex(expr)}$".replace(r"\frac", r"\dfrac", 1)
    try:
        MathTextParser("path").parse(text)
    except ValueError:
        return plain(expr)
    return text


def number(value: float, digits: int = 4) -> str:
    """A number for a readout."""
    if math.isnan(value):
        return "undefined"
    if 1e3 <= abs(value) < 1e15:
        digits = max(digits, int(math.log10(abs(value))) + 1)
    return f"{value + 0.0:.{digits}g}".replace("inf", "∞").replace("-", "−").replace("e−", "e-")


def height(loglik: float) -> str:
    """A log-likelihood for a readout: differences matter, so always three decimals."""
    return (
        f"{round(loglik, 3) + 0.0:.3f}".replace("-", "−") if abs(loglik) < 1e15 else number(loglik)
    )


def listed(values: Mapping[str, float], views: Iterable[View] = ()) -> str:
    """Values as "a = 1, b = 2"."""
    write: dict[str, Callable[[float], str]] = {view.name: view.text for view in views}
    return ", ".join(f"{name} = {write.get(name, number)(v)}" for name, v in values.items())
