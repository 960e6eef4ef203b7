"""The marking sheet: written answers go out to it, and the instructor's marks come back."""

import hashlib
import inspect
import re
from dataclasses import dataclass
from pathlib import Path

from .tables import BYTE_ORDER_MARK, Table, as_text, number, read_table, simplify, to_csv

HEADER = ["ref", "student", "name", "question", "answer", "out_of", "mark", "comment"]
OURS = set(map(simplify, HEADER[:-2]))
LONGEST_CELL = 32_000  # Excel holds no more.
# In a string that is not raw, Python takes the start of \frac or \theta for a control character.
# Tabs and line breaks are also typed on purpose, so they need the rest of a command after them.
ESCAPED = re.compile(
    r"[\a\b\f\v\r](?=[A-Za-z])|\xba(?=r\b)"
    r"|\t(?=heta|ilde|imes|ext|frac|binom|riangle|herefore|(?:au|anh?|op?|t)(?![A-Za-z]))"
    r"|\n(?=(?:u|eq?|eg|abla|otin|leq|geq|mid|ewline)(?![A-Za-z.])|ot[\\=])"
)
ESCAPES = dict(zip("\a\b\f\v\r\t\n\xba", [*"abfvrtn", "xba"], strict=True))

Marks = dict[str, tuple[float | None, str]]  # For each ref: its mark, if any, and the comment.


@dataclass(frozen=True)
class WrittenAnswer:
    """One student's answer to one question. `text` is the string that the notebook handed in."""

    student: str
    name: str
    question: str
    text: str
    out_of: float

    @property
    def ref(self) -> str:
        """Ties a mark to the very text that earned it, in a form that spreadsheets leave alone.

        Stored marks depend on this, so the way that it is worked out must never change.
        """
        text = ascii((self.student, self.question, inspect.cleandoc(self.text)))
        return "w" + hashlib.sha256(text.encode()).hexdigest()[:10]

    @property
    def as_typed(self) -> str:
        """The text with the backslashes of its LaTeX put back."""
        return inspect.cleandoc(ESCAPED.sub(lambda sign: "\\" + ESCAPES[sign[0]], self.text))


class MarkingSheet:
    """The file as the instructor left it, and the `marks` in it."""

    def __init__(self, path: Path) -> None:
        self.table = Table(list(HEADER), [], [], ",")
        if path.exists():
            needed = {"ref", "mark"}
            self.table = read_table(
                path, lambda row, _: needed <= set(map(simplify, row)), "columns ref and mark"
            )
        self.marks: Marks = {}
        for row in self.table.rows:
            ref, typed = self.cell(row, "ref").lower(), self.cell(row, "mark")
            where = f"{path}, {self.cell(row, 'student')}, question {self.cell(row, 'question')}"
            if not re.fullmatch("w[0-9a-f]{10}", ref):
                if typed and self.cell(row, "question"):
                    raise ValueError(f"{where}: the mark has lost its ref, so it fits no answer.")
                continue
            mark, top = number(typed), number(self.cell(row, "out_of"))
            if typed and (mark is None or mark < 0 or (top is not None and mark > top)):
                limit = "the question's points" if top is None else f"{top:g}"
                raise ValueError(f"{where}: the mark {typed!r} is not a number from 0 to {limit}.")
            earlier = self.marks.get(ref, (None, ""))[0]
            if typed and earlier not in (None, mark):
                raise ValueError(
                    f"{where}: two rows give different marks, {earlier:g} and {typed}."
                )
            if typed or earlier is None:
                # A spreadsheet needs an apostrophe before "-1 for the sign"; a student does not.
                comment = re.sub(r"^'(?=[-+=@])", "", self.cell(row, "comment"))
                self.marks[ref] = mark, comment

    def cell(self, row: list[str], heading: str) -> str:
        """The text under a heading, which is empty if that column has been deleted."""
        column = self.table.column(heading)
        return "" if column is None else row[column].strip()

    def extended(self, answers: list[WrittenAnswer]) -> str | None:
        """The file with a row added for each new answer, or None if it has them all."""
        new = {answer.ref: answer for answer in answers if answer.ref not in self.marks}
        if not new:
            return None
        headings, rows = list(map(simplify, self.table.header)), list(self.table.rows)
        for ref, answer in new.items():
            cells = vars(answer) | {"ref": ref, "outof": f"{answer.out_of:g}"}
            cells["answer"] = answer.as_typed[:LONGEST_CELL]
            rows.append([cells[h] if h in OURS else "" for h in headings])
        # The instructor's own cells go back as they came.
        rows = [
            [as_text(cell) if h in OURS else cell for h, cell in zip(headings, row, strict=True)]
            for row in rows
        ]
        lines = [*self.table.above, self.table.header, *rows]
        return BYTE_ORDER_MARK + to_csv(lines, self.table.delimiter)
