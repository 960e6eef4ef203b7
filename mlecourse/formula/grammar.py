"""Arranges the pieces of a formula in a tree, as a mathematician would read them.

Whatever Python can read is grouped as Python groups it, and the tree is made of Python's own nodes,
which are never compiled. Where handwriting has two likely readings, the text is refused with both.
"""

import ast
from collections.abc import Collection
from functools import reduce
from itertools import takewhile
from typing import NamedTuple, NoReturn

from .spelling import BINOMIAL, FRACTION, PRODUCT, ROOT, SIGNS, SUM
from .words import Token

MAX_SUMS = 3  # one inside another
# What each takes from n for its divisor. NumPy and pandas differ over a bare var and std.
SPREADS = {"numpy_var": 0, "numpy_std": 0, "sd": 1, "var": None, "std": None}
SIZE = ast.Name("n")  # the sample's size, even where n is declared as something else

_END = Token("sign", "the end")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_COMPARISONS = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "!=": ast.NotEq}
_COMPARISONS |= {"==": ast.Eq, "=": ast.Eq}
_PREFIXES = {"-": ast.USub, "+": ast.UAdd, "~": ast.Invert}
_INFIXES: dict[str, type] = {"or": ast.Or, "and": ast.And, "|": ast.BitOr, "&": ast.BitAnd}
_INFIXES |= {"+": ast.Add, "-": ast.Sub}
_STRENGTH = {"or": 1, "and": 2, "not": 3, **dict.fromkeys(_COMPARISONS, 4)}
_STRENGTH |= {"|": 5, "&": 6, "+": 7, "-": 7}
_CONDITIONS = {"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"}
_SUMS = {"sum": SUM, "sigma": SUM, "prod": PRODUCT, "product": PRODUCT}
_SUMMARIES = {*_SUMS, "mean", "bar", "len", "max", "min", "median", "order_statistic", *SPREADS}


class _Factor(NamedTuple):
    """A factor of a term, after "*", "/", a space or nothing. The next token is at `end`."""

    after: str
    node: ast.expr
    end: int


def syntax_tree(tokens: list[Token], columns: Collection[str]) -> ast.expr:
    """The tree of a formula, in which `columns` hold a value for each observation."""
    grammar = _Grammar([*tokens, _END], columns)
    return _one(grammar.items(_END.text))


def written(node: ast.expr) -> str:
    """A tree as text, with every sign and bracket that it needs."""
    return ast.unparse(node).replace(" ** ", "^").replace(" * ", "*").replace(" / ", "/")


class _Grammar:
    """Recursive descent: each method reads one kind of phrase, and moves past it."""

    def __init__(self, tokens: list[Token], columns: Collection[str]) -> None:
        self.tokens, self.columns = tokens, columns
        self.at = 0
        self.in_bars = False  # whether the next | closes an absolute value
        self.sums = 0  # how many enclose this place

    @property
    def next(self) -> Token:
        """The token that has not been read yet."""
        return self.tokens[self.at]

    def ahead(self, steps: int) -> Token:
        """A token further on."""
        return self.tokens[min(self.at + steps, len(self.tokens) - 1)]

    def take(self, *signs: str) -> str:
        """The next token, if it is one of these signs. Otherwise nothing is read."""
        kind, text, _ = self.next
        if kind != "sign" or text not in signs:
            return ""
        self.at += text != _END.text
        return text

    def stuck(self) -> NoReturn:
        """Say where the reading stopped."""
        before = "".join(" " * t.spaced + t.text for t in self.tokens[: self.at][-8:]).strip()
        found = _END.text if self.next is _END else repr(self.next.text)
        place = f"after {before!r}" if before else "at the start"
        raise ValueError(f"Cannot read {found} {place}: look for a missing or extra operator.")

    def items(self, closing: str) -> list[ast.expr]:
        """Formulas with commas between them, up to a closing sign."""
        outer, self.in_bars = self.in_bars, closing == "|"
        found = [self.expression()]
        while self.take(",") and self.next.text != closing:
            found.append(self.expression())
        if not self.take(closing):
            self.stuck()
        self.in_bars = outer
        return found

    def expression(self, weakest: int = 0) -> ast.expr:
        """Terms joined by signs that bind more strongly than `weakest`."""
        left: ast.expr
        if self.take("not"):
            left = ast.UnaryOp(ast.Not(), self.expression(_STRENGTH["not"]))
        else:
            left = _product(self.factors())
        while self.next.kind == "sign" and _STRENGTH.get(sign := self.next.text, 0) > weakest:
            if sign == "not" or (sign == "|" and not _is_condition(left)):
                break
            if sign in _COMPARISONS:
                left = ast.Compare(left, [], [])
                while sign := self.take(*_COMPARISONS):
                    left.ops.append(_COMPARISONS[sign]())
                    left.comparators.append(self.expression(_STRENGTH[sign]))
                continue
            join = _INFIXES[self.take(sign)]()
            right = self.expression(_STRENGTH[sign])
            logical = isinstance(join, ast.boolop)
            left = ast.BoolOp(join, [left, right]) if logical else ast.BinOp(left, join, right)
        return left

    def factors(self, index: str = "") -> list[_Factor]:
        """The factors of a term. Under a sum over `index`, another such sum ends the term."""
        found = [_Factor("*", self.signed(), self.at)]
        while True:
            after = self.take("*", "/")
            if not after and not self.continues(found[-1].node):
                return found
            if index and self.at_sum() and not self.names_another(index):
                return found
            after = after or " " * self.next.spaced
            found.append(_Factor(after, self.signed(), self.at))

    def continues(self, last: ast.expr) -> bool:
        """Whether a factor comes next, with no sign before it."""
        kind, text, spaced = self.next
        if kind == "number":  # x2 and (x)2 may have lost a power, and 1 000 is one number
            before = self.tokens[self.at - 1]
            return (spaced and before.kind != "number") or before.text == "}"
        if kind != "sign":
            return True
        if text == "|":
            opens = not self.in_bars and not _is_condition(last)
            if opens and self.ahead(1).text in _PREFIXES:  # as in |a - 2|b| - 1|
                raise ValueError("These bars could pair in two ways. Write abs(...) for them.")
            return opens
        return text in _BRACKETS or text in SIGNS

    def signed(self) -> ast.expr:
        """A factor with its minus sign and its power."""
        if sign := self.take(*_PREFIXES):
            return ast.UnaryOp(_PREFIXES[sign](), self.signed())
        base = self.suffixed(self.primary())
        if not self.take("^"):
            return base
        bracketed = self.ahead(self.next.text in _PREFIXES).text in _BRACKETS
        exponent = self.signed()
        power = ast.BinOp(base, ast.Pow(), exponent)
        if not bracketed and not self.next.spaced and self.continues(power):
            self.check_exponent(power)
        return power

    def check_exponent(self, power: ast.BinOp) -> None:
        """Refuse e^2x, but not p^2(1 - p) or p^x(1 - p)^(1 - x)."""
        if not _is_exponential(power) and not isinstance(power.right, ast.UnaryOp):
            whole = isinstance(power.right, ast.Constant) and self.next.kind != "name"
            exponential = self.next.text == "exp" or self.next.text + self.ahead(1).text == "e^"
            if whole or exponential or self.at_power():
                return
        rest = self.primary()
        _refuse(ast.BinOp(power.left, ast.Pow(), _times(power.right, rest)), _times(power, rest))

    def at_power(self) -> bool:
        """Whether a bracket comes next, and is raised to a power."""
        depth = 0
        for k in range(self.at, len(self.tokens) - 1):
            text = self.tokens[k].text
            depth += (text in _BRACKETS) - (text in _BRACKETS.values())
            if depth == 0:
                return k > self.at and self.tokens[k + 1].text == "^"
        return False

    def suffixed(self, node: ast.expr) -> ast.expr:
        """x!, x[i], x_(n) and x.sum()."""
        while True:
            column = isinstance(node, ast.Name) and node.id in self.columns
            if self.take("!"):
                node = call("factorial", node)
            elif column and self.take("["):
                node = ast.Subscript(node, _one(self.items("]")))
            elif column and self.take("_"):
                ranked, place = self.next.text == "(", self.primary()
                node = (
                    call("order_statistic", node, place) if ranked else ast.Subscript(node, place)
                )
            elif column and self.next.text == "(" and self.ahead(2).text == ")":
                x, k = written(node), self.ahead(1).text
                raise ValueError(
                    f"{x}({k}) could mean the observation {x}[{k}], the ordered value {x}_({k}), "
                    f"or {x}*{k}. Write the one that you mean."
                )
            elif self.take("."):
                node = self.method(node)
            else:
                return node

    def method(self, node: ast.expr) -> ast.expr:
        """x.sum() is sum(x), and x.size is len(x)."""
        kind, name, _ = self.next
        if kind != "function":
            self.stuck()
        self.at += 1
        if name == "size":
            return call("len", node)
        if not self.take("("):
            raise ValueError(f"Cannot make sense of .{name}: a method is written as in x.sum().")
        return call(name, node, *([] if self.take(")") else self.items(")")))

    def primary(self) -> ast.expr:
        """A number, a name, a bracket, or a function with what it takes."""
        if self.at_sum():
            return self.sum()
        kind, text, _ = self.next
        if kind != "sign":
            self.at += 1
            if kind == "number":
                return ast.Constant(int(text) if text.replace("_", "").isdigit() else float(text))
            return ast.Name(text) if kind == "name" else self.function(text)
        if self.take(*_BRACKETS):
            return _one(self.items(_BRACKETS[text]))
        if self.take("|"):
            return call("abs", *self.items("|"))
        if self.take("True", "False"):
            return ast.Constant(text == "True")
        if self.take(FRACTION, BINOMIAL):
            a, b = self.primary(), self.primary()
            return ast.BinOp(a, ast.Div(), b) if text == FRACTION else call("binomial", a, b)
        if not self.take(ROOT):
            self.stuck()
        if self.next.text == "[" and self.ahead(3).text == "{":
            order = ast.BinOp(ast.Constant(1), ast.Div(), self.primary())
            return ast.BinOp(self.primary(), ast.Pow(), order)
        return self.function("sqrt")

    def function(self, name: str) -> ast.expr:
        """A function of what is in its brackets, or without them of the next name and its power."""
        if self.take("^"):
            power = self.primary()
            if not isinstance(power, ast.Constant):
                raise ValueError(f"Put the power after the brackets: {name}(...)^2.")
            return ast.BinOp(self.function(name), ast.Pow(), power)
        if opening := self.take(*_BRACKETS):
            self.sums += name.lower() in _SUMMARIES
            arguments = self.items(_BRACKETS[opening])
            self.sums -= name.lower() in _SUMMARIES
            match opening, arguments:
                case "{", [ast.Tuple(arguments)]:  # LaTeX's f{(a, b)}
                    pass
            return call(name, *arguments)
        if self.next.kind == "sign" and self.next.text not in (*SIGNS, "|"):
            raise ValueError(f"{name} is a function: write {name}(...).")
        first, summed = self.next, self.at_sum()
        argument = self.signed()
        applied = call(name, argument)
        if name == "sqrt" and summed and self.take("/"):
            rest = self.signed()
            inside = ast.BinOp(argument, ast.Div(), rest)
            _refuse(call(name, inside), ast.BinOp(applied, ast.Div(), rest))
        if self.continues(applied) and first.text != "|" and not self.at_sum():
            apart = self.next.kind == "function" or self.next.spaced and first.kind != "number"
            if not apart:
                rest = self.signed()
                _refuse(call(name, _times(argument, rest)), _times(applied, rest))
        return applied

    def at_sum(self) -> bool:
        """Whether Σ or ∏ comes next, or the word for one without brackets."""
        kind, text, _ = self.next
        if kind == "function" and text.lower() in _SUMS:
            return self.ahead(1).text not in _BRACKETS
        return kind == "sign" and text in (SUM, PRODUCT)

    def names_another(self, index: str) -> bool:
        """Whether the sum that comes next has an index of its own, other than this one."""
        kind, text, _ = self.ahead(3)
        return self.ahead(1).text == "_" and kind == "name" and text != index

    def sum(self) -> ast.expr:
        """Σ or ∏ takes the factors of its term, as far as the last that varies with the index."""
        name = "sum" if _SUMS.get(self.next.text.lower(), self.next.text) == SUM else "prod"
        self.at += 1
        index, limits = self.limits()
        if self.sums >= 2 * MAX_SUMS:  # each level may be read twice, so stop early
            raise ValueError(f"Sums are nested more than {MAX_SUMS} deep.")
        called = self.next.text == "(" and not limits
        self.sums += 1
        factors = self.factors(index)
        self.sums -= 1
        first = factors[0].node
        if isinstance(first, ast.BinOp) and isinstance(first.left, ast.Tuple):  # Σ(f, (i, 1, n))^2
            self.at = factors[0].end
            return ast.BinOp(call(name, *first.left.elts), first.op, first.right)
        varying = [k for k, factor in enumerate(factors, 1) if self.varies(factor.node, index)]
        count = max(varying, default=len(factors))
        # ∏(x)/2 is a call, as prod(x)/2 is.
        if called and factors[1:] and factors[1].after in ("*", "/"):
            count = count if varying and not self.sums else 1
        elif name == "prod" and factors[count:]:
            short = _Factor("*", call(name, _product(factors[:count])), 0)
            _refuse(call(name, _product(factors)), _product([short, *factors[count:]]))
        self.at = factors[count - 1].end
        term = _product(factors[:count])
        return call(name, *(term.elts if isinstance(term, ast.Tuple) else [term]), *limits)

    def limits(self) -> tuple[str, list[ast.expr]]:
        """The index of a sum, and its range if one is written: _{i=1}^n, _1^n or _i."""
        below = self.primary() if self.take("_") else None
        high = self.primary() if self.take("^") else SIZE
        low: ast.expr = ast.Constant(1)
        index = ast.Name("i")
        match below:
            case None if high is SIZE:
                return "i", []
            case ast.Compare(ast.Name() as index, [ast.Eq()], [low]):
                pass
            case ast.Name() as index:
                pass
            case ast.Constant() as low:
                pass
            case ast.expr():
                raise ValueError("Give a sum its limits as in Σ_{i=1}^n, or leave them out.")
        return index.id, [ast.Tuple([index, low, high])]

    def varies(self, node: ast.AST, index: str, bare: bool = True) -> bool:
        """Whether a factor holds the index, or a `bare` column that no other sum has taken."""
        match node:
            case ast.Name(name):
                return name == index or (bare and name in self.columns)
            case ast.Subscript(_, place):
                return self.varies(place, index, bare)
            case ast.Call(ast.Name(name), [term, *rest]) if name.lower() in _SUMMARIES:
                if not rest or name.lower() not in ("max", "min"):
                    own = [written(r.elts[0]) for r in rest if isinstance(r, ast.Tuple)] or ["i"]
                    return index not in own and self.varies(term, index, False)
        return any(self.varies(child, index, bare) for child in ast.iter_child_nodes(node))


def _product(factors: list[_Factor]) -> ast.expr:
    """The factors multiplied and divided from the left. 1/2x is refused."""
    result = factors[0].node
    for k, (after, node, _) in enumerate(factors[1:], 2):
        if after != "/":
            result = _times(result, node)
            continue
        quotient = ast.BinOp(result, ast.Div(), node)
        unsigned = [*takewhile(lambda factor: factor.after not in ("*", "/"), factors[k:])]
        if unsigned and not _ends_divisor(node, unsigned[0]):
            rest = [factor.node for factor in unsigned]
            under = ast.BinOp(result, ast.Div(), reduce(_times, rest, node))
            bracketed: ast.expr = ast.Name(f"({written(quotient)})")
            _refuse(under, reduce(_times, rest, bracketed))
        result = quotient
    return result


def _ends_divisor(divisor: ast.expr, factor: _Factor) -> bool:
    """Whether a factor is plainly above the line: 1/n Σx, 1/θ exp(-x/θ) and n/2 log(θ)."""
    name, spaced = _function_of(factor.node), factor.after == " "
    bracketed = isinstance(divisor, ast.BinOp) and not isinstance(divisor.op, ast.Pow)
    if name in ("log", "ln"):
        return bracketed or (spaced and isinstance(divisor, ast.Constant))
    apart = name in (*_SUMS, "indicator") or _is_exponential(factor.node)
    return apart and (spaced or bracketed)


def _refuse(one: ast.expr, other: ast.expr) -> NoReturn:
    readings = f"{written(one)} or {written(other)}"
    raise ValueError(f"This could mean {readings}. Type the one that you mean.")


def _function_of(node: ast.expr) -> str:
    return written(node.func).lower() if isinstance(node, ast.Call) else ""


def _is_exponential(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(ast.Name("e"), ast.Pow()):
            return True
    return _function_of(node) == "exp"


def _is_condition(node: ast.expr) -> bool:
    logical = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert | ast.Not)
    return (
        logical or isinstance(node, ast.Compare | ast.BoolOp) or _function_of(node) in _CONDITIONS
    )


def _one(items: list[ast.expr]) -> ast.expr:
    return ast.Tuple(items) if items[1:] else items[0]


def _times(a: ast.expr, b: ast.expr) -> ast.expr:
    return ast.BinOp(a, ast.Mult(), b)


def call(name: str, *arguments: ast.expr) -> ast.expr:
    """The node for a function of these arguments."""
    return ast.Call(ast.Name(name), [*arguments], [])
