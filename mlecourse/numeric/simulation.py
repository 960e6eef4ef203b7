"""Sampling distributions, by simulation and by the bootstrap."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..model.model import Model
from ..model.sample import named, position, read_covariates, read_values
from .compile.functions import invert
from .compile.likelihood import Likelihood
from .fitting import Fit
from .many import Fits, batch_of, batch_sizes, fit_all
from .optimise.climbs import PEAK
from .optimise.inference import cut_off, one_of, statistic
from .report.display import Interval, Table, number
from .report.notes import irregular
from .sampling import count, quantile_function

_KEPT = 2_000_000  # a simulation keeps its samples if they hold no more numbers than this


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Fits):
    """The sampling distribution of the MLE. Its summaries leave out samples that have none."""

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
        return named(self.model, np.where(fixed, np.nan, np.sqrt(cov[0].diagonal())))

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
        k, cut, hits = position(self.model, name), cut_off(level), np.intp(0)
        if one_of(method, "wald", "profile", "score") == "wald":
            miss = self.estimates[name] - self.values[name]
            return float(np.mean(miss**2 <= cut * self.se[name] ** 2))
        for likelihood, runs, _ in self._each_batch():  # an interval holds what its test accepts
            if (rows := np.flatnonzero(runs.status == PEAK)).size:
                found = statistic(method, likelihood, runs, rows, {k: self.values[name]})
                hits += np.count_nonzero(found <= cut)
        return float(hits / self.reps)

    def _table(self) -> Table:
        rows = []
        for name, true in self.values.items():
            sd, covered = self.variance[name] ** 0.5, f"{self.coverage(name):.1%}"
            bias = self.bias[name]
            cells = [number(true), number(true + bias, sd, 4), number(bias, sd, 3)]
            cells += [number(sd, digits=4), number(self.mse[name], digits=4)]
            rows.append([name, *cells, "–" if np.isnan(self.se[name]).all() else covered])
        title = f"The MLE in {self.reps:,} simulated samples of n = {self.n:,}"
        header = ["", "true value", "mean estimate", "bias", "std. deviation", "MSE"]
        return Table(title, [*header, "95% Wald covers"], rows, self._missing())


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
        tails = (1 - level) / 2, (1 + level) / 2
        ends = [self._over_fits(partial(np.quantile, q=q))[name] for q in tails]
        doubt = f"The bootstrap is not reliable for {name}, whose estimate is on an edge."
        return Interval(ends, doubt if np.isnan(self.fit.se[name]) else "")

    def _table(self) -> Table:
        rows, notes = [], self._missing()
        for name, estimate in self.fit.estimates.items():
            se, ends = self.se[name], self.interval(name)
            errors = [number(value, digits=4) for value in (self.fit.se[name], se)]
            low, high = (number(end, se, 4) for end in ends)
            rows.append([name, number(estimate, se, 4), *errors, low, high])
            notes += [ends.note] * bool(ends.note)
        header = ["", "estimate", "std. error", "bootstrap s.e.", "95% percentile from", "to"]
        title = f"{self.kind.capitalize()} bootstrap, {self.reps:,} resamples"
        return Table(title, header, rows, notes)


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
        for size in batch_sizes(reps, n):
            yield batch_of(model, quantile(rng.random((size, n))), columns)

    runs, errors = fit_all(batches, reps, values)
    return Simulation(model, n, runs, errors, batches, values)


def bootstrap(fit: Fit, reps: int = 1000, seed: Any = None, kind: str = "parametric") -> Bootstrap:
    """Refit samples from the fitted model ("parametric") or from the rows of the data ("plain")."""
    model, n, reps = fit.model, fit.n, count("reps", reps)
    if one_of(kind, "parametric", "plain") == "parametric":
        if fit.censored is not None:
            raise ValueError(
                'The model does not say how values come to be censored. Use kind="plain".'
            )
        found = simulate(model, fit.estimates, n, reps, seed, fit.data)
        return Bootstrap(model, n, found.runs, found.errors, found.batches, fit, kind)
    state = _frozen(seed)

    def batches() -> Iterator[Likelihood]:
        rng = np.random.default_rng(state)
        for size in batch_sizes(reps, n):
            rows = rng.integers(n, size=(size, n))
            if not model.covariates and fit.censored is None:
                yield batch_of(model, fit.likelihood.x[rows], {})
                continue
            # A resample of whole rows is the same data, with each row counted as often as drawn.
            counts = np.bincount((rows + n * np.arange(size)[:, None]).ravel(), minlength=size * n)
            weights = counts.reshape(size, n).astype(float)
            yield replace(fit.likelihood, weights=weights[0] if size == 1 else weights)

    runs, errors = fit_all(batches, reps, fit.estimates)
    return Bootstrap(model, n, runs, errors, batches, fit, kind)


def _frozen(seed: Any) -> Any:
    """A seed that gives the same stream at each use, even if it was None or a generator."""
    if isinstance(seed, int | np.integer):
        return seed
    return np.random.default_rng(seed).integers(2**63)
