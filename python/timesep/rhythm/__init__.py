"""Rhythms seen in the intervals between events: chapter 3 of Young, *Timing based source separation*."""

from timesep.rhythm._deinterleave import Deinterleaving, cdif, sdif, sequence_search
from timesep.rhythm._floor import noise_floor
from timesep.rhythm._histogram import Histogram, histogram
from timesep.rhythm._hough import HoughTransform, hough, hough_transform
from timesep.rhythm._map import PriMap, pri_map
from timesep.rhythm._peaks import Segment, autocorrelation_sources, peak_sources, segments
from timesep.rhythm._starts import histogram_sources, sequential_search

__all__ = [
    "Deinterleaving",
    "Histogram",
    "HoughTransform",
    "PriMap",
    "Segment",
    "autocorrelation_sources",
    "cdif",
    "histogram",
    "histogram_sources",
    "hough",
    "hough_transform",
    "noise_floor",
    "peak_sources",
    "pri_map",
    "sdif",
    "segments",
    "sequence_search",
    "sequential_search",
]
