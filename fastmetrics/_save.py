"""Write a result as the .npz archive that docs/formats.md describes."""

import json
import zipfile
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from ._errors import InputError, quoted
from ._files import whole_file
from ._inputs import dtypes

FORMAT = "fastmetrics"
VERSION = 1

Put: TypeAlias = Callable[[Array], str]
"""Stores an array, and returns the name by which the manifest refers to it."""


def save(result: Any, path: Any) -> None:
    """Write a result and its groups, one array at a time, so that a spilled one streams."""
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def put(array: Array, name: str | None = None) -> str:
            name = name or str(len(archive.filelist))
            with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array.view(array.dtype.str), allow_pickle=False)
            return name

        def state(part: Any) -> dict[str, Any]:
            skipped = part.skipped
            counts = [skipped.excluded, skipped.true_only, skipped.pred_only, skipped.both]
            return {"n": part.n, "skipped": counts} | _STATES[part._kind](part, put)

        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "kind": result._kind,
            "result": state(result),
            "group_columns": result._notes.group_columns,
            "groups": [{"key": key, "result": state(part)} for key, part in result.groups.items()],
        }
        text = json.dumps(manifest, default=_refuse_key)
        put(np.frombuffer(text.encode(), np.uint8), "manifest")


def _refuse_key(key: Any) -> None:
    raise InputError(f"The group key {quoted(key)} cannot be saved; keys are numbers or text.")


def _confusion(result: Any, put: Put) -> dict[str, Any]:
    legend, matrix = result._legend, result.matrix
    rows, columns = matrix.nonzero()
    return {
        "labels": legend.labels,
        "declared": legend.declared,
        "ambiguous_order": legend.ambiguous,
        "ignored": sorted(legend.ignored, key=str),
        "names": list(legend.names.items()),
        "basis": result._basis,
        "cells": [put(_narrow(rows)), put(_narrow(columns)), put(matrix[rows, columns])],
    }


def _ranked(result: Any, put: Put) -> dict[str, Any]:
    target, blocks = result._target, []
    for block in result._ranking.run:
        scores, positives, negatives = block.data.load().steps()
        blocks.append([put(scores), put(_narrow(positives)), put(_narrow(negatives))])
    return {
        "positives": result.positives,
        "pos_label": target.pos_label,
        "other_labels": sorted(target.others, key=str),
        "one_vs_rest": target.one_vs_rest,
        "lower_is_positive": target.lower_is_positive,
        "dtype": dtypes.name_of(result._pile.dtype),
        "weighted": result._pile.weighted,
        "blocks": blocks,
    }


def _multiclass(result: Any, put: Put) -> dict[str, Any]:
    truth, scores, weights = result._data
    return {
        "labels": result.labels,
        "lower_is_positive": result._lower,
        "truth": put(truth),
        "scores": list(map(put, scores)),
        "dtypes": [dtypes.name_of(column.dtype) for column in scores],
        "weights": None if weights is None else put(weights),
    }


def _narrow(counts: Array) -> Array:
    if counts.dtype.kind == "f":
        return counts
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


_STATES = {
    "confusion": _confusion,
    "roc": _ranked,
    "roc_sketch": _ranked,
    "multiclass_roc": _multiclass,
}
