"""Standard errors, profiles, and the three statistics with their intervals, for a batch of fits."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from ..compile.functions import diagonal, invert
from ..compile.likelihood import Likelihood, unpack
from ..report.notes import irregular
from .climbs import PEAK, UNFINISHED, Runs
from .newton import curved, move, nearness
from .ridge import followed, leave_edges, rein_in
from .search import search_each

Formula = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # points to values and gradients


def one_of(choice: str, *allowed: str) -> str:
    if choice not in allowed:
        raise ValueError(f"{choice!r} is not one of {', '.join(map(repr, allowed))}.")
    return choice


def cut_off(level: float) -> float:
    """The χ² quantile with one degree of freedom: 3.84 for 95%."""
    if not 0 < level < 1:
        raise ValueError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(special.ndtri((1 + level) / 2) ** 2)


def covariance(likelihood: Likelihood, runs: Runs, kind: str = "observed") -> np.ndarray:
    """Covariance matrices of a likelihood's runs, one a data set, with NaN where there is none."""
    model, box, rows = likelihood.model, likelihood.box, likelihood.box.rows
    fixed, cov, found = runs.edge, runs.cov, runs.status == PEAK
    expected = found & (kind == "expected")
    if likelihood.shape.bent or likelihood.shape.walls:
        jumpy = np.isin(list(model.params), list(irregular(likelihood)))
        kinked = runs.edge & np.isin(range(len(jumpy)), likelihood.shape.bent) & ~jumpy
        kinked &= (box.low < runs.theta) & (runs.theta < box.high)
        fixed = runs.edge & ~kinked | jumpy & (runs.edge | likelihood.shape.jumps)
        expected |= found & kinked.any(axis=1)
    if expected.any():
        theta = box.clip(runs.theta)[expected]
        if likelihood.censored is None:
            information = likelihood.information(theta, rows[expected])
        else:
            information = likelihood.score_products(theta, rows[expected])
        cov = cov.copy()
        cov[expected] = likelihood.on_axes(invert(information, fixed[expected]))
    if kind == "sandwich":
        filling = likelihood.score_products(runs.theta, rows)
        filling[fixed[:, None] | fixed[:, :, None]] = 0
        bread = cov @ likelihood.from_axes.T
        cov = bread @ filling @ bread.mT
    missing = fixed | ~found[:, None]
    return np.where(missing[:, None] | missing[:, :, None], np.nan, cov)


def restricted(
    likelihood: Likelihood, fitted: Runs, rows: np.ndarray, held: Mapping[int, Any]
) -> Runs:
    """The best fits with some parameters held. A value outside its range has likelihood 0."""
    box, start, at = likelihood.box[rows], fitted.theta[rows], list(held)
    asked = start.copy()
    for k, value in held.items():
        asked[:, k] = value
    allowed: Any = box.contains(asked)[:, at].all(axis=1)
    begin = np.where(allowed[:, None], asked, start)
    if len(at) < start.shape[1]:  # the others start where the parabola puts them, if that is higher
        cov, near = fitted.cov[rows][:, :, at], nearness(start, box.soft)
        step = cov @ invert(cov[:, at], fitted.edge[rows][:, at]) @ (begin - start)[:, at, None]
        ridge = np.clip(move(start, step[:, :, 0], *near), box.low, box.high)
        ridge[:, at] = begin[:, at]
        higher = likelihood.value(ridge, rows) > likelihood.value(begin, rows)
        begin[higher] = ridge[higher]
    for k in held:
        box = box.holding(k, begin[:, k])
    runs = search_each(holding := likelihood.holding(held), box, begin)
    if (runs.status != PEAK).any():
        rein_in(holding, runs, box, start)
    leave_edges(holding, runs, box, fitted.start[rows])
    undefined = allowed & (runs.loglik == -np.inf)
    if undefined.any():  # on an end, where only the careful formula has a value
        runs.loglik[undefined] = likelihood.value(asked[undefined], rows[undefined], edges=True)
    runs.loglik[~allowed], runs.theta[~allowed] = -np.inf, np.nan
    return runs


def statistic(
    method: str, likelihood: Likelihood, runs: Runs, rows: np.ndarray, held: Mapping[int, Any]
) -> np.ndarray:
    """The likelihood ratio or score statistic against held values, for these data sets."""
    null = restricted(likelihood, runs, rows, held)
    if method != "score":
        return np.maximum(2 * (runs.loglik[rows] - null.loglik), 0)
    result, possible = np.full(len(rows), np.inf), null.loglik > -np.inf
    if possible.any():
        likelihood, null = likelihood.holding(held), null[possible]
        theta, fixed = likelihood.box[rows[possible]].clip(null.theta), null.edge
        fixed[:, [*held, *likelihood.shape.bent]] = False
        _, score, hessian = unpack(likelihood.derivatives(theta, rows[possible]))
        expected = likelihood.censored is None
        information = likelihood.information(theta, rows[possible]) if expected else -hessian
        score = np.where(fixed, 0, score)
        result[possible] = np.einsum("bj,bjk,bk->b", score, invert(information, fixed), score)
    return result


def extremes(
    likelihood: Likelihood, runs: Runs, formula: Formula, cut: float, curves: bool = False
) -> np.ndarray:
    """The least and greatest value of a formula where 2(ℓ̂ - ℓ) = cut, or NaN where this fails.

    Each step solves the problem for the local parabola (Venzon and Moolgavkar 1988), so an end
    costs three or four evaluations, not a whole fit for each trial value.
    """
    rows, basis, theta = likelihood.box.rows.repeat(2), likelihood.basis, runs.theta.repeat(2, 0)
    box = likelihood.box if len(runs) == 1 else likelihood.box[rows]
    sign, target = np.arange(len(rows)) % 2 * 2 - 1.0, runs.loglik[rows] - cut / 2
    soft, gradient = box.soft, formula(theta)[1]
    along = np.vecdot(cov := runs.cov.repeat(2, 0), gradient[:, None])
    step = along * (sign * np.sqrt(cut / np.vecdot(along, gradient)))[:, None]
    peak, at_first = theta, nearness(theta, soft)
    theta, small, turns = move(theta, step, *at_first), 0.0, 0
    while turns < 25:
        turns += 1
        loglik, score, hessian = unpack(likelihood.derivatives(theta, rows))
        below, above = nearness(theta, soft)
        curvature, gradient = curved(score, hessian, below, above), formula(theta)[1]
        gradient = gradient if basis is None else gradient @ basis
        try:
            solved = np.linalg.solve(curvature, np.array([score, gradient]).transpose(1, 2, 0))
        except np.linalg.LinAlgError:
            return np.full((len(runs.theta), 2), np.nan)
        uphill, along = solved[:, :, 0], solved[:, :, 1]
        surplus = np.vecdot(score, uphill) + 2 * (loglik - target)
        pull = (sign * np.sqrt(surplus / np.vecdot(along, gradient)))[:, None]
        step = uphill + pull * along
        size = np.abs(np.vecdot(step, score + pull * gradient))  # squared, in standard errors
        theta = move(theta, step if basis is None else step @ basis.T, below, above)
        # For a parameter, the error left is the step cubed, times the skew the first step showed.
        if not small:
            small = 1e-7 if curves else (1e-15 / np.fmax.reduce(size, initial=1e-6)) ** (1 / 3)
        if not (size > small).any():
            break
    good = (size <= small) & (np.abs(loglik - target) < 0.1) & box.contains(theta).all(axis=1)
    # Far out, or against a soft end, the score vanishes on plateaus as well as on the profile.
    if turns > 2:
        gone, near = np.square(theta - peak), below + above
        far = (gone > 400 * cut * diagonal(cov)) | (near > 1e3 * sum(at_first))
        level = diagonal(curvature) < 0.01 * np.maximum(1 / gone, near * near)
        good &= ~(far & level).any(axis=1)
    good &= np.linalg.slogdet(curvature)[0] > 0
    return np.where(good, formula(theta)[0], np.nan).reshape(-1, 2)


def crossing(
    measure: Callable[[Any, Any], Any],
    centre: np.ndarray,
    step: np.ndarray,
    end: np.ndarray,
    cut: float,
) -> np.ndarray:
    """Where a statistic that is 0 at the centre first reaches `cut`, or the end if it never does.

    `measure(which, values)` gives the statistic. Steps grow until they bracket the crossing; then
    false position (Illinois) closes in, on the square root, which is nearly a straight line.
    """
    inside, outside = centre.copy(), np.full(len(centre), np.nan)
    low, high = np.full(len(centre), -np.sqrt(cut)), np.full(len(centre), np.inf)
    result, last, live = end.copy(), np.zeros(len(centre)), centre != end
    reach, scale = step.copy(), np.abs(centre) + np.abs(step)
    for _ in range(100):
        bracketed = ~np.isnan(outside)
        room = np.abs(reach) < np.abs(end - centre) / 1.1
        outwards = np.where(room, centre + reach, end + (inside - end) / 20)
        share = np.where(np.isfinite(high), low / (low - high), 0.5)
        trial = np.where(bracketed, inside + share * (outside - inside), outwards)
        gone = np.abs(trial - centre) > 1e7 * scale
        live &= bracketed | ~(gone | (np.abs(trial - end) < 1e-10 * np.abs(centre - end)))
        if not live.any():
            break
        excess = np.zeros(len(centre))
        root = np.sqrt(measure(live, trial[live]))
        excess[live] = np.where(np.isnan(root), np.inf, root - np.sqrt(cut))
        out, within = live & (excess > 0), live & (excess <= 0)
        rising = ~bracketed & (excess > low + 0.01)  # then a crossing may lie however far out
        low, high = low / (1 + (out & (last > 0))), high / (1 + (within & (last < 0)))
        outside[out], high[out] = trial[out], excess[out]
        inside[within], low[within] = trial[within], excess[within]
        unmoved = excess < 0.03 - np.sqrt(cut)  # the step was far too short to show the scale
        last, reach = np.sign(excess), reach * np.where(unmoved, 30, 2.5)
        wider = (unmoved | rising) & (scale < 1e40)
        scale = np.where(wider, np.maximum(scale, np.abs(reach) / np.where(unmoved, 1, 1e6)), scale)
        narrow = np.abs(outside - inside) <= 1e-10 * np.abs(trial - centre) + 4e-16 * np.abs(trial)
        result = np.where(live & (out | bracketed | (np.abs(excess) < 1e-9)), trial, result)
        live &= ~narrow & (np.abs(excess) >= 1e-9)
    return result


def intervals(
    likelihood: Likelihood, runs: Runs, se: np.ndarray, k: int, method: str, level: float
) -> np.ndarray:
    """(low, high) for parameter k in each data set; `se` is that parameter's standard error."""
    cut, found = cut_off(level), ~np.isnan(runs.theta[:, k])
    allowed = list(likelihood.model.params.values())[k]
    if one_of(method, "profile", "wald", "score") == "wald":
        return runs.theta[:, k, None] + np.sqrt(cut) * se[:, None] * [-1, 1]
    ends = np.full((len(se), 2), np.nan)
    name = likelihood.model.theta[k].name
    if method == "score" and (allowed.integer or name in irregular(likelihood)):
        return ends
    if method == "profile" and not (likelihood.shape.bent or runs.edge.all(axis=0).any()):
        axis = np.zeros((2 * len(se), runs.theta.shape[1]))
        axis[:, k] = 1
        ends = extremes(likelihood, runs, lambda theta: (theta[:, k], axis), cut)
        ends[runs.edge.any(axis=1)] = np.nan
    rows, sides = np.nonzero(np.isnan(ends) & found[:, None])
    if len(rows):
        centre, sign = runs.theta[rows, k], 2 * sides - 1
        size = np.minimum(np.abs(centre) + 1e-3 * (centre == 0), np.ptp(likelihood.x) or np.inf)
        step = sign * np.where(se[rows] > 0, se[rows] * np.sqrt(cut), size / likelihood.n)

        doubtful = np.zeros(len(rows), bool)

        def measure(which: Any, values: Any) -> Any:
            if method == "score":
                return statistic(method, likelihood, runs, rows[which], {k: values})
            null = restricted(likelihood, runs, rows[which], {k: values})
            ratio = np.maximum(2 * (runs.loglik[rows[which]] - null.loglik), 0)
            doubtful[which] = (np.abs(ratio - cut) > 1e-4) | (null.status == UNFINISHED)
            return ratio

        limits = likelihood.box.ends[rows, sides, k]
        crossed = crossing(measure, centre, step, limits, cut)
        # A smooth profile has no jumps, so a crossing that is not clean came of a failed fit.
        j = np.flatnonzero(doubtful & (crossed != limits))
        if len(j) and not likelihood.shape.bent and all(w.steep for w in likelihood.shape.oblique):
            further = followed(likelihood, runs, rows[j], k, step[j], cut / 2)
            crossed[j] = sign[j] * np.maximum(sign[j] * crossed[j], sign[j] * further)
        ends[rows, sides] = crossed
    if allowed.integer:
        ends[:, 0], ends[:, 1] = np.ceil(ends[:, 0]), np.floor(ends[:, 1])
    return ends
