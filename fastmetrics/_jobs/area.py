"""The area job: accuracy and areas from a stratified sample."""

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._area.kind import AREA
from .._area.result import Stratified, domain_of
from .._confusion.result import Confusion, legend_of
from .._core.grouped import Grouped
from .._core.report import Report
from .._core.result import with_groups
from .._errors import InputError, listing, warn
from .._inputs import pairs
from .._inputs.labels import Label, as_values
from .._inputs.text import clean
from . import advice
from .confusion import count
from .options import Options
from .run import Job, Open, run

FEW_IN_A_GROUP = 30

Sizes: TypeAlias = dict[Label, float]
Strata: TypeAlias = Mapping[Any, Confusion]


class Design(NamedTuple):
    """How a sample was drawn."""

    sizes: Sizes
    strata: Mapping[Any, Label] | None = None
    """The stratum of each key that the samples were counted by. None for the predicted classes."""
    nested: bool = False
    """Whether each stratum lies within one predicted class."""
    single: frozenset[Label] = frozenset()
    """The strata that are a single pixel."""
    outside: Mapping[Label, int] = {}
    """The samples of each stratum that lie where the assessed map has no class."""

    def split(self, parts: Strata) -> Strata | None:
        """Samples by stratum, given them by key."""
        if self.strata is None:
            return None
        return _summed((self.strata[key], part) for key, part in parts.items() if part.n)


MapDesign: TypeAlias = Callable[[Job, Confusion, Strata, Sizes], Design]
"""Finds a map's own strata from the sample, its parts by key and any sizes that were given."""


def area(open_source: Open, options: Options, of_map: MapDesign | None) -> Stratified:
    """Estimate accuracy and areas from a sample. A map gives its strata through `of_map`."""
    if len(as_values(options.pred)) > 1:
        raise InputError("Give one `pred`: areas are estimated for one map at a time.")

    def estimate(job: Job) -> tuple[Stratified, Report]:
        described: dict[str, object] = {}
        if options.sizes is None:
            if of_map is None:
                raise InputError("Give the size of each stratum in `sizes`.")
            options.refuse("strata", "fpc", because="without `sizes`")
            described["units"] = "ha"
        elif not hasattr(options.sizes, "items"):
            described["sizes"] = {"file": str(options.sizes)}
        by_map = options.strata is None
        parse = job.source.labeling.label if by_map else clean
        sizes = pairs.sizes(options.sizes, options.text_encoding, parse)
        names, (sample, counted) = job.about.group_columns, count(job)
        groups = _by_group_and_key(counted, len(names), has_keys=of_map is not None or not by_map)
        parts = _summed(pair for own in groups.values() for pair in own.items())
        sizes = _by_spelling(sizes, sample.labels if by_map and not options.strata_map else parts)
        if by_map and of_map is not None:
            design = of_map(job, sample, parts, sizes)
        else:
            design = Design(sizes, None if by_map else {key: key for key in parts})
        _review_design(options, sample, sum(design.outside.values()))
        result = Stratified(
            sample,
            design.split(parts),
            design.sizes,
            options.fpc,
            options.level,
            nested=design.nested,
            single=design.single,
            outside=design.outside,
        )
        if names:
            domains = _domains(result, groups, design, options).named(names, typed=False)
            advice.on_similar(domains, "groups")
            result = with_groups(result, domains)
        return result, job.report(result, **described)

    return run(AREA, open_source, options, estimate)


def _by_group_and_key(
    counted: Grouped[Confusion], columns: int, *, has_keys: bool
) -> dict[Hashable, dict[Any, Confusion]]:
    """None stands for the group, or for the key of the stratum, where the job has none."""
    groups: dict[Hashable, dict[Any, Confusion]] = {}
    for key, part in counted.items():
        group, stratum = key, None
        if has_keys:
            *names, stratum = key if columns else [key]
            group = tuple(names) if columns > 1 else names[0] if columns else None
        groups.setdefault(group, {})[stratum] = part
    return groups


def _summed(parts: Iterable[tuple[Any, Confusion]]) -> dict[Any, Confusion]:
    sums: dict[Any, Confusion] = {}
    for key, part in parts:
        sums[key] = sums[key] + part if key in sums else part
    return sums


def _domains(
    whole: Stratified, groups: Mapping[Hashable, Strata], design: Design, options: Options
) -> Grouped[Stratified]:
    domains = {}
    for group, parts in groups.items():
        sample = functools.reduce(operator.add, parts.values())
        if sample.n and (group is not None or options.zones is None):
            domains[group] = domain_of(whole, sample, design.split(parts))
    if few := [
        "(none)" if key is None else key
        for key, domain in domains.items()
        if domain.n < FEW_IN_A_GROUP
    ]:
        warn(
            f"There are fewer than {FEW_IN_A_GROUP} samples in {listing(few)}, so the intervals "
            "there are too narrow, most of all for a class with few samples or none."
        )
    return Grouped.of(list(domains), list(domains.values()))


def _review_design(options: Options, sample: Confusion, outside: int) -> None:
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
    if outside:
        warn(
            f"At {outside:,} points the assessed map has no class, or an ignored one. The "
            "estimates leave out the area that they stand for."
        )
    if skipped := sample.skipped.total - outside:
        warn(
            f"{skipped:,} samples were skipped. The estimates assume that "
            "they are like the others in their stratum."
        )


def _by_spelling(sizes: Sizes, strata: Iterable[Label]) -> Sizes:
    """Join sizes to strata where one is the number and the other the text of a label."""
    spelled = {str(stratum): stratum for stratum in strata}
    joined = {spelled.get(str(key), key): size for key, size in sizes.items()}
    if len(joined) < len(sizes):
        raise InputError("`sizes` lists a stratum twice, as a number and as text.")
    return joined
