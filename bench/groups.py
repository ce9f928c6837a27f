"""Error, count and time of `separate` on moving groups, beside a Stone Soup tracker and scikit-learn's DBSCAN.

python bench/groups.py [TABLE.csv ...] [--seed 0] [--tune]

A table has the columns `time` (seconds), `source` (negative or empty for clutter) and features, among them a direction
in degrees. timesep gets every feature and no setting. The peers get the times and directions, and the best settings of
a small grid: for simulated groups the best on other seeds, and for a table the best on the very labels that are scored,
which favours them. `--tune` searches the grid again, which takes minutes; without it, a table that is not in `TUNED`
gets the settings of the simulated groups.
"""

import argparse
from datetime import datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from _measure import table, timed
from sklearn.cluster import DBSCAN
from stonesoup.hypothesiser.distance import DistanceHypothesiser
from stonesoup.measures import Mahalanobis
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.types.detection import Detection
from stonesoup.types.state import GaussianState
from stonesoup.types.track import Track
from stonesoup.updater.kalman import KalmanUpdater

from timesep import metrics, separate, simulate
from timesep._kinds import quantity_of

SIZES, TRIALS, DURATION, CLUTTER = (2, 5, 10), 5, 600, 0.05
CONFIRMED, TENTATIVE = 4, 20  # A track with fewer events than this ends after so many seconds of silence.
GATE = 4.0  # Deviations within which a track may take an event.
FIRST_RATE = 0.2  # Deviation of a new track's rate, in degrees a second.
NEAR = 20.0  # Degrees. A track that is further from an event is not tried, which saves most of the tracker's time.
FEWEST = (5, 10, 20, 40, 80)  # Events in a peer's source; smaller ones are clutter. Tuned with its other settings.
GRIDS = {
    "Stone Soup": {"noise": (0.7, 1.0, 1.5), "diffusion": (3e-6, 1e-5, 3e-5, 1e-4), "patience": (200, 400)},
    "DBSCAN": {"seconds": (10, 20, 40, 80, 160, 320), "degrees": (1, 2, 4, 8, 16), "neighbours": (3, 5, 10, 20)},
}
TUNED = {  # For each scene and peer, the settings and the fewest events in a source.
    "simulated": {
        "Stone Soup": ({"noise": 1.0, "diffusion": 3e-6, "patience": 200}, 80),
        "DBSCAN": ({"seconds": 40, "degrees": 2, "neighbours": 10}, 40),
    },
    "false_killers": {
        "Stone Soup": ({"noise": 1.5, "diffusion": 1e-5, "patience": 200}, 5),
        "DBSCAN": ({"seconds": 40, "degrees": 8, "neighbours": 3}, 5),
    },
}


def directions(mixture):
    """One column for each angle, cut at its widest gap so that no path crosses the end of the circle."""
    columns = []
    for values in (values % 360 for name, values in mixture.features.items() if quantity_of(name) == "angle"):
        ordered = np.sort(values)
        columns.append((values - ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]) % 360)
    return np.column_stack(columns)


def stone_soup(mixture, noise, diffusion, patience):
    """A constant-velocity Kalman filter for each track. An event goes to the likeliest track, or else starts one.

    Confirmed tracks choose before tentative ones.
    `noise` is in degrees and `diffusion` in square degrees a cubic second. A track ends after `patience` seconds alone.
    """
    angles = directions(mixture)
    axes = angles.shape[1]
    sensor = LinearGaussian(2 * axes, tuple(range(0, 2 * axes, 2)), noise**2 * np.eye(axes))
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(diffusion)] * axes))
    updater = KalmanUpdater(sensor)
    hypothesiser = DistanceHypothesiser(predictor, updater, Mahalanobis(), missed_distance=GATE)
    prior = np.diag([noise**2, FIRST_RATE**2] * axes)
    live, labels = {}, []
    for index, (time, angle) in enumerate(zip(mixture.times, angles, strict=True)):
        now = datetime(2000, 1, 1) + timedelta(seconds=time)
        live = {track: own for track, own in live.items() if is_alive(track, now, patience)}
        detection = Detection(angle, timestamp=now, measurement_model=sensor)
        near = (track for track in live if is_near(track.state, angle, now))
        gated = [(track, one) for track in near for one in hypothesiser.hypothesise(track, {detection}, now) if one]
        if gated:
            track, hypothesis = min(gated, key=lambda pair: (len(pair[0]) < CONFIRMED, surprise(pair[1])))
            track.append(updater.update(hypothesis))
        else:
            track = Track([GaussianState(np.kron(angle, [1, 0]), prior, now)])
        labels.append(live.setdefault(track, index))
    return np.array(labels)


def surprise(hypothesis):
    """Twice the negative log likelihood. By distance alone, a stale and vague track would rob a sharp one."""
    return hypothesis.distance**2 + np.linalg.slogdet(hypothesis.measurement_prediction.covar)[1]


def is_alive(track, now, patience):
    return (now - track.timestamp).total_seconds() <= (patience if len(track) >= CONFIRMED else TENTATIVE)


def is_near(state, angle, now):
    place, rate = np.asarray(state.state_vector).reshape(-1, 2).T
    return np.abs(place + rate * (now - state.timestamp).total_seconds() - angle).max() < NEAR


def dbscan(mixture, seconds, degrees, neighbours):
    """Clusters of events that have so many `neighbours` within so many `seconds` and `degrees`."""
    points = np.column_stack([mixture.times / seconds, directions(mixture) / degrees])
    return DBSCAN(eps=1, min_samples=neighbours).fit_predict(points)


PEERS = {"Stone Soup": stone_soup, "DBSCAN": dbscan}


def without_small(labels, fewest):
    return np.where(np.bincount(labels + 1)[labels + 1] >= fewest, labels, -1)


def tune(name, mixtures):
    """The settings of a peer, and the size of its smallest source, with the least mean error."""
    tried = []
    for values in product(*GRIDS[name].values()):
        settings = dict(zip(GRIDS[name], values, strict=True))
        runs = [(mixture.truth, PEERS[name](mixture, **settings)) for mixture in mixtures]
        for fewest in FEWEST:
            errors = [metrics.error(truth, without_small(labels, fewest)) for truth, labels in runs]
            tried.append((np.mean(errors), (settings, fewest)))
    return min(tried, key=lambda one: one[0])[1]


def passing(size, *seed):
    rng = np.random.default_rng([size, *seed])
    return simulate.passing(simulate.whales(size, DURATION, clutter=CLUTTER, seed=rng), seed=rng)


def read(path):
    frame = pd.read_csv(path).sort_values("time", kind="stable")
    times, truth = frame.pop("time").to_numpy(float), frame.pop("source").fillna(-1).to_numpy(np.int64)
    return simulate.Mixture(times, truth, {name: column.to_numpy(float) for name, column in frame.items()})


def count(labels):
    return len(np.unique(labels[labels >= 0]))


def rows(scene, mixtures, tuned):
    def ours(mixture):
        return separate(mixture.times, features=mixture.features, threads=1).labels

    def peer(name, mixture):
        settings, fewest = tuned[name]
        return without_small(PEERS[name](mixture, **settings), fewest)

    events, sources = np.mean([(len(mixture.times), count(mixture.truth)) for mixture in mixtures], axis=0)
    for name, method in ({"timesep": ours} | {name: partial(peer, name) for name in PEERS}).items():
        scores = []
        for mixture in mixtures:
            seconds, labels = timed(partial(method, mixture))
            scores.append([metrics.error(mixture.truth, labels), count(labels), seconds])
        error, found, seconds = np.mean(scores, axis=0)
        yield scene, f"{events:,.0f}", sources, name, f"{error:.3f}", f"{found:.4g}", seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", type=Path, metavar="TABLE", help="labelled events, as CSV")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", action="store_true", help="find the peers' settings again, and print them")
    args = parser.parse_args()
    tables, tuned = {path.stem: [read(path)] for path in args.tables}, TUNED
    if args.tune:
        training = {"simulated": [passing(size, 0, 0, 1) for size in SIZES]} | tables  # No scored seed ends in 1.
        tuned = {scene: {name: tune(name, mixtures) for name in PEERS} for scene, mixtures in training.items()}
        print(f"TUNED = {tuned}\n", flush=True)

    def every_row():
        for size in SIZES:
            mixtures = [passing(size, args.seed, trial, 0) for trial in range(TRIALS)]
            yield from rows(f"{size} simulated whales, mean of {TRIALS}", mixtures, tuned["simulated"])
        for scene, mixtures in tables.items():
            note = "" if scene in tuned else " (peers not tuned on it)"
            yield from rows(scene + note, mixtures, tuned.get(scene, tuned["simulated"]))

    header = ["Group", "Events", "Sources", "Method", "Error", "Sources found", "Seconds on one thread"]
    table(header, every_row(), "Moving groups")


if __name__ == "__main__":
    main()
