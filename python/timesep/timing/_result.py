"""The result of a separation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import Clock, since
from timesep._kinds import turn_of
from timesep._source import Source
from timesep.timing._counts import Counts, count_sources
from timesep.timing._encounters import find_encounters
from timesep.timing._features import group_means, identifies, without
from timesep.timing._mdl import parts_of
from timesep.timing._parameters import Parameters
from timesep.timing._sample import Floats
from timesep.timing._told import Pins
from timesep.timing._traits import STEADY, with_traits

if TYPE_CHECKING:
    import pandas as pd

Indices = NDArray[np.int64]
_KINDS = ("", "usual", "buzz", "pattern", "clock")  # As the core counts them.


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """Which event is whose. Every array has one value for each event, in the caller's order."""

    times: NDArray[Any]
    """As given."""
    labels: Indices
    """The event's source, counted from 0 by first event; -1 for clutter, an echo, or a fragment of no source. Sources
    with `fixed` events keep their numbers, and the others take those that are left."""
    train_labels: Indices
    """The event's train, counted from 0 by first event, or -1. A stray event on a source's path has none."""
    confidence: NDArray[np.float32]
    """Probability that the event follows the right event of its train, or rightly follows none."""
    echo_of: Indices
    """Index of the event that it echoes, or -1."""
    n_sources: int
    features: dict[str, Floats]
    parameters: Parameters
    """All that was fitted. `separate` and `Stream` take them, to label other events in the same way."""
    settings: dict[str, Any]
    """The options of the call, as plain data."""
    mdl: dict[int, float]
    """The shortest description found, in nats, for each number of steady sources that was tried on the first window."""
    fixed: Floats | None
    """The corrections that were given, if any."""
    _trains: NDArray[np.void] = field(repr=False)
    """The trains, and then the stray events that have a source."""
    _spans: Floats = field(repr=False)
    """The start and end of each train."""
    _staggers: tuple[tuple[float, ...] | None, ...] = field(repr=False)
    """The cycle of each train if it is steady, and else None."""

    @property
    def model(self) -> str:
        """The kind of source that describes the events best: "steady", "drifting", "mixed" or "none"."""
        rows = zip_longest(self._trains["source"].tolist(), self._staggers)
        kinds = {"drifting" if stagger is None else "steady" for source, stagger in rows if source >= 0}
        if self.parameters.gated and (known := [one.modulation for one in self.sources if one.modulation]):
            kinds = {"steady" if modulation in STEADY else "drifting" for modulation in known}
        return "mixed" if len(kinds) > 1 else kinds.pop() if kinds else "none"

    @property
    def telling(self) -> tuple[str, ...]:
        """The features that proved useful."""
        used = [[feature.telling for feature in segment.parameters.features] for segment in self.parameters.segments]
        strays = len(self._trains) > len(self._staggers)
        placed = [(strays or self.parameters.gated) and identifies(feature) for feature in self.parameters.features]
        useful = dict(zip(self.parameters.names, np.any([*used, placed], axis=0), strict=True))
        return tuple(name for name in self.features if useful.get(name) and self.n_sources)

    @cached_property
    def trains(self) -> tuple[Source, ...]:
        """A record of each train. It is `uncertain` if it may not belong with the one before it in its source."""
        means = self._feature_means(self.train_labels, range(len(self._staggers)))
        columns = (self._trains[name].tolist() for name in ("mean", "std", "miss", "count", "source", "kind"))
        rows = zip(*columns, self._staggers, self._spans.tolist(), means, self._uncertain().tolist(), strict=False)
        return tuple(
            Source(mean, std, miss, stagger or (), start, end, count, features, uncertain, label, _KINDS[kind])
            for mean, std, miss, count, label, kind, stagger, (start, end), features, uncertain in rows
        )

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """A record of each source, in order of their labels. `separate` takes them as `sources` or `start`."""
        labels = np.setdiff1d(self._trains["source"], -1).tolist()
        uncertain, records = self._uncertain(), []
        order = np.argsort(self.labels, kind="stable")
        members = np.split(order, np.searchsorted(self.labels[order], labels))[1:]
        for label, means, events in zip(labels, self._feature_means(self.labels, labels), members, strict=True):
            own = np.flatnonzero(self._trains["source"] == label)
            span = float(self._spans[own].min()), float(self._spans[own].max())
            count = int(self._trains["count"][own].sum())
            own = own[own < len(self._staggers)]
            paced = own[~np.isnan(self._trains["mean"][own])]
            trains, rhythm, stagger = self._trains[paced], (math.nan, math.nan, 0.0), None
            if len(paced):
                weights = trains["count"] / trains["count"].sum()
                mean = float(weights @ trains["mean"])
                std = math.sqrt(weights @ (trains["std"] ** 2 + (trains["mean"] - mean) ** 2))
                rhythm, stagger = (mean, std, float(weights @ trains["miss"])), self._staggers[paced[weights.argmax()]]
            kind = _KINDS[np.bincount(trains["kind"], trains["count"], 1).argmax()]
            source = Source(*rhythm, stagger or (), *span, count, means, bool(uncertain[own].any()), label, kind)
            times, features = self.times[events], {name: values[events] for name, values in self.features.items()}
            records.append(
                with_traits(source, since(times, times.min()), self.train_labels[events], features, self.parameters)
            )
        return tuple(records)

    def counts(self, bin_width: float | np.timedelta64 | ArrayLike) -> Counts:
        """The number of sources heard in each bin of time, with bounds that hold the truth nine times in ten.

        `bin_width` is in the unit of the times (seconds for dates). A vector gives the edges of the bins instead.
        """
        shortest, longest = self.settings.get("intervals", (0, math.inf))
        paces = self._trains["mean"]
        sought = (self._trains["source"] >= 0) | ~((paces < shortest) | (paces > longest))
        explained = (self.labels >= 0) | (self.echo_of >= 0) | ~np.append(sought, True)[self.train_labels]
        trains, spans, identified = self._trains[sought], self._spans[sought], ~self._uncertain()[sought]
        return count_sources(self.times, explained, trains, spans, identified, bin_width)

    def encounters(self, gap: float | np.timedelta64) -> "pd.DataFrame":
        """One row for each stretch in which sources were heard with no silence longer than `gap`.

        It has the start and end, the events that have a source, and the minimum, best and maximum of `counts`.
        """
        return find_encounters(self, gap)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each event: time, features, source, train, confidence and echo_of, with <NA> for none."""
        import pandas as pd

        def optional(values: Indices) -> "pd.arrays.IntegerArray":
            return pd.arrays.IntegerArray(values.copy(), values < 0)

        own = {"source": optional(self.labels), "train": optional(self.train_labels)}
        own |= {"confidence": self.confidence, "echo_of": optional(self.echo_of)}  # type: ignore[dict-item]
        features = {f"feature_{name}" if name in ("time", *own) else name: v for name, v in self.features.items()}
        return pd.DataFrame({"time": self.times, **features, **own})

    def __repr__(self) -> str:
        return (
            f"<Separation of {len(self.times)} events: {self.n_sources} sources, {len(self._staggers)} trains, "
            f"{np.count_nonzero(self.labels < 0)} unassigned, model {self.model}>"
        )

    def _uncertain(self) -> NDArray[np.bool_]:
        sources = self._trains["source"]
        doubtful = self._trains["confidence"] < 0.75
        order = np.argsort(self._trains["first"], kind="stable")
        doubtful[order[np.unique(sources[order], return_index=True)[1]]] = False  # A first train is joined to nothing.
        return np.asarray(doubtful | (sources < 0))

    def _feature_means(self, groups: Indices, wanted: Sequence[int]) -> list[dict[str, float]]:
        count = max(wanted, default=-1) + 1
        absent = dict(zip(self.parameters.names, (one.placeholders for one in self.parameters.features), strict=True))
        means = {
            name: group_means(without(values, absent.get(name, [])), groups, count, turn_of(name)).tolist()
            for name, values in self.features.items()
        }
        return [{name: values[group] for name, values in means.items()} for group in wanted]


def assemble(
    clock: Clock,
    features: dict[str, Floats],
    parameters: Parameters,
    segments: list[_core.Segment],
    labelling: _core.Labelling,
    trains: NDArray[np.void],
    settings: dict[str, Any],
    lengths: dict[int, float],
    pins: Pins | None,
) -> Separation:
    """Number the sources by their first events, and put everything in the caller's order."""
    found = trains["source"]
    ordered = found[np.argsort(trains["first"], kind="stable")]
    kept, firsts = np.unique(ordered[ordered >= 0], return_index=True)
    kept = kept[np.argsort(firsts)]
    numbers = np.full(found.max(initial=-1) + 2, -1)
    pinned = pins.numbers if pins else np.empty(0, np.int64)
    numbers[: len(pinned)] = pinned
    numbers[kept[kept >= len(pinned)]] = np.setdiff1d(np.arange(len(kept)), pinned)[: len(kept) - len(pinned)]
    trains["source"] = numbers[found]
    labels = np.append(trains["source"].astype(np.int64), -1).take(labelling.trains)
    labels[trains["first"]] = trains["source"]

    starts = trains["first"][labelling.trains[trains["first"]] >= 0]
    steady = [[tuple(source.stagger) for source in parts_of(one.parameters.model)[0]] + [None] for one in segments]
    within = np.searchsorted([segment.first for segment in segments], starts, "right") - 1
    staggers = tuple(
        steady[k][source] for k, source in zip(within.tolist(), labelling.sources[starts].tolist(), strict=True)
    )

    echo_of = np.where(labels < 0, labelling.echo_of, -1) if len(labelling.echo_of) else np.full(len(labels), -1)
    if clock.order is not None:
        echo_of = np.where(echo_of < 0, -1, clock.order[echo_of])
    spans = clock.origin + clock.offsets[np.stack([trains["first"], trains["last"]], axis=1)]
    return Separation(
        times=clock.given,
        labels=clock.unsort(labels),
        train_labels=clock.unsort(labelling.trains),
        confidence=clock.unsort(labelling.confidence),
        echo_of=clock.unsort(echo_of),
        n_sources=len(kept),
        features=features,
        parameters=parameters,
        settings=settings,
        mdl=lengths,
        fixed=pins.given if pins else None,
        _trains=trains,
        _spans=spans,
        _staggers=staggers,
    )
