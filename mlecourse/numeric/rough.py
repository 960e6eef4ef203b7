"""Carries the optimiser across what is not smooth: edges, walls, kinks and integers."""

from dataclasses import replace

import numpy as np

from .blocks import pick
from .box import OPEN, SOFT, WALL, Box
from .doubts import discount_noise, probe_large, recheck_spikes, retry_doubtful
from .likelihood import Likelihood
from .newton import EXCLUDED, INVALID, LEVEL, PEAK, SPIKE, UNFINISHED, Runs, climb, diagonal
from .starts import guess

Effort = tuple[int, float]  # the steps and the tolerance of `climb`

TIE = 1e-9  # log-likelihoods this close, relative to their size, are equal


def ties(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.abs(a - b) <= TIE + 1e-14 * np.abs(a)


def merit(runs: Runs) -> np.ndarray:
    """The order of preference: by height, but a spike only if there is nothing else."""
    handicap = np.where(runs.status == PEAK, 0, 1e-6 + 1e-12 * np.abs(runs.loglik))
    return np.where(runs.status == SPIKE, -1e200, runs.loglik - handicap)


def best(runs: Runs, each: int) -> Runs:
    """The best of each group of `each` runs."""
    first = each * np.arange(len(runs.loglik) // each)
    return runs[first + merit(runs).reshape(-1, each).argmax(axis=1)]


def improve(runs: Runs, which: np.ndarray, others: Runs) -> None:
    """Replace each run in `which` by the best of its challengers, if that is better."""
    order = np.argsort(-merit(others), kind="stable")
    order = order[np.unique(which[order], return_index=True)[1]]
    order = order[merit(others)[order] > merit(runs)[which[order]]]
    runs[which[order]] = others[order]


def ascend(
    likelihood: Likelihood, start: np.ndarray, box: Box, tolerance: float = 1e-4, steps: int = 100
) -> Runs:
    """A local maximum from each start, whatever the shape of the likelihood."""
    ranges = enumerate(likelihood.model.params.values())
    integers = [k for k, r in ranges if r.integer and (box.low < box.high)[:, k].any()]
    return _rough(likelihood, start, box, integers, (steps, tolerance))


def _rough(
    likelihood: Likelihood, start: np.ndarray, box: Box, integers: list[int], effort: Effort
) -> Runs:
    shape = likelihood.shape
    if integers:
        return _integer(likelihood, start, box, integers, effort)
    if shape.breaks and (box.low < box.high)[:, shape.bent[0]].any():
        return _scan(likelihood, start, box, effort)
    return _smooth(likelihood, start, box, effort)


def _integer(
    likelihood: Likelihood, start: np.ndarray, box: Box, integers: list[int], effort: Effort
) -> Runs:
    """Let a parameter be any real number, then try the integers on either side of its best."""
    k, *others = integers
    box = box.between(k, np.ceil(box.low[:, k]), np.floor(box.high[:, k]))
    if (count := np.max(box.high[:, k] - box.low[:, k]) + 1) <= 20:  # few enough to try them all
        count = max(int(count), 1)
        each = box.repeat(count).holding(k, (box.low[:, k, None] + np.arange(count)).ravel())
        runs = _rough(likelihood, start.repeat(count, axis=0), each, others, effort)
        top = best(runs, count)
        rivals = ties(runs.loglik, top.loglik.repeat(count)) & (
            each.low[:, k] != top.theta[:, k].repeat(count)
        )
        top.flat[rivals.reshape(-1, count).any(axis=1), k] = np.nan
        return top
    relaxed = _rough(likelihood, start, box, [], effort)
    found = np.flatnonzero(np.isin(relaxed.status, (PEAK, EXCLUDED)))
    if len(found):
        near = (np.floor(relaxed.theta[found, k, None]) + [0, 1]).ravel()
        theta, pairs = relaxed.theta[found].repeat(2, axis=0), box[found].repeat(2)
        runs = _rough(likelihood, theta, pairs.holding(k, near), others, effort)
        theta[:, k] = near
        runs.loglik[~pairs.contains(theta)[:, k]] = -np.inf
        tied = ties(runs.loglik[::2], runs.loglik[1::2]) & (
            runs.theta[::2, k] < runs.theta[1::2, k]
        )
        runs.flat[:, k] = np.where(tied, np.nan, 0).repeat(2)
        runs.loglik[1::2][tied] = -np.inf
        runs.start[:] = start[found].repeat(2, axis=0)
        relaxed[found] = best(runs, 2)
    return relaxed


def _smooth(likelihood: Likelihood, start: np.ndarray, box: Box, effort: Effort) -> Runs:
    if likelihood.shape.corner:
        return _rounded(likelihood, start, box)
    runs = climb(likelihood, start, box, *effort)
    if effort[1] < 1:
        retry_doubtful(likelihood, runs, box)
        probe_large(likelihood, runs, box)
    if likelihood.shape.walls or likelihood.shape.bent:
        _flat_tops(likelihood, runs, box, effort)
    if (runs.status != PEAK).any():
        recheck_spikes(likelihood, runs, box)
        discount_noise(likelihood, runs, box)
        _reach_closed_ends(likelihood, runs, box, effort)
        stuck = np.flatnonzero((runs.status != PEAK) & (runs.status != INVALID))
        if likelihood.shape.oblique and len(stuck):
            walled = _rounded(likelihood, runs.start[stuck], box[stuck])
            found = np.isin(walled.status, (PEAK, EXCLUDED))
            found &= (walled.loglik > runs.loglik[stuck] - 1e-4) | (runs.status[stuck] == SPIKE)
            found |= walled.loglik > runs.loglik[stuck] + 1e-3
            runs[stuck[found]] = walled[found]
            # A run that presses on the end of the support, with no maximum there, is on a spike.
            now, before = (likelihood.slack(at, box.rows) for at in (runs.theta, runs.start))
            ends = [wall.slack.has(likelihood.model.x) for wall in likelihood.shape.oblique]
            pressing = ((now < 1e-4 * before) & ends).any(axis=1)
            runs.status[pressing & np.isin(runs.status, (LEVEL, UNFINISHED))] = SPIKE
    if runs.edge.any():
        _land(likelihood, runs, box)
    return runs


def _land(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """Put pinned parameters exactly on their ends: the optimiser keeps a hair inside."""
    which = np.flatnonzero((runs.edge & (box.low < box.high)).any(axis=1))
    theta, box = runs.theta[which], box[which]
    on = runs.edge[which, None] & (theta[:, None] == box.inner)
    exact = np.where(on[:, 0], box.low, np.where(on[:, 1], box.high, theta))
    loglik = likelihood.value(exact, box.rows, edges=True)
    same = np.abs(loglik - runs.loglik[which]) < 1e-4  # if not, the likelihood jumps here
    runs.theta[which[same]], runs.loglik[which[same]] = exact[same], loglik[same]
    peak = runs.status[which] == PEAK
    runs.status[which[peak & (on & (box.kinds & OPEN > 0)).any(axis=(1, 2))]] = EXCLUDED
    walled = (on & (box.kinds & WALL > 0)).any(axis=(1, 2))  # there, a hair hides only a spike
    steep = walled & (loglik > runs.loglik[which] + 0.01 * likelihood.x.shape[-1])
    runs.status[which[steep | (loglik == np.inf)]] = SPIKE
    # If even that hair mattered, the other parameters must be fitted afresh.
    again = (
        np.isfinite(loglik) & (loglik > runs.loglik[which] + 1e-4) & (runs.status[which] != SPIKE)
    )
    if again.any():
        which, ends = which[again], np.where(on.any(axis=1)[:, None], exact[:, None], box.ends)
        held = replace(box, ends=ends, kinds=box.kinds * ~on.any(axis=1)[:, None])[again]
        found = climb(likelihood, exact[again], held)
        status = np.where(found.status == PEAK, runs.status[which], found.status)
        runs[which] = replace(found, status=status, start=runs.start[which])


def _flat_tops(likelihood: Likelihood, runs: Runs, box: Box, effort: Effort) -> None:
    """Where the data leave a parameter a short range, and all of it is as good, take the middle."""
    short = np.isfinite(box.ends).all(axis=1) & (box.low < box.high)
    short &= (box.kinds & WALL > 0).any(axis=1) | np.isin(
        range(short.shape[1]), likelihood.shape.bent
    )
    for k in np.flatnonzero(short.any(axis=0)).tolist():
        which = np.flatnonzero(short[:, k] & ((runs.status == LEVEL) | runs.edge[:, k]))
        low, high = box.low[which, k], box.high[which, k]
        probes = runs.theta[which].repeat(2, axis=0)
        probes[:, k] = (low[:, None] + (high - low)[:, None] * [0.01, 0.99]).ravel()
        ends = likelihood.value(probes, box.rows[which].repeat(2))
        flat = ties(ends, runs.loglik[which].repeat(2)).reshape(-1, 2).all(axis=1)
        if flat.any():
            which, middle = which[flat], box[which[flat]].holding(k, (low + high)[flat] / 2)
            runs[which] = _smooth(likelihood, runs.theta[which], middle, effort)
            runs.flat[which, k] = (high - low)[flat] / 2


def _reach_closed_ends(likelihood: Likelihood, runs: Runs, box: Box, effort: Effort) -> None:
    """Try the end itself, where a run levelled off on its way to a soft end that is allowed."""
    distance = np.abs(runs.theta[:, None] - box.ends)
    close = distance < 1e-4 * np.abs(runs.start[:, None] - box.ends)
    close &= (box.kinds & (SOFT | OPEN) == SOFT) & (runs.status == LEVEL)[:, None, None]
    for side, k in np.argwhere(close.any(axis=0)).tolist():
        which = np.flatnonzero(close[:, side, k])
        held = box[which].holding(k, box.ends[which, side, k])
        improve(runs, which, _smooth(likelihood, runs.theta[which], held, effort))


def _rounded(likelihood: Likelihood, start: np.ndarray, box: Box) -> Runs:
    """Round off corners and walls by ε, and follow the peak as ε falls (an interior-point method).

    The peak moves in proportion to ε, so the last two stages extrapolate to ε = 0.
    """
    rounded, rows = replace(likelihood, rounded=True), box.rows
    if (on_wall := rounded.value(start, rows) == -np.inf).any():
        start = np.where(on_wall[:, None], guess(rounded, box, 1, 64), start)
    stages = [climb(rounded, start, box, epsilon=0.1, tolerance=0.01)]
    runs = earlier = stages[0]
    for epsilon in 10.0 ** -np.arange(2, 8):
        ahead = runs.theta + (runs.theta - earlier.theta) / 10
        usable = box.contains(ahead).all(axis=1) & (likelihood.value(ahead, rows) > -np.inf)
        ahead = np.where(usable[:, None], ahead, runs.theta)
        stages.append(climb(rounded, ahead, box, epsilon=epsilon, tolerance=1e-3, steps=60))
        earlier, runs = stages[-2:]
    change, slack = runs.theta - earlier.theta, likelihood.slack(runs.theta, rows)
    unit = 10.0 ** np.floor(np.log10(np.abs(change) + 1e-300) - 4)
    tidy = np.where(
        np.abs(change) > 1e-11 * np.abs(runs.theta),
        np.round((runs.theta + change / 9) / unit) / (1 / unit),
        runs.theta + change / 9,
    )
    waiting = np.ones(len(box), bool)
    # Rounding can put the limit just outside a wall, so be ready to stop a little short of it.
    for limit in [tidy, *(runs.theta + change * (1 - 10.0**-k) / 9 for k in range(6, 1, -1))]:
        limit = np.clip(limit, box.low, box.high)
        usable = waiting & (likelihood.value(limit, rows, edges=True) > -np.inf)
        runs.theta[usable], waiting[usable] = limit[usable], False
    runs.loglik, runs.start = likelihood.value(runs.theta, rows, edges=True), start.copy()
    runs.flat[diagonal(runs.cov) > 30 * diagonal(stages[2].cov)] = np.nan
    runs.edge[:, list(likelihood.shape.bent if likelihood.shape.corner else ())] = True

    # On the way to a soft end, or up a spike, the stages never settle.
    heights = [likelihood.value(stage.theta, rows) for stage in stages[-3:-1]]
    gaps = [np.abs(stage.theta[:, None] - box.soft) for stage in (earlier, runs)]
    drifts = (gaps[1] < gaps[0] / 2).any(axis=(1, 2))
    drifts |= (np.abs(runs.theta) > 2 * np.abs(earlier.theta) + 1e-3 * np.abs(start)).any(axis=1)
    settled = (runs.status == PEAK) | (runs.status == LEVEL) & (stages[1].status == PEAK)
    runs.status[settled] = np.where(drifts, LEVEL, PEAK)[settled]
    runs.status[settled & (heights[1] - heights[0] > 0.01 + 1e-5 * likelihood.x.shape[-1])] = SPIKE
    runs.status[np.any([stage.status == SPIKE for stage in stages[:3]], axis=0)] = SPIKE
    touches = (slack < 0.3 * likelihood.slack(earlier.theta, rows)).T
    for wall, touching in zip(likelihood.shape.oblique, touches, strict=True):
        runs.edge |= touching[:, None] & [wall.slack.has(s) for s in likelihood.model.theta]
        runs.status[touching & (runs.status == PEAK) & (not wall.closed)] = EXCLUDED
    runs.status[runs.loglik == -np.inf] = INVALID
    return runs


def _scan(likelihood: Likelihood, start: np.ndarray, box: Box, effort: Effort) -> Runs:
    """Hold a parameter at each of its kinks, coarse to fine, then free it beside the best ones."""
    (k,), count = likelihood.shape.bent, len(box)
    values = {name: pick(column, box.rows) for name, column in likelihood.columns.items()}
    roots = [line.root({**likelihood.model.known, **values})[0] for line in likelihood.shape.breaks]
    kinks = np.concatenate([np.atleast_2d(root) for root in np.broadcast_arrays(*roots)], axis=1)
    kinks = np.where(np.isfinite(kinks), kinks, np.nan)
    kinks = np.unique(kinks)[None] if len(kinks) == 1 else np.sort(kinks, axis=1)
    kinks = kinks[:, np.isfinite(kinks).any(axis=0)]
    kinks = np.broadcast_to(kinks, (count, kinks.shape[1]))
    width = int(np.clip(2e6 // (count * likelihood.size), 7, 1000))
    each, first, span, theta = (
        np.arange(count)[:, None],
        np.zeros((count, 1)),
        kinks.shape[1],
        start,
    )
    while True:
        size = min(width, span)
        places = np.minimum(
            first + np.linspace(0, span - 1, size).round(), kinks.shape[1] - 1
        ).astype(int)
        at = np.clip(kinks[each, places], box.low[:, k, None], box.high[:, k, None])
        runs = _smooth(
            likelihood, theta.repeat(size, axis=0), box.repeat(size).holding(k, at.ravel()), effort
        )
        runs.loglik[~box.repeat(size).contains(runs.theta)[:, k]] = -np.inf
        ranks = np.argsort(-merit(runs).reshape(count, size), axis=1, kind="stable")
        if span <= width:
            break
        span = 2 * int(np.ceil((span - 1) / (size - 1))) + 1
        first = np.maximum(places[each, ranks[:, :1]] - span // 2, 0)
        theta = best(runs, size).theta

    tops = ranks[:, : max(1, width // 30)]
    on_kinks = runs[(tops + size * each).ravel()]
    at, sides = on_kinks.theta[:, k].reshape(count, -1), []
    for sign in (-1, 1):  # the next kink on each side, of each of the best kinks
        beyond = [
            np.where(sign * kinks > sign * a[:, None], sign * kinks, np.inf).min(1) for a in at.T
        ]
        sides.append(np.sort([at.ravel(), sign * np.array(beyond).T.ravel()], axis=0))
    cells = box.repeat(2 * tops.shape[1]).between(k, *np.stack(sides, axis=2).reshape(2, -1))
    theta = on_kinks.theta.repeat(2, axis=0)
    middle = cells.ends[:, :, k].mean(axis=1)
    theta[:, k] = np.where(np.isfinite(middle), middle, theta[:, k])
    between = _smooth(likelihood, theta, cells, effort)
    between.loglik[~box.repeat(2 * tops.shape[1]).contains(between.theta)[:, k]] = -np.inf
    between.loglik += TIE * (between.flat[:, k] > 0)  # so that a flat top is reported as one
    found = best(between, 2 * tops.shape[1])
    found.loglik -= TIE * (found.flat[:, k] > 0)
    on_kink = best(on_kinks, tops.shape[1])
    higher = ~ties(on_kink.loglik, found.loglik) | (found.status != PEAK)
    improve(found, np.flatnonzero(higher), on_kink[higher])
    found.start = start.copy()
    return found
