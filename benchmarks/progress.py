"""Time `mlecourse progress` on 35 sheets, with none, five and all of them answered in full.

    python benchmarks/progress.py

The sheets are the course's own, repeated as needed. Those answered are spread evenly over them.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

EXERCISES = Path(__file__).parents[1] / "exercises"
SHEETS, REPEATS = 35, 5


def write_course(folder, begun):
    copies = itertools.cycle(sorted(EXERCISES.glob("*.ipynb")))
    for k, path in zip(range(SHEETS), copies, strict=False):
        notebook = nbformat.read(path, 4)
        if begun and k % (SHEETS // begun) == 0:
            solution = nbformat.read(EXERCISES / "solutions" / path.name, 4)
            cells = [cell.source for cell in solution.cells if cell.cell_type == "code"]
            notebook.cells += [nbformat.v4.new_code_cell(c) for c in cells if "sheet.answer(" in c]
        nbformat.write(notebook, folder / f"{k}-{path.name}")


def main():
    print("| sheets answered | seconds |\n| --: | --: |")
    for begun in (0, 5, SHEETS):
        with tempfile.TemporaryDirectory() as folder:
            write_course(Path(folder), begun)
            times = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                shown = subprocess.check_output(
                    [sys.executable, "-m", "mlecourse", "progress", folder]
                )
                times.append(time.perf_counter() - start)
            assert shown.count(b"finished") == begun, shown.decode()
            print(f"| {begun} | {statistics.median(times):.1f} |", flush=True)


if __name__ == "__main__":
    main()
