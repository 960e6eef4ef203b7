"""The method of moments: set the model's moments equal to the sample's, and solve."""

from dataclasses import dataclass

from ..model.model import Model
from .algebra.evaluation import observed
from .algebra.matching import lowest_moments, solve_moments
from .algebra.statistics import Solution
from .steps import moments as working
from .steps.sample_size import allowing_n
from .steps.step import Formulas, Step, Worked, check_size


@dataclass(frozen=True, repr=False, eq=False)
class Moments(Worked):
    """The model's `moments`, the `equations`, and the `estimates` by name. Each displays alone."""

    model: Model
    moments: Step
    equations: Step
    estimates: Formulas
    steps: tuple[Step, ...]
    _solution: Solution

    def evaluate(self, data: object) -> dict[str, float]:
        """The estimates that have a formula, for these data, even if they are out of range."""
        sample = observed(self.model, data)
        names = dict(zip(sample.model.theta, self.model.params, strict=True))
        return {names[theta]: sample(formula).item() for theta, formula in self._solution.items()}


@allowing_n
def method_of_moments(model: Model) -> Moments:
    """Estimate the parameters by matching the lowest moments that depend on them."""
    check_size(model)
    tried = list(lowest_moments(model))  # E[X], E[X²] and so on
    used = [moment for moment in tried if moment.is_new]  # one for each parameter
    solution, unique = solve_moments(model, used)  # of moment.population = moment.sample

    steps = (
        working.find(model, tried),
        working.equate(model, used),
        working.solve(model, solution, unique),
    )
    return Moments(model, *steps, steps, solution)
