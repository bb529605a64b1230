"""Pair the columns of the truth with those of the prediction, and say which label each is."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._errors import InputError, listing
from .._inputs.class_columns import (
    ClassColumns,
    Labels,
    are_positions,
    paired_positions,
    without_affixes,
)
from .._inputs.labels import declared_labels


class LabelColumns(NamedTuple):
    """One input by its name in messages, and its columns."""

    name: str
    columns: ClassColumns
    axis: str = ""
    """Where the labels were counted, if the caller could have meant another axis."""

    @property
    def names(self) -> Sequence[object]:
        """The names of the columns, unless they are only their positions."""
        return () if are_positions(self.columns.names) else self.columns.names


class PairedColumns(NamedTuple):
    """The labels, and where each stands in the truth and in the prediction."""

    labels: Labels
    true: list[int]
    pred: list[int]


def pair(
    true: LabelColumns, pred: LabelColumns, declared: Labels | None, *, are_listed: bool = False
) -> PairedColumns:
    """Columns pair by their names if both sides have them, and otherwise by position.

    `are_listed` says that the caller wrote the names out, and so chose their order.
    """
    size = true.columns.size
    if size != pred.columns.size or not size:
        raise InputError(
            f"{true.name} has {size:,} labels{true.axis} and {pred.name} has "
            f"{pred.columns.size:,}. Give a column for each label in both."
        )
    if declared is not None and len(declared) != size:
        raise InputError(
            f"`labels` has {len(declared):,} labels, but {true.name} has {size:,}{true.axis}."
        )
    partners = paired_positions((true.name, true.names), (pred.name, pred.names))
    if partners is None:
        _check_positions(true, pred, are_listed)
        partners = list(range(size))
    names = true.names or pred.names
    if declared is None:
        labels = declared_labels(names or range(size), true.name)
        return PairedColumns(labels, list(range(size)), partners)
    of_columns = ClassColumns(size, names).along_axis(declared)
    position = {label: i for i, label in enumerate(of_columns)}
    order = [position[label] for label in declared]
    return PairedColumns(declared, order, [partners[i] for i in order])


def _check_positions(true: LabelColumns, pred: LabelColumns, are_listed: bool) -> None:
    """Refuse to pair columns by position where their names say otherwise."""
    if not (true.names and pred.names):
        return
    ours, theirs = _spellings(true.names), _spellings(pred.names)
    strays = [i for i, spellings in enumerate(ours) if spellings.isdisjoint(theirs[i])]
    known = set().union(*theirs)
    our_words, their_words = _own_words(true.names), _own_words(pred.names)
    unmatched = (our_words[i] for i in strays if our_words[i].isdisjoint(their_words[i]))
    are_crossed = any(ours[i] & known for i in strays)
    are_crossed |= not set().union(*their_words).isdisjoint(set().union(*unmatched))
    if are_crossed or (0 < len(strays) < len(ours) and not are_listed):
        only_true, only_pred = (listing([side.names[i] for i in strays]) for side in (true, pred))
        advice = "Give both the same names, or give an array to pair them by position."
        if are_crossed:
            advice = "List both in the same order, or name them alike."
        raise InputError(
            f"{true.name} has {only_true} where {pred.name} has {only_pred}, though some names "
            f"agree. {advice}"
        )


def _own_words(names: Sequence[object]) -> list[set[str]]:
    """The words that each name has and no other, as "Edema" in "prob_Edema" or in "probEdema"."""
    spaced = (re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold() for name in names)
    words = [set(re.findall(r"[^\W_]+", name)) for name in spaced]
    uses = Counter(word for of_name in words for word in of_name if not word.isdigit())
    return [{word for word in of_name if uses[word] == 1} for of_name in words]


def _spellings(names: Sequence[object]) -> list[set[str]]:
    """Each name as it is, and without what all share, unless that leaves only a serial number."""
    whole = [str(name).strip().casefold() for name in names]
    *_, cores = without_affixes(whole)
    pairs = zip(whole, cores, strict=True)
    return [{name} if core.isdigit() else {name, core} for name, core in pairs]
