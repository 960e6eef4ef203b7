"""The likelihood's pictures on regressions, on data as studies give them, and on one's own."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import mlecourse as mle
from mlecourse.show.survival import kaplan_meier, turnbull
from tests.show.explorers import drive

X = np.random.default_rng(1).normal(5, 2, 60)
ANES = mle.datasets.load("anes96")


def line(ax, label):
    return next(one for one in ax.lines if one.get_label() == label).get_data()


def labels(ax):
    return " | ".join(ax.get_legend_handles_labels()[1])


def test_counts_are_drawn_as_the_rows_written_out():
    ax = mle.plot_density(mle.fit(mle.models.poisson, [0, 1, 2], counts=[60, 30, 10]))
    assert [bar.get_height() for bar in ax.patches[:3]] == approx([0.6, 0.3, 0.1])


def test_a_truncated_density_is_that_of_what_could_be_seen():
    fit = mle.fit(mle.models.normal, X[X > 3], truncated=(3, None))
    x, y = line(mle.plot_density(fit), "model")
    law = stats.norm(*fit.estimates.values())
    assert y == approx(law.pdf(x) * (x >= 3) / law.sf(3), rel=1e-4)


def test_left_censored_values_are_not_drawn_as_right_censored():
    data = pd.DataFrame({"y": X.clip(4), "z": np.arange(60)})
    alone = mle.plot_density(mle.fit(mle.models.normal, data.y, left_censored=X < 4))
    assert "Turnbull" in labels(alone) and "Kaplan" not in labels(alone)
    tobit = mle.fit(mle.regression(mle.models.normal, "y", "mu ~ z"), data, left_censored=X < 4)
    ax = mle.plot_density(tobit)
    assert list(line(ax, "censored: at most this")[0]) == list(data.z[X < 4])
    assert "at least" not in labels(ax)


@given(st.lists(st.integers(0, 1), min_size=2, max_size=12))
def test_turnbull_pools_adjacent_violators_for_one_visit_each(done):
    from scipy.optimize import isotonic_regression

    done, visit = np.array(done, bool), np.arange(len(done)) + 1.0
    bounds = np.where(done, [-np.inf + visit, visit], [visit, np.inf + visit])
    ends, surviving = turnbull(bounds, np.outer([-np.inf, np.inf], visit), np.ones(len(done)))
    assert 1 - surviving[np.isin(ends, visit)] == approx(isotonic_regression(done).x, abs=3e-3)


def test_late_entry_is_allowed_for():
    y, entry = np.array([2.0, 3, 4, 5]), np.array([0, 0, 2.5, 0])
    expected = [2 / 3, 4 / 9, 2 / 9, 0]  # 3, 3, 2 and 1 are at risk.
    assert kaplan_meier(y, y < 0, entry=entry)[1] == approx(expected)
    ends, surviving = turnbull(np.array([y - 1e-9, y]), np.array([entry, y * np.inf]), np.ones(4))
    assert surviving[np.isin(ends, y)] == approx(expected, abs=1e-4)


def test_a_working_likelihood_has_walds_region_and_no_cut_off():
    fit = mle.fit(mle.models.normal, X, cluster=np.argsort(np.argsort(X)) // 5)
    ax = mle.plot_likelihood(fit, params="mu", interval=True)
    assert ax.get_ylabel() == "pseudo-log-likelihood" and "Wald interval" in labels(ax)
    assert not [one for one in ax.lines if one.get_ydata()[0] == approx(fit.loglik - 1.9207)]
    edge = mle.plot_likelihood(fit).lines[0].get_xydata() - list(fit.estimates.values())
    assert np.vecdot(edge @ np.linalg.inv(fit.cov), edge) == approx(stats.chi2(2).ppf(0.95))
    for picture in (mle.plot_profile, mle.explore_profile, mle.explore_tests, mle.plot_sampling):
        with pytest.raises(ValueError, match="cluster"):
            picture(fit)


def test_a_fixed_parameter_stays_fixed():
    fit = mle.fit(mle.models.normal, X, fixed={"mu": 4})
    x, y = line(mle.plot_likelihood(fit), "log-likelihood")
    assert y == approx(stats.norm(4, x).logpdf(X[:, None]).sum(axis=0))
    assert list(mle.explore(fit).controls) == ["sigma"]
    path = mle.newton_steps(fit, {"sigma": 2})
    assert set(path.mu) == {4} and path.sigma.iloc[-1] == approx(np.mean((X - 4) ** 2) ** 0.5)
    text = mle.explore_sampling(fit, sizes=[50], reps=4000).text
    assert float(text.split("SD ")[1].split(",")[0]) == approx(
        fit.estimates["sigma"] / 10, rel=0.05
    )
    with pytest.raises(ValueError, match="mu is fixed"):
        mle.plot_profile(fit, param="mu")


def test_a_likelihood_of_ones_own():
    fit = mle.maximise(lambda p: 7 * np.log(p) + 3 * np.log(1 - p), {"p": "(0, 1)"}, {"p": 0.5})
    drive(explorer := mle.explore(fit))
    assert len(explorer.figure.axes) == 2
    drive(mle.explore_newton(fit))
    for picture in (mle.plot_density, mle.plot_check, mle.plot_prediction, mle.plot_sampling):
        with pytest.raises(ValueError, match="maximise"):
            picture(fit)


def test_a_wide_regression_has_few_sliders():
    fit = mle.fit(
        mle.regression(mle.models.bernoulli, "dole", "logit(p) ~ C(education) + age + ideology"),
        ANES,
    )
    explorer = mle.explore(fit, params=["ideology", "C(education)[T.3]"])
    assert len(explorer.controls) == 6 + 2 and "other 3 parameters" in explorer.text
    explorer.move({"ideology": 1.1})
    assert explorer.error is None and "below the maximum" in explorer.text
