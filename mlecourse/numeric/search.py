"""Looks for the highest peak: several starts, more if they disagree, and a subsample first."""

from dataclasses import replace
from typing import Any

import numpy as np

from .box import Box
from .likelihood import Likelihood
from .newton import INVALID, PEAK, SPIKE, UNFINISHED, Runs, diagonal
from .rough import ascend, best, improve, merit
from .starts import guess

_BUDGET = 3_000_000  # numbers in one step of all the starts together


def peaks(runs: Runs) -> Runs:
    """The distinct peaks among the runs of one data set, the highest first."""
    order = np.flatnonzero(runs.status == PEAK)
    order = order[np.argsort(-runs.loglik[order], kind="stable")]
    theta, reach = runs.theta[order], 0.05 * np.sqrt(np.abs(diagonal(runs.cov)[order]))
    same = np.abs(theta[:, None] - theta) <= reach + 1e-7 * np.abs(theta) * (reach == 0)
    same = (same | (runs.flat[order] != 0)).all(axis=2)
    return runs[order[~np.tril(same, -1).any(axis=1)]]


def _subsample(likelihood: Likelihood, size: int) -> Likelihood:
    """Evenly spaced order statistics, which mimic a sample far better than random draws do."""
    x, n = likelihood.x, likelihood.x.shape[-1]
    if likelihood.model.covariates or likelihood.censored is not None:
        some = likelihood.part(np.sort((np.arange(size) * 0.6180339887498949 % 1 * n).astype(int)))
    else:
        ordered = np.sort(x[:: 1 + n // (64 * size)])
        ordered = ordered[((np.arange(size) + 0.5) * len(ordered) / size).astype(int)]
        if likelihood.model.moving:
            ordered[[0, -1]] = x.min(), x.max()
        some = replace(likelihood, columns={likelihood.model.variable: ordered})
    return some


def _attempt(
    likelihood: Likelihood, starts: int, trials: int, rows: int, seed: int, **effort: Any
) -> Runs:
    """Runs from fresh starts, found on about `rows` observations and then carried to them all."""
    box, size = likelihood.box, likelihood.size
    if size > 3 * rows and likelihood.weights is None:
        some = _subsample(likelihood, rows if size < 200 * rows else size // 32)
        coarse = _attempt(
            some, starts, trials, rows, seed, tolerance=0.05, steps=effort.get("steps", 100)
        )
        found = peaks(coarse)
        if len(found.loglik) and coarse.status[merit(coarse).argmax()] == PEAK:
            theta = found.theta[found.loglik > found.loglik[0] - 10 - 0.02 * some.size][:8]
            runs = ascend(likelihood, theta, box.repeat(len(theta)), **effort)
            if (runs.status == PEAK).any():
                doubts = coarse[coarse.status != PEAK]
                doubts.loglik[:] = -np.inf
                return runs + doubts if len(doubts.loglik) else runs
        starts = int(np.clip(_BUDGET // 10 // size, 2, starts))
    if likelihood.shape.breaks:  # a scan tries every kink from each start
        starts, trials = 2 + starts // 16, trials * 4
    return ascend(
        likelihood, guess(likelihood, box, starts, trials, seed), box.repeat(starts), **effort
    )


def search(likelihood: Likelihood, start: dict[str, float] | None = None) -> Runs:
    """All the runs made for one data set. The answer is the one with the greatest merit."""
    kernel, n = likelihood.kernel, likelihood.x.shape[-1]
    p, direct = len(likelihood.model.params), len(kernel.direct)
    rows = max(96, 25 * p)
    effort = {"tolerance": 3e-3 if likelihood.size > 2000 else 1e-4}
    hard = kernel.mixes or (direct >= 3 and bool(kernel.nonlinear)) or direct >= 4
    runs = None
    if not hard:
        runs = _attempt(
            likelihood, 4 if n > 30 or kernel.reduced else 16, 32, rows, 0, steps=60, **effort
        )
    if runs is None or (runs.status != PEAK).any() or len(peaks(runs).loglik) > 1:
        more = _attempt(likelihood, 96 if hard else 32, 48, 4 * rows, 1, **effort)
        runs = more if runs is None else runs + more
    if start is not None:
        theta = best(runs, len(runs.loglik)).start[0]
        theta = np.array(
            [[start.get(name, v) for name, v in zip(likelihood.model.params, theta, strict=True)]]
        )
        runs = ascend(likelihood, theta, likelihood.box, steps=300, **effort) + runs
    leaders = np.argsort(-merit(runs), kind="stable")[:4]
    slow = leaders[runs.status[leaders] == UNFINISHED]
    if len(slow) and runs.status[leaders[0]] != PEAK:  # a long, curved valley takes many steps
        steps = int(np.clip(_BUDGET * 10 // likelihood.size, 100, 2000))
        further = ascend(
            likelihood, runs.theta[slow], likelihood.box.repeat(len(slow)), steps=steps, **effort
        )
        further.start = runs.start[slow]
        runs[slow] = further
    return runs


def search_each(likelihood: Likelihood, box: Box, start: np.ndarray, starts: int = 0) -> Runs:
    """One run for each search of a batch: from its start, and from guesses wherever that fails.

    Where several modes are to be expected, `starts` more guesses are tried for every search.
    """
    runs = ascend(likelihood, start, box, tolerance=1e-3 if len(box) > 100 else 1e-4)
    for seed, count in enumerate((starts or 3, 24)):
        failed = (
            runs.status != PEAK if seed == 0 else np.isin(runs.status, (INVALID, UNFINISHED, SPIKE))
        )
        failed &= (box.low < box.high).any(axis=1)
        which = np.flatnonzero(failed | (starts > 0 and seed == 0))
        for first in range(0, len(which), 500):
            some = which[first : first + 500]
            theta = guess(likelihood, box[some], count, 4 if starts and seed == 0 else 24, seed)
            improve(runs, some, best(ascend(likelihood, theta, box[some].repeat(count)), count))
    return runs
