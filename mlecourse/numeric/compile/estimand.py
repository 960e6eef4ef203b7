"""What is estimated: a parameter, or any function of the parameters, with its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from ...formula.graph import Graph, program
from ...formula.stable import Array
from ...formula.typeset import plain
from ...model.model import Model
from ...model.translation import Translation

Smooth = Callable[[Array], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class Estimand:
    """A function of the parameters.

    Attributes:
        used: The places of the parameters that it depends on.
        axis: Its own place, if it is one of them.
        at: From points (B, p), its values (B,), gradients (B, p) and Hessians (B, p, p).
        parts: The same for its numerator and its denominator, if that can pass through 0.
    """

    label: str
    used: tuple[int, ...]
    axis: int | None
    at: Smooth
    parts: tuple[Smooth, ...] = ()


@lru_cache(maxsize=256)
def estimand_of(model: Model, formula: sp.Expr) -> Estimand:
    """A formula in a model's parameters."""
    if not (used := model.irregularities.places(formula)):
        raise ValueError(f"The formula must hold one of the parameters: {', '.join(model.params)}.")
    axis = used[0] if formula.is_Symbol else None
    parts = formula.as_numer_denom()
    parts = tuple(_Compiled(model, part, used) for part in parts if not model.sign(parts[1]))
    return Estimand(plain(formula), used, axis, _Compiled(model, formula, used), parts)


class _Compiled:
    def __init__(self, model: Model, formula: sp.Expr, used: tuple[int, ...]) -> None:
        graph, self.arguments, self.used = Graph(), (model, formula, used), np.array(used)
        node = Translation(model, graph, None)
        theta = [node(model.theta[k]) for k in used]
        gradient = [graph.derivative(node(formula), by) for by in theta]
        hessian = [graph.derivative(slope, by) for slope in gradient for by in theta]
        self.run = program(theta, [node(formula), *gradient, *hessian])

    def __reduce__(self) -> tuple:
        return _Compiled, self.arguments

    def __call__(self, points: Array) -> tuple[Array, Array, Array]:
        (count, p), used = points.shape, self.used
        outputs = iter(self.run(*points.T[used]))
        value = next(outputs) + np.zeros(count)
        gradient, hessian = np.zeros((count, p)), np.zeros((count, p, p))
        for j in used:
            gradient[:, j] = next(outputs)
        for j in used:
            for k in used:
                hessian[:, j, k] = next(outputs)
        return value, gradient, hessian
