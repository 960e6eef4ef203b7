"""Times `estimator` beside `sympy.stats`, on estimators from a first course in inference.

    python benchmarks/estimators.py

`estimator` gives the mean and the variance for every n, checked and typeset. `sympy.stats` has no
sample of any size, so it is asked for a sample of five. Each works in a fresh process.
"""

import json
import statistics
import subprocess
import sys

import sympy as sp
from derive import timed
from sympy import stats

import mlecourse as mle

SIZE = 5
a, b = sp.symbols("a b", positive=True)
PEERS = {
    "normal": lambda name: stats.Normal(name, a, b),
    "poisson": lambda name: stats.Poisson(name, a),
    "bernoulli": lambda name: stats.Bernoulli(name, a),
    "exponential": lambda name: stats.Exponential(name, a),
    "gamma": lambda name: stats.Gamma(name, a, b),
    "uniform": lambda name: stats.Uniform(name, 0, a),
    "pareto": lambda name: stats.Pareto(name, a, b),
    "rayleigh": lambda name: stats.Rayleigh(name, a),
}


def mean(terms: list[sp.Expr]) -> sp.Expr:
    return sp.Add(*terms) / SIZE


def spread(x: list[sp.Expr]) -> sp.Expr:
    return mean([(v - mean(x)) ** 2 for v in x])


CASES = [
    ("gamma", "xbar", mean),
    ("uniform", "2*xbar", lambda x: 2 * mean(x)),
    ("normal", "xbar^2", lambda x: mean(x) ** 2),
    ("bernoulli", "xbar*(1 - xbar)", lambda x: mean(x) * (1 - mean(x))),
    ("normal", "mean((x - xbar)^2)", spread),
    ("poisson", "mean((x - xbar)^2)", spread),
    ("poisson", "exp(-xbar)", lambda x: sp.exp(-mean(x))),
    ("exponential", "1/xbar", lambda x: 1 / mean(x)),
    ("normal", "sqrt(mean((x - xbar)^2))", lambda x: sp.sqrt(spread(x))),
    ("rayleigh", "sqrt(mean(x^2)/2)", lambda x: sp.sqrt(mean([v**2 for v in x]) / 2)),
    ("uniform", "xmax", lambda x: sp.Max(*x)),
    ("pareto", "xmin", lambda x: sp.Min(*x)),
]


def with_mlecourse(case: tuple) -> bool:
    model = getattr(mle.models, case[0])
    found = mle.estimator(model, case[1], of=model.theta[0])
    found.to_latex()
    return found.variance is not None


def with_sympy(case: tuple) -> bool:
    statistic = case[2]([PEERS[case[0]](f"x{k}") for k in range(SIZE)])
    moments = sp.Tuple(stats.E(statistic), stats.variance(statistic))
    return not moments.has(sp.Integral, sp.Sum, stats.Expectation, sp.nan)


def measure(way: str) -> list[tuple[float, bool]]:
    """The CPU time for each estimator, and whether both moments came out in closed form."""
    _ = mle.estimator  # imports are not timed
    return [timed(WAYS[way], case) for case in CASES]


WAYS = {"mlecourse": with_mlecourse, "sympy.stats": with_sympy}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2])))
        raise SystemExit
    command = [sys.executable, __file__, "--measure"]
    found = {way: json.loads(subprocess.check_output([*command, way])) for way in WAYS}
    both = [all(solved for _, solved in case) for case in zip(*found.values(), strict=True)]
    print("| | solved | median | slowest | in all, on those that both solve |")
    print("| --- " * 5 + "|")
    for way, results in found.items():
        seconds, solved = zip(*results, strict=True)
        shared = sum(t for t, kept in zip(seconds, both, strict=True) if kept)
        times = (f"{t:.2f} s" for t in (statistics.median(seconds), max(seconds), shared))
        print(f"| {way} | {sum(solved)} of {len(CASES)} | {' | '.join(times)} |")
