"""The log-likelihood of one cache-sized block of observations, at a batch of points."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ...formula.evaluating import compute
from ...model.model import Model
from ...model.sample import named
from . import functions as fn
from .integrals import half_line
from .kernel import Kernel, kernel_of

BLOCK = 16_000  # numbers in one array: a dozen such arrays stay in the processor's cache

# glibc returns freed memory to the system, and each pass pays to get it back, until it has seen a
# large array freed (mallopt(3), M_MMAP_THRESHOLD). This one is never touched, so it costs nothing.
np.empty(4_000_000)

Columns = dict[str, np.ndarray]


def pick(array: Any, rows: Any) -> Any:
    """Some data sets' part of an array. One with a single axis is shared by them all."""
    return array[rows] if array is not None and array.ndim == 2 else array


def tallied(x: np.ndarray, integer: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each data set's distinct values and their counts. Those that pad a short row count 0."""
    low, high, sets = x.min(), x.max(), np.atleast_2d(x)
    if integer and high - low < x.shape[-1] / min(len(sets), 2):  # one short run serves them all
        cells, values = np.empty(sets.shape, np.intp), np.arange(int(high - low) + 1) + low
        np.subtract(sets, low, out=cells, casting="unsafe")
    else:
        sets = np.sort(sets)
        cells = np.cumsum(np.diff(sets, prepend=sets[:, :1]) > 0, axis=1)
        values = sets[:, -1:].repeat(cells.max() + 1, axis=1)
        np.put_along_axis(values, cells, sets, axis=1)
    width = values.shape[-1]
    cells[1:] += width * np.arange(1, len(sets))[:, None]
    counts = np.bincount(cells.ravel(), minlength=width * len(sets)).reshape(-1, width)
    seen = counts.any(axis=0)
    values, counts = values.compress(seen, -1), counts.compress(seen, -1).astype(float)
    return (values, counts) if x.ndim == 2 else (values.ravel(), counts[0])


def designs_of(model: Model, kernel: Kernel, columns: Columns) -> list[np.ndarray]:
    """Each linear predictor's design matrix, transposed."""
    values: dict[str, Any] = {**model.known, **columns}
    size = columns[model.variable].shape[-1]
    designs = [np.empty((len(terms), size)) for terms in kernel.predictors]
    for design, terms in zip(designs, kernel.predictors, strict=True):
        for row, (_, column) in zip(design, terms, strict=True):
            if column.is_Symbol or column == 1:  # most are, and these need no computing
                row[:] = values[column.name] if column.is_Symbol else 1
            else:
                row[:] = compute(column, values)
    return designs


class Block:
    """Observations that share a formula. A log-likelihood is the sum over its blocks."""

    def __init__(self, model: Model, kernel: Kernel, columns: Columns, weights: Any) -> None:
        self.model, self.kernel, self.columns, self.weights = model, kernel, columns, weights
        self.size = columns[model.variable].shape[-1]
        self.terms = 1 if kernel.reduced else self.size  # in one evaluation
        self.points_at_once = max(1, BLOCK // self.terms)
        self.places = kernel.places
        self.basis: np.ndarray | None = None
        self.frugal = False
        self._designs: Any = None

    def designs(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The design matrices, as they are and in the basis."""
        if self._designs is not None:
            return self._designs
        plain = whitened = designs_of(self.model, self.kernel, self.columns)
        if self.basis is not None:
            pairs = zip(self.places, plain, strict=True)
            whitened = [self.basis[at][:, at].T @ x for at, x in pairs]
        self._designs = plain, whitened
        return plain, whitened

    def release(self) -> None:
        """Let go of the designs. For many rows, building them anew is faster than keeping them."""
        self._designs = None if self.frugal else self._designs

    @cached_property
    def prepared(self) -> list[Any]:
        """The sufficient statistics, and the columns (log x, say) that θ does not change."""
        weights = self.weights
        count = np.float64(self.size) if weights is None else fn.total(weights, None)
        return self.kernel.run("prepare")(*self.columns.values(), weights, count)

    def _inputs(self, theta: np.ndarray, epsilon: float) -> list[Any]:
        """A lone point goes in as plain numbers, which is ten times faster than arrays of one."""
        points = theta[0] if len(theta) == 1 else theta
        inputs = [*(points if len(theta) == 1 else theta.T[..., None]), np.float64(epsilon)]
        for j, at in enumerate(self.places):
            inputs.append(points[..., at] @ self.designs()[0][j])
        return inputs

    def outputs(self, want: str, theta: np.ndarray, rows: Any, epsilon: float) -> list[Any]:
        fixed = self.prepared if rows is None else [pick(a, rows) for a in self.prepared]
        return self.kernel.run(want)(*self._inputs(theta, epsilon), *fixed)

    def each(self, theta: np.ndarray, rows: Any, order: int = 2) -> list[Any]:
        """Each row's log-likelihood, and then its derivatives by the inner variables."""
        columns = (pick(column, rows) for column in self.columns.values())
        return self.kernel.run("each")(*self._inputs(theta, 0), *columns)

    def summed(self, terms: list[Any], rows: Any) -> list[Any]:
        """Row-by-row terms in the form that `outputs` gives them."""
        weights, zeros = pick(self.weights, rows), np.zeros(self.size)
        pairs = zip(self.kernel.by_row, terms, strict=False)
        return [t + zeros if left else fn.total(t + zeros, weights) for left, t in pairs]

    def add(self, outputs: list[Any], rows: Any, out: np.ndarray) -> None:
        """Add outputs into `out`, whose rows hold the value, the score and the flat Hessian."""
        if len(outputs) == 1:
            out += outputs[0]
        elif self.places:
            self._add_by_designs(outputs, rows, out)
        elif len(out) == 1 and rows is None:
            out += self.kernel.unfolded(outputs)
        else:
            for k, term in enumerate(self.kernel.unfolded(outputs)):
                out[:, k : k + 1] += term

    def _add_by_designs(self, outputs: list[Any], rows: Any, out: np.ndarray) -> None:
        """The chain rule, from linear predictors to their coefficients."""
        p, weights = len(self.model.params), pick(self.weights, rows)
        inner: list[Any] = list(zip(self.places, self.designs()[1], strict=True))
        inner += [(np.array([k]), None) for k in self.kernel.direct]
        score, hessian = out[:, 1 : p + 1], out[:, p + 1 :]

        def weighted(term: Any) -> Any:
            term = term if weights is None else np.where(weights > 0, term * weights, 0)
            return term if term.shape[-1:] == (self.size,) else term + np.zeros(self.size)

        out[:, :1] += outputs[0]
        for (at, x), term in zip(inner, outputs[1:], strict=False):
            score[:, at] += term if x is None else weighted(term) @ x.T
        for (j, k), term in zip(self.kernel.pairs, outputs[1 + len(inner) :], strict=True):
            (at, x), (to, z) = inner[j], inner[k]
            if z is not None:
                part = (x * weighted(term)[..., None, :]) @ z.T  # X'WX
            else:
                part = np.asarray(term if x is None else weighted(term) @ x.T)[..., None]
            hessian[:, p * at[:, None] + to] += part
            if j != k:
                hessian[:, p * to + at[:, None]] += part


class TailBlock(Block):
    """Censored observations, whose survival function S is an integral of the density.

    Under the integral sign, the score of S is the mean score in the tail, and its Hessian is the
    mean Hessian plus the variance of the score.
    """

    def __init__(self, model: Model, columns: Columns, weights: Any, nodes: int) -> None:
        self.stretched = model.support.high.has(*model.theta) and not model.support.integer
        kernel = kernel_of(model, model.logpdf, True, False, self.stretched)
        super().__init__(model, kernel, columns, weights)
        self.nodes, self.terms = nodes, self.size
        self.points_at_once = max(1, BLOCK // (self.size * nodes))

    def outputs(self, want: str, theta: np.ndarray, rows: Any, epsilon: float) -> list[Any]:
        if want == "slack":
            return [np.inf] * len(self.kernel.slacks)
        return self.summed(self.each(theta, rows, 2 if want == "derivatives" else 0), rows)

    def each(self, theta: np.ndarray, rows: Any, order: int = 2) -> list[Any]:
        model, kernel = self.model, self.kernel
        inputs = [np.asarray(a)[..., None] for a in self._inputs(theta, 0)]
        columns = {name: pick(column, rows)[..., None] for name, column in self.columns.items()}
        limit, *covariates = columns.values()
        values = named(model, inputs[: len(model.params)]) | model.known | columns
        low, high = model.support.ends(values)

        def arguments(x: Any) -> list[Any]:
            return [*inputs, *([limit, *covariates, x] if self.stretched else [x, *covariates])]

        def logpdf(x: Any) -> Any:
            return kernel.run("each value")(*arguments(x))[0]

        if model.support.integer:  # S = 1 - P(X <= limit)
            x = low + np.arange(np.clip(np.nanmax(limit - low) + 1, 1, 100_000))
            share = -np.where(x <= limit, np.exp(logpdf(x)), 0)
            value = np.log1p(share.sum(axis=-1, keepdims=True))
            share = share * np.exp(-value)
        else:
            start, end = (np.zeros_like(limit), 1) if self.stretched else (limit, high)
            x, height = half_line(logpdf, start, end, self.nodes)
            value = np.where(limit <= low, 0, special.logsumexp(height, axis=-1, keepdims=True))
            share = np.where(limit <= low, 0, np.exp(height - value))
        value = np.where(limit < high, value, -np.inf)[..., 0]
        if order == 0:
            return [value]
        score, hessian = moments(kernel, kernel.run("each")(*arguments(x)), share)
        pairs = zip(kernel.pairs, hessian, strict=True)
        return [value, *score, *(h - score[j] * score[k] for (j, k), h in pairs)]


def moments(kernel: Kernel, terms: list[Any], share: Any, hessian: bool = True) -> Any:
    """Over the last axis, the means of the score s, and of s s' (plus the Hessian, if wanted)."""
    count, live = len(terms) - 1 - len(kernel.pairs), np.abs(share) > 1e-200

    def mean(term: Any) -> Any:
        return np.where(live, share * term, 0).sum(axis=-1)

    s, pairs = terms[1 : count + 1], zip(kernel.pairs, terms[count + 1 :], strict=True)
    products = [s[j] * s[k] + (h if hessian else 0) for (j, k), h in pairs]
    return [mean(term) for term in s], [mean(term) for term in products]
