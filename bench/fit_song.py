"""Fits the network of the short filter for song to simulated seas, and writes its weights.

python bench/fit_song.py [--songs FILE ...] [--scenes N]

The examples are what the installed package hands to that filter, so after a change to any stage of the filtering, fit,
install, and fit again.
"""

import argparse
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, signal
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

import timesep
from timesep import _core
from timesep._audio import ArraySound
from timesep.song import _short, sdr
from timesep.song._block import Block, Floats

FS = 8000
WEIGHTS = Path(__file__).parents[1] / "python/timesep/song/_short.json"
MOST_KEPT = 1.5  # As in `ShareNetwork`.
# All are guessed.
SECONDS = 24.0
CONTESTED = 0.25
CELLS = 5000  # Drawn from each call of the filter.
LEAST_SDR = 2.0  # A scene with an output under this was lost in the search, and teaches the filter nothing.
BATCH, RATE, DECAY = 1024, 0.01, 0.02


class Examples(NamedTuple):
    """Cells of scenes with the same number of singers. The first axis is the images', and the second the cells'."""

    cues: NDArray[np.floating[Any]]
    mixture: NDArray[np.complex64]
    rough: NDArray[np.complex64]
    true: NDArray[np.complex64]
    weights: Floats
    """With these, the sum of a singer's squared errors is a share of its rough image's, over the whole scene."""


def draw_scene(rng: Generator, songs: Sequence[Floats]) -> timesep.simulate.SongAudio:
    """A wide array in any sea. Recorded songs are played at other speeds, which multiplies the voices."""

    def perhaps(chance: float, least: float, most: float) -> float:
        return rng.uniform(least, most) * (rng.random() < chance)

    def sung(song: Floats, slowness: int) -> Floats:
        song = np.resize(np.roll(song, rng.integers(len(song))), round(3 * SECONDS * FS))
        return signal.resample_poly(song, slowness + rng.integers(-4, 5), 100)

    count = int(rng.choice([1, 2, 3, 4], p=[0.06, 0.17, 0.65, 0.12]))
    voices = [(rng.integers(max(len(songs), 1)), rng.integers(65, 150)) for _ in range(count)]
    voices = voices[:1] * count if rng.random() < 0.35 else voices
    singers = [sung(songs[k], slowness) for k, slowness in voices] if songs and rng.random() < 0.8 else count
    spacing = rng.uniform(*rng.choice([(30, 200), (200, 400), (600, 2000)], p=[0.15, 0.75, 0.1]))
    bearings = 2 * np.pi * (rng.random() + (np.arange(count) + rng.uniform(-0.35, 0.35, count)) / count)
    ranges = rng.uniform(300, 1300, count) * max(spacing / 700, 1 + perhaps(0.15, 1, 3))
    return timesep.simulate.song(
        singers,
        SECONDS,
        channels=int(rng.choice([2, 3, 4], p=[0.62, 0.32, 0.06])),
        spacing=spacing,
        places=np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), rng.uniform(12, 30, count)]),
        water_depth=rng.uniform(35, 110),
        snr_db=rng.uniform(*rng.choice([(0, 15), (15, 25), (25, 45)], p=[0.15, 0.65, 0.2])),
        level_spread_db=rng.uniform(2, 14),
        drift=perhaps(0.4, 0, 0.5),
        sway=perhaps(0.2, 0, 0.05),
        wave_height=perhaps(0.5, 0.2, 1.2),
        reverberation=perhaps(0.35, 0.5, 2),
        chorus_db=perhaps(0.45, -20, -8) or None,
        clock_offset=perhaps(0.12, -3, 3),
        seed=rng,
    )


def draw_examples(rng: Generator, scene: timesep.simulate.SongAudio) -> Iterator[Examples]:
    """From each call of the filter; and, so that it learns to decide by lags alone, from images that are all alike."""
    calls, share_out = [], _short.share_out

    def watched(block: Block, images: Floats, lags: NDArray[np.float64], *others: Any) -> Floats:
        calls.append((block, images.copy(), lags, better := share_out(block, images, lags, *others)))
        return better

    try:
        with warnings.catch_warnings(action="ignore"), patch.object(_short, "share_out", watched):
            chorus = timesep.song.find_singers(scene.audio, FS, len(scene.images), threads=1)
            chorus.render(lambda *_: None, threads=1)
    except ValueError:  # The channels were refused as unrelated.
        return
    if not calls or chorus.n_sources < len(scene.images):
        return
    (block, _, lags, outputs), span = calls[-1], chorus._plans[0].span
    true = (
        np.array([replace(span, sound=ArraySound(image, FS)).read() for image in scene.images]) / block.gains[:, None]
    )
    scores = np.array([[sdr([output.T], [image.T])[0] for image in true] for output in outputs])
    pairs = linear_sum_assignment(scores, maximize=True)
    if scores[pairs].min() > LEAST_SDR:
        for _, rough, _, _ in calls:
            yield _cells(rng, block, rough, lags, true[pairs[1]], 2 * CELLS // len(calls))
        if len(true) > 1:
            yield _cells(rng, block, np.array([block.sound / len(true)] * len(true)), lags, true[pairs[1]], CELLS // 5)


def _cells(
    rng: Generator, block: Block, rough: Floats, lags: NDArray[np.float64], true: Floats, count: int
) -> Examples:
    """Cells are drawn by how wrong or how contested they are, and weighted to make up for that."""
    spectrogram = block.spectrogram(_short.SECONDS, _short.OVERLAP)
    places, cues = spectrogram.share_cues(rough, lags * FS, CONTESTED, threads=1)
    size = 2 * spectrogram.bins
    hop, shape = size // _short.OVERLAP, (spectrogram.bins // _core.SONG_TILE, spectrogram.frames, spectrogram.channels)
    tiles, frames, channels = np.unravel_index(places[:, None], shape)

    def cells(sounds: Floats) -> NDArray[np.complex64]:
        padded = np.pad(sounds, ((0, 0), (0, 0), (size // 2, size)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=2)[:, :, ::hop]
        spectra = fft.rfft(windows * signal.get_window("hann", size).astype(np.float32))
        return spectra[:, channels, frames, tiles * _core.SONG_TILE + np.arange(_core.SONG_TILE)].reshape(
            len(sounds), -1
        )

    x, y, s = cells(block.sound[None]), cells(rough), cells(true)
    errors = np.abs(y[: len(s)] - s) ** 2
    totals = errors.sum(axis=1, keepdims=True)
    chances = sum(
        part.sum(axis=0) / part.sum() for part in (errors / totals, np.abs(y * (x - y))[: len(s)] / totals + 1e-20)
    )
    chances = chances / chances.sum(dtype=np.float64)
    chosen = rng.choice(len(chances), count, p=chances)
    y = np.pad(y[:, chosen], ((0, len(s) + 1 - len(y)), (0, 0)))
    cues = cues[chosen // _core.SONG_TILE, :, :, chosen % _core.SONG_TILE].swapaxes(0, 1).astype(np.float16)
    return Examples(cues, x[:, chosen], y, s[:, chosen], (1 / (chances[chosen] * totals)).astype(np.float32))


def gradients(layers: list[Floats], batch: Examples) -> list[Floats]:
    """Of half the weighted squared error of `share_out`, by back-propagation."""
    (first, second, last), units = layers, _core.SONG_UNITS

    def affine(inputs: Floats, layer: Floats) -> Floats:
        return inputs @ layer[:-1] + layer[-1]

    def gradient(inputs: Floats, slopes: Floats) -> Floats:
        return np.vstack([np.tensordot(inputs, slopes, ((0, 1), (0, 1))), slopes.sum(axis=(0, 1))])

    lower = affine(batch.cues, first).clip(0)
    both = np.concatenate(np.broadcast_arrays(lower, lower.max(axis=0)), axis=2)
    upper = affine(both, second).clip(0)
    claims, keeps = np.moveaxis(affine(upper, last), 2, 0)
    shares, kept = softmax(claims, axis=0), MOST_KEPT * expit(keeps) * batch.rough
    left = batch.mixture - kept.sum(axis=0)
    errors = np.pad(((kept + shares * left)[:-1] - batch.true) * batch.weights, ((0, 1), (0, 0)))

    errors -= (shares * errors).sum(axis=0)
    at_last = np.stack([shares * (errors * left.conj()).real, expit(-keeps) * (errors * kept.conj()).real], axis=2)
    at_second = at_last @ last[:-1].T * (upper > 0)
    through_greatest = at_second.sum(axis=0) @ second[units:-1].T * (lower == both[..., units:])
    at_first = (at_second @ second[:units].T + through_greatest) * (lower > 0)
    return [gradient(batch.cues, at_first), gradient(both, at_second), gradient(upper, at_last)]


def fit(rng: Generator, examples: list[Examples], steps: int) -> list[Floats]:
    """AdamW on gradients of unit length. The cues are partly whitened, and that is folded into the first layer."""
    groups = [
        Examples(
            *(np.concatenate(parts, axis=1) for parts in zip(*(e for e in examples if len(e.cues) == n), strict=True))
        )
        for n in sorted({len(e.cues) for e in examples})
    ]
    sizes = np.array([group.cues.shape[1] for group in groups])
    some = np.concatenate([np.concatenate(group.cues[:, ::20]) for group in groups]).astype(np.float32)
    mean, (variances, axes) = some.mean(axis=0), np.linalg.eigh(np.cov(some.T))
    whiten = (axes * (variances + 0.01) ** -0.35 @ axes.T).astype(np.float32)
    whiten /= ((some - mean) @ whiten).std()

    units = _core.SONG_UNITS
    shapes = ((len(mean), units, 0.6), (2 * units, units, 0.6), (units, 2, 0.1))
    layers = [
        rng.normal(0, scale / rows**0.5, (rows + 1, columns)).astype(np.float32) for rows, columns, scale in shapes
    ]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(steps):
        parts = []
        for group, size in zip(groups, sizes, strict=True):
            chosen = rng.integers(size, size=BATCH * size // sizes.sum() + 1)
            batch = Examples(*(values[:, chosen] for values in group))
            parts.append(gradients(layers, batch._replace(cues=np.ascontiguousarray(batch.cues - mean) @ whiten)))
        slopes = [sum(part) for part in zip(*parts, strict=True)]
        length = np.sqrt(sum(np.sum(slope**2) for slope in slopes))
        rate = RATE * min(20 * step / steps, 1) * (1 - step / steps)
        for layer, slope, usual, square in zip(layers, slopes, means, squares, strict=True):
            usual += 0.1 * (slope / length - usual)
            square += 0.01 * ((slope / length) ** 2 - square)
            layer -= rate * (usual / (np.sqrt(square) + 1e-8) + DECAY * layer)
    folded = whiten @ layers[0][:-1]
    return [np.vstack([folded, layers[0][-1] - mean @ folded]), *layers[1:]]


def write(layers: list[Floats]) -> None:
    rows = (",\n".join(json.dumps([float(f"{w:.4g}") for w in row]) for row in layer) for layer in layers)
    WEIGHTS.write_text("[[\n" + "\n], [\n".join(rows) + "\n]]\n")


def read_song(path: Path) -> Floats:
    sound, fs = soundfile.read(path, always_2d=True)
    return signal.resample_poly(sound[:, 0], FS, fs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--songs", type=Path, nargs="+", default=[], help="single singers, beside made-up song")
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--steps", type=int, default=50000)
    args = parser.parse_args()
    songs = [read_song(path) for path in args.songs]
    *rngs, rng = np.random.default_rng(11).spawn(args.scenes + 1)
    write(fit(rng, [one for own in rngs for one in draw_examples(own, draw_scene(own, songs))], args.steps))


if __name__ == "__main__":
    main()
