"""The scores of each class against the rest.

They share their options. `average` is "binary" (the class `pos_label` alone), "micro" (of the
pooled counts), "macro", "weighted" (by each class's support), "samples" (over the samples of
multi-label input) or None (an array). `labels` selects and orders the classes. `zero_division`
stands in for a ratio of nothing: 0, 1, NaN (left out of averages) or "warn" (0, with a warning).
"""

from collections.abc import Collection
from typing import Any

from ._arguments import MULTILABEL, WARN_0_OR_1, checked
from ._counts import count
from ._ratios import METRICS, Ratios


@checked(**MULTILABEL)
def precision_recall_fscore_support(
    y_true: object,
    y_pred: object,
    *,
    beta: float = 1.0,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = None,
    warn_for: Collection[str] = METRICS,
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F score and support (the true samples of each class; None if averaged).

    `beta` is as in `fbeta_score`, and `warn_for` names the figures that warn if undefined.
    """
    ratios = Ratios.of(
        count(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division
    )
    precision, recall, f = ratios.precision_recall_f(beta, warn_for)
    return precision, recall, f, ratios.totals.true if average is None else None


@checked(**MULTILABEL)
def precision_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FP): the share of a class's predictions that are right. 0 to 1."""
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).precision()


@checked(**MULTILABEL)
def recall_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FN): the share of a class that is found. 0 to 1."""
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).recall()


@checked(**MULTILABEL)
def f1_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """2·TP / (2·TP + FP + FN): the harmonic mean of precision and recall. 0 to 1."""
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).f_score(1)


@checked(**MULTILABEL)
def fbeta_score(
    y_true: object,
    y_pred: object,
    *,
    beta: float,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """(1 + b²)·TP / ((1 + b²)·TP + b²·FN + FP), where b is `beta`. 0 to 1.

    It is the F score in which recall matters `beta` times as much as precision.
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).f_score(beta)


@checked(**MULTILABEL, zero_division=WARN_0_OR_1)
def jaccard_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FP + FN): intersection over union. 0 to 1."""
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).jaccard()
