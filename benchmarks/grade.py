"""Time `mlecourse grade` beside a fresh nbclient kernel for each notebook, and beside nbgrader.

    python benchmarks/grade.py [SOLUTION.ipynb] [--peers N]

Every student's notebook is the solution under an id of its own, less one answer. The peers run
the same cells with the sheet's own feedback switched off, so they pay for no judging. They take
notebooks in turn, so they are timed on the first N, and scaled to the class.
"""

import argparse
import copy
import csv
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

QUIET = "from mlecourse.sheets import records; records.recorder = records.Recorder(len, {})"
EXAMPLE = Path(__file__).parents[1] / "tests" / "sheets" / "example.ipynb"
CLASS = 40


def submission(solution, k):
    notebook = copy.deepcopy(solution)
    for cell in notebook.cells:
        cell.source = cell.source.replace("format=1", f'format=1, student="s{k}"')
    answers = [cell for cell in notebook.cells if "sheet.answer(" in cell.source]
    cell = answers[k % len(answers)]
    cell.source = cell.source.replace("sheet.answer(", "slice(")
    return notebook


def timed(command, cwd):
    """Seconds, and the peak memory in MB of all the command's processes together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.5) == 0, command
            return time.perf_counter() - start, peak / 2**20
        with suppress(psutil.Error):
            usage = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
            peak = max(peak, sum(getattr(memory, "pss", memory.uss) for memory in usage))


def ours(path, solution, size, folder):
    (source := folder / f"class-{size}").mkdir()
    for k in range(size):
        nbformat.write(submission(solution, k), source / f"s{k}.ipynb")
    out = folder / f"out-{size}"
    figures = timed(
        [sys.executable, "-m", "mlecourse", "grade", path, source, "--out", out], folder
    )
    with (out / "grades.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == size and all(r["status"] == "ok" and float(r["score"]) for r in rows)
    return figures


def for_peers(solution, k):
    notebook = submission(solution, k)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(QUIET, id="quiet"))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    return notebook


def nbclient(solution, size):
    start = time.perf_counter()
    for k in range(size):
        NotebookClient(for_peers(solution, k), extra_arguments=["--log-level=ERROR"]).execute()
    return time.perf_counter() - start


def nbgrader(solution, size, folder):
    """Seconds to start, and seconds for each notebook."""
    test = nbformat.v4.new_code_cell("assert sheet", id="test")
    flags = {"grade": True, "solution": False, "locked": True, "task": False}
    test.metadata.nbgrader = flags | {"grade_id": "test", "points": 1, "schema_version": 3}
    for k, place in enumerate(["source", *(f"submitted/s{k}" for k in range(size + 1))]):
        notebook = for_peers(solution, k)
        notebook.cells.append(test)
        (folder / place / "hw").mkdir(parents=True)
        nbformat.write(notebook, folder / place / "hw" / "hw.ipynb")
    command = [sys.executable, "-m", "nbgrader"]
    timed([*command, "generate_assignment", "hw"], folder)
    one, _ = timed([*command, "autograde", "hw", "--student", "s0"], folder)
    rest, _ = timed([*command, "autograde", "hw"], folder)
    assert len(list(folder.glob("autograded/*/hw/hw.ipynb"))) == size + 1
    each = (rest - one) / (size - 1)
    return one - each, each


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solution", nargs="?", type=Path, default=EXAMPLE)
    parser.add_argument("--peers", type=int, default=5)
    args = parser.parse_args()
    # nbgrader runs `alembic` and `python` by name.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    solution = nbformat.read(args.solution, 4)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernel = nbclient(solution, args.peers) / args.peers
        start, each = nbgrader(solution, args.peers, folder)
        print("| notebooks | `mlecourse grade` | peak memory | nbclient | nbgrader |")
        print("| --: | --: | --: | --: | --: |")
        for size in (1, CLASS, 10 * CLASS):
            seconds, memory = ours(args.solution.resolve(), solution, size, folder)
            peers = [
                f"{t:.1f} s ({t / seconds:.1f}×)" for t in (kernel * size, start + each * size)
            ]
            print(f"| {size} | {seconds:.1f} s | {memory:.0f} MB | {' | '.join(peers)} |")


if __name__ == "__main__":
    main()
