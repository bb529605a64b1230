"""What all jobs do around their own computing."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from .._engine import reduce
from .._errors import InputError, collect_warnings, listing, quoted, require_extra, without_secrets
from .._inputs.batch import Skipping
from .._inputs.labels import Label, as_word, declared_labels
from .._inputs.skipped import as_dict
from .._inputs.slicings import lacks_value
from .._inputs.source import Source
from .._inputs.text import fold
from .._plain import json_ready, map_texts
from .._reductions.reduction import Reduction, Resources
from .._render.view import skipped_in_words
from .._results.across_groups import SIZE
from .._results.grouped import Grouped
from .._results.kind import AnyKind
from .._results.report import Report
from .._results.result import (
    Result,
    bare_groups_of,
    clusters_of,
    refuse_pixels,
    with_groups,
    without_groups,
)
from .._small_tables import mappings
from .._threads import thread_count
from . import advice
from .options import OptionPool, Options, listed, parse_number
from .request import Request, options_taken

P = TypeVar("P")
R = TypeVar("R", bound=Result)
S = TypeVar("S")

_CONFLICTS = {
    "block": ["cluster", "sketch"],
    "cluster": ["outside", "sketch"],
    "strata": ["strata_map"],
    "post_stratify": ["strata", "sizes"],
    "share_of": ["matrix", "remap_true", "agreement"],
    "zones": ["by_tile"],
    "slice": ["by"],
    "band_pred": ["argmax"],
    "remap_pred": ["argmax"],
    "agreement": ["scheduler"],
    "scheduler": ["matrix"],
    "lower": ["lower_is_positive"],
    "min_per_class": ["per_class"],
}
"""Options that apply to a job, but not beside some others."""
_NEEDS = {"strata": "sizes", "fpc": "sizes", "post_stratify": "zones"}


class Opening(NamedTuple):
    """A source that has taken its options, and is yet to be opened."""

    noun: str
    """What kind of source it is, for the refusal of an option that it did not take."""
    open: Callable[[], Source]
    advice: Mapping[str, str] = {}
    """What to do in place of some options that it does not take."""


Open: TypeAlias = Callable[[OptionPool], Opening]


class Task(NamedTuple):
    """What a job computes from its source."""

    kind: AnyKind
    noun: str
    """What the source holds for it, as in "tables of predicted classes"."""
    takes: tuple[str, ...]
    """The options that it reads, beside those of its source and its request."""
    takes_slices: bool = False


class Job:
    """An open source, with the options and the request that it is read for."""

    def __init__(self, source: Source, options: Options, request: Request) -> None:
        self.source, self.about, self.options, self.request = source, source.about, options, request
        self.threads = thread_count(options.threads)
        self.resources = Resources(self.threads, cluster=options.scheduler is not None)

    def reduce(self, source: Source, reduction: Reduction[P, S]) -> S:
        """The summary of the job's source, or of one that is made of it, here or on a cluster."""
        return reduce(source, reduction, self.resources)

    def skipping(self, *, scores: bool = False) -> Skipping:
        """The samples to skip, in a source of classes or of scores."""
        options, label = self.options, self.source.labeling.label
        ignore_true = listed(options.ignore_true, label)
        missing = self.about.missing or options.missing or "raise"
        if not scores:
            return Skipping(ignore_true, listed(options.ignore_pred, label), missing)
        return Skipping(ignore_true, listed(options.ignore_score, parse_number), missing, "score")

    def declared_labels(self) -> tuple[Label, ...] | None:
        """The classes that the options give."""
        if (labels := self.options.labels) is None:
            return None
        classes: tuple[Any, ...] = listed(labels, self.source.labeling.label)
        has_words = any(isinstance(label, str) for label in classes)
        if has_words and self.about.from_text and self.options.class_scores is None:
            classes = tuple(map(as_word, classes))  # as the table's own numbers among words are
        return declared_labels(classes)

    @functools.cached_property
    def class_names(self) -> dict[Label, str]:
        """The names that the source gives its classes, unless the options give others."""
        options, labeling = self.options, self.source.labeling
        stored = labeling.class_names()
        return {**stored, **mappings.names(options.names, options.text_encoding, labeling.label)}

    def class_called(self, given: object) -> object:
        """The label of a class that an option gives by its label or, failing that, by its name."""
        if not isinstance(given, str):
            return given
        label = self.source.labeling.label(given)
        if not isinstance(label, str) or label in self.class_names:
            return label
        named = [code for code, name in self.class_names.items() if fold(name) == fold(given)]
        if len(named) > 1:
            raise InputError(f"The classes {listing(named)} are called {quoted(given)}. Give one.")
        return named[0] if named else label

    def reviewed(self, result: R, by_key: Grouped[R] | None = None) -> R:
        """Check the result of the job's source. It may be empty only if it is saved to be merged.

        `by_key` is what the source's keys were counted to, if that is more than the result holds.
        """
        about, skipped = self.about, result.skipped
        if not result.n and self.options.save is None:
            cause = (
                f"skipped {skipped_in_words(as_dict(skipped))}" if skipped.total else "it is empty"
            )
            if about.alignment and (skipped.true_only or skipped.pred_only):
                cause += ". They do not overlap, or one is all nodata where they do"
            raise InputError(f"Nothing could be counted in {about.title}: {cause}.")
        groups = bare_groups_of(result)
        if (about.from_text or about.paths[1:]) and not about.alignment:
            by_key = None if about.slicings else by_key  # which lacks the names that show slices
            advice.refuse_split_keys(by_key or clusters_of(result) or groups)
        if self.options.zones is not None:  # what lies outside every zone is not a region
            groups = groups.without_none()
            result = with_groups(result, groups)
        if self.options.id is not None and groups:
            groups = _without_unpaired(groups)
            result = with_groups(result, groups)
        advice.on_similar(groups, "groups")
        return result

    def report(self, result: Result, **described: object) -> Report:
        """The report of a result, with what the job adds to the description of its source."""
        options, source = self.options, json_ready(self.about.described | described)
        are_tiles = options.zones is None and self.about.group_columns == ("tile",)
        by_tile = result if are_tiles and "tiles" in source and options.html is not None else None
        if by_tile is not None and not options.by_tile:  # counted apart for the page alone
            result = without_groups(result)
        report = self.request.report(result, source)
        return replace(report, group_map=self.about.group_map, by_tile=by_tile)


def _without_unpaired(groups: Grouped[R]) -> Grouped[R]:
    """In a join, a row without a partner lacks the other table's keys. Such rows make no group."""
    (sizes,) = groups.columns([SIZE])
    empty = groups.order[sizes == 0]
    is_keyless = [lacks_value(groups.names, key) for key in groups.stored[empty].tolist()]
    return groups.without(empty[is_keyless])


def refuse_untaken(
    pool: OptionPool, taken: Iterable[str], subject: str, remedies: Mapping[str, str]
) -> None:
    """Refuse every option that would be passed over. `subject` is what the job is about."""
    for name in pool.untaken(*taken):
        raise InputError(f"`{name}` does not apply to {subject}. {remedies.get(name, '')}".strip())
    options = pool.options
    if options.align == "rows" and options.truth is None:
        raise InputError(f'`align="rows"` does not apply to {subject}. Use `align="pixels"`.')
    for name, rivals in _CONFLICTS.items():
        for rival in filter(options.gives, rivals):
            options.refuse(name, because=f"with `{rival}`")
    for name, needed in _NEEDS.items():
        if not options.gives(needed):
            options.refuse(name, because=f"without `{needed}`")


def run(
    task: Task, open_source: Open, options: Options, compute: Callable[[Job], tuple[R, Report]]
) -> R:
    """Check the options, open the source, compute a result and its report, and deliver them."""
    pool = OptionPool(options)
    with collect_warnings() as of_options:
        opening = open_source(pool)
    taken = *task.takes, *options_taken(task.kind, options)
    refuse_untaken(pool, taken, f"{opening.noun} of {task.noun}", opening.advice)
    if not task.takes_slices:
        options.refuse("slice", because=f"to {task.noun}; give `by`")
    request = Request(task.kind, options)
    with contextlib.ExitStack() as stack:
        with collect_warnings() as warnings:
            source = opening.open()
            request.protect(source.about.paths)
            request.expect_groups(source.about.group_columns)
            if request.maps_groups and source.about.group_map is None:
                raise InputError(
                    f"`groups` is {options.groups}, but only the squares of one map make a "
                    "GeoTIFF, and not those of arrays or of two folders. End it in .csv."
                )
            job = Job(source, options, request)
            if options.wants_intervals and job.about.are_pixels and not job.about.clustered:
                refuse_pixels()
            if options.scheduler is not None:
                require_extra("dask")
                from .._dask.cluster import connected

                stack.enter_context(connected(options.scheduler))
            stack.enter_context(source.reading())
            with source.about.versions.unchanged():
                result, report = compute(job)
        if report.by_tile is not None and not options.by_tile:
            result = cast("R", report.result)
        return request.deliver(result, _fit_to_share(report), of_options | warnings)


def _fit_to_share(report: Report) -> Report:
    """A report without the passwords and signatures that its sources' addresses may hold."""
    challengers = list(map(_fit_to_share, report.challengers))
    return replace(
        report, source=map_texts(without_secrets, report.source), challengers=challengers
    )
