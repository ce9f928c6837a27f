"""The report: one HTML file that needs no network. Its script draws the events in view, thinned if they are many."""

import base64
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._extras import require
from timesep.io import Events
from timesep.io._folders import PathLike
from timesep.io._whole import whole_file
from timesep.report._summary import plural, provenance, summary
from timesep.report._tables import counts, doubtful, events_of, extent, trains

if TYPE_CHECKING:
    from timesep.timing import Separation

_ROWS = 5000
"""The most rows that a table on the page holds."""
_BINS, _MAP_ROWS = 300, 240
_WIDTHS = (5, 10, 30, 60, 300, 600, 1800, 3600, 6 * 3600, 86400)


def write_html(
    path: PathLike,
    result: "Separation",
    events: Events | None = None,
    *,
    title: str = "timesep",
    options: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> None:
    """Write a report: the count, intervals and features against time, the rhythm map, the trains and the doubts.

    Parameters
    ----------
    path : path
    result : Separation
    events : Events, optional
        What was separated. It adds the dates, the recorded effort and the names of the columns.
    title : str
    options : mapping, optional
        Settings to record, besides those that `result` holds.
    threads : int, optional
        The most threads to use for the rhythm map.
    """
    require("plotly")
    from plotly.offline import get_plotlyjs

    from timesep.plot import _style
    from timesep.plot._separation import telling_features, train_intervals

    events = events_of(result, events)
    order = np.argsort(events.times, kind="stable")
    values = {f"interval ({events.unit})": train_intervals(result)}
    values |= {name: result.features[name] for name in telling_features(result)}
    lines, every_train = summary(result, events), trains(result, events)
    data = {
        "title": title,
        "count": plural(result.n_sources, "source"),
        "lines": lines[:2],
        "sources": lines[2:],
        "about": json.dumps(provenance(result, events, options or {}), indent=2),
        "origin": None if events.origin is None else float(events.origin.astype("M8[us]").astype(np.int64) / 1000),
        "unit": events.unit,
        "extent": extent(events) or (0, 1),
        "colours": _style.COLOURS,
        "grey": _style.UNASSIGNED,
        "nSources": int(result.n_sources),
        "times": _packed(events.times[order], "<f8"),
        "source": _packed(np.where(result.echo_of >= 0, -2, result.labels)[order], "<i4"),
        "train": _packed(result.train_labels[order], "<i4"),
        "confidence": _packed(np.rint(100 * result.confidence[order]), "u1"),
        "panels": [{"name": name, "values": _packed(np.asarray(own)[order], "<f4")} for name, own in values.items()],
        "counts": _table(counts(result, events, _bin_width(result, events))),
        "map": _rhythm_map(events, threads),
        "trains": _table(every_train.nlargest(_ROWS, "events").sort_index(), len(every_train)),
        "doubts": _table(doubtful(result, events)),
    }
    parts = {name: (files(__package__) / f"page.{name}").read_text("utf-8") for name in ("html", "js", "css")}
    # Inside a script element, only "<" can end the text.
    parts |= {"data": json.dumps(data, allow_nan=False).replace("<", r"\u003c"), "plotly": get_plotlyjs()}
    with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(
            parts[text] if place % 2 else text for place, text in enumerate(re.split(r"\{\{(\w+)\}\}", parts["html"]))
        )


def _packed(values: NDArray[Any], kind: str) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype(kind).tobytes()).decode()


def _table(frame: pd.DataFrame, total: int | None = None) -> dict[str, Any]:
    shown = frame.head(_ROWS).astype(object)
    return {"columns": shown.where(shown.notna(), None).to_dict("list"), "total": total or len(frame)}


def _bin_width(result: "Separation", events: Events) -> float:
    """A round width that gives no more bins than can be seen, each with several intervals."""
    first, last = extent(events) or (0, 1)
    intervals = [source.mean for source in result.sources if source.mean > 0]
    least = max((last - first) / _BINS, 5 * float(np.median(intervals)) if intervals else (last - first) / 30) or 1
    if events.unit == "s" and 2 < least <= _WIDTHS[-1]:
        return next(width for width in _WIDTHS if width >= least)
    return float(
        next(width for width in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10, 20]) if width >= least)
    )


def _rhythm_map(events: Events, threads: int | None) -> dict[str, Any] | None:
    """The share of each cell's intervals that keep its rhythm, in percent; 0 where chance would explain it."""
    from timesep.rhythm import pri_map

    found = pri_map(events.times, threads=threads)
    if not found.values.size:
        return None
    share = np.where(found.strength > found.floor(), found.strength / np.maximum(found.periods, 1), 0).clip(0, 1)
    rows = np.arange(0, len(share), -(-len(share) // _MAP_ROWS))
    return {
        "times": found.times.tolist(),
        "intervals": (np.add.reduceat(found.intervals, rows) / np.diff(rows, append=len(share))).tolist(),
        "values": _packed(np.rint(100 * np.maximum.reduceat(share, rows)), "u1"),
    }
