"""A recording with its clicks marked."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from timesep._audio import Sound, require_finite
from timesep._control import whole_number
from timesep.plot._style import axes, colour, marker

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from timesep._recording import Audio
    from timesep.io import Events
    from timesep.timing import Separation

_COLUMNS = 1500
_FRAME = 256
_MOST_FRAMES = 512  # Of each column of a spectrogram.
_MOST_NAMED = 12
_BLOCK = 1 << 18


def clicks(
    audio: "Audio",
    fs: float | None,
    result: "Separation | Events",
    *,
    kind: str = "waveform",
    channel: int = 0,
    span: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a recording, and over it a row of marks for each source's clicks.

    Parameters
    ----------
    audio, fs
        As for `detect`. A file is read in blocks; `fs` may then be None.
    result : Separation or Events
        What `separate_clicks` or `detect` gave.
    kind : {"waveform", "spectrogram"}
    channel : int
        Counted from 0.
    span : (float, float), optional
        The seconds to show; all by default.
    """
    from timesep._recording import as_recording

    if kind not in ("waveform", "spectrogram"):
        raise ValueError(f"kind is {kind!r}; give 'waveform' or 'spectrogram'")
    recording = as_recording(audio, fs)
    channel = whole_number(channel, "channel", 0, recording.sounds[0].channels - 1)
    begin, end = span or (0.0, max(float(recording.effort.max()), 1e-3))
    if not -np.inf < begin < end < np.inf:
        raise ValueError(f"span is {span!r}; give a start and a later end, in seconds")
    ax, rate = axes(ax), recording.fs
    width = max(round((end - begin) * rate / _COLUMNS), 1)
    spectra = []
    for sound, start in zip(recording.sounds, recording.starts, strict=True):
        first, last = (int(np.clip((time - start) * rate, 0, sound.frames)) for time in (begin, end))
        if first < last and kind == "waveform":
            low, high = _extremes(sound, channel, first, last, width)
            times = start + (first + width * (np.arange(len(low)) + 0.5)) / rate
            ax.plot(times.repeat(2), np.column_stack([low, high]).ravel(), color="#707070", linewidth=0.5)
        elif first < last:
            image = np.column_stack(list(_spectra(sound, channel, first, last, width)))
            spectra.append((image, (start + first / rate, start + last / rate, 0.0, rate / 2e3)))
    if spectra:
        quiet, loud = np.percentile(np.hstack([image for image, _ in spectra]), [20, 99.9])
        for image, extent in spectra:
            ax.imshow(image, "Greys", aspect="auto", origin="lower", extent=extent, vmin=quiet, vmax=loud + 1)
    ax.set(xlim=(begin, end), xlabel="Time (s)", ylabel="Amplitude" if kind == "waveform" else "Frequency (kHz)")
    _mark(ax, result, begin, end)
    return ax


def _samples(sound: Sound, channel: int, start: int, stop: int) -> NDArray[Any]:
    block = sound.read(start, stop)
    require_finite(block, start)
    return block[:, channel]


def _extremes(sound: Sound, channel: int, first: int, last: int, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the greatest of every `width` samples."""
    low = np.full(-((first - last) // width), np.inf)
    high = -low
    for start in range(first, last, _BLOCK):
        samples = np.ascontiguousarray(_samples(sound, channel, start, min(start + _BLOCK, last)))
        columns = np.arange((start - first) // width, (start - first + len(samples) - 1) // width + 1)
        edges = (first + columns * width - start).clip(0)
        low[columns] = np.minimum(low[columns], np.minimum.reduceat(samples, edges))
        high[columns] = np.maximum(high[columns], np.maximum.reduceat(samples, edges))
    return low, high


def _spectra(sound: Sound, channel: int, first: int, last: int, width: int) -> Iterator[NDArray[Any]]:
    """For every `width` samples, the most power at each frequency in dB, so that short clicks still show."""
    window, hop = np.hanning(_FRAME).astype(np.float32), _FRAME // 2
    for start in range(first, last, width):
        stop = min(start + min(width, _MOST_FRAMES * hop) + hop, sound.frames)
        samples = _samples(sound, channel, max(start - hop, 0), stop)
        samples = np.pad(samples - samples.mean(), (0, max(_FRAME - len(samples), 0)))
        frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME)[::hop]
        yield 20 * np.log10(np.abs(np.fft.rfft(frames * window)).max(axis=0) + 1e-20)


def _mark(ax: "Axes", result: "Separation | Events", begin: float, end: float) -> None:
    """Make room above the sound, and put a row of marks there for each label."""
    shown = (result.times >= begin) & (result.times <= end)
    times, labels = result.times[shown], getattr(result, "labels", np.zeros(len(shown), int))[shown]
    rows = sorted(np.unique(labels).tolist(), key=lambda label: (label < 0, label))
    if not rows:
        return
    room = min(0.045 * (len(rows) + 0.5), 0.4)
    bottom, top = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= top])
    ax.set_ylim(bottom, bottom + (top - bottom) / (1 - room))
    for row, label in enumerate(rows):
        own = times[labels == label]
        name = "Click" if not hasattr(result, "labels") else f"Source {label}" if label >= 0 else "Echo or other"
        ax.plot(
            own,
            np.full(len(own), 1 - room * (row + 0.5) / len(rows)),
            marker(label),
            color=colour(label),
            markersize=4,
            label=name,
            transform=ax.get_xaxis_transform(),
            rasterized=len(own) > 5000,
        )
    if len(rows) <= _MOST_NAMED:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False)
