"""Exact confusion matrices, Kappa, ROC, AUC and CAP, at the speed of memory."""

from typing import TYPE_CHECKING

from ._version import __version__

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
    "__version__",
    "compare",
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

if TYPE_CHECKING:
    from ._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Load the library at first use, so that the command can take Ctrl-C while it loads."""
        if name not in __all__:
            hint = f"; write: from {__name__} import {name}" * (
                name in ("raster", "table", "sklearn")
            )
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
        from . import _public

        value = globals()[name] = getattr(_public, name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
