"""The result of a separation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import Clock
from timesep._source import Source
from timesep.timing._choose import Choice, model_name
from timesep.timing._counts import Counts, count_sources
from timesep.timing._features import group_means, turn_of
from timesep.timing._sample import Floats

if TYPE_CHECKING:
    import pandas as pd

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """Which event is whose. Every array has one value for each event, in the caller's order."""

    times: NDArray[Any]
    """As given."""
    labels: Indices
    """The event's source, counted from 0 by first event; -1 for clutter, an echo, or a fragment of no source."""
    train_labels: Indices
    """The event's train, counted from 0 by first event, or -1."""
    confidence: NDArray[np.float32]
    """Probability that the event follows the right event of its train, or rightly follows none."""
    echo_of: Indices
    """Index of the event that it echoes, or -1."""
    n_sources: int
    features: dict[str, Floats]
    parameters: _core.Parameters
    """All that was fitted. `separate` and `Stream` take them, to label other events in the same way."""
    settings: dict[str, Any]
    """The options of the call, as plain data."""
    mdl: dict[int, float]
    """The shortest description found, in nats, for each number of steady sources that was tried."""
    _trains: NDArray[np.void] = field(repr=False)
    _spans: Floats = field(repr=False)
    """The start and end of each train."""
    _steady: Indices = field(repr=False)
    """The place in `parameters` of each source, if they are steady."""

    @property
    def model(self) -> str:
        """The kind of source that describes the events best: "steady", "drifting" or "none"."""
        return model_name(self.parameters) if self.n_sources else "none"

    @property
    def telling(self) -> tuple[str, ...]:
        """The features that proved useful."""
        described = self.parameters.features
        return tuple(name for name, feature in zip(self.features, described, strict=False) if feature.telling)

    @cached_property
    def trains(self) -> tuple[Source, ...]:
        """A record of each train. It is `uncertain` if it may not belong with the one before it in its source."""
        means = self._feature_means(self.train_labels, len(self._trains))
        staggers = [*self._staggers(), ()]
        columns = (self._trains[name].tolist() for name in ("mean", "std", "miss", "count", "source"))
        rows = zip(*columns, self._spans.tolist(), means, self._uncertain().tolist(), strict=True)
        return tuple(
            Source(mean, std, miss, staggers[source], start, end, count, features, uncertain)
            for mean, std, miss, count, source, (start, end), features, uncertain in rows
        )

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """A record of each source, by label. `separate` takes them as `sources` or `start`."""
        means = self._feature_means(self.labels, self.n_sources)
        staggers, uncertain, records = self._staggers(), self._uncertain(), []
        for label in range(self.n_sources):
            own = self._trains["source"] == label
            trains, spans = self._trains[own], self._spans[own]
            weights = trains["count"] / trains["count"].sum()
            mean, miss = float(weights @ trains["mean"]), float(weights @ trains["miss"])
            std = float(np.sqrt(weights @ (trains["std"] ** 2 + (trains["mean"] - mean) ** 2)))
            span, count = (float(spans.min()), float(spans.max())), int(trains["count"].sum())
            records.append(
                Source(mean, std, miss, staggers[label], *span, count, means[label], bool(uncertain[own].any()))
            )
        return tuple(records)

    def counts(self, bin_width: float | np.timedelta64 | ArrayLike) -> Counts:
        """The number of sources heard in each bin of time, with bounds that hold the truth nine times in ten.

        `bin_width` is in the unit of the times (seconds for dates). A vector gives the edges of the bins instead.
        """
        identified = ~self._uncertain()
        return count_sources(self.times, self.labels, self.echo_of, self._trains, self._spans, identified, bin_width)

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
            f"<Separation of {len(self.times)} events: {self.n_sources} sources, {len(self._trains)} trains, "
            f"{np.count_nonzero(self.labels < 0)} unassigned, model {self.model}>"
        )

    def _staggers(self) -> list[tuple[float, ...]]:
        model = self.parameters.model
        if isinstance(model, _core.Drifting):
            return [()] * self.n_sources
        sources = model.sources
        return [tuple(sources[k].stagger) for k in self._steady]

    def _uncertain(self) -> NDArray[np.bool_]:
        sources = self._trains["source"]
        doubtful = self._trains["confidence"] < 0.75
        doubtful[np.unique(sources, return_index=True)[1]] = False  # A source's first train is joined to nothing.
        return np.asarray(doubtful | (sources < 0))

    def _feature_means(self, groups: Indices, count: int) -> list[dict[str, float]]:
        means = {name: group_means(v, groups, count, turn_of(name)).tolist() for name, v in self.features.items()}
        return [{name: values[group] for name, values in means.items()} for group in range(count)]


def assemble(
    clock: Clock,
    features: dict[str, Floats],
    choice: Choice,
    labelling: _core.Labelling,
    trains: NDArray[np.void],
    settings: dict[str, Any],
) -> Separation:
    """Number the sources by their first events, and put everything in the caller's order."""
    found = trains["source"]
    kept, firsts = np.unique(found[found >= 0], return_index=True)
    kept = kept[np.argsort(firsts)].astype(np.int64)
    numbers = np.full(found.max(initial=-1) + 2, -1)
    numbers[kept] = np.arange(len(kept))
    trains["source"] = numbers[found]
    labels = np.append(trains["source"].astype(np.int64), -1).take(labelling.trains)

    echo_of = labelling.echo_of if len(labelling.echo_of) else np.full(len(labels), -1)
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
        parameters=choice.parameters,
        settings=settings,
        mdl=choice.lengths,
        _trains=trains,
        _spans=spans,
        _steady=kept,
    )
