"""One pass over a map that measures each class, and keeps the pixels that a sample could need.

A pixel's ticket depends only on its place, its area and the seed. A class's sample is its lowest
tickets, so neither the order of reading nor the file's tiling can change it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import sampling
from fastmetrics_kernels.jit import Array

from .._core.reduction import Reduction, Resources
from .._inputs.batch import Batch
from .._inputs.coding import factorize
from .._inputs.column import both
from .._inputs.labels import Label, check_class_count, sort_key

SQUARE_METRES_PER_HECTARE = 10_000
_BITS_PER_PIXEL = 32  # leaves room for a batch of pixels that are 1,000 times the usual area


class Tickets(NamedTuple):
    """Some pixels' numbers, and their tickets."""

    numbers: Array = np.empty(0, np.int64)
    values: Array = np.empty(0)

    @classmethod
    def lowest(cls, parts: Iterable["Tickets"], count: int) -> "Tickets":
        """The lowest of all, ascending."""
        numbers, values = map(np.concatenate, zip(cls(), *parts, strict=True))
        if 0 < count < values.size:
            low = values <= np.partition(values, count - 1)[count - 1]
            numbers, values = numbers[low], values[low]
        order = np.lexsort((numbers, values))[:count]
        return cls(numbers[order], values[order])


class Stratum(NamedTuple):
    """What a census finds of one class."""

    pixels: int
    area: float
    """The sum of its pixels' weights, or their number if they have none."""
    tickets: Tickets


@dataclass(frozen=True)
class Census(Reduction["list[tuple[Label, _Found]]", dict[Label, Stratum]]):
    """Of batches that hold pixels' numbers as the truth, their classes, and perhaps their areas."""

    ignored: tuple[object, ...] = ()
    usual_area: float = 1.0
    most: int = 0
    """How many tickets to keep of each class."""
    seed: int = 0

    def start(self, resources: Resources) -> "_Taking":
        return _Taking(self)

    @property
    def salts(self) -> Array:
        """One for the tickets, and one for the order of the sample."""
        return np.random.SeedSequence(self.seed).generate_state(2, np.uint64)

    def in_random_order(self, numbers: Array) -> Array:
        """The order in which to list some pixels, which tells nothing of their places or strata."""
        keys: Array = sampling.shuffled(numbers.astype(np.uint64), self.salts[1])  # type: ignore[arg-type, assignment]
        return keys.argsort()


@dataclass
class _Found:
    pixels: int = 0
    scaled_area: int = 0
    tickets: list[Tickets] = field(default_factory=list)
    held: int = 0


class _Taking:
    def __init__(self, rules: Census) -> None:
        self._rules, self._salts = rules, rules.salts
        self._scale = 2.0 ** (_BITS_PER_PIXEL - round(math.log2(rules.usual_area)))
        self._found: dict[Label, _Found] = defaultdict(_Found)
        self._limits: dict[Label, float] = {}
        """No higher ticket can be among a class's lowest. A thread may see an older, looser one."""
        self._name = ""

    def prepare(self, batch: Batch) -> list[tuple[Label, _Found]]:
        column = batch.preds[0].skipping_missing().ignoring(self._rules.ignored, "ignore_pred")
        self._name, keep = column.name, both(column.wanted(), batch.where)
        areas = None if batch.weights is None else batch.weights.values
        codes, stored = factorize(column.values)
        counts, sums = np.zeros((2, stored.size), np.int64)
        sampling.measure(codes, keep, areas, self._scale, counts, sums)
        used = counts.nonzero()[0]
        check_class_count(used.size, column.name)
        labels = column.labels(stored[used])
        sizes = counts[used].tolist()
        scaled = [n * int(self._scale) for n in sizes] if areas is None else sums[used].tolist()
        found = list(map(_Found, sizes, scaled))
        if self._rules.most and used.size:
            limits = np.zeros(stored.size)
            limits[used] = [self._limits.get(label, math.inf) for label in labels]
            numbers = batch.true.values
            places, values = np.empty(codes.size, np.int64), np.empty(codes.size)
            n = sampling.draw(codes, keep, areas, numbers, self._salts, limits, places, values)
            order = codes[places[:n]].argsort(kind="stable")
            starts = codes[places[order]].searchsorted(used[1:])
            for own, some in zip(found, np.split(order, starts), strict=True):
                tickets = Tickets(numbers[places[some]], values[some])
                own.tickets = [Tickets.lowest([tickets], self._rules.most)] if some.size else []
        return list(zip(labels, found, strict=True))

    def take(self, prepared: list[tuple[Label, _Found]]) -> None:
        most = self._rules.most
        for label, new in prepared:
            total = self._found[label]
            total.pixels += new.pixels
            total.scaled_area += new.scaled_area
            total.tickets += new.tickets
            total.held += sum(tickets.values.size for tickets in new.tickets)
            if most and total.held >= (2 * most if label in self._limits else most):
                lowest = Tickets.lowest(total.tickets, most)
                total.tickets, total.held, self._limits[label] = [lowest], most, lowest.values[-1]
        check_class_count(len(self._found), self._name)

    def finish(self) -> dict[Label, Stratum]:
        return {
            label: Stratum(
                found.pixels,
                found.scaled_area / self._scale,
                Tickets.lowest(found.tickets, self._rules.most),
            )
            for label, found in sorted(self._found.items(), key=lambda pair: sort_key(pair[0]))
        }
