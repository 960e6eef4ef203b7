"""Formulas are read as they are written. Each is set beside its meaning, with every sign put in."""

import numpy as np
import pytest
import sympy as sp

from mlecourse.formula.evaluating import compute
from mlecourse.formula.reading import parse

AT = {"mu": 0.4, "sigma": 1.3, "lambda": 0.7, "theta": 2.6, "p": 0.3, "k": 3, "beta_0": 1.9}
SAMPLE = {"n": 4, "x": np.array([1.0, 4, 2, 7]), "y": np.array([0.5, 3, 1.5, 2])}

MEANINGS = {
    "2*xbar": ["2xbar", "2 x̄", "2x-bar", "2 x bar", r"2\bar x", r"2\overline{X}_n", "θ̂ = 2X̄"],
    "n*p*(1 - p)": ["np(1-p)", "n p [1 - p]", "np̂(1 − p̂)", r"n\hat p\left(1-\hat{p}\right)"],
    "sum((x - xbar)^2)/n": [
        "Σ(x − x̄)²/n",
        "1/n Σ(xᵢ − x̄)²",
        "(1/n)∑(xi-xbar)^2",
        "σ̂² = Σᵢ₌₁ⁿ (xᵢ − x̄)² / n",
        "((x - x.mean())**2).sum()/x.size",
        "np.var(x)",
        "x.var(ddof=0)",
        "sd(x)^2 (length(x) - 1)/n",
        "np.std(x, ddof=1)**2 * (1 - 1/len(x))",
        "np.mean(np.square(x - np.mean(x)))",
        "Sum((x[i] - sum(x)/n)^2, (i, 0, n - 1))/n",
        "sum_{i=1}^n (x_i - xbar)^2 / n",
        r"\hat{\sigma}^2_{MLE} = \frac1n\sum\limits^n_{j=1}(x_j-\bar x)^2",
        r"\overline{x^2} - \bar{x}^2",
        r"\frac{1}{2n^2} \sum_i \sum_j (x_i - x_j)^2",
    ],
    "sum(x*y)/sum(x^2)": ["Σxy/Σx²", "Σx_iy_i/Σx_i^2", "Σ(x)*y/Σ(x)^2", r"\sum x_i y_i/\sum x^2_i"],
    "sum(x)*sum(y)": ["ΣxΣy", "Σx * Σy", r"\sum_{i=1}^nx_i\sum_{j=1}^ny_j"],
    "sum(x)^2": ["(Σx)²", "Σ(x[i], (i, 1, n))^2", "sum(Σ(x)*x)", r"\sum_i x_i \sum_j x_j"],
    "sum(x) - n*mu": ["Σx − nμ", "sum x - n mu", "sumx - nmu", "Σ(x − μ)"],
    "sum((i - 1)*x[i])": ["Sum(i*x[i], (i, 0, n - 1))", r"\sum_{j=0}^{n-1} j x_j"],
    "Sum((x[i + 1] - x[i])^2, (i, 1, n - 1))": ["Sum((x[i + 1] - x[i])^2, (i, 0, n - 2))"],
    "n*log(lambda) - lambda*sum(x)": [
        "nlogλ − λΣx",
        "l(λ) = n ln λ - λ Σ x_i",
        "log L(lambda; x) = nlog(lambda) - lambda x.sum()",
        r"$$\ell(\lambda) = n\log\lambda - \lambda\displaystyle\sum_{i=1}^{n} x_{i}$$",
    ],
    "n/lambda - sum(x)": [
        "dl/dλ = n/λ − Σx",
        "l'(λ) = n/λ − Σx",
        r"\frac{\partial \ell}{\partial \lambda} = \dfrac n\lambda - \sum x_i",
        r"\frac{d\ell}{d\lambda} = {n \over \lambda} - n\bar{x}",
    ],
    "-n/2*log(sigma^2)": ["-n/2 log σ²", "-½ n ln(σ²)", r"-\frac n2\log\sigma^2"],
    "prod(exp(-lambda)*lambda^x/factorial(x))": ["∏ e^-λ λ^x/x!", "e^(-nλ)λ^(Σx)/Πx!"],
    "prod(p^x*(1 - p)^(1 - x))": ["Π p^x(1-p)^(1-x)", "p^Σx (1-p)^(n-Σx)", "p^sum(x)(1-p)^(n-nx̄)"],
    "prod(x)/theta": ["∏(x)/θ", "(Πx)/θ"],
    "prod(1/theta)": ["Π 1/θ", "θ⁻ⁿ", r"\prod_{i=1}^n \frac{1}{\theta}"],
    "sum(log(factorial(x)))": ["Σ log x!", "Σ ln(x_i!)", r"\sum \log \Gamma(x_i + 1)"],
    "log(theta)*sum(x)": ["log θ Σx", "Σx log θ", r"\log\theta\sum x_i"],
    "log(theta)^2": ["log²θ", r"\log^2(\theta)", "(log θ)²"],
    "n*log(2)": ["nlog2", "n ln 2", r"n\log_e 2"],
    "sigma/sqrt(n)": ["σ/√n", r"\sigma/\sqrt n", r"\sigma/\sqrt[2]{n}", "𝜎 n^-0.5"],
    "abs(abs(mu) - 2*abs(xbar))": ["||μ| − |2x̄||", r"\left|\lvert\mu\rvert - 2|\bar x|\right|"],
    "binomial(n, k)": ["n!/(k!(n-k)!)", "C(n, k)", r"\binom nk", r"{n \choose k}"],
    "xmax - xmin": ["x_(n) - x_(1)", "x₍ₙ₎ − x₍₁₎", r"X_{(n)} - \min_i x_i", r"x_{\max} - x.min()"],
    "x[1] + x[n]": ["x_1 + x_n", "x₁ + xₙ", "x1 + x_{n}"],
    "indicator(xmin <= theta)/theta": [
        "I(xmin ≤ θ)/θ",
        r"\frac1\theta \mathbb{1}\{x_{(1)} \le \theta\}",
        r"\begin{cases} 1/\theta, & x_{(1)} \le \theta \\ 0 & \text{otherwise}\end{cases}",
    ],
    "sum(max(x, 3))": ["sum(pmax(x, 3))", "np.where(x > 3, x, 3).sum()"],
    "sum(x^2)": ["Σ(x − Σx/n)² + n x̄²"],
    "normcdf(mu)": ["Φ(μ)", "Phi(mu)", "scipy.stats.norm.cdf(mu)"],
    "digamma(theta) + n*trigamma(theta)": ["ψ(θ) + nψ'(θ)", r"\psi(\theta) + n\psi'(\theta)"],
    "beta_0*(1 - p)": ["β₀(1 − p)", "beta0 (1-p)", r"\beta_{0}(1-p)", r"\hat{\beta}_0(1 - p)"],
}
# As typed, and the two readings that the refusal shows.
IN_DOUBT = {
    "1/2xbar": "1/(2*xbar) or (1/2)*xbar",
    "1/np": "1/(n*p) or (1/n)*p",
    "n/p(1 - p)": "n/(p*(1 - p)) or (n/p)*(1 - p)",
    "n/2 σ²": "n/(2*sigma^2) or (n/2)*sigma^2",
    "log 2π": "log(2*pi) or log(2)*pi",
    "log2pi": "log(2*pi) or log(2)*pi",
    "√np": "sqrt(n*p) or sqrt(n)*p",
    "√Σx/n": "sqrt(sum(x)/n) or sqrt(sum(x))/n",
    "e^-λxbar": "e^(-lambda*xbar) or e^(-lambda)*xbar",
    "θ^n(1 - p)": "theta^(n*(1 - p)) or theta^n*(1 - p)",
    "Πx θ": "prod(x*theta) or prod(x)*theta",
    "x(n)": "x[n], the ordered value x_(n)",
}


def read(text, names=AT):
    return parse(text, {name: sp.Symbol(name, real=True) for name in names}, ["x", "y"])


@pytest.mark.parametrize(
    ("typed", "meaning"), [(typed, meaning) for meaning in MEANINGS for typed in MEANINGS[meaning]]
)
def test_it_means_what_it_does_on_paper(typed, meaning):
    assert compute(read(typed), AT | SAMPLE) == pytest.approx(compute(read(meaning), AT | SAMPLE))


@pytest.mark.parametrize("typed", IN_DOUBT)
def test_two_likely_readings_are_both_shown(typed):
    with pytest.raises(ValueError) as error:
        read(typed)
    assert IN_DOUBT[typed] in str(error.value)


@pytest.mark.parametrize(
    "typed",
    ["(xbar - mu)2", "1 000", "2 1/2", "E[x]", "p_i", "n/λ = Σx", "θ = 2xbar = 3", "x_(i)", "n!!"]
    + ["pe", "Φ^{-1}(p)", "Σ_{i<j} x_i", "log -p", r"\int x", "|mu - 2|p| - 1|", "x.std()"],
)
def test_what_would_be_a_guess_is_refused(typed):
    with pytest.raises(ValueError):
        read(typed)


def test_a_run_of_letters_is_split_in_one_way_or_not_at_all():
    a, b, c, ab = sp.symbols("a b c ab", real=True)
    assert read("abc", "abc") == a * b * c
    assert read("2ab", ["a", "b", "ab"]) == 2 * ab
    with pytest.raises(ValueError, match="a bc or ab c"):
        read("abc", ["a", "c", "ab", "bc"])
    with pytest.raises(ValueError, match="Unknown name 'tau'"):
        read("tau", "tau")


def test_a_declared_name_before_a_bracket_is_a_factor_unless_it_is_called():
    beta, gamma, phi = sp.symbols(names := ["beta", "gamma", "phi"], real=True)
    assert read("beta(1 - beta)", names) == beta * (1 - beta)
    assert read("γ(1 - φ) + phi(gamma)", names) == gamma * (1 - phi) + phi * gamma
    assert read("gamma(phi) beta(phi, gamma)", names) == sp.gamma(phi) * sp.beta(phi, gamma)


def test_beside_a_declared_variance_sigma_is_its_root():
    variance = sp.Symbol("sigma2", real=True)
    assert read("2σ⁴/σ² + σ", ["sigma2"]) == 2 * variance + sp.sqrt(variance)


def test_an_odd_name_goes_in_backticks():
    names = ["C(educ)[T.2]", "sigma.Intercept"]
    a, b = (sp.Symbol(name, real=True) for name in names)
    assert read("2`C(educ)[T.2]` - sigma.Intercept", names) == 2 * a - b


def test_a_density_may_be_written_for_the_ith_observation():
    x, rate = sp.symbols("x lambda", positive=True)
    assert parse("f(x|λ) = λe^{-λx_i}", {"x": x, "lambda": rate}) == rate * sp.exp(-rate * x)
