import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

ROOT = Path(__file__).parents[2]


def test_a_changed_number_fails_and_a_last_digit_does_not(tmp_path):
    saved = {"0.1 + 0.2": "0.3", "7 / 10": "0.6999999999999998", "40 / 21": "1.9047629047619047"}
    cells = [
        new_code_cell(
            f"print({code})", execution_count=k, outputs=[new_output("stream", text=f"{text}\n")]
        )
        for k, (code, text) in enumerate(saved.items(), 1)
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "saved.ipynb")
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-m", "pytest", "-n0", "saved.ipynb"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed" in report and "FAILED saved.ipynb::Cell 2" in report
