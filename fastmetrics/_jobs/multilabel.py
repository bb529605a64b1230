"""The confusion and roc jobs for samples with several labels, each in a column of its own."""

from dataclasses import replace

from .._errors import InputError, listing
from .._inputs.class_columns import ClassColumns, Labels
from .._inputs.labels import as_values, declared_labels
from .._inputs.text import clean, fold, parse_label
from .._multilabel.confusion import MultilabelConfusion
from .._multilabel.confusion_kind import MULTILABEL_CONFUSION
from .._multilabel.evaluate import Rules, evaluate
from .._multilabel.pairing import LabelColumns, pair
from .._multilabel.roc import MultilabelRoc
from .._multilabel.roc_kind import MULTILABEL_ROC
from .._multilabel.rows import R
from .._reductions.scratch import Scratch
from .._results.report import Report
from .options import Options, listed
from .run import Job, Open, Task, run

_OF_ANY = "labels", "ignore_true", "memory", "scheduler"
_OF_SCORES = *_OF_ANY, "ignore_score", "lower_is_positive"
_PREDICTED = Task(MULTILABEL_CONFUSION, "several labels in `pred`", (*_OF_ANY, "ignore_pred"), True)
_CUT = Task(
    MULTILABEL_CONFUSION, "several labels at a `threshold`", (*_OF_SCORES, "threshold"), True
)
_RANKED = Task(MULTILABEL_ROC, "several labels", (*_OF_SCORES, "logits"), True)


def confusion(open_source: Open, options: Options) -> MultilabelConfusion:
    """Count each label of a source, which has predictions, or scores to cut."""
    if options.score is None:
        return _run(_PREDICTED, MultilabelConfusion, open_source, options, "pred")
    if options.threshold is None:
        raise InputError("Give the `threshold` at which to cut each `score`.")
    return _run(_CUT, MultilabelConfusion, open_source, options, "score")


def roc(open_source: Open, options: Options) -> MultilabelRoc:
    """Rank the scores of each label of a source."""
    return _run(_RANKED, MultilabelRoc, open_source, options, "score")


def _run(task: Task, kind: type[R], open_source: Open, options: Options, side: str) -> R:
    """`side` is the option that names the columns of the predictions."""
    labels, true, pred = _paired_columns(options, side)
    scratch = Scratch(options.memory)

    def compute(job: Job) -> tuple[R, Report]:
        skipping = job.skipping(scores=side == "score")
        rules = Rules(skipping, labels, options.lower_is_positive, options.cut_at, options.logits)
        resources = job.resources._replace(scratch=scratch)
        result = job.reviewed(evaluate(kind, job.source, rules, resources))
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
    _refuse_challengers(true, pred, side)
    if options.truth is None and (twice := [n for n in pred if fold(n) in map(fold, true)]):
        raise InputError(
            f"`true` and `{side}` both name {listing(twice)}, which would be scored against itself."
        )
    declared_labels(pred, f"`{side}`")  # refuses a column that is named twice
    true_side = LabelColumns("`true`", ClassColumns(len(true), true))
    pred_side = LabelColumns(f"`{side}`", ClassColumns(len(pred), pred))
    declared = declared_labels(listed(options.labels, parse_label)) or None
    pairing = pair(true_side, pred_side, declared, are_listed=True)
    return pairing.labels, [true[i] for i in pairing.true], [pred[i] for i in pairing.pred]


def _refuse_challengers(true: list[str], pred: list[str], side: str) -> None:
    """Refuse a list of columns for each of several models. A column's own name may hold a comma."""
    are_lists = all(len(_names(given)) == len(true) > 1 for given in pred)
    if are_lists and len(pred) > 1 and not any("," in name for name in true):
        raise InputError(
            f"`{side}` is given for {len(pred)} models, but `multilabel` scores one at a time. To "
            "compare two, run each with `save` and the same `cluster`, which may be a row's id. "
            'Then call fm.load("new.npz").compare(fm.load("old.npz"), FIGURE) in Python.'
        )


def _names(given: object) -> list[str]:
    """The names in a list, or in one text with commas."""
    names = as_values(given)
    return list(listed(names[0] if len(names) == 1 else names, clean))
