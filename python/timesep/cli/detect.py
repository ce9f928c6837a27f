"""`timesep detect`: from recordings to a table of clicks."""

import sys
from pathlib import Path
from typing import Any

import click

from timesep.cli._frame import INPUT, OUTPUT, progress_bar, threads_option, zone_option


@click.command("detect")
@click.argument("recordings", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="Table of clicks: .csv, .tsv, .xlsx or .parquet.  [default: print]")
@click.option("--raven", type=OUTPUT, help="Also write a Raven selection table.")
@click.option("--audacity", type=OUTPUT, help="Also write Audacity labels.")
@click.option("--plot", type=OUTPUT, help="Draw the waveform with its clicks: .png, .pdf or .svg.")
@click.option("--band", type=(float, float), metavar="LOW HIGH", help="Band in Hz.  [default: each click's own]")
@click.option("--dead-time", type=float, help="Least seconds between clicks.  [default: from each click's band]")
@click.option("--false-alarms", type=float, help="Clicks a second that plain noise may give.  [default: 0.01]")
@click.option("--threshold", type=float, help="Instead, take peaks above this multiple of the mean envelope.")
@click.option("--whiten/--no-whiten", default=True, help="Flatten the background and take out tones.  [default: on]")
@click.option("--max-delay", type=float, help="Longest travel time between channels, in seconds.  [default: 0.05]")
@zone_option
@threads_option
def command(
    recordings: tuple[Path, ...],
    output: Path | None,
    raven: Path | None,
    audacity: Path | None,
    plot: Path | None,
    zone: str | None,
    **settings: Any,
) -> None:
    """Find and measure the clicks in sound files, or in folders of them.

    Several files go on one clock, by the dates in their names. Every sharp sound is listed, echoes and snaps too;
    `timesep separate` takes the same files and tells which are animals.
    """
    from timesep import clicks, io
    from timesep.cli._outputs import Kind, add_output
    from timesep.io._write import write_rows

    kinds: list[tuple[Path | None, Kind]]
    kinds = [(output, "table"), (raven, "Raven table"), (audacity, "label file"), (plot, "picture")]
    timeline = io.read_timeline(recordings, zone=zone)
    with io.Outputs(inputs=[file.path for file in timeline.files]) as outputs:
        drafts = {path: add_output(outputs, path, kind) for path, kind in kinds if path}
        with progress_bar("Detecting") as progress:
            given = {name: value for name, value in settings.items() if value is not None}
            events = clicks.detect(timeline, progress=progress, **given)
        if raven:
            io.write_raven(drafts[raven], events)
        if audacity:
            io.write_audacity(drafts[audacity], events)
        if plot:
            from matplotlib.figure import Figure

            from timesep.plot import _style
            from timesep.plot import clicks as draw

            figure = Figure(_style.SIZE, _style.DPI, layout="constrained")
            draw(timeline, None, events, ax=figure.add_subplot())
            figure.savefig(drafts[plot])
        if output:
            io.write_table(io.event_table(events), drafts[output])
        else:
            write_rows(sys.stdout, io.event_table(events))
    seconds = sum(run.frames / run.fs for run in timeline.runs)
    click.echo(f"{len(events):,} click{'s' * (len(events) != 1)} in {seconds:,.1f} s", err=not output)
