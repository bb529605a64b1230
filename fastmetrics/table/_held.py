"""A column that is read piece by piece, and kept in little memory so that any rows can be taken."""

from collections.abc import Callable

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.coding import Numbering, factorize, group_numbers
from .._inputs.column import Column
from .._inputs.containers import objects

_BYTES_PER_CATEGORY = 150  # a Python string, and its entry in a dict


class HeldColumn:
    """Takes pieces through `add`, and gives rows once `finish` has joined them."""

    def __init__(self) -> None:
        self._pieces: list[Column] = []
        self._names: dict[str, None] = {}
        self._dtypes: set[np.dtype[np.generic]] = set()
        self._categories, self._has_categories = Numbering(), False
        self._array_bytes = 0

    @property
    def peak_bytes(self) -> int:
        """The memory that it needs while `finish` copies the pieces."""
        return 2 * self._array_bytes + _BYTES_PER_CATEGORY * len(self._categories.keys)

    def add(self, column: Column) -> None:
        """Append some rows. Their `place` is dropped, since it may hold all the text of a block."""
        self._names[column.name] = None
        if column.categories is None:
            self._dtypes.add(column.values.dtype)
            piece = Column(column.name, _narrowed(column.values), nulls=column.nulls)
        else:
            piece = self._numbered(column)
        self._pieces.append(piece)
        self._array_bytes += piece.values.nbytes + (piece.nulls is not None) * piece.values.size

    def _numbered(self, column: Column) -> Column:
        """A piece as positions among the categories of all pieces, which `finish` fills in."""
        self._has_categories = True
        codes = _narrowed(group_numbers(column, self._categories))
        return Column(column.name, codes, objects([]), nulls=column.missing())

    def finish(self) -> None:
        """Join the pieces. Numbers of different kinds become categories, so none is rounded."""
        pieces, self._pieces = self._pieces, []
        if self._has_categories or len({dtype.kind for dtype in self._dtypes}) > 1:
            pieces = [self._numbered(p) if p.categories is None else p for p in pieces]
        first_name, *other_names = self._names
        name = f"{first_name} or a later file" if other_names else first_name
        categories = objects(self._categories.keys) if self._has_categories else None
        self._whole = Column(name, np.concatenate([piece.values for piece in pieces]), categories)
        if any(piece.nulls is not None for piece in pieces):
            nulls = [np.zeros(p.values.size, bool) if p.nulls is None else p.nulls for p in pieces]
            self._whole = self._whole._replace(nulls=np.concatenate(nulls))

    def take(self, rows: Array, place: Callable[[int], str]) -> Column:
        """Some rows, as they were read. A row of -1 is masked."""
        whole = self._whole
        values, categories = whole.values.take(rows), whole.categories
        if categories is None:
            values = values.astype(np.result_type(*self._dtypes), copy=False)
        else:  # later steps look at each category, of which there may be millions
            values, used = factorize(values)
            categories = categories[used]
        keep = rows >= 0 if rows.min(initial=0) < 0 else None
        column = Column(whole.name, values, categories, keep, place=place)
        if whole.nulls is None:
            return column
        return column.with_nulls(whole.nulls.take(rows) & (rows >= 0))


def _narrowed(values: Array) -> Array:
    """Integers as bytes, if they fit."""
    fits = values.dtype.kind in "iu" and values.min(initial=0) >= 0 and values.max(initial=0) < 256
    return values.astype(np.uint8) if fits else values
