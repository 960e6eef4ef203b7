"""Design matrices. `formulaic` chooses and names the columns, which are then filled in place."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..formula.stable import Array
from .data import Data
from .terms import (
    Evaluated,
    Factor,
    Kind,
    as_typed,
    column_names,
    evaluate,
    looks_across,
    read_terms,
)

if TYPE_CHECKING:
    import pandas as pd

MAX_COEFFICIENTS = 500

Values = dict[str, Evaluated]  # by each factor's text


class Predictor(NamedTuple):
    """A right side, the label that may prefix its coefficients, and whether it has an intercept."""

    right: str
    label: str
    prefixed: bool
    intercept: bool


class Column(NamedTuple):
    """A column of a design matrix: a number times a part of each of some factors.

    A part is the place of one of a numerical factor's columns, or else a value for each level.
    """

    name: str
    scale: float
    parts: tuple[tuple[str, int | Array], ...]


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of a table as a regression sees them. Each list has an item for each predictor.

    Attributes:
        matrices: Of shape (coefficients, rows). Predictors with the same right side share one.
        offsets: What is added to the predictor with no coefficient, or None.
        names: The coefficients.
        sources: The data's columns in each coefficient's term.
        factors: The levels of each column that is read as a factor.
    """

    matrices: list[Array]
    offsets: list[Array | None]
    names: list[list[str]]
    sources: dict[str, tuple[str, ...]]
    factors: dict[str, tuple[Hashable, ...]]
    coding: "Coding" = field(repr=False)

    def at(self, frame: Data) -> "Design":
        """New rows, with the same levels and contrasts, and the same centres, scales and knots."""
        coding, frame = self.coding, _frame(frame, self.coding.sides)
        if coding.tied:
            raise ValueError(
                f"{coding.tied[0]} depends on all the rows at once, so it has no value for new "
                "ones. Add it to the data as a column, and use that in the formula."
            )
        values = _evaluated(coding.sides, frame, copy.deepcopy(coding.state), coding.kinds)
        matrices, offsets = coding.filled(values, len(frame))
        return replace(self, matrices=matrices, offsets=offsets)


@dataclass(frozen=True, eq=False)
class Coding:
    """What the first rows settled, and new rows must follow."""

    sides: Sequence[Predictor]
    columns: list[tuple[Column, ...]]
    kinds: dict[str, Kind]
    state: dict
    tied: list[str]  # factors whose value in a row depends on the other rows

    def filled(self, values: Values, rows: int) -> tuple[list[Array], list[Array | None]]:
        """The matrix and the offset of each predictor."""
        keys = [(side.right, side.intercept) for side in self.sides]
        distinct = dict(zip(keys, self.columns, strict=True))
        matrices = {key: _matrix(columns, values, rows) for key, columns in distinct.items()}
        added = ([values[k][1][0] for k in read_terms(right).offsets] for right, _ in keys)
        offsets = [np.sum(some, axis=0, dtype=float) if some else None for some in added]
        return [matrices[key] for key in keys], offsets


def build_design(sides: Sequence[Predictor], data: Data, reserved: Iterable[str]) -> Design:
    """The design of some predictors on these rows, with no coefficient of a `reserved` name."""
    frame = _frame(data, sides)
    state: dict = {}
    values = _evaluated(sides, frame, state, {})
    kinds = {text: kind for text, (kind, _) in values.items()}
    columns = _planned(sides, kinds)
    names: list[list[str]] = []
    factors: dict[str, tuple[Hashable, ...]] = {}
    sources, taken = {}, set(reserved)
    for side, planned in zip(sides, columns, strict=True):
        used = {
            text: [name for name in factor.names if name in frame]
            for text, factor in read_terms(side.right).factors.items()
        }
        factors |= {used[k][0]: kinds[k].levels or () for k in used if kinds[k].direct}
        names.append([])
        for column in planned:
            name = f"{side.label}." * side.prefixed + as_typed(column.name)
            while name in taken:
                name = f"{side.label}.{name}"
            taken.add(name)
            names[-1].append(name)
            sources[name] = tuple(dict.fromkeys(c for text, _ in column.parts for c in used[text]))
    tied = [
        k for k, factor in _factors(sides).items() if looks_across(factor, frame, state, values[k])
    ]
    plain = {k: replace(kind, options=None) for k, kind in kinds.items()}  # so that it pickles
    coding = Coding(sides, columns, plain, state, tied)
    return Design(*coding.filled(values, len(frame)), names, sources, factors, coding)


def _frame(data: Data, sides: Sequence[Predictor]) -> "pd.DataFrame":
    import pandas as pd

    for side in sides:
        read_terms(side.right).columns(data)
    if not isinstance(data, pd.DataFrame):
        columns = {name: data[name] for name in column_names(data)}
        one_row = not any(map(np.ndim, columns.values()))
        data = pd.DataFrame(columns, index=[0] if one_row else None, copy=False)
    if not len(data):
        raise ValueError("The data have no rows.")
    return data


def _evaluated(
    sides: Sequence[Predictor], frame: "pd.DataFrame", state: dict, kinds: Mapping[str, Kind]
) -> Values:
    return {k: evaluate(f, frame, state, kinds.get(k)) for k, f in _factors(sides).items()}


def _factors(sides: Sequence[Predictor]) -> dict[str, Factor]:
    return {k: f for side in sides for k, f in read_terms(side.right).factors.items()}


def _planned(sides: Sequence[Predictor], kinds: Mapping[str, Kind]) -> list[tuple[Column, ...]]:
    """The columns of each predictor. Too many are refused before any is made."""
    widths = {k: len(v.levels) - 1 if v.levels else len(v.parts or "1") for k, v in kinds.items()}
    least = [
        (math.prod(widths.get(factor.expr, 1) for factor in term.factors), str(term))
        for side in sides
        for term in read_terms(side.right).terms
        if term.degree
    ]
    count, found = sum(width for width, _ in least), []
    if count <= MAX_COEFFICIENTS * 2:  # or else even the names would take long to make
        for side in sides:
            own = tuple((text, kinds[text]) for text in read_terms(side.right).factors)
            found.append(_columns(side.right, side.intercept, own))
        count = sum(map(len, found))
    if count > MAX_COEFFICIENTS:
        width, term = max(least)
        raise ValueError(
            f"The term {term} needs {width:,} coefficients, and a regression may have "
            f"{MAX_COEFFICIENTS} in all, not {count:,}. Is an id, or a number held as text, being "
            "read as a factor?"
        )
    return found


@lru_cache(maxsize=64)
def _columns(
    right: str, intercept: bool, kinds: tuple[tuple[str, Kind], ...]
) -> tuple[Column, ...]:
    """What `formulaic` makes of a right side, learnt from one row of stand-ins for its factors."""
    import formulaic
    import pandas as pd
    from formulaic.parser.types import Factor, Term

    terms, kind_of = read_terms(right), dict(kinds)
    if bad := [text for text in terms.offsets if kind_of[text] != Kind()]:
        raise ValueError(f"{bad[0]} must be one column of numbers.")
    looked_up = [
        Term(Factor(f.expr, eval_method="lookup") if f.expr in kind_of else f for f in t.factors)
        for t in terms.terms
        if intercept or t.degree
    ]
    if not intercept:  # something else stands in for it, so factors still lose a level
        looked_up.insert(0, Term([Factor("1", eval_method="literal")]))
    try:
        spec = formulaic.model_matrix(
            formulaic.SimpleFormula(looked_up),
            pd.DataFrame(index=[0]),
            context={text: _stand_in(kind) for text, kind in kinds},
            output="numpy",
        ).model_spec
    except (formulaic.errors.FormulaicError, ValueError, TypeError) as error:
        raise ValueError(f"Cannot code the factors of {right!r}: {error}") from None

    def parts(text: str, reduced: bool) -> list[tuple[str, int | Array]]:
        """The parts of one factor, less one if the intercept or another term spans it."""
        if (kind := kind_of[text]).levels is None:
            dropped = getattr(kind.options, "drop_field", None) if reduced else None
            return [(text, k) for k, part in enumerate(kind.parts or "1") if part != dropped]
        if reduced and len(kind.levels) == 1:
            raise ValueError(
                f"{text} is {kind.levels[0]!r} in every row, so it has no effect to fit."
            )
        coding = spec.encoder_state[text][1]["contrasts"].get_coding_matrix(reduced)
        return [(text, values) for values in np.array(coding, float).T]

    columns = []
    for _, scoped_terms, names in spec.structure[0 if intercept else 1 :]:
        made = [
            (float(scoped.scale), chosen)
            for scoped in scoped_terms
            for chosen in product(*(parts(f.factor.expr, f.reduced) for f in scoped.factors[::-1]))
        ]
        columns += [Column(k, s, chosen[::-1]) for k, (s, chosen) in zip(names, made, strict=True)]
    return tuple(columns)


def _stand_in(kind: Kind) -> object:
    import pandas as pd
    from formulaic.materializers import FactorValues
    from formulaic.transforms import C

    if kind.levels:
        return C(pd.Series(kind.levels[:1]), kind.options, levels=list(kind.levels))
    if kind.parts:
        return FactorValues(dict.fromkeys(kind.parts, np.ones(1)), metadata=kind.options)
    return np.ones(1)


@np.errstate(all="ignore")
def _matrix(columns: Sequence[Column], values: Values, rows: int) -> Array:
    matrix = np.empty((len(columns), rows))
    for row, column in zip(matrix, columns, strict=True):
        parts = [
            values[text][1][part] if isinstance(part, int) else part.take(values[text][1][0])
            for text, part in column.parts
        ]
        row[:] = parts[0] if parts else 1
        for part in parts[1:] + [column.scale] * (column.scale != 1):
            row *= part
        if parts[1:] and not np.isfinite(row).all():
            raise ValueError(f"{column.name} is too large for a number. Rescale its columns.")
    return matrix
