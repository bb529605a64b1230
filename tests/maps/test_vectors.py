"""Points and polygons as the reference, and area estimates."""

import math
from pathlib import Path

import geo
import numpy as np
import pytest
import rasterio.warp
import shapely
from rasterio.transform import from_origin
from samples import classified

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics.raster._bands import band

pytestmark = pytest.mark.filterwarnings("ignore:These figures assume", "ignore:.* counts 0 for")

MAP = classified(64 * 64, 3)[0].astype("u1").reshape(64, 64) + 1
ROWS, COLUMNS = np.random.default_rng(1).integers(64, size=(2, 300))
TRUTH = np.where(ROWS % 4, MAP[ROWS, COLUMNS], 1 + COLUMNS % 3)
POINTS = geo.centres(ROWS, COLUMNS)

# Olofsson et al. (2014), tables 8 and 9. The rows are the map.
OLOFSSON = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
HECTARES = dict(enumerate([18_000, 13_500, 288_000, 580_500]))


@pytest.fixture(autouse=True)
def classified_map(cli):
    geo.raster("map.tif", MAP, tiled=True, blockxsize=16, blockysize=16)


@pytest.mark.parametrize("name", ["p.gpkg", "p.shp", "p.geojson"])
def test_every_point_counts_once_in_any_crs(cli, name):
    points = np.append(POINTS, geo.centres([-1, 64, 5], [5, 5, 64]))
    degrees = rasterio.warp.transform(geo.UTM, "EPSG:4326", *shapely.get_coordinates(points).T)
    geo.vector(name, shapely.points(*degrees), "EPSG:4326", Class=np.append(TRUTH, [1, 1, 1]))
    got = cli.json("confusion", name, "map.tif", "--true", "class")
    assert got["matrix"] == fm.confusion(TRUTH, MAP[ROWS, COLUMNS]).matrix.tolist()
    assert (got["n"], got["skipped"]["pred_only"]) == (300, 3)
    assert "fastmetrics area" in got["warnings"][0]


def test_points_read_only_the_blocks_that_they_touch(monkeypatch):
    windows, read = [], band.Band.decode
    monkeypatch.setattr(band.Band, "decode", lambda self, w: windows.append(w) or read(self, w))
    geo.vector("p.gpkg", geo.centres([1, 60, 14, 2], [1, 60, 9, 3]), code=[1, 2, 3, 1])
    raster.confusion("p.gpkg", "map.tif", true="code")
    assert sorted(window.flatten() for window in windows) == [(1, 1, 9, 14), (60, 60, 1, 1)]


def test_text_is_matched_through_names_or_a_remap(cli):
    geo.vector("p.gpkg", POINTS, cover=np.array(["", "Water ", "forest", "URBAN"])[TRUTH].tolist())
    expected = fm.confusion(TRUTH, MAP[ROWS, COLUMNS])
    for options in (
        {"names": "1=water,2=Forest,3=Urban"},
        {"remap_true": "water=1,forest=2,urban=3"},
    ):
        assert raster.confusion("p.gpkg", "map.tif", true="cover", **options) == expected
    flags = "confusion", "p.gpkg", "map.tif", "--true", "cover", "--names", "1=water,2=forest"
    cli.refuses(*flags, saying=["'URBAN'", "--remap-true"])
    geo.raster("score.tif", (MAP == 1) / 2)
    roc = raster.roc("p.gpkg", "score.tif", true="cover", positive="Water", one_vs_rest=True)
    assert roc.auc() == fm.roc(TRUTH == 1, MAP[ROWS, COLUMNS] == 1).auc()


def test_points_in_a_mask_and_zones():
    geo.vector("p.gpkg", POINTS, code=TRUTH)
    geo.raster(
        "mask.tif", np.ones((20, 32), "u1"), transform=from_origin(geo.WEST, geo.NORTH, 60, 60)
    )
    geo.vector(
        "zones.gpkg", [geo.box((0, 64), (0, 30)), geo.box((0, 64), (30, 64))], name=["west", "east"]
    )
    got = raster.confusion(
        "p.gpkg", "map.tif", true="code", mask="mask.tif", zones="zones.gpkg", zone_field="name"
    )
    sides = np.where(COLUMNS < 30, "west", "east")
    assert got.groups == fm.confusion_by(sides, TRUTH, MAP[ROWS, COLUMNS], where=ROWS < 40)


def test_polygons_by_centre_or_all_touched():
    geo.vector(
        "p.gpkg", [geo.box((0.6, 9.4), (0.6, 19.4)), geo.box((30.2, 40.8), (60.2, 90))], code=[1, 2]
    )
    for all_touched, first in (False, np.s_[1:9, 1:19]), (True, np.s_[:10, :20]):
        truth = np.zeros_like(MAP)
        truth[first], truth[30:41, 60:] = 1, 2
        got = raster.confusion("p.gpkg", "map.tif", true="code", all_touched=all_touched)
        assert got == fm.confusion(truth, MAP, ignore_true=0)
    geo.vector("q.gpkg", [geo.box((0, 9), (0, 9)), geo.box((5, 9), (5, 20))], code=[1, 2])
    with pytest.warns(UserWarning, match="overlap"):
        raster.confusion("q.gpkg", "map.tif", true="code")


@pytest.mark.slow
def test_bad_references(cli):
    geo.vector("p.shp", POINTS, code=np.where(ROWS == 0, np.nan, TRUTH))
    cli.refuses("confusion", "p.shp", "map.tif", saying=["--true", "'code'"])
    cli.refuses(
        "confusion",
        "p.shp",
        "map.tif",
        "--true",
        "kind",
        saying="p.shp has no field 'kind'; it has 'code'",
    )
    flags = "confusion", "p.shp", "map.tif", "--true", "code"
    cli.refuses(*flags, saying="--missing skip")
    assert cli.json(*flags, "--missing", "skip")["skipped"]["true_only"] == (ROWS == 0).sum()
    Path("p.prj").unlink()
    cli.refuses(*flags, saying=["p.shp has none", "--crs"])
    assert cli.json(*flags, "--missing", "skip", "--crs", geo.UTM)["n"] == (ROWS != 0).sum()
    for part in ".shp", ".dbf":
        whole = Path(geo.vector("p.shp", POINTS, code=TRUTH)).with_suffix(part)
        whole.write_bytes(whole.read_bytes()[:2000])
        cli.refuses(*flags, saying="p.shp")
    for layer in "ab":
        geo.vector("two.gpkg", POINTS, layer=layer, code=TRUTH)
    cli.refuses("confusion", "two.gpkg", "map.tif", "--true", "code", saying="--layer")
    assert raster.confusion("two.gpkg", "map.tif", true="code", layer="b").n == 300


def test_olofssons_published_figures():
    pred, true = (np.repeat(index, np.ravel(OLOFSSON)) for index in np.indices((4, 4)))
    estimates = fm.stratified(true, pred, dict(reversed(HECTARES.items())))
    areas = [estimates.area(label) for label in range(4)]
    assert [round(area.value) for area in areas] == [21158, 11686, 285770, 581386]
    assert [round(1.96 * area.se) for area in areas] == [6158, 3756, 15510, 16282]
    assert round(estimates.producers_accuracy(0).value, 2) == 0.75
    assert round(fm.confusion(true, pred).producers_accuracy(0), 2) == 0.96
    assert estimates.confusion.accuracy() == pytest.approx(estimates.accuracy().value)
    assert fm.stratified(true, pred, HECTARES, strata=pred).area(0) == pytest.approx(areas[0])


def test_strata_that_cannot_be_estimated():
    with pytest.raises(fm.InputError, match="'c' has a size but no samples"):
        fm.stratified(["a", "b"], ["a", "b"], {"a": 1, "b": 1, "c": 1})
    with pytest.raises(fm.InputError, match="'b' has samples but no size"):
        fm.stratified(["a", "b"], ["a", "b"], {"a": 1})
    with pytest.raises(fm.InputError, match="`fpc`"):
        fm.stratified([1, 1], [1, 1], {1: 0.9}, fpc=True)
    lone = fm.stratified([1, 1, 2, 2], [1, 1, 1, 2], {1: 50, 2: 50})
    with pytest.warns(fm.UndefinedMetricWarning, match="stratum 2 has only one sample"):
        assert math.isnan(lone.accuracy().se)
    assert lone.users_accuracy(1).se == pytest.approx(1 / 3)


def ground_hectares(crs, transform, shape):
    """The area inside a raster's outline, drawn in an equal-area projection."""
    outline = shapely.segmentize(shapely.box(0, 0, shape[1], shape[0]), 0.25)
    xs, ys = transform * tuple(shapely.get_coordinates(outline).T)
    return (
        shapely.Polygon(np.transpose(rasterio.warp.transform(crs, "EPSG:6933", xs, ys))).area / 1e4
    )


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (geo.UTM, geo.PLACE),
        ("EPSG:4326", from_origin(10, 70, 0.02, 0.02)),
        ("EPSG:3857", from_origin(1e6, 8.5e6, 1000, 1000)),
        ("EPSG:2264", from_origin(2e6, 7e5, 100, 100)),
    ],
)
def test_mapped_areas_are_ground_areas(crs, transform):
    pixels = np.repeat(np.uint8([1, 2, 9]), [20, 40, 4])[:, None].repeat(64, 1)
    geo.raster("map.tif", pixels, crs, transform, nodata=9)
    places = transform * (np.array([5.5] * 4), np.array([1.5, 2.5, 30.5, 31.5]))
    geo.vector("p.gpkg", shapely.points(*places), crs, code=[1, 2, 2, 2])
    got = raster.area("p.gpkg", "map.tif", true="code")
    first, both = (ground_hectares(crs, transform, (rows, 64)) for rows in (20, 60))
    assert [s["size"] for s in got.to_dict()["strata"]] == pytest.approx(
        [first, both - first], rel=2e-6
    )
    assert got.area(1).value == pytest.approx(first / 2, rel=2e-6)


def test_area_from_points_with_a_mask_a_remap_or_given_strata(cli):
    geo.vector("p.gpkg", POINTS, code=np.minimum(TRUTH, 2), zone=ROWS // 32)
    geo.vector("mask.gpkg", [geo.box((0, 40), (0, 64))])
    inside, drawn_in = ROWS < 40, MAP[ROWS, COLUMNS]
    sample = np.minimum(TRUTH, 2), np.minimum(drawn_in, 2)
    flags = "area", "p.gpkg", "map.tif", "--true", "code", "--remap-pred", "3=2"
    sizes = {code: 0.09 * (MAP[:40] == code).sum() / 0.9996**2 for code in (1, 2, 3)}
    expected = fm.stratified(*(s[inside] for s in sample), sizes, strata=drawn_in[inside]).area(1)
    got = cli.json(*flags, "--mask", "mask.gpkg")
    assert tuple(got["classes"][0]["area"].values()) == pytest.approx(expected)
    assert "Olofsson" in cli(*flags[:-2]).out
    got = cli.json(*flags, "--strata", "zone", "--sizes", "0=900,1=400", "--fpc")
    expected = fm.stratified(*sample, {0: 900, 1: 400}, strata=ROWS // 32, fpc=True).accuracy()
    assert tuple(got["overall"]["accuracy"].values()) == pytest.approx(expected)


def test_a_class_of_the_map_without_points_is_refused(cli):
    geo.vector("p.gpkg", POINTS, code=TRUTH)
    area = "area", "p.gpkg", "map.tif", "--true", "code"
    geo.raster("map.tif", np.vstack([MAP, np.zeros((1, 64), "u1")]))
    cli.refuses(*area, saying=["Stratum 0", "--ignore-pred"])


@pytest.mark.parametrize(
    ("flag", "text", "saying"),
    [
        ("--sizes", "stratum;ha\n1;5.682\n2;40\n3;7\n", "thousands or a fraction"),
        ("--remap-pred", "to,from\n2,3\n", "new value first"),
        ("--remap-pred", "from,to\n", "holds numbers"),
        ("--remap-pred", "1-2,1\n3,2\n", "'1-2'"),
    ],
)
def test_lists_that_could_be_misread_are_refused(cli, flag, text, saying):
    geo.vector("p.gpkg", POINTS, code=TRUTH)
    Path("list.csv").write_text(text)
    cli.refuses("area", "p.gpkg", "map.tif", "--true", "code", flag, "list.csv", saying=saying)


@pytest.mark.parametrize(("west", "expected"), [(0, [4, 1, 2]), (-180, [2, 3, 4])])
def test_points_wrap_around_the_earth(cli, west, expected):
    geo.raster("w.tif", np.uint8([[1, 2, 3, 4]]), "EPSG:4326", from_origin(west, 45, 90, 90))
    points = shapely.points([-10, 10, 100, 350], [0] * 4)
    geo.vector("p.gpkg", points, "EPSG:4326", code=[*expected, expected[0]])
    got = raster.confusion("p.gpkg", "w.tif", true="code")
    assert (got.n, got.accuracy()) == (4, 1)
    halves = [shapely.box(-90, -9, 0, 9), shapely.box(0, -9, 180, 9)]
    geo.vector("b.gpkg", halves, "EPSG:4326", code=[1, 2])
    assert raster.confusion("b.gpkg", "w.tif", true="code") == fm.confusion(
        [1, 2, 2, 0], [*expected, 9], ignore_true=0
    )
    for reference, options, sizes in ("w.tif", {}, [1, 2]), ("p.gpkg", {"true": "code"}, [2, 2]):
        zoned = raster.confusion(reference, "w.tif", zones="b.gpkg", zone_field="code", **options)
        assert [zone.n for zone in zoned.groups.values()] == sizes


def test_projected_polygons_across_180_on_a_map_in_degrees():
    geo.raster("w.tif", np.uint8([[1] * 36, [2] * 36]), "EPSG:4326", from_origin(-180, 10, 10, 10))
    xs, ys = rasterio.warp.transform(4326, 3832, [160, -170], [-9, 9])
    geo.vector("m.gpkg", [shapely.box(xs[0], ys[0], xs[1], ys[1])], "EPSG:3832")
    assert raster.confusion("w.tif", "w.tif", mask="m.gpkg").n == 2 * 3


@pytest.mark.filterwarnings("ignore:.* overlap")
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_what_two_classes_or_zones_claim_is_left_out_in_any_order(order):
    spans = np.array([(0, 20), (15, 40), (35, 50)])[order]
    boxes = [geo.box((0, 64), span) for span in spans]
    geo.vector("b.gpkg", boxes, code=np.array([1, 2, 3])[order])
    by_column = np.repeat([1, 0, 2, 0, 3, 0], [15, 5, 15, 5, 10, 14])
    truth = np.tile(by_column, (64, 1))
    assert raster.confusion("b.gpkg", "map.tif", true="code") == fm.confusion(
        truth, MAP, ignore_true=0
    )
    assert raster.confusion("b.gpkg", "map.tif", true="code", remap_true={3: 2}).n == 64 * 45
    assert raster.confusion("b.gpkg", "map.tif", true="code", outside=1).n == 64 * 54
    geo.vector("p.gpkg", POINTS, code=TRUTH)
    zoned = raster.confusion("p.gpkg", "map.tif", true="code", zones="b.gpkg", zone_field="code")
    assert [zone.n for zone in zoned.groups.values()] == [*np.bincount(by_column[COLUMNS])[1:]]


def test_files_of_the_wrong_kind_are_named(cli):
    Path("p.csv").write_text("x,y,code\n1,2,3\n")
    cli.refuses("area", "p.csv", "map.tif", "--true", "code", saying=["p.csv", "--x and --y"])
    geo.raster("height.tif", MAP / 2)
    cli.refuses("confusion", "map.tif", "map.tif", "--zones", "height.tif", saying="whole numbers")
