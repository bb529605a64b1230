"""The tables of a report, as cells of text that a terminal and a page can both lay out."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .words import TITLES, amount, class_name, group_name, input_name, printable, rate

MAX_MATRIX_CLASSES = 25

Data = dict[str, Any]


class Table(NamedTuple):
    """Rows whose first cell names them."""

    title: str
    header: list[str]
    rows: list[list[str]]
    footer: int = 0
    """How many of the last rows are totals or averages."""
    note: str = ""


def tables(data: Data) -> Iterator[Table]:
    """Everything that a result's `to_dict` holds for a reader, the main table first."""
    yield from _BY_KIND[data["kind"]](data)
    if "challengers" in data:
        yield _challengers(data)
    if data.get("groups"):
        yield _groups(data)
    if "requirements" in data:
        rows = [
            [printable(r["rule"]), _figure(r["value"]), "passed" if r["passed"] else "FAILED"]
            for r in data["requirements"]
        ]
        yield Table("Requirements", ["Rule", "Value", "Result"], rows)


def _confusion(data: Data) -> Iterator[Table]:
    classes = data["classes"]
    if len(classes) <= MAX_MATRIX_CLASSES:
        yield _matrix(data, "Error matrix", data["matrix"], amount, margins=True)
    yield _overall(data)
    keys = ["users_accuracy", "producers_accuracy", "specificity", "f1", "iou"]
    intervals = data.get("intervals", {}).get("classes", [{}] * len(classes))
    rows = [
        [class_name(entry), amount(entry["support"]), amount(entry["predicted"])]
        + [_bracketed(estimates.get(key, entry[key])) for key in keys]
        for entry, estimates in zip(classes, intervals, strict=True)
    ]
    for name in "macro", "weighted":
        averages = [rate(data["averages"][name][key]) for key in keys]
        rows.append([f"{name.title()} average", "", "", *averages])
    header = ["Class", "True", "Predicted", *(TITLES[key] for key in keys)]
    note = "User's accuracy is precision. Producer's accuracy is recall, or sensitivity."
    yield Table("Classes", header, rows, 2, note)
    if len(classes) > MAX_MATRIX_CLASSES and data["matrix"]:
        yield _largest_confusions(data)


def _matrix(
    data: Data, title: str, matrix: Any, show: Callable[[Any], str], *, margins: bool = False
) -> Table:
    classes = data["classes"]
    header = ["True \\ Predicted", *(printable(entry["label"]) for entry in classes), "Total"]
    rows = [
        [class_name(entry), *map(show, row), show(sum(row))]
        for entry, row in zip(classes, matrix, strict=True)
    ]
    totals = [sum(column) for column in zip(*matrix, strict=True)]
    rows.append(["Total", *map(show, totals), show(sum(totals))])
    if margins:
        header.append("Producer's")
        for row, entry in zip(rows, [*classes, None], strict=True):
            row.append(rate(entry["producers_accuracy"]) if entry else "")
        rows.append(["User's", *(rate(entry["users_accuracy"]) for entry in classes), "", ""])
    note = "Rows are the true (reference) class, and columns the predicted (map) class."
    return Table(title, header, rows, 1 + margins, note)


def _largest_confusions(data: Data) -> Table:
    classes, matrix = data["classes"], data["matrix"]
    cells = ((-n, i, j) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j)
    rows = [
        [
            f"{class_name(classes[i])} as {class_name(classes[j])}",
            amount(-n),
            rate(-n / classes[i]["support"]),
        ]
        for n, i, j in heapq.nsmallest(20, cells)
    ]
    note = f"The whole matrix of {len(classes)} classes is in the JSON and CSV formats."
    return Table(
        "Largest confusions", ["True as predicted", "Samples", "Of its class"], rows, 0, note
    )


def _overall(data: Data) -> Table:
    intervals = data.get("intervals", {})
    figures = {k: intervals.get(k, value) for k, value in data["overall"].items() if k in TITLES}
    rows = [[TITLES[key], rate(_value(figure))] for key, figure in figures.items()]
    if not any(isinstance(figure, dict) for figure in figures.values()):
        return Table("Overall", ["Metric", "Value"], rows)
    for row, figure in zip(rows, figures.values(), strict=True):
        row += [rate(figure["se"]), _span(figure)] if isinstance(figure, dict) else ["", ""]
    return Table("Overall", ["Metric", "Value", "SE", f"{_level(data)} interval"], rows)


def _area(data: Data) -> Iterator[Table]:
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
        "Estimates", header, rows, 0, f"± is half of the {_level(data)} confidence interval."
    )
    yield _overall(data)
    if len(data["classes"]) <= MAX_MATRIX_CLASSES:
        yield _matrix(data, "Error matrix, in shares of the area", data["matrix"], _share)
        yield _matrix(data, "Sample counts", data["sample_matrix"], amount)
    strata = [[printable(s["stratum"]), amount(s["size"]), amount(s["n"])] for s in data["strata"]]
    yield Table("Strata", ["Stratum", area if units else "Size", "Samples"], strata)


def _roc(data: Data) -> Iterator[Table]:
    yield _overall(data)
    if "gains" in data:
        rows = [
            [
                str(row["bin"]),
                *(amount(row[key]) for key in ("size", "positives")),
                *(rate(row[key]) for key in ("rate", "captured", "lift", "cumulative_lift")),
            ]
            for row in data["gains"]
        ]
        header = ["Decile", "Size", "Positives", "Rate", "Captured", "Lift", "Cumulative lift"]
        yield Table("Deciles", header, rows)
    if best := data.get("best_threshold"):
        confusion = best["confusion"]
        title = f"Best threshold by {best['by']}: {best['threshold']}"
        side = "below" if data["lower_is_positive"] else "above"
        table = _matrix(confusion, title, confusion["matrix"], amount, margins=True)
        yield table._replace(note=f"{table.note} Scores at or {side} the threshold are flagged.")


def _multiclass(data: Data) -> Iterator[Table]:
    yield _overall(data)
    keys = ["auc", "average_precision", "ks"]
    intervals = data.get("intervals", {}).get("classes", [{}] * len(data["classes"]))
    rows = [
        [class_name(entry), amount(entry["positives"])]
        + [_bracketed(estimates.get(key, entry[key])) for key in keys]
        for entry, estimates in zip(data["classes"], intervals, strict=True)
    ]
    for name, averages in data["averages"].items():
        rows.append([f"{name.title()} average", "", rate(averages["auc"]), "", ""])
    header = ["Class", "Samples", *(TITLES[key] for key in keys)]
    yield Table("Each class against the rest", header, rows, 2)


def _challengers(data: Data) -> Table:
    first, rows = input_name(data, "score"), []
    for challenger in data["challengers"]:
        test = challenger["comparison"]
        auc = challenger.get("intervals", challenger["overall"])["auc"]
        p_value = "undefined" if test["p_value"] is None else f"{test['p_value']:.4g}"
        difference = _bracketed(test["difference"])
        name = input_name(challenger, "score") or ""
        rows.append([name, _bracketed(auc), difference, rate(test["z"], 3), p_value])
    note = (
        f"The difference is the AUC of {first} less the challenger's, so it is negative where the "
        "challenger is better. DeLong's paired test uses the rows that have both scores."
    )
    return Table("Challengers", ["Score", "AUC", "Difference", "z", "p"], rows, 0, note)


def _groups(data: Data) -> Table:
    shown = "accuracy", "kappa", "kappa_linear", "kappa_quadratic", "balanced_accuracy"
    keys = [key for key in data["overall"] if key in shown or data["kind"] != "confusion"]
    rows = [
        [group_name(group["group"]), amount(group["n"])]
        + [_bracketed(group.get("intervals", {}).get(key, group["overall"][key])) for key in keys]
        for group in data["groups"]
    ]
    columns = printable(", ".join(data["groups"][0]["group"]))
    return Table("Groups", [columns, "Samples", *(TITLES[key] for key in keys)], rows)


def _share(value: float) -> str:
    return rate(round(value, 12))  # or a sum of shares may show as 0.9999999999999999


def _level(data: Data) -> str:
    return f"{100 * data.get('intervals', data)['level']:g}%"


def _value(figure: Any) -> Any:
    return figure["value"] if isinstance(figure, dict) else figure


def _figure(value: Any) -> str:
    return amount(value) if isinstance(value, int) else rate(value, 6)


def _span(estimate: Data) -> str:
    return (
        "undefined"
        if estimate["low"] is None
        else f"{rate(estimate['low'])} to {rate(estimate['high'])}"
    )


def _bracketed(figure: Any) -> str:
    if not isinstance(figure, dict) or figure["value"] is None:
        return rate(_value(figure))
    return f"{rate(figure['value'])} ({_span(figure)})"


def _plus_minus(estimate: Data, show: Callable[[Any], str]) -> list[str]:
    reach = None if estimate["se"] is None else (estimate["high"] - estimate["low"]) / 2
    return [show(estimate["value"]), show(estimate["se"]), show(reach)]


_BY_KIND: dict[str, Callable[[Data], Iterator[Table]]] = {
    "confusion": _confusion,
    "area": _area,
    "roc": _roc,
    "roc_sketch": _roc,
    "multiclass_roc": _multiclass,
}
