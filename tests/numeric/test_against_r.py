"""Runs the Python of docs/r-and-stata.md as printed, and holds it to R's numbers.

They are from R 4.5.3, with MASS 7.3-66, nnet 7.3-21, survival 3.8-12 and sandwich 3.1-3: the page's
own calls, with the tolerances of glm, glm.nb, polr and multinom tightened to 1e-12 or less.
"""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs/r-and-stata.md").read_text(encoding="utf-8")

# Coefficients in R's order, their standard errors, and the log-likelihood.
R = {
    "logit": (
        [-1.980803, 0.009325852, 0.07240214],
        [0.3135457, 0.004190736, 0.01230836],
        -620.7751,
    ),
    "probit": (
        [-1.211756, 0.005683694, 0.04424796],
        [0.1871103, 0.002572047, 0.007362496],
        -620.8124,
    ),
    "poisson": (
        [-7.919326, 0.3545356, 1.484007, 2.627505, 3.350493, 3.700096],
        [0.1917618, 0.1073741, 0.1951034, 0.1837273, 0.1847992, 0.1922195],
        -33.60015,
    ),
    "negbin": (
        [1.087988, -0.003291135, 0.3872173, 0.6964604],
        [0.01198412, 0.0002628146, 0.03167984, 0.009656358],
        -44043.76,
    ),
    "ordered": (
        [0.0005295777, 0.06163399, -0.3229257, 0.6267598, 1.107686, 1.27083, 1.702128, 2.555661],
        [0.003546202, 0.009687388, 0.2435227, 0.2429979, 0.2456265, 0.246713, 0.2495882, 0.2569278],
        -1729.654,
    ),
    "unordered": (
        [-3.296689, 0.004304012, 0.03249901, -1.668143, 0.00745554, 0.07059545],
        [0.738963, 0.01041699, 0.02918281, 0.3073973, 0.004198799, 0.01213521],
        -763.1663,
    ),
    "cox": ([-0.9042197], [0.5122479], -41.25011),
    "counted": (
        [-1.85038, 0.006992979, 0.0695621],
        [0.2682299, 0.003578643, 0.01047036],
        -822.3345,
    ),
    "weighted": (
        [-1.85038, 0.006992979, 0.0695621],
        [0.3271772, 0.004435977, 0.01282014],
        None,
    ),
    "clustered": ([-2.689166, -0.754274, 0.447527], [0.311404, 0.1164312, 0.05758787], -224.4529),
}


def close(expected, rel=1e-4):
    """R's numbers have seven digits, and its optimisers leave four or five of them right."""
    return pytest.approx(expected, rel=rel)


def values(named):
    return list(named.values())


@pytest.fixture(scope="module")
def page():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, flags=re.DOTALL):
        exec(block, names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("name", R)
def test_estimates_and_loglik(page, name):
    fit, (estimates, _, loglik) = getattr(page, name), R[name]
    assert values(fit.estimates) == close(estimates)
    assert loglik is None or fit.loglik == close(loglik, 1e-6)


@pytest.mark.parametrize("name", [name for name in R if name not in ("probit", "negbin")])
def test_standard_errors(page, name):
    assert values(getattr(page, name).se) == close(R[name][1])


def test_glm_uses_the_expected_information(page):
    assert values(page.probit.standard_errors("expected")) == close(R["probit"][1])
    assert f"{page.probit.se['Intercept']:.4f} here and {R['probit'][1][0]:.4f} in R" in PAGE


def test_glm_nb_uses_the_expected_information_for_its_coefficients(page):
    *coefficients, theta = R["negbin"][1]
    assert values(page.negbin.standard_errors("expected"))[:3] == close(coefficients)
    assert page.negbin.se["r"] == close(theta)  # R holds the coefficients fixed for it


def test_intervals_tests_and_criteria(page):
    logit = page.logit
    assert logit.interval("income") == close((0.04867203, 0.09697305))
    assert logit.interval("income", method="wald") == close((0.04827819, 0.09652609))
    assert page.odds_ratio.estimate == close(np.exp(0.07240214))
    assert page.ratio_test.statistic == close(37.82838)
    assert logit.test({"income": 0}, method="score").statistic == close(36.15325)
    assert [logit.aic, logit.bic] == close([1247.55, 1262.101])


def test_lm_divides_by_the_degrees_of_freedom(page):
    shrink = np.sqrt((235 - 2) / 235)
    assert values(page.linear.estimates) == close([147.4754, 0.4851784, 114.1079 * shrink])
    assert values(page.linear.se)[:2] == close([15.95708 * shrink, 0.01436638 * shrink])
    assert page.linear.loglik == close(-1445.675, 1e-6)


def test_survreg(page):
    found = [page.weibull.transform(formula) for formula in ("Intercept", "maintained", "-log(k)")]
    assert [q.estimate for q in found] == close([3.179713, 0.9293416, -0.2345149])
    assert [q.se for q in found] == close([0.2405564, 0.3825019, 0.1782245])
    assert page.weibull.loglik == close(-80.52165, 1e-6)
    assert page.hazard_ratio.estimate == close(np.exp(-0.9293416 / 0.7909544))
    assert [page.median.estimate, page.median.se] == close([45.56592, 14.04812])


def test_the_plain_sandwich_has_no_factor(page):
    found = page.logit.standard_errors("sandwich")
    assert values(found) == close([0.3161936, 0.004207394, 0.01237904])


def test_the_bic_counts_observations_where_r_counts_rows(page):
    assert page.counted.bic == close(1665.219 + 3 * np.log(page.anes["w"].sum() / 944), 1e-6)


def test_predictions_and_effects(page):
    assert [page.one_voter.estimate, page.one_voter.se] == close([0.4601531, 0.02024642])
    found = page.all_voters, page.slope, page.difference
    assert [q.estimate for q in found] == close([0.476605, 0.016869, 0.1694902])
