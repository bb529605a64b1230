"""Test whether one model is better than another, on the same samples."""

from typing import Literal

import numpy as np

from ._api import rules_of
from ._arrays.arrays import Arrays, are_images
from ._arrays.leading_keys import Keying
from ._confusion import evaluate as of_classes
from ._errors import InputError, check_choice
from ._estimate import Comparison
from ._inputs.batch import Missing, Skipping
from ._inputs.labels import LabelLike, declared_labels
from ._ordering.reduction import Order
from ._ordering.target import Target, check_logits
from ._reductions.reduction import Resources
from ._results.metric import REPLICATES, IntervalOptions, Method, Scope
from ._results.result import refuse_pixels
from ._roc import evaluate as of_scores
from ._threads import thread_count


def compare(
    y_true: object,
    a: object,
    b: object,
    metric: str,
    *,
    level: float = 0.95,
    method: Method = None,
    replicates: int = REPLICATES,
    seed: int = 0,
    clusters: object = None,
    labels: object = None,
    background: object = None,
    pos_label: LabelLike | None = None,
    one_vs_rest: bool = False,
    lower_is_positive: bool | tuple[bool, bool] = False,
    logits: bool = False,
    sample_weight: object = None,
    weights_are_counts: bool = False,
    where: object = None,
    ignore_true: object = None,
    ignore_pred: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Comparison:
    """Test whether two models differ in a figure, on the samples that have a value from both.

    The difference is the figure of `a` minus that of `b`. Without clusters, "accuracy" gets
    McNemar's exact test and "auc" DeLong's. All else is a paired bootstrap. The interval allows
    for few disagreements and few clusters, unless `method` asks for the textbook's.

    Args:
        y_true: The true class of each sample.
        a: The first model's classes, for a figure of `confusion`, or scores, for one of `roc`.
        b: The second model's.
        metric: The figure, such as "accuracy", "macro.f1", "recall[water]" or "average_precision".
        lower_is_positive: As in `roc`, or a pair with one for each score.

    The other arguments are those of `confusion`, `roc` and `Confusion.interval`.

    Examples:
        >>> truth, worse = [0, 0, 0, 0, 1, 1, 1, 1], [1, 1, 1, 0, 0, 0, 0, 1]
        >>> test = fm.compare(truth, truth, worse, "accuracy")
        >>> test.difference.value, round(test.p_value, 5)  # 6 wins in 6: p = 2 / 2⁶
        (0.75, 0.03125)
    """
    from ._confusion.kind import CONFUSION
    from ._results.names import figure_named
    from ._roc.kind import ROC

    confidence = IntervalOptions(level, weights_are_counts, replicates, seed, method).checked()
    known = [m for kind in (CONFUSION, ROC) for m in (*kind.metrics, *kind.on_request)]
    named, _ = figure_named(
        metric,
        [m for m in known if m.scope is not Scope.SAMPLES],
        argument="metric",
        kind="compare",
    )
    if clusters is None and are_images(y_true):
        refuse_pixels()
    inputs = y_true, {"a": a, "b": b}, sample_weight, where, Keying.of(y_true, None, clusters)
    resources = Resources(thread_count(threads))
    if named.bare_name in (m.name for m in (*ROC.metrics, *ROC.on_request)):
        _refuse(metric, "scores", labels=labels, background=background, ignore_pred=ignore_pred)
        check_logits(logits, bool(np.any(lower_is_positive)))
        target = Target.given(pos_label, one_vs_rest, False, logits)
        rules = Order(target, Skipping.given(ignore_true, ignore_score, missing, "score"))
        lower = _pair(lower_is_positive)
        arrays = Arrays(*inputs, skipping=rules.skipping)
        return of_scores.compare(arrays, rules, lower, named.name, confidence, resources)
    of_one_score = {
        "one_vs_rest": one_vs_rest or None,
        "lower_is_positive": np.any(lower_is_positive) or None,
    }
    _refuse(metric, "classes", pos_label=pos_label, ignore_score=ignore_score, **of_one_score)
    _refuse(metric, "classes", logits=logits or None)
    skipping = Skipping.given(ignore_true, ignore_pred, missing, "pred")
    declared = None if labels is None else declared_labels(labels)
    arrays = Arrays(*inputs, skipping=skipping, declared=declared)
    counting = rules_of(arrays, declared, skipping, background)
    return of_classes.compare(arrays, counting, metric, confidence, resources)


def compare_auc(
    y_true: object,
    score_a: object,
    score_b: object,
    *,
    level: float = 0.95,
    method: Literal["wald"] | None = None,
    pos_label: LabelLike | None = None,
    one_vs_rest: bool = False,
    lower_is_positive: bool | tuple[bool, bool] = False,
    sample_weight: object = None,
    weights_are_counts: bool = False,
    where: object = None,
    ignore_true: object = None,
    ignore_score: object = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Comparison:
    """DeLong's paired test of AUC(a) - AUC(b), on the samples that have both scores.

    `score_a` and `score_b` are the two models' scores. The other arguments are those of `compare`.

    Examples:
        >>> test = fm.compare_auc([0, 1, 0, 1], [0.2, 0.6, 0.4, 0.8], [0.2, 0.4, 0.6, 0.8])
        >>> test.difference.value  # 1 - 0.75
        0.25
    """
    check_choice("method", method, (None, "wald"))
    confidence = IntervalOptions(level, weights_are_counts, method=method).checked()
    resources = Resources(thread_count(threads))
    if are_images(y_true):
        raise InputError(
            "The samples are pixels, and DeLong's test would take neighbours for independent. Use "
            "compare with `clusters`, or flatten the arrays if the samples are independent."
        )
    lower = _pair(lower_is_positive)
    target = Target.given(pos_label, one_vs_rest, False)
    rules = Order(target, Skipping.given(ignore_true, ignore_score, missing, "score"))
    scores = {"score_a": score_a, "score_b": score_b}
    arrays = Arrays(y_true, scores, sample_weight, where, skipping=rules.skipping)
    return of_scores.compare(arrays, rules, lower, "auc", confidence, resources)


def _pair(lower_is_positive: bool | tuple[bool, bool]) -> tuple[bool, bool]:
    if np.shape(lower_is_positive) not in ((), (2,)):
        raise InputError("`lower_is_positive` is one boolean, or a pair of them.")
    a, b = np.broadcast_to(lower_is_positive, 2).tolist()
    return bool(a), bool(b)


def _refuse(metric: str, inputs: str, **others: object) -> None:
    for name, value in others.items():
        if value is not None:
            raise InputError(f"`{name}` does not apply to {metric}, which is a figure of {inputs}.")
