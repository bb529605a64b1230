"""Integers too large for a float, which are kept exact or refused."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from .._errors import InputError
from .._inputs.column import Column

_EXACT_FLOATS = 2**53


def may_be_rounded(column: Column) -> bool:
    """Whether some floats are so large that they may have been other integers."""
    values = column.values
    if values.dtype.kind != "f" or not values.size:
        return False
    if not max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= _EXACT_FLOATS:
        return False
    return bool((np.abs(values[np.isfinite(values)]) >= _EXACT_FLOATS).any())


def exact_scores(given: Sequence[int | float | None], origin: Column) -> Column:
    """Scores in a dtype that rounds none of them. `origin` names the column."""
    nulls = np.array([value is None or value != value for value in given], bool)
    numbers = [0 if null else value or 0 for value, null in zip(given, nulls, strict=True)]
    large = [i for i, n in enumerate(numbers) if isinstance(n, int) and abs(n) >= _EXACT_FLOATS]
    if large and all(isinstance(number, int) or number.is_integer() for number in numbers):
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
                return origin._replace(values=np.array(list(map(int, numbers)), dtype)).with_nulls(
                    nulls
                )
    for i in large:
        if not _is_a_float(int(numbers[i])):
            raise InputError(
                f"{origin.name} holds {numbers[i]}{origin.at(i)}, which a float would round. "
                "Scores past 2**53 are exact only if all are integers of one 64-bit type. Replace "
                "them by their ranks, or give them all as floats if rounding does no harm."
            )
    return origin._replace(values=np.array(numbers, np.float64)).with_nulls(nulls)


def _is_a_float(number: int) -> bool:
    """Past 64 bits, the digits that a float prints as count too."""
    nearest = float(Decimal(number))
    return nearest == number or (abs(number) > 2**64 and Decimal(repr(nearest)) == number)
