"""Users' own files in and out."""

from typing import TYPE_CHECKING

from timesep._lazy import importer
from timesep.io._events import Events
from timesep.io._whole import Outputs

if TYPE_CHECKING:
    from timesep.io._read import read_events
    from timesep.io._timeline import Timeline, read_timeline
    from timesep.io._viewers import write_audacity, write_raven
    from timesep.io._write import event_table, write_table

__all__ = [
    "Events",
    "Outputs",
    "Timeline",
    "event_table",
    "read_events",
    "read_timeline",
    "write_audacity",
    "write_raven",
    "write_table",
]
_HOMES = {
    "Timeline": "_timeline",
    "event_table": "_write",
    "read_events": "_read",
    "read_timeline": "_timeline",
    "write_audacity": "_viewers",
    "write_raven": "_viewers",
    "write_table": "_write",
}

if not TYPE_CHECKING:
    __getattr__ = importer(__name__, _HOMES)  # Work on sound alone does not wait for pandas.
