"""Named pieces of a density, such as p = expit(eta): read, put in order and written out."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from ..formula.reading import parse

Symbols = Mapping[str, sp.Symbol]


class Pieces:
    """Reads pieces one by one, each after those that it uses.

    Attributes:
        uses: The names in each piece, directly or through others, with the innermost piece first.
        written: Each piece's symbol, and its formula as it was typed.
        full: Each piece's symbol, and its formula with no piece left in it.
    """

    def __init__(self, where: Mapping[str, str | sp.Expr], names: list[str]) -> None:
        self.where = where
        self.written: dict[sp.Symbol, sp.Expr] = {}
        self.full: dict[sp.Symbol, sp.Expr] = {}
        plain = {name: sp.Symbol(name) for name in [*names, *where]}
        direct = {k: sorted(s.name for s in self._parse(k, plain).free_symbols) for k in where}
        try:
            order = [name for name in TopologicalSorter(direct).static_order() if name in where]
        except CycleError as error:
            circle = ", which uses ".join(reversed(error.args[1][:-1]))
            raise ValueError(
                f"The pieces go round in a circle: {error.args[1][-1]} uses {circle}."
            ) from None
        self.uses: dict[str, set[str]] = {}
        for name in order:
            self.uses[name] = {*direct[name]}.union(*(self.uses.get(k, ()) for k in direct[name]))

    @property
    def symbols(self) -> dict[str, sp.Symbol]:
        """The symbols of the pieces that have been read."""
        return {symbol.name: symbol for symbol in self.written}

    def outermost_first(self) -> list[sp.Symbol]:
        """The pieces' symbols, each before those that it uses, and otherwise as they were typed."""
        names = sorted(self.where, key=lambda name: -len(self.uses[name] & {*self.where}))
        return [self.symbols[name] for name in names]

    def read(self, symbols: Symbols) -> None:
        """Read every piece that needs only these symbols."""
        for name, used in self.uses.items():
            if name not in self.symbols and used <= {*symbols, *self.where}:
                written = self._parse(name, {**symbols, **self.symbols})
                full = self.written_out(written, symbols)
                symbol = sp.Symbol(name, **{"positive" if full.is_positive else "real": True})
                self.written[symbol], self.full[symbol] = written, full

    def written_out(self, formula: sp.Expr, symbols: Symbols) -> sp.Expr:
        """A formula with no piece left in it, held to the limits on any typed formula."""
        full = formula.xreplace(self.full)
        try:
            return formula if full == formula else parse(full, symbols)
        except ValueError as error:
            raise ValueError(f"Once its named pieces are written out: {error}") from None

    def check_used(self, *formulas: sp.Expr) -> None:
        """Refuse a piece that none of these formulas needs."""
        direct = {symbol.name for symbol in sp.Tuple(*formulas).free_symbols}
        needed = direct.union(*(self.uses.get(name, ()) for name in direct))
        if unused := [name for name in self.where if name not in needed]:
            raise ValueError(f"{unused[0]} is defined in `where`, but the density does not use it.")

    def _parse(self, name: str, symbols: Symbols) -> sp.Expr:
        try:
            return parse(self.where[name], symbols)
        except ValueError as error:
            raise ValueError(f"In the piece {name}: {error}") from None
