"""Makes the student copy of a sheet from its solution, once the solution has been checked."""

import ast
import contextlib
import hashlib
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nbformat

from .cells import Cell, read_cells
from .checks import check
from .key import Key, code_of
from .sheet import KINDS, pack
from .source import Statement, binds, uses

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
        cells = student_cells(key, solution, credit)
        check(key, cells)
    except ValueError as error:
        raise ValueError(f"{solution} is not released. {error}") from None
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(nbformat.writes(_notebook(cells)) + "\n", encoding="utf-8", newline="\n")
    return target


def student_copy(solution: Path | str, credit: bool = False) -> Any:
    """The blank notebook. The same solution always gives the same one."""
    return _notebook(student_cells(Key.read(solution), Path(solution), credit))


def _notebook(cells: Sequence[Cell]) -> Any:
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    metadata = {"kernelspec": kernel, "released": _fingerprint(cells)}
    notebook = nbformat.v4.new_notebook(metadata=metadata, nbformat_minor=5)
    for k, (kind, text, pictures) in enumerate(cells, 1):
        cell = getattr(nbformat.v4, f"new_{kind}_cell")(text, id=f"cell-{k}")
        if shown := {n: p for n, p in (pictures or {}).items() if f"attachment:{n}" in text}:
            cell["attachments"] = nbformat.from_dict(shown)
        notebook.cells.append(cell)
    return notebook


def _fingerprint(cells: Sequence[Cell]) -> str:
    return hashlib.sha256(json.dumps([(c.kind, c.text) for c in cells]).encode()).hexdigest()[:16]


def _is_untouched_copy(path: Path) -> bool:
    """Whether this file's cells are as they were released. Marking never looks at metadata."""
    with contextlib.suppress(ValueError):
        return _fingerprint(read_cells(content := path.read_bytes())).encode() in content
    return False


def student_cells(key: Key, solution: Path, credit: bool = False) -> list[Cell]:
    cells = list(_without_answers(key, credit))
    code = code_of(cells)
    if not any(statement.calls("score") for statement in code):
        cells.append(Cell("code", "sheet.score()"))
    # An import that only the answers need stays, for the student's own working.
    used = set().union(*(uses(statement.node) for statement in code))
    for s in code:
        if isinstance(s.node, ast.Import | ast.ImportFrom) and binds(s.node) - used:
            line = re.escape(s.text.partition("\n")[0])
            text = re.sub(rf"(?m)^{line}$", r"\g<0>  # noqa: F401", cells[s.cell - 1].text)
            cells[s.cell - 1] = Cell("code", text)
    if solution.resolve().parent.name != "solutions":
        return cells
    # The copy belongs one folder up.
    return [
        cell._replace(text=cell.text.replace("](../", "](")) if cell.kind == "markdown" else cell
        for cell in cells
    ]


def _without_answers(key: Key, credit: bool) -> Iterator[Cell]:
    answered: set[str] = set()
    for k, (kind, text, pictures) in enumerate(key.cells, 1):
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
            text, *cut = _SOLUTION["code" if kind == "code" else "markdown"].split(text)
            if kind != "code" and (heading := _heading("".join(cut))):
                raise ValueError(
                    f"Students will not see {heading!r} in cell {k}, since a solution runs to the "
                    "end of its cell. Start a new cell there, or use ### within a solution."
                )
        if opening:
            text = text.replace(opening.text, _opening(key, opening.text.partition("(")[0], credit))
        if text.strip():
            yield Cell(kind if kind in ("code", "markdown") else "raw", text.strip(), pictures)
        if opening:
            yield Cell("markdown", _HOW.format(**(_CREDIT if credit else _PRACTICE)))


def _heading(markdown: str) -> str:
    """The first main heading, outside any block of code."""
    found = re.search(r"\n(##? .*)", re.sub(r"(?s)```.*?```", "", markdown))
    return found[1] if found else ""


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
