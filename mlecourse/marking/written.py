"""The marking sheet: written answers go out to it, and the instructor's marks come back."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from .tables import Table, number, read_table, simplify, to_csv

HEADER = ["ref", "student", "name", "question", "answer", "out_of", "mark", "comment"]
LONGEST_CELL = 32_000  # Excel holds no more.


@dataclass(frozen=True)
class WrittenAnswer:
    student: str
    name: str
    question: str
    answer: str
    out_of: float

    @property
    def ref(self) -> str:
        """Ties a mark to the very text that earned it, in a form that spreadsheets leave alone."""
        text = ascii((self.student, self.question, self.answer))
        return "w" + hashlib.sha256(text.encode()).hexdigest()[:10]


class MarkingSheet:
    """The file as the instructor left it. `marks` maps a ref to its mark, if any, and comment."""

    def __init__(self, path: Path) -> None:
        self.table = Table(list(HEADER), [], [], ",")
        if path.exists():
            needed = {"ref", "mark"}
            self.table = read_table(
                path, lambda row, _: needed <= set(map(simplify, row)), "columns ref and mark"
            )
        self.marks: dict[str, tuple[float | None, str]] = {}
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
                self.marks[ref] = mark, self.cell(row, "comment")

    def cell(self, row: list[str], heading: str) -> str:
        column = self.table.column(heading)
        return "" if column is None else row[column].strip()

    def extended(self, answers: list[WrittenAnswer]) -> str | None:
        """The file with a row added for each new answer, or None if it has them all."""
        new = [answer for answer in answers if answer.ref not in self.marks]
        if not new:
            return None
        rows = [*self.table.above, self.table.header, *self.table.rows]
        for answer in new:
            cells = vars(answer) | {"ref": answer.ref, "outof": f"{answer.out_of:g}"}
            cells["answer"] = answer.answer[:LONGEST_CELL]
            rows.append([cells.get(simplify(heading), "") for heading in self.table.header])
        # Excel needs the byte-order mark to show Greek letters.
        return "\ufeff" + to_csv(rows, self.table.delimiter)
