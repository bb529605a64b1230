"""From a source of sampled units to the estimates of accuracy and area."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._confusion import evaluate as of_classes
from .._confusion.result import Confusion, margins_of
from .._inputs.labels import Label
from .._inputs.skipped import Skipped
from .._inputs.source import Source, SourceInfo
from .._reductions.reduction import Resources
from .._results.grouped import Grouped
from .._results.result import with_groups
from .crossing import Combination, Crossed
from .derived import PostStrata, domain_of
from .result import Cells, MappedShares, Stratified

Sizes: TypeAlias = dict[Label, float]
Strata: TypeAlias = Mapping[Any, Confusion]
ClassOf: TypeAlias = Callable[[Combination], Label | None]


def first_class(combination: Combination) -> Label | None:
    """The class that the first prediction gives."""
    label: Label | None = combination.preds[0]
    return label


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
    overlay: Crossed | None = None
    """The area of each stratum, as `true`, by the class of each map and by any zone.

    It has zones only if they are to be post-stratified.
    """
    names: Mapping[Label, str] = {}
    """Those of the strata, unless these are the predicted classes."""
    placeless: int = 0
    """The samples that lack a prediction only because they have no coordinates."""

    @classmethod
    def by_field(cls, sizes: Sizes, parts: Strata, *, has_map: bool) -> "Design":
        """Strata that a field names. With `has_map`, a sample without a prediction is off it."""
        unmapped = {key: part.skipped.pred_only + part.skipped.both for key, part in parts.items()}
        outside = {key: n for key, n in unmapped.items() if has_map and sizes.get(key)}
        return cls(sizes, {key: key for key in parts}, outside=outside)

    def sampled(self, parts: Strata) -> Counter[Label]:
        """The number of samples in each stratum, given them by key."""
        counts = Counter[Label]()
        for key, part in parts.items():
            if self.strata is None:
                counts.update(dict(zip(part.labels, margins_of(part)[1], strict=True)))
            elif part.n:
                counts[self.strata[key]] += part.n
        return counts

    def drawn(self, parts: Strata) -> Counter[Label]:
        """The samples in each stratum, with those that lie where the assessed map has no class."""
        counts = self.sampled(parts)
        for key, stratum in (self.strata or {}).items():
            if key in parts and self.outside.get(stratum):
                counts[stratum] += parts[key].skipped.pred_only + parts[key].skipped.both
        return counts

    def mapped(self, class_of: ClassOf = first_class) -> MappedShares | None:
        """The share of each stratum that a map gives each class, if there is an overlay."""
        return None if self.overlay is None else _measured(self.overlay, class_of)[1]

    def split(self, parts: Strata) -> Strata | None:
        """Samples by stratum, given them by key."""
        if self.strata is None:
            return None
        sums: dict[Label, Confusion] = {}
        for key, part in parts.items():
            if part.n:
                stratum = self.strata[key]
                sums[stratum] = sums[stratum] + part if stratum in sums else part
        return sums


class CountedSample(NamedTuple):
    """A sample's matrix, and its parts."""

    matrix: Confusion
    parts: Strata
    """By the key of their stratum, or all under None if the source has no such key."""
    by_key: Grouped[Confusion]
    """By any columns of groups, and then by any key of a stratum."""

    @classmethod
    def of(
        cls, matrix: Confusion, by_key: Grouped[Confusion], about: SourceInfo, *, has_strata: bool
    ) -> "CountedSample":
        """From what a source was counted to. With `has_strata`, its last key is the stratum's."""
        names = about.group_columns
        keys = about.keys_of(by_key.stored) if about.keys_of and by_key else by_key.stored
        by_key = Grouped(keys, by_key.store, names + ("stratum",) * has_strata)
        parts = dict(by_key.rollup([len(names)])) if has_strata and by_key else {}
        return cls(matrix, parts or {None: matrix}, by_key)

    def by_group(self, names: tuple[str, ...]) -> dict[Any, tuple[Confusion, Strata]]:
        """The matrix and the parts of each group that has samples, counted or skipped."""
        by_key = self.by_key
        return {
            group: (matrix, {None: matrix} if by_key.names == names else by_key.within(group))
            for group, matrix in by_key.rollup(range(len(names))).items()
        }


class Rules(NamedTuple):
    """How to count a sample whose design is given, and to estimate from it."""

    counting: of_classes.Rules
    sizes: Mapping[Any, float]
    fpc: bool
    has_strata: bool
    """Whether the source's last key is the stratum. Otherwise the predicted classes are."""


def evaluate(source: Source, rules: Rules, resources: Resources) -> Stratified:
    """The estimates from a source's samples, with those of its groups."""
    about, has_strata = source.about, rules.has_strata
    matrices = of_classes.count(source, rules.counting, resources)
    sample = CountedSample.of(matrices.pooled(), matrices.by_group(), about, has_strata=has_strata)
    design = Design({}, {key: key for key in sample.parts} if has_strata else None)
    whole = Stratified(sample.matrix, design.split(sample.parts), rules.sizes, rules.fpc)
    return with_domains(whole, sample, sample, design, about)


def with_domains(
    whole: Stratified,
    sample: CountedSample,
    drawn: CountedSample,
    design: Design,
    about: SourceInfo,
) -> Stratified:
    """Give the estimates of a whole sample those of each of its source's groups.

    `drawn` also has the samples whose truth is an ignored class.
    """
    groups = sample.by_group(about.group_columns) if about.group_columns else {}
    parts = {
        group: (whole._cells_of(matrix, design.split(strata)), matrix.skipped)
        for group, (matrix, strata) in groups.items()
    }
    return with_parts(whole, parts, drawn, design, about, first_class)


def with_parts(
    whole: Stratified,
    parts: Mapping[Any, tuple[Cells, Skipped]],
    drawn: CountedSample,
    design: Design,
    about: SourceInfo,
    class_of: ClassOf,
) -> Stratified:
    """Give some estimates their groups, from the samples of each."""
    if not (names := about.group_columns):
        return whole
    zones = defaultdict[Any, Crossed](dict)
    for combination, area in (design.overlay or {}).items():
        for zone in combination.keys:
            zones[zone][combination] = area
    if zones:
        domains, samples = {}, drawn.by_group(names)
        no_samples = Cells.outside(np.zeros(0, np.int64)), Skipped()
        for zone, overlay in zones.items():
            sizes, mapped = _measured(overlay, class_of)
            if not any(mapped.values()):  # the assessed map has nothing there
                continue
            counts = design.drawn(samples[zone][1] if zone in samples else {})
            cells, skipped = parts.get(zone, no_samples)
            domains[zone] = domain_of(whole, cells, skipped, PostStrata(sizes, counts, mapped))
    else:
        domains = {key: domain_of(whole, *part) for key, part in parts.items() if part[0].true.size}
    groups = Grouped.of(list(domains), list(domains.values()))
    return with_groups(whole, groups.named(names, typed=about.typed_keys))


def _measured(overlay: Crossed, class_of: ClassOf) -> tuple[Sizes, MappedShares]:
    """The size of each stratum, and the share of it that is mapped as each class."""
    areas = defaultdict[Label, dict[Label | None, float]](lambda: defaultdict(float))
    for combination, area in overlay.items():
        label = None if combination.preds[0] is None else class_of(combination)
        areas[combination.true][label] += area
    sizes = {stratum: sum(by_class.values()) for stratum, by_class in areas.items()}
    return sizes, {
        stratum: {x: area / sizes[stratum] for x, area in by_class.items() if x is not None}
        for stratum, by_class in areas.items()
    }
