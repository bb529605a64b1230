"""The confusion and area jobs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .. import _engine
from .._confusion.finish import Classes, Matrices
from .._confusion.legend import Legend
from .._confusion.result import Confusion
from .._confusion.stratified import Stratified
from .._errors import InputError, listing, warn
from .._inputs import pairs
from .._inputs.batch import Batch, Read, Skipping, Source
from .._inputs.labels import Label, as_values, as_word, declared_labels
from .._inputs.text import clean
from .._ranking.result import Roc, in_score_dtype
from . import advice, ranking
from .files import parse_number
from .options import Options, listed
from .run import Job, Open, run

Sizes: TypeAlias = dict[Label, float]
Design: TypeAlias = tuple[dict[Label, Confusion] | None, Sizes]
"""The sample of each stratum, or None if those are the predicted classes; and their sizes."""
MapDesign: TypeAlias = Callable[[Job, Confusion, dict[Label, Confusion], Sizes], Design]
"""Finds a map's own strata from the sample, its groups and any sizes that were given."""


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
    advice.on_legends(matrix, can_remap=(is_map := "alignment" in job.files.description))
    if is_map:
        advice.on_white(matrix)
    job.files.review(matrix)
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


def area(open_files: Open, options: Options, design: MapDesign | None) -> Stratified:
    """Estimate accuracy and areas from a sample. A map gives its strata through `design`."""

    def estimate(job: Job) -> tuple[Stratified, dict[str, Any]]:
        if options.sizes is None:
            if design is None:
                raise InputError("Give the size of each stratum in `sizes`.")
            options.refuse("strata", "fpc", because="without `sizes`")
        files, by_map = job.files, options.strata is None
        sizes = pairs.sizes(options.sizes, options.text_encoding, files.label if by_map else clean)
        matrices = _matrices(job)
        sample = _reviewed(job, job.with_groups(matrices.pooled(), {}))
        strata = None if by_map else matrices.by_group()
        if options.sizes is not None:
            sizes = _by_spelling(sizes, sample.labels if strata is None else list(strata))
            if not hasattr(options.sizes, "items"):
                files.description["sizes"] = {"file": str(options.sizes)}
        if by_map and design is not None:
            groups = matrices.by_group() if options.remap_pred else {}
            strata, sizes = design(job, sample, groups, sizes)
        _review_design(options, sample)
        if sample.skipped.total:
            warn(
                f"{sample.skipped.total:,} samples were skipped. The estimates assume that "
                "they are like the others in their stratum."
            )
        result = Stratified(sample, strata, sizes, options.fpc, options.level, nested=by_map)
        return result, job.describe(result)

    return run("area", open_files, options, estimate)


def _review_design(options: Options, sample: Confusion) -> None:
    """Warn of options that leave out samples, but not the area that they stand for."""
    if options.sizes is not None and sample.skipped.excluded:
        warn(
            "`mask` leaves out samples, but does not change `sizes`. These estimates are right "
            "only if the sizes are those inside the mask."
        )
    mapped = advice.labels_by_side(sample)[1] if options.strata is None else []
    if ignored := [label for label in mapped if label in sample._legend.ignored]:
        warn(
            f"`ignore_true` leaves out samples, but the area mapped as {listing(ignored)} is still "
            "shared among the other classes. To leave that out too, add `ignore_pred`."
        )


def _by_spelling(sizes: dict[Any, Any], strata: Any) -> dict[Any, Any]:
    """Join sizes to strata where one is the number and the other the text of a label."""
    spelled = {str(stratum): stratum for stratum in strata}
    joined = {spelled.get(str(key), key): size for key, size in sizes.items()}
    if len(joined) < len(sizes):
        raise InputError("`sizes` lists a stratum twice, as a number and as text.")
    return joined
