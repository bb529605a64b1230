"""The methods that users call on every result: to describe, show, add, compare and save it.

Each imports what it needs at first use, since most callers want only a number.
"""

import copy
from abc import abstractmethod
from typing import TYPE_CHECKING, Self

from .._errors import InputError, collect_warnings
from .._estimate import Comparison
from .._files import StrPath
from .._inputs.slicings import SLICED
from .._plain import Json
from .grouped import add_groups
from .metric import REPLICATES, IntervalOptions, Method
from .result import Result, check_slicings, refuse_squares

if TYPE_CHECKING:
    import pandas as pd

    from .group_table import Groups


class PublicResult(Result):
    """A result as users get it."""

    @property
    def groups(self) -> "Groups[Self]":
        """The result of each group that an argument such as `by` or `zones` made, if any."""
        from .group_table import Groups

        return Groups(self)

    def to_dict(self) -> Json:
        """Every figure as plain data that is valid JSON. An undefined value is None."""
        from .report import Report, job_report

        if (report := job_report(self)) is None:
            return Report.of(self).to_dict()
        return copy.deepcopy(report.to_dict())

    def figures(self, *names: str) -> dict[str, float]:
        """The figures that are named, under those names, or else every one that is a number.

        Names are as in "macro.f1", "recall/water", "mean.auc" or "kappa.low".

        Examples:
            >>> fm.confusion([0, 0, 1, 1], [0, 1, 1, 1]).figures("kappa", "f1[1]", "macro.recall")
            {'kappa': 0.5, 'f1[1]': 0.8, 'macro.recall': 0.75}
        """
        from .._render.flat import Flat
        from .figures import compute_figures, numbers_by_name
        from .names import find_figure
        from .report import job_report

        if not names:
            return numbers_by_name(self, self._pooled_json())
        figures = [find_figure(self, name, "figures") for name in names]
        report = job_report(self)
        reported = report.flat() if report else Flat({}, [])
        confidence = report.interval_options if report else IntervalOptions()
        return dict(zip(names, compute_figures(self, figures, confidence, reported), strict=True))

    def to_frame(self) -> "pd.DataFrame":
        """The figures as a pandas frame: a row for each class, or one row for a score."""
        from .figures import as_frame

        return as_frame(self, self._pooled_json())

    def check(
        self,
        *rules: str,
        baseline: "PublicResult | StrPath | None" = None,
        min_group_size: int | None = None,
    ) -> Self:
        """A copy of this result that holds the verdicts of some rules, after any that it has.

        Read them from the copy's `passed`, or from its report. A rule that fails raises nothing.

        Args:
            *rules: As for the flag `--require`, such as "auc>=0.8" or "each.change.f1[cat]>=-0.02".
            baseline: An earlier result, or its file, for the rules with "change.".
            min_group_size: The fewest samples of a group that a rule checks.

        Examples:
            >>> result = fm.confusion([0, 0, 1, 1], [0, 1, 1, 1])
            >>> result.check("accuracy>=0.7").passed, result.check("recall[0]>=0.7").passed
            (True, False)
        """
        from .._jobs.check import check

        return check(self, rules, baseline, min_group_size)

    @property
    def passed(self) -> bool | None:
        """Whether every rule of `check`, or of a job's `require`, is met.

        It is None for a result of arrays that has not been checked.
        """
        report = self._report
        return None if report is None else all(verdict["passed"] for verdict in report.verdicts)

    def report(self, path: StrPath) -> None:
        """Write the report to `path`: a page if it ends in .html, or Markdown if it ends in .md."""
        from .plotting import write_report

        write_report(self, path)

    def _pooled_json(self) -> Json:
        """A job's figures are used as they are, since its spill or its cluster may be gone."""
        from .figures import all_figures
        from .report import job_report

        report = job_report(self)
        return all_figures(self) if report is None else report.figures

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        from .figures import all_figures

        with collect_warnings():
            return all_figures(self) == all_figures(other)

    def __str__(self) -> str:
        from .._render.text import as_text
        from .report import report_of

        return as_text(report_of(self).sections())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n:,} samples>"

    def _repr_html_(self) -> str:
        from .._render.html import as_notebook_html
        from .report import report_of

        return as_notebook_html(report_of(self).sections())


class Addable(PublicResult):
    """A result that adds to another of its kind, and can be saved to be added later."""

    @abstractmethod
    def _plus(self, other: Self) -> Self:
        """The result of both sets of samples together, without groups."""

    def __add__(self, other: Self) -> Self:
        if isinstance(other, int) and other == 0:
            return self
        if type(other) is not type(self):
            return NotImplemented
        if (columns := self._group_columns) != other._group_columns:
            raise InputError(
                f"The results are grouped differently: by {list(columns) or 'nothing'} "
                f"and by {list(other._group_columns) or 'nothing'}."
            )
        if columns == SLICED:
            check_slicings(self, other)
        elif columns and self._square_size != other._square_size:
            refuse_squares(self._square_size, other._square_size, "The results")
        if (self._clusters is None) != (other._clusters is None):
            raise InputError("Only one of the results has clusters, so they cannot be added.")
        total = self._plus(other)
        if self._by_pixel or other._by_pixel:
            total._by_pixel = True
        if self._clusters and other._clusters:
            total._clusters = self._clusters.plus(other._clusters, add_groups)
        if columns:
            total._square_size = self._square_size
            total._group_columns, total._groups = (
                columns,
                self._groups.plus(other._groups, add_groups),
            )
        return total

    def __radd__(self, other: int) -> Self:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def compare(
        self,
        other: Self,
        figure: str,
        *,
        level: float = 0.95,
        weights_are_counts: bool = False,
        method: Method = None,
        replicates: int = REPLICATES,
        seed: int = 0,
    ) -> Comparison:
        """Test whether this result's figure differs from that of `other`, of the same samples.

        The two are paired by the keys of their clusters or, for a figure such as "mean.auc", of
        their groups. Keys or sizes that differ are an error. No rows are needed, so the results
        may be running totals, or loaded from files.

        The other arguments are those of `Confusion.interval`.

        Examples:
            >>> truth, patient = np.tile([0, 1], 20), np.arange(40) // 2
            >>> perfect = fm.confusion(truth, truth, clusters=patient)
            >>> worse = fm.confusion(truth, truth * (patient < 10), clusters=patient)  # 10 errors
            >>> perfect.compare(worse, "accuracy").difference.value
            0.25
        """
        from .intervals import compare_results

        options = IntervalOptions(level, weights_are_counts, replicates, seed, method)
        return compare_results(self, other, figure, options.checked())

    def save(self, path: StrPath) -> None:
        """Write this result to `path`, with any groups and clusters, for `fastmetrics.load`.

        Examples:
            >>> fm.confusion([0, 1], [0, 1]).save("monday.npz")
            >>> (fm.load("monday.npz") + fm.confusion([0, 1], [1, 1])).accuracy()
            0.75
        """
        from .saving import save

        save(self, path)
