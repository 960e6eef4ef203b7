"""Lets a model declare n: it is worked under another name, and the sample's size comes out as N."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

import sympy as sp

from ...formula.notation import DECLARED_N, n, set_apart, size_name
from ...model.model import Model
from .step import Step, StepMatrix

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def allowing_n(
    work: Callable[Concatenate[Model, Arguments], Result],
) -> Callable[Concatenate[Model, Arguments], Result]:
    """The same function of a model, for one that declares n too."""

    @wraps(work)
    def allowed(model: Model, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        """Work with the declared n set apart, and then give it its name back."""
        if not isinstance(model, Model) or model.with_n_apart is model:
            return work(model, *args, **kwargs)
        given = {name: _keys_apart(value) for name, value in kwargs.items()}
        found = cast(Callable, work)(model.with_n_apart, *map(_keys_apart, args), **given)
        return cast(Result, _as_declared(found, model))

    return allowed


def _keys_apart(value: object) -> object:
    return {set_apart(k): v for k, v in value.items()} if isinstance(value, Mapping) else value


def _as_declared(found: object, model: Model) -> object:
    """A result with each formula that it offers in the model's own names."""
    if isinstance(found, Model):
        return model
    if isinstance(found, StepMatrix):
        matrix = StepMatrix(_renamed(found, model.with_n_apart.symbols).tolist())
        matrix.step = found.step
        return matrix
    if isinstance(found, sp.Basic | sp.MatrixBase):
        return _renamed(found, model.with_n_apart.symbols)
    if isinstance(found, Step):  # its lines are renamed as they are displayed
        return replace(found, formula=_as_declared(found.formula, model))
    if is_dataclass(found) and hasattr(found, "steps") and not isinstance(found, type):
        offered = (field.name for field in fields(found) if not field.name.startswith("_"))
        return replace(found, **{k: _as_declared(getattr(found, k), model) for k in offered})
    if isinstance(found, dict):
        return {"n" if k == DECLARED_N else k: _as_declared(v, model) for k, v in found.items()}
    if isinstance(found, tuple):  # a named one keeps its names
        return getattr(found, "_make", tuple)(_as_declared(part, model) for part in found)
    return found


def _renamed(formula: sp.Basic, names: Collection[str]) -> sp.Basic:
    def own(symbol: sp.Symbol) -> sp.Symbol:
        """The symbol under the name that the user knows it by."""
        name = size_name(names) if symbol == n else symbol.name.replace(DECLARED_N, "n")
        return symbol if name == symbol.name else sp.Symbol(name, **symbol.assumptions0)

    return formula.xreplace({symbol: own(symbol) for symbol in formula.atoms(sp.Symbol)})
