"""The functions on arrays for samples with several labels."""

from .._inputs.batch import Missing, Skipping
from .._reductions.reduction import Resources
from .._threads import thread_count
from .arrays import LabelMatrices
from .confusion import MultilabelConfusion
from .evaluate import Rules, evaluate
from .roc import MultilabelRoc


def multilabel_confusion(
    y_true: object,
    y_pred: object,
    *,
    label_axis: int = -1,
    labels: object = None,
    threshold: float | None = None,
    by: object = None,
    clusters: object = None,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_pred: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> MultilabelConfusion:
    """Count how often each label is found, where a sample can have any number of labels.

    Args:
        y_true: For each sample and label, 1 or True if the sample has it, and else 0 or False.
        y_pred: The predictions, in the same shape. Two frames pair by their column names.
        label_axis: The axis of both that runs over the labels.
        labels: The name of each label, in order. By default the columns' names, or 0, 1, 2, ...
        threshold: `y_pred` holds scores, and each one at or above this predicts its label.
        ignore_true: One value or several; a cell with such a truth is skipped for its own label.
        ignore_pred: The same for the prediction.
        missing: Whether NaN, None and nulls "raise" an error or make it "skip" the cell.

    The other arguments are those of `confusion`, with one value for each sample.

    Examples:
        >>> truth, scores = [[1, 0], [1, 1]], [[0.9, 0.2], [0.3, 0.7]]
        >>> fm.multilabel_confusion(truth, scores, threshold=0.5).recall().tolist()
        [0.5, 1.0]
    """
    skipping = Skipping.given(ignore_true, ignore_pred, missing, "pred")
    matrices = LabelMatrices.of(y_true, "y_pred", y_pred, label_axis, labels)
    rules = Rules(skipping, matrices.labels, threshold=threshold)
    source = matrices.source(sample_weight, where, by, clusters)
    return evaluate(MultilabelConfusion, source, rules, Resources(thread_count(threads)))


def multilabel_roc(
    y_true: object,
    y_score: object,
    *,
    label_axis: int = -1,
    labels: object = None,
    logits: bool = False,
    lower_is_positive: bool = False,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    by: object = None,
    clusters: object = None,
    threads: int | None = None,
) -> MultilabelRoc:
    """The `roc` of each label, where a sample can have any number of labels.

    Args:
        y_true: For each sample and label, 1 or True if the sample has it, and else 0 or False.
        y_score: Any numbers, in the same shape. Two frames pair by their column names.
        label_axis: The axis of both that runs over the labels.
        labels: The name of each label, in order. By default the columns' names, or 0, 1, 2, ...
        ignore_true: One value or several; a cell with such a truth is skipped for its own label.
        ignore_score: The same for the score.
        missing: Whether NaN, None and nulls "raise" an error or make it "skip" the cell.

    The other arguments are those of `roc`, with one value for each sample.

    Examples:
        >>> truth, scores = [[1, 0], [0, 1], [0, 0]], [[0.9, 0.2], [0.3, 0.5], [0.1, 0.7]]
        >>> fm.multilabel_roc(truth, scores).auc()  # the mean of 1 and 0.5
        0.75
    """
    skipping = Skipping.given(ignore_true, ignore_score, missing, "score")
    matrices = LabelMatrices.of(y_true, "y_score", y_score, label_axis, labels)
    rules = Rules(skipping, matrices.labels, bool(lower_is_positive), logits=bool(logits))
    source = matrices.source(sample_weight, where, by, clusters)
    return evaluate(MultilabelRoc, source, rules, Resources(thread_count(threads)))
