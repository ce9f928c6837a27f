"""Spectrograms of a mixture, of its singers and of what is left."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from timesep._control import whole_number
from timesep._extras import require
from timesep.plot._style import DPI, SIZE, colour

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from timesep.song import Unmixing

_COLUMNS = 1400
_TOP_HZ = 4000.0
_RANGE_DB = 55


class Spectrograms:
    """Takes an unmixing piece by piece, and keeps only what a picture needs: the mean power in each column."""

    def __init__(self, singers: int, frames: int, fs: float, channel: int) -> None:
        self._fs, self._frames, self._channel = fs, frames, channel
        self._window = np.hanning(1 << round(np.log2(0.1 * fs))).astype(np.float32)
        self._hop = len(self._window) // (4 if frames < 120 * fs else 1)
        self._bins = min(round(_TOP_HZ / fs * len(self._window)), len(self._window) // 2)
        self._steps = max((frames - len(self._window)) // self._hop + 1, 1)
        self._power = np.zeros((min(_COLUMNS, self._steps), singers + 2, self._bins))
        self._counts = np.zeros(len(self._power))
        self.layout: dict[str, Any] = {"figsize": (SIZE[0], 3.7 + 1.55 * singers), "dpi": DPI, "layout": "constrained"}
        self._pending, self._done = np.zeros((singers + 2, 0), np.float32), 0

    def add(self, images: NDArray[Any], residual: NDArray[Any]) -> None:
        from scipy.fft import rfft

        parts = np.vstack([images[:, :, self._channel], residual[:, self._channel]])
        sound = np.hstack([self._pending, np.vstack([parts.sum(axis=0), parts])])
        count = max((sound.shape[1] - len(self._window)) // self._hop + 1, 0)
        if count:
            frames = np.lib.stride_tricks.sliding_window_view(sound, len(self._window), axis=1)[:, :: self._hop]
            power = np.abs(rfft(frames * self._window)[..., : self._bins]) ** 2
            columns = (self._done + np.arange(count)) * len(self._power) // self._steps
            for column, frame in zip(columns, power.swapaxes(0, 1), strict=True):
                self._power[column] += frame
                self._counts[column] += 1
        self._pending, self._done = sound[:, count * self._hop :], self._done + count

    def draw(self, quality_db: NDArray[np.float64], figure: "Figure | None" = None) -> "Figure":
        """One panel under another, all on one scale."""
        require("matplotlib")
        from matplotlib.colors import LinearSegmentedColormap

        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(**self.layout)
        power = (self._power / self._counts.clip(1)[:, None, None]).transpose(1, 2, 0)
        levels = 10 * np.log10(power / (np.quantile(power[0, 2:], 0.9999) or 1.0) + 1e-12)
        quiet = float(np.clip(np.quantile(levels[0], 0.2), -_RANGE_DB, -20))
        qualities = ("" if np.isnan(value) else f": quality {value:.0f} dB" for value in quality_db)
        titles = [f"Mixture, channel {self._channel + 1}", *(f"Singer {k}{q}" for k, q in enumerate(qualities))]
        hues = ["#606060", *(colour(k) for k in range(len(quality_db))), "#606060"]
        extent = (0, self._frames / self._fs, 0, self._bins * self._fs / len(self._window) / 1e3)
        panels = figure.subplots(len(levels), sharex=True, sharey=True)
        for ax, level, title, hue in zip(panels, levels, [*titles, "Residual"], hues, strict=True):
            shades = LinearSegmentedColormap.from_list("", ["white", hue, "black"])
            ax.imshow(level, shades, aspect="auto", origin="lower", extent=extent, vmin=quiet, vmax=0)
            ax.set_title(title, loc="left", fontsize=10)
            ax.set_ylabel("kHz")
        panels[-1].set_xlabel(f"Time (s); white to black spans {-quiet:.0f} dB in every panel")
        return figure


def first_used(delays: NDArray[np.float64]) -> int:
    """The first channel that was not left out."""
    return int(np.isnan(delays).any(axis=0).argmin())


def song(result: "Unmixing", *, channel: int | None = None, figure: "Figure | None" = None) -> "Figure":
    """Draw the spectrograms of the mixture, of each singer and of the residual, up to 4 kHz.

    Parameters
    ----------
    result : Unmixing
    channel : int, optional
        Counted from 0; the first that was used, by default.
    figure : matplotlib.figure.Figure, optional
        An empty figure to draw in.
    """
    frames, channels = result.residual.shape
    shown = first_used(result.delays) if channel is None else whole_number(channel, "channel", 0, channels - 1)
    spectrograms = Spectrograms(result.n_sources, frames, result.fs, shown)
    for start in range(0, frames, 1 << 18):
        spectrograms.add(result.images[:, start : start + (1 << 18)], result.residual[start : start + (1 << 18)])
    return spectrograms.draw(result.quality_db, figure)
