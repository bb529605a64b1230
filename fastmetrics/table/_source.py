"""Table files as the input of a job."""

import copy
import functools
from collections.abc import Sequence
from itertools import chain
from typing import Any

from .._errors import InputError, quoted
from .._inputs.batch import Batch, Reads
from .._inputs.coding import Numbering, combined, group_numbers
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import as_values
from .._inputs.source import About, Labeling, Source
from .._inputs.text import clean
from .._jobs.options import Options
from .._jobs.parsing import listed, parse_number
from ._fields import VectorFields
from ._format import Dialect, Slice, Wanted, not_a_list
from ._listing import listed_files
from ._part import Part


class Tables(Source, Labeling):
    """The columns are read in the order: truth, predictions, weight, groups, stratum or cluster."""

    def __init__(self, tables: Sequence[object], needed: str, options: Options) -> None:
        files = listed_files(tables)
        scores = list(as_values(options.score) or listed(options.class_scores, clean))
        classes = [Wanted(str(name), "label") for name in as_values(options.pred)]
        if options.true is None or not (scores or classes):
            raise InputError(f"Name the columns to read with `true` and {needed}.")
        self._in_lists = options.class_scores is not None and len(scores) == 1
        preds = [
            Wanted(name, "scores" if self._in_lists else "score") for name in scores
        ] or classes
        weights = [Wanted(name, "weight") for name in as_values(options.weight)]
        by = tuple(as_values(options.by))
        keys = [Wanted(name, "key") for name in (*by, *as_values(options.strata))]
        keys += [Wanted(name, "key") for name in as_values(options.cluster)]
        wanted = [Wanted(options.true, "label"), *preds, *weights, *keys]
        self._counts = len(preds), len(weights)
        if not any(file.reader is VectorFields for file in files):
            options.refuse("layer", because="to a table that is not a vector file")
        self._parts = [Part(file, wanted, Dialect.of(options)) for file in files]
        self._agreed: dict[str, Any] = {}
        if scores:
            self._agree(scores)
        if self._in_lists:
            scores = self._names_of_elements(scores[0], options)
        read = [file.path for file in files]
        described = {"files": read, "true": {"column": options.true}}
        described["score" if scores else "pred"] = {"column": preds[0].name}
        for role in "weight", "cluster":
            if (name := getattr(options, role)) is not None:
                described[role] = {"column": name}
        self.about = About(
            title=read[0] + (f" and {len(read) - 1:,} more" if read[1:] else ""),
            paths=read,
            described=described,
            clustered=options.cluster is not None,
            challengers=tuple({"pred": {"column": rival.name}} for rival in classes[1:]),
            group_columns=by,
            scores=tuple(scores),
            from_text=any(part.file.is_text for part in self._parts),
        )
        self._text_keys = [
            self._is_text_key(i) for i in range(len(wanted) - len(keys), len(wanted))
        ]

    def _agree(self, scores: list[str]) -> None:
        """The first rows settle what all others must share, before threads or workers read any."""
        for part in self._parts:
            part.file.agreed = self._agreed
        if not any(part.file.is_text for part in self._parts):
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

    def _names_of_elements(self, name: str, options: Options) -> list[str]:
        """Scores are matched to classes by name, so each is named after the class at its place."""
        for part in self._parts:
            if part.file.is_text or 1 in part.constants:
                raise not_a_list(name, part.file.title)
        classes = listed(options.labels, self.label)
        if (length := self._agreed.setdefault(name, len(classes))) < 2:
            raise InputError(f"Column {quoted(name)} does not start with two or more scores.")
        if classes and len(classes) != length:
            raise InputError(
                f"`labels` has {len(classes)} classes, but the first list in column {quoted(name)} "
                f"has {length} scores."
            )
        return [f"{name}[{label}]" for label in classes or range(length)]

    def _is_text_key(self, position: int) -> bool:
        """Keys become text where text must meet types: 7 in one file is "7" in another."""
        if self.about.from_text or not (self.about.group_columns or self.about.clustered):
            return True
        return len({part.holds_words(position) for part in self._parts if part.has_columns}) > 1

    def label(self, text: str) -> object:
        part = next((part for part in self._parts if part.has_columns), None)
        if part is None or part.file.is_text or 0 in part.constants:
            return super().label(text)
        if part.holds_words(0):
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
            for share in part.shares():
                piece = copy.copy(self)
                piece._parts, piece.about = [share], About()
                pieces.append(piece)
        return pieces

    def _batch(self, part: Part, rows: Slice) -> Batch:
        columns = part.completed(rows())
        preds, weights = self._counts
        keys = [
            _as_text(key) if is_text or not _is_plain(key) else key
            for key, is_text in zip(columns[1 + preds + weights :], self._text_keys, strict=True)
        ]
        return Batch(
            columns[0],
            _by_class(columns[1], columns[0].values.size)
            if self._in_lists
            else tuple(columns[1 : 1 + preds]),
            columns[1 + preds] if weights else None,
            groups=combined(keys) if keys else None,
        )


def _by_class(scores: Column, rows: int) -> tuple[Column, ...]:
    """Of a column in which one class's scores follow another's."""
    return tuple(scores.part(slice(i, i + rows)) for i in range(0, scores.values.size, rows))


def _is_plain(column: Column) -> bool:
    """Dates and decimals are not: they become text, which a report and a saved file can hold."""
    categories = () if column.categories is None else column.categories
    return all(isinstance(value, int | float | str | None) for value in categories)


def _as_text(column: Column) -> Column:
    if column.categories is not None and all(isinstance(v, str | None) for v in column.categories):
        return column
    numbers, keys = group_numbers(column, numbering := Numbering()), numbering.keys
    return Column(
        column.name, numbers, objects([None if key is None else str(key) for key in keys])
    )
