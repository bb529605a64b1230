"""What the intervals of a matrix rest on: formulas, counts of trials and the bootstrap's draws."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.segments import FIRST_LABEL

from .._errors import InputError
from .._estimate import refuse_weights
from .._inputs.coding import Tally
from .._inputs.labels import Label
from .._results.bootstrap import Resampled, Units, salts_of, tiles
from .._results.intervals import numbered_clusters
from .._results.methods import (
    Spread,
    Terms,
    Trials,
    effective_clusters,
    mean_trials,
    noise_in,
    numbered,
    weighed_samples,
)
from .._results.metric import Figure, IntervalOptions
from .._results.result import clusters_of
from .._threads import in_order
from . import formulas
from .base import M, Tabulated, Totalled
from .cells import Legend
from .formulas import PROPORTIONS, SYNONYMS, Counts, KappaWeights, Proportion
from .groups import GroupedCells, ManyMatrices


def check_counts(cm: Totalled, options: IntervalOptions) -> None:
    """Refuse cells that do not say how many samples they hold."""
    if cm._basis == "rescaled":
        raise InputError("Intervals need counts, and this matrix holds shares or rescaled ones.")
    if cm._basis == "weights":
        refuse_weights(options.weights_are_counts, not (cm._masses % 1).any())


def of_kappa(weights: KappaWeights, cm: Any, labels: object, options: IntervalOptions) -> Spread:
    """A `Confusion`'s kappa with its standard error."""
    check_counts(cm, options)
    cm = cm._with_pooled_classes() if weights else cm  # a group may lack some grades
    kappas, trials = np.array([cm.kappa(weights)]), _agreement_trials(_float_counts(cm), np.sum)
    if np.isnan(kappas).any():
        return Spread(kappas, np.array([np.nan]), trials)
    _, rows, columns, masses = cm._cells
    n, size = float(masses.sum(dtype=np.float64)), len(cm.labels)
    p = masses / n
    row, col = np.bincount(rows, p, size), np.bincount(columns, p, size)
    distance = np.abs(np.arange(1 - size, size)) / (size - 1)
    agreement = {None: distance == 0, "linear": 1 - distance, "quadratic": 1 - distance**2}[weights]
    row_mean, col_mean = col, row
    if weights:  # which takes time for the classes squared
        row_mean, col_mean = (np.convolve(agreement, side, "valid") for side in (col, row))
    margins = row_mean[rows] + col_mean[columns]
    terms = agreement[rows - columns + size - 1] - margins * (1 - kappas)
    se = _kappa_errors(terms, lambda x: np.array([p @ x]), 0, n, row @ row_mean)
    return Spread(kappas, se, trials)


def of_kappas(matrices: ManyMatrices, label: Label | None) -> Spread | None:
    """Each group's unweighted kappa, as `of_kappa` gives it."""
    if matrices.tally.weights is not None:
        return None
    kappas, pe = formulas.kappa(matrices), formulas.expected_accuracy(matrices)
    layout = matrices.layout
    cells, counts, _ = matrices.tally.take(layout.pred(matrices.tally.cells) >= FIRST_LABEL)
    groups, true, pred = layout.groups(cells), layout.true(cells), layout.pred(cells)
    owners = np.arange(kappas.size).repeat(np.diff(matrices.class_ends, prepend=0))
    keys = owners << 32 | matrices.positions + FIRST_LABEL
    order = keys.argsort()
    of_true, of_pred = (order[keys[order].searchsorted(groups << 32 | x)] for x in (true, pred))
    predicted, n = matrices.counts.tp + matrices.counts.fp, matrices.total
    margins = (predicted[of_true] + matrices.true[of_pred]) / n[groups]
    terms, p = (true == pred) - margins * (1 - kappas[groups]), counts / n[groups]
    se = _kappa_errors(terms, lambda x: np.bincount(groups, p * x, kappas.size), groups, n, pe)
    return Spread(kappas, se, _agreement_trials(matrices.counts, matrices.sum))


def _kappa_errors(
    terms: Array, mean_of: Callable[[Array], Array], owners: Array | int, n: Any, pe: Any
) -> Array:
    """The standard error of Fleiss, Cohen and Everitt (1969), from a term for each cell.

    `mean_of` averages over the samples of each matrix, and `owners` are the cells' matrices.
    """
    spread = mean_of((terms - mean_of(terms)[owners]) ** 2)
    return np.asarray(np.sqrt(spread / (n * (1 - pe) ** 2)))


def of_share(
    name: str, cm: Totalled, labels: list[Label | None], options: IntervalOptions
) -> Spread:
    """The binomial standard error of the accuracy, the error rate, or a proportion of classes."""
    check_counts(cm, options)
    if labels == [None]:
        getattr(cm, name)()  # warns if undefined
        cells = cm._counts.tp if name == "accuracy" else cm._counts.fn
        pairs = [(cells.sum(), cm._total)]
    else:
        pairs = [PROPORTIONS[SYNONYMS.get(name, name)](cm._counts_of(label)) for label in labels]
    if cm._legend.hides(name):
        pairs = [(0, 0)] * len(pairs)
    # Python's integers hold the products exactly.
    return binomial(*np.array([(int(hits), int(trials)) for hits, trials in pairs], object).T)


def of_shares(name: str, matrices: ManyMatrices, label: Label | None) -> Spread | None:
    """Each group's proportion, as `of_share` gives it."""
    if matrices.tally.weights is not None:
        return None
    if label is None:
        hits = matrices.counts.tp if name == "accuracy" else matrices.counts.fn
        return binomial(matrices.sum(hits), matrices.total)
    proportion = PROPORTIONS[SYNONYMS.get(name, name)]
    hits = matrices.of_class(label, lambda counts: proportion(counts)[0])
    return binomial(hits, matrices.of_class(label, lambda counts: proportion(counts)[1]))


def binomial(hits: Array, trials: Array) -> Spread:
    """Some shares of independent samples, with their standard errors."""
    size = np.where(trials > 0, trials, np.nan)
    variance = (hits * (size - hits) / size**3).astype(np.float64)
    return Spread((hits / size).astype(np.float64), np.sqrt(variance), Trials(size.astype(float)))


def _float_counts(cm: Totalled) -> Counts:
    """Each class against the rest, as arrays of floats."""
    return Counts(*(counts.astype(np.float64) for counts in cm._counts))


def _agreement_trials(c: Counts, total_of: Callable[[Array], Any]) -> Trials:
    """What (kappa + 1) / 2 rests on. `total_of` adds over the classes of each matrix.

    That share is 1 less the errors over twice the errors that chance would make. Its standard
    error needs errors, and hits in more than one class.
    """
    true, hits = c.tp + c.fn, total_of(c.tp)
    with np.errstate(invalid="ignore"):
        by_chance = total_of(true * (c.tn + c.fn)) / total_of(true)
    varied_hits = hits - total_of(c.tp**2) / np.maximum(hits, 1)
    return Trials(2 * by_chance, events=np.minimum(total_of(c.fn), varied_hits).clip(0))


class ClassSupport(ABC):
    """The counts of some classes, and the clusters that `units` draws them in."""

    def __init__(self, cm: Totalled, units: Units, options: IntervalOptions) -> None:
        self._cm, self._total = cm, float(cm._total)
        self._is_weighed = cm._basis != "counts" and not options.weights_are_counts
        self._size = cm.n if self._is_weighed else self._total
        self._scale = self._size / (self._total or 1)
        self._counts = Counts(*(self._scale * counts for counts in _float_counts(cm)))
        self.clusters: float | None = None
        if units.are_clusters:
            owners = units.numbers.astype(np.int64)
            self._cluster_sizes = np.bincount(owners, units.masses * self._scale)
            self.clusters = float(effective_clusters(self._size, (self._cluster_sizes**2).sum()))

    def of_all(self) -> Trials:
        """For a share of all samples."""
        return Trials(self._size, self.clusters)

    def of_tallies(self) -> Trials:
        """For a count, which is a share of the total."""
        return self.of_all()._replace(unit=self._total)

    def of_classes(self, formula: Proportion, labels: list[Label]) -> Trials:
        """For a proportion of each class in `labels`."""
        samples, clusters = self._denominators(formula)
        at = self._cm._legend.positions(labels)
        return Trials(samples[at], None if clusters is None else clusters[at])

    def of_average(self, average: str, formula: Proportion, overlap: int) -> Trials:
        """For an average over classes. One error lowers `overlap` of its terms."""
        hits, totals = formula(self._counts)
        weights = formulas.class_weights(self._cm._exact, average, totals).astype(np.float64)
        if average == "micro":
            return Trials(totals @ weights / overlap, self.clusters)
        samples, clusters = self._denominators(formula)
        shares = hits / np.where(totals > 0, totals, 1)
        return mean_trials(Terms(shares, weights, samples / overlap, clusters), self.clusters)

    def _denominators(self, formula: Proportion) -> tuple[Array, Array | None]:
        """The samples in each class's denominator, and the clusters that hold them."""
        samples = formula(self._counts)[1]
        if self.clusters is None:
            return samples, None
        clusters = effective_clusters(samples, self._squares(formula))
        if self._is_weighed:
            samples = weighed_samples(samples / self._size, clusters, self._cm.n, self.clusters)
        return samples, clusters

    @abstractmethod
    def _squares(self, formula: Proportion) -> Array:
        """For each class, the sum of the squares of each cluster's part of its denominator."""


class MatrixSupport(ClassSupport):
    """A matrix's counts, and how its clusters share them.

    `sides` are the rows and columns, in `legend`, of the entries that `units` draws.
    """

    _cm: Tabulated

    def __init__(
        self,
        cm: Tabulated,
        legend: Legend,
        sides: tuple[Array, Array],
        units: Units,
        options: IntervalOptions,
    ) -> None:
        super().__init__(cm, units, options)
        if not units.are_clusters:
            return
        owners, masses = units.numbers.astype(np.int64), units.masses * self._scale
        # A row for each class that each cluster holds.
        self._width, self._places = len(legend.labels), legend.places(cm.labels)
        keys = np.concatenate([owners * self._width + side for side in sides])
        keys, rows = numbered(keys)
        true, pred = rows.reshape(2, -1)
        wrong = masses * (true != pred)
        tp = np.bincount(true, masses - wrong, keys.size)
        fp, fn = np.bincount(pred, wrong, keys.size), np.bincount(true, wrong, keys.size)
        self._classes, sizes = keys % self._width, self._cluster_sizes[keys // self._width]
        self._by_cluster, self._row_sizes = Counts(tp, fp, fn, sizes - tp - fp - fn), sizes

    def of_chance(self, agreement: Array) -> Trials:
        """For chance agreement, a share of the pairs of samples. Even classes hardly move it."""
        partners = np.maximum(self._size * np.minimum(agreement, 1 - agreement), 1)
        return Trials(self._size * partners, self.clusters)

    def of_agreement(self) -> Trials:
        """For kappa and the MCC, which rest on the classes other than the largest."""
        trials = _agreement_trials(self._counts, np.sum)
        samples, clusters = self._denominators(PROPORTIONS["iou"])
        if clusters is None or self.clusters is None:
            return trials
        others = clusters[samples > 0].sum() - clusters[samples.argmax()]
        count = min(max(others, 2), self.clusters)
        fewest = count if self._is_weighed else 0
        return trials._replace(samples=max(trials.samples, fewest), clusters=count)

    def of_disagreement(self, part: str) -> Trials:
        """For a part of the errors. Noise moves errors into quantity, and out of exchange."""
        cm, size = self._cm, self._size
        parts = formulas.disagreement(cm._exact)
        if part in ("quantity", "allocation"):
            gaps, variances = parts.quantity, (self._counts.fp + self._counts.fn) / (2 * size) ** 2
        else:
            _, rows, columns, masses = cm._cells
            pairs = np.minimum(rows, columns).astype(np.int64) << 32 | np.maximum(rows, columns)
            _, places = np.unique(pairs, return_inverse=True)
            errors = np.bincount(places, masses * (rows != columns)) / self._total
            gaps, variances = parts.quantity + parts.shift, errors / size
        sign = 1 if part in ("quantity", "shift") else -1
        return self.of_all()._replace(noise=sign * noise_in(gaps, variances))

    def _squares(self, formula: Proportion) -> Array:
        # A cluster that lacks a class has true negatives only.
        per_negative = formula(Counts(0, 0, 0, 1))[1]
        gains = formula(self._by_cluster)[1] ** 2 - (per_negative * self._row_sizes) ** 2
        squares = np.bincount(self._classes, gains, self._width)[self._places]
        squares += per_negative**2 * (self._cluster_sizes**2).sum()
        return squares


_CELLS_AT_A_TIME = 1 << 20


class MatrixReplicates(Resampled[M]):
    """The replicates of a matrix. `sides` are the row and the column of each entry of `units`."""

    def __init__(
        self,
        sample: M,
        legend: Legend,
        sides: tuple[Array, Array],
        units: Units,
        options: IntervalOptions,
        threads: int = 1,
    ) -> None:
        rows, columns = (side.astype(np.int64) + FIRST_LABEL for side in sides)
        self._cells, self._bins = np.unique(
            legend.layout.pack(0, rows, columns), return_inverse=True
        )
        self._legend, self._units, self._threads = legend, units, threads
        self._sample, self._sides = sample, sides
        self._options, self._salts = options, salts_of(options)
        self._chosen = _at_best_thresholds(sample, options)
        if self._chosen is not None:
            true, pred = np.indices((2, 2)).reshape(2, 4) + FIRST_LABEL
            self._cells = legend.layout.pack(0, true, pred)

    @functools.cached_property
    def support(self) -> MatrixSupport:
        return MatrixSupport(self._sample, self._legend, self._sides, self._units, self._options)

    @property
    def size(self) -> int:
        return self._cells.size * self._salts.size

    def __getitem__(self, number: int) -> M:
        return self._drawn(np.array([number]))[0]

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        def of_tile(tile: slice) -> list[Array]:
            return self._drawn(numbers[tile]).columns(figures, np.arange(numbers[tile].size))

        width = min(_CELLS_AT_A_TIME // max(self._cells.size, 1) + 1, 256)
        parts = in_order(of_tile, tiles(numbers.size, width), self._threads)
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def _drawn(self, numbers: Array) -> GroupedCells[M]:
        if self._chosen is None:
            masses = self._units.sums(self._bins, self._cells.size, self._salts[numbers])
        else:
            masses = self._chosen[:, numbers]
        # Each gets the sample's own total, which changes no ratio and keeps tallies honest.
        totals = masses.sum(axis=0)
        masses *= self._units.masses.sum() / np.where(totals, totals, 1)
        cells = self._legend.layout.in_groups(self._cells, np.arange(numbers.size)[:, None]).ravel()
        tally = Tally(cells, np.ones(cells.size, np.int64), masses.T.ravel())
        return GroupedCells(tally, numbers.size, self._legend, 1, type(self._sample))


def _at_best_thresholds(cm: Tabulated, options: IntervalOptions) -> Array | None:
    """The four cells of each replicate, if the matrix is that of a best threshold."""
    if not cm._is_chosen:
        return None
    if cm._choose_again is None:
        raise InputError(
            "The threshold of this matrix was chosen on its own samples, which flatters it, and a "
            "matrix that was saved or added has no scores to choose it again. Ask for the interval "
            "straight after best_threshold, or apply the threshold to other samples."
        )
    return cm._choose_again(options)


def resample(cm: M, options: IntervalOptions) -> MatrixReplicates[M]:
    """The replicates of a matrix's clusters, or else of its samples."""
    if (parts := clusters_of(cm)) is None:
        check_counts(cm, options)
        _, rows, columns, counts = cm._cells
        return MatrixReplicates(cm, cm._legend, (rows, columns), Units.of_samples(counts), options)
    store = parts.store
    assert isinstance(store, GroupedCells)
    owners, sides, masses = store.counted()
    units = Units(numbered_clusters(cm).numbers[owners], masses.astype(np.float64), True)
    return MatrixReplicates(cm, store._legend, sides, units, options, store._threads)
