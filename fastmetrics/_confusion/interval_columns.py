"""Wilson's interval for many matrices at once."""

from collections.abc import Callable

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.store import Figure
from .._estimate import wilson
from .columns import EXACT_TOTAL, SomeMatrices
from .formulas import PROPORTIONS, SYNONYMS
from .result import Confusion


def interval_column(
    pooled: Confusion, figure: Figure, part: str, level: float
) -> Callable[[SomeMatrices, object], Array] | None:
    """The `column` of a part of a figure's interval, if there is one."""
    name = SYNONYMS.get(figure.metric.name, figure.metric.name)
    if pooled._basis != "counts" or name not in ("accuracy", "error_rate", *PROPORTIONS):
        return None

    def parts(successes: Array, trials: Array) -> Array:
        """Small groups have few distinct pairs. Those past EXACT_TOTAL are asked again anyway."""
        pairs = np.minimum([successes, trials], EXACT_TOTAL).astype(np.int64)
        distinct, places = np.unique(pairs[0] << 32 | pairs[1], return_inverse=True)
        counts = (divmod(pair, 1 << 32) for pair in distinct.tolist())
        found = [getattr(wilson(k, n, level), part) for k, n in counts]
        return np.array(found, np.float64)[places]

    def column(some: SomeMatrices, _: object) -> Array:
        if figure.label is not None:
            return some.of_class(figure.label, lambda counts: parts(*PROPORTIONS[name](counts)))
        return parts(some.sum(some.counts.tp if name == "accuracy" else some.counts.fn), some.total)

    return column
