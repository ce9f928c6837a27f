"""Simulate a few whales, separate them with the `timesep` command, and compare the labels with the truth."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from timesep import metrics

WHALES = 3


def timesep(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print("\n$ timesep", *words, flush=True)
    subprocess.run([sys.executable, "-m", "timesep", *words], check=True)


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
folder.mkdir(exist_ok=True)
clicks, labelled, picture = folder / "clicks.csv", folder / "labelled.csv", folder / "whales.png"
timesep("simulate", "-n", WHALES, "--duration", 180, "--features", "-o", clicks)
timesep("separate", clicks, "-o", labelled, "--plot", picture)

table = pd.read_csv(labelled)
print(f"\nFound {table.source.nunique()} whales; the truth is {WHALES}.")
print(f"Clicks given to the wrong whale, or to none: {metrics.error(table.true_source, table.source):.1%}")
print(f"Link error: {metrics.link_error(table.true_source, table.source):.3f}")
print(f"The picture is {picture}")
