"""From a source to its confusion matrix, or to a test between two of its predictions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._counting.reduction import Count, Counted
from .._counting.slices import one_count
from .._engine import reduce, reduce_slicings
from .._errors import InputError, listing
from .._estimate import Comparison
from .._inputs.batch import Skipping
from .._inputs.class_columns import Labels
from .._inputs.class_scores import Argmax
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import Label, as_word, plain, positions_of, sort_key
from .._inputs.source import Pick, Source, SourceInfo, Step
from .._reductions.reduction import MultiReduction, Reduction, Resources, Slicewise
from .._results.metric import IntervalOptions
from .._results.result import Clustering, with_keys
from .matrices import Classes, Matrices
from .result import Confusion, margins_of

ClassesOf: TypeAlias = Callable[[list[Label], Labels | None], Sequence[Label]]
"""Gives the class of each score from the true labels and the declared ones."""


class Rules(NamedTuple):
    """How to count the pairs of a source."""

    skipping: Skipping
    declared: tuple[Label, ...] | None = None
    names: dict[Label, str] | None = None
    argmax: bool = False
    """Whether the source predicts the largest among scores of the declared classes."""
    background: tuple[object, ...] = ()

    def counting(self) -> Count:
        """The reduction that counts by these rules."""
        return Count(self.skipping, len(self.declared or ()))

    def classes(self, about: SourceInfo) -> Classes:
        """What these rules and a source know of the classes."""
        ignored, are_maps = self.skipping.ignore_true, about.alignment is not None
        return Classes(
            self.declared,
            ignored,
            self.names,
            about.from_text,
            are_maps,
            background=self.background,
        )


def evaluate(source: Source, rules: Rules, resources: Resources) -> Confusion:
    """The matrix of a source, with its groups and clusters."""
    return result_of(count(source, rules, resources), source.about)


def count(source: Source, rules: Rules, resources: Resources) -> Matrices:
    """The matrices of a source, pooled and by key, for callers that arrange the keys themselves."""
    counted = one_count(reduce_slicings(source, rules.counting(), resources), source.about)
    return matrices_of(counted, rules, source.about)


def count_largest(
    source: Source,
    argmax: Argmax,
    classes_of: ClassesOf,
    rules: Rules,
    resources: Resources,
    size: int,
) -> Matrices:
    """The matrices of a source whose prediction is the first largest of `size` class scores."""

    def count_positions(skipping: Skipping) -> Counted:
        counting = Slicewise.of(Count(skipping, size), source.about)
        (by_slicing,) = reduce(source, MultiReduction([(argmax, counting)]), resources)
        return one_count(by_slicing, source.about)

    return name_positions(count_positions, classes_of, rules, source.about)


def name_positions(
    count_positions: Callable[[Skipping], Counted],
    classes_of: ClassesOf,
    rules: Rules,
    about: SourceInfo,
) -> Matrices:
    """The matrices of predictions that are counted as positions among class scores.

    The positions are named afterwards, since the true labels that say how to read the scores'
    names are known only at the end.
    """
    skipping, declared = rules.skipping, rules.declared
    if declared is not None:
        counted = count_positions(_by_position(skipping, classes_of([], declared)))
    elif not skipping.ignore_pred:
        counted = count_positions(skipping)
    else:  # a first pass finds the true labels, which say what position an ignored class has
        counted = count_positions(skipping._replace(ignore_pred=(), missing="skip"))
        if declared := plain(classes_of(counted.labels[0], None)) or None:
            counted = count_positions(_by_position(skipping, classes_of([], declared)))
    true, predicted = counted.labels
    if classes := classes_of(true, declared):
        _check_truth(counted, classes)
        if about.from_text and len({isinstance(label, str) for label in classes}) > 1:
            true[:], classes = map(as_word, true), list(map(as_word, classes))
        predicted[:] = [classes[int(position)] for position in predicted]
        declared = declared or plain(classes)
    return matrices_of(counted, rules._replace(declared=declared), about)


def _by_position(skipping: Skipping, classes: Sequence[Label]) -> Skipping:
    """Rules for skipping that name the ignored predictions by position, and not by label."""
    if not (ignored := skipping.ignore_pred):
        return skipping
    each = Column("the prediction", np.arange(len(classes)), objects(classes))
    wanted = each.ignoring(ignored, "ignore_pred").wanted()
    positions = [] if wanted is None else np.flatnonzero(~wanted).tolist()
    missing = [value for value in ignored if value is None or value != value]
    return skipping._replace(ignore_pred=(*positions, *missing))


def _check_truth(counted: Counted, classes: Sequence[Label]) -> None:
    """Refuse a true class that has no score, and so could never be predicted."""
    scored = positions_of(tuple(classes))
    if outside := [x for x in counted.labels[0] if x not in scored]:
        remedy = "Skip such samples with `ignore_true`, or give the class of each score in `labels`"
        if not any(isinstance(label, str) for label in outside) and isinstance(classes[0], str):
            remedy = "`labels` are the values that the truth holds, and not names for them"
        raise InputError(
            f"{counted.names[0]} holds {listing(sorted(set(outside), key=sort_key))}, but the "
            f"{len(classes):,} scores are those of the classes {listing(classes)}. {remedy}."
        )


def matrices_of(counted: Counted, rules: Rules, about: SourceInfo) -> Matrices:
    """Check the labels of a finished count."""
    if rules.argmax and rules.declared:
        _check_truth(counted, rules.declared)
    matrices = Matrices(counted, rules.classes(about))
    if not about.marks_one_class:
        return matrices
    # Note the class of polygons that have only one, if they leave some of the map uncovered.
    matrix = matrices.pooled()
    true_totals, _ = margins_of(matrix)
    true = [label for label, total in zip(matrix.labels, true_totals, strict=True) if total]
    if len(true) != 1 or not matrix.skipped.true_only:
        return matrices
    return Matrices(counted, matrices.classes._replace(sole_truth=true[0]))


def result_of(matrices: Matrices, about: SourceInfo) -> Confusion:
    """The pooled matrix, with the groups and clusters that a source's keys stand for."""
    return with_keys(matrices.pooled(), matrices.by_group, about)


class ModelCounts(NamedTuple):
    """The counts of a first prediction and its challengers."""

    alone: list[Matrices]
    """Each prediction, on the samples that have it."""
    paired: list[list[Matrices]]
    """For each challenger, the first prediction and it, on the samples that have both."""


def count_models(source: Source, rules: Rules, resources: Resources) -> ModelCounts:
    """Count a source's first prediction and its challengers, in one pass."""
    from . import paired

    about = source.about
    models = 1 + len(about.challengers)
    branches: list[tuple[Step | None, Reduction[Any, Any]]] = [
        (Pick((model,)), Slicewise.of(rules.counting(), about)) for model in range(models)
    ]
    for challenger in range(1, models):
        steps = paired.steps(challenger, rules.skipping, about.clustered)
        branches += [(step, rules.counting()) for step in steps]
    counts = reduce(source, MultiReduction(branches), resources)
    alone = [matrices_of(one_count(of_model, about), rules, about) for of_model in counts[:models]]
    shared = [Matrices(counted, alone[0].classes) for counted in counts[models:]]
    return ModelCounts(alone, [shared[i : i + 2] for i in range(0, len(shared), 2)])


def compare(
    source: Source, rules: Rules, metric: str, confidence: IntervalOptions, resources: Resources
) -> Comparison:
    """Test a figure of a source's two predictions, on the samples that have both."""
    from . import paired

    about = source.about
    steps = paired.steps(1, rules.skipping, about.clustered)
    counts = reduce(source, MultiReduction([(s, rules.counting()) for s in steps]), resources)
    both = [matrices_of(counted, rules, about) for counted in counts]
    return paired.compare(both, Clustering.of(about), metric, confidence)
