"""Checks of results that are already there. Each raises an AssertionError that says what is wrong."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timesep._clock import read_clock

if TYPE_CHECKING:
    from timesep.song import Unmixing
    from timesep.timing import Separation


def expect(condition: object, problem: str) -> None:
    """An `assert` that `python -O` leaves in."""
    if not condition:
        raise AssertionError(problem)


def check_separation(result: "Separation") -> None:
    """Check that `result` keeps the promises of `Separation`, whether or not its labels are right."""
    clock = read_clock(result.times)
    for name in ("labels", "train_labels", "confidence", "echo_of"):
        shape = getattr(result, name).shape
        expect(shape == clock.offsets.shape, f"{name} has shape {shape}, for {len(clock.offsets)} events")
    expect(len(result.sources) == result.n_sources, f"{len(result.sources)} records for {result.n_sources} sources")
    for name, records in (("labels", result.sources), ("train_labels", result.trains)):
        _check_numbering(clock.sort(getattr(result, name)), name, [record.count for record in records])
    expect(np.all((result.confidence >= 0) & (result.confidence <= 1)), "a confidence is no probability")

    pairs = np.unique(np.stack([result.train_labels, result.labels])[:, result.train_labels >= 0], axis=1)
    expect(len(np.unique(pairs[0])) == pairs.shape[1], "a train is shared between sources")

    expect(np.all((result.echo_of >= -1) & (result.echo_of < len(result.echo_of))), "echo_of is out of range")
    echoes = np.flatnonzero(result.echo_of >= 0)
    origins = result.echo_of[echoes]
    expect(np.all(result.labels[echoes] < 0), "an echo has a source")
    expect(np.all((origins != echoes) & (clock.given[origins] <= clock.given[echoes])), "an echo follows no event")


def check_unmixing(result: "Unmixing", audio: ArrayLike) -> None:
    """Check that the images and the residual of `result` are finite and add up to `audio`, which holds floats."""
    mixture = np.asarray(audio)
    shapes = result.images.shape[1:], result.residual.shape
    expect(shapes == (mixture.shape, mixture.shape), f"the outputs have shapes {shapes}, the input {mixture.shape}")
    worst = np.abs(result.images.sum(axis=0) + result.residual - mixture).max(initial=0)
    expect(worst <= 1e-5 * np.abs(mixture).max(initial=0), f"the outputs miss the input by up to {worst}")


def check_same(first: object, second: object, name: str = "result") -> None:
    """Check that two results of any of timesep's calls are equal to the last bit, with NaN equal to NaN."""
    expect(type(first) is type(second), f"{name} is a {type(first).__name__}, then a {type(second).__name__}")
    ours, theirs = _parts(first), _parts(second)
    if ours is None or theirs is None:
        np.testing.assert_array_equal(first, second, err_msg=f"{name} differs", strict=True)
        return
    expect(ours.keys() == theirs.keys(), f"{name} has the parts {list(ours)}, then {list(theirs)}")
    for key, part in ours.items():
        check_same(part, theirs[key], f"{name}.{key}")


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """What `value` is made of, or None for an array or a plain value."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if type(value).__module__ == "timesep._core":
        return {name: getattr(value, name) for name, kind in vars(type(value)).items() if isinstance(kind, property)}
    return None


def _check_numbering(labels: NDArray[np.int64], name: str, counts: list[int]) -> None:
    expect(np.all(labels >= -1), f"{name} holds {labels.min(initial=0)}; none is -1")
    found, firsts, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    expect(found.tolist() == list(range(len(counts))), f"{name} holds {found}, but there are {len(counts)} records")
    expect(np.all(np.diff(firsts) > 0), f"{name} do not count by first event")
    expect(sizes.tolist() == counts, f"{name} give the counts {sizes}, and the records {counts}")
