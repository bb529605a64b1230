"""Tree reductions, for summaries whose size does not grow with the samples."""

import functools
from collections.abc import Callable
from typing import Any

import dask

from .._confusion.cells import Cells
from .._confusion.count import count as count_here
from .._inputs.batch import Skipping

FAN_IN = 8


def whole(value: Any) -> Any:
    """A task's argument that Dask must pass on as it is, rather than search it for tasks."""
    return value if dask.is_dask_collection(value) else dask.delayed(value, traverse=False)


def tree(combine: Callable[..., Any], parts: list[Any]) -> Any:
    """A delayed value that combines delayed parts, a few at a time."""
    while len(parts) > 1:
        parts = [
            dask.delayed(combine)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)
        ]
    return parts[0]


def count(pieces: list[Any], skipping: Skipping) -> Cells:
    """The cells of all pieces."""
    counted = dask.delayed(functools.partial(_count, skipping), name="count")
    return tree(_add_cells, [counted(whole(piece)) for piece in pieces]).compute()  # type: ignore[no-any-return]


def _count(skipping: Skipping, piece: Any) -> Cells:
    return count_here(piece.source(1), skipping, 1)  # Dask supplies the threads


def _add_cells(*parts: Cells) -> Cells:
    return functools.reduce(Cells.absorb, parts, Cells())
