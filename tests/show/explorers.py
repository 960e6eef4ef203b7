"""Finds the explorers that the lectures make, and the stops of their controls."""

import ast
import contextlib
import io
from pathlib import Path
from unittest.mock import patch

import ipywidgets as widgets
import matplotlib.pyplot as plt
import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from mlecourse.show.explorer import Explorer

ROOT = Path(__file__).parents[2]
LECTURES = sorted(
    p for p in ROOT.glob("lectures/**/*.ipynb") if ".ipynb_checkpoints" not in p.parts
)


def explorers_in(lecture):
    """Run the cells that make an explorer, and those that they depend on; return the explorers."""
    cells = [cell for cell in nbformat.read(lecture, 4).cells if cell.cell_type == "code"]
    needed, chosen = set(), []
    for cell in reversed(cells):
        tree = ast.parse(TransformerManager().transform_cell(cell.source))
        nodes = list(ast.walk(tree))
        called = [ast.unparse(node.func).lower() for node in nodes if isinstance(node, ast.Call)]
        if any("explore" in name for name in called) or needed & _changed(nodes):
            # Every figure has an `ax` of its own, so that name ties no cell to another.
            needed |= {node.id for node in nodes if isinstance(node, ast.Name)} - {"ax"}
            chosen.insert(0, tree)

    made, start = [], Explorer.__init__

    def record(self, *args, **options):
        start(self, *args, **options)
        made.append(self)

    namespace = {"display": lambda *_: None}
    with patch.object(Explorer, "__init__", record), contextlib.redirect_stdout(io.StringIO()):
        for tree in chosen:
            exec(compile(tree, str(lecture), "exec"), namespace)
    plt.close("all")
    return made


def _changed(nodes):
    """The names that a cell binds, assigns into or appends to."""
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    targets += [node for node in nodes if getattr(node, "attr", None) in ("append", "update")]
    names = {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    return names | {alias.asname or alias.name.split(".")[0] for alias in aliases}


def stops(control):
    """A control's two ends and its middle."""
    if hasattr(control, "options"):
        values = control._options_values
        return list(dict.fromkeys([values[0], values[-1], values[len(values) // 2]]))
    if hasattr(control, "min"):
        ends = [control.min, control.max, (control.min + control.max) / 2]
        return [control.base**end for end in ends] if hasattr(control, "base") else ends
    return [False, True] if isinstance(control.value, bool) else [control.value]


def drive(explorer):
    """Take every control to its stops, alone and all together, and press every button."""
    start = explorer.values
    moves = [{name: stop} for name in start for stop in stops(explorer.controls[name])]
    sliders = {name: c for name, c in explorer.controls.items() if is_slider(c)}
    for ends in ((0, 0), (1, 1), (0, 1), (1, 0)) if len(sliders) > 1 else ():
        moves.append({name: stops(c)[ends[k % 2]] for k, (name, c) in enumerate(sliders.items())})
    pictures = set()
    for move in moves:
        explorer.move(start | move)
        if explorer.error:
            raise AssertionError(f"{explorer.alt!r} fails at {explorer.values}") from explorer.error
        pictures.add(explorer.image.value)
    for button in explorer.children[0].children:
        if isinstance(button, widgets.Button):
            button.click()
            assert explorer.error is None
    assert len(pictures) > 1, f"No control changes the picture of {explorer.alt!r}"


def is_slider(control):
    return hasattr(control, "orientation")
