"""Unmix humpback song: count the singers, and give each a recording."""

from timesep.song._measures import ideal_images, sdr
from timesep.song._paper import ZhangWhite
from timesep.song._unmix import Chorus, Unmixing, find_singers, unmix

__all__ = ["Chorus", "Unmixing", "ZhangWhite", "find_singers", "ideal_images", "sdr", "unmix"]
