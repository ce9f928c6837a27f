"""Limits, a lack of memory, and Ctrl-C. Work is counted in CPU time, so a busy machine changes nothing."""

import multiprocessing
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from timesep import Source, Stream, detect, rhythm, separate, separate_clicks, simulate, testing, unmix

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="caps are set in the manner of Linux"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def under_caps(call, megabytes, seconds):
    """How `call` ends in a child that may take this much more address space and CPU time."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child():
        ballast = []
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (held, resource.RLIM_INFINITY))
        with suppress(MemoryError):  # What the parent has freed is still the process's own, and might serve the call.
            while not megabytes:
                ballast.append(bytearray(1 << 16))
        del ballast[-4:]
        resource.setrlimit(resource.RLIMIT_AS, (held + (megabytes << 20), resource.RLIM_INFINITY))
        try:
            call()
            outcome = "done"
        except Exception as error:
            outcome = f"{'MemoryError' if isinstance(error, MemoryError) else type(error).__name__}: {error}"
        sender.send(outcome)

    process = context.Process(target=child)
    process.start()
    process.join(300)
    process.kill()
    return receiver.recv() if receiver.poll() else f"died with code {process.exitcode}"


def endless(*shape):
    """An array that takes no memory."""
    return np.broadcast_to(np.float32(1), shape)


TIMES = np.cumsum(np.random.default_rng(0).exponential(1, 2000))
NOISE = np.random.default_rng(0).normal(size=(48000, 17)).astype(np.float32)
PAST_A_LIMIT = {
    "events": (lambda: separate(endless(10**9 + 1)), "1,000,000,000"),
    "events of a map": (lambda: rhythm.pri_map(endless(10**9 + 1)), "1,000,000,000"),
    "n_sources": (lambda: separate(TIMES, n_sources=129), "128"),
    "sources": (lambda: separate(TIMES, sources=[Source(1, 0.1)] * 100_000), "128"),
    "sources of a stream": (lambda: Stream(sources=[Source(1, 0.1)] * 129).push(TIMES), "128"),
    "stagger": (lambda: separate(TIMES, sources=[Source(1, 0.1, stagger=(1,) * 33)]), "32"),
    "features": (lambda: separate(TIMES, features=dict.fromkeys("abcdefghijklmnopq", TIMES)), "16"),
    "exact search": (lambda: separate(TIMES, sources=[Source(3, 1)] * 4, search="exact"), "paths"),
    "threads": (lambda: separate(TIMES, threads=10**6), "4096"),
    "bins": (lambda: separate(TIMES[:50]).counts(1e-9), "bins"),
    "rows": (lambda: rhythm.histogram(TIMES, shortest=0.1, longest=10, bin_width=1e-9), "1000000|1,000,000"),
    "cells": (lambda: rhythm.pri_map(TIMES, step=1e-6), "20000000|20,000,000"),
    "channels": (lambda: detect(endless(10**8, 257), 48000), "256"),
    "high rate": (lambda: detect(NOISE, 2e8), "100,000,000"),
    "low rate": (lambda: separate_clicks(NOISE, 48), "1,000"),
    "delay": (lambda: detect(NOISE, 48000, max_delay=1e6), "0 to 2"),
    "channels of song": (lambda: unmix(NOISE, 8000), "16"),
    "rate of song": (lambda: unmix(endless(10**8, 2), 2e6), "1,000,000|1e.06"),
    "singers": (lambda: unmix(NOISE[:, :2], 8000, 9), "8"),
    "simulated events": (lambda: simulate.whales(1000, 1e9), "200000"),
    "simulated sound": (lambda: simulate.click_audio(2, 1e9), "duration"),
    "simulated song": (lambda: simulate.song(2, 1e9), "duration"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_the_call_is_refused_at_once_and_the_limit_is_named(name):
    call, limit = PAST_A_LIMIT[name]
    assert re.match(f"ValueError: .*({limit})", outcome := under_caps(call, 300, 3)), outcome


@pytest.mark.parametrize(
    ("name", "size"), [("known", 5000), ("drifting", 300), ("map", 100), ("detect", 5), ("clicks", 3), ("unmix", 3)]
)
def test_a_lack_of_memory_raises_memory_error(jobs, name, size):
    jobs[name](1)()  # Loads every library that the call needs.
    call, outcomes = jobs[name](size), []
    # With no memory at all, the C library ends the process when a new thread first throws.
    assert under_caps(lambda: call(threads=1), 0, 60).startswith("MemoryError")
    for megabytes in (1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 4096):
        outcomes.append(under_caps(call, megabytes, 60))
        if not outcomes[-1].startswith("MemoryError"):
            break
    assert outcomes[-1] == "done", outcomes


def test_a_lack_of_memory_in_the_core_itself_raises_memory_error():
    sources = [Source(3 + k / 10, 1) for k in range(6)]
    outcome = under_caps(lambda: separate(TIMES[:13] / 2, sources=sources, search="exact", threads=1), 20, 60)
    assert outcome == "MemoryError: std::bad_alloc"


def longest_deafness(call, seconds):
    """The most CPU time between two chances to hear a signal, in a call that Ctrl-C stops after `seconds`."""
    heard = []

    def listen(*_):
        heard.append(time.thread_time())
        if heard[-1] - heard[0] > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, listen)
    heard.append(time.thread_time())
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        call()
        assert heard[-1] - heard[0] <= seconds, "KeyboardInterrupt was swallowed"
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return np.diff([*heard, time.thread_time()]).max()


def test_ctrl_c_is_heard_within_a_second_and_spoils_nothing(job):
    before = job(1)()
    assert longest_deafness(job(100), 0.3) < 1
    testing.check_same(before, job(1)())


def test_ctrl_c_is_heard_within_one_step_of_millions_of_paths():
    sources = [Source(3 + k / 10, 1) for k in range(6)]
    assert longest_deafness(lambda: separate(TIMES[:13] / 2, sources=sources, search="exact"), 3) < 1
