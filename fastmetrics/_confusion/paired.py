"""Compare two predictions of classes, on the samples that have both."""

import math
from collections.abc import Sequence

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, undefined
from .._estimate import UNDEFINED, Comparison, wald, z_test
from .._inputs.batch import Skipping
from .._inputs.labels import as_word
from .._inputs.source import Shared
from .._results.bootstrap import Units
from .._results.intervals import paired, replicates_of
from .._results.metric import IntervalOptions
from .._results.names import figure_of
from .._results.result import Clustering, clustered
from .groups import GroupedCells
from .intervals import MatrixReplicates, check_counts
from .matrices import Matrices


def steps(other: int, skipping: Skipping, with_clusters: bool) -> list[Shared]:
    """What to count, to compare the first prediction with another.

    Clusters pair the samples of two matrices. Without them, one is split by the other's classes.
    """
    return [Shared(0, other, skipping, by_other=not with_clusters), Shared(other, 0, skipping)]


def compare(
    counted: Sequence[Matrices],
    clustering: Clustering | None,
    metric: str,
    options: IntervalOptions,
) -> Comparison:
    """Test the difference in a figure, from the matrices that `steps` counted."""
    a, b = results = [matrices.pooled() for matrices in counted]
    if not a._total:
        nan = undefined("The difference", "no sample with both predictions counts")
        return Comparison(UNDEFINED, nan, nan)
    for result in results:
        try:
            figure_of(result, metric)
        except InputError as error:
            raise InputError(f"{error} If only one model has it, give all in `labels`.") from None
    if clustering is not None:
        pairs = zip(results, counted, strict=True)
        results = [clustered(result, matrices.by_group(), clustering) for result, matrices in pairs]
        replicates = [replicates_of(result, options) for result in results]
        return paired(results, replicates, metric, options)
    check_counts(a, options)
    by_other = counted[0].by_group()
    store = by_other.store
    assert isinstance(store, GroupedCells)
    owners, (true, ours), counts = store.counted()
    labels, keys = store._legend.labels, by_other.stored.tolist()
    if figure_of(a, metric).metric.name == "accuracy" and options.method != "bootstrap":
        # Text that was parsed may hold a label as a number on one side, and as a word on the other.
        position = {label: i for i, label in enumerate(labels)}
        theirs = np.array([position.get(key, position.get(as_word(key), -1)) for key in keys])
        return _mcnemar(ours == true, theirs[owners] == true, counts, options)
    used, rows = np.unique(true, return_inverse=True)
    sides = b._legend.places([labels[i] for i in used])[rows], b._legend.places(keys)[owners]
    units = Units.of_samples(counts)
    both = (
        MatrixReplicates(a, store._legend, (true, ours), units, options),
        MatrixReplicates(b, b._legend, sides, units, options),
    )
    return paired(results, both, metric, options)


def _mcnemar(
    a_is_right: Array, b_is_right: Array, counts: Array, options: IntervalOptions
) -> Comparison:
    """The exact test, and Bonett and Price's interval of the difference in accuracy."""
    only_a, only_b, n = (
        sum(map(int, counts[cells].tolist()))
        for cells in (a_is_right & ~b_is_right, b_is_right & ~a_is_right, slice(None))
    )
    variance = ((only_a + only_b) * n - (only_a - only_b) ** 2) / n**3
    difference = wald((only_a - only_b) / n, variance, options.level, (-1, 1))
    if options.method != "wald":  # one more sample in each of the two cells of disagreement
        spread = ((only_a + only_b + 2) * (n + 2) - (only_a - only_b) ** 2) / (n + 2) ** 3
        _, _, low, high = wald((only_a - only_b) / (n + 2), spread, options.level, (-1, 1))
        value = difference.value
        difference = difference._replace(low=min(low, value), high=max(high, value))
    test = z_test(difference)
    return test._replace(p_value=_sign_test(min(only_a, only_b), only_a + only_b))


def _sign_test(fewer: int, tosses: int) -> float:
    """The chance that a fair coin's tosses split at least this unevenly."""
    if tosses > 10**11:  # where the normal curve is as good
        return min(math.erfc((tosses - 2 * fewer - 1) / math.sqrt(2 * tosses)), 1.0)
    # Each count's chance over that of the middle one, as far down as floats can tell it from 0.
    middle = tosses // 2
    heads = np.arange(middle, max(middle - 20 * math.isqrt(tosses) - 20, 0), -1.0)
    chances = np.append(1, np.cumprod(heads / (tosses - heads + 1)))
    total = 2 * chances.sum() - (tosses % 2 == 0)
    return min(float(2 * chances[middle - fewer :].sum() / total), 1.0)
