"""The pixels that lead the draw in each class.

A pixel's ticket is a random number over its area, so that a class's lowest tickets are a sample
with chances in proportion to area (sequential Poisson sampling, Ohlsson 1998). The number depends
only on the pixel's place and the seed, so neither the order of reading nor tiling can change it.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import sampling
from fastmetrics_kernels.jit import Array

from .._inputs.patch import Patch

_ROOM = 1 << 16
_BELOW_2_TO_64 = np.nextafter(2.0**64, 0)


class Tickets(NamedTuple):
    """Some pixels' classes, their numbers in the grid, and their tickets."""

    classes: Array = np.empty(0, np.int64)
    numbers: Array = np.empty(0, np.int64)
    values: Array = np.empty(0)


def lowest(parts: list[Tickets], most: int) -> Tickets:
    """So many of each class, in the order of class and then of ticket."""
    classes, numbers, values = map(np.concatenate, zip(Tickets(), *parts, strict=True))
    order = np.lexsort((numbers, values, classes))
    ranks = np.arange(order.size) - classes[order].searchsorted(classes[order])
    order = order[ranks < most]
    return Tickets(classes[order], numbers[order], values[order])


def limits_of(leading: Tickets, most: int, classes: Array) -> Array:
    """The ticket above which a pixel of each class cannot join the lowest."""
    starts, stops = (leading.classes.searchsorted(classes, side) for side in ("left", "right"))
    limits, full = np.full(classes.size, np.inf), stops - starts >= most
    limits[full] = leading.values[stops[full] - 1]
    return limits


def random_numbers(numbers: Array, salt: np.uint64) -> Array:
    """The random number of each pixel."""
    return np.asarray(sampling.shuffled(numbers.astype(np.uint64), salt))  # type: ignore[arg-type]


def leading_in(
    patch: Patch,
    codes: Array,
    keep: Array | None,
    classes: Array,
    salts: Array,
    most: int,
    rivals: Tickets,
) -> Tickets:
    """The lowest tickets of a patch that could beat some rivals. A code's class is -1 if unused."""
    leading, done, (height, width) = Tickets(), 0, codes.shape
    limits, largest = limits_of(rivals, most, classes), patch.areas.lines.max() * (1 + 1e-9)
    while done < height:
        limits = np.minimum(limits, limits_of(leading, most, classes))
        bounds = np.where(classes < 0, 0, np.minimum(limits * largest, _BELOW_2_TO_64))
        places = np.empty(_ROOM + 2 * (leading.values.size + width), np.int64)
        rest = codes[done:], None if keep is None else keep[done:], patch.starts[done:]
        more = sampling.draw(*rest, salts, bounds.astype(np.uint64), places)
        rows, columns = np.divmod(places[: (places < 0).argmax()] + done * width, width)
        numbers, done = patch.starts[rows] + columns, done + more
        values = random_numbers(numbers, salts[0]) / patch.areas.at(rows, columns)
        leading = lowest([leading, Tickets(classes[codes[rows, columns]], numbers, values)], most)
    return leading
