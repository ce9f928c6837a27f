"""`timesep separate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from timesep._reason import one_line
from timesep.cli._frame import INPUT, OUTPUT, progress_bar, threads_option
from timesep.cli._separating import separating_options

if TYPE_CHECKING:
    from timesep.cli._outputs import Kind
    from timesep.io import Events
    from timesep.timing import Separation

_OUTPUTS: dict[str, "Kind"] = {
    "output": "table",
    "trains": "table",
    "counts": "table",
    "raven": "Raven table",
    "audacity": "label file",
    "plot": "picture",
    "report": "report",
}


@click.command(no_args_is_help=True)
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="Your rows with their labels (.csv, .tsv, .txt, .xlsx or .parquet).")
@click.option("--report", type=OUTPUT, help="An HTML report that works offline.")
@click.option("--plot", type=OUTPUT, help="A picture (.png, .pdf or .svg).")
@click.option("--trains", type=OUTPUT, help="A table with a row for each train.")
@click.option("--counts", type=OUTPUT, help="A table of sources over time, with the recorded effort.")
@click.option("--raven", type=OUTPUT, help="A selection table for Raven.")
@click.option("--audacity", type=OUTPUT, help="Labels for Audacity.")
@separating_options
@threads_option
def command(paths: tuple[Path, ...], bin_width: float, threads: int | None, **options: Any) -> None:
    """Count the sources in a table or a recording, and label each event.

    INPUT is a table, a Raven or Audacity file, or a PAMGuard database; or PAMGuard click files or recordings, which
    may be several, or a folder, and make one time line.
    """
    from timesep import report
    from timesep.batch._separate import checked_options, input_files, separate_files
    from timesep.cli._outputs import add_output
    from timesep.io import Outputs
    from timesep.report._summary import provenance

    targets = {name: path for name in _OUTPUTS if (path := options.pop(name))}
    options = checked_options(options)
    with Outputs(inputs=input_files(paths)) as outputs:
        drafts = {name: add_output(outputs, path, _OUTPUTS[name]) for name, path in targets.items()}
        if table := next((path for name, path in targets.items() if name not in ("plot", "report")), None):
            targets["settings"] = table.with_name(f"{table.name}.timesep.json")
            drafts["settings"] = outputs.add(targets["settings"])
        with progress_bar("Separating") as progress:
            result, events = separate_files(paths, threads=threads, progress=progress, **options)
        given = {"inputs": [path.name for path in paths], **options, "bin_width": bin_width}
        _write_tables(drafts, result, events, bin_width)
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


def _write_tables(drafts: dict[str, Path], result: "Separation", events: "Events", bin_width: float) -> None:
    from timesep import io, report
    from timesep.io._write import is_text
    from timesep.report._tables import label_columns

    dialect = events.table.dialect if events.table else None
    if path := drafts.get("output"):
        io.write_table(report.labelled(result, events, typed=not is_text(path)), path, dialect)
    if path := drafts.get("trains"):
        io.write_table(report.trains(result, events), path, dialect)
    if path := drafts.get("counts"):
        io.write_table(report.counts(result, events, bin_width), path, dialect)
    if drafts.keys() & {"raven", "audacity"}:
        pairs = zip(result.labels.tolist(), result.echo_of.tolist(), strict=True)
        texts = [f"source {label}" if label >= 0 else "unassigned" if echoed < 0 else "echo" for label, echoed in pairs]
        if path := drafts.get("raven"):
            io.write_raven(path, events, label_columns(result) | {"Annotation": texts})
        if path := drafts.get("audacity"):
            io.write_audacity(path, events, texts)


def _write_picture(path: Path, result: "Separation", events: "Events") -> None:
    from matplotlib.figure import Figure

    from timesep import __version__
    from timesep.plot import _style, clicks, separation
    from timesep.plot._separation import direction, telling_features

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
    axes[-1].set_xlabel(f"time ({events.unit}){since}")
    figure.text(0.995, 0.005, f"timesep {__version__}", ha="right", va="bottom", size=7, color="grey")
    figure.savefig(path)
