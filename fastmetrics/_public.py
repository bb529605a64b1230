"""The names that `import fastmetrics` gives."""

from ._api import (
    compare_auc,
    confusion,
    confusion_by,
    multiclass_roc,
    roc,
    roc_by,
    roc_sketch,
    stratified,
)
from ._confusion.result import Confusion
from ._confusion.stratified import Stratified
from ._errors import InputError, UndefinedMetricWarning
from ._estimate import Estimate
from ._load import load
from ._ranking.accumulator import RocAccumulator
from ._ranking.multiclass import MulticlassRoc
from ._ranking.result import Roc
from ._ranking.sketch import RocSketch

__all__ = [
    "Confusion",
    "Estimate",
    "InputError",
    "MulticlassRoc",
    "Roc",
    "RocAccumulator",
    "RocSketch",
    "Stratified",
    "UndefinedMetricWarning",
    "compare_auc",
    "confusion",
    "confusion_by",
    "load",
    "multiclass_roc",
    "roc",
    "roc_by",
    "roc_sketch",
    "stratified",
]
