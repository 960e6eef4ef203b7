"""Write into the output folder without ever losing what a person typed there."""

import hashlib
import itertools
from pathlib import Path


class OutputFolder:
    """Logs a checksum of all it writes. A file that no longer matches is moved aside."""

    def __init__(self, path: Path) -> None:
        (path / "feedback").mkdir(parents=True, exist_ok=True)
        self.path = path
        self.log = path / ".checksums"
        self.log.touch()
        self.ours = set(self.log.read_text().split())
        self.moved: list[Path] = []

    def write(self, name: str, text: str) -> Path:
        path, content = self.path / name, text.encode(errors="replace")
        if path.exists() and _checksum(path.read_bytes()) not in {*self.ours, _checksum(content)}:
            names = (path.with_stem(f"{path.stem}.edited-{k}") for k in itertools.count(1))
            self.moved.append(path.rename(next(name for name in names if not name.exists())))
        if _checksum(content) not in self.ours:
            with self.log.open("a") as log:
                print(_checksum(content), file=log)
        return self.replace(name, text)

    def replace(self, name: str, text: str) -> Path:
        """Swap the whole file at once, so that an interruption leaves the old one."""
        draft = self.path / ".draft"
        draft.write_bytes(text.encode(errors="replace"))
        return draft.replace(self.path / name)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
