"""Plain sentences on whatever the reader of a fit must know."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ...formula.evaluating import compute
from ...formula.typeset import listed
from ...model.sample import named
from ..compile.bounds import WALL
from ..compile.likelihood import Likelihood
from ..optimise.climbs import PEAK, SPIKE, Runs, peaks


def irregular(likelihood: Likelihood) -> set[str]:
    """The parameters that place a jump in the density. Normal and χ² theory fail for them."""
    model, shape = likelihood.model, likelihood.shape
    sheer = [wall for wall in shape.walls if wall.side and not wall.steep]
    moved = {symbol for wall in sheer for symbol in wall.slack.free_symbols}
    moved |= {model.theta[k] for k in shape.bent if shape.jumps}
    return {symbol.name for symbol in model.theta if symbol in moved}


def notes_on(likelihood: Likelihood, run: Runs, runs: Runs, se: np.ndarray) -> Iterator[str]:
    model, box, theta = likelihood.model, likelihood.box, run.theta[0]
    nominal = "It has no standard error, and the level of its profile interval is only nominal."
    kinked = []
    for k, (name, allowed) in enumerate(model.params.items()):
        at, half = f"{name} = {theta[k]:.6g}", run.flat[0, k]
        on_wall = np.any((theta[k] == box.ends[0, :, k]) & (box.kinds[0, :, k] & WALL > 0))
        if half > 0:
            yield (
                f"The maximum is not unique: every {name} between {theta[k] - half:.6g} and "
                f"{theta[k] + half:.6g} is as likely. The estimate is the midpoint."
            )
        elif np.isnan(half):
            yield "The maximum is not unique: some values next to these are just as likely."
        if not run.edge[0, k] and not np.isnan(se[k]) or run.status[0] != PEAK:
            continue
        if theta[k] in allowed.ends():
            yield f"{at} is on the edge of its range {allowed}. {nominal}"
        elif k in likelihood.shape.bent and not np.isnan(se[k]):
            kinked.append(name)
        elif on_wall or name in irregular(likelihood) and not allowed.integer:
            yield f"{at} is set by where the support ends or the density jumps. {nominal}"
        elif allowed.integer:
            yield f"{name} is an integer, so the likelihood has no curvature in it. {nominal}"
        else:
            yield f"{at} is on the edge of the values that keep the density valid. {nominal}"
    if kinked:
        source = "expected information" if likelihood.censored is None else "variance of the score"
        yield (
            f"The log-likelihood has a kink in {listed(kinked)}, and no second derivative there. "
            f"The standard errors come from the {source}."
        )
    if run.status[0] != PEAK:
        yield "The peak has no curvature in one direction, so there are no standard errors."
    if model.moving and _ends_abruptly(likelihood, theta) and not irregular(likelihood):
        yield (
            "The support moves with the parameters, and the density does not fade fast enough at "
            "its end for large-sample theory. Standard errors, intervals and p-values are rough."
        )
    spiky = model.moving and ((runs.status == SPIKE).any() or _spikes_at_wall(likelihood))
    if spiky or likelihood.kernel.mixes and _spikes(likelihood, theta):
        yield (
            "The likelihood is unbounded: it has an infinite spike where the density collapses "
            "onto one observation. This is the highest regular peak that was found."
        )
    heights = run.loglik if likelihood.shape.bent else peaks(runs).loglik
    if np.sum(heights > run.loglik[0] - 1e-6) > 1:
        yield "The maximum is not unique: another peak is as high, as when labels are swapped."
    if np.any(heights < run.loglik[0] - 1e-6):
        yield (
            "The likelihood has several local maxima. This is the highest that was found, and the "
            "intervals describe it alone."
        )


def _ends_abruptly(likelihood: Likelihood, theta: np.ndarray) -> bool:
    """Whether the density vanishes no faster than linearly at a moving end (Smith 1985)."""
    model = likelihood.model
    at = {name: column[0] for name, column in likelihood.columns.items()}
    at |= named(model, theta) | model.known
    for wall in likelihood.shape.walls:
        if wall.side and not model.support.integer:
            slack = compute(wall.slack, at)
            x = at[model.variable] + wall.side * slack * (1 - np.array([1e-4, 1e-5]))
            far, near = compute(model.logpdf, at | {model.variable: x}) + np.zeros(2)
            if far - near < 1.001 * np.log(10):
                return True
    return False


def _spikes_at_wall(likelihood: Likelihood) -> bool:
    """Whether a threshold beside an observation can give it any height, at little cost."""
    model, rng = likelihood.model, np.random.default_rng(0)
    for wall in likelihood.shape.walls:
        if wall.steep and wall.line and not model.covariates:
            at = {name: allowed.draw(rng, 300, spread=8) for name, allowed in model.params.items()}
            at |= {**model.known, model.theta[wall.line.k].name: 0}
            x = -wall.side * np.array([[1e-200], [1]])
            heights = compute(model.logpdf, at | {model.variable: x})
            if np.any(heights.sum(axis=0) > 100):
                return True
    return False


def _spikes(likelihood: Likelihood, theta: np.ndarray) -> bool:
    """Whether shrinking one parameter, with another on an observation, raises it without bound."""
    low, x = likelihood.box.low[0], likelihood.x
    pairs = [(j, k) for j, k in product(np.flatnonzero(low == 0), range(len(theta))) if j != k]
    if not pairs or likelihood.model.support.integer:
        return False
    points = np.tile(theta, (len(pairs), 2, 1))
    for point, (j, k) in zip(points, pairs, strict=True):
        point[:, k], point[:, j] = x[0], [1e-20, 1e-30]
    ends = likelihood.part([0, x.argmin(), x.argmax()])
    heights = ends.value(points.reshape(-1, len(theta))).reshape(-1, 2)
    return bool(np.any(heights[:, 1] > heights[:, 0] + 1))
