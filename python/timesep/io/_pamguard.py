"""What is particular to PAMGuard's tables of clicks, whether from its own files, a dump or PAMpal."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._events import warn
from timesep.io._features import recognised
from timesep.io._options import Reading
from timesep.io._table import Table
from timesep.io._times import Times

_JUMP = 0.25
"""Seconds by which the two clocks must part, from one click to the next, to show that the count began anew."""


def is_pamguard(table: Table) -> bool:
    return bool(table.find("UTC") and table.find("UID", "UTCMilliseconds", "ChannelBitmap", "BinaryFile"))


def click_rows(table: Table) -> NDArray[np.bool_]:
    """False for the whistles and other detections that an analyst may mark along with clicks."""
    if (name := table.find("LongDataName")) is None:
        return np.ones(len(table.values), bool)
    kinds = table.column(name).fillna("click").astype(str)
    other = ~kinds.str.contains("click", case=False).to_numpy(bool)
    if other.any():
        warn(f"{other.sum():,} rows are not clicks, such as {kinds[other].iloc[0].strip()!r}")
    return ~other


def one_group(table: Table, times: NDArray[np.float64], channel: int | None) -> NDArray[np.bool_]:
    """Which rows were heard on the group that has `channel`, or else on the busiest group at that hour.

    A second group of channels hears the same animals again.
    """
    bits = np.nan_to_num(table.numbers(table.named("ChannelBitmap"))).clip(-(2**31), 2**32).astype(np.int64)
    if not len(bits) or (channel is None and (bits == bits[0]).all()):
        return np.ones(len(bits), bool)
    groups, group, sizes = np.unique(bits, return_inverse=True, return_counts=True)
    channels = [[bit for bit in range(32) if mask >> bit & 1] for mask in groups.tolist()]
    if channel is not None:
        if not any(channel in own for own in channels):
            raise ValueError(f"no click is on channel {channel}; the groups are {channels}")
        return np.array([channel in own for own in channels])[group]
    rank = np.argsort(np.argsort(-sizes, kind="stable"))[group]
    kept = rank == pd.Series(rank).groupby(times // 3600).transform("min").to_numpy()
    if not kept.all():
        warn(
            f"the channel groups {channels} hear the same animals, so {(~kept).sum():,} clicks that are not on "
            f"{channels[sizes.argmax()]} were left out; choose with --channel"
        )
    return np.asarray(kept)


def click_keys(table: Table) -> list[str]:
    """The columns that tell one click from another. PAMpal has a row for each channel, PAMGuard for each event."""
    uid = table.find("UID", "ClickNo")
    return [name for name in (uid, table.find("db"), table.find("BinaryFile")) if name] if uid else []


def click_features(table: Table) -> list[str]:
    """PAMGuard's duration is that of the stored clip, and PAMpal calls the peak frequency just "peak"."""
    pampal = [name for name in (table.find("peak"),) if name and table.find("dBPP")]
    return [name for name in recognised(table) if pampal or name != table.find("duration")] + pampal


def precise_times(table: Table, times: Times, reading: Reading) -> Times:
    """`UTC`, made finer by the sample count if there is one."""
    if (name := table.find("startSeconds", "startSample")) is None:
        return times
    rate = 1.0 if table.find("startSeconds") else reading.rate
    return times._replace(values=by_sample_count(times.values, table.numbers(name), rate))


def sample_period(clock: NDArray[Any], samples: NDArray[Any], most_apart: float = np.inf) -> float:
    """How far `clock` moves in a sample, from pairs of clicks at `most_apart`; NaN if they are too few."""
    lag = int(np.clip(len(clock) // 8, 1, most_apart))
    spans, advances = clock[lag:] - clock[:-lag], samples[lag:] - samples[:-lag]
    usable = (spans > 0) & (advances > 0)
    return float(np.median(spans[usable] / advances[usable])) if usable.any() else np.nan


def by_sample_count(
    seconds: NDArray[np.float64], samples: NDArray[np.float64], rate: float | None
) -> NDArray[np.float64]:
    """Times on the clock of `seconds`, whose step is a millisecond, with the intervals of `samples`.

    A line is fitted to each run of the counter, an hour at most. Its slope is 1 / `rate` if that fits.
    """
    if len(seconds) < 2 or not np.isfinite(samples).all():
        return seconds
    order = np.lexsort((samples, seconds))
    clock, count = seconds[order], samples[order]
    ticks, counts = np.diff(clock), np.diff(count)
    if np.isnan(period := sample_period(clock, count, 16)):
        return seconds
    jumps = np.abs(ticks - period * counts) > _JUMP + 0.01 * np.minimum(ticks, 100)
    run = np.r_[0, np.cumsum(jumps | (np.diff(clock // 3600) > 0))]
    size = np.bincount(run)
    middle = (np.bincount(run, clock) / size)[run]
    count = count - (np.bincount(run, count) / size)[run]
    spread = np.bincount(run, count * count)
    slope = np.bincount(run, count * (clock - middle)) / np.maximum(spread, 1e-300)
    slope[spread * period**2 <= 1] = period
    fitted = middle + slope[run] * count
    if rate is not None and np.abs(middle + count / rate - clock).max() <= 0.002:
        fitted = middle + count / rate
    astray = np.bincount(run, np.abs(fitted - clock) > _JUMP) > 0
    return np.where(astray[run], clock, fitted)[np.argsort(order)]
