"""Cut the scores of many groups or clusters at one threshold."""

import numpy as np

from .._confusion.groups import of_flags
from .._confusion.legend import Legend
from .._confusion.result import Confusion
from .._core.clusters import CLUSTER
from .._core.grouped import Grouped
from .groups import R, RankedGroups


def flagged(groups: Grouped[R], threshold: float | None, legend: Legend) -> Grouped[Confusion]:
    """The matrix of each. Without a threshold there are none, which an interval will notice."""
    if threshold is None or not isinstance(store := groups.store, RankedGroups):
        return Grouped.of([], []).named((CLUSTER,), typed=False)
    scores, masses = store._scores, np.zeros(4 * len(groups))
    for part in scores.entries():
        # Doubles hold a threshold that was rounded to any float, and integers compare as they are.
        values = part.scores.astype(np.float64) if part.scores.dtype.kind == "f" else part.scores
        flags = values <= threshold if store._target.lower_is_positive else values >= threshold
        cells = 2 * part.tags.astype(np.int64) + flags
        np.add.at(masses, cells, 1.0 if part.weights is None else part.weights)
    masses = masses if scores.weighted else masses.astype(np.int64)
    cut = of_flags(masses.reshape(-1, 2, 2), scores.accounts, legend, store._threads)
    return Grouped(groups.stored, cut, groups.names, typed=groups.typed)
