"""What repeated samples give: the distribution of the MLE, and how often its intervals cover."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.model import Model
from ..numeric.fitting import Fit
from ..numeric.simulation import Simulation, simulate
from .density import bulk, histogram, segments
from .style import BLACK, BLUE, GREEN, ORANGE, SKY
from .view import maths, names, number, panel, parameters

if TYPE_CHECKING:
    from .explorer import Explorer

SHOWN = 50  # Intervals drawn; the coverage is counted over all of them.
SIZES = (5, 10, 20, 50, 100, 200, 500)

Scale = Callable[[Any], Any]  # From values of the parameter to places on the axis.


def plot_sampling(simulation: Simulation | Fit, ax: Any = None, *, param: str | None = None) -> Any:
    """Draw the estimates from `simulate`, or from samples of a fitted model, around the truth."""
    simulation, name = _simulated(simulation, param)
    alt = f"A histogram of the MLE of {name} over repeated samples. {_summary(simulation, name)}"

    def draw(ax: Any) -> None:
        _frame_estimates(ax, simulation, name, np.asarray)
        _draw_estimates(ax, simulation, name, np.asarray)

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
    ends = _ends(simulation, name, method, level)
    text = _coverage(simulation, name, method, level)

    def draw(ax: Any) -> None:
        _frame_intervals(ax, simulation, name, ends, np.asarray)
        _draw_intervals(ax, simulation.values[name], ends, np.asarray)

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

    if not isinstance(model, Model):
        names(model, None)
    elif values is None:
        raise ValueError("Give the true values of the parameters too, or else a fit.")
    sizes = sorted(sizes)
    runs = {n: _run(model, values, n, reps, seed) for n in sizes}
    first = runs[sizes[0]]
    name = parameters(first.model, param)[0]
    regular = first.asymptotic_se[name] > 0
    method = method or ("wald" if regular else "profile")

    @cache
    def intervals(n: int, method: str) -> tuple[np.ndarray, str]:
        few = _run(model, values, n, min(reps, SHOWN), seed)  # The same first samples.
        return _ends(few, name, method, 0.95), _coverage(runs[n], name, method, 0.95)

    def background(ax: Any, interval: str, magnify: bool) -> None:
        # Every n's intervals are found now, so that the slider never waits for them.
        found = [_magnifier(runs[n], name, magnify)(intervals(n, interval)[0]) for n in sizes]
        change = _magnifier(first, name, magnify)
        _frame_estimates(ax[0], first, name, change)
        _frame_intervals(ax[1], first, name, np.hstack(found if magnify else found[:2]), change)
        if magnify:
            for one in ax:
                one.set_xlabel(r"$\sqrt{n}$ × distance from the truth")

    def draw(ax: Any, n: int, interval: str = method, magnify: bool = False) -> str:
        ends, coverage = intervals(n, interval)
        change = _magnifier(runs[n], name, magnify)
        _draw_estimates(ax[0], runs[n], name, change)
        _draw_intervals(ax[1], runs[n].values[name], ends, change)
        return f"{_summary(runs[n], name)}\n{coverage}"

    methods = ["wald", "profile", "score"] if regular else ["profile"]
    alt = (
        f"A histogram of the MLE of {name} over repeated samples, beside {SHOWN} of its intervals."
    )
    controls = {"n": list(sizes), "interval": methods, "magnify": False}
    return Explorer(draw, alt, controls, background=background, panels=2)


def _simulated(source: Simulation | Fit, param: str | None) -> tuple[Simulation, str]:
    if isinstance(source, Fit):
        source = _run(source, None, source.n, 2000, 0)
    if not isinstance(source, Simulation):
        raise ValueError("This picture needs a true value: give a fit, or the result of simulate.")
    return source, parameters(source.model, param)[0]


def _run(
    source: Model | Fit, values: Mapping[str, float] | None, n: int, reps: int, seed: int
) -> Simulation:
    """Samples from a model, or from a fitted one with covariates from the data's own rows."""
    if isinstance(source, Model):
        return simulate(source, values or {}, n, reps, seed)
    fit = source
    if fit.censored is not None:
        raise ValueError("A fit does not say how new samples would be censored. Use mle.bootstrap.")
    rows = np.resize(np.random.default_rng(seed).permutation(fit.n), n)
    covariates = {name: fit.data[name][rows] for name in fit.model.covariates} or None
    return simulate(fit.model, {**fit.estimates, **(values or {})}, n, reps, seed, covariates)


def _estimates(simulation: Simulation, name: str) -> np.ndarray:
    estimates = simulation.estimates[name]
    return estimates[np.isfinite(estimates)]


def _ends(simulation: Simulation, name: str, method: str, level: float) -> np.ndarray:
    """The first intervals. An estimate with no standard error is an interval of no width."""
    ends = np.array(simulation.intervals(name, method, level))[:, :SHOWN]
    return np.where(np.isnan(ends), simulation.estimates[name][:SHOWN], ends)


def _magnifier(simulation: Simulation, name: str, magnify: bool) -> Scale:
    truth = simulation.values[name]
    return (lambda x: np.sqrt(simulation.n) * (x - truth)) if magnify else np.asarray


def _limits(values: np.ndarray, also: Any) -> np.ndarray:
    values = values[np.isfinite(values)]
    if not values.size:
        raise ValueError("No sample gave an estimate or an interval to draw. Try a larger n.")
    ends = np.append(bulk(values), also)
    low, high = np.nanmin(ends), np.nanmax(ends)
    return np.array([low, high]) + (high - low) * np.array([-0.12, 0.12])


def _frame_estimates(ax: Any, simulation: Simulation, name: str, scale: Scale) -> None:
    truth = simulation.values[name]
    also = np.append(truth, truth + simulation.asymptotic_se[name] * np.array([-2.5, 2.5]))
    ax.axvline(float(scale(truth)), color=BLACK, lw=1, label="truth")
    ax.set(xlim=scale(_limits(_estimates(simulation, name), also)), ylim=(0, 1.1))
    ax.set(
        xlabel=f"MLE of {maths(simulation.model.symbols[name])}",
        ylabel="height, relative to the tallest",
    )


def _draw_estimates(ax: Any, simulation: Simulation, name: str, scale: Scale) -> None:
    estimates, se = _estimates(simulation, name), simulation.asymptotic_se[name]
    heights, edges = histogram(estimates, *bulk(estimates)) if estimates.size else ([0], [0, 0])
    peak = 1 / (se * np.sqrt(2 * np.pi))
    top = np.fmax(np.max(heights), peak)  # Heights are relative to this, so one axis serves any n.
    outline = scale(np.repeat(edges, 2)), np.pad(np.repeat(heights, 2), 1) / top
    ax.fill(*outline, color=SKY, alpha=0.6, lw=0, label="estimates")
    if se > 0:
        z = np.linspace(-4, 4, 81)
        normal = scale(simulation.values[name] + se * z), np.exp(-(z**2) / 2) * peak / top
        ax.plot(*normal, "--", color=GREEN, label="normal approximation")


def _frame_intervals(
    ax: Any, simulation: Simulation, name: str, ends: np.ndarray, scale: Scale
) -> None:
    truth, rows = simulation.values[name], min(SHOWN, simulation.reps)
    ax.axvline(float(scale(truth)), color=BLACK, lw=1, label="truth")
    ax.set(xlim=_limits(ends, scale(truth)), ylim=(0, rows + 1), ylabel="sample")
    ax.set_xlabel(f"interval for {maths(simulation.model.symbols[name])}")


def _draw_intervals(ax: Any, truth: float, ends: np.ndarray, scale: Scale) -> None:
    rows, miss = np.arange(1, ends.shape[1] + 1), (ends[0] > truth) | (ends[1] < truth)
    low, high = np.clip(scale(ends), *ax.get_xlim())
    for some, marks, look in (
        (~miss, "-", {"color": BLUE, "lw": 1, "label": "covers"}),
        (miss, "x-", {"color": ORANGE, "lw": 1.8, "ms": 4, "label": "misses"}),
    ):
        ax.plot(*segments(low[some], high[some], rows[some], rows[some]), marks, **look)


def _summary(simulation: Simulation, name: str) -> str:
    bias, variance = simulation.bias[name], simulation.variance[name]
    text = f"n = {simulation.n}: bias {number(bias, 2)}, SD {number(np.sqrt(variance), 3)}"
    text += f", MSE {number(simulation.mse[name], 3)}."
    reps = len(simulation.estimates[name])
    return text + f" {simulation.no_mle} of {reps} samples have no MLE." * bool(simulation.no_mle)


def _coverage(simulation: Simulation, name: str, method: str, level: float) -> str:
    share = simulation.coverage(name, method, level)
    title = method.replace("wald", "Wald")
    text = f"{100 * level:g}% {title} intervals cover the truth in {share:.1%} of samples."
    regular = simulation.asymptotic_se[name] > 0
    return text + " The theory behind that level does not hold here." * (not regular)
