"""Simulated events, clicks and song, with their truth."""

from timesep.simulate._clicks import ClickAudio, click_audio
from timesep.simulate._events import Mixture, steady, whales, with_echoes, with_features

__all__ = ["ClickAudio", "Mixture", "click_audio", "steady", "whales", "with_echoes", "with_features"]
