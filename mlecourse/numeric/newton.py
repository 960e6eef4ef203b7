"""The one optimiser: Newton's method with safeguards, on a whole batch of searches at once."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import exprel

from .box import Box
from .likelihood import Likelihood, unpack

# How a search ends.
PEAK = 0  # a maximum
LEVEL = 1  # nothing more to gain, but no peak: a ridge, or a limit that is never reached
SPIKE = 2  # still rising when floating point gave out
UNFINISHED = 3
INVALID = 4  # the data are impossible at the start
EXCLUDED = 5  # the highest point is on an open end of the support

LONGEST_LEAP = 3.0  # one step multiplies a distance from a soft end by at most exp(3)


@dataclass
class Runs:
    """Where each search of a batch ended."""

    theta: np.ndarray
    loglik: np.ndarray
    status: np.ndarray
    cov: np.ndarray  # the inverse of the observed information
    edge: np.ndarray  # which parameters sit on an end, a wall, a kink or an integer
    flat: np.ndarray  # half the width of a flat top in each parameter; NaN if flat but unmeasured
    start: np.ndarray
    roundness: np.ndarray  # near 0 for a peak that is almost a ridge: the least scaled eigenvalue

    def __getitem__(self, which: Any) -> "Runs":
        return Runs(*(getattr(self, name)[which] for name in _FIELDS))

    def __setitem__(self, which: Any, other: "Runs") -> None:
        for name in _FIELDS:
            getattr(self, name)[which] = getattr(other, name)

    def __add__(self, other: "Runs") -> "Runs":
        return Runs.joined([self, other])

    @staticmethod
    def joined(parts: list["Runs"]) -> "Runs":
        return Runs(*(np.concatenate([getattr(part, name) for part in parts]) for name in _FIELDS))


_FIELDS = [field.name for field in fields(Runs)]


def nearness(theta: np.ndarray, soft: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 / (distance from the lower soft end), and the same for the upper. 0 where there is none."""
    return 1 / (theta - soft[:, 0]), 1 / (soft[:, 1] - theta)


def move(theta: np.ndarray, step: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Take a step along a path that is straight in log θ (or logit θ), so it never leaves the range."""
    bent = step * exprel(step * (below + above))
    return theta + bent / (1 + above * bent)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A writable view of each matrix's diagonal."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]


def eigen(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, rising, and eigenvectors. Many 2 by 2 matrices go faster by formula."""
    if matrices.shape[1] != 2 or len(matrices) < 30:
        return np.linalg.eigh(matrices)
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    angle, radius = np.arctan2(2 * b, a - c) / 2, np.sqrt((a - c) ** 2 / 4 + b * b)
    cos, sin = np.cos(angle), np.sin(angle)
    values = np.stack([(a + c) / 2 - radius, (a + c) / 2 + radius], axis=1)
    return values, np.stack([-sin, cos, cos, sin], axis=1).reshape(-1, 2, 2)


def climb(
    likelihood: Likelihood,
    start: np.ndarray,
    box: Box,
    steps: int = 100,
    tolerance: float = 1e-4,
    epsilon: float = 0,
    trail: list[Any] | None = None,
) -> Runs:
    """Climb from each start. A step that fails to gain is damped (Levenberg-Marquardt) and retried.

    A vanishing score is not enough for a peak: it vanishes on the way to infinity too. There the
    curvature keeps changing, so a search ends only when its variances have settled to `tolerance`.
    """
    (count, p), basis = start.shape, likelihood.basis
    inner, soft, rows, index = box.inner, box.soft, box.rows, np.arange(count)
    hard, bounded = (box.ends != soft).any(), np.isfinite(soft).any()
    theta = np.minimum(np.maximum(start, inner[:, 0]), inner[:, 1])
    state = likelihood.derivatives(theta, rows, epsilon)
    runs = Runs(
        theta.copy(), np.full(count, -np.inf), np.full(count, INVALID), np.zeros((count, p, p)),
        np.zeros((count, p), bool), np.zeros((count, p)), start.copy(), np.zeros(count),
    )  # fmt: skip
    damping, calm, before = np.zeros(count), np.zeros(count), np.zeros((count, p))
    live, pinned = np.abs(state[:, 0]) < 1e90, np.zeros((count, p), bool)
    for left in range(steps, -1, -1):
        if not live.all():
            if not live.any():
                break
            index, theta, state, inner, soft, rows, damping, calm, before, pinned = (
                a[live]
                for a in (index, theta, state, inner, soft, rows, damping, calm, before, pinned)
            )
        loglik, score, hessian = unpack(state)
        if trail is not None:
            trail.append([*theta[0], loglik[0]])
        below, above = nearness(theta, soft)
        curvature = np.negative(hessian, order="C")
        if bounded:  # the chain rule for the curved path, with a floor where that path is straight
            reach = below + above
            bend = diagonal(curvature)
            bend -= score * (below - above)
            floor = np.abs(score) * reach / LONGEST_LEAP
            np.copyto(bend, floor, where=np.abs(bend) < floor)
        if hard:  # a parameter that pushes against an end stays there
            pinned = (theta <= inner[:, 0]) & ~(score > 0) | (theta >= inner[:, 1]) & ~(score < 0)
            score = np.where(pinned, 0, score)
            curvature[pinned[:, None] | pinned[:, :, None]] = 0
            diagonal(curvature)[pinned] = 1

        # With a unit diagonal, the units of the data no longer matter.
        unit = 1 / np.sqrt(np.abs(diagonal(curvature)) + 1e-200)
        curvature *= unit[:, None] * unit[:, :, None]
        broken = ~np.isfinite(curvature.sum(axis=(1, 2)) + score.sum(axis=1))
        curvature[broken] = 0
        values, axes = eigen(curvature)
        axes *= unit[:, :, None]
        slopes, sizes = (score[:, None] @ axes)[:, 0], np.abs(values) + 1e-15
        lengths = slopes / (sizes + damping[:, None])  # |eigenvalue| makes every step go uphill
        if hard:
            axes[pinned] = 0
        if basis is not None:
            axes = basis @ axes
        step, gain = (axes @ lengths[:, :, None])[:, :, 0], np.vecdot(slopes, lengths)
        variance = ((axes * axes) @ (1 / sizes)[:, :, None])[:, :, 0]
        near = (values[:, 0] > 1e-13) & (gain < 0.01) & (damping == 0)
        peak = near & (np.abs(variance - before) <= tolerance * variance).all(axis=1)
        if bounded:
            leap = np.abs(step * reach).max(axis=1)
            peak &= leap < 10 * tolerance
            step /= np.maximum(leap / LONGEST_LEAP, 1)[:, None]
        trial = move(theta, step, below, above) if bounded else theta + step
        trial = np.minimum(np.maximum(trial, inner[:, 0]), inner[:, 1])

        calm = (calm + 1) * (gain < 1e-7)
        lost = variance < (1e-28 if left else 1e-25) * theta * theta + 1e-150
        lost |= np.abs(theta) > 1e75
        lost = (lost & ~pinned).any(axis=1) & (peak | (calm > 0) | (left < steps - 8))
        done = peak | (calm > 6) | broken | lost | (left == 0)
        if done.any():
            which, peak = index[done], peak & ~lost
            runs.theta[which] = np.where(peak[:, None], trial, theta)[done]
            runs.loglik[which] = np.where(peak, loglik + gain / 2, loglik)[done]
            status = np.where(lost, SPIKE, np.where(calm > 0, LEVEL, UNFINISHED))
            runs.status[which] = np.where(peak, PEAK, status)[done]
            runs.cov[which] = ((axes / sizes[:, None]) @ axes.mT)[done]
            runs.edge[which], runs.roundness[which] = pinned[done], values[done, 0]
            if done.all():
                break
        live = ~done
        if done.any():
            found = state.copy()
            found[live] = likelihood.derivatives(trial[live], rows[live], epsilon)
        else:
            found = likelihood.derivatives(trial, rows, epsilon)
        # Near a peak the gain can be below the rounding error of the log-likelihood itself.
        better = (found[:, 0] >= loglik - 1e-4 * near) & (found[:, 0] < 1e90)
        before = variance * (better & (damping == 0))[:, None]
        if better.all():
            theta, state = trial, found
            damping = damping / 8 * (damping > sizes.min(axis=1) / 30)
        else:
            theta = np.where(better[:, None], trial, theta)
            state = np.where(better[:, None], found, state)
            more = damping + 2 * gain / (np.vecdot(lengths, lengths) + 1e-300)
            damping = np.where(better, damping / 8 * (damping > sizes.min(axis=1) / 30), more)
    return runs
