"""Table files as the input of a job."""

import contextlib
import copy
import datetime
import functools
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.batch import Batch, Reads
from .._inputs.coding import Numbering, combined, group_numbers
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import as_label, as_values
from .._inputs.periods import split_period
from .._inputs.slicings import SLICED
from .._inputs.source import Labeling, Source, SourceInfo
from .._inputs.text import clean
from .._jobs.options import listed, parse_number
from ._as_csv import VectorFields
from ._design import Sampling, design_check
from ._format import Dialect, Slice, Use, Wanted, not_a_list
from ._listing import Part, listed_files
from ._storage import TableVersions
from ._typed import is_text


class Columns(NamedTuple):
    """The names of the columns to read. The predictions are either classes or scores."""

    true: str
    classes: tuple[str, ...]
    scores: tuple[str, ...]
    in_lists: bool
    """Whether the one column of scores holds a list in each row, with a score for each class."""
    labels: object
    """The classes of such lists, as they were typed."""
    weight: str | None
    by: tuple[str, ...]
    strata: str | None
    cluster: str | None
    slices: tuple[str, ...] = ()
    """Each slicing as it was typed, such as "region,time:week"."""


class _Grouping(NamedTuple):
    """The columns that `by` or `slice` names, each once, and which of them each slicing crosses."""

    wanted: list[Wanted]
    slicings: dict[str, list[int]]

    @classmethod
    def of(cls, names: Columns, has_column: Callable[[str], bool]) -> "_Grouping":
        """A column's own name may hold a comma, or end as a period does, and is then meant."""

        def wanted(name: str) -> Wanted:
            period = split_period(name)
            return Wanted(*period) if period and not has_column(name) else Wanted(name, "key")

        crosses = [
            listed(typed, clean) if "," in typed and not has_column(typed) else (typed,)
            for typed in names.slices
        ]
        columns = names.by or list(dict.fromkeys(chain.from_iterable(crosses)))
        slicings = {",".join(cross): list(map(columns.index, cross)) for cross in crosses}
        return cls(list(map(wanted, columns)), slicings)


class _KeyColumn:
    """How to read a column of keys, given its type in each file that has rows."""

    def __init__(self, name: str, types: Sequence[pa.DataType], *, from_text: bool) -> None:
        kinds = {t.value_type if pa.types.is_dictionary(t) else t for t in types} - {pa.null()}
        zones = {kind.tz for kind in kinds if pa.types.is_timestamp(kind)}
        has_dates = any(map(pa.types.is_date, kinds))
        if zones - {None} and (None in zones or has_dates):
            raise InputError(
                f"Column {quoted(name)} has a time zone in some files and none in others, so it "
                "is unclear which times are the same. Give it one type in all files."
            )
        self._in_utc, self._as_times = len(zones) > 1, has_dates and bool(zones)
        self._types_differ = len(kinds) > 1
        # 7 in one file is "7" in another, and a decimal becomes text in any case.
        become_text = {is_text(k) or not pa.types.is_primitive(k) for k in kinds}
        self._is_text = from_text or len(become_text) > 1

    def __call__(self, column: Column) -> Column:
        """Some keys, as they are or as text."""
        if self._types_differ and column.values.dtype in (np.float16, np.float32):
            column = _widened(column)
        kinds = set(map(type, () if column.categories is None else column.categories.tolist()))
        kinds.discard(type(None))
        # Dates and decimals become text, which a report and a saved file can hold.
        are_numbers = all(issubclass(kind, int | float) for kind in kinds)
        if kinds == {str} or (are_numbers and not self._is_text):
            return column
        numbering = Numbering()
        numbers = group_numbers(column, numbering)
        texts = [None if key is None else self._spelled(key, column) for key in numbering.keys]
        return Column(column.name, numbers, objects(texts))

    def _spelled(self, key: object, column: Column) -> str:
        if isinstance(key, datetime.datetime):
            return str(key.astimezone(datetime.UTC) if self._in_utc else key)
        if isinstance(key, datetime.date) and self._as_times:
            return f"{key} 00:00:00"
        if isinstance(key, Decimal) and self._types_differ:
            digits = f"{key:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        if isinstance(key, bytes):
            return str(as_label(key, column.name))
        return str(key)


def _widened(column: Column) -> Column:
    """Narrow floats as the float64 that they print as, so that 0.1 meets 0.1."""
    distinct, codes = np.unique(column.values, return_inverse=True)
    return column._replace(values=distinct.astype(str).astype(np.float64)[codes])


class Tables(Source, Labeling):
    """The columns are read in the order: truth, predictions, weight, groups, stratum or cluster."""

    def __init__(
        self, tables: Sequence[object], names: Columns, dialect: Dialect, sampling: Sampling
    ) -> None:
        files = listed_files(tables)
        scores, self._in_lists = list(names.scores), names.in_lists
        classes = [Wanted(name, "label") for name in names.classes]
        score_use: Use = "scores" if self._in_lists else "score"
        preds = [Wanted(name, score_use) for name in scores] or classes
        weights = [Wanted(name, "weight") for name in as_values(names.weight)]
        can_look = not files[0].may_change or Path(files[0].path).is_file()  # a pipe is read once

        def has_column(name: str) -> bool:
            truth = [Wanted(names.true, "label")]
            return can_look and files[0].reader(files[0].path, truth, dialect).has_column(name)

        self._grouping = _Grouping.of(names, has_column)
        others = *as_values(names.strata), *as_values(names.cluster)
        keys = [*self._grouping.wanted, *(Wanted(name, "key") for name in others)]
        wanted = [Wanted(names.true, "label"), *preds, *weights, *keys]
        self._counts = len(preds), len(weights)
        if dialect.layer is not None and not any(file.reader is VectorFields for file in files):
            raise InputError("`layer` does not apply to a table that is not a vector file.")
        self._versions = TableVersions(file.path for file in files if file.may_change)
        self._parts = [Part(file, wanted, dialect) for file in files]
        self._design = design_check(self._parts[0], sampling) if can_look else None
        if self._design:
            widened = [*wanted, *self._design.wanted]
            self._parts = [Part(file, widened, dialect) for file in files]
        self._from_text = any(part.file.is_text for part in self._parts)
        first_key = len(wanted) - len(keys)
        self._keys = [self._key_column(i, key.name) for i, key in enumerate(keys, first_key)]
        self._agreed: dict[str, Any] = {}
        if scores:
            self._agree(scores)
        if self._in_lists:
            scores = self._names_of_elements(scores[0], names.labels)
        read = [file.path for file in files]
        described = {"files": read, "true": {"column": names.true}}
        described["score" if scores else "pred"] = {"column": preds[0].name}
        for role in "weight", "cluster":
            if (name := getattr(names, role)) is not None:
                described[role] = {"column": name}
        self.about = SourceInfo(
            title=read[0] + (f" and {len(read) - 1:,} more" if read[1:] else ""),
            paths=read,
            described=described,
            clustered=names.cluster is not None,
            challengers=tuple({"pred": {"column": rival.name}} for rival in classes[1:]),
            group_columns=SLICED if names.slices else names.by,
            slicings=tuple(self._grouping.slicings),
            scores=tuple(scores),
            from_text=self._from_text,
        )

    def _agree(self, scores: list[str]) -> None:
        """The first rows settle what all others must share, before threads or workers read any."""
        for part in self._parts:
            part.file.agreed = self._agreed
        if not self._from_text:
            files = (part.file for part in self._parts if part.has_columns)
            first = next(files, None)
            needed = first.needs_agreement() if first else set()
            for file in chain([first], files) if first and needed else ():
                for rows in file.preview():
                    rows()
                    if needed <= self._agreed.keys():
                        return
        if not self._in_lists:
            self._agreed |= {name: [] for name in scores if name not in self._agreed}

    def _names_of_elements(self, name: str, labels: object) -> list[str]:
        """Scores are matched to classes by name, so each is named after the class at its place."""
        for part in self._parts:
            if part.file.is_text or 1 in part.constants:
                raise not_a_list(name, part.file.title)
        classes = listed(labels, self.label)
        if (length := self._agreed.setdefault(name, len(classes))) < 2:
            raise InputError(f"Column {quoted(name)} does not start with two or more scores.")
        if classes and len(classes) != length:
            raise InputError(
                f"`labels` has {len(classes)} classes, but the first list in column {quoted(name)} "
                f"has {length} scores."
            )
        return [f"{name}[{label}]" for label in classes or range(length)]

    def _key_column(self, position: int, name: str) -> _KeyColumn:
        # A lone file agrees with itself, and need not be opened to see.
        parts = [part for part in self._parts if part.has_columns] if self._parts[1:] else []
        return _KeyColumn(
            name, [part.type_of(position) for part in parts], from_text=self._from_text
        )

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return self._versions.unchanged()

    def label(self, text: str) -> object:
        part = next((part for part in self._parts if part.has_columns), None)
        if part is None or part.file.is_text or 0 in part.constants:
            return super().label(text)
        if is_text(part.type_of(0)):
            return text
        number = parse_number(text)
        return super().label(text) if isinstance(number, str) else number

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        for part in self._parts:
            for rows in part.file.slices():
                yield functools.partial(self._batch, part, rows)

    def pieces(self) -> list[Source]:
        if "-" in self.about.paths:
            raise InputError("A cluster's workers cannot read standard input; give files.")
        pieces: list[Source] = []
        for part in self._parts:
            for file in part.file.shares():
                piece, share = copy.copy(self), copy.copy(part)
                share.file = file
                piece._parts, piece.about = [share], SourceInfo()
                piece._versions = TableVersions()  # which are checked here, once for all pieces
                pieces.append(piece)
        return pieces

    def _batch(self, part: Part, rows: Slice) -> Batch:
        columns = part.completed(rows())
        preds, weights = self._counts
        if self._design:
            first_extra = len(columns) - len(self._design.wanted)
            self._design.check(columns[1], columns[first_extra:])
            columns = columns[:first_extra]
        _refuse_one_column(columns[0], columns[1 : 1 + preds])
        key_columns = columns[1 + preds + weights :]
        keys = [read(column) for read, column in zip(self._keys, key_columns, strict=True)]
        slices = [combined([keys[i] for i in cross]) for cross in self._grouping.slicings.values()]
        keys = keys[len(self._grouping.wanted) :] if slices else keys
        return Batch(
            columns[0],
            _by_class(columns[1], columns[0].values.size)
            if self._in_lists
            else tuple(columns[1 : 1 + preds]),
            columns[1 + preds] if weights else None,
            groups=combined(keys) if keys else None,
            slices=tuple(slices),
        )


def _refuse_one_column(true: Column, preds: list[Column]) -> None:
    """A column that has been read bears the file's own spelling of its name."""
    if any(pred.name == true.name for pred in preds):
        raise InputError(
            f"The truth and the prediction are the same column, so {true.name} would be scored "
            "against itself. Several tables are stacked, not paired: if the truth is in another "
            "table, join the two first, and name a column for each side."
        )


def _by_class(scores: Column, rows: int) -> tuple[Column, ...]:
    """A column for each class, from one in which a class's scores follow another's."""
    return tuple(scores.part(slice(i, i + rows)) for i in range(0, scores.values.size, rows))


def column_names(path: str, sought: list[Wanted], dialect: Dialect) -> list[str]:
    """The header of a table. In text, that is the row which has most of the columns sought."""
    return Part(listed_files([path])[0], sought, dialect).file.column_names()


def read_columns(path: str, wanted: list[Wanted], dialect: Dialect) -> list[Array]:
    """A small table's columns: numbers as floats with NaN, and the rest as objects with None."""
    files = listed_files([path])
    with TableVersions(file.path for file in files if file.may_change).unchanged():
        parts = [Part(file, wanted, dialect) for file in files]
        batches = [part.completed(rows()) for part in parts for rows in part.file.slices()]
    return [
        np.concatenate([np.empty(0), *(_values(batch[i], column.is_number) for batch in batches)])
        for i, column in enumerate(wanted)
    ]


def _values(column: Column, is_number: bool) -> Array:
    column = (column.numbers() if is_number else column).skipping_missing()
    values = column.values if column.categories is None else column.categories[column.values]
    values = values.astype(np.float64 if is_number else object)
    if column.keep is not None:
        values[~column.keep] = np.nan if is_number else None
    return values
