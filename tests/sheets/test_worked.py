"""A worked solution is cut, a prompt is kept, and what could be either is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlecourse.sheets.cells import Cell
from mlecourse.sheets.worked import require_ended, split


@given(
    st.sampled_from(["", "Give the mean.\n\n"]),
    st.sampled_from(["", "  ", "> ", "- ", "1. ", "<details><summary>"]),
    st.sampled_from(
        ["**{}.** ", "**{}**: ", "**{}** ", "*{}.* ", "__{}:__ ", "<b>{}</b> "]
        + ["### {}\n", "#### **{}**\n\n", "**{}** — ", "<!-- {}: "]
    ),
    st.sampled_from(
        ["Solution", "Solutions", "solution", "SOLUTIONS", "Worked solution", "Model answer"]
        + ["Solution 2", "Solution to question 3", "Solution (b)", "Solutions for Q1.2"]
    ),
)
def test_a_solution_is_cut_however_it_is_headed(prompt, lead, style, label):
    solution = f"{lead}{style.format(label)}The mean is 4."
    assert split(Cell("markdown", prompt + solution), 1) == (prompt, solution)


@pytest.mark.parametrize(
    "start", ["Solution: ", "Solutions. ", "Solution\n--------\n", "> Solution: "]
)
def test_a_solution_with_no_emphasis_is_cut(start):
    assert split(Cell("markdown", f"Give the mean.\n{start}It is 4."), 1)[0] == "Give the mean.\n"


@pytest.mark.parametrize(
    "marker",
    ["# Solution", "#\xa0solutions", "  # Solution", "## SOLUTION ##", "# --- Solution ---"]
    + ["# Solution: add them", "# Worked solution 2.", "# Model answer", "# Solution\r"],
)
def test_a_solution_in_code_is_cut(marker):
    assert split(Cell("code", f"x = 1\n{marker}\nx + 3"), 1)[0] == "x = 1\n"


@pytest.mark.parametrize(
    "kind, text",
    [
        ("markdown", "**Solution concentration** is in mol/l. Give it."),
        ("markdown", "**Solution** concentration is in mol/l. Give it."),
        ("markdown", "Solution A holds 3 mol. How strong is it?"),
        ("markdown", "Solution 2 holds 3 mol. How strong is it?"),
        ("markdown", "Solution 0.12345678901234567890123456789012345678901234567890 holds"),
        ("markdown", "Solution-phase rates are measured."),
        ("markdown", "## Solutions of the score equation\nFind them."),
        ("markdown", "**Solution by calculus.** It is 4."),
        ("markdown", "**Solution** the mean is 4."),
        ("markdown", "Give the mean. **Solution.** It is 4."),
        ("markdown", "Give the mean.\n\n**Answer.** It is 4."),
        ("markdown", "Give the mean.\n\nAnswer: 4"),
        ("markdown", "Give the mean.\n\n### Answer\nIt is 4."),
        ("markdown", "**Solution.** It is 4.\n\n**Question 2.** Give the median."),
        ("markdown", "### Solution\nIt is 4.\n### Exercise 2\nGive the median."),
        ("markdown", "Set the score to zero, and give the\nsolution. Is it a peak?"),
        ("markdown", "Which is it?\n- Solution\n- Suspension"),
        ("markdown", "solution: 4"),
        ("code", "# Solution concentrations, in mol/l\nx = [1, 2]"),
        ("code", "# Solution-phase rates\nx = [1, 2]"),
        ("code", "mean = 4  # Solution"),
        ("code", "### BEGIN SOLUTION\nmean = 4\n### END SOLUTION"),
        ("code", "# Answer: 4"),
    ],
)
def test_what_may_be_a_solution_or_a_prompt_is_refused(kind, text):
    with pytest.raises(ValueError, match="cell 7"):
        split(Cell(kind, text), 7)


@pytest.mark.parametrize(
    "kind, text",
    [
        ("markdown", "Solutions of the score equation need not be peaks."),
        ("markdown", "A solution of salt is weighed. Find the\nsolution of the score equation."),
        ("markdown", "Is the **solution** unique?"),
        ("markdown", "**Answer** in one sentence."),
        ("markdown", "Why?\n\n**Answer:** ..."),
        ("markdown", "- solutions that are weak are diluted\n* solution strengths vary"),
        ("markdown", "-" * 5000),
        ("code", "solution = solve(x)  # the solution of the score equation"),
    ],
)
def test_a_prompt_is_kept_whole(kind, text):
    assert split(Cell(kind, text), 1) == (text, "")


@pytest.mark.parametrize(
    "heading", ["### Solution", "**Solutions.**", "## Solutions\nThey follow."]
)
def test_a_solution_that_may_go_on_in_the_next_cell_is_refused(heading):
    for kind, text in [("markdown", "The mean is 4."), ("code", "(3 + 5) / 2")]:
        with pytest.raises(ValueError, match="would see the next"):
            require_ended("markdown", heading, [Cell(kind, text)], 1)
    for kind, text in [("markdown", "## 2. Next"), ("code", "# Solution\n(3 + 5) / 2")]:
        assert require_ended("markdown", heading, [Cell(kind, text)], 1) is None
