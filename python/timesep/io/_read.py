"""From any file of events to `Events`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep._control import Progress, core_threads
from timesep._spans import merge_spans
from timesep.io import _pamguard, _viewers
from timesep.io._dates import read_dates
from timesep.io._events import Events, warn
from timesep.io._features import read_features, recognised
from timesep.io._folders import PathLike, as_paths, files_in
from timesep.io._options import Reading
from timesep.io._pgdf import read_pgdf
from timesep.io._pod import PODS, read_pod
from timesep.io._restarts import on_one_clock
from timesep.io._starts import ASSUMED, DAY, Start, table_start
from timesep.io._stores import read_database, read_hdf5, read_npy, read_parquet, read_workbook, spike_rate
from timesep.io._table import Table
from timesep.io._text import read_text
from timesep.io._times import Times, event_rows, find_times
from timesep.io.audio import SUFFIXES

_MOST_FEATURES = 16
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DATABASES = (".sqlite3", ".sqlite", ".db")
_ARRAYS = {".h5": read_hdf5, ".hdf5": read_hdf5, ".parquet": read_parquet, ".pq": read_parquet, ".npy": read_npy}
TABLES = frozenset({".csv", ".tsv", ".tab", ".txt", ".bcl", ".pgdf", *_ARRAYS, *PODS, *WORKBOOKS, *DATABASES})
"""The endings by which files of events are known in a folder. A file with another ending is read as text."""


def read_events(
    path: PathLike | Sequence[PathLike],
    *,
    time: str | None = None,
    features: Sequence[str] | None = None,
    unit: str | None = None,
    rate: float | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    zone: str | None = None,
    sheet: str | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    start: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Events:
    """Read events from a table, a file of labels or PAMGuard's files. Each option is one of the command's, too.

    Parameters
    ----------
    path : path
        A text table, workbook, Parquet, NumPy or HDF5 file; a Raven or Audacity file; a C-POD, F-POD or SoundTrap
        click file; a PAMGuard database; or PAMGuard click files (.pgdf), singly, as a list or in a folder.
    time : str, optional
        The column of times. Found by its name if left out.
    features : sequence of str, optional
        The columns to use as features. If left out, those named as bearings, levels, frequencies and the like.
    unit : {"s", "ms", "us", "ns", "min", "h", "days", "samples"}, optional
        The unit of times that are numbers, where the table does not state it.
    rate : float, optional
        Samples in a second, for times that are sample numbers.
    day_first : bool, optional
        Whether 01/02/2024 is in February. Needed only if no date shows it.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if no number shows it.
    zone : str, optional
        The zone of dates that state none, such as "Europe/Oslo" or "+02:00". UTC if left out.
    sheet : str, optional
        The sheet of a workbook, the table of a database, or the click detector of a PAMGuard folder.
    channel : int, optional
        Use only the rows of this channel, numbered as in the file.
    encoding : str, optional
        That of a text table, such as "cp1251". Needed only if it is neither Unicode nor Western.
    start : str, optional
        The date of time 0, such as "2021-06-10 03:00", for undated times. That in the file's name if left out.
    threads, progress : optional
        With 1, large text tables are read on one thread. `progress` is given the share of the .pgdf files read.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names the row, or the option that settles it.
    """
    reading = Reading(time, features, unit, rate, day_first, decimal, zone, sheet, channel, encoding, start)
    return read_files(as_paths(path), reading, threads, progress)


def read_files(paths: list[Path], reading: Reading, threads: int | None, progress: Progress | None = None) -> Events:
    one_thread = core_threads(threads) == 1
    try:
        if len(paths) != 1 or paths[0].is_dir() or paths[0].suffix.lower() == ".pgdf":
            files = list(files_in(paths, [".pgdf"]))
            if not files or any(file.suffix.lower() != ".pgdf" for file in files):
                raise ValueError("only .pgdf files are read several as one; put tables on one clock with season.join")
            return _with_effort(*read_pgdf(files, reading, progress), reading)
        if paths[0].suffix.lower() in PODS:
            return _with_effort(*read_pod(paths[0], reading.zone), reading)
        reading = replace(reading, rate=reading.rate or (None if reading.unit else spike_rate(paths[0])))
        return _from_table(read_table(paths[0], reading, one_thread), reading, start_of(paths[0], reading))
    except ValueError as error:
        if len(paths) == 1:
            error.args = (f"{paths[0]}: {error}",)
        raise


def read_table(path: Path, reading: Reading, one_thread: bool = False) -> Table:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        raise ValueError("it is a recording; find its clicks with timesep.detect or timesep.batch.separate_files")
    if suffix in (".pgdx", ".pgnf"):
        raise ValueError("it is one of PAMGuard's index or noise files; give the .pgdf file of the same name")
    if suffix in WORKBOOKS:
        return read_workbook(path, reading.time, reading.sheet)
    if suffix in DATABASES:
        return read_database(path, reading.sheet)
    return _ARRAYS[suffix](path) if suffix in _ARRAYS else read_text(path, reading, one_thread)


def _with_effort(table: Table, spans: NDArray[np.datetime64], reading: Reading) -> Events:
    events, origin, second = _from_table(table, reading), spans.min().astype("M8[ns]"), np.timedelta64(1, "s")
    if events.origin is None and len(events):
        return events
    times = events.times + (0 if events.origin is None else (events.origin - origin) / second)
    effort = merge_spans((spans - origin) / second)
    return replace(events, times=times, origin=origin, effort=effort, sound_spans=effort)


def start_of(path: Path, reading: Reading) -> Start | None:
    """When a table starts, by the user's word or by its name."""
    if reading.start is None:
        return table_start(path.name, reading.zone)
    if np.isnat(date := read_dates(pd.Series([reading.start], name="--start"), reading.day_first, reading.zone)[0]):
        raise ValueError(f"start is {reading.start!r}; give a date and time such as 2021-06-10T03:00:00")
    return Start(date, 0.0)


def _from_start(times: Times, start: Start) -> Times:
    """Undated `times`, counted from `start`. Those that can be times of day on its date are taken as such."""
    if start.assumed:
        warn(ASSUMED)
    if start.step == DAY and len(times.values) and times.values.min() > DAY:
        warn("the times were counted from the day in the name, but none is on it; see --start")
    if times.on_dial and start.of_day:
        of_day = (times.values >= start.of_day).all()
        taken = "times of day" if of_day else "times since the start in the name"
        warn(f"column {times.column!r} was taken for {taken}; if not, give --start")
        times = times._replace(values=times.values - start.of_day * of_day)
    return times._replace(origin=start.date)


def _from_table(table: Table, reading: Reading, start: Start | None = None) -> Events:
    if not table.names:
        raise ValueError("it is empty; a table with no events still needs its header")
    if reading.time is None and not table.headed:
        alone = replace(table, values=table.values.set_axis(["time"], axis=1)) if len(table.names) == 1 else None
        table = alone or _viewers.as_audacity(table) or table
    pamguard, raven = _pamguard.is_pamguard(table), _viewers.is_raven(table)
    own = table.find("UTC") if pamguard else table.find("Begin Time (s)") if raven else None
    body = event_rows(table)
    used = body & (_pamguard.click_rows(table) if pamguard else True)
    if table.find("mticks") and (report := table.find("report")) and (state := table.find("state")):
        used &= (table.column(report) == "D").to_numpy(bool) & (table.numbers(state) == 1)  # A SoundTrap's clicks.
    grouped = pamguard and table.find("ChannelBitmap")
    if reading.channel is not None and not grouped:
        used &= _on_channel(table, reading.channel)
    times = find_times(kept := table.only(used), replace(reading, time=reading.time or own))
    if grouped:
        used[np.flatnonzero(used)] = heard = _pamguard.one_group(kept, times.values, reading.channel)
        times, kept = times._replace(values=times.values[heard]), kept.only(heard)
    times = on_one_clock(kept, times, reading, raven)
    if times.doubt:
        warn(times.doubt)
    keys = _pamguard.click_keys(table) if pamguard else [table.named("Selection")] if raven else []
    rows, firsts = _merge_rows(table, keys, times.values, used)
    if times.column == own and pamguard:
        times = _pamguard.precise_times(kept, times, reading)
    if times.origin is not None and len(times.values) > 5 and not (times.values[:1000] % 1).any():
        warn("every time is a whole second, too coarse for clicks; export their fractions too")
    if start and times.origin is None and not times.doubt:
        times = _from_start(times, start)
    if reading.features is None:
        names = (_pamguard.click_features(table) if pamguard else recognised(table))[:_MOST_FEATURES]
    else:
        names = [table.named(name) for name in reading.features]
    names = [name for name in names if name != times.column]
    chosen = reading.features is not None
    features, columns = read_features(table.only(body), names, chosen, None if rows is None else rows[body])
    columns = {"time": times.column, **columns}
    return Events(times.values[firsts], features, times.origin, times.unit, None, table, rows, columns)


def _on_channel(table: Table, channel: int) -> NDArray[np.bool_]:
    channels = table.numbers(table.find("channel", "chan", "ch") or table.named("channel"))
    if len(channels) and channel not in channels:
        raise ValueError(f"no row is on channel {channel}; there are {np.unique(channels)[:32].tolist()}")
    return np.asarray(channels == channel)


def _merge_rows(
    table: Table, keys: list[str], times: NDArray[np.float64], used: NDArray[np.bool_]
) -> tuple[NDArray[np.intp] | None, NDArray[np.intp] | slice]:
    """The event of each row, and each event's first among the `used` rows. Rows with equal keys and times are one."""
    events, rows = np.arange(len(times)), np.full(len(used), -1)
    if keys and (key := table.column(keys[0])[used]).duplicated().any():
        parts = pd.DataFrame({"time": times, **{f"key {name}": table.column(name)[used] for name in keys}})
        parts["own"] = np.where(key.isna(), events, -1)
        events[:] = parts.groupby(list(parts), sort=False, dropna=False, observed=True).ngroup()
    elif used.all():
        return None, slice(None)
    rows[used] = events
    return rows, np.unique(events, return_index=True)[1]
