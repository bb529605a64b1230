"""A code for each sample's group, without a Python object for each integer key."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import coding
from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .coding import Numbering, combined, group_numbers
from .column import Column, as_bits
from .containers import objects, read
from .group_keys import columns_of, key_table, mixes_times, respelled, united

MAX_GROUPS = 100_000_000
_MAX_SMALL = 1 << 24

# The lowest two bits of a code say what the others are: the key itself, or its number in a list.
_SMALL, _OTHER, _SIGNED, _UNSIGNED = range(4)


class Places(NamedTuple):
    """Maps each code to its place: a number that ascends as the keys do, perhaps with gaps."""

    of_code: Array | None
    """None where a code's place is the code without its lowest two bits."""
    keys_at: Callable[[Array], Array]

    def __call__(self, codes: Array, out: Array | None = None) -> Array:
        if self.of_code is None:
            return np.right_shift(codes, 2, out)
        # A pair that stands for no sample may hold a code that was never given.
        return self.of_code.take(codes, out=out, mode="clip")

    def keys(self, places: Array) -> Array:
        """The keys of groups at some places."""
        check_group_count(places.size, "The input")
        return self.keys_at(places)


class GroupCodes:
    """Gives each key a code of 32 bits as it is met. Shared by the threads.

    A key gets several codes if it comes in columns of different types. `places` unites them.
    """

    def __init__(self, max_small: int = _MAX_SMALL) -> None:
        """An integer below `max_small` may be its own code. Any other key is numbered."""
        self._max_small = max_small
        self._lock, self._small, self._others = threading.Lock(), 0, Numbering()
        self._integers = {_SIGNED: _Integers(np.int64), _UNSIGNED: _Integers(np.uint64)}
        self._pairs: _PairCodes | None = None

    def __call__(self, column: Column) -> Array:
        """The code of each sample's key. Samples without one are in the group None."""
        if column.key_parts:
            with self._lock:
                self._pairs = self._pairs or _PairCodes(len(column.key_parts), self._max_small)
            return self._pairs(column)
        if column.categories is not None or column.values.dtype.kind not in "iu":
            codes = group_numbers(column, self._others) << 2 | _OTHER
        elif (keyed := column.skipping_missing().wanted()) is None or keyed.all():
            codes = self._of_integers(column.values)
        else:
            none = np.uint32(self._others([None])[0] << 2 | _OTHER)
            codes = np.where(keyed, self._of_integers(column.values * keyed), none)
        counts = (table.count for table in self._integers.values())
        check_group_count(max(len(self._others.keys), *counts), column.name)
        return codes

    def of_keys(self, keys: Array) -> Array:
        """The code of each key of groups that were counted elsewhere."""
        return self(combined([read("groups", column) for column in columns_of(keys)]))

    def _of_integers(self, values: Array) -> Array:
        codes = np.empty(values.size, np.uint32)
        # A negative one's bits are a large number, past the limit.
        limit = min(self._max_small, 32 * values.size + 2**12, np.iinfo(values.dtype).max + 1)
        small = coding.code_small(as_bits(values), limit, codes)
        with self._lock:
            if small:
                self._small = max(self._small, small)
                return codes
            family = _UNSIGNED if values.dtype == np.uint64 else _SIGNED
            self._integers[family].number(values, codes)
        return codes << 2 | family

    def places(self) -> Places:
        """The order of all keys so far."""
        if self._pairs:
            return self._pairs.places()
        with self._lock:
            others = self._others.keys
            if mixes_times(others, set(map(type, others))):
                others = respelled(others)
            small, families = self._small, [objects(others)[: len(others)]]
            families += [table.distinct[: table.count] for table in self._integers.values()]
        if not any(keys.size for keys in families):
            return Places(None, lambda places: places.astype(np.int64, copy=False))
        families.insert(_SMALL, np.arange(small))
        ascending, positions = united(families)
        if ascending.dtype.names:  # tuples within one column must come back as one column
            ascending = objects(ascending.tolist())
        of_code = np.zeros((max(keys.size for keys in families), 4), np.uint32)
        for family, places in enumerate(positions):
            of_code[: places.size, family] = places
        return Places(of_code.ravel(), ascending.take)


class _PairCodes:
    """Codes for keys of several columns. A pair is the code of the last, and that of the others.

    A pair is packed into one integer, which is then coded as any key is. Small integers are packed
    tightly, in the bits that the first batch needs, so that they often need no hash table. Any
    other pair is packed as two whole codes under a sign bit.
    """

    _SIGN = np.int64(-(1 << 63))

    def __init__(self, width: int, max_small: int) -> None:
        self._width, self._lock = width, threading.Lock()
        self._leading, self._last, self._packed = GroupCodes(), GroupCodes(), GroupCodes(max_small)
        self._last_bits = 0

    def __call__(self, column: Column) -> Array:
        leading = self._leading(combined(list(column.key_parts[:-1])))
        last = self._last(column.key_parts[-1])
        leading_mask, last_mask = (int(np.bitwise_or.reduce(codes)) for codes in (leading, last))
        bits = max((last_mask >> 2).bit_length(), 1)
        with self._lock:
            self._last_bits = self._last_bits or bits
        if (leading_mask | last_mask) & 3 == _SMALL and bits <= self._last_bits:
            is_short = leading_mask.bit_length() + self._last_bits < 32
            packed: Array = leading.astype(np.int32 if is_short else np.int64)
            packed = packed >> 2 << self._last_bits
            packed |= (last >> 2).view(np.int32)
        else:
            packed = leading.astype(np.int64) << 32 | last | self._SIGN
        return self._packed(Column(column.name, packed))

    def places(self) -> Places:
        """The order of all keys so far."""
        # In this order, since other threads may be adding pairs, which they do last.
        packed, leading, last = self._packed.places(), self._leading.places(), self._last.places()

        def places_of_parts(places: Array) -> tuple[Array, Array]:
            pairs, bits = packed.keys_at(places), self._last_bits
            leading_codes = np.where(pairs < 0, (pairs ^ self._SIGN) >> 32, pairs >> bits << 2)
            last_codes = np.where(pairs < 0, pairs & 0xFFFFFFFF, (pairs & (1 << bits) - 1) << 2)
            return leading(leading_codes), last(last_codes)

        def keys_of_parts(leading_places: Array, last_places: Array) -> Array:
            keys = leading.keys_at(leading_places)
            columns = columns_of(keys) if self._width > 2 else [keys]
            return key_table([*columns, last.keys_at(last_places)])

        if packed.of_code is None:  # tight pairs ascend as their keys do
            return Places(None, lambda places: keys_of_parts(*places_of_parts(places)))
        leading_places, last_places = places_of_parts(np.arange(packed.of_code.max() + 1))
        pairs = leading_places.astype(np.int64) << 32 | last_places
        ascending, positions = np.unique(pairs, return_inverse=True)
        return Places(
            positions.astype(np.uint32).take(packed.of_code),
            lambda places: keys_of_parts(*np.divmod(ascending[places], 1 << 32)),
        )


class _Integers:
    """A hash table that lasts from batch to batch."""

    def __init__(self, dtype: type[np.integer]) -> None:
        self.distinct: Array = np.empty(0, dtype)
        self._slots, self.count = np.zeros(1, np.uint32), 0

    def number(self, values: Array, numbers: Array) -> None:
        """Write the number of each value. A new value gets the next number."""
        bits, is_first = as_bits(values.astype(self.distinct.dtype, copy=False)), not self.count
        while (count := self._insert(bits, numbers)) < 0:
            self._refill(self.distinct, max(4 * self.distinct.size, 1 << 10))
        self.count = count
        # A batch whose keys repeat holds most keys. Cells need no second sort if those ascend.
        if is_first and 0 < 4 * count <= values.size:
            order = self.distinct[:count].argsort()
            coding.renumber(numbers, order.argsort().astype(np.uint32))
            self._refill(self.distinct[order], self.distinct.size)

    def _insert(self, bits: Array, numbers: Array) -> int:
        return coding.number(bits, self.count, self._slots, as_bits(self.distinct), numbers)

    def _refill(self, keys: Array, capacity: int) -> None:
        self.distinct, self.count = np.empty(capacity, keys.dtype), 0
        self._slots = np.zeros(2 * capacity, np.uint32)
        self.count = self._insert(as_bits(keys), np.empty(keys.size, np.uint32))


def check_group_count(count: int, name: str) -> None:
    """Refuse more groups than a result may have."""
    if count > MAX_GROUPS:
        raise InputError(f"{name} has more than {MAX_GROUPS:,} groups, which is the limit.")
