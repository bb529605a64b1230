"""Where a map is right and where it is wrong, and for one class in which way."""

from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping
from .._inputs.coding import Numbering, label_numbers
from .._inputs.column import both
from .._inputs.labels import Label
from .._inputs.source import Cut
from ._geotiff import Bands

SKIPPED = 0
RIGHT, WRONG = 1, 2
HIT, MISS, FALSE_ALARM, CORRECT_REJECTION = 1, 2, 3, 4

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a quiet grey.
_OF_ANY_CLASS = {RIGHT: ("right", (86, 180, 233)), WRONG: ("wrong", (213, 94, 0))}
_OF_ONE_CLASS = {
    HIT: ("hit", (86, 180, 233)),
    MISS: ("miss", (213, 94, 0)),
    FALSE_ALARM: ("false alarm", (240, 228, 66)),
    CORRECT_REJECTION: ("correct rejection", (230, 230, 230)),
}


class Agreement(NamedTuple):
    """Gives each sample a code. With a `positive` class, all others count as one."""

    skipping: Skipping
    positive: Label | None
    cut: Cut | None
    """Turns a score into whether it predicts the positive class."""

    def judged(self, batch: Batch) -> Batch:
        """A batch with its first prediction alone, and with what is ignored marked."""
        batch = self.skipping.ignore(batch._replace(preds=batch.preds[:1]))
        return self.cut(batch) if self.cut else batch

    def verdicts(self, judged: Batch) -> Array:
        """The code of each sample."""
        counted = both(both(*self.skipping.sides(judged)), judged.where)
        index: Array | slice = slice(None) if counted is None else counted
        numbering = Numbering()
        true, pred = (side.part(index) for side in judged.pair)
        codes = np.full(judged.true.values.size, SKIPPED, np.uint8)
        if self.positive is None:
            are_wrong = label_numbers(true, numbering) != label_numbers(pred, numbering)
            codes[index] = np.uint8(RIGHT) + are_wrong
            return codes
        positive = int(numbering([self.positive])[0])
        is_negative = label_numbers(true, numbering) != positive
        is_unflagged = ~pred.values if self.cut else label_numbers(pred, numbering) != positive
        codes[index] = np.uint8(HIT) + np.uint8(2) * is_negative + is_unflagged
        return codes

    def are_right(self, judged: Batch) -> Array:
        """Whether each sample's class, or else its flag, agrees with the truth."""
        if self.cut:
            return np.isin(self.verdicts(judged), [HIT, CORRECT_REJECTION])
        return np.isin(self._replace(positive=None).verdicts(judged), [RIGHT])

    def in_words(self, verdicts: Array) -> Array:
        """The name of each code, or None for a sample that was skipped."""
        return np.array([None, *(name for name, _ in self._legend().values())])[verdicts]

    def band(self) -> Bands:
        """A band of the codes, whose description is their legend."""
        legend = self._legend()
        words = ", ".join(["0 skipped", *(f"{code} {name}" for code, (name, _) in legend.items())])
        subject = "" if self.positive is None else f"Class {self.positive}: "
        colours = {code: (*colour, 255) for code, (_, colour) in legend.items()}
        return Bands([subject + words], "uint8", SKIPPED, {SKIPPED: (0, 0, 0, 0)} | colours)

    def _legend(self) -> dict[int, tuple[str, tuple[int, int, int]]]:
        return _OF_ANY_CLASS if self.positive is None else _OF_ONE_CLASS
