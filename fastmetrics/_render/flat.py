"""A report without nesting: the figures that rules and `figures` read, and their CSV table."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from .._plain import Json
from .view import Rows, Section, input_name, printable

_AT_THE_TOP = "n", "positives", "negatives", "skipped_cells", "seed"


class Flat(NamedTuple):
    """Figures by name. Each is a number of the JSON or, with an interval, a dict of its parts."""

    overall: Json
    classes: list[Json]
    """An entry for each class, which also has its label and any name."""


def flatten(data: Json) -> Flat:
    """Every figure of a result's JSON, under a name such as "skipped.total" or "macro.f1"."""
    intervals = data.get("intervals", {})
    overall = {key: data[key] for key in _AT_THE_TOP if key in data}
    overall |= _under("skipped", data.get("skipped", {}))
    overall |= _with_intervals(data.get("overall", {}), intervals)
    for average, figures in data.get("averages", {}).items():
        estimates = intervals.get("averages", {}).get(average, {})
        overall |= _under(average, _with_intervals(figures, estimates))
    for name, summary in data.get("across_groups", {}).items():
        overall |= {f"{prefix}.{name}": value for prefix, value in summary.items()}
    overall |= data.get("metrics", {})
    overall |= _under("comparison", data.get("comparison", {}))
    if best := data.get("best_threshold"):
        positive = best["confusion"]["classes"][1]
        overall["best_threshold"] = best["threshold"]
        overall |= {f"best_threshold.{key}": positive[key] for key in ("tp", "fp", "fn", "tn")}
    classes = data.get("classes", [])
    if "classes" in intervals:
        pairs = zip(classes, intervals["classes"], strict=True)
        classes = [_with_intervals(entry, estimates) for entry, estimates in pairs]
    return Flat(overall, classes)


def _under(parent: str, figures: Json) -> Json:
    return {f"{parent}.{name}": figure for name, figure in figures.items()}


def _with_intervals(figures: Json, intervals: Json) -> Json:
    return {
        name: intervals[name] | {"value": value} if isinstance(intervals.get(name), dict) else value
        for name, value in figures.items()
    }


def parts_of(figure: Any) -> Json:
    """A figure's "value", and the other parts of its interval if it has one."""
    return figure if isinstance(figure, dict) else {"value": figure}


def as_number(value: float | str | None) -> float:
    """A number of the JSON as it was: null stands for NaN, and text for an infinity."""
    if value is None:
        return math.nan
    return value if isinstance(value, int) else float(value)


FIGURE = ("value", "se", "low", "high")

Row = tuple[object, object, str, object]  # label, predicted label, metric, figure


def as_csv(sections: Sequence[Section]) -> str:
    """A report, for a spreadsheet or a data frame."""
    data, *further = (section.data for section in sections)
    failures = [(r["rule"], f) for r in data.get("requirements", ()) for f in r.get("failures", ())]
    grouped = data.get("groups") or [failure for _, failure in failures]
    columns = list(grouped[0]["group"]) if grouped else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        map(as_cell, ["scope", *columns, "score", "label", "predicted", "metric", *FIGURE])
    )

    def write(part: Json, score: str | None, rows: Iterable[Row]) -> None:
        keys = [part.get("group", {}).get(column) for column in columns]
        scope = "group" if "group" in part else "pooled"
        for *place, figure in rows:
            numbers = map(parts_of(figure).get, FIGURE)
            writer.writerow([*map(as_cell, [scope, *keys, score, *place]), *numbers])

    for result in data, *data.get("challengers", ()), *further:
        score = result.get("source", {}).get("score", {}).get("column")
        score = score or (input_name(result, "pred") if "challengers" in data else None)
        for part in result, *result.get("groups", ()):
            write(part, score, _rows(part, sections[0].rows))
        for rule, failure in failures if result is data else ():
            write(failure, score, _verdict(rule, {"passed": False} | failure))
    return text.getvalue()


def _rows(data: Json, rows: Rows) -> Iterator[Row]:
    overall, classes = flatten(data)
    yield from ((None, None, metric, figure) for metric, figure in overall.items())
    for verdict in data.get("requirements", ()):
        yield from _verdict(verdict["rule"], verdict)
    for entry in classes:
        for metric, figure in entry.items():
            if metric != "label":
                yield entry["label"], None, metric, as_cell(figure)
    # A cell names both its classes, so turning the matrix changes only the order of the cells.
    for i, j in product(range(len(data.get("matrix") or ())), repeat=2):
        true, pred = (i, j) if rows == "true" else (j, i)
        yield data["labels"][true], data["labels"][pred], "matrix", data["matrix"][true][pred]
    for stratum in () if "group" in data else data.get("strata", ()):  # a zone has the whole's
        (_, label), *figures = stratum.items()
        yield from ((label, None, f"strata.{k}", as_cell(v)) for k, v in figures)
    for row in data.get("gains", ()):
        yield from ((row["bin"], None, f"gains.{k}", v) for k, v in row.items() if k != "bin")
    for number, row in enumerate(data.get("reliability", ()), 1):
        yield from ((number, None, f"reliability.{k}", v) for k, v in row.items())


def _verdict(rule: str, verdict: Json) -> Iterator[Row]:
    yield None, None, f"require {rule}", verdict["passed"]
    for key, value in verdict.items():
        if key not in ("rule", "passed", "group", "failures"):
            yield None, None, f"{key} {rule}", value


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
