"""Predictions and checks: what is drawn is what statsmodels and SciPy give."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from scipy.special import expit
from statsmodels.genmod.families import Poisson

import mlecourse as mle
from mlecourse.show.residuals import frequencies
from tests.show.explorers import drive

ANES = mle.datasets.load("anes96")
ANES["school"] = np.array(["$_$ low", "_mid", "high"])[ANES.education // 3]
ANES["side"] = np.digitize(ANES.party, [2, 5])


def regress(model, response, formula, data=ANES, **keywords):
    return mle.fit(mle.regression(model, response, formula), data, **keywords)


def line(ax, label):
    return next(one for one in ax.lines if one.get_label() == label).get_data()


@pytest.fixture(scope="module")
def logit():
    return regress(mle.models.bernoulli, "dole", "logit(p) ~ age + ideology + school")


@pytest.fixture(scope="module")
def reference():
    return smf.logit("dole ~ age + ideology + school", ANES).fit(disp=0)


def test_a_curve_is_averaged_over_the_rows(logit, reference):
    ax = mle.plot_prediction(logit, "age", by="school")
    x, y = line(ax, "school = high")
    expected = [reference.predict(ANES.assign(age=age, school="high")).mean() for age in x]
    assert (x[0], x[-1]) == (19, 91) and y == approx(expected, rel=1e-5)
    assert ax.get_ylabel() == "P(dole = 1)"
    ax.figure.canvas.draw()  # $_$ is not maths that Matplotlib could typeset.


def test_the_band_is_walds_on_the_logit_scale():
    fit = regress(mle.models.bernoulli, "dole", "logit(p) ~ ideology")
    band = mle.plot_prediction(fit, "ideology", level=0.9).collections[0].get_paths()[0].vertices
    ends = smf.logit("dole ~ ideology", ANES).fit(disp=0).t_test([1, 3]).conf_int(0.1)[0]
    assert np.unique(band[band[:, 0] == 3, 1]) == approx(expit(ends), rel=1e-4)


def test_a_factor_has_points_and_its_levels_are_named(logit, reference):
    ax = mle.plot_prediction(logit, "school", at={"age": 40, "ideology": 4})
    rows = pd.DataFrame({"school": ["$_$ low", "_mid", "high"], "age": 40, "ideology": 4})
    points = next(one for one in ax.lines if one.get_marker() == "o")
    assert points.get_ydata() == approx(reference.predict(rows), rel=1e-5)
    assert [t.get_text().strip() for t in ax.get_xticklabels()] == [r"\$_\$ low", "_mid", "high"]


def test_each_level_has_its_probability():
    fit = regress(mle.models.multinomial([0, 1, 2]), "side", "eta ~ age + dole")
    expected = smf.mnlogit("side ~ age + dole", ANES).fit(disp=0)
    for dole, ax in enumerate(mle.plot_prediction(fit, "age", by="dole")):
        for level in range(3):
            x, y = line(ax, f"side = {level}")
            rows = pd.DataFrame({"age": x, "dole": dole})
            assert y == approx(expected.predict(rows)[level], rel=1e-4)


def test_the_explorer_describes_one_case(logit, reference):
    explorer = mle.explore_prediction(logit, "age")
    drive(explorer)
    explorer.move(case := {"age": 60, "ideology": 6, "school": "high"})
    assert f"{reference.predict(pd.DataFrame([case]))[0]:.3g} (" in explorer.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "aeg"}, "aeg is not a covariate"),
        ({"column": "age", "by": "age"}, "only in one"),
        ({"column": "age", "at": {"shool": "high"}}, "shool is not a covariate"),
        ({"column": "age", "at": {"school": "none"}}, "school"),
    ],
)
def test_slips_are_named(logit, options, message):
    with pytest.raises(ValueError, match=message):
        mle.plot_prediction(logit, **options)


def test_the_qq_plot_of_a_normal_sample_has_its_standard_scores():
    x = np.random.default_rng(0).normal(3, 2, 50)
    across, up = line(mle.plot_check(mle.fit(mle.models.normal, x))[0], "residuals")
    assert up == approx(np.sort(stats.zscore(x)), abs=1e-4)
    assert across == approx(stats.norm.ppf((np.arange(50) + 0.5) / 50))


def test_clusters_leave_the_qq_plot_with_no_band():
    fit = regress(mle.models.normal, "age", "mu ~ party", cluster="income")
    assert not mle.plot_check(fit)[0].collections


@pytest.mark.parametrize("scale", [1, 40, 4000])
def test_a_rootogram_has_the_expected_frequencies(scale):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose": rng.uniform(0, 2, 80)})
    data["y"] = rng.poisson(scale * np.exp(data.dose))
    edges, observed, expected = frequencies(
        regress(mle.models.poisson, "y", "log(lambda) ~ dose", data)
    )
    means = smf.glm("y ~ dose", data, family=Poisson()).fit().predict()
    assert expected == approx(np.diff(stats.poisson(means).cdf(edges[:, None]).sum(1)), abs=1e-3)
    assert observed.sum() == 80


def test_a_rootogram_allows_for_counts_and_truncation():
    fit = mle.fit(mle.models.poisson, [1, 2, 3, 4], counts=[65, 22, 3, 1], truncated=(0, None))
    edges, observed, expected = frequencies(fit)
    law = stats.poisson(fit.estimates["lambda"])
    assert edges[0] == 0 and list(observed) == [65, 22, 3, 1, 0]
    assert expected == approx(91 * law.pmf(edges[1:]) / law.sf(0))


def test_the_check_explorer():
    fit = regress(mle.models.poisson, "tv_days", "log(lambda) ~ age + school")
    explorer = mle.explore_check(fit, against="school")
    drive(explorer)
    assert "rootogram" in explorer.alt and len(explorer.figure.axes) == 3
