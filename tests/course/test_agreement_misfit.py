"""The fits of the last three lectures, against statsmodels and SciPy."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess

import mlecourse as mle

REAL, POSITIVE = "(-oo, oo)", "(0, oo)"
FLIPPERS = mle.datasets.load("penguins")["flipper"].to_numpy()
PLANS = mle.datasets.load("randhie").query("deductible == 0 and coinsurance <= 25")
VISITS = PLANS.query("coinsurance == 0")["visits"].to_numpy()
POOR = mle.datasets.load("strep_tb").query("condition == 'poor'")


def mixture_loglik(theta):
    w, mu1, delta, sigma1, sigma2 = theta
    one, two = stats.norm.pdf(FLIPPERS, mu1, sigma1), stats.norm.pdf(FLIPPERS, mu1 + delta, sigma2)
    return np.log(w * one + (1 - w) * two).sum()


def climb(loglik, start):
    options = {"xatol": 1e-7, "fatol": 1e-10, "maxiter": 5000, "maxfev": 5000}
    return optimize.minimize(lambda t: -loglik(t), start, method="Nelder-Mead", options=options).x


def test_the_penguin_mixture():
    model = mle.Model(
        "w * exp(-(x - mu1)^2 / (2*sigma1^2)) / (sigma1*sqrt(2*pi))"
        " + (1 - w) * exp(-(x - mu1 - delta)^2 / (2*sigma2^2)) / (sigma2*sqrt(2*pi))",
        {"w": "(0, 1)", "mu1": REAL, "delta": POSITIVE, "sigma1": POSITIVE, "sigma2": POSITIVE},
    )
    fit = mle.fit(model, FLIPPERS)
    peak = climb(mixture_loglik, [0.6, 190, 25, 7, 7])
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(peak, mixture_loglik))))
    assert list(fit.estimates.values()) == pytest.approx(peak, rel=1e-5)
    assert list(fit.se.values()) == pytest.approx(errors, rel=1e-3)
    assert fit.loglik == pytest.approx(mixture_loglik(peak))


@pytest.mark.parametrize(
    ("start", "height"),
    [
        ([0.03, 229.52, -29.46, 0.87, 13.34], -1381.40),
        ([0.02, 180.7, 20.56, 0.51, 13.91], -1387.02),
    ],
)
def test_the_narrow_bumps_are_local_maxima(start, height):
    peak = climb(mixture_loglik, start)
    assert mixture_loglik(peak) == pytest.approx(height, abs=0.005)
    assert np.linalg.eigvalsh(approx_hess(peak, mixture_loglik)).max() < 0


@pytest.mark.parametrize(
    ("name", "peer", "start"),
    [
        ("poisson", sm.Poisson, [1]),
        ("zero_inflated_poisson", sm.ZeroInflatedPoisson, [-1, 1.5]),
        ("negative_binomial", sm.NegativeBinomial, [1, 1]),
    ],
)
def test_three_models_of_doctor_visits(name, peer, start):
    fit = mle.fit(getattr(mle.models, name), VISITS)
    theirs = peer(VISITS, np.ones((len(VISITS), 1))).fit(start, disp=False)
    assert fit.loglik == pytest.approx(theirs.llf, abs=1e-3)
    assert fit.aic == pytest.approx(-2 * theirs.llf + 2 * len(start), abs=2e-3)


@pytest.mark.parametrize(("kind", "cov_type"), [("observed", "nonrobust"), ("sandwich", "HC0")])
def test_the_effect_of_paying(kind, cov_type):
    pays, visits = (PLANS["coinsurance"] == 25).to_numpy(float), PLANS["visits"].to_numpy()
    fit = mle.fit(mle.models.poisson_regression, {"x": pays, "y": visits})
    theirs = sm.Poisson(visits, sm.add_constant(pays)).fit(cov_type=cov_type, disp=False)
    assert list(fit.estimates.values()) == pytest.approx(theirs.params)
    assert list(fit.standard_errors(kind).values()) == pytest.approx(theirs.bse, rel=1e-5)


def test_separation_defeats_wald_but_not_the_profile():
    treated, improved = POOR["treated"].to_numpy(float), POOR["improved"].to_numpy()
    with pytest.raises(mle.NoMLE, match="separation"):
        mle.fit(mle.models.logistic_regression, {"x": treated, "y": improved})
    model = mle.Model(
        "(odds * psi^(1 - treated))^improved / (1 + odds * psi^(1 - treated))",
        {"odds": POSITIVE, "psi": "[0, oo)"},
        "{0, 1}",
        variable="improved",
        covariates=["treated"],
    )
    fit = mle.fit(model, POOR)

    def logistic(columns, offset=None):
        with warnings.catch_warnings(action="ignore"):
            return sm.GLM(improved, columns, sm.families.Binomial(), offset=offset).fit()

    free = logistic(sm.add_constant(treated))
    at_bound = logistic(np.ones(len(POOR)), -np.log(fit.interval("psi")[1]) * treated)
    assert free.pvalues[1] > 0.9
    assert 2 * (free.llf - at_bound.llf) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)
    assert fit.test({"psi": 1}).statistic == pytest.approx(2 * (free.llf - free.llnull), abs=1e-4)


def test_firths_penalty_adds_a_half_to_each_count():
    design = sm.add_constant(POOR["treated"].to_numpy(float))

    def penalised(theta):
        p = special.expit(design @ theta)
        information = design.T * (p * (1 - p)) @ design
        loglik = stats.bernoulli.logpmf(POOR["improved"], p).sum()
        return loglik + np.linalg.slogdet(information)[1] / 2

    assert np.exp(climb(penalised, [-3, 3])[1]) == pytest.approx(16.5 / 14.5 * 24.5 / 0.5, rel=1e-4)


def test_the_identified_slope_of_television_news():
    survey = mle.datasets.load("anes96")
    fit = mle.fit(mle.models.linear_regression, {"x": survey["age"], "y": survey["tv_days"]})
    theirs = sm.OLS(survey["tv_days"], sm.add_constant(survey["age"])).fit()
    assert fit.estimates["beta"] == pytest.approx(theirs.params["age"])
    assert fit.loglik == pytest.approx(theirs.llf)


@pytest.mark.parametrize(("name", "peer"), [("lognormal", stats.lognorm), ("gamma", stats.gamma)])
def test_the_projects_models_of_tumour_thickness(name, peer):
    thickness = mle.datasets.load("melanoma")["thickness"].to_numpy()
    theirs = peer.logpdf(thickness, *peer.fit(thickness, floc=0)).sum()
    assert mle.fit(getattr(mle.models, name), thickness).loglik == pytest.approx(theirs)


def test_the_projects_gap_in_the_tail_varies_less_than_a_count():
    """The solution quotes about 11 expected, and standard deviations of 3 and 2."""
    logs = np.log(mle.datasets.load("melanoma")["thickness"].to_numpy())
    draws = np.random.default_rng(0).normal(logs.mean(), logs.std(), (4000, 150))
    seen = np.sum(draws > np.log(8), axis=1)
    expected = 150 * stats.norm.sf(np.log(8), draws.mean(axis=1), draws.std(axis=1))
    assert round(expected.mean()) == 11
    assert (round(seen.std()), round(np.std(seen - expected))) == (3, 2)
