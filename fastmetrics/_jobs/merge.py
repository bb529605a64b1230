"""The merge job: add up saved results."""

from .._catalog import loader
from .._errors import InputError, collect_warnings, without_secrets
from .._files import refuse_repeats
from .._reductions.scratch import Scratch
from .._results.result import Result, clusters_of, groups_of, kind_of
from . import advice
from .options import OptionPool, Options
from .request import Request, options_taken
from .run import refuse_untaken


def merge(paths: list[str], options: Options) -> Result:
    """The sum of the results in some files."""
    if not paths:
        raise InputError("Give the saved results to merge.")
    refuse_repeats(paths)
    load = loader(paths, options.threads, Scratch(options.memory, options.spill_dir))
    total = load(paths[0])
    kind = kind_of(total)
    taken = "memory", "spill_dir", *options_taken(kind, options)
    refuse_untaken(OptionPool(options), taken, kind.noun, {})
    request = Request(kind, options, first=total)
    request.protect(paths)
    request.expect_groups(groups_of(total).names)
    for path in paths[1:]:
        part = load(path)
        try:
            if (other := kind_of(part)) is not kind:
                raise InputError(f"It is of kind {other.name}, and they are of kind {kind.name}.")
            total += part
        except InputError as error:
            raise InputError(
                f"{path} does not belong with {paths[0]} and the rest. {error}"
            ) from None
    if paths[1:]:
        advice.refuse_split_keys(clusters_of(total) or groups_of(total))
    with collect_warnings() as warnings:
        advice.on_similar(total.groups, "groups")
        report = request.report(total, {"files": list(map(without_secrets, paths))})
    return request.deliver(total, report, warnings)
