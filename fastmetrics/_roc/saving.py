"""An ROC, a sketch or a multiclass ROC in a saved file."""

from typing import TypeVar

import numpy as np

from fastmetrics_kernels.binning import BINS

from .._confusion.legend import Legend
from .._core.archive import Put, Reader, expect, narrowed
from .._inputs import dtypes
from .._inputs.labels import as_label, declared_labels
from .._inputs.skipped import Skipped, counted
from .._ordering.blocks import Run, Steps, cut
from .._ordering.found import Ordered
from .._ordering.keys import sortable
from .._ordering.piles import Pile
from .._ordering.sort import STEP_BYTES
from .._ordering.storage import MEMORY, Spill
from .._ordering.target import Target
from .._plain import Json
from .base import Ranked
from .multiclass import ClassScores, MulticlassRoc
from .result import Roc

R = TypeVar("R", bound=Ranked)


def write_ranked(result: Ranked, put: Put) -> Json:
    """The target, and each distinct score with its positives and negatives."""
    target, blocks = result._target, []
    for block in result._sweep.run:
        scores, positives, negatives = block.data.load().steps()
        blocks.append([put(scores), put(narrowed(positives)), put(narrowed(negatives))])
    return {
        "positives": result.positives,
        "pos_label": target.pos_label,
        "other_labels": sorted(target.others, key=str),
        "one_vs_rest": target.one_vs_rest,
        "lower_is_positive": target.lower_is_positive,
        "dtype": dtypes.name_of(result._pile.dtype),
        "weighted": result._pile.weighted,
        "blocks": blocks,
    }


def read_ranked(kind: type[R], state: Json, skipped: Skipped, reader: Reader) -> R:
    """The reverse of `write_ranked`. Under a budget, the scores go to the disk."""
    threads, scratch, _ = reader.resources
    storage = Spill(scratch, threads) if scratch else MEMORY
    keep = storage.keeper()
    dtype, weighted, positives = (
        dtypes.named(state["dtype"]),
        bool(state["weighted"]),
        state["positives"],
    )
    expect(dtype.kind in "biuf" and dtype.itemsize <= 8, "its scores' type is wrong")
    expect(type(positives) is int and 0 <= positives <= counted(skipped), "a count is wrong")
    run: Run = []
    highest = None
    for scores, *masses in state["blocks"]:
        values = reader.array(scores, "iuf").astype(sortable(dtype))
        steps = Steps(values, *(reader.masses(name, weighted) for name in masses))
        expect(values.size == steps.positives.size == steps.negatives.size, "a block is uneven")
        ascending = (values[1:] > values[:-1]).all() and steps.low <= steps.high
        expect(ascending and (highest is None or highest < steps.low), "scores are out of order")
        expect((steps.positives + steps.negatives > 0).all(), "a score has no samples")
        expect(kind is Roc or 0 <= steps.low <= steps.high < BINS, "a bin is unknown")
        highest = steps.high
        run += map(keep, cut(steps, storage.block_size(STEP_BYTES)))
    totals = sum(block.positives for block in run), sum(block.negatives for block in run)
    expect(weighted or totals == (positives, counted(skipped) - positives), "its total is wrong")
    target = Target.given(state["pos_label"], state["one_vs_rest"], state["lower_is_positive"])
    target = target.meeting([as_label(v, "a label") for v in state["other_labels"]], "it")
    pile = Pile((run,) if run else (), dtype, weighted, storage)
    return kind._make(Ordered(pile, positives, skipped), target, threads)


def write_multiclass(result: MulticlassRoc, put: Put) -> Json:
    """Every sample."""
    truth, scores, weights = result._data
    return {
        "labels": result.labels,
        "lower_is_positive": result._lower,
        "truth": put(truth),
        "scores": list(map(put, scores)),
        "dtypes": [dtypes.name_of(column.dtype) for column in scores],
        "weights": None if weights is None else put(weights),
    }


def read_multiclass(state: Json, skipped: Skipped, reader: Reader) -> MulticlassRoc:
    """The reverse of `write_multiclass`."""
    labels = declared_labels(state["labels"])
    truth, scores = (
        reader.array(state["truth"], "u"),
        [reader.array(s, "biuf") for s in state["scores"]],
    )
    weights = None if state["weights"] is None else reader.masses(state["weights"], True)
    columns = [truth, *scores, *([] if weights is None else [weights])]
    expect(all(column.size == counted(skipped) for column in columns), "its columns are uneven")
    expect(len(scores) == len(labels) > truth.max(initial=0), "its classes are wrong")
    expect(not any(np.isnan(column).any() for column in scores), "a score is missing")
    for i, name in enumerate(state.get("dtypes", ())):
        expect(dtypes.named(name) == scores[i].dtype, "its scores' type is wrong")
        scores[i] = scores[i].view(dtypes.named(name))
    data = ClassScores(truth.astype(np.uint16), scores, weights)
    lower = bool(state["lower_is_positive"])
    return MulticlassRoc(
        Legend(labels, len(labels)), data, skipped, lower, reader.resources.threads
    )
