"""The result of a test, with a p-value only where the theory gives one."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .report.display import Table, Tabular, number

NAMES = {"lr": "Likelihood ratio", "wald": "Wald", "score": "Score"}
NO_THEORY = (
    "There is no p-value: the statistic is not χ² when a parameter moves the support or a jump. "
    "Find its distribution with `simulate`."
)
HALVED = (
    "The null value is on the edge of the range, so the statistic is 0 half of the time and χ² "
    "otherwise (Chernoff 1954). The p-value is half the χ² one."
)
NO_MIXTURE = (
    "There is no p-value: the null hypothesis lies on an edge of the parameter space, where the "
    "statistic is not χ². Find its distribution with `simulate`."
)


@dataclass(frozen=True, repr=False)
class Test(Tabular):
    """A test statistic on the χ² scale. With one degree of freedom, `z` is its signed root."""

    __test__ = False  # not one for pytest

    method: str
    hypothesis: str
    statistic: float
    df: int
    p_value: float
    z: float
    note: str

    def _table(self) -> Table:
        row = [self.hypothesis, number(self.statistic, 1), str(self.df), number(self.p_value)]
        header = ["null hypothesis", "χ²", "df", "p-value"]
        return Table(f"{NAMES[self.method]} test", header, [row], [self.note] * bool(self.note))


def judged(method: str, hypothesis: str, statistic: float, df: int, sign: float, note: str) -> Test:
    """A test, with the p-value that its note calls for."""
    p_value = special.chdtrc(df, statistic)
    if note == HALVED:
        p_value = p_value / 2 if statistic > 1e-9 else 1
    elif note in (NO_THEORY, NO_MIXTURE) and statistic < np.inf:
        p_value = np.nan
    if statistic == np.inf:
        note = "The data are impossible under the null hypothesis."
    z = np.copysign(np.sqrt(statistic), sign) if df == 1 else np.nan
    return Test(method, hypothesis, float(statistic), df, float(p_value), float(z), note)
