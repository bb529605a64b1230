"""Check rules on a result that is at hand, as a job checks them on its own."""

from dataclasses import replace
from typing import TypeVar

from .._errors import InputError, collect_warnings, warn
from .._files import StrPath
from .._inputs.labels import as_values
from .._render.view import input_name
from .._results.chosen import Chosen
from .._results.names import metrics_of
from .._results.report import Report, job_report, with_report
from .._results.result import Result, groups_of, kind_of
from .gates.judge import Judge
from .gates.rules import parse_gates
from .options import Options

R = TypeVar("R", bound=Result)


def check(
    result: R, rules: tuple[str, ...], baseline: Result | StrPath | None, fewest: int | None
) -> R:
    """A copy of a result whose report holds the verdicts of some rules, after any earlier ones."""
    if not (typed := [rule for given in rules for rule in as_values(given)]):
        raise InputError('Give one rule or more, such as "auc>=0.8".')
    kind, report = kind_of(result), job_report(result)
    gates = parse_gates(typed, kind, metrics_of(result), kind.can_bootstrap)
    challengers = _challenger_names(report)
    options = Options(baseline=baseline, min_group_size=fewest, challenger=challengers)
    if fewest is None and report and report.groups:
        options = replace(options, min_group_size=report.min_group_size)
    judge = Judge(gates, kind, options, result)
    judge.expect_groups(groups_of(result).names)
    if report is None:
        of_pooled = [gate.figure for gate in gates if not gate.reads_groups]
        of_groups = [gate.figure for gate in gates if gate.reads_groups]
        with collect_warnings():  # of figures that no rule names
            report = Report.of(result, chosen=Chosen((), of_pooled, of_groups, judge.fewest))
    with collect_warnings() as warnings:
        verdicts = [judge.verdict(gate, report, report.interval_options) for gate in gates]
    for message, category in warnings.items():
        warn(message, category)
    messages = list(dict.fromkeys([*report.warnings, *warnings]))
    report = replace(report, verdicts=[*report.verdicts, *verdicts], warnings=messages)
    return with_report(result, report)


def _challenger_names(report: Report | None) -> list[str]:
    sources = [{"source": rival.source} for rival in report.challengers] if report else []
    return [input_name(data, "score") or input_name(data, "pred") or "" for data in sources]
