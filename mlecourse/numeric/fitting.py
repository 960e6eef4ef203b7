"""Fits a model to one data set, and answers questions about the fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..formula.typeset import listed
from ..model.model import Model
from ..model.sample import named, position, read_censored, read_data, read_values
from .compile.functions import invert
from .compile.likelihood import Likelihood, unpack
from .hypotheses import HALVED, NAMES, NO_MIXTURE, NO_THEORY, Test, judged
from .optimise.climbs import Runs
from .optimise.inference import covariance, intervals, one_of, restricted, statistic
from .optimise.maximum import history, maximise, path, tidied
from .quantity import Transformed, transformed
from .report.display import Interval, Table, Tabular, number
from .report.notes import irregular, notes_on

if TYPE_CHECKING:
    import pandas as pd


@np.errstate(all="ignore")
def fit(
    model: Model, data: Any, censored: Any = None, start: Mapping[str, float] | None = None
) -> "Fit":
    """The maximum likelihood estimates. Raises `NoMLE`, with the reason, if there are none.

    Args:
        data: A list, array or Series; or a DataFrame or dict of columns.
        censored: True for each value that is only known to be exceeded; or that column's name.
        start: Values to try as well as the search's own.
    """
    columns = read_data(model, data, censored)
    likelihood = Likelihood(model, columns, read_censored(censored, data, columns[model.variable]))
    start = None if start is None else read_values(model, start, partial=True)
    likelihood, run, runs = maximise(likelihood, start)
    return Fit(likelihood, tidied(run), runs, covariance(likelihood, run)[0])


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Tabular):
    """The log-likelihood at held values, and where the other parameters then go."""

    loglik: Any
    estimates: dict[str, Any]

    def _table(self) -> Table:
        cells = np.column_stack([np.ravel(a) for a in (*self.estimates.values(), self.loglik)])
        rows = [[number(value) for value in row] for row in cells[:: 1 + len(cells) // 13]]
        title = f"Profile log-likelihood, at {len(rows)} of its {len(cells)} points"
        return Table(title, [*self.estimates, "log-likelihood"], rows)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Tabular):
    """A model fitted to data. `cov` is the inverse of the observed information."""

    likelihood: Likelihood
    run: Runs
    runs: Runs
    cov: np.ndarray

    @property
    def model(self) -> Model:
        return self.likelihood.model

    @property
    def data(self) -> dict[str, np.ndarray]:
        return self.likelihood.columns

    @property
    def censored(self) -> np.ndarray | None:
        return self.likelihood.censored

    @property
    def n(self) -> int:
        return self.likelihood.n

    @property
    def rows(self) -> int:
        """The terms that one evaluation costs: 1 if the data reduce to sufficient statistics."""
        return self.likelihood.size

    @property
    def estimates(self) -> dict[str, float]:
        return named(self.model, self.run.theta[0])

    @property
    def se(self) -> dict[str, float]:
        return named(self.model, np.sqrt(self.cov.diagonal()))

    @property
    def loglik(self) -> float:
        return float(self.run.loglik[0]) + 0.0

    @property
    def aic(self) -> float:
        return 2 * len(self.cov) - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.n)) * len(self.cov) - 2 * self.loglik

    @cached_property
    def notes(self) -> list[str]:
        with np.errstate(all="ignore"):
            found = notes_on(self.likelihood, self.run, self.runs, np.sqrt(self.cov.diagonal()))
            return list(dict.fromkeys(found))

    @cached_property
    def history(self) -> "pd.DataFrame":
        """The optimiser's path from the start that won: a row for each step that it kept."""
        return history(self.likelihood, self.run)

    @np.errstate(all="ignore")
    def covariance(self, kind: str = "observed") -> np.ndarray:
        """From the "observed" or "expected" information, or the "sandwich" for a wrong model."""
        if one_of(kind, "observed", "expected", "sandwich") == "expected":
            self._refuse_censored()
        return covariance(self.likelihood, self.run, kind)[0]

    def standard_errors(self, kind: str = "observed") -> dict[str, float]:
        return named(self.model, np.sqrt(self.covariance(kind).diagonal()))

    @np.errstate(all="ignore")
    def interval(self, name: str, method: str = "profile", level: float = 0.95) -> Interval:
        """A confidence interval: "profile" (likelihood ratio), "wald" or "score"."""
        k = position(self.model, name)
        ends = intervals(self.likelihood, self.run, np.sqrt(self.cov[k, k, None]), k, method, level)
        return Interval(ends[0], self.caveat([name], method))

    @np.errstate(all="ignore")
    def test(self, null: Mapping[str, float], method: str = "lr") -> Test:
        """Test that parameters have these values, by "lr", "wald" or "score". The rest are free."""
        null = read_values(self.model, null, partial=True, closure=True)
        held = {position(self.model, name): value for name, value in null.items()}
        at, gap = list(held), self.run.theta[0, list(held)] - list(held.values())
        if one_of(method, *NAMES) == "wald":
            precision = invert(self.cov[np.ix_(at, at)][None], np.zeros((1, len(at)), bool))[0]
            found = gap @ precision @ gap
        else:
            for k, value in held.items():  # an open end is tested as a limit
                inner = self.likelihood.box.inner[0, :, k]
                held[k] = next(iter(inner[np.isclose(value, inner, 1e-15, 1e-99)]), value)
            found = statistic(method, self.likelihood, self.run, np.zeros(1, int), held)[0]
        note = self.caveat(null, method, test=True)
        on_edge = any(value in self.model.params[name].ends() for name, value in null.items())
        if on_edge and note != NO_THEORY and method != "score" and not np.isnan(found):
            note = HALVED if len(null) == 1 else NO_MIXTURE
        hypothesis = ", ".join(f"{name} = {value:g}" for name, value in null.items())
        return judged(method, hypothesis, found, len(null), gap[0], note)

    def caveat(self, names: Iterable[str], method: str, test: bool = False) -> str:
        """Why an interval or a test about these parameters is not what it seems, if it is not."""
        jumpy = irregular(self.likelihood).intersection(names)
        missing = [name for name in names if np.isnan(self.se[name])]
        if test and jumpy:
            return NO_THEORY
        if missing and (method == "wald" or jumpy and method == "score"):
            return f"There is no {NAMES[method]} result, as {missing[0]} has no standard error."
        if jumpy or missing and method != "score":
            what = "p-value" if test else "level"
            blamed = listed(missing or sorted(jumpy))
            return f"The {what} is only nominal: χ² theory does not hold for {blamed} here."
        return ""

    def transform(self, formula: str | sp.Expr) -> Transformed:
        """The estimate, standard error and interval of a formula in the parameters."""
        return transformed(self, formula)

    def _points(self, values: Mapping[str, Any]) -> tuple[np.ndarray, tuple[int, ...]]:
        """Values broadcast to points (B, p), and their shape. Names left out stay at the MLE."""
        given = {position(self.model, name): np.asarray(v, float) for name, v in values.items()}
        shape = np.broadcast_shapes(*(value.shape for value in given.values()))
        points = np.empty((*shape, len(self.cov)))
        for k, estimate in enumerate(self.run.theta[0]):
            points[..., k] = given.get(k, estimate)
        return points.reshape(-1, len(self.cov)), shape

    @np.errstate(all="ignore")
    def loglik_at(self, values: Mapping[str, Any]) -> Any:
        """The log-likelihood at numbers or arrays, which broadcast; -inf outside the space."""
        points, shape = self._points(values)
        loglik = np.full(len(points), -np.inf)
        inside = self.likelihood.box.contains(points).all(axis=1)
        loglik[inside] = self.likelihood.value(points[inside], edges=True)
        return loglik.reshape(shape)[()]

    @np.errstate(all="ignore")
    def _derivatives_at(self, values: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        (points, shape), box, p = self._points(values), self.likelihood.box, len(self.cov)
        found = self.likelihood.derivatives(box.clip(points))
        found[~(box.contains(points).all(axis=1) & (found[:, 0] > -np.inf))] = np.nan
        _, score, hessian = unpack(found)
        back = self.likelihood.from_axes
        return (score @ back).reshape(*shape, p), (back.T @ hessian @ back).reshape(*shape, p, p)

    def score_at(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The first derivatives of the log-likelihood; NaN outside the space."""
        return named(self.model, list(np.moveaxis(self._derivatives_at(values)[0], -1, 0)))

    def hessian_at(self, values: Mapping[str, Any]) -> np.ndarray:
        """The matrix of second derivatives. Its negative is the observed information."""
        return self._derivatives_at(values)[1]

    @np.errstate(all="ignore")
    def information_at(self, values: Mapping[str, Any]) -> np.ndarray:
        """The expected information of the whole sample, given its covariates."""
        self._refuse_censored()
        (points, shape), back = self._points(values), self.likelihood.from_axes
        found = np.full((len(points), *back.shape), np.nan)
        inside = self.likelihood.box.contains(points).all(axis=1) & (not irregular(self.likelihood))
        if inside.any():
            found[inside] = back.T @ self.likelihood.information(points[inside]) @ back
        return found.reshape(*shape, *back.shape)

    def _refuse_censored(self) -> None:
        if self.censored is not None:
            raise ValueError(
                "The expected information depends on how values come to be censored, which the "
                "model does not say. Use the observed information."
            )

    @np.errstate(all="ignore")
    def profile(self, values: Mapping[str, Any]) -> Profile:
        """Hold these parameters at numbers or arrays, and maximise over the others."""
        points, shape = self._points(values)
        held = {k: points[:, k] for k in (position(self.model, name) for name in values)}
        rows = np.zeros(len(points), int)
        runs = restricted(self.likelihood, self.run, rows, held)
        runs.theta[:, list(held)] = points[:, list(held)]
        columns = (column.reshape(shape)[()] for column in runs.theta.T)
        return Profile(runs.loglik.reshape(shape)[()], named(self.model, columns))

    def to_frame(self, method: str = "profile", level: float = 0.95) -> "pd.DataFrame":
        """A row for each parameter: estimate, se, and the low and high ends of its interval."""
        import pandas as pd

        se, estimates = self.se, self.estimates.items()
        rows = {k: [v, se[k], *self.interval(k, method, level)] for k, v in estimates}
        return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "low", "high"])

    def _table(self) -> Table:
        return self._summary

    @cached_property
    def _summary(self) -> Table:
        # Profiles cost several fits each, and with this much data Wald's intervals agree with them.
        wald = self.likelihood.size * len(self.cov) > 500_000 and not self.run.edge.any()
        method, rows = "wald" if wald else "profile", []
        for name, estimate in self.estimates.items():
            se, (low, high) = self.se[name], self.interval(name, method)
            unit = se if se > 0 else (high - low) / 4
            ends = [number(end, unit) for end in (low, high)]
            rows.append([name, number(estimate, unit), number(se), *ends])
        censored = "" if self.censored is None else f" ({self.censored.sum():,} censored)"
        title = f"Maximum likelihood fit, n = {self.n:,}{censored}"
        header = ["", "estimate", "std. error", f"95% {'Wald' if wald else 'profile'} from", "to"]
        facts = {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic}
        footer = ", ".join(f"{label} {number(value, 1)}" for label, value in facts.items())
        return Table(title, header, rows, [footer, *(f"Note: {note}" for note in self.notes)])


@np.errstate(all="ignore")
def newton_steps(
    fit: Fit, start: Mapping[str, float], method: str = "newton", steps: int = 8
) -> "pd.DataFrame":
    """The textbook iteration θ ← θ + I⁻¹ score, with no safeguard, so that it can be seen to fail.

    I is minus the Hessian for "newton", and the expected information for "scoring". Row 0 is the
    start. The table stops early at a point outside the parameter space, where loglik is -inf.
    """
    one_of(method, "newton", "scoring")
    at, rows = fit.estimates | read_values(fit.model, start, partial=True), []
    for _ in range(steps + 1):
        rows.append([*at.values(), fit.loglik_at(at)])
        score, hessian = fit._derivatives_at(at)
        information = -hessian if method == "newton" else fit.information_at(at)
        if not (np.isfinite(information).all() and np.linalg.slogdet(information)[0]):
            break
        step = np.linalg.solve(information, score)
        at = {name: at[name] + change for name, change in zip(at, step, strict=True)}
    return path(fit.model, rows)
