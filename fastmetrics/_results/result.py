"""What every result holds, groups and clusters included. Its methods are in public.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing
from .._inputs.group_keys import key_parts, key_table, listed_ranks
from .._inputs.labels import Label
from .._inputs.skipped import Skipped, counted
from .._inputs.slicings import SLICED, is_sliced
from .._inputs.source import SourceInfo
from .grouped import Grouped, add_groups
from .metric import Figure, Store
from .total import LazySum

if TYPE_CHECKING:
    from .kind import AnyKind

R = TypeVar("R", bound="Result")


class Result(ABC):
    """An immutable summary of some samples.

    A member without an underscore is public for good, so other packages come in through the
    functions below.
    """

    _skipped: Skipped
    _group_columns: tuple[str, ...] = ()
    _groups: LazySum[Grouped[Any]] = Grouped.of([], []).waiting()
    _clusters: LazySum[Grouped[Any]] | None = None
    _by_pixel = False
    """Whether the samples are pixels, which are not independent of their neighbours."""
    _square_size: tuple[float, ...] = ()
    """See `SourceInfo`. Squares of two sizes are different groups, even where they share a key."""
    _report: Any = None
    """The `Report` of the job behind this result, which stands in for its own figures."""

    @staticmethod
    @abstractmethod
    def _kind() -> "AnyKind":
        """This class's `Kind`, imported at first use, since most callers want only a number."""

    @property
    def n(self) -> int:
        """The number of samples counted, whatever their weight."""
        return counted(self._skipped)

    @property
    def skipped(self) -> Skipped:
        """The samples that were left out, by reason."""
        return self._skipped

    def _with_pooled_classes(self) -> Self:
        """A group's result with the classes that only other groups have."""
        return self

    def _with_classes(self, labels: Collection[Label]) -> Self:
        """This result with some classes that it may lack, for the sake of their own figures."""
        return self

    def _check_comparable(self, other: Self) -> None:  # noqa: B027
        """Refuse another result in which a figure's name has another meaning."""


def kind_of(result: Result) -> "AnyKind":
    """What kind of result this is."""
    return result._kind()


def bare_groups_of(result: R) -> Grouped[R]:
    """A result's groups as they are stored, without their clusters."""
    return result._groups.value(add_groups)


def clusters_of(result: R) -> Grouped[R] | None:
    """A result's clusters, or None if its samples came alone."""
    return None if result._clusters is None else result._clusters.value(add_groups)


def counted_once(result: R) -> R:
    """A result whose clusters hold each sample once. Those of slices hold it in each slicing."""
    parts = clusters_of(result)
    if parts is None or not is_sliced(parts.names):
        return result
    return with_clusters(pooled_only(result), parts.of_first_slicing)


def with_clusters(result: R, parts: Grouped[R] | None) -> R:
    """A copy of a result, with these clusters."""
    twin = twin_of(result)
    twin._clusters = None if parts is None else parts.waiting()
    return twin


def with_groups(result: R, groups: Grouped[R]) -> R:
    """A copy of a result, with the named groups that it pools."""
    twin = twin_of(result)
    twin._group_columns, twin._groups = groups.names, groups.waiting()
    return twin


def check_slicings(first: Result, second: Result) -> None:
    """Refuse to add slices unless each slicing will hold the samples of both results."""
    ours, theirs = (bare_groups_of(result).slicings for result in (first, second))
    if ours and theirs and ours != theirs:
        raise InputError(f"The results are sliced differently: by {ours} and by {theirs}.")


def with_square_size(result: R, size: Sequence[float]) -> R:
    """A result whose groups are marked as squares of some size, if there is one."""
    if not size:
        return result
    twin = twin_of(result)
    twin._square_size = tuple(map(float, size))
    return twin


def square_size_of(result: Result) -> tuple[float, ...]:
    """The extent of a result's groups along each axis, if they are squares of pixels."""
    return result._square_size if result._group_columns else ()


def refuse_squares(first: Sequence[float], second: Sequence[float], subject: str) -> NoReturn:
    """Refuse to pair groups that are squares of two sizes. `subject` names their two results."""
    ours, theirs = (" by ".join(f"{x:g}" for x in size) or "none" for size in (first, second))
    raise InputError(
        f"{subject} have different squares as groups: {ours}, and {theirs}, in the units of their "
        "keys. Make both with the same `by_block` and size of pixel."
    )


def pooled_only(result: R) -> R:
    """A result without its groups and clusters."""
    return with_groups(with_clusters(result, None), Grouped.of([], []))


def by_pixel(result: R, are_pixels: bool = True) -> R:
    """A result that is marked as one of pixels, if they are. Its intervals then need clusters."""
    if not are_pixels:
        return result
    twin = twin_of(result)
    twin._by_pixel = True
    return twin


def is_by_pixel(result: Result) -> bool:
    """Whether a result's samples are pixels."""
    return result._by_pixel


def check_independent(result: Result) -> None:
    """Refuse an interval of pixels that have no clusters."""
    if result._by_pixel and result._clusters is None:
        refuse_pixels()


def refuse_pixels() -> NoReturn:
    """Refuse an interval or a test that would take neighbouring pixels for independent."""
    raise InputError(
        "The samples are pixels or tokens, and neighbours are not independent, so an interval or a "
        "test would be far too sure. For arrays, give `clusters`, such as a key for each image or "
        "text, or flatten them if the samples are independent. For rasters, give `block`: the side "
        "of squares that are larger than the patches of error, or 1 if the pixels are independent."
    )


def twin_of(result: R) -> R:
    """A shallow copy, which the caller may change before anyone else sees it."""
    twin = object.__new__(type(result))  # not by `copy`, which works out what pickling needs
    vars(twin).update(vars(result))
    return twin


CLUSTER = "cluster"


class Clustering(NamedTuple):
    """How a source's clusters were counted: as groups are, under (*group, cluster) beside any."""

    groups: tuple[str, ...] = ()
    """The names of any keys before the cluster's."""
    named: Callable[[Array], Array] = np.asarray
    """The keys that the counted ones stand for."""

    @classmethod
    def of(cls, about: SourceInfo) -> "Clustering | None":
        """How the batches of a source hold its clusters, if it has any."""
        if not about.clustered:
            return None
        return cls(() if about.slicings else about.group_columns, about.keys_of or np.asarray)


def with_keys(pooled: R, by_key: Callable[[], Grouped[R]], about: SourceInfo) -> R:
    """A result with the groups and clusters of its source. `by_key` gives each key's result."""
    pooled, names = by_pixel(pooled, about.are_pixels), about.group_columns
    if not (names or about.clustered):
        return pooled
    if is_sliced(names) and not about.slicings:
        raise InputError(f"`by` names {listing(SLICED)}, as slices are keyed. Rename one column.")
    groups = by_key()
    if clustering := Clustering.of(about):
        pooled = clustered(pooled, groups, clustering._replace(groups=names))
        if not names:
            return pooled
        parts = clusters_of(pooled)
        assert parts is not None
        groups = parts.rollup(range(len(names)))
    elif about.keys_of:
        groups = Grouped(about.keys_of(groups.stored), groups.store)
    grouped = with_groups(pooled, groups.named(names, typed=about.typed_keys))
    return with_square_size(grouped, about.square_size)


def clustered(pooled: R, counted: Grouped[R], clustering: Clustering) -> R:
    """A result with the clusters that have just been counted."""
    names = *clustering.groups, CLUSTER
    parts = Grouped(clustering.named(counted.stored), counted.store, names, typed=False)
    unknown = keyless(parts.stored, bool(clustering.groups))
    refuse_keyless(sum(parts.store[number].n for number in unknown) // (len(parts.slicings) or 1))
    return with_clusters(pooled, parts)


def with_groups_as_clusters(result: R) -> R:
    """A result in which each group is one cluster. Its groups have one column of keys."""
    groups = bare_groups_of(result)
    keys = key_table([groups.stored, groups.stored])
    return clustered(result, Grouped(keys, groups.store), Clustering(groups.names))


def without_groups(result: R) -> R:
    """A result that keeps its clusters, but not the groups that they were counted in."""
    parts = clusters_of(result)
    clusters = None if parts is None else parts.rollup([len(parts.names) - 1])
    return with_clusters(pooled_only(result), clusters)


def refuse_keyless(samples: int) -> None:
    """Samples without a cluster could be one cluster or many, and neither may be guessed."""
    if samples:
        raise InputError(
            f"The cluster is missing for {samples:,} samples. Give each a key, its own if it "
            "came alone, or leave them out."
        )


def unit_numbers(keys: Array, in_groups: bool) -> Array:
    """The rank of each key's cluster. Text that spells a number ranks as that number does."""
    return listed_ranks(_cluster_keys(keys, in_groups)).astype(np.uint64)


def keyless(keys: Array, in_groups: bool) -> list[int]:
    """The positions of the keys that lack a cluster."""
    clusters = _cluster_keys(keys, in_groups)
    if clusters.dtype != object:
        return []
    return [i for i, key in enumerate(clusters.tolist()) if key is None]


def _cluster_keys(keys: Array, in_groups: bool) -> Array:
    return key_parts(keys, [-1]) if in_groups else keys


class WithClusters(Store[R]):
    """Groups whose results each get their own share of the clusters."""

    def __init__(self, groups: Grouped[R], parts: Grouped[R]) -> None:
        self._groups, self._parts = groups, parts

    @property
    def size(self) -> int:
        return self._groups.store.size

    def __getitem__(self, number: int) -> R:
        clusters = self._parts.within(self._groups.stored.item(number))
        return with_clusters(self._groups.store[number], clusters)

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        known = [figure for figure in figures if figure.metric.column]
        columns = dict(zip(known, self._groups.store.columns(known, numbers), strict=True))
        return self.fill_exactly(figures, numbers, list(map(columns.get, figures)))


def groups_of(result: R) -> Grouped[R]:
    """A result's groups. Each has its share of any clusters."""
    groups, parts = bare_groups_of(result), clusters_of(result)
    if parts is None or not groups.names:
        return groups
    return groups.holding(WithClusters(groups, parts))
