"""Holds every lecture and sheet to the course's own standard."""

import re
from collections import Counter
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
LECTURES = [
    path
    for track in ("soc504", "biostat602", "further")
    for path in sorted((ROOT / "lectures" / track).glob("*.ipynb"))
]
SOLUTIONS = sorted((ROOT / "exercises/solutions").glob("*.ipynb"))
SAVED = [ROOT / "lectures/start-here.ipynb", *LECTURES, *SOLUTIONS]
PAGES = [*SAVED, *sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def short(path):
    return path.stem


def cells(path, kind):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return "\n\n".join(cell.source for cell in cells(path, "markdown"))


@pytest.mark.parametrize("path", SAVED, ids=short)
def test_saved_executed_and_clean(path):
    """nbval passes any cell that was saved without being run."""
    code = cells(path, "code")
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        assert "application/vnd.jupyter.widget-view+json" not in output.get("data", {})


@pytest.mark.parametrize("path", LECTURES, ids=short)
def test_a_lecture_is_whole(path):
    text = prose(path)
    words = re.findall(
        r"[^\W\d][\w'-]*", re.sub(r"\$\$.*?\$\$|\$.*?\$|\]\(.*?\)", "", text, flags=re.S)
    )
    assert 1000 <= len(words) <= 2000
    for part in ("**You will be able to", "**Time:**", "**Predict", "## Recap"):
        assert part in text
    assert f"exercises/{path.parent.name}-{path.name}" in text.split("## Recap")[1]
    shown = [output.get("data", {}) for cell in cells(path, "code") for output in cell.outputs]
    pictures = [data["text/plain"] for data in shown if "image/png" in data]
    explorers = [alt for alt in pictures if "to move the controls" in alt]
    assert explorers and len(pictures) - len(explorers) >= 2
    assert not any(alt.startswith("<Figure") for alt in pictures)


def test_every_lecture_has_a_sheet_of_six_to_ten_questions():
    assert {p.name for p in SOLUTIONS} == {f"{p.parent.name}-{p.name}" for p in LECTURES}
    counts = [len(re.findall(r"^## \d+\.", prose(path), re.M)) for path in SOLUTIONS]
    assert min(counts) >= 6 and max(counts) <= 10 and sum(counts) >= 130


@pytest.mark.parametrize("path", PAGES, ids=short)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)[)#]", prose(path))
    assert [link for link in links if not (path.parent / link).exists()] == []


def test_no_paragraph_is_repeated():
    paragraphs = Counter(p for path in SAVED for p in prose(path).split("\n\n") if len(p) > 160)
    assert [p for p, count in paragraphs.items() if count > 1] == []


def test_the_instructors_prerequisites_are_the_lectures_own():
    table = prose(ROOT / "docs/teaching.md")
    number = {path.name: k for k, path in enumerate(LECTURES, 1)}
    for path in LECTURES:
        before = re.search(r"\*\*Before this:\*\*(.*)", prose(path))[1]
        needs = sorted(number[name] for name in re.findall(r"\d-[\w-]+\.ipynb", before))
        assert f"{path.name}) | {', '.join(map(str, needs)) or 'none'} |" in table
