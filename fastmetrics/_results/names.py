"""The one name of a figure, as in "auc", "macro.iou", "ece(15)" or "mean.f1/water.low"."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._errors import InputError, listing, quoted, warn
from .._inputs.labels import Label, as_word
from .._inputs.text import clean, parse_label
from .._plain import Json
from .arguments import bind
from .kind import COMMON, AnyMetric
from .metric import Figure, Scope
from .result import Result, kind_of

GAPS = ("gap", "ratio")
PREFIXES = ("mean", "weighted_mean", *GAPS)
PATTERN = (
    rf"(?:(?P<prefix>{'|'.join(PREFIXES)})\.)?(?P<metric>[a-z_0-9.]+?)\s*"
    r"(?:\((?P<arguments>.*?)\)\s*)?"
    r"(?:\[(?P<bracketed>.+)\]|/(?P<slashed>.+?))?(?:\.(?P<part>value|se|low|high))?"
)
"""A figure's name, for the expressions that hold one. Letter case is to be ignored."""
PER_CLASS = "[class]"

_NAME = re.compile(PATTERN, re.ASCII | re.IGNORECASE)
_AVERAGE = re.compile(
    r"""(?:^|,)\s*(?:average\s*=\s*)?["']?(macro|micro|weighted)["']?\s*(?=,|$)""", re.IGNORECASE
)
_ALIASES = {"gini": "accuracy_ratio", "dice": "f1"}


class NamedFigure(NamedTuple):
    """All that the name of a figure says."""

    metric: AnyMetric
    label: Any = None
    """The class: its text as it was typed, until it has been found among a result's classes."""
    prefix: str | None = None
    """How the groups' figures are summarised, or None for the pooled result's figure."""
    part: str = "value"
    """A field of `Estimate`."""
    min_group_size: int = 1
    """The fewest samples of a group that counts in a gap or a ratio."""

    @property
    def figure(self) -> Figure:
        """The figure of a single result or group."""
        return Figure(self.metric, self.label)

    @property
    def name(self) -> str:
        """The name without the class and the part, as in "mean.recall"."""
        return self.metric.name if self.prefix is None else f"{self.prefix}.{self.metric.name}"


def parse_figure(
    text: str,
    metrics: Iterable[AnyMetric],
    *,
    argument: str = "figure",
    kind: str = "this result",
    elsewhere: str = "",
) -> NamedFigure:
    """Read a figure's name. A refusal says that `argument` gave it, and that `kind` lacks it.

    Unless the name looks like a slip, the refusal adds `elsewhere`: where other figures are found.
    """
    by_form = {form_of(metric): metric for metric in metrics}
    match = _NAME.fullmatch(text.strip()) if isinstance(text, str) else None
    name = match["metric"].lower() if match else text
    if match:
        label = match["bracketed"] or match["slashed"]
        arguments = match["arguments"] or ""
        if average := _AVERAGE.search(arguments):  # f1(average=macro) is called macro.f1
            name, arguments = f"{average[1].lower()}.{name}", _AVERAGE.sub("", arguments, 1)
        form = _unaliased(name) + ("" if label is None else PER_CLASS)
        if form in by_form:
            try:
                metric = bind(by_form[form], arguments.removeprefix(","))
            except InputError as error:  # its backticks hold a figure's argument, and no flag
                trouble = str(error).replace("`", "")
                raise InputError(f"`{argument}` names {quoted(text)}: {trouble}") from None
            prefix, part = match["prefix"], match["part"] or "value"
            return NamedFigure(metric, label, prefix and prefix.lower(), part.lower())
    wanted, known = _unaliased(str(name)), [metric.name for metric in by_form.values()]
    if wanted.startswith(("min.", "max.", "undefined.")):  # as the CSV sums up the groups
        raise InputError(
            f"`{argument}` names {quoted(text)}, which only a report holds. For every group's "
            'value, start a rule with each., as in "each.n>=100", or in Python use groups.column.'
        )
    is_slip = difflib.get_close_matches(wanted[:100], known, 1, cutoff=0.8)
    advice = "" if is_slip or not elsewhere else f" {elsewhere}"
    raise InputError(
        f"`{argument}` names {quoted(name)}, which {kind} does not report in that form.{advice} "
        f"The closest are {listing(_closest(wanted, by_form))}."
    )


def name_without_class(text: str) -> str | None:
    """The bare name of a figure's metric, or None if the figure names a class or is no name."""
    match = _NAME.fullmatch(text.strip())
    is_plain = match and not (match["bracketed"] or match["slashed"] or match["part"])
    return _unaliased(match["metric"].lower()) if match and is_plain else None


def _unaliased(name: str) -> str:
    average, dot, last = name.rpartition(".")
    return average + dot + _ALIASES.get(last, last)


def _closest(name: str, by_form: dict[str, AnyMetric]) -> list[str]:
    def likeness(form: str) -> tuple[bool, bool, float]:
        bare = form.removesuffix(PER_CLASS)
        is_meant = name in (bare, bare.replace("macro.", "m"))  # mean IoU is often written mIoU
        return is_meant, name in bare, difflib.SequenceMatcher(None, name[:100], bare).ratio()

    closest = [by_form[form] for form in sorted(by_form, key=likeness, reverse=True)[:3]]
    return [
        form_of(m).replace(m.name, f"{m.name}({m.example})", 1) if m.example else form_of(m)
        for m in closest
    ]


def form_of(metric: AnyMetric) -> str:
    """How a metric is named in a list of those that there are."""
    return metric.name + PER_CLASS * (metric.scope is Scope.CLASS)


def metrics_of(result: Result) -> list[AnyMetric]:
    """Every metric that can be asked of a result."""
    kind = kind_of(result)
    return [*kind.metrics, *kind.on_request, *COMMON]


def find_figure(result: Result, name: str, argument: str = "figure") -> NamedFigure:
    """Read the name of one of a result's figures, and find its class."""
    elsewhere = kind_of(result).elsewhere
    named = parse_figure(name, metrics_of(result), argument=argument, elsewhere=elsewhere)
    if result._report is not None:
        named = named._replace(min_group_size=result._report.min_group_size)
    if named.label is None:
        return named
    classes = kind_of(result).classes(result._with_pooled_classes())
    positions = classes_named(named.label, classes)
    if not positions and (positions := classes_named(f"{named.label}.{named.part}", classes)):
        named = named._replace(part="value")  # the class itself has a name such as "risk.low"
    if len(positions) != 1:
        raise InputError(
            f"{'Several classes are' if positions else 'No class is'} called "
            f"{quoted(named.label)}; the classes are {listing(class_texts(classes), 20)}."
        )
    return named._replace(label=classes[positions[0]]["label"])


def with_class(named: NamedFigure, classes: list[Json], argument: str) -> NamedFigure | None:
    """A job's figure with its class found by label or name, or None and a warning if absent."""
    if named.label is None:
        return named
    labels = [classes[i]["label"] for i in classes_named(named.label, classes)]
    name = quoted(named.label)
    if len(labels) > 1:
        raise InputError(f"`{argument}` names {name}, as are classes {listing(labels)}. Give one.")
    if not labels:
        known = listing((entry.get("name", entry["label"]) for entry in classes), 20)
        warn(f"`{argument}` names the class {name}, which is absent; there are {known}.")
    return named._replace(label=labels[0]) if labels else None


def full_name(named: NamedFigure, classes: list[Json]) -> str:
    """The name of a figure with its class, which is spelled as among `classes` if it is one."""
    if named.label is None:
        return named.name
    texts = dict(zip((entry["label"] for entry in classes), class_texts(classes), strict=True))
    return f"{named.name}[{texts.get(named.label, named.label)}]"


def figure_of(result: Result, name: str, argument: str = "figure") -> Figure:
    """The figure that a caller names, where neither a prefix nor a part has a meaning."""
    return _plain(find_figure(result, name, argument), argument)


def figure_named(text: str, metrics: Iterable[AnyMetric], *, argument: str, kind: str) -> Figure:
    """What `figure_of` gives, before there is a result. The class stays as it was typed."""
    return _plain(parse_figure(text, metrics, argument=argument, kind=kind), argument)


def _plain(named: NamedFigure, argument: str) -> Figure:
    refuse_part(named, argument)
    if named.prefix:
        raise InputError(
            f"`{argument}` names {named.name}, which is a figure of all the groups together. Leave "
            f"out {named.prefix}., or ask a result with groups for its `interval` or to `compare`."
        )
    return named.figure


def refuse_part(named: NamedFigure, argument: str) -> None:
    """Refuse a part of an interval where the whole figure is needed."""
    if named.part != "value":
        raise InputError(f"`{argument}` names a part of an interval. Leave out .{named.part}.")


def classes_named(text: str, classes: list[Json]) -> list[int]:
    """The positions of the classes that have this label or, failing that, this name."""
    for key, wanted in ("label", clean(text)), ("label", parse_label(text)), ("name", clean(text)):
        if positions := [i for i, entry in enumerate(classes) if entry.get(key) == wanted]:
            return positions
    return []


def class_entry(label: Label, classes: list[Json]) -> Json | None:
    """The entry of a class, if it has one. One file may have it as a number and another as text."""
    exact = (entry for entry in classes if entry["label"] == label)
    alike = (entry for entry in classes if as_word(entry["label"]) == as_word(label))
    return next(exact, None) or next(alike, None)


def class_texts(classes: list[Json]) -> list[str]:
    """What to call each class: its name if that means it alone, and otherwise its label."""
    labels = {entry["label"] for entry in classes}
    uses = Counter(entry["name"] for entry in classes if entry.get("name"))
    unique = {name for name, n in uses.items() if n == 1 and not {name, parse_label(name)} & labels}
    return [e["name"] if e.get("name") in unique else as_word(e["label"]) for e in classes]
