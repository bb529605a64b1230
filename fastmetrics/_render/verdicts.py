"""Whether a result meets its rules, as a headline, as tables and as a line of a log."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._inputs.slicings import is_sliced
from .._plain import Json
from .view import Section, Table, amount, group_name, key_names, printable, rate

MAX_NAMED_GROUPS = 10
"""The most groups that a line of a log names."""
MAX_LEADING_GROUPS = 3
"""The most groups that a verdict names, since its report lists them further down."""


class Verdict(NamedTuple):
    """What a report starts with."""

    headline: str
    failures: list[tuple[str, str]]
    """Each rule that failed, and why."""


def verdict_of(sections: Sequence[Section]) -> Verdict | None:
    """Whether a report meets its rules, or None if it has none."""
    if not (verdicts := sections[0].data.get("requirements")):
        return None
    failures = [(printable(v["rule"]), failure_in_words(v)) for v in verdicts if not v["passed"]]
    rules = f"{len(verdicts)} requirement{'s' * (len(verdicts) > 1)}"
    if not failures:
        return Verdict("Passed: every requirement is met", [])
    return Verdict(f"Failed: {len(failures)} of {rules}", failures)


def verdict_tables(verdicts: Sequence[Json]) -> Iterator[Table]:
    """The rules, and then the failing groups of each that has any."""
    header = ["Rule", "Value"]
    rows = [[printable(v["rule"]), _figure(v["value"])] for v in verdicts]
    for title, key in ("Current", "current"), ("Baseline", "baseline"):
        if any(key in verdict for verdict in verdicts):
            header.append(title)
            for row, verdict in zip(rows, verdicts, strict=True):
                row.append(_figure(verdict[key]) if key in verdict else "")
    for row, verdict in zip(rows, verdicts, strict=True):
        row.append("passed" if verdict["passed"] else "FAILED")
    of_groups = [verdict for verdict in verdicts if "failures" in verdict]
    note = "The value of a rule for each group is that of the worst group." if of_groups else ""
    for verdict in verdicts:
        if new := verdict.get("new_periods"):
            note += printable(
                f" {verdict['rule']} passes over {new:,} new period{'s' * (new > 1)}."
            )
        if "missing_data" in verdict:
            note += printable(f" {verdict['rule']} fails because {verdict['missing_data']}.")
    yield Table("Requirements", [*header, "Result"], rows, 0, note.strip())
    yield from (_failures_table(verdict) for verdict in of_groups if verdict["failures"])


def _failures_table(verdict: Json) -> Table:
    failures = verdict["failures"]
    keys = [key for key in ("value", "current", "baseline") if key in failures[0]]
    rows = [[group_name(f["group"]), *(_figure(f[key]) for key in keys)] for f in failures]
    for row, failure in zip(rows, failures, strict=True):
        if not failure.get("in_baseline", True):
            row[-1] = "absent"
        if not failure.get("has_samples", True):
            row[-2] = "absent"
    header = [key_names(failures[0]["group"]), *map(str.title, keys)]
    note = f"It fails {_describe_share(verdict)}, of which the worst come first."
    if left_out := verdict["groups_failed"] - len(failures):
        note += f" {left_out:,} more are left out."
    return Table(f"Groups that fail {printable(verdict['rule'])}", header, rows, 0, note)


def failure_in_words(verdict: Json, *, exact: bool = False) -> str:
    """Why a rule failed, in one line. An `exact` one, for a log, has every digit."""
    show, most = (_exactly, MAX_NAMED_GROUPS) if exact else (_figure, MAX_LEADING_GROUPS)
    if "missing_data" in verdict:
        return printable(verdict["missing_data"])
    if "failures" not in verdict:
        return f"the value is {_describe_value(verdict, show)}"
    if not verdict["groups_checked"]:
        return "no group is large enough to check"
    named = [
        ("" if is_sliced(list(f["group"])) else f"{key_names(f['group'])} ")
        + f"{group_name(f['group'])} "
        + (f"is {_describe_value(f, show)}" if f.get("has_samples", True) else "has no samples")
        for f in verdict["failures"][:most]
    ]
    if more := verdict["groups_failed"] - len(named):
        named.append(f"and {more:,} more")
    return f"{_describe_share(verdict)}: {'; '.join(named)}"


def _describe_value(entry: Json, show: Callable[[float | None], str]) -> str:
    if not entry.get("in_baseline", True):
        return "not in the baseline"
    if "baseline" not in entry:
        return show(entry["value"])
    return f"{show(entry['value'])}, from {show(entry['baseline'])} to {show(entry['current'])}"


def _describe_share(verdict: Json) -> str:
    checked = verdict["groups_checked"]
    return f"in {verdict['groups_failed']:,} of {checked:,} group{'s' * (checked != 1)}"


def _figure(value: float | None) -> str:
    return amount(value) if isinstance(value, int) else rate(value, 6)


def _exactly(value: float | None) -> str:
    return "undefined" if value is None else str(value)
