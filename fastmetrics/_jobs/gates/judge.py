"""A job's rules and their baseline: refused if they cannot apply, and later checked."""

import json
import os
import zipfile
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from ..._errors import InputError, listing, quoted, warn
from ..._files import is_absent, local_copy
from ..._inputs.labels import Label, as_values, as_word
from ..._inputs.slicings import by_slicing
from ..._inputs.text import find_names, fold, parse_label
from ..._plain import Json
from ..._reductions.scratch import Scratch
from ..._results.across_groups import refuse_overlap
from ..._results.kind import AnyKind
from ..._results.metric import IntervalOptions, Scope
from ..._results.names import GAPS, class_entry
from ..._results.report import Report, report_of
from ..._results.result import Result, bare_groups_of, kind_of, refuse_squares, square_size_of
from ..options import Options
from .readings import Figures, OfJson, OfReport
from .rules import Gate

_DAMAGE = LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError
_HOW_TO_START = (
    'To start one, run the job once without `baseline` and without the "change." rules, and keep '
    "its result with `save`, or its report as JSON."
)


class Baseline:
    """An earlier result. It is read whole at once, so the job may save its own in its place."""

    def __init__(self, kind: AnyKind, options: Options) -> None:
        given = options.baseline
        if not isinstance(given, str | os.PathLike | Result):
            raise InputError("`baseline` takes a result, or a file's path.")
        self.path = repr(given) if isinstance(given, Result) else os.fspath(given)
        earlier = given if isinstance(given, Result) else self._read(options)
        self.is_saved = isinstance(earlier, Result)
        self.figures: Figures
        if isinstance(earlier, Result):
            self.figures = OfReport(report_of(earlier), IntervalOptions())
            self._is_weighted = kind_of(earlier).is_weighted(earlier)
            self._square_size = square_size_of(earlier)
        else:
            self.figures, data = earlier, earlier.data
            self._is_weighted = "weighted" in data or "weight" in data.get("source", ())
            self._square_size = earlier.square_size
        self._data = self.figures.data
        self._positive = _positive_of(self._data, self._data.get("source"))
        self._has_positive_code = not isinstance(self._positive, str)
        if self._data["kind"] != kind.name:
            raise self._refusal(f"is of kind {self._data['kind']}, and this job's is {kind.name}")

    def _read(self, options: Options) -> Result | OfJson:
        from ..._catalog import loader  # which loads every kind of result

        if is_absent(self.path):
            raise InputError(f"`baseline` {self.path} does not exist. {_HOW_TO_START}")
        with local_copy(self.path) as file:
            if not zipfile.is_zipfile(file):
                return self._printed(Path(file))
            scratch = Scratch(options.memory, options.spill_dir)
            return loader([file], options.threads, scratch)(file)

    def _printed(self, file: Path) -> OfJson:
        try:
            text = file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read `baseline` {self.path}: {error.strerror}.") from None
        if not text:
            raise InputError(
                f"`baseline` {self.path} is empty. If the report is sent to it with >, the shell "
                "empties it first: send the report to another file, and then rename that."
            )
        try:
            data = json.loads(text)
            if {"schema", "kind"} <= data.keys():
                return OfJson(data)
        except _DAMAGE:
            pass
        raise InputError(
            f"`baseline` {self.path} is damaged, or is neither a report in the JSON format nor a "
            "result that `save` wrote."
        )

    def expect_target(self, positive: object, lower_is_positive: bool) -> None:
        """Refuse a baseline whose score was meant to find something else."""
        is_word = isinstance(parse_label(str(positive)), str)
        if not (is_word and self._has_positive_code):  # a word may be that code's name
            self._expect_positive(positive)
        if self._data.get("lower_is_positive", lower_is_positive) != lower_is_positive:
            raise self._refusal("and this job differ in `lower_is_positive`")

    def _expect_positive(self, positive: object) -> None:
        earlier, meant = self._positive, (positive, str(positive), parse_label(str(positive)))
        if None not in (earlier, positive) and earlier not in meant:
            raise self._refusal(
                f"has the positive label {quoted(earlier)}, and this job's is {quoted(meant[-1])}"
            )

    def expect_figure(self, gate: Gate) -> None:
        """Refuse a printed report that lacks a rule's figure, or is damaged, by reading it once."""
        if self.is_saved:
            return
        try:
            by_class = gate.figure.metric.scope is Scope.CLASS
            for label in self._data["labels"][:1] if by_class else [None]:
                named = gate.figure._replace(label=label, prefix=None)
                self.figures.value(named)
                if gate.reads_groups:
                    self.figures.of_groups(named, 0)
        except _DAMAGE:
            raise InputError(
                f"`baseline` {self.path} does not report {gate.figure.metric.name}. Use a report "
                "that does, or a result that `save` wrote, which gives every figure."
            ) from None

    def expect_weights(self, gate: Gate, has_weights: bool) -> None:
        """Refuse to compare a weighted figure with an unweighted one."""
        is_count = gate.figure.metric.scope is Scope.SAMPLES
        if has_weights != self._is_weighted and not is_count and self._data.get("n") != 0:
            earlier, today = ("no weights", "them") if has_weights else ("weights", "none")
            raise InputError(
                f"`baseline` {self.path} has {earlier} and this job has {today}, so the two cannot "
                "be compared. Make both with the same `weight`, or add `weights_are_counts` if "
                "each weight says how often its row occurs."
            )

    def expect_groups(self, names: tuple[str, ...]) -> None:
        """Refuse a baseline whose groups cannot be paired with this job's."""
        if not (earlier := self.figures.group_names):
            raise InputError(
                f"`baseline` {self.path} has no groups to compare. Use a result with groups that "
                "`save` wrote, or a JSON report that was made without `groups`."
            )
        is_unnamed = self.figures.is_of_arrays and len(earlier) == len(names) == 1
        if not is_unnamed and list(map(fold, earlier)) != list(map(fold, names)):
            raise self._refusal(
                f"is grouped by {listing(earlier)}, and this job by {listing(names)}"
            )

    def expect_squares(self, size: tuple[float, ...]) -> None:
        """Refuse a baseline of other squares, some of which may have the keys of this job's."""
        if self._square_size != size:
            refuse_squares(self._square_size, size, f"`baseline` {self.path} and this job")

    def expect_slicings(self, slicings: list[str]) -> None:
        """Refuse a baseline of other slicings, whose groups would all seem to be new or lost."""
        keys = self.figures.group_sizes().keys
        if (
            keys.size
            and (earlier := sorted(by_slicing(self.figures.group_names, keys))) != slicings
        ):
            raise self._refusal(
                f"has the slicings {listing(earlier)}, and this job {listing(slicings)}"
            )

    def expect_classes(self, report: Report, named: Label | None) -> None:
        """Refuse a baseline of wholly other classes. These are known only once they are counted."""
        if self._has_positive_code:
            self._expect_positive(_positive_of(report.figures, report.source))
        sides = [data.get("labels", ()) for data in (self._data, report.figures)]
        earlier, today = ({*labels, *map(as_word, labels)} for labels in sides)
        if earlier and today and not earlier & today:
            raise self._refusal(
                f"has the classes {listing(sides[0])}, and this job {listing(sides[1])}"
            )
        if self._data.get("background") != report.figures.get("background"):
            raise self._refusal("and this job differ in `background`")
        if named is not None and class_entry(named, self._data["classes"]) is None:
            warn(f"`baseline` lacks the class {quoted(named)}, so its change is undefined.")

    def _refusal(self, difference: str) -> InputError:
        return InputError(f"`baseline` {self.path} {difference}, so the two cannot be compared.")


class Judge:
    """Checks a job's rules. It is made before any data is read, so that it can refuse early."""

    def __init__(
        self, gates: Sequence[Gate], kind: AnyKind, options: Options, first: Result | None
    ) -> None:
        """`first` is a part of the result, where that is a sum of saved ones."""
        self.gates, self.baseline = gates, None
        self._checks_sum = first is not None and not options.weights_are_counts
        self._options, self.fewest = options, _fewest(options)
        for gate in gates:
            if gate.figure.prefix not in (None, *GAPS):
                slicings = (
                    as_values(options.slice) if first is None else bare_groups_of(first).slicings
                )
                refuse_overlap(gate.figure.name, len(set(slicings)))
        self._challengers = {
            gate.challenger: _challenger(gate.challenger, options)
            for gate in gates
            if gate.challenger
        }
        self._changes = [gate for gate in gates if gate.change]
        if not self._changes:
            options.refuse("baseline", because='without a rule such as "change.auc>=-0.01"')
        elif options.baseline is None:
            rule = quoted(self._changes[0].rule)
            raise InputError(f"`require` is {rule}; give a `baseline`. {_HOW_TO_START}")
        else:
            self.baseline = Baseline(kind, options)
            self.baseline.expect_target(*_target(kind, options, first))
            for gate in self._changes:
                self.baseline.expect_figure(gate)
                if first is None and not options.weights_are_counts:
                    self.baseline.expect_weights(gate, options.weight is not None)

    def expect_groups(self, names: tuple[str, ...]) -> None:
        """Refuse the rules that cannot apply to a result with these groups, or with none."""
        if not names and (rules := [gate.rule for gate in self.gates if gate.reads_groups]):
            raise InputError(
                f"`require` is {quoted(rules[0])}, which needs the groups of `by` or `zones`."
            )
        if not names:
            self._options.refuse("min_group_size", because="without groups")
        if self.baseline and any(gate.reads_groups for gate in self._changes):
            self.baseline.expect_groups(names)

    def verdict(self, gate: Gate, report: Report, confidence: IntervalOptions) -> Json:
        """Whether a report, or the challenger's that the rule names, meets a rule."""
        if gate.challenger:
            report = report.challengers[self._challengers[gate.challenger]]
        if self.baseline and gate in self._changes:
            self.baseline.expect_classes(report, gate.figure_in(report).label)
            if gate.reads_groups:
                self.baseline.expect_squares(square_size_of(report.result))
            if gate.reads_groups and (slicings := bare_groups_of(report.result).slicings):
                self.baseline.expect_slicings(slicings)
            if self._checks_sum and report.result.n:
                self.baseline.expect_weights(
                    gate, kind_of(report.result).is_weighted(report.result)
                )
        baseline = self.baseline.figures if self.baseline else None
        return gate.check(report, confidence, baseline, self.fewest)


def _positive_of(figures: Json, source: Json | None) -> object:
    """The label that a result's score finds, whether it is ranked or cut, or None."""
    return figures.get("pos_label", (source or {}).get("score", {}).get("positive"))


def _fewest(options: Options) -> int:
    fewest = 1 if options.min_group_size is None else options.min_group_size
    if not isinstance(fewest, Integral) or fewest < 0:
        raise InputError(f"`min_group_size` is {quoted(fewest)}; give a whole number, 0 or more.")
    return fewest


def _challenger(name: str, options: Options) -> int:
    """The number of a challenger among those that the options give."""
    columns = *as_values(options.score)[1:], *as_values(options.pred)[1:]
    if not (names := [*map(str, (*columns, *as_values(options.challenger)))]):
        raise InputError(
            f"`require` names the challenger {quoted(name)}, but there are none. Give a second "
            "`score` or `pred`, or for maps a `challenger`."
        )
    return find_names([name], names, "challenger", "For `require`, this job")[0]


def _target(kind: AnyKind, options: Options, first: Result | None) -> tuple[object, bool]:
    """The positive label and the direction that the first score will have, if there is one."""
    if first is not None:
        head = kind.head(first)
        return head.get("pos_label"), head.get("lower_is_positive", False)
    marked = {*map(fold, as_values(options.lower))} & {*map(fold, as_values(options.score)[:1])}
    positive = 1 if options.positive is None else options.positive
    return positive, options.lower_is_positive or bool(marked)
