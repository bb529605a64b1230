"""What all jobs do around their own computing."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from .._engine import Data, Parts
from .._errors import InputError, collect_warnings, require_extra
from .._render.method import skipped_in_words
from .._result import Result, json_ready
from .._threads import thread_count
from . import advice
from .files import Files
from .options import Options
from .report import Report

R = TypeVar("R", bound=Result)

Open = Callable[[Options], Files]


class Job:
    """Open files, with the options and the report that they are read for."""

    def __init__(self, files: Files, options: Options, report: Report) -> None:
        self.files, self.options, self.report = files, options, report
        self.threads = thread_count(options.threads)

    def placed(self, wrap: Callable[[Data], Data] = lambda data: data) -> Data | Parts:
        """The data, to be read here or by a cluster's workers."""
        if self.options.scheduler is None:
            return wrap(self.files)
        return Parts([wrap(piece) for piece in self.files.pieces()])

    def with_groups(self, pooled: R, groups: dict[Any, R]) -> R:
        """A result with its groups. Refused if it is empty, unless it is saved to be merged."""
        if not pooled.n and self.options.save is None:
            skipped = pooled.skipped
            cause = (
                f"skipped {skipped_in_words(skipped._plain())}" if skipped.total else "it is empty"
            )
            if "alignment" in self.files.description and (skipped.true_only or skipped.pred_only):
                cause += ". They do not overlap, or one is all nodata where they do"
            raise InputError(f"Nothing could be counted in {self.files.title}: {cause}.")
        if not (columns := self.files.group_columns):
            return pooled
        if "zones" in self.files.description:
            groups.pop(None, None)  # what lies outside every zone is not a region
        advice.on_similar(groups, "groups")
        return pooled._with_groups(columns, groups)

    def describe(self, result: Result) -> dict[str, Any]:
        """The report of a result of these files."""
        return self.report.describe(result) | {"source": json_ready(self.files.description)}


def run(
    kind: str,
    open_files: Open,
    options: Options,
    compute: Callable[[Job], tuple[R, dict[str, Any]]],
) -> R:
    """Check the options, open the files, compute a result and its report, and deliver them."""
    report = Report(kind, options)
    with contextlib.ExitStack() as stack:
        with collect_warnings() as warnings:
            files = open_files(options)
            report.protect(files.paths)
            job = Job(files, options, report)
            if options.scheduler is not None:
                require_extra("dask")
                from .._cluster.client import connected

                stack.enter_context(connected(options.scheduler))
            stack.enter_context(files.reading())
            result, data = compute(job)
        return report.deliver(result, data, warnings)
