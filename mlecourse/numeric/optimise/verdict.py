"""Second looks at runs whose verdict may be an artefact of floating point."""

import numpy as np

from ..compile.bounds import Box
from ..compile.functions import diagonal
from ..compile.likelihood import Likelihood
from .climbs import LEVEL, PEAK, SPIKE, UNFINISHED, Runs
from .newton import climb


def retry_doubtful(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """Far out on a plateau, rounding can fake a peak. A true one is found again after a push."""
    scale = np.minimum(np.abs(runs.theta[:, None] - box.soft).min(axis=1), np.abs(runs.theta) + 30)
    vagueness = diagonal(runs.cov) / (scale * scale)
    doubtful = (vagueness > 25).any(axis=1) | (runs.roundness < 1e-10)
    which = np.flatnonzero(doubtful & (runs.status == PEAK))
    if len(which):
        k, scale = vagueness[which].argmax(axis=1), np.minimum(scale, np.sqrt(diagonal(runs.cov)))
        push = runs.cov[which, k] * (0.05 * scale[which, k] / runs.cov[which, k, k])[:, None]
        again = climb(likelihood, runs.theta[which] + push, box[which], steps=20)
        moved = np.abs(again.theta - runs.theta[which])[np.arange(len(k)), k] / scale[which, k]
        runs.status[which[(again.status != PEAK) | (moved > 1e-3)]] = LEVEL


def probe_large(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """Derivatives in a huge shape parameter can be all rounding error, so ask the heights too."""
    if not (large := np.abs(runs.theta) > 1e5).any():
        return
    large &= np.isfinite(box.ends).any(axis=1) & ~runs.edge
    large &= diagonal(runs.cov) > (1e-3 * runs.theta) ** 2  # a large mean is known far better
    which, k = np.nonzero(large & (runs.status == PEAK)[:, None])
    if len(which):
        theta = runs.theta[which, None].repeat(4, axis=1)
        variance, size = runs.cov[which, k, k], np.abs(runs.theta[which, k])
        share = np.minimum(0.1, 0.02 * size / np.sqrt(variance))  # of a standard error
        push = runs.cov[which, k] * (share / np.sqrt(variance))[:, None]
        theta += push[:, None] * [[0], [-1], [1], [0]]
        theta[:, 3] *= 1 - 1e-14
        heights = likelihood.value(theta.reshape(-1, theta.shape[2]), box.rows[which].repeat(4))
        drops = heights[::4, None] - heights.reshape(-1, 4)[:, 1:]
        wrong = drops[:, :2].min(axis=1) < 0.2 * share**2 - 1e-5
        wrong |= (np.abs(drops[:, 2]) > 0.05) & np.isfinite(drops[:, 2])
        runs.status[which[wrong]] = LEVEL


def discount_noise(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """Where huge terms cancel, a height is mostly rounding error, and must not beat a true peak."""
    which = np.flatnonzero(np.isin(runs.status, (LEVEL, UNFINISHED)))
    nearby = runs.theta[which, None] * (1 + 1e-15 * np.linspace(-5, 6, 12)[:, None])
    heights = likelihood.value(nearby.reshape(-1, nearby.shape[2]), box.rows[which].repeat(12))
    noise = np.abs(heights.reshape(-1, 12) - runs.loglik[which, None])
    runs.loglik[which] -= 10 * np.where(np.isfinite(noise), noise, 0).max(axis=1)


def recheck_spikes(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """From a spike, the least retreat loses height. From a finite limit it loses none."""
    near = np.abs(runs.theta[:, None] - box.soft) < 1e-6 * np.abs(runs.start[:, None] - box.soft)
    which = np.flatnonzero((runs.status == SPIKE) & near.any(axis=(1, 2)))
    gaps = np.where(near, runs.theta[:, None] - box.soft, 0).sum(axis=1)[which]
    heights = likelihood.value(runs.theta[which] + 100 * gaps, box.rows[which])
    runs.status[which[np.abs(heights - runs.loglik[which]) < 0.01]] = LEVEL
