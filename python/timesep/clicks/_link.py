"""From the animals of each page to those of the whole recording."""

from dataclasses import dataclass

import numpy as np

from timesep.clicks._candidates import Candidates, Floats, Indices, Mask, nearest
from timesep.clicks._traits import traits_of, unlikeness

_SAME_CLICK = 2e-3  # Seconds by which two pages may differ on a click's time.
_BUZZ = 0.03  # At shorter intervals, what seems the gap between pulses may be that to the next click or its echo.
_COMPARED = 40  # Clicks on either side of a silence.
_REMEMBERED = 24  # Sources, the last heard, that a new bout may belong to.


@dataclass(frozen=True, slots=True, eq=False)
class Bout:
    """One animal's clicks on one page, in time order."""

    clicks: Candidates
    trains: Indices
    """The train of each click; no other bout has these numbers until `link` joins them."""
    confidence: Floats
    kept: Mask
    """Whether each click is on the page's own part, rather than where it overlaps the next or the last."""
    period: float
    page: int


def link(bouts: list[Bout], n_sources: int | None) -> list[list[Bout]]:
    """Group `bouts`, given page by page, into the fewest sources that their overlaps and voices allow."""
    sources: list[list[Bout]] = []
    for page in dict.fromkeys(bout.page for bout in bouts):
        own = [bout for bout in bouts if bout.page == page]
        for bout in sorted(own, key=lambda bout: -max((_shared(s, bout) for s in sources[-_REMEMBERED:]), default=0)):
            source = _continued(sources[-_REMEMBERED:], bout)
            if source is None:
                sources.append([bout])
            else:
                source.append(bout)
                sources.append(sources.pop(sources.index(source)))
    sources = [source for source in sources if any(bout.kept.any() for bout in source)]
    if n_sources is None or len(sources) <= n_sources:
        return sources
    sources.sort(key=lambda source: -sum(int(bout.kept.sum()) for bout in source))
    for bout in (bout for source in sources[n_sources:] for bout in source):
        if free := [source for source in sources[:n_sources] if not _clash(source, bout)]:
            min(free, key=lambda source: _distance(source, bout)).append(bout)
    return sources[:n_sources]


def _continued(sources: list[list[Bout]], bout: Bout) -> list[Bout] | None:
    """The source that `bout` belongs to, if any. Trains that run on from the last page take their numbers from it."""
    free = [source for source in sources if not _clash(source, bout)]
    if not free:
        return None
    source = max(free, key=lambda source: _shared(source, bout))
    if _shared(source, bout) < 2:
        distance, index = min((_distance(source, bout), n) for n, source in enumerate(free))
        return free[index] if distance < 1 else None
    for earlier in _last_page(source, bout):
        match = nearest(earlier.clicks.times, bout.clicks.times)
        same = np.abs(earlier.clicks.times[match] - bout.clicks.times) < _SAME_CLICK
        for train in np.unique(bout.trains[same]):
            both = np.flatnonzero(same & (bout.trains == train))
            bout.trains[bout.trains == train] = earlier.trains[match[both[bout.kept[both].argmax()]]]
    return source


def _last_page(source: list[Bout], bout: Bout) -> list[Bout]:
    return [earlier for earlier in source[-_REMEMBERED:] if earlier.page == bout.page - 1]


def _shared(source: list[Bout], bout: Bout) -> int:
    times = bout.clicks.times
    pairs = (earlier.clicks.times[nearest(earlier.clicks.times, times)] for earlier in _last_page(source, bout))
    return sum(int(np.count_nonzero(np.abs(paired - times) < _SAME_CLICK)) for paired in pairs)


def _clash(source: list[Bout], bout: Bout) -> bool:
    """Whether both were clicking at once. Clicks that only fill the holes in a train do not count."""
    for other in source:
        if other.page == bout.page:
            theirs, ours = other.clicks.times, bout.clicks.times
            close = np.abs(theirs[nearest(theirs, ours)] - ours) < 0.55 * other.period
            if len(np.unique(nearest(theirs, ours[close]))) > 3:
                return True
    return False


def _distance(source: list[Bout], bout: Bout) -> float:
    """How unlike the source's nearest bout it sounds: above 1 for another animal."""
    middle = np.median(bout.clicks.times)
    other = min(source[-_REMEMBERED:], key=lambda other: np.abs(other.clicks.times - middle).min())
    theirs = np.sort(np.argsort(np.abs(other.clicks.times - middle))[:_COMPARED])
    ours = np.sort(np.argsort(np.abs(bout.clicks.times - np.median(other.clicks.times[theirs])))[:_COMPARED])
    both = Candidates.joined([other.clicks[theirs], bout.clicks[ours]])
    first, second = np.split(np.arange(len(both)), [len(theirs)])
    # Level, spectrum and length change as an animal turns, so it takes much of them to prove another.
    traits = traits_of(both)[1:]
    if min(bout.period, other.period) < _BUZZ:
        del traits[2]
    return max(
        unlikeness(t.departures(both.times, first, second, other.period)[0]) / (1.5 if t.kind.sharp else 3)
        for t in traits
    )
