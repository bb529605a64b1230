"""Arrays in .npy or NIfTI files, compared by position through memory maps."""

import functools
import math
import tempfile
from collections.abc import Iterator

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays import arrays
from .._arrays.arrays import Arrays, ScoreBlock
from .._arrays.class_scores import fits
from .._confusion.result import Confusion
from .._errors import InputError
from .._files import FileVersions
from .._inputs.batch import Batch, Read, Reads
from .._inputs.class_scores import largest
from .._inputs.coding import combined
from .._inputs.column import Column, both
from .._inputs.containers import read
from .._inputs.source import SourceInfo
from .._inputs.text import parse_label
from ._bands.array_files import ArrayFile, check_axis_order, open_array
from ._bands.edges import check_edges, patch_slices
from ._bands.sides import NO_NODATA, Side, parse_code
from ._interior import interior, with_margin
from ._pair import Pair, Pairing, TileState, check_zones, spread
from ._squares import Blocks, Squares

_INTERIOR = "interior"


class Npy(Pair):
    """A mask and zones are such files too. Only the headers are read before `reads`."""

    def __init__(self, pairing: Pairing, together: TileState) -> None:
        super().__init__(pairing, together)
        true, pred, clusters = pairing.true, pairing.pred, pairing.clusters
        if pred.colors or {true.band, pred.band} - {None, 1}:
            raise InputError(f"Bands and `colors` do not apply to {pred.path}, an array.")
        self._files = {path: open_array(path) for path in pairing.paths}
        self._versions = FileVersions(pairing.paths)
        self._shape = [length for length in self._files[true.path].shape if length != 1] or [1]
        self._holds_numbers = all(self._files[s.path].dtype.kind in "biuf" for s in (true, pred))
        self._check_files()
        overlays = pairing.overlays.paths
        self.about = SourceInfo(
            title=f"{true.path} and {pred.path}",
            paths=pairing.paths,
            described={side.role: self._described(side) for side in (true, pred)}
            | {role: {"file": path} for role, path in overlays.items()}
            | {"alignment": "pixels"}
            | pairing.described(),
            clustered=clusters.are_given and clusters.block != 1,
            are_pixels=len(self._shape) > 1 and clusters.block != 1,
            challengers=tuple({"pred": self._described(side)} for side in pairing.challengers),
            group_columns=("zone",) if "zones" in overlays else (),
            alignment="pixels",
        )
        self._blocks: list[Blocks] = []
        if pairing.by_block is not None:
            squares = Squares(pairing.by_block, self._shape)
            self.about = squares.added_to(self.about, has_clusters=self.about.clustered)
            self._blocks.append(squares.blocks)
        if clusters.block not in (None, 1):
            self._blocks.append(Blocks.of(clusters.block, self._shape, together.place(true.path)))

    def _check_files(self) -> None:
        pairing, true = self.pairing, self._files[self.pairing.true.path]
        for option in "by_block", "ignore_edges":
            if getattr(pairing, option) is not None and len(self._shape) == 1:
                raise InputError(f"`{option}` needs rows and columns, but {true.path} is flat.")
        check_axes = functools.partial(
            check_axis_order, (true.path, true.shape), align=pairing.align
        )
        for path in pairing.overlays.paths.values():
            check_axes((path, self._files[path].shape))
        for side in pairing.true, pairing.pred, *pairing.challengers:
            file = self._files[side.path]
            check_axes((file.path, file.shape_for(side)))
            if side.classes is not None:
                continue
            if file.dtype.kind in "biuf":
                side.check_ignored(file.dtype_for(side))
                side.given_nodata(file.dtype_for(side))
            if len(self._shape) > 1 and not side.is_graded:
                self.together.survey.note_edges(side, functools.partial(_check_edges, side))

    def _described(self, side: Side) -> dict[str, object]:
        return side.described(nodata=side.nodata, **self._files[side.path].described())

    def label(self, text: str) -> object:
        return parse_code(text) if self._holds_numbers else parse_label(text)

    def review(self, matrix: Confusion) -> None:
        self.together.survey.review(matrix)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        """All but the truth are read as predictions, and `_read` tells them apart by position."""
        true_path = self.pairing.true.path
        true = self._files[true_path].stored()
        layers: dict[str, object] = {}
        for name, layer in self._layers(true):
            while name == true_path or name in layers:
                name += " (again)"
            layers[name] = layer
        reads = Arrays(true, layers, true_name=true_path).reads(threads)
        return [functools.partial(self._read, read) for read in reads]

    def _layers(self, true: Array) -> Iterator[tuple[str, object]]:
        for side in self.pairing.pred, *self.pairing.challengers:
            file = self._files[side.path]
            yield side.path, file.stored() if side.classes is None else _as_bands(true, file, side)
        for path in self.pairing.overlays.paths.values():
            yield path, self._files[path].stored()
        if self.pairing.ignore_edges:
            yield _INTERIOR, self._interior(true.squeeze(), self.pairing.ignore_edges)
        for blocks in self._blocks:
            for term in blocks.by_axis(self._shape):
                yield "the squares", np.broadcast_to(term, self._shape)  # a view, without a copy

    def _interior(self, true: Array, reach: int) -> Array:
        """Whether each sample lies away from edges, in a temporary file that is filled by slabs."""
        if not true.size:
            return np.ones(true.shape, bool)
        if true.flags.f_contiguous:
            return self._interior(true.T, reach).T
        side = self.pairing.true
        with tempfile.TemporaryFile() as scratch:
            is_inside = np.asarray(np.memmap(scratch, bool, "w+", shape=true.shape))
        planes = max(8 * arrays.CHUNK // math.prod(true.shape[1:]), 2 * reach)
        for start in range(0, len(true), planes):
            outer, inner = with_margin(slice(start, start + planes), len(true), reach)
            slab = true[outer]
            classes = self._files[side.path].decoded(read(side.path, slab), side)
            classes = classes.ignoring(side.ignored, "ignore_true")
            spans = [inner, *(slice(0, length) for length in slab.shape[1:])]
            is_inside[start : start + planes] = interior(classes, slab.shape, spans, reach)
        return is_inside

    def _read(self, read: Read) -> Batch:
        self._versions.refuse_changes()  # reading the map of a file that has shrunk is a crash
        pairing, batch = self.pairing, read()
        layers = iter(batch.preds)
        preds = tuple(self._decoded(next(layers), s) for s in (pairing.pred, *pairing.challengers))
        where, keys = None, []
        for role, path in pairing.overlays.paths.items():
            column = next(layers)
            column = column._replace(values=self._files[path].codes(column.values))
            if role == "mask":
                where = column.non_zero()
            else:
                check_zones(column)
                keys.append(column)
        if pairing.ignore_edges:
            where = both(where, next(layers).values)
        for _ in self._blocks:
            first, *others = (next(layers) for _ in self._shape)
            keys.append(first._replace(values=sum((term.values for term in others), first.values)))
        true = self._decoded(batch.true, pairing.true)
        return Batch(true, preds, where=where, groups=combined(keys) if keys else None)

    def _decoded(self, stored: Column, side: Side) -> Column:
        if side.classes is None:
            return self._files[side.path].decoded(stored, side)
        positions = largest(stored)
        codes = positions._replace(values=side.codes().take(positions.values))
        return side.with_logits(codes, stored.values, self._files[side.path].scaling[0])


def _check_edges(side: Side) -> None:
    """Refuse blended classes in a picture, or in a few slices of a volume."""
    file = open_array(side.path)
    array = file.stored().squeeze()
    if array.ndim < 2 or not array.size or array.dtype.kind not in "iuf":
        return
    planes = [array[index] for index in spread(list(np.ndindex(array.shape[:-2])))]
    patches = [file.codes(plane[patch]) for plane in planes for patch in patch_slices(*plane.shape)]
    check_edges(patches, side, None if side.nodata == NO_NODATA else side.nodata)


def _as_bands(true: Array, file: ArrayFile, side: Side) -> ScoreBlock:
    """The classes come first in a .npy file, as the bands of a raster do, and last in NIfTI."""
    if not (file.shape and fits(file.shape, file.class_axis % len(file.shape), true.shape)):
        raise InputError(
            f"The truth has shape {true.shape} and {side.path} has shape {file.shape}. With "
            f"`argmax`, the {'last' if file.class_axis else 'first'} axis runs over the classes, "
            "and the others are the truth's."
        )
    fills = () if side.nodata in (None, NO_NODATA) else (side.nodata,)
    return ScoreBlock(file.class_scores(side), fills)
