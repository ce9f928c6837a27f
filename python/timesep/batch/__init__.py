"""From files to results: one input at a time, or a whole archive."""

from timesep.batch._run import Outcome, run
from timesep.batch._separate import separate_files

__all__ = ["Outcome", "run", "separate_files"]
