"""Pair the columns of the truth with those of the prediction, and say which label each is."""

from collections.abc import Sequence
from typing import NamedTuple

from .._errors import InputError, listing
from .._inputs.class_columns import ClassColumns, Labels, are_positions, paired_positions
from .._inputs.labels import declared_labels


class Side(NamedTuple):
    """One input by its name in messages, and its columns."""

    name: str
    columns: ClassColumns
    axis: str = ""
    """Where the labels were counted, if the caller could have meant another axis."""

    @property
    def names(self) -> Sequence[object]:
        """The names of the columns, unless they are only their positions."""
        return () if are_positions(self.columns.names) else self.columns.names


class Pairing(NamedTuple):
    """The labels, and where each stands in the truth and in the prediction."""

    labels: Labels
    true: list[int]
    pred: list[int]


def pair(true: Side, pred: Side, declared: Labels | None) -> Pairing:
    """Columns pair by their names if both sides have them, and otherwise by position."""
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
        _refuse_strays(true, pred)
        partners = list(range(size))
    names = true.names or pred.names
    if declared is None:
        labels = declared_labels(names or range(size), true.name)
        return Pairing(labels, list(range(size)), partners)
    of_columns = ClassColumns(size, names).along_axis(declared)
    position = {label: i for i, label in enumerate(of_columns)}
    order = [position[label] for label in declared]
    return Pairing(declared, order, [partners[i] for i in order])


def _refuse_strays(true: Side, pred: Side) -> None:
    """Where most names agree, one that does not is another label, and not another spelling."""
    ours, theirs = ([str(name).strip() for name in side.names] for side in (true, pred))
    if (shared := set(ours) & set(theirs)) and len(shared) < len(ours):
        only_true, only_pred = ([n for n in names if n not in shared] for names in (ours, theirs))
        raise InputError(
            f"Only {true.name} has the columns {listing(only_true)}, and only {pred.name} has "
            f"{listing(only_pred)}. Give both the same names, or give an array to pair them by "
            "position."
        )
