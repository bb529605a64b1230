"""Table formats in which a log, not the folder, says which files are the table."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from .._errors import InputError, warn

_LOGS = {
    "a Delta Lake table": "_delta_log",
    "a Hudi table": ".hoodie",
    "an Iceberg table": "metadata/[v0-9]*.metadata.json*",
    "a Paimon table": "snapshot/snapshot-[0-9]*",
    "the output of Spark streaming, with _spark_metadata": "_spark_metadata",
}


def refuse_logged(folders: Iterable[Path]) -> None:
    """Refuse folders that are such a table, or lie in one."""
    for root, kind in _tables_around(folders).items():
        raise InputError(
            f"{root} is {kind}. Its log says which files count, and others may hold rows that "
            "were overwritten, deleted or never committed. Export its current rows to Parquet."
        )


def warn_of_logged(files: Iterable[Path]) -> None:
    """Files that are named one by one are read, but a shell's * knows nothing of the log."""
    folders = Counter(file.parent.resolve() for file in files)
    for root, kind in _tables_around(folders).items():
        if sum(n for folder, n in folders.items() if folder.is_relative_to(root)) > 1:
            warn(
                f"{root} is {kind}, whose log was not read. Unless the files given are exactly "
                "its current ones, rows that were overwritten or deleted are counted."
            )


def _tables_around(folders: Iterable[Path]) -> dict[Path, str]:
    resolved = [folder.resolve() for folder in dict.fromkeys(folders)]
    roots = dict.fromkeys(root for folder in resolved for root in (folder, *folder.parents))
    return {root: kind for root in roots for kind, log in _LOGS.items() if _holds(root, log)}


def _holds(folder: Path, pattern: str) -> bool:
    with contextlib.suppress(OSError):  # a folder further up may be closed to us
        return any(folder.glob(pattern))
    return False
