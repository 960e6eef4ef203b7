"""Compiles a model's log-likelihood, score and Hessian, once."""

from functools import cache, lru_cache
from itertools import combinations_with_replacement, product
from operator import itemgetter
from typing import Any

import numpy as np
import sympy as sp

from ...model.model import Model
from . import functions as fn
from .graph import Graph, Node, program, steps
from .shape import shape_of
from .translation import Terms, Translation


class Kernel:
    """Programs for one log-density, in two stages: what the data fix, then what θ moves.

    Derivatives are by the *inner* variables: the linear predictors, and the parameters that occur
    outside them. Those by a predictor come back row by row; the rest come back summed.

    Args:
        logpdf: The model's log-density, or the log of its survival function.
        censored: The observations may then lie below a moving lower end of the support.
        rounded: Round off corners and walls, by an amount ε that is given with θ.
        stretched: The observation is x + t * (upper end - x), for t from 0 to 1.
    """

    def __init__(
        self, model: Model, logpdf: sp.Expr, censored: bool, rounded: bool, stretched: bool = False
    ) -> None:
        graph, shape = Graph(), shape_of(model)
        predictors: dict[Terms, Node] = {}
        node = Translation(model, graph, predictors)
        epsilon = graph.input("epsilon", moving=True)
        columns = [node(model.symbols[name]) for name in (model.variable, *model.covariates)]
        if stretched:
            t, width = graph.input("t", rowwise=True), node(model.support.high - model.x)
            f = node.given({model.x: node(model.x) + t * width})(logpdf) + width.then(np.log)
            columns.append(t)
        elif rounded and shape.corner and not censored:
            branched, test = shape.corner
            a, b = (node.given({test: truth})(branched) for truth in (1, 0))
            f = (a + b - ((a - b) ** 2 + epsilon**2) ** 0.5) * 0.5  # min(a, b) as ε falls to 0
        else:
            f = node(logpdf)

        self.slacks, outside = [], graph.node(0)
        for wall in shape.oblique:
            slack = graph.node(np.inf) if censored and wall.side < 0 else node(wall.slack)
            self.slacks.append(graph.least(slack))
            inside = self.slacks[-1].then(np.greater_equal if wall.closed else np.greater, 0)
            outside += inside.then(np.where, 0, -np.inf)
            if rounded and slack.moving:
                f += epsilon * slack.then(np.log)

        theta = [node(symbol) for symbol in model.theta]
        used = steps([f], lambda _: False)
        self.mixes = any(step.op is fn.log_sum and step.rowwise for step in used)
        self.predictors = list(predictors)
        self.places = [np.array([k for k, _ in terms]) for terms in predictors]
        self.nonlinear = [name for name in model.covariates if node(model.symbols[name]) in used]
        self.direct = [k for k, symbol in enumerate(theta) if symbol in used or not predictors]
        inner = [*predictors.values(), *(theta[k] for k in self.direct)]
        self.pairs = list(combinations_with_replacement(range(len(inner)), 2))
        score = [graph.derivative(f, by) for by in inner]
        hessian = [graph.derivative(score[j], inner[k]) for j, k in self.pairs]
        each = [f, *score, *hessian]
        square = product(range(len(inner)), repeat=2)
        cells = [1 + len(inner) + self.pairs.index((min(at), max(at))) for at in square]
        self.unfolded = itemgetter(*range(1 + len(inner)), *cells)  # the Hessian in full

        first = [len(inner), *range(len(inner)), *(j for j, _ in self.pairs)]
        self.by_row = [j < len(predictors) for j in first]  # which of these are left unsummed
        sums = [t if left else graph.total(t) for left, t in zip(self.by_row, each, strict=True)]
        sums[0] += outside
        needed = steps([*sums, *self.slacks], lambda step: not step.moving)
        fixed = [s for s in needed if not s.moving and not isinstance(s.op, float)]
        moving = [*theta, epsilon, *predictors.values()]
        self.reduced = not predictors and not any(step.rowwise for step in fixed)
        recipes: dict[str, Any] = {
            "prepare": ([*columns, graph.weights, graph.count], fixed),  # what θ does not change
            "value": (moving + fixed, sums[:1]),
            "careful": (moving + fixed, sums[:1], True),  # the value, with 0 * log 0 = 0
            "derivatives": (moving + fixed, sums),
            "slack": (moving + fixed, self.slacks),
            "each value": (moving + columns, each[:1]),
            "each": (moving + columns, each),  # each row's log-density and its derivatives
        }
        self.run = cache(lambda name: program(*recipes[name]))  # compiled when first wanted


kernel_of = lru_cache(maxsize=256)(Kernel)


@lru_cache(maxsize=256)
def compiled_logpdf(model: Model) -> Any:
    """The log-density as a function of a dict of values: `compute`, but ten times faster."""
    graph, names = Graph(), [model.variable, *model.covariates, *model.params]
    node = Translation(model, graph, None)
    run = program([node(model.symbols[name]) for name in names], [node(model.logpdf)])
    return lambda values: run(*(values[name] for name in names))[0]


@lru_cache(maxsize=256)
def value_and_gradient(model: Model, formula: sp.Expr) -> Any:
    """For a formula in the parameters, a function from points (B, p) to (B,) and (B, p)."""
    graph = Graph()
    node = Translation(model, graph, None)
    theta = [node(symbol) for symbol in model.theta]
    run = program(theta, [node(formula), *(graph.derivative(node(formula), by) for by in theta)])

    def evaluate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, *gradient, _ = np.broadcast_arrays(*run(*points.T), points[:, 0])
        return value, np.stack(gradient, axis=1)

    return evaluate
