"""Lays estimates out as a journal does, and writes that table as text, HTML or LaTeX."""

import html
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .display import Table
from .tex import as_tex

Rows = list[list[str]]
_TALL = 16  # parameters, past which errors go beside their estimates, so as to fit on a page
_DECIMALS = 3  # as is usual in print; a row gets more if it needs them for two figures
_LONGEST = 8  # decimals, or digits before the point, past which a power of ten reads better
_SLIGHT = 0.01  # of its own error: a smaller estimate earns its row no more decimals
_NARROWEST = 45  # letters in a line of notes
_FIXED = "(fixed)"
_CELL = 'style="padding: 0.15em 0.7em; white-space: nowrap; text-align: '
_HTML_NUMBER = f'<td {_CELL}right">{{}}</td>'
_HTML_ROW = (
    f'<tr style="background: none"><th scope="row" {_CELL}left; font-weight: normal">{{}}</th>'
    "{}</tr>"
)


class Estimate(NamedTuple):
    """One parameter in one fit."""

    estimate: float
    se: float
    fixed: bool


@dataclass(frozen=True)
class Paper:
    """Three blocks of text between rules. A heading spans `span` columns of the other two."""

    head: Rows
    body: Rows
    foot: Rows
    notes: list[str]
    span: int

    def plain(self) -> Table:
        """The table in plain text."""
        blank = [""] * (self.span - 1)
        head = [[label, *(c for cell in row for c in (cell, *blank))] for label, *row in self.head]
        body, foot = self._aligned(lambda text, gap: text + " " * len(gap))
        rows = [*head[1:], *([label, *cells] for label, cells in body + foot)]
        return Table("Maximum likelihood estimates", head[0], rows, self.notes)

    def html(self) -> str:
        """Rules in the text's own colour, so that it suits any theme."""

        def block(tag: str, rows: list[tuple[str, list[str]]], cell: str) -> str:
            """Some rows, with a rule under them."""
            lines = (
                _HTML_ROW.format(html.escape(label), "".join(map(cell.format, cells)))
                for label, cells in rows
            )
            return f'<{tag} style="border-bottom: 1px solid">{"".join(lines)}</{tag}>'

        hidden = '{}<span style="visibility: hidden">{}</span>'.format
        body, foot = self._aligned(lambda text, gap: hidden(text.replace("-", "−"), gap))
        head = [(label, list(map(html.escape, cells))) for label, *cells in self.head]
        notes = "".join(f'<div style="max-width: 46em">{html.escape(s)}</div>' for s in self.notes)
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table style="margin: 0.3em 0; '
            'border-collapse: collapse; border-top: 2px solid; font-variant-numeric: tabular-nums">'
            + block(
                "thead", head, f'<th scope="col" colspan="{self.span}" {_CELL}center">{{}}</th>'
            )
            + block("tbody", body, _HTML_NUMBER)
            + block("tbody", foot, _HTML_NUMBER)
            + f"</table>{notes}</div>"
        )

    def latex(self) -> str:
        """A tabular, with its notes wrapped so that they hardly widen it."""

        def lines(rows: list[tuple[str, list[str]]]) -> Iterator[str]:
            """Some rows, with a rule under them."""
            yield from (" & ".join([as_tex(label), *cells]) + r" \\" for label, cells in rows)
            yield r"\hline"

        across, columns = r"\multicolumn{{{}}}{{{}}}{{{}}}".format, len(self.body[0])
        head = [(k, [across(self.span, "c", as_tex(c)) for c in row]) for k, *row in self.head]
        head[0][1].append("")  # A last, empty column takes up any width that the notes add.
        width = sum(
            max(map(len, column)) + 2 for column in zip(*self.body, *self.foot, strict=True)
        )
        notes = [
            across(columns + 1, "l", r"\footnotesize " + as_tex(line)) + r" \\"
            for note in self.notes
            for line in textwrap.wrap(note, max(width, _NARROWEST))
        ]
        blocks = (line for rows in (head, *self._aligned(_tex_number)) for line in lines(rows))
        begin = rf"\begin{{tabular}}{{l{'r' * (columns - 1)}@{{}}l}}"
        return "\n".join([begin, r"\hline", *blocks, *notes, r"\end{tabular}", ""])

    def _aligned(self, write: Callable[[str, str], str]) -> list[list[tuple[str, list[str]]]]:
        """The body and the foot, each number with the gap that puts its point under the others."""
        columns = list(zip(*self.body, *self.foot, strict=True))[1:]
        longest = [max(map(_tail, column), key=len) for column in columns]

        def cell(text: str, tail: str) -> str:
            """One number."""
            own = _tail(text)
            gap = tail[len(own) - 1 : -1] if own.endswith(")") else tail[len(own) :]
            return text and write(text, gap * (text != _FIXED))

        return [
            [(label, list(map(cell, cells, longest))) for label, *cells in rows]
            for rows in (self.body, self.foot)
        ]


def _tail(text: str) -> str:
    """The shape of what follows a number's units."""
    return re.sub(r"\d", "0", re.sub(r"^[^.)]*", "", text))


def _tex_number(text: str, gap: str) -> str:
    if any(map(str.isdigit, text)):
        text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text.replace(",", "{,}")).join("$$")
    return text.replace("–", "--") + rf"\phantom{{{gap}}}" * bool(gap)


def _written(cells: Sequence[Estimate | None]) -> Iterator[tuple[str, str]]:
    """One parameter's estimates and errors, all to the same number of decimals."""
    sizes = [
        abs(value)
        for estimate, se, _ in filter(None, cells)
        for value in (se, estimate)
        if value and math.isfinite(value) and not abs(value) < _SLIGHT * se
    ]
    needed = 1 - math.floor(math.log10(min(sizes, default=1)))
    style = f"z.{min(max(needed, _DECIMALS), max(needed + 2, 1))}f"
    if needed > _LONGEST or -needed > _LONGEST:
        style = "z.2e"
    for cell in cells:
        if cell is None:
            yield "", ""
        else:
            error = "(–)" if math.isnan(cell.se) else f"({cell.se:{style}})"
            yield f"{cell.estimate:{style}}", _FIXED if cell.fixed else error


def lay_out(
    names: list[str],
    responses: list[str],
    estimates: Mapping[str, Sequence[Estimate | None]],
    facts: Mapping[str, Sequence[float]],
    notes: list[str],
) -> Paper:
    """Each estimate with its error in brackets: under it, or in a long table, beside it."""
    span, body, foot = 1 + (len(estimates) > _TALL), [], []
    for name, cells in estimates.items():
        pairs = list(_written(cells))
        if span == 1:
            body += [[name, *(a for a, _ in pairs)], ["", *(b for _, b in pairs)]]
        else:
            body += [[name, *(text for pair in pairs for text in pair)]]
    for label, values in facts.items():
        texts = (
            "" if math.isnan(v) else f"{v:,}" if isinstance(v, int) else f"{v:z.2f}" for v in values
        )
        foot += [[label, *(cell for text in texts for cell in (text, "")[:span])]]
    head = [["", *names]] + [["Response", *responses]] * (len(set(responses) - {""}) > 1)
    return Paper(head, body, foot, ["Standard errors are in brackets.", *notes], span)
