"""Match the columns of a score for each class to the classes."""

import os.path
from collections.abc import Sequence

from .._errors import InputError, listing
from .labels import Label
from .text import parse_label


class NamesOrPositions(list[object]):
    """The names of columns that are taken by position if the names say nothing."""


def match(
    columns: Sequence[object] | int, found: list[Label], declared: tuple[Label, ...] | None
) -> list[Label]:
    """The class of each column: by its name, by the declared order, or by its number."""
    count = columns if isinstance(columns, int) else len(columns)
    if count < 2:
        raise InputError("Give a score for each class, two or more; for one score, use roc.")
    if declared is not None and len(declared) != count:
        raise InputError(f"`labels` has {len(declared)} classes, but there are {count} scores.")
    wanted = list(declared or found)
    names = [] if isinstance(columns, int) else [str(name).strip() for name in columns]
    labels = _by_name(names, wanted) if names else None
    # Names such as p1, p2, p3 only seem to be those of the declared classes 0, 1, 2.
    if (
        declared
        and labels
        and set(labels) != set(declared)
        and not {*map(str, declared)} & {*names}
    ):
        labels = None
    if labels is None:
        positional = not names or isinstance(columns, NamesOrPositions)
        labels = list(declared or (range(count) if positional else ()))
    if unmatched := [label for label in [*found, *wanted] if label not in labels]:
        named = f"are named {listing(names)}" if names else "have no names"
        raise InputError(
            f"No score is known to belong to class {listing(dict.fromkeys(unmatched))}: the "
            f"{count} scores {named}. Name each after its class, or give their classes, in the "
            "same order, in `labels`."
        )
    return labels


def along_axis(names: Sequence[object], classes: tuple[Label, ...]) -> Sequence[Label]:
    """The class of each score: in the order given, unless its name is one of just these classes."""
    named = _by_name([str(name).strip() for name in names], list(classes)) if names else None
    return named if named and set(named) == set(classes) else classes


def _by_name(names: list[str], classes: list[Label]) -> list[Label] | None:
    """Names as they are, or without what they all share, as in "p_cat" and "p_dog"."""
    prefix = os.path.commonprefix(names)  # noqa: RUF071
    suffix = os.path.commonprefix([name[::-1] for name in names])  # noqa: RUF071
    folded = {str(label).casefold(): label for label in classes}
    exact = {str(label): label for label in classes}
    numeric = not any(isinstance(label, str) for label in classes)
    best: list[Label] = []
    for start in range(len(prefix) + 1):
        for end in range(len(suffix) + 1):
            cores = [name[start : len(name) - end] for name in names]
            labels = [
                exact.get(core, folded.get(core.casefold(), parse_label(core) if numeric else core))
                for core in cores
            ]
            distinct = len(set(labels)) == len(labels)
            if distinct and len(set(labels) & set(classes)) > len(set(best) & set(classes)):
                best = labels
    return best or (None if classes else list(names))
