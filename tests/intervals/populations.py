"""Populations whose figures are known, and samples of them, for the study of coverage.

A matrix's figures and an area are known exactly. Those of scores and of means over groups come from
an independent sample that is thousands of times as large, unless they are 0 by construction.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

import fastmetrics as fm

WHOLE = 2_000_000
"""The rows that stand for a population of scores."""
PAIRED_REPLICATES = 200


class Sample(NamedTuple):
    """One draw from a population."""

    truths: dict[str, float]
    interval: Callable
    """From a figure's name and the keywords of `interval` to its estimate."""
    figures: Callable | None = None
    """A result's `figures`, where one set of replicates can serve all of them."""

    def ends(self, names: Sequence[str]) -> dict[str, tuple[float, float]]:
        """The low and the high end of each figure's default interval."""
        if self.figures is None:
            return {name: self.interval(name)[2:] for name in names}
        ends = self.figures(*(f"{name}.{end}" for name in names for end in ("low", "high")))
        return {name: (ends[f"{name}.low"], ends[f"{name}.high"]) for name in names}


def differences(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return {name: first[name] - second[name] for name in first}


def paired_sample(truths, true, first, second, clusters) -> Sample:
    def interval(name, **options):
        options = {"replicates": PAIRED_REPLICATES, "clusters": clusters, "threads": 1} | options
        return fm.compare(true, first, second, name, **options).difference

    return Sample(truths, interval)


@dataclass(frozen=True)
class Rows:
    """How many rows a sample has, and how they come together."""

    size: int
    clusters: int = 0
    unevenness: float = 0
    """The standard deviation of the logarithm of a cluster's size."""

    def owners(self, random) -> np.ndarray:
        """The cluster of each row. Without clusters, each row is alone."""
        if not self.clusters:
            return np.arange(self.size)
        shares = random.lognormal(0, self.unevenness, self.clusters)
        sizes = 1 + random.multinomial(self.size - self.clusters, shares / shares.sum())
        return np.arange(self.clusters).repeat(sizes)

    def keys(self, owners: np.ndarray) -> np.ndarray | None:
        return owners if self.clusters else None


@dataclass(frozen=True)
class Classes(Rows):
    """Predicted classes. Each cluster has its own error rate."""

    shares: tuple[float, ...] = (0.4, 0.3, 0.2, 0.1)
    error_rate: float = 0.2
    lean: float = 0.6
    """The part of the errors that go to the next class. The others fall evenly."""

    def confusions(self) -> np.ndarray:
        """The chance of each predicted class, for an error in each true class."""
        same = np.eye(len(self.shares))
        return self.lean * np.roll(same, 1, 1) + (1 - self.lean) * (1 - same) / (len(same) - 1)

    def truths(self, error_rate: float, names: list[str]) -> dict[str, float]:
        rows = (1 - error_rate) * np.eye(len(self.shares)) + error_rate * self.confusions()
        cells = self.size * np.array(self.shares)[:, None] * rows
        return fm.Confusion.from_matrix(cells, rows="true").figures(*names)

    def predicted(self, random, true, owners, error_rate: float) -> np.ndarray:
        rates = np.zeros(self.size)
        if error_rate:
            rates = random.beta(10 * error_rate, 10 * (1 - error_rate), self.size)[owners]
        bounds = self.confusions().cumsum(axis=1)[true, :-1]
        wrong = (bounds < random.random((self.size, 1))).sum(axis=1)
        return np.where(random.random(self.size) < rates, wrong, true)

    def samples(self, random) -> Iterator[Sample]:
        last = len(self.shares) - 1
        names = (
            f"accuracy recall/{last} precision/{last} specificity/{last} f1/{last} fn/{last} "
            "kappa kappa_quadratic mcc micro.iou expected_accuracy balanced_accuracy macro.f1 "
            "macro.iou macro.precision weighted.f1 quantity allocation exchange shift"
        )
        truths = self.truths(self.error_rate, names.split())
        if last == 1:
            del truths["shift"]  # two classes have none
        while True:
            owners, true = self.owners(random), random.choice(last + 1, self.size, p=self.shares)
            pred = self.predicted(random, true, owners, self.error_rate)
            cm = fm.confusion(
                true, pred, labels=range(last + 1), clusters=self.keys(owners), threads=1
            )
            yield Sample(truths, cm.interval, cm.figures)


@dataclass(frozen=True)
class PairedClasses(Classes):
    """Two models. The second copies some of the first's predictions, and errs more in the rest."""

    copied: float = 0.5

    def samples(self, random) -> Iterator[Sample]:
        names, worse = ["accuracy", "kappa", "macro.f1", "recall/1"], 1.5 * self.error_rate
        overall = self.copied * self.error_rate + (1 - self.copied) * worse
        truths = differences(self.truths(self.error_rate, names), self.truths(overall, names))
        while True:
            owners = self.owners(random)
            true = random.choice(len(self.shares), self.size, p=self.shares)
            first, other = (
                self.predicted(random, true, owners, e) for e in (self.error_rate, worse)
            )
            second = np.where(random.random(self.size) < self.copied, first, other)
            yield paired_sample(truths, true, first, second, self.keys(owners))


@dataclass(frozen=True)
class Scores(Rows):
    """Probabilities from two normal classes. Each cluster is easier or harder than the others."""

    positives: int = 0
    """How many a sample has on average."""
    auc: float = 0.8
    """Of the independent rows. Clusters lower it."""
    spread: float = 1
    """The positives' standard deviation over the negatives'."""
    confidence: float = 1
    """The factor of the logits. At 1, independent rows of equal spreads are calibrated."""

    NAMES = "auc average_precision captured_at_50 ks brier log_loss ece"

    def draw(self, random, owners: np.ndarray, noise: float = 0) -> tuple[np.ndarray, ...]:
        """The truth, a model's probabilities, and those of a second with more noise."""
        prevalence, size = self.positives / self.size, owners.size
        distance = special.ndtri(self.auc) * np.hypot(1, self.spread)
        true = random.random(size) < prevalence
        ease = distance + random.normal(0, 0.7 if self.clusters else 0, size)[owners]
        signal = random.normal(size=size) * np.where(true, self.spread, 1) + ease * (true - 0.5)
        signals = np.array([signal, signal + random.normal(0, noise, size)])
        logits = self.confidence * ((distance or 1) * signals + special.logit(prevalence))
        return true, *special.expit(logits.clip(-30, 30))

    def whole(self, random, noise: float = 0) -> list[fm.Roc]:
        true, *models = self.draw(random, np.arange(WHOLE), noise)
        return [fm.roc(true, scores, threads=1) for scores in models[: 1 + bool(noise)]]

    def truths(self, whole: fm.Roc) -> dict[str, float]:
        zeros = ["ks", "discrimination"] if self.auc == 0.5 else []
        if self.spread == self.confidence == 1 and self.auc > 0.5 and not self.clusters:
            zeros = ["ece", "miscalibration"]
        values = whole.figures(*self.NAMES.split())
        return {name: 0 if name in zeros else value for name, value in values.items()}

    def results(self, random) -> Iterator[fm.Roc]:
        while True:
            owners = self.owners(random)
            true, scores, _ = self.draw(random, owners)
            if true.any():
                yield fm.roc(true, scores, clusters=self.keys(owners), threads=1)

    def samples(self, random) -> Iterator[Sample]:
        truths = self.truths(*self.whole(random))
        return (Sample(truths, roc.interval, roc.figures) for roc in self.results(random))


class BrierParts(Scores):
    """The parts of the Brier score, which take an isotonic regression in each replicate."""

    NAMES = "miscalibration discrimination uncertainty"

    def samples(self, random) -> Iterator[Sample]:
        truths = self.truths(*self.whole(random))
        for roc in self.results(random):
            yield Sample(truths, functools.partial(roc.interval, replicates=50))


class OperatingPoints(Scores):
    """Figures at a limit, whose threshold each sample chooses for itself."""

    NAMES = (
        "recall_at_fpr(0.01) recall_at_fpr(0.1) fpr_at_recall(0.9) recall_at_precision(0.8) "
        "precision_at_recall(0.5) auc(max_fpr=0.1)"
    )


@dataclass(frozen=True)
class PairedScores(Scores):
    """Two models, of which the second has more noise."""

    noise: float = 0.7

    NAMES = "auc average_precision ks brier ece"

    def samples(self, random) -> Iterator[Sample]:
        first, second = self.whole(random, self.noise)
        truths = differences(self.truths(first), second.figures(*self.NAMES.split()))
        while True:
            owners = self.owners(random)
            true, *models = self.draw(random, owners, self.noise)
            if true.any():
                yield paired_sample(truths, true, *models, self.keys(owners))


@dataclass(frozen=True)
class BestThresholds(Scores):
    """The matrix at a sample's best threshold. The truth is how that threshold does on new rows."""

    max_fpr: float | None = None
    """If given, the best recall within it is sought, and otherwise Youden's index."""

    NAMES = "accuracy kappa recall/True precision/True f1/True"

    def samples(self, random) -> Iterator[Sample]:
        true, scores, _ = self.draw(random, np.arange(WHOLE))
        sides = np.sort(scores[~true]), np.sort(scores[true])
        goal = {"by": "recall", "max_fpr": self.max_fpr} if self.max_fpr else {}
        for roc in self.results(random):
            best = roc.best_threshold(**goal)
            passed = [side.searchsorted(best.threshold) for side in sides]
            cells = [[count, side.size - count] for count, side in zip(passed, sides, strict=True)]
            whole = fm.Confusion.from_matrix(cells, rows="true", labels=[False, True])
            truths = whole.figures(*self.NAMES.split())
            yield Sample(truths, best.confusion.interval, best.confusion.figures)


@dataclass(frozen=True)
class ClassScores(Rows):
    """A probability for each class, from logits that favour the true one by `distance`."""

    shares: tuple[float, ...] = (0.4, 0.3, 0.2, 0.1)
    distance: float = 1.5

    def result(self, random, owners: np.ndarray, keys: np.ndarray | None) -> fm.MulticlassRoc:
        classes = np.arange(len(self.shares))
        true = random.choice(classes, owners.size, p=self.shares)
        ease = self.distance + random.normal(0, 0.7, owners.size)[owners]
        logits = random.normal(size=(true.size, classes.size))
        logits += ease[:, None] * (true[:, None] == classes)
        scores = special.softmax(2 * logits, axis=1)
        return fm.multiclass_roc(true, scores, labels=classes, clusters=keys, threads=1)

    def samples(self, random) -> Iterator[Sample]:
        names = "macro.auc hand_till macro.average_precision top_2_accuracy brier log_loss ece"
        truths = self.result(random, np.arange(WHOLE // 4), None).figures(*names.split())
        while True:
            owners = self.owners(random)
            result = self.result(random, owners, self.keys(owners))
            yield Sample(truths, result.interval, result.figures)


@dataclass(frozen=True)
class Groups:
    """Masks of uneven size and difficulty, of which a model misses some altogether."""

    size: int
    error_rate: float = 0.2
    failing: float = 0
    failing_alone: float = 0
    """The share of further masks that only the second model misses."""

    NAMES = "mean.f1/1 weighted_mean.accuracy"

    def results(self, random, groups: int) -> list[fm.Confusion]:
        """Of two models. The second errs a little more, and misses the same masks."""
        owners = np.arange(groups).repeat(random.integers(20, 80, groups))
        true = random.random(owners.size) < 0.4
        luck = random.random(groups)[owners]
        are_found = luck >= self.failing, luck >= self.failing + self.failing_alone
        rates = random.beta(20 * self.error_rate, 20 * (1 - self.error_rate), groups)[owners]
        masks = (true ^ (random.random(true.size) < more * rates) for more in (1, 1.2))
        return [
            fm.confusion(true * 1, (mask & is_found) * 1, by=owners, threads=1)
            for mask, is_found in zip(masks, are_found, strict=True)
        ]

    def truths(self, random) -> list[dict[str, float]]:
        return [whole.figures(*self.NAMES.split()) for whole in self.results(random, 50_000)]

    def samples(self, random) -> Iterator[Sample]:
        truths, _ = self.truths(random)
        while True:
            result, _ = self.results(random, self.size)
            yield Sample(truths, result.interval)


class PairedGroups(Groups):
    """The difference between two models' means."""

    def samples(self, random) -> Iterator[Sample]:
        truths = differences(*self.truths(random))
        while True:
            yield Sample(truths, functools.partial(self.compare, *self.results(random, self.size)))

    @staticmethod
    def compare(first, second, name, **options):
        return first.compare(second, name, **options).difference


@dataclass(frozen=True)
class Gaps:
    """Fixed groups of uneven size, whose error rates rise evenly from the first to the last."""

    size: int
    groups: int
    error_rates: tuple[float, float]

    def samples(self, random) -> Iterator[Sample]:
        least, most = self.error_rates
        truths = {"gap.error_rate": most - least, "ratio.error_rate": least / most}
        owners = random.choice(self.groups, self.size, p=random.dirichlet([5] * self.groups))
        rates = np.linspace(least, most, self.groups)[owners]
        while True:
            true = random.random(self.size) < 0.5
            result = fm.confusion(true, true ^ (random.random(self.size) < rates), by=owners)
            yield Sample(truths, result.interval)


@dataclass(frozen=True)
class Map:
    """A map whose classes are the strata of a sample of points."""

    size: int
    pixels: tuple[tuple[float, ...], ...]
    """A row for each mapped class, and a column for each true one."""
    allocation: tuple[int, ...]
    """The points are shared among the strata in these proportions."""

    def samples(self, random) -> Iterator[Sample]:
        pixels = np.array(self.pixels)
        strata, areas, hits = pixels.sum(axis=1), pixels.sum(axis=0), pixels.diagonal()
        by_class = {
            "area": areas,
            "users_accuracy": hits / strata,
            "producers_accuracy": hits / areas,
        }
        truths = {"accuracy": hits.sum() / strata.sum()}
        for name, values in by_class.items():
            truths |= {f"{name}/{label}": value for label, value in enumerate(values)}
        points = self.size * np.array(self.allocation) // sum(self.allocation)
        while True:
            counts = random.multinomial(points, pixels / strata[:, None]).ravel()
            mapped, true = (side.ravel().repeat(counts) for side in np.indices(pixels.shape))
            result = fm.stratified(true, mapped, dict(enumerate(strata)))
            yield Sample(truths, functools.partial(self.estimate, result))

    @staticmethod
    def estimate(result, name, **options):
        figure, *labels = name.split("/")
        return getattr(result, figure)(*map(int, labels), **options)
