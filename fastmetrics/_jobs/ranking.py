"""The roc job: one score, a score and its challengers, or a score for each class."""

import functools
from typing import Any, NamedTuple, TypeVar

from .. import _engine
from .._errors import InputError, listing, quoted, warn
from .._inputs.batch import Batch, Skipping, Source
from .._inputs.labels import as_values, declared_labels
from .._inputs.text import fold
from .._ranking import class_columns, delong
from .._ranking.intake import Intake
from .._ranking.multiclass import MulticlassRoc
from .._ranking.ranked import Ranked
from .._ranking.result import Roc
from .._ranking.sketch import RocSketch
from .._ranking.sorter import Rules
from .._ranking.storage import Spill, parse_memory
from .._ranking.target import Target
from .._result import json_ready
from .._threads import in_order
from . import advice
from .options import Options, listed
from .run import Job, Open, run

R = TypeVar("R", bound=Ranked)


def roc(open_files: Open, options: Options) -> Any:
    """Rank the scores in some files."""
    parse_memory(options.memory)
    if options.class_scores is not None:
        unused = "score", "positive", "one_vs_rest", "lower", "sketch", "scheduler"
        options.refuse(*unused, because="with `class_scores`")
        return run("multiclass_roc", open_files, options, _by_class)
    options.refuse("labels", because="without `class_scores`")
    scores = [fold(name) for name in as_values(options.score)]
    if unknown := [name for name in as_values(options.lower) if fold(name) not in scores]:
        raise InputError(f"`lower` names {listing(unknown)}, which is not given as a `score`.")
    if options.lower_is_positive:
        options.refuse("lower", because="with `lower_is_positive`, which turns every score")
    if len(scores) > 1:
        options.refuse("sketch", "scheduler", "save", because="to a comparison of scores")
        return run("roc", open_files, options, _with_challengers)
    return run("roc_sketch" if options.sketch else "roc", open_files, options, _one_score)


def target_of(job: Job, *, lower_is_positive: bool) -> Target:
    """What the options say is to be found."""
    positive = job.options.positive
    label = job.files.label(positive) if isinstance(positive, str) else positive
    return Target.given(label, job.options.one_vs_rest, lower_is_positive)


def rules_of(job: Job, score: int = 0) -> Rules:
    """How to rank the first score, or another."""
    options = job.options
    names = as_values(options.score)[score : score + 1]
    lower = options.lower_is_positive or any(
        fold(n) in map(fold, as_values(options.lower)) for n in names
    )
    skipping = job.files.skipping(options, scores=True)
    return Rules(
        target_of(job, lower_is_positive=lower), skipping, job.files.from_text, options.sketch
    )


def rank(job: Job, kind: type[R], data: Any, rules: Rules, memory: str | None = None) -> R:
    """The ranking of some data within the budget, with its groups."""
    spill = Spill(parse_memory(job.options.memory or memory), job.threads, job.options.spill_dir)
    try:
        result = job.with_groups(*_engine.rank(kind, data, rules, job.threads, spill))
    except InputError as error:  # a job has another name for this one argument
        raise InputError(str(error).replace("`pos_label`", "`positive`")) from None
    target = result._target
    if not result.positives and job.options.save is None:
        raise InputError(
            f"The positive label {quoted(target.positive)} never occurs in {job.files.title}; the "
            f"truth holds {listing(sorted(target.others, key=str))}. Check `positive`."
        )
    advice.on_similar([target.positive, *target.others], "labels")
    return result


def _described(job: Job, result: Ranked, score: str = "") -> dict[str, Any]:
    data = job.describe(result)
    if (auc := data["overall"]["auc"]) is not None and auc < 0.5:
        hint = f'`lower="{score}"`' if score else "`lower_is_positive`"
        remedy = "check" if result._target.lower_is_positive else "if low scores mean positive, use"
        warn(f"The AUC{score and f' of {score}'} is below 0.5: {remedy} {hint}.")
    if result._holds_only(0, 1):
        warn(
            f"The score{score and f' {score}'} holds only 0 and 1, so it looks like a predicted "
            "class, whose AUC is only its balanced accuracy. Give the model's probabilities, or "
            "use fastmetrics confusion."
        )
    return data


def _one_score(job: Job) -> tuple[Ranked, dict[str, Any]]:
    result = rank(job, RocSketch if job.options.sketch else Roc, job.placed(), rules_of(job))
    return result, _described(job, result)


class _Held(NamedTuple):
    """Some of the scores of batches that are in memory."""

    batches: list[Batch]
    scores: tuple[int, ...]

    def source(self, threads: int) -> Source:
        chosen = (b._replace(preds=tuple(b.preds[i] for i in self.scores)) for b in self.batches)
        return [functools.partial(Batch, *batch) for batch in chosen]


def _hold(job: Job, purpose: str) -> list[Batch]:
    """Read everything, unless that and the work on it would pass the budget."""
    budget, batches, used = parse_memory(job.options.memory), [], 0
    for batch in in_order(lambda read: read(), job.files.source(job.threads), job.threads):
        batches.append(batch)
        columns = [batch.true, *batch.preds, batch.weights, batch.groups]
        # Each column is held, gathered and ordered; then come each sample's placements.
        used += 3 * sum(c.values.nbytes for c in columns if c) + 40 * batch.true.values.size
        if used > budget:
            rows = sum(held.true.values.size for held in batches)
            raise InputError(
                f"{purpose} needs all rows in memory, about {used // rows} bytes each, and the "
                f"first {rows:,} pass the budget of {budget / 1e6:,.6g} MB. Raise `memory`, "
                "or rank one score at a time, which never needs the data to fit."
            )
    return batches


def _with_challengers(job: Job) -> tuple[Roc, dict[str, Any]]:
    options, names = job.options, job.files.description.pop("scores")
    batches = _hold(job, "The paired test")
    rules = [rules_of(job, i) for i in range(len(names))]
    results = [rank(job, Roc, _Held(batches, (i,)), own) for i, own in enumerate(rules)]
    reports = [_described(job, result, name) for result, name in zip(results, names, strict=True)]
    for i, report in enumerate(reports[1:], 1):
        lower = rules[0].target.lower_is_positive, rules[i].target.lower_is_positive
        comparison = delong.compare(
            _Held(batches, (0, i)).source(job.threads),
            rules[0],
            lower,
            job.threads,
            level=options.level,
            weights_are_counts=options.weights_are_counts,
        )
        _review_rows(names, i, results, _Held(batches, (0, i)), rules[0].skipping)
        report["source"] = {"score": {"column": names[i]}}
        report["comparison"] = json_ready(comparison)
    challengers = dict(zip(names[1:], results[1:], strict=True))
    return results[0]._with_notes(challengers=challengers), reports[0] | {
        "challengers": reports[1:]
    }


def _review_rows(
    names: list[str], rival: int, results: list[Roc], pair: _Held, skipping: Skipping
) -> None:
    """Warn if two scores were not given for the same rows."""
    if not (results[0].skipped.pred_only or results[rival].skipped.pred_only):
        return
    intake = Intake(skipping)
    shared = sum(intake(read()).true.values.size for read in pair.source(1))
    if shared < max(results[0].n, results[rival].n):
        warn(
            f"{quoted(names[0])} scores {results[0].n:,} rows and {quoted(names[rival])} scores "
            f"{results[rival].n:,}, of which they share {shared:,}. Each AUC is of its own rows, "
            "so compare them by the difference, which is of the shared ones."
        )


def _by_class(job: Job) -> tuple[MulticlassRoc, dict[str, Any]]:
    files, options = job.files, job.options
    columns = files.description.pop("scores")
    files.description["score"] = {"columns": ", ".join(columns)}
    labels = (
        None if options.labels is None else declared_labels(listed(options.labels, files.label))
    )
    source = _Held(_hold(job, "Hand and Till's AUC"), tuple(range(len(columns)))).source(
        job.threads
    )
    skipping, lower = files.skipping(options, scores=True), options.lower_is_positive
    result = job.with_groups(
        *class_columns.gather(source, columns, labels, skipping, lower, job.threads)
    )
    return result, job.describe(result)
