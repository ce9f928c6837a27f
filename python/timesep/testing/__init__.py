"""Hypothesis strategies for events, and timesep's invariants as checks to run on a pipeline of your own.

It needs hypothesis, which the `testing` extra installs.
"""

from timesep.testing._invariants import (
    Pipeline,
    check_chunking,
    check_order,
    check_origin,
    check_threads,
    check_turning,
    check_unit,
    check_useless_feature,
)
from timesep.testing._results import check_same, check_separation, check_unmixing
from timesep.testing._strategies import awkward_times, features, mixtures, sources, trains

__all__ = [
    "Pipeline",
    "awkward_times",
    "check_chunking",
    "check_order",
    "check_origin",
    "check_same",
    "check_separation",
    "check_threads",
    "check_turning",
    "check_unit",
    "check_unmixing",
    "check_useless_feature",
    "features",
    "mixtures",
    "sources",
    "trains",
]
