"""A student's own view of the course: which sheets are begun, and what they would earn."""

import json
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

import mlecourse as mle
from mlecourse.cli import main
from mlecourse.lab import COURSE, START_PAGE, copy_course
from mlecourse.marking import progress
from mlecourse.sheets.release import student_copy
from tests.marking.test_grade import grade, table
from tests.show import browser

SHEET = "soc504-1-likelihood"


def save(path, notebook, *cells, student="ab1"):
    """A copy with an id typed in it, and these cells at its end."""
    notebook = nbformat.from_dict(json.loads(json.dumps(notebook)))
    for cell in notebook.cells:
        cell.source = cell.source.replace('student=""', f'student="{student}"')
    notebook.cells += map(nbformat.v4.new_code_cell, cells)
    nbformat.write(notebook, path)


def answers(name):
    """The cells of a shipped solution that hand in answers."""
    cells = nbformat.read(COURSE / f"exercises/solutions/{name}.ipynb", 4).cells
    return [c.source for c in cells if c.cell_type == "code" and "sheet.answer(" in c.source]


@pytest.fixture(scope="module")
def own(tmp_path_factory, solution, notebooks):
    """Copies of an instructor's own sheet, in every state, and their standings by name."""
    folder, right = tmp_path_factory.mktemp("own"), notebooks.right
    practice, why = student_copy(solution), "sheet.answer('why', 'Flat.')"
    save(folder / "blank.ipynb", practice, student="")
    save(folder / "named.ipynb", practice)
    save(folder / "half.ipynb", practice, *right[:2])
    save(folder / "all.ipynb", practice, *right, "sheet.answer('meaning', 'a')", why)
    save(folder / "backwards.ipynb", practice, right[0], "sheet.answer('rate', r)", "r = 1")
    save(folder / "<b>crash.ipynb", practice, "import os; os._exit(1)", right[2])
    save(folder / "credit.ipynb", student_copy(solution, credit=True), *right[:3])
    (folder / "cut.ipynb").write_bytes((folder / "half.ipynb").read_bytes()[:-200])
    (folder / "notes.ipynb").write_bytes(notebooks.of("1 + 1"))
    shutil.copytree(folder, folder.parent / "own-copy")
    (folder.parent / "own-copy").rename(folder / ".ipynb_checkpoints")
    return folder, mle.progress(folder)


def test_each_state_and_score(own):
    assert {s.name: (s.state, s.answered, s.score, s.out_of) for s in own[1].sheets} == {
        "blank": ("not started", 0, None, None),
        "named": ("not started", 0, None, None),
        "half": ("part done", 2, 3, 10),
        "all": ("finished", 5, 6, 10),
        "backwards": ("part done", 1, 1, 10),
        "<b>crash": ("part done", 1, 2, 10),
        "credit": ("part done", 3, None, None),
        "cut": ("unreadable", 0, None, None),
    }
    notes = {sheet.name: sheet.note for sheet in own[1].sheets}
    assert "NameError" in notes["backwards"] and "credit" in notes["credit"]
    assert "truncated" in notes["cut"] and "worth 3" in notes["all"]


def test_the_scores_are_those_of_grade(own, solution, tmp_path):
    assert grade(solution, own[0], tmp_path, "--no-sandbox") == 0
    graded = {row["student"]: float(row["score"]) for row in table(tmp_path / "grades.csv")}
    scored = {sheet.name: sheet.score for sheet in own[1].sheets if sheet.score is not None}
    assert len(scored) == 4 and scored.items() <= graded.items()


def test_both_displays_say_the_same(own):
    html = BeautifulSoup(own[1]._repr_html_(), "html.parser")
    assert not html.select("b") and html.a.text == "<b>crash"
    for text in (repr(own[1]), html.get_text(" ")):
        assert re.search(r"half +◐ part done +2/5 +3 of 10", text) and "done: 1 of 8" in text


def test_a_fresh_course_is_in_order_and_runs_nothing(tmp_path, monkeypatch):
    copy_course(tmp_path / "my-course", solutions=True)
    monkeypatch.setattr(progress, "Marker", None)
    for place in (".", "my-course", "my-course/exercises", "my-course/lectures/soc504"):
        monkeypatch.chdir(tmp_path / place)
        sheets = mle.progress().sheets
        assert [s.state for s in sheets] == ["not started"] * len(sheets)
        assert len(sheets) == len(list(COURSE.glob("exercises/*.ipynb")))
        assert sheets[0].name == SHEET and sheets[0].path.exists()


def test_a_script_gets_full_marks_for_the_solutions_with_no_sandbox(tmp_path):
    """One copy has lost its packed key, which the course's own solution then stands in for."""
    names = [SHEET, "biostat602-4-invariance", "further-1-newton"]
    for name in names:
        blank = nbformat.read(COURSE / f"exercises/{name}.ipynb", 4)
        save(tmp_path / f"{name}.ipynb", blank, *answers(name))
    path = tmp_path / f"{SHEET}.ipynb"
    path.write_bytes(progress.PACKED_KEY.sub(rb"\1", path.read_bytes()))
    (script := tmp_path / "mine.py").write_text("import mlecourse\nprint(mlecourse.progress())")
    command, environment = [sys.executable, script], {"PATH": "", "PYTHONUTF8": "1"}
    shown = subprocess.check_output(command, cwd=tmp_path, env=environment).decode()
    assert [row[0] for row in re.findall(r"(\S+) +● finished +\S+ +(\S+) of \2\n", shown)] == names


def test_a_copy_of_the_first_release_is_marked(tmp_path):
    copy = nbformat.read(COURSE / "tests/sheets/format-1.json", 4)
    save(tmp_path / "old.ipynb", copy, 'sheet.answer("derive.mle", "n / sum(x)")')
    (sheet,) = mle.progress(tmp_path).sheets
    assert (sheet.state, sheet.answered, sheet.out_of) == ("part done", 1, 6) and sheet.score


def test_a_folder_without_sheets_is_explained(tmp_path, capsys):
    assert main(["progress", str(tmp_path)]) == 0 and "no sheets" in capsys.readouterr().out
    assert "<table" not in mle.progress(tmp_path)._repr_html_()
    assert main(["progress", str(tmp_path / "absent")]) == 1
    assert "absent is not a folder" in capsys.readouterr().err


def test_the_start_page_ends_with_it():
    last = nbformat.read(COURSE / START_PAGE, 4).cells[-1]
    assert last.source.endswith("mle.progress()") and "nbval-ignore-output" in last.metadata.tags


def test_half_a_sheet_is_still_there_after_a_restart(tmp_path):
    if browser.find_chromium() is None:
        pytest.skip("No browser: put chromium on PATH, or run `playwright install chromium`.")
    expect.set_options(timeout=1000 * browser.PATIENCE)
    half = answers(SHEET)[: len(answers(SHEET)) // 2]
    with browser.lab(tmp_path) as page:
        sheet = browser.open_notebook(page, f"exercises/{SHEET}.ipynb")
        for source in half:
            call = re.search(r'sheet\.answer\("[^"]+"', source)[0]
            sheet.locator(".jp-CodeCell", has_text=call).get_by_role("textbox").fill(source)
        browser.run_all(page)
        total = sheet.locator(".jp-OutputArea", has=page.locator("table")).last
        expect(total).to_contain_text(pattern := re.compile(r"Score: ([1-9]\d* of \d+)"))
        score = pattern.search(total.inner_text())[1]
        browser.command(page, "docmanager:save")

    with browser.lab(tmp_path) as page:  # A new server, browser and kernel.
        start = browser.open_notebook(page, START_PAGE)
        editor = start.locator(".jp-CodeCell").last.get_by_role("textbox")
        editor.click()
        editor.press("Control+Enter")
        row = start.get_by_role("row").filter(has=page.get_by_role("link", name=SHEET))
        expect(row).to_contain_text("part done")
        expect(row.get_by_role("cell").last).to_have_text(score)
        expect(row).to_contain_text(f"{sum(source.count('sheet.answer(') for source in half)}/")
        row.get_by_role("link").click()
        page.wait_for_function(f"{browser.NOTEBOOK}.context.path === 'exercises/{SHEET}.ipynb'")
