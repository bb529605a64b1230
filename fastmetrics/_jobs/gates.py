"""Rules such as "recall[water]>=0.9" that a result must pass. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from .._core.kind import AnyKind, AnyMetric
from .._core.metric import Confidence, Scope
from .._core.names import PATTERN, classes_named, figure_named, form_of
from .._core.report import Report
from .._errors import InputError, listing, quoted, warn
from .._inputs.labels import as_values
from .._plain import Json, json_ready
from .parsing import parse_number

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(
    rf"\s*(?P<figure>{PATTERN})(?:\.(?P<part>value|se|low|high))?"
    r"\s*(?P<comparison>[<>=]=|[<>])\s*(?P<limit>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*",
    re.ASCII | re.IGNORECASE,
)
MAX_RULE = 500


class Gate(NamedTuple):
    """One rule."""

    rule: str
    metric: AnyMetric
    label: str | None
    part: str
    comparison: str
    limit: float

    def check(self, report: Report, confidence: Confidence) -> Json:
        """The rule, the value that a report has for it, and whether that passes."""
        value, position = None, None
        if self.label is not None:
            position = _position(report.figures["classes"], self.label)
        if self.label is None or position is not None:
            value = report.figure(self.metric, position, self.part, confidence)
        passed = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"rule": self.rule, "value": json_ready(value), "passed": passed}


def _position(classes: list[Json], text: str) -> int | None:
    """A class by its label or, failing that, by its name."""
    if len(found := classes_named(text, classes)) > 1:
        labels = listing(classes[i]["label"] for i in found)
        raise InputError(f"`require` names {quoted(text)}, as are classes {labels}. Give one.")
    if found:
        return found[0]
    known = listing((entry.get("name", entry["label"]) for entry in classes), 20)
    warn(f"`require` names the class {quoted(text)}, which is absent; there are {known}.")
    return None


def parse_gates(
    given: object, kind: AnyKind, known: Sequence[AnyMetric], estimated: Sequence[AnyMetric]
) -> list[Gate]:
    """The rules, on the metrics of a kind, of which some will have intervals."""
    gates = []
    for rule in map(str, as_values(given)):
        if len(rule) > MAX_RULE or not (match := _RULE.fullmatch(rule)):
            raise InputError(
                f"`require` is {quoted(rule)}; write a metric, one of >= > <= < ==, and a number, "
                'in quotes, as in "auc>=0.8" or "recall[water]>=0.9".'
            )
        metric, label = figure_named(match["figure"], known, argument="require", kind=kind.name)
        part = (match["part"] or "value").lower()
        if part != "value" and metric not in estimated:
            remedy = "Add `intervals`" if metric.formula else "Add `bootstrap=1000`"
            if kind.resample is None or metric.scope is Scope.SAMPLES:
                remedy = (
                    f"Only these have one: {listing(sorted(map(form_of, estimated)), 20) or 'none'}"
                )
            raise InputError(f"`require` asks for the interval of {metric.name}. {remedy}.")
        limit = parse_number(match["limit"])
        assert not isinstance(limit, str)
        gates.append(Gate(rule, metric, label, part, match["comparison"], limit))
    return gates
