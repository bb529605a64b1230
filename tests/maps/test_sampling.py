"""Drawing a sample: its size, its fairness, and its file."""

import json
import pickle
from pathlib import Path

import geo
import geopandas
import numpy as np
import pandas as pd
import pytest
from rasterio.transform import from_origin
from scipy import stats

from fastmetrics import raster
from fastmetrics.raster._bands import grid

# Olofsson et al. (2014), section 5.1.
WEIGHTS, EXPECTED = [0.02, 0.015, 0.32, 0.645], "1=0.7,2=0.6,3=0.9,4=0.95"
MAP = np.random.default_rng(0).choice(np.uint8([1, 2, 3, 255]), (70, 90), p=[0.1, 0.3, 0.5, 0.1])

pytestmark = pytest.mark.usefixtures("the_map")


@pytest.fixture
def the_map(cli):
    geo.raster("map.tif", MAP, nodata=255)


def drawn(path="map.tif", **options):
    raster.sample(path, out="s.csv", **options)
    return pd.read_csv("s.csv")


def counts(cli, *flags, path="map.tif"):
    return [s["n"] for s in cli.json("sample", path, "--out", "s.csv", *flags)["strata"]]


@pytest.fixture
def olofsson(cli):
    pixels = np.uint8([1, 2, 3, 4]).repeat(np.int64(np.multiply(WEIGHTS, 40_000).round()))
    return geo.raster("o.tif", pixels.reshape(200, 200), crs="EPSG:6933")


@pytest.mark.parametrize(
    ("fewest", "allocation"),
    [(0, [13, 10, 205, 413]), (50, [50, 50, 179, 362]), (100, [100, 100, 146, 295])],
)
def test_the_published_design(cli, olofsson, fewest, allocation):
    flags = "--target-se", 0.01, "--expected", EXPECTED, "--min-per-class", fewest
    assert counts(cli, *flags, path=olofsson) == allocation
    assert len(pd.read_csv("s.csv")) == 641
    assert counts(cli, "--size", 641, "--min-per-class", fewest, path=olofsson) == allocation


def test_the_expected_error_is_reported_and_a_missed_target_warned_of(cli, olofsson):
    # Their hypothetical matrix has 0.614 of the last class's 0.645 right.
    flags = "sample", olofsson, "--out", "s.csv", "--expected", EXPECTED + "19379845"
    report = cli.json(*flags, "--per-class", "1=75,2=75,3=165,4=325")
    assert report["expected_se"] == pytest.approx(0.010807724108078046)
    assert "warnings" not in cli.json(*flags, "--target-se", 0.01)
    assert "to be 0.0134" in cli(*flags, "--target-se", 0.01, "--min-per-class", 160).err
    flags += "--min-per-class", 160
    missed = cli.json(*flags, "--target-se", 0.01)
    size = missed["size_for_target"]
    assert f"--size {size}" in missed["warnings"][0]
    reached, short = (cli.json(*flags, "--size", n)["expected_se"] for n in (size, size - 1))
    assert reached <= 0.01 < short
    beyond = "sample", "map.tif", "--out", "s.csv", "--expected", 0.8, "--target-se", 1e-4
    assert "no sample of this map reaches" in cli(*beyond).err


def test_points_are_distinct_centres_of_their_strata_in_random_order(cli):
    report = cli.json("sample", "map.tif", "--out", "s.csv", "--per-class", 200)
    points = pd.read_csv("s.csv")
    rows, columns = geo.pixels_under(points)
    assert " ".join(points) == "id x y longitude latitude stratum reference stratum_px"
    assert (points.stratum_px == np.bincount(MAP.ravel())[points.stratum]).all()
    assert (points.stratum == MAP[rows, columns]).all()
    assert points.id.tolist() == list(range(1, 601))
    assert len({*zip(rows, columns, strict=True)}) == 600
    assert {*(points.x - geo.WEST) % 30, *(geo.NORTH - points.y) % 30} == {15}
    assert points.reference.isna().all()
    assert all(stats.spearmanr(points.id, own).pvalue > 0.01 for own in (points.stratum, rows))
    assert [(s["label"], s["pixels"]) for s in report["strata"]] == [
        (code, (code == MAP).sum()) for code in (1, 2, 3)
    ]
    # UTM shrinks lengths by 0.9996 on its central meridian.
    assert report["strata"][0]["area"] == pytest.approx((MAP == 1).sum() * 0.09 / 0.9996**2)


@pytest.mark.parametrize("degrees", [False, True])
def test_neither_threads_nor_tiling_nor_dtype_changes_a_sample(monkeypatch, degrees):
    place = {"crs": "EPSG:4326", "transform": from_origin(5, 70, 0.02, 0.02)} if degrees else {}
    geo.raster("plain.tif", MAP, nodata=255, **place)
    floats = np.where(MAP == 255, np.nan, MAP).astype("f4")
    geo.raster("tiled.tif", floats, tiled=True, blockxsize=16, blockysize=32, **place)
    first = raster.sample("plain.tif", out="a.csv", size=300, seed=5, threads=1)
    monkeypatch.setattr(grid, "WINDOW", 100)
    for path, threads in ("plain.tif", 3), ("tiled.tif", 1), ("tiled.tif", 4):
        assert raster.sample(path, out="b.csv", size=300, seed=5, threads=threads) == first
        assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert len(drawn("plain.tif", size=300, seed=6).merge(pd.read_csv("a.csv"), on=["x", "y"])) < 40


def test_a_larger_sample_holds_the_smaller():
    assert len(drawn(per_class=20).merge(drawn(per_class=90), on=["x", "y"])) == 60


@pytest.mark.slow
def test_every_pixel_of_a_stratum_is_equally_likely():
    geo.raster("small.tif", MAP[:12, :12], nodata=255)
    hits = np.zeros((12, 12))
    for seed in range(150):
        np.add.at(hits, geo.pixels_under(drawn("small.tif", per_class=4, seed=seed)), 1)
    assert not hits[MAP[:12, :12] == 255].any()
    for code in 1, 2, 3:
        assert stats.chisquare(hits[MAP[:12, :12] == code]).pvalue > 0.01


def test_chances_follow_the_ground_where_pixels_differ_in_area():
    geo.raster("w.tif", np.ones((900, 900), "u1"), "EPSG:4326", from_origin(0, 90, 0.1, 0.1))
    latitudes = np.radians(drawn("w.tif", per_class=20_000).latitude)
    # On a sphere, the area below a latitude is its sine.
    assert stats.kstest(np.sin(latitudes), "uniform").statistic < 0.012


def test_a_small_stratum_is_taken_whole_and_the_others_make_up_the_total(cli):
    pixels = MAP.copy()
    pixels[0, :7] = 9
    geo.raster("m.tif", pixels, nodata=255)
    report = cli.json("sample", "m.tif", "--out", "s.csv", "--size", 500)
    assert (report["n"], report["strata"][-1]["n"]) == (500, 7)
    assert report["warnings"] == ["Stratum 9 has fewer pixels than its share, and is taken whole."]
    assert sum(counts(cli, "--size", 100_000)) == (MAP != 255).sum()


def test_the_maps_usual_flags(cli):
    geo.vector("west.gpkg", [geo.box((0, 70), (0, 30))], name=["a"])
    points = drawn(
        per_class={"wet": 30, 3: 10}, mask="west.gpkg", remap_pred="2=1", names="1=wet", seed=1
    )
    rows, columns = geo.pixels_under(points)
    assert max(columns) < 30
    assert points.stratum.value_counts().to_dict() == {1: 30, 3: 10}
    assert {*MAP[rows, columns][points.stratum == 1]} == {1, 2}
    assert {*drawn(per_class=5, nodata_pred=3, ignore_pred="1").stratum} == {2, 255}


@pytest.mark.parametrize("name", ["s.gpkg", "s.geojson", "S.CSV"])
def test_each_format_holds_the_same_points_and_goes_back_into_area(cli, name):
    wanted = drawn(per_class=20)
    raster.sample("map.tif", out=name, per_class=20)
    if name != "S.CSV":
        found = geopandas.read_file(name)
        assert list(found) == ["id", "stratum", "reference", "stratum_px", "geometry"]
        assert found.to_crs(geo.UTM).geometry.x.tolist() == pytest.approx(wanted.x, abs=1e-4)
        assert found.to_crs(4326).geometry.y.tolist() == pytest.approx(wanted.latitude, abs=1e-9)
    flags = "area", name, "map.tif", "--true"
    cli.refuses(*flags, "reference", saying="60 of 60 points, which are not yet interpreted")
    report = cli.json(*flags, "stratum")
    assert (report["overall"]["accuracy"]["value"], report.get("warnings")) == (1, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("crs", "half_width", "half_height"),
    [("ESRI:54009", 18_040_096, 9_020_048), ("ESRI:54008", 20_037_508, 10_001_966)],
)
@pytest.mark.parametrize("rows", [45, 500])
def test_only_the_earth_of_a_world_map_is_drawn(crs, half_width, half_height, rows):
    place = from_origin(-half_width, half_height, half_width / rows, 2 * half_height / rows)
    geo.raster("w.tif", np.zeros((rows, 2 * rows), "u1"), crs, place)
    hectares = raster.sample("w.tif", out="s.csv", per_class=200).to_frame().area.sum()
    assert hectares == pytest.approx(5.10066e10, rel=0.01)
    assert pd.read_csv("s.csv").longitude.notna().all()


def test_a_picture_is_sampled_by_pixels(cli):
    geo.raster("p.png", MAP, crs=None, transform=None)
    result = raster.sample("p.png", out="s.csv", per_class=5)
    assert result.to_frame().area.isna().all()
    assert "Area" not in str(result)
    assert pickle.loads(pickle.dumps(result)) == result
    flags = "--true", "stratum", "--x", "x", "--y", "y", "--unweighted"
    assert cli.json("confusion", "s.csv", "p.png", *flags)["overall"]["accuracy"] == 1
    cli.refuses("sample", "p.png", "--out", "s.geojson", "--per-class", 5, saying=".gpkg or .csv")


@pytest.mark.parametrize("name", ["s.csv", "s.gpkg"])
def test_drawing_again_keeps_points_that_were_interpreted(cli, name):
    flags = "sample", "map.tif", "--out", name, "--per-class", 5
    assert cli(*flags).err == cli(*flags).err == ""
    if name == "s.csv":
        pd.read_csv(name).assign(reference=2).to_csv(name, index=False)
    else:
        geopandas.read_file(name).assign(reference=2).to_file(name)
    work = Path(name).read_bytes()
    assert "kept as s.1." in cli(*flags).err
    assert Path(name.replace(".", ".1.")).read_bytes() == work


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("", "in one way"),
        ("--size 300 --per-class 5", "in one way"),
        ("--size 100", "3 classes with at least 50 points each need 150"),
        ("--size 0", "from 1 to 1,000,000"),
        ("--per-class 2.5", "whole number"),
        ("--per-class 1=5,2=5", "lacks class '3'"),
        ("--per-class 1=5,2=5,3=5,4=5", "'4', which is not among"),
        ("--per-class 1=5,2", "--per-class has"),
        ("--per-class 5 --min-per-class 3", "does not apply"),
        ("--target-se 0.01", "--expected 0.8"),
        ("--target-se 1 --expected 0.8", "such as 0.01"),
        ("--target-se 0.01 --expected 80", "such as 0.8"),
        ("--per-class 5 --seed -1", "--seed"),
        ("--per-class 5 --ignore-pred 1,2,3", "no pixel to draw"),
    ],
)
def test_a_design_that_cannot_be_drawn(cli, flags, saying):
    cli.refuses("sample", "map.tif", "--out", "s.csv", *flags.split(), saying=saying)
    assert not Path("s.csv").exists()


def test_files_that_cannot_be_used(cli):
    geo.raster("score.tif", np.float32(MAP / 7))
    geo.vector("west.gpkg", [geo.box((0, 70), (0, 30))], name=["a"])
    flags = "--per-class", 5, "--out"
    cli.refuses("sample", "score.tif", *flags, "s.csv", saying="score.tif")
    cli.refuses("sample", "map.tif", *flags, "s.shp", saying="'.gpkg'")
    cli.refuses("sample", "map.tif", *flags, "west.gpkg", "--mask", "west.gpkg", saying="an input")
    cli.refuses("sample", "map.tif", "--per-class", 5, saying="--out")


def test_the_design_file_of_the_reference_data(data, cli, olofsson):
    design = json.loads((data / "published" / "olofsson_2014_design.json").read_text())
    expected = dict(enumerate(design["inputs"]["expected_ua"], 1))
    assert design["inputs"]["weights"] == WEIGHTS
    result = raster.sample(olofsson, out="s.gpkg", target_se=0.01, expected=expected)
    assert result.n == design["published"]["n"]
