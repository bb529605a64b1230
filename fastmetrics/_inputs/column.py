"""One chunk of one input."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .dtypes import in_dtype, unpacked
from .labels import Label, as_label

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Column(NamedTuple):
    """Values in native byte order, and which of them stand for no value."""

    name: str
    values: Array
    """Numbers, or positions in `categories`. Flat, but for a block: see `class_scores.py`."""
    categories: Array | None = None
    keep: Array | None = None
    """False where an entry is masked or ignored."""
    nulls: Array | None = None
    """True where an entry is missing. NaN among `values` is missing too."""
    nodata: Any = None
    """One of `values` that is ignored. Kernels test it as they go, which saves making a mask."""
    remap: Mapping[Label, Label] | None = None
    place: Callable[[int], str] | None = None
    """Describes where an entry is, for messages."""
    is_scaled: bool = False
    """Whether a file's scale was applied. Ignored values are stored ones, so were marked first."""
    key_parts: tuple["Column", ...] = ()
    """The columns of a key that has several. Its `values` then only tell its length."""
    ids: Any = None
    """The Arrow array of a column that joins tables. Its `values` then only tell its length."""
    logits: Array | None = None
    """Of a map's predicted classes, if they are wanted: the row of logits that each came from."""

    def part(self, index: slice | Array) -> "Column":
        """Some of the entries."""
        place = self.place
        return self._replace(
            values=self.values[index],
            keep=None if self.keep is None else self.keep[index],
            nulls=None if self.nulls is None else self.nulls[index],
            logits=None if self.logits is None else self.logits[index],
            place=place and (lambda i: place(int(np.arange(self.values.size)[index][i]))),
            key_parts=self.key_parts and tuple(part.part(index) for part in self.key_parts),
        )

    def at(self, i: int) -> str:
        """Where entry `i` is, as the end of a sentence."""
        return f" at {self.place(i)}" if self.place else ""

    def ignoring(self, ignored: tuple[object, ...], argument: str) -> "Column":
        """This column with some values, compared in its own dtype, standing for no value."""
        if not ignored or self.is_scaled:
            return self
        column = self
        if any(value is None or value != value for value in ignored):
            column = column.skipping_missing()
        wanted = [value for value in ignored if value is not None and value == value]
        stored = column._stored(wanted, argument)
        if len(stored) < len(wanted) and argument.startswith("ignore_"):
            column._refuse_wrapped(wanted, argument)
        if len(stored) == 1 and column.nodata is None:
            return column._replace(nodata=stored[0])
        if stored:
            # Given a few values, this kind only compares, which is far faster than a table.
            keep = np.isin(column.values, stored, invert=True, kind="sort")
            return column._replace(keep=both(column.keep, keep))
        return column

    def _stored(self, wanted: list[Any], argument: str) -> list[Any]:
        """How the wanted values appear in `values`. Those that cannot appear are left out."""
        known = [0] if self.categories is None else self.categories.tolist()
        kinds = {isinstance(value, str | bytes) for value in known if value is not None}
        for value in wanted:
            is_text = isinstance(value, str | bytes)
            if not (is_text or isinstance(value, numbers.Number | np.bool_)) or kinds == {
                not is_text
            }:
                raise InputError(
                    f"`{argument}` is {quoted(value)}, but {self.name} holds "
                    f"{'text' if True in kinds else 'numbers'}."
                )
        if self.categories is not None:
            wanted = wanted + [value.encode() for value in wanted if isinstance(value, str)]
            return [self.values.dtype.type(i) for i, value in enumerate(known) if value in wanted]
        cast = (in_dtype(value, self.values.dtype) for value in wanted)
        return [value for value in cast if value is not None]

    def _refuse_wrapped(self, ignored: list[Any], argument: str) -> None:
        """Refuse what an ignored value becomes when it is cast to integers that cannot hold it."""
        if self.categories is not None or self.values.dtype.kind not in "iu":
            return
        limits = np.iinfo(self.values.dtype)
        for value in ignored:
            if not (math.isfinite(value) and value == int(value)):
                continue
            wrapped = (int(value) - limits.min) % 2**limits.bits + limits.min
            # 0 is nearly always a class, and the least value of every wider type wraps to it.
            if wrapped == 0 or wrapped in ignored:
                continue
            wanted = self.wanted()
            if np.any(self.values == wrapped, where=True if wanted is None else wanted):
                raise InputError(
                    f"`{argument}` is {value}, which {self.name} cannot hold as {limits.dtype}. "
                    f"It holds {wrapped}, which a cast makes of {value}. Ignore {wrapped} instead "
                    f"or, if {wrapped} is meant, do not ignore {value}."
                )

    def scaled(self, scale: float, offset: float) -> "Column":
        """This column with the values that its stored ones stand for."""
        values = unpacked(self.values, scale, offset)
        return self._replace(values=values, keep=self.wanted(), nodata=None, is_scaled=True)

    def with_blanks_missing(self) -> "Column":
        """This column with empty text missing, as an empty cell of a file is."""
        if self.categories is None:
            return self
        is_blank = np.array([value in ("", b"") for value in self.categories.tolist()], bool)
        return self.with_nulls(is_blank[self.values]) if is_blank.any() else self

    def with_nulls(self, nulls: Array) -> "Column":
        """This column with more entries missing."""
        if not nulls.any():
            return self
        return self._replace(nulls=nulls if self.nulls is None else nulls | self.nulls)

    def skipping_missing(self) -> "Column":
        """This column with its missing entries masked."""
        if (missing := self.missing()) is None:
            return self
        return self._replace(keep=both(self.keep, ~missing), nulls=None)

    def missing(self) -> Array | None:
        """True where an entry is null or NaN, or None if none is."""
        values = self.values
        if values.dtype.kind == "f" and values.size and math.isnan(np.minimum.reduce(values, None)):
            return np.isnan(values) if self.nulls is None else np.isnan(values) | self.nulls
        return self.nulls

    def wanted(self) -> Array | None:
        """False where an entry is masked or ignored, or None if none is."""
        return self.keep if self.nodata is None else both(self.keep, self.values != self.nodata)

    def non_zero(self) -> Array:
        """True where an entry has a value, and that is not 0."""
        mask: Array = self.values != 0
        wanted = self.skipping_missing().wanted()
        return mask if wanted is None else mask & wanted

    def labels(self, stored: Array) -> list[Label]:
        """The class labels that some of `values` stand for."""
        values = stored if self.categories is None else self.categories[stored]
        labels: list[Label] = values.tolist()
        if values.dtype.kind not in "biu":
            labels = [as_label(value, self.name) for value in labels]
        return [self.remap.get(label, label) for label in labels] if self.remap else labels

    def numbers(self) -> "Column":
        """This column with its values as numbers that a kernel can read, exactly as given."""
        if self.categories is None:
            return self
        given = [0 if value is None else value for value in self.categories.tolist()] or [0]
        for value in given:
            if not isinstance(value, numbers.Number | np.bool_) or isinstance(value, complex):
                text = " but text. Convert it" if isinstance(value, str | bytes) else ""
                raise InputError(f"{self.name} holds {quoted(value)}, which is not a number{text}.")
        exact = np.array(given)
        if exact.dtype == object:
            exact = exact.astype(np.float64)
        if len(set(exact.tolist())) < len(set(given)):
            raise InputError(f"{self.name} holds numbers that no 64-bit type can tell apart.")
        return self._replace(values=exact[self.values], categories=None)


def both(a: Array | None, b: Array | None) -> Array | None:
    """True where two masks are, with None as a mask that is true everywhere."""
    if a is None or b is None:
        return b if a is None else a
    return np.logical_and(a, b)


def as_bits(values: Array) -> Array:
    """An array viewed as unsigned integers, so that one kernel serves every dtype of a width."""
    return values.view(_UNSIGNED[values.itemsize])
