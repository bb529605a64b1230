"""The confusion job: predicted classes, or a score that is cut at a threshold."""

from dataclasses import replace

from .._confusion.kind import CONFUSION
from .._confusion.legend import Legend
from .._confusion.matrices import Classes, Matrices
from .._confusion.reduction import Count
from .._confusion.result import Confusion, relabelled
from .._core.grouped import Grouped
from .._core.report import Report
from .._errors import InputError, warn
from .._inputs import pairs
from .._inputs.labels import Label, as_values, as_word
from .._inputs.steps import Cut, Mapped
from .._roc.result import Roc
from . import advice, roc
from .options import Options
from .parsing import listed, parse_number, skipping_of
from .run import Job, Open, run


def confusion(open_source: Open, options: Options) -> Confusion:
    """The matrix of a source."""
    if options.score is None:
        of_scores = "threshold", "positive", "one_vs_rest", "lower_is_positive", "ignore_score"
        options.refuse(*of_scores, because="without `score`")
        return run(CONFUSION, open_source, options, _count)
    options.refuse("pred", "ignore_pred", "labels", "names", because="with `score`")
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
    classes = Classes(job.declared_labels(), skipping.ignore_true, names, job.about.from_text)
    matrices = Matrices(job.reduce(job.source, Count(skipping)), classes)
    matrix = job.with_groups(matrices.pooled(), groups := matrices.by_group())
    advice.on_similar(matrix.labels, "labels")
    advice.on_legends(matrix, can_remap=job.about.alignment is not None)
    if job.about.alignment:
        advice.on_white(matrix)
    labeling.review(matrix)
    return matrix, groups


def _count(job: Job) -> tuple[Confusion, Report]:
    result = count(job)[0]
    if job.about.alignment == "points":
        warn(
            "These figures assume that every place was equally likely to be sampled. If the points "
            "were drawn by strata, such as so many for each map class, use fastmetrics area."
        )
    return result, job.report(result)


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
    result = job.with_groups(_flagged(ranked, positive), Grouped.of(ranked.groups, groups))
    score = job.about.described["score"] | {"threshold": threshold, "positive": positive}
    return result, job.report(result, score=score)


def _flagged(flags: Roc, positive: Label) -> Confusion:
    """Unless the positive label is 1, False and True would pass for the wrong classes 0 and 1."""
    matrix, word = flags.at(threshold=1), as_word(positive)
    return matrix if positive == 1 else relabelled(matrix, Legend((f"not {word}", word), 2))
