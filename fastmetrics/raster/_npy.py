"""Two .npy files, compared by position through memory maps."""

import functools
from pathlib import Path

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs.arrays import Arrays
from .._inputs.batch import Batch, Read, Reads
from .._inputs.class_scores import ScoreArray, fits
from .._inputs.column import Column
from .._inputs.source import About
from .._jobs.options import Options
from ._sides import NO_NODATA, Pair, Side, check_zones, parse_code


def is_npy(path: str) -> bool:
    """Whether a file is named as NumPy names its arrays."""
    return Path(path).suffix.lower() == ".npy"


class Npy(Pair):
    """A mask and zones are .npy files too."""

    def __init__(self, true: str, pred: str, side: str, options: Options) -> None:
        unused = "band_true", "band_pred", "band_score", "agreement", "zone_field"
        options.refuse(*unused, because="to .npy files")
        self._sides = Side.of(true, "true", options), Side.of(pred, side, options)
        extras = {role: str(path) for role in ("mask", "zones") if (path := getattr(options, role))}
        described = {s.role: s.described(nodata=s.nodata) for s in self._sides}
        self.about = About(
            title=f"{true} and {pred}",
            paths=[true, pred, *extras.values()],
            described=described
            | {role: {"file": path} for role, path in extras.items()}
            | {"alignment": "pixels"},
            group_columns=("zone",) if "zones" in extras else (),
            alignment="pixels",
        )
        mapped = {role: _mapped(path) for role, path in extras.items()}
        arrays = _mapped(true), _mapped(pred)
        self._holds_numbers = all(array.dtype.kind in "biuf" for array in arrays)
        for told, array in zip(self._sides, arrays, strict=True):
            if self._holds_numbers and told.classes is None:
                told.check_ignored(array.dtype)
        self._codes = self._sides[1].codes() if options.argmax else None
        predicted = _as_bands(*arrays, self._sides[1]) if options.argmax else arrays[1]
        self._arrays = Arrays(
            arrays[0],
            {pred if pred != true else f"{pred} (again)": predicted},
            where=mapped.get("mask"),
            groups=mapped.get("zones"),
            true_name=true,
            any_mask=True,
        )

    def label(self, text: str) -> object:
        return parse_code(text) if self._holds_numbers else super().label(text)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        return [functools.partial(self._read, read) for read in self._arrays.reads(threads)]

    def _read(self, read: Read) -> Batch:
        batch = read()
        if batch.groups:
            check_zones(batch.groups)
        true, pred = batch.pair
        if self._codes is None:
            pred = _as_told(pred, self._sides[1])
        else:
            pred = pred._replace(values=self._codes.take(pred.values))
        return batch._replace(true=_as_told(true, self._sides[0]), preds=(pred,))


def _as_bands(true: Array, scores: Array, side: Side) -> ScoreArray:
    """The classes come first, as the bands of a raster do."""
    if not (scores.ndim and fits(scores.shape, 0, true.shape)):
        raise InputError(
            f"The truth has shape {true.shape} and {side.path} has shape {scores.shape}. With "
            "`argmax`, the first axis runs over the classes, and the others are the truth's."
        )
    side.check_class_count(len(scores))
    return ScoreArray.of(scores, 0, () if side.nodata in (None, NO_NODATA) else (side.nodata,))


def _as_told(column: Column, side: Side) -> Column:
    if column.categories is None:
        side.check_numbers()
    if side.nodata not in (None, NO_NODATA):
        column = column.ignoring((side.nodata,), f"nodata_{side.role}")
    return column._replace(remap=side.remap)


def _mapped(path: str) -> Array:
    if not is_npy(path):
        raise InputError(f"{path} is not a .npy file, and an array pairs only with another.")
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a .npy array: {error}") from None
