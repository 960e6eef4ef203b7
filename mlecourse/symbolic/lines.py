"""The lines of a blackboard, sentences and equations, in LaTeX that fits a page or in plain text."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from ..notation import i
from ..ranges import Range
from ..typeset import latex, ordered_terms, plain

Names = tuple[str, ...] | None  # the model's names for LaTeX, or None for plain text
PAGE = 76  # the width of a line, in letters
MAX_NODES = 1500  # a longer formula is not printed
_RELATIONS = {
    "<=": r"\le",
    ">=": r"\ge",
    "=>": r"\quad\Longrightarrow\quad",
    "<=>": r"\quad\Longleftrightarrow\quad",
    "~": r"\approx",
    "in": r"\in",
    ",": r",\quad",
}


@dataclass(frozen=True)
class Label:
    """Notation that is not a formula, such as ∂ℓ/∂p. Each @ stands for the next of `parts`."""

    tex: str
    text: str
    parts: tuple[Any, ...] = ()


def label(tex: str, text: str, *parts: Any) -> Label:
    return Label(tex, text, parts)


class Listed(Label):
    """Items with commas between them, which a sentence reads as "a, b and c"."""


def listed(items: Any) -> Label:
    items = tuple(items)
    return Listed(*[", ".join("@" * len(items))] * 2, items)


def inline(*parts: Any) -> Label:
    """A short relation inside a sentence: inline(x, "<=", theta)."""
    return Label(*[" ".join("@" * len(parts))] * 2, parts)


def render(part: Any, names: Names) -> str:
    if isinstance(part, str):
        return part if names is None else _RELATIONS.get(part, part)
    if isinstance(part, Label):
        return _fill(
            part.text if names is None else part.tex, part.parts, lambda p: render(p, names)
        )
    if isinstance(part, Range):
        return str(part) if names is None else part.latex()
    return plain(part) if names is None else latex(part, names)


def _fill(template: str, parts: tuple[Any, ...], write: Callable[[Any], str]) -> str:
    pieces = template.split("@")
    return pieces[0] + "".join(write(p) + text for p, text in zip(parts, pieces[1:], strict=True))


class Say:
    """A sentence or two. Each @ stands for the next of `parts`, and `code` is in backticks."""

    def __init__(self, text: str, *parts: Any) -> None:
        self.text, self.parts = text, parts

    def __add__(self, other: "Say") -> "Say":
        return Say(f"{self.text} {other.text}", *self.parts, *other.parts)

    def plain(self) -> str:
        text = self.typeset(None).replace("**", "")
        return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)

    def typeset(self, names: Names) -> str:
        def write(part: Any) -> str:
            if isinstance(part, Listed):
                *most, last = map(write, part.parts)
                return f"{', '.join(most)} and {last}" if most else last
            return render(part, names) if names is None else f"${render(part, names)}$"

        return _fill(self.text, self.parts, write)


class Show:
    """A displayed equation: sides with relations between them, as in Show(a, "=", b, "<", 0)."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def _is_endless(self) -> bool:
        formulas = (p for p in self.parts if isinstance(p, sp.Basic))
        return sum(1 for f in formulas for _ in sp.preorder_traversal(f)) > MAX_NODES

    def plain(self) -> str:
        parts = [self.parts[0], "is too long to print"] if self._is_endless() else self.parts
        return "    " + " ".join(render(part, None) for part in parts).replace(" , ", ",   ")

    def typeset(self, names: Names) -> str:
        if self._is_endless():
            return Say("@ is too long to print.", self.parts[0]).typeset(names)
        parts, meanings = _abbreviated(self.parts, names)
        blocks = [_display(_broken(parts, names))]
        if meanings:
            blocks += ["where", *(_display(_broken((a, "=", b), names)) for a, b in meanings)]
        return "\n\n".join(blocks)


class Table:
    """A symmetric matrix, whole if it fits the page and entry by entry if not."""

    def __init__(self, name: Label, matrix: sp.Matrix, entry: Callable[[int, int], Label]) -> None:
        self.name, self.matrix = name, matrix
        pairs = combinations_with_replacement(range(matrix.rows), 2)
        self.entries = [Show(entry(j, k), "=", matrix[j, k]) for j, k in pairs]

    def plain(self) -> str:
        if self.matrix.rows == 1 or sum(len(entry.plain()) for entry in self.entries) > 180:
            return "\n".join(entry.plain() for entry in self.entries)
        rows = (f"[{', '.join(map(plain, row))}]" for row in self.matrix.tolist())
        return f"    {render(self.name, None)} = [{', '.join(rows)}]"

    def typeset(self, names: Names) -> str:
        if self.matrix.rows > 1 and not any(entry._is_endless() for entry in self.entries):
            rows = [[render(entry, names) for entry in row] for row in self.matrix.tolist()]
            name = render(self.name, names)
            if width(name) + sum(max(map(width, row)) + 2 for row in rows) + 4 <= PAGE:
                body = r" \\[10pt] ".join(
                    " & ".join(rf"\displaystyle {e}" for e in r) for r in rows
                )
                return _display(rf"{name} = \begin{{pmatrix}} {body} \end{{pmatrix}}")
        return "\n\n".join(entry.typeset(names) for entry in self.entries)


Line = Say | Show | Table


def row(items: Any) -> Show:
    """Several things side by side."""
    return Show(*[part for item in items for part in (",", item)][1:])


def _display(tex: str) -> str:
    return f"$$\n{tex}\n$$"


def width(tex: str) -> float:
    """Roughly how many letters wide some LaTeX is when typeset."""
    tex = re.sub(r"\\(sum|prod)_\{i=1\}\^\{n\}", "SSS", tex)
    tex = re.sub(
        r"\\(left|right|hat|bar|tilde|mathrm|mathbf|text|begin\{\w+\}|end\{\w+\})| ", "", tex
    )
    tex = re.sub(
        r"\\(log|exp|max|min|quad|Long\w+?arrow)|[-+=<>&]", "...", tex.replace(r"\frac", "÷")
    )
    tex = re.sub(r"\\[A-Za-z]+|\\[{},]", "x", re.sub(r"\\\\(\[\w+\])?", "\n", tex))
    for _ in range(tex.count("{")):
        tex = re.sub(r"÷\{([^{}]*)\}\{([^{}]*)\}", lambda m: "." + max(m.groups(), key=len), tex)
        tex = re.sub(r"[_^]\{([^{}]*)\}", lambda m: "." * (1 + len(m[1]) // 2), tex)
        tex = re.sub(r"(?<![÷}_^])\{([^{}]*)\}", r"\1", tex)
    return max(map(len, tex.split("\n")))


def _pieces(side: Any, names: Names) -> list[str]:
    """A side of an equation, cut before each term if it is too long for a line."""
    whole = render(side, names)
    if width(whole) <= PAGE - 12 or not isinstance(side, sp.Add):
        return [whole]
    first, *rest = (render(term, names) for term in ordered_terms(side))
    return [first, *(text if text.startswith("-") else f"+ {text}" for text in rest)]


def _broken(parts: tuple[Any, ...], names: Names) -> str:
    """The equation on one line, or else aligned on several."""
    whole = " ".join(render(part, names) for part in parts)
    if width(whole) <= PAGE:
        return whole
    left, *rows = _pieces(parts[0], names)
    if rows or width(left) > 14:
        left, rows = "", _wrapped([left, *rows], PAGE)
    for relation, side in zip(parts[1::2], parts[2::2], strict=True):
        first, *rest = _pieces(side, names)
        pieces = [f"{render(relation, names)} {first}".removeprefix(r"\quad"), *rest]
        room = PAGE - width(left)
        brief = relation != "=>" and min(width(first), width("".join(rows[-1:]))) < 16
        if rows and (brief or relation == ",") and width(rows[-1] + "".join(pieces)) <= room:
            rows[-1] += " " + " ".join(pieces)
        else:
            rows += _wrapped(pieces, room)
    return rf"\begin{{aligned}} {left} &" + r" \\[4pt] &".join(rows) + r" \end{aligned}"


def _wrapped(pieces: list[str], room: float) -> list[str]:
    rows = pieces[:1]
    for piece in pieces[1:]:
        if width(rows[-1] + piece) <= room:
            rows[-1] += f" {piece}"
        else:
            rows.append(rf"\quad {{}} {piece}")
    return rows


def _abbreviated(parts: tuple[Any, ...], names: Names) -> tuple[tuple[Any, ...], list[tuple]]:
    """Name the long or repeated pieces of any term that is wider than the page."""
    meanings = []
    for letter in (a for a in "ABCDFGJKMQRUVW" if a not in (names or ())):
        terms = (t for p in parts if isinstance(p, sp.Expr) for t in sp.Add.make_args(p))
        wide = [term for term in terms if width(render(term, names)) > PAGE - 12]
        counts = Counter(piece for term in wide for piece in _nameable(term))
        widths = {piece: width(render(piece, names)) for piece in counts}
        fitting = [piece for piece in counts if 4 < widths[piece] <= PAGE - 12 or piece.is_Add]
        if not fitting:
            break
        piece = max(fitting, key=lambda p: counts[p] ** 2 * min(widths[p] - 2, 25))
        symbol = sp.Symbol(f"{letter}_i" if i in piece.free_symbols else letter, real=True)
        parts = tuple(p.xreplace({piece: symbol}) if isinstance(p, sp.Expr) else p for p in parts)
        inner, more = (
            _abbreviated((piece,), (*(names or ()), *"ABCDFGJ"))
            if widths[piece] > PAGE and "J" not in (names or ())
            else ((piece,), [])
        )
        meanings += [(symbol, *inner), *more]
    return parts, meanings


def _nameable(term: sp.Expr) -> Iterator[sp.Expr]:
    for piece in sp.preorder_traversal(term):
        whole = isinstance(piece, sp.Add | sp.Sum | sp.Product | sp.Function | sp.Max | sp.Min)
        if whole and piece is not term:
            yield piece
