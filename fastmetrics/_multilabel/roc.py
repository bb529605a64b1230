"""The ROC of each of several labels, and their averages."""

import functools
from typing import TYPE_CHECKING, Literal

from .._errors import check_choice, undefined
from .._ordering.target import Target
from .._roc.base import sweep_of
from .._roc.columns import ColumnRocs
from .._roc.result import Roc
from .rows import LabelRows

if TYPE_CHECKING:
    from .._results.kind import Kind


class MultilabelRoc(ColumnRocs[LabelRows]):
    """How well a score for each label ranks that label. `fastmetrics.multilabel_roc` makes one.

    `result[label]` is the `Roc` of one label, with any groups and clusters. An `average` is "macro"
    for the plain mean over the labels, "weighted" to weigh each by its positives, or "micro" to
    rank all cells together. A mean leaves out the labels that lack the figure, with a warning.

    Examples:
        >>> truth, scores = [[1, 0], [0, 1], [0, 0]], [[0.9, 0.2], [0.3, 0.5], [0.1, 0.7]]
        >>> result = fm.multilabel_roc(truth, scores, labels=["sea", "sky"])
        >>> result["sea"].auc(), result["sky"].auc(), result.auc("micro")
        (1.0, 0.5, 0.875)
    """

    @staticmethod
    def _kind() -> "Kind[MultilabelRoc]":
        from .roc_kind import MULTILABEL_ROC

        return MULTILABEL_ROC

    @property
    def skipped_cells(self) -> int:
        """The cells that were skipped for their own label only, in the `n` samples that count."""
        return self._data.skipped_cells()

    def auc(self, average: Literal["macro", "weighted", "micro"] = "macro") -> float:
        """The mean AUC of the labels. 0 to 1."""
        return self._averaged("auc", average)

    def average_precision(self, average: Literal["macro", "weighted", "micro"] = "macro") -> float:
        """The mean average precision (mAP) of the labels. 0 to 1."""
        return self._averaged("average_precision", average)

    def _target(self, position: int) -> Target:
        return Target(lower_is_positive=self._lower, logits=self._logits)

    @functools.cached_property
    def _all_cells(self) -> Roc:
        return self._roc(self._data, range(len(self)), self._target(0), self._threads)

    def _averaged(self, name: str, average: str) -> float:
        check_choice("average", average, ("macro", "weighted", "micro"))
        if average == "micro":
            return float(getattr(self._all_cells, name)())
        return super()._averaged(name, average)

    def _sizes(self, name: str, average: str) -> dict[int, float]:
        masses = [float(sweep_of(roc).positives) for roc in self._outlines]
        if sizes := {position: mass for position, mass in enumerate(masses) if mass}:
            self._warn_of_left_out(name, range(len(self)) - sizes.keys())
        else:
            undefined(f"{average} {name}", "the truth holds no label")
        return sizes
