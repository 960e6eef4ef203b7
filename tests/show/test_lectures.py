"""nbval fires no callbacks, so this moves every control of every explorer in the lectures."""

import pytest

from tests.show.explorers import LECTURES, drive, explorers_in


@pytest.mark.parametrize("lecture", LECTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_control_works_at_its_ends_and_middle(lecture):
    explorers = explorers_in(lecture)
    assert len(explorers) >= lecture.read_text(encoding="utf-8").count("move the controls.)</p>")
    assert explorers or lecture.stem == "start-here"
    for explorer in explorers:
        drive(explorer)
