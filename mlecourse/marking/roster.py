"""Read a Canvas gradebook or a Moodle grading worksheet, and fill in its grades."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from .tables import Table, number, read_table, simplify, to_csv

IDENTITIES = [
    *["SIS User ID", "SIS Login ID", "Integration ID"],
    *["Email address", "ID number", "Username"],
]
PARTICIPANT = re.compile(r"\s*[^\d\s][^\d]*(\d+)\s*")  # "Participant 5301", in any language
ASSIGNMENT = re.compile(r"(.*?)\s*[(（](\d+)[)）]")
TOTAL = re.compile(r"(current|final).*(score|points|grade)", re.IGNORECASE)


def identity(text: str) -> str:
    """An id without the case and the leading zeros that people and spreadsheets lose."""
    return simplify(text).lstrip("0")


def group_key(name: str) -> str:
    """A group's name without the signs that Moodle drops from the name of a folder."""
    return re.sub(r"""&?amp;|[\s_&<>"`|':\\/]""", "", normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Person:
    """A student's row. `aliases` are all that they may type as an id; the rest is Moodle's."""

    id: str
    name: str
    aliases: frozenset[str]
    row: int
    locked: bool = False
    late: bool = False
    identifier: str = ""
    groups: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Roster:
    """The site's table, its students, and the column to fill with its maximum, if it has one."""

    site: str
    table: Table
    people: list[Person]
    column: int
    maximum: float | None
    decimal: str = "."

    def grade(self, person: Person) -> str:
        """The grade that the site has now, as it wrote it."""
        return self.table.rows[person.row][self.column].strip()

    def describe(self, total: float) -> str:
        """Where the marks go, and how they are scaled from a sheet worth `total`."""
        heading = self.table.header[self.column]
        if self.site == "Canvas" and not ASSIGNMENT.fullmatch(heading):
            return f"the marks are in a new column, {heading} (--column picks an existing one)"
        scaled = self.maximum and self.maximum != total
        scaling = f", scaled from {total:g} to {self.maximum:g} points" if scaled else ""
        return f"the marks are in the column {heading}{scaling}"

    def fill(self, grades: Mapping[Person, float]) -> str:
        """The file for upload. Other cells stay as they were, since a blank erases a grade."""
        rows = [list(row) for row in self.table.rows]
        for person, grade in grades.items():
            rows[person.row][self.column] = f"{grade:.2f}".replace(".", self.decimal)
        semicolons = self.site == "Canvas" and self.table.delimiter == ";"
        return to_csv([self.table.header, *rows], ";" if semicolons else ",")


def read_roster(path: Path, column: str | None, titles: list[str], points: float) -> Roster:
    """Without a `column`, Canvas's is the one with one of the sheet's `titles`, or a new one."""
    expected = "the columns of a Canvas gradebook (Student, ID) or a Moodle grading worksheet"
    table = read_table(path, lambda row, below: _is_canvas(row) or _is_moodle(row, below), expected)
    canvas = _is_canvas(table.header)
    roster = _canvas(table, column, titles, points) if canvas else _moodle(table, column)
    if not roster.people:
        raise ValueError(f"{path} lists no students.")
    return roster


def _is_canvas(row: list[str]) -> bool:
    headings = set(map(simplify, row))
    return "id" in headings and not headings.isdisjoint({"student", "lastname"})


def _is_moodle(row: list[str], below: list[str]) -> bool:
    headings = [simplify(cell) for cell in row if cell.strip()]
    first = next((cell for cell in below if cell.strip()), "")
    translated = len(headings) >= 6 and bool(PARTICIPANT.fullmatch(first))
    return {"identifier", "grade"} <= set(headings) or translated


def _person(table: Table, row: int, id: str, name: str) -> Person:
    ids = [table.rows[row][j] for heading in IDENTITIES if (j := table.column(heading)) is not None]
    name = re.sub(r'^="(.*)"$|^\'(?=[-+=@])', r"\1", name.strip())
    last, _, first = name.partition(",")
    aliases = {id, name, first + last, *ids, *(text.partition("@")[0] for text in ids)}
    return Person(id, name, frozenset(map(identity, aliases)) - {""}, row)


def _canvas(table: Table, wanted: str | None, titles: list[str], points: float) -> Roster:
    ids = table.column("ID")
    assert ids is not None
    names = [j for h in ("Student", "LastName", "FirstName") if (j := table.column(h)) is not None]
    possible = next((row for row in table.rows if simplify(row[names[0]]) == "pointspossible"), [])
    comma = any(re.fullmatch(r"\d+,\d\d?", cell.strip()) for row in table.rows for cell in row)

    assignments = {j: m for j, h in enumerate(table.header) if (m := ASSIGNMENT.fullmatch(h))}
    keys = {simplify(title) for title in ([wanted] if wanted else titles)}
    found = [j for j, m in assignments.items() if keys & set(map(simplify, m.group(0, 1, 2)))]
    if len(found) > 1 or (wanted and not found):
        listed = ", ".join(repr(match[0]) for match in assignments.values()) or "none"
        raise ValueError(f"Name one of the roster's assignments with --column. It has: {listed}.")
    if found:
        column = found[0]
    else:
        totals = [j for j, h in enumerate(table.header) if TOTAL.search(h) and j not in assignments]
        column = min(totals, default=len(table.header))
        if not possible:
            possible = ["    Points Possible"] + [""] * (len(table.header) - 1)
            table.rows.insert(0, possible)
        table.header.insert(column, titles[0])
        for row in table.rows:
            row.insert(column, "")
        possible[column] = f"{points:.2f}".replace(".", "," if comma else ".")
        ids += column <= ids
        names = [j + (column <= j) for j in names]

    people = []
    for k, row in enumerate(table.rows):
        # A spreadsheet may have shown 41001 as 41,001 or 41001.00.
        digits = re.sub(r"[.,]00?$|[.,'\s]", "", row[ids].strip())
        name = ", ".join(row[j].strip() for j in names)
        if digits.isdecimal():
            row[ids] = digits
            excused = row[column].strip().upper() == "EX"
            people.append(replace(_person(table, k, digits, name), locked=excused))
        elif re.search(r"\d", digits):
            raise ValueError(f"The roster's ID for {name} is {row[ids]!r}. Export it again.")
    maximum = _maximum(possible[column]) if possible else None
    return Roster("Canvas", table, people, column, maximum, "," if comma else ".")


def _maximum(cell: str) -> float | None:
    if cell.strip() and (number(cell) is None or re.search(r"\d[.,]\d{3}$", cell.strip())):
        raise ValueError(f"The roster's maximum grade, {cell!r}, is not a plain number of points.")
    return number(cell)


def _moodle(table: Table, wanted: str | None) -> Roster:
    ids = table.column("Identifier") or 0
    found = {k: m[1] for k, row in enumerate(table.rows) if (m := PARTICIPANT.fullmatch(row[ids]))}
    rows = [table.rows[k] for k in found]
    if table.column("Scale") is not None:
        raise ValueError("This Moodle assignment is graded on a scale. Set it to points.")
    column, top = table.column(wanted or "Grade"), table.column("Maximum grade")
    name, groups = table.column("Full name"), [table.column("Group")]
    if table.column("Identifier") is None:
        # In any language the maximum is the last constant number, and follows the grade.
        columns = [{number(row[j]) for row in rows} for j in range(len(table.header))]
        constant = [j for j, values in enumerate(columns) if len(values) == 1 and all(values)]
        top, name = max(constant, default=None), 1
        column = top - 1 if top and not wanted else column
        groups = list(range(2, column or 0))  # The group is somewhere between name and grade.
    if column is None:
        raise ValueError(f"Name the roster's grade column with --column. It has: {table.header}.")

    def cell(row: int, j: int | None) -> str:
        """A cell's text, or nothing if there is no such column."""
        return "" if j is None else table.rows[row][j].strip()

    status, changeable = table.column("Status"), table.column("Grade can be changed")
    people = [
        replace(
            _person(table, k, id, cell(k, name) or cell(k, ids)),
            identifier=cell(k, ids),
            groups=frozenset(group_key(cell(k, j)) for j in groups) - {""},
            late=bool(re.search(r"\blate\b", cell(k, status), re.IGNORECASE)),
            locked=cell(k, changeable).casefold() in ("no", "false"),
        )
        for k, id in found.items()
    ]
    for row in rows:  # Moodle reads a decimal point in every language.
        if number(row[column]) is not None:
            row[column] = row[column].replace(",", ".")
    maximum = _maximum(next(filter(None, (cell(k, top) for k in found)), ""))
    return Roster("Moodle", table, people, column, maximum)
