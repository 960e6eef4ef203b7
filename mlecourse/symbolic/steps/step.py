"""A step of a derivation: a result that can be computed with, and that displays its own working."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from ...model.model import Model
from ..page.blackboard import Line
from ..page.layout import Page


class Worked:
    """Displays its `steps`. Markdown is typeset even in a notebook that is not trusted."""

    steps: tuple["Step", ...]

    def __repr__(self) -> str:
        blocks = ([s.title, *(line.plain() for line in s.lines)] for s in self.steps)
        return "\n\n".join("\n".join(block) for block in blocks)

    def _repr_markdown_(self) -> str:
        blocks = []
        for step in self.steps:
            page = Page(step.names)
            blocks += [f"**{step.title}**", *(line.typeset(page) for line in step.lines)]
        return "\n\n".join(blocks)

    def to_latex(self) -> str:
        """The working as LaTeX, for a document that loads amsmath."""
        text = re.sub(r"\$\$\n(.*)\n\$\$", r"\\[\n\1\n\\]", self._repr_markdown_())
        text = re.sub(r"\*\*(.+?)\*\*", r"\\textbf{\1}", text)
        text = text.replace("Cramér–Rao", r"Cram\'er--Rao")
        return re.sub(r"`(.+?)`", r"\\verb|\1|", text) + "\n"


@dataclass(frozen=True, repr=False, eq=False)
class Step(Worked):
    """A title, the lines of working, and the `formula` that they reach (None if there is none)."""

    title: str
    lines: tuple[Line, ...]
    names: tuple[str, ...]
    formula: Any = None

    @classmethod
    def of(cls, model: Model, title: str, lines: Iterable[Line], formula: Any = None) -> Any:
        return cls(title, tuple(lines), tuple(model.symbols), formula)

    @property
    def steps(self) -> tuple["Step", ...]:  # type: ignore[override]
        return (self,)


class Formulas(Step, Mapping[str, sp.Expr | None]):
    """A step with a formula for each parameter, which it gives by name: step["mu"]."""

    def __getitem__(self, name: str) -> sp.Expr | None:
        return self.formula[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.formula)

    def __len__(self) -> int:
        return len(self.formula)


class StepMatrix(sp.ImmutableMatrix):
    """A SymPy matrix that displays the step that found it. What is computed from it is plain."""

    step: Step
    _repr_latex_ = None

    @classmethod
    def of(cls, step: Step) -> "StepMatrix":
        matrix = sp.ImmutableMatrix(step.formula.tolist())
        matrix.__class__, matrix.step = cls, step
        return matrix

    @classmethod
    def _new(cls, *args: Any, **kwargs: Any) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix._new(*args, **kwargs)

    @classmethod
    def _fromrep(cls, rep: Any) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix._fromrep(rep)

    def __repr__(self) -> str:
        return repr(self.step)

    def _repr_markdown_(self) -> str:
        return self.step._repr_markdown_()

    def to_latex(self) -> str:
        return self.step.to_latex()
