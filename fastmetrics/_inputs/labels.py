"""Class labels as plain Python values."""

import contextlib
import functools
import numbers
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np

from .._errors import InputError, listing, quoted

Label: TypeAlias = bool | int | str

LabelLike: TypeAlias = Label | float | bytes | np.generic
"""What a caller may give for a label."""

MAX_CLASSES = 25_000
"""The most classes that are found in the data, and the most whose whole matrix is made."""

MAX_DECLARED = 1_000_000


def as_label(value: Any, name: str) -> Label:
    """The label that a value stands for: `1.0` is `1`, and bytes are UTF-8 text."""
    if isinstance(value, np.generic | np.ndarray) or hasattr(value, "detach"):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)  # an enum's value rather than its name
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            raise InputError(
                f"{name} holds {quoted(value)}, which is not UTF-8. Decode it first."
            ) from None
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if not isinstance(value, numbers.Number) or isinstance(value, complex):
        raise InputError(
            f"{name} holds {quoted(value)}; class labels are booleans, whole numbers or text."
        )
    number: Any = value
    if not (np.isfinite(float(number)) and number == int(number)):
        raise InputError(
            f"{name} holds {number}, which is not a class label. If these are scores, "
            "use roc, or cut them at a threshold first."
        )
    return int(number)


def labels_among(values: Iterable[object]) -> frozenset[Label]:
    """The values that could be classes. NaN, say, can be ignored but is never one."""
    labels = set()
    for value in values:
        with contextlib.suppress(InputError):
            labels.add(as_label(value, "`ignore_true`"))
    return frozenset(labels)


def as_word(label: Label) -> str:
    """A label as text."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def as_values(given: object) -> tuple[Any, ...]:
    """None, one value or several, as a tuple of Python values."""
    if given is None:
        return ()
    if hasattr(given, "to_pylist"):
        given = given.to_pylist()
    elif hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return tuple(given)
    return (given,)


def declared_labels(given: object, name: str = "`labels`") -> tuple[Label, ...]:
    """A list of classes from the user, checked."""
    if isinstance(given, set | frozenset):
        given = sorted(given, key=sort_key)
    if isinstance(given, range):
        return _range_of_labels(given, name)
    values = as_values(given)
    check_declared_count(len(values), name)
    kinds = set(map(type, values))
    labels = values if kinds <= {bool, int, str} else tuple(as_label(v, name) for v in values)
    if len(positions_of(labels)) < len(labels):
        seen: set[Label] = set()
        twice = next(label for label in labels if label in seen or seen.add(label))  # type: ignore[func-returns-value]
        raise InputError(f"{name} lists {quoted(twice)} twice.")
    if kinds in ({int}, {str}):
        return labels
    check_one_kind((name, labels))
    return plain(labels)


# A loop gives the same classes at every step, and they may be many more than a step's samples.
@functools.lru_cache(4)
def _range_of_labels(given: range, name: str) -> tuple[Label, ...]:
    check_declared_count(len(given[: MAX_DECLARED + 1]), name)
    return tuple(given)


@functools.lru_cache(4)
def positions_of(labels: tuple[Label, ...]) -> dict[Label, int]:
    """Where each label stands. The result is shared, so it must not be changed."""
    return dict(zip(labels, range(len(labels)), strict=True))


def check_class_count(count: int, name: str) -> None:
    """Refuse too many classes that were not declared, which are likely no classes at all."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{name} has more than {MAX_CLASSES:,} classes, which is the limit unless `labels` "
            "declares them. If it holds scores, use roc; if identifiers, check the input."
        )


def check_declared_count(count: int, name: str) -> None:
    """Refuse more classes than a result may have."""
    if count > MAX_DECLARED:
        raise InputError(f"{name} has more than {MAX_DECLARED:,} classes, which is the limit.")


def check_one_kind(*sides: tuple[str, Collection[Label]]) -> None:
    """Refuse numbers against text, which could never agree."""
    examples: dict[bool, str] = {}
    for name, labels in sides:
        for is_text in (True, False):
            if of_kind := [label for label in labels if isinstance(label, str) is is_text]:
                examples.setdefault(is_text, f"({listing(of_kind, 3)}) in {name}")
    if len(examples) > 1:
        raise InputError(
            f"Labels mix text {examples[True]} with numbers {examples[False]}. "
            "Convert one kind to the other."
        )


def sort_key(value: object) -> tuple[object, ...]:
    """Order labels and group keys: numbers, then text and the like, then None."""
    if isinstance(value, tuple):
        return (1, "", tuple(map(sort_key, value)))
    if isinstance(value, numbers.Number):
        return (0, "", value)
    return (2, "", 0) if value is None else (1, type(value).__name__, value)


def plain(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Booleans stay booleans only when every label is one."""
    labels = tuple(labels)
    if len(set(map(type, labels))) < 2:
        return labels
    return tuple(int(label) if isinstance(label, bool) else label for label in labels)
