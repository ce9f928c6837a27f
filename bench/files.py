"""Speed and memory of reading files, of the command and of batch runs, each beside a peer or a baseline.

Run `python bench/files.py`, or name some of the parts: csv, pgdf, command, report, batch, cores, memory.
"""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _measure import table

import timesep
from timesep import batch, report, simulate

MILLION = 1_000_000


def best(*calls, rounds=5, clock=time.perf_counter):
    """The shortest time of each call. They take turns, so that each meets the same machine."""
    seconds = np.empty((rounds, len(calls)))
    for index in np.ndindex(seconds.shape):
        start = clock()
        calls[index[1]]()
        seconds[index] = clock() - start
    return seconds.min(axis=0)


def whales(seconds, seed=7):
    mixture = simulate.with_features(simulate.whales(3, seconds, clutter=0.05, seed=seed), seed=seed)
    return mixture.to_frame().round({"time": 6, "bearing_deg": 2, "amplitude_db": 2})


def command(*arguments, cores=None):
    """Run `timesep`, and return the peak memory of its largest process in MB."""
    script = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    pin = cores and partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    line = [sys.executable, "-S", "-c", script, sys.executable, "-m", "timesep", *map(str, arguments)]
    return int(subprocess.check_output(line, preexec_fn=pin)) / 1024


def csv(folder):
    frame = whales(400_000).head(MILLION)
    dates = np.datetime64("2021-06-10", "us") + (frame["time"].to_numpy() * 1e6).astype("m8[us]")
    dated = frame.assign(time=np.datetime_as_string(dates, timezone="UTC"))
    kinds = {
        "times alone": (frame[["time"]], {}),
        "times, two features, a label": (frame, {}),
        "the same, with semicolons and decimal commas": (frame, {"sep": ";", "decimal": ","}),
        "the same, with a text column": (frame.assign(note="sperm whale"), {}),
        "ISO dates, which pandas leaves as text": (dated, {}),
        "ISO dates, with parse_dates": (dated, {"parse_dates": ["time"]}),
    }

    def rows():
        for name, (columns, dialect) in kinds.items():
            columns.to_csv(
                path := folder / "million.csv",
                index=False,
                sep=dialect.get("sep", ","),
                decimal=dialect.get("decimal", "."),
            )
            ours, theirs = best(
                partial(timesep.read_events, path), partial(pd.read_csv, path, **dialect), clock=time.process_time
            )
            yield name, ours, theirs, ours / theirs

    table(["A million rows of CSV", "read_events (CPU s)", "pandas.read_csv (CPU s)", "ratio"], rows())


def click_file(path, times, bearings):
    """A PAMGuard file of clicks on two channels, whose waveforms have 60 to 140 samples."""
    start, lengths = 1_623_283_200_000, np.random.default_rng(7).integers(60, 140, len(times)).tolist()
    texts = [struct.pack(">H", len(text)) + text for text in (b"2.02", b"CORE", b"Click Detector", b"Clicks")]
    header = struct.pack(">i12s", 6, b"PAMGUARDDATA") + texts[0] + texts[1] + struct.pack(">3q", start, start, 0)
    header += 2 * texts[2] + texts[3] + bytes(4)
    record = struct.Struct(">iiqhiqqi2fhfiihihfhff")
    with path.open("wb") as file:
        file.write(struct.pack(">ii", len(header) + 4, -1) + header + struct.pack(">4i", 16, -3, 4, 0))
        for uid, (seconds, bearing, length) in enumerate(zip(times, np.radians(bearings), lengths, strict=True)):
            common = (start + int(seconds * 1e3), 0x17D, 3, uid, round(seconds * 96e3), length, 2e3, 2e4, 1, 1e-3)
            own = (26 + 2 * length, 3, 0, 0, 1, bearing, 1, 0.01, 0.1)
            file.write(record.pack(record.size + 2 * length, 1000, *common, *own) + bytes(2 * length))
    return path


def pgdf(folder):
    from pypamguard import load_pamguard_binary_file

    def peer(path):
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            assert len(load_pamguard_binary_file(str(path)).data) == 20_000

    frame = whales(400_000).head(MILLION)
    one = click_file(folder / "one.pgdf", frame["time"], frame["bearing_deg"])
    (folder / "many").mkdir()
    for index in range(500):
        part = frame[2000 * index : 2000 * (index + 1)]
        click_file(folder / f"many/{index}.pgdf", part["time"], part["bearing_deg"])
    sample = click_file(folder / "sample.pgdf", frame["time"][:20_000], frame["bearing_deg"][:20_000])
    theirs = best(partial(peer, sample), rounds=1)[0] * MILLION / 20_000
    ours = best(partial(timesep.read_events, one), partial(timesep.read_events, folder / "many"), rounds=2)
    rows = [(name, own, theirs, theirs / own) for name, own in zip(("one file", "500 files"), ours, strict=True)]
    table(["A million clicks in .pgdf", "read_events (s)", "pypamguard (s), scaled from 20,000", "speed-up"], rows)


def start_up_and_size(folder):
    whales(120).to_csv(small := folder / "small.csv", index=False)
    lines = (["-c", "import numpy"], ["-m", "timesep", "separate", small, "-o", folder / "out.csv"])
    numpy, ours = best(
        *(partial(subprocess.run, [sys.executable, *line], capture_output=True, check=True) for line in lines)
    )
    table(
        ["A small table", "timesep separate (s)", "import numpy (s)", "ratio"],
        [("2 minutes of whales", ours, numpy, ours / numpy)],
    )

    def rows():
        frame = whales(400_000).head(MILLION)
        frame.to_csv(large := folder / "large.csv", index=False)
        for name, features in (("times alone", []), ("with two features", ["bearing_deg", "amplitude_db"])):
            call = partial(timesep.separate, frame["time"], features={name: frame[name] for name in features})
            line = partial(command, "separate", large, "-o", folder / "out.csv", "--features", ",".join(features))
            yield name, *best(line, call, rounds=1)

    table(["A million events", "timesep separate -o (s)", "separate() alone (s)"], rows())


def html(folder):
    from playwright.sync_api import sync_playwright

    frame, path = whales(400_000).head(MILLION), folder / "report.html"
    result = timesep.separate(frame["time"], features={name: frame[name] for name in ("bearing_deg", "amplitude_db")})
    (writing,) = best(partial(report.write_html, path, result), rounds=1)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        opening, zooming = best(
            lambda: (page.goto(path.as_uri()), page.wait_for_selector("body[data-ready]")),
            lambda: page.evaluate("draw([1e5, 1.1e5]).then(() => 0)"),
            rounds=2,
        )
    row = ("a million events", writing, path.stat().st_size / 1e6, opening, zooming)
    table(["Report", "write (s)", "size (MB)", "open in Chromium (s)", "zoom (s)"], [row])


def archive(folder, files, seconds):
    for index in range(files):
        (day := folder / f"{files}" / f"{index // 100}").mkdir(parents=True, exist_ok=True)
        if index < 100:
            whales(seconds, seed=index).to_csv(day / f"{index}.csv", index=False)
        else:
            shutil.copy(day.with_name("0") / f"{index % 100}.csv", day / f"{index}.csv")
    return folder / f"{files}"


def batch_speed(folder):
    def work():
        for path in small.rglob("*.csv"):
            batch.separate_files(path, threads=1)

    small = archive(folder, 100, 60)
    alone, first, again = best(work, *[partial(batch.run, small, folder / "out", jobs=1)] * 2, rounds=1) * 1000 / 100
    header = ["Batch, ms a file", "reading and separating", "batch", "beyond that work, outputs included", "rerun"]
    table(header, [("100 tables of a minute", alone, first, first - alone, again)])


def batch_cores(folder):
    large = archive(folder, 80, 300)
    one, two = best(*(partial(command, "batch", large, "-o", folder / f"on{n}", cores=n) for n in (1, 2)), rounds=1)
    table(
        ["timesep batch", "one core (s)", "two cores (s)", "speed-up"],
        [("80 tables of five minutes", one, two, one / two)],
    )


def batch_memory(folder):
    rows = (
        (files, command("batch", archive(folder, files, 10), "-o", folder / f"out{files}")) for files in (300, 3000)
    )
    table(["Files in the archive", "peak memory of a process (MB)"], rows)


PARTS = {
    "csv": csv,
    "pgdf": pgdf,
    "command": start_up_and_size,
    "report": html,
    "batch": batch_speed,
    "cores": batch_cores,
    "memory": batch_memory,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
