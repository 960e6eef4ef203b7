"""Compares fits to the same data: by AIC and BIC, and by the likelihood ratio where they nest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..formula.evaluating import compute
from .compile.integrals import distributions
from .compile.likelihood import Likelihood
from .fitting import Fit
from .hypotheses import HALVED, NO_MIXTURE, NO_THEORY, Test, judged
from .optimise.ascent import ascend
from .optimise.climbs import PEAK, best
from .report.display import Table, Tabular, number
from .report.notes import irregular

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """Fits by name. `tests` has each one's test against the largest model nested in it."""

    fits: dict[str, Fit]
    tests: dict[str, Test]

    @property
    def test(self) -> Test:
        """The likelihood ratio test, when exactly one pair is nested."""
        if len(self.tests) != 1:
            raise ValueError(
                f"{len(self.tests)} pairs of these models are nested, not one. See `.tests`."
            )
        return next(iter(self.tests.values()))

    @property
    def statistic(self) -> float:
        return self.test.statistic

    @property
    def p_value(self) -> float:
        return self.test.p_value

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {name: [len(f.cov), f.loglik, f.aic, f.bic] for name, f in self.fits.items()}
        return pd.DataFrame.from_dict(rows, "index", columns=["parameters", "loglik", "aic", "bic"])

    def _table(self) -> Table:
        lowest, rows = min(fit.aic for fit in self.fits.values()), []
        for name, fit in self.fits.items():
            facts = (fit.loglik, fit.aic, fit.aic - lowest, fit.bic)
            rows.append([name, str(len(fit.cov)), *(f"{value:.2f}" for value in facts)])
        notes = [
            f"Likelihood ratio test of {test.hypothesis} within {name}: "
            f"χ² = {number(test.statistic, 1)}, "
            f"df = {test.df}, p-value {number(test.p_value, digits=4)}. {test.note}".strip()
            for name, test in self.tests.items()
        ]
        notes = notes or [
            "No model is a special case of another, so there is no likelihood ratio test."
        ]
        header = ["model", "parameters", "log-likelihood", "AIC", "ΔAIC", "BIC"]
        return Table("Model comparison (lower AIC and BIC are better)", header, rows, notes)


@np.errstate(all="ignore")
def compare(*fits: Fit, **named: Fit) -> Comparison:
    """Compare fits of the same response. Name them to label the rows: `compare(small=a, big=b)`."""
    named = {f"model {k}": fit for k, fit in enumerate(fits, 1)} | named
    if len(named) < 2 or not all(isinstance(fit, Fit) for fit in named.values()):
        raise ValueError("Give two or more results of `fit`.")
    first, *others = named.values()
    for fit in others:
        a, b = fit.likelihood, first.likelihood
        if not (np.array_equal(a.x, b.x) and np.array_equal(a.censored, b.censored)):
            raise ValueError(
                "Fits can be compared only on the same values of the response, in the same order."
            )
        if fit.model.support.integer != first.model.support.integer:
            raise ValueError(
                "A probability cannot be compared with a density: only one model is discrete."
            )
    tests = {}
    for name, big in named.items():
        for inner, small in sorted(named.items(), key=lambda item: -len(item[1].cov)):
            df, ratio = len(big.cov) - len(small.cov), 2 * (big.loglik - small.loglik)
            if df > 0 and ratio > -2e-6 and (note := _nesting(small, big)) is not None:
                tests[name] = judged("lr", inner, max(ratio, 0), df, 1, note)
                break
    return Comparison(named, tests)


def _nesting(small: Fit, big: Fit) -> str | None:
    """None unless the big model holds the small one's fitted distribution; else the test's note.

    Names are no guide, since a rate may be a scale elsewhere. So we fit the big model to that
    distribution itself, and see whether the Kullback-Leibler divergence reaches 0.
    """
    rows = np.unique(np.linspace(0, small.n - 1, 150).astype(int))
    model, spread = big.model, []
    columns = {name: big.data[name][rows] for name in model.covariates}
    values = {k: np.full(len(rows) if columns else 1, v) for k, v in small.estimates.items()}
    values |= {name: small.data[name][rows] for name in small.model.covariates}
    values = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
    for which, x, weight in distributions(small.model, values):
        live = np.nonzero(weight > 1e-13)
        spread.append((which[live[0]], x[live], weight[live]))
    which, x, weight = map(np.concatenate, zip(*spread, strict=True))
    weight *= small.n / weight.sum()
    at = {name: value[which] for name, value in values.items()} | {small.model.variable: x}
    entropy = np.sum(weight * compute(small.model.logpdf, at | small.model.known))
    columns = {name: column[which] for name, column in columns.items()}
    likelihood = Likelihood(model, {model.variable: x, **columns}, weights=weight)
    shared = [small.estimates.get(name, value) for name, value in big.estimates.items()]
    starts = np.array([big.run.theta[0], big.run.start[0], shared])
    run = best(ascend(likelihood, starts, likelihood.box.repeat(3), steps=200))
    if not abs(entropy - run.loglik[0]) < 1e-8 * small.n + 1e-5:
        return None
    if irregular(big.likelihood):
        return NO_THEORY
    se = np.sqrt(run.cov[0].diagonal())
    gap = np.abs(run.theta - likelihood.box.ends[0]).min(axis=0)
    edge = run.edge[0] & ~np.isin(range(len(se)), likelihood.shape.bent) | (gap < 1e-3 * se)
    if not edge.any() and (run.status[0] == PEAK or likelihood.ill_conditioned):
        return ""
    return HALVED if len(big.cov) - len(small.cov) == 1 else NO_MIXTURE
