"""From a recording to its clicks, and to the animals that made them."""

from timesep.clicks._detect import THESIS, detect
from timesep.clicks._result import ClickSeparation
from timesep.clicks._separate import separate_clicks
from timesep.clicks._shapes import Shapes, follow_clicks, separate_shapes

__all__ = ["THESIS", "ClickSeparation", "Shapes", "detect", "follow_clicks", "separate_clicks", "separate_shapes"]
