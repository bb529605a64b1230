"""The merge job: add up saved results."""

from pathlib import Path

from .._catalog import KINDS
from .._core.archive import load
from .._core.reduction import Resources
from .._core.result import Result, clusters_of, groups_of, kind_of
from .._core.scratch import Scratch
from .._errors import InputError, collect_warnings
from .._files import refuse_repeats
from .._threads import thread_count
from . import advice
from .options import Options
from .request import Request

_EXPANSION = 8  # how much larger than its file a ranking can be while it is merged


def merge(paths: list[str], options: Options) -> Result:
    """The sum of the results in some files."""
    if not paths:
        raise InputError("Give the saved results to merge.")
    refuse_repeats(paths)
    threads, scratch = thread_count(options.threads), Scratch(options.memory, options.spill_dir)
    size = sum(Path(path).stat().st_size for path in paths if Path(path).is_file())
    resources = Resources(threads, scratch if _EXPANSION * size > scratch.budget else None)
    total = load(paths[0], KINDS, resources)
    request = Request(kind := kind_of(total), options, clustered=clusters_of(total) is not None)
    request.protect(paths)
    request.expect_groups(groups_of(total).names)
    for path in paths[1:]:
        part = load(path, KINDS, resources)
        try:
            if (own := kind_of(part)) is not kind:
                raise InputError(f"It is of kind {own.name}, and they are of kind {kind.name}.")
            total += part
        except InputError as error:
            raise InputError(
                f"{path} does not belong with {paths[0]} and the rest. {error}"
            ) from None
    with collect_warnings() as warnings:
        advice.on_similar(total.groups, "groups")
        report = request.report(total, {"files": paths})
    return request.deliver(total, report, warnings)
