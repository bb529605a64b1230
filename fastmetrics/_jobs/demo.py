"""The demo job: a synthetic scene, evaluated by the same code as real ones."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .. import _api
from .._arrays.arrays import Arrays
from .._confusion import evaluate as of_classes
from .._confusion.kind import CONFUSION
from .._confusion.result import Confusion
from .._errors import collect_warnings
from .._inputs.batch import Skipping
from .._inputs.labels import Label
from .._reductions.reduction import Resources
from .._roc.kind import ROC
from .._roc.result import Roc
from .._threads import thread_count
from .options import Options
from .request import Request

SIDE = 5000
NODATA = 255
WATER = 1
NAMES: dict[Label, str] = dict(
    enumerate(["Water", "Wetland", "Cropland", "Grassland", "Shrubland", "Forest", "Urban"], 1)
)

T = TypeVar("T")


def scene(side: int) -> tuple[Array, Array, Array]:
    """A land-cover truth with a cloud of nodata, a flawed map of it, and a score for water."""
    random = np.random.default_rng(0)
    patch = 25
    shares = [0.08, 0.04, 0.25, 0.2, 0.1, 0.28, 0.05]
    patches = random.choice(len(NAMES), (-(-side // patch),) * 2, p=shares).astype(np.uint8) + 1
    truth = patches.repeat(patch, axis=0).repeat(patch, axis=1)[:side, :side].copy()
    # The map is a pixel out of register, and mistakes some pixels for a neighbouring class.
    mistakes = np.array([-1] * 2 + [0] * 28 + [1] * 2, np.int8)
    mapped = (
        np.roll(truth, 1, axis=1).view(np.int8)
        + mistakes[random.integers(32, size=truth.shape, dtype=np.uint8)]
    )
    score = random.standard_normal(truth.shape, np.float32)
    score += np.array([0, 2.2, 0.9, 0, 0, 0, 0, 0], np.float32)[truth]
    truth[: side // 10, : side // 5] = NODATA
    return truth, mapped.clip(1, len(NAMES)).view(np.uint8), score


def demo(options: Options) -> Confusion:
    """The report of the scene's classes, with that of its score under "roc"."""
    request, threads = Request(CONFUSION, options, ROC), thread_count(options.threads)
    request.protect([])

    def classes(truth: Array, mapped: Array) -> Confusion:
        arrays = Arrays(truth.ravel(), {"the map": mapped.ravel()})
        rules = of_classes.Rules(Skipping((NODATA,)), names=NAMES)
        return of_classes.evaluate(arrays, rules, Resources(threads))

    def water(truth: Array, score: Array) -> Roc:
        truth, score = truth.ravel(), score.ravel()  # each score's noise is independent
        return _api.roc(
            truth, score, pos_label=WATER, one_vs_rest=True, ignore_true=NODATA, threads=threads
        )

    truth, mapped, score = scene(SIDE)
    matrix, counting = _timed(classes, truth, mapped)
    ranking, ordering = _timed(water, truth, score)
    about = f"synthetic: a seeded scene of {SIDE:,} × {SIDE:,} pixels, which is no real place"
    with collect_warnings() as warnings:
        report = request.report(matrix, {"description": about, "seconds": counting})
        of_water = Request(ROC, Options(intervals=options.intervals, level=options.level)).report(
            ranking, {"description": "a synthetic score for water", "seconds": ordering}
        )
    companion = replace(of_water, plots=("roc", "cap"))
    return request.deliver(matrix, replace(report, companion=companion), warnings)


def _timed(evaluate: Callable[[Array, Array], T], truth: Array, other: Array) -> tuple[T, float]:
    evaluate(truth[-200:], other[-200:])  # so that compiling is not timed
    start = time.perf_counter()
    result = evaluate(truth, other)
    return result, time.perf_counter() - start
