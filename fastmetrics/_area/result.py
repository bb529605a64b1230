"""Accuracy and area from a stratified random sample (Olofsson et al. 2014, Stehman 2014)."""

import math
import numbers
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion, confusion_of, legend_of
from .._errors import InputError, check_choice, listing, quoted, undefined
from .._estimate import UNDEFINED, Estimate, normal_quantile, wald
from .._inputs.labels import Label, LabelLike, sort_key
from .._results.public import PublicResult
from . import mover

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._results.kind import Kind

AreaMethod: TypeAlias = Literal["wald"] | None
MappedShares: TypeAlias = Mapping[Any, Mapping[Label, float]]
"""For each stratum, the share of it that is mapped as each class."""

_OUTSIDE = -1
_REST = 1
"""The position of the class that has the rest of a unit, if its truth is a share."""
_PURE_UNITS = 4
"""Samples of shares are taken to have missed so many units that are all or nothing."""
_WIDE = 2
"""A report explains an interval that reaches this many times as high as the textbook's."""


class Cells(NamedTuple):
    """Samples that are alike. Strata and classes go by their positions."""

    stratum: Array
    true: Array
    pred: Array
    samples: Array
    share: Array
    """How much of each unit is of its true class."""

    @classmethod
    def outside(cls, samples: Array) -> "Cells":
        """Cells of no class, given the samples of each stratum that lie beyond an area."""
        strata = samples.nonzero()[0]
        no_class = np.full(strata.size, _OUTSIDE)
        return cls(strata, no_class, no_class, samples[strata], np.ones(strata.size))

    def joined(self, other: "Cells") -> "Cells":
        """These cells and then some others."""
        return Cells(*map(np.concatenate, zip(self, other, strict=True)))

    def matrix(self, masses: Array, classes: int) -> Array:
        """The sum of the cells' masses for each truth and prediction."""
        matrix, inside = np.zeros((classes, classes)), self.true != _OUTSIDE
        np.add.at(matrix, (self.true[inside], self.pred[inside]), (masses * self.share)[inside])
        if (partial := self.share < 1).any():
            np.add.at(matrix[_REST], self.pred[partial], (masses * (1 - self.share))[partial])
        return matrix


class Ratio(NamedTuple):
    """Σy / Σx over the population. Each sampled cell has a y and an x, with 0 ≤ y ≤ x ≤ 1."""

    y: Array
    x: Array
    strata_of_hits: Array | bool = True
    """The strata where the design lets y hold."""
    strata_of_misses: Array | bool = True
    """The strata where the design lets x hold without y."""
    within_map_class: bool = False


class Stratified(PublicResult):
    """Accuracy and area, estimated from a stratified sample. `fastmetrics.stratified` makes one.

    Every figure is a ratio of two population totals, estimated as in Stehman (2014). Where the
    strata are the map's classes, that reduces to the formulas of Olofsson et al. (2014).

    Below, pᵢⱼ is the share of the area that is truly class i and is mapped as class j. `label` is a
    class, and `level` is the confidence level of the interval. Its ends allow for what a stratum
    may hold although no sample showed it. `method="wald"` gives the papers' value ± z·SE instead.

    Examples:
        >>> result = fm.stratified([1, 1, 1, 2, 2, 2], [1, 1, 2, 2, 2, 2], sizes={1: 20, 2: 80})
        >>> round(result.accuracy().value, 3)  # 0.2 · 2/2 + 0.8 · 3/4
        0.8
    """

    @staticmethod
    def _kind() -> "Kind[Stratified]":
        from .kind import AREA

        return AREA

    def __init__(
        self,
        sample: Confusion,
        strata: Mapping[Any, Confusion] | None,
        sizes: Mapping[Any, float],
        fpc: bool,
        level: float = 0.95,
        *,
        method: AreaMethod = None,
        nested: bool = False,
        mapped: MappedShares | None = None,
        names: Mapping[Any, str] | None = None,
        single: Collection[Hashable] = (),
        outside: Mapping[Any, int] | None = None,
    ) -> None:
        """`strata` holds each stratum's part of `sample`; None means the predicted classes.

        They are `nested` if each lies within one predicted class, as those that a remap joins do.
        Otherwise a census may tell how they are `mapped`. `names` are those of the strata.
        Those in `single` are one unit, so that their one sample leaves nothing unknown.
        `outside` counts the samples of each stratum that fell beyond the area to be estimated.
        """
        self._sample, self._skipped, self._fpc = sample, sample.skipped, fpc
        self._legend = legend_of(sample)
        self._by_map_class, self._level, self._method = strata is None, level, method
        self._nested = nested or strata is None
        keys, _ = self._occupied(sample, strata)
        beyond = {key: count for key, count in (outside or {}).items() if count}
        self._sizes = _checked_sizes(sizes, [*keys, *beyond])
        self._stratum_names: Mapping[Any, str] = names or {}
        if strata is None:
            self._stratum_names = self._legend.names
        self._is_single = np.array([key in single for key in self._sizes])
        self._size = np.array(list(self._sizes.values()), np.float64)
        self._hold(self._cells_of(sample, strata).joined(Cells.outside(self._each(beyond))))
        self._mapped = self._class_of_each_stratum() if mapped is None else mapped
        self._knows_mapped = self._nested or mapped is not None
        self._is_post_stratified = False
        if fpc and (unfit := (self._size < self._sampled) | (self._size % 1 != 0)).any():
            key = list(self._sizes)[unfit.argmax()]
            raise InputError(
                f"With `fpc`, sizes count the units that could be drawn, but stratum {quoted(key)} "
                f"has size {self._sizes[key]:g} and {self._sampled[unfit][0]:g} samples."
            )

    def _occupied(
        self, sample: Confusion, strata: Mapping[Any, Confusion] | None
    ) -> tuple[list[Hashable], Array]:
        """The stratum of each occupied cell, and rows of their truths, predictions and counts."""
        keys: list[Hashable] = []
        cells = [np.zeros((3, 0), np.int64)]
        for key, part in ({None: sample} if strata is None else strata).items():
            position = np.array(self._legend.positions(part.labels), np.int64)
            rows, columns = part.matrix.nonzero()
            cells.append(np.stack([position[rows], position[columns], part.matrix[rows, columns]]))
            keys += [part.labels[c] for c in columns] if strata is None else [key] * rows.size
        return keys, np.concatenate(cells, axis=1)

    def _cells_of(self, sample: Confusion, strata: Mapping[Any, Confusion] | None) -> Cells:
        keys, (true, pred, counts) = self._occupied(sample, strata)
        return Cells(self._numbered(keys), true, pred, counts, np.ones(counts.size))

    def _hold(self, cells: Cells, whole: Cells | None = None) -> None:
        """Take the samples to estimate from, and perhaps those of the `whole` that they are of.

        The whole lends its shares to a stratum without samples, and its spread to one with one.
        """
        self._sampled = np.bincount(cells.stratum, cells.samples, self._size.size)
        self._for_means = self._for_spreads = cells.samples
        if whole is not None:
            sampled = self._sampled[np.append(cells.stratum, whole.stratum)]
            is_lent = np.arange(sampled.size) >= cells.samples.size
            cells = cells.joined(whole)
            self._for_means = cells.samples * (is_lent == (sampled < 1))
            self._for_spreads = cells.samples * (is_lent == (sampled < 2))
        self._cells = cells
        self._areas: dict[Hashable, Estimate] = {}

    def _class_of_each_stratum(self) -> MappedShares | None:
        """Each stratum's one map class, or None if a stratum has samples of two."""
        strata, mapped = self._cells.stratum[self._inside], self._cells.pred[self._inside]
        pairs, keys = set(zip(strata.tolist(), mapped.tolist(), strict=True)), list(self._sizes)
        classes = {keys[stratum]: {self.labels[pred]: 1.0} for stratum, pred in pairs}
        return classes if len(classes) == len(pairs) else None

    def _each(self, by_key: Mapping[Any, float]) -> Array:
        """A number for each stratum, in order."""
        return np.array([by_key.get(key, 0) for key in self._sizes])

    def _numbered(self, keys: list[Hashable]) -> Array:
        number = {key: i for i, key in enumerate(self._sizes)}
        return np.array([number[key] for key in keys], np.intp)

    @property
    def _inside(self) -> Array:
        """False for the cells that stand for the samples outside a domain."""
        inside: Array = self._cells.true != _OUTSIDE
        return inside

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes."""
        return self._sample.labels

    @property
    def confusion(self) -> Confusion:
        """The estimated matrix of the whole area, in proportions that add up to 1."""
        share = self._size / (self._covered() or 1) / self._sums(1, self._for_means)
        matrix = self._cells.matrix(self._for_means * share[self._cells.stratum], len(self.labels))
        return confusion_of(matrix, self._legend, self._skipped, "rescaled")

    def accuracy(self, *, level: float = 0.95, method: AreaMethod = None) -> Estimate:
        """Σ pᵢᵢ: the share of the area that is mapped correctly, or overall accuracy. 0 to 1."""
        return self._accuracy(Ratio(self._right(), self._inside), level, method)

    def users_accuracy(
        self, label: LabelLike, *, level: float = 0.95, method: AreaMethod = None
    ) -> Estimate:
        """pⱼⱼ / Σᵢ pᵢⱼ: the share of the area mapped as a class that truly is that class. 0 to 1.

        Also called precision, and 1 - the commission error.
        """
        true, pred = self._is(label)
        strata = self._strata_mapped_as(label)[0]
        ratio = Ratio(true * pred, pred, strata, strata, within_map_class=True)
        return self._accuracy(ratio, level, method)

    def producers_accuracy(
        self, label: LabelLike, *, level: float = 0.95, method: AreaMethod = None
    ) -> Estimate:
        """pᵢᵢ / Σⱼ pᵢⱼ: the share of a class's true area that is mapped as that class. 0 to 1.

        Also called recall, and 1 - the omission error.
        """
        true, pred = self._is(label)
        ratio = Ratio(true * pred, true, *self._strata_mapped_as(label))
        return self._accuracy(ratio, level, method)

    def area(self, label: LabelLike, *, level: float = 0.95, method: AreaMethod = None) -> Estimate:
        """Σⱼ pᵢⱼ times the total area: a class's true area, in the units of `sizes`.

        Also called the error-adjusted area.
        """
        key = self._legend.position(label), level, method
        if (area := self._areas.get(key)) is None or math.isnan(area.se):  # which warns each time
            everywhere = np.ones_like(self._inside)
            share = self._estimate(Ratio(self._is(label)[0], everywhere), level, method)
            area = Estimate(*(float(self._size.sum()) * figure for figure in share))
        self._areas[key] = area
        return area

    def _mapped_area(self, label: Label) -> float | None:
        """The area that the map gives a class, if the design tells."""
        if self._mapped is None or not self._knows_mapped:
            return None
        mapped = self._mapped
        return sum(size * mapped.get(key, {}).get(label, 0) for key, size in self._sizes.items())

    def _area_share(self, label: LabelLike, *, level: float, method: AreaMethod) -> Estimate:
        return self._estimate(Ratio(self._is(label)[0], self._inside), level, method)

    def _widening_stratum(self, label: LabelLike) -> Hashable:
        """The stratum that may hide so much of a class that its interval is wide, or None."""
        area = self.area(label, level=self._level, method=self._method)
        reach = normal_quantile(self._level) * area.se + 1e-9 * area.value
        if not area.high - area.value > _WIDE * reach:
            return None
        total = self._total(self._is(label)[0], True, self._level)
        return list(self._sizes)[total.above.argmax()]

    def _covered(self) -> float:
        return float((self._size * self._means(self._inside)).sum())

    def plot(self, kind: str = "area", ax: "Axes | None" = None) -> "Axes":
        """Draw the `kind` "area" or "accuracy", with intervals, or "matrix", and return the axes.

        `ax` is the Matplotlib axes to draw on.
        """
        from .._results.plotting import plot

        return plot(self, kind, ax)

    def _is(self, label: LabelLike) -> tuple[Array, Array]:
        """How much of each cell truly is a class, and whether it is mapped as that."""
        position = self._legend.position(label)
        return self._truly(position), self._cells.pred == position

    def _truly(self, position: Array | int) -> Array:
        cells = self._cells
        shares = cells.share * (cells.true == position) + (1 - cells.share) * (position == _REST)
        return np.asarray(shares * self._inside)

    def _right(self) -> Array:
        return self._truly(self._cells.pred)

    def _sums(self, values: Array | int, samples: Array) -> Array:
        return np.bincount(self._cells.stratum, samples * values, self._size.size)

    def _means(self, values: Array) -> Array:
        return np.asarray(self._sums(values, self._for_means) / self._sums(1, self._for_means))

    def _strata_mapped_as(self, label: LabelLike) -> tuple[Array | bool, Array | bool]:
        """Which strata can hold area that is mapped as a class, and which area that is not."""
        if self._mapped is None:
            return True, True
        label = self.labels[self._legend.position(label)]
        classes = [set(self._mapped.get(key, ())) for key in self._sizes]
        has_others = [not mapped <= {label} for mapped in classes]
        return np.array([label in mapped for mapped in classes]), np.array(has_others)

    @property
    def _own_samples(self) -> Array:
        """The samples of each cell, and 0 for the cells that a zone has borrowed."""
        samples: Array = self._for_means * (self._sampled > 0)[self._cells.stratum]
        return samples

    def _accuracy(self, ratio: Ratio, level: float, method: AreaMethod) -> Estimate:
        """An accuracy may rest in part on borrowed samples, but not on those alone."""
        estimate = self._estimate(ratio, level, method)
        if math.isnan(estimate.value) or (self._own_samples * ratio.x).any():
            return estimate
        undefined("The accuracy", "none of the zone's own points measures it")
        return UNDEFINED

    def _estimate(self, ratio: Ratio, level: float, method: AreaMethod) -> Estimate:
        check_choice("method", method, (None, "wald"))
        textbook = self._wald(ratio, level)
        if method == "wald" or math.isnan(textbook.se):
            return textbook
        hits = self._total(ratio.y, ratio.strata_of_hits, level)
        misses = self._total(ratio.x - ratio.y, ratio.strata_of_misses, level)
        low, high = mover.ends(hits, misses)
        # Rounding must not put the value outside an interval that has no width.
        return textbook._replace(low=min(low, textbook.value), high=max(high, textbook.value))

    def _total(self, values: Array, strata: Array | bool, level: float) -> mover.StratifiedTotal:
        """The area that some share of each cell makes, which can lie only in some strata."""
        n, own = self._sampled, self._own_samples
        counts = self._sums(values, own)
        in_doubt = np.sqrt(self._unsampled()) * ((strata | (counts > 0)) & ~self._is_single)
        # Shares vary less than all or nothing, so they count for more (Korn and Graubard 1998).
        means = counts / np.maximum(n, 1)
        binomial = counts * (1 - means) + _PURE_UNITS * (means**2 + (1 - means) ** 2)
        gain = binomial / (binomial - self._sums(values * (1 - values), own))
        return mover.StratifiedTotal.of(counts * gain, n * gain, self._size, in_doubt, level)

    def _unsampled(self) -> Array:
        """Each stratum's finite population correction."""
        return 1 - self._sampled / self._size if self._fpc else np.ones_like(self._sampled)

    def _wald(self, ratio: Ratio, level: float) -> Estimate:
        """A ratio with Stehman's standard error."""
        size, y, x, stratum = self._size, ratio.y, ratio.x, self._cells.stratum
        x_means = self._means(x)
        if not (x_total := size @ x_means):
            return UNDEFINED
        value = float(size @ self._means(y) / x_total)
        residual = y - value * x
        # From one of its own, equal residuals differ by exactly 0. From their mean they may not.
        residual -= residual[np.unique(stratum, return_index=True)[1]][stratum]
        n = self._sums(1, self._for_spreads)
        means = self._sums(residual, self._for_spreads) / n
        squares = self._sums((residual - means[stratum]) ** 2, self._for_spreads)
        # A zone without samples may differ from the rest of its stratum as much as one unit does.
        divisors = np.maximum(self._sampled, 1) * np.maximum(n - 1, 1)
        unsampled = self._unsampled()
        variance = (size**2 * unsampled * squares / divisors).sum() / x_total**2
        # One sample says nothing of its stratum's spread.
        lone = (n == 1) & (size * unsampled > 0) & ~self._is_single
        if ratio.within_map_class and self._nested:
            lone &= x_means > 0  # by design, the other strata hold none of this map class
        if lone.any():
            keys = listing(key for key, alone in zip(self._sizes, lone, strict=True) if alone)
            variance = undefined("The standard error", f"stratum {keys} has only one sample")
        limits = (0, 1) if self._is_post_stratified else (-math.inf, math.inf)
        return wald(value, float(variance), level, limits)


def _checked_sizes(
    sizes: Mapping[Any, float], sampled: Sequence[Hashable]
) -> dict[Hashable, float]:
    """The strata that have any size, each of which must have been sampled."""
    if not hasattr(sizes, "items"):
        raise InputError("`sizes` must map each stratum to its size, as a dict does.")
    for key, size in sizes.items():
        if not (isinstance(size, numbers.Real) and 0 <= size < math.inf):
            raise InputError(
                f"`sizes` gives {quoted(size)} for {quoted(key)}; give a number, 0 or more."
            )
    present = {
        key.item() if isinstance(key, np.generic) else key: float(size)
        for key, size in sizes.items()
        if size
    }
    if unsized := [key for key in dict.fromkeys(sampled) if key not in present]:
        raise InputError(
            f"Stratum {listing(unsized)} has samples but no size in `sizes`, "
            f"which has {listing(present) or 'none'}."
        )
    if unsampled := sorted(present.keys() - set(sampled), key=sort_key):
        raise InputError(
            f"Stratum {listing(unsampled)} has a size but no samples, so nothing is known of that "
            "area. Sample it, or leave it out of the population."
        )
    if not present:
        raise InputError("There are no samples and no strata to estimate from.")
    return present
