"""The one optimiser: Newton's method with safeguards, on a whole batch of searches at once."""

import math
from collections.abc import Sequence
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
    def joined(parts: Sequence["Runs"]) -> "Runs":
        return Runs(*(np.concatenate([getattr(part, name) for part in parts]) for name in _FIELDS))


_FIELDS = [field.name for field in fields(Runs)]


def nearness(theta: np.ndarray, soft: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 / (distance from the lower soft end), and the same for the upper. 0 where there is none."""
    return 1 / (theta - soft[:, 0]), 1 / (soft[:, 1] - theta)


def move(theta: np.ndarray, step: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Step along a path that is straight in log θ (or logit θ), and so never leaves the range."""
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


def curved(score: np.ndarray, hessian: np.ndarray, below: Any, above: Any) -> np.ndarray:
    """Minus the Hessian, along the paths that `move` takes: the chain rule adds a term."""
    curvature = np.negative(hessian, order="C")
    diagonal(curvature)[:] -= score * (below - above)
    return curvature


def _parabola(score: np.ndarray, curvature: np.ndarray) -> tuple[Any, Any, Any]:
    """The principal curvatures, their axes, and the slope along each. NaN if they do not exist.

    The matrix is scaled to a unit diagonal first, so the units of the data do not matter.
    """
    unit = (np.abs(diagonal(curvature)) + 1e-200)[:, :, None] ** -0.5
    curvature *= unit * unit.mT
    if not math.isfinite(curvature.sum()):
        broken = ~np.isfinite(curvature).all(axis=(1, 2))
        curvature[broken], unit[broken] = 0, np.nan
    values, axes = eigen(curvature)
    axes *= unit
    return values, axes, (score[:, None] @ axes)[:, 0]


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
    (count, p), basis, rows, soft = start.shape, likelihood.basis, box.rows, box.soft
    low, high, hard = box.inner[:, 0], box.inner[:, 1], (box.ends != soft).any()
    cheap = count * (likelihood.size + 20) < 2000  # then a finished search may wait for the rest
    theta = np.minimum(np.maximum(start, low), high)
    state = likelihood.derivatives(theta, rows, epsilon)
    state[~(np.abs(state[:, 0]) < 1e90)] = np.nan
    damping, calm, before = np.zeros(count), np.zeros(count), np.zeros((count, p))
    index, pinned, finished = np.arange(count), np.zeros((count, p), bool), []
    for turn in range(steps + 1):
        loglik, score, hessian = unpack(state)
        if trail is not None:
            trail.append([*theta[0], loglik[0]])
        below, above = nearness(theta, soft)
        if hard:  # an end that is too far for this step to reach may as well be soft
            stride = 2 * np.abs(score / hessian.diagonal(0, 1, 2))
            below = np.where(stride < theta - low, 1 / (theta - low), below)
            above = np.where(stride < high - theta, 1 / (high - theta), above)
        curvature, reach = curved(score, hessian, below, above), (below + above) / LONGEST_LEAP
        bend, floor = diagonal(curvature), np.abs(score) * reach
        np.copyto(bend, floor, where=np.abs(bend) < floor)  # for a path with no curvature
        if hard:  # a parameter that pushes against an end stays there
            pinned = (theta <= low) & ~(score > 0) | (theta >= high) & ~(score < 0)
            score = np.where(pinned, 0, score)
            curvature[pinned[:, None] | pinned[:, :, None]] = 0
            bend[pinned] = 1
        values, axes, slopes = _parabola(score, curvature)
        if hard:
            axes[pinned] = 0
        axes, sizes = axes if basis is None else basis @ axes, np.abs(values) + 1e-15
        lengths = slopes / (sizes + damping[:, None])  # with |curvature|, every step goes uphill
        step, gain = np.vecdot(axes, lengths[:, None]), np.vecdot(slopes, lengths)
        leap = np.abs(step * reach).max(axis=1, keepdims=True)
        trial = move(theta, step / np.maximum(leap, 1), below, above)
        trial = np.minimum(np.maximum(trial, low), high)

        variance, calm = np.vecdot(axes, axes / sizes[:, None]), (calm + 1) * (gain < 1e-7)
        near = (values[:, 0] > 1e-13) & (gain < max(0.01, tolerance)) & (damping == 0)
        if (near.all() if cheap else near.any()) or turn % 4 == 3 or turn == steps:
            unsettled = np.maximum(np.abs(1 - before / variance), leap / 3) > tolerance
            peak = near & ~(unsettled & ~pinned).any(axis=1) & (loglik == loglik)
            lost = variance < (1e-25 if turn == steps else 1e-28) * theta * theta + 1e-150
            lost = ((lost | (np.abs(theta) > 1e75)) & ~pinned).any(axis=1)
            lost &= peak | (calm > 0) | (turn > 8)
            done = peak | lost | (calm > 6) | np.isnan(gain + loglik) | (turn == steps)
            if done.any():
                status = np.where(peak, PEAK, np.where(calm > 0, LEVEL, UNFINISHED))
                # So is a run that has all but reached a soft end, and still gains as it nears it.
                near_end = sum(nearness(theta, soft))
                squeezed = near_end > 1e7 * sum(nearness(start, soft))
                squeezed &= np.abs(score) > near_end / 15
                lost |= squeezed.any(axis=1) & ~peak & ((calm > 0) | likelihood.kernel.mixes)
                status[lost], status[np.isnan(loglik)] = SPIKE, INVALID
                height = np.where(peak, loglik + gain / 2, np.fmax(loglik, -np.inf))
                cov, end = (axes / sizes[:, None]) @ axes.mT, np.where(peak[:, None], trial, theta)
                flat = np.zeros(end.shape)
                runs = Runs(end, height, status, cov, pinned, flat, start.copy(), values[:, 0])
                if done.all():
                    finished.append((index, runs))
                    break
                finished.append((index[done], runs[done]))
                live = np.flatnonzero(~done)
                index, start, theta, trial, state, loglik, low, high, soft, rows = (
                    a[live]
                    for a in (index, start, theta, trial, state, loglik, low, high, soft, rows)
                )
                damping, calm, pinned, variance, near, sizes, gain, lengths = (
                    a[live] for a in (damping, calm, pinned, variance, near, sizes, gain, lengths)
                )

        found = likelihood.derivatives(trial, rows, epsilon)
        # Near a peak the gain can be below the rounding error of the log-likelihood itself.
        rise = found[:, 0] - loglik
        better = (rise >= -1e-4 * near) & (found[:, 0] < 1e90)
        undamped = better & (damping == 0)
        if undamped.all():
            theta, state, before = trial, found, variance
            continue
        theta, state = (
            np.where(better[:, None], trial, theta),
            np.where(better[:, None], found, state),
        )
        # Change the damping boldly after a needlessly timid step, or one that promised the absurd.
        timid = (gain < 1e-2) & (rise > 0.9 * gain)
        less = damping / np.where(timid, 1e4, 8) * (damping > sizes.min(axis=1) / 30)
        absurdity = np.maximum(gain / (np.abs(loglik) + len(likelihood.x.T)), 2)
        more = damping + absurdity * gain / (np.vecdot(lengths, lengths) + 1e-300)
        damping, before = np.where(better, less, more), variance * undamped[:, None]
    if len(finished) == 1:
        return finished[0][1]
    places, parts = zip(*finished, strict=True)
    return Runs.joined(parts)[np.argsort(np.concatenate(places))]
