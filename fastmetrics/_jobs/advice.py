"""Warnings about results that are exact, but probably not what was meant."""

import re
from collections.abc import Iterable
from typing import Any

from .._confusion.result import Confusion
from .._errors import listing, warn
from .._inputs.text import fold

_UNSHARED = 0.2


def on_similar(values: Iterable[Any], what: str) -> None:
    """Name the labels that differ only by case, spacing or punctuation."""
    alike: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str) and (letters := re.sub(r"[\W_]+", "", fold(value))):
            alike.setdefault(letters, []).append(value)
    if sets := [listing(spellings) for spellings in alike.values() if len(spellings) > 1]:
        more = "; ..." if len(sets) > 8 else ""
        warn(
            f"These {what} differ only by case or punctuation, and stay apart: "
            f"{'; '.join(sets[:8])}{more}."
        )


def on_legends(matrix: Confusion, *, can_remap: bool) -> None:
    """Warn if much of each side lies in classes that the other side never has."""
    counts = matrix._counts
    true, pred = counts.tp + counts.fn, counts.tp + counts.fp
    if min(true[pred == 0].sum(), pred[true == 0].sum()) <= _UNSHARED * true.sum():
        return
    only_true = [
        label for label, t, p in zip(matrix.labels, true, pred, strict=True) if t and not p
    ]
    only_pred = [
        label for label, t, p in zip(matrix.labels, true, pred, strict=True) if p and not t
    ]
    warn(
        f"The two legends barely overlap: only the truth has {listing(only_true)}, and only the "
        f"prediction has {listing(only_pred)}."
        + (" If the codes differ, use `remap_true` or `remap_pred`." if can_remap else "")
    )
