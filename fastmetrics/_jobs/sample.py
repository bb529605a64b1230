"""The sample job: a stratified random sample of a map's pixels."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple, Protocol, cast

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from .._inputs.labels import Label, as_word
from .._inputs.text import clean, parse_label
from .._plain import Json
from .._results.metric import IntervalOptions
from .._results.names import class_texts, classes_named
from .._results.report import Report
from .._sample import allocation
from .._sample.census import Census
from .._sample.kind import SAMPLE
from .._sample.result import Sample, described
from .._small_tables import mappings
from .options import Options, listed
from .run import Job, Open, Task, run

MAX_POINTS = 1_000_000
FEWEST_PER_CLASS = 50
_SLACK = 1.1  # how far above its target a standard error may be without a warning

_Check = Callable[[str, object], float]
_OF_PLAN = "per_class", "size", "target_se", "expected", "min_per_class"
_TASK = Task(SAMPLE, "classes", (*_OF_PLAN, "names", "ignore_pred"))


class Population(Protocol):
    """What the source of this job knows beside its batches."""

    usual_area: float | None
    """Of a pixel in square metres, or None if the pixels are not on the Earth."""

    def write(self, numbers: Array, strata: list[Label], pixels: Mapping[Label, int]) -> None:
        """Write some pixels' centres to the job's file, with the `pixels` of their strata."""


def sample(open_source: Open, options: Options) -> Sample:
    """Draw the sample, write its points, and return its design."""
    if options.out is None:
        raise InputError('Name the file for the points, as in `out="sample.gpkg"`.')
    plan = Plan(options)
    seed = IntervalOptions(seed=0 if options.seed is None else options.seed).checked().seed

    def draw(job: Job) -> tuple[Sample, Report]:
        population, labeling = cast("Population", job.source), job.source.labeling
        names = job.class_names
        ignored, usual_area = listed(options.ignore_pred, labeling.label), population.usual_area
        census = Census(ignored, usual_area or 1.0, plan.most, seed)
        surveyed = job.reduce(job.source, census)
        if not surveyed:
            raise InputError(
                f"{job.about.title} has no pixel to draw: all are nodata, ignored or masked."
            )
        strata = described(surveyed, names, on_earth=usual_area is not None)
        areas = np.array([stratum.area for stratum in surveyed.values()])
        counts, expected_se, enough = plan.counts(strata, areas)
        numbers, labels = [], []
        for stratum, measured, n in zip(strata, surveyed.values(), counts.tolist(), strict=True):
            stratum["n"] = n
            numbers.append(measured.leading[:n])
            labels += [stratum["label"]] * n
        order = census.in_random_order(drawn := np.concatenate(numbers))
        pixels = {label: stratum.pixels for label, stratum in surveyed.items()}
        population.write(drawn[order], [labels[i] for i in order], pixels)
        result = Sample(strata, seed, expected_se)
        units = {"units": "ha"} if usual_area else {}
        report = job.report(result, out={"file": str(options.out)}, **units)
        advised = {} if enough is None else {"size_for_target": enough}
        return result, replace(report, figures=report.figures | advised)

    # To a request, a seed is the bootstrap's.
    return run(_TASK, open_source, replace(options, seed=None), draw)


class Allocation(NamedTuple):
    """The points of each stratum, and the standard error that is expected of them."""

    counts: Array
    expected_se: float | None = None
    size_for_target: int | None = None
    """The total that would reach a target which this one misses."""


class Plan:
    """The size of a sample. It is checked before the map is read, and applied to its strata."""

    def __init__(self, options: Options) -> None:
        ways = [w for w in ("per_class", "size", "target_se") if getattr(options, w) is not None]
        if len(ways) != 1:
            raise InputError(
                "Give the sample's size in one way: `per_class`, `size`, or `target_se` with "
                "`expected`."
            )
        self._options, fewest = options, options.min_per_class
        self._fewest = FEWEST_PER_CLASS if fewest is None else _count("min_per_class", fewest, 0)
        self._per_class = _ByClass(options, "per_class", _count)
        self._expected = _ByClass(options, "expected", _accuracy)
        if options.per_class is not None:
            most = int(max(self._per_class.values))
        elif options.size is not None:
            most = _count("size", options.size)
        else:
            most = max(self._size_for_the_worst(), self._fewest)
        self.most = min(most, MAX_POINTS)
        """No stratum will need more points."""

    def _size_for_the_worst(self) -> int:
        target = self._options.target_se
        if not (isinstance(target, Real) and 0 < float(target) < 0.5):
            raise InputError(f"`target_se` is {quoted(target)}; give a share such as 0.01.")
        if self._options.expected is None:
            raise InputError(
                "`target_se` needs a guess of the user's accuracy, for all classes as in "
                '`expected=0.8`, or for each as in `expected="1=0.7,2=0.9"`.'
            )
        worst = min(self._expected.values, key=lambda accuracy: abs(accuracy - 0.5))
        return allocation.size_for(float(target), np.ones(1), np.array([worst])) + 1

    def counts(self, strata: list[Json], areas: Array) -> Allocation:
        """Share the points among the strata."""
        pixels, weights = np.array([stratum["pixels"] for stratum in strata]), areas / areas.sum()
        options = self._options
        accuracies = None if options.expected is None else self._expected.of(strata)
        if options.per_class is not None:
            due = self._per_class.of(strata)
        else:
            total = self._total(weights, accuracies, pixels)
            due = allocation.shares(total, weights, self._fewest, pixels)
        counts = allocation.rounded(np.minimum(due, pixels))
        if counts.sum() > MAX_POINTS:
            raise InputError(
                f"This design has {counts.sum():,} points, and the limit is {MAX_POINTS:,}."
            )
        _review([stratum["label"] for stratum in strata], counts, due > pixels)
        if accuracies is None:
            return Allocation(counts)
        se = allocation.expected_se(weights, accuracies, counts)
        if (target := options.target_se) is None or not se > target:
            return Allocation(counts, se)
        enough = allocation.size_to_reach(
            target, weights, accuracies, self._fewest, pixels, MAX_POINTS
        )
        if se > _SLACK * target:
            cause = "no sample of this map reaches that"
            if enough:
                cause = (
                    "`min_per_class` takes points from the large strata. To reach it, give "
                    f"`size={enough}` in place of `target_se`"
                )
            warn(f"The standard error is expected to be {se:.3g}, not {target:g}, since {cause}.")
        return Allocation(counts, se, enough)

    def _total(self, weights: Array, accuracies: Array | None, pixels: Array) -> int:
        size, target = self._options.size, self._options.target_se
        needed = int(np.minimum(pixels, self._fewest).sum())
        if size is None:
            assert target is not None
            assert accuracies is not None
            return max(allocation.size_for(target, weights, accuracies), needed)
        if size < needed:
            raise InputError(
                f"`size` is {size:,}, but {pixels.size:,} classes with at least {self._fewest:,} "
                f"points each need {needed:,}. Raise `size`, or lower `min_per_class`."
            )
        return size


def _review(labels: list[object], counts: Array, too_small: Array) -> None:
    def named(chosen: Array) -> str:
        return listing(labels[i] for i in chosen.nonzero()[0])

    if too_small.any():
        warn(f"Stratum {named(too_small)} has fewer pixels than its share, and is taken whole.")
    if (few := (counts < 2) & ~too_small).any():
        warn(
            f"Stratum {named(few)} gets fewer than two points, so standard errors cannot be "
            "estimated from this sample. Ask for more with `min_per_class` or `per_class`."
        )


class _ByClass:
    """An option that is one number, or a number for each class by its label or name."""

    def __init__(self, options: Options, name: str, check: _Check) -> None:
        self._name, given = name, getattr(options, name)
        if isinstance(given, str) and not isinstance(number := parse_label(given), str):
            given = number
        self._each: Mapping[Label, object] | None = None
        if given is not None and not isinstance(given, Real):
            self._each = mappings.sizes(given, options.text_encoding, clean, name)
        numbers = [given] if self._each is None else list(self._each.values()) or [None]
        self.values = [] if given is None else [check(name, number) for number in numbers]

    def of(self, strata: list[Json]) -> Array:
        """The number of each stratum."""
        if self._each is None:
            return np.full(len(strata), self.values[0])
        numbers, texts = np.full(len(strata), math.nan), class_texts(strata)
        for key, value in zip(self._each, self.values, strict=True):
            places = classes_named(as_word(key), strata)
            if len(places) != 1 or not math.isnan(numbers[places[0]]):
                fault = "repeated or ambiguous" if places else "not"
                raise InputError(
                    f"`{self._name}` lists {quoted(key)}, which is {fault} among the map's "
                    f"classes: {listing(texts, 30)}."
                )
            numbers[places[0]] = value
        if lacking := [texts[i] for i in np.isnan(numbers).nonzero()[0]]:
            raise InputError(
                f"`{self._name}` lacks class {listing(lacking)}. Add it or, if it is outside the "
                "study, give its code in `ignore_pred`."
            )
        return numbers


def _count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not (
        isinstance(value, Integral) and least <= int(value) <= MAX_POINTS
    ):
        raise InputError(
            f"`{name}` has {quoted(value)}; give a whole number from {least} to {MAX_POINTS:,}."
        )
    return int(value)


def _accuracy(name: str, value: object) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise InputError(f"`{name}` has {quoted(value)}; give a share up to 1, such as 0.8.")
    return float(value)
