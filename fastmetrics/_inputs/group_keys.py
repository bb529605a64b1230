"""The keys of a job's groups, which a text file spells and a typed file does not."""

import re
from collections.abc import Hashable, Iterable
from decimal import Decimal

from .labels import sort_key

_NUMBER = re.compile(r"[-+]?\d{1,40}(\.\d{1,40})?", re.ASCII)


def in_key_order(keys: Iterable[Hashable]) -> list[Hashable]:
    """Keys sorted as labels are, except that text which spells a number sorts as that number."""
    return sorted(keys, key=_place)


def _place(key: Hashable) -> tuple[object, ...]:
    if isinstance(key, tuple):
        return 1, "", tuple(map(_place, key))
    if isinstance(key, str) and _NUMBER.fullmatch(key):
        return *sort_key(Decimal(key)), key
    return sort_key(key)


def spelled_alike(keys: list[Hashable]) -> list[Hashable]:
    """The same keys, as text in each column that holds any text, so that 7 meets "7"."""
    if keys and all(isinstance(key, tuple) for key in keys):
        columns = zip(*(key for key in keys if isinstance(key, tuple)), strict=True)
        return list(zip(*(spelled_alike(list(column)) for column in columns), strict=True))
    if not any(isinstance(key, str) for key in keys):
        return keys
    return [None if key is None else str(key) for key in keys]
