"""Changes that must change nothing. Each check runs a pipeline with and without one, and compares the labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from timesep import metrics
from timesep._kinds import turn_of
from timesep.simulate import Mixture
from timesep.testing._results import check_same, expect
from timesep.timing import Final, Stream

Floats = NDArray[np.float64]


class Pipeline(Protocol):
    """Anything that labels events as `timesep.separate` does.

    It returns a label for each event, negative for none, or an object that has those as `labels`. Checks compare who
    is grouped with whom, whatever the numbers. Their `tolerance` is the share of events that may change group.
    """

    def __call__(self, times: Floats, /, *, features: Mapping[str, Floats]) -> Any: ...


def check_order(pipeline: Pipeline, mixture: Mixture, *, tolerance: float = 0.0, seed: int = 0) -> None:
    """Check that shuffling the events changes no label. Events at one time keep their order, which breaks their tie."""
    distinct, ranks = np.unique(mixture.times, return_inverse=True)
    order = np.argsort(np.random.default_rng(seed).permutation(len(distinct))[ranks], kind="stable")
    shuffled = _labels(pipeline, mixture.times[order], {name: v[order] for name, v in mixture.features.items()})
    _compare(pipeline, mixture, shuffled[np.argsort(order)], tolerance, "shuffling the events")


def check_unit(pipeline: Pipeline, mixture: Mixture, *, factor: float = 1000.0, tolerance: float = 0.0) -> None:
    """Check that multiplying the times by `factor` changes no label."""
    scaled = _labels(pipeline, mixture.times * factor, mixture.features)
    _compare(pipeline, mixture, scaled, tolerance, f"multiplying the times by {factor:g}")


def check_origin(pipeline: Pipeline, mixture: Mixture, *, shift: float = 86400.0, tolerance: float = 0.0) -> None:
    """Check that adding `shift` to the times changes no label."""
    shifted = _labels(pipeline, mixture.times + shift, mixture.features)
    _compare(pipeline, mixture, shifted, tolerance, f"adding {shift:g} to the times")


def check_useless_feature(pipeline: Pipeline, mixture: Mixture, *, tolerance: float = 0.0, seed: int = 0) -> None:
    """Check that one more feature, of pure noise, changes no label."""
    noise = np.random.default_rng(seed).normal(size=len(mixture.times))
    burdened = _labels(pipeline, mixture.times, {**mixture.features, "useless": noise})
    _compare(pipeline, mixture, burdened, tolerance, "a feature of pure noise")


def check_turning(pipeline: Pipeline, mixture: Mixture, *, degrees: float = 137.0, tolerance: float = 0.0) -> None:
    """Check that turning every angle among the features by `degrees` changes no label."""
    turns = {name: turn for name in mixture.features if (turn := turn_of(name))}
    if not turns:
        raise ValueError("the mixture has no angle to turn; give it a feature such as bearing_deg")
    angles = {name: (mixture.features[name] + turn * degrees / 360) % turn for name, turn in turns.items()}
    turned = _labels(pipeline, mixture.times, mixture.features | angles)
    _compare(pipeline, mixture, turned, tolerance, f"turning the angles by {degrees:g} degrees")


def check_threads(call: Callable[..., object], *, counts: Sequence[int] = (2, 3)) -> None:
    """Check that `call(threads=n)` gives the result of `call(threads=1)`, to the last bit, for each of `counts`."""
    alone = call(threads=1)
    for threads in counts:
        check_same(alone, call(threads=threads), f"with {threads} threads, result")


def check_chunking(make_stream: Callable[[], Stream], mixture: Mixture, *, n_chunks: int = 8, seed: int = 0) -> None:
    """Check that a stream returns every event once and in order, and the same for one push as for `n_chunks`."""
    count = len(mixture.times)
    cuts = np.sort(np.random.default_rng(seed).integers(0, count + 1, n_chunks - 1)).tolist()
    whole, chunked = _streamed(make_stream(), mixture, [0, count]), _streamed(make_stream(), mixture, [0, *cuts, count])
    expect(np.array_equal(whole["indices"], np.arange(count)), "the stream lost, repeated or reordered events")
    check_same(whole, chunked, f"cut at {cuts}, final")


def _streamed(stream: Stream, mixture: Mixture, edges: list[int]) -> dict[str, NDArray[Any]]:
    finals = [
        stream.push(mixture.times[start:stop], {name: v[start:stop] for name, v in mixture.features.items()})
        for start, stop in pairwise(edges)
    ]
    finals.append(stream.close())
    return {field.name: np.concatenate([getattr(final, field.name) for final in finals]) for field in fields(Final)}


def _labels(pipeline: Pipeline, times: Floats, features: Mapping[str, Floats]) -> NDArray[Any]:
    result = pipeline(times, features=features)
    labels = np.asarray(getattr(result, "labels", result))
    expect(labels.shape == times.shape, f"the pipeline gave labels of shape {labels.shape} for {len(times)} events")
    return labels


def _compare(pipeline: Pipeline, mixture: Mixture, changed: NDArray[Any], tolerance: float, change: str) -> None:
    share = metrics.error(_labels(pipeline, mixture.times, mixture.features), changed)
    expect(share <= tolerance, f"{change} changed {share:.2%} of {len(changed)} labels; {tolerance:.2%} may change")
