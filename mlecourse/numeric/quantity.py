"""Estimates any formula in the parameters, by invariance and the delta method."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..formula.typeset import plain
from .compile.kernel import value_and_gradient
from .compile.likelihood import Likelihood, unpack
from .hypotheses import Test, judged
from .optimise.ascent import ascend
from .optimise.climbs import PEAK
from .optimise.inference import crossing, cut_off, extremes, one_of
from .report.display import Interval, Table, Tabular, number

if TYPE_CHECKING:
    from .fitting import Fit


@dataclass(frozen=True, eq=False)
class _Tethered(Likelihood):
    """A likelihood less a penalty for the distance of a formula from a target, one for each row."""

    formula: Any = None
    targets: Any = None
    stiffness: float = 0.0

    def value(self, theta: np.ndarray, rows: Any = None, edges: bool = False) -> np.ndarray:
        miss = self.formula(theta)[0] - self.targets
        return super().value(theta, rows, edges) - self.stiffness * miss**2 / 2

    def derivatives(self, theta: np.ndarray, rows: Any = None, epsilon: float = 0) -> np.ndarray:
        out = super().derivatives(theta, rows, epsilon)
        (loglik, score, hessian), (value, gradient) = unpack(out), self.formula(theta)
        gradient = gradient if self.basis is None else gradient @ self.basis
        miss = value - self.targets
        loglik -= self.stiffness * miss**2 / 2
        score -= self.stiffness * miss[:, None] * gradient
        hessian -= self.stiffness * gradient[:, None] * gradient[:, :, None]
        return out


@dataclass(frozen=True, repr=False, eq=False)
class Transformed(Tabular):
    """The MLE of a formula, which is the formula at the MLE, and its standard error."""

    formula: sp.Expr
    estimate: float
    se: float
    fit: "Fit" = field(repr=False)

    @np.errstate(all="ignore")
    def interval(self, method: str = "profile", level: float = 0.95) -> Interval:
        """The formula's range over the likelihood region, or with "wald", estimate ± z * se."""
        fit, cut, names = self.fit, cut_off(level), self._names
        note = fit.caveat(names, one_of(method, "profile", "wald"))
        if method == "wald":
            return Interval(self.estimate + np.sqrt(cut) * self.se * np.array([-1, 1]), note)
        if len(names) == 1:
            return Interval(self._image(names[0], fit.interval(names[0], level=level)), note)
        ends = np.full(2, np.nan)
        if not (fit.run.edge.any() or fit.likelihood.shape.bent):
            ends = extremes(fit.likelihood, fit.run, self._at, cut, curves=True)[0]
        if (sides := np.flatnonzero(np.isnan(ends))).size:
            sign, unit = 2.0 * sides - 1, self._unit()

            def measure(_: Any, values: np.ndarray) -> np.ndarray:
                return np.array([self._ratio(value, unit) for value in values])

            centre = np.full(len(sides), self.estimate)
            ends[sides] = crossing(measure, centre, sign * unit, sign * np.inf, cut)
        return Interval(ends, note)

    @np.errstate(all="ignore")
    def test(self, value: float, method: str = "lr") -> Test:
        """Test that the formula equals a value, by "lr" or "wald"."""
        if one_of(method, "lr", "wald") == "wald":
            found = np.square((self.estimate - value) / np.float64(self.se))
        else:
            found = self._ratio(value, self._unit())
        hypothesis = f"{plain(self.formula)} = {value:g}"
        note = self.fit.caveat(self._names, method, test=True)
        return judged(method, hypothesis, found, 1, self.estimate - value, note)

    @property
    def _names(self) -> list[str]:
        return [symbol.name for symbol in self.fit.model.theta if self.formula.has(symbol)]

    @property
    def _at(self) -> Any:
        return value_and_gradient(self.fit.model, self.formula)

    def _image(self, name: str, ends: Interval) -> tuple[float, float]:
        """The least and greatest value over a parameter's interval. It may turn inside."""
        k, found = list(self.fit.model.params).index(name), []
        for sign in (-1, 1):
            low, high = np.clip(ends, -1e300, 1e300)
            for _ in range(8):
                points = self.fit.run.theta.repeat(201, axis=0)
                points[:, k] = np.linspace(low, high, 201)
                values = sign * self._at(points)[0]
                top = int(np.nanargmax(values))
                low, high = points[[max(top - 1, 0), min(top + 1, 200)], k]
            pole = abs(values[top]) > 1e12 * (abs(self.estimate) + np.nan_to_num(self.se) or np.inf)
            found.append(sign * (np.inf if pole and values[top] > 0 else values[top]))
        return found[0], found[1]

    def _unit(self) -> float:
        """Roughly how far the formula can move."""
        if self.se > 0:
            return self.se
        points = self.fit.run.theta.repeat(2 * len(self.fit.estimates), axis=0)
        for k, name in enumerate(self.fit.estimates):
            points[2 * k : 2 * k + 2, k] = self.fit.interval(name, level=0.68)
        change = np.abs(self._at(points)[0] - self.estimate)
        return float(change[np.isfinite(change)].max())

    def _ratio(self, value: float, unit: float) -> float:
        """2(ℓ̂ - ℓ) with the formula held at a value, by the method of multipliers."""
        fit, theta, target = self.fit, self.fit.run.theta, value
        data = {f.name: getattr(fit.likelihood, f.name) for f in fields(Likelihood)}
        for stiffness in np.array([10, 1e2, 1e2, 1e3, 1e3, 1e4, 1e4, 1e6, 1e8]) / unit**2:
            tethered = _Tethered(**data, formula=self._at, targets=target, stiffness=stiffness)
            run = ascend(tethered, theta, tethered.box)
            theta = run.theta
            miss = self._at(theta)[0][0] - value
            ratio = 2 * (fit.loglik - fit.likelihood.value(theta, edges=True)[0])
            if abs(miss) < 1e-5 * unit and run.status[0] == PEAK:
                break
            target = value + (target - value - miss) / 10
        slope = stiffness * (miss + value - tethered.targets)  # of the profile, where it ended
        return max(ratio + 2 * slope * miss, 0) if abs(miss) < 1e-3 * unit else np.inf

    def _table(self) -> Table:
        ends = self.interval()
        row = [plain(self.formula), *(number(v, self.se) for v in (self.estimate, self.se, *ends))]
        header = ["", "estimate", "std. error", "95% from", "to"]
        method = (
            "The standard error is by the delta method, and the interval by profile likelihood."
        )
        notes = [method, ends.note] if ends.note else [method]
        return Table("A function of the parameters", header, [row], notes)


@np.errstate(all="ignore")
def transformed(fit: "Fit", formula: str | sp.Expr) -> Transformed:
    model = fit.model
    expr = model.read(formula)
    used = np.array([expr.has(symbol) for symbol in model.theta])
    if not used.any():
        raise ValueError(f"The formula must hold one of the parameters: {', '.join(model.params)}.")
    (estimate,), (gradient,) = value_and_gradient(model, expr)(fit.run.theta)
    if np.isnan(estimate):
        raise ValueError(f"{plain(expr)} is not defined at the estimates.")
    variance = gradient[used] @ fit.cov[np.ix_(used, used)] @ gradient[used]
    # With a zero gradient the delta method would claim that there is no uncertainty at all.
    se = np.sqrt(variance) if variance > 0 else np.nan
    return Transformed(expr, float(estimate), float(se), fit)
