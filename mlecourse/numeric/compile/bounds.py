"""Where each search of a batch may go: the parameters' ranges, as shortened by the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from ...model.model import Model
from .shape import shape_of

# What an end can be. A search only ever approaches a SOFT end, but may step onto any other.
SOFT, OPEN, WALL = 1, 2, 4


class Batch:
    """A dataclass whose fields have a row for each search, and are indexed together."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(getattr(self, name)[which] for name in self.__dataclass_fields__))

    def __setitem__(self, which: Any, other: Self) -> None:
        for name in self.__dataclass_fields__:
            getattr(self, name)[which] = getattr(other, name)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = cls.__dataclass_fields__
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def repeat(self, times: int) -> Self:
        return self if times == 1 else self[np.arange(len(self)).repeat(times)]


@dataclass(frozen=True)
class Box(Batch):
    """For each search: its ends and their kinds (B, 2, p), and which data set it belongs to."""

    ends: np.ndarray
    kinds: np.ndarray
    rows: np.ndarray

    @property
    def low(self) -> np.ndarray:
        return self.ends[:, 0]

    @property
    def high(self) -> np.ndarray:
        return self.ends[:, 1]

    @cached_property
    def inner(self) -> np.ndarray:
        """The ends moved in by a hair, so that derivatives exist there."""
        size = np.where(np.isfinite(self.ends), np.abs(self.ends), 0)
        hair = np.minimum(size * 5e-16 + 1e-100, np.abs(self.high - self.low)[:, None] / 2)
        return self.ends + hair * [[1], [-1]]

    @cached_property
    def soft(self) -> np.ndarray:
        """The soft ends, with the others sent to infinity."""
        return np.where(self.kinds & SOFT, self.ends, [[-np.inf], [np.inf]])

    @cached_property
    def hard(self) -> bool:
        """Whether some end is not soft."""
        return bool((self.ends != self.soft).any())

    @property
    def empty(self) -> np.ndarray:
        """For each search and parameter, whether no value at all is allowed."""
        return (self.low >= self.high) & ~self.contains(self.low)

    def contains(self, theta: np.ndarray) -> np.ndarray:
        """For each search and parameter, whether the value is allowed."""
        on = (theta[:, None] == self.ends) & (self.kinds & OPEN > 0)
        return (self.low <= theta) & (theta <= self.high) & ~on[:, 0] & ~on[:, 1]

    def clip(self, theta: np.ndarray) -> np.ndarray:
        """The nearest points at which derivatives exist."""
        return np.minimum(np.maximum(theta, self.inner[:, 0]), self.inner[:, 1])

    def between(self, k: int, low: Any, high: Any) -> "Box":
        """The same box, with parameter k kept between two values as well."""
        ends, kinds = self.ends.copy(), self.kinds.copy()
        ends[:, 0, k] = np.clip(low, self.low[:, k], self.high[:, k])
        ends[:, 1, k] = np.clip(high, self.low[:, k], self.high[:, k])
        held = (ends[:, 0, k] == ends[:, 1, k])[:, None]
        kinds[:, :, k] *= (ends[:, :, k] == self.ends[:, :, k]) & ~held
        return replace(self, ends=ends, kinds=kinds)

    def holding(self, k: int, value: Any) -> "Box":
        return self.between(k, value, value)


@lru_cache(maxsize=256)
def _declared(model: Model) -> Box:
    ranges = model.params.values()
    closed = np.array([[r.closed_low, r.closed_high] for r in ranges]).T
    ends = np.array([r.ends() for r in ranges]).T.copy()
    return Box(ends[None], np.where(closed, 0, SOFT | OPEN)[None], np.zeros(1, int))


def box_of(model: Model, columns: dict[str, Any], censored: Any, weights: Any, count: int) -> Box:
    """The box of each of `count` data sets. With the support [0, θ], θ starts at the largest x."""
    box, walls = _declared(model), shape_of(model).walls
    if count == 1 and not walls:
        return box
    ends, kinds = box.ends.repeat(count, axis=0), box.kinds.repeat(count, axis=0)
    for wall in walls:
        if wall.line is None:
            continue
        k, (root, slope) = wall.line.k, wall.line.root({**model.known, **columns})
        counted = True if weights is None else weights > 0
        if censored is not None and wall.side < 0:
            counted = counted & ~censored
        for side, sign in enumerate((1, -1)):
            limits = np.atleast_1d(np.where(counted & (sign * slope > 0), sign * root, -np.inf))
            limit = sign * limits.max(axis=-1)
            tighter = sign * limit > sign * ends[:, side, k]
            kind = WALL * (wall.side != 0) | SOFT * wall.steep | OPEN * (not wall.closed)
            kinds[:, side, k] |= np.where(limit == ends[:, side, k], kind & OPEN, 0)
            kinds[:, side, k] = np.where(tighter, kind, kinds[:, side, k])
            ends[:, side, k] = np.where(tighter, limit, ends[:, side, k])
    return Box(ends, kinds, np.arange(count))
