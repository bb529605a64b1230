"""Assess maps from files: rasters, vector references, .npy and NIfTI arrays, or folders of tiles.

Each function does what the command of its name does. The files come first, and the flags are
keywords: `--remap-true 21=2` is `remap_true={21: 2}`. The result's `to_dict()` is the command's
JSON, and its `groups` are the zones.
"""

import functools
from typing import TYPE_CHECKING, Literal, Unpack, overload

from .._area.result import Stratified
from .._confusion.result import Confusion
from .._files import StrPath
from .._jobs import area as area_job
from .._jobs import confusion as confusion_job
from .._jobs import sample as sample_job
from .._jobs.keywords import RasterArea, RasterConfusion, RasterRoc, RasterSample
from .._jobs.options import Features, Options
from .._sample.result import Sample
from . import _opening

if TYPE_CHECKING:
    from .._roc.result import Roc, RocSketch

__all__ = ["area", "confusion", "roc", "sample"]


def confusion(
    reference: Features, classified: StrPath, /, **options: Unpack[RasterConfusion]
) -> Confusion:
    """The error matrix of a map against a raster, or points or polygons (`true=FIELD`).

    The map may be a score to cut at a `threshold`, or with `argmax` a band for each of `labels`.

    Args:
        reference: The file of true classes, or a folder of tiles.
        classified: The map's file, or a folder of tiles.
        **options: The flags of `fastmetrics confusion`.

    Examples:
        >>> from fastmetrics import raster
        >>> result = raster.confusion("reference.tif", "map.tif")
        >>> result.n, round(result.accuracy(), 3)
        (360000, 0.926)
    """
    side = "pred" if options.get("threshold") is None else "score"
    opener = functools.partial(_opening.plan_pair, reference, classified, side)
    return confusion_job.confusion(opener, Options.of("confusion", options), cut_by="threshold")


@overload
def roc(
    reference: Features,
    score: StrPath,
    /,
    *,
    sketch: Literal[False] = False,
    **options: Unpack[RasterRoc],
) -> "Roc": ...
@overload
def roc(
    reference: Features, score: StrPath, /, *, sketch: Literal[True], **options: Unpack[RasterRoc]
) -> "RocSketch": ...
@overload
def roc(
    reference: Features, score: StrPath, /, *, sketch: bool, **options: Unpack[RasterRoc]
) -> "Roc | RocSketch": ...
def roc(reference: Features, score: StrPath, /, **options: object) -> object:
    """The ROC of a score raster against a reference, in bounded memory.

    Args:
        reference: The file of true classes, or a folder of tiles.
        score: The file of scores, or a folder of tiles.
        **options: The flags of `fastmetrics roc`. With `sketch=True` the result is a `RocSketch`.

    Examples:
        >>> from fastmetrics import raster
        >>> water = raster.roc("reference.tif", "probability.tif", positive=1, one_vs_rest=True)
        >>> round(water.auc(), 3)
        0.99
    """
    from .._jobs import roc as roc_job

    opener = functools.partial(_opening.plan_pair, reference, score, "score")
    return roc_job.roc(opener, Options.of("roc", options))


def area(points: Features, classified: StrPath, /, **options: Unpack[RasterArea]) -> Stratified:
    """Area-adjusted accuracy from sample points (`true=FIELD`), with areas in hectares.

    Args:
        points: The file or the frame of sample points, each with its true class.
        classified: The map's file, or a folder of tiles.
        **options: The flags of `fastmetrics area`.

    Examples:
        >>> from fastmetrics import raster
        >>> water = raster.area("points.csv", "map.tif", true="reference").area(1)
        >>> round(water.value), round(water.se)
        (1975, 191)
    """
    opener = functools.partial(_opening.plan_sample, points, classified)
    return area_job.area(opener, Options.of("area", options), _opening.design)


def sample(classified: StrPath, /, **options: Unpack[RasterSample]) -> Sample:
    """Draw a stratified random sample of a map's pixels, and write their centres to `out`.

    Its size is `per_class`, or `size`, or what `target_se` needs given the `expected` accuracies.

    Args:
        classified: The map's file or folder of tiles, whose classes are the strata.
        **options: The flags of `fastmetrics sample`.

    Examples:
        >>> from fastmetrics import raster
        >>> raster.sample("map.tif", out="sample.csv", per_class=50).n  # the map has 4 classes
        200
    """
    opener = functools.partial(_opening.plan_population, classified)
    return sample_job.sample(opener, Options.of("sample", options))
