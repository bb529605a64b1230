"""Points as people bring them: in tables, with slips, with both classes; and polygons' outside."""

from pathlib import Path

import geo
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from rasterio.transform import from_origin
from sklearn.metrics import confusion_matrix, roc_auc_score

from fastmetrics import raster, table

_random = np.random.default_rng(2)
MAP = _random.integers(1, 4, (40, 40), np.uint8)
ROWS, COLUMNS = _random.integers(40, size=(2, 60))
CODES = np.where(_random.random(60) < 0.7, MAP[ROWS, COLUMNS], 2)
MATRIX = confusion_matrix(CODES, MAP[ROWS, COLUMNS]).tolist()
POINTS = geopandas.GeoDataFrame({"code": CODES}, geometry=geo.centres(ROWS, COLUMNS), crs=geo.UTM)
DEGREES = POINTS.to_crs(4326).geometry
FRAME = pd.DataFrame({"code": CODES, "east": POINTS.geometry.x, "north": POINTS.geometry.y})
IN_DEGREES = pd.DataFrame({"plot": range(60), "Lat": DEGREES.y, "Lon": DEGREES.x, "code": CODES})
ON_MAP = "map.tif", "--true", "code"

pytestmark = [pytest.mark.usefixtures("the_map"), pytest.mark.filterwarnings("ignore:These fig")]


@pytest.fixture
def the_map(cli):
    geo.raster("map.tif", MAP, nodata=0)


def with_title(frame, path):
    Path(path).write_text("Field work\n\n" + frame.to_csv(sep=";", decimal=",", index=False))


def test_degrees_are_not_the_pixels_of_a_picture(cli):
    pd.DataFrame({"lon": COLUMNS + 0.5, "lat": ROWS + 0.5, "code": CODES}).to_csv("p.csv")
    job = "confusion", "p.csv", geo.raster("map.png", MAP, None, None), "--true", "code"
    cli.refuses(*job, saying="Only one side has a CRS")
    assert cli.json(*job, "--crs", "map")["matrix"] == MATRIX


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("p.csv", pd.DataFrame.to_csv),
        ("p.csv.gz", pd.DataFrame.to_csv),
        ("titled.csv", with_title),
        ("p.xlsx", pd.DataFrame.to_excel),
        ("p.parquet", pd.DataFrame.to_parquet),
    ],
)
def test_points_from_a_table(cli, name, write):
    write(IN_DEGREES, name)
    assert cli.json("confusion", name, *ON_MAP)["matrix"] == MATRIX
    write(FRAME, name)
    for crs in geo.UTM, "32633", "map":
        flags = "--x", "East", "--y", "north", "--crs", crs
        assert cli.json("area", name, *ON_MAP, *flags)["sample_matrix"] == MATRIX


def test_names_clusters_and_scores_with_points_from_a_table():
    words = np.array(["", "Water", "forest", "crops"])[CODES]
    frame = IN_DEGREES.rename(columns={"Lon": "center_lon", "Lat": "Latitude (deg)"})
    frame.assign(cover=words, plot=frame["plot"] // 2).to_csv("p.csv")
    names = {1: "water", 2: "Forest", 3: "Crops"}
    result = raster.confusion("p.csv", "map.tif", true="cover", names=names, cluster="plot")
    assert (result.matrix.tolist(), result.to_dict()["intervals"]["clusters"]) == (MATRIX, 30)
    roc = raster.roc("p.csv", "map.tif", true="code", positive=3, one_vs_rest=True)
    assert roc.auc() == pytest.approx(roc_auc_score(CODES == 3, MAP[ROWS, COLUMNS]))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
@pytest.mark.parametrize("crs", [geo.UTM, "EPSG:4326"])
def test_geoparquet(cli, encoding, crs):
    POINTS.to_crs(crs).to_parquet("p.parquet", geometry_encoding=encoding)
    assert cli.json("confusion", "p.parquet", *ON_MAP)["matrix"] == MATRIX
    west = geopandas.GeoSeries([geo.box((0, 40), (0, 20))], crs=geo.UTM).to_frame("geometry")
    west.to_parquet("west.parquet")
    masked = cli.json("confusion", "p.parquet", *ON_MAP, "--mask", "west.parquet")
    assert masked["n"] == (COLUMNS < 20).sum()
    Path("p.parquet").write_bytes(Path("p.parquet").read_bytes()[:-20])
    cli.refuses("confusion", "p.parquet", *ON_MAP, saying="truncated")


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("--x east --y north", "--crs map for the map's own (EPSG:32633)"),
        ("--x east --y north --crs nowhere", "which is unknown"),
        ("--x north --y east --crs map", "swapped: swap --x and --y"),
        ("--x east --y north --crs EPSG:4326", "they fit in the map's own CRS: give --crs map"),
        ("--x east --y north --crs EPSG:32634", "60 of the 60 points of p.csv lie off map.tif"),
        ("--x north --y east --crs EPSG:3857", "swapped, and in the map's own CRS"),
        ("--crs EPSG:32633", "they fit in degrees: give --crs EPSG:4326"),
        ("--x lat --y lon", "they are swapped"),
        ("--x plot --y plot --crs map", "Check --crs, and that the coordinates are not swapped"),
        ("--x east --y height --crs map", "no column 'height'"),
        ("--layer a", "does not apply"),
        ("--by plot", "--zones"),
    ],
)
def test_slips_in_coordinates_are_named(cli, flags, saying):
    IN_DEGREES.join(FRAME[["east", "north"]]).to_csv("p.csv")
    cli.refuses("area", "p.csv", *ON_MAP, *flags.split(), saying=saying)


def test_swapped_headings_swapped_geometry_and_points_of_a_wider_study(cli):
    IN_DEGREES.rename(columns={"Lat": "lon", "Lon": "lat"}).to_csv("p.csv")
    cli.refuses("area", "p.csv", *ON_MAP, saying="swapped")
    geo.vector("p.geojson", shapely.points(DEGREES.y, DEGREES.x), "EPSG:4326", code=CODES)
    cli.refuses("area", "p.geojson", *ON_MAP, saying="swap the file's coordinates")
    cli.refuses("area", "p.geojson", *ON_MAP, "--crs", "map", saying="has its own")
    geo.raster("wide.tif", MAP[:2, :4], "EPSG:4326", from_origin(0, 20, 10, 10))
    mostly_off = shapely.points([5, 15, 5, 15, 5], [5, 25, 25, 35, 35])
    geo.vector("few.gpkg", mostly_off, "EPSG:4326", code=[1] * 5)
    cli.refuses("confusion", "few.gpkg", "wide.tif", "--true", "code", saying="swapped")
    IN_DEGREES.assign(Lat=IN_DEGREES.Lat.where(IN_DEGREES["plot"] > 1)).to_csv("p.csv")
    assert "2 points have no coordinates" in cli("confusion", "p.csv", *ON_MAP).err
    geo.vector("wide.gpkg", geo.centres(ROWS, COLUMNS * 4), code=CODES)
    report = cli.json("confusion", "wide.gpkg", *ON_MAP)
    assert f"{(COLUMNS >= 10).sum()} of the 60 points" in report["warnings"][0]


@pytest.mark.parametrize("name", ["p.gpkg", "p.shp", "p.geojson"])
def test_points_that_hold_both_classes_need_no_map(cli, name):
    POINTS.assign(code=CODES.astype(str), mapped=MAP[ROWS, COLUMNS], half=ROWS // 20).to_file(name)
    report = cli.json("confusion", name, "--true", "code", "--pred", "mapped", "--by", "half")
    assert (report["matrix"], report["groups"][0]["n"]) == (MATRIX, (ROWS < 20).sum())
    sizes = {1: 5, 2: 10, 3: 85}
    alone = table.area(name, true="code", pred="mapped", sizes=sizes)
    assert alone.area(2) == raster.area(name, "map.tif", true="code", sizes=sizes).area(2)


@pytest.mark.parametrize("source", ["p.gpkg", "p.csv"])
@pytest.mark.parametrize("out", ["a.gpkg", "a.geojson", "a.csv"])
def test_the_points_again_with_the_maps_class(cli, source, out):
    codes, columns = pd.array(CODES, "Int64"), COLUMNS.copy()
    codes[0], columns[1] = None, 45
    points = POINTS.assign(code=codes, note="=1+1", fid=7, geometry=geo.centres(ROWS, columns))
    degrees = points.to_crs(4326).geometry
    points.to_file("p.gpkg", layer_options={"FID": "own"})
    points.drop(columns="geometry").assign(lon=degrees.x, lat=degrees.y).to_csv(
        "p.csv", index=False
    )
    cli.json("confusion", source, *ON_MAP, "--missing", "skip", "--agreement", out)
    found = pd.read_csv(out) if out == "a.csv" else geopandas.read_file(out)
    assert found.map_class[2:].tolist() == MAP[ROWS, COLUMNS][2:].tolist()
    assert found.agrees[2:].tolist() == (MAP[ROWS, COLUMNS] == CODES)[2:].tolist()
    assert found[["map_class", "agrees"]][:2].isna().to_numpy().tolist() == [[0, 1], [1, 1]]
    assert (found.code[1], found.note[0]) == (CODES[1], "'=1+1" if out == "a.csv" else "=1+1")
    longitudes = found.longitude if out == "a.csv" else found.to_crs(4326).geometry.x
    assert longitudes.tolist() == pytest.approx(degrees.x.tolist(), abs=1e-9)
    cli.refuses("confusion", source, *ON_MAP, "--missing=skip", "--agreement=a.tif", saying=".gpkg")


def test_the_class_of_all_that_polygons_do_not_cover(cli):
    truth = np.full((40, 40), 3)
    truth[:10, :20], truth[30:, 30:] = 1, 2
    boxes = [geo.box((0, 10), (0, 20)), geo.box((30, 40), (30, 40))]
    geo.vector("p.gpkg", boxes, code=[1, 2], other=[3, 2], name=["water", "forest"])
    wanted = confusion_matrix(truth.ravel(), MAP.ravel()).tolist()
    flags = "confusion", "p.gpkg", "map.tif", "--true"
    for more in (
        "code --outside 3",
        "other --outside 3 --remap-true 3=1",
        "name --outside Crops --names 1=water,2=forest,3=crops",
    ):
        report = cli.json(*flags, *more.split())
        assert (report["matrix"], report["source"]["true"]["outside"]) == (wanted, 3)
    assert cli.json(*flags, "other", "--outside", 3, "--ignore-true", 3)["n"] == 1400
    roc = raster.roc("p.gpkg", "map.tif", true="code", outside=0, positive=2, one_vs_rest=True)
    assert roc.auc() == pytest.approx(roc_auc_score(truth.ravel() == 2, MAP.ravel()))
    cli.refuses(*flags, "code", "--outside", "grass", saying="names no single class")
    cli.refuses("confusion", "map.tif", "map.tif", "--outside", 0, saying="does not apply")
    POINTS.to_file("p.geojson")
    cli.refuses("confusion", "p.geojson", *ON_MAP, "--outside", 0, saying="to points")
