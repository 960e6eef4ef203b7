"""The mistakes that any question invites, each as what it makes of the right answer."""

from collections.abc import Iterator

import sympy as sp

from ..formula.notation import n as sample_size
from ..symbolic.algebra.domain import Domain

ADVICE = {
    "sign": "The sign is wrong. Follow each minus sign through your working.",
    "sign of a term": "One term has the wrong sign. Did the chain rule bring down a minus?",
    "reciprocal": "That is upside down: it is the reciprocal of what is asked for.",
    "extra factor of n": "That is n times too large. Should something be divided by n?",
    "lost factor of n": "A factor of n is missing. Have you counted all n observations?",
    "factor of root n": "That is out by a factor of √n. Is it the spread of one observation, or of "
    "an estimate? Is n inside the root?",
    "n - 1 for n": "You have n − 1 where n belongs. Which divisor does the derivation give?",
    "n for n - 1": "You have n where n − 1 belongs.",
    "square": "That is the square of what is asked for: a variance for a standard deviation?",
    "square root": "That is the root of what is asked for: a standard deviation for a variance?",
    "lost log": "A logarithm has gone missing. Take the log of every factor.",
    "extra log": "That is the logarithm of what is asked for. Go back to the original scale.",
    "factor of 2": "That is out by a factor of 2. Look again at each 2 and each ½.",
    "forgotten boundary": "That is right in some cases only. What happens at or past a boundary?",
    "sigma for sigma^2": "A parameter has the wrong power. Is it σ or σ² in this question?",
    "lost term": "A term is missing. Does every term of the line before have its counterpart?",
    "constant": "That is right except for a term free of the parameters. Here every term counts.",
    "factor": "That is right except for a factor free of the parameters. Here every factor counts.",
    "parameter in a statistic": "The answer must be computable from the data, with no unknown "
    "parameter in it.",
    "data in an expectation": "The answer should not depend on the values observed. Is there an "
    "expectation left to take?",
    "percentage": "That is 100 times too large. Give a proportion, not a percentage.",
    "complement": "That is one minus what is asked for.",
    "order": "The numbers are right, but not in the order asked for.",
    "rounding": "Close, but not to the precision asked for. Round only at the last step.",
}
Mistakes = Iterator[tuple[str, sp.Expr]]


def of_any_answer(right: sp.Expr, n: sp.Expr | None) -> Mistakes:
    """The mistakes common to formulas and numbers. `n` is the sample size, if there is one."""
    yield "sign", -right
    yield "reciprocal", 1 / right
    if n is not None:
        yield "extra factor of n", right * n
        yield "lost factor of n", right / n
        for ratio in (n / (n - 1), sp.sqrt(n / (n - 1))):
            yield "n - 1 for n", right * ratio
    yield "square", right**2
    yield "square root", sp.sqrt(right)
    yield "lost log", sp.exp(right)
    yield "extra log", sp.log(right)
    yield "factor of 2", 2 * right
    yield "factor of 2", right / 2
    if n is not None:
        yield "factor of root n", right * sp.sqrt(n)
        yield "factor of root n", right / sp.sqrt(n)


def of_number(right: float, n: int | None) -> Mistakes:
    value = sp.Float(right)
    yield from of_any_answer(value, None if n is None else sp.Integer(n))
    yield "percentage", 100 * value
    yield "complement", 1 - value if 0 < right < 1 else sp.nan


def of_formula(right: sp.Expr, domain: Domain) -> Mistakes:
    for corner in sp.ordered(right.atoms(sp.Max, sp.Min, sp.Piecewise)):
        for branch in corner.args:
            branch = branch.expr if isinstance(corner, sp.Piecewise) else branch
            if branch.free_symbols or (branch == 1 and corner != right):
                yield "forgotten boundary", right.xreplace({corner: branch})
    if right.has(sample_size - 1):
        yield "n for n - 1", right.xreplace({sample_size - 1: sample_size})
    yield from of_any_answer(right, sample_size)
    sums = {total: total for total in right.atoms(sp.Sum, sp.Product)}
    yield "n - 1 for n", right.xreplace(sums | {sample_size: sample_size - 1})
    logs = {log: log.args[0] for log in sp.ordered(right.atoms(sp.log))}
    for lost in [logs, *({log: inside} for log, inside in logs.items())]:
        yield "lost log", right.xreplace(lost)
    for name in domain.constants:
        symbol = sp.Symbol(name, real=True)
        if name.startswith("sigma") or right.has(symbol**2, symbol**-2):
            yield "sigma for sigma^2", right.xreplace({symbol: sp.sqrt(symbol)})
        if name.startswith(("sigma", "tau")):
            yield "sigma for sigma^2", right.xreplace({symbol: symbol**2})
    for term in right.args if right.is_Add else ():
        yield "sign of a term", right - 2 * term
        yield "lost term", right - term
        yield "lost factor of n", right - term + term / sample_size
