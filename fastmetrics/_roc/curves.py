"""The sweep over all samples in the order in which they are flagged, and the points along it."""

import bisect
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs.batch import MIN_TOTAL_WEIGHT, check_total_weight
from .._inputs.dtypes import float64_holds
from .._ordering import storage
from .._ordering.blocks import Block, Mass, Run, running_sum
from .._ordering.key_sort import sortable
from .._ordering.runs import SortedRuns
from .._threads import batched

R = TypeVar("R")


class Points(NamedTuple):
    """Each distinct score of a stretch, in flagging order."""

    thresholds: Array
    positives: Array
    negatives: Array
    tp: Array
    """The positives at this score and before it."""
    fp: Array


class SweepBlock(NamedTuple):
    """A stretch of a sweep: one block, and the positives and negatives flagged before it."""

    block: Block
    tp: Mass
    fp: Mass
    ascending: bool
    weighted: bool
    note: Any = None
    """What an earlier scan found that the next one needs here."""

    @property
    def end(self) -> tuple[Mass, Mass]:
        """TP and FP once the whole block is flagged."""
        return self.tp + self.block.positives, self.fp + self.block.negatives

    def points(self) -> Points:
        """Read the block."""
        scores, *masses = self.block.data.load().steps()
        direction = slice(None, None, 1 if self.ascending else -1)
        dtype = np.float64 if self.weighted else np.int64
        positives, negatives = (np.ascontiguousarray(mass[direction], dtype) for mass in masses)
        tp, fp = running_sum(positives, self.tp), running_sum(negatives, self.fp)
        for sums, end in zip((tp, fp), self.end, strict=True) if self.weighted else ():
            # Meet the next stretch exactly, whatever the rounding, so that curves never turn back.
            sums[sums >= min(sums[-1], float(end))] = float(end)
        return Points(scores[direction], positives, negatives, tp, fp)


class Sweep:
    """A pile of one run, read from the end that is flagged first."""

    def __init__(
        self, pile: SortedRuns, ascending: bool, threads: int, *, logits: bool = False
    ) -> None:
        self.logits = logits
        run: Run = pile.runs[0] if pile.runs else []
        self.run, self.pile, self.ascending, self.threads = run, pile, ascending, threads
        positives: Mass = 0
        negatives: Mass = 0
        pairs: Mass = 0
        for block in run:
            pairs += block.pairs + 2 * block.positives * negatives
            positives += block.positives
            negatives += block.negatives
        check_total_weight(positives + negatives)
        self.positives, self.negatives = positives, negatives
        self.pairs = 2 * positives * negatives - pairs if ascending else pairs
        """Twice the pairs in which the positive is flagged first; a tie is half of one."""

    @property
    def stretches(self) -> list[SweepBlock]:
        """The blocks in flagging order."""
        if any(0 < total < MIN_TOTAL_WEIGHT for total in (self.positives, self.negatives)):
            raise InputError(
                f"A class's weights add up to less than {MIN_TOTAL_WEIGHT:g}, which is the limit. "
                "Multiply all weights by one number, which changes no metric."
            )
        stretches = []
        end: tuple[Mass, Mass] = (0, 0)
        for block in self.run if self.ascending else reversed(self.run):
            stretches.append(SweepBlock(block, *end, self.ascending, self.pile.weighted))
            end = stretches[-1].end
        return stretches

    def scan(
        self, read: Callable[[SweepBlock], R], stretches: Iterable[SweepBlock] | None = None
    ) -> Iterator[R]:
        """What `read` finds in each stretch, in order.

        `read` may be sent to a cluster's workers, so it must not refer to this sweep.
        """
        stretches = self.stretches if stretches is None else stretches
        tasks = batched(stretches, lambda stretch: stretch.block.data.size, storage.BLOCK)
        read_all = functools.partial(_read_all, read)
        for results in self.pile.storage.map(read_all, tasks, self.threads):
            yield from results

    def total(
        self,
        read: Callable[[SweepBlock], Iterable[float]],
        stretches: Iterable[SweepBlock] | None = None,
    ) -> float:
        """The correctly rounded sum of all the parts that `read` finds."""
        return math.fsum([part for parts in self.scan(read, stretches) for part in parts])

    def gap(self) -> Callable[[Any, Any], Any]:
        """TPR - FPR times a constant, from TP and FP. Exact for counts, so ties stay ties."""
        p, n = float(self.positives), float(self.negatives)
        # Scaling by powers of two rounds nothing, and keeps extreme weights in range.
        exponent = -math.frexp(p)[1] - math.frexp(n)[1]
        return functools.partial(_gap, math.ldexp(n, exponent), math.ldexp(p, exponent))

    def __reduce__(self) -> NoReturn:
        raise TypeError("A ranking is not pickled, as that would fetch all its scores.")


def _gap(tp_factor: float, fp_factor: float, tp: Any, fp: Any) -> Any:
    return tp * tp_factor - fp * fp_factor


def _read_all(read: Callable[[SweepBlock], R], stretches: list[SweepBlock]) -> list[R]:
    return list(map(read, stretches))


class RocCurve(NamedTuple):
    """False and true positive rates, with each point's threshold and the share that it flags.

    The first point flags nothing, and its threshold is NaN.

    Examples:
        >>> curve = fm.roc([0, 1, 1], [0.4, 0.2, 0.8]).curve()
        >>> curve.thresholds.tolist(), curve.fpr.tolist(), curve.tpr.tolist()
        ([nan, 0.8, 0.4, 0.2], [0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.5, 1.0])
    """

    fpr: Array
    tpr: Array
    thresholds: Array
    flagged: Array


class PrCurve(NamedTuple):
    """Precision and recall, with each point's threshold.

    The first point flags nothing, and its threshold is NaN.

    Examples:
        >>> curve = fm.roc([0, 1], [0.2, 0.8]).pr_curve()
        >>> curve.thresholds.tolist(), curve.recall.tolist(), curve.precision.tolist()
        ([nan, 0.8, 0.2], [0.0, 1.0, 1.0], [1.0, 1.0, 0.5])
    """

    precision: Array
    recall: Array
    thresholds: Array


class CapCurve(NamedTuple):
    """The share of all samples that is flagged, and the share of all positives that these hold.

    The first point flags nothing, and its threshold is NaN.

    Examples:
        >>> curve = fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]).cap_curve()
        >>> curve.flagged.tolist(), curve.captured.tolist()
        ([0.0, 0.25, 0.5, 0.75, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """

    flagged: Array
    captured: Array
    thresholds: Array


class Gain(NamedTuple):
    """One row of the decile table, whose `bin` counts from 1 at the end that is flagged first.

    `rate` is its `positives` over its `size`, and `lift` is that over the rate of all samples.
    `captured` (the share of all positives) and `cumulative_lift` include the bins before it.

    Examples:
        >>> top_half = fm.roc([0, 0, 0, 1], [0.2, 0.4, 0.6, 0.8]).gains(bins=2)[0]
        >>> top_half.rate, top_half.lift, top_half.captured
        (0.5, 2.0, 1.0)
    """

    bin: int
    size: float
    positives: float
    rate: float
    captured: float
    lift: float
    cumulative_lift: float


class Path(NamedTuple):
    """Thresholds, with the positives and negatives that each flags."""

    thresholds: Array
    tp: Array
    fp: Array

    def roc(self, sweep: Sweep) -> RocCurve:
        """These points as rates."""
        p, n = sweep.positives, sweep.negatives
        flagged = np.minimum(_share(self.tp + self.fp, float(p) + float(n)), 1)
        return RocCurve(_share(self.fp, n), _share(self.tp, p), self.thresholds, flagged)

    def pr(self, sweep: Sweep) -> PrCurve:
        """These points as precision and recall. Flagging nothing has precision 1, by custom."""
        flagged = self.tp + self.fp
        precision = np.divide(self.tp, flagged, out=np.ones(flagged.size), where=flagged > 0)
        return PrCurve(precision, _share(self.tp, sweep.positives), self.thresholds)


def _share(masses: Array, total: Mass | float) -> Array:
    return masses / (float(total) or math.nan)


def path_parts(sweep: Sweep) -> Iterator[Path]:
    """Every point, from the origin on, a stretch at a time."""
    yield _origin(sweep)
    yield from sweep.scan(_whole)


def path(sweep: Sweep, max_points: int | None) -> Path:
    """Every point, or at most so many, evenly spaced along the ROC curve with both its ends."""
    parts = None if max_points is None else _thinned(sweep, max_points)
    thresholds, tp, fp = zip(*(parts or path_parts(sweep)), strict=True)
    return Path(np.concatenate(thresholds), np.concatenate(tp), np.concatenate(fp))


def _origin(sweep: Sweep) -> Path:
    dtype = sortable(sweep.pile.dtype)
    if dtype.kind != "f":
        run = sweep.run
        fits = not run or float64_holds(run[0].data.low, run[-1].data.high)
        dtype = np.dtype(np.float64 if fits else object)
    return Path(np.array([np.nan], dtype), *np.zeros((2, 1), np.int64))


def _whole(stretch: SweepBlock) -> Path:
    points = stretch.points()
    return Path(points.thresholds, points.tp, points.fp)


def _thinned(sweep: Sweep, max_points: int) -> list[Path] | None:
    """The first point at or past each mark along TPR + FPR. None if all points fit."""
    if sum(block.data.size for block in sweep.run) < max_points:
        return None
    p, n = float(sweep.positives), float(sweep.negatives)
    length = bool(p) + bool(n)

    def marks_passed(tp: Any, fp: Any) -> Any:
        return np.floor((tp / (p or 1) + fp / (n or 1)) * ((max_points - 1) / length))

    last = sweep.stretches[-1].end

    def select(stretch: SweepBlock) -> tuple[int, Path]:
        whole = _whole(stretch)
        passed = np.minimum(marks_passed(whole.tp, whole.fp), max_points - 2)
        before = min(marks_passed(float(stretch.tp), float(stretch.fp)), max_points - 2)
        chosen = np.diff(passed, prepend=before) > 0
        chosen[-1] |= stretch.end == last  # the end takes the last mark
        return chosen.size, Path(*(array[chosen] for array in whole))

    sizes, parts = zip(*sweep.scan(select), strict=True)
    return None if sum(sizes) < max_points else [_origin(sweep), *parts]


def flagged_at(sweep: Sweep, threshold: float) -> tuple[float, float]:
    """TP and FP at a threshold that is a Python number."""

    ascending = sweep.ascending

    def flags(score: float) -> bool:
        return bool(score <= threshold if ascending else score >= threshold)

    def last_flagged(stretch: SweepBlock) -> tuple[float, float]:
        points = stretch.points()
        unflagged = bisect.bisect(
            range(points.tp.size), False, key=lambda i: not flags(points.thresholds.item(i))
        )
        return points.tp.item(unflagged - 1), points.fp.item(unflagged - 1)

    reached = [s for s in sweep.stretches if flags(s.block.data.low) or flags(s.block.data.high)]
    return next(sweep.scan(last_flagged, reached[-1:]), (0, 0))


class Cutoff(NamedTuple):
    """Flags the scores before a threshold, and a share of the samples that are at it."""

    threshold: float
    tied_share: float = 1.0


def cutoff_at(sweep: Sweep, mass: float) -> Cutoff:
    """The cutoff that flags so much."""

    def locate(stretch: SweepBlock) -> Cutoff:
        points = stretch.points()
        totals = np.append(float(stretch.tp) + float(stretch.fp), points.tp + points.fp)
        at = min(int(totals[1:].searchsorted(mass)), points.tp.size - 1)
        before, after = totals[at : at + 2].tolist()
        share = (mass - before) / (after - before) if mass < after else 1.0
        return Cutoff(points.thresholds.item(at), share)

    reached = [s for s in sweep.stretches if float(s.tp) + float(s.fp) < mass]
    return next(sweep.scan(locate, reached[-1:]), Cutoff(math.nan))


def captured_at(sweep: Sweep, masses: Array) -> Array:
    """TP when so much is flagged, for each of some ascending masses. A tie is cut pro rata."""

    def inside(stretch: SweepBlock) -> Array:
        start, end = float(stretch.tp) + float(stretch.fp), sum(map(float, stretch.end))
        first, stop = masses.searchsorted([start, end], "right")
        return masses[int(first) : int(stop)]

    def interpolate(stretch: SweepBlock) -> Array:
        points = stretch.points()
        tp, fp = np.append(float(stretch.tp), points.tp), np.append(float(stretch.fp), points.fp)
        return np.asarray(np.interp(inside(stretch), tp + fp, tp))

    parts = sweep.scan(interpolate, [s for s in sweep.stretches if inside(s).size])
    tp = np.concatenate([np.zeros(np.count_nonzero(masses == 0)), *parts])
    # The last samples may weigh too little to move a rounded total, but they are flagged too.
    p = float(sweep.positives)
    return np.where(masses < p + float(sweep.negatives), tp, p)


def gains(sweep: Sweep, bins: int) -> list[Gain]:
    """The samples in equal shares, with what each captures."""
    p, total = float(sweep.positives), float(sweep.positives) + float(sweep.negatives)
    number = np.arange(1, bins + 1)
    tp = captured_at(sweep, np.append(number[:-1] * total / bins, total))
    positives = np.diff(tp, prepend=0)
    rate, captured = _share(positives, total / bins), _share(tp, p)
    columns = positives, rate, captured, _share(positives * bins, p), captured * bins / number
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Gain(i, total / bins, *row) for i, row in enumerate(rows, 1)]
