"""Warn of results that are exact but probably not meant, and refuse misspelled labels and keys."""

import itertools
import re
from collections.abc import Collection, Iterable
from typing import Any

from .._confusion.result import Confusion, margins_of
from .._errors import InputError, listing, quoted, warn
from .._inputs.group_keys import columns_of
from .._inputs.labels import Label
from .._inputs.slicings import by_slicing
from .._inputs.text import SHEET_ERROR, alike_texts, fold, parse_label
from .._render.view import input_name
from .._results.grouped import Grouped
from .._results.report import Report
from .options import Options, listed

_UNSHARED = 0.2


def on_similar(values: Iterable[object], what: str) -> None:
    """Name the labels that differ only by case, spacing or punctuation."""
    if sets := list(map(listing, alike_texts(values, _letters))):
        more = "; ..." if len(sets) > 8 else ""
        warn(
            f"These {what} differ only by case or punctuation, and stay apart: "
            f"{'; '.join(sets[:8])}{more}."
        )


def labels_by_side(matrix: Confusion) -> tuple[list[Label], list[Label]]:
    """The classes that the truth has, and those that the prediction has."""
    true, pred = (list(itertools.compress(matrix.labels, side)) for side in margins_of(matrix))
    return true, pred


def on_legends(matrix: Confusion, *, can_remap: bool) -> None:
    """Warn if much of each side lies in classes that the other side never has."""
    true, pred = margins_of(matrix)
    if min(true[pred == 0].sum(), pred[true == 0].sum()) <= _UNSHARED * true.sum():
        return
    only_true = itertools.compress(matrix.labels, (true != 0) & (pred == 0))
    only_pred = itertools.compress(matrix.labels, (pred != 0) & (true == 0))
    warn(
        f"The two legends barely overlap: only the truth has {listing(only_true)}, and only the "
        f"prediction has {listing(only_pred)}."
        + (" If the codes differ, use `remap_true` or `remap_pred`." if can_remap else "")
    )


def on_shared(first: Report, challenger: Report, shared: int, side: str) -> None:
    """Warn if a model and its challenger do not have the same samples."""
    if shared < max(first.result.n, challenger.result.n):
        verb, figure = ("scores", "AUC") if side == "score" else ("predicts", "accuracy")
        ours, theirs = (
            f"{quoted(input_name({'source': report.source}, side))} {verb} {report.result.n:,}"
            for report in (first, challenger)
        )
        warn(
            f"{ours} samples and {theirs}, of which they share {shared:,}. Each {figure} is of its "
            "own samples, so compare them by the difference, which is of the shared ones."
        )


_NO_VALUE = re.compile(
    r"[-?.*_\N{EN DASH}\N{EM DASH}]+|\\N|None|(?i:<na>|n/a|n\.[ad]\.?|missing|no ?data)"
)
_USUAL_NA = "NA", "NaN", "null"


def refuse_marks(labels: Collection[Label], options: Options, *, from_text: bool) -> None:
    """Refuse a spreadsheet's error as a class, and a mark such as ? among numbers."""
    texts = [label for label in labels if isinstance(label, str)]
    words = [text for text in texts if isinstance(parse_label(text), str)]
    marks = [word for word in words if SHEET_ERROR.fullmatch(word)]
    if len(words) < len(labels) and "+" not in words:  # beside +, a dash is a minus
        marks += filter(_NO_VALUE.fullmatch, words)
    if not marks:
        return
    remedy = "skip it with `ignore_true` or `ignore_pred`"
    if from_text:
        known = _USUAL_NA if options.na is None else listed(options.na, str)
        codes = ",".join(map(str, [*known, *marks]))
        remedy = f'give `na="{codes}"` and `missing="skip"`'
    raise InputError(
        f"The labels include {listing(marks)}. If that stands for no value, {remedy}. If it is a "
        "class, list all classes in `labels`, or rename it."
    )


def refuse_split_keys(groups: Grouped[Any]) -> None:
    """Refuse 7 beside 7.0, as pandas writes a whole key in any file that has an empty one."""
    slicings = by_slicing(groups.names, groups.stored).values()
    columns = (column for rows in slicings for column in columns_of(groups.stored[rows]))
    for column in (column.tolist() for column in columns if column.dtype == object):
        wholes = {key[:-2] for key in column if isinstance(key, str) and key.endswith(".0")}
        for key in sorted(wholes.intersection(column)) if wholes else ():
            if key.lstrip("-").isdigit():
                raise InputError(
                    f"The keys include both {quoted(key)} and {quoted(f'{key}.0')}, which "
                    "would be counted apart. Write them alike, in pandas with the dtype Int64."
                )


def refuse_names_of_words(named: Collection[Label], labels: Collection[Label]) -> None:
    """Refuse names for words where the classes are numbers, as a list without codes gives."""
    words = [label for label in named if isinstance(label, str)]
    if len(words) > 1 and labels and not any(isinstance(label, str) for label in labels):
        raise InputError(
            f"`names` is for the classes {listing(words)}, but the classes are {listing(labels)}. "
            "Give each name its class, as in 0,water."
        )


def _letters(text: str) -> str:
    """Without case or punctuation, but for a sign, and what sets digits apart as in r1_10."""
    return re.sub(r"(?<=\d)([\W_])[\W_]*(?=\d)|^(-)(?=\d)|[\W_]+", r"\1\2", fold(text))
