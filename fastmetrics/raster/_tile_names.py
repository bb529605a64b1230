"""Pair the tiles of folders by their names."""

import itertools
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .._errors import InputError, listing, quoted
from .._files import files_below

# What lies beside tiles without being one.
_SIDECARS = {
    *(".xml", ".aux", ".ovr", ".msk", ".rrd", ".hdr", ".prj", ".stx", ".clr", ".qml", ".rpb"),
    *(".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".j2w", ".bpw", ".gfw", ".wld"),
    *(".dbf", ".cpg", ".txt", ".md", ".json", ".csv", ".db", ".ini"),
}
_MAX_KINDS = 8


class Folder(NamedTuple):
    """`suffix` is how the names of its tiles end, and `option` the one that may give that."""

    path: str
    option: str | None = None
    suffix: str | None = None


def paired(folders: dict[str, Folder]) -> dict[str, dict[str, str]]:
    """For each name, the tile of each folder. A tile that lacks a partner is refused."""
    found = {role: _tiles(folder) for role, folder in folders.items()}
    for ours, theirs in itertools.permutations(folders, 2):
        if alone := [path for name, path in found[ours].items() if name not in found[theirs]]:
            raise InputError(
                f"{listing(alone)} in {folders[ours].path} has no partner in "
                f"{folders[theirs].path}.{_advice(folders[ours], folders[theirs])}"
            )
    return {name: {role: found[role][name] for role in found} for name in found["true"]}


def _is_no_tile(path: Path) -> bool:
    return path.name.startswith(".") or (path.suffix.lower() in _SIDECARS and not path.is_dir())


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
    for text in str(inside.with_suffix("")), str(inside):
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
