"""Which samples are the positives."""

import threading
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import coding
from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted
from .._inputs.coding import factorize, tally
from .._inputs.column import Column, as_bits
from .._inputs.labels import Label, as_label, check_one_kind, sort_key

MAX_OTHERS = 1000


class Target(NamedTuple):
    """What the scores are meant to find, and which way they run."""

    pos_label: Label | None = None
    """None if the caller named none, which makes 1 the positive label."""
    one_vs_rest: bool = False
    lower_is_positive: bool = False
    others: frozenset[Label] = frozenset()
    """The negative label, once it has been met; with `one_vs_rest`, some of them."""
    logits: bool = False
    """Whether the scores are the log-odds of the positive class."""

    @classmethod
    def given(
        cls, pos_label: object, one_vs_rest: bool, lower_is_positive: bool, logits: bool = False
    ) -> "Target":
        """The target that a caller's arguments set."""
        label = None if pos_label is None else as_label(pos_label, "`pos_label`")
        check_logits(logits, lower_is_positive)
        return cls(label, bool(one_vs_rest), bool(lower_is_positive), logits=bool(logits))

    @property
    def positive(self) -> Label:
        """The positive label."""
        return 1 if self.pos_label is None else self.pos_label

    def meeting(self, labels: list[Label], name: str) -> "Target":
        """This target after checking more of the truth's labels."""
        positive = self.positive
        new = [label for label in labels if label != positive and label not in self.others]
        if not new or len(self.others) == MAX_OTHERS:
            return self
        others = sorted(self.others.union(new), key=sort_key) if self.others or new[1:] else new
        if self.pos_label is None and others not in ([0], [-1]):
            raise InputError(
                f"{name} holds {listing(sorted({*others, *labels}, key=sort_key))}, so the "
                "positive class is not implied. Name it in `pos_label`."
                + (f" {_THIRD_LABEL}" if len({*others, *labels}) > 2 else "")
            )
        if len(others) > 1 and not self.one_vs_rest:
            raise InputError(
                f"{name} holds {listing(others)} apart from the positive label "
                f"{quoted(self.positive)}. Check `pos_label`. {_THIRD_LABEL}"
            )
        return Target(*self[:3], frozenset(others[:MAX_OTHERS]), self.logits)

    def join(self, other: "Target") -> "Target":
        """The target of two results together, which must agree."""
        if self.positive != other.positive:
            raise InputError(
                f"The results have different positive labels: {quoted(self.positive)} "
                f"and {quoted(other.positive)}."
            )
        if self.lower_is_positive != other.lower_is_positive:
            raise InputError("The scores run in opposite directions: one has `lower_is_positive`.")
        check_alike_in_logits(self.logits, other.logits)
        rest = self.one_vs_rest or other.one_vs_rest
        label = other.pos_label if self.pos_label is None else self.pos_label
        target = self._replace(pos_label=label, one_vs_rest=rest)
        return target.meeting(list(other.others), "The truth of the two results")


def check_logits(logits: bool | None, lower_is_positive: bool) -> None:
    """Refuse logits that are said to run the other way."""
    if logits and lower_is_positive:
        raise InputError("`lower_is_positive` does not apply to `logits`.")


def check_alike_in_logits(first: bool, second: bool) -> None:
    """Refuse to add logits to other scores."""
    if first != second:
        raise InputError("Only one of the results has `logits`, so they cannot be added.")


_THIRD_LABEL = (
    "If a label is a nodata code, skip it with `ignore_true`; to rank one class against all "
    "others, use `one_vs_rest=True`."
)


class Marker:
    """Marks the positives of each batch, from any thread, and checks the labels that it meets."""

    def __init__(self, target: Target, *, from_text: bool = False) -> None:
        self.target, self._from_text = target, from_text
        self._lock = threading.Lock()

    def __call__(self, true: Column) -> Array:
        """A byte for each sample: 1 for a positive."""
        marks = np.empty(true.values.size, np.uint8)
        if not marks.size:
            return marks
        second = coding.mark_second(as_bits(true.values), marks)
        if second >= 0:
            are_positive = self._are_positive(true, true.values[: second + 1 : second or 1])
            if are_positive[0] == are_positive[-1]:
                marks[:] = are_positive[0]
            elif are_positive[0]:
                marks ^= 1
            return marks
        codes, stored = factorize(true.values)
        used = tally(codes).cells
        is_positive = np.zeros(stored.size, bool)
        is_positive[used] = self._are_positive(true, stored[used])
        return is_positive.take(codes)

    def _are_positive(self, true: Column, stored: Array) -> list[bool]:
        labels, target = true.labels(stored), self.target
        if target.pos_label is not None and not self._from_text:
            check_one_kind((true.name, labels), ("`pos_label`", [target.pos_label]))
        with self._lock:
            self.target = self.target.meeting(labels, true.name)
        return [label == target.positive for label in labels]
