"""Makes the student copy of a sheet from its solution, once the solution has been checked."""

import ast
import contextlib
import hashlib
import json
import re
import tempfile
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nbformat

from . import records
from .cells import read_cells
from .key import Key, Marked, code_of, run
from .sheet import KINDS, pack
from .source import Statement, binds, uses

IDS_TRIED = 20
# From a line like one of these to the end of its cell is for the solution notebook alone.
_SOLUTION = {
    "code": re.compile(r"(?im)^#+ *(?:worked )?solution\b"),
    "markdown": re.compile(r"(?m)(?:^[> ]*[#*_][#*_ ]*|\A\s*)(?:Worked [Ss]|S)olution(?:\b|_)"),
}
_BLANKS = {"formula": '"..."', "choice": '"..."', "written": '"""..."""', "number": "..."}
_HOW = """\
**How to answer.** Put each answer in place of the dots, and run its cell. {reply} \
Type formulas as plain text, in any correct form: `n*log(p)`, `sqrt(2)/theta^2`, `xbar`, `xmax`, \
`Sum(x[i]^2, (i, 1, n))` or, for short, `sum(x^2)`. The last answer to a question is the one that \
counts.{end}"""
_PRACTICE = {"reply": "You see at once whether it is right, and can try again.", "end": ""}
_CREDIT = {
    "reply": "This copy is for credit: it tells you only whether an answer can be read.",
    "end": " Before you hand in, restart the kernel, run all cells, and save.",
}


def release(solution: Path, folder: Path, credit: bool = False) -> Path:
    """Check a solution notebook, write its student copy in `folder`, and return the path."""
    target = folder / solution.name
    if target.exists() and not _is_untouched_copy(target):
        raise ValueError(
            f"{target} is not a blank student copy, so it is left alone. Move it away first."
        )
    key = Key.read(solution)
    try:
        copy = _copy(key, solution, credit)
        check(key, copy)
    except ValueError as error:
        raise ValueError(f"{solution} is not released. {error}") from None
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(nbformat.writes(copy) + "\n", encoding="utf-8", newline="\n")
    return target


def student_copy(solution: Path | str, credit: bool = False) -> Any:
    """The blank notebook. The same solution always gives the same one."""
    return _copy(Key.read(solution), Path(solution), credit)


def _fingerprint(cells: Sequence[tuple[str, str]]) -> str:
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def _is_untouched_copy(path: Path) -> bool:
    """Whether this file's cells are as they were released. Marking never looks at metadata."""
    with contextlib.suppress(ValueError):
        return _fingerprint(read_cells(content := path.read_bytes())).encode() in content
    return False


def check(key: Key, copy: Any) -> None:
    """Raise a ValueError unless the solution, the blank copy and the wrong answers all behave."""
    _require_full_marks(key.judge(_run_alone(key, key.code)))
    check_ids(key, [f"student{k}" for k in range(IDS_TRIED)])
    check_wrong_answers(key)
    check_blank(key, copy)


def check_blank(key: Key, copy: Any) -> Marked:
    try:
        blank = key.judge(_run_alone(key, code_of([(c.cell_type, c.source) for c in copy.cells])))
    except ValueError as error:
        raise ValueError(
            f"In the student copy, which has no answer or solution cells: {error}"
        ) from None
    if given := [name for name, verdict in blank.verdicts.items() if verdict.status != "blank"]:
        raise ValueError(f"The student copy still answers {given[0]!r}.")
    return blank


def check_ids(key: Key, students: list[str]) -> None:
    for student in students if key.seeded else students[:1]:
        if list(key.questions_for(student)) != list(key.questions):
            raise ValueError(f"The id {student!r} gets other questions than the rest.")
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


def _copy(key: Key, solution: Path, credit: bool) -> Any:
    cells = list(_cells(key, credit))
    if not any(s.calls("score") for s in code_of([cell[:2] for cell in cells])):
        cells.append(("code", "sheet.score()", 0))
    code = code_of([cell[:2] for cell in cells])
    used = set().union(*(uses(statement.node) for statement in code))
    originals = nbformat.reads(solution.read_text("utf-8-sig"), as_version=4).cells
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    copy = nbformat.v4.new_notebook(metadata={"kernelspec": kernel}, nbformat_minor=5)
    for k, (kind, text, origin) in enumerate(cells, 1):
        for s in code:
            # An import that only the answers need stays, for the student's own working.
            if (
                s.cell == k
                and isinstance(s.node, ast.Import | ast.ImportFrom)
                and binds(s.node) - used
            ):
                first = s.text.partition("\n")[0]
                text = re.sub(rf"(?m)^{re.escape(first)}$", r"\g<0>  # noqa: F401", text)
        if kind == "markdown" and solution.resolve().parent.name == "solutions":
            text = text.replace("](../", "](")  # the copy belongs one folder up
        cell = getattr(nbformat.v4, f"new_{kind}_cell")(text, id=f"cell-{k}")
        pictures = originals[origin - 1].get("attachments", {}) if origin else {}
        if shown := {name: p for name, p in pictures.items() if f"attachment:{name}" in text}:
            cell["attachments"] = nbformat.from_dict(shown)
        copy.cells.append(cell)
    copy.metadata["released"] = _fingerprint([(c.cell_type, c.source) for c in copy.cells])
    return copy


def _cells(key: Key, credit: bool) -> Iterator[tuple[str, str, int]]:
    """The type and text of each cell of the copy, and the number of the cell it comes from."""
    answered: set[str] = set()
    for k, (kind, text) in enumerate(key.cells, 1):
        code = [statement for statement in key.code if statement.cell == k]
        opening = next((statement for statement in code if statement.opening), None)
        sets, answers = (any(s.calls(*names) for s in code) for names in (KINDS, ["answer"]))
        if (sets or answers) and (opening or any(s.calls("random") for s in code)):
            raise ValueError(
                f"Students will not see the code in cell {k}, which sets or answers a question. "
                "Move mle.Sheet(...) and sheet.random(...) to a cell of their own."
            )
        if answers:
            text = "\n\n".join(_blanked(key, code, answered))
        elif sets:
            continue
        else:
            text = _SOLUTION["code" if kind == "code" else "markdown"].split(text)[0]
        if opening:
            text = text.replace(opening.text, _opening(key, opening.text.partition("(")[0], credit))
        if text.strip():
            yield kind if kind in ("code", "markdown") else "raw", text.strip(), k
        if opening:
            yield "markdown", _HOW.format(**(_CREDIT if credit else _PRACTICE)), 0


def _opening(key: Key, start: str, credit: bool) -> str:
    fields = ("name", "kind", "marks", "wanted", "form")
    forms = [{field: getattr(q, field) for field in fields} for q in key.questions.values()]
    packed = pack({"forms": forms} if credit else {"key": key.program})
    return f"""{start}(
    "{key.name}",
    student="",  # Type your id here first: your data depend on it.
    format={key.format},
    questions="{packed}",
)"""


def _blanked(key: Key, code: list[Statement], answered: set[str]) -> Iterator[str]:
    """An answer cell with the working gone, and dots where each answer was."""
    functions = {s.node.name: s for s in code if isinstance(s.node, ast.FunctionDef)}
    for statement in code:
        if not (calls := statement.calls("answer")):
            continue
        match calls[0].args:
            case [ast.Constant(str(name)), answer] if name in key.questions and len(calls) == 1:
                question = key.questions[name]
            case _:
                raise ValueError(
                    f'Cell {statement.cell}: write sheet.answer("name", answer), with the name of '
                    f"a question: {', '.join(key.questions)}."
                )
        if name in answered:
            continue
        answered.add(name)
        if question.kind != "function":
            prompt = textwrap.fill(
                f"Give {question.wanted}.", 98, initial_indent="# ", subsequent_indent="# "
            )
            yield f'{prompt}\nsheet.answer("{name}", {_BLANKS[question.kind]})'
        elif isinstance(answer, ast.Name) and answer.id in functions:
            yield f'{_stub(functions[answer.id])}\n\n\nsheet.answer("{name}", {answer.id})'
        else:
            raise ValueError(
                f"Cell {statement.cell}: define the answer to {name!r} with def, in the same cell."
            )


def _stub(function: Statement) -> str:
    """A function's signature and docstring, with dots for its body."""
    assert isinstance(node := function.node, ast.FunctionDef)
    lines = [f"def {node.name}({ast.unparse(node.args)}):"]
    if docstring := ast.get_docstring(node):
        ending = "\n" * ("\n" in docstring)
        raw = "r" * ("\\" in docstring)
        lines.append(textwrap.indent(f'{raw}"""{docstring}{ending}"""', "    "))
    return "\n".join([*lines, "    return ..."])
