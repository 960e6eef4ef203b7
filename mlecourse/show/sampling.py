"""What repeated samples give: the distribution of the MLE, and how often its intervals cover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model import Model
from ..numeric.fitting import Fit
from ..numeric.simulation import Simulation, simulate
from .density import bulk, histogram, segments
from .style import BLACK, BLUE, GREEN, ORANGE, SKY
from .view import maths, names, number, panel, parameters

if TYPE_CHECKING:
    from .explorer import Explorer

SHOWN = 50  # Intervals drawn; the coverage is counted over all of them.
SIZES = (5, 10, 20, 50, 100, 200, 500)


def plot_sampling(simulation: Simulation | Fit, ax: Any = None, *, param: str | None = None) -> Any:
    """Draw the estimates from `simulate`, or from samples of a fitted model, around the truth."""
    simulation, name = _simulated(simulation, param)
    alt = f"A histogram of the MLE of {name} over repeated samples. {_summary(simulation, name)}"

    def draw(ax: Any) -> None:
        _draw_estimates(ax, simulation, name, _limits(_estimates(simulation, name)))

    return panel(ax, alt, draw)


def plot_coverage(
    simulation: Simulation | Fit,
    ax: Any = None,
    *,
    param: str | None = None,
    method: str = "wald",
    level: float = 0.95,
) -> Any:
    """Draw the intervals from the first 50 samples, and mark those that miss the truth."""
    simulation, name = _simulated(simulation, param)
    ends = np.array(simulation.intervals(name, method, level))[:, :SHOWN]
    text = _coverage(simulation, name, method, level)

    def draw(ax: Any) -> None:
        _draw_intervals(ax, simulation, name, ends, _limits(ends))

    return panel(ax, f"Intervals for {name} from repeated samples. {text}", draw)


def explore_sampling(
    model: Model | Fit,
    values: Mapping[str, float] | None = None,
    *,
    param: str | None = None,
    sizes: Sequence[int] = SIZES,
    reps: int = 1000,
    seed: int = 0,
    method: str | None = None,
) -> Explorer:
    """Raise n, and watch the MLE close in on the truth and its intervals reach their 95%.

    Give a model with true `values`, or a fit, whose estimates then stand for the truth.
    """
    from .explorer import Explorer

    if isinstance(model, Model):
        if values is None:
            raise ValueError("Give the true values of the parameters too, or else a fit.")
        runs = {n: simulate(model, values, n, reps, seed) for n in sizes}
    else:
        names(model, None)
        runs = {n: _from_fit(model, values, n, reps, seed) for n in sizes}
    first = runs[min(sizes)]
    name = parameters(first.model, param)[0]
    truth = first.values[name]
    limits = _limits(_estimates(first, name), truth)
    regular = first.asymptotic_se[name] > 0
    method = method or ("wald" if regular else "profile")

    @cache
    def intervals(n: int, method: str) -> tuple[np.ndarray, str]:
        ends = np.array(runs[n].intervals(name, method, 0.95))[:, :SHOWN]
        return ends, _coverage(runs[n], name, method, 0.95)

    def background(ax: Any, interval: str) -> None:
        for n in sizes:  # Now, so that the slider never waits for them.
            intervals(n, interval)

    def draw(ax: Any, n: int, interval: str = method, magnify: bool = False) -> str:
        zoom = np.sqrt(n / min(sizes)) if magnify else 1.0
        ends, coverage = intervals(n, interval)
        _draw_estimates(ax[0], runs[n], name, limits, zoom)
        _draw_intervals(ax[1], runs[n], name, truth + zoom * (ends - truth), limits)
        if magnify:
            for one in ax:
                one.set_xlabel(f"distance from the truth, magnified by √(n / {min(sizes)})")
        return f"{_summary(runs[n], name)}\n{coverage}"

    methods = ["wald", "profile", "score"] if regular else ["profile"]
    alt = (
        f"A histogram of the MLE of {name} over repeated samples, beside {SHOWN} of its intervals."
    )
    controls = {"n": list(sizes), "interval": methods, "magnify": False}
    return Explorer(draw, alt, controls, background=background, panels=2)


def _simulated(source: Simulation | Fit, param: str | None) -> tuple[Simulation, str]:
    if isinstance(source, Fit):
        source = _from_fit(source, None, source.n, 2000, 0)
    if not isinstance(source, Simulation):
        raise ValueError("This picture needs a true value: give a fit, or the result of simulate.")
    return source, parameters(source.model, param)[0]


def _from_fit(fit: Fit, values: Mapping[str, float] | None, n: int, reps: int, seed: int) -> Any:
    """Samples from the fitted model, with covariates from the data's own rows."""
    if fit.censored is not None:
        raise ValueError("A fit does not say how new samples would be censored. Use mle.bootstrap.")
    rows = np.resize(np.random.default_rng(seed).permutation(fit.n), n)
    covariates = {name: fit.data[name][rows] for name in fit.model.covariates} or None
    return simulate(fit.model, {**fit.estimates, **(values or {})}, n, reps, seed, covariates)


def _estimates(simulation: Simulation, name: str) -> np.ndarray:
    estimates = simulation.estimates[name]
    return estimates[np.isfinite(estimates)]


def _limits(values: np.ndarray, *also: float) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not values.size:
        raise ValueError("No sample gave an estimate or an interval to draw. Try a larger n.")
    ends = [*bulk(values), *also]
    room = (max(ends) - min(ends)) / 7
    return min(ends) - room, max(ends) + room


def _draw_estimates(
    ax: Any, simulation: Simulation, name: str, limits: tuple[float, float], zoom: float = 1.0
) -> None:
    truth, se = simulation.values[name], zoom * simulation.asymptotic_se[name]
    estimates = truth + zoom * (_estimates(simulation, name) - truth)
    heights, edges = histogram(estimates, *bulk(estimates)) if estimates.size else ([0], limits)
    # Heights are relative to the tallest, so that one axis serves every n.
    top = max(np.max(heights), 1 / (se * np.sqrt(2 * np.pi)) if se > 0 else 0) or 1
    outline = np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1) / top
    ax.fill(*outline, color=SKY, alpha=0.7, lw=0, label="estimates")
    if se > 0:
        z = np.linspace(-4, 4, 81)
        normal = np.exp(-(z**2) / 2) / (se * np.sqrt(2 * np.pi) * top)
        ax.plot(truth + se * z, normal, "--", color=GREEN, label="normal approximation")
    ax.plot([truth, truth], [0, 1.1], color=BLACK, lw=1, label="truth")
    label = f"MLE of {maths(simulation.model.symbols[name])}"
    ax.set(xlim=limits, ylim=(0, 1.1), xlabel=label, ylabel="relative frequency")


def _draw_intervals(
    ax: Any, simulation: Simulation, name: str, ends: np.ndarray, limits: tuple[float, float]
) -> None:
    truth, rows = simulation.values[name], np.arange(1, ends.shape[1] + 1)
    miss = (ends[0] > truth) | (ends[1] < truth)
    low, high = np.clip(ends, *limits)
    ax.plot(
        *segments(low[~miss], high[~miss], *[rows[~miss]] * 2), color=BLUE, lw=1, label="covers"
    )
    missing = segments(low[miss], high[miss], *[rows[miss]] * 2)
    ax.plot(*missing, "x-", color=ORANGE, lw=1.8, ms=4, label="misses")
    ax.plot([truth, truth], [0, len(rows) + 1], color=BLACK, lw=1, label="truth")
    label = f"interval for {maths(simulation.model.symbols[name])}"
    ax.set(xlim=limits, ylim=(0, len(rows) + 1), xlabel=label, ylabel="sample")


def _summary(simulation: Simulation, name: str) -> str:
    bias, variance = simulation.bias[name], simulation.variance[name]
    text = f"n = {simulation.n}: bias {number(bias, 2)}, SD {number(np.sqrt(variance), 3)}"
    text += f", MSE {number(simulation.mse[name], 3)}."
    reps = len(simulation.estimates[name])
    return text + f" {simulation.no_mle} of {reps} samples have no MLE." * bool(simulation.no_mle)


def _coverage(simulation: Simulation, name: str, method: str, level: float) -> str:
    share = simulation.coverage(name, method, level)
    title = method.replace("wald", "Wald")
    return f"{100 * level:g}% {title} intervals cover the truth in {share:.1%} of samples."
