"""The dated files of an archive as one time line for each recorder: its encounters, its presence and their picture."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from timesep import __version__
from timesep._spans import merge_spans
from timesep.batch._task import Record
from timesep.io import write_table
from timesep.io._restarts import OVERLAP
from timesep.io._starts import table_start
from timesep.report._summary import plural
from timesep.season._page import Panel, season_page
from timesep.season._presence import Heard, presence_of

SEASON = ("encounters.csv", "presence.csv", "daily-presence.csv", "season.html", "season.png")
_ENCOUNTER = ("recorder", "file", "files", "start", "end", "start_utc", "end_utc", "events")
_COUNTS = ("minimum", "best", "maximum")
_MOST_PANELS = 6


class _File(NamedTuple):
    name: str
    heard: Heard
    encounters: list[dict[str, Any]]


def write_season(out: Path, records: Iterable[Record], about: dict[str, Any], add: Callable[[str], Path]) -> None:
    """Write those of `SEASON` that can be made, each to the draft that `add` gives for its name."""
    dated: list[_File] = []
    undated: list[_File] = []
    for record in records:
        own = record["season"]
        heard = Heard(np.reshape(own["effort"], (-1, 2)), np.reshape(own["positive"], (-1, 2)), own["assumed"])
        (dated if record["origin_utc"] else undated).append(_File(record["file"], heard, own["encounters"]))
    recorders = _by_recorder(dated)
    rows = [row | {"recorder": name} for name, files in recorders.items() for row in _encounters(files, about["gap"])]
    rows += _own_encounters(undated)
    write_table(pd.DataFrame(rows, columns=[*_ENCOUNTER, *_COUNTS]), add("encounters.csv"))

    heard_by = {name: [file.heard for file in files] for name, files in recorders.items()} or {"": []}
    hours = {name: presence_of(parts, "hour", dated=True) for name, parts in heard_by.items()}
    days = {name: presence_of(parts, "day", dated=True) for name, parts in heard_by.items()}
    for name, tables in (("presence.csv", hours), ("daily-presence.csv", days)):
        write_table(pd.concat(tables, names=["recorder"]).reset_index(0), add(name))
    if not (hours := {name: table for name, table in hours.items() if len(table)}):
        return

    if left := [file.name for file in undated if len(file.heard.effort)]:
        warnings.warn(f"{plural(len(left), 'file')} without dates, such as {left[0]}, are in no presence", stacklevel=4)
    if assumed := sum(file.heard.assumed for file in dated):
        warnings.warn(
            f"no effort is stated for {plural(assumed, 'table')}, so each counts from its first event to its last; "
            "give --duration, such as 24h, or --effort",
            stacklevel=4,
        )
    panels = [Panel(name, table, {file.name: file.heard for file in recorders[name]}) for name, table in hours.items()]
    title = Path(about["folder"]).name
    add("season.html").write_text(season_page(title, panels, lambda name: _link(out, name)), "utf-8", "replace")
    if find_spec("matplotlib"):
        _draw(title, hours, add("season.png"))
    if missing := [
        extra for extra, library in (("plot", "matplotlib"), ("report", "plotly")) if not find_spec(library)
    ]:
        warnings.warn(
            f'for season.png and each day\'s report: pip install "timesep[{",".join(missing)}]"', stacklevel=4
        )


def prepare_drawing(out: Path) -> None:
    """Load matplotlib, which is a third of a rerun's time, if the season has been drawn before."""
    if (out / "season.png").is_file() and find_spec("matplotlib"):
        for module in ("figure", "backends.backend_agg"):
            import_module(f"matplotlib.{module}")


def _link(out: Path, name: str) -> str:
    return f"reports/{name}.html" if (out / "reports" / f"{name}.html").is_file() else f"labelled/{name}.csv"


def _by_recorder(files: list[_File]) -> dict[str, list[_File]]:
    """The coarsest grouping, by folder and by name, in which no two files were recorded at once."""
    paths = [PurePosixPath(file.name) for file in files]
    deepest = max((len(path.parent.parts) for path in paths), default=0)
    for named, depth in product((False, True), range(deepest + 1)):
        groups = defaultdict(list)
        for file, path in zip(files, paths, strict=True):
            groups["/".join([*path.parent.parts[:depth], *([_without_date(path.name)] if named else [])])].append(file)
        if not any(map(_overlap, groups.values())):
            return groups
    warnings.warn("some files cover the same time, and were pooled; give each recorder a folder", stacklevel=5)
    return {"": files}


def _without_date(name: str) -> str:
    start = table_start(name, None)
    return start.recorder if start else PurePosixPath(name).stem


def _overlap(files: list[_File]) -> bool:
    spans = np.concatenate([file.heard.effort for file in files])
    return bool(np.diff(spans).sum() - np.diff(merge_spans(spans)).sum() > OVERLAP * len(files))


def _own_encounters(files: list[_File]) -> list[dict[str, Any]]:
    return [row | {"file": file.name, "files": 1} for file in files for row in file.encounters]


def _encounters(files: list[_File], gap: float) -> list[dict[str, Any]]:
    """Those of one recorder, joined across its files. Sources are not matched, so each count is the highest."""
    joined: list[dict[str, Any]] = []
    for row in sorted(_own_encounters(files), key=lambda row: row["start_utc"]):
        if not joined or _seconds(joined[-1]["end_utc"], row["start_utc"]) > gap:
            joined.append(row)
            continue
        last = joined[-1]
        last |= {name: last[name] + row[name] for name in ("files", "events")}
        last |= {name: max(last[name], row[name]) for name in ("end_utc", *_COUNTS)}
        last["end"] = round(last["start"] + _seconds(last["start_utc"], last["end_utc"]), 6)
    return joined


def _seconds(since: str, until: str) -> float:
    return (datetime.fromisoformat(until) - datetime.fromisoformat(since)).total_seconds()


def _draw(title: str, hours: dict[str, pd.DataFrame], path: Path) -> None:
    from matplotlib.figure import Figure

    from timesep.plot import _style, season
    from timesep.plot._season import day_rows

    shown = dict(list(hours.items())[:_MOST_PANELS])
    height = np.clip(1.8 + 0.17 * max(len(day_rows(table)) for table in shown.values()), 3.5, 11)
    figure = Figure((8 * len(shown), height), _style.DPI)
    for place, (name, table) in enumerate(shown.items()):
        # Margins are set by hand, as a layout engine would double the time of a rerun's drawing.
        ax = figure.add_axes(((place + 0.12) / len(shown), 0.6 / height, 0.66 / len(shown), 1 - 1 / height))
        season(table, ax).set_title(_style.literal(name or title), loc="left")
    more = f"{len(hours) - len(shown)} more recorders are in season.html. " * (len(hours) > len(shown))
    figure.text(0.995, 0.005, f"{more}timesep {__version__}", ha="right", va="bottom", size=7, color="grey")
    figure.savefig(path)
