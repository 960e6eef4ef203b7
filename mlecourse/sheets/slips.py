"""Replies to the slips that Python meets before a sheet sees the answer."""

import ast
import re
import signal
import threading
from contextlib import suppress
from functools import cache
from types import TracebackType

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import display

from . import records
from .feedback import Note

PATIENCE = 10  # seconds for all the trials of a function; a right one takes a few thousandths
_QUOTES = 'A letter, a formula or a sentence goes between straight quotes: "b", "1/xbar".'


def tried(answer: object, trials: records.Trials) -> object:
    """The answer as plain data. A function that goes on too long is stopped, as by Ctrl-C."""
    done = threading.Event()
    try:
        if trials and threading.current_thread() is threading.main_thread():
            threading.Thread(target=_interrupt, args=[done], daemon=True).start()
        return records.plain_answer(answer, trials)
    except KeyboardInterrupt:
        return {"error": "Your function did not finish, and was stopped. Does every loop end?"}
    finally:
        done.set()


def _interrupt(done: threading.Event) -> None:
    while not done.wait(PATIENCE):  # again and again, since a finaliser can swallow one
        signal.raise_signal(signal.SIGINT)


@cache
def watch() -> None:
    """From now on, reply to slips in the cells of this kernel."""
    if shell := get_ipython():
        shell.set_custom_exc((NameError, SyntaxError, TypeError), _reply)
        shell.events.register("post_run_cell", _after_cell)


def _advice(error: Exception) -> str:
    """What to tell a student whose answer cell stopped. It is empty if this is no known slip."""
    if isinstance(error, SyntaxError):
        return (
            f"Python cannot read line {error.lineno}: {error.msg.partition('. ')[0]}. Check the "
            f"brackets, and outside quotes write * for every multiplication. {_QUOTES}"
        )
    if isinstance(error, NameError):
        if error.name in ("log", "exp", "sqrt", "pi", "mean"):
            return f"In a calculation, write np.{error.name}. {_QUOTES}"
        return (
            f"Python does not know the name {error.name}. {_QUOTES} For a variable, check the "
            "spelling, and run the cell that defines it."
        )
    if re.search(r"for \^|xor", str(error)):
        return "Python stopped at the ^."
    if re.search(r"(int|float)\d*' object is not callable", str(error)):
        return "A number is followed by a bracket. Write * for every multiplication: 2*(1 - p)."
    return ""


def _reply(
    shell: InteractiveShell,
    kind: type[Exception],
    error: Exception,
    trace: TracebackType,
    tb_offset: int | None = None,
) -> None:
    if "sheet.answer(" in shell.history_manager.input_hist_raw[-1] and (advice := _advice(error)):
        display(Note(f"Cannot be marked. {advice}"))
        error.add_note(__name__)
    else:
        shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


def _after_cell(result: ExecutionResult | None) -> None:
    if result is None:  # the cell was cancelled
        return
    if __name__ in getattr(result.error_before_exec or result.error_in_exec, "__notes__", ()):
        # It has had its reply. "Run all" goes on to the next cell, as marking does.
        result.error_before_exec = result.error_in_exec = None
    with suppress(SyntaxError, ValueError, RecursionError):
        code = ast.parse(get_ipython().transform_cell(result.info.raw_cell))
        if any(isinstance(node, ast.BitXor) for node in ast.walk(code)):
            display(Note("Outside quotes, ^ is not a power: 3^2 gives 1. Write 3**2 to get 9."))
