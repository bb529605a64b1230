"""Vector files as people have them, and the design of a sample on a remapped map."""

import json
from pathlib import Path

import geo
import numpy as np
import pyogrio.raw
import pytest
import rasterio.features
import rasterio.warp
import shapely
from rasterio.transform import from_origin

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics._vector import reading
from fastmetrics.raster._bands import grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MAP = np.repeat(np.uint8([1, 2, 3]), [20, 16, 4])[:, None].repeat(40, 1)
PIXELS = {1: 800, 2: 640, 3: 160}
FIELD = "map.tif", "--true", "code"


@pytest.fixture(autouse=True)
def classified_map(cli):
    geo.raster("map.tif", MAP, tiled=True, blockxsize=16, blockysize=16)


def write(path, shapes, values, **options):
    wkb, kind = shapely.to_wkb(shapes), shapes[0].geom_type
    pyogrio.raw.write(path, wkb, [values], ["code"], crs=geo.UTM, geometry_type=kind, **options)


@pytest.mark.parametrize("name", ["z.gpkg", "z.shp", "z.geojson", "z.fgb"])
def test_large_integers_beside_a_null(name):
    zones = [geo.box((0, 1), (0, 5)), geo.box((1, 2), (0, 6)), geo.box((2, 3), (0, 7))]
    write(name, zones, 2**62 + np.array([2, 0, 1]), field_mask=[np.array([0, 1, 0], bool)])
    got = raster.confusion("map.tif", "map.tif", zones=name, zone_field="code")
    assert {key: zone.n for key, zone in got.groups.items()} == {2**62 + 2: 5, 2**62 + 1: 7}


def test_a_number_that_gdal_reads_only_in_part_is_refused(cli):
    write("p.shp", geo.centres([1, 25], [1, 1]), np.int32([1, 222]))
    Path("p.dbf").write_bytes(Path("p.dbf").read_bytes().replace(b"222", b"2/3"))
    cli.refuses("confusion", "p.shp", *FIELD, saying="2/3")


def test_a_shapefile_with_its_own_encoding_or_ours_and_a_deleted_record():
    zones = [geo.box((row, row + 1), (0, 5)) for row in range(3)]
    write("z.shp", zones, np.array(["Łódź", "gone", "Kraków"], object), encoding="cp1250")
    table = bytearray(Path("z.dbf").read_bytes())
    table[table.index(b"gone") - 1] = ord("*")
    Path("z.dbf").write_bytes(table)
    for encoding in "cp1251", "cp1250":
        got = raster.confusion(
            "map.tif", "map.tif", zones="z.shp", zone_field="code", encoding=encoding
        )
        assert set(got.groups) == {"Łódź", "Kraków"}
        Path("z.cpg").unlink(missing_ok=True)


@pytest.mark.parametrize(("west", "east", "crs"), [(0, 30, 3035), (165, -165, 3832)])
def test_long_edges_bend(west, east, crs):
    (x,), (y,) = rasterio.warp.transform(4326, crs, [west + 15], [50])
    place = from_origin(x - 2e6, y + 1e6, 2e4, 2e4)
    xs, ys = place * tuple(np.indices((100, 200))[::-1].reshape(2, -1) + 0.5)
    longitude, latitude = np.array(rasterio.warp.transform(crs, 4326, xs, ys))
    inside = ((longitude - west) % 360 < 30) & (abs(latitude - 50) < 3)
    geo.raster("map.tif", np.uint8(inside).reshape(100, 200), f"EPSG:{crs}", place)
    geo.vector("m.gpkg", [shapely.box(west, 47, east, 53)], "EPSG:4326")
    got = raster.confusion("map.tif", "map.tif", mask="m.gpkg", labels=[0, 1])
    assert np.diag(got.matrix) == pytest.approx([0, inside.sum()], abs=2)


@pytest.mark.parametrize("all_touched", [False, True])
def test_windows_see_the_polygons_that_one_rasterization_does(monkeypatch, all_touched):
    monkeypatch.setattr(grid, "WINDOW", 256)
    random = np.random.default_rng(0)
    shapes = []
    for _ in range(6):
        discs = shapely.buffer(
            geo.centres(*random.uniform(-5, 45, (2, 9))), random.uniform(30, 400, 9)
        )
        shapes.append(
            shapely.multipolygons(
                shapely.get_parts(
                    shapely.union_all(discs[:3]) - shapely.union_all(discs[3:].tolist()).buffer(-90)
                )
            )
        )
    geo.vector("p.gpkg", shapes, code=np.arange(1, 7))
    how = {"transform": geo.PLACE, "all_touched": all_touched}
    claims = np.array([rasterio.features.rasterize([shape], MAP.shape, **how) for shape in shapes])
    truth = np.where(claims.sum(axis=0) == 1, claims.argmax(axis=0) + 1, 0)
    got = raster.confusion("p.gpkg", "map.tif", true="code", all_touched=all_touched)
    assert got == fm.confusion(truth, MAP, ignore_true=0)


def test_what_is_said_of_reference_polygons(cli):
    def said(shapes, codes, *flags):
        Path("p.gpkg").unlink(missing_ok=True)
        return cli("confusion", geo.vector("p.gpkg", shapes, code=codes), *FIELD, *flags).err

    hole, whole = geo.box((22, 25), (5, 8)), geo.box((0, 30), (0, 30))
    assert not said([whole - hole, hole], [1, 2])
    assert "1 pairs of polygons" in said([whole, hole], [1, 2])
    assert "--outside" not in said([whole, hole], [1, 2])
    speck = geo.box((35.6, 36.4), (0, 9))
    assert "1 of 2 polygons hold no pixel's centre" in said([whole, speck], [1, 2])
    assert "centre" not in said([whole, speck], [1, 2], "--all-touched")
    assert "off the map" in said([whole, geo.box((50, 60), (0, 9))], [1, 2])
    assert "--outside" in said([whole], [1])
    assert "--outside" not in said([geo.box((0, 40), (0, 40))], [1])


@pytest.mark.parametrize("cut", [{}, {"threshold": 1, "lower_is_positive": True}])
def test_polygons_of_one_class_give_only_what_needs_no_false_alarms(cut):
    geo.vector("p.gpkg", [geo.box((5, 25), (0, 10))], code=[1])
    geo.raster("z.tif", np.ones_like(MAP))
    job = {"true": "code", "zones": "z.tif", "save": "a.npz", "require": "precision[1]>0.5", **cut}
    got = raster.confusion("p.gpkg", "map.tif", block=5, bootstrap=20, **job)
    assert not got.to_dict()["requirements"][0]["passed"]
    for result in got, got.groups[1], fm.load("a.npz"), got + got:
        assert result.recall(1) == 15 / 20
        unknown = result.precision(1), result.iou(1), result.f1(average="macro"), result.accuracy()
        assert np.isnan(
            [*unknown, *result.disagreement(), result.interval("precision", 1).low]
        ).all()
    assert np.isnan(got.groups.column("macro.iou")).all()
    assert got.interval("recall", 1).se > 0
    if not cut:
        assert (
            raster.confusion("p.gpkg", "map.tif", true="code", outside=2).precision(1) == 150 / 800
        )


def test_zones_are_read_once_for_all_tiles(monkeypatch):
    opened, read = [], reading._read_layer
    monkeypatch.setattr(reading, "_read_layer", lambda *a: opened.append(1) or read(*a))
    Path("t").mkdir()
    for top in 0, 10, 20, 30:
        place = geo.PLACE * rasterio.Affine.translation(0, top)
        geo.raster(f"t/{top}.tif", MAP[top : top + 10], transform=place)
    geo.vector("z.gpkg", [geo.box((0, 15), (0, 9)), geo.box((15, 33), (0, 5))], code=[1, 2])
    got = raster.confusion("t", "t", zones="z.gpkg", zone_field="code")
    assert ([zone.n for zone in got.groups.values()], len(opened)) == ([135, 90], 1)


def test_repeated_ids_and_certain_estimates_make_no_noise(cli, recwarn):
    rows = np.repeat([1, 25, 38], [7, 11, 49])
    geo.vector("p.geojson", geo.centres(rows, rows), code=MAP[rows, 0].astype(int), id=rows)
    got = cli.json("area", "p.geojson", *FIELD)
    assert [entry["area"]["se"] for entry in got["classes"]] == [0, 0, 0]
    assert "warnings" not in got
    assert not [w for w in recwarn if w.category is RuntimeWarning]


def sample(counts):
    """Points in each class of the map. Those of class 3 are wrong, and one in five of class 1."""
    drawn_in = np.repeat([1, 2, 3], counts)
    truth = np.where((drawn_in == 1) & (np.arange(drawn_in.size) % 5 == 0), 2, 2 - drawn_in % 2)
    geo.vector("p.gpkg", geo.centres(np.array([0, 1, 25, 38])[drawn_in], drawn_in), code=truth)
    return truth, drawn_in


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sizes": PIXELS},
        {"sizes": {1: 800, 2: 800}},
        {"sizes": {1: 800, 2: 800}, "fpc": True},
    ],
)
def test_a_remap_keeps_the_strata(options):
    truth, drawn_in = sample([10, 10, 10])
    got = raster.area("p.gpkg", "map.tif", true="code", remap_pred="3=2", **options)
    fpc = options.get("fpc", False)
    expected = fm.stratified(truth, np.minimum(drawn_in, 2), PIXELS, strata=drawn_in, fpc=fpc)
    assert got.accuracy().value == pytest.approx(0.5 * 0.8 + 0.4)
    assert got.accuracy() == pytest.approx(expected.accuracy())
    assert "merges" not in json.dumps(got.to_dict())


@pytest.mark.parametrize("sizes", [[], ["--sizes", "1=800,2=640,3=160"]])
def test_a_scarce_class_keeps_its_weight_when_it_is_merged(cli, sizes):
    flags = "area", "p.gpkg", *FIELD, "--remap-pred", "3=2", *sizes
    sample([10, 9, 1])
    accuracy = cli.json(*flags)["overall"]["accuracy"]
    assert (accuracy["value"], accuracy["se"]) == (pytest.approx(0.5 * 0.8 + 0.4), None)
    sample([10, 9, 0])
    cli.refuses(*flags, saying=["Stratum 3", "no samples"])


def test_given_sizes_must_be_those_inside_a_mask(cli):
    sample([5, 5, 5])
    flags = "area", "p.gpkg", *FIELD, "--mask", "m.gpkg", "--sizes"
    geo.vector("m.gpkg", [geo.box((0, 36), (0, 20))])
    for sizes, whole in ("1=400,2=320", 720), ("1=36,2=28.8", 64.8):
        areas = [entry["area"]["value"] for entry in cli.json(*flags, sizes)["classes"]]
        assert sum(areas) == pytest.approx(whole)
    cli.refuses(*flags, "1=800,2=640", saying="inside --mask")
    geo.vector("m.gpkg", [geo.box((0, 40), (0, 20))])
    cli.refuses(*flags, "1=800,2=640,3=160", saying="inside --mask")


@pytest.mark.parametrize(
    "job",
    [
        ("area", "p.gpkg", *FIELD, "--agreement"),
        ("sample", "map.tif", "--per-class", 5, "--out"),
    ],
)
def test_a_geopackage_keeps_the_layers_that_are_not_ours(cli, job):
    sample([5, 5, 5])
    geo.raster("work.gpkg", MAP, driver="GPKG", raster_table="picture")
    for layer in "work", "roads":
        geo.vector("work.gpkg", [geo.box((0, 1), (0, 1))], layer=layer, name=[layer])
    for _ in range(2):
        cli.json(*job, "work.gpkg")
    layers = pyogrio.list_layers("work.gpkg")[:, 0]
    features = {name: pyogrio.read_info("work.gpkg", layer=name)["features"] for name in layers}
    assert features == {"work": 1, "roads": 1, "work_1": 15}
    with rasterio.open("work.gpkg") as file:
        assert (file.read(1) == MAP).all()
    assert not Path("work.1.gpkg").exists()
    cli.refuses("confusion", "map.tif", "map.tif", "--agreement", "work.gpkg", saying=".tif")


def test_a_layer_is_added_to_a_geopackage_of_one_raster(cli):
    geo.raster("work.gpkg", MAP, driver="GPKG")
    cli.json("sample", "map.tif", "--per-class", 5, "--out", "work.gpkg")
    with rasterio.open("work.gpkg") as file:
        assert (file.read(1) == MAP).all()
    assert pyogrio.read_info("work.gpkg")["features"] == 15


@pytest.mark.slow
def test_the_fields_of_a_vector_file_are_not_read_on_a_cluster(cli, cluster):
    geo.vector("z.gpkg", [geo.box((0, 3), (0, 3))], "EPSG:6933", a=[1], b=[1])
    flags = "--true", "a", "--pred", "b", "--scheduler", cluster.scheduler_address
    cli.refuses("confusion", "z.gpkg", *flags, saying="--scheduler does not apply")
