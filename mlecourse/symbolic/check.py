"""`check`: a tutor's look at your own derivation, line by line."""

from ..model.model import Model
from .steps.sample_size import allowing_n
from .steps.step import check_size
from .working.lines import given_lines, subject
from .working.report import Report
from .working.verdicts import judge


@allowing_n
def check(model: Model, *, censored: bool = False, **steps: object) -> Report:
    """Find the first slip in your own working, and the later lines that follow from it.

    >>> check(models.exponential, score="n/lambda + sum(x)", mle="-1/xbar").verdicts
    {'score': 'wrong', 'mle': 'follows'}

    Args:
        model: The model that the working is about.
        censored: Whether there is also a column d, which is 0 where a value is right-censored.
        steps: Any of `likelihood`, `loglik`, `score`, `mle`, `hessian`, `information` and `se`,
            each as a formula. With several parameters, give a dict by name, or a nested list for
            a matrix. A likelihood or its logarithm may drop what is free of the parameters.
    """
    check_size(model)
    model = subject(model, censored, steps)
    lines = given_lines(model, steps)
    # A line is right, or is rightly worked from a wrong line before it, or is wrong.
    return Report(tuple(judge(model, step, lines) for step in lines), tuple(model.symbols))
