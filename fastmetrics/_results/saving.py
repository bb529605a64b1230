"""Save a result in the format that docs/internals.md describes, and load it again."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, SpillError
from .._files import StrPath, whole_file
from .._inputs.group_keys import as_keys, columns_of, united
from .._inputs.skipped import Skipped
from .._inputs.slicings import by_slicing
from .._plain import Json
from .._reductions.reduction import Resources
from .archive import Reader, expect
from .grouped import Grouped
from .kind import AnyKind, Saving
from .result import (
    Result,
    bare_groups_of,
    by_pixel,
    clusters_of,
    is_by_pixel,
    kind_of,
    square_size_of,
    with_clusters,
    with_groups,
    with_square_size,
)

FORMAT = "fastmetrics"
VERSION = 3

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    ArithmeticError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    EOFError,
    RuntimeError,
    OSError,
)


def save(result: Result, path: StrPath) -> None:
    """Write a result and its groups, one array at a time, so that a spilled one streams."""
    kind = kind_of(result)
    groupings = {"groups": bare_groups_of(result), "clusters": clusters_of(result)}
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def put(array: Array, name: str | None = None) -> str:
            name = name or str(len(archive.filelist))
            with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array.view(array.dtype.str), allow_pickle=False)
            return name

        def state(part: Result) -> Json:
            assert kind.saving is not None
            skipped = part.skipped
            counts = [skipped.excluded, skipped.true_only, skipped.pred_only, skipped.both]
            return {"n": part.n, "skipped": counts} | kind.saving.write(part, put)

        def grouping(groups: Grouped[Result]) -> Json:
            keys, store = groups.stored, groups.store
            columns = store.write(put)
            return {
                "names": groups.names,
                "typed": groups.typed,
                "keys": put(keys) if keys.dtype.kind in "iu" else keys.tolist(),
                "columns": columns,
                "results": None if columns else [state(store[i]) for i in range(keys.size)],
            }

        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "kind": kind.name,
            "result": state(result),
            "by_pixel": is_by_pixel(result),
            "square_size": square_size_of(result),
            "groupings": {
                name: grouping(keyed.with_plain_keys())
                for name, keyed in groupings.items()
                if keyed is not None and keyed.names
            },
        }
        text = json.dumps(manifest)
        put(np.frombuffer(text.encode(), np.uint8), "manifest")


def load(path: StrPath, kinds: Iterable[AnyKind], resources: Resources) -> Result:
    """The result in a file, which is of one of these kinds."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        try:
            reader = Reader(zipfile.ZipFile(file), Path(path).stat().st_size, resources)
            manifest = json.loads(reader.array("manifest", "u").tobytes())
            expect(manifest["format"] == FORMAT, "it has another format")
            if manifest["version"] <= VERSION:
                return _with_its_groups(manifest, kinds, reader)
        except SpillError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not a saved fastmetrics result, or is truncated or damaged ({error})."
            ) from None
    raise InputError(
        f"{path} was saved by a newer fastmetrics, in version {manifest['version']} of the format; "
        f"this one reads up to version {VERSION}. Upgrade to open it."
    )


def _with_its_groups(manifest: Json, kinds: Iterable[AnyKind], reader: Reader) -> Result:
    known = [kind.saving for kind in kinds if kind.saving and kind.name == manifest["kind"]]
    expect(known, "its kind is unknown")
    (saving,) = known

    def read(state: Json) -> Result:
        counts = [*state["skipped"], state["n"]]
        whole = all(type(n) is int and n >= 0 for n in counts)
        expect(len(counts) == 5 and whole, "a count is wrong")
        result: Result = saving.read(state, Skipped(*counts), reader)
        return result

    result = pooled = read(manifest["result"])
    groupings = _groupings(manifest)
    if state := groupings.get("groups"):
        result = with_groups(result, _grouping(state, pooled, saving, read, reader))
    if state := groupings.get("clusters"):
        parts = _grouping(state, pooled, saving, read, reader)
        expect(parts.names[:-1] == bare_groups_of(result).names, "its clusters are wrong")
        result = with_clusters(result, parts)
    result = with_square_size(result, manifest.get("square_size", ()))
    return by_pixel(result, bool(manifest.get("by_pixel")))


def _grouping(
    state: Json,
    pooled: Result,
    saving: Saving[Result],
    read: Callable[[Json], Result],
    reader: Reader,
) -> Grouped[Result]:
    names, keys = tuple(map(str, state["names"])), state["keys"]
    if isinstance(keys, str):
        keys = reader.array(keys, "iu")
    else:
        keys = as_keys([tuple(key) if isinstance(key, list) else key for key in keys])
    stored, (numbers,) = united([keys])
    expect(names and stored.size == keys.size, "a key is wrong")
    is_wide = len(names) > 1 and keys.size
    expect(not is_wide or len(columns_of(keys)) == len(names), "a key is wrong")
    reader.slicings = len(by_slicing(names, keys))
    if state["columns"] is None:
        expect(len(state["results"]) == keys.size, "its groups are uneven")
        groups = Grouped.of(keys.tolist(), list(map(read, state["results"])))
    else:
        expect((numbers[1:] > numbers[:-1]).all(), "its keys are out of order")
        if saving.read_groups is None:
            raise ValueError("its kind has no columns")
        groups = Grouped(stored, saving.read_groups(pooled, state["columns"], keys.size, reader))
    return groups.named(names, typed=bool(state["typed"]))


def _groupings(manifest: Json) -> Json:
    if manifest["version"] > 1:
        return dict(manifest["groupings"])
    groups = {
        "names": manifest["group_columns"],
        "typed": False,
        "keys": [group["key"] for group in manifest["groups"]],
        "columns": None,
        "results": [group["result"] for group in manifest["groups"]],
    }
    return {"groups": groups} if groups["names"] else {}
