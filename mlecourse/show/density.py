"""The data beside the model: under its density, its survival curve or its regression curve."""

from collections.abc import Callable, Mapping
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..model.model import Model
from ..numeric.fitting import Fit
from .likelihood import segments
from .style import BLACK, GREY, ORANGE, SKY, Array, drawing_on
from .view import HAIR, Values, given, listed
from .wording import maths

FEW = 30  # Up to this many observations are each drawn, in place of a histogram.
BARS = 60  # The most bars in a histogram.
MANY = 1500  # More marks than this hide one another.
TIED = 1e-6  # Values closer than this share of the frame differ only by rounding.
_SHARES = np.linspace(1e-6, 1 - 1e-6, 500)  # at whose quantiles a survival curve is drawn

Overlay = Callable[[Axes, Values], None]


def plot_density(
    fit: Fit,
    ax: Axes | None = None,
    *,
    values: Values | None = None,
    covariate: str | None = None,
) -> Axes:
    """Draw the data with the model, at the MLE or at other `values` of the parameters."""
    values = given(fit, values)
    at = fit.estimates | values
    if not fit.model.allows(at):
        raise ValueError(f"{listed(at)} is outside the parameter space.")
    alt = f"The {fit.n:,} values of {fit.model.variable}, and the model at {listed(at)}."
    with drawing_on(ax, alt) as ax:
        overlay = draw_data(ax, fit, covariate)
        overlay(ax, at)
    return ax


def draw_data(ax: Axes, fit: Fit, covariate: str | None = None) -> Overlay:
    """Draw the data, and return a function that draws the model over them at given values."""
    model = fit.model
    if covariate is not None and covariate not in model.covariates:
        have = ", ".join(model.covariates) or "none"
        raise ValueError(f"{covariate} is not a covariate. The model has {have}.")
    y = fit.data[model.variable]
    censored = np.zeros(fit.n, bool) if fit.censored is None else np.asarray(fit.censored, bool)
    if model.covariates:
        return _regression(ax, fit, y, censored, covariate)
    ax.set_xlabel(maths(model.x))
    if censored.any():
        return _survival(ax, model, y, censored)
    return (_probabilities if model.support.integer else _density)(ax, fit, y)


def density(model: Model, x: Array, values: Mapping) -> Array:
    """The density at x, which is 0 off the support."""
    return np.nan_to_num(np.exp(model.at(values).logpdf(x)), posinf=0)


def histogram(
    y: Array, low: float, high: float, weights: Array | None = None
) -> tuple[Array, Array]:
    """Heights as a density, and edges. With many ties, edges fall between the distinct values."""
    n = len(y) if weights is None else weights.sum()
    edges = np.linspace(low, high, int(np.clip(2.5 * n ** (1 / 3), 6, BARS)) + 1)
    distinct = np.unique(y[(y >= low) & (y <= high)].astype(float))
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > TIED * (high - low)]
    if 1 < len(distinct) < n / 3:
        half = np.diff(distinct) / 2
        between = np.r_[distinct[0] - half[0], distinct[:-1] + half, distinct[-1] + half[-1]]
        edges = np.unique(np.r_[between[0], between[np.searchsorted(distinct, edges)], between[-1]])
    return np.histogram(y, edges, weights=weights)[0] / (n * np.diff(edges)), edges


def bulk(y: Array) -> tuple[float, float]:
    """The range of the values, bar far outliers that would squeeze the rest into a sliver."""
    low, high = np.quantile(y, [0.1, 0.9])
    if len(y) > FEW and low < high:
        y = y[(y >= low - 2.5 * (high - low)) & (y <= high + 2.5 * (high - low))]
    low, high = float(y.min()), float(y.max())
    room = 0 if low < high else (abs(low) or 1) / 2
    return low - room, high + room


def _label(y: Array, low: float, high: float) -> str:
    beyond = np.count_nonzero((y < low) | (y > high))
    return f"data ({beyond:,} beyond the frame)" if beyond else "data"


def _density(ax: Axes, fit: Fit, y: Array) -> Overlay:
    model, (low, high) = fit.model, bulk(y)
    tails = model.at(fit.estimates).quantile([0.04, 0.96])
    first, last = np.clip(tails, 2 * low - high, 2 * high - low)
    first, last = min(first, low), max(last, high)
    room = (last - first) / (3 if model.moving else 10)
    x = np.linspace(first - room, last + room, 400)
    top = np.quantile(density(model, x, fit.estimates), 0.99)
    if fit.n > FEW:
        heights, edges = histogram(y, low, high)
        ax.stairs(heights, edges, fill=True, color=SKY, alpha=0.55, label=_label(y, low, high))
        top = max(top, heights.max())
    else:
        ax.plot(y, 0 * y, "o", color=BLACK, ms=4, alpha=0.7, clip_on=False, label="data")
    ax.set(xlim=x[[0, -1]], ylim=(0, 1.35 * top or 1), ylabel="density")

    def overlay(ax: Axes, values: Values) -> None:
        """The density at these values."""
        ends = np.clip(model.support.ends({**model.known, **values}), x[0], x[-1])
        fine = np.union1d(x, np.add.outer(ends, room * HAIR))
        ax.plot(fine, density(model, fine, values), color=ORANGE, lw=2, label="model")
        if fit.n <= FEW:  # The likelihood is the product of these heights.
            ax.plot(*segments(y, y, 0, density(model, y, values)), color=ORANGE, lw=0.7)

    return overlay


def _probabilities(ax: Axes, fit: Fit, y: Array) -> Overlay:
    model, (low, high) = fit.model, bulk(y)
    room = max(1, (high - low) // 5)
    first, last = np.floor(low) - room, np.ceil(high) + room
    if not model.moving:
        first, last = np.clip([first, last], *model.support.ends(model.known))
    x = np.unique(np.linspace(first, last, 300).round())
    label = _label(y, first, last)
    if len(x) <= BARS:
        heights = np.histogram(y, np.append(x, last + 1) - 0.5)[0] / fit.n
        ax.bar(x, heights, 0.7, color=SKY, alpha=0.55, label=label)
    else:
        edges = np.linspace(first, last + 1, len(histogram(y, low, high)[1])).round() - 0.5
        heights = np.histogram(y, edges)[0] / (fit.n * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color=SKY, alpha=0.55, label=label)
    top = max(heights.max(), density(model, x, fit.estimates).max())
    ax.set(xlim=(first - 0.6, last + 0.6), ylim=(0, min(1.45 * top, 1.06)), ylabel="probability")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))

    def overlay(ax: Axes, values: Values) -> None:
        """The probabilities at these values."""
        p = density(model, x, values)
        ax.plot(x, p, "o", color=ORANGE, ms=np.clip(120 / len(x), 2, 7), label="model")
        if len(x) <= BARS:
            ax.plot(*segments(x, x, 0, p), color=ORANGE, lw=1)

    return overlay


def kaplan_meier(y: Array, censored: Array) -> tuple[Array, Array]:
    """The distinct values, and the estimated probability of exceeding each."""
    times, index, counts = np.unique(y, return_inverse=True, return_counts=True)
    at_risk = len(y) - np.cumsum(counts) + counts
    return times, np.cumprod(1 - np.bincount(index, ~censored) / at_risk)


def _survival(ax: Axes, model: Model, y: Array, censored: Array) -> Overlay:
    # A histogram would pass censored values off as events, so compare survival curves.
    times, surviving = kaplan_meier(y, censored)
    room = (np.ptp(y) or abs(y[0]) or 1) / 20
    start = times[0] - 4 * room
    if not model.moving:
        start = max(start, float(model.support.ends(model.known)[0]))
    x = np.linspace(start, times[-1] + room, 200)
    steps = np.append(start, times), np.append(1, surviving)
    ax.step(*steps, where="post", color=BLACK, lw=1, label="data (Kaplan–Meier)")
    lost = np.searchsorted(times, y[censored][:MANY])
    ax.plot(
        times[lost], surviving[lost], "|", color=GREY, ms=5, mew=0.5, zorder=1, label="censored"
    )
    ax.set(xlim=x[[0, -1]], ylim=(0, 1.04), ylabel="share surviving")

    def overlay(ax: Axes, values: Values) -> None:
        """The survival curve at these values."""
        shape = "steps-post" if model.support.integer else "default"
        reached = np.r_[x[0], model.at(values).quantile(_SHARES)]
        ax.plot(reached, np.r_[1, 1 - _SHARES], color=ORANGE, lw=2, drawstyle=shape, label="model")

    return overlay


def _regression(ax: Axes, fit: Fit, y: Array, censored: Array, covariate: str | None) -> Overlay:
    model = fit.model
    rows = np.sort(np.random.default_rng(0).choice(fit.n, min(fit.n, MANY), replace=False))
    name = covariate or max(model.covariates, key=lambda c: len(np.unique(fit.data[c][rows])))
    x = fit.data[name]
    others = [c for c in model.covariates if c != name]
    held = {c: np.quantile(fit.data[c], 0.5, method="lower") for c in others}
    grid = np.unique(x)
    levels = grid if len(grid) <= 15 else np.unique(np.quantile(x, np.arange(10) / 10))
    if len(grid) > 2:
        grid = np.linspace(grid[0], grid[-1], 41)
        if model.support.integer and model.symbols[name] in model.support.free_symbols:
            grid = np.unique(grid.round())  # A number of trials has no values in between.

    dots: dict = {"ms": 4 if fit.n < 200 else 2.5, "alpha": 0.7 if fit.n < 200 else 0.35, "mew": 0}
    seen, lost = rows[~censored[rows]], rows[censored[rows]]
    label = "data" if fit.n <= MANY else f"data ({MANY:,} of {fit.n:,})"
    ax.plot(x[seen], y[seen], "o", color=BLACK, label=label, **dots)
    if len(lost):
        ax.plot(
            x[lost], y[lost], "^", color=GREY, mfc="none", ms=4, label="censored: at least this"
        )
    if model.support.integer and fit.n > 2 * FEW and not len(lost):
        # Whole numbers pile up on one another, so show averages too.
        group = np.searchsorted(levels, x, side="right")
        means = [[v[group == g].mean() for g in np.unique(group)] for v in (x, y)]
        ax.plot(*means, "s", color=SKY, mec=BLACK, mew=0.6, ms=6, label="group averages")
    room = (np.ptp(y) or 1) / (14 if model.support.integer else 6)
    ax.set(ylim=(y.min() - room, y.max() + room), xlim=ax.get_xlim(), ylabel=maths(model.x))
    ax.set_xlabel(maths(model.symbols[name]) + " (model: other covariates at medians)" * bool(held))

    def overlay(ax: Axes, values: Values) -> None:
        """The regression curve at these values."""
        distribution = model.at({**values, **held, name: grid})
        if model.support.integer:
            mean = distribution.expect(itemgetter(model.variable))
            ax.plot(grid, mean, color=ORANGE, lw=2, label="model: mean")
            return
        # The median and its band exist for every density; the mean may not.
        low, median, high = distribution.quantile(np.array([[0.05], [0.5], [0.95]]))
        ax.plot(grid, median, color=ORANGE, lw=2, label="model: median")
        band = np.r_[grid, np.nan, grid], np.r_[low, np.nan, high]
        ax.plot(*band, ":", color=ORANGE, lw=1.2, label="middle 90%")
        if fit.n <= 2 * FEW and not held:
            ax.plot(*segments(x, x, y, np.interp(x, grid, median)), color=ORANGE, lw=0.5)

    return overlay
