"""Copy scores that lie sample by sample, so that each class's or label's lie together."""

from itertools import accumulate

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.dtypes import holding
from .._threads import in_order

_TILE_BYTES = 1 << 18  # what a core's cache holds while each of its columns is read
_TILE_ROWS = 128  # so that each column gets whole cache lines
_TILES_IN_A_TASK = 8


def transposed(blocks: list[Array], threads: int) -> Array:
    """Blocks with a row for each sample, end to end, as a new array with a column for each."""
    *starts, size = accumulate(map(len, blocks), initial=0)
    columns = np.empty((blocks[0].shape[1], size), holding(blocks))
    tile = max(_TILE_BYTES // (len(columns) * columns.itemsize), _TILE_ROWS)

    def copy(task: tuple[Array, int]) -> None:
        rows, start = task
        target = columns[:, start : start + len(rows)]
        for i in range(0, len(rows), tile):
            target[:, i : i + tile] = rows[i : i + tile].T

    step = tile * _TILES_IN_A_TASK
    tasks = [
        (block[i : i + step], start + i)
        for block, start in zip(blocks, starts, strict=True)
        for i in range(0, len(block), step)
    ]
    list(in_order(copy, tasks, threads))
    return columns
