"""Count a caller's truth and prediction, with one label a sample or several."""

import contextlib
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays.arrays import Arrays
from .._counting.reduction import Count
from .._engine import reduce
from .._errors import InputError, listing, quoted
from .._inputs.batch import Skipping
from .._inputs.containers import is_sparse
from .._reductions.reduction import Resources
from .._threads import thread_count
from ._inputs import as_target, as_weights, check_labels, check_weights, is_text, load_together

_NAMES = "y_true", "y_pred"


class Totals(NamedTuple):
    """For each class: the mass that is right, that is predicted as it, and that truly is it."""

    right: Array
    predicted: Array
    true: Array


class SingleLabel(NamedTuple):
    """The sorted classes of both sides, and the cells that occur, as positions among them."""

    labels: Array
    rows: Array
    columns: Array
    masses: Array
    """Integers without weights, floats with them."""
    weights: Array | None

    def agreement(self) -> tuple[float, float]:
        """The mass that is right, and all of it."""
        return float(self.masses[self.rows == self.columns].sum()), float(self.masses.sum())

    def totals(self, labels: Array | None = None) -> Totals:
        """The totals of every class, or of these, which need not occur."""
        right = self.rows == self.columns
        # scikit-learn's counts are floats when no prediction is right, and its report shows that.
        dtype = self.masses.dtype if right.any() else np.float64
        chosen = slice(-1) if labels is None else _positions(labels, self.labels)
        size = self.labels.size + 1  # the last stays 0, for labels that do not occur
        sides = (
            (self.rows, self.masses * right),
            (self.columns, self.masses),
            (self.rows, self.masses),
        )
        sums = (np.bincount(positions, masses, size) for positions, masses in sides)
        return Totals(*(by_class[chosen].astype(dtype) for by_class in sums))

    def matrix(self, labels: Array | None = None) -> Array:
        """The matrix over every class, or over these, without the samples that hold another."""
        labels = self.labels if labels is None else labels
        positions = _positions(self.labels, labels)
        rows, columns = positions[self.rows], positions[self.columns]
        if (rows < 0).all():
            raise InputError(f"The truth holds none of `labels` ({listing(labels.tolist())}).")
        kept = (rows >= 0) & (columns >= 0)
        matrix = np.zeros((labels.size, labels.size), self.masses.dtype)
        np.add.at(matrix, (rows[kept], columns[kept]), self.masses[kept])
        return matrix


class MultiLabel(NamedTuple):
    """Two matrices of samples by labels, dense or sparse, in which all but 0 is a mark."""

    true: Any
    pred: Any
    weights: Array | None

    @property
    def labels(self) -> Array:
        """The labels, which are the numbers of the columns."""
        return np.arange(self.true.shape[1])

    def agreement(self) -> tuple[float, float]:
        """The mass of the samples whose labels are all right, and of all samples."""
        right = (self.true != self.pred).sum(axis=1) == 0
        weights = np.ones(right.size) if self.weights is None else self.weights
        return float(weights[right].sum()), float(weights.sum())

    def totals(self, labels: Array | None = None) -> Totals:
        """The totals of every label, or of these."""
        weights, marks = self.weights, self._marks(labels)
        return Totals(*(m.sum(axis=0) if weights is None else weights @ m for m in marks))

    def sample_totals(self, labels: Array | None = None) -> Totals:
        """The totals of each sample, over every label or over these."""
        weights = 1 if self.weights is None else self.weights
        return Totals(*(marks.sum(axis=1) * weights for marks in self._marks(labels)))

    def _marks(self, labels: Array | None) -> tuple[Any, Any, Any]:
        true, pred = self.true != 0, self.pred != 0
        if labels is not None:
            if not np.isin(labels, self.labels).all():
                raise InputError(
                    f"`labels` holds {listing(labels.tolist())}, but the labels of multi-label "
                    f"input are its column numbers, 0 to {self.labels[-1]}."
                )
            true, pred = true[:, labels.astype(np.intp)], pred[:, labels.astype(np.intp)]
        return true * pred, pred, true


Counted: TypeAlias = SingleLabel | MultiLabel


def count(
    y_true: object, y_pred: object, sample_weight: object, names: tuple[str, str] = _NAMES
) -> Counted:
    """Check and count two vectors of labels, or two matrices that mark labels."""
    y_true, y_pred, sample_weight = load_together(y_true, y_pred, sample_weight)
    true, pred = as_target(names[0], y_true), as_target(names[1], y_pred)
    if true.shape != pred.shape:
        raise InputError(
            f"{names[0]} has shape {true.shape} and {names[1]} has shape {pred.shape}. "
            "Give the same samples, in the same form, in both."
        )
    weights = as_weights(sample_weight, true)
    if np.asarray(sample_weight).ndim > 1:
        raise InputError("sample_weight is a column; flatten it.")
    if true.ndim == 2:
        return _pair_marks(true, pred, weights)
    return _count_labels(true, pred, weights, names)


def count_single(
    y_true: object, y_pred: object, sample_weight: object, names: tuple[str, str] = _NAMES
) -> SingleLabel:
    """Count for a metric that has no multi-label form."""
    counted = count(y_true, y_pred, sample_weight, names)
    if isinstance(counted, MultiLabel):
        raise InputError(f"{names[0]} has several columns; this metric takes one label a sample.")
    return counted


def find_classes(true: Array) -> Array:
    """The distinct labels of the truth, checked and sorted."""
    return _count_labels(true, true, None, ("y_true", "y_true")).labels


def chosen_labels(labels: object) -> Array | None:
    """The `labels` argument as a vector."""
    if labels is None:
        return None
    array = np.asarray(labels)
    if array.ndim != 1:
        raise InputError(f"`labels` is {quoted(labels)}; give a flat list of classes.")
    # Numbers in an array of objects would otherwise pass for text.
    return np.array(array.tolist()) if array.dtype == object else array


def _pair_marks(true: Any, pred: Any, weights: Array | None) -> MultiLabel:
    """Pair two matrices of one shape."""
    check_weights(weights)
    if is_sparse(true) or is_sparse(pred):
        from scipy.sparse import csr_array

        true, pred = csr_array(true), csr_array(pred)
    return MultiLabel(true, pred, None if weights is None else weights.astype(np.float64))


def _positions(labels: Array, among: Array) -> Array:
    """Where each label stands among others, or -1."""
    if is_text(labels) != is_text(among):  # scikit-learn then compares them as text
        labels, among = labels.astype(str), among.astype(str)
    elif among.dtype.kind in "Mm":
        labels, among = np.split(np.concatenate([labels, among]), [labels.size])
    position = {label: i for i, label in enumerate(among.tolist())}
    return np.array([position.get(label, -1) for label in labels.tolist()], np.intp)


def _count_labels(
    true: Array, pred: Array, weights: Array | None, names: tuple[str, str]
) -> SingleLabel:
    """Count two vectors of labels."""
    if is_text(true) != is_text(pred):
        raise InputError(f"One of {' and '.join(names)} holds text and the other numbers.")
    if {true.dtype.kind, pred.dtype.kind} <= set("biufOUT"):
        with contextlib.suppress(InputError):
            return _count_with_kernels(true, pred, weights, names)
    for name, values in zip(names, (true, pred), strict=True):
        check_labels(name, values)
    check_weights(weights)
    return _count_by_sorting(true, pred, weights)


def _count_with_kernels(
    true: Array, pred: Array, weights: Array | None, names: tuple[str, str]
) -> SingleLabel:
    arrays = Arrays(true, {"y_pred": pred}, weights)
    cells = reduce(arrays, Count(Skipping()), Resources(thread_count(None)))
    pairs = cells.pooled()
    if not pairs.masses.any():
        check_weights(weights)
    dtype: Any = object
    if is_text(true):
        for name, side_labels in zip(names, cells.labels, strict=True):
            check_labels(name, np.array(side_labels, object))
    else:
        # A report names the classes in the truth's dtype, unless the prediction adds one.
        added = set(cells.labels[1]).difference(cells.labels[0])
        dtype = np.result_type(true, pred) if added else true.dtype
    labels = sorted({*cells.labels[0], *cells.labels[1]})
    exact = np.array(labels, object)
    rows, columns = (
        _positions(np.array(side_labels, object), exact) for side_labels in cells.labels
    )
    return SingleLabel(
        exact.astype(dtype), rows[pairs.true], columns[pairs.pred], pairs.masses, weights
    )


def _count_by_sorting(true: Array, pred: Array, weights: Array | None) -> SingleLabel:
    """Count what the kernels refuse: negative weights, very many classes, and dates."""
    labels, codes = np.unique(np.concatenate([true, pred]), return_inverse=True)
    cells = codes[: true.size] * labels.size + codes[true.size :]
    cells, places = np.unique(cells, return_inverse=True)
    masses = np.bincount(places, None if weights is None else weights.astype(np.float64))
    rows, columns = np.divmod(cells, labels.size)
    return SingleLabel(labels, rows, columns, masses, weights)
