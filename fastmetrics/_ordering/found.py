"""What ordering a source comes to: piles of runs, pooled and by group, with their accounts."""

import enum
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias

from .._inputs.skipped import Skipped
from .piles import Pile
from .target import Target

Piles: TypeAlias = dict[Hashable, Pile]


class _Key(enum.Enum):
    POOLED = "a key that no group can have"


class Ordered(NamedTuple):
    """Some samples in runs, and their account."""

    pile: Pile
    positives: int
    skipped: Skipped

    def plus(self, other: "Ordered", threads: int) -> "Ordered":
        """Both sets of samples."""
        pile = self.pile.plus(other.pile, threads)
        return Ordered(pile, self.positives + other.positives, self.skipped + other.skipped)


class Found(NamedTuple):
    """All samples, each group's, and the target with the labels that were met."""

    pooled: Ordered
    groups: dict[Hashable, Ordered]
    target: Target

    def plus(self, other: "Found", threads: int) -> "Found":
        """What both sources together come to."""
        target, groups = self.target.join(other.target), dict(self.groups)
        for key, ordered in other.groups.items():
            groups[key] = groups[key].plus(ordered, threads) if key in groups else ordered
        return Found(self.pooled.plus(other.pooled, threads), groups, target)

    def settled(self) -> "Found":
        """The same samples, with each pile in one run."""
        return self.changed(lambda _, pile: pile.settled(1))

    def piles(self) -> Piles:
        """The pooled pile and each group's."""
        return {_Key.POOLED: self.pooled.pile} | {k: group.pile for k, group in self.groups.items()}

    def changed(self, change: Callable[[Hashable, Pile], Pile]) -> "Found":
        """The same accounts, with each of `piles` replaced."""
        pooled = self.pooled._replace(pile=change(_Key.POOLED, self.pooled.pile))
        groups = {k: group._replace(pile=change(k, group.pile)) for k, group in self.groups.items()}
        return Found(pooled, groups, self.target)
