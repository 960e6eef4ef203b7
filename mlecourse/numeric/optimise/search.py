"""Looks for the highest peak: several starts, more if they disagree, and a subsample first."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...formula.evaluating import compute
from ...model.sample import named
from ..compile.bounds import Box
from ..compile.functions import diagonal
from ..compile.likelihood import Likelihood
from .ascent import ascend
from .climbs import EXCLUDED, LEVEL, PEAK, SPIKE, UNFINISHED, Runs, best, improve, merit, peaks
from .starts import guess

_ROUGH = 1.0  # a tolerance that any point within a standard error of a peak meets
_FEW = 6  # starts, in a quick search
_ROAD = np.linspace(0.125, 1, 8)[:, None, None]
_BUDGET = 3_000_000  # numbers in one step of all the starts together


def _subsample(likelihood: Likelihood, size: int) -> Likelihood:
    """Evenly spaced order statistics, which mimic a sample far better than random draws do."""
    x, n = likelihood.x, likelihood.n
    if likelihood.model.covariates or likelihood.censored is not None:
        golden = np.arange(size) * 0.6180339887498949  # its fractions miss any period in the rows
        return likelihood.part(np.sort(((golden - np.floor(golden)) * n).astype(int)))
    ordered = np.sort(x[:: 1 + n // max(2 * size, 20_000)])
    ordered = ordered[((np.arange(size) + 0.5) * len(ordered) / size).astype(int)]
    if likelihood.model.moving:
        ordered[[0, -1]] = x.min(), x.max()
    return replace(likelihood, columns={likelihood.model.variable: ordered})


def _attempt(likelihood: Likelihood, starts: int, thorough: bool, tolerance: float) -> Runs:
    """Runs from fresh starts, found on a subsample and then carried to all the data."""
    box, size, kernel = likelihood.box, likelihood.size, likelihood.kernel
    rows = max(96, 25 * box.ends.shape[2]) * (4 if thorough else 1) + 300 * bool(kernel.predictors)
    steps = 100 if thorough else 60
    if size > 3 * rows and likelihood.weights is None:
        some = _subsample(likelihood, rows if size < 400 * rows else size // 32)
        coarse = _attempt(some, starts, thorough, 0.05 if thorough else _ROUGH)
        if best(coarse).status[0] == PEAK:
            found = peaks(coarse, 0.5)
            theta = found.theta[found.loglik > found.loglik[0] - 10 - 0.02 * some.size][:8]
            runs = ascend(likelihood, theta, box.repeat(len(theta)), tolerance, steps)
            if (runs.status == PEAK).any():
                doubts, coarse.loglik[:] = coarse.status != PEAK, -np.inf
                return runs + coarse[doubts] if doubts.any() else runs
        starts = int(np.clip(_BUDGET // 10 // size, 2, starts))
    if likelihood.shape.breaks:  # a scan tries every kink from each start
        starts = 2 + starts // 16
    theta, heights = guess(likelihood, box, starts, 48 if thorough else 24, thorough)
    if thorough:
        runs = ascend(likelihood, theta, box.repeat(starts), tolerance)
        return _persist(likelihood, runs, starts, tolerance)
    if starts > _FEW or likelihood.shape.bent:
        return ascend(likelihood, theta, box.repeat(starts), tolerance, steps)
    return _best_first(likelihood, theta, heights.argmax(), tolerance, steps)


def _best_first(
    likelihood: Likelihood, theta: np.ndarray, first: Any, tolerance: float, steps: int
) -> Runs:
    """Climb from the best start, and from the others only if they might lead elsewhere."""
    box = likelihood.box
    run = ascend(likelihood, theta[first, None], box, tolerance, steps)
    # A start from which the straight road to this peak is all uphill shows no sign of another.
    low = box.soft[:, 0]
    roads = low + (run.theta - low) * ((theta - low) / (run.theta - low)) ** _ROAD  # in log θ
    roads = np.where(np.isfinite(roads), roads, run.theta + _ROAD * (theta - run.theta))
    heights = likelihood.value(roads.reshape(-1, theta.shape[1])).reshape(len(_ROAD), -1)
    theta = theta[(heights[:-1] < heights[1:]).any(axis=0) | (heights[0] > run.loglik + tolerance)]
    if len(theta):
        run += ascend(likelihood, theta, box.repeat(len(theta)), tolerance, steps)
    return run


def _persist(likelihood: Likelihood, runs: Runs, starts: int, tolerance: float) -> Runs:
    """Unless many runs agree on the best point, vary it: keep a part, and guess the rest anew."""
    box, idle = likelihood.box.repeat(starts), 0
    for seed in range(2, 10):
        height = merit(runs).max()
        agreeing = np.count_nonzero(merit(runs)[:starts] > height - 1e-3)
        if agreeing >= starts / 5 or idle == (2 if likelihood.kernel.mixes else 4) or starts < 32:
            break
        base = best(runs)
        if base.status[0] != PEAK and (likelihood.model.moving or base.status[0] == SPIKE):
            base = runs[:1]
            base.theta = base.start  # anything near a point stuck at a wall is stuck too
        theta, _ = guess(likelihood, box[:1], starts, 32, seed, base)
        more = ascend(likelihood, theta, box, tolerance)
        more.start[more.status != PEAK] = base.start  # a runaway is measured from an ordinary point
        runs += more
        idle = idle + 1 if merit(runs).max() < height + 1e-3 else 0
    # A long, curved valley takes many steps.
    for steps in (300, 2000):
        order = np.argsort(-merit(runs), kind="stable")
        slow = order[runs.status[order] == UNFINISHED][:4]
        if len(slow) and (slow[0] == order[0] or steps < 1000 and agreeing < starts / 5):
            steps = int(np.clip(_BUDGET * 10 // likelihood.size, 100, steps))
            further = ascend(likelihood, runs.theta[slow], box[: len(slow)], tolerance, steps)
            runs[slow] = replace(further, start=runs.start[slow])
    return runs


def search(likelihood: Likelihood, start: dict[str, float] | None = None) -> Runs:
    """All the runs made for one data set. The answer is the one with the greatest merit."""
    kernel, direct = likelihood.kernel, len(likelihood.kernel.direct)
    # Many data make a peak a near-perfect parabola, so fewer steps give the same digits.
    tolerance = float(np.interp(likelihood.size, [1e3, 1e4, 1e6], [1e-4, 4e-3, 2e-2]))
    if kernel.mixes or direct >= (3 if kernel.nonlinear else 4):
        runs = _attempt(likelihood, 96, True, tolerance)
    else:
        few = likelihood.n <= 30 and not kernel.reduced or kernel.nonlinear
        runs = _attempt(likelihood, 16 if few else _FEW, False, tolerance)
        several = len(peaks(runs)) > 1
        if several or (runs.status != PEAK).any() or _ripples(likelihood, runs):
            runs += _attempt(likelihood, 32, True, tolerance)
    if start is not None:
        own = named(likelihood.model, best(runs).start[0])
        theta = np.array([list((own | start).values())])
        runs = ascend(likelihood, theta, likelihood.box, tolerance, 1000) + runs
    if kernel.mixes and not likelihood.model.support.integer:
        _pass_over_needles(likelihood, runs)
    return runs


def _ripples(likelihood: Likelihood, runs: Runs) -> bool:
    """With one parameter it is cheap to look: does the likelihood rise again beside the peak?"""
    if runs.theta.shape[1] > 1 or not 1 < likelihood.size < 3000:
        return False
    points = runs.theta[0] + np.sqrt(runs.cov[0]) * np.arange(0, 32, 2) * [[-1], [1]]
    heights = likelihood.value(points.reshape(-1, 1)).reshape(2, -1)
    allowed = likelihood.box.contains(points.reshape(-1, 1)).reshape(2, -1)
    return bool(np.any((np.diff(heights) > 0) & allowed[:, 1:]))


def _pass_over_needles(likelihood: Likelihood, runs: Runs) -> None:
    """Count as a spike any peak that gains a little by a needle of density on a few close values.

    Every sample has some values that are close by chance. These are the spurious maximisers of
    McLachlan and Peel (2000, section 3.10). A needle that gains a lot is a real cluster, and stays.
    """
    model, x, found = likelihood.model, likelihood.x, peaks(runs)
    if len(found) < 2:
        return
    shifts = np.array([[0], [-0.05], [0.05]]) * np.subtract(*np.quantile(x, [0.75, 0.25]))
    for theta, loglik in zip(found.theta, found.loglik, strict=True):
        at = {**model.known, **likelihood.columns, **named(model, theta)}
        here, left, right = compute(model.logpdf, at | {model.variable: x + shifts})
        if loglik < found.loglik[0] - 12:
            return
        if not 0 < np.sum(here > np.maximum(left, right) + 0.5) <= 5:
            runs.status[(runs.status == PEAK) & (runs.loglik > loglik + 1e-6)] = SPIKE
            return


def search_each(likelihood: Likelihood, box: Box, start: np.ndarray, starts: int = 0) -> Runs:
    """One run for each search of a batch: from its start, and from guesses wherever that fails.

    Where several modes are to be expected, `starts` more guesses are made for every search.
    """
    runs = ascend(likelihood, start, box, 1e-3 if len(box) > 100 else 1e-4)
    loose = (box.low < box.high).any(axis=1)
    for which in _pieces(loose & (starts > 0)):
        theta, heights = guess(likelihood, box[which], starts, 10)
        owners = which.repeat(starts)
        if theta.shape[1] <= 2:  # then guesses are good, and only a surprisingly high one matters
            drop = runs.loglik[owners] - heights
            distance = np.square(theta - runs.theta[owners]) / diagonal(runs.cov)[owners]
            surprising = (drop < 5) & (distance.sum(axis=1) > 2.5 * drop)
            theta, owners = theta[surprising], owners[surprising]
        if len(owners):
            improve(runs, owners, ascend(likelihood, theta, box[owners]))
    for seed, count in enumerate((3, 24)):
        settled = np.isin(runs.status, (PEAK, EXCLUDED, LEVEL if seed else PEAK))
        for which in _pieces(loose & ~settled):
            theta, owners = guess(likelihood, box[which], count, 24, seed)[0], which.repeat(count)
            improve(runs, owners, ascend(likelihood, theta, box[owners]))
    return runs


def _pieces(wanted: Any) -> list[np.ndarray]:
    which = np.flatnonzero(wanted)
    return [which[first : first + 1000] for first in range(0, len(which), 1000)]
