"""A caller's two matrices of samples by labels, in any container, as a source."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays.alignment import check_rows, is_lazy
from .._arrays.arrays import Arrays, ScoreBlock
from .._arrays.class_scores import GivenScores
from .._arrays.devices import DeviceArray, without_copy
from .._arrays.leading_keys import Keying
from .._errors import InputError
from .._inputs.class_columns import Labels
from .._inputs.containers import is_instance, is_sparse, ranked
from .._inputs.labels import declared_labels
from .pairing import LabelColumns, pair


class LabelMatrices(NamedTuple):
    """The truth and the prediction, each with a column for each label, in one order."""

    labels: Labels
    blocks: dict[str, ScoreBlock]
    first: tuple[str, Any]
    """The truth of the first label under its name. It has the shape of the samples."""

    @classmethod
    def of(
        cls, y_true: object, name: str, y_pred: object, axis: int, labels: object
    ) -> "LabelMatrices":
        """Pair the columns, and read no cell. `name` is that of the prediction."""
        true, pred = _given("y_true", y_true, axis), _given(name, y_pred, axis)
        check_rows({"y_true": y_true, name: y_pred})
        declared = None if labels is None else declared_labels(labels)
        along = "" if true.frame else f" along `label_axis={axis}`"
        pairing = pair(
            LabelColumns("y_true", true.columns, along), LabelColumns(name, pred.columns), declared
        )
        blocks = {"y_true": _block(true, pairing.true), name: _block(pred, pairing.pred)}
        cells = blocks["y_true"].scores
        if isinstance(cells, dict):
            return cls(pairing.labels, blocks, next(iter(cells.items())))
        cells = cells.tensor if isinstance(cells, DeviceArray) else cells
        first = cells[..., 0] if true.frame is None else next(iter(true.frame.values()))
        return cls(pairing.labels, blocks, ("y_true[0]", first))

    def source(self, weights: object, where: object, by: object, clusters: object) -> Arrays:
        """The matrices with what else is given for each sample."""
        name, first = self.first
        keys = Keying.of(first, by, clusters)
        return Arrays(first, self.blocks, weights, where, keys, true_name=name)


def _given(name: str, data: Any, axis: int) -> GivenScores:
    if is_sparse(data):
        data = data.toarray()
    try:
        given = GivenScores.of(name, data, axis)
    except InputError as error:
        raise InputError(str(error).replace("class_axis", "label_axis")) from None
    if given.frame is None and len(given.data.shape) < 2:
        raise InputError(
            f"{name} has one dimension; give a row for each sample, with a column for each label."
        )
    return given


def _block(given: GivenScores, order: Sequence[int]) -> ScoreBlock:
    """One array with the labels last if the cells are stored so, and otherwise their columns."""
    data, is_in_order = given.data, order == list(range(len(order)))
    if is_instance(data, "pandas", "DataFrame") and is_in_order:
        dtype, *others = set(data.dtypes)
        if not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return ScoreBlock(data.to_numpy())
    if given.frame is None and is_in_order and not is_instance(data, "xarray", "DataArray"):
        array = data if is_lazy(data) else without_copy(given.name, data)
        others = [axis for axis in range(array.ndim) if axis != given.axis]
        return ScoreBlock(array.transpose((*others, given.axis)))
    columns = list(given.by_class().items())
    return ScoreBlock(
        {name: ranked(name, cells, ()) for name, cells in map(columns.__getitem__, order)}
    )
