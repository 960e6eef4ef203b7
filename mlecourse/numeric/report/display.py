"""Shows a result as a table with notes, in HTML and in plain text, rounded alike on any machine."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def number(value: float, unit: float = math.nan, digits: int = 6) -> str:
    """Six digits, or more if the value is so large beside `unit` (its error) that they hide it."""
    if math.isnan(value):
        return "–"
    if unit > 0 and math.isfinite(value) and math.isfinite(unit):
        if abs(value) < 1e-7 * unit:
            return "0"
        digits = min(max(digits, int(math.log10(abs(value) / unit)) + 3), 15)
    return f"{value + 0.0:.{digits}g}"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


class Tabular:
    """A result that shows itself as its `_table()`."""

    def _table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        table = self._table()
        rows = [table.header, *table.rows]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for label, *cells in rows
        ]
        return "\n".join([table.title, *lines, *(textwrap.fill(note, 88) for note in table.notes)])

    def _repr_html_(self) -> str:
        """No colours, so it suits any theme; inline styles, which an untrusted notebook keeps."""

        def row(cells: Sequence[str], tag: str, scope: str) -> str:
            label, *rest = map(html.escape, cells)
            right = "".join(f'<{tag} style="text-align: right">{cell}</{tag}>' for cell in rest)
            return f'<tr><th scope="{scope}" style="text-align: left">{label}</th>{right}</tr>'

        table = self._table()
        head = row(table.header, "th", "col")
        body = "".join(row(cells, "td", "row") for cells in table.rows)
        line = '<div style="max-width: 46em; margin: 0.3em 0">{}</div>'.format
        title = line(f"<b>{html.escape(table.title)}</b>")
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{title}'
            f'<table style="margin: 0.3em 0"><thead>{head}</thead><tbody>{body}</tbody></table>'
            f"{''.join(line(html.escape(note)) for note in table.notes)}</div>"
        )


class Interval(tuple[float, ...]):
    """(low, high), with a note if its level cannot be taken at face value."""

    note: str

    def __new__(cls, ends: Iterable[float], note: str = "") -> "Interval":
        self = super().__new__(cls, map(float, ends))
        self.note = note
        return self

    def __repr__(self) -> str:
        ends = ", ".join("nan" if math.isnan(v) else number(v, self[1] - self[0]) for v in self)
        return f"({ends})\n{textwrap.fill(self.note, 88)}".rstrip()
