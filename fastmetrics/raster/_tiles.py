"""Two folders of tiles, paired by file name."""

import contextlib
import copy
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from .._errors import InputError, collect_warnings, listing, quoted, warn
from .._files import StrPath, files_below, identity, is_address
from .._inputs.batch import Batch, Read, Reads
from .._inputs.coding import combined
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.source import Labeling, Source, SourceInfo
from .._plain import Json
from .._threads import in_order
from ._bands.sides import is_sidecar, without_extension
from ._pair import Pair, Pairing, TileState, spread

TILES_PER_PIECE = 16
_WHOLE_TILE = 2**31  # a block that no tile exceeds
_MAX_KINDS = 8


class Tiles(Source):
    """Each pair is opened as its turn comes. A mask or zones may be a folder of tiles too."""

    def __init__(
        self,
        folders: Pairing,
        tiles: dict[str, dict[str, str]],
        open_pair: Callable[[Pairing, TileState], Pair],
        *,
        by_tile: bool,
    ) -> None:
        true, pred = folders.true.path, folders.pred.path
        self._tiles, self._open_pair, self._by_tile = list(tiles.items()), open_pair, by_tile
        self._pairing, clusters = folders, folders.clusters
        self._together = TileState(Path(true).absolute())
        self._warned: set[str] = set()
        self._first = first = self._open(*self._tiles[0])
        described: Json = first.about.described | {"tiles": len(self._tiles)}
        if clusters.are_needed and first.about.are_pixels and clusters.block is None:
            self._pairing = folders._replace(clusters=clusters._replace(block=_WHOLE_TILE))
            self._first = first = self._open(*self._tiles[0])
            described["cluster"] = {"each": "tile"}
        paths = {"true": true, folders.pred.role: pred} | folders.overlays.paths
        described |= {role: described[role] | {"file": path} for role, path in paths.items()}
        tile_paths = (path for tile in tiles.values() for path in tile.values())
        self.about = replace(
            first.about,
            title=f"{true} and {pred}",
            group_columns=("tile",) * by_tile + first.about.group_columns,
            paths=[*first.about.paths, *tile_paths],
            described=described,
            challengers=tuple(
                {"pred": of_tile["pred"] | {"file": rival.path}}
                for of_tile, rival in zip(first.about.challengers, folders.challengers, strict=True)
            ),
        )
        if folders.agreement is not None:
            self._check_output(folders.agreement)

    def _check_output(self, folder: StrPath) -> None:
        """Refuse a folder of agreement whose tiles would replace the inputs, or join them."""
        if is_address(folder):
            raise InputError(f"`agreement` is {folder}, but for tiles it is a local folder.")
        output = Path(folder).resolve()
        if output.suffix.lower() in (".tif", ".tiff") or output.is_file():
            raise InputError(f"`agreement` is {folder}, but for tiles it is a folder to fill.")
        inputs = set(map(identity, [*self._pairing.paths, *self.about.paths]))
        written = (_output_tile(folder, name).resolve() for name, _ in self._tiles)
        places = {place for tile in written for place in (tile, *tile.parents)}
        if not inputs.isdisjoint(map(identity, places)):
            raise InputError(f"`agreement` is {folder}, among the inputs. Choose another folder.")

    @property
    def labeling(self) -> Labeling:
        """The first pair's, which reviews them all, since they share one survey."""
        return self._first.labeling

    def _open(self, name: str, tile: dict[str, str]) -> Pair:
        folders = self._pairing
        rivals = (path for role, path in tile.items() if role.startswith("challenger"))
        overlays = {role: tile[role] for role in ("mask", "zones") if role in tile}
        pairing = folders._replace(
            true=folders.true._replace(path=tile["true"]),
            pred=folders.pred._replace(path=tile["pred"]),
            challengers=tuple(folders.pred._replace(path=path) for path in rivals),
            overlays=folders.overlays._replace(**overlays),
            agreement=folders.agreement and _output_tile(folders.agreement, name),
        )
        with collect_warnings() as warnings:
            files = self._open_pair(pairing, self._together)
        for message in warnings:
            self._warn_once(message, tile)
        return files

    def _warn_once(self, message: str, tile: dict[str, str]) -> None:
        """The first tile with some fault stands for the others, which may be thousands."""
        fault = message
        for role, path in tile.items():
            fault = fault.replace(path, role)
        if (fault := re.sub(r"\d", "", fault)) not in self._warned:
            self._warned.add(fault)
            warn(message)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        for name, tile in self._tiles:
            pair = self._open(name, tile)
            if pair.about.group_columns != self._first.about.group_columns:
                first, path = self._first.pairing.true.path, tile["true"]
                raise InputError(f"`by_block` needs as many axes in {path} as in {first}.")
            self.about.versions.note(pair.about.paths)  # sidecars, and the parts of a mosaic
            for read in pair.reads(threads):
                yield functools.partial(_in_group, name, read) if self._by_tile else read

    def pieces(self) -> list[Source]:
        for name, tile in self._tiles:
            self._open(name, tile)
        for name, tile in spread(self._tiles):
            self._open(name, tile).glance()
        whole = [
            (name, {role: str(Path(path).absolute()) for role, path in tile.items()})
            for name, tile in self._tiles
        ]
        pieces: list[Source] = []
        for start in range(0, len(whole), TILES_PER_PIECE):
            piece = copy.copy(self)
            piece._tiles, piece.about = whole[start : start + TILES_PER_PIECE], SourceInfo()
            pieces.append(piece)
        return pieces

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with self._first.reading():
            yield
        if self._pairing.agreement is not None:
            with self._first.reading(), self.about.versions.unchanged():
                pairs = itertools.starmap(self._open, self._tiles)
                list(in_order(_write_agreement, pairs, self._pairing.threads))


def _output_tile(folder: StrPath, name: str) -> Path:
    return Path(folder, f"{name}.tif")


def _write_agreement(pair: Pair) -> None:
    assert pair.pairing.agreement is not None
    Path(pair.pairing.agreement).parent.mkdir(parents=True, exist_ok=True)
    pair.write_agreement(threads=1)


def _in_group(name: str, read: Read) -> Batch:
    """A batch with its tile's name as the key of its group, before those of any blocks."""
    batch = read()
    tile = Column("`by_tile`", np.zeros(batch.true.values.size, np.uint8), objects([name]))
    return batch._replace(groups=combined([tile, batch.groups] if batch.groups else [tile]))


class Folder(NamedTuple):
    """`suffix` is how the names of its tiles end, and `option` the one that may give that."""

    path: str
    option: str | None = None
    suffix: str | None = None


def paired(folders: dict[str, Folder]) -> dict[str, dict[str, str]]:
    """For each name, the tile of each folder. A tile that lacks a partner is refused."""
    tiles = {role: _tiles(folder) for role, folder in folders.items()}
    for ours, theirs in itertools.permutations(folders, 2):
        if alone := [path for name, path in tiles[ours].items() if name not in tiles[theirs]]:
            raise InputError(
                f"{listing(alone)} in {folders[ours].path} has no partner in "
                f"{folders[theirs].path}.{_advice(folders[ours], folders[theirs])}"
            )
    return {name: {role: tiles[role][name] for role in tiles} for name in tiles["true"]}


def _is_no_tile(path: Path) -> bool:
    return path.name.startswith(".") or is_sidecar(path)


def _tiles(folder: Folder) -> dict[str, str]:
    """The tiles by their path in the folder, without the extension, so a.png pairs with a.tif."""
    if not (root := Path(folder.path)).is_dir():
        raise InputError(
            f"{folder.path} is not a folder, and a folder of tiles pairs only with another."
        )
    tiles: dict[str, str] = {}
    paths = files_below(root, _is_no_tile)
    for path in paths:
        name = _name(PurePosixPath(path.relative_to(root).as_posix()), folder.suffix)
        if name is not None and (first := tiles.setdefault(name, str(path))) != str(path):
            remedy = f" Choose one kind with `{folder.option}`, extension and all."
            raise InputError(
                f"{first} and {path} have one name, so their partner is ambiguous."
                f"{remedy if folder.option else ''}"
            )
    if paths and not tiles:
        raise InputError(
            f"`{folder.option}` is {quoted(folder.suffix)}, but no name in {folder.path} ends so. "
            f"It holds {listing((path.name for path in paths), 3)}."
        )
    if not tiles:
        raise InputError(f"{folder.path} holds no tiles.")
    return tiles


def _name(inside: PurePosixPath, suffix: str | None) -> str | None:
    """None for a file that lacks the suffix, which may be given with the extension or without."""
    for text in without_extension(inside), str(inside):
        if text.endswith(suffix or ""):
            return text.removesuffix(suffix or "").removesuffix("/")
    return None


def _advice(a: Folder, b: Folder) -> str:
    """The suffixes that would pair two folders, if there are any."""
    if not (a.option and b.option) or a.option == b.option:
        return ""
    try:
        ours, theirs = (list(_tiles(Folder(folder.path))) for folder in (a, b))
    except InputError:  # files that differ only by their extension
        return ""
    for start in _starts(ours[0]):
        left, right = _kinds(ours, start), _kinds(theirs, start)
        if fitting := [(x, y) for x in left for y in right if x != y and left[x] == right[y]]:
            flags = (
                " or ".join(f'`{folder.option}="{end}"`' for end in dict.fromkeys(ends) if end)
                for folder, ends in zip((a, b), zip(*fitting, strict=True), strict=True)
            )
            given = ", and ".join(filter(None, flags))
            return f" If partners differ only in how their names end, use {given}."
    return ""


def _starts(name: str) -> list[str]:
    """A name, and each part of it up to a mark such as _, the longest first."""
    cuts = [i for i in range(1, len(name)) if not name[i].isalnum()]
    return [name, *(name[:i] for i in reversed(cuts))]


def _kinds(names: list[str], start: str) -> dict[str, set[str]]:
    """Each ending that follows `start`, with the tiles that it would select.

    There are none unless those endings account for all of the names.
    """
    ends = [n.removeprefix(start) for n in names if n.startswith(start) and start in _starts(n)]
    if len(ends) > _MAX_KINDS or not all(name.endswith(tuple(ends)) for name in names):
        return {}
    return {end: {n.removesuffix(end) for n in names if n.endswith(end)} for end in ends}
