"""The rows that a likelihood is about: one data set, or a batch of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..formula.stable import Array


def pick(array: Array, rows: Array | None) -> Array:
    """Some data sets' part of an array. One with a single axis is shared by them all."""
    return array[rows] if rows is not None and array is not None and array.ndim == 2 else array


@dataclass(frozen=True, eq=False)
class Sample:
    """Columns by name. In a batch, the response or the weights have a row for each data set.

    Attributes:
        censored: True where the response is only known to be exceeded.
        weights: How many times each row counts.
    """

    variable: str
    columns: dict[str, Array]
    censored: Array | None = None
    weights: Array | None = None

    @property
    def x(self) -> Array:
        """The response."""
        return self.columns[self.variable]

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.x.shape[-1]

    @property
    def count(self) -> int:
        """The number of data sets."""
        return max(1 if a is None or a.ndim == 1 else len(a) for a in (self.x, self.weights))

    @property
    def plain(self) -> bool:
        """Whether it is a bare list of values, whose order means nothing."""
        return len(self.columns) == 1 and self.censored is None and self.weights is None

    def part(self, which: Array | slice | list[int]) -> "Sample":
        """Some of the rows."""
        columns = {name: column[..., which] for name, column in self.columns.items()}
        marks = (None if a is None else a[..., which] for a in (self.censored, self.weights))
        return Sample(self.variable, columns, *marks)

    def tallied(self, integer: bool) -> "Sample":
        """The distinct values, weighted by their counts. Those that pad a batch's row count 0."""
        x = self.x
        if not self.plain or not x.size:
            return self
        low, high, sets = x.min(), x.max(), np.atleast_2d(x)
        if integer and high - low < self.n / min(len(sets), 2):  # one short run serves them all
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
        if x.ndim == 1:
            values, counts = values.ravel(), counts[0]
        return replace(self, columns={self.variable: values}, weights=counts)
