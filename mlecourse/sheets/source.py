"""Reads the code of a solution notebook, and finds the statements that its questions need."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda)
_SCOPES_AND_LOOPS = (*_SCOPES, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CHANGING = {"append", "extend", "insert", "update", "pop", "remove", "sort", "shuffle", "seed"}


@dataclass(frozen=True)
class Statement:
    """A statement at the top level of a cell. Cells are counted from 1."""

    node: ast.stmt
    text: str
    cell: int

    def calls(self, *methods: str) -> list[ast.Call]:
        """Its calls of these methods of `sheet`."""
        names = {f"sheet.{method}" for method in methods}
        return [call for call in _calls(self.node) if ast.unparse(call.func) in names]

    @property
    def opening(self) -> ast.Call | None:
        """The call in `sheet = mle.Sheet(...)`, if that is what this is."""
        match self.node:
            case ast.Assign(
                [ast.Name("sheet")],
                ast.Call(ast.Attribute(attr="Sheet") | ast.Name("Sheet")) as call,
            ):
                return call
        return None


def statements(source: str, cell: int) -> list[Statement]:
    """The Python in a cell, without IPython's magics and shell commands."""
    source = re.sub(r"(?m)^(%%?[a-z]|![a-z]).*", "", source)
    try:
        nodes = ast.parse(source).body
    except SyntaxError as error:
        raise ValueError(f"Cell {cell}, line {error.lineno}, is not Python: {error.msg}.") from None
    found = []
    for node in nodes:
        decorators = [
            f"@{ast.get_source_segment(source, d)}\n" for d in getattr(node, "decorator_list", [])
        ]
        found.append(
            Statement(node, f"{''.join(decorators)}{ast.get_source_segment(source, node)}", cell)
        )
    return found


def needed_by(methods: Sequence[str], notebook: Sequence[Statement]) -> list[Statement]:
    """The statements that call these methods of `sheet`, and all that they depend on, in order.

    Plots and displays are left behind, so the result is quick, silent, and can be run for any id.
    """
    generators = {
        name
        for statement in notebook
        if getattr(statement.node, "value", None) in statement.calls("random")
        for name in binds(statement.node)
    }
    kept: list[Statement] = []
    wanted: set[str] = set()
    for statement in reversed(notebook):
        node = statement.node
        # Drawing from a generator changes what it gives next.
        changed = binds(node) | _alters(node) | (uses(node) & generators)
        if not statement.opening and (statement.calls(*methods) or changed & wanted):
            kept.append(statement)
            if isinstance(node, ast.Assign | ast.FunctionDef | ast.ImportFrom):
                wanted -= binds(node)
            wanted |= uses(node)
    return kept[::-1]


def uses(node: ast.AST) -> set[str]:
    """The global names that a piece of code reads."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    names = set().union(*map(uses, children))
    if isinstance(node, ast.AugAssign):
        return names | binds(node)
    if isinstance(node, _SCOPES_AND_LOOPS):
        own = set().union(*map(binds, children))
        # Default values, and what a comprehension runs over, are read from outside.
        outside = [node.generators[0].iter] if hasattr(node, "generators") else children[:1]
        return (names - own).union(*map(uses, outside))
    return names


def binds(node: ast.AST) -> set[str]:
    """The names that a piece of code gives a value to."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return {name}
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.alias(name, other):
            return {other or name.partition(".")[0]}
    if isinstance(node, _SCOPES_AND_LOOPS):
        return set()
    return set().union(*map(binds, ast.iter_child_nodes(node)))


def _alters(node: ast.AST) -> set[str]:
    """The names whose values a piece of code changes in place: x[0] = 1, x.sort()."""
    match node:
        case ast.Subscript(value, ctx=ast.Store()) | ast.Attribute(value, ctx=ast.Store()):
            return uses(value)
        case ast.Expr(ast.Call(ast.Attribute(value, method), _, keywords)):
            if method in _CHANGING or any(keyword.arg == "inplace" for keyword in keywords):
                return uses(node if method == "shuffle" else value)
    if isinstance(node, _SCOPES):
        return set()
    return set().union(*map(_alters, ast.iter_child_nodes(node)))


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    return (child for child in ast.walk(node) if isinstance(child, ast.Call))
