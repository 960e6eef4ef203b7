"""Fresh problems, whose answers are confirmed here by SciPy, and exams made of them."""

import re
from functools import cache

import nbformat
import numpy as np
import pytest
import sympy as sp
from bs4 import BeautifulSoup
from scipy import integrate, optimize

import mlecourse as mle
from mlecourse.cli import main
from mlecourse.sheets.practice.problem import typed
from tests.marking.test_grade import grade, table

TOPICS = mle.problem.topics
drawn = cache(mle.problem)


def answer(problem, name):
    return [*next(part for part in problem.parts if part.name == name).answer.values()]


def worked(formula, problem, **values):
    """A formula for the problem's data, with its sums written out by SymPy."""
    x = problem.data["x"]
    values = {"n": len(x), "xbar": x.mean(), "xmin": x.min(), "xmax": x.max()} | values
    values["dbar"] = np.mean(problem.data.get("d", 1))
    formula = formula.xreplace(
        {s: sp.S(values[s.name]) for s in formula.atoms(sp.Symbol) if s.name in values}
    )
    formula = formula.doit()
    cells = {
        c: sp.S(problem.data[c.base.name][c.indices[0] - 1]) for c in formula.atoms(sp.Indexed)
    }
    return float(formula.xreplace(cells))


def density(problem):
    return sp.lambdify([problem.model.x, *problem.model.theta], problem.model.density, "scipy")


def loglik(problem, *theta):
    model, x, f = problem.model, problem.data["x"], density(problem)
    at = dict(zip(model.params, theta, strict=True))
    low, high = model.support.ends(at)
    if not model.allows(at) or x.min() < low - 1e-12 or x.max() > high + 1e-12:
        return -np.inf
    events = problem.data.get("d", np.ones(len(x)))
    tail = lambda v: integrate.quad(f, v, float(high), theta)[0]  # noqa: E731
    return np.log([f(v, *theta) if d else tail(v) for v, d in zip(x, events, strict=True)]).sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("topic", TOPICS)
def test_no_value_beats_the_estimate_in_the_key(topic, seed):
    problem = drawn(topic, seed)
    estimate = np.array([worked(formula, problem) for formula in answer(problem, "mle")])
    with np.errstate(all="ignore"):
        best = optimize.minimize(lambda t: -loglik(problem, *t), estimate, method="Nelder-Mead")
        assert loglik(problem, *estimate) == pytest.approx(-best.fun, abs=1e-6)
    assert np.isfinite(best.fun)


@pytest.mark.parametrize("seed", range(4))
def test_the_moment_estimate_matches_the_mean(seed):
    problem = drawn("moments", seed)
    f, theta = density(problem), float(answer(problem, "value")[0])
    ends = map(float, problem.model.support.ends({"theta": theta}))
    mean = integrate.quad(lambda x: x * f(x, theta), *ends)[0]
    assert mean == pytest.approx(problem.data["x"].mean(), rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_the_quantity_to_be_estimated_is_as_stated(seed):
    problem = drawn("invariance", seed)
    model, f, theta = problem.model, density(problem), worked(*answer(problem, "mle"), problem)
    low, high = map(float, model.support.ends())

    def mean(g, start=low):
        if model.support.integer:
            return sum(g(k) * f(k, theta) for k in np.arange(start, min(high, 150) + 1))
        return integrate.quad(lambda x: g(x) * f(x, theta), start, high)[0]

    asked = re.search(r"eta = (P\(X (.) ([\d/]+)\)|E|Var)", " ".join(repr(problem).split()))
    if asked[2]:
        point = float(sp.S(asked[3]))
        expected = f(point, theta) if asked[2] == "=" else mean(lambda _: 1, point)
    else:
        expected = mean(float)
        expected = expected if asked[1] == "E" else mean(lambda x: (x - expected) ** 2)
    assert float(answer(problem, "value")[0]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_test_statistic_is_twice_the_drop(seed):
    problem = drawn("likelihood-ratio", seed)
    null = float(sp.S(re.search(r"testing \w+ = (\S+)", " ".join(repr(problem).split()))[1]))
    drop = loglik(problem, worked(*answer(problem, "mle"), problem)) - loglik(problem, null)
    assert float(answer(problem, "value")[0]) == pytest.approx(2 * drop)


@pytest.mark.parametrize("seed", range(4))
def test_bias_and_error_agree_with_simulation(seed):
    problem, n, reps = drawn("bias-mse", seed), 20, 4000
    model, ((name, _),) = problem.model, problem.model.params.items()
    theta = float(answer(problem, "value")[0])
    errors = mle.fit_many(model, mle.sample(model, {name: theta}, (reps, n), seed=1))
    errors = errors.estimates[name] - theta
    for part, draws in [("bias", errors), ("mse", errors**2)]:
        exact = worked(*answer(problem, part), problem, **{name: theta, "n": n})
        assert abs(draws.mean() - exact) < 4 * draws.std() / reps**0.5


@pytest.mark.parametrize("topic", TOPICS)
def test_a_problem_takes_its_own_answers_and_no_others(topic):
    problem = mle.problem(topic, 0)
    assert repr(problem) == repr(drawn(topic, 0)) != repr(drawn(topic, 1))
    for part in problem.parts:
        off = {place: 2 * formula + 1 for place, formula in part.answer.items()}
        assert problem.check(**{part.name: typed(off)}).verdicts == {part.name: "wrong"}
        assert problem.check(**{part.name: typed(part.answer)}).verdicts == {part.name: "right"}
        assert len(part.hints) >= 2
    solution = repr(problem.solution())
    assert all(f"({letter}) " in solution for letter in "abcdefgh"[: len(problem.parts)])


def test_a_slip_is_followed_to_the_last_part():
    problem = drawn("moments", 0)
    lines = {"mean": "7*theta", "moments": "xbar/7", "value": problem.data["x"].mean() / 7}
    assert [*problem.check(**lines).verdicts.values()] == ["wrong", "follows", "follows"]
    assert [*problem.check(**lines | {"moments": "7*xbar"}).verdicts.values()] == ["wrong"] * 3


def test_a_slip_is_followed_into_the_error_and_the_statistic():
    report = drawn("bias-mse", 0).check(expectation="theta + 7", bias=7, variance=2, mse=51)
    assert [*report.verdicts.values()] == ["wrong", "follows", "wrong", "follows"]
    problem = drawn("likelihood-ratio", 0)
    name, null = re.search(r"testing (\w+) = (\S+)", " ".join(repr(problem).split())).groups()
    lines = {
        "loglik": f"-n*({name} - xmax)^2",
        "mle": "xmax",
        "statistic": f"2*n*(xmax - {null})^2",
    }
    assert [*problem.check(**lines).verdicts.values()] == ["wrong", "follows", "follows"]


def test_hints_go_further_each_time_and_pass_over_what_is_solved():
    problem = mle.problem("One parameter", 3)
    assert "Hint 1 of" in (first := repr(problem.hint())) and "Hint 2" not in first
    assert "Hint 2 of" in repr(problem.hint())
    problem.check(loglik=typed(problem.parts[0].answer))
    assert repr(problem.hint()).startswith("(b) The score")
    assert repr(problem.hint("se")).startswith("(f)")


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="Did you mean moments"):
        mle.problem("moment", 1)
    with pytest.raises(ValueError, match="mean, moments, mle and value"):
        drawn("moments", 0).check(answer="xbar")
    with pytest.raises(ValueError, match="In value"):
        drawn("moments", 0).check(value="about two")


def exam(folder, topics, seed="<an owl>"):
    return main(["exam", "--topics", topics, "--seed", seed, "--out", str(folder)])


def test_an_exam_goes_through_release_and_grade(tmp_path):
    assert exam(tmp_path, ", ".join(TOPICS)) == 0
    solution = tmp_path / "exam.ipynb"
    assert main(["release", str(solution), "--credit", "--out", str(tmp_path / "in")]) == 0
    copy = nbformat.read(tmp_path / "in/exam.ipynb", 4)
    shown = "\n".join(cell.source for cell in copy.cells) + (tmp_path / "paper.html").read_text(
        "utf-8"
    )
    assert not re.search(r"owl|Solution|Step 1|mle\.Model", shown)
    (tmp_path / "in/full.ipynb").write_bytes(solution.read_bytes())
    assert grade(solution, tmp_path / "in", tmp_path / "marks") == 0
    paper, key = (
        BeautifulSoup((tmp_path / f"{name}.html").read_text("utf-8"), "html.parser")
        for name in ("paper", "key")
    )
    total = sum(int(part.select("span")[-1].text.strip("[]")) for part in paper.select(".part"))
    assert sorted(float(row["score"]) for row in table(tmp_path / "marks/grades.csv")) == [0, total]
    assert f"There are {total} marks" in paper.text and len(paper.select("h2")) == len(TOPICS)
    assert not re.search(r"\\|\$|\*\*|pt\]", paper.main.text + key.main.text)


def test_an_exam_is_repeatable_and_replaces_nothing(tmp_path, capsys):
    assert exam(tmp_path, "boundary,boundary") == exam(tmp_path, "boundary,boundary") == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for topics, seed, words in [
        ("boundary", "another", "is left alone"),
        ("boundry", "x", "Did you mean boundary"),
        (" , ", "x", "Give 1 to 30 topics"),
        ("boundary", " ", "seed is empty"),
    ]:
        assert exam(tmp_path, topics, seed) == 1
        assert words in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
