"""How much a click resembles an animal's others, in all that the detector measures."""

from dataclasses import dataclass

import numpy as np

from timesep import _core
from timesep.clicks._candidates import REAL, Candidates, Floats, Indices, Mask, nearest

_MOST_DELAYS = 3
_MOST_CELLS = 40
_BLUR = np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2) / (2 * np.sqrt(2 * np.pi))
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

    def __getitem__(self, part: slice) -> "Trait":
        return Trait(self.name, self.kind, self.values[part])

    def density(self, among: Mask | Indices, blur: float) -> tuple[Floats, Floats]:
        """Knots, and at each the density of the values of the candidates `among`."""
        kind, values = self.kind, self.values[among]
        values = values[~np.isnan(values)]
        if kind.sharp or not len(values):
            return np.zeros(1), np.full(1, 1 / kind.extent)
        least, step = values.min(), blur / 2
        counts = np.convolve(np.bincount(np.rint((values - least) / step).astype(np.int64)), _BLUR) / step
        knots = least + step * (np.arange(len(counts)) - len(_BLUR) // 2)
        return knots, (counts + _FLAT / kind.extent) / (len(values) + _FLAT)

    def feature(self, among: Indices, period: float) -> _core.Feature:
        """The trait as the search follows it, before any animal is known."""
        values = self.values[among]
        # Where all sounds are much alike, an animal's own vary no more than they do.
        spread = np.inf if self.kind.sharp or len(values) < 20 else 0.7 * values.std()
        noise = float(np.clip(spread, 0.6 * self.kind.noise, self.kind.noise))
        knots, density = self.density(among, 0.8 * noise)
        return _core.Feature(
            noise=noise,
            wander=self.kind.drift**2 * (3 * period if self.kind.sharp else 3 / min(period, 1.0)),
            outliers=0.3 if self.kind.sharp else 0.15,
            knots=knots.tolist(),
            log_density=np.log(density).tolist(),
        )

    def departures(self, times: Floats, own: Indices, of: Indices | slice, period: float) -> tuple[Floats, Floats]:
        """How far the candidates `of` lie from the clicks `own` near them in time, in scales; and those scales."""
        kind, own = self.kind, own[~np.isnan(self.values[own])]
        if len(own) < 3:
            return np.full_like(times[of], np.nan), np.ones_like(times[of])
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
        cells.append(((trait.values - trait.values.min()) / trait.kind.noise).clip(0, _MOST_CELLS - 1).astype(np.int64))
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


class Others:
    """The sounds from which an animal's clicks must be told, in some `seconds`."""

    def __init__(self, candidates: Candidates, traits: list[Trait], which: Mask, seconds: float) -> None:
        self._candidates, self._traits = candidates, traits
        self._which = which & (candidates.surprise > REAL)
        self._densities = [np.interp(trait.values, *trait.density(self._which, trait.kind.noise)) for trait in traits]
        self._rates = (self._which.sum() + 1) / seconds * np.exp(dependence(traits, self._which))

    def lookalike_rates(self, own: Indices, period: float) -> Floats:
        """For each candidate, how often a second one of them resembles the clicks `own` as much as it does."""
        times, channels = self._candidates.times, self._candidates.channels
        odds = _category_odds(channels, own, self._which) if channels.any() else np.zeros(len(times))
        for trait, density in zip(self._traits, self._densities, strict=True):
            departures, scales = trait.departures(times, own, slice(None), period)
            base = 1 + departures**2 / 4
            ratios = 0.375 / (base * base * np.sqrt(base) * scales * density)  # Student's t, as tails are heavy.
            if trait.kind.sharp:
                mine = np.abs(departures[own])
                wild = (np.count_nonzero(mine > 5) + 0.3) / (np.count_nonzero(mine >= 0) + 3)
                ratios = wild + (1 - wild) * ratios
                odds += _category_odds(np.isnan(trait.values).astype(np.int64), own, self._which)
            else:  # Over the others themselves a true ratio averages 1 at most; more means that they are as narrow.
                ratios = 0.02 + ratios / max(ratios[self._which].sum() / (self._which.sum() + _FLAT), 1)
            odds += np.log(np.where(np.isnan(ratios), 1.0, ratios))
        return np.asarray(self._rates * np.exp(-odds))


def unlikeness(departures: Floats) -> float:
    """How far clicks with these departures lie from an animal's; its own are seldom above 1."""
    known = np.sort(departures[~np.isnan(departures)])
    if len(known) < max(2, 0.3 * len(departures)):
        return 0.0
    return abs(float(known[len(known) // 2] + known[(len(known) - 1) // 2])) / (4 + 4 / len(known))


def resemble(times: Floats, traits: list[Trait], own: Indices, groups: list[Indices], period: float) -> Mask:
    """For each group of clicks, whether it could be of the animal that made `own`."""
    clicks, ends = np.concatenate(groups), np.cumsum([len(group) for group in groups])
    alike = np.ones(len(groups), bool)
    for trait in traits:
        departures = trait.departures(times, own, clicks, period)[0]
        expected = trait.kind.sharp and np.isnan(trait.values[own]).mean() <= 0.25
        for n in np.flatnonzero(alike):
            some = departures[ends[n] - len(groups[n]) : ends[n]]
            alike[n] = unlikeness(some) <= 1 and not (expected and np.isnan(some).mean() >= 0.7)
    return alike


def _category_odds(categories: Indices, own: Indices, others: Mask) -> Floats:
    size = max(int(categories.max()) + 1, 2)
    mine, theirs = (np.bincount(categories[some], minlength=size) + 0.5 for some in (own, others))
    return np.asarray(np.log(mine / mine.sum() / (theirs / theirs.sum()))[categories])
