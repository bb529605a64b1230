"""Text files as blocks of whole lines, so that threads can parse them side by side."""

import codecs
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._errors import InputError
from ._file import TableFile

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 22


class Lines(NamedTuple):
    """Whole lines in UTF-8, and the number of the first."""

    text: bytes
    first: int


def blocks(file: TableFile, *, quoted: bool) -> Iterator[Lines]:
    """With `quoted`, a line break between double quotes does not end a block."""
    rest, line = b"", 1
    for chunk in _chunks(file):
        text = rest + chunk
        # A last carriage return may be half of a line break.
        newline = b"\n" if b"\n" in text else b"\r"
        end = text.rfind(newline, 0, len(text) - (newline == b"\r")) + 1
        if quoted and b'"' in text:
            end = _outside_quotes(text, end, newline) or (end if len(text) > MAX_LINE_BYTES else 0)
        if len(text) - end > MAX_LINE_BYTES:
            raise InputError(
                f"{file.name} has a line over {MAX_LINE_BYTES >> 20} MiB, which is the limit."
            )
        whole, rest = text[:end], text[end:]
        if whole:
            yield Lines(whole, line)
            line += occurrences(whole, newline)
    if rest:
        yield Lines(rest, line)


def occurrences(text: bytes, byte: bytes) -> int:
    """Like `bytes.count`, but several times faster, and without holding up other threads."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == byte[0]))


def _outside_quotes(text: bytes, end: int, newline: bytes) -> int:
    """The last line end that has an even number of quotes before it, or 0."""
    odd = (occurrences(text, b'"') - text.count(b'"', end)) % 2
    while odd:
        earlier = text.rfind(newline, 0, text.rfind(b'"', 0, end)) + 1
        odd ^= text.count(b'"', earlier, end) % 2
        end = earlier
    return end


def _chunks(file: TableFile) -> Iterator[bytes]:
    encoding = file.dialect.encoding
    try:
        with contextlib.ExitStack() as stack:
            # Opened by Python, because Arrow cannot open a pipe.
            raw = (
                sys.stdin.buffer
                if file.path == "-"
                else stack.enter_context(Path(file.path).open("rb"))
            )
            stream = pa.input_stream(raw, COMPRESSIONS.get(Path(file.path).suffix.lower()))
            if codecs.lookup(encoding).name != "utf-8":
                stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
            yield stream.read(max(BLOCK_BYTES, 3)).removeprefix(codecs.BOM_UTF8)
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    except UnicodeError:
        raise undecodable(file) from None
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"Cannot read {file.name}; it may be truncated or damaged: {error}"
        ) from None


def undecodable(file: TableFile) -> InputError:
    """The error for bytes that are not text in the file's encoding."""
    return InputError(
        f"{file.name} is not {file.dialect.encoding} text. Name its encoding, as in "
        '`encoding="cp1252"` or `encoding="utf-16"`.'
    )
