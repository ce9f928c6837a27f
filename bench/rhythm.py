"""The PRI map beside a vectorised NumPy version of it, and the classic deinterleavers beside the default.

python bench/rhythm.py [map] [memory] [floor] [deinterleavers] [--seed 0]
"""

import argparse
from functools import partial

import numpy as np
from _measure import peak_megabytes, table, timed

from timesep import Source, metrics, rhythm, separate, simulate

GRID = {"shortest": 0.25, "longest": 3.0, "relative_width": 0.08, "periods": 12}


def numpy_map(times, grid):
    """The fixed-origin map on the grid of `grid`. Its only loop is over the number of places between two events."""
    times = times - times[0]
    low, high = grid.intervals - grid.widths / 2, grid.intervals + grid.widths / 2
    rows, columns = grid.values.shape
    slices, sums = (times / grid.step).astype(np.intp), np.zeros((3, rows * columns))
    for level in range(1, len(times)):
        gaps = times[level:] - times[:-level]
        near = np.flatnonzero(gaps < high[-1])
        if not len(near):
            break
        first = np.searchsorted(high, gaps[near], "right")
        count = np.searchsorted(low, gaps[near], "right") - first
        later = np.repeat(near + level, count)
        row = np.arange(len(later)) - np.repeat(np.cumsum(count) - count - first, count)
        angles, cells = 2 * np.pi * times[later] / grid.intervals[row], row * columns + slices[later]
        for total, weights in zip(sums, (None, np.cos(angles), np.sin(angles)), strict=True):
            total += np.bincount(cells, weights, len(total))
    totals = np.pad(sums.reshape(3, rows, columns).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    row, reach = np.arange(rows)[:, None], (grid.windows / grid.step / 2).astype(np.intp)[:, None]
    ends = (np.clip(np.arange(columns) + shift, 0, columns) for shift in (reach + 1, -reach))
    pairs, real, imaginary = np.subtract(*(totals[:, row, end] for end in ends))
    return pairs, real + 1j * imaginary


def whales(n_events, seed):
    return simulate.whales(3, n_events / 2, seed=seed).times[:n_events]


def map_speed(seed):
    def rows():
        for n_events in (1000, 10_000, 100_000, 1_000_000):
            times = whales(n_events, seed)
            ours = partial(rhythm.pri_map, times, **GRID)
            fixed, found = timed(partial(ours, phase="fixed"))
            baseline, (pairs, values) = timed(partial(numpy_map, times, found))
            assert (pairs == found.pairs).all()
            assert np.abs(values - found.values).max() < 0.01
            others = partial(ours, phase="fixed", threads=1), ours
            cells = [f"{1e3 * t:.3g} ({baseline / t:.0f}×)" for t in (fixed, *(timed(call)[0] for call in others))]
            default = timed(partial(rhythm.pri_map, times))[0]
            yield f"{len(times):,}", f"{1e3 * baseline:.4g}", *cells, f"{1e3 * default:.3g}"

    header = ["Events", "NumPy", "Fixed phase", "Fixed, one thread", "Restarted phase", "Grid from the data"]
    table(header, rows(), "The map of three whales, in ms")


def memory(seed):
    script = (
        "import timesep\n"
        f"timesep.rhythm.pri_map(timesep.simulate.whales(3, 5e5, seed={seed}).times[:1_000_000]).floor()"
    )
    table(["Events", "Peak of the whole process, MB"], [("1,000,000", peak_megabytes(script))], "Memory")


def floor(seed):
    times = np.cumsum(np.random.default_rng(seed).exponential(1, 300_000))

    def rows():
        for width in (0.01, 0.04, 0.08, 0.16):
            grid = {"shortest": 2, "longest": 10, "relative_width": width, "overlap": 1, "periods": 12, "step": 12}
            restarted, fixed = (rhythm.pri_map(times, phase=phase, **grid) for phase in ("restarted", "fixed"))
            published = rhythm.noise_floor(fixed.widths * fixed.windows, 0.01)[:, None]
            floors = (restarted, restarted.floor()), (fixed, fixed.floor()), (fixed, published)
            yield f"{width:.0%}", *(f"{np.mean(found.strength > level):.2%}" for found, level in floors)

    header = ["Bin width", "Restarted phase", "Fixed phase", "Fixed, the thesis's floor"]
    table(header, rows(), "Poisson cells above a floor set for 1%")


def deinterleavers(seed):
    rng = np.random.default_rng(seed)

    def steady(count, **options):
        return simulate.steady([Source(mean, 0.1) for mean in rng.uniform(1, 100, count)], 1000, seed=rng, **options)

    def radar():
        means = 2e-4 * 10 ** rng.random(6)
        return simulate.steady([Source(m, m * 5e-4 * 20 ** rng.random()) for m in means], 5000, miss=0.05, seed=rng)

    kinds = {
        "2 sources": partial(steady, 2),
        "5 sources": partial(steady, 5),
        "4 sources, 10% missed, 10% clutter": partial(steady, 4, miss=0.1, clutter=0.1),
        "6 radars, 5% missed": radar,
    }
    methods = {"CDIF": rhythm.cdif, "SDIF": rhythm.sdif, "Hough": rhythm.hough, "`separate`": separate}
    rhythm.sdif(steady(2).times)  # Pays for the imports.

    def cell(method, mixtures):
        duration, labels = timed(lambda: [method(mixture.times).labels for mixture in mixtures], 1e-9)
        errors = [metrics.error(mixture.truth, found) for mixture, found in zip(mixtures, labels, strict=True)]
        spread = np.std(errors, ddof=1) / np.sqrt(len(errors))
        return f"{np.mean(errors):.3f} ± {spread:.3f}, {1e3 * duration / len(errors):.0f} ms"

    scenes = {name: [make() for _ in range(20)] for name, make in kinds.items()}
    rows = ((name, *(cell(method, mixtures) for method in methods.values())) for name, mixtures in scenes.items())
    table(["Scene", *methods], rows, "Error and time with nothing given, over 20 scenes")


if __name__ == "__main__":
    parts = {"map": map_speed, "memory": memory, "floor": floor, "deinterleavers": deinterleavers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error(f"choose parts from {', '.join(parts)}")
    for name in options.parts or parts:
        parts[name](options.seed)
