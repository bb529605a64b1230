"""What the command prints: results, messages and progress."""

import contextlib
import io
import json
import re
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Literal, NamedTuple, TypeAlias

from .._engine import progress
from .._jobs.options import Options
from .._render.verdicts import failure_in_words
from .._render.view import printable
from .._results.report import Report, report_of
from .._results.result import Result

Format: TypeAlias = Literal["text", "json", "csv", "markdown", "latex"]

QUIET_SECONDS = 1.0
_FLAGS = {option.name: option.name for option in fields(Options)} | {"pos_label": "positive"}


class Output(NamedTuple):
    """A command's result, and the format that was asked for."""

    result: Result
    format: Format


def show(output: Output, warnings: Iterable[str]) -> bool:
    """Print a result with its warnings, and return whether it met every requirement."""
    report = report_of(output.result)
    report = replace(report, warnings=list(map(with_flags, report.warnings)))
    if output.format != "text" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # which their readers expect, on Windows too
    sys.stdout.write(_format_report(report, output.format))
    sys.stdout.flush()
    for warning in warnings:
        complain("warning", warning)
    failed = [rule for rule in report.verdicts if not rule["passed"]]
    for rule in failed:
        complain("failed", f"{rule['rule']} ({failure_in_words(rule, exact=True)})")
    return not failed


def _format_report(report: Report, format: Format) -> str:
    from .._render import flat, text

    if format == "json":
        return json.dumps(report.to_dict(), allow_nan=False) + "\n"
    if format == "csv":
        return flat.as_csv(report.sections(brief=False))
    writers = {"text": text.as_text, "markdown": text.as_markdown, "latex": text.as_latex}
    return writers[format](report.sections()) + "\n"


def complain(kind: str, message: str) -> None:
    """Print one line to standard error."""
    print(f"{kind}: {printable(with_flags(' '.join(message.splitlines())))}", file=sys.stderr)


def with_flags(message: str) -> str:
    """A message with Python's arguments, such as `missing="skip"`, written as flags."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in _FLAGS:
            return match[0]
        words = ["--" + _FLAGS[name].replace("_", "-")]
        return " ".join(words if value in (None, "True") else [*words, value.strip('"')])

    return re.sub(r"`(\w+)(?:=([^`]*))?`", flag, message)


@contextlib.contextmanager
def progress_bar() -> Iterator[None]:
    """Show progress on a terminal, once a run has turned out to be long."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, start = bar.add_task("Reading", total=None), time.monotonic()

    def advance(done: int, total: int | None) -> None:
        bar.update(task, completed=done, total=total)
        if time.monotonic() - start > QUIET_SECONDS:
            bar.start()

    token = progress.set(advance)
    try:
        yield
    finally:
        progress.reset(token)
        if bar.live.is_started:
            bar.stop()
