"""Rerun the tables of Young, *Timing based source separation*, beside the published figures and the default.

    python bench/thesis.py [TABLE ...] [--effort 1] [--seed 0] [--page docs/thesis.md [--default-only]]

Every row of a column runs on the same scenes, the slow methods on the first of them only.
"""

import argparse
import math
import re
import sys
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from timesep import Source, metrics, rhythm, separate, simulate, theory
from timesep.timing import Search

A22, A23, A24 = (Search(name, published=True) for name in ("timeout", "fixed-width", "restart"))
SIGMA = 0.1
LONGEST = 100 + 5 * SIGMA
QUICK = dict.fromkeys(range(1, 6), 100)
SLOW = {1: 100, 2: 100, 3: 40, 4: 16, 5: 8}
COUNTING = dict.fromkeys(range(1, 6), 8)
RADAR = (Source(50, 0.8), Source(72, 0.4), Source(84, 0.04))
NEURONS = (Source(0.17, 0.02), Source(0.45, 0.02))
options = argparse.Namespace(effort=1.0, seed=0, threads=None)


@dataclass(frozen=True, eq=False)
class Scene:
    sources: list
    times: np.ndarray
    truth: np.ndarray
    runs: dict = field(default_factory=dict)

    def run(self, method, *arguments):
        """The result of `method(self, *arguments)`, which several tables may share."""
        if (method, arguments) not in self.runs:
            self.runs[method, arguments] = method(self, *arguments)
        return self.runs[method, arguments]

    def error(self, method, *arguments):
        return self.error_of(self.run(method, *arguments))

    def error_of(self, result):
        """With no result, all events count as one source's."""
        return metrics.error(self.truth, np.zeros(len(self.truth)) if result is None else result.labels)

    def count(self, method, *arguments):
        result = self.run(method, *arguments)
        return 0 if result is None else result.n_sources

    def miscounted(self, method, *arguments):
        return self.count(method, *arguments) != len(self.sources)


@cache
def scene(kind, k, trial):
    rng = np.random.default_rng([options.seed, sum(kind.encode()), k, trial])
    if kind in ("radar", "neurons"):
        sources, n_events = (RADAR, 1000) if kind == "radar" else (NEURONS, 16)
    else:
        means, n_events = {
            "grid": (rng.choice(np.linspace(1, 100, 50), k), 100),
            "wide": (rng.uniform(1, 100, k), 1000),
            "short": (rng.uniform(0.5, 3, k), 100),
        }[kind]
        sources = [Source(mean, SIGMA) for mean in means.tolist()]
    mixture = simulate.steady(sources, n_events, seed=rng)
    return Scene(list(sources), mixture.times, mixture.truth)


def scenes(kind, k, trials):
    return [scene(kind, k, trial) for trial in range(max(2, round(trials * options.effort)))]


# Methods: each takes a scene and gives a Separation, or None if it finds no starting values.


def known(s, search="beam"):
    return separate(s.times, sources=s.sources, search=search, threads=options.threads)


def default(s, n_sources=None):
    return separate(s.times, n_sources=n_sources, threads=options.threads)


def refined(s, starts, fit, search=A23):
    if not starts:
        return None
    if fit == "guess":
        return theory.best_guess(s.times, starts, search=search, threads=options.threads)
    return separate(s.times, start=starts, fit=fit, search=search, threads=options.threads)


def histogram_starts(s, peaks):
    return rhythm.histogram_sources(s.times, len(s.sources), peaks=peaks, longest=LONGEST, jitter=SIGMA)


def from_histogram(s, peaks, fit, search):
    return refined(s, histogram_starts(s, peaks), fit, search)


def from_search(s, count, fit):
    return refined(s, rhythm.sequential_search(s.times, count, longest=LONGEST, jitter=SIGMA, std=1.3), fit)


def by_mdl(s, fit):
    results = [result for count in range(1, 6) if (result := s.run(from_search, count, fit))]
    return min(results, key=description_length, default=None)


def from_autocorrelation(s):
    found = rhythm.histogram(s.times, shortest=0.3, longest=3.2, bin_width=0.1, overlap=1, phase="fixed")
    return refined(s, rhythm.autocorrelation_sources(found, false_alarm=0.05, std_range=(0.01, 0.5)), "am")


def radar_fit(s, count):
    return refined(s, rhythm.histogram_sources(s.times, count, longest=100, bin_width=1), "am")


def description_length(result):
    return min(result.mdl.values())


# Tables: a header, and rows of (method, published figures, a function that gives our cells).
# The rows of the default have None for their published figures.


def cell(values, digits=4):
    if not len(values):
        return "none"
    error = f" ± {np.std(values, ddof=1) / math.sqrt(len(values)):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{error} ({len(values)})"


def with_mean(groups, digits=4):
    """A cell for each group and, if they are those of K = 1 to 5, one for the mean of their means."""
    cells = [cell(group, digits) for group in groups]
    if len(groups) == 5:
        groups = [group for group in groups if len(group) > 1]
        error = math.hypot(*(np.std(group, ddof=1) / math.sqrt(len(group)) for group in groups)) / len(groups)
        cells.append(f"{np.mean([np.mean(group) for group in groups]):.{digits}f} ± {error:.{digits}f}")
    return cells


def over(kind, counts, trials, measure, digits=4):
    return lambda: with_mean([[measure(s) for s in scenes(kind, k, trials[k])] for k in counts], digits)


def wide(trials, method, *arguments, first=2):
    return over("wide", range(first, 6), trials, lambda s: s.error(method, *arguments))


def columns(first):
    return [f"K = {k}" for k in range(first, 6)] + ["Mean"] * (first == 1)


def given_count(s):
    return s.run(default, len(s.sources))


def table_2_2_1():
    def by_width(name):
        searches = [Search(name, cap=2**power, published=True) for power in range(1, 6)]
        return lambda: [cell([s.error_of(known(s, each)) for s in scenes("grid", 2, 1000)]) for each in searches]

    return ["a = K", "K²", "K³", "K⁴", "K⁵"], [
        ("A2.3", "0.0083 0.0026 0.0025 0.0025 0.0025", by_width("fixed-width")),
        ("A2.4", "0.0088 0.0026 0.0025 0.0025 0.0025", by_width("restart")),
        ("Sources given", None, lambda: [cell([s.error(known) for s in scenes("grid", 2, 1000)])] * 5),
    ]


def table_2_3_2():
    return columns(2), [
        ("Known", "0.0022 0.0044 0.0085 0.0171", wide(QUICK, known, A23)),
        ("Guess", "0.0325 0.2257 0.4121 0.4993", wide(SLOW, from_histogram, "highest", "guess", A23)),
        ("AM", "0.0306 0.0566 0.1005 0.1355", wide(SLOW, from_histogram, "highest", "am", A23)),
        ("EMV", "0.0307 0.1427 0.3919 0.4538", wide(SLOW, from_histogram, "highest", "em", A23)),
        ("Sources given", None, wide(QUICK, known)),
        ("K given", None, wide(QUICK, given_count)),
    ]


def table_2_3_3():
    return columns(2), [
        ("EMV", "0.0162 0.0471 0.1178 0.2147", wide(SLOW, from_histogram, "highest", "em", A23)),
        ("K given", None, wide(QUICK, given_count)),
    ]


def table_2_3_4():
    return columns(2), [
        ("Known", "0.0018 0.0046 0.0076 0.0310", wide(QUICK, known, A24)),
        ("Guess", "0.0173 0.0611 0.1211 0.2405", wide(SLOW, from_histogram, "expected", "guess", A24)),
        ("Sources given", None, wide(QUICK, known)),
        ("K given", None, wide(QUICK, given_count)),
    ]


def table_2_4_1():
    def wrong(trials, method, *arguments):
        return over("wide", range(1, 6), trials, lambda s: s.miscounted(method, *arguments), 2)

    # The cluster number is the count of the fit with five sources, which MDL needs as well.
    return columns(1), [
        ("AM, cluster number", "0.23 0.82 0.89 0.87 0 0.56", wrong(COUNTING, from_search, 5, "am")),
        ("EMV, cluster number", "0.62 0.85 0.93 0.90 0 0.66", wrong(COUNTING, from_search, 5, "em")),
        ("AM, MDL", "0 0.05 0.11 0.29 0.25 0.14", wrong(COUNTING, by_mdl, "am")),
        ("EMV, MDL", "0 0.05 0.13 0.24 0.16 0.12", wrong(COUNTING, by_mdl, "em")),
        ("Nothing given", None, wrong(QUICK, default)),
    ]


def table_2_4_2():
    def at_k(fit):
        return over("wide", range(1, 6), COUNTING, lambda s: s.error(from_search, len(s.sources), fit))

    return columns(1), [
        ("AM at K̂", "0 0.0061 0.0156 0.0526 0.1305 0.0410", wide(COUNTING, by_mdl, "am", first=1)),
        ("EMV at K̂", "0 0.0086 0.0159 0.0579 0.1275 0.0420", wide(COUNTING, by_mdl, "em", first=1)),
        ("AM at K", "0 0.0142 0.0338 0.0907 0.1655 0.0608", at_k("am")),
        ("EMV at K", "0 0.0114 0.0343 0.0818 0.1399 0.0535", at_k("em")),
        ("Nothing given", None, wide(QUICK, default, first=1)),
        ("K given", None, wide(QUICK, given_count, first=1)),
    ]


def table_2_4_3():
    def spread(method):
        tallies = [np.bincount([s.count(method) for s in scenes("short", k, 100)]) for k in range(1, 6)]
        return [", ".join(f"{k}: {100 * n / t.sum():.0f}" for k, n in enumerate(t) if n) for t in tallies] + [""]

    def wrong(method):
        return over("short", range(1, 6), QUICK, lambda s: s.miscounted(method), 2)

    published = [
        "0: 22, 1: 78",
        "0: 2, 1: 19, 2: 72, 3: 6, 5: 1",
        "1: 5, 2: 27, 3: 50, 4: 9, 5: 6, 6: 1, 7: 1, 8: 1",
        "2: 6, 3: 12, 4: 38, 5: 20, 6: 12, 7: 6, 8: 4, 9: 2",
        "2: 1, 3: 2, 4: 6, 5: 31, 6: 27, 7: 18, 8: 10, 9: 5",
        "",
    ]
    return columns(1), [
        ("K̂: % of scenes, A3.6", published, lambda: spread(from_autocorrelation)),
        ("K̂: % of scenes", None, lambda: spread(default)),
        ("Wrong counts, A3.6", "0.22 0.28 0.50 0.62 0.69 0.46", wrong(from_autocorrelation)),
        ("Wrong counts", None, wrong(default)),
    ]


def table_2_4_4():
    def errors(method, right_only):
        groups = [
            [s for s in scenes("short", k, 100) if not (right_only and s.miscounted(method))] for k in range(1, 6)
        ]
        return with_mean([[s.error(method) for s in group] for group in groups])

    return columns(1), [
        ("All scenes, A3.6", "0 0.1663 0.2979 0.3479 0.3940 0.2412", lambda: errors(from_autocorrelation, False)),
        ("All scenes", None, lambda: errors(default, False)),
        ("Where K̂ = K, A3.6", "0 0.0839 0.1418 0.2168 0.2452 0.1375", lambda: errors(from_autocorrelation, True)),
        ("Where K̂ = K", None, lambda: errors(default, True)),
    ]


def table_2_5_1():
    def by_count(trials, measure, digits):
        return lambda: [cell([measure(s, k) for s in scenes("radar", 3, trials)], digits) for k in range(1, 6)]

    def chosen():
        counts = [s.count(default) for s in scenes("radar", 3, 20)]
        return [f"{counts.count(k)} of {len(counts)}" for k in range(1, 6)]

    lengths = by_count(3, lambda s, k: description_length(s.run(radar_fit, k)), 0)
    return columns(1)[:-1], [
        ("MDL", "4111.9 2662.1 209.8 379.8 500.9", lengths),
        ("Error", "0.9990 0.5630 0.0040 0.2210 0.3710", by_count(3, lambda s, k: s.error(radar_fit, k), 4)),
        ("Error, K imposed", None, by_count(20, lambda s, k: s.error(default, k), 4)),
        ("Count chosen", None, chosen),
    ]


def table_3_2_1():
    def offered(peaks):
        def measure(s):
            means = np.array([source.mean for start in histogram_starts(s, peaks) for source in start])
            return all((np.abs(means - source.mean) < 5 * SIGMA).any() for source in s.sources)

        return over("wide", range(2, 6), QUICK, measure, 2)

    return columns(2), [
        ("A3.2*", "0.0241 0.1233 0.2225 0.3377", wide(SLOW, from_histogram, "highest", "guess", A24)),
        ("A3.2", "0.0173 0.0611 0.1211 0.2405", wide(SLOW, from_histogram, "expected", "guess", A24)),
        ("Scenes with a peak for every source, A3.2*", "", offered("highest")),
        ("Scenes with a peak for every source, A3.2", "", offered("expected")),
        ("K given", None, wide(QUICK, given_count)),
    ]


def neurons():
    def cells(method, *arguments):
        errors = np.array([s.error(method, *arguments) for s in scenes("neurons", 2, 200)])
        return [cell(errors), cell(errors == 0, 2)]

    return ["Error", "Scenes without an error"], [
        ("A2.2", ["0", "1 of 1"], lambda: cells(known, A22)),
        ("Sources given", None, lambda: cells(known)),
        ("K given", None, lambda: cells(given_count)),
        ("Nothing given", None, lambda: cells(default)),
    ]


TABLES = {
    "2.2.1": table_2_2_1,
    "2.3.2": table_2_3_2,
    "2.3.3": table_2_3_3,
    "2.3.4": table_2_3_4,
    "2.4.1": table_2_4_1,
    "2.4.2": table_2_4_2,
    "2.4.3": table_2_4_3,
    "2.4.4": table_2_4_4,
    "2.5.1": table_2_5_1,
    "3.2.1": table_3_2_1,
    "neurons": neurons,
}


def line(*cells):
    return "| " + " | ".join(cells) + " |"


def markdown(name, old=""):
    """The table. Our runs of the thesis's methods are taken from `old`, if it has them."""
    header, rows = TABLES[name]()
    lines = [line("", "Run", *header), line(*["---"] * (len(header) + 2))]
    for method, published, ours in rows:
        method = method.replace("*", r"\*")
        if published is None:
            lines.append(line(method, "**default**", *ours()))
            continue
        if published:
            lines.append(line(method, "published", *(published.split() if isinstance(published, str) else published)))
        kept = [row for row in old.splitlines() if row.startswith(line(method, "ours"))]
        lines.append(kept[0] if kept else line(method, "ours", *ours()))
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of scenes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--page", type=Path, help="also rewrite the tables in this page")
    parser.add_argument("--default-only", action="store_true", help="keep the page's runs of the thesis's methods")
    parser.parse_args(namespace=options)
    if not set(options.tables) <= set(TABLES) or (options.default_only and not options.page):
        parser.error(f"choose tables from {', '.join(TABLES)}, and give --page with --default-only")
    for name in options.tables or TABLES:
        began, page = time.process_time(), options.page.read_text("utf-8") if options.page else ""
        place = re.search(rf"<!-- table {re.escape(name)} -->\n\n((?:\|.*\n)*)", page)
        table = markdown(name, place[1] if place and options.default_only else "")
        print(f"## {name}\n\n{table}\n", flush=True)
        print(f"{time.process_time() - began:.0f} s of CPU\n", file=sys.stderr)
        if place:
            options.page.write_text(f"{page[: place.start(1)]}{table}\n{page[place.end(1) :]}", "utf-8")


if __name__ == "__main__":
    main()
