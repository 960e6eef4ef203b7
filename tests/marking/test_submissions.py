"""Finding each student's files, and reading the code out of them."""

import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlecourse.marking import submissions
from mlecourse.marking.submissions import collect
from mlecourse.sheets.cells import read_cells

LITTER = [
    "__MACOSX/._ann.ipynb",
    "._ann.ipynb",
    ".DS_Store",
    "Thumbs.db",
    ".ipynb_checkpoints/ann-checkpoint.ipynb",
    "ann-checkpoint.ipynb",
    "ann.ipynb~",
    "#ann.ipynb#",
    ".ann.ipynb.swp",
    ".~ann.ipynb",
    "notes.txt",
]


@pytest.fixture(params=["zip", "folder"])
def found(request, tmp_path):
    def find(*names):
        source = tmp_path / "class.zip"
        with zipfile.ZipFile(source, "w") as archive:
            for name in names:
                archive.writestr(name, name)
            if request.param == "folder":
                archive.extractall(source := tmp_path / "class")
        with collect(source, tmp_path / "out") as everyone:
            return {s.student: (s.site, s.late, len(s.notebooks)) for s in everyone}

    return find


def test_canvas_names_are_matched_on_the_user_id(found):
    assert found(
        "oneada_101_9001_hw.ipynb",
        "oneada_101_9002_hw.pdf",
        "twobé_LATE_102_9003_hw_1_101_final-2.ipynb",
        "twobé_103_9004_Sheet 1 (Bé).ipynb",
        "twobé_103_9005_Sheet 1 (Bé)-1.ipynb",
        "fourdi_104_text.html",
    ) == {
        "101": ("Canvas", False, 1),
        "102": ("Canvas", True, 1),
        "103": ("Canvas", False, 2),
        "104": ("Canvas", False, 0),
    }


def test_anonymous_canvas_names(found):
    assert found("anon_aB3xZ_9001_hw_1_2_a.ipynb", "LATE_anon_Q7r2k_9002_hw.ipynb") == {
        "aB3xZ": ("Canvas", False, 1),
        "Q7r2k": ("Canvas", True, 1),
    }


def test_every_moodle_layout(found):
    assert found(
        "Ada One_71_assignsubmission_file/hw.ipynb",
        "Bé Two_72_assignsubmission_file_/deep/er/hw.ipynb",
        "Cy Three_73_assignsubmission_file_hw_1_71_final.ipynb",
        "wrapper/Participant_74_assignsubmission_file/x_71_assignsubmission_file_hw.ipynb",
        "Eve Five_75_assignsubmission_onlinetext/onlinetext.html",
    ) == {id: ("Moodle", False, int(id != "75")) for id in ["71", "72", "73", "74", "75"]}


def test_litter_is_ignored(found):
    assert list(found("ann.ipynb", *LITTER)) == ["ann"]


def test_loose_files_are_known_by_their_stems(found):
    names = ["a.b.ipynb", "UP.IPYNB", "saved.ipynb.txt", "page.html", "x/hw.ipynb", "y/hw.ipynb"]
    assert set(found(*names)) == {"a.b", "UP", "saved", "page", "x/hw", "y/hw"}


@pytest.mark.parametrize(
    "stems",
    [
        ["hw_1_2026_ann", "hw_1_2026_bob"],
        ["ann_2026_1005_hw", "bob_2026_1006_hw"],
        ["hw_1_2_ann", "hw_1_2_bob", "hw_1_3_cy"],
        ["ann_2026_10_05", "bob"],
    ],
)
def test_loose_names_that_resemble_canvas_stay_apart(found, stems):
    assert list(found(*(f"{stem}.ipynb" for stem in stems))) == stems


def test_members_are_never_unpacked(tmp_path):
    (tmp_path / "in").mkdir()
    source = tmp_path / "in" / "class.zip"
    with zipfile.ZipFile(source, "w") as archive:
        for name in ["../up.ipynb", f"{tmp_path}/root.ipynb", "..\\..\\back.ipynb"]:
            archive.writestr(name, "content")
    with collect(source, tmp_path / "out") as everyone:
        contents = {s.student: s.notebooks[0].read() for s in everyone}
    assert contents == dict.fromkeys(["up", "root", "back"], b"content")
    assert set(tmp_path.rglob("*")) == {source.parent, source}


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    (folder := tmp_path / "class").mkdir()
    (tmp_path / "solution.ipynb").write_text("key")
    (folder / "ann.ipynb").write_text("{}")
    (folder / "sly.ipynb").symlink_to(tmp_path / "solution.ipynb")
    with collect(folder, tmp_path / "out") as everyone:
        assert [s.student for s in everyone] == ["ann"]


def test_oversized_zips_and_members_are_refused_unread(tmp_path, monkeypatch):
    source = tmp_path / "class.zip"
    with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.ipynb", bytes(2**21))
    monkeypatch.setattr(submissions, "MAX_NOTEBOOK", 2**20)
    with collect(source, tmp_path) as (big,), pytest.raises(ValueError, match="limit is 1 MB"):
        big.notebooks[0].read()
    monkeypatch.setattr(submissions, "MAX_ZIP", 2**20)
    with pytest.raises(ValueError, match="too large"), collect(source, tmp_path):
        pass


def test_a_damaged_member_costs_only_itself(tmp_path):
    source = tmp_path / "class.zip"
    with zipfile.ZipFile(source, "w") as archive:
        archive.writestr("ann.ipynb", "first")
        archive.writestr("bob.ipynb", "second")
    source.write_bytes(source.read_bytes().replace(b"first", b"wrong"))
    with collect(source, tmp_path) as (ann, bob):
        assert bob.notebooks[0].read() == b"second"
        with pytest.raises(ValueError, match="unreadable"):
            ann.notebooks[0].read()
    source.write_bytes(source.read_bytes()[:60])
    with pytest.raises(ValueError, match="not a whole zip"), collect(source, tmp_path):
        pass


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "notebook",
    [
        {"cells": [{"cell_type": "markdown", "source": "no"}, {"source": ["μ = 1\n", "μ"]}]},
        {"worksheets": [{"cells": [{"cell_type": "code", "input": "μ = 1\nμ"}]}], "nbformat": 3},
    ],
)
def test_formats_and_encodings(notebook, encoding):
    cells = read_cells(json.dumps(notebook, ensure_ascii=False).encode(encoding))
    assert [cell.text for cell in cells if cell.kind == "code"] == ["μ = 1\nμ"]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (b'{"cells": [{"cell_ty', "truncated"),
        (b"\n<!DOCTYPE html><html>", "HTML"),
        (b"%PDF-1.7 \xff", "not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (b'{"a": 1}', "not a notebook"),
    ],
    ids=range(7),
)
def test_files_that_are_not_notebooks_say_what_they_are(content, status):
    with pytest.raises(ValueError, match=status):
        read_cells(content)


KEYS = st.sampled_from(["cells", "worksheets", "source", "cell_type"])
JSON = st.recursive(
    st.none() | st.integers() | KEYS, lambda j: st.lists(j) | st.dictionaries(KEYS, j)
)


@given(JSON)
def test_any_json_gives_code_or_a_status(value):
    try:
        assert all(isinstance(c.text, str) for c in read_cells(json.dumps(value).encode()))
    except ValueError as error:
        assert str(error).startswith("not a notebook")
