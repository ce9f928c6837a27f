"""Simulated events, clicks and song, with their truth."""

from timesep.simulate._clicks import ClickAudio, click_audio
from timesep.simulate._events import Mixture, steady, whales, with_echoes, with_features
from timesep.simulate._song import SongAudio, song

__all__ = [
    "ClickAudio",
    "Mixture",
    "SongAudio",
    "click_audio",
    "song",
    "steady",
    "whales",
    "with_echoes",
    "with_features",
]
