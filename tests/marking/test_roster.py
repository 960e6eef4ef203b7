"""Rosters and the marking sheet, as the sites export them and as spreadsheets save them."""

import ast
import csv
import io
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlecourse.marking.output import OutputFolder
from mlecourse.marking.roster import read_roster
from mlecourse.marking.tables import as_text, to_csv
from mlecourse.marking.written import MarkingSheet, WrittenAnswer

HERE = Path(__file__).parent
SAVED = {
    "as exported": {},
    "byte-order mark": {"encoding": "utf-8-sig"},
    "Unicode text": {"encoding": "utf-16", "delimiter": "\t"},
    "German": {"delimiter": ";", "cell": lambda c: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", c)},
    "bare numbers": {"cell": lambda c: f"{float(c):g}" if re.fullmatch(r"[\d.]+", c) else c},
    "decomposed accents": {"cell": lambda c: unicodedata.normalize("NFD", c)},
    "exponents": {"cell": lambda c: f"{float(c):.3E}" if re.fullmatch(r"\d+\.\d+", c) else c},
    "total": {"rows": lambda rows: [*rows, ["Total"]]},
    "titled": {"rows": lambda rows: [["Autumn term"], [], *rows]},
    "gaps": {"rows": lambda rows: [r for row in rows for r in (["", *row, ""], [""] * 3)]},
    "capitals": {"rows": lambda rows: [[f" {h.upper()}" for h in rows[0]], *rows[1:]]},
    "sorted": {"rows": lambda rows: [rows[0], *sorted(rows[1:], reverse=True)]},
}


def parse(text):
    delimiter = ";" if text.count(";") > 5 else ","
    return list(csv.reader(io.StringIO(text.lstrip("\ufeff")), delimiter=delimiter))


def save(path, table, encoding="utf-8", delimiter=",", cell=str, rows=list):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(map(cell, row) for row in rows(table))
    return path


def exported(site):
    return parse((HERE / f"{site}.csv").read_text(encoding="utf-8"))


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(("site", "id", "column"), [("canvas", "102", 6), ("moodle", "72", 4)])
def test_a_saved_roster_is_filled_like_a_clean_one(tmp_path, site, id, column, how):
    roster = read_roster(
        save(tmp_path / "r.csv", exported(site), **SAVED[how]), None, ["homework-1"], 8
    )
    (person,) = [person for person in roster.people if person.id == id]
    assert {"betwo", "btwo"} <= person.aliases
    assert (roster.maximum, person.late) == (20, site == "moodle")
    rows = parse(roster.fill({person: 12.5}))
    grades = [float(row[column].replace(",", ".")) for row in rows if row[column][:1].isdigit()]
    assert sorted(set(grades) - {20}) == [3, 6.5, 12.5]
    assert [row[column] for row in rows if any(c.endswith(id) for c in row[:2])] == [
        "12,50" if (site, how) == ("canvas", "German") else "12.50"
    ]
    assert {len(row) for row in rows} == {len(exported(site)[0])}


@pytest.mark.parametrize("site", ["canvas", "moodle"])
def test_all_else_is_returned_as_it_came(site):
    roster = read_roster(HERE / f"{site}.csv", None, ["Homework 1"], 8)
    assert parse(roster.fill({})) == exported(site)


@given(st.text("=+-@\",;\n\r\t' aé1", min_size=1, max_size=6))
def test_any_note_in_a_roster_goes_back_as_it_came(tmp_path_factory, note):
    table = [["Student", "ID", "Notes", "Odds (5)"], ["One, Ada", "101", note, ""]]
    roster = read_roster(save(tmp_path_factory.mktemp("r") / "r.csv", table), None, ["odds"], 8)
    assert list(csv.reader(io.StringIO(roster.fill({}), newline=""))) == table


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_code_page_is_refused_and_not_garbled(tmp_path, encoding):
    with pytest.raises(ValueError, match="save it as CSV UTF-8"):
        read_roster(save(tmp_path / "r.csv", exported("moodle"), encoding), None, ["odds"], 8)


def test_canvas_gets_a_new_column_unless_one_is_named():
    roster = read_roster(HERE / "canvas.csv", None, ["odds"], 8)
    header, _, possible, first, *_ = parse(roster.fill({roster.people[0]: 7}))
    assert header[6:9] == ["Homework 1 (502)", "odds", "Current Score"]
    assert (possible[7], first[6:8]) == ("8.00", ["", "7.00"])
    for name in ["quiz", "501", "Quiz (501)"]:
        assert read_roster(HERE / "canvas.csv", name, ["odds"], 8).column == 5
    with pytest.raises(ValueError, match=r"It has: 'Quiz \(501\)', 'Homework 1 \(502\)'"):
        read_roster(HERE / "canvas.csv", "Homework 2", ["odds"], 8)


def test_a_translated_worksheet(tmp_path):
    header = ["Kennung", "Name", "Status", "Bewertung", "Bestwertung", "Änderbar", "Geändert"]
    rows = [[f"Teilnehmer/in{k}", "N. N.", "", "", "10,00", "Ja", "-"] for k in (71, 72)]
    roster = read_roster(save(tmp_path / "r.csv", [header, *rows]), None, ["odds"], 8)
    assert ([p.id for p in roster.people], roster.column, roster.maximum) == (["71", "72"], 3, 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "columns of a Canvas gradebook"),
        ("name,mark\nAda,3\n", "columns of a Canvas gradebook"),
        ("Student,ID\n", "lists no students"),
        ("Student,ID\nAda,1.01E+05\n", "ID for Ada"),
        ("Identifier,Grade,Scale\nParticipant 1,,Good\n", "on a scale"),
    ],
)
def test_unusable_rosters_name_the_cause(tmp_path, text, message):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_roster(tmp_path / "r.csv", None, ["odds"], 8)


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1x", '="=1"', '="a"&A1&"b"']
)
def test_formulas_become_text(cell):
    assert as_text(cell) == f"'{cell}"


@given(st.lists(st.text('=+-@",;\n\r a1', max_size=6), min_size=2, max_size=4))
def test_cells_stay_in_their_columns(row):
    (back,) = csv.reader(io.StringIO(to_csv([row]), newline=""))
    assert back == row


ANSWERS = [WrittenAnswer(id, "Bé", "why", f'=flat;\nso {id}, "yes"', 3) for id in ("007", "008")]


def marked(path, mark, **how):
    rows = parse(MarkingSheet(path).extended(ANSWERS[:1]))
    rows[1][6:8] = mark, "Good"
    return save(path, [[*rows[0], "mine"], [*rows[1], "see me"]], **how)


@pytest.mark.parametrize("how", SAVED)
def test_marks_survive_a_spreadsheet_and_new_answers(tmp_path, how):
    path = marked(tmp_path / "marking.csv", "2.5", **SAVED[how])
    assert MarkingSheet(path).extended(ANSWERS[:1]) is None
    path.write_text(text := MarkingSheet(path).extended(ANSWERS), encoding="utf-8", newline="")
    assert "see me" in text
    assert MarkingSheet(path).marks == {
        ANSWERS[0].ref: (2.5, "Good"),
        ANSWERS[1].ref: (None, ""),
    }


@pytest.mark.parametrize("mark", ["good", "4", "-1", "nan", "2/3"])
def test_a_mark_that_cannot_be_meant_is_refused(tmp_path, mark):
    with pytest.raises(ValueError, match=f"007, question why: the mark '{mark}' is not a number"):
        MarkingSheet(marked(tmp_path / "marking.csv", mark))


def test_a_very_long_answer_leaves_the_sheet_readable(tmp_path):
    path, answer = tmp_path / "marking.csv", WrittenAnswer("1", "", "why", "\0" + "x" * 190_000, 3)
    path.write_text(MarkingSheet(path).extended([answer]), encoding="utf-8")
    assert list(MarkingSheet(path).marks) == [answer.ref]


@pytest.mark.parametrize("comment", ["-0.5 for sign", "+1", "=same as before", "@Ada", "'tis"])
def test_a_comment_is_never_altered(tmp_path, comment):
    rows = parse(MarkingSheet(path := tmp_path / "marking.csv").extended(ANSWERS[:1]))
    rows[1][4], rows[1][7] = "=1+1", comment  # A spreadsheet may drop the answer's apostrophe.
    assert MarkingSheet(save(path, rows)).marks[ANSWERS[0].ref] == (None, comment)
    row = next(csv.DictReader(io.StringIO(MarkingSheet(path).extended(ANSWERS))))
    assert (row["answer"], row["comment"]) == ("'=1+1", comment)


COMMANDS = "alpha bar beta frac nabla ne neq nu rho right tau text theta times to varphi xbar"


@given(st.lists(st.sampled_from(COMMANDS.split()), min_size=1), st.sampled_from(" _{$"))
def test_latex_that_python_has_read_is_put_back(commands, after):
    typed = "".join(f"\\{command}{after}" for command in commands) + "."
    assert WrittenAnswer("", "", "", ast.literal_eval(f'"{typed}"'), 1).as_typed == typed


@pytest.mark.parametrize("text", ["It is\nnot so,\nunless\ne.g.\nequal", "n        5"])
def test_line_breaks_and_tabs_are_not_taken_for_latex(text):
    assert WrittenAnswer("", "", "", text.replace("n        5", "n \t 5"), 1).as_typed == text


def test_what_only_an_earlier_run_wrote_is_deleted_or_pointed_out(tmp_path):
    first = OutputFolder(tmp_path)
    for name in ["feedback/ann.html", "feedback/bob.html", "canvas-upload.csv"]:
        first.write(name, name)
    first.write("feedback/cy.html", "page").write_text("page, with my notes")
    second = OutputFolder(tmp_path)
    second.write("feedback/ann.html", "new")
    second.sweep()
    assert {path.name for path in tmp_path.rglob("?*.*")} == {"ann.html", "cy.html"}
    assert [name in " ".join(second.notes) for name in ("ann", "bob", "cy", "canvas")] == [
        0,
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("edited", [False, True])
def test_a_file_that_excel_holds_is_written_under_another_name(tmp_path, monkeypatch, edited):
    held = OutputFolder(tmp_path).write("grades.csv", "old")
    held.write_text(old := "typed" if edited else "old")

    def as_windows(move):
        def attempt(source, target):
            if held in (source, target):
                raise PermissionError
            return move(source, target)

        return attempt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", as_windows(Path.rename))
        patch.setattr(Path, "replace", as_windows(Path.replace))
        folder = OutputFolder(tmp_path)
        other = folder.write("grades.csv", "new")
        folder.sweep()
    assert (held.read_text(), other.read_text()) == (old, "new") and other.name in folder.notes[0]
    OutputFolder(tmp_path).sweep()
    assert not other.exists()


def test_an_edited_output_is_kept_and_an_untouched_one_replaced(tmp_path):
    OutputFolder(tmp_path).write("grades.csv", "first")
    OutputFolder(tmp_path).write("grades.csv", "second").write_text("typed")
    OutputFolder(tmp_path).write("grades.csv", "third")
    assert {path.name: path.read_text() for path in tmp_path.glob("*.csv")} == {
        "grades.csv": "third",
        "grades.edited-1.csv": "typed",
    }
