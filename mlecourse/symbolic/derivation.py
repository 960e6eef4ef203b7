"""`derive`: the seven steps from a density to its estimates and standard errors."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import overload

from ..model.model import Model
from ..model.regression import Regression
from .algebra.censoring import censored_estimates, censored_model
from .algebra.evaluation import estimates_for
from .algebra.information import fisher_information, standard_errors
from .algebra.maximum import maximum
from .algebra.summation import log_likelihood
from .steps import censoring, curvature, estimates, likelihood
from .steps.family import family
from .steps.matrices import MatrixWorking
from .steps.pieces import through_pieces
from .steps.sample_size import allowing_n
from .steps.step import Formulas, Step, StepMatrix, Worked, as_value, check_size


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Worked):
    """The seven steps. The whole displays itself, and so does each attribute alone.

    Attributes:
        likelihood, loglik: Steps 1 and 2. Each has a `.formula`.
        score, mle, se: Steps 3, 4 and 7: a formula, or None, for each parameter by name.
        hessian, information: Steps 5 and 6, as SymPy matrices for the whole sample. Where there is
            no information it is None, and `steps[5]` says why.
        sufficient: The sufficient statistics. Its `.formula` is a tuple of them, or None.
        steps: All seven, in order.
    """

    model: Model
    steps: tuple[Step, ...]
    sufficient: Step
    likelihood: Step
    loglik: Step
    score: Formulas
    mle: Formulas
    hessian: StepMatrix | None
    information: StepMatrix | None
    se: Formulas
    censored: bool = False

    @cached_property
    def family(self) -> Step:
        """The exponential-family form, or why there is none. Its `.formula` has h, eta, T and A."""
        return allowing_n(family)(self.model)

    def evaluate(self, data: object) -> dict[str, float]:
        """The estimates that have a formula, for these data. NoMLE if one is out of its range."""
        if self.censored:
            return allowing_n(censored_estimates)(self.model, data)
        return estimates_for(self.model, data)


@dataclass(frozen=True, repr=False, eq=False)
class MatrixDerivation(Worked):
    """The seven steps for a regression, named as in a `Derivation`.

    The matrices have no fixed size, so the formulas are for one row, in the names of
    `model.inner`: `score["eta"]` is that row's slope, and `information["eta", "eta"]` its weight.
    """

    model: Regression
    steps: tuple[Step, ...]
    likelihood: Step
    loglik: Step
    score: Step
    mle: Step
    hessian: Step
    information: Step
    se: Step


@overload
def derive(model: Model, censored: bool = False) -> Derivation: ...
@overload
def derive(model: Regression, censored: bool = False) -> MatrixDerivation: ...
def derive(model: Model | Regression, censored: bool = False) -> Derivation | MatrixDerivation:
    """Work through the seven steps of maximum likelihood for a model, with the reason for each.

    With `censored`, the data also have a column d: 1 for an event, and 0 for a value that is only
    known to be exceeded.

    >>> derive(models.bernoulli).mle["p"]
    xbar
    """
    check_size(model.inner if isinstance(model, Regression) else model)
    if not isinstance(censored, bool):
        raise TypeError("censored is True or False here. The flags go to .evaluate, as a column d.")
    if not isinstance(model, Regression):
        return allowing_n(_derive_censored if censored else _derive)(model)
    if censored:
        raise ValueError("Censoring is derived for a Model, such as this regression's .base.")
    return _derive_in_matrices(model)


@lru_cache
def _derive_in_matrices(regression: Regression) -> MatrixDerivation:
    steps = allowing_n(lambda inner: MatrixWorking(regression, inner).steps())(regression.inner)
    return MatrixDerivation(regression, steps, *steps)


@lru_cache
def _derive(model: Model) -> Derivation:
    theta = model.theta

    # The mathematics.
    loglik = log_likelihood(model)
    score = loglik.diff(theta)
    mle = maximum(model)  # where the score is zero, unless an edge or a corner does better
    hessian = score.diff(theta)
    information = fisher_information(score)  # minus the expected Hessian
    se = standard_errors(information.inverse, model)  # the roots of its diagonal

    # The same, with the working that a lecturer would write on the board.
    written_out = (
        likelihood.write(model),
        likelihood.take_logarithm(loglik),
        likelihood.differentiate(score),
        estimates.solve(score, mle),
        curvature.differentiate_again(score, hessian),
        curvature.expect(model, information),
        curvature.invert(model, information, se),
    )
    steps = through_pieces(model, written_out)
    return Derivation(model, steps, likelihood.summarise(model), *map(as_value, steps))


@lru_cache
def _derive_censored(base: Model) -> Derivation:
    if (model := censored_model(base)) is None:
        first, none = censoring.only_begun(base)
        return Derivation(base, (first,), first, first, first, none, none, None, None, none, True)

    loglik = log_likelihood(model)  # the sum of d log f + (1 - d) log S
    score = loglik.diff(model.theta)
    hessian = score.diff(model.theta)
    information = censoring.observed_information(score, hessian)  # minus the Hessian itself

    steps = (
        censoring.write(model),
        likelihood.take_logarithm(loglik),
        likelihood.differentiate(score),
        estimates.solve(score, maximum(model)),
        curvature.differentiate_again(score, hessian),
        censoring.observe(model, information),
        censoring.standard_error(score, information),
    )
    found = Derivation(base, steps, likelihood.summarise(model), *map(as_value, steps))
    return replace(found, censored=True)
