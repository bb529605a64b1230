"""From a drawn sample to areas: other strata, zones, and the whole loop against a known truth."""

import os
from pathlib import Path

import geo
import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rasterio

from fastmetrics import InputError, raster, table

_random = np.random.default_rng(1)
TRUTH = _random.choice(np.uint8([1, 2, 3]), (90, 90), p=[0.1, 0.4, 0.5])
TRUTH[:30][TRUTH[:30] == 3] = 2


def flawed(share):
    return np.where(_random.random(TRUTH.shape) < share, _random.permuted(TRUTH), TRUTH)


MAP, OTHER = flawed(0.35), flawed(0.25)
ZONES = np.uint8([1, 2, 0]).repeat([30, 50, 10])[:, None].repeat(90, 1)
HECTARES = 0.09

pytestmark = pytest.mark.usefixtures("maps")


@pytest.fixture
def maps(cli):
    for name, pixels in {"truth": TRUTH, "map": MAP, "other": OTHER, "zones": ZONES}.items():
        geo.raster(f"{name}.tif", pixels, "EPSG:6933", nodata=0)


def interpreted(mapped="map.tif", truth="truth.tif", looked_up=(), **design):
    """Draw a sample, and look up its reference with rasterio."""
    Path("s.csv").unlink(missing_ok=True)
    raster.sample(mapped, out="s.csv", **design)
    points = pd.read_csv("s.csv")
    for field, path in {"reference": truth, **dict(looked_up)}.items():
        with rasterio.open(path) as file:
            points[field] = file.read(1)[geo.pixels_under(points, file.transform)]
    points.to_csv("s.csv", index=False)
    return points


def total(points, y):
    """The textbook's stratified total and its standard error, in pixels."""
    by = pd.Series(y, dtype=float).groupby(points.stratum)
    sizes = np.bincount(MAP.ravel())[1:]
    return (sizes * by.mean()).sum(), np.sqrt((sizes**2 * by.var() / by.size()).sum())


def ratio(points, y, x):
    value = total(points, y)[0] / total(points, x)[0]
    return value, total(points, y - value * x)[1] / total(points, x)[0]


@pytest.mark.parametrize("assessed", ["map", "other"])
def test_zones_are_domains_of_the_one_sample(assessed):
    looked_up = {"zone": "zones.tif", "mapped": f"{assessed}.tif"}
    points = interpreted(per_class=120, looked_up=looked_up)
    design = {"strata_map": "map.tif"} if assessed == "other" else {}
    result = raster.area("s.csv", f"{assessed}.tif", true="reference", zones="zones.tif", **design)
    assert list(result.groups) == [1, 2]
    for zone, found in {None: result, **result.groups}.items():
        inside = (points.zone == zone) | (zone is None)
        true, pred = inside & (points.reference == 2), inside & (points.mapped == 2)
        right = inside & (points.reference == points.mapped)
        assert found.n == inside.sum()
        assert found.area(2)[:2] == pytest.approx(np.multiply(total(points, true), HECTARES))
        assert found.accuracy()[:2] == pytest.approx(ratio(points, right, inside))
        assert found.users_accuracy(2)[:2] == pytest.approx(ratio(points, true & pred, pred))
        assert found.producers_accuracy(2)[:2] == pytest.approx(ratio(points, true & pred, true))
        assert found.confusion.accuracy() == pytest.approx(found.accuracy().value)
        assert found.confusion.matrix.sum() == pytest.approx(1)
    assert result.groups.column("area/2").tolist() == [
        z.area(2).value for z in result.groups.values()
    ]

    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:] * HECTARES, 1))
    columns = {"true": "reference", "pred": "mapped"} | ({"strata": "stratum"} if design else {})
    of_table = table.area("s.csv", sizes=sizes, by="zone", **columns)
    assert of_table.groups["2"].area(1) == pytest.approx(result.groups[2].area(1))


def test_polygons_as_zones_and_a_zone_with_few_samples(cli):
    interpreted(per_class=100)
    boxes = [geo.box((0, 30), (0, 90)), geo.box((30, 33), (0, 90))]
    geo.vector("z.gpkg", boxes, "EPSG:6933", name=["north", "strip"])
    flags = "area", "s.csv", "map.tif", "--true", "reference", "--zones"
    report = cli.json(*flags, "z.gpkg", "--zone-field", "name")
    assert report["groups"][0]["group"] == {"zone": "north"}
    assert report["groups"][0]["classes"] == cli.json(*flags, "zones.tif")["groups"][0]["classes"]
    strip = report["groups"][1]
    assert (strip["n"] < 30, report.get("warnings")) == (True, None)
    for entry in strip["classes"]:
        real = (TRUTH[30:33] == entry["label"]).sum() * HECTARES
        assert entry["area"]["low"] < real < entry["area"]["high"]


def test_a_second_map_is_not_taken_for_the_strata_in_silence(cli):
    points = interpreted(per_class=100)
    flags = "area", "s.csv", "other.tif", "--true", "reference"
    cli.refuses(*flags, saying=["disagrees with other.tif", "--strata-map"])
    report = cli.json(*flags, "--strata-map", "map.tif")
    assert (report["estimator"], report.get("warnings")) == ("stehman_2014", None)
    cli.refuses(*flags, "--strata-map", "truth.tif", saying="disagrees with truth.tif")
    cli.refuses(*flags, "--strata-map", "map.tif", "--strata", "stratum", saying="does not apply")
    given = cli.json(*flags, "--strata-map", "map.tif", "--sizes", "1=10,2=20,3=70")
    assert [stratum["size"] for stratum in given["strata"]] == [10, 20, 70]
    points.assign(stratum=points.stratum.map({1: "a", 2: "b", 3: "c"})).to_csv("s.csv")
    cli.refuses(*flags, saying="--strata-map")
    assert cli("area", "s.csv", "map.tif", "--true", "reference").err == ""
    points.drop(columns="stratum").to_csv("s.csv")
    cli.refuses(*flags, "--strata-map", "zones.tif", saying="they were not drawn on it")


def test_a_stratified_sample_is_counted_plainly_only_on_request(cli):
    points = interpreted(per_class=40)
    on_map = "s.csv", "map.tif", "--true", "reference"
    for job in (
        ("confusion", *on_map),
        ("confusion", *on_map, "--threshold", 2, "--positive", 3, "--one-vs-rest"),
        ("roc", *on_map, "--positive", 3, "--one-vs-rest"),
    ):
        cli.refuses(*job, saying=["fastmetrics area", "--unweighted"])
        assert cli.json(*job, "--unweighted")["n"] == 120
    plain = cli.json("confusion", *on_map, "--unweighted")["overall"]["accuracy"]
    assert plain == (points.stratum == points.reference).mean()


def test_points_that_hold_both_classes_keep_their_strata(cli):
    points = interpreted(per_class=40, looked_up={"mapped": "map.tif", "second": "other.tif"})
    flags = "s.csv", "--true", "reference", "--pred"
    cli.refuses("confusion", *flags, "mapped", saying=["fastmetrics area", "--unweighted"])
    assert cli.json("confusion", *flags, "mapped", "--unweighted")["n"] == 120
    cases = points[["reference", "mapped", "stratum"]]
    assert table.confusion(cases, true="reference", pred="mapped").n == 120
    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:], 1))
    stream = pa.RecordBatchReader.from_stream(pa.table(cases))
    for rows in "s.csv", stream:
        forest = table.area(rows, true="reference", pred="mapped", sizes=sizes).area(2)
        assert forest[:2] == pytest.approx(total(points, points.reference == 2))
    cli.refuses("area", *flags, "second", "--sizes", "1=5,2=5,3=5", saying="--strata stratum")


def test_a_sample_stands_only_for_the_pixels_that_it_was_drawn_from(cli):
    geo.vector("west.gpkg", [geo.box((0, 90), (0, 40))], "EPSG:6933")
    flags = "area", "s.csv", "map.tif", "--true", "reference"

    def hectares(*more):
        return sum(entry["area"]["value"] for entry in cli.json(*flags, *more)["classes"])

    interpreted(per_class=40, mask="zones.tif")
    assert hectares("--mask", "zones.tif") == pytest.approx(80 * 90 * HECTARES)
    for other in (), ("--mask", "west.gpkg"), ("--strata-map", "map.tif"):
        cli.refuses(*flags, *other, saying=["when the points were drawn", "--mask"])
    interpreted(per_class=40)
    assert hectares("--mask", "west.gpkg") == pytest.approx(90 * 40 * HECTARES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("source", ["map", "second map", "names", "table", "table with strata"])
def test_an_ignored_class_keeps_its_area_and_an_unsure_point_does_not(source):
    points = interpreted(per_class=100, looked_up={"zone": "zones.tif"})
    is_sure = points.id % 7 != 0
    words = points.reference.map({1: "water", 2: "forest", 3: "crops"}).where(is_sure, "unsure")
    points.assign(reference=points.reference.where(is_sure, 99), words=words).to_csv("s.csv")
    job = {"true": "reference", "ignore_true": [99, 1]}
    if source.startswith("table"):
        sizes = dict(enumerate(np.bincount(MAP.ravel())[1:] * HECTARES, 1))
        strata = "stratum" if "strata" in source else None
        result = table.area("s.csv", pred="stratum", sizes=sizes, strata=strata, by="zone", **job)
    else:
        if source == "names":
            names = "1=Water,2=Forest,3=Crops"
            job = {"true": "words", "ignore_true": "unsure,water", "names": names}
        drawn_on = "map.tif" if source == "second map" else None
        result = raster.area("s.csv", "map.tif", zones="zones.tif", strata_map=drawn_on, **job)
    sure = points[is_sure]
    forest, right = sure.reference == 2, (sure.reference == sure.stratum) & (sure.reference != 1)
    assert result.area(2)[:2] == pytest.approx(np.multiply(total(sure, forest), HECTARES))
    assert result.accuracy()[:2] == pytest.approx(ratio(sure, right, sure.reference != 1))
    north = result.groups["1" if source.startswith("table") else 1]
    assert north.area(2).value == pytest.approx(
        total(sure, forest & (sure.zone == 1))[0] * HECTARES
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_ignored_class_of_a_typed_matrix_keeps_its_area():
    Path("m.csv").write_text(",water,land\nwater,7,3\nland,1,9\n")
    result = table.area("m.csv", matrix="pred", sizes="water=50,land=200", ignore_true="water")
    assert result.area("land").value == pytest.approx(0.3 * 50 + 0.9 * 200)


@pytest.mark.parametrize("dropped", [[], ["stratum_px"], ["stratum_px", "id"]])
def test_points_that_are_listed_again_are_refused(cli, dropped):
    points = interpreted(per_class=20).drop(columns=dropped)
    pd.concat([points, points[: 60 if "id" in dropped else 2]]).to_csv("s.csv")
    on_map = "s.csv", "map.tif", "--true", "reference"
    cli.refuses("area", *on_map, saying="more than once")
    if "id" not in dropped:
        alone = "s.csv", "--true", "reference", "--pred", "stratum", "--sizes", "1=5,2=5,3=5"
        cli.refuses("area", *alone, saying="more than once")
    cli.refuses("confusion", *on_map, "--unweighted", "--intervals", saying="--cluster")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_strata_in_a_field_lose_the_area_that_is_not_mapped():
    points = interpreted(per_class=100, looked_up={"mapped": "other.tif"})
    is_placed = points.id > 9
    points.assign(longitude=points.longitude.where(is_placed)).to_csv("s.csv")
    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:], 1))
    job = {"true": "reference", "strata": "stratum", "sizes": sizes, "ignore_pred": 1}
    placed = points[is_placed]
    forest = total(placed, (placed.reference == 2) & (placed.mapped != 1))
    assert raster.area("s.csv", "other.tif", **job).area(2)[:2] == pytest.approx(forest)


@pytest.mark.parametrize("source", ["map.tif", "map.tif --sizes {}", "--pred stratum --sizes {}"])
def test_an_ignored_class_of_the_map_is_left_out_with_its_area(cli, source):
    points = interpreted(per_class=40)
    sizes = ",".join(f"{code}={(code == MAP).sum() * HECTARES}" for code in (1, 2, 3))
    flags = *source.format(sizes).split(), "--true", "reference", "--ignore-pred", 1
    report = cli.json("area", "s.csv", *flags)
    forest = total(points, (points.reference == 2) & (points.stratum != 1))[0] * HECTARES
    assert report["classes"][1]["area"]["value"] == pytest.approx(forest)
    (warning,) = report["warnings"]
    assert warning.startswith("At 40 points the assessed map has no class, or an ignored one")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_points_without_coordinates_take_no_area_out_of_a_mask():
    points = interpreted(per_class=100, looked_up={"mapped": "other.tif"})
    is_placed = points.id > 9
    points.assign(longitude=points.longitude.where(is_placed)).to_csv("s.csv")
    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:], 1))
    job = {"true": "reference", "strata": "stratum", "sizes": sizes, "mask": "map.tif"}
    geo.raster("gaps.tif", OTHER * (OTHER != 1), "EPSG:6933", nodata=0)
    placed = points[is_placed]
    forest = total(placed, (placed.reference == 2) & (placed.mapped != 1))
    sizes = {code: size * (OTHER != 1).mean() for code, size in sizes.items()}
    result = raster.area("s.csv", "gaps.tif", **job | {"sizes": sizes})
    assert result.area(2).value == pytest.approx(forest[0] * (OTHER != 1).mean())


def test_estimates_from_shares_do_not_depend_on_the_order_of_the_points():
    points = interpreted(per_class=40).assign(cover=np.random.default_rng(0).random(120))
    shuffled = (points.sample(frac=1, random_state=seed) for seed in range(4))
    results = (raster.area(frame, "map.tif", true="cover", share_of=2) for frame in shuffled)
    assert len({result.area(2) for result in results}) == 1


def test_references_that_are_no_class(cli):
    points = interpreted(per_class=20)
    points.assign(reference=points.reference.where(points.id > 1, 9)).to_csv("s.csv")
    flags = "area", "s.csv", "map.tif", "--true", "reference", "--names"
    cli.refuses(*flags, "1=a,2=b,3=c", saying=["holds 9", "--ignore-true"])
    assert cli.json(*flags, "1=a,2=b,3=c", "--ignore-true", 9)["n"] == 59
    assert cli.json(*flags, "9=ice,1=a,2=b,3=c")["n"] == 60
    points.assign(reference=0.5).to_csv("s.csv")
    cli.refuses(*flags[:-1], saying=["a share of a unit", "--share-of"])


@pytest.mark.parametrize("how", [{"ignore_pred": 1}, {"nodata_pred": 1}])
def test_what_a_second_map_leaves_out_is_not_shared_among_its_classes(cli, how):
    points = interpreted(per_class=120, looked_up={"zone": "zones.tif", "mapped": "other.tif"})
    with pytest.warns(match="leave out the area that they stand for|is nodata in"):
        result = raster.area(
            "s.csv", "other.tif", true="reference", strata_map="map.tif", zones="zones.tif", **how
        )
    for zone, found in {None: result, **result.groups}.items():
        inside = (points.mapped != 1) & ((points.zone == zone) | (zone is None))
        true, right = inside & (points.reference == 2), inside & (points.reference == points.mapped)
        assert found.area(2)[:2] == pytest.approx(np.multiply(total(points, true), HECTARES))
        assert found.accuracy()[:2] == pytest.approx(ratio(points, right, inside))
        assert found.confusion.matrix.sum() == pytest.approx(1)


def test_strata_that_were_merged_or_left_out_when_drawing(cli):
    interpreted(per_class=60, remap_pred="1=2")
    flags = "area", "s.csv", "map.tif", "--true", "reference"
    assert [s["stratum"] for s in cli.json(*flags)["strata"]] == [1, 2, 3]
    pd.read_csv("s.csv").drop(columns="stratum_px").to_csv("s.csv")
    cli.refuses(*flags, saying="give the same --remap-pred")
    report = cli.json(*flags, "--remap-pred", "1=2", "--remap-true", "1=2")
    assert [(s["stratum"], s["n"]) for s in report["strata"]] == [(2, 60), (3, 60)]
    assert "warnings" not in report

    interpreted(per_class=60, ignore_pred=1)
    flags = "area", "s.csv", "other.tif", "--true", "reference", "--strata-map", "map.tif"
    cli.refuses(*flags, saying="Stratum 1 is on the map but has no samples")
    assert [s["stratum"] for s in cli.json(*flags, "--ignore-pred", 1)["strata"]] == [2, 3]


def test_points_that_are_not_yet_interpreted(cli):
    points = interpreted(per_class=60)
    points.assign(reference=points.reference.where(points.id <= 150)).to_csv("s.csv", index=False)
    flags = "area", "s.csv", "map.tif", "--true", "reference"
    said = "30 of 180 points, which are not yet interpreted, first in the one whose id is 151"
    cli.refuses(*flags, saying=[said, "--missing skip"])
    report = cli.json(*flags, "--missing", "skip")
    assert (report["n"], said in report["warnings"][0]) == (150, True)


@pytest.mark.filterwarnings("ignore:Stratum 7")
def test_a_class_of_one_pixel_leaves_the_errors_defined():
    pixels = MAP.copy()
    pixels[0, 0] = 7
    geo.raster("speck.tif", pixels, "EPSG:6933")
    interpreted("speck.tif", per_class=50)
    assert 0 < raster.area("s.csv", "speck.tif", true="reference").accuracy().se < 0.1


def by_cell(points, y, zone):
    """The textbook's post-stratified total of a zone and its standard error, in hectares."""
    by = pd.Series(y, dtype=float)[points.zone == zone].groupby(points.stratum)
    sizes = pd.Series(MAP[zone == ZONES]).value_counts() * HECTARES
    return (sizes * by.mean()).sum(), np.sqrt((sizes**2 * by.var() / by.size()).sum())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "job",
    [
        {},
        {"ignore_true": 1},
        {"strata_map": "map.tif"},
        {"strata_map": "map.tif", "ignore_pred": 1},
    ],
)
def test_post_stratified_zones_have_their_own_sizes(job):
    mapped = "other.tif" if "strata_map" in job else "map.tif"
    points = interpreted(per_class=120, looked_up={"zone": "zones.tif", "mapped": mapped})
    result = raster.area(
        "s.csv", mapped, true="reference", zones="zones.tif", post_stratify=True, **job
    )
    forest = (points.reference == 2) & (points.mapped != job.get("ignore_pred"))
    assert list(result.groups) == [1, 2]
    for key, zone in result.groups.items():
        size = (key == ZONES).sum() * HECTARES
        assert zone.area(2)[:2] == pytest.approx(by_cell(points, forest, key))
        assert max(zone.area(label).high for label in zone.labels) <= size
        on_map = (OTHER if "strata_map" in job else MAP)[key == ZONES]
        by_label = {entry["label"]: entry["mapped_area"] for entry in zone.to_dict()["classes"]}
        assert by_label[2] == pytest.approx((on_map == 2).sum() * HECTARES)
        if job.keys() <= {"strata_map"}:
            assert sum(zone.area(label).value for label in zone.labels) == pytest.approx(size)


def test_a_class_without_points_in_a_zone_borrows_shares_but_no_certainty(cli):
    points = interpreted(per_class=120, looked_up={"zone": "zones.tif"})
    points = points[(points.zone != 1) | (points.stratum != 1)]
    points.to_csv("s.csv")
    zones = ZONES.copy()
    zones[-1, :3] = 3  # which no point fell in
    geo.raster("zones.tif", zones, "EPSG:6933", nodata=0)
    job = {"true": "reference", "zones": "zones.tif", "post_stratify": True}
    with pytest.warns(match="zone 1, 3 lies in a stratum that has no points there"):
        result = raster.area("s.csv", "map.tif", **job)
    north, unseen = result.groups[1], ((ZONES == 1) & (MAP == 1)).sum() * HECTARES
    seen = by_cell(points, points.reference == 1, 1)[0]
    borrowed = unseen * (points.reference[points.stratum == 1] == 1).mean()
    value, _, low, high = north.area(1)
    assert value == pytest.approx(seen + borrowed)
    assert low < seen < seen + unseen < high
    assert result.groups[3].area(2)[2:] == pytest.approx((0, 3 * HECTARES))
    assert "from the whole sample: 1 in zone 1" in " ".join(str(result).split())
    with pytest.warns(match="none of the zone's own points"):
        borrowed_only = north.users_accuracy(1), result.groups[3].accuracy()
    assert np.isnan(borrowed_only).all()
    right = points.reference == points.stratum
    assert north.users_accuracy(2).value == pytest.approx(
        right[(points.zone == 1) & (points.stratum == 2)].mean()
    )
    for name in "accuracy", "quantity":
        measured = [result.groups[key].figures(name)[name] for key in (1, 2)]
        assert result.groups.mean(name) == pytest.approx(np.mean(measured))
    assert not result.check("each.users_accuracy[1]>0").passed
    assert not result.check("each.accuracy>0", min_group_size=0).passed
    flags = "area", "s.csv", "map.tif", "--true", "reference", "--post-stratify"
    cli.refuses(*flags, saying="without --zones")
    cli.refuses(*flags, "--zones", "zones.tif", "--sizes", "1=1,2=1,3=1", saying="with --sizes")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_challenger_is_tested_by_the_design(cli, has_gaps):
    geo.raster("other.tif", np.where(has_gaps & (ZONES == 0), 0, OTHER), "EPSG:6933", nodata=0)
    looked_up = {"other": "other.tif", "mapped": "map.tif", "zone": "zones.tif"}
    points = interpreted(per_class=150, looked_up=looked_up)
    job = "area", "s.csv", "map.tif", "--true", "reference", "--zones", "zones.tif"
    report = cli.json(*job, "--challenger", "other.tif")
    assert report["classes"] == cli.json(*job)["classes"]
    (rival,), shared = report["challengers"], points.other != 0
    alone = cli.json(*job[:2], "other.tif", *job[3:], "--strata-map", "map.tif")
    for ours, theirs in (rival, alone), (rival["groups"][0], alone["groups"][0]):
        assert ours["skipped"] == theirs["skipped"]
        for name in "area", "users_accuracy", "mapped_area":
            assert ours["classes"][1][name] == pytest.approx(theirs["classes"][1][name])
    right = [shared & (points[name] == points.reference) for name in ("mapped", "other")]
    value, se = ratio(points, right[0].astype(int) - right[1], shared)
    difference, _, p_value = rival["comparison"].values()
    assert (difference["value"], difference["se"]) == pytest.approx((value, se))
    at_p = cli.json(*job, "--challenger", "other.tif", "--level", 1 - p_value)
    assert at_p["challengers"][0]["comparison"]["difference"]["high"] == pytest.approx(0, abs=1e-6)
    points.assign(other=points.other.where(shared)).to_csv("s.csv")
    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:], 1))
    columns = {"true": "reference", "pred": ["mapped", "other"], "missing": "skip"}
    (of_table,) = table.area("s.csv", sizes=sizes, **columns).to_dict()["challengers"]
    assert of_table["comparison"]["difference"] == pytest.approx(difference)
    cli.refuses(*job, "--challenger", "other.tif", "--metric", "area[1]", saying="only accuracy")
    geo.raster("recoded.tif", OTHER * 10, "EPSG:6933")
    for flags in [], ["--share-of", 2, "--ignore-true", "2,3"]:
        cli.refuses(*job, "--challenger", "recoded.tif", *flags, saying=["10", "--remap-pred"])


def test_a_second_map_that_differs_where_no_point_fell_leaves_doubt():
    points = interpreted(per_class=30)
    pixels = MAP.copy()
    pixels[:9] = 1
    sampled = geo.pixels_under(points)
    pixels[sampled] = MAP[sampled]
    geo.raster("unseen.tif", pixels, "EPSG:6933")
    job = {"true": "reference", "strata_map": "map.tif", "challenger": "map.tif"}
    same, changed = (raster.area("s.csv", name, **job) for name in ("map.tif", "unseen.tif"))
    assert same.users_accuracy(1) == raster.area(
        "s.csv", "map.tif", true="reference"
    ).users_accuracy(1)
    assert changed.users_accuracy(1).low < same.users_accuracy(1).low - 0.05
    tests = [result.to_dict()["challengers"][0]["comparison"] for result in (same, changed)]
    assert [test["p_value"] for test in tests] == [1, 1]
    assert tests[0]["difference"]["low"] == 0 > tests[1]["difference"]["low"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_reference_that_is_a_share_of_each_unit(cli):
    points = interpreted(per_class=80, looked_up={"zone": "zones.tif", "other": "other.tif"})
    noise = np.random.default_rng(2).random(len(points))
    points["cover"] = cover = (0.6 * (points.reference == 2) + 0.4 * noise).round(2)
    points["pure"], points["mapped"] = (points.reference == 2) * 1.0, points.stratum
    points.to_csv("s.csv")
    job = {"true": "cover", "zones": "zones.tif", "post_stratify": True, "names": "2=Forest"}
    result = raster.area("s.csv", "map.tif", share_of="forest", challenger="other.tif", **job)
    assert result.labels == (2, "not Forest")
    assert result.area(2)[:2] == pytest.approx(np.multiply(total(points, cover), HECTARES))
    assert result.groups[1].area(2)[:2] == pytest.approx(by_cell(points, cover, 1))
    right, rival = (cover.where(points[name] == 2, 1 - cover) for name in ("mapped", "other"))
    assert result.accuracy()[:2] == pytest.approx(np.divide(total(points, right), MAP.size))
    assert result.confusion.accuracy() == pytest.approx(result.accuracy().value)
    difference = result.to_dict()["challengers"][0]["comparison"]["difference"]
    assert difference["value"] == pytest.approx(total(points, right - rival)[0] / MAP.size)
    sizes = dict(enumerate(np.bincount(MAP.ravel())[1:] * HECTARES, 1))
    of_table = table.area("s.csv", true="cover", pred="mapped", sizes=sizes, share_of=2)
    assert of_table.area(2) == pytest.approx(result.area(2))
    pure = raster.area("s.csv", "map.tif", true="pure", share_of=2)
    assert pure.area(2) == pytest.approx(raster.area("s.csv", "map.tif", true="reference").area(2))
    flags = "area", "s.csv", "map.tif", "--true"
    cli.refuses(*flags, "reference", "--share-of", 2, saying="from 0 to 1")
    cli.refuses(*flags, "cover", "--share-of", 7, saying="the map's classes are 1, 2, 3")
    assert (
        cli.json(*flags, "reference", "--share-of", 2, "--ignore-true", "2,3")["n"]
        == (points.reference == 1).sum()
    )


def test_points_and_zones_in_frames():
    points = interpreted(per_class=60)
    boxes = [geo.box((0, 30), (0, 90)), geo.box((30, 90), (0, 90))]
    zones = geopandas.GeoDataFrame({"name": ["north", "south"]}, geometry=boxes, crs="EPSG:6933")
    zones.to_file("z.gpkg")
    job = {"true": "reference", "zone_field": "name", "post_stratify": True}
    expected = raster.area("s.csv", "map.tif", zones="z.gpkg", **job)
    places = geopandas.points_from_xy(points.longitude, points.latitude, crs=4326)
    with_geometry = geopandas.GeoDataFrame(points[["stratum", "reference"]], geometry=places)
    for frame in points, points.convert_dtypes(), with_geometry:
        result = raster.area(frame, "map.tif", zones=zones, **job)
        assert (result, dict(result.groups)) == (expected, dict(expected.groups))
    assert result.to_dict()["source"]["zones"] == {"file": "the frame of zones"}
    assert raster.confusion("truth.tif", "map.tif", mask=zones[1:]).n == 60 * 90
    with pytest.raises(InputError, match="no geometry in the frame of zones"):
        raster.area(points, "map.tif", zones=points, **job)
    with pytest.raises(InputError, match="The CRS is unknown"):
        raster.area(with_geometry.set_crs(None, allow_override=True), "map.tif", true="reference")


def loop(seeds, mapped, other, truth, zones, **design):
    """For each class's area: how far off its mean is in standard errors, and its coverage."""
    with rasterio.open(truth) as file, rasterio.open(zones) as regions:
        true, zone, hectares = file.read(1), regions.read(1), np.prod(file.res) / 10_000
    known = {key: np.bincount(true[zone == key], minlength=10) * hectares for key in (1, 2)}
    known[None] = np.bincount(true.ravel()) * hectares
    rows = []
    for seed in range(seeds):
        interpreted(mapped, truth, seed=seed, **design)
        for name, path, drawn_on in ("map", mapped, None), ("other", other, mapped):
            result = raster.area("s.csv", path, true="reference", zones=zones, strata_map=drawn_on)
            for key, found in {None: result, **result.groups}.items():
                for label in found.labels:
                    (value, _, low, high), real = found.area(label), known[key][label]
                    rows.append((name, key or 0, label, real, value - real, low <= real <= high))
    frame = pd.DataFrame(rows, columns=["map", "zone", "label", "real", "error", "covered"])
    by = frame.groupby(["map", "zone", "label"])
    found = by.mean().assign(z=by.error.mean() / by.error.sem())
    return found.assign(share=found.real / found.real.groupby(["map", "zone"]).transform("sum"))


@pytest.mark.slow
def test_the_whole_loop_is_unbiased_and_its_intervals_cover():
    found = loop(100, "map.tif", "other.tif", "truth.tif", "zones.tif", per_class=150)
    assert found.z.abs().max() < 3.5
    assert found.covered.min() >= 0.88
    assert 0.92 < found.covered[found.real > 0].mean() < 0.98


@pytest.mark.skipif(not os.environ.get("FASTMETRICS_STUDIES"), reason="takes twenty minutes")
def test_the_whole_loop_on_new_guinea(data):
    mapped, truth = sorted((data / "rasters" / "newguinea_landcover").glob("*.tif"))
    with rasterio.open(mapped) as file:
        pixels, place = file.read(1), (file.crs, file.transform)
    shifted = np.roll(pixels, 2, axis=1)
    geo.raster("other.tif", np.where(shifted == 255, pixels, shifted), *place, nodata=255)
    halves = np.uint8(1 + (np.arange(pixels.shape[1]) > pixels.shape[1] // 2))
    geo.raster("zones.tif", np.broadcast_to(halves, pixels.shape), *place)
    found = loop(500, mapped, "other.tif", truth, "zones.tif", size=2000)
    print(found.to_string())
    assert found.z.abs().max() < 3.5
    assert found.covered[found.share > 0.05].between(0.92, 0.98).all()
