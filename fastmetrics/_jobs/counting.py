"""The confusion and area jobs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _engine
from .._confusion.finish import Classes, Matrices
from .._confusion.legend import Legend
from .._confusion.result import Confusion
from .._confusion.stratified import Stratified
from .._errors import InputError, listing, warn
from .._inputs import pairs
from .._inputs.batch import Batch, Read, Skipping, Source
from .._inputs.labels import as_values, as_word, declared_labels
from .._inputs.text import clean
from .._ranking.result import Roc, in_score_dtype
from . import advice, ranking
from .files import parse_number
from .options import Options, listed
from .run import Job, Open, run


def confusion(open_files: Open, options: Options) -> Confusion:
    """Count the classes in some files, or a score that is cut at a threshold."""
    if options.score is None:
        of_scores = "threshold", "positive", "one_vs_rest", "lower_is_positive", "ignore_score"
        options.refuse(*of_scores, because="without `score`")
        return run("confusion", open_files, options, _count)
    options.refuse("pred", "ignore_pred", "labels", "names", because="with `score`")
    if options.threshold is None or len(as_values(options.score)) > 1:
        raise InputError("Give one `score`, and the `threshold` at which to cut it.")
    return run("confusion", open_files, options, _cut)


def _matrices(job: Job) -> Matrices:
    files, options = job.files, job.options
    skipping, names = files.skipping(options, scores=False), files.class_names(options)
    labels = (
        None if options.labels is None else declared_labels(listed(options.labels, files.label))
    )
    cells = _engine.count(job.placed(), skipping, job.threads)
    return Matrices(cells, Classes(labels, skipping.ignore_true, names, files.from_text))


def _reviewed(job: Job, matrix: Confusion) -> Confusion:
    advice.on_similar(matrix.labels, "labels")
    advice.on_legends(matrix, can_remap="alignment" in job.files.description)
    job.files.review(matrix.labels)
    return matrix


def _count(job: Job) -> tuple[Confusion, dict[str, Any]]:
    matrices = _matrices(job)
    result = _reviewed(job, job.with_groups(matrices.pooled(), matrices.by_group()))
    if job.files.description.get("alignment") == "points":
        warn(
            "These figures assume that every place was equally likely to be sampled. If the points "
            "were drawn by strata, such as so many for each map class, use fastmetrics area."
        )
    return result, job.describe(result)


class _Cut(NamedTuple):
    """Data whose scores are replaced by whether they pass a threshold."""

    data: _engine.Data
    threshold: Any
    lower_is_positive: bool
    ignored: tuple[Any, ...]

    def source(self, threads: int) -> Source:
        return (functools.partial(self._read, read) for read in self.data.source(threads))

    def _read(self, read: Read) -> Batch:
        batch = read()
        score = batch.preds[0].numbers().ignoring(self.ignored, "ignore_score")
        limit, values = in_score_dtype(self.threshold, score.values.dtype), score.values
        flags = values <= limit if self.lower_is_positive else values >= limit
        flagged = score._replace(
            values=flags, keep=score.wanted(), nulls=score.missing(), nodata=None
        )
        return batch._replace(preds=(flagged,))


def _cut(job: Job) -> tuple[Confusion, dict[str, Any]]:
    options, rules = job.options, ranking.rules_of(job)
    (threshold,) = listed([options.threshold], parse_number)
    if isinstance(threshold, str) or threshold != threshold:
        raise InputError(f"`threshold` is {threshold!r}; give a number.")
    cut = functools.partial(
        _Cut,
        threshold=threshold,
        lower_is_positive=options.lower_is_positive,
        ignored=rules.skipping.ignore_pred,
    )
    flags = rules._replace(
        target=ranking.target_of(job, lower_is_positive=False),
        skipping=Skipping(rules.skipping.ignore_true, (), rules.skipping.missing, "score"),
    )
    ranked = ranking.rank(job, Roc, job.placed(cut), flags, memory="128MB")
    groups = {key: _flagged(part) for key, part in ranked.groups.items()}
    result = job.with_groups(_flagged(ranked), groups)
    job.files.description["score"] |= {"threshold": threshold, "positive": flags.target.positive}
    return result, job.describe(result)


def _flagged(roc: Roc) -> Confusion:
    """Unless the positive label is 1, False and True would pass for the wrong classes 0 and 1."""
    matrix, positive = roc.at(threshold=1), roc._target.positive
    if positive == 1:
        return matrix
    legend = Legend((f"not {as_word(positive)}", as_word(positive)), declared=2)
    return Confusion._make(matrix._matrix, legend, matrix.skipped, matrix._basis)


def area(
    open_files: Open, options: Options, measure: Callable[[Job], dict[Any, float]] | None
) -> Stratified:
    """Estimate accuracy and areas from a sample. Without `sizes`, `measure` finds them."""

    def estimate(job: Job) -> tuple[Stratified, dict[str, Any]]:
        if options.sizes is None:
            if measure is None:
                raise InputError("Give the size of each stratum in `sizes`.")
            options.refuse("strata", "fpc", because="without `sizes`")
        files, by_map = job.files, options.strata is None
        sizes = pairs.sizes(options.sizes, options.text_encoding, files.label if by_map else clean)
        matrices = _matrices(job)
        sample = _reviewed(job, job.with_groups(matrices.pooled(), {}))
        strata = None if by_map else matrices.by_group()
        if measure is not None and options.sizes is None:
            sizes = measure(job)
            files.description["units"] = "ha"
        else:
            sizes = _by_spelling(sizes, sample.labels if strata is None else list(strata))
            if not hasattr(options.sizes, "items"):
                files.description["sizes"] = {"file": str(options.sizes)}
        if by_map:
            _review_strata(job, sample, sizes)
        if sample.skipped.total:
            warn(
                f"{sample.skipped.total:,} samples were skipped. The estimates assume that "
                "they are like the others in their stratum."
            )
        result = Stratified(sample, strata, sizes, options.fpc, options.level)
        return result, job.describe(result)

    return run("area", open_files, options, estimate)


def _review_strata(job: Job, sample: Confusion, sizes: dict[Any, Any]) -> None:
    """Where the map's classes are the strata, options that change them change the design."""
    options, counts = job.options, sample._counts
    sampled = {label for label, n in zip(sample.labels, counts.tp + counts.fp, strict=True) if n}
    if options.sizes is None and (unsampled := [key for key in sizes if key not in sampled]):
        raise InputError(
            f"Stratum {listing(unsampled)} is on the map but has no samples, so nothing is known "
            "of that area. If it is nodata, or outside the study, give it in `ignore_pred`."
        )
    if ignored := [key for key in sample._legend.ignored if sizes.get(key)]:
        warn(
            f"`ignore_true` leaves out samples, but the area mapped as {listing(ignored)} is still "
            "shared among the other classes. To leave that out too, add `ignore_pred`."
        )
    if merged := job.files.merged_classes():
        warn(
            f"`remap_pred` merges classes into {listing(merged)}, each of which is then one "
            "stratum. If the points were drawn by the original classes, these estimates are "
            "biased: give those in `strata`, with their `sizes`."
        )


def _by_spelling(sizes: dict[Any, Any], strata: Any) -> dict[Any, Any]:
    """Join sizes to strata where one is the number and the other the text of a label."""
    spelled = {str(stratum): stratum for stratum in strata}
    joined = {spelled.get(str(key), key): size for key, size in sizes.items()}
    if len(joined) < len(sizes):
        raise InputError("`sizes` lists a stratum twice, as a number and as text.")
    return joined
