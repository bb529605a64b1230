"""Every option of a job. Each is a keyword in Python, and a flag of the command."""

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import partial
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, get_args, get_origin

from .._confusion.formulas import KappaWeights
from .._errors import InputError, check_choice
from .._files import StrPath
from .._inputs.batch import Missing
from .._inputs.labels import LabelLike, as_values
from .._render.view import Rows
from .._results.metric import Method
from .._results.result import Result
from .._roc.thresholds import Measure

Names: TypeAlias = str | Iterable[str]
Values: TypeAlias = LabelLike | Iterable[LabelLike | None] | None
Pairs: TypeAlias = StrPath | Mapping[Any, Any]
"""A dict, text such as "1=a,2=b", or a file of two columns."""


class ArrowStream(Protocol):
    """A data frame, or anything else that offers its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Tables: TypeAlias = StrPath | ArrowStream | Iterable[StrPath | ArrowStream]
Features: TypeAlias = StrPath | ArrowStream
"""A file, or a pandas or GeoPandas frame."""
Align: TypeAlias = Literal["true", "pred", "score", "pixels", "rows"]
DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy"]

_EVALUATING = "confusion roc area"


def _option(
    group: str,
    commands: str,
    help: str,
    kind: object = str,
    default: object = None,
    source: str = "",
) -> Any:
    """`kind` is the type of the flag, and `source` the only kind of file that it applies to."""
    about = {
        "group": group,
        "commands": commands.split(),
        "help": help,
        "kind": kind,
        "source": source,
    }
    return field(default=False if kind is bool else default, metadata=about)


_what = partial(_option, "What to evaluate")
_raster = partial(_option, "Rasters", source="raster")
_design = partial(_option, "Most used", "sample", source="raster")
_points = partial(_option, "Points in a table", _EVALUATING, source="raster")
_table = partial(_option, "Tables", source="table")
_best = partial(_option, "Best threshold", "roc", kind=float)
_unsure = partial(_option, "Uncertainty")
_output = partial(_option, "Output")
_running = partial(_option, "Running")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where a flag takes text with commas, Python may give a list or a dict instead."""

    true: str | None = _what(_EVALUATING, "The column, or the vector field, that holds the truth.")
    labels: Values = _what("confusion roc", "The classes in order, as a,b,c, unseen ones too.")
    background: Values = _what("confusion", "Classes that count, but in no average, as a,b.")
    names: Pairs | None = _what(
        "confusion area sample", "Class names, as 1=water,2=forest or a two-column file."
    )
    positive: LabelLike | None = _what(
        "confusion roc", "The class that a score finds. Implied for 0 and 1."
    )
    threshold: float | str | None = _what("confusion", "Flag each score at or above this value.")
    one_vs_rest: bool = _what("confusion roc", "Take all other classes as negative.", bool)
    lower_is_positive: bool = _what("confusion roc", "Flag low scores first.", bool)
    logits: bool = _what(
        "confusion roc",
        "The scores are logits. For confusion, add top-5 accuracy, log loss and perplexity.",
        bool,
    )
    ignore_true: Values = _what(_EVALUATING, "Skip samples whose truth is one of these values.")
    ignore_pred: Values = _what(
        "confusion area sample", "Skip samples whose prediction is one of these."
    )
    ignore_score: Values = _what("confusion roc", "Skip samples whose score is one of these.")
    missing: Missing | None = _what(_EVALUATING, "Whether a missing value is an error.", Missing)
    encoding: str | None = _what(
        f"{_EVALUATING} sample", "The encoding of text files, if it is not UTF-8."
    )
    sizes: Pairs | None = _what("area", "Stratum sizes, as a=10,b=90 or a two-column file.")
    strata: str | None = _what(
        "area", "The column or field of strata, if they are not the map's classes."
    )
    unweighted: bool = _what(
        "confusion roc",
        "Count each point once, although a field says it was drawn by strata.",
        bool,
    )
    fpc: bool = _what("area", "Correct for a finite population, counted by --sizes.", bool)
    share_of: LabelLike | None = _what(
        "area", "The truth is the share of each unit, from 0 to 1, that is of this class."
    )

    out: StrPath | None = _design("Write the points to a GeoPackage, GeoJSON or CSV file.")
    per_class: int | Pairs | None = _design("The points in each class, as 50 or as 1=75,2=325.")
    size: int | None = _design("The points in all, shared in proportion to area.", int)
    target_se: float | None = _design("The standard error of overall accuracy to reach.", float)
    expected: float | Pairs | None = _design(
        "The user's accuracies that --target-se assumes, as 0.8 or as 1=0.7,2=0.9."
    )
    min_per_class: int | None = _design("The fewest points in a class; 50 by default.", int)

    x: str | None = _points("The column of eastings or longitudes.")
    y: str | None = _points("The column of northings or latitudes.")
    crs: str | None = _points(
        "The CRS of those columns, or of a file that has none, such as EPSG:32633."
    )

    align: Align | None = _what(
        f"{_EVALUATING} sample",
        "The grid to count on, if they differ; or pair pixels, or the rows of --truth, in order.",
        Align,
    )
    band_true: int | None = _raster("confusion roc", "The truth's band, from 1.", int)
    band_pred: int | None = _raster("confusion area sample", "The map's band, from 1.", int)
    band_score: int | None = _raster("confusion roc", "The score's band, from 1.", int)
    argmax: bool = _raster(
        "confusion", "The map has a band of scores for each of --labels: take the largest.", bool
    )
    nodata_true: float | str | None = _raster(
        "confusion roc", "The truth's nodata in place of its tag, or none."
    )
    nodata_pred: float | str | None = _raster(
        "confusion area sample", "The map's nodata in place of its tag, or none."
    )
    nodata_score: float | str | None = _raster(
        "confusion roc", "The score's nodata in place of its tag, or none."
    )
    remap_true: Pairs | None = _raster(
        _EVALUATING, "Recode the truth, as 21=2,22=2 or a two-column file."
    )
    remap_pred: Pairs | None = _raster(
        "confusion area sample", "Recode the map, as 21=2,22=2 or a two-column file."
    )
    threshold_true: float | str | None = _raster(
        "confusion roc", "Cut a grey truth: class 1 at or above this value, and class 0 below."
    )
    ignore_edges: int | None = _raster(
        "confusion roc", "Skip pixels that have another true class within so many pixels.", int
    )
    colors: Pairs | None = _raster(
        f"{_EVALUATING} sample",
        "The classes of colours, as #ff0000=road,#00ff00=tree, a two-column file, or auto.",
    )
    outside: LabelLike | None = _raster(
        "confusion roc", "The class of all that the reference's polygons do not cover."
    )
    strata_map: StrPath | None = _raster(
        "area", "The map that the sample was drawn on, if it is not the one assessed."
    )
    mask: Features | None = _raster(
        f"{_EVALUATING} sample", "Count only inside these polygons, or this raster's non-zero."
    )
    zones: Features | None = _raster(
        _EVALUATING, "A raster or polygons: add a result for each region."
    )
    zone_field: str | None = _raster(_EVALUATING, "The field that names each polygon of --zones.")
    post_stratify: bool = _raster(
        "area", "Estimate each zone from its own mapped areas, so that they add up to it.", bool
    )
    by_tile: bool = _raster("confusion roc", "Add a result for each pair of tiles.", bool)
    by_block: int | None = _raster(
        "confusion roc", "Add a result for each square of so many pixels a side.", int
    )
    suffix_true: str | None = _raster(
        "confusion roc", "How the names of the truth's tiles end, and their partners' do not."
    )
    suffix_pred: str | None = _raster("confusion roc", "The same for the map's or score's tiles.")
    layer: str | None = _what(
        _EVALUATING, "The reference's layer, in a vector file that has several."
    )
    all_touched: bool = _raster("confusion roc", "Count each pixel that a polygon touches.", bool)
    challenger: StrPath | Iterable[StrPath] | None = _raster(
        "confusion area", "Another map, to compare with the first. Repeatable.", list[str]
    )
    agreement: StrPath | None = _raster(
        "confusion area",
        "Write where the map is right and wrong: a GeoTIFF, a folder of them, or the points again.",
    )

    pred: Names | None = _table(
        "confusion area", "The column of predicted classes. Repeat it to compare.", list[str]
    )
    matrix: Rows | None = _table(
        "confusion area", "The file is an error matrix, whose rows are this side.", Rows
    )
    score: Names | None = _table(
        "confusion roc", "A column of scores. Repeat it to compare.", list[str]
    )
    class_scores: Names | None = _table(
        "confusion roc", "A column of scores for each class, as a,b,c."
    )
    multilabel: bool = _table(
        "confusion roc",
        "Rows have several labels: --true and --pred or --score name a column for each, as a,b,c.",
        bool,
    )
    lower: Names | None = _table(
        "roc", "A --score whose low values are positive. Repeatable.", list[str]
    )
    truth: Tables | None = _table(_EVALUATING, "Another table, which has the column of --true.")
    id: Names | None = _table(
        _EVALUATING, "A column that pairs rows with those of --truth. Repeatable.", list[str]
    )
    weight: str | None = _table("confusion roc", "The column of sample weights.")
    by: Names | None = _table(
        _EVALUATING,
        "Add a result for each value of a column, or period as in time:week. Repeatable.",
        list[str],
    )
    slice: Names | None = _table(
        "confusion roc", "As --by, but each apart from the others; a,b crosses two.", list[str]
    )
    date_order: DateOrder | None = _table(
        _EVALUATING, "Whether 01/02/2024 has the day or the month first.", DateOrder
    )
    na: Values = _option(
        "Tables", _EVALUATING, "What means missing in text, in place of NA,NaN,null."
    )
    decimal: DecimalMark | None = _option(
        "Tables", _EVALUATING, "The decimal mark, where unclear.", DecimalMark
    )

    best: Measure | None = _best("The measure to choose by; youden by default.", kind=Measure)
    cost_fp: float | None = _best("The cost of a false positive.")
    cost_fn: float | None = _best("The cost of a false negative.")
    min_precision: float | None = _best("The lowest precision to accept.")
    min_recall: float | None = _best("The lowest recall to accept.")
    max_fpr: float | None = _best("The highest false positive rate to accept.")

    intervals: bool = _unsure(
        "confusion roc merge demo", "Add the intervals that have a formula.", bool
    )
    bootstrap: int | None = _unsure(
        "confusion roc merge",
        "Add intervals to every figure, from so many replicates, such as 1000.",
        int,
    )
    cluster: str | None = _unsure(
        "confusion roc", "Resample the samples that share a value of this column or field together."
    )
    block: int | None = _unsure(
        "confusion roc",
        "Resample squares of so many pixels a side; 1 if pixels are independent.",
        int,
        source="raster",
    )
    seed: int | None = _unsure(
        "confusion roc merge sample", "The seed of all that is random; 0 by default.", int
    )
    level: float = _unsure(f"{_EVALUATING} merge demo", "The level of intervals.", float, 0.95)
    method: Method = _unsure(
        f"{_EVALUATING} merge",
        "Give textbook intervals: z standard errors to each side, or percentiles.",
        Literal["wald", "bootstrap"],
    )
    weights_are_counts: bool = _unsure("confusion roc merge", "Weights count repeated rows.", bool)

    metric: Names | None = _output(
        f"{_EVALUATING} merge",
        'Lead with a figure such as "recall[water]". The first sorts groups. Repeatable.',
        list[str],
    )
    calibration: bool = _output(
        "roc merge", "Add log loss, Brier score, ECE and reliability.", bool
    )
    kappa_weights: KappaWeights = _output(
        "confusion merge",
        "Add weighted kappa, for ordered classes.",
        Literal["linear", "quadratic"],
    )
    require: Names | None = _output(
        f"{_EVALUATING} merge demo",
        'Exit with 1 unless a rule such as "auc>=0.8" holds.',
        list[str],
    )
    min_group_size: int | None = _output(
        f"{_EVALUATING} merge", "The fewest samples of a group that is listed or checked.", int
    )
    baseline: StrPath | Result | None = _output(
        f"{_EVALUATING} merge", "An earlier JSON report or saved result, for change. rules."
    )
    rows: Rows | None = _output(
        "confusion area merge demo",
        "The side in the rows of a printed matrix; true by default.",
        Rows,
    )
    save: StrPath | None = _output(
        "confusion roc merge demo", "Save the result, to load or merge later."
    )
    plot: StrPath | None = _output(
        f"{_EVALUATING} merge demo", "Draw the plots to a PNG, SVG or PDF file."
    )
    html: StrPath | None = _output(
        f"{_EVALUATING} merge demo", "Write the report as one HTML page."
    )
    title: str | None = _output(f"{_EVALUATING} merge", "The heading of the report.")
    groups: StrPath | None = _output(
        f"{_EVALUATING} merge",
        "Write a row for each group to a CSV or Parquet file, or --by-block to a GeoTIFF.",
    )
    files: StrPath | None = _output(
        "demo", "Only write the small example files that the manual uses, to this folder."
    )
    curve: StrPath | None = _output("roc merge", "Write the points of the curves to a CSV file.")

    threads: int | None = _running(
        f"{_EVALUATING} merge demo sample", "By default, all cores that the job may use.", int
    )
    memory: int | str | None = _running(
        f"{_EVALUATING} merge",
        "The most that scores take before they spill to disk, and that --truth or --multilabel may "
        "take; 1GB, or less in a small container.",
    )
    spill_dir: StrPath | None = _running("roc merge", "The folder to spill to.")
    sketch: bool = _running("roc", "Approximate in one pass, with bounds on the AUC.", bool)
    scheduler: object = _running("confusion roc", "The address of a Dask scheduler to run on.")

    @classmethod
    def of(cls, command: str, given: Mapping[str, Any]) -> "Options":
        """The keywords of a call, checked."""
        known = {option.name: option.metadata["kind"] for option in options_of(command)}
        for name, value in given.items():
            if name not in known:
                close = "".join(f" Is it {n}?" for n in difflib.get_close_matches(name, known, 1))
                raise TypeError(f"{command} has no option {name}.{close}")
            if value is not None and get_origin(known[name]) is Literal:
                check_choice(name, value, get_args(known[name]))
        options = cls(**given)
        try:
            "".encode(options.text_encoding)
        except LookupError:
            raise InputError(f"`encoding` {options.encoding!r} is unknown; try cp1252.") from None
        return options

    @property
    def text_encoding(self) -> str:
        """The encoding of text files."""
        return self.encoding or "utf-8"

    @property
    def cut_at(self) -> float | None:
        """The `threshold` as a number, if there is one."""
        (threshold,) = listed([self.threshold], parse_number)
        if isinstance(threshold, str) or threshold != threshold:
            raise InputError(f"`threshold` is {threshold!r}; give a number.")
        return threshold

    @property
    def clustered(self) -> bool:
        """Whether the samples come in clusters."""
        return self.cluster is not None or self.block is not None

    @property
    def wants_intervals(self) -> bool:
        """Whether an interval or a test is asked for."""
        is_resampled = self.clustered or self.bootstrap is not None
        return bool(self.intervals or self.method or is_resampled or self.challenger)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"scheduler": None}  # a client cannot be sent to its workers

    def gives(self, name: str) -> bool:
        """Whether an option is given."""
        value = getattr(self, name)
        return value is not None and value is not False

    def refuse(self, name: str, *, because: str) -> None:
        """Refuse an option, if it is given, where the rest of the job leaves it nothing to do."""
        if self.gives(name):
            raise InputError(f"`{name}` does not apply {because}.")


class OptionPool:
    """Hands a job's options to the parts that read them, and knows which nothing took."""

    def __init__(self, options: Options) -> None:
        self.options = options
        """To choose by. Reading one here does not take it."""
        self._taken: set[str] = set()

    def take(self, name: str) -> Any:
        """The value of an option, which the caller promises to honour."""
        self._taken.add(name)
        return getattr(self.options, name)

    def accept(self, **usual: object) -> None:
        """Take options only if they ask for what happens anyway."""
        self._taken |= {name for name in usual if getattr(self.options, name) == usual[name]}

    def untaken(self, *also_taken: str) -> list[str]:
        """The options that were given, and that nothing took."""
        taken = self._taken.union(also_taken)
        names = (option.name for option in fields(Options) if option.name not in taken)
        return list(filter(self.options.gives, names))


def options_of(command: str) -> Iterator[Field[object]]:
    """The options that a command takes."""
    return (option for option in fields(Options) if command in option.metadata["commands"])


T = TypeVar("T")


def listed(given: object, parse: Callable[[str], T]) -> tuple[T, ...]:
    """The values of an option that is text with commas, or a list."""
    values = given.split(",") if isinstance(given, str) else as_values(given)
    return tuple(parse(value) if isinstance(value, str) else value for value in values)


def parse_number(text: str) -> int | float | str:
    """A typed number, infinite and NaN ones too. Other text is left for the reader to refuse."""
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        return float(text)
    return text
