"""Tell from their headers alone which GeoTIFFs differ only in where they lie, or are damaged.

GDAL takes longer to work out a small tile's CRS than to decode its pixels. Nothing is interpreted
here but the tie point: all other tags must be the same bytes, and a doubt is left to GDAL.
"""

import struct
from collections.abc import Hashable
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

# The byte order, and the formats of a count of tags and of an offset, in TIFF and in BigTIFF.
_FORMATS = {
    b"II*\0": ("<", "H", "I"),
    b"MM\0*": (">", "H", "I"),
    b"II+\0": ("<", "Q", "Q"),
    b"MM\0+": (">", "Q", "Q"),
}
_TYPE_BYTES = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8], 1))
_PIXEL_SCALE, _TIE_POINT, _DOUBLE = 33550, 33922, 12
_FREE_VALUES = {273, 279, 324, 325, 306}  # where strips and blocks are stored, and the date
_OFFSETS, _OFFSET_TYPES = {273, 324}, {3, 4, 16}  # SHORT, LONG and BigTIFF's LONG8
_LEFT_TO_GDAL = {330, 34264}  # further directories, and a matrix that may overrule the tie point
_MOST_DIRECTORIES, _MOST_BYTES = 64, 1 << 20
_UNREADABLE = OSError, LookupError, ValueError, OverflowError, struct.error  # GDAL will say why
_Tags: TypeAlias = dict[tuple[int, int, int, int], bytes]


class Header(NamedTuple):
    """The coordinates of a file's one tie point, and all else that its tags say."""

    x: float
    y: float
    tags: Hashable


def read_header(path: str) -> Header | None:
    """The header of a GeoTIFF that a tie point and a pixel scale place. None for any other file."""
    try:
        with Path(path).open("rb") as stream:
            order, count, offset = _FORMATS[stream.read(4)]
            tags = _read_tags(stream, order, count, offset)
        column, row, _, x, y, _ = struct.unpack(f"{order}6d", tags.pop((0, _TIE_POINT, _DOUBLE, 6)))
    except _UNREADABLE:
        return None
    has_scale = (0, _PIXEL_SCALE, _DOUBLE, 3) in tags
    return Header(x, y, (order, column, row, *tags.items())) if has_scale else None


def has_damaged_offsets(path: str) -> bool:
    """Whether a TIFF gives its offsets a type that they cannot have. GDAL would read on anyway."""
    try:
        with Path(path).open("rb") as stream:
            tags = _read_tags(stream, *_FORMATS[stream.read(4)])
    except _UNREADABLE:
        return False
    return any(number in _OFFSETS and kind not in _OFFSET_TYPES for _, number, kind, _ in tags)


def _read_tags(stream: BinaryIO, order: str, count: str, offset: str) -> _Tags:
    """The value of each tag, by its directory, number, type and length."""

    def read_number(form: str) -> int:
        return int(*struct.unpack(order + form, stream.read(struct.calcsize(order + form))))

    width = struct.calcsize(order + offset)
    entry = struct.Struct(f"{order}HH{offset}{width}s")
    tags: _Tags = {}
    stream.seek(width)
    start = read_number(offset)
    for directory in range(_MOST_DIRECTORIES):
        stream.seek(start)
        entries = stream.read(min(read_number(count) * entry.size, _MOST_BYTES))
        start = read_number(offset)
        previous = -1
        for number, kind, length, value in entry.iter_unpack(entries):
            size = 0 if number in _FREE_VALUES else length * _TYPE_BYTES[kind]
            if size > _MOST_BYTES or number <= previous or number in _LEFT_TO_GDAL:
                raise ValueError("A tag is too long, out of order, or refers to more.")
            if size > width:
                stream.seek(*struct.unpack(order + offset, value))
                value = stream.read(size)
            tags[directory, number, kind, length] = value[:size]
            previous = number
        if not start:
            return tags
    raise ValueError("The directories do not end.")
