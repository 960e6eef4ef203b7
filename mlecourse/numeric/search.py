"""Looks for the highest peak: several starts, more if they disagree, and a subsample first."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..compute import compute
from .box import Box
from .likelihood import Likelihood
from .newton import INVALID, PEAK, SPIKE, UNFINISHED, Runs
from .rough import ascend, best, improve, merit
from .starts import guess

_ROUGH = 1.0  # a tolerance that any point within a standard error of a peak meets
_BUDGET = 3_000_000  # numbers in one step of all the starts together


def peaks(runs: Runs, closer: float = 0.05) -> Runs:
    """The distinct peaks among the runs of one data set, the highest first.

    Two are the same if they are `closer` than so many standard errors.
    """
    found, left = [], np.flatnonzero(runs.status == PEAK)
    while len(left):
        found.append(top := left[runs.loglik[left].argmax()])
        se, theta = np.sqrt(runs.cov[top].diagonal()), runs.theta[top]
        radius = np.where(runs.edge[top], 1e-7 * np.abs(theta), closer * se)
        left = left[
            ((np.abs(runs.theta[left] - theta) > radius) & (runs.flat[top] == 0)).any(axis=1)
        ]
    return runs[np.array(found, dtype=int)]


def _subsample(likelihood: Likelihood, size: int) -> Likelihood:
    """Evenly spaced order statistics, which mimic a sample far better than random draws do."""
    x, n = likelihood.x, likelihood.x.shape[-1]
    if likelihood.model.covariates or likelihood.censored is not None:
        some = likelihood.part(np.sort((np.arange(size) * 0.6180339887498949 % 1 * n).astype(int)))
    else:
        ordered = np.sort(x[:: 1 + n // max(8 * size, 20_000)])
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
        some = _subsample(likelihood, rows if size < 400 * rows else size // 32)
        rough = effort | {"tolerance": 0.05 if seed else _ROUGH}
        coarse = _attempt(some, starts, trials, rows, seed, **rough)
        found = peaks(coarse, 0.5)
        if len(found.loglik) and coarse.status[merit(coarse).argmax()] == PEAK:
            theta = found.theta[found.loglik > found.loglik[0] - 10 - 0.02 * some.size][:8]
            runs = ascend(likelihood, theta, box.repeat(len(theta)), **effort)
            if (runs.status == PEAK).any():
                doubts, coarse.loglik[:] = coarse.status != PEAK, -np.inf
                return runs + coarse[doubts] if doubts.any() else runs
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
    rows = max(96, 25 * p) + 300 * bool(kernel.predictors)
    effort = {"tolerance": float(np.interp(likelihood.size, [1e3, 1e4, 1e6], [1e-4, 4e-3, 2e-2]))}
    hard = kernel.mixes or (direct >= 3 and bool(kernel.nonlinear)) or direct >= 4
    runs = None
    if not hard:
        runs = _attempt(
            likelihood, 4 if n > 30 or kernel.reduced else 16, 32, rows, 0, steps=60, **effort
        )
        agreed = len(runs.loglik) == 1 or len(peaks(runs).loglik) == 1
        if agreed and (runs.status == PEAK).all() and start is None:
            return runs
    if runs is None or not agreed or (runs.status != PEAK).any():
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
    if kernel.mixes and not likelihood.model.support.integer:
        _pass_over_needles(likelihood, runs)
    return runs


def _pass_over_needles(likelihood: Likelihood, runs: Runs) -> None:
    """Count as a spike any peak that gains a little by a needle of density on a few close values.

    Every sample has some values that are close by chance. These are the spurious maximisers of
    McLachlan and Peel (2000, section 3.10). A needle that gains a lot is a real cluster, and stays.
    """
    model, x, found = likelihood.model, likelihood.x, peaks(runs)
    if len(found.loglik) < 2:
        return
    shifts = np.array([[0], [-0.05], [0.05]]) * np.subtract(*np.quantile(x, [0.75, 0.25]))
    for theta, loglik in zip(found.theta, found.loglik, strict=True):
        at = {**model.known, **likelihood.columns, **dict(zip(model.params, theta, strict=True))}
        here, left, right = compute(model.logpdf, at | {model.variable: x + shifts})
        if loglik < found.loglik[0] - 12:
            return
        if not 0 < np.sum(here > np.maximum(left, right) + 0.5) <= 5:
            runs.status[(runs.status == PEAK) & (runs.loglik > loglik + 1e-6)] = SPIKE
            return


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
            theta = guess(likelihood, box[some], count, 10 if starts and seed == 0 else 24, seed)
            improve(runs, some, best(ascend(likelihood, theta, box[some].repeat(count)), count))
    return runs
