"""The files in a folder."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]
_SYSTEMS = re.compile(r"(?i)\.|~\$|\$RECYCLE|System Volume Information|lost\+found|__MACOSX|(eh)?thumbs\.db$")


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def files_in(paths: Iterable[Path], suffixes: Collection[str]) -> Iterator[Path]:
    """`paths`, with each folder replaced by its files, at any depth, that end in one of `suffixes`."""
    for path in paths:
        yield from (file for file, why in entries(path, suffixes) if not why) if path.is_dir() else [path]


def entries(
    folder: Path, suffixes: Collection[str], marker: str | None = None, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str | None]]:
    """All that `folder` holds, with 2.wav before 10.wav, and why it is no input. A `marker` file shows results."""
    above = (*above, folder.resolve())
    for name in sorted(os.listdir(folder), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(16), name) + name):
        if _SYSTEMS.match((path := folder / name).name):
            yield path, "it is hidden, or the system's own"
        elif not path.is_dir():
            known = path.suffix.lower() in suffixes and (path.is_file() or not path.exists())
            yield path, None if known else "its ending is not that of a table or a recording"
        elif not os.access(path, os.R_OK | os.X_OK):
            yield path, None  # Whoever opens it will say what is wrong.
        elif path.resolve() in above:
            yield path, "it links to a folder above it"
        elif marker and (path / marker).exists():
            yield path, "it holds the results of a batch"
        else:
            yield from entries(path, suffixes, marker, above)
