"""The account of samples that were not counted."""

import functools
from dataclasses import dataclass


@dataclass(frozen=True)
class Skipped:
    """Samples that were left out.

    `excluded` were left out by `where` or a mask. `true_only` lacked only a truth, `pred_only`
    lacked only a prediction, and `both` lacked the two.

    Examples:
        >>> result = fm.confusion([0, 1, 1, 255], [0, 1, 0, 1], ignore_true=255)
        >>> result.n, result.skipped.true_only, result.skipped.share
        (3, 1, 0.25)
    """

    excluded: int = 0
    true_only: int = 0
    pred_only: int = 0
    both: int = 0
    _counted: int = 0

    @property
    def total(self) -> int:
        """All skipped samples."""
        return self.excluded + self.true_only + self.pred_only + self.both

    @property
    def share(self) -> float:
        """Skipped samples as a share of the input."""
        return self.total / (self.total + self._counted) if self.total else 0.0

    def __add__(self, other: "Skipped") -> "Skipped":
        return Skipped(
            self.excluded + other.excluded,
            self.true_only + other.true_only,
            self.pred_only + other.pred_only,
            self.both + other.both,
            self._counted + other._counted,
        )

    def __repr__(self) -> str:
        return f"Skipped({', '.join(f'{key}={value}' for key, value in as_dict(self).items())})"


@functools.lru_cache(256)
def account_of(samples: int, true_only: int) -> Skipped:
    """The account of a batch. Those of a loop are much alike, and making one is slow."""
    return Skipped(true_only=true_only, _counted=samples)


def counted(skipped: Skipped) -> int:
    """The samples that were not skipped."""
    return skipped._counted


def as_dict(skipped: Skipped) -> dict[str, float]:
    """The public figures of an account."""
    keys = ("total", "share", "excluded", "true_only", "pred_only", "both")
    return {key: getattr(skipped, key) for key in keys}
