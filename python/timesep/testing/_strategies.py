"""Strategies. Hypothesis draws a scene's few parameters and a seed, so failures shrink to few sources and events."""

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from timesep import simulate
from timesep._source import Source
from timesep.simulate import Mixture

Floats = NDArray[np.float64]
_SEEDS = st.integers(0, 2**32 - 1)


@st.composite
def sources(draw: st.DrawFn, *, shortest: float = 0.3, longest: float = 3.0, max_jitter: float = 0.05) -> Source:
    """A steady source, whose deviation is up to `max_jitter` of its mean interval."""
    mean = draw(st.floats(shortest, longest))
    return Source(mean, mean * max_jitter * draw(st.floats(0.02, 1)))


@st.composite
def trains(draw: st.DrawFn, *, min_events: int = 0, max_events: int = 200, max_miss: float = 0.1) -> Floats:
    """The ascending times of one source, steady or drifting, with up to `max_miss` of its events lost."""
    scenes = mixtures(max_sources=1, min_events=min_events, max_events=max_events, max_miss=max_miss, max_clutter=0)
    return draw(scenes).times


@st.composite
def mixtures(
    draw: st.DrawFn,
    *,
    min_sources: int = 1,
    max_sources: int = 3,
    min_events: int = 0,
    max_events: int = 300,
    max_miss: float = 0.1,
    max_clutter: float = 0.1,
    max_drift: float = 0.03,
    with_features: bool = False,
) -> Mixture:
    """Overlaid trains with their truth. `max_miss`, `max_clutter` and `max_drift` bound those of `simulate.steady`."""
    mixture = simulate.steady(
        draw(st.lists(sources(), min_size=min_sources, max_size=max_sources)),
        draw(st.integers(min_events, max_events)),
        miss=draw(_often_zero(max_miss)),
        clutter=draw(_often_zero(max_clutter)),
        drift=draw(_often_zero(max_drift)),
        seed=draw(_SEEDS),
    )
    return replace(mixture, features=draw(features(mixture))) if with_features else mixture


@st.composite
def features(draw: st.DrawFn, mixture: Mixture, *, max_missing: float = 0.2) -> dict[str, Floats]:
    """A `bearing_deg` and an `amplitude_db` that wander for each source of `mixture`, with some values NaN."""
    rng, missing = np.random.default_rng(draw(_SEEDS)), draw(_often_zero(max_missing))
    whole = simulate.with_features(mixture, seed=rng).features
    return {name: np.where(rng.random(len(values)) < missing, np.nan, values) for name, values in whole.items()}


@st.composite
def awkward_times(draw: st.DrawFn, *, max_events: int = 60) -> NDArray[Any]:
    """Valid times with no truth: out of order, tied, in bursts, far from zero, as floats, integers or dates."""
    gaps = st.sampled_from([0, 1, 2, 1000, 10**9]) | st.integers(0, 5000)
    ticks = np.cumsum(draw(st.lists(gaps, max_size=max_events)), dtype=np.int64) + draw(st.sampled_from([0, 10**12]))
    if draw(st.booleans()):
        np.random.default_rng(draw(_SEEDS)).shuffle(ticks)
    kind = draw(st.sampled_from(["float64", "float32", "int64", "uint64", "datetime64[ms]", "timedelta64[us]"]))
    scale = draw(st.sampled_from([1e-3, 1e-12, 1e12, -1.0])) if kind.startswith("float") else 1
    return (ticks * scale).astype(kind)


def _often_zero(most: float) -> st.SearchStrategy[float]:
    return st.just(0.0) | st.floats(0, most)
