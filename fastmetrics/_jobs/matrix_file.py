"""A typed error matrix as the input of a job."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.cells import Legend, background_of
from .._confusion.matrices import Classes
from .._confusion.result import Confusion, confusion_of
from .._errors import InputError, listing, quoted, warn
from .._inputs.batch import Reads, Skipping
from .._inputs.labels import Label, labels_among
from .._inputs.skipped import Skipped
from .._inputs.source import Labeling, Source, SourceInfo
from .._inputs.text import clean, fold
from .._small_tables.typed_matrix import Stated, last_digit, read_typed_matrix

_SIDES = {"true": "the reference", "pred": "the map"}
_WORDS = {"true": r"ref|true|truth|actual|observ|ground", "pred": r"map|pred|classif"}


class MatrixLayout(NamedTuple):
    """What the user says of a typed matrix."""

    rows: str
    """The side in its rows, "true" or "pred"."""
    encoding: str
    decimal: str | None
    classes: Collection[Label]
    """The classes that other options list, which help to find its header."""
    is_stratified: bool


class MatrixFile(Source, Labeling):
    """Its samples have been counted already, so it has a matrix and no batches."""

    def __init__(self, paths: list[str], layout: MatrixLayout) -> None:
        if len(paths) != 1:
            raise InputError(f"`matrix` takes one file, not {len(paths)}.")
        (self._path,), self._rows = paths, layout.rows
        self._typed = read_typed_matrix(
            Path(self._path), layout.encoding, layout.decimal, layout.classes
        )
        cells = self._typed.cells
        self._cells = cells if self._rows == "true" else cells.T
        described = {"files": paths, "matrix": {"rows": self._rows}}
        self.about = SourceInfo(title=self._path, paths=paths, described=described)
        if cells.dtype.kind == "f":
            self._review_fractions(is_stratified=layout.is_stratified)
        self._check_side()
        # Beside the counts of a stratified sample, papers print accuracies that are weighted.
        unweighted = ("users_accuracy", "commission") if layout.is_stratified else None
        self._check_accuracies(
            [s for s in self._typed.stated if not unweighted or s.figure in unweighted]
        )

    def _review_fractions(self, *, is_stratified: bool) -> None:
        if is_stratified:
            raise InputError(
                f"{self._path} holds fractions, but standard errors need the counts of the sample. "
                "For a matrix of shares or areas, use fastmetrics confusion."
            )
        for axis, line in enumerate(("column", "row")):
            sums = self._typed.cells.sum(axis=axis)
            sums = sums[sums > 0]  # a class without samples cannot be scaled
            if sums.size > 1 and any(np.allclose(sums, whole, rtol=0.02) for whole in (1, 100)):
                raise InputError(
                    f"Each {line} of {self._path} adds up to {sums.mean():.0f}, so the sizes of "
                    f"the classes are lost. Give the counts, or multiply each {line} by its "
                    "class's size or share."
                )

    def _check_side(self) -> None:
        """The two accuracies trade places if the rows are the other side."""
        other = "pred" if self._rows == "true" else "true"
        advice = f'the rows are {_SIDES[other]}. If so, give `matrix="{other}"`.'
        stated = [s for s in self._typed.stated if s.position is not None]
        fit, fit_turned = ({s for s in stated if _fits(s, m)} for m in (self._cells, self._cells.T))
        if fit < fit_turned:
            raise InputError(f"The accuracies in {self._path} fit its counts only if {advice}")
        sides = re.fullmatch(r"([^\\/]*)[\\/]+([^\\/]*)", fold(self._typed.corner))
        if fit > fit_turned or not sides:  # the accuracies are surer than the corner
            return
        if re.search(_WORDS[other], sides[1]) and re.search(_WORDS[self._rows], sides[2]):
            raise InputError(
                f"The corner of {self._path}, {quoted(self._typed.corner)}, says that {advice} "
                "If not, empty the corner."
            )

    def _check_accuracies(self, stated: list[Stated]) -> None:
        if wrong := [figure for figure in stated if not _fits(figure, self._cells)]:
            first, more = wrong[0], f" {len(wrong) - 1} more differ too." if wrong[1:] else ""
            warn(
                f"{first.place} states {quoted(first.text)} for {first.figure}, but the counts "
                f"give {_figure(first, self._cells):.4f}.{more} Only the counts are used, so check "
                "that they were typed right."
            )

    def label(self, text: str) -> object:
        words = {fold(word): word for word in self._typed.labels or () if isinstance(word, str)}
        return words.get(fold(text), clean(text)) if words else super().label(text)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        raise InputError("A typed `matrix` has no samples to read.")

    def counted(self, classes: Classes, skipping: Skipping) -> Confusion:
        """The matrix, with the declared classes and without the ignored ones."""
        cells, declared = self._cells, classes.declared
        labels = self._typed.labels or declared or tuple(range(len(cells)))
        ignored = [labels_among(side) for side in (skipping.ignore_true, skipping.ignore_pred)]
        if len(labels) != len(cells):
            raise InputError(
                f"`labels` has {len(labels)} classes, and {self._path} has {len(cells)} rows."
            )
        for option, unknown in (
            ("`labels` lacks", set(labels).difference(declared or labels, *ignored)),
            (f"{self._path} lacks the ignored class", set[Label]().union(*ignored) - {*labels}),
        ):
            if unknown:
                raise InputError(f"{option} {listing(sorted(unknown, key=str))}.")
        rows, columns = (np.array([label not in side for label in labels]) for side in ignored)
        true_only, pred_only, both, n = (
            round(cells[np.ix_(*kept)].sum().item())
            for kept in ((~rows, columns), (rows, ~columns), (~rows, ~columns), (rows, columns))
        )
        cells = cells * np.outer(rows, columns)
        used = (rows & columns) | cells.any(axis=0) | cells.any(axis=1)
        kept = [label for label, is_used in zip(labels, used, strict=True) if is_used]
        order = declared or tuple(label for label in kept if label not in ignored[0])
        legend = Legend.of(order, kept, ignored[0], classes.names or {})
        legend = legend.with_background(background_of(classes.background))
        matrix = np.zeros((len(legend.labels),) * 2, cells.dtype)
        matrix[np.ix_(*[legend.positions(kept)] * 2)] = cells[np.ix_(used, used)]
        skipped = Skipped(0, true_only, pred_only, both, max(n, int(cells.any())))
        return confusion_of(
            matrix, legend, skipped, "rescaled" if cells.dtype.kind == "f" else "counts"
        )


def _figure(stated: Stated, cells: Array) -> float:
    """What the counts give, with the truth in rows."""
    if (i := stated.position) is None:
        hits, total = cells.trace(), cells.sum()
    else:
        of_map = stated.figure in ("users_accuracy", "commission")
        hits, total = cells[i, i], (cells[:, i] if of_map else cells[i]).sum()
    share = float(hits / total) if total else np.nan
    return 1 - share if stated.figure.endswith("mission") else share


def _fits(stated: Stated, cells: Array) -> bool:
    """Whether a share, a percentage or a fraction such as 65/115 is right to its last digit."""
    text, figure = re.sub(r"\(.*\)|(±|\+/?-).*", "", stated.text), _figure(stated, cells)
    if not (numbers := re.findall(r"(\d+) ?/ ?(\d+)|(\d*[.,]?\d+)", text)) or np.isnan(figure):
        return True
    hits, total, number = numbers[-1]
    if total:
        return bool(np.isclose(int(hits), figure * int(total)))
    value, unit = float(number.replace(",", ".")), max(last_digit(number), 1e-6)
    scales = (100,) if "%" in text or value > 1 else (1, 100)
    return any(abs(value - scale * figure) < (unit if unit < scale else 0.01) for scale in scales)
