"""A rectangle of a grid's pixels: their numbers, and the ground that each covers."""

from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array


class Areas(NamedTuple):
    """The areas of some rows of pixels, each row between two lines of known ones."""

    lines: Array
    above: Array
    """The line above each row."""
    shares: Array
    """How far each row lies toward the next line."""

    @classmethod
    def equal(cls, height: int, width: int) -> "Areas":
        """All are 1."""
        return cls(np.ones((2, width)), np.zeros(height, np.int64), np.zeros(height))

    def at(self, rows: Array, columns: Array) -> Array:
        """Those of some pixels."""
        first, second = (self.lines[self.above[rows] + step, columns] for step in (0, 1))
        areas: Array = first + self.shares[rows] * (second - first)
        return areas


class Patch(NamedTuple):
    """Where the samples of a batch lie, row by row."""

    starts: Array
    """The number in the grid of each row's first pixel."""
    areas: Areas
