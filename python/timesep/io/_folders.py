"""The files in a folder."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]


def files_in(folder: Path, suffixes: Collection[str], *, unless_beside: str | None = None) -> Iterator[Path]:
    """The files at any depth that end in one of `suffixes`, with 2.wav before 10.wav.

    Hidden files, a spreadsheet's lock files, and folders that hold a file named `unless_beside` are passed over.
    """
    yield from _walk(folder, suffixes, unless_beside, ())


def _walk(folder: Path, suffixes: Collection[str], marker: str | None, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above or (above and marker and (folder / marker).exists()):
        return
    if above and not os.access(folder, os.R_OK | os.X_OK):
        yield folder  # Whoever opens it will say what is wrong.
        return
    for name in sorted(os.listdir(folder), key=_natural):
        path = folder / name
        if name.startswith((".", "~$", "$RECYCLE", "System Volume Information", "lost+found", "__MACOSX")):
            continue
        if path.is_dir():
            yield from _walk(path, suffixes, marker, (*above, real))
        elif path.suffix.lower() in suffixes and (path.is_file() or not path.exists()):
            yield path


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(16), name) + name
