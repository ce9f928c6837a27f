"""What the subcommands share: path types, options, warnings and the progress bar."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from timesep._control import Progress
from timesep._reason import one_line

INPUT = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
QUIET_SECONDS = 1.0
"""Work that ends sooner shows no bar, and does not pay for importing one."""

threads_option = click.option("--threads", type=click.IntRange(1), help="Threads to use.  [default: every core]")


def warn(message: str) -> None:
    """Print one line on standard error, above the progress bar if there is one."""
    clear = "\r\033[K" if sys.stderr.isatty() else ""
    click.echo(f"{clear}Warning: {one_line(message)}", err=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A `progress` argument that draws a bar on standard error; into a log, it draws seldom."""
    began, bar = time.monotonic(), None
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal bar
            if bar is not None:
                bar.update(min(share, 1.0) - bar.n)
            elif share < 1 and time.monotonic() - began >= QUIET_SECONDS:
                from tqdm import tqdm

                terminal = sys.stderr.isatty()
                bar = stack.enter_context(
                    tqdm(
                        desc=label,
                        total=1.0,
                        initial=share,
                        miniters=0,
                        mininterval=0.1 if terminal else 10,
                        leave=not terminal,
                        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
                    )
                )

        yield show
