"""What is read off a curve up to a limit, such as the positives that are found at an FPR of 1%."""

import functools
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import limits
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.segments import sum_segments

from .._errors import InputError
from .._results.arguments import check_count

MAX_DISCOUNTED = 1_000_000
MAX_FIRST = 2**53

_NO_DISCOUNTS = np.zeros(2)


class Reading(NamedTuple):
    """One of the readings of the kernels' `limits`, and its limit."""

    number: int
    limit: float
    discounts: Array = _NO_DISCOUNTS

    @property
    def is_sum(self) -> bool:
        """Whether the terms of the steps are added. Otherwise the greatest counts."""
        return self.number >= limits.GAIN_IN_FIRST

    def terms(self, *rows: Array | float) -> Array:
        """The term of each step, from rows that broadcast. `STEP_ROWS` names them."""
        steps = np.array(np.broadcast_arrays(*rows), np.float64)
        terms = np.empty(steps.shape[1:])
        limits.write_terms(*self, steps.reshape(limits.STEP_ROWS, -1), terms.reshape(-1))
        return terms

    def of_groups(self, steps: Array, ends: Array, *, per_positive: bool = False) -> Array:
        """The reading of each group, whose steps end at `ends`. A tie's may come `per_positive`."""
        terms, readings = np.empty(ends[-1]), np.empty(ends.size)
        limits.write_terms(*self, steps, terms)
        if self.is_sum:
            sum_segments(terms / steps[2] if per_positive else terms, ends, readings)
        else:
            limits.greatest_of_segments(terms, ends, readings)
        return readings

    def screen(self, starts: Array, masses: Array, totals: Array) -> tuple[Array, Array]:
        """What the ends of some blocks show of the reading, and which blocks may add to that.

        The axes of `starts` and `masses` are class (positives first), block and ranking, and those
        of `totals` class and ranking. A block does no better than if its positives came first.
        """
        known = self.terms(*(starts + masses), 0, 0, *totals).max(axis=0, initial=0)
        return known, (self.terms(*starts, masses[0], 0, *totals) > known).any(axis=1)


def check_k(k: object, most: int = MAX_FIRST) -> int:
    """The number of first samples that a caller gave."""
    if (count := check_count("k", k)) > most:
        raise InputError(f"`k` is past {most:,}, which is the limit.")
    return count


@functools.lru_cache(maxsize=4)
def running_discounts(k: int) -> Array:
    """The sum of 1 / log2(place + 1) over the first 0, 1, ... k + 1 places."""
    return np.append(0, (1 / np.log2(np.arange(2, k + 3))).cumsum())
