"""Rasters, .npy files and tiles, against the same pixels as arrays."""

import warnings
from pathlib import Path

import geo
import numpy as np
import pytest
import rasterio
import rasterio.warp
from rasterio.transform import Affine, from_origin
from samples import classified

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics._engine import progress
from fastmetrics.raster._bands import grid

pytestmark = pytest.mark.filterwarnings("ignore:.* counts 0 for")

SHAPE = 70, 90
TRUE, PRED = (side.astype("u1").reshape(SHAPE) for side in classified(70 * 90))
SCORE = np.random.default_rng(0).normal(TRUE == 1).astype("f4")
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
PAIR = "true.tif", "pred.tif"


@pytest.fixture(autouse=True)
def pair(cli, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 600)
    geo.raster("true.tif", TRUE, **TILED)
    geo.raster("pred.tif", PRED, blockysize=3)


def test_tiles_against_strips_and_the_command_prints_to_dict(cli):
    result = raster.confusion(*PAIR, threads=3)
    assert result == fm.confusion(TRUE, PRED)
    assert cli.json("confusion", *PAIR) == result.to_dict()
    assert result.to_dict()["source"]["alignment"] == "same"


@pytest.mark.slow
def test_each_side_has_its_own_nodata(cli):
    geo.raster("true.tif", TRUE, nodata=3, mask=SCORE < 1)
    geo.raster("pred.tif", np.choose(PRED, [np.nan, -9999.9, 2, 3]).astype("f4"), nodata=-9999.9)
    true = np.ma.array(TRUE, mask=SCORE >= 1)
    cli.refuses("confusion", *PAIR, saying=["3 is nodata in true.tif", "--nodata-true 3"])
    assert raster.confusion(*PAIR, nodata_true=3) == fm.confusion(
        np.ma.masked_equal(true, 3), PRED, ignore_pred=[0, 1]
    )
    for flag, ignored in ("none", None), (0, 0):
        got = cli.json("confusion", *PAIR, "--nodata-true", flag)
        assert (
            got["matrix"]
            == fm.confusion(true, PRED, ignore_true=ignored, ignore_pred=[0, 1]).matrix.tolist()
        )
    cli.refuses("confusion", *PAIR, "--nodata-true", -1, saying=["--nodata-true", "uint8"])


def test_scores_in_bounded_memory(cli):
    geo.raster("score.tif", SCORE)
    expected = fm.roc(TRUE == 1, SCORE)
    assert (
        raster.roc("true.tif", "score.tif", positive=1, one_vs_rest=True, memory="5kB") == expected
    )
    flags = "roc", "true.tif", "score.tif", "--one-vs-rest", "--positive"
    sketch = cli.json(*flags, 1, "--sketch")["overall"]
    assert sketch["auc_low"] <= expected.auc() <= sketch["auc_high"]
    cli.refuses(*flags, 9, saying="positive label 9 never occurs")
    cli.refuses("confusion", "true.tif", "score.tif", saying=["score.tif", "not a class label"])


def test_different_grids_are_refused_with_the_difference(cli):
    geo.raster("pred.tif", PRED, transform=geo.PLACE * Affine.translation(0.5, 0))
    cli.refuses("confusion", *PAIR, saying=["500000", "500015", "--align true"])
    assert raster.confusion(*PAIR, align="pixels") == fm.confusion(TRUE, PRED)
    geo.raster("pred.tif", PRED, transform=from_origin(geo.WEST + 1e-7, geo.NORTH, 30 + 1e-10, 30))
    assert raster.confusion(*PAIR) == fm.confusion(TRUE, PRED)
    geo.raster("pred.tif", PRED, crs="EPSG:32634")
    cli.refuses("confusion", *PAIR, saying="EPSG:32633 against EPSG:32634")
    geo.raster("pred.tif", PRED[1:])
    cli.refuses("confusion", *PAIR, "--align", "pixels", saying="90 × 70 against 90 × 69")
    geo.raster("pred.tif", PRED, crs=None)
    cli.refuses("confusion", *PAIR, "--align", "true", saying="pred.tif has no CRS")
    geo.raster("pred.tif", PRED, transform=geo.PLACE * Affine.translation(500, 0))
    cli.refuses("confusion", *PAIR, "--align", "true", saying=["pred.tif", "do not overlap"])


def looked_up(source, target):
    """A raster's values at each pixel centre of another, one point at a time."""
    with rasterio.open(source) as file, rasterio.open(target) as grid:
        rows, columns = np.indices(grid.shape).reshape(2, -1) + 0.5
        ground = rasterio.warp.transform(grid.crs, file.crs, *(grid.transform * (columns, rows)))
        columns, rows = np.floor(~file.transform * tuple(map(np.array, ground))).astype(int)
        inside = (rows >= 0) & (rows < file.height) & (columns >= 0) & (columns < file.width)
        found = file.read(1, masked=True)[rows * inside, columns * inside]
        return np.ma.masked_where(~inside, found), grid.read(1, masked=True).ravel()


@pytest.mark.slow
@pytest.mark.parametrize("validity", [{}, {"nodata": 0}, {"mask": TRUE != 2}])
@pytest.mark.parametrize("dtype", ["u1", "i1", "f4"])
@pytest.mark.parametrize(
    "place",
    [
        {"transform": geo.PLACE * Affine.translation(20, -9)},
        {
            "transform": geo.PLACE
            * Affine.translation(9.13, 3.3)
            * Affine.rotation(20)
            * Affine.scale(0.61)
        },
        {"transform": from_origin(15.004, 36.147, 0.0005, 0.0004), "crs": "EPSG:4326"},
    ],
)
def test_aligning_looks_up_exact_pixel_centres(place, dtype, validity):
    geo.raster("pred.tif", PRED.astype(dtype), **place, **validity)
    with warnings.catch_warnings(action="ignore"):
        on_true, on_pred = (
            raster.confusion(*PAIR, align="true", nodata_pred=validity.get("nodata")),
            raster.confusion(*PAIR, align="pred", nodata_pred=validity.get("nodata")),
        )
    assert on_true == fm.confusion(*looked_up("pred.tif", "true.tif")[::-1])
    assert on_pred == fm.confusion(*looked_up(*PAIR))
    assert min(on_true.n, on_true.skipped.pred_only) > 500
    assert on_pred.to_dict()["source"]["alignment"] == "pred"


def test_bands(cli):
    geo.raster("pred.tif", np.stack([TRUE, PRED]))
    cli.refuses("confusion", *PAIR, saying=["pred.tif has 2 bands", "--band-pred"])
    cli.refuses("confusion", *PAIR, "--band-pred", 0, saying="pred.tif has bands 1 to 2")
    assert raster.confusion(*PAIR, band_pred=2) == fm.confusion(TRUE, PRED)


@pytest.mark.parametrize(
    "legend",
    [
        "0=1,1=0,3=2",
        "from,to\n0,1\n1,0\n3,2\n",
        "\ufeffLegend of 2020;\r\n\r\nOld;New\r\n 0 ; 1,0\r\n;\r\n1;0\r\n3;2",
        "# swapped\n0 = 1\n1 = 0\n3 = 2\n",
        "0\t1\t\n1\t0\t\n3\t2\t\n",
        "0  1\r1  0\r3  2\r",
    ],
)
def test_remaps(legend):
    if legend != "0=1,1=0,3=2":
        Path("legend.csv").write_bytes(legend.encode())
        legend = "legend.csv"
    assert raster.confusion(*PAIR, remap_true=legend) == fm.confusion(
        np.array([1, 0, 2, 2])[TRUE], PRED
    )


@pytest.mark.parametrize(
    "legend", ["1=2,1=3", "1=2,3", "1,2=3", "1=", "1=2=3", "1=0.5", "absent.csv"]
)
def test_bad_remaps(cli, legend):
    cli.refuses(
        "confusion",
        *PAIR,
        "--remap-true",
        legend,
        saying="--remap-true" if "=" in legend else legend,
    )


def test_names_and_legends_that_barely_overlap(cli):
    ran = cli(
        "confusion", *PAIR, "--names", "0=Bare rock, sand,1=Water", "--remap-pred", "1=11,2=12,3=13"
    )
    assert "0 Bare rock, sand" in ran.out
    assert "barely overlap" in ran.err


def test_a_mask_and_zones_as_rasters_or_polygons():
    rows, columns = np.indices(SHAPE)
    inside, zones = rows < 50, np.choose(columns // 30, [7, 9, 0]).astype("u1")
    geo.raster("mask.tif", np.where(inside, 5, 0).astype("i2"))
    geo.raster("zones.tif", zones, nodata=0)
    geo.vector("mask.gpkg", [geo.box((-5, 50), (0, 200))])
    geo.vector("zones.shp", [geo.box((0, 70), (0, 30)), geo.box((0, 70), (30, 60))], code=[7, 9])
    for overlays in (
        {"mask": "mask.tif", "zones": "zones.tif"},
        {"mask": "mask.gpkg", "zones": "zones.shp", "zone_field": "code"},
    ):
        result = raster.confusion(*PAIR, **overlays)
        assert result == fm.confusion(TRUE, PRED, where=inside)
        assert result.groups == {
            z: fm.confusion(*(a[zones == z] for a in (TRUE, PRED)), where=inside[zones == z])
            for z in (7, 9)
        }
        assert result.to_dict()["groups"][0]["group"] == {"zone": 7}


def test_the_agreement_raster():
    geo.raster("true.tif", TRUE + 10, nodata=13)
    raster.confusion(*PAIR, remap_true={10: 0, 11: 1, 12: 2}, ignore_pred=0, agreement="where.tif")
    with rasterio.open("where.tif") as file:
        assert np.array_equal(
            file.read(1), np.where((TRUE == 3) | (PRED == 0), 0, 1 + (TRUE != PRED))
        )
        assert (file.transform, file.crs, file.nodata, file.compression.name) == (
            geo.PLACE,
            geo.UTM,
            0,
            "deflate",
        )
        assert file.colormap(1)[1] != file.colormap(1)[2]


@pytest.mark.parametrize("name", ["cut.tif", "cut.png", "cut.bil"])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_truncated_file_gives_no_result_and_leaves_no_raster(cli, name, shift):
    profile = {"cut.tif": TILED, "cut.png": {}, "cut.bil": {"driver": "ENVI"}}[name]
    whole = Path(
        geo.raster(name, PRED, transform=geo.PLACE * Affine.translation(shift, 0), **profile)
    )
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    before = set(Path().iterdir())
    cli.refuses(
        "confusion",
        "true.tif",
        name,
        "--align",
        "true",
        "--agreement",
        "a.tif",
        saying=[name, "truncated"],
    )
    assert set(Path().iterdir()) == before


def test_unreadable_files(cli):
    Path("text.tif").write_text("not a raster")
    Path("text.npy").write_text("not an array")
    for name in "text.tif", "absent.tif", "text.npy", "absent.npy":
        cli.refuses("confusion", name, name, saying=f"Cannot read {name}")


def test_npy_files(cli):
    for name, array in {
        "true": TRUE,
        "pred": np.asfortranarray(PRED),
        "score": SCORE,
        "mask": PRED,
    }.items():
        np.save(name, array)
    got = raster.confusion("true.npy", "pred.npy", mask="mask.npy", nodata_true=1, remap_pred="3=2")
    assert got == fm.confusion(np.ma.masked_equal(TRUE, 1), np.minimum(PRED, 2), where=PRED != 0)
    got = cli.json("roc", "true.npy", "score.npy", "--ignore-true", "2,3")
    assert got["overall"]["auc"] == fm.roc(TRUE, SCORE, ignore_true=[2, 3]).auc()
    np.save("pred", PRED.T)
    cli.refuses("confusion", "true.npy", "pred.npy", saying="pred.npy has shape (90, 70)")


def test_folders_of_tiles(cli):
    for folder, pixels, suffix in ("truth", TRUE, "png"), ("maps", PRED, "tif"):
        Path(folder, "city").mkdir(parents=True)
        Path(folder, ".DS_Store").touch()
        for number, tile in enumerate(np.split(pixels, [10, 45])):
            geo.raster(f"{folder}/city/{number}.{suffix}", tile, crs=None, transform=None)
    assert raster.confusion("truth", "maps") == fm.confusion(TRUE, PRED)
    Path("truth/city/1.png").unlink()
    cli.refuses("confusion", "truth", "maps", saying=["1.tif", "no partner in truth"])


def test_progress_is_reported():
    calls = []
    token = progress.set(lambda done, total: calls.append((done, total)))
    raster.confusion(*PAIR)
    progress.reset(token)
    assert calls == [(done, len(calls)) for done in range(len(calls))] != []
