"""Score tables of predictions, streamed in batches: files, Delta Lake tables and data frames.

Each function does what the command of its name does. The tables come first: paths, folders,
addresses such as s3://bucket/key, "-" for CSV on standard input, or anything with an Arrow stream,
such as a data frame. The flags are keywords: `--by region` is `by="region"`. The result's
`to_dict()` is the command's JSON, and its `groups` are those of `by`.
"""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, Unpack, overload

from .._area.result import Stratified
from .._confusion.result import Confusion
from .._jobs import area as area_job
from .._jobs import confusion as confusion_job
from .._jobs.keywords import TableArea, TableConfusion, TableRoc
from .._jobs.options import Names, Options, Tables
from .._jobs.run import Open
from ._opening import plan_tables, with_names_as_text

if TYPE_CHECKING:
    from .._multilabel.confusion import MultilabelConfusion
    from .._multilabel.roc import MultilabelRoc
    from .._roc.multiclass.result import MulticlassRoc
    from .._roc.result import Roc, RocSketch

__all__ = ["area", "confusion", "roc"]


@overload
def confusion(
    *files: Tables, multilabel: Literal[False] = False, **options: Unpack[TableConfusion]
) -> Confusion: ...
@overload
def confusion(
    *files: Tables, multilabel: Literal[True], **options: Unpack[TableConfusion]
) -> "MultilabelConfusion": ...
def confusion(*files: Tables, **options: object) -> object:
    """The matrix of `true` against `pred`, `class_scores`, or a `score` at a `threshold`.

    With `matrix="pred"` or `"true"`, the file is a typed error matrix whose rows are that side.
    With `multilabel=True`, `true` and the predictions name a column for each label, and the result
    is a `MultilabelConfusion`.

    Args:
        *files: Paths, folders, addresses or data frames.
        **options: The flags of `fastmetrics confusion`.

    Examples:
        >>> from fastmetrics import table
        >>> result = table.confusion("scores.csv", true="topic", pred="predicted")
        >>> result.labels, round(result.accuracy(), 3)
        (('billing', 'delivery', 'returns'), 0.871)
    """
    opener, given = _opener(files, "`pred`"), _options("confusion", options)
    if given.multilabel:
        from .._jobs import multilabel

        return multilabel.confusion(opener, given)
    return confusion_job.confusion(opener, given)


@overload
def roc(*files: Tables, sketch: Literal[False] = False, **options: Unpack[TableRoc]) -> "Roc": ...
@overload
def roc(*files: Tables, sketch: Literal[True], **options: Unpack[TableRoc]) -> "RocSketch": ...
@overload
def roc(*files: Tables, sketch: bool, **options: Unpack[TableRoc]) -> "Roc | RocSketch": ...
@overload
def roc(*files: Tables, class_scores: Names, **options: Unpack[TableRoc]) -> "MulticlassRoc": ...
@overload
def roc(
    *files: Tables, multilabel: Literal[True], **options: Unpack[TableRoc]
) -> "MultilabelRoc": ...
def roc(*files: Tables, **options: object) -> object:
    """The `Roc` of the columns `true` and `score`, or the `MulticlassRoc` of `class_scores`.

    With `multilabel=True`, `true` and `score` name a column for each label, and the result is a
    `MultilabelRoc`.

    Args:
        *files: Paths, folders, addresses or data frames.
        **options: The flags of `fastmetrics roc`.

    Examples:
        >>> from fastmetrics import table
        >>> result = table.roc("scores.csv", true="label", score="model", by="region")
        >>> round(result.auc(), 3), round(result.groups["south"].auc(), 3)
        (0.801, 0.755)
    """
    from .._jobs import roc as roc_job

    opener, given = _opener(files, "`score`"), _options("roc", options)
    if given.multilabel:
        from .._jobs import multilabel

        return multilabel.roc(opener, given)
    return roc_job.roc(opener, given)


def area(*files: Tables, **options: Unpack[TableArea]) -> Stratified:
    """Accuracy and areas from stratum `sizes`, and `true` and `pred` or a `matrix`.

    Args:
        *files: Paths, folders, addresses or data frames.
        **options: The flags of `fastmetrics area`.

    Examples:
        >>> from fastmetrics import table
        >>> sizes = {1: 1_000, 2: 20_000, 3: 10_000, 4: 1_000}
        >>> result = table.area("points.csv", true="reference", pred="stratum", sizes=sizes)
        >>> round(result.area(1).value)
        1383
    """
    return area_job.area(_opener(files, "`pred`"), _options("area", options), None)


def _options(command: str, keywords: Mapping[str, object]) -> Options:
    return Options.of(command, with_names_as_text(keywords))


def _opener(files: tuple[object, ...], needed: str) -> Open:
    return functools.partial(plan_tables, files, needed)
