"""Where searches end, and which end is the best."""

from dataclasses import dataclass

import numpy as np

from ..compile.bounds import Batch

# How a search ends.
PEAK = 0  # a maximum
LEVEL = 1  # nothing more to gain, but no peak: a ridge, or a limit that is never reached
SPIKE = 2  # still rising when floating point gave out
UNFINISHED = 3
INVALID = 4  # the data are impossible at the start
EXCLUDED = 5  # the highest point is on an open end of the support


@dataclass
class Runs(Batch):
    """Where each search of a batch ended."""

    theta: np.ndarray
    loglik: np.ndarray
    status: np.ndarray
    cov: np.ndarray  # the inverse of the observed information
    edge: np.ndarray  # which parameters sit on an end, a wall, a kink or an integer
    flat: np.ndarray  # half the width of a flat top in each parameter; NaN if flat but unmeasured
    start: np.ndarray
    roundness: np.ndarray  # near 0 for a peak that is almost a ridge: the least scaled eigenvalue


def merit(runs: Runs) -> np.ndarray:
    """The order of preference: by height, but a spike only if there is nothing else."""
    handicap = np.where(runs.status == PEAK, 0, 1e-6 + 1e-12 * np.abs(runs.loglik))
    return np.where(runs.status == SPIKE, -1e200, runs.loglik - handicap)


def best(runs: Runs, each: int = 0) -> Runs:
    """The best run, or the best of each group of `each` runs."""
    if (each := each or len(runs)) == 1:
        return runs
    first = np.arange(0, len(runs), each)
    return runs[first + merit(runs).reshape(-1, each).argmax(axis=1)]


def improve(runs: Runs, which: np.ndarray, others: Runs) -> None:
    """Replace each run in `which` by the best of its challengers, if that is better."""
    order = np.argsort(-merit(others), kind="stable")
    order = order[np.unique(which[order], return_index=True)[1]]
    order = order[merit(others)[order] > merit(runs)[which[order]]]
    runs[which[order]] = others[order]


def peaks(runs: Runs, closer: float = 0.05) -> Runs:
    """The distinct peaks among the runs of one data set, the highest first.

    Two are the same if they are `closer` than so many standard errors.
    """
    if len(runs) == 1 and runs.status[0] == PEAK:
        return runs
    found, left = [], np.flatnonzero(runs.status == PEAK)
    while len(left):
        found.append(top := left[runs.loglik[left].argmax()])
        se, theta = np.sqrt(runs.cov[top].diagonal()), runs.theta[top]
        radius = np.where(runs.edge[top], 1e-7 * np.abs(theta), closer * se)
        apart = (np.abs(runs.theta[left] - theta) > radius) & (runs.flat[top] == 0)
        left = left[apart.any(axis=1)]
    return runs[np.array(found, dtype=int)]
