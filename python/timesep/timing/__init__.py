"""Separate events by their timing, and by anything else that is known about them."""

from timesep.timing._counts import Counts
from timesep.timing._parameters import Parameters
from timesep.timing._result import Separation
from timesep.timing._search import Search
from timesep.timing._separate import separate
from timesep.timing._stream import Final, Stream

__all__ = ["Counts", "Final", "Parameters", "Search", "Separation", "Stream", "separate"]
