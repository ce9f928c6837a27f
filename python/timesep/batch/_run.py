"""A whole archive: each file's result, and one summary."""

import csv
import json
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from timesep import __version__
from timesep._control import Progress, whole_number
from timesep.batch._separate import checked_options
from timesep.batch._task import Record, Task
from timesep.io import Outputs
from timesep.io._folders import PathLike, files_in
from timesep.io._pgdf import holds_clicks
from timesep.io._read import TABLES
from timesep.io._whole import PARTIAL
from timesep.io._write import inert
from timesep.io.audio import SUFFIXES
from timesep.report._summary import FORMAT

_MARKER = "timesep-batch.json"
"""Holds the version and settings, and shows that a folder holds results rather than input."""
_SUMMARY = ("file", "status", "events", "sources", "trains", "origin_utc", "effort", "model", "features", "notes")
_NAMED = 1000
"""The most failures and different warnings that are kept in memory. The summary has all."""


@dataclass(slots=True)
class Outcome:
    """What a run came to. Files that failed count in none of the sums."""

    done: int = 0
    skipped: int = 0
    """Files that an earlier run had done."""
    failed: int = 0
    events: int = 0
    effort: float = 0.0
    """Seconds recorded, in the files that say."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of the first thousand failed."""


def run(
    folder: PathLike,
    out: PathLike,
    *,
    bin_width: float = 60.0,
    pattern: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Outcome:
    """Separate each table and recording in `folder`, at any depth. A rerun does only what is missing or has changed.

    Parameters
    ----------
    folder, out : path
        `out` gets each file's labelled table, and `summary.csv`, `trains.csv` and `counts.csv` for all.
    bin_width : float
        Seconds in each bin of `counts.csv`.
    pattern : str, optional
        Take only the files whose paths end like this, such as "*.wav".
    jobs : int, optional
        The number of local processes. One for each core if left out.
    scheduler : str, optional
        The address of a Dask scheduler to use instead. Its workers must see both folders under the same paths.
    progress : callable, optional
    **options
        Those of `separate_files`.
    """
    from timesep.batch._pools import Cluster, Processes, records

    options, folder, out = checked_options(options), Path(folder).resolve(), Path(out).resolve()
    if not 0 < bin_width < math.inf:
        raise ValueError(f"bin_width is {bin_width}; give a positive number of seconds")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = cores if jobs is None else whole_number(jobs, "jobs", 1, 4096)
    total = sum(1 for _ in _inputs(folder, pattern))
    if not total:
        raise ValueError(f"there are no tables or recordings{f' like {pattern}' * bool(pattern)} in {folder}")
    _claim(out, folder)
    threads = 1 if scheduler else max(cores // total, 1)
    tasks = (Task(folder, name, out, options, float(bin_width), threads) for name in _inputs(folder, pattern))
    outcome, warned = Outcome(), set[str]()
    with TemporaryFile("w+", dir=out) as spool:
        with closing(Cluster(scheduler) if scheduler else Processes(min(cores, total))) as pool:
            for count, (_, record, skipped) in enumerate(records(tasks, pool), 1):
                spool.write(json.dumps(record) + "\n")
                _add(outcome, record, skipped, warned)
                if progress:
                    progress(count / total)
        about = {
            "format": FORMAT,
            "timesep": __version__,
            "options": options,
            "bin_width": bin_width,
            "pattern": pattern,
        }
        _write_summary(out, spool, about)
    for parent, _folders, names in os.walk(out):
        for name in (name for name in names if name.startswith(PARTIAL)):
            Path(parent, name).unlink(missing_ok=True)
    return outcome


def _inputs(folder: Path, pattern: str | None) -> Iterator[str]:
    for path in files_in(folder, TABLES | SUFFIXES, unless_beside=_MARKER):
        if pattern is None:
            wanted = not path.stem.lower().startswith(("readme", "licen"))
        else:
            wanted = Path(str(path).lower()).match(pattern.lower()) or path.is_dir()
        if wanted and (path.suffix.lower() != ".pgdf" or holds_clicks(path)):
            yield path.relative_to(folder).as_posix()


def _claim(out: Path, folder: Path) -> None:
    """Make sure that nothing in `out` but our own results can be written over."""
    if folder.is_relative_to(out) and (folder == out or folder.relative_to(out).parts[0] in ("labelled", "records")):
        raise ValueError(f"{out} holds the input; give the results a folder of their own")
    if (out / _MARKER).exists():
        return
    if out.is_relative_to(folder) and out.is_dir() and next(files_in(out, TABLES | SUFFIXES), None):
        raise ValueError(f"{out} holds part of the input; give the results a folder of their own")
    for name in ("summary.csv", "trains.csv", "counts.csv", "labelled", "records"):
        if (out / name).exists():
            raise ValueError(f"{out / name} is not from an earlier batch; move it, or choose another folder")
    out.mkdir(parents=True, exist_ok=True)
    with Outputs() as outputs:
        outputs.add(out / _MARKER).write_text(json.dumps({"format": FORMAT, "timesep": __version__}))


def _add(outcome: Outcome, record: Record, skipped: bool, warned: set[str]) -> None:
    if "error" in record:
        outcome.failed += 1
        if outcome.failed <= _NAMED:
            outcome.reasons[record["file"]] = record["error"]
        return
    outcome.skipped += skipped
    outcome.done += not skipped
    outcome.events += record["events"]
    outcome.effort += record["effort"] or 0
    for note in record["warnings"]:
        if not skipped and note not in warned and len(warned) < _NAMED:
            warned.add(note)
            warnings.warn(note if note.startswith(record["file"]) else f"{record['file']}: {note}", stacklevel=3)


def _write_summary(out: Path, spool: IO[str], about: dict[str, Any]) -> None:
    """Files differ in their columns, so a first pass over the records finds them all."""

    def stored() -> Iterator[Record]:
        spool.seek(0)
        return map(json.loads, spool)

    headers: dict[str, dict[str, None]] = {"trains": {}, "counts": {}}
    for record in stored():
        for name, columns in record.get("tables", {}).items():
            headers[name] |= dict.fromkeys(columns)
    with Outputs() as outputs:
        for name in ("trains", "counts", "summary"):
            with outputs.add(out / f"{name}.csv").open(
                "w", encoding="utf-8", errors="backslashreplace", newline=""
            ) as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(inert(["file", *headers[name]]) if name in headers else _SUMMARY)
                for record in stored():
                    writer.writerows(
                        _table_rows(record, name, headers[name]) if name in headers else [_summary_row(record)]
                    )
        outputs.add(out / _MARKER).write_text(json.dumps(about, indent=2) + "\n")


def _table_rows(record: Record, table: str, header: dict[str, None]) -> Iterator[tuple[Any, ...]]:
    columns = record.get("tables", {}).get(table, {})
    count = len(columns.get("start", ()))
    return zip(inert([record["file"]]) * count, *(columns.get(name, [""] * count) for name in header), strict=True)


def _summary_row(record: Record) -> list[str]:
    cells = record | {
        "status": "failed" if "error" in record else "done",
        "features": ", ".join(record.get("features", ())),
        "notes": record.get("error") or " | ".join(record["warnings"]),
    }
    return inert(["" if cells.get(name) is None else str(cells[name]) for name in _SUMMARY])
