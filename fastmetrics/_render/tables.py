"""The tables that kinds share, as cells of text that a terminal and a page can both lay out."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .._estimate import normal_quantile
from .._inputs.slicings import is_sliced
from .._plain import Json
from .flat import flatten, parts_of
from .verdicts import verdict_tables
from .view import (
    Section,
    Table,
    amount,
    class_name,
    group_name,
    input_name,
    key_names,
    printable,
    rate,
    supported,
)

MAX_MATRIX_CLASSES = 25


_INTERVAL = re.compile(r"\S+ \(\S+ to \S+\)")
_LACKING = "for want of positives or of negatives"
_UNEVEN = f"Some groups' averages leave out classes, {_LACKING}, so they do not compare directly."


class _MatrixAxis(NamedTuple):
    """The truth or the prediction, and the accuracy that is a share of its totals."""

    name: str
    in_words: str
    margin: str
    key: str


def tables(section: Section) -> Iterator[Table]:
    """Everything that a report holds for a reader, the main table first."""
    methods = section.data.get("intervals", {}).get("methods", {})
    if set(methods.values()) == {"wald"}:  # value ± z·SE, which may be printed with a ±
        z = normal_quantile(section.data["intervals"].get("level", section.level))
        section = _with_each_estimate(section, lambda estimate: {"reach": z * estimate["se"]})
    section = as_supported(section)
    data = section.data
    if "metrics" in data:
        yield _figures_table(section, "Key figures", data["metrics"])
    yield from section.view.tables(section)
    if "challengers" in data:
        yield _challengers(section)
    if "group_lists" in data:
        yield _across_groups(section)
        yield from (_groups(section, listed) for listed in data["group_lists"])
    if "requirements" in data:
        yield from verdict_tables(data["requirements"])


def as_supported(section: Section) -> Section:
    """A section whose estimates hold their value and ends as text, if its page rounds them."""
    if not (section.on_page and section.view.rounds):
        return section
    return _with_each_estimate(
        section, lambda e: {"rounded": supported(e["value"], e["low"], e["high"])}
    )


def _with_each_estimate(section: Section, added: Callable[[Json], Json]) -> Section:
    """A copy in which each estimate that has an interval holds some more keys."""

    def changed(data: Any) -> Any:
        if isinstance(data, list) and data and isinstance(data[0], dict):
            return list(map(changed, data))
        if not isinstance(data, dict):
            return data
        if isinstance(data.get("se"), float) and "low" in data:
            return data | added(data)
        return {key: changed(value) for key, value in data.items()}

    return section._replace(data=changed(section.data))


def matrix_table(
    section: Section,
    title: str,
    matrix: Sequence[Sequence[float]],
    show: Callable[[float], str],
    accuracy: Callable[[Any], str] | None = None,
    sides: tuple[str, str] = ("True", "Predicted"),
) -> Table:
    """A matrix that has the truth in its rows, with its totals, turned as the section asks.

    With a way to show an `accuracy`, the margins hold the producer's and the user's.
    """
    classes = section.data["classes"]
    down = _MatrixAxis(sides[0], "true (reference)", "Producer's", "producers_accuracy")
    across = _MatrixAxis(sides[1], "predicted (map)", "User's", "users_accuracy")
    if not section.is_of_map:
        down = down._replace(in_words="true", margin="Recall")
        across = across._replace(in_words="predicted", margin="Precision")
    if section.rows == "pred":
        down, across, matrix = across, down, list(zip(*matrix, strict=True))
    header = [f"{down.name} \\ {across.name}", *(printable(e["label"]) for e in classes), "Total"]
    rows = [
        [class_name(entry), *map(show, row), show(sum(row))]
        for entry, row in zip(classes, matrix, strict=True)
    ]
    totals = [sum(column) for column in zip(*matrix, strict=True)]
    rows.append(["Total", *map(show, totals), show(sum(totals))])
    if accuracy:
        noun = " accuracy" if section.on_paper and section.is_of_map else ""
        header.append(down.margin + noun)
        for row, entry in zip(rows, [*classes, None], strict=True):
            row.append(accuracy(entry[down.key]) if entry else "")
        rows.append(
            [across.margin + noun, *(accuracy(entry[across.key]) for entry in classes), "", ""]
        )
    note = f"Rows are the {down.in_words} class, and columns the {across.in_words} class."
    return Table(title, header, rows, len(rows) - len(classes), note, (down.name, across.name))


def overall_table(section: Section) -> Table:
    """The overall figures that do not lead the report, with any intervals."""
    data = section.data
    intervals, keys = data.get("intervals", {}), section.titles.keys() - data.get("metrics", {})
    figures = {k: intervals.get(k, value) for k, value in data["overall"].items() if k in keys}
    return _figures_table(section, "Overall", figures)


def title_in(section: Section, name: str) -> str:
    """The title of a figure, or else its name."""
    return section.titles.get(name) or printable(name)


def _figures_table(section: Section, title: str, figures: Json) -> Table:
    rows = [[title_in(section, name), value_of(figure)] for name, figure in figures.items()]
    if not any(isinstance(figure, dict) for figure in figures.values()):
        return Table(title, ["Metric", "Value"], rows)
    for row, figure in zip(rows, figures.values(), strict=True):
        row += [rate(figure["se"]), span(figure)] if isinstance(figure, dict) else ["", ""]
    return Table(title, ["Metric", "Value", "SE", f"{level_of(section)} interval"], rows)


def estimated_averages(data: Json) -> Json:
    """The averages, with their intervals if they have any."""
    estimates = data.get("intervals", {}).get("averages", {})
    averages = data.get("averages", {}).items()
    return {mean: figures | estimates.get(mean, {}) for mean, figures in averages}


def class_table(
    title: str,
    noun: str,
    data: Json,
    sizes: Mapping[str, str],
    figures: Mapping[str, str],
    means: Sequence[str] = ("macro", "weighted"),
    shown: Sequence[int] | None = None,
) -> Table:
    """A row for each class, or for those at the positions `shown`, and then one for each mean.

    `sizes` and `figures` give the heading of each column, by its key in the JSON.
    """
    classes, averages = data["classes"], estimated_averages(data)
    estimates = data.get("intervals", {}).get("classes", classes)
    rows = [
        [class_name(classes[i]), *(amount(classes[i][key]) for key in sizes)]
        + [bracketed(estimates[i].get(key, classes[i][key])) for key in figures]
        for i in (range(len(classes)) if shown is None else shown)
    ]
    for mean in means:
        cells = [bracketed(averages[mean][key]) if key in averages[mean] else "" for key in figures]
        rows.append([f"{mean.title()} average", *[""] * len(sizes), *cells])
    return Table(title, [noun, *sizes.values(), *figures.values()], rows, len(means))


def note_left_out(section: Section, table: Table) -> Table:
    """A table of classes, with a note on those that its averages leave out."""
    if not (names := _left_out(section, section.data)):
        return table
    undefined = f"the figures of {_first_of(names)} that are undefined {_LACKING}"
    return table._replace(note=f"The macro and weighted averages leave out {undefined}.")


def _left_out(section: Section, data: Json) -> list[str]:
    """The classes that the averages of a result, or of one of its groups, leave out."""
    key = section.view.averaged
    if key is None or data["overall"][key] is None:
        return []
    return [class_name(entry) for entry in data["classes"] if entry[key] is None]


def _left_out_of_group(section: Section, group: Json) -> list[str]:
    of_all = set(_left_out(section, section.data))
    return [name for name in _left_out(section, group) if name not in of_all]


def _first_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _challengers(section: Section) -> Table:
    view, _, data, *_ = section
    assert view.rivals is not None
    side, noun, figure, test = view.rivals
    key = next(iter(data.get("metrics", view.headlines)))
    if key != view.headlines[0]:
        figure, test = printable(key), "The paired bootstrap"
    rows = []
    for challenger in data["challengers"]:
        comparison = challenger["comparison"]
        headline = bracketed(flatten(challenger).overall[key])
        p_value = "undefined" if comparison["p_value"] is None else f"{comparison['p_value']:.4g}"
        name = input_name(challenger, side) or ""
        rows.append(
            [name, headline, bracketed(comparison["difference"]), rate(comparison["z"], 3), p_value]
        )
    has_implied_clusters = "each" in data.get("source", {}).get("cluster", ())  # tiles or polygons
    if has_implied_clusters or data.get("intervals", {}).get("clusters"):
        test = "The paired bootstrap of clusters"
    if key.startswith(("mean.", "weighted_mean.")):
        test = "The paired test of groups"
    better = "better" if key == view.headlines[0] else "higher"
    note = (
        f"The difference is the {figure} of {input_name(data, side)} less the challenger's, so it "
        f"is negative where the challenger is {better}. {test} uses the rows that have both "
        f"{noun.lower()}s."
    )
    header = [noun, title_in(section, key), "Difference", "z", "p"]
    return Table("Challengers", header, rows, 0, note)


def _groups(section: Section, listed: Json) -> Table:
    """The worst groups, or those of one period's column in order of time."""
    data, groups = section.data, listed["groups"]
    titles = list(map(printable, data["columns"].values()))
    header = [key_names(data["group_names"]), "Samples", *titles]
    keys = [group["group"] for group in groups]
    if listed["period"] and is_sliced(data["group_names"]):  # which are all of one slicing
        header[0] = printable(listed["period"])
        keys = [{key["slicing"]: key["value"]} for key in keys]
    # A group that is a single cluster, as a tile is, has no interval.
    figures = (parts_of(figure) for group in groups for figure in group["columns"].values())
    show = bracketed if any(figure.get("low") is not None for figure in figures) else value_of
    rows = [
        [group_name(key), amount(group["n"]), *map(show, group["columns"].values())]
        for key, group in zip(keys, groups, strict=True)
    ]
    if data["skipped"]["total"] and "skipped.share" not in data["columns"]:
        shares = [group["skipped"]["share"] for group in groups]
        if any(shares):
            header.insert(2, "Skipped")
            for row, share in zip(rows, shares, strict=True):
                row.insert(2, f"{100 * share:.3g}%" if share > 1e-3 or not share else "<0.1%")
    if period := listed["period"]:
        title, note = f"Groups by {printable(period)}", "Periods are listed in order of time."
    else:
        title, note = "Groups", f"Groups are listed by {titles[0]}, the worst first."
    if section.on_page and section.is_of_masks and "tile" in data["group_names"]:
        title = "Worst cases"
    if left_out := listed["left_out"]:
        others = "earlier one" + "s" * (left_out > 1) if period else "more"
        note += f" {left_out:,} {others} {'is' if left_out == 1 else 'are'} left out."
    if any(absent := [_left_out_of_group(section, group) for group in groups]):
        header.append("Averages leave out")
        rows = [[*row, _first_of(names)] for row, names in zip(rows, absent, strict=True)]
        note += f" {_UNEVEN}"
    return Table(title, header, rows, 0, note + too_small(listed))


def too_small(listed: Json) -> str:
    """A sentence on the groups that a list leaves out for their size, or "" if there are none."""
    if not (small := listed["too_small"]):
        return ""
    fewest = listed["fewest"]
    noun, verb = ("group", "is") if small == 1 else ("groups", "are")
    size = "without samples" if fewest == 1 else f"with fewer than {fewest:,} samples"
    return f" {small:,} {noun} {size} {verb} left out."


_ACROSS = {
    "mean": "Mean",
    "weighted_mean": "Weighted by samples",
    "min": "Lowest",
    "max": "Highest",
    "undefined": "Undefined in",
}


def _across_groups(section: Section) -> Table:
    across = section.data["across_groups"]
    parts = [part for part in _ACROSS if part in next(iter(across.values()))]
    rows = [
        [printable(title), *(bracketed(across[name][part]) for part in parts)]
        for name, title in section.data["columns"].items()
    ]
    groups = (group for listed in section.data["group_lists"] for group in listed["groups"])
    note = _UNEVEN if any(_left_out_of_group(section, group) for group in groups) else ""
    return Table("Across groups", ["Metric", *(_ACROSS[part] for part in parts)], rows, 0, note)


def level_of(section: Section) -> str:
    """The level of a report's intervals."""
    data = section.data
    return f"{100 * data.get('intervals', data).get('level', section.level):g}%"


def value_of(figure: Json | float | None) -> str:
    """A figure without its interval."""
    parts = parts_of(figure)
    return str(parts["rounded"][0]) if "rounded" in parts else bracketed(parts["value"])


def span(estimate: Json) -> str:
    """The ends of an interval."""
    if "rounded" in estimate:
        return " to ".join(estimate["rounded"][1:])
    if estimate["low"] is None:
        return "undefined"
    return f"{rate(estimate['low'])} to {rate(estimate['high'])}"


def bracketed(figure: Json | float | None) -> str:
    """A figure, with its interval if it has one."""
    if isinstance(figure, int):
        return amount(figure)
    if not isinstance(figure, dict) or figure["value"] is None:
        return rate(parts_of(figure)["value"])
    if "reach" in figure:
        return f"{rate(figure['value'])} ± {rate(figure['reach'])}"
    return f"{value_of(figure)} ({span(figure)})"


def paper_tables(section: Section) -> Iterator[Table]:
    """A report's tables as a paper has them, in Markdown or in LaTeX.

    Each table is read alone, so it names its classes and says what its brackets hold.
    """
    data = section.data
    named = {key: _by_name(data[key]) for key in ("classes", "strata") if key in data}
    for table in tables(section._replace(data=data | named, on_paper=True)):
        note = table.note
        if any(_INTERVAL.fullmatch(cell) for row in table.rows for cell in row[1:]):
            note += f" Brackets hold {level_of(section)} confidence intervals."
        if "±" not in note and any(" ± " in cell for row in table.rows for cell in row[1:]):
            note += f" Each ± is half of the {level_of(section)} confidence interval."
        yield table._replace(note=note.strip())


def _by_name(entries: list[Json]) -> list[Json]:
    """Put names in place of labels. A name that classes share keeps each one's label."""
    uses = Counter(entry.get("name") or str(entry.get("label")) for entry in entries)
    return [
        {key: value for key, value in entry.items() if key != "name"} | {"label": entry["name"]}
        if uses[entry.get("name")] == 1
        else entry
        for entry in entries
    ]


def split_columns(
    widths: list[int], width: int, gap: int, header: Sequence[str] = ()
) -> list[list[int]]:
    """Cut a wide table between its columns, into panels that fit beside the first column.

    An estimate stays with the columns that the `header` names as its uncertainty.
    """
    attached = {i for i, title in enumerate(header) if i > 1 and title in ("SE", "±", "Interval")}
    starts = [column for column in range(1, len(widths)) if column not in attached]
    panels: list[list[int]] = [[]]
    room = free = max(width - widths[0], width // 2)
    for start, stop in pairwise([*starts, len(widths)]):
        needed = sum(widths[start:stop]) + gap * (stop - start)
        if needed > free and panels[-1]:
            panels.append([])
            free = room
        panels[-1] += range(start, stop)
        free -= needed
    return panels
