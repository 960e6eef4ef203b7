"""A student's slips and changes of mind, in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from mlecourse.sheets.release import student_copy

EXAMPLE = Path(__file__).with_name("example.ipynb")
ID, FOLDED, *REST = [c.source for c in student_copy(EXAMPLE).cells if c.cell_type == "code"]
DATA = next(source for source in REST if "sheet.random" in source)
RIGHT = 'sheet.answer("se", 1 / waits.mean() / 12**0.5)'


def signed(student):
    return ID.replace('student=""', f"student={student}")


@pytest.fixture(scope="module")
def kernel():
    client = NotebookClient(nbformat.v4.new_notebook())
    with client.setup_kernel():
        yield client


@pytest.fixture
def run(kernel):
    """Runs cells, and gives all that the last one shows. An error stops it, as it does Run All."""

    def run(*sources, fails=False):
        kernel.allow_errors = fails
        kernel.nb.cells = [nbformat.v4.new_code_cell(source) for source in sources]
        for k, cell in enumerate(kernel.nb.cells):
            kernel.execute_cell(cell, k)
        return "\n".join(
            "\n".join(["Traceback", *out.traceback])
            if "traceback" in out
            else out.data["text/plain"]
            for out in cell.outputs
            if out.output_type != "stream"
        )

    run(signed('"kim"'), FOLDED, DATA)
    return run


@pytest.mark.parametrize(
    "cell, words",
    [
        ('sheet.answer("meaning", b)', "between straight quotes"),
        ('sheet.answer("meaning", “b”)', "between straight quotes"),
        ('sheet.answer("derive.mle", 1/xbar)', "does not know the name xbar"),
        ('sheet.answer("derive.loglik", n*log(lambda))', "between straight quotes"),
        ('sheet.answer("se", sqrt(2))', "np.sqrt"),
        ('sheet.answer("se", 2(3 + 1))', "every multiplication"),
        ('sheet.answer("se", 0,145)', "A comma starts a new number"),
        ('sheet.answer("se", 0.4^10)', "3**2"),
        ('sheet.answer("se", (waits^2).mean())', "3**2"),
        ('sheet.answer("se", 250*3^2)', "3**2"),
        ("size = 250*3^2", "3**2"),
        ("sheet.answer(0.145)", "name first"),
        ('sheet.answer("es", 0.145)', '"derive.mle", "se"'),
        ("sheet.hint()", "name first"),
        ('sheet.answer("doubts", """The $\\theta$.""")', "open with an r"),
    ],
)
def test_a_slip_gets_a_reply_and_stops_nothing(run, cell, words):
    said = run(cell)
    assert words in said and "Traceback" not in said


def test_other_errors_keep_their_traceback(run):
    for cell in ("unknown + 1", "x = (1", 'sheet.answer("se", len(3))'):
        assert "Traceback" in run(cell, fails=True)
    assert "^" not in run('sheet.answer("derive.mle", "xbar^-1")').splitlines()[-1]


def test_numbers_without_their_brackets_are_read_as_meant(run):
    assert "✓ Right" in run('sheet.number("ends", (1, 2))', 'sheet.answer("ends", 1, 2)')


def test_a_function_that_never_ends_is_stopped(run):
    endless = 'def f(rate, x):\n    while True:\n        pass\n\nsheet.answer("code", f)'
    assert "did not finish" in run(
        "from mlecourse.sheets import slips; slips.PATIENCE = 1", endless
    )
    assert "✓ Right" in run(RIGHT)


def test_a_change_of_id_is_not_blamed_on_the_working(run):
    typed = run("float(1 / waits.mean() / 12**0.5)")
    assert "Run all the cells again" in run(signed('"lee"'), RIGHT)
    assert "Your id has changed" in run(FOLDED, RIGHT)
    assert "mean wait" in run('sheet.answer("derive.mle", "xbar")')  # It needs no data.
    assert "✓ Right" in run(DATA, RIGHT)
    assert "your earlier id" in run(f'sheet.answer("se", {typed})')


@pytest.mark.parametrize(
    "old, new",
    [
        ("format=1", "format=2"),
        ('questions="', 'questions="?'),
        ("import mlecourse", "import lost"),
    ],
)
def test_the_key_is_in_no_traceback(run, old, new):
    said = run(FOLDED.replace(old, new), fails=True)
    assert "Traceback" in said and re.search(r'questions="(.{20})', FOLDED)[1] not in said


def test_an_id_without_quotes_is_pointed_out(run):
    fresh = [source.replace("waiting-times", "another") for source in (signed("kim"), FOLDED)]
    assert "between quotes" in run(*fresh, fails=True)
