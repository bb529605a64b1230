"""From a source with a logit for each class to its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.evaluate import ClassesOf, Rules, name_positions
from .._counting.reduction import Count, Counted
from .._counting.slices import one_count
from .._engine import reduce
from .._errors import InputError
from .._inputs.batch import Batch, Skipping, checked_weights
from .._inputs.column import both
from .._inputs.group_codes import GroupCodes
from .._inputs.source import Pick, Source
from .._reductions.reduction import Joinable, MultiReduction, Resources, Slicewise
from .._results.grouped import Grouped
from .._results.result import with_keys
from .._results.slices import slice_keys
from .ranks import NO_RANKS, RankSums, add_ranks
from .reading import ReadLogits
from .result import LogitGroups, Logits, logits_of

_PREDICTION = Pick((0,))


class KeyedRanks(NamedTuple):
    """The sums of all groups, which are numbered as their keys ascend."""

    keys: Array | None
    sums: RankSums


@dataclass(frozen=True)
class SumRanks(Joinable[RankSums, KeyedRanks]):
    """The sums by rank of batches that have passed through `ReadLogits`."""

    skipping: Skipping

    def start(self, resources: Resources) -> "_Summing":
        return _Summing(self.skipping)

    def join(self, *parts: KeyedRanks) -> KeyedRanks:
        return _Summing(self.skipping).of_parts(parts)


class _Summing:
    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self._total = skipping, NO_RANKS.waiting()
        self._codes, self._has_keys = GroupCodes(), False

    def prepare(self, batch: Batch) -> RankSums:
        _, ranks, losses = batch.preds
        used = both(
            both(*self._skipping.sides(self._skipping.ignore(_PREDICTION(batch)))), batch.where
        )
        weights = None if batch.weights is None else checked_weights(batch.weights, used)
        if used is not None:
            # Skipped samples stay, without weight, so that the groups are those of the matrix.
            weights = used if weights is None else weights * used
        values = losses.values if weights is None else np.where(weights > 0, losses.values, 0)
        if (is_undefined := np.isnan(values)).any():
            raise InputError(
                f"{losses.name} holds +inf, or -inf for every class"
                f"{losses.at(int(is_undefined.argmax()))}, so its softmax is undefined. Logits in "
                "float16 may have overflowed."
            )
        self._has_keys = batch.groups is not None
        codes = None if batch.groups is None else self._codes(batch.groups)
        return RankSums.of(codes, ranks.values, values, weights)

    def take(self, sums: RankSums) -> None:
        self._total = self._total.plus(sums.waiting(), add_ranks)

    def finish(self) -> KeyedRanks:
        sums = self._total.value(add_ranks)
        if not self._has_keys:
            return KeyedRanks(None, sums)
        places = self._codes.places()
        used, groups = np.unique(places(sums.groups.astype(np.uint32)), return_inverse=True)
        return KeyedRanks(places.keys(used), sums.regrouped(groups))

    def of_parts(self, parts: Iterable[KeyedRanks]) -> KeyedRanks:
        """The sum of the summaries of other passes."""
        for keys, sums in parts:
            self._has_keys |= keys is not None
            self.take(
                sums if keys is None else sums.regrouped(self._codes.of_keys(keys)[sums.groups])
            )
        return self.finish()


def evaluate(
    source: Source, step: ReadLogits, classes_of: ClassesOf, rules: Rules, resources: Resources
) -> Logits:
    """The result of a source's logits, with its groups and clusters."""
    about = source.about
    by_slicing: list[Any] = []
    if step.classes is None:
        step.columns.check_unambiguous()

    def count_positions(skipping: Skipping) -> Counted:
        counting = Slicewise.of(Count(skipping, step.columns.size), about)
        summing = Slicewise.of(SumRanks(skipping), about)
        branches: Any = [(_PREDICTION, counting), (None, summing)]
        reduction: MultiReduction[Any, Any] = MultiReduction([(step, MultiReduction(branches))])
        ((counts, by_slicing[:]),) = reduce(source, reduction, resources)
        return one_count(counts, about)

    matrices = name_positions(count_positions, classes_of, rules, about)

    def by_key() -> Grouped[Logits]:
        if not (groups := matrices.by_group()):
            return Grouped.of([], [])
        ranks = by_slicing[0]
        if about.slicings:
            pairs = zip(about.slicings, by_slicing, strict=True)
            slices = [
                KeyedRanks(slice_keys(keys, name, about), sums) for name, (keys, sums) in pairs
            ]
            ranks = SumRanks(rules.skipping).join(*slices)
        assert len(ranks.keys) == len(groups)
        return groups.holding(LogitGroups(groups.store, ranks.sums, len(groups)))

    keys, sums = by_slicing[0]
    pooled = sums if keys is None else sums.regrouped(np.zeros_like(sums.cells))
    return with_keys(logits_of(matrices.pooled(), pooled), by_key, about)
