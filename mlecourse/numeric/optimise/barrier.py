"""Rounds off corners and walls by ε, and follows the peak as ε falls: an interior-point method."""

from dataclasses import replace

import numpy as np

from ..compile.bounds import Box
from ..compile.functions import diagonal
from ..compile.likelihood import Likelihood
from .climbs import EXCLUDED, INVALID, LEVEL, PEAK, SPIKE, Runs
from .newton import climb
from .starts import guess


def climb_rounded(likelihood: Likelihood, start: np.ndarray, box: Box) -> Runs:
    """A maximum from each start, which may lie on a corner or against an oblique wall."""
    rounded, rows, shape = replace(likelihood, rounded=True), box.rows, likelihood.shape
    if (on_wall := rounded.value(start, rows) == -np.inf).any():
        start = np.where(on_wall[:, None], guess(rounded, box, 1, 64)[0], start)
    stages = [climb(rounded, start, box, 0.01, epsilon=0.1)]
    runs = earlier = stages[0]
    for epsilon in 10.0 ** -np.arange(2, 8):
        ahead = runs.theta + (runs.theta - earlier.theta) / 10
        usable = box.contains(ahead).all(axis=1) & (likelihood.value(ahead, rows) > -np.inf)
        ahead = np.where(usable[:, None], ahead, runs.theta)
        stages.append(climb(rounded, ahead, box, 1e-3, 60, epsilon))
        earlier, runs = stages[-2:]

    touches = likelihood.slack(runs.theta, rows) < 0.3 * likelihood.slack(earlier.theta, rows)
    runs.theta = _limit(likelihood, earlier.theta, runs.theta, box)
    runs.loglik, runs.start = likelihood.value(runs.theta, rows, edges=True), start.copy()
    runs.flat[diagonal(runs.cov) > 30 * diagonal(stages[2].cov)] = np.nan
    runs.status = _status(likelihood, stages, box)
    if shape.corner:
        runs.edge[:, list(shape.bent)] = True
    for wall, touching in zip(shape.oblique, touches.T, strict=True):
        runs.edge |= touching[:, None] & [wall.slack.has(s) for s in likelihood.model.theta]
        runs.status[touching & (runs.status == PEAK) & (not wall.closed)] = EXCLUDED
    runs.status[runs.loglik == -np.inf] = INVALID
    return runs


def _limit(likelihood: Likelihood, earlier: np.ndarray, last: np.ndarray, box: Box) -> np.ndarray:
    """The peak moves in proportion to ε, so the last two stages extrapolate to ε = 0."""
    change = last - earlier
    limit, unit = last + change / 9, 10.0 ** np.floor(np.log10(np.abs(change) + 1e-300) - 4)
    moved = np.abs(change) > 1e-11 * np.abs(last)
    tidy = np.where(moved, np.round(limit / unit) / (1 / unit), limit)
    found, waiting = last.copy(), np.ones(len(box), bool)
    # Rounding can put the limit just outside a wall, so be ready to stop a little short of it.
    for theta in [tidy, *(last + change * (1 - 10.0**-k) / 9 for k in range(6, 1, -1))]:
        theta = np.clip(theta, box.low, box.high)
        usable = waiting & (likelihood.value(theta, box.rows, edges=True) > -np.inf)
        found[usable], waiting[usable] = theta[usable], False
    return found


def _status(likelihood: Likelihood, stages: list[Runs], box: Box) -> np.ndarray:
    """On the way to a soft end, or up a spike, the stages never settle."""
    earlier, last = stages[-2:]
    gaps = [np.abs(stage.theta[:, None] - box.soft) for stage in (earlier, last)]
    growing = np.abs(last.theta) > 2 * np.abs(earlier.theta) + 1e-3 * np.abs(last.start)
    drifts = (gaps[1] < gaps[0] / 2).any(axis=(1, 2)) | growing.any(axis=1)
    heights = [likelihood.value(stage.theta, box.rows) for stage in stages[-3:-1]]
    stopped = (last.status == PEAK) | (last.status == LEVEL) & (stages[1].status == PEAK)
    spike = stopped & (heights[1] - heights[0] > 0.01 + 1e-5 * likelihood.n)
    spike |= np.any([stage.status == SPIKE for stage in stages[:3]], axis=0)
    return np.select([spike, stopped & drifts, stopped], [SPIKE, LEVEL, PEAK], last.status)
