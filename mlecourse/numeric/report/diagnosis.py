"""Says why a likelihood has no maximum: which parameter, where it goes, and what in the data."""

from dataclasses import replace

import numpy as np

from ...formula.typeset import listed, plain
from ...model.model import NoMLE
from ...model.sample import named
from ..compile.bounds import OPEN, WALL
from ..compile.likelihood import Likelihood
from ..optimise.climbs import EXCLUDED, INVALID, LEVEL, SPIKE, Runs
from ..optimise.newton import climb
from ..optimise.search import search_each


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
    support = model.support
    for end, closed in (support.low, support.closed_low), (support.high, support.closed_high):
        if closed and end.is_Rational and not support.integer and (x == float(end)).any():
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
    uses += [k for k, symbol in enumerate(model.theta) if symbol in model.support.free_symbols]
    for terms, r in zip(kernel.predictors, likelihood.triangles(), strict=True):
        _, sizes, axes = np.linalg.svd(r / (np.linalg.norm(r, axis=0) + 1e-300))
        tied = [terms[j] for j in np.flatnonzero(np.abs(axes[sizes < 1e-13]).sum(axis=0) > 1e-7)]
        if not tied or any(uses.count(k) > 1 for k, _ in tied):  # another use may identify it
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
    drifts = _drifts(likelihood, run)
    cause = _cause(likelihood, run, drifts)
    if drifts and (cause or status == SPIKE or not _out_of_digits(likelihood, run, drifts)):
        raise NoMLE(_rising(likelihood, run, drifts, cause))
    at = ", ".join(f"{name} = {value:.4g}" for name, value in named(model, run.theta[0]).items())
    if drifts:
        raise RuntimeError(
            "The search cannot tell whether there is a maximum. The likelihood was still rising "
            f"steeply near {at}, where rounding error takes over. Are the data almost all equal?"
        )
    spreads = len(model.params) > 1 and not model.support.integer and likelihood.censored is None
    if spreads and np.ptp(likelihood.x) == 0:
        raise NoMLE(
            f"the likelihood grows without bound as {listed(model.params)} pile the density on "
            f"one point{cause}."
        )
    if status == SPIKE and (walls := likelihood.shape.oblique):
        names = [s.name for s in model.theta if any(wall.slack.has(s) for wall in walls)]
        raise NoMLE(
            f"the likelihood grows without bound as {listed(names)} bring an end of the support up "
            f"to a value of {model.variable}, because the density can be infinite at that end."
        )
    if not (status == LEVEL and _is_blunt_peak(likelihood, run, cause)):
        raise RuntimeError(
            f"The search did not converge, so there are no estimates to report. It stopped near "
            f"{at}. Give `start` values, or narrow the parameters' ranges."
        )


def _profile(likelihood: Likelihood, start: np.ndarray, k: int, values: np.ndarray) -> np.ndarray:
    box = likelihood.box.repeat(len(values)).holding(k, values)
    return search_each(likelihood.holding([k]), box, start.repeat(len(values), axis=0)).loglik


def _is_blunt_peak(likelihood: Likelihood, run: Runs, cause: str) -> bool:
    """Whether the likelihood falls on both sides in its vaguest parameter. Level raises."""
    model, theta, shape = likelihood.model, run.theta[0], likelihood.shape
    k = int(np.argmax(run.cov[0].diagonal() / (theta**2 + run.start[0] ** 2 + 1e-300)))
    room = np.abs(theta[k] - likelihood.box.soft[0, :, k])
    sides = theta[k] + [-0.3, 0.3] * np.minimum(room, np.abs(theta[k]) + 1)
    change = _profile(likelihood, run.theta, k, sides).max() - run.loglik[0]
    if abs(change) <= 1e-6:
        cause = cause or ". The model has more freedom than the data can use"
        raise NoMLE(
            f"these data do not identify {list(model.params)[k]}, and the likelihood stays "
            f"level as it moves{cause}."
        )
    smooth = not (model.moving or shape.bent or shape.oblique)
    return bool(smooth and change < 0 and run.cov[0, k, k] > 100 * np.ptp(sides) ** 2)


def _out_of_digits(likelihood: Likelihood, run: Runs, drifts: dict[int, float]) -> bool:
    """Whether rounding ended a run in a narrow valley. Towards a limit, the gains would shrink."""
    k = next((k for k, end in drifts.items() if np.isinf(end)), None)
    if k is None or run.roundness[0] > 1e-6:
        return False
    earlier, later = np.diff(_profile(likelihood, run.start, k, run.theta[0, k] / [1e3, 1e2, 10]))
    return bool(later > max(0.5, 0.8 * earlier))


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
    open_wall = box.kinds[0] & (OPEN | WALL) == OPEN | WALL
    on = (np.isclose(run.theta, box.ends[0], 1e-12, 0) & open_wall).any(axis=0)
    names, which = list(model.params), np.flatnonzero(on if on.any() else run.edge[0])
    goals = [f"{names[k]} approaches {run.theta[0, k]:g}" for k in which]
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
        large = model.covariates and likelihood.n > 5000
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
    nearest = np.where(np.abs(theta - ends).argmin(axis=0), ends[1], ends[0])
    gap, largest = np.abs(theta - nearest), np.abs(likelihood.x).max()
    # A parameter runs away if it has closed on an end, or grown, by more than the factor `far`.
    closing = np.where(gap <= 1e-14 * np.abs(theta), np.inf, np.abs(start - nearest) / gap)
    if spike := run.status[0] == SPIKE:
        growing, rising, far = np.abs(theta) / max(1, largest), theta > 0, np.full(len(theta), 1e4)
    else:  # a runaway is then hardly determined, and still on the move
        scale, se = np.minimum(gap, np.abs(theta)), np.sqrt(run.cov[0].diagonal())
        if abs(run.roundness[0]) < 1e-10 and np.all(se < scale / 2):
            return {}  # there may well be a peak here, too narrow for floating point
        ahead = climb(likelihood, run.theta, likelihood.box, steps=2).theta[0]
        vague = se > 10 * scale
        moving = vague & (np.abs(ahead - theta) > 1e-3 * scale)
        # In a narrow valley rounding stops it sooner, but by then it dwarfs the data.
        huge = (np.abs(theta) > 50 * largest) & (run.roundness[0] < 1e-8) & (se > scale / 10)
        growing = np.where(huge, np.inf, np.abs(theta / start))
        rising = theta > np.where(huge, 0, start)
        cases = [run.edge[0], moving | huge, vague & ~moving.any(), np.isfinite(gap)]
        far = np.select(cases, [np.inf, 1, 2, 1e4], np.inf)
    outwards = np.where(rising, ends[1], ends[0])
    away = (closing > far) | (growing > far) & np.isinf(outwards)
    goals = np.where(closing > far, nearest, outwards)
    finite = away & np.isfinite(goals)
    if finite.any() and (likelihood.kernel.mixes or spike and not run.edge.any()):
        away = finite  # what goes to infinity only follows these
    return {k: goals[k] for k in np.flatnonzero(away).tolist()}


def _goals(names: list[str], drifts: dict[int, float]) -> str:
    """Where the runaways go, with a clause for each end: "a and b grow without limit"."""
    if len(drifts) > 3 and np.isinf(list(drifts.values())).all():
        return f"{listed(names[k] for k in drifts)} run off to infinity"
    clauses = []
    for end in dict.fromkeys(drifts.values()):
        who = [names[k] for k in drifts if drifts[k] == end]
        if np.isfinite(end):
            verb = f"approach{'es' * (len(who) == 1)} {end:g}"
        else:
            verb = f"{'grow' if end > 0 else 'fall'}{'s' * (len(who) == 1)} without limit"
        clauses.append(f"{listed(who)} {verb}")
    return listed(clauses)


def _rising(likelihood: Likelihood, run: Runs, drifts: dict[int, float], cause: str) -> str:
    model, x = likelihood.model, likelihood.x
    goals = _goals(list(model.params), drifts)
    constant = np.ptp(x) == 0 and run.loglik[0] / len(x) + np.log(abs(x[0])) > 7
    if not model.support.integer and (run.status[0] == SPIKE or constant):
        spike = ": the density piles up on some of the observations in an ever taller spike"
        return f"the likelihood grows without bound as {goals}{cause or spike}."
    (k, end), *others = drifts.items()
    allowed = list(model.params.values())[k]
    if others or np.isinf(end) or end not in allowed.ends():
        limit = ": the data are fitted best by the family's limit, which is not itself a member"
        return f"the likelihood keeps rising as {goals}{cause or limit}."
    cause = cause or ": the data point to a value at or beyond that end"
    text = f"the likelihood keeps rising as {goals}, which {allowed} leaves out{cause}."
    on_end = np.where(np.arange(len(model.params)) == k, end, run.theta)
    usable = abs(likelihood.value(on_end, edges=True)[0] - run.loglik[0]) < 1e-3
    if usable and likelihood.censored is None:
        low, high = np.isfinite(allowed.ends()).tolist()
        closed = replace(allowed, closed_low=low, closed_high=high)
        text += f'\nUse the closed range "{closed}" to allow that estimate.'
    return text


def _cause(likelihood: Likelihood, run: Runs, drifts: dict[int, float]) -> str:
    """What in the data is to blame, after a colon, or nothing if it is not plain to see."""
    model, x, censored = likelihood.model, likelihood.x, likelihood.censored
    name, n = model.variable, len(x)
    if censored is not None and censored.all():
        return f": all {n} values are censored, so no event was seen"
    if n == 1:
        return f": the only value of {name} is {x[0]:g}"
    if np.ptp(x) == 0:
        return f": all {n} values of {name} are {x[0]:g}"
    spike = run.status[0] == SPIKE
    if model.covariates and spike and not (model.moving or likelihood.kernel.mixes):
        return f": the model fits {name} exactly, which leaves no scatter to measure"
    if model.covariates and (model.support.integer or censored is not None):
        return _separation(likelihood, run, drifts)
    if not (model.support.integer and np.isinf(list(drifts.values())).any()):
        return ""
    if model.support.high.is_infinite and x.var() <= x.mean():
        return (
            f": the variance of {name} ({x.var():.4g}) is not above its mean ({x.mean():.4g}), so "
            "the data have no spread beyond a Poisson's for the model to explain"
        )
    if model.moving and x.var() >= x.mean():
        return f": the variance of {name} ({x.var():.4g}) is not below its mean ({x.mean():.4g})"
    return ""


def _separation(likelihood: Likelihood, run: Runs, drifts: dict[int, float]) -> str:
    """Rows whose probability has reached 1, and the columns that single them out."""
    model, n = likelihood.model, likelihood.n
    rows = [np.ravel(block.each(run.theta, None, 0)[0]) for block in likelihood.blocks]
    certain = int(np.sum(np.abs(np.concatenate(rows)) < 1e-6))
    terms = [term for predictor in likelihood.kernel.predictors for term in predictor]
    columns = [plain(column) for k, column in terms if k in drifts and not column.is_number]
    if not certain:
        return ""
    by, kind = listed(columns or model.covariates), "complete" if certain == n else "quasi-complete"
    outcome = model.variable if likelihood.censored is None else "censoring"
    return (
        f": {outcome} is predicted perfectly by {by} in {certain} of the {n} rows ({kind} "
        "separation), and larger coefficients always predict those rows better still"
    )
