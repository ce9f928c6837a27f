"""What the caller says about the sources: which are sought, and which events are whose."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import Clock
from timesep._species import species_named
from timesep.timing._features import as_vector, identifies
from timesep.timing._sample import Floats, Sample

_MOST_LABEL = 1_000_000
_FINE_CLOCK = 0.01  # Of the mean gap: a tick so short that no animal clicks twice in it. A guess.


def as_intervals(intervals: tuple[float, float] | None, species: str | None) -> tuple[float, float] | None:
    """The shortest and longest interval that are sought. Those that are given stand in for the species's own."""
    usual = None if species is None else species_named(species).intervals
    if intervals is None:
        return usual
    try:
        shortest, longest = map(float, intervals)
    except (TypeError, ValueError):
        shortest = longest = math.nan
    if not 0 <= shortest < longest:
        raise ValueError(f"intervals is {intervals!r:.60}; give the shortest and then the longest, such as (0.4, 2.0)")
    return shortest, longest


@dataclass(frozen=True, slots=True, eq=False)
class Pins:
    """Events that the caller has given to a source, or to none."""

    given: Floats
    numbers: NDArray[np.int64]
    """The caller's numbers for the sources, ascending."""
    pins: NDArray[np.int32]
    """For each event in time order: its place among those numbers, NO_SOURCE or FREE."""

    def reject_a_source(self, labelling: _core.Labelling, sources: NDArray[np.int32]) -> bool:
        """Whether most events of some source are pinned to none, where `sources` has that of each train."""
        labels = np.r_[sources, -1][labelling.trains]
        votes = np.where(self.pins == _core.NO_SOURCE, 1, -1)
        return bool((np.bincount(labels + 1, votes)[1:] > 0).any())


def as_pins(fixed: ArrayLike | None, clock: Clock, sample: Sample, n_sources: int | None) -> Pins | None:
    """`fixed`, checked against itself and the number of sources; None if it pins nothing."""
    if fixed is None:
        return None
    given = as_vector(fixed, "fixed", len(sample))
    free = np.isnan(given)
    if (bad := ~free & ((given != np.floor(given)) | (given < -1) | (given > _MOST_LABEL))).any():
        raise ValueError(
            f"fixed is {given[bad.argmax()]:g} at event {bad.argmax()}; give a source's number from 0 to "
            f"{_MOST_LABEL:,}, -1 for no source, or NaN to leave the event free"
        )
    if free.all():
        return None
    owned = np.flatnonzero(given >= 0)
    numbers, firsts, places = np.unique(given[owned].astype(np.int64), return_index=True, return_inverse=True)
    if n_sources is not None and len(numbers) > n_sources:
        rows = _named(owned[firsts[: n_sources + 1]])
        raise ValueError(f"n_sources is {n_sources}, but {rows} pinned to more sources than that; change one of them")
    pins = np.where(free, _core.FREE, _core.NO_SOURCE).astype(np.int32)
    pins[owned] = places

    # With a direction, a source may be several animals close together.
    if sample.step < _FINE_CLOCK * sample.gap and not any(map(identifies, sample.described)):
        times = clock.unsort(clock.offsets)[owned]
        order = np.lexsort((times, places))
        twice = np.flatnonzero((np.diff(times[order]) == 0) & (np.diff(places[order]) == 0))
        if len(twice):
            pair = owned[order[twice[0] : twice[0] + 2]]
            raise ValueError(
                f"{_named(pair)} at the same time, but both are pinned to source {given[pair[0]]:.0f}; free one of them"
            )
    return Pins(given, numbers, clock.sort(pins))


def _named(events: NDArray[np.intp]) -> str:
    *others, last = map(str, np.sort(events)[:10].tolist())
    return f"events {', '.join(others)} and {last} are" if others else f"event {last} is"
