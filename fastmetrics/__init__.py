"""Exact confusion matrices, Kappa, ROC, AUC and CAP, at the speed of memory."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from ._version import __version__

__all__ = [
    "Confusion",
    "Estimate",
    "InputError",
    "Logits",
    "MulticlassRoc",
    "MultilabelConfusion",
    "MultilabelRoc",
    "Roc",
    "RocAccumulator",
    "RocSketch",
    "Stratified",
    "UndefinedMetricWarning",
    "__version__",
    "compare",
    "compare_auc",
    "confusion",
    "confusion_by",
    "load",
    "logits",
    "multiclass_roc",
    "multilabel_confusion",
    "multilabel_roc",
    "roc",
    "roc_by",
    "roc_sketch",
    "stratified",
]

if TYPE_CHECKING:
    from ._api import (
        confusion,
        confusion_by,
        logits,
        multiclass_roc,
        roc,
        roc_by,
        roc_sketch,
        stratified,
    )
    from ._area.result import Stratified
    from ._catalog import load
    from ._compare import compare, compare_auc
    from ._confusion.result import Confusion
    from ._errors import InputError, UndefinedMetricWarning
    from ._estimate import Estimate
    from ._logits.result import Logits
    from ._multilabel.confusion import MultilabelConfusion
    from ._multilabel.functions import multilabel_confusion, multilabel_roc
    from ._multilabel.roc import MultilabelRoc
    from ._roc.evaluate import RocAccumulator
    from ._roc.multiclass.result import MulticlassRoc
    from ._roc.result import Roc, RocSketch
else:
    _NAMES = {  # that are not in `_api`, by module
        "._area.result": ["Stratified"],
        "._catalog": ["load"],
        "._compare": ["compare", "compare_auc"],
        "._confusion.result": ["Confusion"],
        "._errors": ["InputError", "UndefinedMetricWarning"],
        "._estimate": ["Estimate"],
        "._logits.result": ["Logits"],
        "._multilabel.confusion": ["MultilabelConfusion"],
        "._multilabel.functions": ["multilabel_confusion", "multilabel_roc"],
        "._multilabel.roc": ["MultilabelRoc"],
        "._roc.evaluate": ["RocAccumulator"],
        "._roc.multiclass.result": ["MulticlassRoc"],
        "._roc.result": ["Roc", "RocSketch"],
    }
    _MODULES = {name: module for module, names in _NAMES.items() for name in names}

    def __getattr__(name: str) -> object:
        """Load a name at first use, so that a call loads only what it needs.

        The command can then also take Ctrl-C while the library loads.
        """
        if name not in __all__:
            hint = f"; write: from {__name__} import {name}" * (
                name in ("raster", "table", "sklearn")
            )
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
        module = _import_module(_MODULES.get(name, "._api"), __name__)
        value = globals()[name] = getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
