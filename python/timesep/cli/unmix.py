"""`timesep unmix`: from recordings of song to one file for each singer."""

import re
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from timesep._control import Progress, stage
from timesep._reason import one_line
from timesep.cli._frame import INPUT, progress_bar, threads_option, warn, zone_option

if TYPE_CHECKING:
    from timesep.io import Outputs, Timeline
    from timesep.song import Chorus

_DOUBTFUL_DB = 6


@click.command("unmix")
@click.argument("recordings", nargs=-1, required=True, type=INPUT)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the singers, the residual, a table and a picture.",
)
@click.option("-n", "--n-sources", type=int, metavar="N", help="The number of singers.  [default: count them]")
@click.option(
    "--method",
    type=click.Choice(["auto", "zhang-white"]),
    default="auto",
    show_default=True,
    help="zhang-white is the published method, which needs -n.",
)
@click.option(
    "--recorders",
    "separate",
    is_flag=True,
    help="Each file or folder is a recorder of its own.  [default: only if they have one channel each]",
)
@zone_option
@threads_option
def command(
    recordings: tuple[Path, ...], output: Path, separate: bool, zone: str | None, threads: int | None, **settings: Any
) -> None:
    """Count the humpback singers on two or more hydrophones, and write a file for each.

    Several files, or a folder of them, are one recording: a singer keeps its output throughout. But files or
    folders with one channel each are one hydrophone each, and their clocks may differ by a minute. The outputs have
    32-bit float samples, so they cannot clip, and with the residual they add up to the input.
    """
    from timesep import io, song
    from timesep.cli._outputs import add_output, check_output

    timelines = _read(recordings, separate, zone)
    inputs = [file.path for timeline in timelines for file in timeline.files]
    if any(path.resolve().parent == output.resolve() and _is_ours(path) for path in inputs):
        raise ValueError(f"{output} holds an input that the outputs could replace; give another folder")
    if (stretches := max(len(timeline.runs) for timeline in timelines)) > 1:
        warn(f"the recording has {stretches} stretches; the outputs hold them one after another, without gaps")
    output.mkdir(parents=True, exist_ok=True)
    with io.Outputs(inputs=inputs) as outputs, progress_bar("Unmixing") as progress:
        table, clocks = (add_output(outputs, output / name, "table") for name in ("singers.csv", "clocks.csv"))
        for path in filter(_is_ours, output.glob("*.wav")):
            check_output(path, "sound file")
        audio = timelines if len(timelines) > 1 else timelines[0]
        chorus = song.find_singers(audio, threads=threads, progress=stage(progress, 0, 0.5), **settings)
        names = [f"singer-{k}.wav" for k in range(chorus.n_sources)]
        qualities = _write(chorus, names, output, outputs, threads, stage(progress, 0.5, 1))
        _write_tables(table, clocks, chorus, names, qualities)

    count = chorus.n_sources
    click.echo(one_line(f"{count or 'No'} singer{'s' * (count != 1)} in {chorus.frames / chorus.fs:,.1f} s: {output}"))
    for name, quality in zip(names, qualities, strict=True):
        verdict = f"quality {quality:.0f} dB" + " (poor: check the picture)" * (quality < _DOUBTFUL_DB)
        click.echo(f"  {name}" + f"  {verdict}" * (settings["method"] == "auto"))
    for channel, (offset, ppm) in enumerate(zip(chorus.offsets, chorus.clock_ppm, strict=True), 1):
        if abs(offset) > 0:
            click.echo(f"  channel {channel}  clock {offset:+.2f} s, {ppm:+.0f} ppm")
    if stale := sorted(path.name for path in output.glob("singer-*.wav") if _is_ours(path) and path.name not in names):
        warn(f"{output} also holds {', '.join(stale)}, from an earlier run")


def _read(recordings: tuple[Path, ...], separate: bool, zone: str | None) -> "list[Timeline]":
    """One timeline for each recorder. One channel cannot be unmixed, so inputs of one channel are not joined."""
    from timesep.io import read_timeline

    if len(recordings) > 1 and not separate:
        with warnings.catch_warnings(action="ignore"):  # It is read again below.
            separate = read_timeline(recordings[0], zone=zone).runs[0].channels == 1
    return [read_timeline(paths, zone=zone) for paths in (recordings if separate else [recordings])]


def _is_ours(path: Path) -> bool:
    return bool(re.fullmatch(r"(singer-\d+|residual)\.wav", path.name))


def _write(
    chorus: "Chorus", names: list[str], folder: Path, outputs: "Outputs", threads: int | None, progress: Progress | None
) -> list[float]:
    """Write the sounds and the picture, and return the singers' qualities."""
    from timesep.cli._outputs import add_picture_if_possible
    from timesep.io.audio import audio_writer
    from timesep.plot._song import Spectrograms, first_used

    picture = add_picture_if_possible(outputs, folder / "spectrograms.png")
    spectrograms = Spectrograms(chorus.n_sources, chorus.frames, chorus.fs, first_used(chorus.delays))
    with ExitStack() as stack:
        files = [
            stack.enter_context(audio_writer(outputs.add(folder / name), chorus.fs, chorus.channels, chorus.frames))
            for name in (*names, "residual.wav")
        ]

        def write(images: Any, residual: Any) -> None:
            for file, sound in zip(files, (*images, residual), strict=True):
                file.write(sound)
            spectrograms.add(images, residual)

        qualities = chorus.render(write, threads=threads, progress=progress)
    if picture:
        from matplotlib.figure import Figure

        spectrograms.draw(qualities, Figure(**spectrograms.layout)).savefig(picture)
    return [float(quality) for quality in qualities]


def _write_tables(singers: Path, clocks: Path, chorus: "Chorus", names: list[str], qualities: list[float]) -> None:
    import numpy as np
    import pandas as pd

    from timesep.io import write_table

    delays = {f"delay_{channel + 1}_s": column.round(4) for channel, column in enumerate(chorus.delays.T)}
    columns = {"singer": np.arange(len(names)), "file": names, "quality_db": np.round(qualities, 1), **delays}
    write_table(pd.DataFrame(columns), singers)
    rows = {"offset_s": chorus.offsets.round(3), "drift_ppm": chorus.clock_ppm.round(1)}
    write_table(pd.DataFrame({"channel": np.arange(chorus.channels) + 1, **rows}), clocks)
