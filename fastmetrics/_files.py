"""Write a file whole or not at all, and tell when two paths are one file."""

import contextlib
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ._errors import InputError


@contextlib.contextmanager
def whole_file(path: Any) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` only if the block succeeds."""
    draft = _new_draft(target := Path(path).resolve())
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Any) -> None:
    """Find out before the work starts whether its result could be written."""
    _new_draft(Path(path).resolve()).unlink()


def identity(path: Any) -> Any:
    """The same for every name of one file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return Path(str(path).replace("\0", "")).absolute()
    return status.st_dev, status.st_ino


def refuse_repeats(paths: Iterable[Any]) -> None:
    """Refuse an input that is given twice."""
    seen = set()
    for path in paths:
        if (file := identity(path)) in seen:
            raise InputError(f"{path} is given twice, which would count its samples twice.")
        seen.add(file)


def _new_draft(target: Path) -> Path:
    draft = target.parent / f".{target.stem[:50]}-{secrets.token_hex(4)}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {target}: it is a folder or a device, not a file.")
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    return draft
