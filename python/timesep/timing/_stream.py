"""Separation of events that are still arriving."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep import _core
from timesep._clock import as_times, read_clock, since
from timesep._kinds import kinds_of
from timesep._source import Source
from timesep.timing._features import as_features, describe
from timesep.timing._fit import Fitter, Request
from timesep.timing._mdl import Candidate, parts_of
from timesep.timing._parameters import OPENING, Parameters
from timesep.timing._sample import Floats, Sample
from timesep.timing._search import Search
from timesep.timing._separate import as_parameters, as_steady
from timesep.timing._windows import faults, label

_FIRST_BLOCK = 128  # Events that the first fit waits for. Blocks then double, up to _BLOCK.
_BLOCK = 512
_MEMORY = 2048  # Events that a refit sees.
_SILENCE = 50  # Mean gaps of silence that end a block early.
_NO_ODDS = np.empty(0)


@dataclass(frozen=True, slots=True, eq=False)
class Final:
    """Events whose train will not change any more, in time order."""

    indices: NDArray[np.int64]
    """Counted from 0 over the whole stream, in time order."""
    times: NDArray[Any]
    train_labels: NDArray[np.int64]
    """Counted from 0 by first event, or -1."""
    labels: NDArray[np.int64]
    """The place of the event's source among the steady sources that were given; otherwise its train."""
    confidence: NDArray[np.float32]
    echo_of: NDArray[np.int64]
    """The index of the event that it echoes, or -1."""

    def __len__(self) -> int:
        return len(self.indices)


class Stream:
    """Push events in any chunks, and get each back once its train is final. Memory stays constant.

    Parameters
    ----------
    sources : sequence of Source, optional
        Steady sources that are known.
    parameters : Parameters, optional
        Those of an earlier result. Nothing is then fitted, and the trains are those that `separate` gives with the
        same parameters. By default the stream fits its own, and refits as sources come and go.
    kinds : mapping of str to str, optional
        The kind of a feature whose name does not show it, as for `separate`.

    Examples
    --------
    >>> stream = Stream(sources=[Source(1.0, 0.02)])
    >>> len(stream.push([0.0, 1.0, 2.0])) + len(stream.close())
    3
    """

    def __init__(
        self,
        *,
        sources: Sequence[Source] | None = None,
        parameters: Parameters | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        if parameters is not None and sources is not None:
            raise ValueError("both sources and parameters were given; give one of them")
        self._known = [] if sources is None else as_steady(sources, known=True)
        self._fixed = None if parameters is None else as_parameters(parameters)
        self._named = bool(self._known)  # Whether labels are places among steady sources.
        self._kinds = kinds
        self._fitted: Candidate | None = None
        self._settled = (
            False  # Whether the last block was all drifting trains as fitted, so that the next need not wait.
        )
        self._core: _core.Stream | None = None
        self._names = None if self._fixed is None else list(self._fixed.names)
        self._origin: Any = None
        self._reached = -math.inf
        self._closed = False
        self._lock = threading.Lock()
        self._given: NDArray[Any] = np.empty(0)  # The times that are not yet final.
        self._n_final = 0
        self._n_checked = 0
        self._recent = Sample(np.empty(0), np.empty((0, 0)), _NO_ODDS, 0.0, threads=1)
        self._n_block = 0  # Of the recent events, those since the last check of the fit,
        self._n_held = 0  # and those that the core has not seen.
        self._ready: list[_core.Labelling] = []

    @property
    def parameters(self) -> Parameters | None:
        """The parameters in use, once there are any."""
        if self._fitted is None:
            return self._fixed
        segment = _core.Segment(parameters=self._fitted.parameters)
        return Parameters(tuple(self._names or ()), self._fitted.sample.described, (segment,))

    @property
    def delay(self) -> tuple[int, float]:
        """An event is final once this many later events have come, or this much time has passed without any."""
        if self.parameters is None:
            return _FIRST_BLOCK + 1024, math.inf
        segments = (*self.parameters.segments, *self.parameters.segments_for(np.empty(0)))
        events, time = map(max, zip(*(_core.Stream(one.parameters).delay for one in segments), strict=True))
        return (events, time) if self._fixed else (events + _BLOCK, time + _SILENCE * self._mean_gap())

    def push(self, times: ArrayLike, features: Mapping[str, ArrayLike] | None = None, now: Any = None) -> Final:
        """Add events, in any order but none before those already pushed, and return the events that became final.

        `now` promises that no event will come before that time, so that a silence can end the last trains.
        Bad or late events raise a ValueError and change nothing.
        """
        given = as_times(times)
        vectors = as_features(features, len(given))
        moment = None if now is None else as_times([now])
        with self._lock:
            if self._closed:
                raise ValueError("the stream is closed; start another")
            if len(given):
                order = np.argsort(given, kind="stable")
                self._add(given[order], {name: values[order] for name, values in vectors.items()}, moment)
            if moment is not None and self._origin is not None:
                self._pass_time(float(self._offsets(moment, self._origin)[0]))
            return self._collect()

    def close(self) -> Final:
        """Return all the remaining events."""
        with self._lock:
            if not self._closed and self._origin is not None:
                self._end_block()
                self._ready.append(self._running().close())
            self._closed = True
            return self._collect()

    def _running(self) -> _core.Stream:
        assert self._core is not None
        return self._core

    @staticmethod
    def _offsets(times: NDArray[Any], origin: Any) -> Floats:
        kinds = {times.dtype.kind, np.asarray(origin).dtype.kind}
        if len(kinds) > 1 and kinds & set("mM"):
            raise ValueError(f"time {times[0]} is not of the same kind as the stream's first, {origin}")
        offsets = since(times if len(kinds) == 1 else times.astype(np.float64), origin)
        return np.where(times < origin, -np.inf, offsets)

    def _add(self, given: NDArray[Any], vectors: dict[str, Floats], moment: NDArray[Any] | None) -> None:
        origin = given[0] if self._origin is None else self._origin
        names = list(vectors) if self._names is None else self._names
        offsets = self._offsets(given, origin)
        if moment is not None:
            self._offsets(moment, origin)
        if offsets[0] < self._reached:
            raise ValueError(f"the event at {given[0]} is late: the stream has gone past it; push events in time order")
        if self._fixed:
            self._fixed.check(vectors)
        kinds_of(names, self._kinds)
        if set(vectors) != set(names):
            raise ValueError(
                f"features are {list(vectors)}; give the same ones every time, with NaN for missing values"
            )
        matrix = np.stack([vectors[name] for name in names], axis=1) if names else np.empty((len(given), 0))
        if self._origin is None:
            self._origin, self._names, self._given = origin, names, given[:0]
            self._recent = replace(self._recent, features=matrix[:0])
        self._given = np.concatenate([self._given, given])
        self._reached = float(offsets[-1])
        while len(offsets):
            if self._fixed and self._core:
                self._ready.append(self._core.push(offsets, matrix, _NO_ODDS, -math.inf))
                return
            room = self._block_length() - self._n_block
            silent = self._silences(offsets[:room])
            count = int(silent.argmax()) if silent.any() else min(room, len(offsets))
            self._hold(offsets[:count], matrix[:count])
            offsets, matrix = offsets[count:], matrix[count:]
            if count == room or silent.any():
                self._end_block()

    def _block_length(self) -> int:
        return OPENING if self._fixed else min(max(self._n_checked, _FIRST_BLOCK), _BLOCK)

    def _mean_gap(self) -> float:
        return float(np.ptp(self._recent.times)) / max(len(self._recent) - 1, 1)

    def _silences(self, offsets: Floats) -> NDArray[np.bool_]:
        """Whether each of these next events comes after a silence that ends the block."""
        seen = self._recent.times
        before = np.r_[seen[-1] if len(seen) else offsets[0], offsets[:-1]]
        counts = len(seen) + np.arange(len(offsets))
        spans = before - (seen[0] if len(seen) else offsets[0])
        silent = ((offsets - before) * (counts - 1) > _SILENCE * spans) & (counts >= 8) & (spans > 0)
        silent[0] &= self._n_block > 0
        return np.asarray(silent)

    def _hold(self, offsets: Floats, matrix: Floats) -> None:
        recent = self._recent
        self._recent = replace(
            recent, times=np.r_[recent.times, offsets], features=np.vstack([recent.features, matrix])
        )
        self._n_block += len(offsets)
        self._n_held += len(offsets)
        if self._settled:
            self._release()

    def _is_overdue(self) -> bool:
        """Whether the first few events, which say if given parameters were fitted to this very input, have waited."""
        return bool(self._fixed and self._reached - self._recent.times[-1] > self.delay[1])

    def _release(self) -> None:
        held = self._recent[len(self._recent) - self._n_held :]
        self._n_held = 0
        self._ready.append(self._running().push(*held.arrays, -math.inf))

    def _pass_time(self, now: float) -> None:
        self._reached = max(self._reached, now)
        if self._n_block and (self._silences(np.array([self._reached]))[0] or self._is_overdue()):
            self._end_block()
        if self._core is not None and not self._n_held:
            self._ready.append(self._core.push(np.empty(0), np.empty(0), _NO_ODDS, self._reached))

    def _end_block(self) -> None:
        """Refit if the block's events call for it, and let the core have them."""
        if not self._n_block:
            return
        segments = self._fixed.segments_for(self._recent.times) if self._fixed else self._refit()
        if self._fixed:
            parts = [parts_of(segment.parameters.model) for segment in segments]
            self._named = all(len(sources) == len(parts[0][0]) and not classes for sources, classes in parts)
        if self._core is None:
            self._core = _core.Stream(segments.pop(0).parameters)
        for segment in segments:
            self._core.retune(segment)
        self._release()
        self._n_checked += self._n_block
        self._n_block = 0
        self._recent = self._recent[-_MEMORY:]

    def _refit(self) -> list[_core.Segment]:
        """New parameters for the events that are held and those to come, if the cheap test finds fault."""
        before, self._settled = self._fitted, False
        if before is not None and self._n_checked >= _BLOCK:
            block = replace(self._recent[-max(self._n_block, _FIRST_BLOCK) :], described=before.sample.described)
            labelling = label(block, [_core.Segment(parameters=before.parameters)], Search(cap=16), None)
            if not faults(replace(block, step=before.sample.step), labelling, [0, len(block)], before)[0]:
                self._settled = (
                    self._n_block == _BLOCK and bool(before.classes) and bool(np.mean(labelling.trains < 0) < 0.5)
                )
                return []
        window = self._recent[-max(2 * self._n_block, _BLOCK) :]
        names = self._names or []
        window = describe(replace(window, step=read_clock(window.times).step), names, kinds_of(names, self._kinds))
        self._fitted = Fitter(window, Request(known=self._known, arrhythmic=True)).run(
            before.parameters if before else None
        )
        return [_core.Segment(first=self._n_checked + self._n_block - self._n_held, parameters=self._fitted.parameters)]

    def _collect(self) -> Final:
        ready, self._ready = self._ready, []

        def joined(parts: list[NDArray[Any]], dtype: type) -> NDArray[Any]:
            return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)

        trains = joined([part.trains for part in ready], np.int64)
        echoes = [part.echo_of if len(part.echo_of) else np.full(len(part.trains), -1) for part in ready]
        times, self._given = self._given[: len(trains)], self._given[len(trains) :]
        self._n_final += len(trains)
        return Final(
            np.arange(self._n_final - len(trains), self._n_final),
            times,
            trains,
            joined([part.sources for part in ready], np.int64) if self._named else trains,
            joined([part.confidence for part in ready], np.float32),
            joined(echoes, np.int64),
        )
