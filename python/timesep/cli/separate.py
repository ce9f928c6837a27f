"""`timesep separate`."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from timesep._reason import one_line
from timesep.cli._frame import INPUT, INPUT_FILE, OUTPUT, progress_bar, threads_option, warn
from timesep.cli._separating import separating_options

if TYPE_CHECKING:
    import pandas as pd

    from timesep.cli._outputs import Kind
    from timesep.io import Events
    from timesep.timing import Separation

_OUTPUTS: dict[str, "Kind"] = {
    "output": "table",
    "trains": "table",
    "source_table": "table",
    "counts": "table",
    "encounters": "table",
    "presence": "table",
    "daily_presence": "table",
    "raven": "Raven table",
    "audacity": "label file",
    "plot": "picture",
    "report": "report",
    "save_parameters": "fit",
}
_UNDESCRIBED = ("plot", "report", "save_parameters")
"""The outputs beside which no file of settings goes."""


@click.command(no_args_is_help=True)
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="Your rows with their labels (.csv, .tsv, .txt, .xlsx or .parquet).")
@click.option("--report", type=OUTPUT, help="An HTML report that works offline.")
@click.option("--plot", type=OUTPUT, help="A picture (.png, .pdf or .svg).")
@click.option("--trains", type=OUTPUT, help="A table with a row for each train.")
@click.option("--source-table", type=OUTPUT, help="A table with a row for each source.")
@click.option("--encounters", type=OUTPUT, help="A table with a row for each encounter.")
@click.option("--presence", type=OUTPUT, help="A table of each hour's positive minutes, with the effort.")
@click.option(
    "--daily-presence", type=OUTPUT, help="A table of each day's positive hours and minutes, with the effort."
)
@click.option("--counts", type=OUTPUT, help="A table of sources over time, with the recorded effort.")
@click.option("--raven", type=OUTPUT, help="A selection table for Raven.")
@click.option("--audacity", type=OUTPUT, help="Labels for Audacity.")
@click.option("--save-parameters", type=OUTPUT, help="The fit, for --parameters.")
@click.option(
    "--database", type=INPUT_FILE, help="PAMGuard's database. -o is then a copy, with an event for each source."
)
@click.option("--corrections", type=INPUT_FILE, help="The file of corrections that the report saved.")
@separating_options
@threads_option
def command(
    paths: tuple[Path, ...], bin_width: float, gap: float, database: Path | None, threads: int | None, **options: Any
) -> None:
    """Count the sources in a table or a recording, and label each event.

    INPUT is a table, a Raven or Audacity file, a PAMGuard database or click file, or a recording. Several of one
    kind, or a folder of them, make one time line.
    """
    from timesep import io, report
    from timesep.batch._separate import checked_options, input_files, kind_of, option_files, separate_files
    from timesep.cli._outputs import add_output
    from timesep.report._summary import KIND_NAMES, provenance

    targets = {name: path for name in _OUTPUTS if (path := options.pop(name))}
    options = checked_options(options)
    copy = targets.pop("output", None) if database else None
    files = input_files(paths, options)
    if targets.keys() & {"raven", "audacity"} and len(files) > 1 and kind_of(files[0]) == "tables":
        raise ValueError("--raven and --audacity lie over one table's sound; give one table at a time")
    with io.Outputs(inputs=[*files, *option_files(options), *filter(None, [database])]) as outputs:
        drafts = {name: add_output(outputs, path, _OUTPUTS[name]) for name, path in targets.items()}
        if database:
            targets = {"database": _checked_copy(copy, database, files)} | targets
            drafts["database"] = outputs.add(targets["database"])
        if table := next((path for name, path in targets.items() if name not in _UNDESCRIBED), None):
            targets["settings"] = table.with_name(f"{table.name}.timesep.json")
            drafts["settings"] = outputs.add(targets["settings"])
        with progress_bar("Separating") as progress:
            result, events = separate_files(paths, threads=threads, progress=progress, **options)
        given = {"inputs": [path.name for path in paths], **options, "bin_width": bin_width, "gap": gap}
        _write_tables(drafts, result, events, bin_width, gap)
        if database:
            kinds = {source.label: KIND_NAMES[source.kind] for source in result.sources if source.kind}
            report.write_pamguard(
                drafts["database"], events, result.labels, database=database, binaries=paths, comments=kinds
            )
        if "save_parameters" in drafts:
            result.parameters.save(drafts["save_parameters"])
        if "plot" in drafts:
            _write_picture(drafts["plot"], result, events)
        if "report" in drafts:
            title = paths[0].absolute().name + f" and {len(paths) - 1} more" * (len(paths) > 1)
            report.write_html(drafts["report"], result, events, title=title, options=given, threads=threads)
        if "settings" in drafts:
            drafts["settings"].write_text(json.dumps(provenance(result, events, given), indent=2) + "\n")
    for line in report.summary(result, events):
        click.echo("  " * line.startswith(" ") + one_line(line))
    if targets:
        click.echo(one_line(f"Wrote {', '.join(map(str, targets.values()))}"))


def _checked_copy(copy: Path | None, database: Path, files: list[Path]) -> Path:
    from timesep.io._read import DATABASES
    from timesep.report._offline_events import check_pamguard_copy

    if copy is None or copy.suffix.lower() not in DATABASES:
        raise ValueError("--database is only read; name its copy with -o, such as -o labelled.sqlite3")
    if any(file.suffix.lower() != ".pgdf" for file in files):
        raise ValueError("only clicks from PAMGuard's .pgdf files can go into its database; give their folder")
    check_pamguard_copy(copy, database)
    return copy


def _write_tables(
    drafts: dict[str, Path], result: "Separation", events: "Events", bin_width: float, gap: float
) -> None:
    from timesep import io, report, season
    from timesep.io._write import is_text
    from timesep.report._tables import label_columns

    tables: dict[str, Callable[[], pd.DataFrame]] = {
        "output": lambda: report.labelled(result, events, typed=not is_text(drafts["output"])),
        "trains": lambda: report.trains(result, events),
        "source_table": lambda: season.sources(result, events),
        "counts": lambda: report.counts(result, events, bin_width),
        "encounters": lambda: season.encounters(result, events, gap),
        "presence": lambda: season.presence(result, events, "hour"),
        "daily_presence": lambda: season.presence(result, events, "day"),
    }
    if "encounters" in drafts and events.unit != "s":
        raise ValueError("encounters need times in seconds; give --unit or --rate")
    for name in (name for name in tables if name in drafts):
        io.write_table(tables[name](), drafts[name], events.table.dialect if events.table else None)
    if drafts.keys() & {"presence", "daily_presence"} and events.effort is None:
        warn(
            "no effort is stated, so it was taken to run from the first event to the last; give --duration or --effort"
        )
    if drafts.keys() & {"raven", "audacity"}:
        pairs = zip(result.labels.tolist(), result.echo_of.tolist(), strict=True)
        texts = [f"source {label}" if label >= 0 else "unassigned" if echoed < 0 else "echo" for label, echoed in pairs]
        if path := drafts.get("raven"):
            io.write_raven(path, events, label_columns(result) | {"Annotation": texts})
        if path := drafts.get("audacity"):
            io.write_audacity(path, events, texts)


def _write_picture(path: Path, result: "Separation", events: "Events") -> None:
    import numpy as np
    from matplotlib.figure import Figure

    from timesep import __version__
    from timesep.plot import _style, clicks, separation
    from timesep.plot._separation import direction, telling_features

    by_date = (
        events.origin is not None and not events.recording and len(events) and np.ptp(events.times) > _style.CLOCK_FROM
    )
    result = replace(result, times=events.dates()) if by_date else result
    main = direction(result)
    panels = list(dict.fromkeys([main, None, *telling_features(result)]))  # None stands for the intervals.
    heights = [2.5 if main else 1] + [1] * (len(panels) - 1 + bool(events.recording))
    figure = Figure((_style.SIZE[0] + 2 * bool(main), 2 + 2 * len(heights)), _style.DPI, layout="constrained")
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for ax, feature in zip(axes, panels, strict=False):
        separation(result, ax, feature=feature).set_xlabel("")
    if events.recording:
        clicks(events.recording, None, result, ax=axes[-1])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes[1:]:
        ax.set_title("", loc="left")
        if legend := ax.get_legend():
            legend.remove()
    since = "" if events.origin is None else f" since {str(events.origin)[:23].replace('T', ' ')} UTC"
    axes[panels.index(None)].set_ylabel(f"interval ({events.unit})")
    axes[-1].set_xlabel("time (UTC)" if by_date else f"time ({_style.clock_axis(axes[-1], events.unit)}){since}")
    figure.text(0.995, 0.005, f"timesep {__version__}", ha="right", va="bottom", size=7, color="grey")
    figure.savefig(path)
