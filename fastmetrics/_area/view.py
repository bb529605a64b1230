"""The tables and plots of area estimates."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from .._confusion.drawing import class_rows, estimates, shaded
from .._core.kind import Drawing
from .._core.result import report_of
from .._plain import Json
from .._render.tables import MAX_MATRIX_CLASSES, level_of, matrix_table, overall_table
from .._render.view import Section, Table, View
from .._render.words import amount, class_name, printable, rate
from .result import Stratified

if TYPE_CHECKING:
    from .._render.plots.layout import Panel

_ESTIMATORS = {
    "olofsson_2014": "Olofsson et al. (2014), with the map's classes as strata",
    "stehman_2014": "Stehman (2014), with strata other than the map's classes",
}


def _tables(section: Section) -> Iterator[Table]:
    data = section.data
    units = data.get("source", {}).get("units")
    area = f"Area ({units})" if units else "Area"
    rows = [
        [class_name(entry), *_plus_minus(entry["area"], amount)]
        + [
            cell
            for key in ("users_accuracy", "producers_accuracy")
            for cell in _plus_minus(entry[key], rate)
        ]
        for entry in data["classes"]
    ]
    header = ["Class", area, "SE", "±", "User's", "SE", "±", "Producer's", "SE", "±"]
    yield Table(
        "Estimates", header, rows, 0, f"± is half of the {level_of(data)} confidence interval."
    )
    yield overall_table(section)
    if len(data["classes"]) <= MAX_MATRIX_CLASSES:
        yield matrix_table(data, "Error matrix, in shares of the area", data["matrix"], _share)
        yield matrix_table(data, "Sample counts", data["sample_matrix"], amount)
    strata = [[printable(s["stratum"]), amount(s["size"]), amount(s["n"])] for s in data["strata"]]
    yield Table("Strata", ["Stratum", area if units else "Size", "Samples"], strata)


def _share(value: float) -> str:
    return rate(round(value, 12))  # or a sum of shares may show as 0.9999999999999999


def _plus_minus(estimate: Json, show: Callable[[float | None], str]) -> list[str]:
    reach = None if estimate["se"] is None else (estimate["high"] - estimate["low"]) / 2
    return [show(estimate["value"]), show(estimate["se"]), show(reach)]


def _facts(data: Json) -> Iterator[tuple[str, str]]:
    correction = "; finite population correction" if data["fpc"] else ""
    yield "Estimator", _ESTIMATORS[data["estimator"]] + correction


VIEW = View(
    heading="Area-adjusted accuracy",
    headlines=("accuracy", "quantity", "allocation"),
    tables=_tables,
    facts=_facts,
)


def draw_areas(result: Stratified, drawing: Drawing) -> list["Panel"]:
    """Each class's area, with its interval."""
    from .._render.plots.by_class import area_panel

    units = (report_of(result).source or {}).get("units")
    return [
        area_panel(names, estimates(rows, "area"), level, units and printable(units))
        for names, rows, level in class_rows(result, drawing)
    ]


def draw_matrix(result: Stratified, drawing: Drawing) -> list["Panel"]:
    """The estimated matrix of the whole area."""
    title, cells = "Estimated error matrix", result.confusion.matrix
    return shaded(result, drawing, title, "Share of the area", cells, shares=True)
