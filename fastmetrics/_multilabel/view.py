"""The tables of results for several labels."""

from collections.abc import Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from .._plain import Json
from .._render.tables import class_table, note_left_out, overall_table
from .._render.view import Section, Table, View
from .._results.metric import Metric, Scope

SKIPPED_CELLS: Metric[Any] = Metric(
    "skipped_cells", attrgetter("skipped_cells"), scope=Scope.SAMPLES
)


def _tables(
    sizes: Mapping[str, str], figures: Mapping[str, str], section: Section
) -> Iterator[Table]:
    yield overall_table(section)
    data = section.data
    table = class_table("Labels", "Label", data, sizes, figures, [*data["averages"]])
    yield note_left_out(section, table)


def _facts(data: Json) -> Iterator[tuple[str, str]]:
    yield "Labels", f"{len(data['labels']):,}"
    if cells := data["skipped_cells"]:
        yield "Cells", f"{cells:,} skipped, each for its own label only"


CONFUSION = View(
    heading="Accuracy of several labels",
    headlines=("subset_accuracy", "hamming_loss"),
    tables=partial(
        _tables,
        {"support": "True", "predicted": "Predicted"},
        {"precision": "Precision", "recall": "Recall", "specificity": "Specificity", "f1": "F1"},
    ),
    facts=_facts,
)
ROC = View(
    heading="Ranking of several labels",
    headlines=("auc",),
    averaged="auc",
    tables=partial(
        _tables,
        {"positives": "Positives", "negatives": "Negatives"},
        {"auc": "AUC", "average_precision": "Average precision", "ks": "KS"},
    ),
    facts=_facts,
)
