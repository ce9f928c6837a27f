"""A whole archive: each file's result, and one summary."""

import json
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from timesep import __version__
from timesep._control import Progress, whole_number
from timesep._extras import require
from timesep.batch import _results
from timesep.batch._corrections import find_corrections
from timesep.batch._season import prepare_drawing
from timesep.batch._separate import FILE_OPTIONS, INPUTS, checked_options
from timesep.batch._task import Record, Task
from timesep.io._folders import PathLike, entries
from timesep.io._whole import PARTIAL, check_replaceable
from timesep.report._summary import FORMAT
from timesep.season._tables import GAP

_NAMED = 1000
"""The most failures, left-out files and different warnings that are kept in memory. The tables have all."""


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
    left_out: int = 0
    """Files that hold no events, or do not fit the pattern."""
    left_out_reasons: dict[str, str] = field(default_factory=dict)
    """Why each of the first thousand was left out."""
    corrected: int = 0
    """Files with pinned events."""


def run(
    folder: PathLike,
    out: PathLike,
    *,
    bin_width: float = 60.0,
    gap: float = GAP,
    reports: bool | None = None,
    corrections: PathLike | None = None,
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
        `out` gets each file's labelled table; the summary, sources, trains, counts, encounters and presence of all;
        and the season as day against hour. `left-out.csv` lists the other files, each with its reason.
    bin_width : float
        Seconds in each bin of `counts.csv`.
    gap : float
        Seconds of silence that end an encounter.
    reports : bool, optional
        Whether each file gets a report. If left out, the dated files do.
    corrections : path, optional
        A file of corrections that a report saved, or a folder of them. Those in `out` and `folder` are used anyway.
    pattern : str, optional
        Take only the files whose paths end like this, such as "*.wav". Earlier results of the others stay.
    jobs : int, optional
        The number of local processes. One for each core if left out.
    scheduler : str, optional
        The address of a Dask scheduler to use instead. Its workers must see both folders under the same paths.
    progress : callable, optional
    **options
        Those of `separate_files`.
    """
    from timesep.batch._pools import Cluster, Processes, local_workers, records

    options, folder, out = checked_options(options), Path(folder).resolve(), Path(out).resolve()
    for name, seconds in (("bin_width", bin_width), ("gap", gap)):
        if not 0 < seconds < math.inf:
            raise ValueError(f"{name} is {seconds}; give a positive number of seconds")
    options |= {name: str(Path(options[name]).resolve(strict=True)) for name in FILE_OPTIONS if name in options}
    if reports:
        require("plotly")
    reports = reports if find_spec("plotly") else False
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = cores if jobs is None else whole_number(jobs, "jobs", 1, 4096)
    total = sum(not why for _, why in _inputs(folder, pattern, options))
    if not total:
        raise ValueError(f"there are no tables or recordings{f' like {pattern}' * bool(pattern)} in {folder}")
    corrected = find_corrections(folder, out, Path(corrections).resolve(strict=True) if corrections else None)
    _results.claim(out, folder)
    for name in _results.OUTPUTS:
        check_replaceable(out / name)
    workers = local_workers(min(cores, total))

    def task_of(name: str, why: str | None) -> Task:
        own = options | ({"corrections": str(corrected[name])} if name in corrected else {})
        # A rerun with corrections has only those files to do.
        threads = 1 if scheduler else cores // (min(workers, len(corrected)) if name in corrected else workers)
        return Task(folder, name, out, own, float(bin_width), threads, why, float(gap), reports)

    def tasks() -> Iterator[Task]:
        yield from starmap(task_of, _inputs(folder, pattern, options))
        prepare_drawing(out)  # While the workers finish.

    outcome, warned, count = Outcome(), set[str](), 0
    with TemporaryFile("w+", dir=out) as spool:

        def add(record: Record, skipped: bool) -> None:
            spool.write(json.dumps(record) + "\n")
            _add(outcome, record, skipped, warned)

        def spooled() -> Iterator[Record]:
            spool.seek(0)
            return map(json.loads, spool)

        with closing(Cluster(scheduler) if scheduler else Processes(workers)) as pool:
            for task, record, skipped in records(tasks(), pool):
                add(record, skipped)
                if progress and not task.left_out:
                    progress((count := count + 1) / total)
        for name in (name for name in _results.recorded(out) if not os.path.lexists(folder / name)):
            add({"file": name, "left_out": "it is gone from the folder; its result is still in labelled/"}, True)
        if outcome.done or outcome.skipped or not any("kept" in record for record in spooled()):
            about = {"format": FORMAT, "timesep": __version__, "folder": str(folder), "options": options}
            _results.write_summary(out, spooled, about | {"bin_width": bin_width, "gap": gap, "pattern": pattern})
    for parent, _folders, names in os.walk(out):
        for name in (name for name in names if name.startswith(PARTIAL)):
            Path(parent, name).unlink(missing_ok=True)
    return outcome


def _inputs(folder: Path, pattern: str | None, options: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """The name of everything in `folder`, and why it is left out, if it is."""
    for path, why in entries(folder, INPUTS, _results.MARKER):
        if not why and pattern and not (Path(str(path).lower()).match(pattern.lower()) or path.is_dir()):
            why = f"it is not like {pattern}"
        why = next((f"it was given as --{name}" for name in FILE_OPTIONS if options.get(name) == str(path)), why)
        yield path.relative_to(folder).as_posix(), why


def _add(outcome: Outcome, record: Record, skipped: bool, warned: set[str]) -> None:
    if "left_out" in record:
        outcome.left_out += 1
        if outcome.left_out <= _NAMED:
            outcome.left_out_reasons[record["file"]] = record["left_out"]
    elif "error" in record:
        outcome.failed += 1
        if outcome.failed <= _NAMED:
            outcome.reasons[record["file"]] = record["error"]
    else:
        outcome.skipped += skipped
        outcome.done += not skipped
        outcome.corrected += bool(record.get("pinned"))
        outcome.events += record["events"]
        outcome.effort += record["effort"] or 0
        for note in record["warnings"]:
            if not skipped and note not in warned and len(warned) < _NAMED:
                warned.add(note)
                warnings.warn(note if note.startswith(record["file"]) else f"{record['file']}: {note}", stacklevel=4)
