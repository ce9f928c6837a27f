"""A fit that can be used again."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from timesep import _core
from timesep.timing._mdl import model_of, parts_of
from timesep.timing._sample import Floats

OPENING = 8  # Events by whose times the input that was fitted is known again.


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """All that was fitted, window by window. `separate` and `Stream` take it, and match its features by name.

    The events that were fitted get each window's own parameters again. Other events get the most used of those, with
    every source and class of train that any window had.
    """

    names: tuple[str, ...]
    features: tuple[_core.Feature, ...]
    segments: tuple[_core.Segment, ...]
    opening: tuple[float, ...] = ()
    """The times of the first few events, from the first."""
    n_events: int = 0

    def check(self, names: Collection[str]) -> None:
        """Refuse features other than those that were fitted."""
        if set(names) != set(self.names):
            raise ValueError(
                f"features are {list(names)}, but the parameters were fitted to {list(self.names)}; give those"
            )

    def segments_for(self, times: Floats) -> list[_core.Segment]:
        """The parameters for events that begin with these `times`."""
        if len(self.segments) == 1:
            return list(self.segments)
        again = tuple(times[:OPENING].tolist()) == self.opening
        return [
            *(self.segments if again else ()),
            _core.Segment(first=self.n_events * again, parameters=self._pooled()),
        ]

    def _pooled(self) -> _core.Parameters:
        sizes = np.diff([*(segment.first for segment in self.segments), self.n_events]).tolist()
        parts = [parts_of(segment.parameters.model) for segment in self.segments]
        ranked = sorted(range(len(parts)), key=lambda k: (not any(parts[k]), -sizes[k]))
        sources, classes = parts[ranked[0]]
        for more_sources, more_classes in (parts[k] for k in ranked[1:]):
            sources += [
                one.replace(echo_of=-1)
                for one in more_sources
                if one.echo_of < 0 and all(abs(one.mean - old.mean) > one.std + old.std for old in sources)
            ]
            classes += [
                one
                for one in more_classes
                if all(abs(math.log(one.period / old.period)) > 2 * old.spread for old in classes)
            ]
        pooled = self.segments[ranked[0]].parameters
        echoing = next((one for k in ranked if (one := self.segments[k].parameters).echo_jitter), pooled)
        model = model_of(sources[: _core.MOST_SOURCES], classes[: _core.MOST_CLASSES])
        return pooled.replace(model=model, echo_jitter=echoing.echo_jitter, echoes=echoing.echoes)

    def __repr__(self) -> str:
        return f"<Parameters of {len(self.segments)} stretches, with the features {list(self.names)}>"
