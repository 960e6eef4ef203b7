"""Write a Gradescope autograder, and be that autograder when Gradescope runs it."""

import json
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from ..sheets.key import Key
from .marker import Marker, Outline
from .results import Result, mark
from .runner import Runner
from .sandbox import PACKAGE
from .submissions import Submission, in_folder

SETUP = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
apt-get update
apt-get install -y bubblewrap python3-pip
# uv fetches a newer Python if the image's is too old.
python3 -m pip install --target /opt/mlecourse/uv uv
export PATH=/opt/mlecourse/uv/bin:$PATH UV_PYTHON_INSTALL_DIR=/opt/mlecourse/python
uv venv --python '>=3.11' /opt/mlecourse/venv
source /opt/mlecourse/venv/bin/activate
uv pip install --compile-bytecode -r requirements.txt
cp -r library/mlecourse "$(python -c 'import site; print(site.getsitepackages()[0])')"
python -P -c 'import matplotlib.pyplot'
useradd --system --user-group notebook
"""

RUN = """#!/usr/bin/env bash
set -eu
cd "$(dirname "$0")"
mkdir -p results
# Containers often refuse bubblewrap. The notebook then runs as a user who cannot enter this folder.
chmod 700 .
export PATH=/opt/mlecourse/venv/bin:$PATH
[ -d /opt/mlecourse ] || export PYTHONPATH=$PWD/source/library
user=$(id -un notebook 2>/dev/null || true)
exec python3 -P -m mlecourse.marking.gradescope "$PWD" {timeout:g} "$user"
"""


def write_autograder(solution: Path, out: Path, timeout: float) -> Path:
    """The zip carries this very library, so that Gradescope marks as this machine does."""
    Key.read(solution)
    needs = [need for need in metadata.requires("mlecourse") or [] if "extra ==" not in need]
    files = {"solution.ipynb": solution}
    for path in sorted(PACKAGE.rglob("*")):
        parts = path.relative_to(PACKAGE).parts
        if path.is_file() and parts[0] != "course" and "__pycache__" not in parts:
            files["/".join(["library", "mlecourse", *parts])] = path
    out.mkdir(parents=True, exist_ok=True)
    target = out / "autograder.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, text in [("setup.sh", SETUP), ("run_autograder", RUN.format(timeout=timeout))]:
            script = zipfile.ZipInfo(name)
            script.create_system, script.external_attr = 3, 0o100755 << 16  # Unix, executable.
            archive.writestr(script, text)
        archive.writestr("requirements.txt", "\n".join(needs) + "\n")
        for name, path in files.items():
            archive.write(path, name)
    return target


def _test(name: str, lines: list[str], visibility: str) -> dict[str, object]:
    output = "\n".join(lines).strip()
    return {"name": name, "output": output, "output_format": "text", "visibility": visibility}


def to_json(result: Result, sheet: Outline) -> str:
    """Marks wait until grades are published, or resubmitting would reveal the key."""
    summary = [
        f"Status: {result.status}. Id: {result.typed or 'none'}.",
        f"Answers received: {result.answered} of {len(sheet.marks)}.",
        *result.errors,
    ]
    tests = [_test("Your notebook", summary, "visible")]
    for question, verdict in result.verdicts.items():
        answer = verdict.answer and (
            "a function" if sheet.kinds[question] == "function" else verdict.answer
        )
        lines = [f"Your answer: {answer}", verdict.message] if answer else ["Not answered."]
        tests.append(_test(question, lines, "after_published"))
        if sheet.kinds[question] != "written":
            tests[-1].update(score=verdict.marks, max_score=verdict.out_of)
    return json.dumps({"score": result.score, "tests": tests}, indent=1)


def autograde(root: Path, timeout: float, user: str) -> None:
    with (
        Runner([root], timeout, warm=False, user=user) as runner,
        Marker(root / "source" / "solution.ipynb") as marker,
    ):
        print(f"Protection: {runner.protection}.")
        sheet = marker.outline()
        result = mark(Submission("", in_folder(root / "submission")), sheet, runner, marker)
    (root / "results" / "results.json").write_text(to_json(result, sheet))


if __name__ == "__main__":
    autograde(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
