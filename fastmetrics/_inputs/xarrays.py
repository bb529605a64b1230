"""What an xarray says about its values: where they lie, and which stand for none."""

import numbers
from typing import Any, TypeAlias

from .._errors import InputError, quoted
from .containers import is_instance
from .labels import as_values

Fills: TypeAlias = dict[str, tuple[object, ...]]
"""The values that stand for no value, for each input that declares any."""


def fill_values(inputs: dict[str, Any]) -> Fills:
    """The CF conventions' fill values, which stay in `attrs` unless xarray has applied them."""
    fills = {}
    for name, data in inputs.items():
        # The booleans of a comparison inherit attributes that do not describe them.
        if is_instance(data, "xarray", "DataArray") and data.dtype.kind in "iuf":
            declared = (as_values(data.attrs.get(key)) for key in ("_FillValue", "missing_value"))
            if found := [v for values in declared for v in values if isinstance(v, numbers.Real)]:
                fills[name] = tuple[object, ...](found)
    return fills


def check_coordinates(inputs: dict[str, Any]) -> None:
    """Refuse xarrays that pairing by position would misalign."""
    labelled = [(n, d) for n, d in inputs.items() if is_instance(d, "xarray", "DataArray")]
    for name, data in labelled[1:]:
        first_name, first = labelled[0]
        dims = [tuple(d for d in a.dims if a.sizes[d] != 1) for a in (first, data)]
        if dims[0] != dims[1]:
            raise InputError(
                f"{first_name} has dimensions {dims[0]} and {name} has {dims[1]}. "
                "Transpose or rename one to match the other."
            )
        for key in first.coords.keys() & data.coords.keys():
            ours, theirs = first[key].variable.squeeze(), data[key].variable.squeeze()
            if ours.ndim and not ours.equals(theirs):
                raise InputError(
                    f"{first_name} and {name} differ in their {quoted(key)} coordinates. "
                    "Align them first, with xarray.align or reindex_like."
                )
