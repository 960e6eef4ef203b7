"""A quick stand-in for the log-likelihood of much data, where the eye could not tell them apart."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..numeric.fitting import Fit, Profile

COSTLY = 5000  # Terms in a log-likelihood that is worth replacing.
TOLERANCE = 0.1  # On the log scale, 3.3 standard errors out: about two widths of the line.

_found: WeakKeyDictionary[Fit, "Parabola | None"] = WeakKeyDictionary()


class Parabola:
    """The quadratic approximation at the MLE, with the methods of a fit that curves need."""

    def __init__(self, fit: Fit) -> None:
        self.best, self.se, self.top = fit.estimates, fit.se, fit.loglik
        unit = np.sqrt(fit.cov.diagonal())
        self.correlation = fit.cov / np.outer(unit, unit)
        self.curvature = np.linalg.inv(self.correlation)

    def loglik_at(self, values: Mapping[str, Any]) -> Any:
        z = self._standardised({**self.best, **values})
        return self.top - np.vecdot(z @ self.curvature, z) / 2

    def score_at(self, values: Mapping[str, Any]) -> dict[str, Any]:
        slopes = -self._standardised({**self.best, **values}) @ self.curvature
        return {name: slopes[..., k] / se for k, (name, se) in enumerate(self.se.items())}

    def profile(self, values: Mapping[str, Any]) -> Profile:
        held = [list(self.best).index(name) for name in values]
        regression = np.linalg.solve(self.correlation[np.ix_(held, held)], self.correlation[held])
        estimates = self.point(self._standardised(values) @ regression)
        return Profile(self.loglik_at(estimates), estimates)

    def point(self, z: np.ndarray) -> dict[str, Any]:
        """The parameters that lie z standard errors from the MLE."""
        return {
            name: self.best[name] + se * z[..., k] for k, (name, se) in enumerate(self.se.items())
        }

    def _standardised(self, values: Mapping[str, Any]) -> np.ndarray:
        z = [(np.asarray(v) - self.best[name]) / self.se[name] for name, v in values.items()]
        return np.stack(np.broadcast_arrays(*z), axis=-1)


def stand_in(fit: Fit) -> Fit | Parabola:
    """The parabola, if it saves time and fits the end of every ridge and slice; else the fit."""
    if fit.rows < COSTLY or not np.isfinite(fit.cov).all():
        return fit
    if fit not in _found:
        parabola = Parabola(fit)
        z = np.vstack([parabola.correlation, np.diag(parabola.curvature.diagonal() ** -0.5)])
        ends = parabola.point(3.3 * np.vstack([z, -z]))
        close = np.all(np.abs(fit.loglik_at(ends) - parabola.loglik_at(ends)) < TOLERANCE)
        _found[fit] = parabola if close else None
    return _found[fit] or fit
