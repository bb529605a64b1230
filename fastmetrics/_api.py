"""The functions on arrays."""

from collections.abc import Mapping
from typing import Any

from ._area import evaluate as of_areas
from ._area.result import Stratified
from ._arrays.alignment import is_lazy, known_shape
from ._arrays.arrays import Arrays
from ._arrays.class_scores import GivenScores, read_one_hot
from ._arrays.leading_keys import Keying, Keys
from ._confusion import evaluate as of_classes
from ._confusion.cells import join_orders
from ._confusion.result import Confusion
from ._confusion.small import small_confusion
from ._errors import InputError
from ._inputs.batch import MISSING_CHOICES, Missing, Skipping
from ._inputs.class_columns import are_positions
from ._inputs.class_scores import Argmax
from ._inputs.containers import declared_order
from ._inputs.labels import Label, LabelLike, as_values, declared_labels
from ._logits import evaluate as of_logits
from ._logits.reading import ReadLogits
from ._logits.result import Logits
from ._logits.small import small_logits
from ._ordering.reduction import Order
from ._ordering.target import Target
from ._reductions.reduction import Resources
from ._roc import evaluate as of_scores
from ._roc.multiclass import evaluate as of_class_scores
from ._roc.multiclass.result import MulticlassRoc
from ._roc.result import Roc, RocSketch
from ._roc.small import small_roc
from ._threads import thread_count


def confusion(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    background: object = None,
    class_axis: int | None = None,
    by: object = None,
    clusters: object = None,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_pred: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Confusion:
    """Count how often each true class is predicted as each class.

    Every element is a sample, as each pixel of a mask is. For a matrix of samples by labels, use
    `multilabel_confusion`.

    Args:
        y_true: The true class of each sample: booleans, whole numbers or text, in any shape.
        y_pred: The predicted classes, in the same shape.
        labels: The classes in order, unseen ones too. By default, those that occur, sorted.
        background: One class or several that are counted, so that false alarms on them count, but
            that no average over classes takes in.
        class_axis: A further axis of `y_pred`, which then holds a score for each class. The first
            largest is the prediction. The classes are `labels`, the names of the scores, or else
            0, 1, 2, ... A `y_true` of the same shape is read as one-hot.
        by: A key for each sample, or for each place on the leading axes, such as each image. A
            dict or a frame holds several columns of keys. The result then also has `groups`.
        clusters: One column of keys, of samples that came together, such as those of one patient.
            They change no figure, but intervals then resample whole clusters.
        sample_weight: A finite weight, 0 or more, for each sample.
        where: Booleans, True to use the sample.
        ignore_true: One value or several; a sample with such a truth is skipped.
        ignore_pred: The same for the prediction.
        missing: Whether NaN, None and nulls "raise" an error or make it "skip" the sample.
        threads: By default FASTMETRICS_THREADS, or else all cores.

    Examples:
        >>> result = fm.confusion([0, 0, 1, 1], [0, 1, 1, 1])
        >>> result.matrix.tolist(), result.accuracy()
        ([[1, 1], [0, 2]], 0.75)
    """
    declared = None if labels is None else declared_labels(labels)
    is_plain = by is clusters is sample_weight is where is ignore_pred is background is None
    if is_plain and _is_valid(missing):
        small = small_confusion(y_true, y_pred, declared, class_axis, ignore_true, threads)
        if small is not None:
            return small
    skipping = Skipping.given(ignore_true, ignore_pred, missing, "pred")
    resources = Resources(thread_count(threads))
    if class_axis is None:
        inputs = y_true, {"y_pred": y_pred}, sample_weight, where, Keying.of(y_true, by, clusters)
        arrays = Arrays(*inputs, skipping=skipping, declared=declared)
        rules = rules_of(arrays, declared, skipping, background)
        return of_classes.evaluate(arrays, rules, resources)
    scores = GivenScores.of("y_pred", y_pred, class_axis)
    arrays, rules = _with_class_scores(
        y_true, scores, sample_weight, where, by, clusters, skipping, declared, background
    )
    argmax = Argmax("y_pred", threads=_threads_of_steps(arrays, resources))
    size = scores.columns.size
    matrices = of_classes.count_largest(arrays, argmax, scores.classes, rules, resources, size)
    return of_classes.result_of(matrices, arrays.about)


def logits(
    y_true: object,
    y_logits: object,
    *,
    class_axis: int,
    labels: object = None,
    background: object = None,
    by: object = None,
    clusters: object = None,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_pred: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Logits:
    """Read a logit for each class once, for the accuracy, top-k, log loss and confusion matrix.

    No logit is kept, so a total of many batches stays small.

    Args:
        y_true: The true class of each sample, or one-hot in the shape of `y_logits`.
        y_logits: A model's outputs before the softmax, or the logarithms of its probabilities. A
            class that is ruled out may have -inf. What is plainly probabilities is refused.
        class_axis: The axis of `y_logits` that runs over the classes.
        labels: The class of each logit, in order. By default their names, or else 0, 1, 2, ...

    The other arguments are those of `confusion`.

    Examples:
        >>> outputs = np.array([[3.0, 2.0, 1.0], [3.0, 2.0, 1.0]])
        >>> result = fm.logits([0, 1], outputs, class_axis=-1)
        >>> result.accuracy(), result.top_k_accuracy(2)
        (0.5, 1.0)
    """
    is_plain = background is by is clusters is sample_weight is where is ignore_pred is None
    if is_plain and isinstance(labels, range | None) and _is_valid(missing):
        small = small_logits(y_true, y_logits, labels, class_axis, ignore_true, threads)
        if small is not None:
            return small
    skipping = Skipping.given(ignore_true, ignore_pred, missing, "pred")
    declared = None if labels is None else declared_labels(labels)
    scores = GivenScores.of("y_logits", y_logits, class_axis)
    arrays, rules = _with_class_scores(
        y_true, scores, sample_weight, where, by, clusters, skipping, declared, background
    )
    resources = Resources(thread_count(threads))
    step = ReadLogits(
        scores.name,
        scores.columns._replace(or_positions=True),
        rules.declared and scores.classes([], rules.declared),
        skipping.ignore_true,
        scale=scores.scale(),
        threads=_threads_of_steps(arrays, resources),
    )
    return of_logits.evaluate(arrays, step, scores.classes, rules, resources)


def _with_class_scores(
    y_true: object,
    scores: GivenScores,
    weights: object,
    where: object,
    by: object,
    clusters: object,
    skipping: Skipping,
    declared: tuple[Label, ...] | None,
    background: object,
) -> tuple[Arrays, of_classes.Rules]:
    """The source of class scores, and the rules by which their largest is counted."""
    y_true, declared = read_one_hot(y_true, scores, declared)
    scores.check_for_matrix(known_shape("y_true", y_true))
    block, keys = {scores.name: scores.as_block()}, Keying.of(y_true, by, clusters)
    arrays = Arrays(y_true, block, weights, where, keys, skipping=skipping, declared=declared)
    scores.check_coordinates(arrays.inputs)
    if declared is None and are_positions(scores.columns.names):
        declared = declared_labels(range(scores.columns.size))
    return arrays, of_classes.Rules(skipping, declared, background=as_values(background))


def _threads_of_steps(arrays: Arrays, resources: Resources) -> int:
    """How many threads may share one batch. Dask supplies its own."""
    return 1 if any(map(is_lazy, arrays.inputs.values())) else resources.threads


def confusion_by(
    groups: object,
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    background: object = None,
    class_axis: int | None = None,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_pred: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> dict[Any, Confusion]:
    """The `confusion` of each group, as a dict. Samples without a group come under None.

    `groups` holds a key for each sample. The other arguments are those of `confusion`, whose `by`
    is faster for many groups.

    Examples:
        >>> results = fm.confusion_by(["a", "a", "b", "b"], [0, 1, 0, 1], [0, 1, 1, 1])
        >>> results["a"].accuracy(), results["b"].accuracy()
        (1.0, 0.5)
    """
    return confusion(
        y_true,
        y_pred,
        labels=labels,
        background=background,
        class_axis=class_axis,
        by=_required(groups),
        sample_weight=sample_weight,
        where=where,
        ignore_true=ignore_true,
        ignore_pred=ignore_pred,
        missing=missing,
        threads=threads,
    ).groups.copy()


def roc(
    y_true: object,
    y_score: object,
    *,
    pos_label: LabelLike | None = None,
    one_vs_rest: bool = False,
    lower_is_positive: bool = False,
    logits: bool = False,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    by: object = None,
    clusters: object = None,
    threads: int | None = None,
) -> Roc:
    """Rank samples by score, exactly, for AUC, curves and thresholds.

    Every element is a sample, as each pixel of a mask is. For a matrix of samples by labels, use
    `multilabel_roc`.

    Args:
        y_true: The true class of each sample, in any shape.
        y_score: Any numbers, in the same shape. Only their order matters.
        pos_label: The class to find. Implied for booleans, 0 and 1, or -1 and 1.
        one_vs_rest: Take every other class as negative; otherwise a third label is an error.
        lower_is_positive: Flag low scores first.
        logits: The scores are logits, so that losses and calibration take their sigmoid. They are
            still ranked as given, and thresholds are logits too.
        sample_weight: A finite weight, 0 or more, for each sample.
        where: Booleans, True to use the sample.
        ignore_true: One value or several; a sample with such a truth is skipped.
        ignore_score: The same for the score.
        missing: Whether NaN, None and nulls "raise" an error or make it "skip" the sample.
        by: A key for each sample, or for each place on the leading axes, such as each image. A
            dict or a frame holds several columns of keys. The result then also has `groups`.
        clusters: One column of keys, of samples that came together, such as those of one patient.
            They change no figure, but intervals then resample whole clusters.
        threads: By default FASTMETRICS_THREADS, or else all cores.

    Examples:
        >>> result = fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8])
        >>> result.auc()  # the positive has the higher score in 3 of the 4 pairs
        0.75
    """
    target = Target.given(pos_label, one_vs_rest, lower_is_positive, logits)
    if by is clusters is sample_weight is where is ignore_score is None and _is_valid(missing):
        small = small_roc(y_true, y_score, target, ignore_true, threads)
        if small is not None:
            return small
    rules = Order(target, Skipping.given(ignore_true, ignore_score, missing, "score"))
    keys = Keying.of(y_true, by, clusters)
    inputs = y_true, {"y_score": y_score}, sample_weight, where, keys
    arrays = Arrays(*inputs, skipping=rules.skipping)
    # With keys, the pooled sort waits until a figure needs it, unless Dask's workers can do it.
    rules.pooled = keys is None or any(map(is_lazy, arrays.inputs.values()))
    return of_scores.evaluate(arrays, rules, Resources(thread_count(threads)), Roc)


def roc_by(
    groups: object,
    y_true: object,
    y_score: object,
    *,
    pos_label: LabelLike | None = None,
    one_vs_rest: bool = False,
    lower_is_positive: bool = False,
    logits: bool = False,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> dict[Any, Roc]:
    """The `roc` of each group, as a dict. Samples without a group come under None.

    `groups` holds a key for each sample. The other arguments are those of `roc`, whose `by` is
    faster for many groups.

    Examples:
        >>> results = fm.roc_by(["a", "a", "b", "b"], [0, 1, 0, 1], [0.2, 0.8, 0.6, 0.4])
        >>> results["a"].auc(), results["b"].auc()
        (1.0, 0.0)
    """
    return roc(
        y_true,
        y_score,
        pos_label=pos_label,
        one_vs_rest=one_vs_rest,
        lower_is_positive=lower_is_positive,
        logits=logits,
        sample_weight=sample_weight,
        where=where,
        ignore_true=ignore_true,
        ignore_score=ignore_score,
        missing=missing,
        by=_required(groups),
        threads=threads,
    ).groups.copy()


def roc_sketch(
    y_true: object,
    y_score: object,
    *,
    pos_label: LabelLike | None = None,
    one_vs_rest: bool = False,
    lower_is_positive: bool = False,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    by: object = None,
    threads: int | None = None,
) -> RocSketch:
    """Approximate `roc` in one pass and a fixed size, with bounds that hold the exact AUC.

    The arguments are among those of `roc`. With `by`, each group has a sketch of its own.

    Examples:
        >>> fm.roc_sketch([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]).auc_bounds()
        (0.75, 0.75)
    """
    target = Target.given(pos_label, one_vs_rest, lower_is_positive)
    rules = Order(target, Skipping.given(ignore_true, ignore_score, missing, "score"), sketch=True)
    inputs = y_true, {"y_score": y_score}, sample_weight, where, Keying.of(y_true, by, None)
    arrays = Arrays(*inputs, skipping=rules.skipping)
    return of_scores.evaluate(arrays, rules, Resources(thread_count(threads)), RocSketch)


def multiclass_roc(
    y_true: object,
    y_score: object,
    *,
    labels: object = None,
    class_axis: int | None = None,
    logits: bool | None = None,
    lower_is_positive: bool = False,
    sample_weight: object = None,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    by: object = None,
    clusters: object = None,
    threads: int | None = None,
) -> MulticlassRoc:
    """The `roc` of each class against the rest, from a score for every class.

    Args:
        y_true: The true class of each sample, or one-hot in the shape of `y_score`.
        y_score: A table or dict whose columns are named after the classes, or an array.
        labels: The class of each score, in order. An array needs it, unless the classes are the
            positions themselves (0, 1, 2, ...).
        class_axis: The axis of `y_score` that runs over classes. Required above two dimensions.
        logits: True takes the softmax of each sample's scores first. False ranks them as given,
            and so does None, which warns if they leave 0 to 1.

    The other arguments are those of `roc`.

    Examples:
        >>> scores = {"cat": [0.8, 0.4, 0.6, 0.2], "dog": [0.2, 0.6, 0.4, 0.8]}
        >>> fm.multiclass_roc(["cat", "cat", "dog", "dog"], scores).auc()
        0.75
    """
    skipping = Skipping.given(ignore_true, ignore_score, missing, "score")
    scores = GivenScores.of("y_score", y_score, class_axis)
    declared = None if labels is None else declared_labels(labels)
    y_true, declared = read_one_hot(y_true, scores, declared)
    # Each class's scores are sorted on their own and in their own dtype, so they are read apart.
    resources = Resources(thread_count(threads))
    if (copies := scores.transposed(resources.threads)) is not None:
        scores = scores._replace(data=copies, axis=0)
    inputs = y_true, scores.by_class(), sample_weight, where, Keying.of(y_true, by, clusters)
    columns = scores.named_columns(declared)
    arrays = Arrays(*inputs, skipping=skipping, declared=declared)
    rules = of_class_scores.Rules(skipping, columns, declared, lower_is_positive, logits, copies)
    result = of_class_scores.evaluate(arrays, rules, resources)
    if declared is None:
        columns.check_one_kind(result.labels)
    return result


def stratified(
    y_true: object,
    y_pred: object,
    sizes: Mapping[Any, float],
    *,
    strata: object = None,
    fpc: bool = False,
    by: object = None,
) -> Stratified:
    """Estimate accuracy and area from a stratified random sample.

    Args:
        y_true: The reference class of each sample.
        y_pred: The map's class there.
        sizes: The size of each stratum, in the units that areas should have.
        strata: The stratum of each sample, if the strata are not the map's classes.
        fpc: Correct for a finite population; `sizes` must then count the units sampled from.
        by: A key for each sample, such as its region. The result then also has `groups`, with the
            estimates for each region. `sizes` stay those of the whole strata.

    Examples:
        >>> truth, mapped = [1, 1, 1, 2, 2, 2], [1, 1, 2, 2, 2, 2]
        >>> result = fm.stratified(truth, mapped, sizes={1: 20, 2: 80})
        >>> round(result.area(1).value)  # all of the 20, and a quarter of the 80
        40
    """
    keys = Keying.of(y_true, by, None)
    if strata is not None:
        keys = (keys or Keying())._replace(strata=Keys(strata))
    arrays = Arrays(y_true, {"y_pred": y_pred}, keys=keys)
    rules = of_areas.Rules(rules_of(arrays, None, Skipping()), sizes, fpc, strata is not None)
    return of_areas.evaluate(arrays, rules, Resources(thread_count(None)))


def rules_of(
    arrays: Arrays,
    declared: tuple[Label, ...] | None,
    skipping: Skipping,
    background: object = None,
) -> of_classes.Rules:
    """How to count arrays. Without `labels`, categoricals among them declare the classes."""
    if declared is None and not arrays.are_numpy:
        declared = _categorical_order(arrays, skipping)
    return of_classes.Rules(skipping, declared, background=as_values(background))


def _categorical_order(arrays: Arrays, skipping: Skipping) -> tuple[Label, ...] | None:
    ignored = skipping.ignore_true + skipping.ignore_pred
    true, pred = (
        declared_labels([v for v in declared_order(data) or () if v is not None], "A categorical")
        for data in list(arrays.inputs.values())[:2]
    )
    kept = [label for label in true if label not in skipping.ignore_true]
    order = join_orders(tuple(kept), tuple(p for p in pred if p in kept or p not in ignored))[0]
    return order or None


def _is_valid(missing: object) -> bool:
    """Whether `missing` is one of its choices. The short way declines missing values under both."""
    return isinstance(missing, str) and missing in MISSING_CHOICES


def _required(groups: object) -> object:
    if groups is None:
        raise InputError("`groups` is None; give a key for each sample.")
    return groups
