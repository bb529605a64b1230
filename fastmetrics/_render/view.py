"""How a kind of result is shown, and how its numbers, classes and method are put in words."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from .._inputs.slicings import NO_VALUE, is_sliced
from .._plain import Json, map_texts

Rows: TypeAlias = Literal["true", "pred"]
"""The side that a matrix is shown with in its rows."""


class Table(NamedTuple):
    """Rows whose first cell names them."""

    title: str
    header: list[str]
    rows: list[list[str]]
    footer: int = 0
    """How many of the last rows are totals or averages."""
    note: str = ""
    sides: tuple[str, str] | None = None
    """What the rows of a matrix are, and what its columns are."""


class Rivals(NamedTuple):
    """How challengers are shown. They are compared by a view's first headline."""

    side: str
    """The key of the "source" that names each."""
    noun: str
    figure: str
    test: str


@dataclass(frozen=True, kw_only=True)
class View:
    """What is particular to a kind. Groups, challengers and gates look alike in all."""

    heading: str
    headlines: tuple[str, ...]
    """The figures that a reader wants first."""
    tables: Callable[["Section"], Iterable[Table]]
    """Makes the kind's own tables, the main one first."""
    facts: Callable[[Json], Iterable[tuple[str, str]]] = lambda data: ()
    """How the numbers were made, each under a short name."""
    rivals: Rivals | None = None
    is_of_maps: bool = False
    """Whether this kind has the words of maps, whatever its source."""
    group_figures: tuple[str, ...] | None = None
    """The figures that the table of groups shows, if not all overall ones."""
    averaged: str | None = None
    """A figure of each class. The tables name those that lack it, which the averages leave out."""
    mask_figures: Mapping[str, str] = field(default_factory=dict)
    """The title of each figure that leads a page of masks, and a list of their tiles."""
    rounds: bool = False
    """Whether its page rounds each estimate to the digits that its interval supports."""

    def leads_masks(self, source: Json | None) -> bool:
        """Whether a report of some source leads with `mask_figures`."""
        return bool(self.mask_figures) and "tiles" in (source or ())


class Section(NamedTuple):
    """One result's data, with what is needed to show it."""

    view: View
    titles: Mapping[str, str]
    data: Json
    rows: Rows = "true"
    level: float = 0.95
    """The level of intervals for which the data give none, such as challengers' differences."""
    is_of_map: bool = False
    """Whether it speaks of an error matrix and of user's and producer's accuracy."""
    on_paper: bool = False
    """Whether the tables are wanted as journals print them."""
    on_page: bool = False

    @property
    def is_of_masks(self) -> bool:
        """Whether it is of the classes in two folders of tiles."""
        return self.view.leads_masks(self.data.get("source"))


# Controls, line breaks, and the marks that reverse the direction of whatever follows them.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_MARKS = {*map(chr, range(0x202A, 0x202F)), *map(chr, range(0x2066, 0x206A))}


def printable(value: object) -> str:
    """Users' text with anything that would steer a terminal or a page spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE or c in _DIRECTION_MARKS else c
        for c in text
    )


def rate(value: float | str | None, digits: int = 4) -> str:
    """A metric, with more digits where rounding would make it look like 0 or 1."""
    if value is None or isinstance(value, str):  # the JSON has an infinite one as text
        return value or "undefined"
    if abs(value) >= 1000:  # an area, or a perplexity
        return f"{value:,.1f}" if abs(value) < 1e15 else amount(value)
    while digits < 16 and abs(round(value, digits)) in (0, 1) and abs(value) not in (0, 1):
        digits += 1
    return f"{value:.{digits}f}" if digits < 10 or abs(value) > 0.5 else f"{value:.1e}"


def amount(value: float | None) -> str:
    """A count, a weight or an area."""
    if value is None:
        return "undefined"
    if value == int(value) and abs(value) < 1e20:
        return f"{int(value):,}"
    return f"{value:,.1f}" if 100 <= abs(value) < 1e15 else f"{value:.4g}"


def plus_minus(value: float, reach: float) -> str:
    """An amount and the reach of its interval, both to the third digit of the reach."""
    if not reach > 0:
        return " ± ".join(amount(x) for x in (value, reach) if not math.isnan(x))
    decimals = max(2 - math.floor(math.log10(max(reach, 1e-6 * abs(value)))), 0)
    return f"{value:,.{decimals}f} ± {reach:,.{decimals}f}"


def supported(value: float, low: float, high: float) -> list[str]:
    """An estimate and its ends, to the second digit of its reach, or of itself if that is less."""
    reach = (high - low) / 2
    if not reach > 1e-9 * abs(value):
        return [amount(value)] * 3
    coarse, fine = (1 - math.floor(math.log10(x)) for x in (reach, min(reach, abs(value)) or reach))
    # A rare class keeps its own digits, but its far end has no use for them.
    digits = (value, fine), (low, fine), (high, coarse if coarse < 0 else fine)
    return [f"{round(x, decimals) + 0.0:,.{max(decimals, 0)}f}" for x, decimals in digits]


def with_base_names(section: Section) -> Section:
    """A section whose files have no folders, but for those that tell two of one name apart."""
    data = section.data
    sources = [part.get("source", {}) for part in (data, *data.get("challengers", ()))]
    entries = (entry for source in sources for entry in source.values() if isinstance(entry, dict))
    paths = {*sources[0].get("files", ()), *(e["file"] for e in entries if "file" in e)}
    steps = {path: re.split(r"[/\\]", path.rstrip("/\\")) for path in paths}
    names, length = dict[str, str](), 1
    while steps:
        ends = {path: "/".join(parts[-length:]) for path, parts in steps.items()}
        uses = Counter(ends.values())
        names |= ends
        steps = {p: parts for p, parts in steps.items() if uses[ends[p]] > 1 and parts[:-length]}
        length += 1

    def renamed(source: Json) -> Any:
        return map_texts(lambda text: names.get(text, text), source)

    changed = {"source": renamed(sources[0])} if sources[0] else {}
    if "challengers" in data:
        changed["challengers"] = [c | {"source": renamed(c["source"])} for c in data["challengers"]]
    if "warnings" in data and paths:
        pattern = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))))
        changed["warnings"] = [pattern.sub(lambda m: names[m[0]], w) for w in data["warnings"]]
    return section._replace(data=data | changed)


def class_name(entry: Json) -> str:
    """An entry of "classes" by its label, and its name if it has one."""
    return printable(f"{entry['label']} {entry['name']}" if "name" in entry else entry["label"])


def group_name(group: Json) -> str:
    """A group by its keys."""
    if is_sliced(list(group)):
        slicing, value = group.values()
        return printable(f"{slicing} = {NO_VALUE if value is None else value}")
    return printable(", ".join(NO_VALUE if key is None else str(key) for key in group.values()))


def key_names(names: Iterable[str]) -> str:
    """What the keys of some groups are values of."""
    columns = list(names)
    return "Slice" if is_sliced(columns) else printable(", ".join(columns))


def input_name(data: Json, side: str) -> str | None:
    """The column or the file of one side of a report's "source", if it has one."""
    described = data.get("source", {}).get(side, {})
    name = described.get("column") or described.get("file")
    return printable(name) if name else None


_INPUTS = {
    "true": "Truth",
    "pred": "Prediction",
    "score": "Score",
    "weight": "Weight",
    "cluster": "Clusters",
    "mask": "Mask",
    "zones": "Zones",
    "sizes": "Sizes",
    "strata_map": "Strata",
}
_ALIGNMENTS = {
    "same": "the two share one grid",
    "pixels": "pixels are compared by position",
    "true": "counted on the truth's grid, looking up the other at each pixel's centre",
    "pred": "counted on the map's grid, looking up the truth at each pixel's centre",
    "points": "each point counts once, against the pixel that holds it",
    "polygons": "pixels whose centre is inside a polygon",
    "polygons_all_touched": "pixels that a polygon touches",
}
_REASONS = {
    "excluded": "excluded",
    "true_only": "without a truth",
    "pred_only": "without a prediction",
    "both": "without either",
}


_CITATIONS = {
    "wald": "value ± z·SE",
    "bootstrap": "percentiles of the bootstrap",
    "wilson": "Wilson's score interval (Brown, Cai and DasGupta 2001)",
    "effective_wilson": "Wilson's at the effective sample size (after Korn and Graubard 1998)",
    "newcombe": "a score interval (after Newcombe 2006) at the sample's own variance",
    "mean_of_shares": "the score interval of a mean of shares (after Martín Andrés et al. 2011)",
    "bias_widened": "value ± t·SE, widened by three times the bootstrap's bias",
    "student": "value ± t·SE, widened by the bootstrap's bias",
    "paired": "differences with one more disagreement each way (after Bonett and Price 2012)",
    "mover": "MOVER of Jeffreys limits (Zou and Donner 2008)",
}
"""The methods of intervals as a paper cites them, by their names in the JSON's "methods"."""


def facts(section: Section) -> Iterator[tuple[str, str]]:
    """The inputs, the samples and the method, each under a short name."""
    data = section.data
    source = data.get("source", {})
    if "description" in source:
        yield "Data", source["description"]
    if files := source.get("files"):
        more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
        yield "Files", printable(", ".join(files[:3]) + more)
    for key, name in _INPUTS.items():
        if key in source:
            yield name, _describe_input(source[key])
    if "matrix" in source:
        side = "map" if source["matrix"]["rows"] == "pred" else "reference"
        yield "Matrix", f"typed with the {side} in its rows"
    if "alignment" in source:
        yield "Alignment", _ALIGNMENTS[source["alignment"]]
    if reach := source.get("ignore_edges"):
        where = " in their own tile" if "tiles" in source else ""
        yield "Edges", f"pixels within {reach:,} of another true class{where} are excluded"
    if side := source.get("by_block"):
        yield "Squares", f"{side:,} pixels a side"
    yield from section.view.facts(data)
    samples = f"{data['n']:,}"
    if "positives" in data:
        samples += f" ({data['positives']:,} positive, {data['negatives']:,} negative)"
    yield "Samples", samples
    if "overall" in data:  # a sample that is only drawn skips nothing
        yield "Skipped", skipped_in_words(data["skipped"])
    if methods := _cite_methods(data):
        yield "Intervals", methods
    intervals = data.get("intervals", {})
    if "replicates" in intervals:
        drawn = f"{intervals['replicates']:,} bootstrap replicates"
        clusters = intervals["clusters"]
        units = (
            "samples, where no formula applies" if clusters is None else f"{clusters:,} clusters"
        )
        yield "Resampled", f"{drawn} of {units}; seed {intervals['seed']}"
    if "seconds" in source:
        yield "Time", f"{source['seconds']:.3f} s"


def _describe_input(entry: Json) -> str:
    details = [
        _describe_detail(key, value)
        for key, value in entry.items()
        if key != "file" and value is not None
    ]
    return printable(", ".join([entry["file"], *details] if "file" in entry else details))


def _describe_detail(key: str, value: Any) -> str:
    if key == "remap":
        return f"{len(value)} {'value' if len(value) == 1 else 'values'} remapped"
    return f"{key} {value}".removesuffix(".0" if key == "threshold" else "")


def skipped_in_words(skipped: Json) -> str:
    """How many samples were skipped, and why."""
    if not skipped["total"]:
        return "none"
    reasons = ", ".join(
        f"{skipped[key]:,} {words}" for key, words in _REASONS.items() if skipped[key]
    )
    return f"{skipped['total']:,} ({100 * skipped['share']:.3g}%): {reasons}"


def _cite_methods(data: Json) -> str:
    """The methods of a report's intervals in words, or "" if it has none."""
    methods = list(data.get("intervals", {}).get("methods", {}).values())
    if "challengers" in data and {"wald", "bootstrap", "mover"}.isdisjoint(methods):
        methods.append("paired")
    return "; ".join(_CITATIONS[method] for method in dict.fromkeys(methods))
