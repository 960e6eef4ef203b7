"""Keeps a profile on its ridge where that leads towards a limiting family."""

import numpy as np

from ..compile.bounds import Box
from ..compile.likelihood import Likelihood
from .ascent import ascend
from .climbs import PEAK, Runs


def followed(
    likelihood: Likelihood, fitted: Runs, rows: np.ndarray, k: int, unit: np.ndarray, drop: float
) -> np.ndarray:
    """How far parameter k goes, in the direction of `unit`, before the profile drops by so much.

    On the way to a limiting family, rounding error stops the search long before the end of the
    range. If the profile has levelled off by then, the answer is that end.
    """
    likelihood, box, theta = likelihood.holding([k]), likelihood.box[rows], fitted.theta[rows]
    centre, end = theta[:, k].copy(), np.where(unit > 0, box.high[:, k], box.low[:, k])
    step, slope, live = unit / 2, np.zeros(theta.shape), np.arange(len(rows))
    surplus, reach, fall = np.full(len(rows), drop), np.zeros(len(rows)), np.zeros(len(rows))
    surpluses, reaches = [surplus.copy()], [reach.copy()]
    for _ in range(60):
        here, room, some = theta[live], np.abs(end - theta[:, k])[live], box[live]
        step[live] = np.clip(step[live], -room / 2, room / 2)
        held = some.holding(k, here[:, k] + step[live])
        still, ahead = held.clip(here), held.clip(here + slope[live] * step[live, None])
        higher = likelihood.value(ahead, some.rows) > likelihood.value(still, some.rows)
        runs = ascend(likelihood, np.where(higher[:, None], ahead, still), held, steps=40)
        left = runs.loglik - fitted.loglik[rows[live]] + drop
        inside = (left >= 0) & (runs.status == PEAK)
        moved = live[inside]
        slope[moved] = (runs.theta - here)[inside] / step[moved, None]
        theta[moved], surplus[moved] = runs.theta[inside], left[inside]
        step[live] *= np.where(inside, 2, 0.25)
        # The reach is the distance in units, or the closeness to a finite end. What the profile
        # lost as that last doubled is about what it has still to lose.
        gone = theta[:, k] - centre
        reach = np.where(np.isinf(end), gone / unit, gone / (end - theta[:, k]))
        fall = np.where(np.array(reaches) <= reach / 2, surpluses, drop).min(axis=0) - surplus
        surpluses.append(surplus.copy())
        reaches.append(reach)
        level = (reach > 50) & (fall < surplus / 10)
        stalled = np.abs(step) < 1e-5 * np.minimum(np.abs(unit), np.abs(end - theta[:, k]))
        if not len(live := live[~(level | stalled)[live]]):
            break
    return np.where((reach > 5) & (fall < surplus), end, theta[:, k])


def rein_in(likelihood: Likelihood, runs: Runs, box: Box, usual: np.ndarray) -> None:
    """A run far out towards a limit has a height that rounding may have raised or lowered.

    Hold the runaway at 10⁵ times its usual distance from the end of its range, or 10⁻⁵. If the
    likelihood is level there, that is the limit's true height.
    """
    end = np.where(np.abs(runs.theta - box.high) < np.abs(runs.theta - box.low), box.high, box.low)
    decades = np.log10((runs.theta - end) / (usual - end))
    away = (np.abs(decades) > 6) & (decades < np.inf) & ~runs.edge
    away &= (runs.status != PEAK)[:, None]
    runaway = np.where(away.any(axis=1), away.argmax(axis=1), -1)
    for k in set(runaway.tolist()) - {-1}:
        which, found = np.flatnonzero(runaway == k), []
        for far in (4, 5):
            value = (end + (usual - end) * 10 ** (far * np.sign(decades)))[which, k]
            held = box[which].holding(k, value)
            found.append(ascend(likelihood.holding([k]), held.clip(usual[which]), held))
        last, gain = found[1], found[1].loglik - found[0].loglik
        last.loglik += gain / 9  # each decade gains a tenth of the one before
        level = (np.abs(gain) < 0.01) & (last.status == PEAK)
        level &= ~(np.abs(last.loglik - runs.loglik[which]) < 1e-4)
        runs[which[level]] = last[level]


def leave_edges(likelihood: Likelihood, runs: Runs, box: Box, start: np.ndarray) -> None:
    """A closed end can trap a run, as where the score is always 0, so try from inside as well."""
    real = [not allowed.integer for allowed in likelihood.model.params.values()]
    on = (runs.theta[:, None] == box.ends) & (box.kinds == 0) & real
    which = np.flatnonzero((on.any(axis=1) & (box.low < box.high)).any(axis=1))
    if len(which):
        found = ascend(likelihood, box[which].clip(start[which]), box[which])
        higher = (found.status == PEAK) & (found.loglik > runs.loglik[which] + 1e-7)
        runs[which[higher]] = found[higher]
