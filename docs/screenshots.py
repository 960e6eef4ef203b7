"""Makes the README's two pictures, by running their code in real JupyterLab."""

import runpy
import tempfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

DOCS = Path(__file__).resolve().parent
browser = runpy.run_path(str(DOCS.parent / "tests/show/browser.py"))

CELLS = {
    "derivation": """import mlecourse as mle
coin = mle.Model("p^x * (1 - p)^(1 - x)", params={"p": "[0, 1]"}, support="{0, 1}")
steps = mle.derive(coin)
display(steps.score, steps.mle)""",
    "explorer": 'mle.explore(mle.fit(coin, [1] * 7 + [0] * 3), start={"p": 0.5})',
}

if __name__ == "__main__":
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = new_notebook(cells=[new_code_cell(code) for code in CELLS.values()], metadata=kernel)
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook, Path(folder, "readme.ipynb"))
        with browser["lab"](folder, height=1400, density=1.5) as page:
            panel = browser["open_notebook"](page, "readme.ipynb")
            browser["run_all"](page)
            panel.locator(".widget-image").wait_for()
            page.wait_for_timeout(1000)  # for MathJax
            for k, name in enumerate(CELLS):
                panel.locator(".jp-Cell-outputArea").nth(k).screenshot(path=DOCS / f"{name}.png")
