"""Every option of a job. Each is a keyword in Python, and a flag of the command."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

from .._errors import InputError, check_choice
from .._inputs.batch import Missing
from .._inputs.labels import as_values
from .._ranking.thresholds import Measure

_EVALUATING = "confusion roc area"


def _option(
    group: str, commands: str, help: str, kind: Any = str, default: Any = None, source: str = ""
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


def _what(commands: str, help: str, kind: Any = str) -> Any:
    return _option("What to evaluate", commands, help, kind)


def _raster(commands: str, help: str, kind: Any = str) -> Any:
    return _option("Rasters", commands, help, kind, source="raster")


def _table(commands: str, help: str, kind: Any = str) -> Any:
    return _option("Tables", commands, help, kind, source="table")


def _best(help: str, kind: Any = float) -> Any:
    return _option("Best threshold", "roc", help, kind)


def _output(commands: str, help: str, kind: Any = str, default: Any = None) -> Any:
    return _option("Output", commands, help, kind, default)


def _running(commands: str, help: str, kind: Any = str) -> Any:
    return _option("Running", commands, help, kind)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where a flag takes text with commas, Python may give a list or a dict instead."""

    true: Any = _what(_EVALUATING, "The column, or the vector field, that holds the truth.")
    labels: Any = _what("confusion roc", "The classes in order, as a,b,c, unseen ones too.")
    names: Any = _what("confusion area", "Class names, as 1=water,2=forest or a two-column file.")
    positive: Any = _what("confusion roc", "The class that a score finds. Implied for 0 and 1.")
    one_vs_rest: bool = _what("confusion roc", "Take all other classes as negative.", bool)
    lower_is_positive: bool = _what("confusion roc", "Flag low scores first.", bool)
    ignore_true: Any = _what(_EVALUATING, "Skip samples whose truth is one of these values.")
    ignore_pred: Any = _what("confusion area", "Skip samples whose prediction is one of these.")
    ignore_score: Any = _what("confusion roc", "Skip samples whose score is one of these.")
    missing: Missing | None = _what(_EVALUATING, "Whether a missing value is an error.", Missing)
    encoding: Any = _what(_EVALUATING, "The encoding of text files, if it is not UTF-8.")
    sizes: Any = _what("area", "Stratum sizes, as a=10,b=90 or a two-column file.")
    strata: Any = _what("area", "The column or field of strata, if they are not the map's classes.")
    fpc: bool = _what("area", "Correct for a finite population, counted by --sizes.", bool)

    align: Any = _raster(
        _EVALUATING,
        "For grids that differ: the grid to count on, or pixels to compare by position.",
        Literal["true", "pred", "score", "pixels"],
    )
    band_true: int | None = _raster("confusion roc", "The truth's band, from 1.", int)
    band_pred: int | None = _raster("confusion area", "The map's band, from 1.", int)
    band_score: int | None = _raster("roc", "The score's band, from 1.", int)
    nodata_true: Any = _raster("confusion roc", "The truth's nodata in place of its tag, or none.")
    nodata_pred: Any = _raster("confusion area", "The map's nodata in place of its tag, or none.")
    nodata_score: Any = _raster("roc", "The score's nodata in place of its tag, or none.")
    remap_true: Any = _raster(_EVALUATING, "Recode the truth, as 21=2,22=2 or a two-column file.")
    remap_pred: Any = _raster("confusion area", "Recode the map likewise.")
    mask: Any = _raster(_EVALUATING, "Count only inside these polygons, or this raster's non-zero.")
    zones: Any = _raster("confusion roc", "A raster or polygons: add a result for each region.")
    zone_field: Any = _raster("confusion roc", "The field that names each polygon of --zones.")
    layer: Any = _raster(_EVALUATING, "The reference's layer, in a vector file that has several.")
    all_touched: bool = _raster("confusion roc", "Count each pixel that a polygon touches.", bool)
    agreement: Any = _raster("confusion", "Write a GeoTIFF of where the map is right and wrong.")

    pred: Any = _table("confusion area", "The column of predicted classes.")
    score: Any = _table("confusion roc", "A column of scores. Repeat it to compare.", list[str])
    threshold: Any = _table("confusion", "Flag each --score at or above this value.")
    class_scores: Any = _table("roc", "A column of scores for each class, as a,b,c.")
    lower: Any = _table("roc", "A --score whose low values are positive. Repeatable.", list[str])
    weight: Any = _table("confusion roc", "The column of sample weights.")
    by: Any = _table(
        "confusion roc", "Add a result for each value of a column. Repeatable.", list[str]
    )
    na: Any = _table(_EVALUATING, "What means missing in text, in place of NA,NaN,null.")
    decimal: Any = _table("confusion roc", "The decimal mark, where unclear.", Literal[".", ","])

    best: Measure | None = _best("The measure to choose by; youden by default.", Measure)
    cost_fp: float | None = _best("The cost of a false positive.")
    cost_fn: float | None = _best("The cost of a false negative.")
    min_precision: float | None = _best("The lowest precision to accept.")
    min_recall: float | None = _best("The lowest recall to accept.")
    max_fpr: float | None = _best("The highest false positive rate to accept.")

    intervals: bool = _output("confusion roc merge demo", "Add confidence intervals.", bool)
    level: float = _output(f"{_EVALUATING} merge demo", "The level of intervals.", float, 0.95)
    weights_are_counts: bool = _output("confusion roc merge", "Weights count repeated rows.", bool)
    kappa_weights: Any = _output(
        "confusion merge",
        "Add weighted kappa, for ordered classes.",
        Literal["linear", "quadratic"],
    )
    require: Any = _output(
        f"{_EVALUATING} merge demo",
        'Exit with 1 unless a rule such as "auc>=0.8" holds.',
        list[str],
    )
    save: Any = _output("confusion roc merge demo", "Save the result, to load or merge later.")
    plot: Any = _output(f"{_EVALUATING} merge demo", "Draw the plots to a PNG, SVG or PDF file.")
    html: Any = _output(f"{_EVALUATING} merge demo", "Write the report as one HTML page.")
    curve: Any = _output("roc merge", "Write the points of the curves to a CSV file.")

    threads: int | None = _running(f"{_EVALUATING} merge demo", "By default, all cores.", int)
    memory: Any = _running("roc merge", "Spill scores to disk past this size; 1GB by default.")
    spill_dir: Any = _running("roc merge", "The folder to spill to.")
    sketch: bool = _running("roc", "Approximate in one pass, with bounds on the AUC.", bool)
    scheduler: Any = _running("confusion roc", "The address of a Dask scheduler to run on.")

    @classmethod
    def of(cls, command: str, given: dict[str, Any]) -> "Options":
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

    def refuse(self, *names: str, because: str) -> None:
        """Refuse options that would otherwise be passed over in silence."""
        for name in names:
            if getattr(self, name) is not None and getattr(self, name) is not False:
                raise InputError(f"`{name}` does not apply {because}.")

    def only_for(self, source: str) -> None:
        """Refuse the options of the other kind of file."""
        others = [f.name for f in fields(self) if f.metadata["source"] not in ("", source)]
        self.refuse(*others, because=f"to {source}s")


def options_of(command: str) -> Iterator[Field[Any]]:
    """The options that a command takes."""
    return (option for option in fields(Options) if command in option.metadata["commands"])


def listed(given: Any, parse: Callable[[str], Any]) -> tuple[Any, ...]:
    """The values of an option that is text with commas, or a list."""
    values = given.split(",") if isinstance(given, str) else as_values(given)
    return tuple(parse(value) if isinstance(value, str) else value for value in values)
