"""The ROC of several labels as a kind of result: its bootstrap and its metrics."""

import functools
from operator import methodcaller

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.labels import Label
from .._ordering.rows import COUNTED
from .._results.kind import Kind, Saving
from .._results.methods import Trials
from .._results.metric import Metric, Scope
from .._roc import column_metrics
from .._roc.base import sweep_of
from .._roc.column_metrics import ColumnReplicates, ColumnSupport
from .._roc.columns import ScoredColumn
from .._roc.intervals import ScoreSupport
from .._roc.kept_rows import RowGroups, write_rows
from .._roc.kind import CURVES, OF_A_SCORE
from .._roc.replicates import Replicates
from .._roc.result import Roc
from . import view
from .roc import MultilabelRoc
from .rows import LabelRows, read_rows


class LabelRocReplicates(ColumnReplicates[MultilabelRoc, LabelRows]):
    """The replicates of the ROC of several labels."""

    @functools.cached_property
    def support(self) -> ColumnSupport:
        """Each label has its own, since it may lack cells."""
        sample = self._sample
        each = [self.of_class(label).support for label in sample]
        clusters = max([support.clusters or 0 for support in each]) or None
        fields = np.array([support[: 2 if clusters is None else 4] for support in each]).T
        classes = ScoreSupport(*fields)._replace(clusters=clusters)
        masses = np.array([sweep_of(roc).positives for roc in sample._outlines], np.float64)
        return ColumnSupport(sample, masses, classes, clusters)

    @functools.cached_property
    def _sizes(self) -> Array:
        positives = [
            np.flatnonzero(self._rows.column(i).positive) for i in range(len(self._sample))
        ]
        return np.vstack(
            [self._units.take(rows).sums(np.zeros_like(rows), 1, self._salts) for rows in positives]
        )

    @functools.cached_property
    def of_all_cells(self) -> Replicates:
        """The replicates of all cells together, each of which is drawn as its row is."""
        rows = self._rows
        _, positive, fields = zip(*map(rows.column, range(rows.labels)), strict=True)
        counted = np.full(rows.size, COUNTED, np.uint8)
        all_fields = np.concatenate(
            [counted if of_label is None else of_label for of_label in fields]
        )
        cells = ScoredColumn(rows.scores.ravel(), np.concatenate(positive), all_fields)
        owners = np.tile(np.arange(rows.size), rows.labels)
        return self._ranked(self._sample._all_cells, lambda: cells, owners)


def _micro(metric: Metric[Roc]) -> Metric[MultilabelRoc]:
    recipe = metric.recipe
    assert recipe is not None

    def of_all_cells(support: ColumnSupport, labels: list[Label], values: Array) -> Trials:
        positives, negatives, held, fewest, clusters, _ = support.classes
        cells = ScoreSupport(np.nansum(positives), np.nansum(negatives))
        if clusters is not None:  # the cells lie in as many clusters as those of any label
            cells = ScoreSupport(*cells[:2], np.nanmax(held), np.nanmax(fewest), clusters)
        return recipe.trials(cells, labels, values)

    return Metric(
        f"micro.{metric.name}",
        methodcaller(metric.name, "micro"),
        scope=Scope.AVERAGE,
        recipe=recipe._replace(trials=of_all_cells),
        column=lambda replicates, _: getattr(replicates.of_all_cells, metric.name)(),
    )


_read = functools.partial(read_rows, MultilabelRoc, True)

MULTILABEL_ROC: Kind[MultilabelRoc] = Kind(
    name="multilabel_roc",
    noun="the ROC of several labels",
    metrics=(
        column_metrics.MEAN_AUC,
        *column_metrics.AVERAGES,
        *(_micro(metric) for metric in OF_A_SCORE if metric.name in column_metrics.AVERAGED),
        *column_metrics.BY_COLUMN,
        column_metrics.POSITIVES,
        column_metrics.NEGATIVES,
        view.SKIPPED_CELLS,
    ),
    on_request=column_metrics.ON_REQUEST,
    elsewhere="Figures such as f1 come from confusion, and log_loss from result[label] in Python.",
    resample=LabelRocReplicates,
    head=lambda result: column_metrics.head_of(result) | {"logits": result._logits},
    classes=column_metrics.entries_of,
    is_weighted=lambda result: result._data.weights is not None,
    view=view.ROC,
    plots={name: functools.partial(column_metrics.draw_columns, name) for name in CURVES},
    main_plots=("roc", "pr"),
    saving=Saving(write_rows, _read, functools.partial(RowGroups.read, _read)),
)
