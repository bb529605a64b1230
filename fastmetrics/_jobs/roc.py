"""The roc job: one score, a score and its challengers, or a score for each class."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from .._confusion.cells import NO_FALSE_ALARMS
from .._errors import InputError, listing, quoted, warn
from .._inputs.class_columns import ClassColumns
from .._inputs.labels import as_values
from .._inputs.skipped import counted
from .._inputs.source import Source
from .._inputs.text import fold
from .._ordering.reduction import Order
from .._ordering.target import Target
from .._reductions.reduction import Resources
from .._reductions.scratch import Scratch, default_memory, parse_memory
from .._results.report import Report
from .._results.result import Clustering
from .._roc import paired
from .._roc.base import Ranked, holds_only_0_and_1, target_of
from .._roc.evaluate import evaluate, rank_models
from .._roc.kind import ROC, SKETCH
from .._roc.multiclass import evaluate as of_class_scores
from .._roc.multiclass.kind import MULTICLASS
from .._roc.multiclass.result import MulticlassRoc
from .._roc.result import Roc, RocSketch
from . import advice
from .options import Options
from .run import Job, Open, Task, run

R = TypeVar("R", bound=Ranked)

_OF_ANY = "ignore_true", "ignore_score", "lower_is_positive", "memory"
_OF_TWO_CLASSES = *_OF_ANY, "positive", "one_vs_rest", "lower", "spill_dir"
_OF_ONE_SCORE = *_OF_TWO_CLASSES, "scheduler"
_BY_CLASS = Task(MULTICLASS, "`class_scores`", (*_OF_ANY, "labels", "logits"), takes_slices=True)
_COMPARISON = Task(ROC, "several scores", (*_OF_TWO_CLASSES, "logits"), takes_slices=True)
_ONE_SCORE = Task(ROC, "one score", (*_OF_ONE_SCORE, "logits"), takes_slices=True)
_SKETCH = Task(SKETCH, "one score in a `sketch`", (*_OF_ONE_SCORE, "sketch"), takes_slices=True)


def roc(open_source: Open, options: Options) -> Roc | RocSketch | MulticlassRoc:
    """Rank the scores of a source."""
    parse_memory(options.memory)
    if options.class_scores is not None:
        return run(_BY_CLASS, open_source, options, _by_class)
    scores = [fold(name) for name in as_values(options.score)]
    if unknown := [name for name in as_values(options.lower) if fold(name) not in scores]:
        raise InputError(f"`lower` names {listing(unknown)}, which is not given as a `score`.")
    if len(scores) > 1:
        return run(_COMPARISON, open_source, options, _with_challengers)
    if options.sketch:
        return run(_SKETCH, open_source, options, lambda job: _one_score(job, RocSketch))
    return run(_ONE_SCORE, open_source, options, lambda job: _one_score(job, Roc))


def rules_of(job: Job, score: int = 0) -> Order:
    """How to rank the first score, or another."""
    options = job.options
    names = as_values(options.score)[score : score + 1]
    lower = options.lower_is_positive or any(
        fold(n) in map(fold, as_values(options.lower)) for n in names
    )
    skipping = job.skipping(scores=True)
    positive = job.class_called(options.positive)
    target = Target.given(positive, options.one_vs_rest, lower, options.logits)
    return Order(target, skipping, job.about.from_text, options.sketch)


def rank(job: Job, kind: type[R], source: Source, rules: Order, memory: str | None = None) -> R:
    """The ranking of a source within the budget, with its groups."""
    with _ranking(job, memory) as resources:
        result = evaluate(source, rules, resources, kind)
    return _checked(job, result)


@contextlib.contextmanager
def _ranking(job: Job, memory: str | None = None) -> Iterator[Resources]:
    """What a job may use to rank scores. `memory` is the most that it takes by default."""
    scratch = Scratch(job.options.memory or default_memory(memory), job.options.spill_dir)
    try:
        yield job.resources._replace(scratch=scratch)
    except InputError as error:  # a job has another name for this one argument
        raise InputError(str(error).replace("`pos_label`", "`positive`")) from None


def _checked(job: Job, result: R) -> R:
    result, target = job.reviewed(result), target_of(result)
    if not result.positives and job.options.save is None:
        raise InputError(
            f"The positive label {quoted(target.positive)} never occurs in {job.about.title}; the "
            f"truth holds {listing(sorted(target.others, key=str))}. Check `positive`."
        )
    has_gaps = bool(result.n and result.skipped.true_only)
    job.source.labeling.review_truth({target.positive, *target.others}, has_gaps=has_gaps)
    labels = [target.positive, *sorted(target.others, key=str)]
    advice.refuse_marks(labels, job.options, from_text=job.about.from_text)
    advice.on_similar(labels, "labels")
    return result


def _report(job: Job, result: Ranked, score: str = "") -> Report:
    report = job.report(result)
    if (auc := report.figures["overall"]["auc"]) is not None and auc < 0.5:
        hint = f'`lower="{score}"`' if score else "`lower_is_positive`"
        turned = target_of(result).lower_is_positive
        remedy = "check" if turned else "if low scores mean positive, use"
        warn(f"The AUC{score and f' of {score}'} is below 0.5: {remedy} {hint}.")
    if holds_only_0_and_1(result):
        warn(
            f"The score{score and f' {score}'} holds only 0 and 1, so it looks like a predicted "
            "class, whose AUC is only its balanced accuracy. Give the model's probabilities, or "
            "use fastmetrics confusion."
        )
    return report


def _one_score(job: Job, kind: type[R]) -> tuple[R, Report]:
    result = rank(job, kind, job.source, rules_of(job))
    is_one_class = job.about.marks_one_class and not result.negatives
    if is_one_class and result.skipped.true_only and job.options.save is None:
        raise InputError(f"A ROC needs negatives, but {NO_FALSE_ALARMS}.")
    return result, _report(job, result)


def _with_challengers(job: Job) -> tuple[Roc, Report]:
    """Each score's ROC is of the rows that have it, and a test of the rows that have both."""
    names, clustering = job.about.scores, Clustering.of(job.about)
    rules = [rules_of(job, i) for i in range(len(names))]
    with _ranking(job) as resources:
        rankings = rank_models(job.source, rules, resources)
    results = [_checked(job, result) for result in rankings.alone]
    reports = [_report(job, result, name) for result, name in zip(results, names, strict=True)]
    compare = partial(paired.compare, options=job.request.confidence, threads=job.threads)
    challengers = []
    for i, rows in enumerate(rankings.paired, 1):
        lower = rules[0].target.lower_is_positive, rules[i].target.lower_is_positive
        of_rows = partial(compare, rows, rules[0], lower, clustering)
        shared = counted(rows.row_filter.pooled()[1])
        test = job.request.test(results[0], results[i], shared, of_rows)
        source = {"score": {"column": names[i]}}
        challengers.append(replace(reports[i], source=source, comparison=test))
        advice.on_shared(reports[0], challengers[-1], shared, "score")
    return results[0], replace(reports[0], challengers=challengers)


def _by_class(job: Job) -> tuple[MulticlassRoc, Report]:
    options, columns, labels = job.options, job.about.scores, job.declared_labels()
    skipping = job.skipping(scores=True)
    named = ClassColumns(len(columns), columns)
    rules = of_class_scores.Rules(
        skipping, named, labels, options.lower_is_positive, options.logits
    )
    resources = job.resources._replace(scratch=Scratch(options.memory))
    result = job.reviewed(of_class_scores.evaluate(job.source, rules, resources))
    return result, job.report(result, score={"columns": ", ".join(columns)})
