"""Every kind of result, and the loading of a saved file as the kind that it names."""

from collections.abc import Callable
from typing import TypeAlias, cast

from ._area.kind import AREA
from ._confusion.kind import CONFUSION
from ._confusion.result import Confusion
from ._files import StrPath, local_copy, size_of
from ._logits.kind import LOGITS
from ._logits.result import Logits
from ._multilabel.confusion import MultilabelConfusion
from ._multilabel.confusion_kind import MULTILABEL_CONFUSION
from ._multilabel.roc import MultilabelRoc
from ._multilabel.roc_kind import MULTILABEL_ROC
from ._reductions.reduction import Resources
from ._reductions.scratch import Scratch
from ._results import saving
from ._results.kind import AnyKind
from ._results.public import Addable
from ._roc.kind import ROC, SKETCH
from ._roc.multiclass.kind import MULTICLASS
from ._roc.multiclass.result import MulticlassRoc
from ._roc.result import Roc, RocSketch
from ._sample.kind import SAMPLE
from ._threads import thread_count

KINDS: tuple[AnyKind, ...] = (
    *(CONFUSION, LOGITS, AREA, ROC, SKETCH, MULTICLASS),
    *(MULTILABEL_CONFUSION, MULTILABEL_ROC, SAMPLE),
)
Saved: TypeAlias = (
    Confusion | Logits | Roc | RocSketch | MulticlassRoc | MultilabelConfusion | MultilabelRoc
)
_EXPANSION = 8  # how much larger than its file a ranking can be while it is merged


def load(path: StrPath) -> Saved:
    """The result that `save`, or the flag `--save`, wrote to the file at `path`.

    Examples:
        >>> fm.roc([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]).save("model.npz")
        >>> fm.load("model.npz").auc()
        0.75
    """
    result = _load(path, Resources(thread_count(None)))
    return cast("Saved", result)


def loader(paths: list[str], threads: int | None, scratch: Scratch) -> Callable[[str], Addable]:
    """Reads each of some files, and spills it unless all fit the scratch's budget together."""
    spills = _EXPANSION * sum(map(size_of, paths)) > scratch.budget
    resources = Resources(thread_count(threads), scratch if spills else None)
    return lambda path: _load(path, resources)


def _load(path: StrPath, resources: Resources) -> Addable:
    with local_copy(path) as file:
        return cast("Addable", saving.load(file, KINDS, resources))
