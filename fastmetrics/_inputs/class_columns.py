"""Match the columns of a score for each class to the classes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted
from .labels import Label, sort_key
from .text import parse_label

Labels: TypeAlias = tuple[Label, ...]

SAMPLED_ROWS = 1000
"""Rows that are enough to tell a column of ids from one of scores."""


class ClassColumns(NamedTuple):
    """What a source says about the classes that its scores belong to."""

    size: int
    names: Sequence[object] = ()
    """Empty where the scores have none."""
    or_positions: bool = False
    """Whether names that match no class leave the classes at 0, 1, 2 and so on."""

    def match(self, true: Iterable[Label], declared: Labels | None = None) -> list[Label]:
        """The class of each score: by its name, by the declared order, or by its position.

        Every class that is true or declared must get a score.
        """
        if self.size < 2:
            raise InputError("Give a score for each class, two or more; for one score, use roc.")
        if declared is not None and len(declared) != self.size:
            raise InputError(
                f"`labels` has {len(declared)} classes, but there are {self.size} scores."
            )
        true_labels = sorted(set(true), key=sort_key)
        wanted, names = list(declared or true_labels), _as_text(self.names)
        labels = _by_name(names, wanted) if names else None
        # Names such as p1, p2, p3 only seem to be those of the declared classes 0, 1, 2.
        differ = declared and labels and set(labels) != set(declared)
        if differ and set(names).isdisjoint(map(str, wanted)):
            labels = None
        if labels is None:
            labels = list(declared or (range(self.size) if self.or_positions or not names else ()))
        scored = set(labels)
        if unmatched := [label for label in [*true_labels, *wanted] if label not in scored]:
            named = f"are named {listing(names)}" if names else "have no names"
            raise InputError(
                f"No score is known to belong to class {listing(dict.fromkeys(unmatched))}: the "
                f"{self.size} scores {named}. Name each after its class, or give their classes, in "
                "the same order, in `labels`."
            )
        return labels

    def along_axis(self, classes: Labels) -> Labels:
        """The class of each score: in the order given, unless the names are just these classes."""
        named = _by_name(_as_text(self.names), list(classes)) if self.names else None
        if named and set(named) == set(classes):
            return tuple(named)
        if named and isinstance(classes[0], str):  # numbers may only count the columns, as bands do
            _refuse_crossed(("the scores", named), ("`labels`", classes))
        return classes

    def check_unambiguous(self) -> None:
        """Refuse names among which a class would stand elsewhere, given other true classes."""
        earlier: dict[str, int] = {}
        for cores in without_affixes(_as_text(self.names)):
            positions = {core.casefold(): i for i, core in enumerate(cores)}
            if any(earlier.setdefault(core, i) != i for core, i in positions.items()):
                raise InputError(
                    f"The names of the scores ({listing(self.names)}) can be read in two ways. "
                    "Give the class of each score in `labels`."
                )

    def check_one_kind(self, classes: Sequence[Label]) -> None:
        """Refuse columns that are named by words among columns that are named after numbers."""
        pairs = zip(self.names, classes, strict=False)
        words = [name for name, label in pairs if isinstance(label, str)]
        if 0 < len(words) < len(classes):
            raise InputError(
                f"The classes are numbers, but the scores also have the columns {listing(words)}. "
                "Give only the columns of the classes, or give the class of each in `labels`."
            )


def are_positions(names: Sequence[object]) -> bool:
    """Whether names are 0, 1, 2 and so on, as those of a pandas frame are by default."""
    return list(names) == list(range(len(names)))


def _as_text(names: Sequence[object]) -> list[str]:
    return [str(name).strip() for name in names]


def paired_positions(
    first: tuple[str, Sequence[object]], second: tuple[str, Sequence[object]]
) -> list[int] | None:
    """Where each column of one frame stands in a second. None if they pair by position.

    Each frame comes as its name in messages, and the names of its columns.
    """
    ours, theirs = _as_text(first[1]), _as_text(second[1])
    if len(ours) != len(theirs) or ours == theirs:
        return None
    *_, shortest = without_affixes(ours)
    for cores in ours, shortest:
        named = _by_name(theirs, list(cores))
        if named and set(named) == set(cores):
            return [named.index(core) for core in cores]
    if not (are_positions(first[1]) or are_positions(second[1])):
        _refuse_crossed((first[0], ours), (second[0], theirs))
    return None


def _refuse_crossed(
    first: tuple[str, Sequence[Label]], second: tuple[str, Sequence[Label]]
) -> None:
    shared = set(second[1])
    pairs = zip(first[1], second[1], strict=True)
    if crossed := [ours for ours, theirs in pairs if ours != theirs and ours in shared]:
        raise InputError(
            f"The names in {first[0]} ({listing(first[1])}) and in {second[0]} "
            f"({listing(second[1])}) differ, and {quoted(crossed[0])} stands in another place in "
            "each. Give both the same names, or give an array to pair them by position."
        )


def check_no_ids(columns: Mapping[object, Array], unseen: Sequence[object]) -> None:
    """Refuse a column that plainly holds no scores, among those named after no true class."""
    whole = [name for name in unseen if _are_whole(columns[name])]
    others = [values for name, values in columns.items() if name not in whole]
    if not (whole and others):
        return
    are_floats = all(values.dtype.kind == "f" for values in others)
    with np.errstate(invalid="ignore", over="ignore"):
        add_up_to_1 = (np.abs(np.sum(others, axis=0, dtype=np.float64) - 1) < 0.02).all()
    are_complete = add_up_to_1 and all((values >= 0).all() for values in others)
    for name in whole:
        values = columns[name]
        stands_out = are_complete or (are_floats and values.dtype.kind in "iu")
        if stands_out and (values > 1).any():
            raise InputError(
                f"The column {quoted(name)} holds whole numbers among scores that are not, and is "
                "named after no true class. Leave it out, or give every class in `labels`."
            )


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.floor(values)).all())


def _shared_length(names: list[str]) -> int:
    """How many characters all the names start with alike."""
    are_alike = (len(set(characters)) == 1 for characters in zip(*names, strict=False))
    return sum(itertools.takewhile(bool, are_alike))


def without_affixes(names: list[str]) -> Iterator[list[str]]:
    """The names without more and more of what they all start and end with. No number is cut."""
    prefix, suffix = _shared_length(names), _shared_length([name[::-1] for name in names])

    def splits_number(name: str, cut: int) -> bool:
        return 0 < cut < len(name) and name[cut - 1 : cut + 1].isdigit()

    starts = [i for i in range(prefix + 1) if not any(splits_number(n, i) for n in names)]
    ends = [i for i in range(suffix + 1) if not any(splits_number(n[::-1], i) for n in names)]
    for start in starts:
        for end in ends:
            yield [name[start : len(name) - end] for name in names]


def _by_name(names: list[str], classes: list[Label]) -> list[Label] | None:
    """Names as they are, or without what they all share, as in "p_cat" and "p_dog".

    Names that all spell numbers are those numbers, whichever classes a batch happens to hold.
    """
    folded = {str(label).casefold(): label for label in classes}
    exact = {str(label): label for label in classes}
    numeric = not any(isinstance(label, str) for label in classes)
    best: list[Label] = []
    best_rank = 0, False
    for cores in without_affixes(names):
        unseen = map(parse_label, cores) if numeric else _in_case_of(cores, folded)
        labels = [
            exact.get(core, folded.get(core.casefold(), label))
            for core, label in zip(cores, unseen, strict=True)
        ]
        rank = len(set(labels) & set(classes)), all(isinstance(label, int) for label in labels)
        if len(set(labels)) == len(labels) and rank > best_rank:
            best, best_rank = labels, rank
    return best or (None if classes else list(names))


def _in_case_of(names: list[str], classes: dict[str, Label]) -> list[str]:
    """Names in the letter case of the classes that they match, which are given by folded name."""
    matched = [(name, classes[name.casefold()]) for name in names if name.casefold() in classes]
    for recase in str, str.lower, str.upper, str.capitalize:
        if all(recase(name) == label for name, label in matched):
            return list(map(recase, names))
    return names
