"""Stands for `pyarrow.compute`, which is slow to load, until one of its functions is needed."""

from typing import Any


def __getattr__(name: str) -> Any:
    import pyarrow.compute

    return getattr(pyarrow.compute, name)
