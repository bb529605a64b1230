"""Score prediction files: CSV, TSV, Parquet, Arrow or JSON Lines, streamed in batches.

Each function does what the command of its name does. The files come first (paths, folders, or "-"
for CSV on standard input), and the flags are keywords: `--by region` is `by="region"`. The
result's `to_dict()` is the command's JSON, and its `groups` are those of `by`.
"""

from collections.abc import Callable
from os import PathLike
from typing import Any

from .._confusion.result import Confusion
from .._confusion.stratified import Stratified
from .._errors import require_extra
from .._files import as_path
from .._inputs.labels import as_values
from .._jobs import counting, ranking
from .._jobs.files import Files
from .._jobs.options import Options

__all__ = ["area", "confusion", "roc"]


def confusion(*files: Any, **options: Any) -> Confusion:
    """The matrix of the columns `true` and `pred`, or of `true` and a `score` at a `threshold`."""
    return counting.confusion(_opener(files, "`pred`"), Options.of("confusion", options))


def roc(*files: Any, **options: Any) -> Any:
    """The `Roc` of the columns `true` and `score`, or the `MulticlassRoc` of `class_scores`."""
    return ranking.roc(_opener(files, "`score`"), Options.of("roc", options))


def area(*files: Any, **options: Any) -> Stratified:
    """Area-adjusted accuracy from a sample's columns `true` and `pred`, and stratum `sizes`."""
    return counting.area(_opener(files, "`pred`"), Options.of("area", options), None)


def _opener(files: tuple[Any, ...], needed: str) -> Callable[[Options], Files]:
    def open_tables(options: Options) -> Files:
        options.only_for("table")
        require_extra("table")
        from ._tables import Tables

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
