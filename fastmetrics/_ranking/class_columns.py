"""Gather a score for each class, and match the columns to the classes."""

import os.path
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.legend import Legend
from .._errors import InputError, listing
from .._inputs.batch import Read, Skipping, Source
from .._inputs.coding import Numbering, label_numbers
from .._inputs.labels import Label, plain, sort_key
from .._inputs.text import parse_label
from .._threads import in_order
from .intake import Intake, Kept
from .multiclass import ClassScores, MulticlassRoc, joined


class NamesOrPositions(list[Any]):
    """The names of columns that are taken by position if the names say nothing."""


def gather(
    source: Source,
    columns: Sequence[Any] | int,
    declared: tuple[Label, ...] | None,
    skipping: Skipping,
    lower: bool,
    threads: int,
) -> tuple[MulticlassRoc, dict[Any, MulticlassRoc]]:
    """The pooled result and each group's. `columns` is their names, or else how many there are."""
    intake, numbering = Intake(skipping), Numbering()

    def take(read: Read) -> tuple[Array, Kept]:
        kept = intake(read())
        return label_numbers(kept.true, numbering), kept

    taken = list(in_order(take, source, threads))
    labels = match(columns, sorted(numbering.keys, key=sort_key), declared)
    legend = Legend(plain(declared or labels), len(labels))
    positions = np.array(legend.positions(numbering.keys), np.uint16)
    batches = [kept for _, kept in taken]
    weights = [kept.weights for kept in batches if kept.weights is not None]

    def column(label: Label) -> Array:
        return joined([kept.scores[labels.index(label)] for kept in batches] or [np.zeros(0)])

    data = ClassScores(
        positions.take(np.concatenate([np.zeros(0, np.uint16), *(truth for truth, _ in taken)])),
        list(in_order(column, legend.labels, threads if len(batches) > 1 else 1)),
        np.concatenate(weights, dtype=np.float64) if weights else None,
    )
    pooled = MulticlassRoc(legend, data, intake.pooled()[1], lower, threads)
    if not (numbers := [kept.groups for kept in batches if kept.groups is not None]):
        return pooled, {}
    by_group, start, groups = np.concatenate(numbers).argsort(), 0, {}
    for key, (_, skipped) in intake.by_group().items():
        own, start = by_group[start : start + skipped._counted], start + skipped._counted
        groups[key] = MulticlassRoc(legend, data.take(own), skipped, lower, threads)
    return pooled, groups


def match(
    columns: Sequence[Any] | int, found: list[Label], declared: tuple[Label, ...] | None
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
