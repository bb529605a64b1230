"""Send a result's plots to axes, to a file, or into a page.

Matplotlib is optional, so whatever needs it is imported where it is used.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import InputError, MissingExtraError, check_choice, collect_warnings, require_extra
from .._files import StrPath, check_writable, path_of, whole_file
from .._inputs.labels import MAX_CLASSES
from .._render.view import printable
from .figures import all_figures
from .kind import Drawing
from .metric import REPLICATES, IntervalOptions
from .names import NamedFigure, figure_of
from .report import Report, report_of, with_report
from .result import Result, bare_groups_of, kind_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._render.html import Picture
    from .._render.plots.layout import Panel

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def plot(
    result: Result, name: str, ax: "Axes | None", label: str | None = None, intervals: bool = False
) -> "Axes":
    """Draw one of a result's plots, on a new figure unless `ax` is given."""
    check_choice("kind", name, kind_of(result).plots)
    require_extra("plot")
    from .._render.plots.layout import show

    if intervals and kind_of(result).resample is None:
        raise InputError(f"`intervals` does not apply to {kind_of(result).noun}.")
    if intervals:
        report = report_of(result)
        options = report.confidence or IntervalOptions()
        options = options._replace(replicates=options.replicates or REPLICATES)
        figures = report.figures | all_figures(result, (), options)
        result = with_report(result, replace(report, figures=figures, confidence=options))
    if not (panels := _panels(result, name, Drawing(None if label is None else printable(label)))):
        raise InputError(f'The plot "{name}" holds {MAX_CLASSES:,} classes at most.')
    return show(panels[0], ax)


def write_plot(report: Report, path: Path) -> None:
    """Write a report's main plots as one figure, in the format that the suffix names."""
    check_choice("suffix", path.suffix.lower(), PLOT_SUFFIXES)
    require_extra("plot")
    from .._render.plots.layout import write

    panels = [
        panel
        for part in report.with_companion()
        for name in part.plots
        for panel in _panels(with_report(part.result, part), name, Drawing())[:1]
    ]
    write([*panels, *_maps(report)], path)


def page(report: Report) -> str:
    """A report as one HTML page, with its plots if Matplotlib is installed."""
    from .._render.html import as_page

    try:
        require_extra("plot")
    except MissingExtraError as error:
        return as_page(report.sections(), [], str(error))
    return as_page(report.sections(), [_pictures(part) for part in report.with_companion()])


def write_report(result: Result, path: StrPath) -> None:
    """Write a result's report as a page or as Markdown, as the suffix says."""
    from .._render.text import as_markdown

    check_writable(path)
    if (suffix := path_of(path).suffix.lower()) not in (".html", ".htm", ".md"):
        raise InputError(f"`path` is {path}; end it in .html or .md.")
    report = report_of(result)
    with collect_warnings():  # the report shows what is undefined
        text = as_markdown(report.sections()) + "\n" if suffix == ".md" else page(report)
    with whole_file(path) as draft:
        draft.write_text(text, "utf-8")


def _pictures(report: Report) -> list["Picture"]:
    from .._render.html import Picture
    from .._render.plots.layout import inline_svg

    result, kind = with_report(report.result, report), kind_of(report.result)
    names = [
        name for name in kind.plots if name in (*report.plots, *kind.main_plots, *kind.page_plots)
    ]
    names = ["overlap"] * report.is_of_masks + names
    panels = [p for name in names for p in _panels(result, name, Drawing(on_page=True))]
    after = int(report.is_of_masks or kind.view.is_of_maps)  # whose first plot is the main one
    panels[after:after] = _maps(report) or _of_groups(report)
    return [Picture(p.title, inline_svg(p, f"{kind.name}{i}")) for i, p in enumerate(panels)]


def _maps(report: Report) -> list["Panel"]:
    """If the groups are squares, a map of each leading figure, or else of the first usual one."""
    if report.group_map is None or report.groups is None:
        return []
    from .._render.plots.squares import square_map

    titles, side = report.groups.columns, report.group_map.side
    names = [name for name in titles if name in report.figures.get("metrics", ())] or [*titles][:1]
    return [
        square_map(
            printable(f"{titles[name]} in squares of {side:,} pixels"),
            image,
            report.group_map.outline(),
            lower_is_better=figure_of(report.result, name).metric.lower_is_better,
        )
        for name, image in report.images(names, report.min_group_size).items()
    ]


def _of_groups(report: Report) -> list["Panel"]:
    """The plots of the figure that the groups are listed by, and of any false positive rate."""
    if report.groups is None or not bare_groups_of(report.result):
        return []
    from .group_plots import group_panels

    result = with_report(report.result, report)
    first, *others = report.groups.columns
    names = [first, *(name for name in others if name.startswith("false_positive_rate["))]
    if report.is_of_masks:
        names = list(dict.fromkeys([first, *kind_of(result).view.mask_figures]))
    figures = [NamedFigure(*figure_of(result, name)) for name in names]
    return [panel for named in figures for panel in group_panels(result, named).values()]


def _panels(result: Result, name: str, drawing: Drawing) -> list["Panel"]:
    with collect_warnings():  # the plot itself shows what is undefined
        return kind_of(result).plots[name](result, drawing)
