"""The exact ROC of more samples than memory holds."""

from types import TracebackType
from typing import Any, Self

from .._errors import InputError
from .._inputs.arrays import Arrays
from .._inputs.batch import Missing, Skipping
from .._threads import thread_count
from .result import Roc
from .sorter import Rules, Sorter
from .storage import Spill, parse_memory
from .target import Target


class RocAccumulator:
    """Takes samples batch by batch, and spills sorted runs to disk past a memory budget.

    Use it in a `with` block, from one thread. A result that was spilled works only inside it.

    Args:
        memory: The budget, in bytes or as text such as "512MB". By default 1GB.
        spill_dir: A folder on a real disk. By default the system's temporary folder.

    The other arguments are those of `fastmetrics.roc`.
    """

    def __init__(
        self,
        *,
        memory: int | str | None = None,
        spill_dir: Any = None,
        pos_label: Any = None,
        one_vs_rest: bool = False,
        lower_is_positive: bool = False,
        ignore_true: Any = None,
        ignore_score: Any = None,
        missing: Missing = "raise",
        threads: int | None = None,
    ) -> None:
        target = Target.given(pos_label, one_vs_rest, lower_is_positive)
        rules = Rules(target, Skipping.given(ignore_true, ignore_score, missing, "score"))
        self._threads = thread_count(threads)
        self._spill = Spill(parse_memory(memory), self._threads, spill_dir)
        self._sorter: Sorter | None = Sorter(rules, self._threads, self._spill)

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, where: Any = None
    ) -> None:
        """Add a batch, whose arrays may then be reused. A batch that is refused adds nothing."""
        sorter = self._open_sorter()
        arrays = Arrays(y_true, {"y_score": y_score}, sample_weight, where)
        source = list(arrays.source(self._threads))
        sorter.check(source)
        # Only part of the batch would be in if the disk filled, so nothing could be trusted.
        self._sorter = None
        sorter.add(source, copy=True)
        self._sorter = sorter

    def result(self) -> Roc:
        """The ROC of all batches so far."""
        found = self._open_sorter().finish()
        return Roc._make(found.pooled, found.target, self._threads)

    def _open_sorter(self) -> Sorter:
        if self._sorter is None:
            raise InputError("This RocAccumulator has closed, or an update failed part of the way.")
        return self._sorter

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._sorter = None
        self._spill.close()
