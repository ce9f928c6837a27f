"""Pictures of results, drawn with matplotlib."""

from timesep.plot._clicks import clicks
from timesep.plot._rhythm import pri_map

__all__ = ["clicks", "pri_map"]
