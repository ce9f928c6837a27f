"""Rhythms seen in the intervals between events: chapter 3 of Young, *Timing based source separation*."""

from timesep.rhythm._floor import noise_floor
from timesep.rhythm._map import PriMap, pri_map

__all__ = ["PriMap", "noise_floor", "pri_map"]
