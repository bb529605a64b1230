"""Score prediction files: CSV, TSV, Parquet, Arrow or JSON Lines, streamed in batches.

Each function does what the command of its name does. The files come first (paths, folders, or "-"
for CSV on standard input), and the flags are keywords: `--by region` is `by="region"`. The
result's `to_dict()` is the command's JSON, and its `groups` are those of `by`.
"""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Literal, TypeAlias, Unpack, overload

from .._area.result import Stratified
from .._confusion.result import Confusion
from .._errors import require_extra
from .._files import StrPath, as_path
from .._inputs.labels import as_values
from .._inputs.source import Source
from .._jobs import area as area_job
from .._jobs import confusion as confusion_job
from .._jobs import roc as roc_job
from .._jobs.keywords import TableArea, TableConfusion, TableRoc
from .._jobs.options import Names, Options
from .._roc.multiclass import MulticlassRoc
from .._roc.result import Roc
from .._roc.sketch import RocSketch

__all__ = ["area", "confusion", "roc"]

_Files: TypeAlias = StrPath | Iterable[StrPath]


def confusion(*files: _Files, **options: Unpack[TableConfusion]) -> Confusion:
    """The matrix of `true` against `pred`, `class_scores`, or a `score` at a `threshold`."""
    return confusion_job.confusion(_opener(files, "`pred`"), Options.of("confusion", options))


@overload
def roc(*files: _Files, sketch: Literal[False] = False, **options: Unpack[TableRoc]) -> Roc: ...
@overload
def roc(*files: _Files, sketch: Literal[True], **options: Unpack[TableRoc]) -> RocSketch: ...
@overload
def roc(*files: _Files, sketch: bool, **options: Unpack[TableRoc]) -> Roc | RocSketch: ...
@overload
def roc(*files: _Files, class_scores: Names, **options: Unpack[TableRoc]) -> MulticlassRoc: ...
def roc(*files: _Files, **options: object) -> object:
    """The `Roc` of the columns `true` and `score`, or the `MulticlassRoc` of `class_scores`."""
    return roc_job.roc(_opener(files, "`score`"), Options.of("roc", options))


def area(*files: _Files, **options: Unpack[TableArea]) -> Stratified:
    """Area-adjusted accuracy from a sample's columns `true` and `pred`, and stratum `sizes`."""
    return area_job.area(_opener(files, "`pred`"), Options.of("area", options), None)


def _opener(files: tuple[object, ...], needed: str) -> Callable[[Options], Source]:
    def open_tables(options: Options) -> Source:
        options.only_for("table")
        require_extra("table")
        from ._source import Tables

        return Tables([path for given in files for path in _paths(given)], needed, options)

    return open_tables


def _paths(given: object) -> list[str]:
    """One path, or a list, array or series of them."""
    # A frame would iterate over its column names, which could pass for paths.
    is_frame = isinstance(given, dict) or hasattr(type(given), "columns")
    if not is_frame and not hasattr(type(given), "__dask_graph__"):
        paths = as_values(given)
        if all(isinstance(path, str | PathLike) for path in paths):
            return list(map(str, paths))
    return [as_path(given)]
