"""From a user's files, of whatever kind, to their separation."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from timesep._control import Progress, stage
from timesep._kinds import kinds_of
from timesep.io import Events
from timesep.io._folders import PathLike, as_paths, files_in
from timesep.io._options import Reading
from timesep.io._read import TABLES, read_files
from timesep.io.audio import SUFFIXES

if TYPE_CHECKING:
    from timesep.timing import Separation

_READING = frozenset(field.name for field in fields(Reading))
_SEPARATING = frozenset({"n_sources", "kinds", "model", "search"})
RECORDING_OPTIONS = frozenset({"n_sources", "zone"})
INPUTS = TABLES | SUFFIXES
"""The endings of the files that can be separated."""


def separate_files(
    paths: PathLike | Sequence[PathLike],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> tuple["Separation", Events]:
    """Separate a file of events, PAMGuard's click files, or the recordings of one recorder as one time line.

    `options` are those of `read_events`, and `n_sources`, `kinds`, `model` and `search` of `separate`; `kinds` may
    name a feature by its column. Returns the result and the events that it labels, in the order in which the
    functions of `timesep.report` take them.
    """
    options = checked_options(options)
    given = as_paths(paths)
    kinds = {path.suffix.lower() in SUFFIXES for path in input_files(given)}
    if len(kinds) != 1:
        what = "both recordings and other files" if kinds else "no recordings and no .pgdf files"
        raise ValueError(f"there are {what} in {', '.join(map(str, given[:3]))}; name the files, or use timesep batch")
    if kinds.pop():
        return _separate_recording(given, options, threads, progress)
    events = read_files(given, reading_of(options), threads, stage(progress, 0, 0.1))
    return separate_events(events, options, threads, stage(progress, 0.1, 1)), events


def separate_events(
    events: Events, options: dict[str, Any], threads: int | None, progress: Progress | None
) -> "Separation":
    from timesep.timing import separate

    own = {name: value for name, value in options.items() if name in _SEPARATING}
    own["kinds"] = _by_feature(own.get("kinds", {}), events)
    return separate(events.times, features=events.features, **own, threads=threads, progress=progress)


def _by_feature(kinds: Mapping[str, str], events: Events) -> dict[str, str]:
    """`kinds`, under the names that the reader gave to the features of those columns."""
    features = {events.columns.get(name, name): name for name in events.features}
    stated = {}
    for name, kind in kinds.items():
        column = name if name in events.features or events.table is None else events.table.named(name)
        if (feature := features.get(column, column)) in events.features:
            stated[feature] = kind
        elif len(events):
            raise ValueError(f"column {column!r} has a kind, but is not among the features; name it in --features")
    return stated


def reading_of(options: dict[str, Any]) -> Reading:
    return Reading(**{name: value for name, value in options.items() if name in _READING})


def input_files(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with each folder replaced by the recordings and click files in it."""
    return list(files_in(paths, {*SUFFIXES, ".pgdf"}))


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, in a fixed order."""
    if unknown := options.keys() - _READING - _SEPARATING:
        raise ValueError(f"{sorted(unknown)} are no options; there are {sorted(_READING | _SEPARATING)}")
    reading_of(options)
    given = {name: value for name, value in sorted(options.items()) if value is not None}
    if kinds := dict(sorted(given.pop("kinds", {}).items())):
        kinds_of(list(kinds), kinds)
        given["kinds"] = kinds
    return given | ({"features": list(given["features"])} if "features" in given else {})


def _separate_recording(
    paths: list[Path], options: dict[str, Any], threads: int | None, progress: Progress | None
) -> tuple["Separation", Events]:
    from timesep.clicks import separate_clicks
    from timesep.io import read_timeline

    if idle := sorted(options.keys() - RECORDING_OPTIONS):
        warnings.warn(f"these options are for tables, and do nothing to a recording: {', '.join(idle)}", stacklevel=3)
    timeline = read_timeline(paths, zone=options.get("zone"))
    result = separate_clicks(timeline, n_sources=options.get("n_sources"), threads=threads, progress=progress)
    times = np.asarray(result.times, np.float64)
    return result, Events(times, result.features, timeline.origin, effort=timeline.effort, recording=timeline)
