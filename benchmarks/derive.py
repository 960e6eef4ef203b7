"""Times `derive` beside plain SymPy's `solve` and `integrate`, each in a fresh process.

    python benchmarks/derive.py [CASES.json]

Without a file, the models are the catalogue's. A file lists cases whose "model" holds the
arguments of `Model`.
"""

import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import sympy as sp

import mlecourse as mle

CUT_OFF = 5  # CPU seconds a model, for plain SymPy


class CutOff(BaseException):
    """Not an Exception, so that SymPy does not catch it."""


def cut_off(*_: object) -> None:
    raise CutOff


def timed(work, case) -> tuple[float, bool]:
    """The CPU time of the work, and whether it ended in time without saying that it had failed."""
    signal.signal(signal.SIGPROF, cut_off)
    start = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, CUT_OFF)
        finished = work(case) is not False
    except (CutOff, Exception):
        finished = False
    signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start, finished


def with_mlecourse(model: mle.Model) -> None:
    """All seven steps, checked and typeset."""
    mle.derive(model).to_latex()


def with_sympy(model: mle.Model) -> None:
    """The score equations solved for a sample of three, and the information by integration."""
    logpdf = sp.expand_log(sp.log(model.density), force=True)
    data = [model.symbols[name] for name in (model.variable, *model.covariates)]
    rows = [{s: sp.Symbol(f"{s}_{k}", **s.assumptions0) for s in data} for k in range(3)]
    loglik = sum(logpdf.subs(row) for row in rows)
    sp.solve([loglik.diff(theta) for theta in model.theta], model.theta, dict=True)
    total = sp.summation if model.support.integer else sp.integrate
    for entry in set(sp.hessian(logpdf, model.theta)):
        total(-entry * model.density, (model.x, model.support.low, model.support.high))


def measure(way: str, files: list[str]) -> list[tuple[float, bool]]:
    """The CPU time for each model, and whether the work ran to its end."""
    models = [getattr(mle.models, name) for name in dir(mle.models)] if not files else []
    for file in files:
        cases = json.loads(Path(file).read_text(encoding="utf-8"))
        models += [mle.Model(**case["model"]) for case in cases if "invalid" not in case]
    return [timed(WAYS[way], model) for model in models]


WAYS = {"mlecourse": with_mlecourse, "SymPy": with_sympy}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3:])))
        raise SystemExit
    print(
        "| | models | median | slowest | in all | cut off or failed |", "| --- " * 6 + "|", sep="\n"
    )
    for way in WAYS:
        command = [sys.executable, __file__, "--measure", way, *sys.argv[1:]]
        seconds, finished = zip(*json.loads(subprocess.check_output(command)), strict=True)
        times = (f"{f(seconds):.2f} s" for f in (statistics.median, max, sum))
        print(f"| {way} | {len(seconds)} | {' | '.join(times)} | {finished.count(False)} |")
