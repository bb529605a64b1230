"""The confusion matrix, and the single numbers that are read off the whole of it."""

import math

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion import formulas
from .._confusion.cells import SparseMatrix
from .._errors import InputError, warn
from ._arguments import MULTILABEL, NONE, checked, one_of, warn_undefined
from ._counts import chosen_labels, count, count_single

_NORMALIZED_AXES = {"true": 1, "pred": 0, "all": None}


@checked(normalize=one_of(*_NORMALIZED_AXES) | NONE)
def confusion_matrix(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    sample_weight: object = None,
    normalize: str | None = None,
) -> Array:
    """How often each true class (a row) is predicted as each class (a column).

    Samples with a class outside `labels` are left out. `normalize` divides by the total of each
    row ("true"), of each column ("pred") or of the matrix ("all").

    Examples:
        >>> from fastmetrics.sklearn import confusion_matrix
        >>> confusion_matrix([0, 0, 1, 1], [0, 1, 1, 1]).tolist()
        [[1, 1], [0, 2]]
    """
    counted = count_single(y_true, y_pred, sample_weight)
    matrix = counted.matrix(chosen_labels(labels))
    _warn_of_one_class(len(matrix))
    if normalize is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            shares: Array = matrix / matrix.sum(_NORMALIZED_AXES[normalize], keepdims=True)
        return np.nan_to_num(shares, copy=False)
    if counted.weights is None or counted.weights.dtype.kind == "f":
        return matrix
    if np.abs(counted.masses).max() >= 2**53:
        raise InputError("sample_weight adds up past 2**53, where sums round; give it as floats.")
    return matrix.astype(np.int64)


@checked(**MULTILABEL)
def accuracy_score(
    y_true: object, y_pred: object, *, normalize: bool = True, sample_weight: object = None
) -> float:
    """The share of samples that are right, or their number without `normalize`.

    A sample with several labels is right only if all of them are.

    Examples:
        >>> from fastmetrics.sklearn import accuracy_score
        >>> accuracy_score([0, 0, 1, 1], [0, 1, 1, 1])
        0.75
    """
    right, total = count(y_true, y_pred, sample_weight).agreement()
    return right / total if normalize else right


@checked()
def balanced_accuracy_score(
    y_true: object, y_pred: object, *, sample_weight: object = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in the truth. 0 to 1.

    `adjusted` rescales it so that chance is 0.

    Examples:
        >>> from fastmetrics.sklearn import balanced_accuracy_score
        >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])  # the mean of 3/3 and 0/1
        0.5
    """
    right, _, true = count_single(y_true, y_pred, sample_weight).totals()
    _warn_of_one_class(true.size)
    with np.errstate(divide="ignore", invalid="ignore"):
        recalls = right / true
    unknown = np.isnan(recalls)
    if unknown.any():
        warn("Balanced accuracy leaves out the classes that only y_pred holds.")
    mean, chance = recalls[~unknown].mean(), 1 / int(np.count_nonzero(~unknown))
    return float((mean - chance) / (1 - chance) if adjusted else mean)


@checked()
def cohen_kappa_score(
    y1: object,
    y2: object,
    *,
    labels: object = None,
    weights: formulas.KappaWeights = None,
    sample_weight: object = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """(accuracy - Pe) / (1 - Pe): the agreement of raters `y1` and `y2` beyond chance. -1 to 1.

    Pe is the accuracy of guessing with the same class shares. `weights`, "linear" or "quadratic",
    weighs a disagreement by the distance between its classes in `labels`, or among the sorted
    classes that occur. `replace_undefined_by` is the result for 0/0.

    Examples:
        >>> from fastmetrics.sklearn import cohen_kappa_score
        >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])  # (0.75 - 0.5) / (1 - 0.5)
        0.5
    """
    matrix = count_single(y1, y2, sample_weight, ("y1", "y2")).matrix(chosen_labels(labels))
    _warn_of_one_class(len(matrix))
    cells = SparseMatrix.of(matrix, tuple(range(len(matrix))))
    if not matrix.sum():
        reason = "no sample with any weight has both its classes in `labels`"
    elif math.isnan(kappa := formulas.weighted_kappa(formulas.OneMatrix(cells), weights)):
        reason = "both raters give one and the same class throughout"
    else:
        return kappa
    warn_undefined(
        f"Kappa is undefined: {reason}. It is taken as {replace_undefined_by}, "
        "which `replace_undefined_by` sets."
    )
    return replace_undefined_by


@checked()
def matthews_corrcoef(y_true: object, y_pred: object, *, sample_weight: object = None) -> float:
    """The correlation between truth and prediction. -1 to 1, and 0 if either is constant.

    `fastmetrics.Confusion.mcc` gives the formula.

    Examples:
        >>> from fastmetrics.sklearn import matthews_corrcoef
        >>> round(matthews_corrcoef([0, 0, 1, 1], [0, 1, 1, 1]), 3)  # 2 / √12
        0.577
    """
    counted = count_single(y_true, y_pred, sample_weight)
    if (counted.masses < 0).any():
        raise InputError(
            "sample_weight adds up to less than 0 for a pair of classes; give totals of 0 or more."
        )
    _warn_of_one_class(counted.labels.size)
    classes = tuple(range(counted.labels.size))
    cells = SparseMatrix(classes, counted.rows, counted.columns, counted.masses)
    mcc = float(formulas.mcc(formulas.OneMatrix(cells)))
    return 0.0 if math.isnan(mcc) else mcc


def _warn_of_one_class(classes: int) -> None:
    if classes == 1:
        warn("There is only one class, so the confusion matrix has a single cell.")
