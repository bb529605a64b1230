"""Read inputs as scikit-learn does.

Reading looks only at shapes and dtypes. The `check_` functions read every value, so for one
label a sample they run only once the kernels have refused something, to find out what.
"""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays.alignment import computed
from .._errors import InputError, quoted
from .._inputs.containers import is_instance, is_sparse
from .._inputs.dtypes import is_ml_dtype


def load_together(true: object, pred: object, weights: object) -> Iterable[object]:
    """Load the inputs in one go, so that the columns of one Dask frame stay paired."""
    return computed({"y_true": true, "y_pred": pred, "sample_weight": weights}).values()


def as_array(name: str, data: object) -> Array:
    """A vector, or a matrix of several columns. A single column becomes a vector."""
    try:
        array = np.asarray(_without_nullables(data))
    except ValueError as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} has shape {array.shape}; give one or more samples, a row each.")
    if is_ml_dtype(array.dtype):
        array = array.astype(np.float64)
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers; give real ones.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _without_nullables(data: Any) -> Any:
    """pandas' nullable or mixed numbers as floats, where NumPy would make objects of them."""
    if not is_instance(data, "pandas", "Series", "DataFrame"):
        return data
    dtypes = set(data.dtypes) if data.ndim == 2 else {data.dtype}
    plain = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if plain or any(dtype.kind not in "biuf" for dtype in dtypes):
        return data
    return data.to_numpy(np.float64, na_value=np.nan)


def as_vector(name: str, data: object) -> Array:
    """Read an input that has one value for each sample."""
    array = as_array(name, data)
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}; give one value for each sample.")
    return array


def as_target(name: str, data: Any) -> Any:
    """A vector of labels, or a checked matrix, dense or sparse, that marks each sample's labels."""
    if is_sparse(data):
        if data.ndim != 2 or data.shape[1] == 1:
            raise TypeError(f"{name} is sparse, which only a matrix of several labels may be.")
        if not data.shape[0]:
            raise InputError(f"{name} has no samples.")
        from scipy.sparse import csr_array

        matrix = csr_array(data, copy=True)  # SciPy tidies a matrix in place as it computes
        matrix.sum_duplicates()
        _check_marks(name, np.append(matrix.data, 0))
        return matrix
    array = as_array(name, data)
    first = array.flat[0]
    if isinstance(first, bytes):
        raise TypeError(f"{name} holds bytes; decode them to text.")
    if array.dtype == object and not isinstance(first, str):
        raise InputError(
            f"{name} holds Python objects such as {quoted(first)}; convert it to numbers or text."
        )
    if array.ndim == 2:
        _check_marks(name, array)
    return array


def _check_marks(name: str, values: Array) -> None:
    if values.dtype.kind in "biuf":
        ends = np.array([values.min(), values.max()])
        check_labels(name, ends)
        if ((values == ends[0]) | (values == ends[1])).all():
            return
    raise InputError(f"{name} has several columns, so it must mark labels with 0 and 1.")


def as_numbers(name: str, array: Array) -> Array:
    """An array as booleans, integers or floats. Text is refused."""
    if array.dtype == object:
        return array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has dtype {array.dtype}; give numbers.")
    return array


def as_weights(data: object, true: Any) -> Array | None:
    """Read `sample_weight` as a number for each sample, or None."""
    if data is None:
        return None
    weights = as_numbers("sample_weight", as_vector("sample_weight", data))
    check_length("sample_weight", weights, true)
    return weights


def is_text(labels: Array) -> bool:
    """Whether these labels are strings."""
    return labels.dtype.kind in "OUT"


def check_length(name: str, data: Sized, true: Any) -> None:
    """Refuse an input that does not pair with the truth."""
    if len(data) != true.shape[0]:
        raise InputError(f"{name} has {len(data):,} samples, but the truth has {true.shape[0]:,}.")


def check_finite(name: str, values: Array) -> None:
    """Refuse NaN and infinities."""
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        raise InputError(
            f"{name} holds {values[~finite][0]}; every value must be finite."
        ) from None


def check_labels(name: str, values: Array) -> None:
    """Refuse values that are not classes."""
    check_finite(name, values)
    if values.dtype.kind == "f" and (fractions := values[values != np.rint(values)]).size:
        raise InputError(
            f"{name} holds {fractions[0]}, which is not a class label. If these are scores, "
            "cut them at a threshold first."
        ) from None
    for value in values if values.dtype == object else ():
        if not isinstance(value, str):
            raise TypeError(f"{name} holds {quoted(value)} among text labels.") from None


def check_weights(weights: Array | None) -> None:
    """Refuse weights that are not finite, or are all 0."""
    if weights is not None:
        check_finite("sample_weight", weights)
        if not weights.any():
            raise InputError("sample_weight is 0 for every sample; some must count.") from None
