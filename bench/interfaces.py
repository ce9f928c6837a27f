"""The same jobs through Python, the command, C++ and Cython, and the time that start-up takes.

It builds against the installed wheel, in build/bench, and needs cmake, ninja, cython and scikit-build-core.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from _measure import table, timed

import timesep
from timesep import Source, rhythm, simulate

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/bench"
RHYTHMS = [(0.62, 0.006), (0.93, 0.01), (1.41, 0.012)]
SOURCES = [Source(*one) for one in RHYTHMS]


def run(*words):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True).stdout


def cmake(source, name, *options):
    run("cmake", "-S", source, "-B", BUILD / name, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *options)
    run("cmake", "--build", BUILD / name)
    return BUILD / name


def build(native):
    """The Cython module, and the C++ program for each build of the core."""
    roots = {"C++": timesep.__path__[0]}
    if native:
        roots["C++, native"] = BUILD / "installed"
        core = cmake(ROOT, "core", "-DCMAKE_CXX_FLAGS=-march=native")
        run("cmake", "--install", core, "--prefix", BUILD / "installed")
    python = f"-DPython_EXECUTABLE={sys.executable}"
    sys.path.append(str(cmake(ROOT / "examples/cython", "cython", python, f"-Dtimesep_ROOT={roots['C++']}")))
    return importlib.import_module("tour"), {
        name: cmake(ROOT / "bench/interfaces", f"jobs{k}", f"-Dtimesep_ROOT={root}") / "jobs"
        for k, (name, root) in enumerate(roots.items())
    }


def best(call, least=2):
    return timed(call, 0.1, least)[0]


def streamed(times, parameters):
    stream = timesep.Stream(parameters=parameters)
    for start in range(0, len(times), 100):
        stream.push(times[start : start + 100])
    stream.close()


def jobs(tour, large):
    """Each job's name, size, data, settings for C++, Python call, Cython call and words for the command."""
    times = simulate.steady(SOURCES, 1_000_000 if large else 1000, miss=0.01, clutter=0.003, seed=31).times
    times -= times[0]
    size = f"{len(times):,} events"
    calls = partial(timesep.separate, times, sources=SOURCES), partial(tour.known, times, RHYTHMS)
    yield "known", size, times, RHYTHMS, *calls, ["separate", "-o", "out.csv", "--model=steady", "--n-sources=3"]

    fitted = timesep.separate(times[:1000], sources=SOURCES).parameters
    yield "stream", size, times, RHYTHMS, partial(streamed, times, fitted), partial(tour.streamed, times, RHYTHMS), []

    found = rhythm.pri_map(times)
    rows = np.c_[found.intervals, found.widths, found.windows / found.step // 2]
    bins = [(interval, width, int(reach)) for interval, width, reach in rows.tolist()]
    calls = partial(rhythm.pri_map, times), partial(tour.mapped, times, bins, found.step, len(found.times))
    yield "map", size, times, np.r_[found.step, len(found.times), rows.ravel()], *calls, ["map", "-o", "out.png"]

    times = simulate.whales(3, 30_000 if large else 300, seed=31).times
    calls = partial(timesep.separate, times, model="drifting"), partial(tour.drifting, times)
    yield "drifting", f"{len(times):,} events", times, [], *calls, ["separate", "-o", "out.csv", "--model=drifting"]

    audio = np.tile(simulate.click_audio(2, 10, seed=31).audio[:, 0], 60 if large else 1)
    calls = partial(timesep.detect, audio, 48000), partial(tour.detected, audio, 48000)
    yield "detect", f"{len(audio) // 48000} s at 48 kHz", audio, [48000], *calls, ["detect", "-o", "out.csv"]


def command(folder, data, words):
    """The `timesep` command on a file that holds `data`."""
    path = folder / ("in.wav" if data.dtype == np.float32 else "in.csv")
    if data.dtype == np.float32:
        soundfile.write(path, data, 48000, "PCM_16")
    else:
        pd.DataFrame({"time": data.round(6)}).to_csv(path, index=False)
    words = [folder / word if word.startswith("out.") else word for word in words]
    return partial(run, Path(sys.executable).with_name("timesep"), words[0], path, *words[1:])


def job_rows(folder, tour, programs):
    for large in (False, True):
        for job, size, data, settings, python, cython, words in jobs(tour, large):
            data.tofile(folder / "data")
            np.asarray(settings, float).tofile(folder / "settings")
            taken = [float(run(path, job, folder / "data", folder / "settings")) for path in programs.values()]
            taken += [best(cython), best(python), best(command(folder, data, words), 1) if words else None]
            yield job, size, *(f"{1e3 * t:,.{2 if t < 0.01 else 0}f}" if t else "" for t in taken)


def start_rows(folder):
    scripts = ("import numpy", "import timesep", "from timesep import separate")
    starts = {f"`{script}`": partial(run, sys.executable, "-c", script) for script in scripts}
    small = simulate.whales(2, 120, seed=31).times
    starts[f"`timesep separate`, {len(small)} events"] = command(folder, small, ["separate", "-o", "out.csv"])
    taken = {what: best(call, 5) for what, call in starts.items()}
    return [(what, f"{1e3 * t:.0f}", f"{t / taken['`import numpy`']:.1f}") for what, t in taken.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", action="store_true", help="also compile the core with -march=native")
    tour, programs = build(parser.parse_args().native)
    with tempfile.TemporaryDirectory() as name:
        table(["Start-up", "ms", "Times `import numpy`"], start_rows(Path(name)))
        table(["Job", "Input", *programs, "Cython", "Python", "Command"], job_rows(Path(name), tour, programs))
