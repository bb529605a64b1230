"""Compare two scores, on the samples that have both."""

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays import arrays
from .._estimate import Comparison
from .._ordering.reduction import Order, OrderedScores
from .._ordering.rows import Rows, in_slices
from .._ordering.runs import NOTHING
from .._ordering.segments import sorted_pile
from .._ordering.storage import MEMORY
from .._ordering.target import Marker
from .._results.bootstrap import Units
from .._results.intervals import enough_clusters, paired
from .._results.metric import IntervalOptions
from .._results.result import Clustering, keyless, refuse_keyless, unit_numbers
from .._threads import in_order
from . import intervals
from .replicates import Chunk, Replicates, distinct_rows, resample_rows
from .result import Roc


def compare(
    rows: Rows,
    rules: Order,
    lower_is_positive: tuple[bool, bool],
    clustering: Clustering | None,
    metric: str,
    options: IntervalOptions,
    threads: int,
) -> Comparison:
    """DeLong's test where it applies, and otherwise the bootstrap."""
    if metric == "auc" and clustering is None and options.method != "bootstrap":
        return intervals.compare(rows, rules, lower_is_positive, threads, options)
    batches, mark = rows.batches, Marker(rules.target, from_text=rules.from_text)
    marks = in_order(lambda kept: mark(kept.true), batches, threads)
    positive = np.concatenate([np.zeros(0, np.uint8), *marks])
    scores, weights = [rows.scores(0), rows.scores(1)], rows.weights()

    def ranked(side: int) -> Roc:
        samples = in_slices(scores[side], positive, weights, arrays.CHUNK)
        pile = sorted_pile(samples, scores[side].dtype, threads, MEMORY) if samples else NOTHING
        ordered = OrderedScores(pile, int(np.count_nonzero(positive)), rows.row_filter.pooled()[1])
        target = mark.target._replace(lower_is_positive=lower_is_positive[side])
        return Roc._make(ordered, target, threads)

    results = list(map(ranked, range(2)))
    index: Array | slice = slice(None)
    if not positive.size:
        units = None
    elif clustering is None:
        index, units = distinct_rows([positive, *scores], weights, options)
    else:
        units = _of_clusters(rows, clustering, weights)

    def resampled(side: int) -> Replicates | None:
        if units is None:
            return None
        share = Chunk(scores[side][index], positive[index], units)
        return resample_rows(results[side], lambda: share, units.are_clusters, options)

    return paired(results, list(map(resampled, range(2))), metric, options)


def _of_clusters(rows: Rows, clustering: Clustering, weights: Array | None) -> Units | None:
    places = rows.row_filter.groups.places()
    owners = places(np.concatenate(rows.group_codes()))
    sizes = np.bincount(owners)
    present = sizes.nonzero()[0]
    keys, in_groups = clustering.named(places.keys(present)), bool(clustering.groups)
    refuse_keyless(int(sizes[present[keyless(keys, in_groups)]].sum()))
    numbers = np.zeros(sizes.size, np.uint64)
    numbers[present] = unit_numbers(keys, in_groups)
    if not enough_clusters(int(numbers.max()) + 1):
        return None
    return Units(numbers.take(owners), np.ones(owners.size) if weights is None else weights, True)
