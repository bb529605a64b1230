"""Area estimates as a kind of result: their tables, their plots and their metrics."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._confusion.kind import DISAGREEMENT_TITLES
from .._confusion.view import accuracy as draw_accuracy
from .._confusion.view import class_rows, estimates, shaded
from .._estimate import Estimate
from .._inputs.labels import sort_key
from .._plain import Json
from .._render.tables import (
    MAX_MATRIX_CLASSES,
    bracketed,
    level_of,
    matrix_table,
    overall_table,
    too_small,
)
from .._render.view import (
    Rivals,
    Section,
    Table,
    View,
    amount,
    class_name,
    group_name,
    plus_minus,
    printable,
    rate,
)
from .._results.kind import Drawing, Kind
from .._results.metric import Metric, Scope
from .._results.report import report_of
from .._results.result import Result
from .result import Stratified

if TYPE_CHECKING:
    from .._render.plots.layout import Panel

_ESTIMATORS = {
    "olofsson_2014": "Olofsson et al. (2014), with the map's classes as strata",
    "stehman_2014": "Stehman (2014), with strata other than the map's classes",
}
_ACCURACIES = "users_accuracy", "producers_accuracy"
_MATRIX = "Error matrix, in shares of the area"


def _tables(section: Section) -> Iterator[Table]:
    if section.on_paper:
        return _paper_tables(section)
    return _page_tables(section) if section.on_page else _plain_tables(section)


def _plain_tables(section: Section) -> Iterator[Table]:
    data = section.data
    cells = _Cells.of(data)
    header = ["Class", _area(data), "SE", "±", "User's", "SE", "±", "Producer's", "SE", "±"]
    rows = [
        [class_name(entry), *cells.in_three(entry["area"], amount)]
        + [cell for key in _ACCURACIES for cell in cells.in_three(entry[key], rate)]
        for entry in data["classes"]
    ]
    if not cells.is_wald:  # both ends take the room of the accuracies' standard errors
        header = ["Interval" if title == "±" else title for title in header]
        header, *rows = ([*row[:5], *row[6:8], row[9]] for row in (header, *rows))
    yield Table("Estimates", header, rows, 0, _meaning(section) + _why_wide(data))
    yield overall_table(section)
    yield from _matrices(section)
    yield from _mapped_areas(data)
    yield _strata(data)
    yield from _zones(section)


def _page_tables(section: Section) -> Iterator[Table]:
    data = section.data
    rows = list(map(_Cells.of(data).of_class, data["classes"]))
    estimated = _area(data).replace("Area", "Estimated area")
    header = ["Class", estimated, "User's accuracy", "Producer's accuracy"]
    yield _with_mapped(
        Table("Estimates", header, rows, 0, _meaning(section) + _why_wide(data)), data
    )
    yield from _zones(section)
    if "metrics" in data:  # which take the place of these figures at the top
        yield overall_table(section)
    yield from _matrices(section)
    yield _strata(data)


def _matrices(section: Section) -> Iterator[Table]:
    data = section.data
    if len(data["classes"]) <= MAX_MATRIX_CLASSES:
        show = (lambda share: _share(share) if share else "0") if section.on_page else _share
        yield matrix_table(section, _MATRIX, data["matrix"], show)
        yield _sample(section)


def _sample(section: Section, sides: tuple[str, str] = ("True", "Predicted")) -> Table:
    matrix = section.data["sample_matrix"]
    if "share_of" not in section.data.get("source", {}):
        return matrix_table(section, "Sample counts", matrix, amount, None, sides)
    title = "Sample, in sums of shares"
    return matrix_table(section, title, matrix, "{:,.1f}".format, None, sides)


def _with_mapped(table: Table, data: Json) -> Table:
    """A table of classes with the mapped area of each, if that is known, before its estimates."""
    areas = [entry["mapped_area"] for entry in data["classes"]]
    if None in areas:
        return table
    column = [
        _area(data).replace("Area", "Mapped area"),
        *(amount(round(x) if x >= 100 else x) for x in areas),
    ]
    pairs = zip([table.header, *table.rows], column, strict=True)
    header, *rows = ([name, mapped, *cells] for (name, *cells), mapped in pairs)
    return table._replace(header=header, rows=rows)


def _mapped_areas(data: Json) -> Iterator[Table]:
    """The area that the map gives each class, if it is known and the strata do not show it."""
    areas = [entry["mapped_area"] for entry in data["classes"]]
    sizes = sorted(entry["size"] for entry in data["strata"])
    if None not in areas and sorted(filter(None, areas)) != sizes:
        rows = [[class_name(entry), amount(entry["mapped_area"])] for entry in data["classes"]]
        yield Table("Mapped areas", ["Class", _area(data)], rows)


def _paper_tables(section: Section) -> Iterator[Table]:
    data = section.data
    cells = _Cells.of(data)
    rows = list(map(cells.of_class, data["classes"]))
    header = ["Class", _area(data), "User's accuracy", "Producer's accuracy"]
    note = f"Overall accuracy is {cells.rate(data['overall']['accuracy'])}. {_meaning(section)}"
    yield Table("Estimates", header, rows, 0, note.rstrip() + _why_wide(data))
    if len(data["classes"]) <= MAX_MATRIX_CLASSES:
        sides = "Reference", "Map"
        # Both ends would make the margins too wide for a page, and the first table has them.
        margin = cells.rate if cells.is_wald else lambda estimate: rate(estimate["value"], 3)
        shares = matrix_table(section, _MATRIX, data["matrix"], _share, margin, sides)
        yield shares._replace(note=f"{shares.note} {note}") if cells.is_wald else shares
        yield _sample(section, sides)
    yield overall_table(section)
    yield from _mapped_areas(data)
    yield _strata(data)
    yield from _zones(section)


def _zones(section: Section) -> Iterator[Table]:
    data = section.data
    listed = data.get("group_lists", [{}])[0]
    if not (zones := listed.get("groups")):
        return
    names, cells, rows = _names(data), _Cells.of(data), []
    for zone in sorted(zones, key=lambda zone: list(map(sort_key, zone["group"].values()))):
        areas = {entry["label"]: cells.area(entry["area"]) for entry in zone["classes"]}
        rows.append([group_name(zone["group"]), *(areas.get(label, "") for label in names)])
    note = _meaning(section) + _borrowed(zones)
    if left_out := listed["left_out"]:
        note += f" These are the least accurate of {len(zones) + left_out:,} zones."
    note += too_small(listed)
    yield Table(f"{_area(data)} by zone", ["Zone", *names.values()], rows, 0, note)


def _borrowed(zones: list[Json]) -> str:
    """A sentence that names each stratum that has no samples in a post-stratified zone."""
    lacking = []
    for zone in zones:
        if strata := [_stratum_name(entry) for entry in zone["strata"] if "borrowed" in entry]:
            lacking.append(f"{', '.join(strata)} in zone {group_name(zone['group'])}")
    if not lacking:
        return ""
    return (
        " Where a stratum has no points in a zone, the interval allows it to be of any class, and "
        f"the estimate takes its shares from the whole sample: {'; '.join(lacking)}."
    )


def _strata(data: Json) -> Table:
    rows = [[_stratum_name(s), amount(s["size"]), amount(s["n"])] for s in data["strata"]]
    return Table("Strata", ["Stratum", _area(data, "Size"), "Samples"], rows)


def _stratum_name(entry: Json) -> str:
    return class_name({"label": entry["stratum"]} | entry)


def _names(data: Json) -> dict[object, str]:
    return dict(zip(data["labels"], map(class_name, data["classes"]), strict=True))


def _area(data: Json, without_units: str = "Area") -> str:
    units = data.get("source", {}).get("units")
    return f"Area ({units})" if units else without_units


def _meaning(section: Section) -> str:
    if _Cells.of(section.data).is_wald:
        return f"Each ± is half of the {level_of(section)} confidence interval."
    if section.on_paper:  # a paper's tables all say what their brackets hold
        return ""
    return f"Each range is a {level_of(section)} confidence interval."


def _why_wide(data: Json) -> str:
    """Sentences that name each stratum that makes the interval of some areas wide."""
    names, widened = _names(data), defaultdict(list)
    for entry in data["intervals"]["wide_areas"]:
        widened[entry["stratum"]].append(names[entry["label"]])
    stratum_names = {entry["stratum"]: _stratum_name(entry) for entry in data["strata"]}
    return "".join(
        f" Stratum {stratum_names[stratum]} may hold more of class "
        f"{', '.join(classes)} than its samples show, so more samples there would narrow "
        f"{'that interval' if len(classes) == 1 else 'those intervals'}."
        for stratum, classes in widened.items()
    )


def _share(value: float) -> str:
    return rate(round(value, 12))  # or a sum of shares may show as 0.9999999999999999


def _reach(estimate: Json) -> float | None:
    return None if estimate["se"] is None else (estimate["high"] - estimate["low"]) / 2


class _Cells(NamedTuple):
    """Writes an estimate with ± if its interval is the textbook's, and otherwise with both ends."""

    is_wald: bool

    @classmethod
    def of(cls, data: Json) -> "_Cells":
        return cls(data["intervals"]["methods"]["area"] == "wald")

    def of_class(self, entry: Json) -> list[str]:
        accuracies = (self.rate(entry[key]) for key in _ACCURACIES)
        return [class_name(entry), self.area(entry["area"]), *accuracies]

    def in_three(self, estimate: Json, show: Callable[[float | None], str]) -> list[str]:
        if self.is_wald or estimate["se"] is None:
            interval = show(_reach(estimate))
        else:
            interval = f"{show(estimate['low'])} to {show(estimate['high'])}"
        return [show(estimate["value"]), show(estimate["se"]), interval]

    def area(self, estimate: Json) -> str:
        value, reach = estimate["value"], _reach(estimate)
        if reach is None:
            return f"{amount(value)} {'± undefined' if self.is_wald else '(undefined)'}"
        if self.is_wald:
            return plus_minus(value, reach)
        if "rounded" in estimate and reach > 1e-9 * value:
            return bracketed(estimate)
        if not reach > 1e-9 * value:
            return amount(value)
        # To the third digit of the estimate or of its reach, whichever is less.
        decimals = max(2 - math.floor(math.log10(min(reach, value) or reach)), 0)
        middle, low, high = (f"{estimate[key]:,.{decimals}f}" for key in ("value", "low", "high"))
        return f"{middle} ({low} to {high})"

    def rate(self, estimate: Json) -> str:
        if "rounded" in estimate and not self.is_wald:
            return bracketed(estimate)
        value, _, interval = self.in_three(estimate, lambda share: rate(share, 3))
        if estimate["value"] is None:
            return value
        return f"{value} ± {interval}" if self.is_wald else f"{value} ({interval})"


def _facts(data: Json) -> Iterator[tuple[str, str]]:
    correction = "; finite population correction" if data["fpc"] else ""
    yield "Estimator", _ESTIMATORS[data["estimator"]] + correction
    source = data.get("source", {})
    if "post_stratify" in source:
        yield "By zone", "post-stratified by each zone's own area of each stratum"
    if "share_of" in source:
        yield "Shares", f"each truth is its unit's share of class {printable(source['share_of'])}"


VIEW = View(
    heading="Area-adjusted accuracy",
    headlines=("accuracy", "quantity", "allocation"),
    tables=_tables,
    facts=_facts,
    rivals=Rivals("pred", "Prediction", "accuracy", "The design's paired test"),
    is_of_maps=True,
    rounds=True,
)


def draw_areas(result: Result, drawing: Drawing) -> list["Panel"]:
    """Each class's area, with its interval."""
    from .._render.plots.by_class import area_panel

    units = (report_of(result).source or {}).get("units")
    return [
        area_panel(
            names,
            estimates(rows, "area"),
            estimates(rows, "mapped_area").value,
            level,
            units and printable(units),
        )
        for names, rows, level in class_rows(result, drawing)
    ]


def draw_matrix(result: Result, drawing: Drawing) -> list["Panel"]:
    """The estimated matrix of the whole area."""
    title = "Estimated error matrix"
    cells = np.array(report_of(result).figures["matrix"], np.float64)
    return shaded(result, drawing, title, "Share of the area", cells, shares=True)


def _disagreement(part: str, title: str) -> Metric[Stratified]:
    def value(result: Stratified) -> float:
        """A zone without points has only borrowed its matrix."""
        return getattr(result.confusion.disagreement(), part) if result.n else math.nan

    return Metric(part, value, title)


def _by_class(name: str, estimate: Callable[..., Estimate]) -> Metric[Stratified]:
    def each(result: Stratified) -> list[Estimate]:
        return [
            estimate(result, label, level=result._level, method=result._method)
            for label in result.labels
        ]

    return Metric(name, each, scope=Scope.CLASS, is_estimate=True)


METRICS: tuple[Metric[Stratified], ...] = (
    Metric(
        "accuracy",
        lambda r: r.accuracy(level=r._level, method=r._method),
        "Overall accuracy",
        is_estimate=True,
    ),
    *(_disagreement(part, title) for part, title in DISAGREEMENT_TITLES.items()),
    _by_class("users_accuracy", Stratified.users_accuracy),
    _by_class("producers_accuracy", Stratified.producers_accuracy),
    _by_class("area", Stratified.area),
    _by_class("area_share", Stratified._area_share),
)


def _head(result: Stratified) -> Json:
    methods = {metric.name: result._method or "mover" for metric in METRICS if metric.is_estimate}
    names = result._stratum_names
    widening = {label: result._widening_stratum(label) for label in result.labels}
    wide = [
        {"label": label, "stratum": stratum}
        for label, stratum in widening.items()
        if stratum is not None
    ]
    return {
        "estimator": "olofsson_2014" if result._by_map_class else "stehman_2014",
        "fpc": result._fpc,
        "level": result._level,
        "intervals": {"level": result._level, "methods": methods, "wide_areas": wide},
        "labels": result.labels,
        "rows": "true",
        "matrix": result.confusion.matrix,
        "sample_matrix": result._sample.matrix,
        "strata": [
            {"stratum": key, "size": size, "n": int(n)}
            | ({"name": names[key]} if key in names else {})
            | ({} if n else {"borrowed": True})
            for (key, size), n in zip(result._sizes.items(), result._sampled, strict=True)
            if size
        ],
    }


def _classes(result: Stratified) -> list[Json]:
    entries = result._legend.entries()
    return [entry | {"mapped_area": result._mapped_area(entry["label"])} for entry in entries]


AREA: Kind[Stratified] = Kind(
    name="area",
    noun="area estimates",
    metrics=METRICS,
    head=_head,
    classes=_classes,
    view=VIEW,
    plots={"area": draw_areas, "accuracy": draw_accuracy, "matrix": draw_matrix},
    main_plots=("area", "accuracy"),
    page_plots=("matrix",),
)
