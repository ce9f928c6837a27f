"""Sources as offline events, in a copy of a PAMGuard database."""

import os
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timesep.io._events import Events
from timesep.io._folders import PathLike, as_paths, files_in
from timesep.io._pgdf import click_numbers
from timesep.io._stores import read_only_uri
from timesep.io._whole import Outputs

FORMAT = 1
"""Of the table that marks a copy as ours."""
_MARK = "timesep_copy"
_EVENT_TYPE = "timesep"
_COLOURS, _LETTERS = 12, 80
"""PAMGuard's colours for events, and the width of its columns of text."""
_COMMON = "UID BIGINT, UTC TIMESTAMP, UTCMilliseconds SMALLINT, ChannelBitmap INTEGER"
_EVENT_COLUMNS = (
    f"{_COMMON}, EventEnd TIMESTAMP, eventType CHAR(12), nClicks INTEGER, colour SMALLINT, comment CHAR(80), "
    "channels INTEGER"
)
_CLICK_COLUMNS = (
    f"{_COMMON}, parentID INTEGER, parentUID BIGINT, LongDataName CHAR(80), BinaryFile CHAR(80), EventId INTEGER, "
    "ClickNo INTEGER, Amplitude DOUBLE, Channels INTEGER"
)
_LOOKUP_COLUMNS = (
    "Topic CHAR(50), DisplayOrder INTEGER, Code CHAR(12), ItemText CHAR(50), isSelectable BIT, FillColour CHAR(20), "
    "BorderColour CHAR(20), Symbol CHAR(2)"
)


def write_pamguard(
    path: PathLike,
    events: Events,
    labels: ArrayLike,
    *,
    database: PathLike,
    binaries: PathLike | Sequence[PathLike],
    comments: Mapping[int, str] | None = None,
) -> None:
    """Write a copy of a PAMGuard database, with each source added as an offline event of the type "timesep".

    The original is only read, and every row of it is in the copy as it was. A command calls
    ``check_pamguard_copy(output, database)`` before its work, counts `database` among the inputs of its `Outputs`,
    and then calls ``write_pamguard(draft, events, result.labels, database=database, binaries=paths)``.

    Parameters
    ----------
    path : path
        The copy. It replaces only an earlier copy that nothing has changed since.
    events : Events
        As `read_events` gave them for `binaries`.
    labels : array_like of int, shape (n_events,)
        The source of each click. Those with -1 go in no event.
    database : path
        The survey's own database.
    binaries : path or sequence of paths
        The .pgdf files, or their folder. They name the detector, and give each click's place in its file.
    comments : mapping of int to str, optional
        Words to follow "source N" in the comment of each event, such as its kind.
    """
    check_pamguard_copy(path, database)
    module, clicks = _clicks(events, np.asarray(labels), binaries)
    with Outputs(inputs=[database]) as outputs:
        draft = outputs.add(path)
        try:
            with closing(_open(database)) as original, closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                original.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")  # In this mode the file's header counts every change.
                changes = _changes(draft)
                copy.execute("BEGIN")
                _add_events(copy, module, clicks, comments or {})
                copy.execute(f"DROP TABLE IF EXISTS {_MARK}")
                copy.execute(f"CREATE TABLE {_MARK} AS SELECT ? AS format, ? AS changes", (FORMAT, changes + 1))
                copy.execute("COMMIT")
        except sqlite3.Error as error:
            raise ValueError(f"events cannot be added to a copy of {database}: {error}") from error


def check_pamguard_copy(path: PathLike, database: PathLike) -> None:
    """Refuse a `database` that is not PAMGuard's, and a `path` that is the original or may hold an analyst's work."""
    try:
        with closing(_open(database)) as original:
            names = [name.lower() for (name,) in original.execute("SELECT name FROM sqlite_master")]
    except sqlite3.Error as error:
        raise ValueError(f"{database} cannot be read as an SQLite database: {error}") from error
    if not any(name.startswith("pamguard") or name.endswith("_offlineevents") for name in names):
        raise ValueError(f"{database} is no PAMGuard database; give the one that was made with the click files")
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    if os.path.samefile(path, database):
        raise ValueError(f"{path} is the original database, which is never written; give the copy another name")
    try:
        with closing(_open(path)) as copy:
            untouched = copy.execute(f"SELECT format, changes FROM {_MARK}").fetchone() == (FORMAT, _changes(path))
    except sqlite3.Error:
        untouched = False
    if not untouched:
        raise ValueError(f"{path} exists, and is not as timesep left it, so it may hold your work; give another name")


def _open(path: PathLike) -> sqlite3.Connection:
    return sqlite3.connect(read_only_uri(Path(path).resolve(strict=True)), uri=True)


def _changes(path: PathLike) -> int:
    """SQLite's count of the transactions that have changed a file."""
    with open(path, "rb") as file:
        return int.from_bytes(file.read(28)[24:], "big")


def _clicks(events: Events, labels: Any, binaries: PathLike | Sequence[PathLike]) -> tuple[str, pd.DataFrame]:
    """The detector's name, and the clicks that have a source, in order of time."""
    if labels.shape != (len(events),):
        raise ValueError(f"there are {len(events)} events, and labels of shape {labels.shape}; give one for each")
    files = [file for file in files_in(as_paths(binaries), [".pgdf"]) if file.suffix.lower() == ".pgdf"]
    if not files or events.table is None or "BinaryFile" not in events.table.names:
        raise ValueError("only clicks from PAMGuard's .pgdf files can go into its database; give their folder")
    table = events.table.values.reset_index(drop=True)
    clicks = table.reindex(columns=["UID", "UTC", "ChannelBitmap", "BinaryFile"], fill_value=-1)
    clicks["place"] = clicks.groupby("BinaryFile", observed=True).cumcount()
    sizes = clicks["BinaryFile"].value_counts()
    clicks = clicks.iloc[events.first_rows()].assign(source=labels)[labels >= 0].sort_values("UTC", kind="stable")
    if (clicks["UID"] < 0).any():
        raise ValueError("these clicks have no UID, by which events find them; convert the files in PAMGuard 2")
    module, named = "", {file.name: file for file in files}
    clicks["ClickNo"] = 0
    for name, own in clicks.groupby("BinaryFile", observed=True)["place"]:
        module, numbers = click_numbers(named[name]) if name in named else ("", [])
        if len(numbers) != sizes[str(name)]:
            raise ValueError(f"{name} is missing, has changed, or shares its name; give each click file once")
        clicks.loc[own.index, "ClickNo"] = np.array(numbers)[own]
    return module, clicks


def _add_events(copy: sqlite3.Connection, module: str, clicks: pd.DataFrame, comments: Mapping[int, str]) -> None:
    if clicks.empty:
        return
    event_table = _table(copy, f"{module}_OfflineEvents", _EVENT_COLUMNS)
    click_table = _table(copy, f"{module}_OfflineClicks", _CLICK_COLUMNS)
    if copy.execute(f"SELECT 1 FROM {event_table} WHERE trim(eventType) = ?", (_EVENT_TYPE,)).fetchone():
        warnings.warn("the database has events of an earlier run of timesep, which are kept as well", stacklevel=3)
    # A click that outlived its event must not be adopted by a new one.
    last_id, last_uid = (
        max(_largest(copy, event_table, own), _largest(copy, click_table, f"parent{own}")) for own in ("Id", "UID")
    )
    dates = clicks["UTC"].to_numpy("M8[ms]")
    rows = clicks[["UID", "ClickNo"]].assign(
        UTC=np.char.replace(np.datetime_as_string(dates), "T", " "),
        UTCMilliseconds=dates.astype(np.int64) % 1000,
        ChannelBitmap=clicks["ChannelBitmap"].clip(lower=0),
    )
    sources, firsts, event, sizes = np.unique(clicks["source"].to_numpy(np.int64), True, True, True)
    numbers = np.arange(1, len(sources) + 1)
    heads = rows.iloc[firsts][["UTC", "UTCMilliseconds", "ChannelBitmap"]]
    notes = [f"source {source}" + f": {comments.get(source)}" * (source in comments) for source in sources.tolist()]
    heads = heads.assign(
        Id=last_id + numbers,
        UID=last_uid + numbers,
        EventEnd=rows["UTC"].groupby(event).last().to_numpy(),
        eventType=_EVENT_TYPE,
        nClicks=sizes,
        colour=sources % _COLOURS + 1,
        comment=[note[:_LETTERS] for note in notes],
        channels=heads["ChannelBitmap"],
    )
    rows = rows.assign(
        Id=_largest(copy, click_table, "Id") + np.arange(1, len(rows) + 1),
        parentID=last_id + numbers[event],
        parentUID=last_uid + numbers[event],
        EventId=last_id + numbers[event],
        LongDataName=_data_name(copy, click_table, module),
        BinaryFile=clicks["BinaryFile"].astype(str).str[-_LETTERS:],
        Channels=rows["ChannelBitmap"],
    )
    _append(copy, event_table, heads)
    _append(copy, click_table, rows)
    _add_event_type(copy)


def _add_event_type(copy: sqlite3.Connection) -> None:
    table, topic, red = _table(copy, "Lookup", _LOOKUP_COLUMNS), "OfflineRCEvents", "RGB(255,0,0)"
    query = f"SELECT 1 FROM {table} WHERE trim(Topic) = ? AND trim(Code) = ?"
    if not copy.execute(query, (topic, _EVENT_TYPE)).fetchone():
        row = {"Id": _largest(copy, table, "Id") + 1, "DisplayOrder": _largest(copy, table, "DisplayOrder") + 10}
        look = {"isSelectable": 1, "FillColour": red, "BorderColour": red, "Symbol": "o"}
        words = {"Topic": topic, "Code": _EVENT_TYPE, "ItemText": "A source that timesep found"}
        _append(copy, table, pd.DataFrame([{**row, **look, **words}]))


def _data_name(copy: sqlite3.Connection, table: str, module: str) -> str:
    """The name of the detector's clicks, which is longer for all detectors but the first. A marked click settles it."""
    names = (f"{module}, Clicks", f"{module}, {module}_Clicks")
    query = f"SELECT trim(LongDataName) FROM {table} WHERE trim(LongDataName) IN (?, ?)"
    if marked := copy.execute(query, names).fetchone():
        return str(marked[0])
    if not copy.execute("PRAGMA table_info(PamguardModules)").fetchone():
        return names[0]
    query = "SELECT trim(Module_Name) FROM PamguardModules WHERE trim(Module_Type) = 'Click Detector' ORDER BY Id"
    detectors = [name for (name,) in copy.execute(query)]
    return names[module in detectors and module != detectors[0]]


def _table(copy: sqlite3.Connection, name: str, columns: str) -> str:
    """The quoted name of a table, which is made if it is missing. PAMGuard adds the columns that it lacks."""
    name = name.replace(" ", "_")
    table = '"{}"'.format(name.replace('"', '""'))
    present = {column.lower() for _, column, *_ in copy.execute(f"PRAGMA table_info({table})")}
    if not present:
        warnings.warn(f"the database had no table {name}; check that it belongs with these click files", stacklevel=4)
        copy.execute(f"CREATE TABLE {table} (Id INTEGER NOT NULL PRIMARY KEY, {columns})")
    elif "uid" not in present and "UID" in columns:
        raise ValueError(f"the table {name} has no UID, as before PAMGuard 2; open the database in its Viewer once")
    return table


def _largest(copy: sqlite3.Connection, table: str, column: str) -> int:
    return int(copy.execute(f"SELECT max({column}) FROM {table}").fetchone()[0] or 0)


def _append(copy: sqlite3.Connection, table: str, rows: pd.DataFrame) -> None:
    query = f"INSERT INTO {table} ({', '.join(rows.columns)}) VALUES ({', '.join('?' * rows.shape[1])})"
    copy.executemany(query, zip(*(rows[name].tolist() for name in rows), strict=True))
