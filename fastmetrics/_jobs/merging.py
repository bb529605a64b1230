"""The merge job: add up saved results."""

from pathlib import Path
from typing import Any

from .._errors import InputError, collect_warnings
from .._files import refuse_repeats
from .._load import load_into
from .._ranking.storage import MEMORY, Spill, parse_memory
from .._threads import thread_count
from . import advice
from .options import Options
from .report import Report

_EXPANSION = 8  # how much larger than its file a ranking can be while it is merged


def merge(paths: list[str], options: Options) -> Any:
    """The sum of the results in some files."""
    if not paths:
        raise InputError("Give the saved results to merge.")
    refuse_repeats(paths)
    threads = thread_count(options.threads)
    spill = Spill(parse_memory(options.memory), threads, options.spill_dir)
    size = sum(Path(path).stat().st_size for path in paths if Path(path).is_file())
    storage = spill if _EXPANSION * size > spill.budget else MEMORY
    total: Any = load_into(paths[0], storage, threads)
    report = Report(total._kind, options)
    report.protect(paths)
    for path in paths[1:]:
        part = load_into(path, storage, threads)
        try:
            if part._kind != total._kind:
                raise InputError(f"It is of kind {part._kind}, and they are of kind {total._kind}.")
            total += part
        except InputError as error:
            raise InputError(
                f"{path} does not belong with {paths[0]} and the rest. {error}"
            ) from None
    with collect_warnings() as warnings:
        advice.on_similar(total.groups, "groups")
        data = report.describe(total) | {"source": {"files": paths}}
    return report.deliver(total, data, warnings)
