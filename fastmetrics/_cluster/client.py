"""Reach a Dask scheduler."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .._errors import InputError

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[None]:
    """Run Dask's graphs on a scheduler, given as an address or as a client."""
    import distributed

    with contextlib.ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                )
                client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot use the `scheduler` at {scheduler}: {error}") from None
        stack.enter_context(client.as_current())
        yield


def active_client() -> Any:
    """The distributed client that Dask would compute with now, or None for a local scheduler."""
    import dask.base

    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    distributed = sys.modules.get("distributed")
    return owner if distributed and isinstance(owner, distributed.Client) else None
