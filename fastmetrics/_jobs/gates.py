"""Rules such as "recall[water]>=0.9" that a result must pass. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._confusion import result as confusion
from .._confusion import stratified
from .._confusion.formulas import Counts, Disagreement
from .._errors import InputError, listing, quoted, warn
from .._estimate import Estimate
from .._inputs.labels import as_values
from .._inputs.skipped import Skipped
from .._inputs.text import clean, parse_label
from .._ranking import result as roc
from .._ranking import sketch
from .files import parse_number

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(
    r"\s*(?P<metric>[a-z_0-9.]+?)\s*(?:\[(?P<label>.+)\])?(?:\.(?P<part>value|se|low|high))?"
    r"\s*(?P<comparison>[<>=]=|[<>])\s*(?P<limit>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*",
    re.ASCII | re.IGNORECASE,
)
MAX_RULE = 500

_PER_CLASS = "[class]"
_COMMON = ["n", *(f"skipped.{key}" for key in Skipped()._plain())]
_METRICS = {
    "confusion": [
        *confusion.OVERALL,
        *Disagreement._fields,
        *(f"{a}.{name}" for a in ("macro", "micro", "weighted") for name in confusion.AVERAGED),
        *(
            name + _PER_CLASS
            for name in (*confusion.PER_CLASS, *Counts._fields, "support", "predicted")
        ),
    ],
    "area": [
        "accuracy",
        *Disagreement._fields,
        *(name + _PER_CLASS for name in (*stratified.PER_CLASS, "area_share")),
    ],
    "roc": [*roc.OVERALL, "positives", "negatives"],
    "roc_sketch": [*sketch.OVERALL, "positives", "negatives"],
    "multiclass_roc": [
        *("auc", "hand_till", "macro.auc", "weighted.auc"),
        *(name + _PER_CLASS for name in (*roc.OVERALL, "positives")),
    ],
}


class Gate(NamedTuple):
    """One rule."""

    rule: str
    metric: str
    label: str | None
    part: str | None
    comparison: str
    limit: float

    def check(self, data: dict[str, Any], interval: Callable[..., Any]) -> dict[str, Any]:
        """The rule, the value that a report has for it, and whether that passes."""
        value = self._value(data, interval)
        passed = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"rule": self.rule, "value": value, "passed": passed}

    def _value(self, data: dict[str, Any], interval: Callable[..., Any]) -> Any:
        labels = []
        intervals = data.get("intervals", {})
        if self.label is not None:
            if (position := _position(data["classes"], self.label)) is None:
                return None
            labels = [data["classes"][position]["label"]]
            estimates = intervals["classes"][position] if intervals else {}
            figure = (data["classes"][position] | estimates)[self.metric]
        elif "." in self.metric:
            section, name = self.metric.split(".")
            figure = (data["skipped"] if section == "skipped" else data["averages"][section])[name]
        else:
            figure = (data.get("roc", {}).get("overall", {}) | data | data["overall"] | intervals)[
                self.metric
            ]
        if self.part in Estimate._fields[1:] and not isinstance(figure, dict):
            figure = interval(self.metric, *labels)
        return figure[self.part or "value"] if isinstance(figure, dict) else figure


def _position(classes: list[dict[str, Any]], text: str) -> int | None:
    """A class by its label or, failing that, by its name."""
    for key, wanted in ("label", clean(text)), ("label", parse_label(text)), ("name", clean(text)):
        found = [i for i, entry in enumerate(classes) if entry.get(key) == wanted]
        if len(found) > 1:
            labels = listing(classes[i]["label"] for i in found)
            raise InputError(f"`require` names {quoted(text)}, as are classes {labels}. Give one.")
        if found:
            return found[0]
    known = listing((entry.get("name", entry["label"]) for entry in classes), 20)
    warn(f"`require` names the class {quoted(text)}, which is absent; there are {known}.")
    return None


def parse_gates(
    given: Any, kind: str, extra: Iterable[str], estimated: Iterable[str]
) -> list[Gate]:
    """The rules, on a kind's metrics and any `extra` ones. Those `estimated` have intervals."""
    metrics, estimated = [*_METRICS[kind], *extra, *_COMMON], set(estimated)
    gates = []
    for rule in map(str, as_values(given)):
        if len(rule) > MAX_RULE or not (match := _RULE.fullmatch(rule)):
            raise InputError(
                f"`require` is {quoted(rule)}; write a metric, one of >= > <= < ==, and a number, "
                'in quotes, as in "auc>=0.8" or "recall[water]>=0.9".'
            )
        metric, label, part = match["metric"].lower(), match["label"], match["part"]
        name = metric if label is None else metric + _PER_CLASS
        if name not in metrics:
            related = [known for known in metrics if metric in known] or metrics
            raise InputError(
                f"`require` names {quoted(metric)}, which {kind} does not report in that form. "
                f"It has {listing(related, 80)}."
            )
        if part and part.lower() in Estimate._fields[1:] and name not in estimated:
            remedy = f"Only these have one: {listing(sorted(estimated), 20)}"
            raise InputError(
                f"`require` asks for the interval of {metric}. "
                f"{remedy if estimated else 'Add `intervals`'}."
            )
        limit = parse_number(match["limit"])
        gates.append(Gate(rule, metric, label, part and part.lower(), match["comparison"], limit))
    return gates
