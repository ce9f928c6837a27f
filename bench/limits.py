"""Time, memory and the longest wait for Ctrl-C, at a usual size and at ten times that. Give job names to run a few."""

import multiprocessing
import re
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from _measure import table

import timesep
from timesep import Source, rhythm, simulate

SOURCES = [Source(mean, 0.01 * mean) for mean in (0.6, 0.85, 1.1, 1.5, 2.1)]


def steady(n_events):
    return simulate.steady(SOURCES, n_events, miss=0.03, clutter=0.02, seed=7).times


def whales(n_events):
    mixture = simulate.with_features(simulate.whales(3, n_events / 3, seed=7), seed=7)
    return partial(timesep.separate, mixture.times, features=mixture.features)


def clicks(seconds):
    return np.tile(simulate.click_audio(2, 30, seed=7).audio, (seconds // 30, 1)), 48e3


def song(seconds):
    return np.tile(simulate.song(2, 30, seed=7).audio, (seconds // 30, 1)), 8e3


JOBS = {
    "known": (1_000_000, "events", lambda n: partial(timesep.separate, steady(n), sources=SOURCES)),
    "blind": (1_000_000, "events", lambda n: partial(timesep.separate, steady(n))),
    "whales": (100_000, "events", whales),
    "noise": (100_000, "events", lambda n: partial(timesep.separate, np.random.default_rng(7).uniform(0, n, n))),
    "stream": (100_000, "events", lambda n: partial(timesep.Stream().push, steady(n))),
    "map": (1_000_000, "events", lambda n: partial(rhythm.pri_map, steady(n))),
    "sdif": (100_000, "events", lambda n: partial(rhythm.sdif, steady(n))),
    "detect": (300, "s at 48 kHz", lambda n: partial(timesep.detect, *clicks(n))),
    "clicks": (120, "s at 48 kHz", lambda n: partial(timesep.separate_clicks, *clicks(n))),
    "unmix": (30, "s at 8 kHz", lambda n: partial(timesep.unmix, *song(n))),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, size):
    """CPU seconds, megabytes beyond the input, and the most CPU time between two chances to hear a signal."""
    call, heard = JOBS[name][2](size), []
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.thread_time()))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    held, start = megabytes("VmRSS"), time.process_time()
    heard.append(time.thread_time())
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return time.process_time() - start, megabytes("VmHWM") - held, np.diff([*heard, time.thread_time()]).max()


def row(pool, name):
    size, unit, _ = JOBS[name]
    usual, large = (pool.apply(measure, (name, factor * size)) for factor in (1, 10))
    cells = (cell for seconds, memory, _ in (usual, large) for cell in (f"{seconds:.2f}", f"{memory:.0f}"))
    return name, f"{size:,} {unit}", *cells, f"{max(usual[2], large[2]):.2f}"


if __name__ == "__main__":
    header = ["Job", "Usual size", "CPU s", "MB", "CPU s at 10 times", "MB at 10 times", "Wait for Ctrl-C, s"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        table(header, (row(pool, name) for name in sys.argv[1:] or JOBS))
