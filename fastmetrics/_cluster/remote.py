"""A ranking whose blocks stay on a cluster's workers."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import dask

from .._errors import InputError
from .._ranking.blocks import Block, Run, Sorted
from .._ranking.found import Found, Piles
from .._ranking.storage import Storage
from .reduce import whole


class _Remote(NamedTuple):
    """A block that stays on a worker."""

    size: int
    low: Any
    high: Any
    holder: Any
    """The delayed piles of its range."""
    key: Any
    position: int

    def load(self) -> Sorted:
        return dask.delayed(_pick)(self.holder, whole(self._replace(holder=None))).compute()  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        data = self if self.holder is None else self.load()
        return type(data), tuple(data)


def _pick(piles: Piles, remote: _Remote) -> Sorted:
    return piles[remote.key].runs[0][remote.position].data.load()


def _outline(piles: Piles) -> dict[Any, Run]:
    """The blocks without their scores."""
    return {
        key: [
            block._replace(
                data=_Remote(block.data.size, block.data.low, block.data.high, None, key, i)
            )
            for i, block in enumerate(pile.runs[0])
        ]
        for key, pile in piles.items()
        if pile.runs
    }


def on_cluster(found: Found, ranges: tuple[Any, ...], client: Any) -> Found:
    """Totals, with the blocks that the workers hold for each range."""
    storage = _Cluster(client)
    runs: dict[Any, list[Block]] = {}
    for holder, outline in zip(
        ranges, dask.compute(*map(dask.delayed(_outline), ranges)), strict=True
    ):
        for key, blocks in outline.items():
            runs.setdefault(key, []).extend(
                b._replace(data=b.data._replace(holder=holder)) for b in blocks
            )
    return found.changed(
        lambda key, pile: pile._replace(runs=(runs[key],) if key in runs else (), storage=storage)
    )


class _Cluster(Storage):
    """Keeps blocks on the workers, and sends the reading to them."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def map(self, read: Callable[[Any], Any], tasks: Iterable[Any], threads: int) -> Iterator[Any]:
        jobs = []
        for stretches in tasks:
            sources = [stretch.block.data for stretch in stretches]
            holders = [data.holder if isinstance(data, _Remote) else None for data in sources]
            bare = [
                _with_data(stretch, data._replace(holder=None))
                if isinstance(data, _Remote)
                else stretch
                for stretch, data in zip(stretches, sources, strict=True)
            ]
            jobs.append(
                dask.delayed(_read_there)(whole(functools.partial(_apply, read, bare)), *holders)
            )
        wave = 256  # so that a full curve streams to the client rather than floods it
        for start in range(0, len(jobs), wave):
            yield from dask.compute(*jobs[start : start + wave], scheduler=self._client)

    def check_open(self) -> None:
        if self._client.status != "running":
            raise InputError(
                "This result's scores were on a Dask cluster that is no longer connected. "
                "Read it, or save it, before closing the client."
            )


def _with_data(stretch: Any, data: Any) -> Any:
    return stretch._replace(block=stretch.block._replace(data=data))


def _read_there(apply: Callable[..., Any], *holders: Piles | None) -> Any:
    return apply(holders)


def _apply(
    read: Callable[[Any], Any], stretches: list[Any], holders: tuple[Piles | None, ...]
) -> Any:
    pairs = zip(stretches, holders, strict=True)
    return read(
        [s if piles is None else _with_data(s, _pick(piles, s.block.data)) for s, piles in pairs]
    )
