"""The confusion job: predicted classes, a score for each class, or one that is cut."""

from dataclasses import replace

from .._confusion.kind import CONFUSION
from .._confusion.legend import Legend
from .._confusion.matrices import Classes, Matrices
from .._confusion.positions import by_position, check_truth, name_positions
from .._confusion.reduction import Count, Counted
from .._confusion.result import Confusion, relabelled
from .._core.grouped import Grouped
from .._core.report import Report
from .._errors import InputError, warn
from .._inputs import class_columns, pairs
from .._inputs.batch import Skipping
from .._inputs.labels import Label, as_values, as_word, plain, sort_key
from .._inputs.steps import Argmax, Cut, Mapped
from .._roc.result import Roc
from . import advice, roc
from .options import Options
from .parsing import listed, parse_number, skipping_of
from .run import Job, Open, run


def confusion(open_source: Open, options: Options, cut_by: str = "score") -> Confusion:
    """The matrix of a source. `cut_by` is the option that says that it has one score to cut."""
    of_one_score = "threshold", "positive", "one_vs_rest", "lower_is_positive"
    if options.class_scores is not None:
        options.refuse("pred", "score", *of_one_score, because="with `class_scores`")
        if options.labels is None:  # the columns' classes are otherwise known only at the end
            options.refuse("ignore_pred", because="to `class_scores` without `labels`")
        if len(listed(options.class_scores, str)) < 2:
            raise InputError(
                "Give `class_scores` a column for each class, two or more; for one, use `score` "
                "and `threshold`."
            )
        return run(CONFUSION, open_source, options, _count)
    if getattr(options, cut_by) is None:
        of_scores = *of_one_score, "ignore_score", "band_score", "nodata_score"
        options.refuse(*of_scores, because=f"without `{cut_by}`")
        return run(CONFUSION, open_source, options, _count)
    of_maps = "argmax", "band_pred", "nodata_pred", "remap_pred", "agreement"
    options.refuse("pred", "ignore_pred", "labels", "names", *of_maps, because=f"with `{cut_by}`")
    if options.threshold is None or len(as_values(options.score)) > 1:
        raise InputError("Give one `score`, and the `threshold` at which to cut it.")
    return run(CONFUSION, open_source, options, _cut)


def count(job: Job) -> tuple[Confusion, Grouped[Confusion]]:
    """The pooled matrix, reviewed and with the job's groups; and those of any groups or strata."""
    options, labeling = job.options, job.source.labeling
    skipping = skipping_of(job.source, options)
    names = {
        **labeling.class_names(),
        **pairs.names(options.names, options.text_encoding, labeling.label),
    }
    declared = job.declared_labels()
    if options.class_scores is not None:
        counted, declared = _count_largest(job, skipping, declared)
    else:
        counted = job.reduce(job.source, Count(skipping))
    if options.argmax and declared:
        check_truth(counted, declared)
    classes = Classes(declared, skipping.ignore_true, names, job.about.from_text)
    matrices = Matrices(counted, classes)
    matrix = job.with_groups(matrices.pooled(), groups := matrices.by_group())
    advice.on_similar(matrix.labels, "labels")
    advice.on_legends(matrix, can_remap=job.about.alignment is not None)
    if job.about.alignment:
        advice.on_white(matrix)
    labeling.review(matrix)
    return matrix, groups


def _count_largest(
    job: Job, skipping: Skipping, declared: tuple[Label, ...] | None
) -> tuple[Counted, tuple[Label, ...]]:
    """Columns are counted by position, since matching them to classes needs the true labels."""
    columns, step = job.about.scores, Argmax(listed(job.options.ignore_score, parse_number))
    if declared is not None:
        skipping = by_position(skipping, class_columns.match(columns, [], declared))
    counted = job.reduce(Mapped(job.source, step), Count(skipping))
    true = counted.labels[0]
    classes = class_columns.match(columns, sorted(set(true), key=sort_key), declared)
    if job.about.from_text and len({isinstance(label, str) for label in classes}) > 1:
        true[:], classes = map(as_word, true), list(map(as_word, classes))
    name_positions(counted, classes)
    return counted, declared or plain(classes)


def _count(job: Job) -> tuple[Confusion, Report]:
    result = count(job)[0]
    _warn_of_points(job)
    if job.options.class_scores is None:
        return result, job.report(result)
    return result, job.report(result, score={"columns": ", ".join(job.about.scores)})


def _warn_of_points(job: Job) -> None:
    if job.about.alignment == "points":
        warn(
            "These figures assume that every place was equally likely to be sampled. If the points "
            "were drawn by strata, such as so many for each map class, use fastmetrics area."
        )


def _cut(job: Job) -> tuple[Confusion, Report]:
    options, rules = job.options, roc.rules_of(job)
    (threshold,) = listed([options.threshold], parse_number)
    if isinstance(threshold, str) or threshold != threshold:
        raise InputError(f"`threshold` is {threshold!r}; give a number.")
    cut = Cut(threshold, options.lower_is_positive, rules.skipping.ignore_pred)
    of_flags = replace(
        rules,
        target=rules.target._replace(lower_is_positive=False),
        skipping=rules.skipping._replace(ignore_pred=()),
    )
    ranked = roc.rank(job, Roc, Mapped(job.source, cut), of_flags, memory="128MB")
    positive = rules.target.positive
    groups = [_flagged(part, positive) for part in ranked.groups.values()]
    result = job.with_groups(_flagged(ranked, positive), Grouped.of(list(ranked.groups), groups))
    _warn_of_points(job)
    score = job.about.described["score"] | {"threshold": threshold, "positive": positive}
    return result, job.report(result, score=score)


def _flagged(flags: Roc, positive: Label) -> Confusion:
    """Unless the positive label is 1, False and True would pass for the wrong classes 0 and 1."""
    matrix, word = flags.at(threshold=1), as_word(positive)
    return matrix if positive == 1 else relabelled(matrix, Legend((f"not {word}", word), 2))
