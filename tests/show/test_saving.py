"""However the course is installed, a plain Jupyter server saves an explorer as its still."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import mlecourse as mle
from mlecourse.jupyter import WIDGET
from tests.show import browser
from tests.show.explorers import ROOT


def save(address, name, model):
    request = Request(address.replace("?", f"api/contents/{name}?"), json.dumps(model).encode())
    request.method = "PUT"
    build_opener(ProxyHandler({})).open(request).close()


@pytest.mark.parametrize("route", [[], ["--editable"]], ids=["wheel", "editable"])
def test_only_the_explorers_widget_is_left_out(route, tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    if uv is None:
        pytest.skip("needs uv")
    # A new environment that borrows this one's packages, but not its Jupyter settings.
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    python = tmp_path / "env" / Path(sys.executable).relative_to(sys.prefix)
    install = [uv, "pip", "install", "-q", "--no-deps", "--python", python, *route, ROOT]
    subprocess.run(install, check=True)
    packages = next(tmp_path.glob("env/**/site-packages"))
    (packages / "shared.pth").write_text("\n".join(site.getsitepackages()))

    explorer = mle.Explorer(lambda ax, k: ax.axhline(k), "A line.", k=(1, 2))
    data, metadata = explorer._repr_mimebundle_()
    other = {WIDGET: data[WIDGET], "image/png": data["image/png"]}
    outputs = [
        new_output("display_data", data, metadata=metadata),
        new_output("display_data", other),
        new_output("stream", text="text"),
    ]
    notebook = new_notebook(cells=[new_code_cell(outputs=outputs)])
    with browser.server(tmp_path, [python, "-m", "jupyter_server"]) as address:
        save(address, "a.ipynb", {"type": "notebook", "content": notebook})
        save(address, "a.txt", {"type": "file", "format": "text", "content": WIDGET})

    del notebook.cells[0].outputs[0].data[WIDGET]
    assert nbformat.read(tmp_path / "a.ipynb", 4).cells == notebook.cells
    assert (tmp_path / "a.txt").read_text() == WIDGET
