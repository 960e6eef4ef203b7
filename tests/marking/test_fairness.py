"""A 0 is uploaded only when the work earned it, and a mark goes only to those who did the work."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mlecourse.marking import gradescope, pages, register
from mlecourse.marking.results import Result
from mlecourse.marking.roster import read_roster
from mlecourse.marking.submissions import collect
from mlecourse.marking.tables import to_csv
from tests.marking.test_grade import HERE, findings, grade, page, table, zipped

WHY = 'sheet.answer("why", """{}""")'
BLANK = "Left blank, since 0 may be unfair"


def gradebook(path, grades):
    rows = [[name, str(k), name, old] for k, (name, old) in enumerate(grades.items(), 100)]
    header = ["Student", "ID", "SIS Login ID", "Homework 1 (5)"]
    path.write_text(to_csv([header, ["Points Possible", "", "", "10"], *rows]))
    return path


@pytest.fixture(scope="module")
def doubtful(tmp_path_factory, solution, notebooks):
    """The output for a class with one student for each kind of doubt."""
    folder, right = tmp_path_factory.mktemp("doubtful"), notebooks.right
    key = solution.read_bytes().replace(
        b"1 / waits.mean()", b"1 / (sheet.student != 'unlucky') / waits.mean()"
    )
    (folder / "homework-1.ipynb").write_bytes(key)
    cells = {
        "right": right,
        "wrong": ['sheet.answer("meaning", "a")'],
        "blank": [WHY.format("...")],
        "scratch": [*right, "1 / 0", WHY.format("...")],
        "unlucky": right,
        "newer": [*right[:2], 'sheet.answer("rate", f"{ {"a": 1}["a"] }" @)', right[3]],
        "placeholder": [right[0], "rate = None", "rate = mle.gone", 'sheet.answer("rate", rate)'],
        "inside": [*right[:3], 'sheet.answer("mean", lambda x: x.removed_method())'],
        "renamed": [right[0], right[2].replace('"rate"', '"Rate"')],
        "unread": ['sheet.answer("score", "n over lambda")'],
        "essay": [WHY.format("Only words.")],
        "mended": [right[0], 'sheet.answer("rate", mle.gone)'],
    }
    files = {f"{n}.ipynb": notebooks.answering(*c, student=n) for n, c in cells.items()}
    files["unquoted.ipynb"] = notebooks.answering(*right, student="?").replace(b'\\"?\\"', b"me")
    files |= {"lecture.ipynb": notebooks.of("1 + 1"), "printout.pdf": "%PDF", "cut.ipynb": "{"}
    old = {name.partition(".")[0]: "" for name in files} | {"mended": "3", "wrong": "5"}
    roster = gradebook(folder / "roster.csv", old)
    source = zipped(folder / "class.zip", files)
    assert grade(folder / "homework-1.ipynb", source, folder / "out", "--roster", roster) == 0
    return folder / "out"


def test_only_an_earned_zero_is_uploaded(doubtful):
    rows = table(doubtful / "canvas-upload.csv")[1:]
    assert {row["Student"]: row["Homework 1 (5)"] for row in rows} == {
        **{"right": "7.00", "scratch": "7.00", "wrong": "0.00", "blank": "0.00"},
        **{"newer": "5.00", "inside": "5.00", "placeholder": "1.00", "mended": "3"},
        "renamed": "1.00",
        **dict.fromkeys(["unlucky", "unread", "essay", "unquoted", "lecture", "printout"], ""),
        "cut": "",
    }


def test_everyone_in_doubt_is_listed_and_nobody_else(doubtful):
    found = findings(doubtful)
    listed = {line.split()[0] for lines in found.values() for line in lines}
    assert listed == {row["student"] for row in table(doubtful / "grades.csv")} - {
        "right",
        "scratch",
    }
    trouble = {line.split()[0]: line for line in found["Had trouble"]}
    assert "removed_method" in trouble["inside"] and "'me' is not defined" in trouble["unquoted"]
    assert len(found[BLANK]) == 7


def test_a_student_whom_the_key_fails_has_no_score_and_sees_no_part_of_it(doubtful):
    (row,) = [row for row in table(doubtful / "grades.csv") if row["student"] == "unlucky"]
    assert row["score"] == "" and "ZeroDivisionError" in row["status"]
    text = page(doubtful / "feedback/unlucky.html").text
    assert "No score yet" in text and "ZeroDivision" not in text


def test_the_best_notebook_is_chosen_with_its_written_marks(solution, notebooks, tmp_path):
    files = {
        "ann_1_9001_hw.ipynb": notebooks.answering(*notebooks.right[:2], WHY.format("No idea.")),
        "ann_1_9002_hw.ipynb": notebooks.answering(notebooks.right[0], WHY.format(r"$\theta$")),
        "ann_1_9003_hw.ipynb": notebooks.answering(WHY.format("No idea.")),
    }
    source, sheet = zipped(tmp_path / "in.zip", files), tmp_path / "marking.csv"
    assert grade(solution, source, tmp_path) == 0
    assert [row["answer"] for row in table(sheet)] == ["No idea.", r"$\theta$"]
    sheet.write_bytes(sheet.read_bytes().replace(b"$,3,", b"$,3,3").replace(b".,3,", b".,3,0"))
    assert grade(solution, source, tmp_path) == 0
    assert [(r["score"], r["file"]) for r in table(tmp_path / "grades.csv")] == [
        ("4", "ann_1_9002_hw.ipynb")
    ]


def test_a_marks_folder_of_the_first_release_opens_whole(solution, tmp_path, capsys):
    """That release wrote the folder in two runs, with two answers marked in between."""
    shutil.copytree(stored := HERE / "first-release", tmp_path, dirs_exist_ok=True)
    out = tmp_path / "marks"
    assert grade(solution, tmp_path / "submissions", out, "--roster", HERE / "canvas.csv") == 0
    assert (out / "marking.csv").read_bytes() == (stored / "marks/marking.csv").read_bytes()
    assert table(out / "grades.csv") == table(stored / "marks/grades.csv")
    assert [row["score"] for row in table(out / "grades.csv")] == ["9.5", "4", "1"]
    uploaded = [row["Homework 1 (502)"] for row in table(out / "canvas-upload.csv")[3:6]]
    assert uploaded == ["19.00", "8.00", "3.00"]  # An unmarked answer lowers no grade.
    first = page(out / "feedback/101.html")
    assert first.blockquote.text == r"\theta is $\frac{1}{\beta}$, and $\nu$ is curved."
    assert first.select(".marked .message")[0].text == "-0.5 for sign"
    assert "Très court.\nSay why." in page(out / "feedback/102.html").text
    assert not list(out.rglob("*edited*")) and "not yet marked: 1." in capsys.readouterr().out


@pytest.mark.parametrize(
    "text", ["From $5 to $10.", "$5-$10", "5$ or 6$", "US$5, not US$ 6", "a $ b $ c", "$"]
)
def test_prices_are_not_maths(text):
    assert pages.prose(text) == text
    assert pages.prose(rf"{text} See $\theta$, or $$x^2$$.").count("<math") == 2


def test_with_no_sandbox_nothing_runs(solution, notebooks, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    trace, path = tmp_path / "ran", tmp_path / "ann.ipynb"
    path.write_bytes(notebooks.answering(f"open({str(trace)!r}, 'w')"))
    assert grade(solution, path, tmp_path / "out") == 1
    assert "--no-sandbox" in capsys.readouterr().err and list(tmp_path.iterdir()) == [path]
    assert grade(solution, path, tmp_path / "out", "--no-sandbox") == 0
    assert trace.exists() and (tmp_path / "out/grades.csv").read_bytes()[:3] == b"\xef\xbb\xbf"


ENGLISH = ["Identifier", "Full name", "Status", "Group", "Grade", "Maximum Grade"]
GERMAN = ["Kennung", "Name", "Stand", "Gruppe", "Bewertung", "Bestwertung"]
MEMBERS = {
    1: ("Ada One", "Red"),
    2: ("Bé O'Two", "Red"),
    3: ("Cy Three", "R&D: team_1"),
    4: ("Di Four", "Default group"),
    5: ("Eve Five", "Lab 1.1"),
    6: ("Flo Six", "Lab 11"),
}


def matched(folder, header, names, typed=""):
    """The participants that the work in each of these folders is credited to."""
    rows = [[f"Participant {k}", who, "", group, "", "10"] for k, (who, group) in MEMBERS.items()]
    columns = [j for j, heading in enumerate(header) if heading]
    text = to_csv([row[j] for j in columns] for row in [header, *rows])
    (folder / "r.csv").write_text(text, encoding="utf-8")
    roster = read_roster(folder / "r.csv", None, ["odds"], 10)
    files = {f"{name}_assignsubmission_file/a.ipynb": "" for name in names}
    with collect(zipped(folder / "in.zip", files), folder) as found:
        results = [Result(s.student, s.name, False, "ok", typed=typed) for s in found]
        matches = register.match_typed(found, results, roster, register.match_names(found, roster))
    return {s.name: [int(p.id) for p in matches.get(s.student, [])] for s in found}


@pytest.mark.parametrize("header", [ENGLISH, GERMAN])
@pytest.mark.parametrize(
    "expected",
    [
        {"Red_3": [1, 2], "Ramp;D team 1_1": [3], "Default group": [4], "Lab 1.1_6": [5]},
        {"Red-Bé OTwo_2": [2], "Three Cy_3": [3], "Participant_4": [4]},
        {"Red_5": [1, 2], "Eve Five_5": [5], "Disbanded_6": []},
    ],
    ids=["groups", "one folder each", "a shared number"],
)
def test_moodle_work_reaches_its_authors_and_no_others(tmp_path, header, expected):
    found = matched(tmp_path, header, expected)
    assert found == {name.partition("_")[0]: people for name, people in expected.items()}


def test_without_the_group_column_a_group_is_nobody(tmp_path):
    header = [heading if heading != "Group" else "" for heading in ENGLISH]
    assert matched(tmp_path, header, ["Red_3"], typed="Ada One") == {"Red": []}
    assert matched(tmp_path, header, ["A New Name_1"], typed="Ada One") == {"A New Name": [1]}


def test_two_groups_of_one_name_are_not_guessed_at(tmp_path):
    assert matched(tmp_path, ENGLISH, ["Red_1", "Red_2"]) == {"Red": []}


def test_every_member_of_a_group_gets_its_mark(solution, notebooks, tmp_path):
    rows = [[f"Participant {k}", who, "", group, "", "20"] for k, (who, group) in MEMBERS.items()]
    (roster := tmp_path / "r.csv").write_text(to_csv([ENGLISH, *rows]), encoding="utf-8")
    work = notebooks.answering(*notebooks.right, student="Ada One")
    alone = notebooks.answering(notebooks.right[0], student="Flo Six")
    files = {
        "Red_3_assignsubmission_file/a.ipynb": work,
        "Lab 11_9_assignsubmission_file_a.ipynb": alone,
    }
    source = zipped(tmp_path / "in.zip", files)
    assert grade(solution, source, tmp_path, "--roster", roster) == 0
    uploaded = [row["Grade"] for row in table(tmp_path / "moodle-upload.csv")]
    assert uploaded == ["14.00", "14.00", "", "", "", "2.00"]
    assert findings(tmp_path)["Groups"] == [
        "Red (3): Ada One (1); Bé O'Two (2)",
        "Lab 11 (9): Flo Six (6)",
    ]
    assert set(findings(tmp_path)) == {"Groups", "Missing"}


@pytest.mark.parametrize(
    ("typed", "own"),
    [("aone", True), ("btwo@example.org", True), ("70102", True), ("cy", False), ("", False)],
)
def test_gradescope_flags_an_id_that_is_no_submitters(tmp_path, solution, notebooks, typed, own):
    for name in ("source", "submission", "results"):
        (tmp_path / name).mkdir()
    shutil.copy(solution, tmp_path / "source/solution.ipynb")
    work = notebooks.answering(notebooks.right[0], student=typed)
    (tmp_path / "submission/a.ipynb").write_bytes(work)
    users = [{"email": "aone@example.org"}, {"email": "btwo@example.org", "sid": "070102"}]
    (tmp_path / "submission_metadata.json").write_text(json.dumps({"users": users}))
    gradescope.autograde(tmp_path, 60, "")
    results = json.loads((tmp_path / "results/results.json").read_text())
    flags = [test["output"] for test in results["tests"] if test["name"] == "To check"]
    assert results["score"] == 1 and ["The id" in flag for flag in flags] == [True] * (not own)


@pytest.mark.parametrize(
    ("limit", "megabytes"), [("max", 512), (2**63 - 4096, 512), (2**30, 768), (6 * 2**30, 2048)]
)
def test_a_notebook_fits_gradescopes_container(tmp_path, monkeypatch, limit, megabytes):
    (path := tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(gradescope, "CONTAINER_LIMITS", [path, tmp_path / "absent"])
    assert gradescope._memory() == megabytes * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_an_autograder_that_fails_still_leaves_results(solution, tmp_path):
    import numpy

    shutil.unpack_archive(gradescope.write_autograder(solution, tmp_path, 60), tmp_path / "source")
    assert f"numpy=={numpy.__version__}\n" in (tmp_path / "source/requirements.txt").read_text()
    assert f"--python 3.{sys.version_info.minor} " in (tmp_path / "source/setup.sh").read_text()
    (tmp_path / "source/solution.ipynb").unlink()
    script = shutil.copy(tmp_path / "source/run_autograder", tmp_path)
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    assert subprocess.run(["bash", script], env={"PATH": path}, capture_output=True).returncode
    assert "NOT MARKED" in json.loads((tmp_path / "results/results.json").read_text())["output"]
