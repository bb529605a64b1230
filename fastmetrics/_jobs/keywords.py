"""The options of each function on files, for type checkers. A test holds them to `Options`."""

from collections.abc import Iterable
from typing import TypedDict

from .._confusion.formulas import KappaWeights
from .._files import StrPath
from .._inputs.batch import Missing
from .._inputs.labels import LabelLike
from .._render.view import Rows
from .._results.metric import Method
from .._results.result import Result
from .._roc.thresholds import Measure
from .options import Align, DateOrder, DecimalMark, Features, Names, Pairs, Tables, Values


class _Every(TypedDict, total=False):
    true: str | None
    ignore_true: Values
    missing: Missing | None
    encoding: str | None
    layer: str | None
    na: Values
    decimal: DecimalMark | None
    level: float
    method: Method
    metric: Names | None
    require: Names | None
    min_group_size: int | None
    baseline: StrPath | Result | None
    groups: StrPath | None
    plot: StrPath | None
    html: StrPath | None
    title: str | None
    threads: int | None
    memory: int | str | None
    align: Align | None


class _OfClasses(_Every, total=False):
    names: Pairs | None
    ignore_pred: Values
    rows: Rows | None


class _Addable(_Every, total=False):
    labels: Values
    positive: LabelLike | None
    one_vs_rest: bool
    lower_is_positive: bool
    logits: bool
    ignore_score: Values
    intervals: bool
    bootstrap: int | None
    cluster: str | None
    seed: int | None
    weights_are_counts: bool
    unweighted: bool
    save: StrPath | None
    scheduler: object


class _Confusion(_OfClasses, _Addable, total=False):
    threshold: float | str | None
    background: Values
    kappa_weights: KappaWeights


class _Area(_OfClasses, total=False):
    sizes: Pairs | None
    strata: str | None
    fpc: bool
    share_of: LabelLike | None


class _Roc(_Addable, total=False):
    best: Measure | None
    cost_fp: float | None
    cost_fn: float | None
    min_precision: float | None
    min_recall: float | None
    max_fpr: float | None
    calibration: bool
    curve: StrPath | None
    spill_dir: StrPath | None


class _Raster(TypedDict, total=False):
    remap_true: Pairs | None
    mask: Features | None
    x: str | None
    y: str | None
    crs: str | None
    colors: Pairs | None
    zones: Features | None
    zone_field: str | None


class _Map(_Raster, total=False):
    band_pred: int | None
    nodata_pred: float | str | None
    remap_pred: Pairs | None
    agreement: StrPath | None


class _Reference(_Raster, total=False):
    band_true: int | None
    nodata_true: float | str | None
    band_score: int | None
    nodata_score: float | str | None
    all_touched: bool
    outside: LabelLike | None
    threshold_true: float | str | None
    ignore_edges: int | None
    by_tile: bool
    by_block: int | None
    suffix_true: str | None
    suffix_pred: str | None
    block: int | None


class _Table(TypedDict, total=False):
    truth: Tables | None
    id: Names | None


class _Columns(_Table, total=False):
    score: Names | None
    weight: str | None
    by: Names | None
    slice: Names | None
    date_order: DateOrder | None


class RasterConfusion(_Confusion, _Map, _Reference, total=False):
    argmax: bool
    challenger: StrPath | Iterable[StrPath] | None


class RasterRoc(_Roc, _Reference, total=False):
    """All keywords but `sketch`, which decides the type of the result."""


class RasterArea(_Area, _Map, total=False):
    strata_map: StrPath | None
    post_stratify: bool
    challenger: StrPath | Iterable[StrPath] | None


class RasterSample(TypedDict, total=False):
    out: StrPath | None
    per_class: int | Pairs | None
    size: int | None
    target_se: float | None
    expected: float | Pairs | None
    min_per_class: int | None
    seed: int | None
    names: Pairs | None
    ignore_pred: Values
    band_pred: int | None
    nodata_pred: float | str | None
    remap_pred: Pairs | None
    colors: Pairs | None
    mask: Features | None
    align: Align | None
    encoding: str | None
    threads: int | None


class TableConfusion(_Confusion, _Columns, total=False):
    pred: Names | None
    matrix: Rows | None
    class_scores: Names | None


class TableRoc(_Roc, _Columns, total=False):
    """All keywords but `sketch`, `class_scores` and `multilabel`, which set the result's type."""

    lower: Names | None


class TableArea(_Area, _Table, total=False):
    pred: Names | None
    matrix: Rows | None
    by: Names | None
    date_order: DateOrder | None
