"""Pictures of results, drawn with matplotlib."""

from timesep.plot._rhythm import pri_map

__all__ = ["pri_map"]
