"""Run notebooks apart from one another, watch their limits, and collect what they hand in."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import psutil

from . import sandbox

MAX_EVENTS = 32 * 2**20
SHELL = [sys.executable, "-P", "-s", "-m", "mlecourse.marking.shell"]


@dataclass(frozen=True)
class Run:
    """How a notebook ended, its first errors, and its answers as unread lines of JSON."""

    status: str
    errors: list[str] = field(default_factory=list)
    records: list[bytes] = field(default_factory=list)


class Runner:
    """Runs notebooks from any number of threads, inside `with`. No sandbox shows the `secrets`.

    A `warm` runner pays for the imports once, in a parent process that never sees a key.
    For a `few` notebooks it makes only those that most will need.
    With no sandbox, a cold runner that is root can run notebooks as another `user`.
    """

    def __init__(
        self,
        secrets: Sequence[Path],
        timeout: float,
        warm: bool,
        sandboxed: bool = True,
        user: str = "",
        few: bool = False,
    ) -> None:
        self.timeout, self.warm, self.few = timeout, warm and sandbox.CAN_FORK, few
        self.bubblewrap, reason = None, "it was switched off"
        try:
            self.bubblewrap = sandbox.Bubblewrap.find(secrets) if sandboxed else None
        except OSError as error:
            reason = str(error)
        self.user = "" if self.bubblewrap else user
        limits = f"{timeout:g} s and {sandbox.MEMORY >> 30} GB each"
        reach = f"what the user {user} may read" if user else "your files, the key among them"
        self.protection = (
            f"bubblewrap (no network, home folder, key or other submission), with {limits}"
            if self.bubblewrap
            else f"limits only ({limits}, in a folder of its own). There is no bubblewrap sandbox "
            f"({reason}), so notebooks can reach the network and {reach}"
        )
        self.proven = False
        self.parent: subprocess.Popen[bytes] | None = None
        self.lock, self.stopping, self.stack = threading.Lock(), threading.Event(), ExitStack()

    def __enter__(self) -> "Runner":
        if self.warm:
            with suppress(OSError):
                self._start_parent()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def run(self, notebook: bytes, trials: object) -> Run:
        """Run one notebook in a new, empty folder."""
        with _scratch() as folder, (folder / "events").open("w+b") as events:
            home = folder / "home"
            settings = {"environment": _environment(home), "trials": trials}
            with (folder / "job").open("wb") as job:
                job.writelines([json.dumps(settings).encode(), b"\n", notebook])
            stopped = ""
            if self.warm:
                with suppress(OSError):
                    stopped = self._run_warm(folder, events)
                # A fork that says nothing at all was not let into its sandbox.
                self.proven |= bool(stopped or os.fstat(events.fileno()).st_size)
                self.warm = self.proven
            if not stopped and not os.fstat(events.fileno()).st_size:
                stopped = self._run_cold(folder, events)
            events.seek(0)
            return _read_events(events.read(MAX_EVENTS), stopped)

    def _start_parent(self) -> subprocess.Popen[bytes]:
        folder, python = self.stack.enter_context(_scratch()), sys.executable
        if self.bubblewrap:
            python = self.stack.enter_context(self.bubblewrap.interpreter(folder))
        command, pipe = [*SHELL, "serve", "few" if self.few else "many"], subprocess.PIPE
        parent = _start(command, folder / "home", executable=python, stdin=pipe, stdout=pipe)
        self.parent = self.stack.enter_context(parent)
        self.stack.callback(parent.kill)
        return parent

    def _run_warm(self, folder: Path, events: IO[bytes]) -> str:
        with ExitStack() as stack:
            box = stack.enter_context(self.bubblewrap.open(folder)) if self.bubblewrap else 0
            with self.lock:
                parent = self.parent
                if not parent or parent.poll() is not None:
                    parent = self._start_parent()
                assert parent.stdin and parent.stdout
                os.write(parent.stdin.fileno(), json.dumps([str(folder), box]).encode() + b"\n")
                pid = parent.stdout.readline()
            return self._watch([int(pid), box] if box else [int(pid)], events) if pid else ""

    def _run_cold(self, folder: Path, events: IO[bytes]) -> str:
        command = [*(self.bubblewrap.command(folder) if self.bubblewrap else []), *SHELL]
        command += ["once", self.user]
        with (
            (folder / "job").open("rb") as job,
            (folder / "events").open("ab") as out,
            _start(command, folder / "home", stdin=job, stdout=out) as process,
        ):
            return self._watch([process.pid], events)

    def _watch(self, pids: list[int], events: IO[bytes]) -> str:
        """Wait for the first process, and name the limit that stopped it, if one did."""
        try:
            roots = [psutil.Process(pid) for pid in pids]
        except psutil.NoSuchProcess:
            return ""
        start = checked = time.monotonic()
        family: set[psutil.Process] = set()
        try:
            while sandbox.alive(roots[0]) and not self.stopping.wait(0.005):
                if time.monotonic() - start > self.timeout:
                    return f"timeout after {self.timeout:g} s"
                if time.monotonic() - checked > 0.2:
                    family.update(roots, *map(sandbox.descendants, roots))
                    family = set(filter(sandbox.alive, family))
                    if excess := _excess(family, events):
                        return excess
                    checked = time.monotonic()
            return ""
        finally:
            for process in [*reversed(roots), *family]:
                sandbox.kill(process)


def _start(command: list[str], home: Path, **options: Any) -> subprocess.Popen[bytes]:
    options |= {"cwd": home, "env": _environment(home), "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, start_new_session=True, **options)


def _excess(family: set[psutil.Process], events: IO[bytes]) -> str:
    if len(family) > sandbox.PROCESSES:
        return "too many processes"
    if os.fstat(events.fileno()).st_size > MAX_EVENTS:
        return "too many answers"
    with suppress(psutil.Error):
        # The first figure is quick to read, but counts the memory that forks share many times.
        if sum(process.memory_info().rss for process in family) > sandbox.MEMORY:
            usage = [process.memory_full_info() for process in family]
            if sum(getattr(memory, "pss", memory.uss) for memory in usage) > sandbox.MEMORY:
                return "out of memory"
    return ""


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mlecourse-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        fonts = folder / "home" / ".matplotlib"
        fonts.mkdir(parents=True)
        for index in _font_indices():
            shutil.copy(index, fonts)  # Matplotlib would take seconds to make it again.
        yield folder


def _font_indices() -> Iterator[Path]:
    """Where Matplotlib keeps them. Importing it to ask would delay every run."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache")
    for place in ("~/.matplotlib", cache / "matplotlib", os.environ.get("MPLCONFIGDIR")):
        yield from Path(place).expanduser().glob("fontlist-*.json") if place else ()


def _environment(home: Path) -> dict[str, str]:
    needed = ("SYSTEMROOT", "COMSPEC", "LD_LIBRARY_PATH")
    programs = [str(Path(sys.executable).parent), *os.defpath.split(os.pathsep)]
    return {
        **{name: os.environ[name] for name in needed if name in os.environ},
        **dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"], str(home)),
        **sandbox.ONE_THREAD,
        # Every pip and uv command then stops for want of an interpreter.
        **dict.fromkeys(["PIP_PYTHON", "UV_PYTHON"], str(home / "no-installing")),
        "PATH": os.pathsep.join(programs),
        "PYTHONPATH": os.pathsep.join(map(str, [sandbox.PACKAGE.parent, *sandbox.SITES])),
        "USER": "student",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONBREAKPOINT": "0",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": str(home / ".matplotlib"),
    }


def _read_events(content: bytes, stopped: str) -> Run:
    cell, end, errors = "", "", []
    lines = content.split(b"\n", 1_000_000)[:-1]
    records = []
    for line in reversed(dict.fromkeys(reversed(lines))):  # Of equal lines, the last counts.
        kind, _, text = line[:300].decode(errors="replace").partition(" ")
        if kind == "#cell":
            cell = f" in code cell {text[:6]}"
        elif kind == "#end":
            end = "ok" if cell else text[:80]  # Once its code runs, a notebook has no say.
        elif kind == "#error":
            errors.append(text)
        else:
            records.append(line)
    if end == "ok":
        # NumPy has its own subclass of MemoryError.
        starved = (re.match(r"\w*MemoryError( in code cell \d+)", error) for error in errors)
        end = next((f"out of memory{match[1]}" for match in starved if match), end)
    status = end if end and not stopped else (stopped or "crashed") + cell
    return Run(status, errors[:10], records)
