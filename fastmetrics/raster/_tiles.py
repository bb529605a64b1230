"""Two folders of tiles, paired by file name."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._engine import Data
from .._errors import InputError, listing
from .._inputs.batch import Read
from .._inputs.labels import Label
from .._jobs.files import Files
from .._jobs.options import Options

# What lies beside tiles without being one.
_SIDECARS = {
    *(
        ".xml",
        ".aux",
        ".ovr",
        ".msk",
        ".rrd",
        ".hdr",
        ".prj",
        ".stx",
        ".clr",
        ".qml",
        ".dbf",
        ".cpg",
    ),
    *(
        ".tfw",
        ".tifw",
        ".pgw",
        ".pngw",
        ".jgw",
        ".wld",
        ".txt",
        ".md",
        ".json",
        ".csv",
        ".db",
        ".ini",
    ),
}
TILES_PER_PIECE = 16


class Tiles(Files):
    """Each pair is opened as its turn comes. A mask or zones may be a folder of tiles too."""

    def __init__(
        self, true: str, pred: str, side: str, options: Options, open_pair: Callable[..., Files]
    ) -> None:
        options.refuse("agreement", because="to folders of tiles")
        folders = {"true": true, side: pred}
        for role in "mask", "zones":
            if (path := getattr(options, role)) is not None and Path(path).is_dir():
                folders[role] = str(path)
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
        self._first = first = self._open(self._tiles[0])
        self.paths = [
            true,
            pred,
            *first.paths,
            *(path for tile in self._tiles for path in tile.values()),
        ]
        self.description = copy.deepcopy(first.description) | {"tiles": len(self._tiles)}
        for role, folder in folders.items():
            self.description[role]["file"] = folder
        self.group_columns, self.missing = first.group_columns, first.missing

    def _open(self, tile: dict[str, str]) -> Files:
        extras: dict[str, Any] = {role: tile[role] for role in ("mask", "zones") if role in tile}
        return self._open_pair(
            tile["true"], tile[self._side], self._side, replace(self._options, **extras)
        )

    def reads(self, threads: int) -> Iterator[Read]:
        for tile in self._tiles:
            yield from self._open(tile).reads(threads)

    def pieces(self) -> list[Data]:
        whole = [
            {role: str(Path(path).absolute()) for role, path in t.items()} for t in self._tiles
        ]
        pieces: list[Data] = []
        for start in range(0, len(whole), TILES_PER_PIECE):
            piece = copy.copy(self)
            piece._tiles, piece.paths = whole[start : start + TILES_PER_PIECE], []
            pieces.append(piece)
        return pieces

    def reading(self) -> contextlib.AbstractContextManager[Any]:
        return self._first.reading()

    def class_names(self, options: Options) -> dict[Label, str]:
        return self._first.class_names(options)


def _tiles(folder: str) -> dict[str, str]:
    """The tiles by their path in the folder, without the suffix, so that a.png pairs with a.tif."""
    if not Path(folder).is_dir():
        raise InputError(
            f"{folder} is not a folder, and a folder of tiles pairs only with another."
        )
    tiles: dict[str, str] = {}
    for path in sorted(Path(folder).rglob("*")):
        inside = path.relative_to(folder)
        if (
            path.is_dir()
            or path.suffix.lower() in _SIDECARS
            or any(p[0] == "." for p in inside.parts)
        ):
            continue
        if (first := tiles.setdefault(inside.with_suffix("").as_posix(), str(path))) != str(path):
            raise InputError(f"{first} and {path} have one name, so their partner is ambiguous.")
    if not tiles:
        raise InputError(f"{folder} holds no tiles.")
    return tiles
