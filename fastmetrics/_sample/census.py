"""One pass over a map that measures each class, and keeps the pixels that a sample could need.

A pixel's ticket is a random number over its area, so that a class's lowest tickets are a sample
with chances in proportion to area (sequential Poisson sampling, Ohlsson 1998). The number depends
only on the pixel's place and the seed, so neither the order of reading nor tiling can change it.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import sampling
from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Patch
from .._inputs.coding import Numbering, factorize
from .._inputs.column import both
from .._inputs.labels import Label, check_class_count, sort_key
from .._reductions.reduction import Reduction, Resources

_ROOM = 1 << 16
_BELOW_2_TO_64 = np.nextafter(2.0**64, 0)
_BITS_PER_PIXEL = 32  # leaves room for a batch of pixels that are 500 times the usual area


class Tickets(NamedTuple):
    """Some pixels' classes, their numbers in the grid, and their tickets."""

    classes: Array = np.empty(0, np.int64)
    numbers: Array = np.empty(0, np.int64)
    values: Array = np.empty(0)


def lowest(parts: list[Tickets], most: int) -> Tickets:
    """The `most` lowest tickets of each class, in the order of class and then of ticket."""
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


class _Measured(NamedTuple):
    """What one batch adds to a census."""

    totals: list[list[int]]
    """The number, pixels and scaled area of each class."""
    leading: Tickets


class Stratum(NamedTuple):
    """What a census finds of one class."""

    pixels: int
    area: float
    leading: Array
    """The numbers of pixels, of which any first few are a random sample."""

    @property
    def hectares(self) -> float:
        """Its area, if that is in square metres."""
        return self.area / 10_000


@dataclass(frozen=True)
class Census(Reduction[_Measured, dict[Label, Stratum]]):
    """Of batches that are patches of one map."""

    ignored: tuple[object, ...] = ()
    usual_area: float = 1.0
    most: int = 0
    """How many pixels to keep of each class."""
    seed: int = 0

    def start(self, resources: Resources) -> "_Taking":
        return _Taking(self)

    @property
    def salts(self) -> Array:
        """One for the tickets, and one for the order of the sample."""
        return np.random.SeedSequence(self.seed).generate_state(2, np.uint64)

    def in_random_order(self, numbers: Array) -> Array:
        """The order in which to list some pixels, which tells nothing of their places or strata."""
        return random_numbers(numbers, self.salts[1]).argsort()


class _Taking:
    def __init__(self, rules: Census) -> None:
        self._rules, self._salts, self._classes = rules, rules.salts, Numbering()
        self._scale = 2.0 ** (_BITS_PER_PIXEL - round(math.log2(rules.usual_area)))
        self._pixels, self._areas = Counter[int](), Counter[int]()
        self._leading = Tickets()
        """A thread may see an older one, which only lets more pixels through."""
        self._waiting: list[Tickets] = []

    def prepare(self, batch: Batch) -> _Measured:
        assert batch.patch is not None
        column = batch.true.skipping_missing().ignoring(self._rules.ignored, "ignore_pred")
        (lines, above, shares), height = batch.patch.areas, batch.patch.starts.size
        keep = both(column.wanted(), batch.where)
        keep = None if keep is None else keep.reshape(height, -1)
        codes, stored = factorize(column.values)
        codes = codes.reshape(height, -1)
        lanes = np.zeros((stored.size, sampling.LANES, 2), np.int64)
        sampling.measure(codes, keep, lines * self._scale, above, shares, lanes.reshape(-1))
        totals = lanes.sum(axis=1)
        used, classes = totals[:, 0].nonzero()[0], np.full(stored.size, -1)
        classes[used] = self._classes(column.labels(stored[used]))
        check_class_count(len(self._classes.keys), column.name)
        by_class = np.column_stack([classes[used], totals[used]]).tolist()
        most = self._rules.most
        if not most or not used.size:
            return _Measured(by_class, Tickets())
        leading = leading_in(batch.patch, codes, keep, classes, self._salts, most, self._leading)
        return _Measured(by_class, leading)

    def take(self, prepared: _Measured) -> None:
        for number, pixels, area in prepared.totals:
            self._pixels[number] += pixels
            self._areas[number] += area
        if prepared.leading.values.size:
            self._waiting.append(prepared.leading)
            if 2 * sum(part.values.size for part in self._waiting) > self._leading.values.size:
                self._join()

    def _join(self) -> None:
        self._leading, self._waiting = lowest([self._leading, *self._waiting], self._rules.most), []

    def finish(self) -> dict[Label, Stratum]:
        self._join()
        labels, (classes, numbers, _) = self._classes.keys, self._leading
        leading = np.split(numbers, classes.searchsorted(np.arange(1, len(labels))))
        return {
            labels[i]: Stratum(self._pixels[i], self._areas[i] / self._scale, leading[i])
            for i in sorted(range(len(labels)), key=lambda i: sort_key(labels[i]))
        }
