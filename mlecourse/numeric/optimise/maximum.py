"""Turns a search into one checked maximum, or into the reason that there is none."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...model.model import Model
from ..compile.blocks import TailBlock
from ..compile.functions import diagonal
from ..compile.likelihood import Likelihood
from ..report.diagnosis import check_maximum, check_possible
from .ascent import ascend
from .climbs import PEAK, SPIKE, UNFINISHED, Runs, merit
from .newton import climb
from .search import search

if TYPE_CHECKING:
    import pandas as pd


def maximise(
    likelihood: Likelihood, start: dict[str, float] | None
) -> tuple[Likelihood, Runs, Runs]:
    """The likelihood as finally computed, the run that reached its maximum, and all the runs."""
    check_possible(likelihood)
    runs = search(likelihood, start)
    run = _chosen(likelihood, runs, start is not None)
    if run.status[0] != PEAK:
        check_maximum(likelihood, run, runs)
    elif any(isinstance(block, TailBlock) for block in likelihood.blocks):
        likelihood, run = _with_enough_nodes(likelihood, run)
    return likelihood, run, runs


def _chosen(likelihood: Likelihood, runs: Runs, started: bool) -> Runs:
    """The best run. Of equal peaks: the user's, or means in order, or the nearest to 0."""
    if len(runs) == 1:
        return runs
    ranks = merit(runs)
    top, spikes = ranks.argmax(), runs.status == SPIKE
    if runs.status[top] != PEAK:  # the earliest such run has come furthest, so it says the most
        stalled = runs.status[top] == UNFINISHED and (runs.loglik[spikes] > ranks[top] + 1).any()
        alike = (runs.status == runs.status[top]) & (ranks >= ranks[top] - 1e-3)
        return runs[[np.argmax(spikes if stalled else alike)]]
    tied = np.flatnonzero((ranks >= ranks[top] - 1e-7) & (runs.status == PEAK))
    if len(tied) > 1 and not (started and tied[0] == 0):
        theta, unbounded = runs.theta[tied], np.isinf(likelihood.box.ends[0]).sum(axis=0)
        keys = theta if likelihood.kernel.mixes else np.abs(theta)
        keys = np.round((keys - keys[0]) / (np.sqrt(runs.cov[tied[0]].diagonal()) + 1e-300))
        tied = tied[np.lexsort(keys.T[np.argsort(-unbounded, kind="stable")][::-1])]
    return runs[tied[:1]]


def _with_enough_nodes(likelihood: Likelihood, run: Runs) -> tuple[Likelihood, Runs]:
    """Refine the censored values' integrals until doing so changes nothing."""
    for nodes in (256, 1024, 4096, 16_000):
        finer = replace(likelihood, nodes=nodes)
        if abs(finer.value(run.theta)[0] - run.loglik[0]) < (1e-7 if nodes < 16_000 else 1e-4):
            return likelihood, run
        likelihood, run = finer, replace(ascend(finer, run.theta, finer.box), start=run.start)
    raise RuntimeError("The survival function of this density could not be integrated accurately.")


def tidied(runs: Runs) -> Runs:
    """Without the rounding noise, far below the standard error, that turns 0.7 into 0.69999…"""
    unit = 10.0 ** (11 - np.floor(np.log10(diagonal(runs.cov)) / 2))
    rounded = np.rint(runs.theta * unit) / unit
    usable = np.isfinite(rounded) & ~runs.edge & (np.abs(runs.theta * unit) < 1e15)
    usable &= ((runs.status == PEAK) & (runs.roundness > 1e-13))[:, None] & (runs.flat == 0)
    return replace(runs, theta=np.where(usable, rounded, runs.theta) + 0.0)


def history(likelihood: Likelihood, run: Runs) -> "pd.DataFrame":
    """The steps that gained on the way from a run's start to its end."""
    trail: list[Any] = []
    with np.errstate(all="ignore"):
        climb(likelihood, run.start, likelihood.box, steps=2000, trail=trail)
    kept = [row for k, row in enumerate(trail) if k == 0 or row[-1] > trail[k - 1][-1] + 1e-10]
    kept = [row for row in kept if row[-1] < run.loglik[0] - 1e-10]
    return path(likelihood.model, [*kept, [*run.theta[0], run.loglik[0]]])


def path(model: Model, rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=[*model.params, "loglik"]).rename_axis("step")
