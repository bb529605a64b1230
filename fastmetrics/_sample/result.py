"""The design of a sample that was drawn."""

from typing import TYPE_CHECKING

from .._inputs.labels import Label
from .._inputs.skipped import Skipped
from .._plain import Json
from .._results.public import PublicResult
from .census import Stratum

if TYPE_CHECKING:
    import pandas as pd

    from .._results.kind import Kind


class Sample(PublicResult):
    """How many points `raster.sample` drew in each stratum. The points are in its file.

    Examples:
        >>> from fastmetrics import raster
        >>> result = raster.sample("map.tif", out="chosen.csv", per_class={1: 5, 2: 9, 3: 7, 4: 5})
        >>> result.to_frame()["n"].tolist()
        [5, 9, 7, 5]
    """

    @staticmethod
    def _kind() -> "Kind[Sample]":
        from .kind import SAMPLE

        return SAMPLE

    def __init__(self, strata: list[Json], seed: int, expected_se: float | None) -> None:
        self._strata, self._seed, self._expected_se = strata, seed, expected_se
        self._skipped = Skipped(_counted=sum(stratum["n"] for stratum in strata))

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each stratum: its `pixels`, `area` and `n`."""
        import pandas as pd

        return pd.DataFrame(self._strata).set_index("label")


def described(
    strata: dict[Label, Stratum], names: dict[Label, str], *, on_earth: bool
) -> list[Json]:
    """How each entry of the JSON's "strata" starts."""
    return [
        {"label": label}
        | ({"name": names[label]} if label in names else {})
        | {"pixels": stratum.pixels, "area": stratum.hectares if on_earth else None}
        for label, stratum in strata.items()
    ]
