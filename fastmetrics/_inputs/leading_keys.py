"""The keys of `by`: one for each sample, or one for each place on the truth's leading axes."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .arrays import known_shape
from .containers import is_instance, read, sliceable
from .group_codes import GroupCodes
from .lazy import computed, is_lazy
from .xarrays import check_coordinates


class Keys(NamedTuple):
    """A value for each sample."""

    of_samples: object
    meanings: Array | None = None
    """If the values are only numbers for the keys, the key of each. They ascend together."""


def keys_of(by: Any, y_true: Any) -> Keys:
    """Keys of the leading axes are numbered and spread over the others, without a copy."""
    own, whole = known_shape("by", by), known_shape("y_true", y_true)
    if own is None or whole is None or math.isnan(sum(own + whole)):
        return Keys(by)
    if [n for n in own if n != 1] == [n for n in whole if n != 1]:
        return Keys(by)
    ones = (1,) * (len(whole) - len(own))
    axes = max((axis + 1 for axis, length in enumerate(own) if length != 1), default=1)
    if not own or len(own) > len(whole) or own[:axes] != whole[:axes]:
        raise InputError(
            f"y_true has shape {whole} and `by` has shape {own}. Give a key for each sample, or "
            "for each place on the leading axes, such as one for each image."
        )
    if all(is_instance(data, "xarray", "DataArray") for data in (by, y_true)):
        if by.dims[:axes] != y_true.dims[:axes]:
            raise InputError(
                f"`by` runs along {by.dims}, but y_true starts with {y_true.dims[:axes]}."
            )
        first = y_true.isel(dict.fromkeys(y_true.dims[axes:], 0), drop=True)
        check_coordinates(
            {"y_true": first, "by": by.isel(dict.fromkeys(by.dims[axes:], 0), drop=True)}
        )
    coder = GroupCodes()
    codes = coder(read("by", sliceable("by", computed({"by": by})["by"]), "index {}".format))
    places = coder.places()
    present, inverse = np.unique(places(codes), return_inverse=True)
    numbers = inverse.astype(np.uint32).reshape([int(length) for length in own + ones])
    shape = tuple(map(int, whole))
    if not is_lazy(y_true):
        return Keys(np.broadcast_to(numbers, shape), places.keys(present))
    import dask.array as da

    chunks = getattr(y_true, "data", y_true).chunks
    spread = da.from_array(numbers, chunks[:axes] + (1,) * (len(shape) - axes), name=False)
    return Keys(da.broadcast_to(spread, shape, chunks), places.keys(present))
