"""Write into the output folder without ever losing what a person typed there."""

import hashlib
import itertools
from contextlib import suppress
from pathlib import Path

# Files that not every run writes, and that must not be taken for current when they are not.
OCCASIONAL = ["feedback/*.html", "canvas-upload.csv", "moodle-upload.csv", "*.new-*.csv"]


class OutputFolder:
    """Logs a checksum of all it writes. A file that no longer matches is moved aside.

    `notes` tells the instructor of each file that is not where it would be expected.
    """

    def __init__(self, path: Path) -> None:
        (path / "feedback").mkdir(parents=True, exist_ok=True)
        self.path = path
        self.log = path / ".checksums"
        self.log.touch()
        self.ours = set(self.log.read_text().split())
        self.current: set[Path] = set()
        self.notes: list[str] = []

    def write(self, name: str, text: str, keep_edits: bool = True) -> Path:
        """Swap the whole file at once, so that an interruption leaves the old one."""
        path, draft = self.path / name, self.path / ".draft"
        draft.write_bytes(text.encode(errors="replace"))
        if (checksum := _checksum(draft)) not in self.ours:
            self.ours.add(checksum)
            with self.log.open("a") as log:
                print(checksum, file=log)
        try:
            if keep_edits and path.exists() and _checksum(path) not in self.ours:
                moved = path.rename(_beside(path, "edited"))
                self.notes.append(f"A file that you had changed is now {moved}.")
            draft.replace(path)
        except PermissionError:  # Windows will not move a file that Excel has open.
            path = draft.rename(_beside(path, "new"))
            self.notes.append(
                f"{name} is open in another program, and is out of date. The new one is "
                f"{path.name}: look, but do not type in it. Close {name} and run again."
            )
        self.current.add(path)
        return path

    def sweep(self) -> None:
        """Delete what only an earlier run wrote. If it has been changed, say so instead."""
        found = {path for pattern in OCCASIONAL for path in self.path.glob(pattern)}
        deleted = []
        for path in sorted(found - self.current):
            name = path.relative_to(self.path).as_posix()
            with suppress(PermissionError):
                if _checksum(path) in self.ours:
                    path.unlink()
                    deleted.append(name)
            if path.exists() and ".edited-" not in name:
                self.notes.append(f"{name} is not from this run, and may be out of date.")
        if deleted:
            self.notes.append(f"Deleted, as out of date: {', '.join(deleted)}.")


def _beside(path: Path, label: str) -> Path:
    names = (path.with_stem(f"{path.stem}.{label}-{k}") for k in itertools.count(1))
    return next(name for name in names if not name.exists())


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
