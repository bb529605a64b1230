"""The confusion and roc jobs for samples with several labels, each in a column of its own."""

from collections.abc import Callable
from dataclasses import replace

from .._errors import InputError, listing
from .._inputs.class_columns import ClassColumns, Labels
from .._inputs.labels import as_values, declared_labels
from .._inputs.source import Source
from .._inputs.text import clean, fold, parse_label
from .._multilabel import evaluate
from .._multilabel.confusion import MultilabelConfusion
from .._multilabel.confusion_kind import MULTILABEL_CONFUSION
from .._multilabel.evaluate import Rules
from .._multilabel.pairing import Side, pair
from .._multilabel.roc import MultilabelRoc
from .._multilabel.roc_kind import MULTILABEL_ROC
from .._multilabel.rows import R
from .._reductions.reduction import Resources
from .._reductions.scratch import Scratch
from .._results.report import Report
from .options import Options, listed
from .run import Job, Open, Task, run

_OF_ANY = "labels", "ignore_true", "scheduler"
_OF_SCORES = *_OF_ANY, "ignore_score", "lower_is_positive"
_PREDICTED = Task(MULTILABEL_CONFUSION, "several labels", (*_OF_ANY, "ignore_pred"), True)
_CUT = Task(MULTILABEL_CONFUSION, "several labels", (*_OF_SCORES, "threshold"), True)
_RANKED = Task(MULTILABEL_ROC, "several labels", (*_OF_SCORES, "logits", "memory"), True)


def confusion(open_source: Open, options: Options) -> MultilabelConfusion:
    """Count each label of a source, which has predictions, or scores to cut."""
    if options.score is None:
        return _run(_PREDICTED, open_source, options, "pred", evaluate.confusion)
    if options.threshold is None:
        raise InputError("Give the `threshold` at which to cut each `score`.")
    return _run(_CUT, open_source, options, "score", evaluate.confusion)


def roc(open_source: Open, options: Options) -> MultilabelRoc:
    """Rank the scores of each label of a source."""
    scratch = Scratch(options.memory)

    def within_budget(source: Source, rules: Rules, resources: Resources) -> MultilabelRoc:
        return evaluate.roc(source, rules, resources._replace(scratch=scratch))

    return _run(_RANKED, open_source, options, "score", within_budget)


def _run(
    task: Task,
    open_source: Open,
    options: Options,
    side: str,
    result_of: Callable[[Source, Rules, Resources], R],
) -> R:
    """`side` is the option that names the columns of the predictions."""
    labels, true, pred = _paired_columns(options, side)

    def compute(job: Job) -> tuple[R, Report]:
        skipping = job.skipping(scores=side == "score")
        rules = Rules(skipping, labels, options.lower_is_positive, options.cut_at, options.logits)
        result = job.reviewed(result_of(job.source, rules, job.resources))
        sides = {"true": true, side: pred}
        described = {
            name: job.about.described[name] | {"column": None, "columns": ", ".join(columns)}
            for name, columns in sides.items()
        }
        if rules.threshold is not None:
            described[side]["threshold"] = rules.threshold
        return result, job.report(result, **described)

    return run(task, open_source, replace(options, true=true, **{side: pred}), compute)  # type: ignore[arg-type]


def _paired_columns(options: Options, side: str) -> tuple[Labels, list[str], list[str]]:
    """The labels, and the column of each in the truth and among the predictions."""
    true, pred = _names(options.true), _names(getattr(options, side))
    if not (true and pred):
        raise InputError(
            f"With `multilabel`, name a column for each label in `true` and in `{side}`, as a,b,c."
        )
    if options.truth is None and (twice := [n for n in pred if fold(n) in map(fold, true)]):
        raise InputError(
            f"`true` and `{side}` both name {listing(twice)}, which would be scored against itself."
        )
    declared_labels(pred, f"`{side}`")  # refuses a column that is named twice
    true_side = Side("`true`", ClassColumns(len(true), true))
    pred_side = Side(f"`{side}`", ClassColumns(len(pred), pred))
    pairing = pair(
        true_side, pred_side, declared_labels(listed(options.labels, parse_label)) or None
    )
    return pairing.labels, [true[i] for i in pairing.true], [pred[i] for i in pairing.pred]


def _names(given: object) -> list[str]:
    """The names in a list, or in one text with commas."""
    names = as_values(given)
    return list(listed(names[0] if len(names) == 1 else names, clean))
