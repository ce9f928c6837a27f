"""The two arguments that every long call takes: `threads` and `progress`."""

from collections.abc import Callable
from numbers import Integral

Progress = Callable[[float], object]
"""Called now and then with the share of the work that is done, from 0 to 1."""


def whole_number(value: object, name: str, least: int, most: int) -> int:
    """`value` as an int, or a ValueError that gives its range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is {value!r}; give a whole number from {least} to {most}")
    return int(value)


def core_threads(threads: int | None) -> int:
    """`threads` as the core takes it, where 0 means every core."""
    return 0 if threads is None else whole_number(threads, "threads", 1, 4096)


def stage(progress: Progress | None, start: float, end: float) -> Progress | None:
    """`progress` for one stage of a call, which spans the shares `start` to `end` of its work."""
    return None if progress is None else lambda share: progress(start + share * (end - start))
