"""Assess maps from files: rasters, vector references, .npy arrays, or two folders of tiles.

Each function does what the command of its name does. The files come first, and the flags are
keywords: `--remap-true 21=2` is `remap_true={21: 2}`. The result's `to_dict()` is the command's
JSON, and its `groups` are the zones.
"""

import functools
from typing import Any

from .._confusion.result import Confusion
from .._confusion.stratified import Stratified
from .._jobs import counting, ranking
from .._jobs.options import Options
from .._ranking.result import Roc
from .._ranking.sketch import RocSketch
from . import _inputs

__all__ = ["area", "confusion", "roc"]


def confusion(reference: Any, classified: Any, /, **options: Any) -> Confusion:
    """The error matrix of a map against a raster, or points or polygons (`true=FIELD`)."""
    opener = functools.partial(_inputs.open_files, reference, classified, "pred")
    return counting.confusion(opener, _options("confusion", options))


def roc(reference: Any, score: Any, /, **options: Any) -> Roc | RocSketch:
    """The ROC of a score raster against a reference, in bounded memory."""
    opener = functools.partial(_inputs.open_files, reference, score, "score")
    return ranking.roc(opener, _options("roc", options))  # type: ignore[no-any-return]


def area(points: Any, classified: Any, /, **options: Any) -> Stratified:
    """Area-adjusted accuracy from sample points (`true=FIELD`), with areas in hectares."""
    opener = functools.partial(_inputs.open_sample, points, classified)
    return counting.area(opener, _options("area", options), _inputs.design)


def _options(command: str, given: dict[str, Any]) -> Options:
    options = Options.of(command, given)
    options.only_for("raster")
    return options
