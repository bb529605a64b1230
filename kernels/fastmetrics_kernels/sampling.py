"""Measure the classes of a map, and draw pixels from them."""

import numpy as np

from .jit import Array, Out, helper, kernel
from .resampling import mixed


@kernel
def measure(
    codes: Array, keep: Array | None, areas: Array | None, scale: float, counts: Out, sums: Out
) -> None:
    """Add up each code's pixels, and their areas times `scale` as integers, which add exactly."""
    for i in range(codes.size):
        if keep is None or keep[i]:
            code = np.uint64(codes[i])
            counts[code] += 1
            if areas is not None:
                sums[code] += np.int64(areas[i] * scale + 0.5)


@kernel
def draw(
    codes: Array,
    keep: Array | None,
    areas: Array | None,
    numbers: Array,
    salts: Array,
    limits: Array,
    places: Out,
    tickets: Out,
) -> int:
    """List the pixels whose ticket is within their code's limit, and return how many there are.

    A ticket is a uniform number over the pixel's area, so that the lowest ones are a sample with
    chances in proportion to area (sequential Poisson sampling, Ohlsson 1998).
    """
    found, salt = 0, salts[0]
    for i in range(codes.size):
        if keep is None or keep[i]:
            uniform = np.float64(np.int64(shuffled(np.uint64(numbers[i]), salt) >> np.uint64(11)))
            ticket = uniform if areas is None else uniform / areas[i]
            if ticket <= limits[np.uint64(codes[i])]:
                places[found], tickets[found] = i, ticket
                found += 1
    return found


@helper
def shuffled(number: np.uint64, salt: np.uint64) -> np.uint64:
    """The value at one place of the random stream that a salt starts."""
    return mixed(salt + number * np.uint64(0x9E3779B97F4A7C15))
