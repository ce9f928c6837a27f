"""Simulated events, clicks and song, with their truth."""

from timesep.simulate._events import Mixture, steady, whales, with_echoes, with_features

__all__ = ["Mixture", "steady", "whales", "with_echoes", "with_features"]
