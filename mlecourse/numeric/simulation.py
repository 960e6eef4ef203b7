"""Fits many samples at once: given ones, simulated ones, or bootstrap resamples."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import position, read_covariates, read_samples, read_values
from ..model import Model
from .display import Interval, Table, Tabular, number
from .fitting import Fit, tidied
from .inference import covariance, cut_off, intervals, invert, one_of, statistic
from .likelihood import Likelihood
from .newton import PEAK, Runs, diagonal
from .notes import irregular
from .rough import ascend, best
from .sampling import count, quantile_function
from .search import peaks, search_each
from .starts import guess

Batches = Callable[[], Iterator[Likelihood]]  # gives the same samples each time it is called

_NUMBERS = 250_000  # in one batch of samples
_KEPT = 2_000_000  # a simulation keeps its samples if they hold no more numbers than this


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
        return dict(zip(self.model.params, self.runs.theta.T, strict=True))

    @property
    def se(self) -> dict[str, Any]:
        return dict(zip(self.model.params, self.errors.T, strict=True))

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
        found = [
            intervals(lik, runs, se[:, k], k, method, level) for lik, runs, se in self._each_batch()
        ]
        low, high = np.concatenate(found).T
        return low, high

    def _over_fits(self, summary: Callable[..., Any], offsets: Any = 0) -> dict[str, float]:
        found = self.runs.theta[~np.isnan(self.runs.loglik)] - offsets
        values = summary(found, axis=0) if len(found) else np.full(found.shape[1], np.nan)
        return dict(zip(self.model.params, values.tolist(), strict=True))

    def _missing(self) -> list[str]:
        text = f"{self.no_mle:,} of the {self.reps:,} samples have no MLE. Their estimates are NaN, and the table describes the rest."
        return [text] * (self.no_mle > 0)

    def _table(self) -> Table:
        mean, sd = self._over_fits(np.mean), self._over_fits(np.std)
        rows = [
            [name, number(mean[name], sd[name], 4), number(sd[name], digits=4)] for name in mean
        ]
        header = ["", "mean estimate", "std. deviation"]
        return Table(
            f"Fits to {self.reps:,} samples of n = {self.n:,}", header, rows, self._missing()
        )


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Fits):
    """The sampling distribution of the MLE. Bias, variance and MSE are over the samples with one."""

    values: dict[str, float]

    @property
    def samples(self) -> np.ndarray | None:
        """The samples, one a row; None if they are too many to hold."""
        if self.reps * self.n > _KEPT:
            return None
        return np.concatenate([np.atleast_2d(likelihood.x) for likelihood in self.batches()])

    @property
    @np.errstate(all="ignore")
    def asymptotic_se(self) -> dict[str, float]:
        """The standard errors of large-sample theory at the true values; NaN where it fails."""
        likelihood, truth = next(self.batches()), np.array([list(self.values.values())])
        jumpy, ranges = irregular(likelihood), self.model.params.items()
        fixed = [k in jumpy or r.integer or self.values[k] in r.ends() for k, r in ranges]
        cov = likelihood.on_axes(invert(likelihood.information(truth), np.array([fixed])))
        se = np.where(fixed, np.nan, np.sqrt(cov[0].diagonal()))
        return dict(zip(self.values, se.tolist(), strict=True))

    @property
    def bias(self) -> dict[str, float]:
        return self._over_fits(np.mean, list(self.values.values()))

    @property
    def variance(self) -> dict[str, float]:
        return self._over_fits(np.var)

    @property
    def mse(self) -> dict[str, float]:
        return {name: self.variance[name] + bias**2 for name, bias in self.bias.items()}

    @np.errstate(all="ignore")
    def coverage(self, name: str, method: str = "wald", level: float = 0.95) -> float:
        """The share of all samples whose interval holds the true value. No interval is a miss."""
        k, cut, hits = position(self.model, name), cut_off(level), 0
        if one_of(method, "wald", "profile", "score") == "wald":
            return float(
                np.mean((self.estimates[name] - self.values[name]) ** 2 <= cut * self.se[name] ** 2)
            )
        for likelihood, runs, _ in self._each_batch():  # an interval holds what its test accepts
            if (rows := np.flatnonzero(runs.status == PEAK)).size:
                hits += np.sum(
                    statistic(method, likelihood, runs, rows, {k: self.values[name]}) <= cut
                )
        return float(hits / self.reps)

    def _table(self) -> Table:
        rows = []
        for name, true in self.values.items():
            sd, covered = self.variance[name] ** 0.5, f"{self.coverage(name):.1%}"
            cells = [
                number(true),
                number(true + self.bias[name], sd, 4),
                number(self.bias[name], sd, 3),
            ]
            cells += [number(sd, digits=4), number(self.mse[name], digits=4)]
            rows.append([name, *cells, "–" if np.isnan(self.se[name]).all() else covered])
        header = [
            "",
            "true value",
            "mean estimate",
            "bias",
            "std. deviation",
            "MSE",
            "95% Wald covers",
        ]
        return Table(
            f"The MLE in {self.reps:,} simulated samples of n = {self.n:,}",
            header,
            rows,
            self._missing(),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Fits):
    """Refits of resampled data. Here `se` is the standard deviation of their estimates."""

    fit: Fit
    kind: str

    @property
    def se(self) -> dict[str, float]:
        return self._over_fits(lambda found, axis: np.std(found, axis, ddof=len(found) > 1))

    def interval(self, name: str, level: float = 0.95) -> Interval:
        """The percentile interval."""
        cut_off(level)
        position(self.model, name)
        ends = [
            self._over_fits(lambda a, axis, q=q: np.quantile(a, q, axis))[name]
            for q in ((1 - level) / 2, (1 + level) / 2)
        ]
        doubt = f"The bootstrap is not reliable for {name}, whose estimate is on an edge."
        return Interval(ends[0], ends[1], doubt if np.isnan(self.fit.se[name]) else "")

    def _table(self) -> Table:
        rows, notes = [], self._missing()
        for name, estimate in self.fit.estimates.items():
            se, ends = self.se[name], self.interval(name)
            errors = [number(value, digits=4) for value in (self.fit.se[name], se)]
            rows.append(
                [name, number(estimate, se, 4), *errors, *(number(end, se, 4) for end in ends)]
            )
            notes += [ends.note] * bool(ends.note)
        header = ["", "estimate", "std. error", "bootstrap s.e.", "95% percentile from", "to"]
        return Table(
            f"{self.kind.capitalize()} bootstrap, {self.reps:,} resamples", header, rows, notes
        )


def _sizes(reps: int, n: int) -> list[int]:
    step = max(1, min(_NUMBERS // n, 20_000))
    return [min(step, reps - first) for first in range(0, reps, step)]


def _batch(model: Model, x: np.ndarray, covariates: Mapping[str, Any]) -> Likelihood:
    return Likelihood(model, {model.variable: x[0] if len(x) == 1 else x, **covariates})


def _pilot(likelihood: Likelihood) -> tuple[np.ndarray, int]:
    """From a close look at a few samples: a typical estimate, and the guesses that each needs."""
    n, p, bent = likelihood.x.shape[-1], len(likelihood.model.params), likelihood.shape.bent
    few, each = likelihood.box[: max(1, min(16, 10_000 // n))], 2 if bent else 6
    runs = ascend(likelihood, guess(likelihood, few, each, 4), few.repeat(each), steps=40)
    tops = best(runs, each)
    found = tops.theta[tops.status == PEAK]
    typical = np.median(found if len(found) else tops.start, axis=0)
    if bent or likelihood.kernel.mixes:
        return typical, 0 if bent else 12
    if not (
        likelihood.kernel.reduced or likelihood.model.covariates or likelihood.censored is not None
    ):
        tiny = likelihood.part(slice(3 * p + 1))  # several modes show soonest in the least data
        few = tiny.box[:24]
        runs += ascend(tiny, guess(tiny, few, each, 2), few.repeat(each), steps=24)
    groups = (runs[k : k + each] for k in range(0, len(runs.loglik), each))
    return typical, 8 * any(len(peaks(group).loglik) > 1 for group in groups)


@np.errstate(all="ignore")
def _fit_all(batches: Batches, reps: int, start: Any = None) -> tuple[Runs, np.ndarray]:
    parts, errors, bar = [], [], None
    for likelihood in batches():
        if not parts:
            typical, guesses = _pilot(likelihood)
            start = typical if start is None else np.array(list(start.values()))
            work = reps * (30 + likelihood.size) * (1 + guesses + 10 * bool(likelihood.shape.bent))
            bar = _progress_bar(reps) if work > 2e7 and reps > likelihood.count else None
        box = likelihood.box
        width = np.where(np.isfinite(box.high - box.low), box.high - box.low, np.abs(start) + 1)
        inside = np.clip(start, box.low + width / 20, box.high - width / 20)
        runs = search_each(
            likelihood, box, np.where(box.contains(start[None]), start, inside), guesses
        )
        runs.status[~box.contains(runs.theta).all(axis=1) & (runs.status == PEAK)] = -1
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
        for rows in np.split(x, np.cumsum(_sizes(reps, n))[:-1]):
            yield _batch(model, rows, columns)

    return Fits(model, n, *_fit_all(batches, reps), batches)


def simulate(
    model: Model,
    values: Mapping[str, float],
    n: int,
    reps: int = 1000,
    seed: Any = None,
    covariates: Any = None,
) -> Simulation:
    """Draw `reps` samples of size n at these true values, and fit each one."""
    values, n, reps = read_values(model, values), count("n", n), count("reps", reps)
    columns = read_covariates(model, covariates, n)
    quantile, state = quantile_function(model, values, columns), _frozen(seed)

    def batches() -> Iterator[Likelihood]:
        rng = np.random.default_rng(state)
        for size in _sizes(reps, n):
            yield _batch(model, quantile(rng.random((size, n))), columns)

    return Simulation(model, n, *_fit_all(batches, reps, values), batches, values)


def bootstrap(fit: Fit, reps: int = 1000, seed: Any = None, kind: str = "parametric") -> Bootstrap:
    """Refit samples drawn from the fitted model ("parametric") or from the rows of the data ("plain")."""
    model, n, reps = fit.model, fit.n, count("reps", reps)
    if one_of(kind, "parametric", "plain") == "parametric":
        if fit.censored is not None:
            raise ValueError(
                'The model does not say how values come to be censored. Use kind="plain".'
            )
        found = simulate(
            model, fit.estimates, n, reps, seed, fit.data if model.covariates else None
        )
        return Bootstrap(model, n, found.runs, found.errors, found.batches, fit, kind)
    state = _frozen(seed)

    def batches() -> Iterator[Likelihood]:
        rng = np.random.default_rng(state)
        for size in _sizes(reps, n):
            rows = rng.integers(n, size=(size, n))
            if not model.covariates and fit.censored is None:
                yield _batch(model, fit.likelihood.x[rows], {})
                continue
            # A resample of whole rows is the same data, with each row counted as often as drawn.
            counts = np.bincount((rows + n * np.arange(size)[:, None]).ravel(), minlength=size * n)
            yield replace(
                fit.likelihood,
                weights=counts.reshape(size, n)[0 if size == 1 else ...].astype(float),
            )

    return Bootstrap(model, n, *_fit_all(batches, reps, fit.estimates), batches, fit, kind)


def _frozen(seed: Any) -> Any:
    """A seed that gives the same stream each time it is used, even if it was None or a generator."""
    return (
        seed if isinstance(seed, int | np.integer) else np.random.default_rng(seed).integers(2**63)
    )
