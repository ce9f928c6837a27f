"""Results that someone has edited are kept beside their successors."""

import hashlib
import shutil
import warnings
from itertools import count
from pathlib import Path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def keep_if_edited(table: Path, successor: str, written: str | None, record: Path) -> None:
    """Copy `table` to a free name, and warn, unless it is as it was written or as its successor will be.

    `successor` and `written` are digests. A `record` may hold none; then a table that is newer counts as edited.
    """
    if not table.is_file() or digest(table) in (successor, written):
        return
    if written is None and record.exists() and table.stat().st_mtime_ns <= record.stat().st_mtime_ns:
        return
    names = (table.with_name(f"{table.stem}.edited-{number}{table.suffix}") for number in count(1))
    copy = shutil.copy2(table, next(name for name in names if not name.exists()))
    warnings.warn(f"{table.name} had been edited, so it was kept as {Path(copy).name}", stacklevel=2)
