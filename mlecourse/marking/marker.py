"""Judge answers in a process of its own, which holds the keys and can be stopped."""

import gc
import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..sheets.cells import Cell
from ..sheets.feedback import Marked
from . import sandbox

PATIENCE = 15  # Seconds. Judging a whole sheet usually takes a few hundredths.
# Not `multiprocessing`, which would run the caller's own script again.
SERVER = [sys.executable, "-P", "-Wignore", "-c", f"import {__name__} as marker; marker.serve()"]

Solution = Path | tuple[str, ...]  # A notebook, or the text of its code cells.
# The verdicts, and the text of each answer exactly as the notebook handed it in.
Judged = tuple[Marked, dict[str, str]]


@dataclass(frozen=True)
class Outline:
    """What the grader knows of a sheet, and the solution that it is judged against."""

    solution: Solution
    name: str
    marks: dict[str, float]
    kinds: dict[str, str]
    trials: object

    @property
    def total(self) -> float:
        """The marks for the whole sheet, written answers included."""
        return sum(self.marks.values())


class Marker:
    """Judges for any number of threads, inside `with`. It starts anew if an answer stalls it."""

    def __init__(self) -> None:
        self.lock, self.courier = threading.RLock(), ThreadPoolExecutor(1)
        self._start()

    def __enter__(self) -> "Marker":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self.process:
            self.process.kill()

    def _start(self) -> None:
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "MPLBACKEND": "agg"}
        environment, pipe = os.environ | sandbox.ONE_THREAD | settings, subprocess.PIPE
        self.process = subprocess.Popen(SERVER, stdin=pipe, stdout=pipe, env=environment)

    def outline(self, solution: Solution) -> Outline:
        """Read a key, however long that takes."""
        return self._ask(None, solution, None, None)

    def judge(self, sheet: Outline, lines: list[bytes]) -> Judged:
        """An answer that cannot be judged in time costs its own marks and no others."""

        def only(names: list[str], patience: float = PATIENCE) -> Judged:
            """Judge only these questions."""
            with self.lock:
                self.outline(sheet.solution)  # Reading the key does not count against an answer.
                return self._ask(patience, sheet.solution, lines, names)

        with suppress(TimeoutError):
            return only(list(sheet.marks))
        marked, texts = only([])
        steps: list[str] = []  # Those judged in time, from which a later step may follow.
        for name, blank in marked.verdicts.items():
            try:
                alone, text = only([*steps, name], PATIENCE / 3)
                steps += [name] * (sheet.kinds[name] == "step")
                marked.verdicts.update({other: alone.verdicts[other] for other in [*steps, name]})
                texts |= text
            except TimeoutError:
                message = "This answer took too long to check."
                marked.verdicts[name] = replace(blank, status="unreadable", message=message)
        return marked, texts

    def _ask(self, patience: float | None, *request: object) -> Any:
        with self.lock:
            try:
                reply = self.courier.submit(_exchange, self.process, request).result(patience)
            except (EOFError, OSError, pickle.UnpicklingError):  # A TimeoutError is an OSError.
                self.__exit__()
                self._start()
                raise TimeoutError("the process that judges stopped or took too long") from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _exchange(process: subprocess.Popen[bytes], request: object) -> object:
    assert process.stdin and process.stdout
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def serve() -> None:
    """Reply to each request with a sheet's outline or, given lines of JSON, with their marks."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A solution may print.
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        sandbox.limit_resources(sandbox.MEMORY)
        gc.disable()  # Importing makes no garbage, and is a fifth quicker so.
        from ..sheets.key import Key
        from ..sheets.records import is_blank

        gc.freeze()
        gc.enable()

        @cache
        def read(solution: Solution) -> Key:
            """The key, from its file or from its cells."""
            if isinstance(solution, Path):
                return Key.read(solution)
            return Key([Cell("code", text) for text in solution])

        def reply(solution: Solution, lines: list[bytes] | None, names: list[str]) -> object:
            """The key's outline, or its verdicts on these lines."""
            key = read(solution)
            if lines is None:
                marks = {name: question.marks for name, question in key.questions.items()}
                kinds = {name: question.kind for name, question in key.questions.items()}
                return Outline(solution, key.name, marks, kinds, key.trials)
            records = list(_records(lines, names))
            given = [r for r in records if r.get("sheet") == key.name and "question" in r]
            given = [r for r in given if isinstance(r.get("value"), str)]
            texts = {r["question"]: r["value"] for r in given if not is_blank(r["value"])}
            return key.judge(records), texts

        while True:
            request = pickle.load(sys.stdin.buffer)
            try:
                pickle.dump(reply(*request), replies)
            except (ValueError, OSError) as error:  # The solution fails, for one id or for all.
                pickle.dump(error, replies)
            replies.flush()


def _records(lines: list[bytes], names: list[str]) -> Iterator[dict[str, Any]]:
    """The records that open a sheet or answer one of these questions."""
    for line in lines:
        with suppress(ValueError, RecursionError, AttributeError):
            record = json.loads(line)
            if record.get("question") in [*names, None]:
                yield record
