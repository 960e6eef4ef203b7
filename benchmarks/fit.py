"""Times fits beside iminuit and statsmodels, which get a NumPy likelihood and a good start."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import time
import tracemalloc
import warnings

import numpy as np
import statsmodels.api as sm
from iminuit import Minuit
from scipy import special, stats
from statsmodels.base.model import GenericLikelihoodModel

import mlecourse as mle

R, POSITIVE = "(-oo, oo)", "(0, oo)"
rng = np.random.default_rng(0)


def regression(response):
    def draw(n):
        design = np.vstack([np.ones(n), rng.normal(size=(3, n))])
        y = response(np.array([0.3, 0.8, -0.5, 0.2]) @ design).astype(float)
        return {"x": y, "u": design[1], "v": design[2], "w": design[3], "design": design}

    return draw


def logit(d, *b):
    eta = np.array(b) @ d["design"]
    return d["x"] * eta - np.log1p(np.exp(eta))


def poisson(d, *b):
    eta = np.array(b) @ d["design"]
    return d["x"] * eta - np.exp(eta)


def gamma(d, a, b):
    return (a - 1) * np.log(d["x"]) - d["x"] / b - (special.gammaln(a) + a * np.log(b))


def weibull(d, k, s):
    z = np.log(d["x"] / s)
    return np.log(k / s) + (k - 1) * z - np.exp(k * z)


def gumbel(d, m, s):
    z = (d["x"] - m) / s
    return -z - np.exp(-z) - np.log(s)


def negative_binomial(d, m, r):
    x, constant = d["x"], r * np.log(r / (r + m)) - special.gammaln(r)
    return special.gammaln(x + r) + x * np.log(m / (r + m)) + constant


def student(d, m, s, v):
    constant = special.gammaln((v + 1) / 2) - special.gammaln(v / 2) - np.log(s * np.sqrt(v))
    return constant - (v + 1) / 2 * np.log1p(((d["x"] - m) / s) ** 2 / v)


ETA = "(a + b*u + c*v + d*w)"
COEFFICIENTS = dict.fromkeys("abcd", R)
# name: (Model's arguments, data of size n, the peers' log-density, their start, a special routine)
# fmt: off
CASES = {
    "gamma": (
        ("x**(a - 1) * exp(-x/b) / (gamma(a) * b**a)", {"a": POSITIVE, "b": POSITIVE}, POSITIVE),
        lambda n: {"x": rng.gamma(3, 2, n)},
        gamma,
        [2.7, 2.2], lambda d: stats.gamma.fit(d["x"], floc=0)),
    "Weibull": (
        ("k/s * (x/s)**(k - 1) * exp(-(x/s)**k)", {"k": POSITIVE, "s": POSITIVE}, POSITIVE),
        lambda n: {"x": 5 * rng.weibull(1.7, n)}, weibull,
        [1.5, 5.5], lambda d: stats.weibull_min.fit(d["x"], floc=0)),
    "Cauchy": (
        ("1/(pi*s*(1 + ((x - m)/s)**2))", {"m": R, "s": POSITIVE}),
        lambda n: {"x": 3 + 2 * rng.standard_cauchy(n)},
        lambda d, m, s: -np.log1p(((d["x"] - m) / s) ** 2) - np.log(s),
        [2.7, 2.2], lambda d: stats.cauchy.fit(d["x"])),
    "negative binomial": (
        ("gamma(x + r)/(gamma(r)*factorial(x)) * (r/(r + m))**r * (m/(r + m))**x",
         {"m": POSITIVE, "r": POSITIVE}, "{0, 1, ...}"),
        lambda n: {"x": rng.negative_binomial(2, 0.25, n).astype(float)}, negative_binomial,
        [5.5, 2.2], None),
    "logistic regression": (
        (f"exp(x*{ETA}) / (1 + exp({ETA}))", COEFFICIENTS, "{0, 1}", "x", ["u", "v", "w"]),
        regression(lambda eta: rng.random(len(eta)) < special.expit(eta)), logit,
        [0.27, 0.7, -0.45, 0.22], lambda d: sm.Logit(d["x"], d["design"].T).fit(disp=0).bse),
    "Poisson regression": (
        (f"exp(x*{ETA} - exp({ETA})) / factorial(x)", COEFFICIENTS,
         "{0, 1, ...}", "x", ["u", "v", "w"]),
        regression(lambda eta: rng.poisson(np.exp(eta))), poisson,
        [0.27, 0.7, -0.45, 0.22], lambda d: sm.Poisson(d["x"], d["design"].T).fit(disp=0).bse),
    "Gumbel": (
        ("exp(-(x - m)/s - exp(-(x - m)/s)) / s", {"m": R, "s": POSITIVE}),
        lambda n: {"x": rng.gumbel(10, 3, n)}, gumbel,
        [9.7, 3.3], lambda d: stats.gumbel_r.fit(d["x"])),
    "Student t": (
        ("gamma((v + 1)/2) / (gamma(v/2)*sqrt(v*pi)*s) * (1 + ((x - m)/s)**2/v)**(-(v + 1)/2)",
         {"m": R, "s": POSITIVE, "v": POSITIVE}),
        lambda n: {"x": 1 + 2 * rng.standard_t(2, n)}, student,
        [0.9, 2.2, 2.2], None),
}
# fmt: on


def seconds(*jobs, budget=0.25):
    """Each job's best CPU time, taking turns so that a busy machine slows them alike."""
    best, spent = np.full(len(jobs), np.inf), 0.0
    while spent < budget:
        for k, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[k] = min(best[k], took := time.process_time() - start)
            spent += took
    return best


def minuit(logpdf, data, start):
    peer = Minuit(lambda theta: -logpdf(data, *theta).sum(), start)
    peer.errordef = Minuit.LIKELIHOOD
    return peer.migrad().hesse()


def generic(logpdf, data, start):
    class Peer(GenericLikelihoodModel):
        def loglikeobs(self, theta):
            return logpdf(data, *theta)

    names = [f"p{k}" for k in range(len(start))]
    return Peer(data["x"], extra_params_names=names).fit(start, method="bfgs", disp=0).bse


def cell(ours, theirs):
    return f"{ours * 1e3:.3g} / {float(f'{theirs * 1e3:.3g}'):g} ({theirs / ours:.1f}×)"


def measure(name):
    """(our time, the peer's) for each column of the table."""
    arguments, draw, logpdf, start, special_routine = CASES[name]
    small, found = draw(100), []
    began = time.process_time()
    model = mle.Model(*arguments)
    mle.fit(model, small)
    first = time.process_time() - began
    for n in (100, 10**4, 10**6):
        data = draw(n)
        peers = [lambda peer=peer, d=data: peer(logpdf, d, start) for peer in (minuit, generic)]
        ours, *theirs = seconds(lambda d=data: mle.fit(model, d).se, *peers)
        ours = min(ours, *seconds(lambda d=data: mle.fit(model, d).se, budget=0.05))
        found.append((ours, min(theirs)))
    routine = (ours, *seconds(lambda: special_routine(data))) if special_routine else None

    if model.covariates:
        shared = draw(50)
        truth = dict(zip(model.params, start, strict=True))
        samples = mle.sample(model, truth, (10_000, 50), 1, shared).astype(float)
    else:
        shared, samples = {}, draw(500_000)["x"].reshape(10_000, 50)
    some = [shared | {"x": x} for x in samples[:40]]
    loops = [lambda peer=peer: [peer(logpdf, d, start) for d in some] for peer in (minuit, generic)]
    ours, *theirs = seconds(lambda: mle.fit_many(model, samples, shared), *loops, budget=0.8)
    found.append((ours, min(theirs) * 250))

    data = draw(10**4)
    fit, peer, last = mle.fit(model, data), minuit(logpdf, data, start), list(model.params)[-1]
    found.append(seconds(lambda: fit.interval(last), lambda: peer.minos(len(start) - 1, cl=0.95)))
    return first, found, routine


def peak_memory(job):
    tracemalloc.start()
    start = time.process_time()
    job()
    took, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{took:.2f} s, {peak / 1e6:.0f} MB"


def main(names):
    print("Milliseconds, ours / the faster peer's (and the ratio).\n")
    columns = ["n = 100", "n = 10⁴", "n = 10⁶", "10,000 fits of 50", "profile, n = 10⁴"]
    print("| model |", " | ".join(columns), "| special routine, 10⁶ | first fit |")
    print("| --- " * 8 + "|")
    ratios = []
    for name in names or CASES:
        first, found, routine = measure(name)
        ratios.append([theirs / ours for ours, theirs in found])
        cells = [*(cell(*pair) for pair in found), cell(*routine) if routine else ""]
        print(f"| {name} | {' | '.join(cells)} | {first * 1e3:.0f} |", flush=True)
    means = " | ".join(f"{ratio:.1f}×" for ratio in stats.gmean(ratios))
    print(f"| geometric mean | {means} | | |\n")
    if names:
        return
    print("| large job | time and peak memory beyond the data |\n| --- | --- |")
    for name in ("Weibull", "logistic regression"):
        model, data = mle.Model(*CASES[name][0]), CASES[name][1](10**7)
        print(f"| {name}, n = 10⁷ | {peak_memory(lambda m=model, d=data: mle.fit(m, d))} |")
    gamma, out = mle.Model(*CASES["gamma"][0]), sys.stdout
    sys.stdout = sys.stderr  # the progress bar
    cost = peak_memory(lambda: mle.simulate(gamma, {"a": 3, "b": 2}, 50, 10**6, 1))
    print(f"| gamma, 10⁶ simulated samples of 50 | {cost} |", file=out)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
