"""How a group, a truth and a prediction are packed into one integer, which is called a cell."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.segments import FIRST_LABEL

from .._errors import InputError


class CellLayout(NamedTuple):
    """The prediction has the lowest `bits` bits, the truth the next, and the group the rest."""

    bits: int

    @staticmethod
    def holding(classes: int) -> "CellLayout":
        """The layout for so many classes. Wider sides leave room for fewer groups."""
        return NARROW if FIRST_LABEL + classes <= 1 << NARROW.bits else WIDE

    def pack(self, groups: Any, true: Any, pred: Any) -> Array:
        """The cells of some parts, which are 64-bit integers."""
        return np.asarray(groups << 2 * self.bits | true << self.bits | pred)

    def groups(self, cells: Array) -> Array:
        """The group of each cell."""
        return cells >> 2 * self.bits

    def true(self, cells: Array) -> Array:
        """The true side of each cell."""
        return self.pred(cells >> self.bits)

    def pred(self, cells: Array) -> Array:
        """The predicted side of each cell."""
        return cells & (1 << self.bits) - 1

    def pairs(self, cells: Array) -> Array:
        """The two sides of each cell without its group, in the narrowest type that holds them."""
        # A cast keeps the low bits.
        return cells.astype(np.uint32) if self == NARROW else cells & (1 << 2 * self.bits) - 1

    def in_groups(self, cells: Array, groups: Array) -> Array:
        """Some cells, moved to other groups."""
        return np.asarray(self.pairs(cells) | groups.astype(np.int64, copy=False) << 2 * self.bits)

    def repacked(self, cells: Array, layout: "CellLayout") -> Array:
        """Some cells, packed in another layout. Their order does not change."""
        if layout == self:
            return cells
        return layout.pack(self.groups(cells), self.true(cells), self.pred(cells))

    def check_groups(self, count: int) -> None:
        """Refuse more groups than a cell has room for."""
        if self == WIDE and count > MAX_WIDE_GROUPS:
            raise InputError(
                f"There are more than {MAX_WIDE_GROUPS:,} groups or clusters, which is the limit "
                "for so many classes."
            )


NARROW, WIDE = CellLayout(16), CellLayout(20)

MAX_WIDE_GROUPS = 1 << 20
"""A group's code has two more bits, and the sort needs the two highest of a cell."""
