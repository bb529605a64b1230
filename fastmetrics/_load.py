"""Read a saved result, trusting nothing in the file."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics_kernels.binning import BINS
from fastmetrics_kernels.jit import Array

from ._confusion.legend import Legend
from ._confusion.result import Confusion
from ._errors import InputError, SpillError
from ._inputs import dtypes
from ._inputs.labels import as_label, declared_labels
from ._inputs.skipped import Skipped
from ._ranking.blocks import Run, Steps, cut
from ._ranking.found import Ordered
from ._ranking.keys import sortable
from ._ranking.merge import Pile
from ._ranking.multiclass import ClassScores, MulticlassRoc
from ._ranking.order import STEP_BYTES
from ._ranking.result import Roc
from ._ranking.sketch import RocSketch
from ._ranking.storage import MEMORY, Storage
from ._ranking.target import Target
from ._save import FORMAT, VERSION
from ._threads import thread_count

Saved = Confusion | Roc | RocSketch | MulticlassRoc
State = dict[str, Any]

_DAMAGE = (zipfile.BadZipFile, LookupError, ValueError, TypeError, AttributeError, EOFError)


def load(path: Any) -> Saved:
    """The result that `save` wrote to a file."""
    return load_into(path, MEMORY, thread_count(None))


def load_into(path: Any, storage: Storage, threads: int) -> Saved:
    """The same, with an ROC's scores put into some storage as they are read."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        try:
            reader = _Reader(zipfile.ZipFile(file), Path(path).stat().st_size, storage, threads)
            manifest = json.loads(reader.array("manifest", "u").tobytes())
            _expect(manifest["format"] == FORMAT, "it has another format")
            if manifest["version"] <= VERSION:
                return reader.everything(manifest)
        except SpillError:
            raise
        except (*_DAMAGE, RuntimeError, OSError) as error:
            raise InputError(
                f"{path} is not a saved fastmetrics result, or is truncated or damaged ({error})."
            ) from None
    raise InputError(
        f"{path} was saved by a newer fastmetrics, in version {manifest['version']} of the format; "
        f"this one reads up to version {VERSION}. Upgrade to open it."
    )


def _expect(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, size: int, storage: Storage, threads: int) -> None:
        self._archive, self._unread = archive, size
        self._storage, self._keep, self._threads = storage, storage.keeper(), threads

    def array(self, name: str, kinds: str) -> Array:
        """A flat array. Together they may claim no more bytes than the file has."""
        with self._archive.open(f"{name}.npy") as member:
            _expect(np.lib.format.read_magic(member) == (1, 0), "an array's header is unknown")
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            _expect(
                len(shape) == 1 and dtype.kind in kinds and dtype.itemsize <= 8,
                "an array's type is wrong",
            )
            size = math.prod(shape) * dtype.itemsize
            self._unread -= size
            _expect(size >= 0 and self._unread >= 0, "it declares more data than it holds")
            values = np.frombuffer(member.read(size + 1), dtype)  # to its end, which checks the CRC
        _expect(values.shape == shape, "an array's length is wrong")
        return values.astype(dtype.newbyteorder("="), copy=False)

    def masses(self, name: str, weighted: bool) -> Array:
        values = self.array(name, "iuf" if weighted else "iu")
        values = values.astype(np.float64 if weighted else np.int64)
        _expect(((values >= 0) & (values < np.inf)).all(), "a count is negative or not finite")
        return values

    def everything(self, manifest: State) -> Saved:
        kind = manifest["kind"]
        result: Any = self._result(kind, manifest["result"])
        groups = {
            tuple(key) if isinstance(key := group["key"], list) else key: self._result(
                kind, group["result"]
            )
            for group in manifest["groups"]
        }
        if columns := tuple(map(str, manifest["group_columns"])):
            _expect(
                len(columns) == 1 or all(len(key) == len(columns) for key in groups),
                "a key is wrong",
            )
            result = result._with_groups(columns, groups)
        return result  # type: ignore[no-any-return]

    def _result(self, kind: str, state: State) -> Saved:
        counts = [*state["skipped"], state["n"]]
        _expect(
            len(counts) == 5 and all(type(n) is int and n >= 0 for n in counts), "a count is wrong"
        )
        skipped = Skipped(*counts)
        if kind == "confusion":
            return self._confusion(state, skipped)
        if kind == "multiclass_roc":
            return self._multiclass(state, skipped)
        _expect(kind in ("roc", "roc_sketch"), "its kind is unknown")
        return self._ranked(Roc if kind == "roc" else RocSketch, state, skipped)

    def _confusion(self, state: State, skipped: Skipped) -> Confusion:
        labels, basis = declared_labels(state["labels"]), state["basis"]
        _expect(basis in ("counts", "weights", "rescaled"), "its basis is unknown")
        _expect(state["declared"] in range(len(labels) + 1), "its order of classes is wrong")
        names = {as_label(label, "a name"): str(name) for label, name in state["names"]}
        ignored = frozenset(as_label(label, "a label") for label in state["ignored"])
        legend = Legend(
            labels, int(state["declared"]), ignored, names, bool(state["ambiguous_order"])
        )
        rows, columns, cells = state["cells"]
        index, masses = (
            (self.array(rows, "u"), self.array(columns, "u")),
            self.masses(cells, basis != "counts"),
        )
        _expect(index[0].size == index[1].size == masses.size, "its cells are uneven")
        _expect(basis != "counts" or sum(masses.tolist()) == skipped._counted, "its total is wrong")
        matrix = np.zeros((len(labels),) * 2, masses.dtype)
        np.add.at(matrix, index, masses)
        return Confusion._make(matrix, legend, skipped, basis)

    def _ranked(self, kind: type[Roc] | type[RocSketch], state: State, skipped: Skipped) -> Saved:
        dtype, weighted, positives = (
            dtypes.named(state["dtype"]),
            bool(state["weighted"]),
            state["positives"],
        )
        _expect(dtype.kind in "biuf" and dtype.itemsize <= 8, "its scores' type is wrong")
        _expect(type(positives) is int and 0 <= positives <= skipped._counted, "a count is wrong")
        run: Run = []
        highest = None
        for scores, *masses in state["blocks"]:
            values = self.array(scores, "iuf").astype(sortable(dtype))
            steps = Steps(values, *(self.masses(name, weighted) for name in masses))
            _expect(
                values.size == steps.positives.size == steps.negatives.size, "a block is uneven"
            )
            ascending = (values[1:] > values[:-1]).all() and steps.low <= steps.high
            _expect(
                ascending and (highest is None or highest < steps.low), "scores are out of order"
            )
            _expect((steps.positives + steps.negatives > 0).all(), "a score has no samples")
            _expect(kind is Roc or 0 <= steps.low <= steps.high < BINS, "a bin is unknown")
            highest = steps.high
            run += map(self._keep, cut(steps, self._storage.block_size(STEP_BYTES)))
        totals = sum(block.positives for block in run), sum(block.negatives for block in run)
        _expect(
            weighted or totals == (positives, skipped._counted - positives), "its total is wrong"
        )
        target = Target.given(state["pos_label"], state["one_vs_rest"], state["lower_is_positive"])
        target = target.meeting([as_label(v, "a label") for v in state["other_labels"]], "it")
        pile = Pile((run,) if run else (), dtype, weighted, self._storage)
        return kind._make(Ordered(pile, positives, skipped), target, self._threads)

    def _multiclass(self, state: State, skipped: Skipped) -> MulticlassRoc:
        labels = declared_labels(state["labels"])
        truth, scores = (
            self.array(state["truth"], "u"),
            [self.array(s, "biuf") for s in state["scores"]],
        )
        weights = None if state["weights"] is None else self.masses(state["weights"], True)
        columns = [truth, *scores, *([] if weights is None else [weights])]
        _expect(
            all(column.size == skipped._counted for column in columns), "its columns are uneven"
        )
        _expect(len(scores) == len(labels) > truth.max(initial=0), "its classes are wrong")
        _expect(not any(np.isnan(column).any() for column in scores), "a score is missing")
        for i, name in enumerate(state.get("dtypes", ())):
            _expect(dtypes.named(name) == scores[i].dtype, "its scores' type is wrong")
            scores[i] = scores[i].view(dtypes.named(name))
        data = ClassScores(truth.astype(np.uint16), scores, weights)
        lower = bool(state["lower_is_positive"])
        return MulticlassRoc(Legend(labels, len(labels)), data, skipped, lower, self._threads)
