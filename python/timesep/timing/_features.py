"""Features as users give them, and starting values for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._kinds import is_elevation, turn_of
from timesep.timing._sample import Floats, Sample

# All are guesses.
_FEW_VALUES = 96  # Among so few distinct values, any may be common.
_STRETCHES, _STRETCH = 8, 400  # Of long input, so many stretches of so many events describe a feature.
_NEIGHBOURS = 12  # A source's last event is among this many.
_TURNS = 48  # Or this many, if dozens of sources take turns.
_THINNING = 6.0  # Standard deviations by which pairs must thin out to show a cluster.
_LEAST_GAIN = 12.0  # Nats by which neighbours in time must agree for a feature to be used from the start.
_COPIED = 0.5  # Share of its variance that others of its kind must explain for a feature to repeat them.
_ROUNDING = 0.1  # Share of its changes by which an angle may differ from one that it repeats.
_LATTICE = 0.1  # Share of values that repeat a neighbour's exactly, if they lie on a lattice.
_PLACEHOLDERS = (0, -1, -99, 999, -999, 9999, -9999)
_PLACEHOLDER_EXCESS = 6
_STEEPEST = 0.26  # Of a turn: a right angle, and some noise.
_WIDEST_CELL = 1 / 48  # Of a turn.


def as_vector(values: ArrayLike, name: str, n_events: int) -> Floats:
    """One number for each event, with NaN for a missing one."""
    try:
        masked = hasattr(values, "mask") and isinstance(values, np.ndarray)  # Without importing numpy.ma.
        vector: Floats = (
            np.ma.asarray(values, np.float64).filled(np.nan).copy() if masked else np.array(values, np.float64)
        )
    except (TypeError, ValueError) as problem:
        raise ValueError(f"{name} is not numeric ({problem}); give numbers, with NaN for a missing one") from None
    if vector.shape != (n_events,):
        raise ValueError(f"{name} has shape {vector.shape}; give one value for each of the {n_events} events")
    return vector


def as_features(features: Mapping[str, ArrayLike] | None, n_events: int) -> dict[str, Floats]:
    """Checked features by name. A data frame will do."""
    if features is None:
        return {}
    if not hasattr(features, "items"):
        raise ValueError(f"features is of type {type(features).__name__}; give a mapping, such as {{'bearing_deg': b}}")
    vectors = {str(name): as_vector(values, f"feature {name!r}", n_events) for name, values in features.items()}
    if len(vectors) > _core.MOST_FEATURES:
        raise ValueError(f"{len(vectors)} features are more than the limit of {_core.MOST_FEATURES}; give the best few")
    for name, vector in vectors.items():
        if np.isinf(vector).any():
            raise ValueError(
                f"feature {name!r} is infinite at event {np.isinf(vector).argmax()}; use NaN if it is missing"
            )
    return vectors


def group_means(values: Floats, groups: NDArray[np.integer[Any]], count: int, turn: float) -> Floats:
    """The mean of `values` in each of `count` groups, round the circle if there is a `turn`."""
    known = ~np.isnan(values) & (groups >= 0)
    values, groups = values[known], groups[known]
    with np.errstate(invalid="ignore"):
        sizes = np.bincount(groups, minlength=count)
        if not turn:
            return np.asarray(np.bincount(groups, values, count) / sizes)
        angles = values * (2 * math.pi / turn)
        sines, cosines = (np.bincount(groups, part(angles), count) / sizes for part in (np.sin, np.cos))
        means: Floats = np.arctan2(sines, cosines) * (turn / (2 * math.pi))
        return means % turn if values.min(initial=0.0) >= 0 else means


def identifies(feature: _core.Feature) -> bool:
    """Whether `feature` can tell sources apart by itself."""
    return feature.kind in (_core.Kind.position, _core.Kind.signature)


def wrap(values: Floats, turn: float) -> Floats:
    """`values` within half a turn of 0, if there is a `turn`."""
    return values - turn * np.rint(values / turn) if turn else values


def describe(sample: Sample, names: Sequence[str], kinds: Sequence[str]) -> Sample:
    """`sample`, with starting values for its features.

    Columns that measure one thing are one piece of evidence, so each keeps only what the earlier ones do not say.
    """
    turns, described = [turn_of(name) for name in names], []
    absent = [_placeholders(column) for column in sample.features.T]
    given = sample.features
    if any(absent):
        given = np.column_stack([without(column, own) for column, own in zip(given.T, absent, strict=True)])
    for index, (turn, kind) in enumerate(zip(turns, kinds, strict=True)):
        rows = np.flatnonzero(~np.isnan(given[:, index]))
        if len(rows) > _STRETCHES * _STRETCH:
            starts = np.linspace(0, len(rows) - _STRETCH, _STRETCHES).astype(np.intp)
            rows = rows[(starts[:, None] + np.arange(_STRETCH)).ravel()]
        values, earlier = given[rows, index], given[rows, :index]
        alike = np.array([not (turn or turns[k]) and kinds[k] == kind != "signature" for k in range(index)], bool)
        weights = _regression(values, earlier, alike & ~np.isnan(earlier).any(axis=0))
        rest = values - np.nan_to_num(earlier) @ weights
        copy = len(rest) > 0 and np.ptp(rest) < 1e-9 * np.ptp(values)
        copy |= any(_same_angle(values / turn, earlier[:, k] / turns[k]) for k in range(index) if turn and turns[k])
        feature = _describe(rest[:0] if copy else rest, turn, sample.gap, sum(map(bool, turns)) > 1)
        feature = feature.replace(kind=_core.Kind[kind], regression=weights.tolist(), placeholders=absent[index])
        # EM cannot learn the worth of a direction from trains that ignore it.
        feature.telling |= identifies(feature) and feature.noise < 1 and feature.outliers < 1
        described.append(feature)
    return replace(sample, described=_with_elevation(described, names))


def _with_elevation(features: list[_core.Feature], names: Sequence[str]) -> tuple[_core.Feature, ...]:
    """`features`, with the other angles as azimuths if one is named as an elevation, and behaves as one."""
    for index, (name, own) in enumerate(zip(names, features, strict=True)):
        steepest = np.abs(wrap(np.add(own.knots, own.origin / own.unit), own.turn)).max()
        if is_elevation(name) and own.noise < 1 and steepest < _STEEPEST * own.turn:
            return tuple(one.replace(elevation=index) if one.turn and one is not own else one for one in features)
    return tuple(features)


def without(values: Floats, placeholders: list[float]) -> Floats:
    """`values`, with NaN for any of `placeholders`."""
    return np.where(np.isin(values, placeholders), np.nan, values) if placeholders else values


def _placeholders(values: Floats) -> list[float]:
    """What a detector writes for no value, if that is far more common than the most common of the other values."""
    some = values[:: len(values) // (_STRETCHES * _STRETCH) + 1]
    distinct, counts = np.unique(some[~np.isnan(some)], return_counts=True)
    suspect = np.isin(distinct, _PLACEHOLDERS)
    common = counts > _PLACEHOLDER_EXCESS * counts[~suspect].max(initial=1)
    return distinct[suspect & common].tolist() if len(distinct) > _FEW_VALUES else []


def _same_angle(turns: Floats, others: Floats) -> bool:
    """Whether one angle is another, but for its unit, its origin, its sense and a little rounding."""
    steps, other_steps = np.diff(turns), np.diff(others)
    rest = min(np.abs(wrap(steps - sense * other_steps, 1)).sum() for sense in (1, -1))
    return bool(rest < _ROUNDING * np.abs(wrap(steps, 1)).sum())


def _regression(values: Floats, earlier: Floats, usable: NDArray[np.bool_]) -> Floats:
    weights = np.zeros(len(usable))
    if usable.any() and len(values) > 10 * usable.sum():
        known, own = earlier[:, usable] - earlier[:, usable].mean(axis=0), values - values.mean()
        found = np.linalg.lstsq(known, own, rcond=1e-6)[0]
        weights[usable] = found * (np.var(known @ found) > _COPIED * np.var(own))
    return weights


def _describe(values: Floats, turn: float, gap: float, projected: bool) -> _core.Feature:
    """Starting values for a feature, given in time order. It is telling if near events agree."""
    if len(values) < 8 or values.min() == values.max():
        return _core.Feature(telling=False, outliers=1.0)
    origin = group_means(values, np.zeros(len(values), np.intp), 1, turn)[0] if turn else np.median(values)
    values = wrap(values - origin, turn)
    ordered = np.sort(values)
    scaled = _core.scaled_feature(ordered)
    unit, knots = scaled.unit, np.array(scaled.knots)
    values, ordered, turn = np.clip(values / unit, -1e6, 1e6), np.clip(ordered / unit, -1e6, 1e6), turn / unit

    distances = _distances(values, _NEIGHBOURS, turn)
    step, cells = _lattice(distances, ordered, knots, _WIDEST_CELL * turn or math.inf, projected and turn > 0)
    least_noise = float(np.clip(0.35 * step, 1e-4, 1e2))
    dither = np.arange(len(ordered)) * 0.6180339887 % 1 - 0.5
    log_density = np.log(_density(np.sort(ordered + step * dither), knots, least_noise, turn)).clip(-20, 20)
    noise, gain = _agreement(distances, np.exp(-np.interp(values[-len(distances) :], knots, log_density)), least_noise)
    if gain < _LEAST_GAIN:  # Sources that take turns show only as clusters.
        rounding = max(step, np.diff(np.unique(ordered.round(9))).min(initial=1.0))
        noise = _cluster_noise(_distances(values + rounding * dither, _TURNS, turn), least_noise)
    return scaled.replace(
        origin=float(origin),
        turn=turn,
        noise=noise,
        least_noise=least_noise,
        wander=0.003 * noise**2 / gap,
        outliers=0.1,
        telling=gain >= _LEAST_GAIN,
        log_density=log_density.tolist(),
        cells=cells.tolist(),
        recent=0.2,
        bandwidth=1.5 * noise,
        echo_noise=2 * noise,
    )


def _distances(values: Floats, lags: int, turn: float) -> Floats:
    """From each value to each of the `lags` before it."""
    lags = min(lags, len(values) // 3)
    return np.abs(wrap(values[lags:, None] - np.lib.stride_tricks.sliding_window_view(values[:-1], lags), turn))


def _lattice(distances: Floats, ordered: Floats, knots: Floats, widest: float, projected: bool) -> tuple[float, Floats]:
    """The usual step between values that repeat, as those from whole-sample delays do, and its excess at each knot."""
    repeats = distances[(distances < 1e-9).any(axis=1)]
    steps = np.where(repeats < 1e-9, np.inf, repeats)
    # A lattice in two angles has close values in each, so the nearest is no measure of its step.
    steps = steps if projected else steps.min(axis=1, initial=np.inf)
    distinct = ordered[np.r_[True, np.diff(ordered) > 1e-9]]
    if len(repeats) < _LATTICE * len(distances) or len(distinct) < 2:
        return 0.0, np.empty(0)
    spacing = np.minimum(np.diff(distinct, prepend=-np.inf), np.diff(distinct, append=np.inf)).clip(0, widest)
    step = float(np.median(steps[steps < widest])) if steps.min() < widest else spacing.min()
    return step, np.sqrt(np.maximum(np.interp(knots, distinct, spacing) ** 2 - step**2, 0))


def _density(ordered: Floats, knots: Floats, least_noise: float, turn: float) -> Floats:
    """The density at each knot, from the reach of its nearest values."""
    n = len(ordered)
    k = min(max(8, int(1.5 * math.sqrt(n))), n - 1)
    if turn:
        ordered = np.r_[ordered[-k:] - turn, ordered, ordered[:k] + turn]
    starts = np.clip(np.searchsorted(ordered, knots)[:, None] + np.arange(-k, 1), 0, len(ordered) - k - 1)
    reach = np.maximum(knots[:, None] - ordered[starts], ordered[starts + k] - knots[:, None]).min(axis=1)
    reach = np.maximum(reach, 1.3 * least_noise)
    inside = np.searchsorted(ordered, knots + 0.999 * reach) - np.searchsorted(ordered, knots - 0.999 * reach)
    return np.asarray(inside / (2 * reach * n))


def _cluster_noise(distances: Floats, least_noise: float) -> float:
    """A starting value for the noise of the narrowest clusters, or 1 if there are none.

    Twice a distance holds twice the pairs, until it nears the noise: then it holds a tenth fewer.
    """
    reaches = least_noise * 2.0 ** np.arange(0, 1 - math.log2(min(least_noise, 1)), 0.25)
    pairs = np.searchsorted(np.sort(distances, axis=None), [reaches, 2 * reaches])
    thinning = 2 * pairs[0] - pairs[1] > np.maximum(0.2 * pairs[0], _THINNING * np.sqrt(pairs[0]))
    return max(least_noise, float(reaches[thinning.argmax()]) if thinning.any() else 1.0)


def _agreement(distances: Floats, inverse_density: Floats, least_noise: float) -> tuple[float, float]:
    """The noise at which each value is best predicted by one of the few before it, and the nats that this gains."""
    squares = distances.astype(np.float32) ** 2
    best = (-math.inf, 1.0)
    noise = max(1.0, least_noise)
    while noise >= max(least_noise, best[1] / 20):
        near = np.exp(squares * np.float32(-0.25 / noise**2)).mean(axis=1) / (noise * math.sqrt(4 * math.pi))
        gains = (np.log(1 - share + share * near * inverse_density).sum() for share in (0.3, 0.8))
        best = max(best, (float(max(gains)), noise))
        noise /= 2
    return best[1], best[0]
