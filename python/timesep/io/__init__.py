"""Users' own files in and out."""

from timesep.io._events import Events
from timesep.io._whole import Outputs

__all__ = ["Events", "Outputs"]
