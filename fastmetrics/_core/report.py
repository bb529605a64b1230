"""All that is said about a result. Gates, text, JSON and pages are read off it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._plain import Json, json_ready
from .._render.view import Section
from .figures import all_figures, find
from .kind import AnyMetric, Extras
from .metric import Confidence
from .result import Result, kind_of

_NOTHING_MORE: Extras[Result] = Extras()


@dataclass(frozen=True)
class Report:
    """Its figures are computed when it is made, so it outlives a spill or a cluster."""

    result: Result
    figures: Json
    """The result's and its groups'."""
    titles: Mapping[str, str]
    """Of the metrics that have one."""
    plots: tuple[str, ...]
    """Those that go into a file."""
    source: Json | None = None
    challengers: Sequence["Report"] = ()
    comparison: Json | None = None
    """Of a challenger: its test against the first prediction."""
    companion: "Report | None" = None
    """Of a second result, of another kind, that is shown after this one."""
    verdicts: Sequence[Json] = ()
    warnings: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        result: Result,
        extras: Extras[Result] = _NOTHING_MORE,
        confidence: Confidence | None = None,
    ) -> "Report":
        """The report of a result, with intervals if it is said how to make them."""
        kind = kind_of(result)
        figures = all_figures(result, extras.metrics, confidence)
        titles = {m.name: m.title for m in (*kind.metrics, *extras.metrics) if m.title}
        return cls(result, figures | json_ready(extras.sections(result)), titles, kind.main_plots)

    def figure(
        self, metric: AnyMetric, position: int | None, part: str, confidence: Confidence
    ) -> float | None:
        """A figure's "value", or another part of its interval. `position` is its class's."""
        found = find(metric, self.figures, position)
        if part != "value" and metric.interval is not None:
            listed, label = self.figures.get("intervals", {}), None
            if position is not None:
                label = self.figures["classes"][position]["label"]
                listed = listed and listed["classes"][position]
            found = listed.get(metric.name) or json_ready(
                metric.interval(self.result, label, confidence)
            )
        number: float | None = found[part] if isinstance(found, dict) else found
        return number

    def to_dict(self) -> Json:
        """The JSON. It shares its parts with the report, so it must not be changed."""
        added: Json = {
            "source": self.source,
            "challengers": [report.to_dict() for report in self.challengers],
            "comparison": self.comparison,
        }
        if self.companion is not None:
            added[kind_of(self.companion.result).name] = self.companion.to_dict()
        added |= {"requirements": list(self.verdicts), "warnings": list(self.warnings)}
        return self.figures | {key: value for key, value in added.items() if value}

    def with_companion(self) -> list["Report"]:
        """This report, and its companion if it has one."""
        return [self, *filter(None, [self.companion])]

    def sections(self) -> list[Section]:
        """What is printed."""
        return [
            Section(kind_of(report.result).view, report.titles, report.to_dict())
            for report in self.with_companion()
        ]
