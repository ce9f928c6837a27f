"""`timesep simulate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from timesep._reason import one_line
from timesep.cli._frame import OUTPUT

if TYPE_CHECKING:
    from timesep.simulate import Mixture

_SHARE = click.FloatRange(0, 0.99)


@click.command()
@click.option(
    "-o", "--output", type=OUTPUT, help="A table, or a .wav or .flac with its table beside it.  [default: print]"
)
@click.option(
    "-n",
    "--n-sources",
    "--sources",
    "n_sources",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    metavar="N",
    help="The number of sources.",
)
@click.option(
    "--kind",
    type=click.Choice(["whales", "steady"]),
    default="whales",
    show_default=True,
    help="Sperm whales, which wander and pause, or steady emitters.",
)
@click.option(
    "--duration",
    type=click.FloatRange(0, 1e8, min_open=True),
    default=300.0,
    show_default=True,
    metavar="SECONDS",
    help="How long.",
)
@click.option(
    "--miss",
    type=_SHARE,
    default=0.03,
    show_default=True,
    metavar="SHARE",
    help="The share of a source's events that are lost.",
)
@click.option(
    "--clutter", type=_SHARE, default=0.0, metavar="SHARE", help="The share of all events that are of no source."
)
@click.option("--echoes", is_flag=True, help="Give most events an echo.")
@click.option("--features", is_flag=True, help="Add a bearing and a level to each row.")
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    metavar="N",
    help="The same seed gives the same events.",
)
def command(
    output: Path | None,
    n_sources: int,
    kind: str,
    duration: float,
    miss: float,
    clutter: float,
    echoes: bool,
    features: bool,
    seed: int,
) -> None:
    """Write simulated events, with the truth in the column true_source, to try timesep on."""
    import numpy as np

    from timesep import Source, io, simulate
    from timesep.cli._outputs import add_output
    from timesep.io._write import write_rows
    from timesep.io.audio import SUFFIXES

    sound = output is not None and output.suffix.lower() in SUFFIXES
    if sound and (clutter or echoes or features):
        raise ValueError(
            "--clutter, --echoes and --features are for tables; for sound see timesep.simulate.click_audio"
        )
    table = output.with_suffix(".truth.csv") if output and sound else output
    if output and table and sound and output.exists() and not table.exists():
        raise ValueError(f"{output} exists, and has no {table.name} to show that it was simulated; give another name")
    rng = np.random.default_rng(seed)
    if kind == "whales":
        mixture = simulate.whales(n_sources, duration, miss=miss, clutter=clutter, seed=rng)
    else:
        means = 0.5 * 3 ** ((np.arange(n_sources) + rng.uniform(0.2, 0.8, n_sources)) / n_sources)
        count = round(duration * (1 / means).sum() * (1 - miss) / (1 - clutter))
        mixture = simulate.steady(
            [Source(mean, 0.01 * mean) for mean in means], count, miss=miss, clutter=clutter, seed=rng
        )
    mixture = simulate.with_echoes(mixture, seed=rng) if echoes else mixture
    mixture = simulate.with_features(mixture, seed=rng) if features else mixture
    frame = mixture.to_frame().round({"time": 6} | dict.fromkeys(mixture.features, 2))
    if output is None or table is None:
        write_rows(sys.stdout, frame)
        return
    with io.Outputs() as outputs:
        io.write_table(frame, add_output(outputs, table, "table"))
        if sound:
            _write_sound(add_output(outputs, output, "sound file"), mixture, duration, seed)
    click.echo(one_line(f"Wrote {len(frame):,} events of {n_sources} sources to {output}" + f" and {table}" * sound))


def _write_sound(path: Path, mixture: "Mixture", duration: float, seed: int) -> None:
    import numpy as np

    from timesep.io.audio import audio_writer
    from timesep.simulate import click_audio

    trains = [
        mixture.times[(mixture.truth == source) & (mixture.times < duration)] for source in np.unique(mixture.truth)
    ]
    sound = click_audio(trains, duration, seed=seed)
    with audio_writer(path, sound.fs, 1, len(sound.audio), "PCM_16") as file:
        file.write(sound.audio)
