"""The confusion job: predicted classes, a score for each class, or one that is cut."""

from dataclasses import replace
from functools import partial

from .._confusion import evaluate, paired
from .._confusion.cells import Legend, background_of
from .._confusion.evaluate import Rules, result_of
from .._confusion.kind import CONFUSION
from .._confusion.matrices import Matrices
from .._confusion.result import Confusion, legend_of, relabelled
from .._errors import InputError, listing, quoted, warn
from .._inputs.class_columns import ClassColumns
from .._inputs.class_scores import Argmax
from .._inputs.labels import Label, as_label, as_values, as_word
from .._inputs.source import Cut, Mapped
from .._inputs.text import refuse_split_classes
from .._results.grouped import Grouped
from .._results.report import Report
from .._results.result import Clustering, bare_groups_of, clusters_of, pooled_only, with_keys
from . import advice
from .matrix_file import MatrixFile
from .options import Options, listed, parse_number
from .run import Job, Open, Task, run

_OF_ANY = "ignore_true", "background", "scheduler"
_OF_CLASSES = *_OF_ANY, "labels", "names"
_OF_CUT = *_OF_ANY, "threshold", "positive", "one_vs_rest", "lower_is_positive", "ignore_score"
_task = partial(Task, CONFUSION, takes_slices=True)


def confusion(open_source: Open, options: Options, cut_by: str = "score") -> Confusion:
    """The matrix of a source. `cut_by` is the option that says that it has one score to cut."""
    if options.class_scores is not None:
        task = _task("`class_scores`", (*_OF_CLASSES, "ignore_score", "ignore_pred"))
        if options.labels is None:  # the columns' classes are otherwise known only at the end
            options.refuse("ignore_pred", because="to `class_scores` without `labels`")
        return run(_of_logits(task) if options.logits else task, open_source, options, _count)
    if options.logits and options.argmax:
        options.refuse("challenger", because="with `logits`")
        task = _task("`logits`", (*_OF_CLASSES, "ignore_pred"))
        return run(_of_logits(task), open_source, options, _count)
    options.refuse("logits", because="without `class_scores` or `argmax`")
    if getattr(options, cut_by) is None:
        is_comparison = len(as_values(options.pred)) > 1 or options.challenger is not None
        noun = "several predictions" if is_comparison else "predicted classes"
        task = _task(noun, (*_OF_CLASSES, "ignore_pred"))
        return run(task, open_source, options, _count)
    if options.threshold is None or len(as_values(options.score)) > 1:
        raise InputError("Give one `score`, and the `threshold` at which to cut it.")
    return run(_task("scores at a `threshold`", _OF_CUT), open_source, options, _cut)


def _of_logits(task: Task) -> Task:
    from .._logits.kind import LOGITS

    return task._replace(kind=LOGITS, takes=(*task.takes, "logits"))


def count(job: Job) -> tuple[Confusion, Grouped[Confusion]]:
    """The pooled matrix, reviewed and with the job's groups; and those of any groups or strata."""
    rules = _rules(job)
    if isinstance(job.source, MatrixFile):
        matrix = job.source.counted(rules.classes(job.about), rules.skipping)
        return job.reviewed(matrix), Grouped.of([], [])
    if job.options.class_scores is not None:
        argmax = Argmax("`class_scores`", listed(job.options.ignore_score, parse_number))
        size = len(job.about.scores)
        match = ClassColumns(size, job.about.scores).match
        matrices = evaluate.count_largest(job.source, argmax, match, rules, job.resources, size)
        return _reviewed(job, matrices)
    return _reviewed(job, evaluate.count(job.source, rules, job.resources))


def _read_logits(job: Job) -> Confusion:
    """The result of columns of logits, or of bands, whose classes are the declared ones."""
    from .._logits import evaluate as of_logits
    from .._logits.reading import ReadLogits

    rules, names = _rules(job), job.about.scores if job.options.class_scores is not None else ()
    columns = ClassColumns(len(names or rules.declared or ()), names)
    step = ReadLogits(
        "`class_scores`",
        columns,
        rules.declared and tuple(columns.match([], rules.declared)),
        rules.skipping.ignore_true,
        listed(job.options.ignore_score, parse_number),
    )
    classes_of = columns.match if names else lambda true, declared: declared
    result = job.reviewed(of_logits.evaluate(job.source, step, classes_of, rules, job.resources))
    _review_classes(job, result, rules.names)
    return result


def _rules(job: Job) -> Rules:
    skipping, names = job.skipping(), job.class_names
    background = listed(job.options.background, job.class_called)
    return Rules(skipping, job.declared_labels(), names, job.options.argmax, background)


def _reviewed(job: Job, matrices: Matrices) -> tuple[Confusion, Grouped[Confusion]]:
    classes, by_key = matrices.classes, matrices.by_group()
    matrix = job.reviewed(result_of(matrices, job.about), by_key)
    if classes.declared is None:
        advice.refuse_marks(matrix.labels, job.options, from_text=job.about.from_text)
        refuse_split_classes(*advice.labels_by_side(matrix))
    _review_classes(job, matrix, classes.names)
    return matrix, by_key


def _review_classes(job: Job, matrix: Confusion, names: dict[Label, str] | None) -> None:
    background = legend_of(matrix).background
    typed = background_of(listed(job.options.background, job.source.labeling.label))
    if ambiguous := sorted((typed - background).intersection(matrix.labels), key=str):
        raise InputError(
            f"`background` holds {listing(ambiguous)}, which is one class's label and another's "
            "name. Give both classes a name of their own in `names`."
        )
    absent = background.difference(matrix.labels)
    if absent and job.options.save is None:  # a part that is saved may well lack it
        raise InputError(
            f"`background` holds {listing(sorted(absent, key=str))}, which never occurs; the "
            f"classes are {listing(matrix.labels)}. If that is so, give all classes in `labels`."
        )
    advice.refuse_names_of_words(names or {}, matrix.labels)
    advice.on_similar(matrix.labels, "labels")
    advice.on_legends(matrix, can_remap=job.about.alignment is not None)
    job.source.labeling.review(matrix)


def _count(job: Job) -> tuple[Confusion, Report]:
    if job.about.challengers:
        return _with_challengers(job)
    result = _read_logits(job) if job.options.logits else count(job)[0]
    _note_positive(job, result)
    _warn_of_points(job)
    if job.options.class_scores is None:
        return result, job.report(result)
    return result, job.report(result, score={"columns": ", ".join(job.about.scores)})


def _with_challengers(job: Job) -> tuple[Confusion, Report]:
    """Each prediction's matrix is of the samples that have it, and a test of those with both."""
    counts = evaluate.count_models(job.source, _rules(job), job.resources)
    first, *others = (job.report(_reviewed(job, matrices)[0]) for matrices in counts.alone)
    _warn_of_points(job)
    confidence, challengers = job.request.confidence, []
    for report, source, both in zip(others, job.about.challengers, counts.paired, strict=True):
        of_rows = partial(paired.compare, both, Clustering.of(job.about), options=confidence)
        shared = both[1].pooled().n
        test = job.request.test(first.result, report.result, shared, of_rows)
        challengers.append(replace(report, source=source, comparison=test))
        advice.on_shared(first, challengers[-1], shared, "pred")
    assert isinstance(first.result, Confusion)
    _note_positive(job, first.result)
    return first.result, replace(first, challengers=challengers)


def _note_positive(job: Job, matrix: Confusion) -> None:
    """A file of agreement shows the hits of `positive`, or else of one of two classes."""
    if job.options.agreement is None:
        return
    labeling, labels, given = job.source.labeling, matrix.labels, job.options.positive
    if given is not None:
        positive = as_label(job.class_called(given), "`positive`")
        if positive not in labels:
            raise InputError(
                f"`positive` is {quoted(positive)}, but the classes are {listing(labels)}."
            )
        labeling.note_positive(positive)
    elif len(labels) == 2 and len(others := set(labels) - legend_of(matrix).background) == 1:
        labeling.note_positive(others.pop())
    elif set(labels) <= {0, 1}:
        labeling.note_positive(1)
    elif len(labels) == 2:
        labeling.note_positive(labels[1])


def _warn_of_points(job: Job) -> None:
    if job.about.alignment == "points" and not job.options.unweighted:
        warn(
            "These figures assume that every place was equally likely to be sampled. If the points "
            "were drawn by strata, such as so many for each map class, use fastmetrics area."
        )


def _cut(job: Job) -> tuple[Confusion, Report]:
    from .._roc.base import target_of
    from .._roc.groups import flagged
    from .._roc.result import FLAGS, Roc
    from . import roc

    options, rules = job.options, roc.rules_of(job)
    threshold = options.cut_at
    assert threshold is not None
    cut = Cut(threshold, options.lower_is_positive, rules.skipping.ignore_pred)
    of_flags = replace(
        rules,
        target=rules.target._replace(lower_is_positive=False),
        skipping=rules.skipping._replace(ignore_pred=()),
    )
    ranked = roc.rank(job, Roc, Mapped(job.source, cut), of_flags, memory="128MB")
    positive = rules.target.positive
    # Unless the positive label is 1, False and True would pass for the wrong classes 0 and 1.
    legend = FLAGS if positive == 1 else Legend((f"not {as_word(positive)}", as_word(positive)), 2)
    if job.about.marks_one_class and ranked.skipped.true_only and not ranked.negatives:
        legend = replace(legend, sole_truth=legend.labels[1])
    legend = legend.with_background(
        _cut_background(job, legend, target_of(ranked).others, positive)
    )
    matrix = relabelled(pooled_only(ranked).at(threshold=1), legend)
    by_key = clusters_of(ranked) or bare_groups_of(ranked)
    about = replace(job.about, keys_of=None)  # the ranking has the real keys already
    result = job.reviewed(with_keys(matrix, lambda: flagged(by_key, 1, legend), about))
    job.source.labeling.note_positive(positive, cut)
    _warn_of_points(job)
    score = job.about.described["score"] | {"threshold": threshold, "positive": positive}
    return result, job.report(result, score=score)


def _cut_background(
    job: Job, legend: Legend, negatives: frozenset[Label], positive: Label
) -> frozenset[Label]:
    """The background among the two classes of a cut, given by their names or by true labels."""
    below, above = legend.labels
    classes = dict.fromkeys([below, *(negatives or [0])], below) | {above: above, positive: above}
    given = background_of(listed(job.options.background, job.class_called))
    if unknown := given.difference(classes):
        raise InputError(
            f"`background` holds {listing(sorted(unknown, key=str))}, but the truth holds "
            f"{listing(sorted({positive, *negatives}, key=str))}."
        )
    return frozenset(classes[label] for label in given)
