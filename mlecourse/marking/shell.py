"""The student's process: run a notebook's cells with nobody watching, and report what happens.

It reads a job from standard input: a line of settings, then the notebook. Each line of standard
output is an answer, as JSON, or an event that starts with `#`.
"""

import builtins
import gc
import getpass
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

import psutil
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ..sheets import records
from ..sheets.cells import read_cells
from . import sandbox

# A package, file or network that the student has and the grader lacks.
MISSING_HERE = (ImportError, OSError, UsageError, subprocess.CalledProcessError)


class Shell(InteractiveShell):
    """IPython with no screen and no keyboard. An error ends its cell, as it does in Jupyter.

    Once something has gone wrong that would have worked for the student, such as importing a
    package that is not installed here, an error ends only its own statement.
    """

    lenient = False
    prompts = 0

    async def run_code(self, code: Any, result: Any = None, *, async_: bool = False) -> bool:
        failed = await super().run_code(code, result, async_=async_)
        self.lenient |= isinstance(getattr(result, "error_in_exec", None), MISSING_HERE)
        return failed and not self.lenient

    def prompt(self, *_: object, **__: object) -> str:
        self.lenient = True
        self.prompts += 1
        if self.prompts > 100:
            raise EOFError("nobody can type into input() during marking")
        return ""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def ignore(self, *_: object, **__: object) -> None:
        pass

    ask_exit = enable_gui = showtraceback = showsyntaxerror = ignore
    # IPython 9 formats each traceback for its history too: seconds, for an endless recursion.
    _format_exception_for_storage = ignore


def start_shell() -> Shell:
    config = Config({"HistoryManager": {"enabled": False}})
    shell = Shell.instance(config=config, display_page=True)
    # Typesetting results and drawing figures would take most of the time, and earn nothing.
    shell.display_formatter.format = lambda *_, **__: ({}, {})
    for installer in ("pip", "conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(shell.ignore, "line", installer)
    builtins.input = getpass.getpass = shell.prompt
    return shell


def run_job() -> None:
    with open(0, "rb", closefd=False) as job:
        settings, notebook = json.loads(job.readline()), job.read()
    events = os.fdopen(os.dup(1), "wb", buffering=0)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def report(line: str) -> None:
        events.write(line.replace("\n", " ").encode(errors="replace") + b"\n")

    os.environ.update(settings["environment"])
    os.chdir(os.environ["HOME"])
    sys.path.append(os.environ["HOME"])
    tempfile.tempdir = None
    try:
        cells = [cell.text for cell in read_cells(notebook) if cell.kind == "code"]
    except (ValueError, MemoryError) as error:
        return report(f"#end {str(error) or 'too large'}")
    del notebook
    shell = start_shell()
    records.recorder = records.Recorder(report, settings["trials"])
    for k, source in enumerate(cells, start=1):
        report(f"#cell {k}")
        result = shell.run_cell(source, store_history=True)
        if failure := result.error_before_exec or result.error_in_exec:
            report(f"#error {type(failure).__name__} in code cell {k}: {_describe(failure)}")
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")
    return report("#end ok")


def _describe(error: BaseException) -> str:
    with suppress(Exception):
        return str(error)[:200]
    return ""


def warm_up(many: bool) -> None:
    """Do once what notebooks would each do. Nothing here or in `serve` reads a key or a job."""
    gc.disable()  # Importing makes no garbage, and is a fifth quicker so.
    names = ["mlecourse.sheets.sheet", "mlecourse.models"]
    if many:
        own = pkgutil.walk_packages([str(sandbox.PACKAGE)], "mlecourse.")
        names += [
            m.name for m in own if m.name.split(".")[1] not in ("marking", "sheets", "__main__")
        ]
        names += ["matplotlib.pyplot", "pandas", "scipy.stats"]
    for name in names:
        with suppress(ImportError):
            importlib.import_module(name)
    start_shell()
    gc.freeze()  # Or each fork's garbage collector would copy all of this memory.
    gc.enable()


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        warm_up(many=sys.argv[2] == "many")
        sandbox.serve(run_job)
    else:
        sandbox.confine(user=sys.argv[2])
        run_job()
        sandbox.kill_descendants(psutil.Process())
        os._exit(0)  # Without waiting for the notebook's threads.
