"""Formulas as a graph of shared steps, which differentiates, sums and compiles in a millisecond."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import add, mul
from typing import Any

import numpy as np
from scipy import special

from . import functions as fn


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One step: a NumPy function of earlier steps, an input (op is its name), or a number."""

    graph: "Graph"
    index: int
    op: Any
    args: tuple["Node", ...]
    rowwise: bool  # it has a value for each observation
    moving: bool  # it depends on a parameter

    def __add__(self, other: Any) -> "Node":
        a, b = sorted([self, self.graph.node(other)], key=_order)
        if a is b:
            return a * 2
        return b if a.op == 0 else a if b.op == 0 else self.graph.apply(add, a, b)

    def __mul__(self, other: Any) -> "Node":
        """Factors common to all rows are kept in front, so that they can leave a sum."""
        a, b = sorted([self, self.graph.node(other)], key=_order)
        if a.op == 0 or b.op == 1:
            return a
        if a.op == 1 or b.op == 0:
            return b
        if a.scaled:
            return a.args[0] * (a.args[1] * b)
        if b.scaled:
            return b.args[0] * (a * b.args[1]) if a.rowwise else (a * b.args[0]) * b.args[1]
        return self.graph.apply(mul, a, b)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Node":
        return self * -1

    def __sub__(self, other: Any) -> "Node":
        return self + other * -1

    def __pow__(self, power: float) -> "Node":
        if power == 1:
            return self
        if power != int(power) or abs(power) > 8:
            return self.then(np.sqrt) if power == 0.5 else self.then(np.power, power)
        if self.scaled:
            return self.args[0] ** power * self.args[1] ** power
        return self.then(np.reciprocal) ** -power if power < 0 else self * self ** (power - 1)

    def then(self, function: Callable[..., Any], *others: Any) -> "Node":
        """function(self, *others)."""
        return self.graph.apply(function, self, *others)

    @property
    def scaled(self) -> bool:
        """Whether this is (a factor common to all rows) * (a value for each row)."""
        return self.op is mul and self.rowwise and not self.args[0].rowwise


def _order(node: Node) -> tuple[bool, int]:
    return node.rowwise, node.index


def _bessel(sign: int) -> Callable[..., Any]:
    return lambda f, v, z: (None, sign * (((v + 1).then(f.op, z) - f).then(np.exp) - 1) + v * z**-1)


# The derivatives of f in each argument. None, or no entry, means: by differences.
PARTIALS: dict[Any, Callable[..., Any]] = {
    add: lambda f, a, b: (1, 1),
    mul: lambda f, a, b: (b, a),
    np.reciprocal: lambda f, u: (-(f * f),),
    np.sqrt: lambda f, u: (0.5 * f**-1,),
    np.power: lambda f, u, k: (k * u.then(np.power, k - 1), f * u.then(np.log)),
    np.exp: lambda f, u: (f,),
    np.log: lambda f, u: (u**-1,),
    np.log1p: lambda f, u: ((u + 1) ** -1,),
    np.abs: lambda f, u: (u.then(np.sign),),
    np.sin: lambda f, u: (u.then(np.cos),),
    np.cos: lambda f, u: (-u.then(np.sin),),
    np.tan: lambda f, u: (1 + f * f,),
    np.atan: lambda f, u: ((1 + u * u) ** -1,),
    np.sinh: lambda f, u: (u.then(np.cosh),),
    np.cosh: lambda f, u: (u.then(np.sinh),),
    np.tanh: lambda f, u: (-(f * f) + 1,),
    np.asinh: lambda f, u: ((1 + u * u) ** -0.5,),
    special.erf: lambda f, u: (2 / np.sqrt(np.pi) * (-(u * u)).then(np.exp),),
    special.erfc: lambda f, u: (-2 / np.sqrt(np.pi) * (-(u * u)).then(np.exp),),
    special.log_ndtr: lambda f, u: ((-0.5 * u * u - f).then(np.exp) * (2 * np.pi) ** -0.5,),
    special.gamma: lambda f, u: (f * u.then(special.digamma),),
    special.digamma: lambda f, u: (u.then(fn.trigamma),),
    fn.log_gamma: lambda f, u: (u.then(special.digamma),),
    fn.softplus: lambda f, u: ((u - f).then(np.exp),),
    fn.log_sum: lambda f, a, b: ((a - f).then(np.exp), (b - f).then(np.exp)),
    fn.log_complement: lambda f, u: (-(u - f).then(np.exp),),
    fn.log_besseli: _bessel(1),
    fn.log_besselk: _bessel(-1),
    **dict.fromkeys([np.sign, np.floor, np.ceil], lambda f, u: (0,)),
}
SUMMARIES = (fn.total, fn.dot, fn.least)
_OPERATORS: dict[Any, str] = {add: "{} + {}", mul: "{} * {}", np.reciprocal: "1.0 / {}"}


class Graph:
    """A store of nodes in which equal steps are one node, so nothing is computed twice."""

    def __init__(self) -> None:
        self._nodes: dict[Any, Node] = {}
        self._derivatives: dict[tuple[Node, Node], Node] = {}
        self.weights = self.input("weights")
        self.count = self.input("count")

    def _add(self, op: Any, args: tuple[Node, ...], rowwise: bool, moving: bool) -> Node:
        if (op, args) not in self._nodes:
            self._nodes[op, args] = Node(self, len(self._nodes), op, args, rowwise, moving)
        return self._nodes[op, args]

    def input(self, name: str, rowwise: bool = False, moving: bool = False) -> Node:
        return self._add(name, (), rowwise, moving)

    def node(self, value: Any) -> Node:
        return value if isinstance(value, Node) else self._add(float(value), (), False, False)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Node:
        args = tuple(map(self.node, arguments))
        if all(isinstance(a.op, float) for a in args):
            with np.errstate(all="ignore"):
                return self.node(function(*(np.float64(a.op) for a in args)))
        if function is np.where and args[1] is args[2]:
            return args[1]
        rowwise = function not in SUMMARIES and any(a.rowwise for a in args)
        return self._add(function, args, rowwise, any(a.moving for a in args))

    def derivative(self, f: Node, by: Node) -> Node:
        """The chain rule."""
        if not (f.moving and f.args):
            return self.node(f is by)
        if (f, by) not in self._derivatives:
            if f.op is np.where:
                result = f.args[0].then(np.where, *(self.derivative(a, by) for a in f.args[1:]))
            else:
                result = self.node(0)
                known = PARTIALS[f.op](f, *f.args) if f.op in PARTIALS else [None] * len(f.args)
                for k, partial in enumerate(known):
                    partial = self.apply(fn.slope(f.op, k), *f.args) if partial is None else partial
                    result += self.derivative(f.args[k], by) * partial
            self._derivatives[f, by] = result
        return self._derivatives[f, by]

    def total(self, f: Node) -> Node:
        """The sum over the sample, pushed inwards until it meets the sufficient statistics."""
        if not f.rowwise:
            return self.count * f
        if f.scaled:
            return f.args[0] * self.total(f.args[1])
        if f.op is add and f.moving:
            return self.total(f.args[0]) + self.total(f.args[1])
        if f.op is not mul:
            return f.then(fn.total, self.weights)
        if all(_shifted(a) for a in f.args):
            # Σ(x + s)(y + t) = Σ(x - x̄)(y - ȳ) + n(x̄ + s)(ȳ + t), which loses no digits.
            (s, x), (t, y) = (a.args for a in f.args)
            xbar, ybar = (self.total(column) * self.count**-1 for column in (x, y))
            return self.total((x - xbar) * (y - ybar)) + self.count * (xbar + s) * (ybar + t)
        return self.apply(fn.dot, *f.args, self.weights)

    def least(self, f: Node) -> Node:
        """The smallest value in the sample."""
        if _shifted(f):
            return f.args[0] + self.least(f.args[1])
        return f.then(fn.least, self.weights) if f.rowwise else f


def _shifted(f: Node) -> bool:
    """Whether f is (a function of the parameters) + (a function of the data)."""
    return f.op is add and f.rowwise and f.moving and not (f.args[0].rowwise or f.args[1].moving)


def steps(outputs: Iterable[Node], stop: Callable[[Node], bool]) -> list[Node]:
    """The nodes that the outputs need, in order, looking no further back than `stop`."""
    found, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += [] if stop(node) else node.args
    return sorted(found, key=lambda node: node.index)


def program(inputs: Sequence[Node], outputs: Sequence[Node], careful: bool = False) -> Any:
    """A Python function from the inputs to the outputs. If `careful`, 0 * log 0 is 0."""
    given = set(inputs)
    todo = [node for node in steps(outputs, given.__contains__) if node not in given]
    last_use = {a: node for node in todo for a in node.args if a.rowwise and a not in outputs}
    swaps = {mul: fn.times, fn.dot: lambda u, v, w: fn.total(fn.times(u, v), w)} if careful else {}
    scope: dict[str, Any] = {}

    def names(nodes: Iterable[Node]) -> list[str]:
        return [f"v{node.index}" for node in nodes]

    lines = [f"def run({', '.join(names(inputs))}):"]
    for node in todo:
        if not node.args:
            scope[f"v{node.index}"] = np.float64(node.op)
            continue
        op = scope[f"f{node.index}"] = swaps.get(node.op, node.op)
        call = _OPERATORS.get(op, f"f{node.index}({', '.join(names(node.args))})")
        lines.append(f"v{node.index} = {call.format(*names(node.args))}")
        # Freeing each array after its last use keeps the work inside the processor's cache.
        lines += [f"del v{a.index}" for a in dict.fromkeys(node.args) if last_use.get(a) is node]
    lines.append(f"return [{', '.join(names(outputs))}]")
    exec("\n    ".join(lines), scope)  # only generated names: no text of the user's is run
    return scope["run"]
