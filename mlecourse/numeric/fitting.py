"""Fits a model to one data set, and answers questions about the fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from ..formula.evaluating import Values
from ..formula.stable import Array
from ..model.data import Data, named, one_of, position, read_sample, read_values
from ..model.model import Model
from .compile.estimand import estimand_of
from .compile.likelihood import Likelihood
from .hypotheses import Test, hypothesis_test
from .optimise.maximum import Maximum
from .optimise.search import search
from .optimise.surface import Surface
from .quantity import Quantity
from .report.diagnosis import check_possible, checked_maximum
from .report.display import Interval, Table, Tabular, frame
from .report.notes import notes_on
from .report.tables import fit_table, profile_table

if TYPE_CHECKING:
    from pandas import DataFrame


@np.errstate(all="ignore")
def fit(
    model: Model, data: Data, censored: Data = None, start: Mapping[str, float] | None = None
) -> "Fit":
    """The maximum likelihood estimates. Raises `NoMLE`, with the reason, if there are none.

    Args:
        data: A list, array or Series; or a DataFrame or dict of columns.
        censored: True for each value that is only known to be exceeded; or that column's name.
        start: Values to try as well as the search's own.
    """
    likelihood = Likelihood(model, read_sample(model, data, censored))
    start = None if start is None else read_values(model, start, partial=True)
    check_possible(likelihood)
    climbs = search(likelihood, start)
    return Fit(checked_maximum(likelihood, climbs, started=start is not None))


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Tabular):
    """The log-likelihood at held values, and where the other parameters then go."""

    loglik: Array
    estimates: dict[str, Array]

    def _table(self) -> Table:
        return profile_table(self.loglik, self.estimates)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Tabular):
    """A model fitted to data."""

    maximum: Maximum

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self.maximum.likelihood.model

    @property
    def data(self) -> dict[str, Array]:
        """The columns that it was fitted to."""
        return self.maximum.likelihood.sample.columns

    @property
    def censored(self) -> Array | None:
        """Which values are censored, if any are."""
        return self.maximum.likelihood.sample.censored

    @property
    def n(self) -> int:
        """The number of observations."""
        return self.maximum.likelihood.sample.n

    @property
    def estimates(self) -> dict[str, float]:
        """The values of the parameters that make the data most likely."""
        return named(self.model, self.maximum.top.theta[0])

    @property
    def cov(self) -> Array:
        """The covariance matrix of the estimates: the inverse of the observed information."""
        return self.maximum.cov[0]

    @property
    def se(self) -> dict[str, float]:
        """The standard errors: the roots of its diagonal."""
        return named(self.model, np.sqrt(self.cov.diagonal()))

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimates, with every constant of the density."""
        return float(self.maximum.top.loglik[0]) + 0.0

    @property
    def aic(self) -> float:
        """Akaike's criterion. Lower is better."""
        return 2 * len(self.cov) - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Schwarz's criterion. Lower is better."""
        return float(np.log(self.n)) * len(self.cov) - 2 * self.loglik

    @cached_property
    def notes(self) -> list[str]:
        """Sentences on edges, kinks, flat tops, spikes and other maxima."""
        return notes_on(self.maximum)

    @cached_property
    def history(self) -> "DataFrame":
        """The optimiser's path from the start that won: a row for each step that it kept."""
        return _path(self.model, self.maximum.history())

    def covariance(self, kind: str = "observed") -> Array:
        """From the "observed" or "expected" information, or the "sandwich" for a wrong model."""
        if one_of(kind, "observed", "expected", "sandwich") == "expected":
            self._refuse_censored()
        return self.maximum.covariance(kind)[0]

    def standard_errors(self, kind: str = "observed") -> dict[str, float]:
        """The roots of the diagonal of that covariance matrix."""
        return named(self.model, np.sqrt(self.covariance(kind).diagonal()))

    def transform(self, formula: str | sp.Expr) -> Quantity:
        """The estimate, standard error, interval and test of a formula in the parameters."""
        quantity = Quantity(self.maximum, estimand_of(self.model, self.model.read(formula)))
        if np.isnan(quantity.estimate):
            raise ValueError(f"{quantity.estimand.label} is not defined at the estimates.")
        return quantity

    def interval(self, name: str, method: str = "profile", level: float = 0.95) -> Interval:
        """A confidence interval: "profile" (likelihood ratio), "wald" or "score"."""
        return self._parameter(name).interval(method, level)

    def test(self, null: Mapping[str, float], method: str = "lr") -> Test:
        """Test that parameters have these values, by "lr", "wald" or "score". The rest are free."""
        null = read_values(self.model, null, partial=True, closure=True)
        held = {self._parameter(name).estimand: value for name, value in null.items()}
        return hypothesis_test(self.maximum, held, method)

    def loglik_at(self, values: Values) -> Array:
        """The log-likelihood at numbers or arrays, which broadcast; -inf outside the space."""
        return Surface(self.maximum, values).loglik()

    def score_at(self, values: Values) -> dict[str, Array]:
        """The first derivatives of the log-likelihood; NaN outside the space."""
        return Surface(self.maximum, values).derivatives()[0]

    def hessian_at(self, values: Values) -> Array:
        """The matrix of second derivatives. Its negative is the observed information."""
        return Surface(self.maximum, values).derivatives()[1]

    def information_at(self, values: Values) -> Array:
        """The expected information of the whole sample, given its covariates."""
        self._refuse_censored()
        return Surface(self.maximum, values).information()

    def profile(self, values: Values) -> Profile:
        """Hold these parameters at numbers or arrays, and maximise over the others."""
        return Profile(*Surface(self.maximum, values).profile())

    def to_frame(self, method: str = "profile", level: float = 0.95) -> "DataFrame":
        """A row for each parameter: estimate, se, and the low and high ends of its interval."""
        se, estimates = self.se, self.estimates.items()
        rows = {k: [v, se[k], *self.interval(k, method, level)] for k, v in estimates}
        return frame(rows, ["estimate", "se", "low", "high"])

    def _parameter(self, name: str) -> Quantity:
        symbol = self.model.theta[position(self.model, name)]
        return Quantity(self.maximum, estimand_of(self.model, symbol))

    def _refuse_censored(self) -> None:
        if self.censored is not None:
            raise ValueError(
                "The expected information depends on how values come to be censored, which the "
                "model does not say. Use the observed information."
            )

    def _table(self) -> Table:
        return self._summary

    @cached_property
    def _summary(self) -> Table:
        facts = {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic}
        return fit_table(self.maximum, self.interval, facts, self.notes)


@np.errstate(all="ignore")
def newton_steps(
    fit: Fit, start: Mapping[str, float], method: str = "newton", steps: int = 8
) -> "DataFrame":
    """The textbook iteration θ ← θ + I⁻¹ score, with no safeguard, so that it can be seen to fail.

    I is minus the Hessian for "newton", and the expected information for "scoring". Row 0 is the
    start. The table stops early at a point outside the parameter space, where loglik is -inf.
    """
    one_of(method, "newton", "scoring")
    at, rows = fit.estimates | read_values(fit.model, start, partial=True), []
    for _ in range(steps + 1):
        rows.append([*at.values(), fit.loglik_at(at)])
        score, hessian = Surface(fit.maximum, at).derivatives()
        information = -hessian if method == "newton" else fit.information_at(at)
        if not (np.isfinite(information).all() and np.linalg.slogdet(information)[0]):
            break
        step = np.linalg.solve(information, list(score.values()))
        at = {name: at[name] + change for name, change in zip(at, step, strict=True)}
    return _path(fit.model, rows)


def _path(model: Model, rows: list[list[float]]) -> "DataFrame":
    return frame(dict(enumerate(rows)), [*model.params, "loglik"]).rename_axis("step")
