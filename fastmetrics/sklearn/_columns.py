"""Match the classes of the truth to the columns of scores."""

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing
from ._inputs import as_vector
from ._rows import in_slices


def declared(labels: object, present: Array) -> Array:
    """The `labels` argument, which must be sorted and cover the classes that are present."""
    vector = as_vector("`labels`", labels)
    listed = vector.tolist()
    if listed != sorted(known := set(listed)):
        raise InputError(f"`labels` is {listing(listed)}; list each class once, in sorted order.")
    if outside := [label for label in present.tolist() if label not in known]:
        raise InputError(f"y_true holds {listing(outside)}, which `labels` does not list.")
    return vector


def check_columns(name: str, scores: Array, labels: Array) -> None:
    """Refuse scores that are not for these classes. A single score stands for two."""
    if (columns := 2 if scores.ndim == 1 else scores.shape[1]) != labels.size:
        raise InputError(
            f"{name} is for {columns} classes, but there are {labels.size} "
            f"({listing(labels.tolist())}); give a column for each."
        )


def numbered(true: Array, present: Array, labels: Array) -> Array:
    """The truth as the number of each sample's column."""
    if true.dtype.kind in "iu" and labels.tolist() == list(range(labels.size)):
        return true
    column = {label: i for i, label in enumerate(labels.tolist())}
    columns = np.array([column[c] for c in present.tolist()], np.min_scalar_type(labels.size))
    present = present.astype(true.dtype)

    def numbers(rows: slice) -> Array:
        # Of two classes, a comparison tells which without the branches of a search.
        places = true[rows] == present[1] if present.size == 2 else present.searchsorted(true[rows])
        found: Array = columns.take(places)
        return found

    return np.concatenate(list(in_slices(numbers, true)))


def own_cells(columns: Array) -> tuple[Array, Array]:
    """The index of each row's score for its true class."""
    return np.arange(columns.size), columns
