"""An ROC or a sketch in a saved file."""

import numpy as np

from fastmetrics_kernels.binning import BINS
from fastmetrics_kernels.jit import Array

from .._inputs import dtypes
from .._inputs.labels import as_label
from .._inputs.skipped import Skipped, counted
from .._ordering.blocks import Mass, Run, ScoreCounts, cut
from .._ordering.key_sort import sortable
from .._ordering.ranges import STEP_BYTES
from .._ordering.reduction import OrderedScores
from .._ordering.rows import COUNTED, POSITIVES
from .._ordering.runs import SortedRuns
from .._ordering.segments import GroupScores, Segments, edges_of
from .._ordering.storage import MEMORY, Spill, Storage
from .._ordering.target import Target
from .._plain import Json
from .._results.archive import Put, Reader, expect, narrowed
from .base import R, Ranked


def write_ranked(result: Ranked, put: Put) -> Json:
    """The target, and each distinct score with its positives and negatives."""
    target = result._target
    return {
        "positives": result.positives,
        "pos_label": target.pos_label,
        "other_labels": sorted(target.others, key=str),
        "one_vs_rest": target.one_vs_rest,
        "lower_is_positive": target.lower_is_positive,
        "logits": target.logits,
    } | _write_pile(result._sweep.pile, put)


def _write_pile(pile: SortedRuns, put: Put) -> Json:
    blocks = []
    for block in (block for run in pile.runs for block in run):
        scores, positives, negatives = block.data.load().steps()
        blocks.append([put(scores), put(narrowed(positives)), put(narrowed(negatives))])
    return {"dtype": dtypes.name_of(pile.dtype), "weighted": pile.weighted, "blocks": blocks}


def read_ranked(kind: type[R], state: Json, skipped: Skipped, reader: Reader) -> R:
    """The reverse of `write_ranked`. Under a budget, the scores go to the disk."""
    positives, pile = state["positives"], _read_pile(kind, state, reader)
    expect(type(positives) is int and 0 <= positives <= counted(skipped), "a count is wrong")
    totals = counted(skipped) - positives, positives
    expect(pile.weighted or _totals(pile) == totals, "its total is wrong")
    target = Target.given(
        state["pos_label"],
        state["one_vs_rest"],
        state["lower_is_positive"],
        state.get("logits", False),
    )
    target = target.meeting([as_label(v, "a label") for v in state["other_labels"]], "it")
    return kind._make(OrderedScores(pile, positives, skipped), target, reader.resources.threads)


def _read_pile(kind: type[Ranked], state: Json, reader: Reader) -> SortedRuns:
    storage, dtype, weighted = _storage(reader), _dtype(state), bool(state["weighted"])
    keep = storage.keeper()
    run: Run = []
    highest = None
    for scores, *masses in state["blocks"]:
        values = _scores(kind, scores, dtype, reader)
        steps = ScoreCounts(values, *(reader.masses(name, weighted) for name in masses))
        expect(values.size == steps.positives.size == steps.negatives.size, "a block is uneven")
        ascending = (values[1:] > values[:-1]).all() and steps.low <= steps.high
        expect(ascending and (highest is None or highest < steps.low), "scores are out of order")
        expect((steps.positives + steps.negatives > 0).all(), "a score has no samples")
        highest = steps.high
        run += map(keep, cut(steps, storage.block_size(STEP_BYTES)))
    return SortedRuns((run,) if run else (), dtype, weighted, storage)


def _storage(reader: Reader) -> Storage:
    threads, scratch, _ = reader.resources
    return Spill(scratch, threads) if scratch else MEMORY


def _dtype(state: Json) -> dtypes.DType:
    dtype = dtypes.named(state["dtype"])
    expect(dtype.kind in "biuf" and dtype.itemsize <= 8, "its scores' type is wrong")
    return dtype


def _scores(kind: type[Ranked], name: str, dtype: dtypes.DType, reader: Reader) -> Array:
    values = reader.array(name, "iuf").astype(sortable(dtype))
    expect(not np.isnan(values).any(), "a score is missing")
    expect(not kind._is_binned or ((values >= 0) & (values < BINS)).all(), "a bin is unknown")
    return values


def _totals(pile: SortedRuns) -> tuple[Mass, Mass]:
    blocks = [block for run in pile.runs for block in run]
    return sum(block.negatives for block in blocks), sum(block.positives for block in blocks)


def write_groups(scores: GroupScores, put: Put, threads: int) -> Json:
    """The accounts of all groups, the samples of the small ones, and the piles of the large."""
    return {
        "accounts": [put(narrowed(row)) for row in scores.accounts],
        "parts": [
            {
                "groups": put(narrowed(part.groups)),
                "sizes": put(narrowed(part.sizes.ravel())),
                "dtype": dtypes.name_of(part.dtype),
                "scores": put(part.scores[:]),
                "weights": None if part.weights is None else put(part.weights[:]),
            }
            for part in scores.parts
        ],
        "piles": [
            {"group": number} | _write_pile(pile.merged(threads), put)
            for number, pile in scores.piles.items()
        ],
    }


def read_groups(pooled: Ranked, state: Json, groups: int, reader: Reader) -> GroupScores:
    """The reverse of `write_groups`."""
    kind, storage, parts, piles = type(pooled), _storage(reader), [], {}
    accounts = reader.accounts(state["accounts"], POSITIVES + 1, groups)
    reader.check_total(sum(accounts[COUNTED].tolist()), pooled.n)
    unseen = np.column_stack([accounts[COUNTED] - accounts[POSITIVES], accounts[POSITIVES]])
    for entry in state["parts"]:
        numbers, sizes = (reader.masses(entry[name], False) for name in ("groups", "sizes"))
        dtype = _dtype(entry)
        values = _scores(kind, entry["scores"], dtype, reader)
        weights = reader.weights(entry["weights"])
        lengths = {sum(sizes.tolist()), values.size, (values if weights is None else weights).size}
        expect(len(lengths) == 1 and sizes.size == 2 * numbers.size > 0, "a part is uneven")
        expect((numbers[1:] > numbers[:-1]).all(), "its groups are out of order")
        unseen[numbers] -= sizes.reshape(-1, 2)
        parts.append(Segments(numbers, edges_of(sizes), values, weights, dtype).moved(storage))
    for entry in state["piles"]:
        number, pile = entry["group"], _read_pile(kind, entry, reader)
        expect(type(number) is int and number >= 0 and number not in piles, "a group is unknown")
        # Weights do not say how many samples there were.
        unseen[number] -= (
            unseen[number].clip(0) if pile.weighted else np.array(_totals(pile), np.int64)
        )
        piles[number] = pile
    expect(not unseen.any(), "a group's total is wrong")
    return GroupScores(accounts, parts, piles, storage)
