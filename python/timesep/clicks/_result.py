"""What a recording's separation has beyond any other: each animal's pulse interval, and the machines heard."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from timesep._source import Source
from timesep.clicks._candidates import Indices
from timesep.timing import Separation


@dataclass(frozen=True, eq=False, repr=False)
class ClickSeparation(Separation):
    """A `Separation` whose sources are animals."""

    clock_steady: tuple[Source, ...] = ()
    """The trains of the kind "clock", such as a recorder's ticks and an echosounder. Their events have no label."""
    propellers: tuple[Source, ...] = ()
    """The trains that hold their phase loosely while their level leaps about. Nor have theirs."""
    _pulses: tuple[dict[str, float], ...] = field(default=(), repr=False)

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """A record of each animal, whose "pulse_gap_ms" is that of its averaged clicks, with its support."""
        pairs = zip(super().sources, self._pulses, strict=True)  # The pulses' features come first, and overrule.
        return tuple(replace(source, features=pulses | dict(source.features) | pulses) for source, pulses in pairs)

    def _relabelled(self, result: Separation) -> Self:
        """With the labels of `result`. A source keeps the pulse gap of the animal that most of its clicks had."""
        before = (np.bincount(self.labels[result.labels == one.label] + 1).argmax() for one in result.sources)
        pulses = tuple(({}, *self._pulses)[place] for place in before)
        return replace(self, **{one.name: getattr(result, one.name) for one in fields(result)}, _pulses=pulses)


def groups(labels: Indices) -> list[Indices]:
    """The events that have each label, from 0 on."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels + 1)))[1:-1]
