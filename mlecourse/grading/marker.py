"""Judge answers in processes of their own, which hold the key and can be stopped."""

import json
import multiprocessing
import os
import queue
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from . import sandbox
from .feedback import Verdict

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


@dataclass(frozen=True)
class Judgement:
    student: str
    verdicts: dict[str, Verdict]
    other_sheets: Sequence[str]


def _records(lines: list[bytes], only: list[str] | None) -> Iterator[object]:
    for line in lines:
        with suppress(ValueError, RecursionError, AttributeError):
            record = json.loads(line)
            if only is None or record.get("question") in [*only, None]:
                yield record


def _serve(pipe: Connection, solution: Path) -> None:
    os.environ.update(sandbox.ONE_THREAD)
    from .key import Key  # With SymPy, which the main process can do without.

    sandbox.limit_resources()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        try:
            key = Key.read(solution)
        except (ValueError, OSError) as error:
            pipe.send(ValueError(str(error)))
            return
        marks = {name: question.marks for name, question in key.questions.items()}
        kinds = {name: question.kind for name, question in key.questions.items()}
        pipe.send(Outline(key.name, marks, kinds, key.trials))
        while True:
            try:
                marked = key.judge(_records(*pipe.recv()))
                # The key leaves the marks of written questions out; here they count.
                verdicts = {q: replace(v, out_of=marks[q]) for q, v in marked.verdicts.items()}
                pipe.send(Judgement(marked.student, verdicts, marked.other_sheets))
            except ValueError as error:  # The solution itself fails for this id.
                pipe.send(ValueError(str(error)))


class Marker:
    """One judging process."""

    def __init__(self, solution: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, solution), daemon=True)
        self.process.start()
        theirs.close()

    @cached_property
    def outline(self) -> Outline:
        """Waits until the key has been read."""
        return self._reply(None)

    def judge(self, lines: list[bytes], only: list[str] | None, patience: float) -> Judgement:
        _ = self.outline  # Reading the key does not count against an answer.
        with suppress(ConnectionError):
            self.pipe.send((lines, only))
        return self._reply(patience)

    def _reply(self, patience: float | None) -> Any:
        with suppress(EOFError, ConnectionError):
            if self.pipe.poll(patience):
                if isinstance(reply := self.pipe.recv(), ValueError):
                    raise reply
                return reply
        self.stop()
        raise TimeoutError("the process that judges answers stopped or took too long")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Markers:
    """One marker serves the class. Another starts only when a submission holds it up."""

    def __init__(self, solution: Path) -> None:
        self.solution = solution
        self.idle: queue.Queue[Marker] = queue.Queue()
        self.first = Marker(solution)
        self.idle.put(self.first)

    @property
    def outline(self) -> Outline:
        return self.first.outline

    def __enter__(self) -> "Markers":
        return self

    def __exit__(self, *_: object) -> None:
        while not self.idle.empty():
            self.idle.get().stop()

    def _ask(self, lines: list[bytes], only: list[str] | None, patience: float) -> Judgement:
        try:
            marker = self.idle.get(timeout=2)
        except queue.Empty:
            marker = Marker(self.solution)
        try:
            return marker.judge(lines, only, patience)
        finally:
            if marker.process.is_alive():
                self.idle.put(marker)

    def judge(self, lines: list[bytes]) -> Judgement:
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
