"""Samples with a score for every class, and what each one adds to a figure that is a mean."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._arrays import arrays
from ..._errors import InputError, warn
from ..._inputs import dtypes
from ..._ordering.rows import Samples, in_slices
from ..._plain import Json
from ..._results.archive import Put
from ..._results.total import LazySum
from ..calibration import check_direction, probabilities
from ..columns import ScoredColumn
from ..kept_rows import weights_end_to_end

SUM_TOLERANCE = 0.02
"""How far from 1 the rounded probabilities of a sample may add up to."""

_LEAST_LOGIT = -700  # below about -708, exp loses digits


class ClassScores(NamedTuple):
    """Each sample's class, as a position in the labels, and its score for every class."""

    truth: Array
    scores: list[Array]
    weights: Array | None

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
        return ClassScores(np.concatenate(truths), scores, weights)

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
        }

    def waiting(self) -> LazySum["ClassScores"]:
        """These samples as the start of a sum."""
        return LazySum(self, self.truth.size * len(self.scores))

    def take(self, index: Array) -> "ClassScores":
        """Some of the samples."""
        weights = None if self.weights is None else self.weights[index]
        return ClassScores(self.truth[index], [scores[index] for scores in self.scores], weights)

    def softmax(self) -> "ClassScores":
        """These samples with the probabilities, in float64, that their logits stand for."""
        scores = np.array(self.scores, np.float64)  # axes: class, sample
        with np.errstate(invalid="ignore"):
            scores -= scores.max(axis=0)
        of_truth = scores[self.truth, np.arange(self.truth.size)]
        if np.isnan(scores).any() or ((of_truth < _LEAST_LOGIT) & np.isfinite(of_truth)).any():
            raise InputError(
                "A sample's largest logit is infinite, or its true class's is over 700 below that, "
                "so float64 cannot hold its probabilities. Check that the scores are logits."
            )
        np.exp(scores, out=scores)
        scores /= functools.reduce(np.add, scores)  # in one order, however many samples there are
        return self._replace(scores=list(scores))

    def warn_of_logits(self) -> None:
        """Say that scores which are no probabilities are ranked as they are."""
        if any(scores.min(initial=0) < 0 or scores.max(initial=0) > 1 for scores in self.scores):
            warn(
                "The scores leave 0 to 1, and each class's are ranked as given. Give `logits=True` "
                "to rank their softmax instead, or `logits=False` if this is meant."
            )

    def surprises(self, lower: bool) -> Array:
        """-ln of the probability that each sample's own class was given."""
        self.check_probabilities(lower)
        with np.errstate(divide="ignore"):
            return np.asarray(0 - np.log(self._of_true_class(), dtype=np.float64))

    def squared_errors(self, lower: bool) -> Array:
        """Each sample's squared errors, summed over the classes.

        Two classes make one error twice, which counts once.
        """
        self.check_probabilities(lower)
        total = np.zeros(self.truth.size)
        for position, scores in enumerate(self.scores):
            total += (scores.astype(np.float64) - (self.truth == position)) ** 2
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
        return ClassScores((1 - self.in_top(1, lower)).astype(np.uint16), [highest], self.weights)

    def _of_true_class(self) -> Array:
        dtype = dtypes.common([scores.dtype for scores in self.scores])
        of_truth = np.zeros(self.truth.size, dtype)
        for position, scores in enumerate(self.scores):
            np.copyto(of_truth, scores, "unsafe", self.truth == position)
        return of_truth

    def check_probabilities(self, lower: bool) -> None:
        """Refuse what cannot be probabilities, and warn of those that are not of all classes."""
        check_direction(lower)
        total = sum(probabilities(scores).astype(np.float64) for scores in self.scores)
        if (highest := np.max(total, initial=1)) > 1 + SUM_TOLERANCE:
            raise InputError(
                f"The scores of a sample add up to {highest:.3g}, so they are not the "
                "probabilities that losses and calibration need. Take a softmax of the model's "
                "logits, or divide each sample's scores by their sum."
            )
        if np.min(total, initial=1) < 1 - SUM_TOLERANCE:
            warn(
                "The probabilities of some samples do not add up to 1. The rest is taken to belong "
                "to classes that have no column."
            )
