"""What went wrong, in one line."""

EXPECTED = (ValueError, OSError, ImportError, MemoryError)
"""The errors that a user can mend. Any other is a fault of ours, and keeps its traceback."""


def one_line(text: str) -> str:
    """`text` without line breaks, or control codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(text.split()))


def reason(error: BaseException) -> str:
    """The message for a user who met `error`."""
    if isinstance(error, MemoryError):
        return "out of memory; use a shorter input or fewer threads"
    if isinstance(error, OSError) and error.strerror:
        return one_line(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    return one_line(str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}")
