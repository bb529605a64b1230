"""Table files as the input of a job."""

import copy
import functools

from .._errors import InputError
from .._inputs.batch import Batch, Reads
from .._inputs.coding import Numbering, combined, group_numbers
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import as_values
from .._inputs.source import About, Labeling, Source
from .._inputs.text import clean
from .._jobs.options import Options
from .._jobs.parsing import listed, parse_number
from ._format import Dialect, Slice, Wanted
from ._listing import listed_files
from ._part import Part


class Tables(Source, Labeling):
    """The columns are read in the order: truth, predictions, weight, groups, cluster."""

    def __init__(self, paths: list[str], needed: str, options: Options) -> None:
        files = listed_files(paths)
        scores = list(as_values(options.score) or listed(options.class_scores, clean))
        classes = [Wanted(str(name), "label") for name in as_values(options.pred)]
        if options.true is None or not (scores or classes):
            raise InputError(f"Name the columns to read with `true` and {needed}.")
        preds = [Wanted(name, "score") for name in scores] or classes
        weights = [Wanted(name, "weight") for name in as_values(options.weight)]
        by = tuple(as_values(options.by))
        keys = [Wanted(name, "key") for name in by or as_values(options.strata)]
        keys += [Wanted(name, "key") for name in as_values(options.cluster)]
        wanted = [Wanted(options.true, "label"), *preds, *weights, *keys]
        self._counts = len(preds), len(weights)
        na = None if options.na is None else tuple(map(str, listed(options.na, clean)))
        dialect = Dialect(options.text_encoding, na, options.decimal)
        self._parts = [Part(file, wanted, dialect) for file in files]
        read = [part.file.name for part in self._parts]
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
            tuple(columns[1 : 1 + preds]),
            columns[1 + preds] if weights else None,
            groups=combined(keys) if keys else None,
        )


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
