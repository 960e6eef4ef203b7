"""Says why a likelihood has no maximum: which parameter, where it goes, and what in the data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..model import NoMLE
from ..typeset import plain
from .box import OPEN, WALL
from .likelihood import Likelihood
from .newton import EXCLUDED, INVALID, LEVEL, SPIKE, Runs, climb
from .search import search_each


def listed(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def check_possible(likelihood: Likelihood) -> None:
    """Raise if no search is worth making: the data are impossible, or the columns collinear."""
    model, box, x = likelihood.model, likelihood.box, likelihood.x
    if likelihood.shape.walls and box.empty.any():
        name = list(model.params)[box.empty[0].argmax()]
        raise ValueError(
            f"No value of {name} in {model.params[name]} puts all the data in the support "
            f"{model.support}: {model.variable} runs from {x.min():g} (row {x.argmin()}) to "
            f"{x.max():g} (row {x.argmax()})."
        )
    for end in (model.support.low, model.support.high):
        if end.is_Rational and not model.support.integer and (x == float(end)).any():
            _check_finite(likelihood, int(np.argmax(x == float(end))))
    if likelihood.ill_conditioned:
        _check_rank(likelihood)


def _check_finite(likelihood: Likelihood, row: int) -> None:
    """A density can be infinite on an end of its support, as a gamma's can at 0."""
    model, rng = likelihood.model, np.random.default_rng(0)
    points = np.column_stack([r.draw(rng, 50, spread=3) for r in model.params.values()])
    if np.any(likelihood.part([row]).value(points, edges=True) == np.inf):
        raise NoMLE(
            f"the likelihood is infinite for some values of {listed(model.params)}, because the "
            f"density is then infinite at {model.variable} = {likelihood.x[row]:g} (row {row}). "
            "Was that value rounded?"
        )


def _check_rank(likelihood: Likelihood) -> None:
    model, x = likelihood.model, likelihood.x
    kernel, names = likelihood.kernel, list(model.params)
    uses = [k for terms in kernel.predictors for k, _ in terms] + kernel.direct
    for terms, r in zip(kernel.predictors, likelihood.triangles(), strict=True):
        _, sizes, axes = np.linalg.svd(r / (np.linalg.norm(r, axis=0) + 1e-300))
        tied = [terms[j] for j in np.flatnonzero(np.abs(axes[sizes < 1e-13]).sum(axis=0) > 1e-7)]
        if not tied or any(
            uses.count(k) > 1 or model.theta[k] in model.support.free_symbols for k, _ in tied
        ):
            continue
        columns = ["the constant" if column.is_number else plain(column) for _, column in tied]
        if len(x) < len(terms):
            cause = f"there are more coefficients than rows ({len(x)}). Use fewer columns."
        elif len(tied) == 1:
            cause = f"{columns[0]} is 0 in every row. Leave it out."
        else:
            cause = (
                f"{listed(columns)} are collinear (one is a linear function of the rest), so a "
                "change in one coefficient can be undone by the others. Leave out one of them."
            )
        raise NoMLE(f"the data do not identify {listed(names[k] for k, _ in tied)}: {cause}")


def check_maximum(likelihood: Likelihood, run: Runs, runs: Runs) -> None:
    """For a best run that is no ordinary peak. Return only if it is a maximum without curvature."""
    model, status = likelihood.model, run.status[0]
    if status == INVALID:
        raise _impossible(likelihood, runs)
    if status == EXCLUDED:
        raise NoMLE(_excluded(likelihood, run))
    if status != SPIKE and (tied := _ridge(likelihood, runs)):
        raise NoMLE(
            f"the model does not identify {listed(tied)}: different values give exactly the same "
            "distribution for these rows, so the likelihood has a level ridge and no single peak. "
            "Fix a parameter, or write the model in terms of the combination that matters."
        )
    if drifts := _drifts(likelihood, run):
        raise NoMLE(_rising(likelihood, run, drifts))
    spreads = len(model.params) > 1 and not model.support.integer and likelihood.censored is None
    if spreads and np.ptp(likelihood.x) == 0:
        raise NoMLE(
            f"the likelihood grows without bound as {listed(model.params)} pile the density on "
            f"one point{_cause(likelihood, run)}."
        )
    if status == SPIKE and (walls := likelihood.shape.oblique):
        names = [s.name for s in model.theta if any(wall.slack.has(s) for wall in walls)]
        raise NoMLE(
            f"the likelihood grows without bound as {listed(names)} bring an end of the support up "
            f"to a value of {model.variable}, because the density can be infinite at that end."
        )
    if status == LEVEL:
        k = int(np.argmax(run.cov[0].diagonal() / (run.theta[0] ** 2 + run.start[0] ** 2 + 1e-300)))
        room = np.abs(run.theta[0, k] - likelihood.box.soft[0, :, k])
        sides = run.theta[0, k] + [-0.3, 0.3] * np.minimum(room, np.abs(run.theta[0, k]) + 1)
        box = likelihood.box.repeat(2).holding(k, sides)
        change = (
            search_each(likelihood.holding([k]), box, run.theta.repeat(2, axis=0)).loglik
            - run.loglik
        )
        smooth = not (model.moving or likelihood.shape.bent or likelihood.shape.oblique)
        if smooth and np.all(change < -1e-6) and run.cov[0, k, k] > 100 * np.ptp(sides) ** 2:
            return
        if abs(change.max()) <= 1e-6:
            cause = _cause(likelihood, run) or ". The model has more freedom than the data can use"
            raise NoMLE(
                f"these data do not identify {list(model.params)[k]}, and the likelihood stays "
                f"level as it moves{cause}."
            )
    at = ", ".join(
        f"{name} = {value:.4g}" for name, value in zip(model.params, run.theta[0], strict=True)
    )
    raise RuntimeError(
        f"The search did not converge, so there are no estimates to report. It stopped near {at}. "
        "Give `start` values, or narrow the parameters' ranges."
    )


def _impossible(likelihood: Likelihood, runs: Runs) -> ValueError:
    model, x, look = likelihood.model, likelihood.x, ""
    for row in (x.argmin(), x.argmax()):
        if likelihood.part([row]).value(runs.start, edges=True).max() == -np.inf:
            look = f" Look at {model.variable} = {x[row]:g} (row {row})."
    return ValueError(
        f"These data have probability 0 at every value of {listed(model.params)} that was tried."
        f"{look} If the data are right, give `start` values that make them possible."
    )


def _excluded(likelihood: Likelihood, run: Runs) -> str:
    model, box = likelihood.model, likelihood.box
    on = np.isclose(run.theta[:, None], box.ends, 1e-12, 0) & (
        box.kinds & (OPEN | WALL) == OPEN | WALL
    )
    which = on[0].any(axis=0) if on.any() else run.edge[0]
    goals = [
        f"{name} approaches {v:g}"
        for name, v, w in zip(model.params, run.theta[0], which, strict=True)
        if w
    ]
    return (
        f"the likelihood keeps rising as {listed(goals)}, where an end of the support meets the "
        f"most extreme value of {model.variable}. There it drops to 0, because {model.support} "
        "leaves out its end. Close that end with a square bracket to allow the estimate."
    )


def _ridge(likelihood: Likelihood, runs: Runs) -> list[str]:
    """The parameters on a ridge, which shows as singular information at every ordinary point."""
    model, loads = likelihood.model, np.zeros(runs.start.shape[1])
    uncensored = Likelihood(model, likelihood.columns)
    points = list(runs.start[runs.status != INVALID][:4, None])
    if not model.covariates:
        points.append(np.array([[model.examples[0][name] for name in model.params]], dtype=float))
    for point in [] if likelihood.shape.jumps else points:
        large = model.covariates and len(likelihood.x) > 5000
        information = (uncensored.score_products if large else uncensored.information)(point)[0]
        size = np.sqrt(information.diagonal())
        if np.isfinite(information).all() and size.all():
            values, axes = np.linalg.eigh(information / size / size[:, None])
            if values[0] > 1e-12:
                return []
            loads = np.abs(axes[:, values <= 1e-12]).sum(axis=1)
    return [name for name, load in zip(model.params, loads, strict=True) if load > 1e-4]


def _drifts(likelihood: Likelihood, run: Runs) -> dict[int, float]:
    """The end that each runaway parameter is heading for."""
    theta, start, ends = run.theta[0], run.start[0], likelihood.box.ends[0]
    gaps = np.abs(theta - ends)
    nearest = gaps.argmin(axis=0), np.arange(len(theta))
    gap, spike = gaps[nearest], run.status[0] == SPIKE
    closing = np.where(gap <= 1e-14 * np.abs(theta), np.inf, np.abs(start - ends[nearest]) / gap)
    growing = np.abs(theta) / (max(1, np.abs(likelihood.x).max()) if spike else np.abs(start))
    far = np.where(np.isfinite(gap) | spike, 1e4, np.inf)  # the factor that counts as running away
    if not spike:  # a runaway is then hardly determined, and still on the move
        ahead = climb(likelihood, run.theta, likelihood.box, steps=2).theta[0]
        scale = np.minimum(gap, np.abs(theta))
        se = np.sqrt(run.cov[0].diagonal())
        vague = se > 10 * scale
        if abs(run.roundness[0]) < 1e-10 and np.all(se < scale / 2):
            return {}  # there may well be a peak here, too narrow for floating point
        moving = vague & (np.abs(ahead - theta) > 1e-3 * scale)
        far = np.where(moving, 1, np.where(vague & ~moving.any(), 2, far))
        # In a narrow valley rounding stops it sooner, but by then it dwarfs the data.
        huge = (np.abs(theta) > 50 * np.abs(likelihood.x).max()) & (run.roundness[0] < 1e-8)
        huge &= se > scale / 10
        growing, start = np.where(huge, np.inf, growing), np.where(huge, 0, start)
        far[huge] = 1
        far[run.edge[0]] = np.inf
    found = {}
    for k in range(len(theta)):
        outwards = ends[int(theta[k] > (0 if spike else start[k])), k]
        if closing[k] > far[k]:
            found[k] = ends[nearest][k]
        elif growing[k] > far[k] and np.isinf(outwards):
            found[k] = outwards
    finite = {k: end for k, end in found.items() if np.isfinite(end)}
    return finite if finite and (likelihood.kernel.mixes or spike and not run.edge.any()) else found


def _rising(likelihood: Likelihood, run: Runs, drifts: dict[int, float]) -> str:
    model = likelihood.model
    names = list(model.params)
    words = {np.inf: "grows without limit", -np.inf: "falls without limit"}
    goals = listed(f"{names[k]} {words.get(v, f'approaches {v:g}')}" for k, v in drifts.items())
    if len(drifts) > 3 and np.isinf(list(drifts.values())).all():
        goals = f"{listed(names[k] for k in drifts)} run off to infinity"
    cause = _cause(likelihood, run)
    x = likelihood.x
    constant = np.ptp(x) == 0 and run.loglik[0] / len(x) + np.log(abs(x[0])) > 7
    if not model.support.integer and (run.status[0] == SPIKE or constant):
        spike = ": the density piles up on some of the observations in an ever taller spike"
        return f"the likelihood grows without bound as {goals}{cause or spike}."
    (k, end), *others = drifts.items()
    allowed = model.params[names[k]]
    if others or np.isinf(end) or end not in allowed.ends():
        limit = ": the data are fitted best by the family's limit, which is not itself a member"
        return f"the likelihood keeps rising as {goals}{cause or limit}."
    text = str(allowed)
    closed = f"[{text[1:]}" if end == allowed.ends()[0] else f"{text[:-1]}]"
    if np.isfinite(allowed.ends()).all():
        closed = f"[{text[1:-1]}]"
    point = run.theta.copy()
    point[0, k] = end
    usable = abs(likelihood.value(point, edges=True)[0] - run.loglik[0]) < 1e-3
    advice = f'\nUse the closed range "{closed}" to allow that estimate.' * bool(
        usable and likelihood.censored is None
    )
    cause = cause or ": the data point to a value at or beyond that end"
    return f"the likelihood keeps rising as {goals}, which {allowed} leaves out{cause}.{advice}"


def _cause(likelihood: Likelihood, run: Runs) -> str:
    """What in the data is to blame, after a colon, or nothing if it is not plain to see."""
    model, x, censored = likelihood.model, likelihood.x, likelihood.censored
    name, n = model.variable, len(x)
    if censored is not None and censored.all():
        return f": all {n} values are censored, so no event was seen"
    if np.ptp(x) == 0:
        return (
            f": all {n} values of {name} are {x[0]:g}"
            if n > 1
            else f": the only value of {name} is {x[0]:g}"
        )
    if (
        model.covariates
        and run.status[0] == SPIKE
        and not (model.moving or likelihood.kernel.mixes)
    ):
        return f": the model fits {name} exactly, which leaves no scatter to measure"
    if model.covariates and (model.support.integer or censored is not None):
        return _separation(likelihood, run)
    if not (model.support.integer and np.isinf(list(_drifts(likelihood, run).values())).any()):
        return ""
    if model.support.high.is_infinite and x.var() <= x.mean():
        return (
            f": the variance of {name} ({x.var():.4g}) is not above its mean ({x.mean():.4g}), so "
            "the data have no spread beyond a Poisson's for the model to explain"
        )
    if model.moving and x.var() >= x.mean():
        return f": the variance of {name} ({x.var():.4g}) is not below its mean ({x.mean():.4g})"
    return ""


def _separation(likelihood: Likelihood, run: Runs) -> str:
    """Rows whose probability has reached 1, and the columns that single them out."""
    model, n = likelihood.model, len(likelihood.x)
    rows = np.concatenate(
        [np.ravel(block.each(run.theta, None, 0)[0]) for block in likelihood.blocks]
    )
    certain = int(np.sum(np.abs(rows) < 1e-6))
    drifts = _drifts(likelihood, run)
    terms: Any = [term for predictor in likelihood.kernel.predictors for term in predictor]
    columns = [plain(column) for k, column in terms if k in drifts and not column.is_number]
    if not certain:
        return ""
    by, kind = listed(columns or model.covariates), "complete" if certain == n else "quasi-complete"
    outcome = model.variable if likelihood.censored is None else "censoring"
    return (
        f": {outcome} is predicted perfectly by {by} in {certain} of the {n} rows ({kind} "
        "separation), and larger coefficients always predict those rows better still"
    )
