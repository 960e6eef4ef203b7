"""A quantity: a parameter or any function of the parameters, with its error, interval and test."""

from dataclasses import dataclass

import numpy as np

from ..model.data import one_of
from .compile.estimand import Estimand
from .hypotheses import Test, delta_method, hypothesis_test
from .optimise.intervals import confidence_set, cut_off
from .optimise.maximum import Maximum
from .report.display import Interval, Table, Tabular, number
from .report.notes import caveat


@dataclass(frozen=True, repr=False, eq=False)
class Quantity(Tabular):
    """By invariance, the MLE of a function is that function of the MLE."""

    maximum: Maximum
    estimand: Estimand

    @property
    @np.errstate(all="ignore")
    def estimate(self) -> float:
        """The maximum likelihood estimate."""
        return self.estimand.at(self.maximum.top.theta)[0].item()

    @property
    @np.errstate(all="ignore")
    def se(self) -> float:
        """The delta method's standard error; NaN where a zero gradient would claim certainty."""
        variance = delta_method(self.maximum, [self.estimand])[1].item()
        return variance**0.5 if variance > 0 else np.nan

    @np.errstate(all="ignore")
    def interval(self, method: str = "profile", level: float = 0.95) -> Interval:
        """The shortest interval that holds every value that the test accepts.

        "profile" inverts the likelihood ratio test, "score" the score test, and "wald" gives
        estimate ± z * se. If the accepted values form several pieces, the result lists them.
        """
        cut = cut_off(level)
        if one_of(method, "profile", "wald", "score") == "wald":
            margin = np.sqrt(cut) * self.se
            pieces = [(self.estimate - margin, self.estimate + margin)]
        else:
            pieces = confidence_set(self.maximum, self.estimand, method, cut)
        note = caveat(self.maximum, self.estimand.used, method, "level")
        return Interval((pieces[0][0], pieces[-1][1]), note, pieces)

    def test(self, value: float, method: str = "lr") -> Test:
        """Test that the quantity has this value, by "lr", "wald" or "score"."""
        if not np.isfinite(value := float(value)):
            raise ValueError(f"The value to test must be a finite number, not {value}.")
        return hypothesis_test(self.maximum, {self.estimand: value}, method)

    def _table(self) -> Table:
        ends, se = self.interval(), self.se
        row = [self.estimand.label, *(number(v, se) for v in (self.estimate, se, *ends))]
        header = ["", "estimate", "std. error", "95% from", "to"]
        how = "The standard error is by the delta method, and the interval by profile likelihood."
        return Table("A function of the parameters", header, [row], [how, *ends.remarks])
