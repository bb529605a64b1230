"""The area job: accuracy and areas from a stratified sample."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from .._area.crossing import Crossing
from .._area.derived import borrowing_zones
from .._area.evaluate import CountedSample, Design, Sizes, Strata, with_domains
from .._area.kind import AREA
from .._area.models import AsOneClass, Models
from .._area.result import Stratified
from .._confusion.result import Confusion, legend_of, margins_of
from .._errors import InputError, collect_warnings, listing, warn
from .._inputs.labels import Label, as_label
from .._inputs.source import Cached, Mapped, Pick, Source
from .._inputs.text import clean
from .._plain import json_ready
from .._results.report import Report
from .._small_tables import mappings
from . import advice
from .confusion import count
from .matrix_file import MatrixFile
from .options import Options
from .request import has_challengers
from .run import Job, Open, Task, run

MapDesign: TypeAlias = Callable[[Job, Confusion, Strata, Sizes], Design]
"""Finds a map's own strata from the sample, its parts by key and any sizes that were given."""
_TAKES = "sizes", "fpc", "names", "ignore_true", "ignore_pred", "share_of"


def area(open_source: Open, options: Options, of_map: MapDesign | None) -> Stratified:
    """Estimate accuracy and areas from a sample. A map gives its strata through `of_map`."""
    if options.sizes is None and of_map is None:
        raise InputError("Give the size of each stratum in `sizes`.")

    def estimate(job: Job) -> tuple[Stratified, Report]:
        _check_tested(job)
        described: dict[str, object] = {"post_stratify": True} if options.post_stratify else {}
        if options.sizes is None:
            described["units"] = "ha"
        elif not hasattr(options.sizes, "items"):
            described["sizes"] = {"file": str(options.sizes)}
        by_map = options.strata is None
        parse = job.source.labeling.label if by_map else clean
        sizes = mappings.sizes(options.sizes, options.text_encoding, parse)
        has_keys = of_map is not None or not by_map
        share_of, rows = _share_of(job), job.source
        needs_rows = share_of is not None or bool(job.about.challengers)
        if needs_rows or (options.ignore_true is not None and not isinstance(rows, MatrixFile)):
            rows = Cached(rows)
        counting = (
            _of_model(job, rows, 0, share_of) if needs_rows else Job(rows, options, job.request)
        )
        sample, parts, _ = tallied = _tally(counting, has_keys=has_keys)
        drawn = _with_ignored_classes(counting, tallied, has_keys=has_keys)
        strata = drawn.matrix.labels if by_map and not options.strata_map else drawn.parts
        sizes = _by_spelling(sizes, strata)
        if by_map and not options.strata_map:
            ignored = job.skipping().ignore_pred
            sizes = {code: size for code, size in sizes.items() if code not in ignored}
        if of_map is not None:
            design = of_map(job, drawn.matrix, drawn.parts, sizes)
        elif by_map:
            design = Design(sizes)
        else:
            design = Design.by_field(sizes, drawn.parts, has_map=options.ignore_pred is not None)
        if of_map is None:
            refuse_unnamed(sample, "The truth")
        of_ignored = design.sampled(drawn.parts) - design.sampled(parts)
        unmapped = 0
        if of_map is not None or options.ignore_pred is not None:
            unmapped = sample.skipped.pred_only + sample.skipped.both - design.placeless
        _review_design(sample, unmapped, of_ignored.total())
        result = Stratified(
            sample,
            design.split(parts),
            design.sizes,
            options.fpc,
            options.level,
            method="wald" if options.method else None,
            nested=design.nested,
            mapped=design.mapped(),
            names=design.names,
            single=design.single,
            outside=Counter(design.outside) + of_ignored,
        )
        result = with_domains(result, tallied, drawn, design, job.about)
        challengers = []
        for i in range(len(job.about.challengers)):
            count(_of_model(job, rows, i + 1, share_of))  # which reviews its classes
        if needs_rows:
            samples = job.reduce(rows, Crossing(job.skipping()))
            models = Models(result, drawn, design, job.about, samples, share_of)
            result = result if share_of is None else models.estimates(0)
            challengers = [_challenger(job, models, i) for i in range(len(job.about.challengers))]
        if share_of is not None:
            described["share_of"] = share_of
        result = job.reviewed(result)
        report = job.report(result, **described)
        _review_zones(result)
        for challenger in challengers:
            advice.on_shared(report, challenger, challenger.result.n, "pred")
        return result, replace(report, challengers=challengers)

    noun = "several predictions" if has_challengers(options) else "predicted classes"
    try:
        return run(Task(AREA, noun, _TAKES), open_source, options, estimate)
    except InputError as error:
        if not (fraction := re.match(r".*which is not a class label\.", str(error))):
            raise
        raise InputError(
            f"{fraction[0]} If the truth is a share of a unit, give its class in `share_of`."
        ) from None


def _of_model(job: Job, rows: Source, model: int, share_of: Label | None) -> Job:
    """The job that counts one prediction. A share counts as the class that it is a share of."""
    picked = Mapped(rows, Pick((model,)))
    if share_of is None:
        return Job(picked, job.options, job.request)
    as_class = Mapped(picked, AsOneClass(share_of, job.skipping().ignore_true))
    return Job(as_class, replace(job.options, ignore_true=None), job.request)


def _check_tested(job: Job) -> None:
    """Challengers are tested on the first `metric`, and only accuracy has a test."""
    leading = job.request.leading
    if job.about.challengers and leading and leading[0].name != "accuracy":
        raise InputError(
            f"Challengers are tested on the first `metric`, which is {leading[0].name}, but a "
            "stratified sample tests only accuracy. Give that first."
        )


def _share_of(job: Job) -> Label | None:
    """The class whose share of each unit the truth is, given by its label or its name."""
    if (given := job.options.share_of) is None:
        return None
    return as_label(job.class_called(given), "`share_of`")


def _challenger(job: Job, models: Models, number: int) -> Report:
    """The report of one of the further predictions, with its test against the first."""
    report = job.report(job.reviewed(models.estimates(number + 1)))
    comparison = json_ready(models.compare(number + 1))
    return replace(report, source=job.about.challengers[number], comparison=comparison)


def _tally(job: Job, *, has_keys: bool) -> CountedSample:
    """Count a job's samples. With `has_keys`, the last of their keys is that of their stratum."""
    return CountedSample.of(*count(job), job.about, has_strata=has_keys)


def _with_ignored_classes(job: Job, tallied: CountedSample, *, has_keys: bool) -> CountedSample:
    """Count again, with the samples whose truth is ignored but is a class of the map.

    They stand for an area of their own, whereas a sample that is "unsure" is like the others.
    """
    skipping = job.skipping()
    still_ignored: list[Any] = list(skipping.ignore_true)
    for value in skipping.ignore_true:
        others = [other for other in still_ignored if other is not value]
        options = replace(job.options, ignore_true=others, missing="skip", names=None)
        # A word among codes cannot be counted, and is no class.
        with contextlib.suppress(InputError), collect_warnings():
            wider = _tally(Job(job.source, options, job.request), has_keys=has_keys)
            gained = _truths(wider.matrix) - _truths(tallied.matrix)
            mapped = {*advice.labels_by_side(wider.matrix)[1], *skipping.ignore_pred}
            is_same_kind = _truths(tallied.matrix) <= _truths(wider.matrix)
            if is_same_kind and gained and gained.keys() <= mapped:
                tallied, still_ignored = wider, others
    return tallied


def _truths(sample: Confusion) -> Counter[Label]:
    """The number of samples of each true class."""
    return Counter(dict(zip(sample.labels, margins_of(sample)[0], strict=True)))


def refuse_unnamed(sample: Confusion, truth: str) -> None:
    """Refuse a true code that is neither on the map nor among the names of all its classes."""
    names, (true, mapped) = legend_of(sample).names, advice.labels_by_side(sample)
    if not names or not names.keys() >= set(mapped):
        return
    if strays := [label for label in true if label not in names and not isinstance(label, str)]:
        raise InputError(
            f"{truth} holds {listing(strays)}, which neither the map nor its legend has. If that "
            "marks a sample without a class, give it in `ignore_true`. If it is a class, name it "
            "in `names`."
        )


def _review_design(sample: Confusion, unmapped: int, of_ignored: int) -> None:
    """Say what becomes of the area of samples that were left out."""
    if of_ignored:
        warn(
            f"At {of_ignored:,} points the truth is an ignored class of the map. The estimates "
            "leave out the area that they stand for."
        )
    if unmapped:
        warn(
            f"At {unmapped:,} points the assessed map has no class, or an ignored one. The "
            "estimates leave out the area that they stand for."
        )
    if skipped := sample.skipped.total - sample.skipped.excluded - unmapped - of_ignored:
        warn(
            f"{skipped:,} {'sample was' if skipped == 1 else 'samples were'} skipped. The "
            "estimates assume that skipped samples are like the others in their stratum."
        )


def _review_zones(result: Stratified) -> None:
    """Name the zones that borrow from the whole sample, since a table may not list them."""
    if zones := borrowing_zones(result):
        warn(
            f"Some mapped area of zone {listing(zones)} lies in a stratum that has no points "
            "there. It takes that stratum's shares from the whole sample, so a zone may get area "
            "of a class that it does not have. The intervals allow for that."
        )


def _by_spelling(sizes: Sizes, strata: Iterable[Label]) -> Sizes:
    """Join sizes to strata where one is the number and the other the text of a label."""
    spelled = {str(stratum): stratum for stratum in strata}
    by_stratum = {spelled.get(str(key), key): size for key, size in sizes.items()}
    if len(by_stratum) < len(sizes):
        raise InputError("`sizes` lists a stratum twice, as a number and as text.")
    return by_stratum
