"""From a user's files, of whatever kind, to their separation."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from timesep import season
from timesep._control import Progress, stage
from timesep._kinds import kinds_of
from timesep.batch._pins import naming_rows, read_pins
from timesep.batch._side_files import read_unless_side_file
from timesep.io import Events
from timesep.io._events import NoEvents
from timesep.io._folders import PathLike, as_paths, files_in
from timesep.io._options import Reading
from timesep.io._read import TABLES, read_files
from timesep.io.audio import SUFFIXES

if TYPE_CHECKING:
    from timesep.timing import Separation

_READING = frozenset(field.name for field in fields(Reading))
_SEPARATING = frozenset({"n_sources", "kinds", "model", "search", "intervals", "species"})
_EFFORT = frozenset({"duration", "effort"})
_OPTIONS = _READING | _SEPARATING | _EFFORT | {"fixed", "corrections", "parameters"}
RECORDING_OPTIONS = frozenset({"n_sources", "zone", "effort", "intervals", "species", "corrections"})
FILE_OPTIONS = ("effort", "corrections", "parameters")
"""Those whose value is the path of a further input."""
INPUTS = TABLES | SUFFIXES
"""The endings of the files that can be separated."""


def separate_files(
    paths: PathLike | Sequence[PathLike],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> tuple["Separation", Events]:
    """Separate the tables, the PAMGuard click files or the recordings of one recorder, as one time line.

    `options` are those of `read_events`; `duration` and `effort` of `season.with_effort`; and `n_sources`, `kinds`,
    `intervals`, `species`, `model` and `search` of `separate`. `kinds` may name a feature by its column. `fixed` is a
    column of pins, `corrections` the file that a report saved, and `parameters` a saved fit. Returns the result and
    the events that it labels, in the order in which the functions of `timesep.report` and `timesep.season` take them.
    """
    options = checked_options(options)
    given = as_paths(paths)
    kinds = set(map(kind_of, input_files(given, options)))
    if len(kinds) != 1:
        what = " and ".join(sorted(kinds)) if kinds else "no tables, recordings or .pgdf files"
        raise ValueError(f"there are {what} in {', '.join(map(str, given[:3]))}; name the files, or use timesep batch")
    if kinds == {"recordings"}:
        return _separate_recording(given, options, threads, progress)
    events = read_inputs(given, options, threads, stage(progress, 0, 0.1))
    return separate_events(events, options, threads, stage(progress, 0.1, 1)), events


def read_inputs(paths: list[Path], options: dict[str, Any], threads: int | None, progress: Progress | None) -> Events:
    """The events in tables or in .pgdf files, on one clock and with their effort."""
    files = input_files(paths, options)
    if files == paths[:1] or ".pgdf files" in map(kind_of, files):
        return add_effort(read_files(paths, reading_of(options), threads, progress), paths[0], options)
    return season.join(dict(_read_tables(files, paths, options, threads)))


def kind_of(path: Path) -> str:
    return (
        "recordings"
        if path.suffix.lower() in SUFFIXES
        else ".pgdf files"
        if path.suffix.lower() == ".pgdf"
        else "tables"
    )


def _read_tables(
    files: list[Path], named: list[Path], options: dict[str, Any], threads: int | None
) -> Iterator[tuple[Path, Events]]:
    """Notes and logs that were found in a folder, and not `named`, are passed over."""
    for path in files:
        try:
            events = (
                read_files([path], reading_of(options), threads)
                if path in named
                else read_unless_side_file(path, reading_of(options), threads)
            )
        except NoEvents as error:
            warnings.warn(f"{path} was left out: {str(error).removeprefix(f'{path}: ')}", stacklevel=3)
        else:
            yield path, add_effort(events, path, options)


def add_effort(events: Events, path: Path, options: dict[str, Any], *, shared: bool = False) -> Events:
    own = {name: value for name, value in options.items() if name in _EFFORT | _READING}
    return season.with_effort(events, path, shared=shared, **own)


def separate_events(
    events: Events, options: dict[str, Any], threads: int | None, progress: Progress | None
) -> "Separation":
    from timesep.timing import Parameters, separate

    own = {name: value for name, value in options.items() if name in _SEPARATING}
    own["kinds"] = _by_feature(own.get("kinds", {}), events)
    own["fixed"] = read_pins(events, options)
    own["parameters"] = Parameters.load(options["parameters"]) if "parameters" in options else None
    if "species" in options and events.unit != "s":
        raise ValueError("a species's intervals are in seconds, and these times may not be; give --unit or --rate")
    with naming_rows(events):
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


def input_files(paths: Sequence[Path], options: dict[str, Any]) -> list[Path]:
    """`paths`, with each folder replaced by the recordings and click files in it, or failing those by its tables."""
    further = {path.resolve() for path in option_files(options)}
    found = (list(files_in([path], {*SUFFIXES, ".pgdf"})) or files_in([path], TABLES) for path in paths)
    return list(dict.fromkeys(file for files in found for file in files if file.resolve() not in further))


def option_files(options: dict[str, Any]) -> list[Path]:
    return [Path(options[name]) for name in FILE_OPTIONS if name in options]


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, in a fixed order, and as JSON would give them back."""
    if unknown := options.keys() - _OPTIONS:
        raise ValueError(f"{sorted(unknown)} are no options; there are {sorted(_OPTIONS)}")
    reading_of(options)
    given = {name: value for name, value in sorted(options.items()) if value is not None}
    if kinds := dict(sorted(given.pop("kinds", {}).items())):
        kinds_of(list(kinds), kinds)
        given["kinds"] = kinds
    if given.keys() & {"intervals", "species"}:
        from timesep.timing._told import as_intervals

        as_intervals(given.get("intervals"), given.get("species"))
    plain: dict[str, Callable[[Any], Any]] = {"features": list, "start": str, "duration": float}
    plain |= dict.fromkeys(FILE_OPTIONS, os.fspath) | {"intervals": lambda ends: list(map(float, ends))}
    return given | {name: as_plain(given[name]) for name, as_plain in plain.items() if name in given}


def _separate_recording(
    paths: list[Path], options: dict[str, Any], threads: int | None, progress: Progress | None
) -> tuple["Separation", Events]:
    from timesep.clicks import separate_clicks
    from timesep.io import read_timeline

    if idle := sorted(options.keys() - RECORDING_OPTIONS):
        warnings.warn(f"these options are for tables, and do nothing to a recording: {', '.join(idle)}", stacklevel=3)
    timeline = read_timeline(paths, zone=options.get("zone"))
    own = {name: value for name, value in options.items() if name in ("n_sources", "intervals", "species")}
    result: Separation = separate_clicks(timeline, **own, threads=threads, progress=progress)
    times = np.asarray(result.times, np.float64)
    events = Events(times, result.features, timeline.origin, effort=timeline.effort, recording=timeline)
    if (pins := read_pins(events, options)) is not None:
        result = _corrected(result, events, pins, own, threads)
    return result, add_effort(events, paths[0], options)


def _corrected(
    heard: "Separation", events: Events, pins: NDArray[np.float64], told: dict[str, Any], threads: int | None
) -> "Separation":
    """A recording's clicks, labelled again by its own fit. Those that had no animal get one only by a pin."""
    from timesep.clicks._result import ClickSeparation
    from timesep.timing import separate

    fit, fixed = heard.parameters, np.where(np.isnan(pins) & (heard.labels < 0), -1, pins)
    with naming_rows(events):
        features = {name: heard.features[name] for name in fit.names}
        result = separate(heard.times, features=features, parameters=fit, fixed=fixed, **told, threads=threads)
    echo_of = np.where((result.labels < 0) & (result.echo_of < 0), heard.echo_of, result.echo_of)
    result = replace(
        result, features=heard.features, echo_of=echo_of, fixed=pins, settings=heard.settings | result.settings
    )
    assert isinstance(heard, ClickSeparation)
    return heard._relabelled(result)
