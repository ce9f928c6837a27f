"""The chunks of a WAV, RF64, W64 or AIFF file, for what libsndfile passes over."""

import os
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Container(NamedTuple):
    first: int  # Offset of the first chunk.
    head: struct.Struct  # A chunk's name and size.
    counted: int  # Bytes of the head that the size includes.
    align: int
    endian: str


_RIFF = Container(12, struct.Struct("<4sI"), 0, 2, "LITTLE")
_IFF = Container(12, struct.Struct(">4sI"), 0, 2, "BIG")
_W64 = Container(40, struct.Struct("<4s12xQ"), 24, 8, "LITTLE")
CONTAINERS = {b"RIFF": _RIFF, b"RF64": _RIFF, b"RIFX": _IFF, b"FORM": _IFF, b"riff": _W64}
"""By the first four bytes of a file."""


def walk(stream: BinaryIO, container: Container, position: int | None = None) -> Iterator[tuple[bytes, int, int]]:
    """The name, offset and stated size of each chunk's body, with `stream` left at that body."""
    position, long_size = container.first if position is None else position, None
    while position + container.head.size <= os.fstat(stream.fileno()).st_size:
        stream.seek(position)
        name, size = container.head.unpack(stream.read(container.head.size))
        position, size = position + container.head.size, max(size - container.counted, 0)
        if name == b"ds64":
            long_size = int.from_bytes(stream.read(16)[8:], "little")
            stream.seek(position)
        elif name == b"data" and size == 0xFFFFFFFF and long_size is not None:
            size = long_size
        yield name, position, size
        position += size + -size % container.align


def read_chunks(path: Path, *names: bytes) -> dict[bytes, bytes]:
    """The bodies of those of `names` that the file has."""
    with path.open("rb") as stream:
        chunks = islice(walk(stream, container), 64) if (container := CONTAINERS.get(stream.read(4))) else ()
        return {name: stream.read(min(size, 1 << 24)) for name, _, size in chunks if name in names}
