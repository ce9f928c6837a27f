"""How accurate `separate` is: one table of scenes, each with a bound on its mean error over several seeds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pytest

from timesep import Source, metrics, separate, simulate, testing
from timesep.simulate import Mixture

THREE = [Source(1.7, 0.01), Source(4.1, 0.02), Source(6.3, 0.02)]
JITTERY = [Source(mean, 0.1) for mean in (0.9, 1.4, 2.0, 2.8)]
STAGGERED = [Source(1e-3, 1e-6, stagger=(0.9e-3, 1.3e-3, 1.05e-3)), Source(0.77e-3, 1e-6)]

# Parts of scenes.


def part(times, truth, **features):
    return Mixture(np.asarray(times), np.broadcast_to(truth, len(times)), features)


def picked(mixture, which):
    features = {name: values[which] for name, values in mixture.features.items()}
    return Mixture(mixture.times[which], mixture.truth[which], features)


def overlaid(*parts):
    """In time order, with each part's sources numbered apart."""
    times = np.concatenate([one.times for one in parts])
    truth = np.concatenate([np.where(one.truth < 0, -1, one.truth + 100 * k) for k, one in enumerate(parts)])
    features = {name: np.concatenate([one.features[name] for one in parts]) for name in parts[0].features}
    return picked(Mixture(times, truth, features), np.argsort(times, kind="stable"))


def in_turn(*parts):
    starts = np.cumsum([0] + [one.times[-1] + 1 for one in parts[:-1]])
    return overlaid(*(replace(one, times=one.times + start) for one, start in zip(parts, starts, strict=True)))


def clutter(rng, n, end, start=0.0):
    return part(np.sort(rng.uniform(start, end, n)), -1)


def wandering(rng, period, end, start=0.0):
    times = simulate.steady([Source(period, period / 100)], int((end - start) / period), drift=0.02, seed=rng).times
    return part(start + times, 0)


def whales(rng, *args, **options):
    return simulate.whales(*args, **options, seed=rng)


def steady(rng, *args, **options):
    return simulate.steady(*args, **options, seed=rng)


def with_bearings(rng, mixture, paths, noise=1.5):
    """`paths` holds a bearing for each source, or for each source and event. Clutter comes from all round."""
    paths = np.broadcast_to(np.reshape(paths, (len(paths), -1)), (len(paths), len(mixture.times)))
    own = paths[mixture.truth, np.arange(len(mixture.times))] + rng.normal(0, noise, len(mixture.times))
    return replace(
        mixture, features={"bearing_deg": np.where(mixture.truth < 0, rng.uniform(0, 360, len(own)), own % 360)}
    )


# Scenes. Each returns its events, and perhaps options for `separate`.


def many_emitters(rng):
    mixture = steady(rng, [Source(m, m / 500) for m in 10 ** rng.uniform(-3.5, -2.7, 25)], 3000, miss=0.1)
    ranges = {"frequency_mhz": (2e3, 12e3, 3), "angle_deg": (-180, 180, 2)}
    features = {name: rng.normal(rng.uniform(a, b, 25)[mixture.truth], noise) for name, (a, b, noise) in ranges.items()}
    return replace(mixture, features=features)


def dense_emitters(rng):
    sources = [Source(mean, mean * 10 ** rng.uniform(-3.3, -2)) for mean in 10 ** rng.uniform(-3.7, -2.7, 12)]
    return steady(rng, sources, 3000, miss=0.05, clutter=0.02), {"floor": sources}


def clocked_staggers(rng):
    """Cycles whose halves are nearly alike, so that each half passes for a source. Jitter does not add up."""
    cycles = [
        np.repeat(rng.uniform(1, 2.5), 4) * (1 + rng.uniform(-0.1, 0.1, 4) + [0.2, -0.2, 0.2, -0.2]) for _ in "abc"
    ]
    trains = [np.cumsum(np.resize(cycle, 900)) + rng.normal(0, 5e-4, 900) for cycle in cycles]
    return overlaid(*(part(times[(times < 800) & (rng.random(900) > 0.05)], 0) for times in trains))


def close_staggers(rng):
    """The intervals of three of them crowd together, which hides their cycles from a coarse look."""
    cycles = [
        [1.25, 0.9, 1.23, 1.0, 1.24],
        [1.24, 1.25, 0.85, 1.23, 0.9],
        [1.25, 1.23, 1.5, 1.22],
        [0.4, 0.6, 0.45, 0.47],
    ]
    return steady(rng, [Source(np.mean(one), 7e-4, stagger=tuple(one)) for one in cycles], 3000, miss=0.05)


def pulse_pairs(rng, name, change, later_source):
    """A pulse each millisecond, and another 0.21 ms after it whose feature differs by `change`."""
    later = np.tile([0, 1], 600)
    times = np.repeat(np.arange(600) * 1e-3, 2) + 2.1e-4 * later + rng.normal(0, 1e-6, 1200)
    return part(times, later * later_source, **{name: rng.normal(change * later, 1)})


def brief_multipath(rng):
    def emitter(period, start, end, level, source=0):
        times = np.arange(start, end, period)
        return part(times + rng.normal(0, 1e-6, len(times)), source, amplitude_db=rng.normal(level, 1, len(times)))

    lasting = emitter(1.37e-3, 0, 12, 3), emitter(1.93e-3, 1e-4, 12, -3)
    return overlaid(*lasting, emitter(1e-3, 1.5, 2.8, 0), emitter(1e-3, 1.50021, 2.8, -9, -1))


def echoed(rng, clicks, *lags):
    def arrival(lag):
        heard = clicks.times[rng.random(len(clicks.times)) < 0.8]
        return part(heard + lag(heard) + rng.normal(0, 2e-4, len(heard)), -1)

    return overlaid(clicks, *map(arrival, lags))


def echoed_visit(rng):
    """Three visits of a whale. The second has echoes, and starts just before the middle of the events."""
    plain, again = (picked(whales(rng, 1, 2000), slice(count)) for count in (960, 300))
    visits = plain, echoed(rng, picked(whales(rng, 1, 2000), slice(450)), lambda _: 0.08), again
    return overlaid(*(replace(one, times=one.times + 3600 * hour) for hour, one in enumerate(visits)))


def sliding_threshold(rng):
    """The weakest detections lie along a smooth line, as a source's levels would."""
    times = np.sort(rng.uniform(0, 5000, 1000))
    return part(times, -1, snr_db=times / 1500 + rng.exponential(2, 1000))


def buzzes(rng):
    """Each train of usual clicks glides down into a buzz, and a pause follows."""
    gaps = []
    for _ in range(12):
        gaps += [*np.full(rng.integers(40, 120), 0.7), *(0.02 + 0.4 * np.exp(-np.arange(250) / 12)), rng.uniform(3, 8)]
    return part(np.cumsum(gaps * np.exp(rng.normal(0, 0.02, len(gaps)))), 0)


def current_profiler(rng):
    """It pings each second for one minute in ten. A whale at nearly that pace comes by."""
    pings = part((np.arange(0, 12_000, 600)[:, None] + np.arange(60.0)).ravel(), 0)
    return overlaid(pings, wandering(rng, 0.85, 4400, 3700), clutter(rng, 600, 12_000))


def pinger_and_bottom(rng):
    """The return from the bottom comes ever later, and one in five is lost."""
    pings = np.arange(0, 1800, 2.0)
    returns = (pings + 0.9 + 0.2 * np.sin(pings / 300))[rng.random(len(pings)) < 0.8]
    times = np.r_[pings, returns] + rng.normal(0, 2e-4, len(pings) + len(returns))
    return overlaid(part(times, 0), wandering(rng, 0.7, 1200, 600))


def close_pass(rng):
    """One whale's bearing sweeps round as if the array swung. The other is heard only for a part of that time."""
    far = wandering(rng, 0.9, 900)
    mixture = overlaid(wandering(rng, 0.7, 900), picked(far, (abs(far.times - 450) < 15) | (abs(far.times - 450) > 60)))
    mixture = replace(mixture, truth=mixture.truth // 100)
    paths = np.degrees(np.arctan2(np.c_[[80, 2500]], 4 * (np.c_[[450, 550]] - mixture.times)))
    return with_bearings(rng, mixture, paths, 0.7)


def sweep_in_a_silence(rng):
    """A visitor sweeps round by as much as two whales are apart, while both are silent."""
    first, second = (one[abs(one - 300) > 20] for one in (wandering(rng, pace, 600).times for pace in (0.8, 0.85)))
    visitor = wandering(rng, 0.2, 305, 295).times
    paths = (first, 40), (second, 130), (visitor, 220 + 9 * (visitor - 295))
    return overlaid(*(part(times, 0, bearing_deg=rng.normal(path, 0.3, len(times))) for times, path in paths))


def returns_of_pings(rng):
    """Each ping comes back eight times from one sector, through which an animal with no rhythm passes."""
    near = overlaid(*(wandering(rng, 0.1, start + 2, start) for start in np.arange(0, 600, 20))).times
    far, pings = rng.uniform(0, 600, 100), np.repeat(rng.uniform(0, 600, 300), 8)
    return overlaid(
        part(near, 0, bearing_deg=rng.normal(100 + near / 10, 0.3)),
        part(far, 0, bearing_deg=rng.normal(55 + far / 15, 0.3)),
        part(pings + rng.uniform(0, 0.02, len(pings)), -1, bearing_deg=rng.normal(75, 10, len(pings))),
    )


def patchy_features(rng):
    mixture = simulate.with_features(whales(rng, 4, clutter=0.1), seed=rng)
    mixture.features["amplitude_db"][::3] = np.nan
    return mixture


def bearings_for_a_while(rng):
    mixture = with_bearings(rng, whales(rng, 4, 5500), [20, 110, 200, 290])
    mixture.features["bearing_deg"][(mixture.times < 440) | (mixture.times > 1650)] = np.nan
    return mixture


def no_rhythm(rng, bearings, noise):
    return with_bearings(
        rng, part(clutter(rng, 600, 600).times, rng.integers(len(bearings), size=600)), bearings, noise
    )


def useless_features(rng):
    features = {"a": rng.standard_t(2, 600), "b_deg": rng.uniform(0, 360, 600), "c": rng.integers(5, size=600)}
    features |= {"d": np.ones(600), "e": np.full(600, np.nan), "f": rng.exponential(1, 600)}
    return replace(clutter(rng, 600, 600), features=features)


def weak_detections(rng):
    mixture = steady(rng, [Source(1.0, 0.01)], 1200, clutter=0.8)
    return mixture, {"log_odds": rng.normal(np.where(mixture.truth < 0, -1, 1), 1.4)}


def codas(rng):
    starts = np.cumsum(rng.normal(4, 0.3, 60))
    return part((starts[:, None] + np.cumsum(rng.normal([0, 0.3, 0.3, 0.12, 0.12], 0.004, (60, 5)), axis=1)).ravel(), 0)


def duty_cycle(mixture, on, cycle):
    return picked(mixture, mixture.times % cycle < on)


def tide(rng):
    times = clutter(rng, 3000, 40_000).times
    return part(times, -1, level_db=rng.normal(110 + 8 * np.sin(times / 3000 + rng.uniform(0, 6)), 1.5))


def copied_columns(rng, mixture):
    level = rng.normal(120, 5, len(mixture.times))
    copies = {"level_db": level, "peak_db": level + 6, "snr_db": level + rng.normal(-100, 0.1, len(level))}
    return replace(mixture, features=copies)


def ships_turn(rng):
    mixture = whales(rng, 3, 400, clutter=0.05)
    return with_bearings(rng, mixture, np.c_[[40, 100, 220]] + np.interp(mixture.times, [170, 230], [0, 90]))


def overhead(rng):
    """One whale swims over the array, and is silent while its azimuth turns round."""
    mixture = whales(rng, 2, 900)
    mixture = picked(mixture, (mixture.truth == 1) | (abs(mixture.times - 450) > 20))
    places = np.array([[-675, 70, 500], [800, -600, 400]])[mixture.truth] + np.outer(mixture.times, [1.5, 0, 0])
    x, y, z = (places / np.linalg.norm(places, axis=1, keepdims=True) + rng.normal(0, 0.012, places.shape)).T
    angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return replace(mixture, features={"azimuth_deg": angles[0], "elevation_deg": angles[1]})


def silent_turn(rng):
    """The array swings while nobody clicks, so only the pattern of the bearings shows it."""
    mixture = whales(rng, 3, 400)
    mixture = picked(mixture, abs(mixture.times - 200) > 8)
    return with_bearings(rng, mixture, np.c_[[40, 100, 220]] + 90 * (mixture.times > 200))


def still_delays(rng):
    """Each delay is as common as it can be, so near events agree no more than any two do."""
    mixture = whales(rng, 3)
    return replace(mixture, features={"delay_ms": mixture.truth + rng.normal(0, 0.05, len(mixture.times))})


def short_trains(rng):
    mixture = whales(rng, 1, 150)
    mixture = picked(mixture, mixture.times % 50 < 16)
    return with_bearings(rng, mixture, np.full((1, len(mixture.times)), 90.0))


def crossing_on_a_lattice(rng):
    """Two hydrophones whose delay is a whole number of samples, up to 40. Each whale is silent for two minutes."""
    mixture = whales(rng, 2, 900)
    mixture = picked(mixture, abs(mixture.times - np.array([200, 700])[mixture.truth]) > 60)
    paths = 90 + np.c_[[1, -1]] * (mixture.times - 450) / 10
    bearings = np.radians(with_bearings(rng, mixture, paths, 0.5).features["bearing_deg"])
    return replace(mixture, features={"bearing_deg": np.degrees(np.arccos(np.round(40 * np.cos(bearings)) / 40))})


def passed_in_silence(rng):
    """A ship at 4 m/s passes three whales, which all fall silent for the four minutes in which their bearings swing."""
    mixture = whales(rng, 3, 1200)
    mixture = picked(mixture, abs(mixture.times - 600) > 120)
    along, aside = np.c_[[2200, 2400, 2600]], np.c_[[1500, 500, 900]]
    return with_bearings(rng, mixture, np.degrees(np.arctan2(aside, along - 4 * mixture.times)), 0.5)


def passing_subgroups(rng):
    """A ship passes two subgroups of dolphins. They swim in file, so their bearings spread where they are steep."""

    def animal(abeam, aside):
        times = (rng.uniform(0, 1200, 120)[:, None] + np.cumsum(rng.normal(0.03, 0.001, (120, 8)), axis=1)).ravel()
        bearings = np.degrees(np.arctan2(aside, 4 * (abeam - times)))
        return times, rng.normal(bearings, 0.4)

    def subgroup(abeam, aside):
        times, bearings = np.hstack([animal(abeam + lag, aside) for lag in (-6, 0, 6)])
        return part(times, 0, bearing_deg=bearings)

    return overlaid(subgroup(400, 300), subgroup(800, 2500))


# Measures of error.


def wrong_labels(mixture, result):
    return metrics.error(mixture.truth, result.labels)


def wrong_links(mixture, result):
    """For whales without features, whose identity does not last through a pause."""
    return metrics.link_error(mixture.truth, result.labels, times=mixture.times, pause=5.0)


def wrong_echoes(mixture, result):
    """The share of events that are wrongly tied to a click, or wrongly not. All events of no source are echoes."""
    return np.mean(((result.echo_of >= 0) & (mixture.truth[result.echo_of] >= 0)) != (mixture.truth < 0))


def wrong_origins(mixture, result, lag=2.1e-4):
    """The share of echoes that are not tied to the event `lag` before them."""
    right = (result.echo_of >= 0) & np.isclose(mixture.times - mixture.times[result.echo_of], lag, rtol=0.05)
    return 1 - right[mixture.truth < 0].mean()


def wrong_labels_with_bearings(mixture, result):
    known = np.isfinite(mixture.features["bearing_deg"])
    return metrics.error(mixture.truth[known], result.labels[known])


@dataclass(frozen=True)
class Scene:
    make: Callable
    n_sources: int
    error: float
    """Bound on the mean of `measure`. With the option `floor`, on its excess over that with those sources known."""
    measure: Callable = wrong_labels
    miscount: float = 0.0
    """Bound on the mean difference between the count and `n_sources`."""
    model: str | None = None
    seeds: int = 3
    options: dict = field(default_factory=dict)


multipath = partial(pulse_pairs, name="amplitude_db", change=-9, later_source=-1)
SCENES = {
    # Steady sources.
    "three steady": Scene(lambda rng: steady(rng, THREE, 1500), 3, 0.02, model="steady"),
    "misses and clutter": Scene(lambda rng: steady(rng, THREE, 1500, miss=0.2, clutter=0.1), 3, 0.04, model="steady"),
    "short and jittery": Scene(
        lambda rng: (steady(rng, JITTERY, 100), {"floor": JITTERY}), 4, 0.08, miscount=0.4, seeds=5
    ),
    "a third missed": Scene(lambda rng: steady(rng, [Source(1.0, 0.002)], 300, miss=0.35), 1, 0.02),
    "a nearly commensurate stagger": Scene(
        lambda rng: steady(rng, [Source(1, 0.002, stagger=(0.4, 1.6))], 300), 1, 0.02
    ),
    "a staggered emitter": Scene(lambda rng: steady(rng, STAGGERED, 1500, miss=0.05), 2, 0.01),
    "four staggered emitters": Scene(close_staggers, 4, 0.01),
    "staggers with halves alike": Scene(clocked_staggers, 3, 0.01, seeds=12),
    "a dozen dense emitters": Scene(dense_emitters, 12, 0.03, seeds=2),
    "more emitters than timing can tell": Scene(many_emitters, 25, 0.05, miscount=1, seeds=2),
    "weak detections": Scene(weak_detections, 1, 0.04),
    "an emitter between others": Scene(
        lambda rng: in_turn(steady(rng, THREE, 6000), steady(rng, [Source(2.9, 0.01)], 500), steady(rng, THREE, 8000)),
        4,
        0.03,
        lambda mixture, result: metrics.link_error(mixture.truth, result.labels),
        miscount=1,  # The lone emitter may be one of the others, at another pace.
    ),
    # Drifting trains.
    "one whale": Scene(lambda rng: whales(rng, 1), 1, 0.02, wrong_links, model="drifting"),
    "two whales": Scene(lambda rng: whales(rng, 2), 2, 0.06, wrong_links, model="drifting"),
    "three whales": Scene(lambda rng: whales(rng, 3), 3, 0.09, wrong_links, model="drifting"),
    "three whales for four hours": Scene(lambda rng: whales(rng, 3, 14_000), 3, 0.09, wrong_links, seeds=2),
    "ten whales": Scene(lambda rng: whales(rng, 10, 600, clutter=0.1), 10, 0.6, wrong_links, miscount=2, seeds=2),
    "two species": Scene(
        lambda rng: steady(rng, [Source(1.0, 0.01), Source(0.06, 0.001)], 3000, drift=0.02, miss=0.05), 2, 0.03
    ),
    "two species, two of each": Scene(
        lambda rng: overlaid(*(wandering(rng, period, 100) for period in (1.1, 0.8, 0.13, 0.09))),
        4,
        0.1,
        wrong_links,
        miscount=0.4,
    ),
    "a brief fast train between encounters": Scene(
        lambda rng: in_turn(whales(rng, 2, 1200), wandering(rng, 0.05, 15), whales(rng, 2, 300)),
        3,
        0.06,
        wrong_links,
        miscount=1,  # It may be one of the whales, at another pace.
        seeds=5,
    ),
    "an echosounder among whales": Scene(
        lambda rng: overlaid(whales(rng, 2), steady(rng, [Source(2.0, 2e-4)], 150)), 3, 0.06, wrong_links, model="mixed"
    ),
    "a current profiler at a whale's pace": Scene(current_profiler, 2, 0.02),
    "an echosounder and its return": Scene(pinger_and_bottom, 2, 0.05),
    "usual clicks and buzzes": Scene(buzzes, 1, 0.03, seeds=6),
    "codas": Scene(codas, 1, 0.05),
    "whales on a duty cycle": Scene(lambda rng: duty_cycle(whales(rng, 2, 3000), 60, 300), 2, 0.06, wrong_links),
    "a shower of clutter": Scene(
        lambda rng: overlaid(whales(rng, 2, 600), clutter(rng, 1000, 260, 200)), 2, 0.15, wrong_links
    ),
    "one whale in hours of clutter": Scene(
        lambda rng: in_turn(clutter(rng, 2000, 2000), whales(rng, 1, 400), clutter(rng, 9000, 9000)),
        1,
        0.15,
        wrong_links,
    ),
    "a brief encounter in long clutter": Scene(
        lambda rng: overlaid(clutter(rng, 12_000, 40_000), wandering(rng, 0.4, 17_030, 17_000)), 1, 0.15, wrong_links
    ),
    # Features.
    "patchy features": Scene(patchy_features, 4, 0.04),
    "bearings for a while": Scene(bearings_for_a_while, 4, 0.03, wrong_labels_with_bearings, miscount=0.5, seeds=2),
    "bearings with no rhythm": Scene(lambda rng: no_rhythm(rng, [359, 24, 49], 2), 3, 0.03),
    "two bearings six deviations apart": Scene(lambda rng: no_rhythm(rng, [100, 112], 2), 2, 0.03, seeds=5),
    "whales with copied columns": Scene(lambda rng: copied_columns(rng, whales(rng, 2)), 2, 0.06, wrong_links),
    "a ship's turn": Scene(ships_turn, 3, 0.04),
    "a ship's turn in a silence": Scene(silent_turn, 3, 0.02),
    "whales that are passed in a silence": Scene(passed_in_silence, 3, 0.05),
    "a close pass that is no turn": Scene(close_pass, 2, 0.03),
    "a sweep in a silence that is no turn": Scene(sweep_in_a_silence, 3, 0.02),
    "a sparse path through the returns of pings": Scene(returns_of_pings, 2, 0.02),
    "a whale that passes overhead": Scene(overhead, 2, 0.02),
    "subgroups that spread as they are passed": Scene(passing_subgroups, 2, 0.02),
    "three still delays": Scene(still_delays, 3, 0.02),
    "a few short trains from one bearing": Scene(short_trains, 1, 0.05),
    "crossing bearings on a lattice, with silences": Scene(crossing_on_a_lattice, 2, 0.04),
    # Nothing but clutter.
    "useless features": Scene(useless_features, 0, 0, model="none"),
    "clutter on a duty cycle": Scene(lambda rng: duty_cycle(clutter(rng, 10_000, 60_000), 60, 300), 0, 0, model="none"),
    "clutter on a brief duty cycle": Scene(
        lambda rng: duty_cycle(clutter(rng, 20_000, 60_000), 3, 60), 0, 0, model="none"
    ),
    "a tide in the level of clutter": Scene(tide, 0, 0, model="none"),
    "a threshold that slides": Scene(sliding_threshold, 0, 0, model="none", seeds=20),
    "clutter with copied columns": Scene(lambda rng: copied_columns(rng, clutter(rng, 1000, 1000)), 0, 0, model="none"),
    # Echoes.
    "echoes of whales": Scene(lambda rng: simulate.with_echoes(whales(rng, 2), seed=rng), 2, 0.05, wrong_echoes),
    "echoes of steady sources": Scene(
        lambda rng: simulate.with_echoes(steady(rng, [Source(0.9, 0.02), Source(1.37, 0.02)], 500), seed=rng),
        2,
        0.05,
        wrong_echoes,
    ),
    "echoes that begin late": Scene(
        lambda rng: in_turn(whales(rng, 2, 900), simulate.with_echoes(whales(rng, 2), seed=rng)), 2, 0.05, wrong_echoes
    ),
    "echoes in one visit of three": Scene(echoed_visit, 1, 0.015, wrong_echoes),
    "an echo whose lag swings": Scene(
        lambda rng: echoed(rng, whales(rng, 1), lambda times: 0.15 + 0.1 * np.sin(times / 20)), 1, 0.05, wrong_echoes
    ),
    "echoes from the surface and the bottom": Scene(
        lambda rng: echoed(rng, whales(rng, 1), lambda times: 0.04 + times / 2e4, lambda times: 0.3 - times / 1e4),
        1,
        0.05,
        wrong_echoes,
    ),
    "an echo later than the next click": Scene(
        lambda rng: echoed(rng, wandering(rng, 0.5, 200), lambda _: 0.72), 1, 0.1, partial(wrong_origins, lag=0.72)
    ),
    "a pair of like pulses": Scene(partial(multipath, change=0, later_source=0), 1, 0.01),
    "a pair of pulses on two carriers": Scene(
        partial(pulse_pairs, name="frequency_mhz", change=40, later_source=1), 2, 0.01
    ),
    "multipath": Scene(multipath, 1, 0.05, wrong_origins),
    "multipath, with the count given": Scene(multipath, 1, 0.05, wrong_origins, options={"n_sources": 1}),
    **{
        f"multipath by {name}": Scene(partial(multipath, name=name), 1, 0.05, wrong_origins, seeds=1)
        for name in ("PA", "SPL", "RL", "rssi", "PeakAmplitude")
    },
    "brief multipath in long input": Scene(brief_multipath, 3, 0.1, wrong_origins, seeds=2),
}


def run(scene, seed):
    made = scene.make(np.random.default_rng(seed))
    mixture, options = made if isinstance(made, tuple) else (made, {})
    known = options.pop("floor", None)
    result = separate(mixture.times, features=mixture.features, **options, **scene.options)
    testing.check_separation(result)
    floor = scene.measure(mixture, separate(mixture.times, sources=known)) if known else 0
    return result.n_sources, round(float(scene.measure(mixture, result) - floor), 4), result.model


@pytest.mark.parametrize("name", SCENES)
def test_the_count_and_the_error_are_within_bounds_on_average(name):
    scene = SCENES[name]
    counts, errors, models = zip(*(run(scene, seed) for seed in range(scene.seeds)), strict=True)
    found = f"counts {counts}, errors {errors}, models {models}"
    assert np.mean(np.abs(np.array(counts) - scene.n_sources)) <= scene.miscount, found
    assert np.mean(errors) <= scene.error, found
    assert scene.model is None or set(models) == {scene.model}, found
