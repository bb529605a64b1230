"""A folder of georeferenced tiles is one map."""

import itertools
from pathlib import Path

import geo
import numpy as np
import pytest
import rasterio
from rasterio import Affine

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics.raster._bands import grid, mosaic

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRUE, MAP = np.random.default_rng(0).integers(0, 3, (2, 23, 31), "u1")
CUTS = list(
    itertools.product(itertools.pairwise([0, 8, 16, 23]), itertools.pairwise([0, 9, 18, 31]))
)
LEGEND = (
    '<PAMDataset><PAMRasterBand band="1"><CategoryNames>{}</CategoryNames></PAMRasterBand>'
    "</PAMDataset>"
)


def write_tiles(folder, pixels, cuts=CUTS, mask=None, ending="tif", **profile):
    Path(folder).mkdir(exist_ok=True)
    for (top, bottom), (left, right) in cuts:
        part, place = np.s_[..., top:bottom, left:right], geo.PLACE * Affine.translation(left, top)
        tile = {"transform": place, "mask": None if mask is None else mask[part]} | profile
        geo.raster(f"{folder}/{left}&{top}.{ending}", pixels[part], **tile)
    return folder


def name_classes(tile, *names):
    categories = "".join(f"<Category>{name}</Category>" for name in names)
    Path(f"{tile}.aux.xml").write_text(LEGEND.format(categories))


def counts(result):
    return result.labels, result.matrix.tolist(), result.skipped


@pytest.fixture(autouse=True)
def files(cli, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 200)
    geo.raster("true.tif", TRUE)
    geo.raster("map.tif", MAP)


@pytest.mark.parametrize(
    "profile", [{}, {"bigtiff": "yes", "endianness": "big"}, {"ending": "png"}, {"mask": TRUE > 0}]
)
def test_a_mosaic_gives_the_matrix_of_its_pixels(profile):
    expected = fm.confusion(TRUE, np.ma.array(MAP, mask=~profile.get("mask", MAP >= 0)))
    assert counts(raster.confusion("true.tif", write_tiles("m", MAP, **profile))) == counts(
        expected
    )


def test_any_side_may_be_a_mosaic():
    def job(true, mapped):
        options = {"zones": mapped, "mask": true, "challenger": true, "remap_pred": "2=1"}
        report = raster.confusion("true.tif", mapped, block=4, bootstrap=20, **options).to_dict()
        return [report[key] for key in ("matrix", "groups")], report["challengers"][0]["comparison"]

    assert job(write_tiles("t", TRUE), write_tiles("m", MAP)) == job("true.tif", "map.tif")
    assert counts(raster.confusion("t", "map.tif")) == counts(fm.confusion(TRUE, MAP))


def test_scores_and_colours():
    write_tiles("scores", np.array([MAP == 0, MAP == 1, MAP == 2], "f4"))
    write_tiles("colours", np.array([100 * MAP, 0 * MAP, 0 * MAP]), photometric="rgb")
    expected = counts(fm.confusion(TRUE, MAP))
    assert counts(raster.confusion("true.tif", "scores", argmax=True, labels="0,1,2")) == expected
    colors = "#000000=0,#640000=1,#c80000=2"
    assert counts(raster.confusion("true.tif", "colours", colors=colors)) == expected
    for tile in Path(write_tiles("scaled", MAP)).iterdir():
        with rasterio.open(tile, "r+") as file:
            file.scales = [0.25]
    cut = raster.confusion("true.tif", "scaled", threshold=0.5, positive=1, one_vs_rest=True)
    assert cut.matrix.tolist() == fm.confusion(TRUE == 1, MAP == 2).matrix.tolist()


def test_gaps_have_no_value_here_or_on_workers(cluster):
    is_gap = np.zeros(MAP.shape, bool)
    is_gap[:8, :9] = is_gap[8:16, 9:18] = True
    write_tiles("m", MAP, CUTS[1:4] + CUTS[5:])
    for scheduler in None, cluster:
        got = raster.confusion("true.tif", "m", scheduler=scheduler)
        assert counts(got) == counts(fm.confusion(TRUE, np.ma.array(MAP, mask=is_gap)))


def test_the_same_sample_areas_points_and_polygons():
    rows, columns = np.divmod(np.arange(0, MAP.size, 7), MAP.shape[1])
    geo.vector("points.gpkg", geo.centres(rows, columns), code=TRUE[rows, columns])
    geo.vector("boxes.gpkg", [geo.box((2, 12), (3, 20)), geo.box((14, 20), (0, 30))], code=[1, 2])

    def jobs(mapped):
        raster.sample(mapped, out="drawn.csv", per_class=9)
        matrices = (raster.confusion(f, mapped, true="code") for f in ("points.gpkg", "boxes.gpkg"))
        areas = raster.area("points.gpkg", mapped, true="code").to_dict()["classes"]
        return Path("drawn.csv").read_text(), list(map(counts, matrices)), areas

    assert jobs(write_tiles("m", MAP)) == jobs("map.tif")


def test_gdal_opens_only_the_tiles_whose_headers_differ(monkeypatch):
    opened, open_tile = [], mosaic._open_tile
    monkeypatch.setattr(mosaic, "_open_tile", lambda path: opened.append(path) or open_tile(path))
    mosaic.Mosaic(write_tiles("m", MAP))
    assert len(opened) == len({(b - t, r - left) for (t, b), (left, r) in CUTS})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"transform": geo.PLACE * Affine.translation(8, 8)}, "overlap"),
        ({"transform": geo.PLACE * Affine.translation(9.5, 8)}, "grid"),
        ({"transform": geo.PLACE * Affine.translation(9, 8) * Affine.scale(0.5)}, "grid"),
        ({"crs": "EPSG:32634"}, "EPSG:32634"),
        ({"dtype": "i2"}, "type (uint8 against int16)"),
        ({"nodata": 9}, "nodata (none against 9)"),
        ({"palette": [(0, 0, 0), (9, 9, 9), (200, 0, 0)]}, "palette"),
        ({"mask": TRUE > 0}, "mask"),
        ({"crs": None, "transform": None}, "no georeferenced"),
    ],
)
@pytest.mark.parametrize("layout", [{}, {"bigtiff": "yes", "endianness": "big"}])
def test_a_tile_that_differs_is_named(cli, change, words, layout):
    write_tiles("m", MAP, **layout)
    profile = change | layout
    write_tiles("m", MAP.astype(profile.pop("dtype", "u1")), CUTS[4:5], **profile)
    cli.refuses("confusion", "true.tif", "m", saying=["9&8.tif", words])


def test_offsets_of_an_impossible_type_are_refused(cli):
    tile = Path(write_tiles("m", MAP), "9&8.tif")
    strip_offsets, as_long, as_text = b"\x11\x01", b"\x04\x00", b"\x02\x00"
    tile.write_bytes(tile.read_bytes().replace(strip_offsets + as_long, strip_offsets + as_text))
    for pair in ("true.tif", "m"), (tile, tile):
        cli.refuses("confusion", *pair, saying="9&8.tif is damaged")


def test_scales_legends_and_lost_pixels(cli):
    command = "confusion", "true.tif", write_tiles("m", MAP)
    name_classes("m/0&0.tif", "sea", "wood")
    name_classes("m/9&8.tif", "", "wood", "town")
    assert [entry["name"] for entry in cli.json(*command)["classes"]] == ["sea", "wood", "town"]
    for names in ["lake"], ["", "", "sea"]:
        name_classes("m/9&8.tif", *names)
        cli.refuses(*command, saying=["0&0.tif", "9&8.tif", "legend"])
    Path("m/9&8.tif.aux.xml").unlink()
    whole = Path("m/9&8.tif").read_bytes()
    with rasterio.open("m/9&8.tif", "r+") as file:
        file.scales = [2]
    cli.refuses(*command, saying=["9&8.tif", "scale"])
    Path("m/9&8.tif").write_bytes(whole[:-20])
    cli.refuses(*command, saying="9&8.tif")
    Path("m/9&8.tif").write_bytes(whole)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open("m/9&8.tif", "r+") as file:
        file.write_mask(False)
    cli.refuses(*command, saying=["9&8.tif", "mask"])


def test_two_folders_still_pair_by_name(cli):
    folders = write_tiles("t", TRUE), write_tiles("m", MAP, CUTS[1:])
    cli.refuses("confusion", *folders, saying=["0&0.tif", "no partner"])
