"""From a recording to its clicks, and to the animals that made them."""

from timesep.clicks._detect import THESIS, detect

__all__ = ["THESIS", "detect"]
