"""What a sheet must pass before it is released. Each check raises a ValueError that says why."""

import contextlib
import tempfile
import warnings
from collections.abc import Sequence
from typing import Any

from . import records
from .cells import Cell
from .feedback import Marked
from .key import Key, code_of, run
from .source import Statement

IDS_TRIED = 20


def check(key: Key, copy: Sequence[Cell]) -> None:
    _require_full_marks(key.judge(_run_alone(key, key.code)))
    check_ids(key, [f"student{k}" for k in range(IDS_TRIED)])
    check_wrong_answers(key)
    check_blank(key, copy)


def check_blank(key: Key, copy: Sequence[Cell]) -> None:
    try:
        blank = key.judge(_run_alone(key, code_of(copy)))
    except ValueError as error:
        raise ValueError(
            f"In the student copy, which has no answer or solution cells: {error}"
        ) from None
    if given := [name for name, verdict in blank.verdicts.items() if verdict.status != "blank"]:
        raise ValueError(f"The student copy still answers {given[0]!r}.")


def check_ids(key: Key, students: list[str]) -> None:
    for student in students:
        _require_full_marks(key.judge(key.solve(student)))


def check_wrong_answers(key: Key) -> None:
    for name, question in key.questions.items():
        trials = key.trials.get(name, [])
        for number, (wrong, message) in enumerate(question.wrong.items(), 1):
            verdict = question.judge(records.plain_answer(wrong, trials), trials)
            if (verdict.status, verdict.message) != ("wrong", message):
                raise ValueError(
                    f"Wrong answer {number} of {name!r} ({verdict.answer}) does not get its "
                    f"message: it is judged {verdict.status}. {verdict.message}".strip()
                )


def _require_full_marks(marked: Marked) -> None:
    for name, verdict in marked.verdicts.items():
        if verdict.status not in ("right", "written"):
            who = f" for the id {marked.student!r}" if marked.student else ""
            raise ValueError(
                f"The solution does not earn full marks{who}: its answer to {name!r} is "
                f"{verdict.status}. {verdict.message}"
            )


def _run_alone(key: Key, code: list[Statement]) -> list[Any]:
    """The records of a whole notebook, run in an empty folder as a submission is."""
    import matplotlib.pyplot as plt

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        warnings.catch_warnings(action="ignore"),
        records.recording(key.trials) as found,
    ):
        backend = plt.get_backend()
        plt.switch_backend("agg")  # so that no window opens
        try:
            run(code, {"display": print})
        finally:
            plt.close("all")
            plt.switch_backend(backend)
    return found
