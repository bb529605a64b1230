"""Two folders of tiles, paired by file name."""

import contextlib
import copy
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._errors import InputError, collect_warnings, listing, warn
from .._files import files_below
from .._inputs.batch import Reads
from .._inputs.labels import as_values
from .._inputs.source import About, Labeling, Source
from .._jobs.options import Options
from .._plain import Json
from ._sides import Pair, Together, spread

# What lies beside tiles without being one.
_SIDECARS = {
    *(".xml", ".aux", ".ovr", ".msk", ".rrd", ".hdr", ".prj", ".stx", ".clr", ".qml", ".rpb"),
    *(".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".j2w", ".bpw", ".gfw", ".wld"),
    *(".dbf", ".cpg", ".txt", ".md", ".json", ".csv", ".db", ".ini"),
}
TILES_PER_PIECE = 16


class Tiles(Source):
    """Each pair is opened as its turn comes. A mask or zones may be a folder of tiles too."""

    def __init__(
        self, true: str, pred: str, side: str, options: Options, open_pair: Callable[..., Pair]
    ) -> None:
        options.refuse("agreement", because="to folders of tiles")
        folders = {"true": true, side: pred}
        for role in "mask", "zones":
            if (path := getattr(options, role)) is not None and Path(path).is_dir():
                folders[role] = str(path)
        rivals = {
            f"challenger {i}": str(path) for i, path in enumerate(as_values(options.challenger))
        }
        folders |= rivals
        listings = {role: _tiles(folder) for role, folder in folders.items()}
        for role, tiles in listings.items():
            for other, partners in listings.items():
                if alone := [path for name, path in tiles.items() if name not in partners]:
                    raise InputError(
                        f"{listing(alone)} in {folders[role]} has no partner in {folders[other]}."
                    )
        self._tiles = [
            {role: listings[role][name] for role in listings} for name in listings["true"]
        ]
        self._side, self._options, self._open_pair = side, options, open_pair
        self._together = Together(Path(true).absolute())
        self._warned: set[str] = set()
        self._first = first = self._open(self._tiles[0])
        described: Json = first.about.described | {"tiles": len(self._tiles)}
        self.about = replace(
            first.about,
            title=f"{true} and {pred}",
            paths=[*first.about.paths, *(path for tile in self._tiles for path in tile.values())],
            described=described
            | {
                role: described[role] | {"file": folder}
                for role, folder in folders.items()
                if role not in rivals
            },
            challengers=tuple(
                {"pred": own["pred"] | {"file": folder}}
                for own, folder in zip(first.about.challengers, rivals.values(), strict=True)
            ),
        )

    @property
    def labeling(self) -> Labeling:
        """The first pair's, which reviews them all, since they share one survey."""
        return self._first.labeling

    def _open(self, tile: dict[str, str]) -> Pair:
        extras: dict[str, Any] = {role: tile[role] for role in ("mask", "zones") if role in tile}
        rivals = [path for role, path in tile.items() if role.startswith("challenger")]
        options = replace(self._options, challenger=rivals or None, **extras)
        with collect_warnings() as warnings:
            files = self._open_pair(
                tile["true"], tile[self._side], self._side, options, self._together
            )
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
        for tile in self._tiles:
            yield from self._open(tile).reads(threads)

    def _glance(self) -> None:
        for tile in self._tiles:
            self._open(tile)
        for tile in spread(self._tiles):
            self._open(tile).glance()

    def pieces(self) -> list[Source]:
        self._glance()
        whole = [
            {role: str(Path(path).absolute()) for role, path in t.items()} for t in self._tiles
        ]
        pieces: list[Source] = []
        for start in range(0, len(whole), TILES_PER_PIECE):
            piece = copy.copy(self)
            piece._tiles, piece.about = whole[start : start + TILES_PER_PIECE], About()
            pieces.append(piece)
        return pieces

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return self._first.reading()


def _is_no_tile(path: Path) -> bool:
    return path.name.startswith(".") or (path.suffix.lower() in _SIDECARS and not path.is_dir())


def _tiles(folder: str) -> dict[str, str]:
    """The tiles by their path in the folder, without the suffix, so that a.png pairs with a.tif."""
    if not Path(folder).is_dir():
        raise InputError(
            f"{folder} is not a folder, and a folder of tiles pairs only with another."
        )
    tiles: dict[str, str] = {}
    for path in files_below(Path(folder), _is_no_tile):
        inside = path.relative_to(folder)
        if (first := tiles.setdefault(inside.with_suffix("").as_posix(), str(path))) != str(path):
            raise InputError(f"{first} and {path} have one name, so their partner is ambiguous.")
    if not tiles:
        raise InputError(f"{folder} holds no tiles.")
    return tiles
