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
_SWITCH = ""
"""The placeholder of a flag that takes no value."""
FORMAT_HELP = "Print the report as text (the default), json, csv, markdown or latex."
"""The meaning of --format, the one flag that is no option of a job."""


def _option(
    group: str,
    commands: str,
    placeholder: str,
    kind: object = str,
    default: object = None,
    *,
    source: str = "",
    help: str,
    **help_by_command: str,
) -> Any:
    """`kind` is the type of the flag, and `source` the only kind of file that it applies to.

    `help` must hold for all the commands, and name every choice. A command's own --help may
    replace it with something more exact.
    """
    is_switch = placeholder == _SWITCH
    about = {
        "group": group,
        "commands": commands.split(),
        "placeholder": placeholder,
        "help": help,
        "help_by_command": help_by_command,
        "kind": bool if is_switch else kind,
        "source": source,
    }
    return field(default=False if is_switch else default, metadata=about)


_sides = partial(_option, "Truth and prediction")
_drawing = partial(_option, "Drawing a sample", source="raster")
_areas = partial(_option, "Areas")
_classes = partial(_option, "Classes")
_scores = partial(_option, "Scores")
_skipping = partial(_option, "What to skip")
_grouping = partial(_option, "Groups")
_figures = partial(_option, "Figures")
_best = partial(_option, "Best threshold")
_rules = partial(_option, "Rules and baselines")
_intervals = partial(_option, "Intervals")
_joining = partial(_option, "The truth in another table", source="table")
_text = partial(_option, "Reading text files")
_rasters = partial(_option, "Rasters and tiles")
_features = partial(_option, "Points and polygons")
_output = partial(_option, "Output")
_running = partial(_option, "Running")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where a flag takes text with commas, Python may give a list or a dict instead.

    The help and the manual list the options and their groups in this order.
    """

    # A formatter would give every argument a line, and make this table twice as long.
    # fmt: off
    true: str | None = _sides(_EVALUATING, "COLUMN",
        help="The column, or the field of points or polygons, that holds the truth.")
    pred: Names | None = _sides("confusion area", "COLUMN", list[str], source="table",
        help="The column of predicted classes. Repeat it to compare models.")
    score: Names | None = _sides("confusion roc", "COLUMN", list[str], source="table",
        help="The column of scores. Repeat it in roc to compare models.",
        confusion="The column of scores to cut at --threshold.",
        roc="The column of scores. Repeat it to compare models.")
    class_scores: Names | None = _sides("confusion roc", "COLUMNS", source="table",
        help="A column of scores for each class, as a,b,c, or one column of lists.",
        confusion="A column of scores for each class, as a,b,c, or one column of lists. The "
                  "largest score wins.")
    multilabel: bool = _sides("confusion roc", _SWITCH, source="table",
        help="Rows have several labels: --true, and --pred or --score, name a column for each, as "
             "a,b,c.",
        roc="Rows have several labels: --true and --score name a column for each, as a,b,c.")
    weight: str | None = _sides("confusion roc", "COLUMN", source="table",
        help="The column of sample weights.")
    challenger: StrPath | Iterable[StrPath] | None = _sides("confusion area", "MAP", list[str],
        source="raster",
        help="Another map, to test against the first. Repeatable.")
    matrix: Rows | None = _sides("confusion area", "SIDE", Rows, source="table",
        help="The file is an error matrix, whose rows are the true or the pred classes.")

    out: StrPath | None = _drawing("sample", "FILE",
        help="Write the points to a GeoPackage, GeoJSON or CSV file.")
    per_class: int | Pairs | None = _drawing("sample", "N",
        help="Draw so many points in each class, as 50 or 1=75,2=325.")
    size: int | None = _drawing("sample", "N", int,
        help="Draw so many points in all, shared among classes by area.")
    target_se: float | None = _drawing("sample", "SE", float,
        help="Draw enough points for this standard error of overall accuracy.")
    expected: float | Pairs | None = _drawing("sample", "SHARE",
        help="The user's accuracies that --target-se assumes, as 0.8 or 1=0.7,2=0.9.")
    min_per_class: int | None = _drawing("sample", "N", int,
        help="The fewest points per class with --size or --target-se; 50 by default.")

    sizes: Pairs | None = _areas("area", "PAIRS",
        help="The size of each stratum, as a=10,b=90 or a two-column file. By default the map is "
             "measured.")
    strata: str | None = _areas("area", "COLUMN",
        help="The column of strata, if they are not the map's classes. Needs --sizes.")
    strata_map: StrPath | None = _areas("area", "MAP", source="raster",
        help="The map that the sample was drawn on, if another is assessed.")
    post_stratify: bool = _areas("area", _SWITCH, source="raster",
        help="Make each zone's areas add up to its size, using its own mapped areas.")
    fpc: bool = _areas("area", _SWITCH,
        help="Correct for a finite population. --sizes must count its units, such as pixels.")
    share_of: LabelLike | None = _areas("area", "CLASS",
        help="The truth is this class's share of each unit, from 0 to 1.")

    labels: Values = _classes("confusion roc", "CLASSES",
        help="All classes in order, as a,b,c, including any that never occur.",
        roc="The classes of the columns of --class-scores or --multilabel, in order, as a,b,c.")
    names: Pairs | None = _classes("confusion area sample", "PAIRS",
        help="Class names, as 1=water,2=forest or a two-column file.")
    background: Values = _classes("confusion", "CLASSES",
        help="Count these classes, but leave them out of averages.")
    remap_true: Pairs | None = _classes(_EVALUATING, "PAIRS", source="raster",
        help="Recode the truth that a map is assessed on, as 21=2,22=2 or a two-column file.")
    remap_pred: Pairs | None = _classes("confusion area sample", "PAIRS", source="raster",
        help="Recode the map, as 21=2,22=2 or a two-column file.")
    colors: Pairs | None = _classes(f"{_EVALUATING} sample", "PAIRS", source="raster",
        help="Read a picture's colours as classes: #ff0000=road,#00ff00=tree, a file, or auto.")

    positive: LabelLike | None = _scores("confusion roc", "CLASS",
        help="The class that a score finds; implied for 0 and 1.",
        confusion="The class that a score finds, or whose errors --agreement shows; implied for 0 "
                  "and 1.")
    one_vs_rest: bool = _scores("confusion roc", _SWITCH,
        help="Take all classes but --positive as negative.")
    threshold: float | str | None = _scores("confusion", "NUMBER",
        help="Predict the positive class at or above this score.")
    lower_is_positive: bool = _scores("confusion roc", _SWITCH, help="Low scores mean positive.")
    lower: Names | None = _scores("roc", "COLUMN", list[str], source="table",
        help="One --score whose low values mean positive. Repeatable.")
    logits: bool = _scores("confusion roc", _SWITCH,
        help="The scores are logits: confusion adds top-5 accuracy, log loss and perplexity, and "
             "roc applies a sigmoid or softmax.",
        confusion="The scores of --class-scores or --argmax are logits: add top-5 accuracy, log "
                  "loss and perplexity.",
        roc="The scores are logits: take probabilities from a sigmoid, or with --class-scores "
            "from a softmax.")
    argmax: bool = _scores("confusion", _SWITCH, source="raster",
        help="The map has a band of scores for each of --labels. The largest wins.")

    missing: Missing | None = _skipping(_EVALUATING, "ACTION", Missing,
        help="At a missing value, raise an error (the default) or skip the sample. Nodata is "
             "always skipped.")
    ignore_true: Values = _skipping(_EVALUATING, "VALUES",
        help="Skip samples with these truths, as 0,255.")
    ignore_pred: Values = _skipping("confusion area sample", "VALUES",
        help="Skip samples with these predictions.",
        sample="Draw no points in these classes, as 0,255.")
    ignore_score: Values = _skipping("confusion roc", "VALUES",
        help="Skip samples with these scores.")
    nodata_true: float | str | None = _skipping("confusion roc", "VALUE", source="raster",
        help="Replace the reference raster's nodata value; none switches it off.")
    nodata_pred: float | str | None = _skipping("confusion area sample", "VALUE", source="raster",
        help="Replace the map's nodata value; none switches it off.")
    nodata_score: float | str | None = _skipping("confusion roc", "VALUE", source="raster",
        help="Replace the score raster's nodata value; none switches it off.")
    mask: Features | None = _skipping(f"{_EVALUATING} sample", "FILE", source="raster",
        help="Use only what lies inside these polygons, or where this raster is not 0.")
    ignore_edges: int | None = _skipping("confusion roc", "PIXELS", int, source="raster",
        help="Skip pixels that have another true class within this distance.")

    by: Names | None = _grouping(_EVALUATING, "COLUMN", list[str], source="table",
        help="Add a result for each value of a table's column, or each period as in time:hour, "
             ":day, :week or :month. Repeat it to cross columns.")
    slice: Names | None = _grouping("confusion roc", "COLUMN", list[str], source="table",
        help="Like --by, but repeating it keeps columns apart; a,b crosses two.")
    zones: Features | None = _grouping(_EVALUATING, "FILE", source="raster",
        help="Add a result for each region of these polygons or this raster.")
    zone_field: str | None = _grouping(_EVALUATING, "FIELD", source="raster",
        help="The field that names each polygon of --zones.")
    by_tile: bool = _grouping("confusion roc", _SWITCH, source="raster",
        help="Add a result for each pair of tiles in two folders.")
    by_block: int | None = _grouping("confusion roc", "PIXELS", int, source="raster",
        help="Add a result for each square of a raster, with this side.")
    min_group_size: int | None = _grouping(f"{_EVALUATING} merge", "N", int,
        help="Leave groups with fewer samples out of the list, and out of rules with each., gap. "
             "or ratio.")

    metric: Names | None = _figures(f"{_EVALUATING} merge", "FIGURE", list[str],
        help="Lead the report with a figure, named as in a rule. Repeatable; the first sorts "
             "groups and compares models.",
        merge="Lead the report with a figure, named as in a rule. Repeatable; the first sorts "
              "groups.")
    calibration: bool = _figures("roc merge", _SWITCH,
        help="Check scores as probabilities: add log loss, Brier score, ECE and reliability.")
    kappa_weights: KappaWeights = _figures("confusion merge", "KIND",
        Literal["linear", "quadratic"],
        help="Add kappa with linear or quadratic weights, for ordered classes.")

    best: Measure | None = _best("roc", "MEASURE", Measure,
        help="Choose the threshold by youden (recall less false positive rate; the default), "
             "closest (to the ROC's ideal corner), f1, precision, recall or cost.")
    cost_fp: float | None = _best("roc", "COST", float,
        help="The cost of a false positive, for --best cost.")
    cost_fn: float | None = _best("roc", "COST", float,
        help="The cost of a false negative, for --best cost.")
    min_precision: float | None = _best("roc", "SHARE", float,
        help="The lowest precision that the threshold may give.")
    min_recall: float | None = _best("roc", "SHARE", float,
        help="The lowest recall that the threshold may give.")
    max_fpr: float | None = _best("roc", "SHARE", float,
        help="The highest false positive rate that the threshold may give.")

    require: Names | None = _rules(f"{_EVALUATING} merge demo", "RULE", list[str],
        help="Exit with status 1 unless this rule holds. Repeatable.")
    baseline: StrPath | Result | None = _rules(f"{_EVALUATING} merge", "FILE",
        help="An earlier result, from --save or --format json, for rules with the prefix change.",
        area="An earlier report from --format json, for rules with the prefix change.")

    intervals: bool = _intervals("confusion roc merge demo", _SWITCH,
        help="Add the confidence intervals that have a formula.")
    bootstrap: int | None = _intervals("confusion roc merge", "N", int,
        help="Add intervals to every figure, from N resamples, such as 1000.")
    cluster: str | None = _intervals("confusion roc", "COLUMN",
        help="Add intervals, resampling together the samples that share a value, such as a "
             "patient.")
    block: int | None = _intervals("confusion roc", "PIXELS", int, source="raster",
        help="Add intervals, resampling a raster's squares with this side; 1 if pixels are "
             "independent.")
    level: float = _intervals(f"{_EVALUATING} merge demo", "SHARE", float, 0.95,
        help="The confidence level; 0.95 by default.")
    method: Method = _intervals(f"{_EVALUATING} merge", "METHOD", Literal["wald", "bootstrap"],
        help="Give textbook intervals: wald (value ± z standard errors) or bootstrap "
             "(percentiles).",
        area="With wald, give the textbook's intervals: value ± z standard errors.")
    weights_are_counts: bool = _intervals("confusion roc merge", _SWITCH,
        help="Each weight says how often its row occurs. Weighted intervals need this or clusters.")

    truth: Tables | None = _joining(_EVALUATING, "TABLE",
        help="The table that holds --true. Pair rows with --id or --align rows.")
    id: Names | None = _joining(_EVALUATING, "COLUMN", list[str],
        help="A column that identifies rows in both tables. Repeatable.")

    encoding: str | None = _text(f"{_EVALUATING} sample", "NAME",
        help="The encoding, such as cp1252; UTF-8 by default.")
    na: Values = _text(_EVALUATING, "WORDS",
        help="The words that mean missing; NA,NaN,null by default.")
    decimal: DecimalMark | None = _text(_EVALUATING, "MARK", DecimalMark,
        help='The decimal mark, "." or ",", where a file leaves it unclear.')
    date_order: DateOrder | None = _text(_EVALUATING, "ORDER", DateOrder, source="table",
        help="Whether 01/02/2024 is dmy or mdy, when grouping by period.")

    align: Align | None = _rasters(f"{_EVALUATING} sample", "GRID", Align,
        help="If grids differ, whose pixels to count: true, pred or score. To pair by position "
             "instead, give pixels for rasters or rows for --truth.",
        area="Give pred to read a raster on another grid, such as --mask, at the map's pixels. "
             "Give rows to pair --truth by position.",
        sample="Give pred to read a --mask on another grid at the map's pixels.")
    band_true: int | None = _rasters("confusion roc", "N", int, source="raster",
        help="The reference's band, counted from 1.")
    band_pred: int | None = _rasters("confusion area sample", "N", int, source="raster",
        help="The map's band, counted from 1.")
    band_score: int | None = _rasters("confusion roc", "N", int, source="raster",
        help="The score's band, counted from 1.")
    threshold_true: float | str | None = _rasters("confusion roc", "NUMBER", source="raster",
        help="Cut a grey reference raster: class 1 at or above this value, else 0.")
    suffix_true: str | None = _rasters("confusion roc", "TEXT", source="raster",
        help="An ending of the reference tiles' names, such as _label, to drop before pairing.")
    suffix_pred: str | None = _rasters("confusion roc", "TEXT", source="raster",
        help="An ending of the other tiles' names, to drop before pairing.")

    layer: str | None = _features(_EVALUATING, "NAME",
        help="The truth's layer, if its file has several.")
    x: str | None = _features(_EVALUATING, "COLUMN", source="raster",
        help="The column of eastings or longitudes.")
    y: str | None = _features(_EVALUATING, "COLUMN", source="raster",
        help="The column of northings or latitudes.")
    crs: str | None = _features(_EVALUATING, "CRS", source="raster",
        help="The coordinate system of a file that states none: EPSG:32633, say, or map for the "
             "map's.")
    outside: LabelLike | None = _features("confusion roc", "CLASS", source="raster",
        help="The true class outside all polygons. By default those pixels are skipped.")
    all_touched: bool = _features("confusion roc", _SWITCH, source="raster",
        help="Count every pixel that a polygon touches, whether or not it holds the centre.")
    unweighted: bool = _features("confusion roc", _SWITCH,
        help="Count each point once, although they were drawn by strata.")

    title: str | None = _output(f"{_EVALUATING} merge", "TEXT", help="The heading of the report.")
    rows: Rows | None = _output("confusion area merge demo", "SIDE", Rows,
        help="Put true (the default) or pred classes in a printed matrix's rows.")
    html: StrPath | None = _output(f"{_EVALUATING} merge demo", "FILE",
        help="Write the report as one HTML page.")
    plot: StrPath | None = _output(f"{_EVALUATING} merge demo", "FILE",
        help="Draw the plots to a PNG, SVG or PDF file.")
    save: StrPath | None = _output("confusion roc merge demo", "FILE",
        help="Save the result, to load, merge or use as a baseline.")
    groups: StrPath | None = _output(f"{_EVALUATING} merge", "FILE",
        help="List the groups in a CSV or Parquet file, not in the report, or map --by-block in a "
             "GeoTIFF.",
        area="List the groups in a CSV or Parquet file, not in the report.",
        merge="List the groups in a CSV or Parquet file, not in the report.")
    curve: StrPath | None = _output("roc merge", "FILE",
        help="Write the points of the curves to a CSV file.")
    agreement: StrPath | None = _output("confusion area", "FILE", source="raster",
        help="Write where the map is right and wrong: a GeoTIFF, a folder for tiles, or the "
             "marked points.",
        area="Write the points again, marked with whether the map is right there.")
    files: StrPath | None = _output("demo", "FOLDER",
        help="Only write the manual's example files to this folder.")

    threads: int | None = _running(f"{_EVALUATING} merge demo sample", "N", int,
        help="How many threads to use; by default FASTMETRICS_THREADS, or else all cores within a "
             "container's quota.")
    memory: int | str | None = _running(f"{_EVALUATING} merge", "SIZE",
        help="The budget for scores, which then spill to disk, and for --truth or --multilabel; "
             "1GB by default, less in small containers.",
        confusion="The most that --truth or --multilabel may hold; 1GB by default, less in small "
                  "containers.",
        area="The most that --truth may hold; 1GB by default, less in small containers.",
        merge="The budget for scores, which then spill to disk; 1GB by default, less in small "
              "containers.")
    spill_dir: StrPath | None = _running("roc merge", "FOLDER",
        help="Where scores spill; by default the temporary folder.")
    sketch: bool = _running("roc", _SWITCH,
        help="Approximate in one pass without disk, and give bounds on the AUC.")
    seed: int | None = _running("confusion roc merge sample", "N", int,
        help="The seed of all random draws; 0 by default.")
    scheduler: object = _running("confusion roc", "ADDRESS", help="Run on this Dask scheduler.")
    # fmt: on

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
