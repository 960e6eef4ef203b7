"""Times `equivalent` beside SymPy's ways of comparing formulas, a sheet's verdict, and `check`."""

import statistics
import time
from collections.abc import Callable

import sympy as sp

import mlecourse as mle
from mlecourse.sheets.questions import Formula
from mlecourse.symbolic.algebra.domain import read_formula

PARAMS = {"a": "(0, oo)", "b": "(0, oo)"}
# reference, a right answer, a wrong one; the sample is positive
PAIRS = [
    ("1/xbar", "n/sum(x)", "mean(1/x)"),
    ("n/a^2 + n/(a*b)", "n*(a + b)/(a^2*b)", "n*(a + b)/(a*b)^2"),
    ("sum(log(a) - a*x)", "n*log(a) - a*n*xbar", "log(a) - a*n*xbar"),
    ("prod(a*exp(-a*x))", "a^n*exp(-a*sum(x))", "a*exp(-a*sum(x))"),
    ("sum((x - xbar)^2)/n", "mean(x^2) - xbar^2", "sum((x - xbar)^2)/(n - 1)"),
    ("max(xbar - 1, 0)", "(xbar - 1 + abs(xbar - 1))/2", "xbar - 1"),
    ("n/sum(log(1 + x/b))", "1/(mean(log(b + x)) - log(b))", "1/log(1 + xbar/b)"),
    ("n*log(b) - n*digamma(a) + sum(log(x))", "sum(log(b*x) - digamma(a))", "sum(log(b*x) - a)"),
    ("a^2/n + (a/(n + 1))^2", "a^2*(n^2 + 3*n + 1)/(n*(n + 1)^2)", "a^2/n + a/(n + 1)"),
    (
        "sum(log(a/b) + (a - 1)*log(x/b) - (x/b)^a)",
        "n*log(a) - n*a*log(b) + (a - 1)*sum(log(x)) - sum(x^a)/b^a",
        "n*log(a) - n*a*log(b) + (a - 1)*sum(log(x)) - (sum(x)/b)^a",
    ),
]


# a model, and for some steps a right line and a wrong one
WORKING = {
    "exponential": {
        "loglik": ("n*log(lambda) - lambda*sum(x)", "log(lambda) - lambda*sum(x)"),
        "score": ("n/lambda - sum(x)", "1/lambda - sum(x)"),
        "mle": ("1/xbar", "1/sum(x)"),
    },
    "poisson": {
        "score": ("sum(x)/lambda - n", "sum(x)/lambda + n"),
        "hessian": ("-sum(x)/lambda^2", "-sum(x)/lambda"),
        "information": ("n/lambda", "n"),
        "se": ("sqrt(lambda/n)", "1/sqrt(n)"),
    },
    "uniform": {
        "likelihood": ("indicator(xmax <= theta)/theta^n", "1/theta^n"),
        "mle": ("xmax", "2*xbar"),
    },
    "normal": {
        "score": (
            ["sum(x - mu)/sigma^2", "sum((x - mu)^2)/sigma^3 - n/sigma"],
            ["sum(x - mu)/sigma^2", "sum((x - mu)^2)/(2*sigma^3) - n/sigma"],
        ),
        "mle": (["xbar", "sqrt(mean((x - mu)^2))"], ["xbar", "sqrt(mean((x - mu)^2)/2)"]),
    },
    "gamma": {
        "loglik": (
            "alpha*sum(log(x/beta)) - sum(x)/beta - n*log(gamma(alpha))",
            "alpha*sum(log(x/beta)) - sum(x)/beta - log(gamma(alpha))",
        ),
        "mle": ({"beta": "xbar/alpha"}, {"beta": "xbar*alpha"}),
    },
}


def read(text: str) -> sp.Expr:
    positive = {sp.Symbol(name, real=True): sp.Symbol(name, positive=True) for name in PARAMS}
    return read_formula(text, [*PARAMS], ["x"]).xreplace(positive)


def feedback(answer: str, reference: str) -> bool:
    # Another support than `equivalent` gets, so that nothing it worked out is used again.
    question = Formula("q", reference, params=PARAMS, support="[0, oo)")
    return question.judge(answer).status == "right"


def equals(answer: str, reference: str) -> bool:
    try:
        return bool(read(answer).equals(read(reference)))
    except (ValueError, TypeError):
        return False


METHODS: dict[str, Callable[[str, str], bool]] = {
    "`mle.equivalent`": lambda a, r: bool(mle.equivalent(a, r, PARAMS, "(0, oo)")),
    "a sheet's verdict, with the mistake named": feedback,
    "`simplify(a - b) == 0`": lambda a, r: sp.simplify(read(a) - read(r)) == 0,
    "`a.equals(b)`": equals,
}


def check_times() -> list[tuple[float, bool]]:
    """Each verdict with its reply, as a student adds a line at a time to a model never met."""
    found = []
    for name, steps in WORKING.items():
        model = getattr(mle.models, name)
        for wrong in (True, False):
            lines = {}
            for step, pair in steps.items():
                lines[step], start = pair[wrong], time.process_time()
                report = mle.check(model, **lines)
                report._repr_markdown_()
                taken = 1000 * (time.process_time() - start)
                found.append((taken, (report.verdicts[step] != "right") == wrong))
    return found


def main() -> None:
    cases = [(a, r, a == right) for r, right, wrong in PAIRS for a in (right, wrong)]
    results: dict[str, list[tuple[float, bool]]] = {name: [] for name in METHODS}
    for method in METHODS.values():
        method("sum(x)/a", "n*xbar/b")  # imports
    for answer, reference, label in cases:
        for name, method in METHODS.items():
            start = time.process_time()
            verdict = method(answer, reference)
            results[name].append((1000 * (time.process_time() - start), verdict == label))
    results["`mle.check`, with the reply typeset"] = check_times()
    print("| method | judged rightly | median, ms | slowest, ms |\n| --- | --: | --: | --: |")
    for name, found in results.items():
        times, right = zip(*found, strict=True)
        cells = f"{sum(right)} of {len(found)} | {statistics.median(times):.0f} | {max(times):.0f}"
        print(f"| {name} | {cells} |")


if __name__ == "__main__":
    main()
