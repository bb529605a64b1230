"""Table files as the input of a job."""

import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._engine import Data
from .._errors import InputError
from .._inputs.batch import Batch, Read
from .._inputs.coding import Numbering, factorize, group_numbers
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import as_values
from .._inputs.tally import tally
from .._inputs.text import clean, matching_names
from .._jobs.files import Files, parse_number
from .._jobs.options import Options, listed
from . import _cells
from ._file import Dialect, Slice, TableFile, Wanted
from ._listing import listed_files


class _Part(NamedTuple):
    """A file, and the wanted columns that its folder supplies instead, by their position."""

    file: TableFile
    constants: dict[int, str]


class Tables(Files):
    """The columns are read in the order: truth, predictions, weight, groups."""

    def __init__(self, paths: list[str], needed: str, options: Options) -> None:
        files = listed_files(paths)
        scores = list(as_values(options.score) or listed(options.class_scores, clean))
        if options.true is None or not (scores or options.pred is not None):
            raise InputError(f"Name the columns to read with `true` and {needed}.")
        preds = [Wanted(name, "number") for name in scores] or [Wanted(options.pred, "label")]
        weights = [Wanted(name, "number") for name in as_values(options.weight)]
        self.group_columns = tuple(as_values(options.by))
        keys = [Wanted(name, "key") for name in self.group_columns or as_values(options.strata)]
        self._wanted = [Wanted(options.true, "label"), *preds, *weights, *keys]
        self._counts = len(preds), len(weights)
        na = None if options.na is None else listed(options.na, clean)
        self._dialect = Dialect(options.text_encoding, na, options.decimal)

        self._parts = []
        for path, reader, folders in files:
            found = {
                i: matching_names(name, list(folders)) for i, (name, _) in enumerate(self._wanted)
            }
            constants = {i: list(folders.values())[at[-1]] for i, at in found.items() if at}
            stored = [wanted for i, wanted in enumerate(self._wanted) if i not in constants]
            if not stored:
                raise InputError(f"Every column that is named is a folder of {path}, not in it.")
            self._parts.append(_Part(reader(path, stored, self._dialect), constants))
        self.paths = [part.file.name for part in self._parts]
        self.from_text = any(part.file.is_text for part in self._parts)
        self.description = {"files": self.paths, "true": {"column": options.true}}
        self.description["score" if scores else "pred"] = {"column": preds[0].name}
        if len(scores) > 1 or options.class_scores is not None:
            self.description["scores"] = scores
        if weights:
            self.description["weight"] = {"column": options.weight}

    @property
    def title(self) -> str:
        more = len(self.paths) - 1
        return self.paths[0] + (f" and {more:,} more" if more else "")  # type: ignore[no-any-return]

    def label(self, text: str) -> Any:
        file, constants = self._parts[0]
        if file.is_text or 0 in constants:
            return super().label(text)
        number = parse_number(text)
        return (
            text
            if file.holds_words()
            else super().label(text)
            if isinstance(number, str)
            else number
        )

    def reads(self, threads: int) -> Iterator[Read]:
        for part in self._parts:
            for rows in part.file.slices():
                yield functools.partial(self._batch, part, rows)

    def pieces(self) -> list[Data]:
        if "-" in self.paths:
            raise InputError("A cluster's workers cannot read standard input; give files.")
        pieces: list[Data] = []
        for file, constants in self._parts:
            for share in file.shares():
                piece = copy.copy(self)
                piece._parts, piece.paths, piece.description = [_Part(share, constants)], [], {}
                pieces.append(piece)
        return pieces

    def _batch(self, part: _Part, rows: Slice) -> Batch:
        columns = rows()
        size = columns[0].values.size
        for i, text in part.constants.items():
            name, use = self._wanted[i]
            constant = Column(
                f"the folder {name}={text}", np.zeros(size, np.uint8), objects([text])
            )
            columns.insert(
                i, _cells.words(constant, "key" if use == "key" else "label", self._dialect)
            )
        preds, weights = self._counts
        keys = columns[1 + preds + weights :]
        mixed = self.from_text or not self.group_columns  # keys from text and types must meet
        keys = [_as_text(key) if mixed or not _is_plain(key) else key for key in keys]
        return Batch(
            columns[0],
            tuple(columns[1 : 1 + preds]),
            columns[1 + preds] if weights else None,
            groups=_combined(keys) if len(keys) > 1 else keys[0] if keys else None,
        )


def _distinct(column: Column) -> tuple[Any, list[Any]]:
    numbering = Numbering()
    return group_numbers(column, numbering), numbering.keys


def _is_plain(column: Column) -> bool:
    """Dates and decimals are not: they become text, which a report and a saved file can hold."""
    categories = () if column.categories is None else column.categories
    return all(isinstance(value, int | float | str | None) for value in categories)


def _as_text(column: Column) -> Column:
    if column.categories is not None and all(isinstance(v, str | None) for v in column.categories):
        return column
    numbers, keys = _distinct(column)
    return Column(
        column.name, numbers, objects([None if key is None else str(key) for key in keys])
    )


def _combined(columns: list[Column]) -> Column:
    """One column whose values are tuples of the others'."""
    codes = np.zeros(columns[0].values.size, np.int64)
    tuples: list[Any] = [()]
    for column in columns:
        numbers, keys = _distinct(column)
        pairs, stored = factorize(codes * len(keys) + numbers)
        used = tally(pairs).cells
        renumbered = np.zeros(stored.size, np.int64)
        renumbered[used] = np.arange(used.size)
        codes = renumbered[pairs]
        tuples = [
            (*tuples[pair // len(keys)], keys[pair % len(keys)]) for pair in stored[used].tolist()
        ]
    return Column(" and ".join(column.name for column in columns), codes, objects(tuples))
