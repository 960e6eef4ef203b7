import ast
from graphlib import TopologicalSorter
from pathlib import Path

import mlecourse as mle

PACKAGE = Path(mle.__file__).parent
LAYERS = [
    "datasets",
    "formula",
    "model",
    "models",
    "symbolic",
    "numeric",
    "show",
    "sheets",
    "marking",
]
LAYERS += ["lab", "cli", "__main__"]


def height(name):
    return LAYERS.index(name) if name in LAYERS else -1


def test_imports_run_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                targets = [node.module] if node.module else [alias.name for alias in node.names]
                above = [t for t in targets if height(t.split(".")[0]) > height(parts[0])]
                upward += [(parts, target) for target in above]
    assert upward == []


def test_no_import_cycle():
    imports = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        imports[parts] = {
            (*parts[: -node.level], *filter(None, (node.module or "").split(".")), *extra)
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom) and node.level
            for extra in [(), *((alias.name,) for alias in node.names)]
        }
    assert set(TopologicalSorter(imports).static_order()) >= set(imports)


def test_every_public_name_loads_and_is_documented():
    manual = "".join(p.read_text(encoding="utf-8") for p in PACKAGE.parent.glob("docs/*.md"))
    assert [n for n in mle.__all__ if not (getattr(mle, n).__doc__ and n in manual)] == []
