"""Samples with a score for every class, and what each one adds to a figure that is a mean."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._arrays import arrays
from ..._errors import InputError, warn
from ..._inputs import dtypes
from ..._ordering.rows import Samples, in_slices
from ..._plain import Json
from ..._results.archive import Put
from ..._results.total import LazySum
from ..._threads import in_order
from ..calibration import check_direction, surprise
from ..columns import ScoredColumn
from ..kept_rows import weights_end_to_end
from ..measures import checked_probabilities, sigmoid

SUM_TOLERANCE = 0.02
"""How far from 1 the rounded probabilities of a sample may add up to."""


def truth_dtype(classes: int) -> type[np.unsignedinteger[Any]]:
    """The dtype of a truth that holds positions among so many classes."""
    return np.uint16 if classes <= 2**16 else np.uint32


class ClassScores(NamedTuple):
    """Each sample's class, as a position in the labels, and its score for every class."""

    truth: Array
    scores: list[Array]
    weights: Array | None
    logits: bool = False
    """Whether each score is the log-odds of its class against the rest."""

    def against_rest(self, position: int) -> list[Samples]:
        """One class's samples."""
        return in_slices(self.scores[position], self.truth == position, self.weights, arrays.CHUNK)

    def column(self, position: int) -> ScoredColumn:
        """One class against the rest."""
        return ScoredColumn(self.scores[position], self.truth == position)

    def weighed(self, weights: Array) -> "ClassScores":
        """These samples with other weights."""
        return self._replace(weights=weights)

    def reordered(self, positions: list[int]) -> "ClassScores":
        """These samples with the classes that stand at some positions, in that order."""
        renumbered = np.argsort(positions).astype(self.truth.dtype)[self.truth]
        return self._replace(truth=renumbered, scores=[self.scores[i] for i in positions])

    def followed_by(self, others: Sequence["ClassScores"]) -> "ClassScores":
        """These samples and then others."""
        parts = [self, *others]
        truths, columns = [p.truth for p in parts], zip(*(p.scores for p in parts), strict=True)
        scores = [dtypes.concatenated(list(column)) for column in columns]
        weights = weights_end_to_end(parts, [truth.size for truth in truths])
        return ClassScores(np.concatenate(truths), scores, weights, self.logits)

    def arrays(self) -> list[Array]:
        """The truth and the scores."""
        return [self.truth, *self.scores]

    def write(self, put: Put) -> Json:
        """What a saved file holds of these samples."""
        return {
            "truth": put(self.truth),
            "scores": list(map(put, self.scores)),
            "dtypes": [dtypes.name_of(column.dtype) for column in self.scores],
            "weights": None if self.weights is None else put(self.weights),
            "logits": self.logits,
        }

    def waiting(self) -> LazySum["ClassScores"]:
        """These samples as the start of a sum."""
        return LazySum(self, self.truth.size * len(self.scores))

    def take(self, index: Array) -> "ClassScores":
        """Some of the samples."""
        weights = None if self.weights is None else self.weights[index]
        scores = [column[index] for column in self.scores]
        return ClassScores(self.truth[index], scores, weights, self.logits)

    def as_log_odds(self) -> "ClassScores":
        """These samples with each logit replaced by the log-odds of its softmax, in float64.

        Log-odds rank as the probabilities do, but never round to 0 or 1.
        """
        scores = np.array(self.scores, np.float64)  # axes: class, sample
        best = scores.argmax(axis=0), np.arange(self.truth.size)
        if not np.isfinite(scores[best]).all():
            raise InputError(
                "A sample's logits hold +inf, or -inf for every class, so its softmax is undefined."
            )
        scores -= scores[best]
        is_top = scores == 0
        scores[best] = -np.inf
        # The rest are summed from their own largest, however far that lies below the top.
        second = np.maximum(scores.max(axis=0), np.finfo(np.float64).min)
        terms = np.exp(scores - second)
        rest = functools.reduce(np.add, terms)  # in one order, however many samples there are
        with np.errstate(divide="ignore"):
            of_top = 0 - (second + np.log(rest))
        scores -= np.log1p((rest - terms) * np.exp(second))
        log_odds = np.where(is_top, of_top, np.minimum(scores, of_top))
        return self._replace(scores=list(log_odds), logits=True)

    def warn_of_logits(self, threads: int) -> None:
        """Say that scores which are no probabilities are ranked as they are."""

        def leaves_0_to_1(scores: Array) -> bool:
            return bool(scores.min(initial=0) < 0 or scores.max(initial=0) > 1)

        if any(list(in_order(leaves_0_to_1, self.scores, threads))):
            warn(
                "The scores leave 0 to 1, and each class's are ranked as given. Give `logits=True` "
                "to rank their softmax instead, or `logits=False` if this is meant."
            )

    def surprises(self, lower: bool) -> Array:
        """-ln of the probability that each sample's own class was given."""
        self.check_probabilities(lower)
        return surprise(self._of_true_class().astype(np.float64), True, logits=self.logits)

    def squared_errors(self, lower: bool) -> Array:
        """Each sample's squared errors, summed over the classes.

        Two classes make one error twice, which counts once.
        """
        self.check_probabilities(lower)
        total = np.zeros(self.truth.size)
        for position, scores in enumerate(self.scores):
            probabilities = sigmoid(scores) if self.logits else scores.astype(np.float64)
            total += (probabilities - (self.truth == position)) ** 2
        return total / 2 if len(self.scores) == 2 else total

    def in_top(self, k: int, lower: bool) -> Array:
        """1 where fewer than k classes come before a sample's own. Of equals, the first does."""
        of_truth, ahead = self._of_true_class(), np.zeros(self.truth.size, np.int32)
        for position, scores in enumerate(self.scores):
            ahead += scores < of_truth if lower else scores > of_truth
            ahead += (scores == of_truth) & (position < self.truth)
        return (ahead < k).astype(np.float64)

    def top_class(self, lower: bool) -> "ClassScores":
        """Each sample's highest score, as that of a class 0 that it has if it was right."""
        self.check_probabilities(lower)
        highest = functools.reduce(np.maximum, self.scores)
        return self._replace(truth=(1 - self.in_top(1, lower)).astype(np.uint16), scores=[highest])

    def _of_true_class(self) -> Array:
        dtype = dtypes.common([scores.dtype for scores in self.scores])
        of_truth = np.zeros(self.truth.size, dtype)
        for position, scores in enumerate(self.scores):
            np.copyto(of_truth, scores, "unsafe", self.truth == position)
        return of_truth

    def check_probabilities(self, lower: bool) -> None:
        """Refuse what cannot be probabilities, and warn of those that are not of all classes."""
        check_direction(lower)
        if self.logits:
            return
        total = sum(checked_probabilities(scores).astype(np.float64) for scores in self.scores)
        if (highest := np.max(total, initial=1)) > 1 + SUM_TOLERANCE:
            raise InputError(
                f"The scores of a sample add up to {highest:.3g}, so they are not the "
                "probabilities that losses and calibration need. Give the model's logits with "
                "`logits=True`, or divide each sample's scores by their sum."
            )
        if np.min(total, initial=1) < 1 - SUM_TOLERANCE:
            warn(
                "The probabilities of some samples do not add up to 1. The rest is taken to belong "
                "to classes that have no column."
            )
