"""Times regressions, from the DataFrame to standard errors, beside statsmodels and glum."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from fit import cell, seconds
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import mlecourse as mle
from mlecourse import models

LEVELS = [0, 1, 2, 3]


def table(n, p):
    """Normal columns and a factor of four levels, which with the intercept make p coefficients."""
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, p - 4))
    data = pd.DataFrame(x, columns=[f"x{k}" for k in range(p - 4)], copy=False)
    terms = " + ".join([*data, "C(group)"])
    data["group"] = rng.integers(4, size=n)
    eta = x @ np.linspace(-1, 1, p - 4) * 1.5 / p**0.5 + 0.2 * data["group"].to_numpy()
    data["yes"] = rng.binomial(1, expit(eta))
    data["count"] = rng.poisson(np.exp(eta))
    data["spread"] = rng.negative_binomial(2, 2 / (2 + np.exp(eta)))
    data["level"] = np.digitize(eta + rng.logistic(size=n), [-1, 0, 1])
    return data, terms


def jobs(data, terms):
    """For each model: ours, statsmodels' and, where it has the model, glum's."""

    def ours(base, response, left):
        return mle.fit(mle.regression(base, response, f"{left} ~ {terms}"), data)

    def glum(family, response):
        peer = GeneralizedLinearRegressor(family=family, alpha=0, formula=f"{response} ~ {terms}")
        peer.set_params(drop_first=True, robust=False)
        return peer.fit(data, store_covariance_matrix=True)

    def peer(model, response, **options):
        return model(f"{response} ~ {terms}", data, **options).fit(disp=0)

    return {
        "logit": (
            lambda: ours(models.bernoulli, "yes", "logit(p)").se,
            lambda: peer(smf.logit, "yes").bse,
            lambda: glum("binomial", "yes"),
        ),
        "Poisson": (
            lambda: ours(models.poisson, "count", "log(lambda)").se,
            lambda: peer(smf.poisson, "count").bse,
            lambda: glum("poisson", "count"),
        ),
        "negative binomial": (
            lambda: ours(models.negative_binomial, "spread", "log(mu)").se,
            lambda: peer(smf.negativebinomial, "spread").bse,
        ),
        "ordered logit": (
            lambda: ours(models.ordered_logit(LEVELS), "level", "eta").se,
            lambda: (
                OrderedModel.from_formula(f"level ~ {terms}", data, distr="logit")
                .fit(method="bfgs", disp=0)
                .bse
            ),
        ),
        "multinomial": (
            lambda: ours(models.multinomial(LEVELS), "level", "eta").se,
            lambda: peer(smf.mnlogit, "level").bse,
        ),
        "logit and a marginal effect": (
            lambda: ours(models.bernoulli, "yes", "logit(p)").effect("x0").se,
            lambda: peer(smf.logit, "yes").get_margeff().margeff_se,
        ),
    }


def main(skipped):
    print("Milliseconds, ours / the peer's (and the ratio).\n")
    print("| model | rows × coefficients | statsmodels | glum |\n| --- | --- | --- | --- |")
    for n, p in (2000, 10), (200_000, 40):
        for name, each in jobs(*table(n, p)).items():
            each[0]()
            if n > 2000 and name in skipped:
                each = each[:1]
            ours, *theirs = seconds(*each, budget=0.6)
            cells = [cell(ours, peer) for peer in theirs] or [f"{ours * 1e3:.3g}"]
            print(f"| {name} | {n:,} × {p} | {' | '.join([*cells, ''][:2])} |", flush=True)
    print("\n| logit | seconds | peak memory, in design matrices |\n| --- | --- | --- |")
    for n in 250_000, 1_000_000:
        job = jobs(*table(n, 100))["logit"][0]
        tracemalloc.start()
        start = time.process_time()
        job()
        took, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {n:,} × 100 | {took:.1f} | {peak / (800 * n):.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main([] if "--all" in sys.argv else ["ordered logit"])  # its peer takes many minutes
