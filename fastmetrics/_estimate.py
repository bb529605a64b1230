"""A value with its uncertainty."""

import functools
import math
import numbers
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ._errors import InputError, quoted, undefined


class Estimate(NamedTuple):
    """A `value`, its standard error `se`, and the ends of its confidence interval.

    Examples:
        >>> result = fm.Confusion.from_matrix([[40, 10], [10, 40]], rows="true")
        >>> value, se, low, high = result.interval("accuracy", method="wald")
        >>> print(f"{value} ± 1.96 · {se:.2f} is {low:.3f} to {high:.3f}")
        0.8 ± 1.96 · 0.04 is 0.722 to 0.878
    """

    value: float
    se: float
    low: float
    high: float


UNDEFINED = Estimate(math.nan, math.nan, math.nan, math.nan)


def normal_quantile(level: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise InputError(f"`level` is {quoted(level)}; give a share between 0 and 1, such as 0.95.")
    return NormalDist().inv_cdf(0.5 + level / 2)


@functools.lru_cache(maxsize=1024)
def student_quantile(level: float, degrees: float) -> float:
    """The reach of a two-sided interval by Student's t, with 1 degree of freedom or more."""
    z = normal_quantile(level)
    if degrees > 1e5:
        return z + (z**3 + z) / (4 * degrees)
    # With t = √degrees · tan(angle), the angle's density is proportional to cos^(degrees - 1).
    # Its integral is concave, so Newton's steps rise from the normal's angle to the root.
    wanted = level * _whole_area(degrees)
    angle, step = math.atan(z / math.sqrt(degrees)), math.inf
    while step > 1e-13 * angle:
        step = (wanted - _area(0, angle, degrees)) / math.cos(angle) ** (degrees - 1)
        angle += step
    return math.sqrt(degrees) * math.tan(angle)


def student_p_value(t: float, degrees: float) -> float:
    """The chance that Student's t lies at least this far from 0."""
    if degrees > 1e7:
        return math.erfc(abs(t) / math.sqrt(2))
    angle = math.atan(abs(t) / math.sqrt(degrees))
    negligible = min(angle + 10 / math.sqrt(degrees), math.pi / 2)
    return min(_area(angle, negligible, degrees) / _whole_area(degrees), 1.0) if t else 1.0


def _area(start: float, stop: float, degrees: float) -> float:
    """The integral of cos^(degrees - 1) between two angles."""
    nodes, weights = quadrature()
    half = (stop - start) / 2
    return float(weights @ np.cos(start + half * (nodes + 1)) ** (degrees - 1)) * half


def _whole_area(degrees: float) -> float:
    log_ratio = math.lgamma(degrees / 2) - math.lgamma((degrees + 1) / 2)
    return math.sqrt(math.pi) * math.exp(log_ratio) / 2


@functools.cache
def quadrature() -> tuple[Any, Any]:
    """The nodes and the weights of Gauss and Legendre, for an integral from -1 to 1."""
    return np.polynomial.legendre.leggauss(64)


def wald(
    value: float, variance: float, level: float, limits: tuple[float, float] = (-math.inf, math.inf)
) -> Estimate:
    """The value plus and minus z standard errors, clipped to the limits."""
    z = normal_quantile(level)
    if math.isnan(value) or math.isnan(variance):
        return UNDEFINED._replace(value=value)
    se = math.sqrt(max(variance, 0.0))
    return Estimate(value, se, max(value - z * se, limits[0]), min(value + z * se, limits[1]))


def refuse_weights(weights_are_counts: bool, whole: bool) -> None:
    """Intervals and tests take weights only as declared counts of repeated samples."""
    if not weights_are_counts:
        raise InputError(
            "Intervals and tests need counts, and these samples are weighted. If each weight "
            "says how often its sample occurs, use `weights_are_counts=True`. Other weights need "
            "clusters, which may be a key for each sample."
        )
    if not whole:
        raise InputError("`weights_are_counts` is set, but not all weights are whole numbers.")


class Comparison(NamedTuple):
    """The first model's figure minus the second's, and the test that they are equal.

    `difference` is an `Estimate`, `z` is its value over its standard error, and `p_value` is
    two-sided.

    Examples:
        >>> test = fm.compare([0, 0, 1, 1], [0, 0, 1, 1], [0, 1, 0, 1], "accuracy")
        >>> test.difference.value, round(test.p_value, 3)  # two disagreements prove little
        (0.5, 0.5)
    """

    difference: Estimate
    z: float
    """The difference in standard errors."""
    p_value: float


def z_test(difference: Estimate, degrees: float = math.inf) -> Comparison:
    """The test that takes a difference over its standard error for normal, or for Student's t."""
    if difference.se != 0:
        z = difference.value / difference.se
    elif difference.value:
        z = undefined("The paired test", "the difference has no variance")
    else:
        z = 0.0
    return Comparison(difference, z, student_p_value(z, degrees))
