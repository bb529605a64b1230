"""Count matrices that mark each sample's labels. Dense and sparse ones take the same operators."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing
from ._inputs import check_weights, is_sparse
from ._single_label import Totals


class MultiLabel(NamedTuple):
    """Two matrices of samples by labels, in which anything but 0 is a mark."""

    true: Any
    pred: Any
    weights: Array | None

    @property
    def labels(self) -> Array:
        """A label is the number of its column."""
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


def count(true: Any, pred: Any, weights: Array | None) -> MultiLabel:
    """Pair two matrices of one shape."""
    check_weights(weights)
    if is_sparse(true) or is_sparse(pred):
        from scipy.sparse import csr_array

        true, pred = csr_array(true), csr_array(pred)
    return MultiLabel(true, pred, None if weights is None else weights.astype(np.float64))
