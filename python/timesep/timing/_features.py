"""Features as users give them, and starting values for each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep.timing._sample import Floats, dither

_TURNS = {"deg": 360.0, "degree": 360.0, "degrees": 360.0, "rad": 2 * math.pi, "radians": 2 * math.pi}
_LEVELS = frozenset(("amp", "amplitude", "db", "level", "power", "snr"))
_KNOTS = 96
_LEAST_GAIN = 12.0  # Nats by which neighbours in time must agree for a feature to be used from the start.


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


def turn_of(name: str) -> float:
    """A full turn if the feature's name ends in a unit of angle, as in `bearing_deg` or `Angle (rad)`; else 0."""
    words = _words(name)
    return _TURNS.get(words[-1], 0.0) if len(words) > 1 else 0.0


def is_level(name: str) -> bool:
    """Whether the feature's name says that it measures how strong an event is."""
    return not _LEVELS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return "".join(letter if letter.isalpha() else " " for letter in name.lower()).split()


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


def describe(values: Floats, turn: float, gap: float) -> _core.Feature:
    """Starting values for a feature, given in time order. It is telling if near events agree, or it has clusters."""
    values = values[~np.isnan(values)]
    if len(values) < 8 or values.min() == values.max():
        return _core.Feature(telling=False, outliers=1.0)
    origin = group_means(values, np.zeros(len(values), np.intp), 1, turn)[0] if turn else np.median(values)
    values = wrap(values - origin, turn)
    ordered = np.sort(values)
    unit = float(ordered[-1 - len(values) // 10] - ordered[len(values) // 10]) / 2.5 or float(np.ptp(values)) or 1.0
    values, ordered = np.clip(values / unit, -1e6, 1e6), np.clip(ordered / unit, -1e6, 1e6)

    # Values that are rounded, or that repeat, cannot agree more closely than the step between them.
    steps = np.diff(ordered)
    steps = steps[steps > 1e-9]
    step = float(np.median(steps)) if 0 < len(steps) < 0.7 * len(values) else 0.0
    least_noise = float(np.clip(0.35 * step, 1e-4, 1e2))
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(np.intp)])
    unrounded = np.sort(ordered + step * dither(len(ordered)))
    feature = _core.Feature(
        origin=float(origin),
        unit=unit,
        turn=turn / unit,
        least_noise=least_noise,
        knots=knots.tolist(),
        log_density=np.log(_density(unrounded, knots, least_noise, turn / unit)).clip(-20, 20).tolist(),
        edges=(edges := np.unique(ordered[np.arange(1, 8) * len(ordered) // 8]).tolist()),
        clutter=[1.0] * (len(edges) + 1),
    )
    noise, gain = _agreement(values, feature)
    if gain < _LEAST_GAIN:
        noise = _agreement(values, flattened(feature))[0]
    telling = gain >= _LEAST_GAIN or _is_clustered(values, feature)
    return feature.replace(noise=noise, wander=0.003 * noise**2 / gap, outliers=0.1, telling=telling)


def flattened(feature: _core.Feature) -> _core.Feature:
    """`feature` with the valleys of its density filled in, so that separate clusters of values count as evidence."""
    knots, density = np.array(feature.knots), np.exp(feature.log_density)
    filled = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    # Knots are quantiles, so a stretch between two that the filling makes more likely than its share is a valley.
    areas = np.diff(knots) * np.minimum(filled[1:], filled[:-1])
    area = 1 + float(np.maximum(areas - 1.5 / max(len(areas), 1), 0).sum())
    return feature.replace(log_density=np.log(filled / area).clip(-20, 20).tolist(), edges=[], clutter=[1.0])


def has_clusters(values: Floats, feature: _core.Feature) -> bool:
    """Whether the values' own density beats the flattened one by more than chance gives to a single cluster."""
    return _is_clustered(_scaled(values[~np.isnan(values)], feature), feature)


def recurrence(times: Floats, values: Floats, features: Sequence[_core.Feature]) -> tuple[float, float] | None:
    """The typical time until an event like this one in all telling features, and the spread of its log."""
    count, lags = min(len(times) // 2, 400), min(len(times) // 2, 200)
    later = np.arange(count)[:, None] + np.arange(1, lags + 1)
    alike = times[later] > times[:count, None]
    for column, feature in zip(values.T, features, strict=True):
        if feature.telling:
            changes = wrap((column[later] - column[:count, None]) / feature.unit, feature.turn)
            alike &= ~(np.abs(changes) > 4 * feature.noise)
    found = np.flatnonzero(alike.any(axis=1))
    if len(found) < 10:
        return None
    low, middle, high = np.quantile(
        np.log(times[later[found, alike[found].argmax(axis=1)]] - times[found]), [0.1, 0.5, 0.9]
    )
    return math.exp(middle), min(max((high - low) / 2, 0.7), 1.5)


def _is_clustered(scaled: Floats, feature: _core.Feature) -> bool:
    own, flat = (np.interp(scaled, f.knots, f.log_density).sum() for f in (feature, flattened(feature)))
    return bool(own - flat > 0.2 * len(scaled) + 10)


def _scaled(values: Floats, feature: _core.Feature) -> Floats:
    return wrap((values - feature.origin) / feature.unit, feature.turn)


def wrap(values: Floats, turn: float) -> Floats:
    """`values` within half a turn of 0, if there is a `turn`."""
    return values - turn * np.rint(values / turn) if turn else values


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


def _agreement(values: Floats, feature: _core.Feature) -> tuple[float, float]:
    """The noise at which each value is best predicted by one of the few before it, and the nats that this gains."""
    lags = min(12, len(values) // 3)
    values = values[:1500]
    earlier = np.lib.stride_tricks.sliding_window_view(values[:-1], lags)
    squares = wrap(values[lags:, None] - earlier, feature.turn).astype(np.float32) ** 2
    rarity = np.exp(-np.interp(values[lags:], feature.knots, feature.log_density))
    best = (-math.inf, 1.0)
    noise = max(1.0, feature.least_noise)
    while noise >= max(feature.least_noise, best[1] / 20):
        ratios = np.exp(squares * np.float32(-0.25 / noise**2)).mean(axis=1) * rarity / (noise * math.sqrt(4 * math.pi))
        best = max(best, *((float(np.log(1 - share + share * ratios).sum()), noise) for share in (0.3, 0.8)))
        noise /= 2
    return best[1], best[0]
