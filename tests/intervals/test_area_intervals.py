"""The default intervals of area estimates: against SciPy and a root finder, and by simulation."""

import os

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy import optimize, stats

import fastmetrics as fm
from fastmetrics._area import mover
from fastmetrics._area.crossing import Combination
from fastmetrics._area.evaluate import Design
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.coding import combined
from fastmetrics._inputs.column import Column
from fastmetrics._inputs.source import Source, SourceInfo
from fastmetrics._jobs.area import area
from fastmetrics._jobs.options import Options
from fastmetrics._jobs.run import Opening

# Olofsson et al. (2014), table 8. Rows are the map.
COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
SIZES = np.array([18_000, 13_500, 288_000, 580_500])


def estimated(counts, sizes, **options):
    mapped, true = (side.ravel().repeat(np.ravel(counts)) for side in np.indices(np.shape(counts)))
    return fm.stratified(true, mapped, dict(enumerate(sizes)), **options)


def limits(x, n):
    """Jeffreys' limits, and Clopper and Pearson's next to the ends."""
    exact = stats.binomtest(int(x), int(n)).proportion_ci()
    low, high = stats.beta.ppf([0.025, 0.975], x + 0.5, n - x + 0.5)
    return exact.low if x in (0, 1, n) else low, exact.high if x in (0, n - 1, n) else high


@pytest.mark.parametrize("n", [2, 3, 20, 325, 10**6])
def test_a_stratums_limit(n):
    for x in {0, 1, 2, n // 10, n // 2, n - 2, n - 1, n}:
        assert mover.lower_limit(x, n, 0.95) == pytest.approx(limits(x, n)[0], rel=1e-5)


def test_an_area_and_the_accuracies_follow_zou_and_donner():
    result, n = estimated(COUNTS, SIZES), COUNTS.sum(axis=1)

    def total(counts, strata):
        lower, upper = np.transpose(list(map(limits, counts, n)))
        value = SIZES * strata @ (counts / n)
        reaches = (SIZES * strata * (end - counts / n) for end in (lower, upper))
        return value, *map(np.linalg.norm, reaches)

    value, below, above = total(COUNTS.diagonal(), 1)
    ends = np.array([value - below, value + above]) / SIZES.sum()
    assert result.accuracy()[2:] == pytest.approx(ends)
    for label, is_own in enumerate(np.eye(4)):
        value, below, above = total(COUNTS[:, label], 1)
        assert result.area(label)[2:] == pytest.approx((value - below, value + above))
        assert result.users_accuracy(label)[2:] == pytest.approx(
            limits(COUNTS[label, label], n[label])
        )
        hits, misses = total(COUNTS[:, label], is_own), total(COUNTS[:, label], 1 - is_own)

        def lower_end(t, hits=hits, misses=misses):
            return (1 - t) * hits[0] - t * misses[0] - np.hypot((1 - t) * hits[1], t * misses[2])

        low = optimize.brentq(lower_end, 0, 1)
        assert result.producers_accuracy(label).low == pytest.approx(low)


def test_wald_keeps_the_value_and_the_standard_error():
    result = estimated(COUNTS, SIZES)
    value, se, low, high = result.area(0, method="wald")
    assert result.area(0)[:2] == (value, se)
    assert (value - low, high - value) == pytest.approx((6158, 6158), abs=1)  # as in the paper
    with pytest.raises(fm.InputError, match="`method`"):
        result.area(0, method="bootstrap")


def test_a_sample_without_errors_leaves_doubt_and_a_census_none():
    counts, sizes = np.diag([100, 50]), [990_000, 10_000]
    assert estimated(counts, sizes).area(1).high == pytest.approx(10_000 + 990_000 * 0.0362, 1e-3)
    assert estimated(counts, sizes).accuracy().high == 1
    assert estimated(COUNTS, COUNTS.sum(axis=1), fpc=True).area(1) == pytest.approx((56, 0, 56, 56))


def test_large_samples_have_the_textbooks_width():
    result = estimated(COUNTS * 300, SIZES)
    for figure in result.area, result.users_accuracy, result.producers_accuracy:
        for label in result.labels:
            default, wald = (np.ptp(figure(label, method=m)[2:]) for m in (None, "wald"))
            assert default == pytest.approx(wald, rel=0.05)


def test_the_report_names_the_stratum_that_makes_an_interval_wide():
    result = estimated(COUNTS, SIZES)
    assert result.to_dict()["intervals"]["wide_areas"] == [{"label": 1, "stratum": 3}]
    assert "Stratum 3 may hold more of class 1 than" in " ".join(str(result).split())


class Drawn(Source):
    """Points that were drawn in memory, as the job gets them from a map with a challenger."""

    about = SourceInfo(group_columns=("zone",), challengers=({"pred": {"file": "other"}},))

    def __init__(self, points):
        true, mapped, other, zone = (Column(name, points[name].to_numpy()) for name in points)
        self._batch = Batch(true, (mapped, other), groups=combined([zone, mapped]))

    def reads(self, threads, *, long_chunks=False):
        return [lambda: self._batch]

    def plan(self, pool):
        pool.take("zones"), pool.take("post_stratify")
        return Opening("points", lambda: self)


def simulate(layers, points_by_class, seeds):
    """The bias and the coverage of each zone's areas, and of the difference of the two maps.

    `layers` holds the pixels of "true", "mapped", "other" and "zone", in that order.
    """
    census = pd.DataFrame(layers).value_counts().rename("pixels").reset_index()
    by_maps = census.groupby(["mapped", "other", "zone"]).pixels.sum().to_dict()
    overlay = {Combination(a, (a, b), (zone,)): size for (a, b, zone), size in by_maps.items()}
    design = Design(census.groupby("mapped").pixels.sum().to_dict(), overlay=overlay)
    areas = census.groupby(["zone", "true"]).pixels.sum()
    right = [census.pixels[census[name] == census.true].sum() for name in ("mapped", "other")]
    lead, rows = (right[0] - right[1]) / census.pixels.sum(), []
    for random in map(np.random.default_rng, range(seeds)):
        drawn = [
            cells.index.repeat(random.multivariate_hypergeometric(cells.pixels, points_by_class[c]))
            for c, cells in census.groupby("mapped")
        ]
        source = Drawn(census.loc[np.concatenate(drawn), list(layers)])
        result = area(source.plan, Options(zones="zones", post_stratify=True), lambda *_: design)
        for key, zone in result.groups.items():
            for label in result.labels:
                rows.append((key, label, areas.get((key, label), 0), *zone.area(label)))
        difference = result.to_dict()["challengers"][0]["comparison"]["difference"]
        rows.append((0, 0, lead, *difference.values()))
    runs = pd.DataFrame(rows, columns=["zone", "label", "real", "value", "se", "low", "high"])
    runs["error"], slack = runs.value - runs.real, 1e-9 * runs.real.abs()
    runs["covered"] = runs.real.between(runs.low - slack, runs.high + slack)
    by = runs.groupby(["zone", "label"])
    return by[["real", "error", "covered"]].mean().assign(z=by.error.mean() / by.error.sem())


@pytest.mark.slow
def test_post_stratified_areas_and_a_difference_are_unbiased_and_covered():
    random, zone = np.random.default_rng(0), np.repeat([1, 2], [8_000, 22_000])
    true = np.minimum(random.integers(1, 5, zone.size), zone + 1)
    mapped, other = (
        np.where(random.random(zone.size) < errors, random.permuted(true), true)
        for errors in (0.6 / zone**2, 0.2)
    )
    layers = {"true": true, "mapped": mapped, "other": other, "zone": zone}
    figures = simulate(layers, dict.fromkeys([1, 2, 3], 100), 30)
    assert figures.z.abs().max() < 3.5
    assert figures.covered.min() >= 0.85


@pytest.mark.skipif(not os.environ.get("FASTMETRICS_STUDIES"), reason="takes four minutes")
def test_post_stratified_areas_and_a_difference_on_new_guinea(data):
    paths = sorted((data / "rasters" / "newguinea_landcover").glob("*.tif"))
    with rasterio.open(paths[0]) as earlier, rasterio.open(paths[1]) as later:
        mapped, true = earlier.read(1), later.read(1)
    shifted, inside = np.roll(true, 1, axis=1), mapped != 255
    zone = np.broadcast_to(np.uint8([1, 2, 3, 4]).repeat(true.shape[1] // 4), true.shape)
    layers = {"true": true, "mapped": mapped, "other": np.where(shifted == 255, true, shifted)}
    layers = {name: pixels[inside] for name, pixels in (layers | {"zone": zone}).items()}
    figures = simulate(layers, {1: 165, 2: 1535} | dict.fromkeys([3, 5, 6, 7, 9], 60), 500)
    print(figures.to_string())
    is_large = figures.real > 0.01 * figures.real.groupby("zone").transform("sum")
    assert figures.z[is_large | (figures.index.get_level_values("zone") == 0)].abs().max() < 3.5
    assert figures.covered.min() >= 0.9
