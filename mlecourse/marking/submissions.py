"""Find who handed in what, in a notebook, a folder, or a zip from Canvas or Moodle."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

MAX_NOTEBOOK = 128 * 2**20
MAX_ZIP = 8 * 2**30
MAX_MEMBERS = 50_000

CANVAS = re.compile(
    r"(?:(?P<name>.*?)_)??(?P<late>LATE_)?(?:anon_)?(?P<id>(?<=_)\d+|(?<=anon_)[A-Za-z0-9]+)_"
    r"(?:(?P<file>\d{3,})_.+|(?:text|link)\.html)"
)
# Moodle gives no number to the group of all who are in no other.
MOODLE = re.compile(r"(?:^|/)(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_")
NOTEBOOK = re.compile(r"\.ipynb(\.txt|\.json)?$", re.IGNORECASE)  # Browsers add the endings.
EXPORTS = {".html", ".htm", ".pdf", ".py", ".docx", ".zip"}  # Handed in by mistake.
LITTER = re.compile(
    r"(^|/)(__MACOSX/|__pycache__/|\.[^./]|~\$|#[^/]*#$|Thumbs\.db$|desktop\.ini$)"
    r"|(~|\.bak|\.swp|\.orig|-checkpoint\.ipynb)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Upload:
    """One file. It is read where it lies: nothing is unpacked, so no member's name is a path."""

    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, path: Path, name: str = "") -> "Upload":
        """A file on disk, known by `name` or else by its own."""
        return cls(PurePosixPath(name or path.name), path.stat().st_size, lambda: path.open("rb"))

    def read(self) -> bytes:
        """The contents, or a ValueError that serves as the submission's status."""
        if self.size > MAX_NOTEBOOK:
            raise ValueError(f"too large: the limit is {MAX_NOTEBOOK >> 20} MB")
        try:
            with self.open() as file:
                return file.read(MAX_NOTEBOOK)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"unreadable: {error}") from None


@dataclass(frozen=True)
class Submission:
    """A student's files. `site` is "Canvas" or "Moodle" when they bear that site's `number`."""

    student: str
    uploads: list[Upload]
    name: str = ""
    site: str = ""
    late: bool = False
    number: str = ""

    @property
    def notebooks(self) -> list[Upload]:
        """The files that are named as notebooks."""
        return [upload for upload in self.uploads if NOTEBOOK.search(upload.path.name)]


@contextmanager
def collect(source: Path, out: Path) -> Iterator[list[Submission]]:
    """The submissions in `source`, readable while the context lasts; `out` is passed over."""
    with ExitStack() as stack:
        if source.is_dir():
            uploads = in_folder(source, out)
        elif source.suffix.lower() == ".zip":
            try:
                uploads = _in_zip(stack.enter_context(zipfile.ZipFile(source)))
            except zipfile.BadZipFile:
                raise ValueError(f"{source} is not a whole zip file. Download it again.") from None
        else:
            upload = Upload.of(source)
            yield [Submission(_stem(upload.path).name, [upload])]
            return
        submissions = _by_student(uploads)
        if not submissions:
            raise ValueError(f"{source} holds no notebooks.")
        yield submissions


def in_folder(folder: Path, out: Path | None = None) -> list[Upload]:
    """Every file but litter and the pages that an earlier run wrote to `out`."""
    folder, uploads = folder.resolve(), []
    ours = [out.resolve() / name for name in ("feedback", "report.html")] if out else []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        passed_over = LITTER.search(name) or any(map(path.is_relative_to, ours))
        # A link that came out of a student's archive could point at the solution.
        if not passed_over and path.is_file() and path.resolve().is_relative_to(folder):
            uploads.append(Upload.of(path, name))
    return uploads


def _in_zip(archive: zipfile.ZipFile) -> list[Upload]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS or size > MAX_ZIP:
        raise ValueError(
            f"{archive.filename} is too large: it unpacks to {len(members):,} files and "
            f"{size >> 20:,} MB. The limits are {MAX_MEMBERS:,} files and {MAX_ZIP >> 20:,} MB."
        )

    def unpack(member: zipfile.ZipInfo) -> IO[bytes]:
        """Open a member whose expansion can be bounded."""
        # zipfile bounds what a read expands to for these two methods only.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OSError("unusual compression; unzip the file and mark the folder")
        return archive.open(member)

    paths = [PurePosixPath(member.filename.replace("\\", "/")) for member in members]
    return [
        Upload(path, member.file_size, partial(unpack, member))
        for path, member in zip(paths, members, strict=True)
        if path.name and not LITTER.search(str(path))
    ]


def _stem(path: PurePosixPath) -> PurePosixPath:
    return path.parent / (NOTEBOOK.sub("", path.name) if NOTEBOOK.search(path.name) else path.stem)


def _from_canvas(uploads: list[Upload]) -> bool:
    """Loose names such as hw_1_2026_ann.ipynb fit Canvas's pattern, but break its rules."""
    found = [match for u in uploads if (match := CANVAS.fullmatch(u.path.name))]
    distinct_files = len({match.group("id", "file") for match in found}) == len(found)
    names = {(match["id"], match["name"]) for match in found}
    return distinct_files and len(names) == len(dict(names))


def _by_student(uploads: list[Upload]) -> list[Submission]:
    canvas = _from_canvas(uploads)
    loose = {
        u.path: _stem(u.path)
        for u in uploads
        if NOTEBOOK.search(u.path.name) or u.path.suffix.lower() in EXPORTS
    }
    stems = Counter(stem.name for stem in set(loose.values()))
    found: dict[str, Submission] = {}
    for upload in uploads:
        if match := MOODLE.search(str(upload.path)):
            name, number = match["name"], match["id"] or ""
            # A group and a participant may have the same number.
            shared = number in found and found[number].name != name
            student = f"{name}_{number}" if shared else number or name
            new = Submission(student, [], name, "Moodle", number=number)
        elif canvas and (match := CANVAS.fullmatch(upload.path.name)):
            name, number = match["name"] or "", match["id"]
            new = Submission(number, [], name, "Canvas", bool(match["late"]), number)
        elif stem := loose.get(upload.path):
            # ann/sheet.ipynb and bob/sheet.ipynb are two students.
            new = Submission(stem.name if stems[stem.name] == 1 else str(stem), [])
        else:
            continue
        found.setdefault(new.student, new).uploads.append(upload)
    return [found[student] for student in sorted(found)]
