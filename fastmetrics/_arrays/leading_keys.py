"""The keys of groups or clusters: one for each sample, or for each place on the leading axes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs.containers import is_instance, read, sliceable, table_columns, with_index_of
from .._inputs.group_codes import GroupCodes, Places
from .._inputs.group_keys import key_parts, key_table, united
from .._inputs.source import SourceInfo
from .alignment import check_coordinates, check_rows, computed, is_lazy, known_shape

KEY_NAMES = "groups", "clusters", "strata"
"""How the name of an input that holds keys starts."""


class Keys(NamedTuple):
    """One column of keys: each sample's key, or a number that stands for it."""

    of_samples: Any
    places: Places | None = None
    """Says what the keys are, if the values are only their places."""

    def named(self, counted: Array) -> Array:
        """The keys that some of the values stand for."""
        return counted if self.places is None else self.places.keys(counted)


def _keys_of(name: str, by: Any, y_true: Any) -> Keys:
    """Keys of the leading axes are numbered, and spread over the others without a copy."""
    key_shape, whole = known_shape(name, by), known_shape("y_true", y_true)
    if key_shape is None or whole is None or math.isnan(sum(key_shape + whole)):
        return Keys(by)
    if [n for n in key_shape if n != 1] == [n for n in whole if n != 1]:
        if not _is_text(name, by):
            return Keys(by)
        numbers, places = _numbered(name, by, key_shape)
        return Keys(with_index_of(by, numbers), places)
    check_rows({"y_true": y_true, name: by} if is_instance(by, "pandas", "Series") else {})
    ones = (1,) * (len(whole) - len(key_shape))
    axes = max((axis + 1 for axis, length in enumerate(key_shape) if length != 1), default=1)
    if not key_shape or len(key_shape) > len(whole) or key_shape[:axes] != whole[:axes]:
        raise InputError(
            f"y_true has shape {whole} and `{name}` has shape {key_shape}. Give a key for each "
            "sample, or for each place on the leading axes, such as one for each image."
        )
    if all(is_instance(data, "xarray", "DataArray") for data in (by, y_true)):
        if by.dims[:axes] != y_true.dims[:axes]:
            raise InputError(
                f"`{name}` runs along {by.dims}, but y_true starts with {y_true.dims[:axes]}."
            )
        first = y_true.isel(dict.fromkeys(y_true.dims[axes:], 0), drop=True)
        check_coordinates(
            {"y_true": first, name: by.isel(dict.fromkeys(by.dims[axes:], 0), drop=True)}
        )
    numbers, places = _numbered(name, computed({name: by})[name], key_shape + ones)
    shape = tuple(map(int, whole))
    if not is_lazy(y_true):
        return Keys(np.broadcast_to(numbers, shape), places)
    import dask.array as da

    chunks = getattr(y_true, "data", y_true).chunks
    spread = da.from_array(numbers, chunks[:axes] + (1,) * (len(shape) - axes), name=False)
    return Keys(da.broadcast_to(spread, shape, chunks), places)


def _is_text(name: str, by: Any) -> bool:
    """Text is numbered all at once: in chunks, each would make a Python object of every key."""
    if is_lazy(by) or is_instance(by, "xarray", "DataArray"):
        return False
    first = sliceable(name, by[:1] if isinstance(by, list) else by)[:1]
    return read(name, first).categories is not None


def _numbered(name: str, by: Any, shape: tuple[float, ...]) -> Keys:
    column, lengths = read(name, sliceable(name, by)), [int(length) for length in shape]
    texts = column.categories
    if (
        texts is not None
        and set(map(type, texts)) == {str}
        and column.skipping_missing().wanted() is None
    ):
        numbers = column.values
        if not (texts[1:] > texts[:-1]).all():
            texts, (positions,) = united([texts])
            numbers = positions.astype(np.uint32).take(numbers)
        return Keys(numbers.reshape(lengths), Places(None, texts.take))
    codes = (coder := GroupCodes())(column)
    places = coder.places()
    return Keys(places(codes).reshape(lengths), places)


def _group_columns(by: Any, y_true: Any) -> dict[str, Any]:
    """The columns of a dict or a frame by name. Any other keys are one column, called "group"."""
    columns = table_columns(by)
    if isinstance(by, dict) and not by:
        raise InputError("`by` has no columns.")
    if columns is None:
        return {"group": by}
    # A frame of the truth's own shape holds a key for each sample.
    if not isinstance(by, dict) and (len(columns) < 2 or by.shape == known_shape("y_true", y_true)):
        return {"group": by}
    return {str(name): column for name, column in columns.items()}


class Keying(NamedTuple):
    """Every column of keys that a caller gave: as `by`, as `clusters` and as `strata`."""

    by: Mapping[str, Keys] = {}
    clusters: Keys | None = None
    strata: Keys | None = None

    @classmethod
    def of(cls, y_true: Any, by: object, clusters: object) -> "Keying | None":
        """The keys in `by` and `clusters`, or None if both are None."""
        if by is None and clusters is None:
            return None
        columns = {} if by is None else _group_columns(by, y_true)
        if table_columns(clusters) and len(_group_columns(clusters, y_true)) > 1:
            raise InputError(
                "`clusters` takes one column of keys. Combine several into one, as pandas does "
                'with frame.groupby(["site", "record"]).ngroup().'
            )
        return cls(
            {name: _keys_of("by", keys, y_true) for name, keys in columns.items()},
            None if clusters is None else _keys_of("clusters", clusters, y_true),
        )

    @property
    def _columns(self) -> dict[str, Keys]:
        """Every column of keys in order, under the name that messages give it."""
        is_one = len(self.by) == 1
        groups = {"groups" if is_one else f"groups[{n!r}]": keys for n, keys in self.by.items()}
        columns = {**groups, "clusters": self.clusters, "strata": self.strata}
        return {name: keys for name, keys in columns.items() if keys}

    @property
    def inputs(self) -> dict[str, object]:
        """The values for each sample, under the names that messages give them."""
        return {name: keys.of_samples for name, keys in self._columns.items()}

    def about(self, *, are_pixels: bool) -> SourceInfo:
        """What arrays with these keys say of themselves."""
        return SourceInfo(
            group_columns=tuple(self.by),
            clustered=self.clusters is not None,
            typed_keys=True,
            keys_of=self.named,
            are_pixels=are_pixels,
        )

    def named(self, counted: Array) -> Array:
        """The keys that the counted ones stand for."""
        given = list(self._columns.values())
        if len(given) == 1:
            return given[0].named(counted)
        return key_table([keys.named(key_parts(counted, [i])) for i, keys in enumerate(given)])
