"""Judge answers in a process of its own, which holds the key and can be stopped."""

import gc
import json
import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..sheets.feedback import Marked
from . import sandbox

PATIENCE = 15  # Seconds. Judging a whole sheet usually takes a few hundredths.


@dataclass(frozen=True)
class Outline:
    """What the grader knows of a sheet. It holds no answer."""

    name: str
    marks: dict[str, float]
    kinds: dict[str, str]
    trials: object

    @property
    def total(self) -> float:
        return sum(self.marks.values())


class Marker:
    """Judges for any number of threads, inside `with`. It starts anew if an answer stalls it."""

    def __init__(self, solution: Path) -> None:
        self.solution, self.lock = solution, threading.RLock()
        self._start()

    def __enter__(self) -> "Marker":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, self.solution), daemon=True)
        self.process.start()
        theirs.close()
        self._outline: Outline | None = None

    def outline(self) -> Outline:
        """Waits until the key has been read."""
        with self.lock:
            self._outline = self._outline or self._reply(None)
            return self._outline

    def judge(self, lines: list[bytes]) -> Marked:
        """An answer that cannot be judged in time costs its own marks and no others."""
        with suppress(TimeoutError):
            return self._ask(lines, None, PATIENCE)
        marked = self._ask(lines, [], PATIENCE)
        verdicts = dict(marked.verdicts)
        for name, blank in marked.verdicts.items():
            try:
                verdicts[name] = self._ask(lines, [name], PATIENCE / 3).verdicts[name]
            except TimeoutError:
                message = "This answer took too long to check."
                verdicts[name] = replace(blank, status="unreadable", message=message)
        return replace(marked, verdicts=verdicts)

    def _ask(self, lines: list[bytes], only: list[str] | None, patience: float) -> Marked:
        with self.lock:
            self.outline()  # Reading the key does not count against an answer.
            with suppress(ConnectionError):
                self.pipe.send((lines, only))
            return self._reply(patience)

    def _reply(self, patience: float | None) -> Any:
        with suppress(EOFError, ConnectionError):
            if self.pipe.poll(patience):
                if isinstance(reply := self.pipe.recv(), Exception):
                    raise reply
                return reply
        self.__exit__()
        self._start()
        raise TimeoutError("the process that judges answers stopped or took too long")


def _serve(pipe: Connection, solution: Path) -> None:
    """Send the sheet's outline, then the marks for each submission's lines of JSON."""
    os.environ.update(sandbox.ONE_THREAD)
    sandbox.limit_resources()
    gc.disable()  # Importing makes no garbage, and is a fifth quicker so.
    from ..sheets.key import Key

    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        try:
            key = Key.read(solution)
        except (ValueError, OSError) as error:
            return pipe.send(error)
        marks = {name: question.marks for name, question in key.questions.items()}
        kinds = {name: question.kind for name, question in key.questions.items()}
        pipe.send(Outline(key.name, marks, kinds, key.trials))
        while True:
            try:
                pipe.send(key.judge(_records(*pipe.recv())))
            except ValueError as error:  # The solution itself fails for this id.
                pipe.send(error)


def _records(lines: list[bytes], only: list[str] | None) -> Iterator[object]:
    for line in lines:
        with suppress(ValueError, RecursionError, AttributeError):
            record = json.loads(line)
            if only is None or record.get("question") in [*only, None]:
                yield record
