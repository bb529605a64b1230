"""The exact ROC through Dask: order each piece, then exchange ranges of score between workers."""

import functools
import math
from typing import Any

import dask
import numpy as np

from .._ranking.found import Found, Piles
from .._ranking.sorter import Rules, Sorter
from .._ranking.storage import Spill, parse_memory
from .client import active_client
from .reduce import tree, whole
from .remote import on_cluster

FAN_OUT = 8
"""How many ways a stage splits each part. Stages keep the graph near n·log(n) tasks, not n²."""

LOCAL_ENTRIES = 1 << 21
"""A result of up to this many sorted entries comes to the client, and outlives the cluster."""

_SAMPLES = 64


def rank(pieces: list[Any], rules: Rules, threads: int, spill: Spill | None) -> Found:
    """All pieces in order, on whichever scheduler is active."""
    order = dask.delayed(functools.partial(_order, rules), name="order")
    parts = [order(whole(piece)) for piece in pieces]
    if rules.sketch:
        return tree(_add_sketches, parts).compute()  # type: ignore[no-any-return]
    if (client := active_client()) is None:
        return _through_disk(parts, threads, spill or Spill(parse_memory(None), threads, None))
    parts = list(dask.persist(*parts))
    totals = tree(_add, [dask.delayed(_totals)(part) for part in parts])
    found, samples = dask.compute(totals, [dask.delayed(_sample)(part) for part in parts])
    entries = sum(size for sample in samples for size, _ in sample.values())
    if entries <= LOCAL_ENTRIES:
        return _add(*dask.compute(*parts))
    piles = [dask.delayed(Found.piles)(part) for part in parts]
    bounds = whole(_bounds(samples, len(parts)))
    ranges = dask.persist(*_exchange(piles, bounds, 0, len(parts)))
    del parts, piles, totals  # so that the workers can drop each as soon as it is split
    return on_cluster(found, ranges, client)


def _order(rules: Rules, piece: Any) -> Found:
    sorter = Sorter(rules, 1)
    sorter.add(piece.source(1))
    return sorter.finish()


def _add(*parts: Found) -> Found:
    return functools.reduce(functools.partial(Found.plus, threads=1), parts)


def _add_sketches(*parts: Found) -> Found:
    return _add(*parts).changed(lambda _, pile: pile.settled(1))


def _through_disk(parts: list[Any], threads: int, spill: Spill) -> Found:
    """On a local scheduler the client is the only machine, so it spills as any other source does."""
    total, held = None, 0
    for start in range(0, len(parts), 2 * threads):
        for found in dask.compute(*parts[start : start + 2 * threads]):
            held += 24 * sum(pile.size for pile in found.piles().values())
            if held > spill.budget:
                keep = spill.keeper()
                found = found.changed(lambda _, pile, keep=keep: pile.moved(spill, keep))  # type: ignore[misc]
            total = found if total is None else total.plus(found, threads)
    assert total is not None
    return total


def _totals(found: Found) -> Found:
    return found.changed(lambda _, pile: pile._replace(runs=()))


def _sample(found: Found) -> dict[Any, tuple[int, list[Any]]]:
    """The size of each pile, and scores that are evenly spaced through it."""
    samples = {}
    for key, pile in found.piles().items():
        step, scores = pile.size // _SAMPLES + 1, []
        for block in (block for run in pile.runs for block in run):
            data = block.data.load()
            scores += [
                data.part(i, i + 1).low for i in range(min(step, data.size) // 2, data.size, step)
            ]
        samples[key] = pile.size, scores
    return samples


def _bounds(samples: list[dict[Any, tuple[int, list[Any]]]], ranges: int) -> dict[Any, list[Any]]:
    """For each pile, the score at which each range but the first starts."""
    weighted: dict[Any, list[tuple[Any, float]]] = {}
    for sample in samples:
        for key, (size, scores) in sample.items():
            weighted.setdefault(key, []).extend((score, size / len(scores)) for score in scores)
    bounds = {}
    for key, entries in weighted.items():
        entries.sort()
        passed = np.cumsum([weight for _, weight in entries])
        starts = passed.searchsorted(passed[-1] * np.arange(1, ranges) / ranges) if entries else ()
        bounds[key] = [entries[i][0] for i in starts]
    return bounds


def _exchange(parts: list[Any], bounds: Any, first: int, stop: int) -> list[Any]:
    """From parts that together hold the ranges `first` to `stop`, one part for each range."""
    if stop - first == 1:
        return parts if len(parts) == 1 else [dask.delayed(_merge)(*parts)]
    stages = math.ceil(math.log(stop - first, FAN_OUT) - 1e-9)
    ways = math.ceil((stop - first) ** (1 / stages) - 1e-9)
    edges = [first + (stop - first) * way // ways for way in range(ways + 1)]
    splits = [dask.delayed(_split, nout=ways)(part, bounds, edges[1:-1]) for part in parts]
    ranges = []
    for way in range(ways):
        count = min(edges[way + 1] - edges[way], len(splits))
        merged = [dask.delayed(_merge)(*(s[way] for s in splits[i::count])) for i in range(count)]
        ranges += _exchange(merged, bounds, edges[way], edges[way + 1])
    return ranges


def _split(piles: Piles, bounds: dict[Any, list[Any]], edges: list[int]) -> list[Piles]:
    shares: list[Piles] = [{} for _ in range(len(edges) + 1)]
    for key, pile in piles.items():
        if pile.runs:
            for share, part in zip(
                shares, pile.split([bounds[key][edge - 1] for edge in edges]), strict=True
            ):
                share[key] = part
    return shares


def _merge(*shares: Piles) -> Piles:
    piles: Piles = {}
    for share in shares:
        for key, pile in share.items():
            piles[key] = piles[key].plus(pile, 1) if key in piles else pile
    return {key: pile.settled(1) for key, pile in piles.items()}
