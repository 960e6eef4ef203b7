"""Carries the optimiser across what is not smooth: edges, walls, kinks and integers."""

from dataclasses import replace

import numpy as np

from ..compile.blocks import pick
from ..compile.bounds import OPEN, SOFT, WALL, Box
from ..compile.likelihood import Likelihood
from .barrier import climb_rounded
from .climbs import EXCLUDED, INVALID, LEVEL, PEAK, SPIKE, UNFINISHED, Runs, best, improve, merit
from .newton import climb
from .verdict import discount_noise, probe_large, recheck_spikes, retry_doubtful

Effort = tuple[float, int]  # the tolerance and the steps of `climb`

TIE = 1e-9  # log-likelihoods this close, relative to their size, are equal


def ties(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.abs(a - b) <= TIE + 1e-14 * np.abs(a)


def ascend(
    likelihood: Likelihood, start: np.ndarray, box: Box, tolerance: float = 1e-4, steps: int = 100
) -> Runs:
    """A local maximum from each start, whatever the shape of the likelihood."""
    for k, allowed in enumerate(likelihood.model.params.values()):
        if allowed.integer and (box.low < box.high)[:, k].any():
            box = box.between(k, np.ceil(box.low[:, k]), np.floor(box.high[:, k]))
            few = np.max(box.high[:, k] - box.low[:, k]) < 20
            method = _every_integer if few else _nearest_integers
            return method(likelihood, start, box, k, (tolerance, steps))
    return _real(likelihood, start, box, (tolerance, steps))


def _every_integer(
    likelihood: Likelihood, start: np.ndarray, box: Box, k: int, effort: Effort
) -> Runs:
    count = max(int(np.max(box.high[:, k] - box.low[:, k])) + 1, 1)
    each = box.repeat(count).holding(k, (box.low[:, k, None] + np.arange(count)).ravel())
    runs = ascend(likelihood, start.repeat(count, axis=0), each, *effort)
    top = best(runs, count)
    others = each.low[:, k] != top.theta[:, k].repeat(count)
    rivals = others & ties(runs.loglik, top.loglik.repeat(count))
    top.flat[rivals.reshape(-1, count).any(axis=1), k] = np.nan
    return top


def _nearest_integers(
    likelihood: Likelihood, start: np.ndarray, box: Box, k: int, effort: Effort
) -> Runs:
    """Let a parameter be any real number, then try the integers on either side of its best."""
    relaxed = _real(likelihood, start, box, effort)
    found = np.flatnonzero(np.isin(relaxed.status, (PEAK, EXCLUDED)))
    if len(found):
        theta, pairs = relaxed.theta[found].repeat(2, axis=0), box[found].repeat(2)
        theta[:, k] = np.floor(theta[:, k]) + np.arange(len(theta)) % 2
        runs = ascend(likelihood, theta, pairs.holding(k, theta[:, k]), *effort)
        runs.loglik[~pairs.contains(theta)[:, k]] = -np.inf
        down, up = runs[::2], runs[1::2]
        tied = ties(down.loglik, up.loglik) & (down.theta[:, k] < up.theta[:, k])
        runs.flat[:, k] = np.where(tied, np.nan, 0).repeat(2)
        up.loglik[tied], runs.start = -np.inf, start[found].repeat(2, axis=0)
        relaxed[found] = best(runs, 2)
    return relaxed


def _real(likelihood: Likelihood, start: np.ndarray, box: Box, effort: Effort) -> Runs:
    """Where kinks lie in one parameter, hold it at each of them, then free it beside the best."""
    shape = likelihood.shape
    if not (shape.breaks and (box.low < box.high)[:, shape.bent[0]].any()):
        return _smooth(likelihood, start, box, effort)
    kinks = _kinks(likelihood, box)
    tops = _on_kinks(likelihood, start, box, kinks, effort)
    found = _beside_kinks(likelihood, tops, box, kinks, effort)
    on_kink = best(tops, len(tops) // len(box))
    higher = ~ties(on_kink.loglik, found.loglik) | (found.status != PEAK)
    improve(found, np.flatnonzero(higher), on_kink[higher])
    return replace(found, start=start.copy())


def _smooth(likelihood: Likelihood, start: np.ndarray, box: Box, effort: Effort) -> Runs:
    """Newton's method, and then a second look at every run that is not plainly on a peak."""
    shape = likelihood.shape
    if shape.corner:
        return climb_rounded(likelihood, start, box)
    runs = climb(likelihood, start, box, *effort)
    if effort[0] < 1:  # a rough run only finds a start for a finer one
        retry_doubtful(likelihood, runs, box)
        probe_large(likelihood, runs, box)
    if shape.walls or shape.bent:
        _flat_tops(likelihood, runs, box, effort)
    if (runs.status != PEAK).any():
        recheck_spikes(likelihood, runs, box)
        discount_noise(likelihood, runs, box)
        _reach_closed_ends(likelihood, runs, box, effort)
        _follow_walls(likelihood, runs, box)
    if runs.edge.any():
        _land(likelihood, runs, box)
    return runs


def _follow_walls(likelihood: Likelihood, runs: Runs, box: Box) -> None:
    """A run that is stuck against an oblique wall can slide along it, once it is rounded off."""
    stuck = np.flatnonzero((runs.status != PEAK) & (runs.status != INVALID))
    if not (likelihood.shape.oblique and len(stuck)):
        return
    old = runs[stuck]
    new = climb_rounded(likelihood, old.start, box[stuck])
    better = np.isin(new.status, (PEAK, EXCLUDED))
    better &= (new.loglik > old.loglik - 1e-4) | (old.status == SPIKE)
    better |= new.loglik > old.loglik + 1e-3
    runs[stuck[better]] = new[better]
    # A run that presses on the end of the support, with no maximum there, is on a spike.
    now, before = (likelihood.slack(at, box.rows) for at in (runs.theta, runs.start))
    ends = [wall.slack.has(likelihood.model.x) for wall in likelihood.shape.oblique]
    pressing = ((now < 1e-4 * before) & ends).any(axis=1)
    runs.status[pressing & np.isin(runs.status, (LEVEL, UNFINISHED))] = SPIKE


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
    steep = walled & (loglik > runs.loglik[which] + 0.01 * likelihood.n)
    runs.status[which[steep | (loglik == np.inf)]] = SPIKE
    # If even that hair mattered, the other parameters must be fitted afresh.
    again = (loglik > runs.loglik[which] + 1e-4) & (runs.status[which] != SPIKE)
    if again.any():
        which, ends = which[again], np.where(on.any(axis=1)[:, None], exact[:, None], box.ends)
        held = replace(box, ends=ends, kinds=box.kinds * ~on.any(axis=1)[:, None])[again]
        found = climb(likelihood, exact[again], held)
        status = np.where(found.status == PEAK, runs.status[which], found.status)
        runs[which] = replace(found, status=status, start=runs.start[which])


def _flat_tops(likelihood: Likelihood, runs: Runs, box: Box, effort: Effort) -> None:
    """Where the data leave a parameter a short range, and all of it is as good, take the middle."""
    short = np.isfinite(box.ends).all(axis=1) & (box.low < box.high)
    bent = np.isin(range(short.shape[1]), likelihood.shape.bent)
    short &= (box.kinds & WALL > 0).any(axis=1) | bent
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
    """Try the end itself, where a run levelled off on its way to an end that is allowed."""
    distance = np.abs(runs.theta[:, None] - box.ends)
    close = distance < np.where(box.kinds & SOFT, 1e-4, 0.1) * np.abs(
        runs.start[:, None] - box.ends
    )
    close &= (box.kinds & OPEN == 0) & ~runs.edge[:, None] & (runs.status == LEVEL)[:, None, None]
    for side, k in np.argwhere(close.any(axis=0)).tolist():
        which = np.flatnonzero(close[:, side, k])
        ends = np.where(box.kinds & SOFT, box.ends, box.inner)[which, side, k]
        found = _smooth(likelihood, runs.theta[which], box[which].holding(k, ends), effort)
        found.theta[:, k] = box.ends[which, side, k]
        same = (np.abs(found.loglik - runs.loglik[which]) < 1e-3) | (box.kinds[which, side, k] > 0)
        improve(runs, which[same], found[same])


def _kinks(likelihood: Likelihood, box: Box) -> np.ndarray:
    """For each search, the values of the bent parameter at which the likelihood has a kink."""
    values = {name: pick(column, box.rows) for name, column in likelihood.columns.items()}
    roots = [line.root({**likelihood.model.known, **values})[0] for line in likelihood.shape.breaks]
    kinks = np.concatenate([np.atleast_2d(root) for root in np.broadcast_arrays(*roots)], axis=1)
    kinks = np.where(np.isfinite(kinks), kinks, np.nan)
    kinks = np.unique(kinks)[None] if len(kinks) == 1 else np.sort(kinks, axis=1)
    kinks = kinks[:, np.isfinite(kinks).any(axis=0)]
    return np.broadcast_to(kinks, (len(box), kinks.shape[1]))


def _on_kinks(
    likelihood: Likelihood, theta: np.ndarray, box: Box, kinks: np.ndarray, effort: Effort
) -> Runs:
    """Each search's best few runs on a kink. Too many kinks to try are taken coarse to fine."""
    (k,), (count, total) = likelihood.shape.bent, kinks.shape
    width = int(np.clip(2e6 // (count * likelihood.size), 7, 1000))
    each, first, span = np.arange(count)[:, None], np.zeros((count, 1)), total
    while True:
        size = min(width, span)
        places = np.minimum(first + np.linspace(0, span - 1, size).round(), total - 1).astype(int)
        boxes = box.repeat(size)
        held = boxes.holding(k, kinks[each, places].ravel())
        runs = _smooth(likelihood, theta.repeat(size, axis=0), held, effort)
        runs.loglik[~boxes.contains(runs.theta)[:, k]] = -np.inf
        ranks = np.argsort(-merit(runs).reshape(count, size), axis=1, kind="stable")
        if span <= width:
            return runs[(ranks[:, : max(1, width // 30)] + size * each).ravel()]
        span = 2 * int(np.ceil((span - 1) / (size - 1))) + 1
        first = np.maximum(places[each, ranks[:, :1]] - span // 2, 0)
        theta = best(runs, size).theta


def _beside_kinks(
    likelihood: Likelihood, tops: Runs, box: Box, kinks: np.ndarray, effort: Effort
) -> Runs:
    """Each search's best run in the smooth cells on either side of these kinks."""
    (k,), each = likelihood.shape.bent, 2 * len(tops) // len(box)
    at, boxes = tops.theta[:, k].reshape(len(box), -1, 1), box.repeat(each)
    below = np.where(kinks[:, None] < at, kinks[:, None], -np.inf).max(axis=2, keepdims=True)
    above = np.where(kinks[:, None] > at, kinks[:, None], np.inf).min(axis=2, keepdims=True)
    cells = boxes.between(k, np.dstack([below, at]).ravel(), np.dstack([at, above]).ravel())
    theta, middle = tops.theta.repeat(2, axis=0), cells.ends[:, :, k].mean(axis=1)
    theta[:, k] = np.where(np.isfinite(middle), middle, theta[:, k])
    runs = _smooth(likelihood, theta, cells, effort)
    runs.loglik[~boxes.contains(runs.theta)[:, k]] = -np.inf
    runs.loglik += TIE * (runs.flat[:, k] > 0)  # so that a flat top is reported as one
    found = best(runs, each)
    found.loglik -= TIE * (found.flat[:, k] > 0)
    return found
