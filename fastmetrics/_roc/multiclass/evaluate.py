"""From a source with a score for each class to its multiclass ROC."""

from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._confusion.cells import Legend
from ..._engine import reduce_slicings
from ..._inputs.batch import Skipping
from ..._inputs.class_columns import SAMPLED_ROWS, ClassColumns, check_no_ids
from ..._inputs.class_scores import SAMPLED_LOGITS, refuse_probabilities
from ..._inputs.coding import Numbering, label_numbers
from ..._inputs.labels import Label, plain
from ..._inputs.source import Source
from ..._ordering.rows import CollectRows, Rows
from ..._ordering.target import check_logits
from ..._reductions.reduction import Resources
from ..._results.grouped import Grouped
from ..._results.result import with_keys
from ..._results.slices import stacked
from ..._threads import in_order
from ..kept_rows import RowGroups
from .result import MulticlassRoc
from .scores import ClassScores, truth_dtype


class Rules(NamedTuple):
    """How to read a score for each class."""

    skipping: Skipping
    columns: ClassColumns
    declared: tuple[Label, ...] | None
    lower_is_positive: bool
    logits: bool | None = False
    copies: Array | None = None
    """Each column's scores, if the source reads them from a copy that the result may keep."""


def evaluate(source: Source, rules: Rules, resources: Resources) -> MulticlassRoc:
    """The ROC of each class of a source, with its groups and clusters."""
    check_logits(rules.logits, rules.lower_is_positive)
    collecting = CollectRows(rules.skipping, "Hand and Till's AUC")
    by_slicing = reduce_slicings(source, collecting, resources)
    pooled = _pooled(by_slicing[0], rules, resources.threads)

    def by_key(rows: Rows) -> Grouped[MulticlassRoc]:
        return RowGroups.by_key(pooled, rows.row_filter, rows.group_codes())

    return with_keys(pooled, lambda: stacked(map(by_key, by_slicing), source.about), source.about)


def _pooled(rows: Rows, rules: Rules, threads: int) -> MulticlassRoc:
    _, columns, declared, lower, logits, copies = rules
    (batches, row_filter), numbering = rows, Numbering()
    truths = list(
        in_order(lambda kept: label_numbers(kept.true, numbering, columns.size), batches, threads)
    )
    labels = columns.match(numbering.keys, declared)
    legend = Legend(plain(declared or labels), len(labels))
    positions = np.array(legend.positions(numbering.keys), truth_dtype(len(labels)))
    column_of = {label: i for i, label in enumerate(labels)}
    if declared is None and columns.names and batches:
        first_rows = (scores[:SAMPLED_ROWS] for scores in batches[0].scores)
        unseen = [columns.names[column_of[label]] for label in column_of.keys() - numbering.keys]
        check_no_ids(dict(zip(columns.names, first_rows, strict=True)), unseen)
    skipped = row_filter.pooled()[1]

    def column(label: Label) -> Array:
        if copies is not None and not skipped.total:
            return np.asarray(copies[column_of[label]])
        return rows.scores(column_of[label])

    data = ClassScores(
        positions.take(np.concatenate([np.zeros(0, np.uint16), *truths])),
        list(in_order(column, legend.labels, threads if len(batches) > 1 else 1)),
        rows.weights(),
    )
    if logits:
        step = data.truth.size // SAMPLED_LOGITS + 1
        sampled = np.column_stack([scores[::step] for scores in data.scores])
        refuse_probabilities("What is given with `logits=True`", sampled.astype(np.float64))
        data = data.as_log_odds()
    elif logits is None and not lower:
        data.warn_of_logits(threads if len(batches) > 1 else 1)
    return MulticlassRoc(legend, data, skipped, lower, threads)
