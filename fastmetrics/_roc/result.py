"""The ROC of a score with all that is read off it, and its sketch of fixed size."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics_kernels import binning
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._confusion.base import Basis, as_chosen
from .._confusion.cells import Legend
from .._confusion.result import Confusion, confusion_of
from .._errors import InputError, undefined
from .._estimate import Estimate
from .._inputs.dtypes import in_score_dtype
from .._ordering.blocks import ScoreCounts
from .._results.grouped import Grouped
from .._results.metric import REPLICATES, IntervalOptions, Method
from .._results.result import (
    bare_groups_of,
    by_pixel,
    clusters_of,
    with_clusters,
    with_groups,
    with_square_size,
)
from . import calibration, curves, measures, thresholds
from .base import Ranked
from .calibration import BrierParts, Reliability
from .curves import CapCurve, Gain, PrCurve, RocCurve, SweepBlock
from .limits import MAX_DISCOUNTED, check_k
from .measures import OneRanking
from .thresholds import Goal, Measure, check_max_fpr, check_share

if TYPE_CHECKING:
    from .._results.kind import Kind

FLAGS = Legend((False, True), declared=2)


class Threshold(NamedTuple):
    """A threshold, and the matrix of flagging at it.

    Examples:
        >>> best = fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]).best_threshold("f1")
        >>> best.threshold, best.confusion.f1(True)
        (0.4, 0.8)
    """

    threshold: float
    confusion: Confusion


class Roc(Ranked):
    """How well a score ranks positives before negatives. `fastmetrics.roc` makes one.

    A sample is flagged, or predicted as positive, if its score is at or above a threshold. With
    `lower_is_positive` it is flagged at or below it. TPR is the share of the positives that are
    flagged, and FPR that of the negatives. `log_loss`, `brier`, `brier_parts`, `ece` and
    `reliability` need scores that are probabilities, or `logits=True`. Thresholds are always in the
    units of the scores.

    Examples:
        >>> result = fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8])
        >>> result.auc(), result.recall_at_fpr(0.1), round(result.brier(), 3)
        (0.75, 0.5, 0.2)
    """

    @staticmethod
    def _kind() -> "Kind[Roc]":
        from .kind import ROC

        return ROC

    def auc(self, *, max_fpr: float | None = None) -> float:
        """The area under the ROC curve. 0 to 1, and 0.5 by chance.

        It is the chance that a positive is flagged before a negative, a tie counting half, and is
        also called AUROC or the c-statistic. With `max_fpr`, it is the partial AUC up to that false
        positive rate, rescaled so that chance is still 0.5 (McClish 1989).
        """
        if max_fpr is not None:
            check_max_fpr(max_fpr)
        if self._lacks("auc"):
            return math.nan
        if max_fpr is None or max_fpr == 1:
            return OneRanking(self._sweep).auc()
        return OneRanking(self._sweep).partial_auc(float(max_fpr))

    def average_precision(self) -> float:
        """Σ (Rₖ - Rₖ₋₁)·Pₖ: the step-wise area under the precision-recall curve. 0 to 1.

        Rₖ and Pₖ are the recall and precision at the kth threshold. Also called AP.
        """
        if self._lacks("average_precision", needs_negatives=False):
            return math.nan
        return OneRanking(self._sweep).average_precision()

    def accuracy_ratio(self) -> float:
        """2·AUC - 1: the CAP's area above chance over a perfect model's. -1 to 1.

        Also called the Gini coefficient, or Somers' D.
        """
        if self._lacks("accuracy_ratio"):
            return math.nan
        return OneRanking(self._sweep).accuracy_ratio()

    def captured(self, share: float = 0.5) -> float:
        """The share of the positives among the first `share` of samples to be flagged. 0 to 1.

        Also called the cumulative gain.
        """
        share = check_share("share", share)
        if self._lacks("captured", needs_negatives=False):
            return math.nan
        return OneRanking(self._sweep).captured(share)

    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the largest |TPR - FPR|. 0 to 1."""
        return math.nan if self._lacks("ks") else OneRanking(self._sweep).ks()

    def recall_at_fpr(self, fpr: float) -> float:
        """The best recall of any threshold whose false positive rate is at most `fpr`. 0 to 1.

        Nothing is interpolated, and flagging nothing gives 0. Also called sensitivity at a
        specificity of 1 - `fpr`.
        """
        return self._limited("recall_at_fpr", check_share("fpr", fpr), needs_negatives=True)

    def recall_at_precision(self, precision: float) -> float:
        """The best recall of any threshold with at least this `precision`, or else 0. 0 to 1."""
        return self._limited("recall_at_precision", check_share("precision", precision))

    def precision_at_recall(self, recall: float) -> float:
        """The best precision of any threshold with at least this `recall`. 0 to 1."""
        return self._limited("precision_at_recall", check_share("recall", recall))

    def fpr_at_recall(self, recall: float) -> float:
        """The lowest false positive rate of any threshold with at least this `recall`. 0 to 1."""
        return self._limited("fpr_at_recall", check_share("recall", recall), needs_negatives=True)

    def precision_at(self, k: int) -> float:
        """The positives among the first `k` samples to be flagged, over `k`. 0 to 1.

        Tied samples share their places evenly, and a sample takes as many places as it weighs.
        """
        precision = OneRanking(self._sweep).precision_at(check_k(k))
        is_empty = math.isnan(precision)
        return undefined("precision_at", "no samples were counted") if is_empty else precision

    def recall_at(self, k: int) -> float:
        """The share of the positives that are among the first `k` samples to be flagged. 0 to 1.

        Ties and weights count as in `precision_at`.
        """
        return self._limited("recall_at", check_k(k))

    def ndcg_at(self, k: int) -> float:
        """The normalised discounted cumulative gain of the first `k` samples. 0 to 1.

        A positive in place i gains 1 / log₂(i + 1), and the sum is divided by that of a perfect
        ranking. Ties and weights count as in `precision_at`.
        """
        return self._limited("ndcg_at", check_k(k, MAX_DISCOUNTED))

    def _limited(self, name: str, limit: float, *, needs_negatives: bool = False) -> float:
        if self._lacks(name, needs_negatives=needs_negatives):
            return math.nan
        return float(getattr(OneRanking(self._sweep), name)(limit))

    def curve(self, *, max_points: int | None = None) -> RocCurve:
        """The ROC curve from (0, 0), with a point for each distinct score.

        `max_points` thins it to at most so many points, and keeps both ends.
        """
        return self._path("The ROC curve", max_points).roc(self._sweep)

    def pr_curve(self, *, max_points: int | None = None) -> PrCurve:
        """Precision against recall, from recall 0 at precision 1. `max_points` thins it."""
        return self._path("Recall", max_points, needs_negatives=False).pr(self._sweep)

    def cap_curve(self, *, max_points: int | None = None) -> CapCurve:
        """The cumulative accuracy profile (CAP), or gains curve. `max_points` thins it."""
        curve = self._path("The CAP", max_points, needs_negatives=False).roc(self._sweep)
        return CapCurve(curve.flagged, curve.tpr, curve.thresholds)

    def gains(self, bins: int = 10) -> list[Gain]:
        """The decile table: a row for each of `bins` equal shares of the samples."""
        bins = calibration.check_bins(bins)
        self._lacks("Lift", needs_negatives=False)
        return curves.gains(self._sweep, bins)

    def at(self, *, threshold: float | None = None, flagged: float | None = None) -> Confusion:
        """The confusion matrix, with labels (False, True), of one decision rule.

        Give either a `threshold`, or the share of the samples that are `flagged`. Any groups are
        all cut at the same score.

        Examples:
            >>> fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]).at(threshold=0.4).matrix.tolist()
            [[1, 1], [0, 2]]
        """
        if (threshold is None) == (flagged is None):
            raise InputError("Give either `threshold` or `flagged`.")
        if flagged is not None:
            tp, fp = measures.flagged_share(self._sweep, check_share("flagged", flagged))
            return self._confusion(tp, fp, None)
        rounded = in_score_dtype(threshold, self._pile.dtype)
        return self._confusion(*curves.flagged_at(self._sweep, rounded), rounded)

    def best_threshold(
        self,
        by: Measure = "youden",
        *,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fpr: float | None = None,
    ) -> Threshold:
        """The observed score that does best by a measure. Of equals, the one that flags fewest.

        If flagging nothing does better than any score, the threshold is infinite. The intervals of
        the matrix allow for the choice, by making it again in each replicate.

        Args:
            by: "youden" (TPR - FPR), "closest" (to the ROC's top left corner), "f1", "precision",
                "recall" or "cost".
            cost_fp: The cost of a false positive, for "cost".
            cost_fn: The cost of a false negative.
            min_precision: The lowest precision to accept.
            min_recall: The lowest recall to accept.
            max_fpr: The highest false positive rate to accept.

        Examples:
            >>> result = fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8])
            >>> result.best_threshold("cost", cost_fp=1, cost_fn=5).threshold
            0.4
            >>> result.best_threshold("recall", min_precision=0.9).threshold
            0.8
        """
        goal = Goal(by, cost_fp, cost_fn, min_precision, min_recall, max_fpr)
        if not (self._sweep.positives and self._sweep.negatives):
            raise InputError("A threshold cannot be chosen without both positives and negatives.")
        threshold, tp, fp = thresholds.best(self._sweep, goal)

        def choose_again(options: IntervalOptions) -> Array:
            from .threshold_replicates import chosen_again

            return chosen_again(self, goal, tp + fp, options)

        return Threshold(threshold, as_chosen(self._confusion(tp, fp, threshold), choose_again))

    def log_loss(self) -> float:
        """The mean of -ln(the probability given to what happened). 0 to infinity.

        Also called cross-entropy. Nothing is clipped, so a certain forecast that fails makes it
        infinite.
        """
        return self._calibrated("log_loss", calibration.log_loss)

    def brier(self) -> float:
        """The Brier score: the mean of (probability - outcome)², a positive being 1. 0 to 1."""
        return self._calibrated("brier", calibration.brier)

    def ece(self, bins: int = calibration.BINS) -> float:
        """The expected calibration error. 0 to 1.

        It is Σ n·|observed - predicted| / Σ n, over the `bins` of `reliability`.
        """
        return self._calibrated("ece", lambda ranking: calibration.ece(ranking, bins))

    def reliability(self, bins: int = calibration.BINS) -> Reliability:
        """The calibration curve: `predicted`, `observed` and `n`, for each bin that has samples.

        The `bins` are equally wide, and closed on the right. With weights, `n` is their sum.
        """
        return calibration.reliability(self._sweep, bins)

    def brier_parts(self) -> BrierParts:
        """The Brier score as `miscalibration` - `discrimination` + `uncertainty` (CORP).

        With B the Brier score after recalibration by isotonic regression, and p the share of
        positives, these are Brier - B, p(1 - p) - B and p(1 - p). None is below 0.
        """
        if math.isnan(self.brier()):
            return BrierParts(math.nan, math.nan, math.nan)
        return calibration.brier_parts(self._sweep)

    def _calibrated(self, name: str, figure: Callable[[OneRanking], Array]) -> float:
        with np.errstate(invalid="ignore"):
            value: float = figure(OneRanking(self._sweep)).item()
        return undefined(name, "no samples were counted") if math.isnan(value) else value

    def interval(
        self,
        metric: str = "auc",
        label: None = None,
        *,
        level: float = 0.95,
        weights_are_counts: bool = False,
        method: Method = None,
        replicates: int = REPLICATES,
        seed: int = 0,
    ) -> Estimate:
        """A figure, such as "average_precision", with its standard error and confidence interval.

        Without clusters, "auc" has DeLong's standard error, and all else is bootstrapped. A score
        has no figures by class, so there is no `label` to give.

        The arguments are those of `Confusion.interval`.

        Examples:
            >>> estimate = fm.roc([0, 1, 0, 1] * 25, [0.2, 0.4, 0.6, 0.8] * 25).interval("auc")
            >>> estimate.value, round(estimate.se, 2)
            (0.75, 0.05)
        """
        from .._results.intervals import interval_of

        options = IntervalOptions(level, weights_are_counts, replicates, seed, method)
        return interval_of(self, metric, label, options)

    def _confusion(self, tp: float, fp: float, threshold: float | None) -> Confusion:
        sweep, weighted = self._sweep, self._pile.weighted
        whole = not weighted and tp == int(tp) and fp == int(fp)
        number = int if whole else float
        p, n, tp, fp = map(number, (sweep.positives, sweep.negatives, tp, fp))
        matrix = np.maximum(np.array([[n - fp, fp], [p - tp, tp]]), 0)
        basis: Basis = "counts" if whole else "weights" if weighted else "rescaled"
        result = by_pixel(confusion_of(matrix, FLAGS, self._skipped, basis), self._by_pixel)
        if self._clusters is None and not self._group_columns:
            return result
        from .groups import flagged

        if self._group_columns:
            cutoff = curves.cutoff_at(sweep, tp + fp) if threshold is None else threshold
            result = with_groups(result, flagged(bare_groups_of(self), cutoff, FLAGS))
            result = with_square_size(result, self._square_size)
        if (parts := clusters_of(self)) is None:
            return result
        # A cut at a share would move from replicate to replicate. An interval notices the lack.
        unknown: Grouped[Confusion] = Grouped.of([], []).named(parts.names, typed=False)
        clusters = unknown if threshold is None else flagged(parts, threshold, FLAGS)
        return with_clusters(result, clusters)


class RocSketch(Ranked):
    """An approximate ROC that takes one pass. `fastmetrics.roc_sketch` makes one.

    All that it forgets is the order of the scores that share a bin.

    Examples:
        >>> result = fm.roc_sketch([0, 1, 0, 1], [0.2, 0.5, 0.5000001, 0.8])  # two share a bin
        >>> result.auc_bounds(), result.auc()
        ((0.75, 1.0), 0.875)
    """

    _is_binned = True

    @staticmethod
    def _kind() -> "Kind[RocSketch]":
        from .kind import SKETCH

        return SKETCH

    def auc(self) -> float:
        """The middle of `auc_bounds`: the AUC if the scores in each bin were tied. 0 to 1."""
        return math.nan if self._lacks("auc") else OneRanking(self._sweep).auc()

    def auc_bounds(self) -> tuple[float, float]:
        """The lowest and highest that the exact AUC can be."""
        if self._lacks("auc_bounds"):
            return math.nan, math.nan
        sweep = self._sweep
        p, n = sweep.positives, sweep.negatives

        def steps(stretch: SweepBlock) -> ScoreCounts:
            return stretch.block.data.load().steps()

        if self._pile.weighted:
            shares = ((s.positives / float(p), s.negatives / float(n)) for s in sweep.scan(steps))
            # Widened by what sums of weights may differ from one order of adding to another.
            reach = math.fsum(sum(dot(*pair)) for pair in shares) / 2 + 1e-12
            return max(self.auc() - reach, 0.0), min(self.auc() + reach, 1.0)
        dtype = np.int64 if p * n < 2**63 else object
        shared = sum(
            int(np.dot(s.positives.astype(dtype), s.negatives.astype(dtype)))
            for s in sweep.scan(steps)
        )
        low, high = ((sweep.pairs + sign * shared) / (2 * p * n) for sign in (-1, 1))
        return float(low), float(high)

    def curve(self, *, max_points: int | None = None) -> RocCurve:
        """Points of the exact ROC curve, at the edges of the bins. `max_points` thins it."""
        curve = self._path("The ROC curve", max_points).roc(self._sweep)
        return curve._replace(thresholds=self._thresholds(curve.thresholds))

    def _thresholds(self, ranked: Array) -> Array:
        bins = np.nan_to_num(ranked)
        if self._target.lower_is_positive:
            above = binning.lower_edges(bins + 1)
            edges = np.where(np.isinf(above), above, np.nextafter(above, -np.inf))
        else:
            edges = binning.lower_edges(bins)
        return np.where(np.isnan(ranked), np.nan, edges)

    def _ranked(self, scores: list[float]) -> list[float]:
        bins = np.empty(len(scores), np.int32)
        binning.bin_scores(np.array(scores, np.float64), bins)
        return list(bins.tolist())
