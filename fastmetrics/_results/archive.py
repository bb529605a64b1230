"""The arrays of a saved file, as each kind writes and reads them. Nothing in a file is trusted."""

import io
import zipfile
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._reductions.reduction import Resources

Put: TypeAlias = Callable[[Array], str]
"""Stores an array, and returns the name by which the manifest refers to it."""


def narrowed(counts: Array) -> Array:
    """Counts in the smallest dtype that holds them. Weights stay as they are."""
    if counts.dtype.kind == "f":
        return counts
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def expect(condition: object, otherwise: str) -> None:
    """Take the file for damaged unless a condition holds."""
    if not condition:
        raise ValueError(otherwise)


class Reader:
    """The arrays of an open file."""

    def __init__(self, archive: zipfile.ZipFile, size: int, resources: Resources) -> None:
        self._archive, self._unread, self.resources = archive, size, resources
        self.slicings = 1
        """How many of the groups that are being read may hold one sample."""

    def array(self, name: str, kinds: str) -> Array:
        """A flat array. Together they may claim no more bytes than the file has."""
        entry = self._archive.getinfo(f"{name}.npy")
        self._unread -= entry.file_size
        expect(self._unread >= 0, "it declares more data than it holds")
        with self._archive.open(entry) as member:
            data = member.read(entry.file_size + 1)  # to its end, which checks the CRC
        header = io.BytesIO(data)
        expect(np.lib.format.read_magic(header) == (1, 0), "an array's header is unknown")
        shape, _, dtype = np.lib.format.read_array_header_1_0(header)
        is_flat = len(shape) == 1
        expect(is_flat and dtype.kind in kinds and dtype.itemsize <= 8, "an array's type is wrong")
        values = np.frombuffer(data, dtype, offset=header.tell())
        expect(values.shape == shape, "an array's length is wrong")
        return values.astype(dtype.newbyteorder("="), copy=False)

    def masses(self, name: str, weighted: bool) -> Array:
        """An array of counts, or of weights."""
        values = self.array(name, "iuf" if weighted else "iu")
        values = values.astype(np.float64 if weighted else np.int64)
        expect(((values >= 0) & (values < np.inf)).all(), "a count is negative or not finite")
        return values

    def weights(self, name: str | None) -> Array | None:
        """An array of weights, or None if the samples had none."""
        return None if name is None else self.masses(name, True)

    def accounts(self, names: list[str], fields: int, groups: int) -> Array:
        """The accounts of some groups. Axes: field, group."""
        accounts = np.array([self.masses(name, False) for name in names])
        expect(accounts.shape == (fields, groups), "its groups are uneven")
        return accounts

    def check_total(self, in_groups: int, pooled: int) -> None:
        """Refuse groups that hold more samples than their pooled result allows."""
        expect(in_groups <= pooled * self.slicings, "its groups' total is wrong")
