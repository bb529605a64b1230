"""What a job asks of its result: intervals, gates, and files to write."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from .._errors import InputError, Warnings, collect_warnings, listing, require_extra, warn
from .._estimate import Comparison, refuse_weights
from .._files import StrPath, check_writable, identity, path_of, whole_file
from .._inputs.labels import as_values
from .._plain import Json, json_ready
from .._results import plotting
from .._results.chosen import Chosen, parse_leading
from .._results.group_table import FILE_SUFFIXES, every_figure, write_groups
from .._results.intervals import compare_results, refuse_without_test
from .._results.kind import COMMON, AnyKind, AnyMetric
from .._results.metric import REPLICATES, IntervalOptions, Scope
from .._results.names import GAPS, form_of, full_name
from .._results.public import Addable
from .._results.report import Report, with_report
from .._results.result import Result, bare_groups_of, clusters_of, with_groups_as_clusters
from .._threads import thread_count
from .gates.judge import Judge
from .gates.rules import Gate, parse_gates
from .options import Options

R = TypeVar("R", bound=Result)

_OF_EVERY_REQUEST = (
    *("level", "seed", "weights_are_counts", "require", "min_group_size", "baseline"),
    *("metric", "plot", "html", "title", "threads", "encoding"),
)
_WRITTEN_BY_THE_SOURCE = "agreement", "out"
_MAP_SUFFIXES = ".tif", ".tiff"
_last_step: ContextVar[contextlib.ExitStack | None] = ContextVar("last_step", default=None)


@contextlib.contextmanager
def baseline_replaced_last() -> Iterator[None]:
    """Keep the baseline of a job in this block until the whole block has succeeded."""
    with contextlib.ExitStack() as last_step:
        token = _last_step.set(last_step)
        try:
            yield
        finally:
            _last_step.reset(token)


class Request:
    """Checks what is asked before any data is read, and then delivers it."""

    def __init__(
        self,
        kind: AnyKind,
        options: Options,
        companion: AnyKind | None = None,
        *,
        first: Result | None = None,
    ) -> None:
        """Gates may also name the overall figures of a `companion`.

        `first` is one of the saved results to add up. It shows what the options do not.
        """
        self._kind, self._options = kind, options
        self.has_intervals = (
            options.intervals
            or options.clustered
            or options.bootstrap is not None
            or (options.method is not None and kind.resample is not None)
        )
        replicates = options.bootstrap
        if replicates is None and options.method == "bootstrap":
            replicates = REPLICATES
        clustered = options.clustered or (first is not None and clusters_of(first) is not None)
        is_drawn = self.has_intervals and (clustered or replicates is not None)
        self._fewest = 1 if options.min_group_size is None else options.min_group_size
        self.leading = parse_leading(options.metric, kind, self._fewest)
        """The figures of `metric`, with their classes as they were typed."""
        if self.leading and has_challengers(options) and kind.resample is not None:
            refuse_without_test(self.leading[0], kind)
        estimated = [
            named.metric
            for named in self.leading
            if self.has_intervals
            and named.prefix in (None, *GAPS)  # whose interval is built from the groups' own
            and named.metric.scope is not Scope.SAMPLES
        ]
        if not is_drawn and all(metric.formula for metric in estimated):
            options.refuse("seed", because="without `bootstrap` or clusters")
        if self.has_intervals and options.weight is not None and not clustered:
            refuse_weights(options.weights_are_counts, True)
        seed = 0 if options.seed is None else options.seed
        confidence = IntervalOptions(
            options.level, options.weights_are_counts, replicates, seed, options.method
        )
        confidence = confidence._replace(leading=tuple(map(form_of, estimated)))
        self.confidence = confidence.checked("bootstrap")
        self._extras = kind.extras(**{name: getattr(options, name) for name in kind.options})
        self._of_companion = [
            replace(metric, formula=None)
            for metric in (companion.metrics if companion else ())
            if metric.scope is Scope.OVERALL
        ]
        metrics = *kind.metrics, *kind.on_request, *self._of_companion, *COMMON

        def has_interval(metric: AnyMetric) -> bool:
            has_formula = self.has_intervals and metric.formula is not None
            is_resampled = is_drawn and metric.scope is not Scope.SAMPLES
            return metric.is_estimate or has_formula or is_resampled or metric in estimated

        gates = parse_gates(options.require, kind, metrics, has_interval)
        ruled = [g for g in gates if not g.challenger and g.figure.metric not in self._of_companion]
        self._chosen = Chosen(
            self.leading,
            [gate.figure for gate in ruled],
            [gate.figure for gate in ruled if gate.reads_groups],
            self._fewest,
        )
        outputs = "save", "plot", "html", "groups", *kind.outputs, *_WRITTEN_BY_THE_SOURCE
        self._outputs: dict[str, StrPath] = {}
        for name in outputs:
            if (path := getattr(options, name)) is not None:
                if not (name == "agreement" and Path(path).is_dir()):  # tiles fill a folder
                    check_writable(path)
                self._outputs[name] = path
        if options.groups is not None:
            endings = FILE_SUFFIXES + _MAP_SUFFIXES * (options.by_block is not None)
            if (suffix := path_of(options.groups).suffix.lower()) not in endings:
                hint = " Only a job with `by_block` writes a GeoTIFF." * (suffix in _MAP_SUFFIXES)
                raise InputError(
                    f"`groups` is {options.groups}; end it in {listing(endings)}.{hint}"
                )
            if suffix == ".parquet":
                require_extra("table")
        if options.plot is not None:
            require_extra("plot")
            if path_of(options.plot).suffix.lower() not in plotting.PLOT_SUFFIXES:
                formats = listing(plotting.PLOT_SUFFIXES)
                raise InputError(f"`plot` is {options.plot}; end it in {formats}.")
        self._judge = Judge(gates, kind, options, first)
        groupings = options.by, options.slice, options.gives("zones"), options.by_tile
        if first is None and not any(groupings) and options.by_block is None:
            self.expect_groups(())

    def expect_groups(self, names: tuple[str, ...]) -> None:
        """Refuse a file of groups, or a rule about them, if there will be none."""
        self._judge.expect_groups(names)
        if not names:
            for named in self.leading:
                if named.prefix:
                    raise InputError(
                        f"`metric` names {named.name}, which needs the groups of `by` or `zones`."
                    )
            self._options.refuse("groups", because="without groups, which `by` or `zones` makes")

    @property
    def maps_groups(self) -> bool:
        """Whether the file of groups is to be a raster."""
        path = self._options.groups
        return path is not None and path_of(path).suffix.lower() in _MAP_SUFFIXES

    def protect(self, inputs: Iterable[StrPath]) -> None:
        """Refuse to write over an input, or two outputs to one file."""
        options = self._options
        lists = (
            options.names,
            options.sizes,
            options.remap_true,
            options.remap_pred,
            options.per_class,
            options.expected,
        )
        taken = {
            identity(path): "an input" for path in (*inputs, *lists) if isinstance(path, str | Path)
        }
        if (baseline := self._judge.baseline) and not self._renews_baseline():
            taken[identity(baseline.path)] = "`baseline`"
        for name, path in self._outputs.items():
            if (owner := taken.setdefault(identity(path), f"`{name}`")) != f"`{name}`":
                raise InputError(
                    f"`{name}` names {path}, which is also {owner}. Choose another file."
                )

    def _renews_baseline(self) -> bool:
        """Whether the result is to be saved in the place of a saved baseline."""
        baseline, path = self._judge.baseline, self._outputs.get("save")
        if baseline is None or path is None:
            return False
        return baseline.is_saved and identity(path) == identity(baseline.path)

    def report(self, result: Result, source: Json) -> Report:
        """A result's figures, with all that the options add to them."""
        confidence = self.confidence if self.has_intervals else None
        report = Report.of(result, self._extras, confidence, self._chosen)
        groups = report.groups and replace(report.groups, in_a_file="groups" in self._outputs)
        report = replace(report, title=self._options.title, interval_options=self.confidence)
        return replace(report, source=source, groups=groups, rows=self._options.rows or "true")

    def test(
        self, first: Result, challenger: Result, shared: int, of_rows: Callable[[str], Comparison]
    ) -> Json:
        """A challenger's test, of the first figure.

        `of_rows` tests a pooled figure by its name, on the `shared` samples that both models have.
        """
        name = full_name(self.leading[0], []) if self.leading else self._kind.view.headlines[0]
        if self.leading and self.leading[0].prefix:
            if shared < (most := max(first.n, challenger.n)):
                raise InputError(
                    f"The test of {name} pairs whole groups, but the two models share only "
                    f"{shared:,} of {most:,} samples. Leave out the samples that either lacks, or "
                    "give a pooled figure as the first `metric`."
                )
            comparison = compare_results(first, challenger, name, self.confidence)
        else:
            comparison = of_rows(name)
        plain: Json = json_ready(comparison)
        return plain

    def deliver(self, result: R, report: Report, warnings: Warnings) -> R:
        """Check the gates, write the files, and return the result with its report."""
        with collect_warnings() as of_gates:
            verdicts = [self._verdict(gate, report) for gate in self._judge.gates]
            outputs = dict(self._outputs)
            baseline = outputs.pop("save") if self._renews_baseline() else None
            # Last, and only on a pass, or a job that is run again would be compared with itself.
            if baseline and not all(verdict["passed"] for verdict in verdicts):
                warn(f"A rule failed, so `save` leaves the baseline {baseline} as it was.")
                baseline = None
        warnings = warnings | of_gates
        report = replace(report, verdicts=verdicts, warnings=list(warnings))
        with contextlib.ExitStack() as at_return:
            with collect_warnings():  # the report has them already
                for name, path in outputs.items():
                    self._write(name, report, path)
                if baseline:
                    last_step = _last_step.get() or at_return
                    self._write("save", report, last_step.enter_context(whole_file(baseline)))
            for message, category in warnings.items():  # which a filter may turn into errors
                warn(message, category)
        return with_report(result, report)

    def _verdict(self, gate: Gate, report: Report) -> Json:
        if report.companion and gate.figure.metric in self._of_companion:
            report = report.companion
        return self._judge.verdict(gate, report, self.confidence)

    def _for_page(self, report: Report) -> Report:
        """A page of masks lists its tiles, and has intervals from resampling them."""
        if (result := report.by_tile) is None or not report.is_of_masks:
            return report
        source, confidence = report.source or {}, report.confidence
        if confidence is None and len(bare_groups_of(result)) > 1:
            confidence = self.confidence
            if clusters_of(result) is None:
                result = with_groups_as_clusters(result)
                source = source | {"cluster": {"each": "tile"}}
        page = Report.of(result, self._extras, confidence, self._chosen)
        report = replace(report, result=result, source=source, confidence=confidence)
        return replace(report, figures=page.figures, groups=page.groups)

    def _write(self, output: str, report: Report, path: StrPath) -> None:
        if output == "save":
            assert isinstance(report.result, Addable)
            report.result.save(path)
        elif output == "groups" and self.maps_groups:
            assert report.groups is not None
            assert report.group_map is not None
            report.group_map.write(path, report.images(report.groups.columns))
        elif output not in _WRITTEN_BY_THE_SOURCE:
            with whole_file(path) as draft:
                if output == "plot":
                    plotting.write_plot(report, draft)
                elif output == "groups":
                    assert report.groups is not None
                    extra = report.groups.extra(report.result)
                    figures = every_figure(report.result, extra, report.groups.confidence)
                    # A second thread works out the next rows while the first writes.
                    threads = min(thread_count(self._options.threads), 2)
                    write_groups(report.result, figures, draft, threads)
                elif output == "html":
                    draft.write_text(plotting.page(self._for_page(report)), "utf-8")
                else:
                    self._kind.outputs[output](report.result, draft)


def has_challengers(options: Options) -> bool:
    """Whether a job compares several predictions, or several scores."""
    predictions = *as_values(options.score), *as_values(options.pred)
    return (len(predictions) > 1 and not options.multilabel) or options.challenger is not None


def options_taken(kind: AnyKind, options: Options) -> list[str]:
    """The options that a request for one kind of result reads."""
    names = [*_OF_EVERY_REQUEST, *kind.options, *kind.outputs]
    if not has_challengers(options):  # such a file holds one result
        names += "groups", "save"
    if "matrix" in kind.plots:
        names += ["rows"]
    if kind.resample is not None:
        names += "intervals", "bootstrap", "method"
    elif options.method != "bootstrap" and any(metric.is_estimate for metric in kind.metrics):
        names += ["method"]
    return names
