"""Users' own files in and out."""

from typing import TYPE_CHECKING

from timesep._lazy import importer
from timesep.io._events import Events
from timesep.io._whole import Outputs

if TYPE_CHECKING:
    from timesep.io._read import read_events as read_events
    from timesep.io._timeline import Timeline as Timeline
    from timesep.io._timeline import read_timeline as read_timeline
    from timesep.io._viewers import write_audacity as write_audacity
    from timesep.io._viewers import write_raven as write_raven
    from timesep.io._write import event_table as event_table
    from timesep.io._write import write_table as write_table

_HOMES = {
    "Timeline": "_timeline",
    "event_table": "_write",
    "read_events": "_read",
    "read_timeline": "_timeline",
    "write_audacity": "_viewers",
    "write_raven": "_viewers",
    "write_table": "_write",
}
__all__ = ["Events", "Outputs", *_HOMES]

if not TYPE_CHECKING:
    __getattr__ = importer(__name__, _HOMES)  # Work on sound alone does not wait for pandas.
