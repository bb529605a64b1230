"""What a job needs from its input files, whatever their kind."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sized
from contextvars import ContextVar
from typing import Any

from .._confusion.result import Confusion
from .._engine import Data
from .._errors import InputError
from .._inputs import pairs
from .._inputs.batch import Missing, Read, Skipping, Source
from .._inputs.labels import Label
from .._inputs.text import parse_label
from .options import Options, listed

progress: ContextVar[Callable[[int, int | None], None] | None] = ContextVar(
    "progress", default=None
)
"""Told how many batches have been taken, and of how many if that is known."""


class Files(ABC):
    """Input files that have been opened and checked, but not yet read."""

    paths: list[Any]
    """Everything that will be read, and so must not be overwritten."""
    description: dict[str, Any]
    """The report's "source"."""
    group_columns: tuple[str, ...] = ()
    from_text = False
    missing: Missing | None = None
    """What to do with missing values, if the format settles it."""

    @property
    def title(self) -> str:
        """The main files, for messages."""
        return " and ".join(map(str, self.paths[:2]))

    @abstractmethod
    def reads(self, threads: int) -> Source:
        """The batches."""

    def source(self, threads: int) -> Iterator[Read]:
        """The batches, reporting progress."""
        reads, report = self.reads(threads), progress.get()
        for done, read in enumerate(reads):
            if report:
                report(done, len(reads) if isinstance(reads, Sized) else None)
            yield read

    def pieces(self) -> list[Data]:
        """Shares of the work that can be sent to other machines."""
        raise InputError("`scheduler` applies to rasters and to tables in files.")

    def reading(self) -> contextlib.AbstractContextManager[Any]:
        """The block within which the job runs."""
        return contextlib.nullcontext()

    def class_names(self, options: Options) -> dict[Label, str]:
        """The names of the classes."""
        return pairs.names(options.names, options.text_encoding, self.label)

    def review(self, matrix: Confusion) -> None:  # noqa: B027
        """Warn of anything about the counted classes that these files explain."""

    def glance(self) -> None:  # noqa: B027
        """Read a little here for `review`, when the rest is to be read on other machines."""

    def label(self, text: str) -> Any:
        """A label that was typed in an option, as these files would hold it."""
        return parse_label(text)

    def skipping(self, options: Options, *, scores: bool) -> Skipping:
        """The rules that the options set."""
        ignore_true = listed(options.ignore_true, self.label)
        missing = self.missing or options.missing or "raise"
        if scores:
            return Skipping(
                ignore_true, listed(options.ignore_score, parse_number), missing, "score"
            )
        return Skipping(ignore_true, listed(options.ignore_pred, self.label), missing)


def parse_number(text: str) -> Any:
    """A typed number, infinite and NaN ones too. Other text is left for the reader to refuse."""
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        return float(text)
    return text
