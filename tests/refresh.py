"""Runs notebooks and saves their outputs: python tests/refresh.py [NOTEBOOK ...].

With no argument it takes every lecture and solution. A solution's student copy is written too.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from mlecourse.cli import main
from mlecourse.lab import COURSE, notebooks

WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def refresh(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        kernel_name="python3",
        store_widget_state=False,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    notebook.metadata.update(METADATA)
    for cell in notebook.cells:
        if "remove-output" in cell.metadata.get("tags", []):  # it shows the reader's own progress
            cell.outputs = []
        for output in cell.get("outputs", []):
            # Without its view, a widget shows its picture until the cell is run again.
            output.get("data", {}).pop(WIDGET, None)
    nbformat.write(notebook, path)
    if path.parent.name == "solutions" and main(
        ["release", str(path), "--out", str(path.parents[1])]
    ):
        raise SystemExit(f"{path.name} was not released.")
    return path.name


if __name__ == "__main__":
    os.environ.pop("MPLBACKEND", None)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    saved = [COURSE / p for p in notebooks(solutions=True) if p.parent.name != "exercises"]
    with ProcessPoolExecutor() as pool:
        for name in pool.map(refresh, [Path(p).resolve() for p in sys.argv[1:]] or saved):
            print(name)
