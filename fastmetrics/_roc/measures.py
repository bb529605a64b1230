"""The figures of a score, each written once for one result, its groups and its replicates."""

import functools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from itertools import chain, compress
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmetrics_kernels import limits
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot
from fastmetrics_kernels.sweeping import sum_precisions

from .._errors import InputError
from .._ordering.blocks import Mass, Packed
from .curves import Sweep, SweepBlock, captured_at
from .limits import Reading, running_discounts

Value = TypeVar("Value", float, Array)

Term: TypeAlias = Callable[[Array, bool], Array]
"""What each of some scores adds to a sum, as doubles, given whether they are those of positives.

A term may be sent to a cluster's workers, so it must not refer to its rankings.
"""

ONE_BIN = np.zeros(0)


def one(scores: Array, positive: bool) -> Array:
    """The term that sums to the samples' weight."""
    return np.ones(scores.size)


def sigmoid(logits: Array) -> Array:
    """The probabilities of some logits, in float64."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits.astype(np.float64))))


def checked_probabilities(scores: Array) -> Array:
    """Return some scores, or refuse them if one cannot be a probability."""
    low, high = scores.min(initial=0), scores.max(initial=0)
    if low < 0 or high > 1:
        raise InputError(
            f"Calibration needs probabilities from 0 to 1, but a score is {float(low or high)}. "
            "If the scores are logits, use `logits=True`. Divide percentages by 100."
        )
    return scores


class Pairs(NamedTuple):
    """The masses of the two classes, and how their samples rank against each other."""

    positives: Any
    negatives: Any
    won: Any
    """Twice the pairs in which the positive is flagged first. A tie is half of one."""


class Rankings(ABC, Generic[Value]):
    """The formulas of a score's figures. A subclass gives the sums, of one result or of many."""

    lower_is_positive: bool
    logits: bool
    is_weighted: bool

    def auc(self) -> Value:
        """The share of the pairs in which the positive is flagged first."""
        p, n, won = self.pairs
        return self._share(won, 2 * p * n)

    def accuracy_ratio(self) -> Value:
        """2·AUC - 1."""
        p, n, won = self.pairs
        return self._share(won - p * n, p * n, least=-1)

    def average_precision(self) -> Value:
        """The precision at each positive's score, averaged over the positives."""
        return self._rate(self._precisions(), self.pairs.positives)

    def ks(self) -> Value:
        """The largest absolute gap between TPR and FPR."""
        return self._rate(self._widest_gap(), self.pairs.positives * self.pairs.negatives)

    def captured(self, share: float = 0.5) -> Value:
        """The share of the positives among the first `share` of the samples."""
        return self._rate(self._caught(share), self.masses[0])

    def partial_auc(self, max_fpr: float) -> Value:
        """The area up to a false positive rate, rescaled so that chance is 0.5 (McClish 1989)."""
        height, chance = self._recall(Reading(limits.AREA_TO_FPR, max_fpr), True), max_fpr / 2
        return (1 + (height - chance) / (1 - chance)) / 2

    def recall_at_fpr(self, fpr: float) -> Value:
        """The greatest recall with a false positive rate of at most this."""
        return self._recall(Reading(limits.TP_AT_FPR, fpr * (1 + self._slack)), True)

    def recall_at_precision(self, precision: float) -> Value:
        """The greatest recall with at least this precision."""
        return self._recall(Reading(limits.TP_AT_PRECISION, precision * (1 - self._slack)))

    def precision_at_recall(self, recall: float) -> Value:
        """The greatest precision with at least this recall."""
        precision = self._read(Reading(limits.PRECISION_AT_RECALL, recall * (1 - self._slack)))
        return self._share(precision, self.masses[0] > 0)

    def fpr_at_recall(self, recall: float) -> Value:
        """The least false positive rate with at least this recall."""
        p, n = self.masses
        tn = self._read(Reading(limits.TN_AT_RECALL, recall * (1 - self._slack))) if recall else n
        fp = (n - tn) * (n - tn > n * self._slack)
        return self._share(fp * (p > 0), n * (p > 0))

    def precision_at(self, k: int) -> Value:
        """The positives among the first k samples, over k."""
        p, n = self.masses
        return self._rate(self._read(Reading(limits.TP_IN_FIRST, float(k))), k * 1.0 * (p + n > 0))

    def recall_at(self, k: int) -> Value:
        """The share of the positives that are among the first k samples."""
        return self._recall(Reading(limits.TP_IN_FIRST, float(k)))

    def ndcg_at(self, k: int) -> Value:
        """The discounted gain of the first k samples, over that of a perfect ranking."""
        reading, p = Reading(limits.GAIN_IN_FIRST, float(k), running_discounts(k)), self.masses[0]
        ideal = np.interp(np.minimum(p, k), np.arange(k + 2.0), reading.discounts)
        return self._rate(self._read(reading), ideal)

    def _recall(self, reading: Reading, needs_negatives: bool = False) -> Value:
        p, n = self.masses
        is_defined = n > 0 if needs_negatives else True
        return self._rate(self._read(reading) * is_defined, p * is_defined)

    def _rate(self, part: Any, whole: Any) -> Value:
        """A share of two sums that were rounded apart. A perfect ranking's must still be 1."""
        share = self._share(part, whole)
        return share + (1 - share) * (1 - share <= self._slack) if self.is_weighted else share

    @property
    def _slack(self) -> float:
        """How far rounding may move a rate. A limit that is met exactly must count as met."""
        return 2.0**-41 if self.is_weighted else 2.0**-51

    @property
    @abstractmethod
    def masses(self) -> tuple[Any, Any]:
        """The weight of each ranking's positives, and of its negatives, as floats."""

    @abstractmethod
    def _read(self, reading: Reading) -> Any:
        """The greatest or the sum of a reading's terms, over each ranking's steps."""

    @property
    @abstractmethod
    def pairs(self) -> Pairs:
        """The pairs of each ranking."""

    @property
    def mass(self) -> Array:
        """The weight of each ranking."""
        return np.atleast_1d(np.add(*self.masses))

    @abstractmethod
    def sums(self, term: Term, edges: Array = ONE_BIN) -> Array:
        """Add a term by class (negatives first), bin of score and ranking. Bins close rightward."""

    @property
    def probabilities(self) -> Callable[[Array], Array]:
        """The function that gives the probabilities that some scores stand for."""
        return sigmoid if self.logits else checked_probabilities

    @property
    def error(self) -> Term:
        """The term that is the probability less the outcome."""
        probabilities = self.probabilities
        return lambda scores, positive: probabilities(scores) - positive

    def as_scores(self, edges: Array) -> Array:
        """The scores that stand for some probabilities, which are neither 0 nor 1."""
        return np.log(edges / (1 - edges)) if self.logits else edges

    def bin_gaps(self, edges: Array) -> Array:
        """The sum over equal bins of |Σ (probability - outcome)|, for each ranking."""
        errors = self.sums(self.error, self.as_scores(edges))
        return np.asarray(abs(errors.sum(axis=0)).sum(axis=0))

    @abstractmethod
    def _precisions(self) -> Any:
        """The sum over the positives of the precision at their scores."""

    @abstractmethod
    def _widest_gap(self) -> Any:
        """The largest |TP·negatives - FP·positives|."""

    @abstractmethod
    def _caught(self, share: float) -> Any:
        """TP when a share of the samples is flagged, in the units of `masses`."""

    @abstractmethod
    def _share(self, part: Any, whole: Any, least: float = 0.0) -> Value:
        """A quotient from `least` to 1, which rounding might otherwise leave a little outside."""


class CurveSums(NamedTuple):
    """The rows that both `walk_curves` kernels fill, with an entry for each ranking."""

    precisions: Array
    widest_gap: Array
    caught_by_half: Array


class ManyRankings(Rankings[Array]):
    """Groups or replicates, which a kernel sweeps together in floats."""

    @property
    @abstractmethod
    def _curve_sums(self) -> CurveSums:
        """What one walk along each ranking's curve gives."""

    def _precisions(self) -> Array:
        return self._curve_sums.precisions

    def _widest_gap(self) -> Array:
        return self._curve_sums.widest_gap

    def _caught(self, share: float) -> Array:
        if share == 0.5:  # which a report wants beside the other sums of the curve
            return self._curve_sums.caught_by_half
        return np.asarray(self._read(Reading(limits.TP_IN_SHARE, share)))

    def _share(self, part: Array, whole: Array, least: float = 0.0) -> Array:
        shares: Array = part / whole
        return shares.clip(least, 1, out=shares)


class OneRanking(Rankings[float]):
    """The samples of one result, in exact sums that are rounded once."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, self.lower_is_positive = sweep, sweep.ascending
        self.logits = sweep.logits
        self.is_weighted = sweep.pile.weighted

    @property
    def pairs(self) -> Pairs:
        return Pairs(self._sweep.positives, self._sweep.negatives, self._sweep.pairs)

    @property
    def masses(self) -> tuple[float, float]:
        return float(self._sweep.positives), float(self._sweep.negatives)

    def _read(self, reading: Reading) -> float:
        stretches, totals = self._sweep.stretches, np.array(self.masses)[:, None]
        blocks = [(s.tp, s.fp, s.block.positives, s.block.negatives) for s in stretches]
        starts, masses = np.array(blocks, np.float64).T.reshape(2, 2, -1, 1)
        known, may_add = reading.screen(starts, masses, totals)
        read = functools.partial(_read_stretch, reading, totals)
        parts = chain(*self._sweep.scan(read, compress(stretches, may_add)))
        return math.fsum(parts) if reading.is_sum else max([known.item(), *parts])

    def sums(self, term: Term, edges: Array = ONE_BIN) -> Array:
        def read(stretch: SweepBlock) -> dict[tuple[int, int], tuple[float, float]]:
            scores, positives, negatives = stretch.block.data.load().steps()
            by_cell = {}
            for label, masses in enumerate((negatives, positives)):
                used = (masses != 0).nonzero()[0]
                values, masses = scores.take(used).astype(np.float64), masses.take(used)
                terms = term(values, bool(label))
                cuts = np.concatenate([[0], values.searchsorted(edges, "right"), [values.size]])
                for i in np.diff(cuts).nonzero()[0].tolist():
                    in_bin = slice(*cuts[i : i + 2])
                    by_cell[label, i] = dot(terms[in_bin], masses[in_bin])
            return by_cell

        parts: dict[tuple[int, int], list[float]] = defaultdict(list)
        for by_cell in self._sweep.scan(read):
            for cell, addends in by_cell.items():
                parts[cell] += addends
        sums = np.zeros((2, edges.size + 1, 1))
        for cell, total in parts.items():
            sums[cell] = math.fsum(total)
        return sums

    def _precisions(self) -> float:
        with_positives = [stretch for stretch in self._sweep.stretches if stretch.block.positives]
        return self._sweep.total(_sum_precisions, with_positives)

    def _widest_gap(self) -> Fraction:
        gap, p, n = self._sweep.gap(), self._sweep.positives, self._sweep.negatives

        def widest(stretch: SweepBlock) -> tuple[float, Fraction]:
            points = stretch.points()
            gaps = abs(gap(points.tp, points.fp))
            at = gaps.argmax()
            tp, fp = Fraction(points.tp.item(at)), Fraction(points.fp.item(at))
            return gaps[at], abs(tp * n - fp * p)

        def outer_gap(tp: Mass, fp: Mass) -> float:
            return abs(float(gap(float(tp), float(fp))))

        # A stretch stays inside the box between its ends, so most need not be read.
        stretches = self._sweep.stretches
        reached = max(outer_gap(*stretch.end) for stretch in stretches)
        may_beat = [
            s
            for s in stretches
            if max(outer_gap(s.end[0], s.fp), outer_gap(s.tp, s.end[1])) >= reached
        ]
        _, exact_gap = max(self._sweep.scan(widest, may_beat), key=lambda gaps: gaps[0])
        return exact_gap

    def _caught(self, share: float) -> float:
        tp, _ = flagged_share(self._sweep, share)
        return tp

    def _share(self, part: Mass | float, whole: Mass, least: float = 0.0) -> float:
        return min(max(float(part / whole), least), 1.0) if whole else math.nan


def _read_stretch(reading: Reading, totals: Array, stretch: SweepBlock) -> tuple[float, ...]:
    _, positives, negatives, tp, fp = stretch.points()
    used = positives.nonzero()[0]
    before = np.append(float(stretch.tp), tp)[used], np.append(float(stretch.fp), fp)[used]
    terms = reading.terms(*before, positives[used], negatives[used], *totals)
    return dot(terms, np.ones(terms.size)) if reading.is_sum else (float(terms.max(initial=0)),)


def _sum_precisions(stretch: SweepBlock) -> tuple[float, float]:
    data = stretch.block.data.load()
    if isinstance(data, Packed) and not stretch.weighted:
        parts = np.empty(2)
        sum_precisions(data.keys, stretch.ascending, int(stretch.tp), int(stretch.fp), parts)
        return parts.item(0), parts.item(1)
    points = stretch._replace(block=stretch.block._replace(data=data)).points()
    return dot(points.positives, points.tp / (points.tp + points.fp))


def flagged_share(sweep: Sweep, share: float) -> tuple[float, float]:
    """TP and FP when a share of the samples is flagged."""
    mass = share * (float(sweep.positives) + float(sweep.negatives))
    if not sweep.pile.weighted and math.isclose(mass, round(mass), rel_tol=2**-50):
        mass = float(round(mass))  # 0.07 of 100 is 7, not 7.000000000000001
    tp = float(captured_at(sweep, np.array([mass]))[0])
    return tp, mass - tp
