"""Small real data sets. SOURCES.md, beside them, gives each one's columns, source and licence."""

from pathlib import Path

import pandas as pd

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The names that `load` takes."""
    return sorted(path.stem for path in _FOLDER.glob("*.csv"))


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set."""
    if name not in names():
        raise ValueError(f"No data set is named {name!r}. There are: {', '.join(names())}.")
    return pd.read_csv(_FOLDER / f"{name}.csv")
