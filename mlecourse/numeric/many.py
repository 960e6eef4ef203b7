"""Fits many samples at once."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.model import Model
from ..model.sample import named, position, read_samples
from .compile.functions import diagonal
from .compile.likelihood import Likelihood
from .optimise.ascent import ascend
from .optimise.climbs import EXCLUDED, PEAK, Runs, best, peaks
from .optimise.inference import covariance, intervals
from .optimise.maximum import tidied
from .optimise.search import search_each
from .optimise.starts import guess
from .report.display import Table, Tabular, number

Batches = Callable[[], Iterator[Likelihood]]  # gives the same samples each time it is called

_NUMBERS = 250_000  # in one batch of samples


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Tabular):
    """A fit for each of many samples. One with no MLE has NaN throughout."""

    model: Model
    n: int
    runs: Runs
    errors: np.ndarray
    batches: Batches

    @property
    def estimates(self) -> dict[str, np.ndarray]:
        return named(self.model, self.runs.theta.T)

    @property
    def se(self) -> dict[str, Any]:
        return named(self.model, self.errors.T)

    @property
    def loglik(self) -> np.ndarray:
        return self.runs.loglik

    @property
    def reps(self) -> int:
        return len(self.errors)

    @property
    def no_mle(self) -> int:
        """How many samples have no MLE."""
        return int(np.isnan(self.runs.loglik).sum())

    def _each_batch(self) -> Iterator[tuple[Likelihood, Runs, np.ndarray]]:
        first = 0
        for likelihood in self.batches():
            some = slice(first, first := first + likelihood.count)
            yield likelihood, self.runs[some], self.errors[some]

    @np.errstate(all="ignore")
    def intervals(self, name: str, method: str = "wald", level: float = 0.95) -> tuple[Any, Any]:
        """The low and the high end of each sample's interval: "wald", "profile" or "score"."""
        k = position(self.model, name)
        batches = self._each_batch()
        found = [intervals(batch, runs, se[:, k], k, method, level) for batch, runs, se in batches]
        low, high = np.concatenate(found).T
        return low, high

    def _over_fits(self, summary: Callable[..., Any], offsets: Any = 0) -> dict[str, float]:
        found = self.runs.theta[~np.isnan(self.runs.loglik)] - offsets
        values = summary(found, axis=0) if len(found) else np.full(found.shape[1], np.nan)
        return named(self.model, values)

    def _missing(self) -> list[str]:
        text = f"{self.no_mle:,} of the {self.reps:,} samples have no MLE. "
        text += "Their estimates are NaN, and the table describes the rest."
        return [text] * (self.no_mle > 0)

    def _table(self) -> Table:
        mean, sd = self._over_fits(np.mean), self._over_fits(np.std)
        rows = [[k, number(mean[k], sd[k], 4), number(sd[k], digits=4)] for k in mean]
        title = f"Fits to {self.reps:,} samples of n = {self.n:,}"
        return Table(title, ["", "mean estimate", "std. deviation"], rows, self._missing())


def batch_sizes(reps: int, n: int) -> list[int]:
    step = max(1, min(_NUMBERS // n, 20_000))
    return [min(step, reps - first) for first in range(0, reps, step)]


def batch_of(model: Model, x: np.ndarray, covariates: Mapping[str, Any]) -> Likelihood:
    return Likelihood(model, {model.variable: x[0] if len(x) == 1 else x, **covariates})


def _pilot(likelihood: Likelihood) -> tuple[np.ndarray, int]:
    """From a close look at a few samples: a typical estimate, and the guesses that each needs."""
    n, p, bent = likelihood.n, len(likelihood.model.params), likelihood.shape.bent
    few, each = likelihood.box[: max(1, min(16, 10_000 // n))], 2 if bent else 6
    runs = ascend(likelihood, guess(likelihood, few, each, 4)[0], few.repeat(each), steps=40)
    tops = best(runs, each)
    found = tops.theta[tops.status == PEAK]
    typical = np.median(found if len(found) else tops.start, axis=0)
    if bent or likelihood.kernel.mixes:
        return typical, 0 if bent else 12
    simple = not likelihood.model.covariates and likelihood.censored is None
    if simple and not likelihood.kernel.reduced:
        tiny = likelihood.part(slice(3 * p + 1))  # several modes show soonest in the least data
        few = tiny.box[:24]
        runs += ascend(tiny, guess(tiny, few, each, 2)[0], few.repeat(each), steps=24)
    groups = (runs[k : k + each] for k in range(0, len(runs), each))
    return typical, 8 * any(len(peaks(group)) > 1 for group in groups)


@np.errstate(all="ignore")
def fit_all(batches: Batches, reps: int, start: Any = None) -> tuple[Runs, np.ndarray]:
    parts: list[Runs] = []
    errors, bar = [], None
    for likelihood in batches():
        if not parts:
            typical, guesses = _pilot(likelihood)
            if start is not None and likelihood.kernel.mixes:
                guesses = 0  # they would swap the labels that the given values fix
            start = typical if start is None else np.array(list(start.values()))
            work = reps * (30 + likelihood.size) * (1 + guesses + 10 * bool(likelihood.shape.bent))
            bar = _progress_bar(reps) if work > 2e7 and reps > likelihood.count else None
        box = likelihood.box
        width = np.where(np.isfinite(box.high - box.low), box.high - box.low, np.abs(start) + 1)
        inside = np.clip(start, box.low + width / 20, box.high - width / 20)
        theta = np.where(box.contains(start[None]), start, inside)
        runs = search_each(likelihood, box, theta, guesses)
        runs.status[~box.contains(runs.theta).all(axis=1) & (runs.status == PEAK)] = EXCLUDED
        errors.append(np.sqrt(diagonal(covariance(likelihood, runs))))
        runs = tidied(runs)
        runs.theta[runs.status != PEAK] = runs.loglik[runs.status != PEAK] = np.nan
        parts.append(runs)
        if bar:
            bar.update(likelihood.count)
    if bar:
        bar.close()
    return Runs.joined(parts), np.concatenate(errors)


def _progress_bar(total: int) -> Any:
    """A bar with no times in it, so that a notebook's saved output does not depend on the clock."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:30}| {n:,} of {total:,} samples"
    return tqdm(
        total=total, bar_format=layout, file=sys.stdout, mininterval=0, miniters=1, ncols=80
    )


def fit_many(model: Model, samples: Any, covariates: Any = None) -> Fits:
    """Fit each row of a 2-D array. Any covariates are the same for every sample."""
    x, columns = read_samples(model, samples, covariates)
    reps, n = x.shape

    def batches() -> Iterator[Likelihood]:
        for rows in np.split(x, np.cumsum(batch_sizes(reps, n))[:-1]):
            yield batch_of(model, rows, columns)

    runs, errors = fit_all(batches, reps)
    return Fits(model, n, runs, errors, batches)
