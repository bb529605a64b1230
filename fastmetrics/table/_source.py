"""Table files as the input of a job."""

import contextlib
import copy
import datetime
import functools
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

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
from .._inputs.text import clean, matching_names
from .._jobs.options import listed, parse_number
from .._plain import Json
from .._threads import slices_of
from ._as_csv import VectorFields
from ._design import DesignCheck, Sampling, design_check
from ._format import Dialect, Slice, Use, Wanted, not_a_list
from ._join import ById, ByPosition, Join, Pairing, split_columns
from ._listing import Listed, Part, listed_files
from ._stack import Stack, offered_names, title_of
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
    other_truths: tuple[str, ...] = ()
    """With several labels, the true columns after the first. They lead a batch's `preds`."""
    has_shares: bool = False
    """Whether the truth is a share of each unit, and so is read as a number."""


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
        self,
        tables: Sequence[object],
        names: Columns,
        dialect: Dialect,
        sampling: Sampling,
        pairing: Pairing | None = None,
    ) -> None:
        """With a `pairing`, the truth is in a table of its own."""
        files = listed_files(tables)
        truth_files = _truth_files(files, len(tables), pairing) if pairing else []
        scores, self._in_lists = list(names.scores), names.in_lists
        classes = [Wanted(name, "label") for name in names.classes]
        score_use: Use = "scores" if self._in_lists else "score"
        preds = [Wanted(name, score_use) for name in scores] or classes
        weights = [Wanted(name, "weight") for name in as_values(names.weight)]

        def has_column(name: str) -> bool:
            sought = [names.true, *names.classes, *names.scores]
            headers = (offered_names(f, sought, dialect) for f in (files, truth_files) if f)
            return any(matching_names([name], header or [])[0] for header in headers)

        self._grouping = _Grouping.of(names, has_column)
        others = *as_values(names.strata), *as_values(names.cluster)
        keys = [*self._grouping.wanted, *(Wanted(name, "key") for name in others)]
        truths = [
            Wanted(name, "score" if names.has_shares else "label")
            for name in (names.true, *names.other_truths)
        ]
        wanted = [*truths, *preds, *weights, *keys]
        self._counts = len(names.other_truths) + len(preds), len(weights)
        rivals = [] if names.other_truths else classes[1:]
        all_files = files + truth_files
        if dialect.layer is not None and all(f.reader is not VectorFields for f in all_files):
            raise InputError("`layer` does not apply to a table that is not a vector file.")
        self._versions = TableVersions(file.path for file in all_files if file.may_change)
        if pairing:
            stacks = split_columns(files, truth_files, wanted, len(truths), pairing.ids, dialect)
        else:
            stacks = [Stack(files, dict(enumerate(wanted)), dialect)]
        self._designs: list[DesignCheck] = []
        self._stacks = [self._with_design(stack, len(wanted), sampling) for stack in stacks]
        first_key = len(wanted) - len(keys)
        self._keys = [self._key_column(i, key.name) for i, key in enumerate(keys, first_key)]
        self._rows: Stack | Join = self._stacks[0]
        described: Json = {"files": [file.path for file in files], "true": {"column": names.true}}
        if pairing:
            scored, truth = self._stacks
            self._rows = (ById if pairing.ids else ByPosition)(scored, truth, pairing)
            paired = {"id": ", ".join(pairing.ids)} if pairing.ids else {"align": "rows"}
            described["true"] = {"file": truth.title, "column": names.true, **paired}
        else:
            self._stacks[0].agree()
        if self._in_lists:
            scores = self._names_of_elements(scores[0], names.labels)
        described["score" if scores else "pred"] = {"column": preds[0].name}
        for role in "weight", "cluster":
            if (name := getattr(names, role)) is not None:
                described[role] = {"column": name}
        self.about = SourceInfo(
            title=title_of(files),
            paths=[file.path for file in all_files],
            described=described,
            clustered=names.cluster is not None,
            challengers=tuple({"pred": {"column": rival.name}} for rival in rivals),
            group_columns=SLICED if names.slices else names.by,
            slicings=tuple(self._grouping.slicings),
            scores=tuple(scores),
            from_text=any(stack.from_text for stack in stacks),
        )

    def _with_design(self, stack: Stack, width: int, sampling: Sampling) -> Stack:
        """A table with any columns that say how it was sampled, after the job's `width` others."""
        design = None if stack.files[0].is_read_once else design_check(stack.parts[0], sampling)
        if design is None:
            return stack
        width += sum(len(earlier.wanted) for earlier in self._designs)
        self._designs.append(design)
        return stack.widened(dict(enumerate(design.wanted, width)))

    def _names_of_elements(self, name: str, labels: object) -> list[str]:
        """Scores are matched to classes by name, so each is named after the class at its place."""
        scored = self._stacks[0]
        for part in scored.parts:
            if part.file.is_text or list(scored.wanted).index(1) in part.constants:
                raise not_a_list(name, part.file.title)
        classes = listed(labels, self.label)
        if (length := scored.agreed.setdefault(name, len(classes))) < 2:
            raise InputError(f"Column {quoted(name)} does not start with two or more scores.")
        if classes and len(classes) != length:
            raise InputError(
                f"`labels` has {len(classes)} classes, but the first list in column {quoted(name)} "
                f"has {length} scores."
            )
        return [f"{name}[{label}]" for label in classes or range(length)]

    def _key_column(self, position: int, name: str) -> _KeyColumn:
        stacks = [stack for stack in self._stacks if position in stack.wanted]
        # A lone file agrees with itself, and need not be opened to see.
        is_lone = sum(len(stack.parts) for stack in stacks) == 1
        types = [] if is_lone else [t or pa.string() for s in stacks for t in s.types_of(position)]
        return _KeyColumn(name, types, from_text=any(stack.from_text for stack in stacks))

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return self._versions.unchanged()

    def label(self, text: str) -> object:
        if (stored := next(self._stacks[-1].types_of(0), None)) is None:
            return super().label(text)
        if is_text(stored):
            return text
        number = parse_number(text)
        return super().label(text) if isinstance(number, str) else number

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        for rows in self._rows.slices():
            yield functools.partial(self._batch, rows)

    def pieces(self) -> list[Source]:
        if "-" in self.about.paths:
            raise InputError("A cluster's workers cannot read standard input; give files.")
        pieces: list[Source] = []
        for share in self._rows.shares():
            piece = copy.copy(self)
            piece._rows, piece._stacks, piece.about = share, [share], SourceInfo()
            piece._versions = TableVersions()  # which are checked here, once for all pieces
            pieces.append(piece)
        return pieces

    def _batch(self, rows: Slice) -> Batch:
        columns = rows()
        preds, weights = self._counts
        for design in reversed(self._designs):
            first_extra = len(columns) - len(design.wanted)
            design.check(columns[1], columns[first_extra:])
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
            "table, give that as `truth`, with an `id`."
        )


def _truth_files(files: list[Listed], given: int, pairing: Pairing) -> list[Listed]:
    """The files of the truth, beside those of so many `given` tables of predictions."""
    truth_files = listed_files(pairing.tables, role="truth ")
    if not pairing.ids and len(files + truth_files) > given + len(pairing.tables):
        raise InputError(
            '`align="rows"` does not apply to a folder, whose files have no sure order. Give each '
            "table as one file, or pair the rows by an `id`."
        )
    if all("-" in (file.path for file in table) for table in (files, truth_files)):
        raise InputError("Standard input can be only one of the two tables.")
    return truth_files


def _by_class(scores: Column, rows: int) -> tuple[Column, ...]:
    """A column for each class, from one in which a class's scores follow another's."""
    return tuple(map(scores.part, slices_of(scores.values.size, rows)))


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
