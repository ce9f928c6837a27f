"""How much a click resembles an animal's others, in all that the detector measures."""

from dataclasses import dataclass

import numpy as np

from timesep import _core
from timesep.clicks._candidates import REAL, Candidates, Floats, Indices, Mask, nearest

_MOST_DELAYS = 3
_KNOTS = 64
_FLAT = 10.0  # Clicks' worth of belief that other sounds may have any value.
_NEIGHBOURS = np.arange(-3, 4)


@dataclass(frozen=True, slots=True)
class Kind:
    """What holds for a trait of any species."""

    noise: float
    """Its usual change from click to click. An animal's own is fitted, starting from this."""
    drift: float
    """How fast it may change, a second,"""
    reach: float
    """and how far, in one animal."""
    extent: float
    """The width of the range of all sounds."""
    sharp: bool
    """Whether it is precise enough to be a signature, and absent from most other sounds."""


_LEVEL = Kind(3.2, 0.4, 6.0, 50.0, sharp=False)
_LOG_CENTRE = Kind(0.11, 0.004, 0.1, 2.5, sharp=False)
_LOG_DURATION = Kind(0.4, 0.01, 0.2, 4.0, sharp=False)
_GAP = Kind(0.02, 5e-4, 0.1, 7.0, sharp=True)


@dataclass(frozen=True, slots=True, eq=False)
class Trait:
    name: str
    kind: Kind
    values: Floats
    """One for each candidate, NaN if it has none."""

    def density(self, among: Mask | Indices) -> tuple[Floats, Floats]:
        """Knots, and at each the density of the values of the candidates `among`."""
        kind, values = self.kind, self.values[among]
        values = values[~np.isnan(values)]
        if kind.sharp or not len(values):
            return np.zeros(1), np.full(1, 1 / kind.extent)
        edges = np.linspace(values.min() - 4 * kind.noise, values.max() + 4 * kind.noise, _KNOTS + 1)
        knots = (edges[1:] + edges[:-1]) / 2
        kernel = np.exp(-0.5 * ((knots[:, None] - knots) / kind.noise) ** 2) / (np.sqrt(2 * np.pi) * kind.noise)
        return knots, (kernel @ np.histogram(values, edges)[0] + _FLAT / kind.extent) / (len(values) + _FLAT)

    def feature(self, among: Indices, period: float) -> _core.Feature:
        """The trait as the search follows it, before any animal is known."""
        knots, density = self.density(among)
        return _core.Feature(
            noise=self.kind.noise,
            wander=self.kind.drift**2 * (3 * period if self.kind.sharp else 3 / min(period, 1.0)),
            outliers=0.3 if self.kind.sharp else 0.15,
            knots=knots.tolist(),
            log_density=np.log(density).tolist(),
        )

    def departures(self, times: Floats, own: Indices, of: Indices, period: float) -> tuple[Floats, Floats]:
        """How far the candidates `of` lie from the clicks `own` near them in time, in scales; and those scales."""
        kind, own = self.kind, own[~np.isnan(self.values[own])]
        if len(own) < 3:
            return np.full(len(of), np.nan), np.ones(len(of))
        values = self.values[own]
        around = np.arange(len(own))[:, None] + _NEIGHBOURS
        around = values[np.abs(len(own) - 1 - np.abs(len(own) - 1 - np.abs(around))).clip(0, len(own) - 1)]
        ordered = np.sort(around[:, _NEIGHBOURS != 0], axis=1)  # Without itself, lest a click flatter its own fit.
        usual = (ordered[:, 2] + ordered[:, 3]) / 2
        errors = np.sort(np.abs(values - usual))
        noise = np.sqrt((4 * kind.noise**2 + len(own) * (1.3 * errors[len(own) // 2]) ** 2) / (4 + len(own)))
        near = nearest(times[own], times[of])
        away = np.abs(times[of] - times[own][near]) / (1.0 if kind.sharp else min(period, 1.0))
        scales = np.hypot(noise, np.minimum(kind.drift * away, kind.reach))
        return (self.values[of] - usual[near]) / scales, scales


def traits_of(candidates: Candidates) -> list[Trait]:
    features = candidates.features
    traits = [
        Trait("level_db", _LEVEL, features["level_db"]),
        Trait("log centre", _LOG_CENTRE, np.log(features["centre_khz"])),
        Trait("log duration", _LOG_DURATION, np.log(features["duration_ms"] + 1e-4)),
        Trait("pulse_gap_ms", _GAP, features["pulse_gap_ms"]),
    ]
    delays = [name for name, values in features.items() if name.startswith("delay_") and not np.isnan(values).all()]
    delays.sort(key=lambda name: np.isnan(features[name]).sum())
    for name in delays[:_MOST_DELAYS]:
        values = features[name]
        # An animal crosses the array's field of view in minutes at the least, whatever the array's size.
        extent = max(2.5 * float(np.nanquantile(np.abs(values), 0.7)), 0.2)
        traits.append(Trait(name, Kind(0.01 + 0.001 * extent, 0.002 * extent, extent, extent, sharp=True), values))
    return traits


def dependence(traits: list[Trait], among: Mask | Indices) -> Floats:
    """For each candidate, the log of how much more often its soft traits come together `among` these than by chance.

    Short sounds tend to be high, for one. Taking the traits one by one would make any two such sounds seem kin.
    """
    cells, blurs = [], []
    for trait in traits[:3]:
        cells.append(((trait.values - trait.values.min()) / trait.kind.noise).clip(0, _KNOTS - 1).astype(np.int64))
        places = np.arange(cells[-1].max() + 1)
        blurs.append(np.exp(-0.5 * (places[:, None] - places) ** 2) / np.sqrt(2 * np.pi))
    shape = tuple(len(blur) for blur in blurs)
    places = np.ravel_multi_index(tuple(cells), shape)
    joint = np.bincount(places[among], minlength=np.prod(shape)).reshape(shape).astype(np.float64)
    count = joint.sum() + 1
    for blur in blurs:
        joint = np.tensordot(joint, blur, (0, 0))
    apart = np.prod([joint.sum((axis - 1, axis - 2))[own] / count for axis, own in enumerate(cells)], axis=0) * count
    return np.asarray(np.log((joint.ravel()[places] + 0.05) / (apart + 0.05)))


def lookalike_rates(
    candidates: Candidates, traits: list[Trait], own: Indices, others: Mask, period: float, seconds: float
) -> Floats:
    """For each candidate, how often a second one of the `others` resembles the clicks `own` as much as it does."""
    others = others & (candidates.surprise > REAL)
    everyone, count = np.arange(len(candidates)), int(others.sum())
    odds = _category_odds(candidates.channels, own, others) if candidates.channels.any() else np.zeros(len(candidates))
    for trait in traits:
        departures, scales = trait.departures(candidates.times, own, everyone, period)
        ratios = 0.375 * (1 + departures**2 / 4) ** -2.5 / scales / np.interp(trait.values, *trait.density(others))
        if trait.kind.sharp:
            wild = (np.count_nonzero(np.abs(departures[own]) > 5) + 0.3) / (np.sum(~np.isnan(departures[own])) + 3)
            odds += np.nan_to_num(np.log(wild + (1 - wild) * ratios))
            odds += _category_odds(np.isnan(trait.values).astype(np.int64), own, others)
        else:
            odds += np.nan_to_num(np.log(0.02 + ratios))
    return (count + 1) / seconds * np.exp(dependence(traits, others) - odds)


def unlikeness(times: Floats, trait: Trait, own: Indices, other: Indices, period: float) -> float:
    """How far the clicks `other` lie from `own` in a trait; one animal's are seldom above 1 apart."""
    departures = trait.departures(times, own, other, period)[0]
    known = departures[~np.isnan(departures)]
    return abs(float(np.median(known))) / (2 + 2 / len(known)) if len(known) >= max(2, 0.3 * len(other)) else 0.0


def resembles(times: Floats, traits: list[Trait], own: Indices, other: Indices, period: float) -> bool:
    """Whether the clicks `other` could be of the animal that made `own`."""
    return all(
        unlikeness(times, trait, own, other, period) <= 1
        and (np.isnan(trait.values[own]).mean() > 0.25 or np.isnan(trait.values[other]).mean() < 0.7)
        for trait in traits
    )


def _category_odds(categories: Indices, own: Indices, others: Mask) -> Floats:
    size = max(int(categories.max()) + 1, 2)
    mine, theirs = (np.bincount(categories[some], minlength=size) + 0.5 for some in (own, others))
    return np.asarray(np.log(mine / mine.sum() / (theirs / theirs.sum()))[categories])
