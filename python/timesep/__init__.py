"""Who made which sound? Count and separate overlapping click trains, pulses and songs."""

from typing import TYPE_CHECKING

from timesep._lazy import importer
from timesep._source import Source

if TYPE_CHECKING:
    from timesep import (
        batch,
        clicks,
        io,
        metrics,
        plot,
        report,
        rhythm,
        season,
        simulate,
        song,
        testing,
        theory,
        timing,
    )
    from timesep.clicks import detect, separate_clicks
    from timesep.io import Events, read_events
    from timesep.song import unmix
    from timesep.timing import Separation, Stream, separate

__version__ = "0.2.0"
__all__ = [
    "Events",
    "Separation",
    "Source",
    "Stream",
    "batch",
    "clicks",
    "detect",
    "io",
    "metrics",
    "plot",
    "read_events",
    "report",
    "rhythm",
    "season",
    "separate",
    "separate_clicks",
    "simulate",
    "song",
    "testing",
    "theory",
    "timing",
    "unmix",
]
_HOMES = {
    "Events": "io",
    "read_events": "io",
    "Separation": "timing",
    "Stream": "timing",
    "separate": "timing",
    "detect": "clicks",
    "separate_clicks": "clicks",
    "unmix": "song",
}

if not TYPE_CHECKING:
    __getattr__ = importer(__name__, {name: _HOMES.get(name, name) for name in __all__})


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
