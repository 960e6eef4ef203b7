"""A derivation on a sheet earns the same marks in the notebook, in `progress` and in `grade`."""

import json

import nbformat
import pytest

import mlecourse as mle
from mlecourse.marking.marker import Marker
from mlecourse.sheets.key import Key
from mlecourse.sheets.release import release, student_copy
from tests.marking.test_grade import grade, table
from tests.sheets.test_release import OPENING, text, work, write

KEY = """
sheet.derivation("rate", mle.models.exponential, steps=["loglik", "score", "mle"], marks=2)
sheet.derivation("bell", mle.models.normal, ["information", "se"], hints={"se": ["Invert it."]})
"""
SOLVED = """
sheet.answer("rate.loglik", "n*log(lambda) - lambda*sum(x)")
sheet.answer("rate.score", "n/lambda - sum(x)")
sheet.answer("rate.mle", "1/xbar")
sheet.answer("bell.information", [["n/sigma^2", "0"], ["0", "2*n/sigma^2"]])
sheet.answer("bell.se", {"mu": "sigma/sqrt(n)", "sigma": "sigma/sqrt(2*n)"})
"""
# 2 + 0 + 1, and 0 + 1/2. The dict is not in the model's order.
SLIPS = {
    'loglik", "..."': 'loglik", "n*log(lambda) - lambda*sum(x)"',
    'score", "..."': 'score", "n/lambda + sum(x)"',
    'mle", "..."': 'mle", "-1/xbar"',
    '[["...", "..."], ["...", "..."]]': '[["n/sigma^2", 0], [0, "n/sigma"]]',
    '{"mu": "...", "sigma": "..."}': '{"sigma": "sqrt(sigma/n)", "mu": "sigma/sqrt(n)"}',
}


@pytest.fixture(scope="module")
def solution(tmp_path_factory):
    return write(tmp_path_factory.mktemp("key"), OPENING, KEY, SOLVED)


def marks(sheet):
    return {name: (v.status, v.marks) for name, v in sheet.verdicts.items()}


def test_half_marks_everywhere(solution, tmp_path, capsys):
    copy = nbformat.read(release(solution, tmp_path / "blank"), 4)
    assert 'xbar"' not in text(copy) and "models" not in text(copy)
    assert [*marks(work(copy, SLIPS)).values()] == [
        ("right", 2),
        ("wrong", 0),
        ("follows", 1),
        ("wrong", 0),
        ("follows", 0.5),
    ]
    assert "Score: 3.5 of 8." in capsys.readouterr().out.splitlines()[-2]
    for cell in copy.cells:
        for old, new in SLIPS.items():
            cell.source = cell.source.replace(old, new)
    (tmp_path / "in").mkdir()
    nbformat.write(copy, tmp_path / "in/ada.ipynb")
    assert mle.progress(tmp_path / "in").sheets[0].score == 3.5
    grade(solution, tmp_path / "in", tmp_path / "out")
    assert float(table(tmp_path / "out/grades.csv")[0]["score"]) == 3.5
    assert "½ Follows" in (tmp_path / "out/feedback/ada.html").read_text(encoding="utf-8")


def test_a_line_is_judged_again_when_the_one_before_changes(solution):
    sheet = work(student_copy(solution), {})
    assert marks(sheet) == {}
    sheet.answer("rate.mle", "-1/xbar")
    assert marks(sheet)["rate.mle"] == ("wrong", 0)
    for score, verdict in [
        ("n/lambda + sum(x)", ("follows", 1)),
        ("...", ("follows", 1)),
        ("n/lambda +", ("wrong", 0)),
        ("n/lambda - sum(x)", ("wrong", 0)),
    ]:
        sheet.answer("rate.score", score)
        assert marks(sheet)["rate.mle"] == verdict


def test_an_answer_that_stalls_costs_no_half_marks_elsewhere(solution, monkeypatch):
    ask = Marker._ask

    def stalling(self, patience, key, lines, names):
        if "rate.loglik" in (names or ()):
            raise TimeoutError
        return ask(self, patience, key, lines, names)

    monkeypatch.setattr(Marker, "_ask", stalling)
    given = {"rate.loglik": "n", "rate.score": "n/lambda + sum(x)", "rate.mle": "-1/xbar"}
    records = [{"sheet": "tiny", "question": q, "value": value} for q, value in given.items()]
    with Marker() as marker:
        marked, _ = marker.judge(
            marker.outline(solution), [json.dumps(r).encode() for r in records]
        )
    assert [marked.verdicts[q].status for q in given] == ["unreadable", "wrong", "follows"]


def test_a_copy_for_credit_checks_only_the_form(solution):
    sheet = work(student_copy(solution, credit=True), SLIPS)
    assert {*marks(sheet).values()} == {("recorded", 0)}
    for answer in ({"mu": "sigma"}, {"mu": "sigma", "sigma": "..."}, "sigma", len):
        sheet.answer("bell.se", answer)
        assert marks(sheet)["bell.se"] == ("unreadable", 0)


def test_text_is_never_run(solution, tmp_path):
    attack = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    records = [
        {"sheet": "tiny", "question": name, "value": value, "names": names}
        for name, value, names in [
            ("rate.score", attack, None),
            ("rate.mle", "1/xbar", 7),
            ("bell.se", [attack, attack], [attack, {}]),
        ]
    ]
    assert Key.read(solution).judge(records).score == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('sheet.derivation("a", mle.models.poisson, ["mode"])', "steps lists some of"),
        ('sheet.derivation("a", mle.models.uniform, ["se"])', "no formula for the standard error"),
        ('sheet.derivation("a", mle.models.poisson, marks={"se": 2})', "goes by the steps"),
        ('sheet.derivation("rate", mle.models.poisson)', "set twice"),
        ('sheet.formula("rate.mle", "xbar")', "set twice"),
        ('sheet.written("a")\nsheet.written("a")', "set twice"),
    ],
)
def test_an_authors_slip_is_named(tmp_path, more, words):
    with pytest.raises(ValueError, match=words):
        Key.read(write(tmp_path, OPENING, KEY, more))
