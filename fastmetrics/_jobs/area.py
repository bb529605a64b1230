"""The area job: accuracy and areas from a stratified sample."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from .._area.kind import AREA
from .._area.result import Stratified
from .._confusion.result import Confusion, legend_of
from .._core.report import Report
from .._errors import InputError, listing, warn
from .._inputs import pairs
from .._inputs.labels import Label, as_values
from .._inputs.text import clean
from . import advice
from .confusion import count
from .options import Options
from .run import Job, Open, run

Sizes: TypeAlias = dict[Label, float]
Strata: TypeAlias = Mapping[Label, Confusion]
Design: TypeAlias = tuple[Strata | None, Sizes]
"""The sample of each stratum, or None if those are the predicted classes; and their sizes."""
MapDesign: TypeAlias = Callable[[Job, Confusion, Strata, Sizes], Design]
"""Finds a map's own strata from the sample, its groups and any sizes that were given."""


def area(open_source: Open, options: Options, design: MapDesign | None) -> Stratified:
    """Estimate accuracy and areas from a sample. A map gives its strata through `design`."""

    if len(as_values(options.pred)) > 1:
        raise InputError("Give one `pred`: areas are estimated for one map at a time.")

    def estimate(job: Job) -> tuple[Stratified, Report]:
        described: dict[str, object] = {}
        if options.sizes is None:
            if design is None:
                raise InputError("Give the size of each stratum in `sizes`.")
            options.refuse("strata", "fpc", because="without `sizes`")
            described["units"] = "ha"
        elif not hasattr(options.sizes, "items"):
            described["sizes"] = {"file": str(options.sizes)}
        by_map = options.strata is None
        parse = job.source.labeling.label if by_map else clean
        sizes = pairs.sizes(options.sizes, options.text_encoding, parse)
        sample, groups = count(job)
        strata: Strata | None = None if by_map else groups
        sizes = _by_spelling(sizes, sample.labels if by_map else groups)
        if by_map and design is not None:
            strata, sizes = design(job, sample, groups, sizes)
        _review_design(options, sample)
        result = Stratified(sample, strata, sizes, options.fpc, options.level, nested=by_map)
        return result, job.report(result, **described)

    return run(AREA, open_source, options, estimate)


def _review_design(options: Options, sample: Confusion) -> None:
    """Warn of options that leave out samples, but not the area that they stand for."""
    if options.sizes is not None and sample.skipped.excluded:
        warn(
            "`mask` leaves out samples, but does not change `sizes`. These estimates are right "
            "only if the sizes are those inside the mask."
        )
    mapped = advice.labels_by_side(sample)[1] if options.strata is None else []
    if ignored := [label for label in mapped if label in legend_of(sample).ignored]:
        warn(
            f"`ignore_true` leaves out samples, but the area mapped as {listing(ignored)} is still "
            "shared among the other classes. To leave that out too, add `ignore_pred`."
        )
    if sample.skipped.total:
        warn(
            f"{sample.skipped.total:,} samples were skipped. The estimates assume that "
            "they are like the others in their stratum."
        )


def _by_spelling(sizes: Sizes, strata: Iterable[Label]) -> Sizes:
    """Join sizes to strata where one is the number and the other the text of a label."""
    spelled = {str(stratum): stratum for stratum in strata}
    joined = {spelled.get(str(key), key): size for key, size in sizes.items()}
    if len(joined) < len(sizes):
        raise InputError("`sizes` lists a stratum twice, as a number and as text.")
    return joined
