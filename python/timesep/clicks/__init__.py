"""From a recording to its clicks, and to the animals that made them."""

from timesep.clicks._detect import THESIS, detect
from timesep.clicks._separate import separate_clicks

__all__ = ["THESIS", "detect", "separate_clicks"]
