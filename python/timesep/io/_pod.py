"""The click files of C-PODs and F-PODs: a record for each minute, and one for each click, timed within its minute."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timesep.io._dates import to_utc
from timesep.io._table import Table, from_frame

PODS = {".cp1": (360, 10), ".cp3": (720, 40), ".fp1": (1024, 16), ".fp3": (1024, 16)}
"""The bytes of the header, and of a record."""
_MINUTE, _TRAIN, _NO_CLICK = 254, 249, 184  # Kinds of record. An F-POD's clicks have the kinds below the last.


def read_pod(path: Path, zone: str | None) -> tuple[Table, NDArray[np.datetime64]]:
    """The clicks, and the dates at which the recording starts and ends."""
    suffix, data = path.suffix.lower(), np.frombuffer(path.read_bytes(), np.uint8)
    header, size = PODS[suffix]
    first = int.from_bytes(data[256:260].tobytes())  # Minutes since 1899-12-30.
    if len(data) < header or not 5e7 < first < 1e8:
        raise ValueError("it is damaged, or is no C-POD or F-POD file: its header has no possible start")
    records = data[header : len(data) - (len(data) - header) % size].reshape(-1, size)
    own: dict[str, NDArray[np.integer]]
    if suffix[1] == "f":
        kinds, clicks = records[:, 0], records[:, 0] < _NO_CLICK
        own = {"cycles": records[clicks, 3], "amplitude": records[clicks, 10]}
        if suffix == ".fp3":
            trains = records[np.maximum.accumulate(np.where(kinds == _TRAIN, np.arange(len(kinds)), 0))[clicks]]
            own |= {"pod_train": trains[:, 15], "pod_quality": trains[:, 14] & 3, "pod_species": trains[:, 14] >> 2 & 3}
    else:
        kinds = records[:, -1]
        clicks = (kinds != _MINUTE) & (records.min(axis=1) < 255)
        own = {"cycles": records[clicks, 3], "frequency_khz": records[clicks, 5], "amplitude": records[clicks, 7]}
    minutes = np.cumsum(kinds == _MINUTE)[clicks] - 1
    micros = 60_000_000 * minutes + 5 * (records[clicks, :3] @ np.array([1 << 16, 1 << 8, 1], np.int64))
    start = to_utc(np.array([np.datetime64("1899-12-30", "us") + np.timedelta64(first, "m")]), zone)[0]
    frame = pd.DataFrame({"utc": pd.DatetimeIndex(start + micros.astype("m8[us]"), tz="UTC"), **own})
    return from_frame(frame), np.array([[start, start + np.timedelta64(int((kinds == _MINUTE).sum()), "m")]])
