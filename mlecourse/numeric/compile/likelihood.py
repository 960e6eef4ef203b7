"""The log-likelihood of a model for given data, evaluated at a whole batch of points at once."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...model.model import Model
from ...model.sample import named
from .blocks import BLOCK, Block, Columns, TailBlock, designs_of, moments, tallied
from .bounds import Box, box_of
from .functions import principal
from .integrals import distributions
from .kernel import Kernel, kernel_of
from .shape import Shape, shape_of
from .survival import log_survival


@dataclass(frozen=True, eq=False)
class Likelihood:
    """One data set, or a batch of them: the response or the weights then has a row for each.

    Points are arrays (B, p), and `rows` says which data set each belongs to. Callers silence
    NumPy's warnings: outside the parameter space a value is simply NaN or -inf.
    """

    model: Model
    columns: Columns
    censored: Any = None
    weights: Any = None
    rounded: bool = False  # corners and walls are rounded off by ε
    native: frozenset[int] = frozenset()  # parameters that the basis must leave alone
    nodes: int = 64  # for each censored value's integral

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data, and leave the compiled programs behind."""
        return Likelihood, tuple(getattr(self, field.name) for field in fields(Likelihood))

    @property
    def x(self) -> np.ndarray:
        return self.columns[self.model.variable]

    @property
    def n(self) -> int:
        return self.x.shape[-1]

    @cached_property
    def count(self) -> int:
        """The number of data sets."""
        return max(1 if a is None or a.ndim == 1 else len(a) for a in (self.x, self.weights))

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.model)

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_of(self.model, self.model.logpdf, False, self.rounded)

    @cached_property
    def box(self) -> Box:
        return box_of(self.model, self.columns, self.censored, self.weights, self.count)

    @cached_property
    def size(self) -> int:
        """How many numbers each step of an evaluation works on."""
        return sum(block.terms for block in self.blocks)

    def part(self, which: Any) -> "Likelihood":
        """The likelihood of some of the observations."""
        columns = {name: column[..., which] for name, column in self.columns.items()}
        censored, weights = (
            None if a is None else a[..., which] for a in (self.censored, self.weights)
        )
        return replace(self, columns=columns, censored=censored, weights=weights)

    @cached_property
    def blocks(self) -> list[Block]:
        model, blocks = self.model, []
        groups: list[tuple[Likelihood, Kernel | None]] = [(self, self.kernel)]
        if self.censored is not None:
            survival = log_survival(model)
            tail = None if survival is None else kernel_of(model, survival, True, self.rounded)
            groups = [(self.part(~self.censored), self.kernel), (self.part(self.censored), tail)]
        for group, kernel in groups:
            tally = kernel is None or model.support.integer
            columns, weights = group._tallied() if tally else (group.columns, group.weights)
            step = BLOCK * (8 if kernel.reduced else 1) if kernel else BLOCK // self.nodes
            for first in range(0, columns[model.variable].shape[-1], step):
                piece = {name: a[..., first : first + step] for name, a in columns.items()}
                w = None if weights is None else weights[..., first : first + step]
                if kernel:
                    blocks.append(Block(model, kernel, piece, w))
                else:
                    blocks.append(TailBlock(model, piece, w, self.nodes))
        frugal = self.n * sum(map(len, self.kernel.predictors)) > 1_000_000
        for block in blocks:
            block.basis, block.frugal = self.basis, frugal
        return blocks

    def _tallied(self) -> tuple[Columns, Any]:
        """The distinct values and their counts, where that makes the data shorter."""
        x = self.x
        if self.model.covariates or self.weights is not None or x.size < 200:
            return self.columns, self.weights
        values, counts = tallied(x, self.model.support.integer)
        return {self.model.variable: values}, counts

    def triangles(self) -> list[np.ndarray]:
        """R of the QR factorisation of each design matrix, built block by block."""
        found: list[Any] = [np.zeros((len(terms), len(terms))) for terms in self.kernel.predictors]
        for first in range(0, self.n, BLOCK):
            columns = self.part(slice(first, first + BLOCK)).columns
            for j, x in enumerate(designs_of(self.model, self.kernel, columns)):
                found[j] = np.linalg.qr(np.vstack([found[j], x.T]), "r")
        return found

    @cached_property
    def ill_conditioned(self) -> bool:
        """Whether a design is close to collinear. A few rows usually show that it is not."""
        if not self.kernel.predictors:
            return False
        some = self.part(slice(None, None, 1 + self.n // 500))
        designs = designs_of(self.model, self.kernel, some.columns)
        return not all(principal((x @ x.T)[None])[0][0, 0] > 1e-5 for x in designs)

    @cached_property
    def basis(self) -> np.ndarray | None:
        """Directions in which the designs are orthonormal, or None if the axes will do.

        Derivatives are taken along these. X'X for Longley's data, or for a column of timestamps,
        would otherwise lose every digit.
        """
        if not self.ill_conditioned:
            return None
        basis = np.eye(len(self.model.params))
        places, outside = self.kernel.places, [*self.kernel.direct, *self.native]
        uses = np.bincount([*np.concatenate(places), *outside], minlength=len(basis))
        unbounded = np.isinf(self.box.ends).all(axis=(0, 1))
        for at, r in zip(places, self.triangles(), strict=True):
            free = (uses[at] == 1) & unbounded[at]
            order, m = np.argsort(~free, kind="stable"), free.sum()
            r = np.asarray(np.linalg.qr(r[:, order], "r"))
            r[m:] = np.eye(len(at))[m:]
            alone = np.all(uses[at] - np.isin(at, list(self.native)) == 1)
            if alone and np.all(np.abs(r.diagonal())[:m] > 1e-13 * np.linalg.norm(r, axis=0)[:m]):
                basis[np.ix_(at[order], at[order])] = np.linalg.inv(r)
        return basis

    def holding(self, held: Any) -> "Likelihood":
        """The same likelihood, with a basis in which these parameters can be held still."""
        return self if self.basis is None else replace(self, native=self.native | set(held))

    def _sum(self, want: str, width: int, theta: np.ndarray, rows: Any, epsilon: float) -> Any:
        out = np.zeros((len(theta), width))
        for block in self.blocks:
            step = 1 if len(theta) == 2 else block.points_at_once  # see `Block._inputs`
            for first in range(0, len(theta), step):
                some = slice(first, first + step)
                which = None if self.count == 1 else rows[some]
                block.add(block.outputs(want, theta[some], which, epsilon), which, out[some])
            block.release()
        return out

    def value(self, theta: np.ndarray, rows: Any = None, edges: bool = False) -> np.ndarray:
        """The log-likelihood. With `edges`, take the trouble to read 0 * log 0 as 0."""
        value = self._sum("value", 1, theta, rows, 0)[:, 0]
        if edges and (undefined := np.isnan(value)).any():
            again = None if rows is None else rows[undefined]
            value[undefined] = self._sum("careful", 1, theta[undefined], again, 0)[:, 0]
        return np.where(value > -1e90, np.where(value < 1e90, value, np.inf), -np.inf)

    def derivatives(self, theta: np.ndarray, rows: Any = None, epsilon: float = 0) -> np.ndarray:
        """A row for each point with its log-likelihood, score and Hessian: see `unpack`."""
        p = theta.shape[1]
        return self._sum("derivatives", 1 + p + p * p, theta, rows, epsilon)

    def slack(self, theta: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The distance from each oblique wall."""
        found = np.full((len(theta), len(self.shape.oblique)), np.inf)
        which = rows if self.count > 1 else None
        for block in self.blocks:
            for k, slack in enumerate(block.outputs("slack", theta, which, 0)):
                found[:, k] = np.minimum(found[:, k], np.ravel(slack))
            block.release()
        return found

    def score_products(self, theta: np.ndarray, rows: Any = None) -> np.ndarray:
        """Σ s s' over the observations' scores s: the filling of the sandwich."""
        p = theta.shape[1]
        out, rows = np.zeros((len(theta), 1 + p + p * p)), rows if self.count > 1 else None
        for block in self.blocks:
            terms = block.each(theta, rows)
            products = [terms[1 + j] * terms[1 + k] for j, k in block.kernel.pairs]
            block.add(block.summed(terms[: -len(products)] + products, rows), rows, out)
            block.release()
        return unpack(out)[2]

    def information(self, theta: np.ndarray, rows: Any = None) -> np.ndarray:
        """The expected information n E[s s'], given the covariates, at each point."""
        model, p = self.model, theta.shape[1]
        out = np.zeros((len(theta), 1 + p + p * p))
        if not model.covariates:
            block = Block(model, self.kernel, {model.variable: np.zeros(1)}, None)
            terms = self._expectations(block, theta)
            out[:] = self.n * np.stack(self.kernel.unfolded(terms), axis=1)
            return unpack(out)[2]
        for block in self.blocks:
            for j, point in enumerate(theta[:, None]):
                which = [0 if rows is None else rows[j]]
                sums = block.summed(list(self._expectations(block, point)), which)
                block.add(sums, which, out[j : j + 1])
            block.release()
        return unpack(out)[2]

    def _expectations(self, block: Block, theta: np.ndarray) -> np.ndarray:
        """E[s s'] in the inner variables, for each row of a block or else for each point."""
        model, kernel = self.model, block.kernel
        covariates = {name: block.columns[name] for name in model.covariates}
        etas = [theta[0, at] @ x for at, x in zip(block.places, block.designs()[0], strict=True)]
        *given, _ = np.broadcast_arrays(*theta.T, 0.0, *etas, *covariates.values(), np.zeros(1))
        before = len(given) - len(covariates)
        found = np.zeros((1 + len(etas) + len(kernel.direct) + len(kernel.pairs), len(given[0])))
        values = named(model, theta.T) | covariates
        for rows, x, weight in distributions(model, values, quick=True):
            some = [a[rows, None] for a in given]
            terms = kernel.run("each")(*some[:before], x, *some[before:])
            found[-len(kernel.pairs) :, rows] = moments(kernel, terms, weight, hessian=False)[1]
        return found

    @cached_property
    def from_axes(self) -> np.ndarray:
        """The inverse of the basis, which turns derivatives back into those by the parameters."""
        return np.eye(len(self.model.params)) if self.basis is None else np.linalg.inv(self.basis)

    def on_axes(self, cov: np.ndarray) -> np.ndarray:
        """A covariance in the basis, as one of the parameters themselves."""
        return cov if self.basis is None else self.basis @ cov @ self.basis.T


def unpack(derivatives: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood (B,), the score (B, p) and the Hessian (B, p, p)."""
    p = int(derivatives.shape[1] ** 0.5)
    return derivatives[:, 0], derivatives[:, 1 : p + 1], derivatives[:, p + 1 :].reshape(-1, p, p)
