"""Rasters as people have them: masks of every kind, pictures, odd layouts and damaged files."""

import os
import re
from pathlib import Path

import geo
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine, from_origin

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics.raster import _geotiff, _npy, _on_map
from fastmetrics.raster._bands import align, band, grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRUE, PRED = np.random.default_rng(0).integers(1, 4, (2, 24, 32), "u1")
VALID = np.random.default_rng(1).random(TRUE.shape) < 0.8
ROWS, COLUMNS = np.indices(TRUE.shape)
PICTURE = {"crs": None, "transform": None}
PAIR = "confusion", "true.tif", "pred.tif"


@pytest.fixture(autouse=True)
def pair(cli):
    geo.raster("true.tif", TRUE)
    geo.raster("pred.tif", PRED)


def warned(cli, *arguments):
    said = cli.json(*arguments).get("warnings", [])
    return "\n".join(text for text in said if "undefined" not in text and "counts 0" not in text)


def tiles(write, names="ab"):
    """Folders `t` and `p`, whose tiles `write(folder, name)` makes."""
    for folder in "tp":
        Path(folder).mkdir(exist_ok=True)
        for name in names:
            write(folder, name)
    return "confusion", "t", "p"


def tagged(dtype, fill, tag):
    def write(path):
        geo.raster("plain.tif", np.where(VALID, PRED.astype(dtype), np.array(fill, dtype)))
        rasterio.shutil.copy("plain.tif", "plain.vrt", driver="VRT")
        text = Path("plain.vrt").read_text()
        text = re.sub("(<VRTRasterBand.*?>)", rf"\1<NoDataValue>{tag}</NoDataValue>", text)
        rasterio.shutil.copy(text, path, driver="GTiff")

    return write


def with_alpha(dtype, **profile):
    bands = np.array([PRED, VALID * 255], dtype)
    return lambda path: geo.raster(path, bands, alpha="YES", **profile)


def with_band_mask(path):
    geo.raster(path, PRED)
    with rasterio.open(geo.raster(f"{path}.msk", np.uint8(VALID * 255), driver="GTiff"), "r+") as f:
        f.update_tags(INTERNAL_MASK_FLAGS_1=0)


def with_nodata_values(path):
    with rasterio.open(geo.raster(path, PRED * VALID), "r+") as file:
        file.update_tags(NODATA_VALUES="0")


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        tagged("i8", 2**63 - 1, 2**63 - 1),
        tagged("u8", 2**64 - 2, 2**64 - 2),
        tagged("f4", np.finfo("f4").min, -3.40282e38),
        tagged("f8", -9999.0001, -9999),
        tagged("u1", 7, 7.5),
        *map(with_alpha, ["u1", "u2", "i2", "f4"]),
        with_alpha("u1", nodata=9),
        with_band_mask,
        with_nodata_values,
    ],
)
def test_invalid_pixels_are_skipped_however_they_are_read(write):
    write("pred.tif")
    expected = fm.confusion(TRUE, np.ma.array(PRED, mask=~VALID))
    assert raster.confusion("true.tif", "pred.tif") == expected
    geo.vector("p.gpkg", geo.centres(ROWS.ravel(), COLUMNS.ravel()), code=TRUE.ravel().astype(int))
    assert raster.confusion("p.gpkg", "pred.tif", true="code") == expected
    geo.raster("part.tif", TRUE[:-1])
    aligned = raster.confusion("part.tif", "pred.tif", align="true")
    assert aligned == fm.confusion(TRUE[:-1], np.ma.array(PRED, mask=~VALID)[:-1])
    assert raster.confusion("true.tif", "true.tif", mask="pred.tif").n == VALID.sum()
    zones = raster.confusion("true.tif", "true.tif", zones="pred.tif").groups
    assert {k: zone.n for k, zone in zones.items()} == {k: sum(PRED[VALID] == k) for k in (1, 2, 3)}
    assert raster.roc("true.tif", "pred.tif", positive=1, one_vs_rest=True).n == VALID.sum()


def test_a_typed_nodata_replaces_a_rounded_tag():
    tagged("f4", np.finfo("f4").min, -3.40282e38)("score.tif")
    for typed, n in (
        ("none", TRUE.size),
        ("-3.40282e38", VALID.sum()),
        (1, (PRED * VALID != 1).sum()),
    ):
        got = raster.roc("true.tif", "score.tif", positive=1, one_vs_rest=True, nodata_score=typed)
        assert got.n == n


def test_a_nodata_tag_that_hides_a_class(cli):
    def write(folder, name):
        pixels = TRUE * ((4 if folder == "t" else 8) <= ROWS)
        geo.raster(f"{folder}/{name}.tif", pixels, nodata=0 if folder + name == "pb" else None)

    tiles(write, "b")
    cli.refuses("confusion", "t/b.tif", "p/b.tif", saying=["0 is nodata in", "--nodata-pred none"])
    cli.refuses(*tiles(write), saying="b.tif, but a class elsewhere")
    cli.refuses(
        "confusion", "t/b.tif", "t/a.tif", "--challenger=p/b.tif", "--block=8", saying="p/b"
    )
    counted = raster.confusion("t/b.tif", "p/b.tif", nodata_pred="none")
    assert counted == fm.confusion(TRUE * (ROWS >= 4), TRUE * (ROWS >= 8))
    for settled in {"nodata_true": 0}, {"nodata_pred": 0}:
        assert raster.confusion("t/b.tif", "p/b.tif", **settled).n == (ROWS >= 8).sum()
    assert not warned(cli, "confusion", "t/b.tif", "p/b.tif", "--ignore-true", 0)
    assert not warned(cli, "confusion", "true.tif", "p/b.tif")
    for border in 0, 255:
        geo.raster("true.tif", np.where(VALID, TRUE, border))
        geo.raster("pred.tif", np.where(VALID, PRED, border), nodata=border)
        assert not warned(cli, *PAIR)


def test_a_background_that_both_files_tag(cli):
    for classes in (1, 1), (TRUE, PRED):
        true, pred = np.uint8(classes[0] * (ROWS < 16)), np.uint8(classes[1] * (ROWS >= 8))
        geo.raster("true.tif", true, nodata=0)
        geo.raster("pred.tif", pred, nodata=0)
        cli.refuses(*PAIR, saying=["background", "--nodata-true none and --nodata-pred none"])
        counted = raster.confusion(*PAIR[1:], nodata_true="none", nodata_pred="none")
        assert counted == fm.confusion(true, pred)
        assert cli.json(*PAIR, "--nodata-true", 0)["n"] == np.count_nonzero(true * pred)
    geo.raster("true.tif", TRUE, nodata=0)
    assert not warned(cli, *PAIR)


def test_a_tagged_background_around_objects_that_nearly_match(cli):
    true, pred = TRUE * (ROWS.max() != ROWS), PRED * (ROWS > 0)
    geo.raster("true.tif", true, nodata=0)
    geo.raster("pred.tif", pred, nodata=0)
    cli.refuses(*PAIR, saying="background")
    assert cli.json(*PAIR, "--nodata-true", 0)["n"] == np.count_nonzero(true * pred)
    geo.raster("pred.tif", PRED * (true > 0), nodata=0)
    assert not warned(cli, *PAIR)


def test_a_tagged_background_that_leaves_one_class(cli):
    marked, score = np.uint8(TRUE == 1), np.float32(PRED == 1) / 2 + 0.25
    files = geo.raster("marked.tif", marked, nodata=0), geo.raster("score.tif", score)
    for command in ["roc"], ["confusion", "--threshold=0.5"]:
        cli.refuses(*command, *files, saying=["background", "--nodata-true none"])
    counted = raster.confusion(*files, threshold=0.5, nodata_true="none")
    assert counted.accuracy() == (marked == (PRED == 1)).mean()
    assert raster.confusion(*files, threshold=0.5, nodata_true=0).n == marked.sum()
    geo.vector("seen.gpkg", [geo.box((0, 5), (0, 8))], seen=[1])
    cli.refuses("confusion", "seen.gpkg", files[0], "--true=seen", saying="--nodata-pred none")
    counted = raster.confusion("seen.gpkg", files[0], true="seen", nodata_pred="none")
    assert counted.recall(1) == marked[:5, :8].mean()


def test_a_tag_that_may_be_a_score(cli):
    scores = np.float32([TRUE == 1, TRUE == 2, TRUE == 3])
    geo.raster("pred.tif", scores, nodata=0)
    flags = *PAIR, "--argmax", "--labels=1,2,3"
    cli.refuses(*flags, saying="only some bands")
    assert cli.json(*flags, "--nodata-pred=none")["overall"]["accuracy"] == 1
    geo.raster("pred.tif", (scores + 0.5) * VALID, nodata=0)
    assert cli.json(*flags)["n"] == VALID.sum()
    files = geo.raster("t.tif", np.uint8(VALID)), geo.raster("s.tif", TRUE // 2 / 2, nodata=0)
    for command in ["roc"], ["confusion", "--threshold=0.5"]:
        cli.refuses(*command, *files, saying="--nodata-score none")
    assert raster.roc(*files, nodata_score="none").auc() == fm.roc(VALID, TRUE // 2).auc()
    geo.raster("t.tif", np.where(TRUE == 1, 255, VALID).astype("u1"))
    assert raster.roc(*files, ignore_true=255).n == (TRUE != 1).sum()


def test_a_remap_onto_a_code_that_is_skipped(cli):
    flags = *PAIR, "--remap-true", "3=255"
    cli.refuses(*flags, "--ignore-true", 255, saying="--ignore-true 255,3")
    assert cli.json(*flags, "--ignore-true", "255,3")["n"] == (TRUE != 3).sum()
    shifted = raster.confusion(*PAIR[1:], remap_true={1: 0, 2: 1, 3: 2}, ignore_true=1)
    assert shifted == fm.confusion(np.ma.masked_equal(TRUE, 1) - 1, PRED)
    geo.raster("true.tif", TRUE, nodata=255)
    cli.refuses(*flags, saying="255 is nodata in true.tif, but --remap-true")


def test_legends_without_a_common_code(cli):
    geo.raster("true.tif", TRUE * 10)
    np.save("t.npy", TRUE * 10)
    np.save("p.npy", PRED)
    for files in PAIR[1:], ("t.npy", "p.npy"):
        cli.refuses("confusion", *files, saying=["no class in common", "--remap-true", "--labels"])
        crossed = raster.confusion(*files, labels=[1, 2, 3, 10, 20, 30])
        assert crossed.matrix[3:, :3].tolist() == fm.confusion(TRUE, PRED).matrix.tolist()
    geo.raster("true.tif", np.full_like(TRUE, 10))
    assert raster.confusion(*PAIR[1:]).accuracy() == 0


def scaled(path, stored, scale, offset=0, **profile):
    with rasterio.open(geo.raster(path, stored, **profile), "r+") as file:
        file.scales, file.offsets = [scale], [offset]
    return path


@pytest.mark.parametrize("scale", [0.01, float(np.float32(0.01))])
def test_a_scale_is_applied_to_scores_but_not_to_what_is_skipped(cli, scale):
    stored = np.random.default_rng(2).integers(-1, 101, TRUE.shape, "i2")
    is_kept, positive = ~np.isin(stored, [-1, 1]), TRUE == 1
    files = geo.raster("true.tif", np.uint8(positive)), scaled("s.tif", stored, scale, nodata=-1)
    truth, scores = positive[is_kept], stored[is_kept] / 100
    assert raster.roc(*files, ignore_score=1).brier() == pytest.approx(
        np.mean((truth - scores) ** 2)
    )
    for lower, flags in (False, scores >= 0.35), (True, scores <= 0.35):
        cut = raster.confusion(*files, threshold=0.35, ignore_score=1, lower_is_positive=lower)
        assert cut.matrix.tolist() == fm.confusion(truth, flags).matrix.tolist()
    for stored_threshold in 35, 3500:
        cli.refuses("confusion", *files, "--threshold", stored_threshold, saying="scale of 0.01")
    scaled("s.tif", stored // 10, scale)
    assert raster.confusion(*files, threshold=0.5).counts(True).tp == 0


def test_tiles_with_different_scales_are_ranked_together():
    percent = np.random.default_rng(3).integers(0, 101, TRUE.shape, "i2")
    packed = {"a": (percent, 0.01, 0), "b": (100 * (100 - percent), -1e-4, 1)}
    tiles(lambda f, n: scaled(f"{f}/{n}.tif", *((np.uint8(VALID), 1) if f == "t" else packed[n])))
    assert raster.roc("t", "p") == fm.roc(np.uint8([VALID] * 2), np.array([percent / 100] * 2))


def test_classes_with_different_scales(cli):
    scaled("pred.tif", PRED - 1, 1, 1)
    cli.refuses(*PAIR, saying=["offset of 1", "--remap-pred"])
    assert raster.confusion(*PAIR[1:], remap_pred="0=1,1=2,2=3") == fm.confusion(TRUE, PRED)


@pytest.mark.parametrize("ending", ["png", "npy"])
def test_a_share_as_the_threshold_of_bytes(cli, ending):
    def write(name, pixels):
        path = f"{name}.{ending}"
        np.save(path, pixels) if ending == "npy" else Image.fromarray(pixels).save(path)
        return path

    flags = "confusion", write("t", np.uint8(VALID)), write("s", np.uint8(VALID * 200 + TRUE))
    cli.refuses(*flags, "--threshold", 0.5, saying=["whole numbers", "--threshold 127.5"])
    assert cli.json(*flags, "--threshold", 127.5)["overall"]["accuracy"] == 1
    for white in 1, 255:
        write("s", np.uint8(VALID * white))
        assert cli.json(*flags, "--threshold", 0.5)["overall"]["accuracy"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["?", ">i2", "f2", "f8"])
def test_a_picture_pairs_with_an_array(cli, dtype):
    Image.fromarray(TRUE - 1).save("t.png")
    pred = np.asfortranarray((PRED - 1).astype(dtype))
    np.save("p.npy", pred[None])
    np.save("mask.npy", VALID)
    masked = raster.confusion("t.png", "p.npy", mask="mask.npy")
    assert masked == fm.confusion(TRUE - 1, np.uint8(pred), where=VALID)
    assert raster.confusion("p.npy", "t.png") == fm.confusion(np.uint8(pred), TRUE - 1)
    ranked = raster.roc("t.png", "p.npy", positive=1, one_vs_rest=True)
    assert ranked.auc() == fm.roc(TRUE == 2, pred).auc()
    np.save("s.npy", np.array([code == PRED for code in (1, 2, 3)], dtype))
    largest = raster.confusion("t.png", "s.npy", argmax=True, labels=[0, 1, 2])
    assert largest == fm.confusion(TRUE - 1, PRED - 1)
    cli.refuses("confusion", "t.png", "s.npy", saying="(3, 24, 32)")


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", ["p.tif", "mask.tif", "p/b.tif", "p.npy"])
def test_a_file_that_changes_during_a_job(cli, monkeypatch, name, in_place):
    tiles(lambda folder, tile: geo.raster(f"{folder}/{tile}.tif", TRUE))
    for stem in "t", "p", "mask":
        np.save(geo.raster(f"{stem}.tif", TRUE).replace("tif", "npy"), TRUE)
    files = {"p/b.tif": ("t", "p"), "p.npy": ("t.npy", name)}.get(name, ("t.tif", "p.tif"))
    source = _npy.Npy if name == "p.npy" else _on_map.Scene

    def read_and_change(*arguments, read=source._read):
        batch, content = read(*arguments), Path(name).read_bytes()
        if not in_place:
            Path(name).unlink()
        Path(name).write_bytes(content + b"\0")
        return batch

    monkeypatch.setattr(source, "_read", read_and_change)
    flags = ["--mask", name, "--agreement", "a.tif"] if name == "mask.tif" else []
    cli.refuses("confusion", *files, *flags, "--threads=1", saying="changed while it was read")
    assert not Path("a.tif").exists()


def test_ignored_values_that_cannot_occur(cli):
    assert "-9999, which true.tif (uint8) cannot" in warned(cli, *PAIR, "--ignore-true=-9999")
    geo.raster("cast.tif", np.where(VALID, TRUE, 255))
    cli.refuses(
        "confusion", "cast.tif", "pred.tif", "--ignore-true=-1", saying="a cast makes of -1"
    )
    np.save("a.npy", TRUE)
    assert "300" in warned(cli, "confusion", "a.npy", "a.npy", "--ignore-pred=300")
    folders = tiles(lambda folder, name: geo.raster(f"{folder}/{name}.tif", TRUE))
    assert warned(cli, *folders, "--ignore-true=-1,nan").count("cannot hold") == 1


def test_pages_are_refused_but_overviews_are_not(cli):
    Image.fromarray(TRUE).save("stack.tif", save_all=True, append_images=[Image.fromarray(PRED)])
    cli.refuses(*PAIR, "--mask", "stack.tif", saying="stack.tif has 2 pages")
    assert raster.confusion("GTIFF_DIR:1:stack.tif", "GTIFF_DIR:2:stack.tif") == fm.confusion(
        TRUE, PRED
    )
    with rasterio.open(geo.raster("pred.tif", PRED, mask=VALID), "r+") as file:
        file.build_overviews([2, 4])
    assert cli.json(*PAIR)["n"] == VALID.sum()
    for name in "moving.png", "moving.gif":
        Image.fromarray(TRUE).save(name, save_all=True, append_images=[Image.fromarray(PRED)])
        cli.refuses("confusion", name, name, saying=f"{name} has 2 ")
    Path("brain.nrrd").write_bytes(b"NRRD0004")
    cli.refuses("confusion", "brain.nrrd", "brain.nrrd", saying=["NRRD", ".npy"])


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.nc", {"FORMAT": "NC"}), ("a.nc", {"FORMAT": "NC2"}), ("a.bil", {"driver": "EHdr"})],
)
def test_a_file_that_lacks_its_last_bytes(cli, name, options):
    rasterio.shutil.copy("pred.tif", name, **options)
    assert raster.confusion("true.tif", name, align="pixels") == fm.confusion(TRUE, PRED)
    os.truncate(name, Path(name).stat().st_size - 4)
    cli.refuses("confusion", "true.tif", name, "--align", "pixels", saying=[name, "truncated"])


@pytest.mark.parametrize("layout", ["BAND", "PIXEL", "FILE", "TILED"])
def test_a_pcidsk_file_that_lacks_pixels(cli, layout):
    pixels = np.tile(PRED, (4, 8))
    geo.raster("true.tif", pixels)
    geo.raster("a.pix", pixels, driver="PCIDSK", interleaving=layout)
    assert raster.confusion("true.tif", "a.pix", align="pixels").accuracy() == 1
    data = Path("a.001" if layout == "FILE" else "a.pix")
    os.truncate(data, data.read_bytes().rindex(pixels[-1].tobytes()))
    cli.refuses("confusion", "true.tif", "a.pix", "--align", "pixels", saying="truncated")


def test_geolocation_arrays_place_a_raster(cli):
    def write(name, west):
        arrays = {
            "X_DATASET": geo.raster(f"x{name}", west + COLUMNS / 10),
            "Y_DATASET": geo.raster(f"y{name}", 50 - ROWS / 10),
        }
        geo.raster(name, TRUE, **PICTURE)
        with rasterio.open(name, "r+") as file:
            file.update_tags(ns="GEOLOCATION", **arrays)

    write("true.tif", 10)
    write("pred.tif", 10)
    assert cli.json(*PAIR, "--agreement", "a.tif")["overall"]["accuracy"] == 1
    write("pred.tif", 11)
    cli.refuses(*PAIR, saying=["geolocation arrays", "--align pixels"])


def test_control_points_place_a_raster(cli):
    def write(name, north):
        points = [GroundControlPoint(r, c, 30 * c, north - 30 * r) for r in (0, 9) for c in (0, 9)]
        geo.raster(name, TRUE, transform=None, gcps=points)

    write("true.tif", 1000)
    write("pred.tif", 1000)
    assert cli.json(*PAIR, "--agreement", "a.tif")["overall"]["accuracy"] == 1
    with rasterio.open("a.tif") as file:
        assert (len(file.gcps[0]), file.gcps[1]) == (4, geo.UTM)
    write("pred.tif", 2000)
    cli.refuses(*PAIR, "--align", "true", saying="control points")
    assert cli.json(*PAIR, "--align", "pixels")["n"] == TRUE.size


def test_arrays_in_place_of_paths():
    for files, options in ((TRUE, PRED), {}), (PAIR[1:], {"mask": VALID}):
        with pytest.raises(fm.InputError, match="path is needed"):
            raster.confusion(*files, **options)


def test_linked_folders_of_tiles(cli):
    folders = tiles(lambda folder, name: geo.raster(f"{folder}/{name}.tif", TRUE))
    for folder in "tp":
        Path(f"more_{folder}").mkdir()
        geo.raster(f"more_{folder}/c.tif", TRUE)
        try:
            Path(folder, "more").symlink_to(Path(f"more_{folder}").absolute(), True)
        except OSError:
            pytest.skip("links cannot be made here")
    assert cli.json(*folders)["n"] == 3 * TRUE.size


def test_large_strips_are_decoded_once(monkeypatch):
    geo.raster("pred.tif", PRED.astype("u2"), blockysize=10, compress="deflate", mask=VALID)
    for module in band, grid:
        monkeypatch.setattr(module, "MAX_WINDOW_BYTES", 200)
    decoded, decode = [], band.Band.decode
    monkeypatch.setattr(band.Band, "decode", lambda b, w: decoded.append(b.name) or decode(b, w))
    got = raster.confusion("true.tif", "pred.tif", threads=1)
    assert got == fm.confusion(TRUE, np.ma.array(PRED, mask=~VALID))
    assert decoded.count("pred.tif") == 3


def test_aligning_in_small_parts_keeps_large_integers(monkeypatch):
    monkeypatch.setattr(band, "MAX_WINDOW_BYTES", 400)
    monkeypatch.setattr(align, "_LOOKUPS", 50)
    large = PRED.astype("i8") + 2**60
    geo.raster("pred.tif", large, tiled=True, blockxsize=16, blockysize=16)
    geo.raster("true.tif", large[::2, ::2], transform=geo.PLACE * Affine.scale(2))
    got = raster.confusion("true.tif", "pred.tif", align="true")
    assert got == fm.confusion(large[::2, ::2], large[1::2, 1::2])


def test_aligning_is_exact_around_a_pole_and_across_180():
    world = np.random.default_rng(2).integers(9, size=(90, 360), dtype="u1")
    geo.raster("pred.tif", world, "EPSG:4326", from_origin(0, 90, 1, 1))
    place = from_origin(-3.01e6, 3.02e6, 3e4, 3e4)
    xs, ys = place * tuple(np.indices((200, 200))[::-1].reshape(2, -1) + 0.5)
    east, north = np.array(rasterio.warp.transform("EPSG:3413", "EPSG:4326", xs, ys))
    under = world[(90 - north).astype(int), (east % 360).astype(int)].reshape(200, 200)
    geo.raster("true.tif", under, "EPSG:3413", place)
    got = raster.confusion("true.tif", "pred.tif", align="true")
    assert (got.n, got.accuracy()) == (under.size, 1)


def test_unequal_pixel_areas(cli):
    def write(folder, name):
        place = from_origin(0, {"a": 5, "b": 65}[name], 0.01, 0.01)
        geo.raster(f"{folder}/{name}.tif", TRUE, "EPSG:4326", place)

    assert "2.3 times the ground" in warned(cli, *tiles(write))
    assert not warned(cli, "confusion", "t/b.tif", "p/b.tif")
    for crs, unequal in ("EPSG:3857", True), ("EPSG:6933", False):
        geo.raster("w.tif", TRUE, crs, from_origin(0, 7e6, 2e5, 2e5))
        assert bool(warned(cli, "confusion", "w.tif", "w.tif")) == unequal


def test_rgb_pictures(cli):
    colours = np.uint8([[0, 0, 0], [0, 0, 0], [0, 255, 0], [255, 0, 0]])
    geo.raster("rgb.tif", colours[TRUE].transpose(2, 0, 1))
    refusal = cli("confusion", "true.tif", "rgb.tif").err
    assert "RGB picture" in refusal
    assert "--band" not in refusal
    assert "colours one value" in warned(
        cli, "confusion", "rgb.tif", "rgb.tif", "--band-true=1", "--band-pred=1"
    )
    geo.raster("grey.png", np.stack([TRUE * 80] * 3), **PICTURE)
    assert not warned(cli, "confusion", "grey.png", "grey.png", "--band-true=1", "--band-pred=2")
    geo.raster("years.tif", np.stack([TRUE, PRED, TRUE]))
    assert not warned(cli, "confusion", "true.tif", "years.tif", "--band-pred", 2)


def test_palettes(cli):
    red, green, blue, grey = (255, 0, 0), (0, 255, 0), (0, 0, 255), (9, 9, 9)

    def write(path, *palette):
        return geo.raster(path, TRUE - 1, palette=palette, **PICTURE)

    files = "confusion", write("a.png", red, green, blue), write("b.tif", green, red, blue)
    cli.refuses(*files, saying=["palettes differ: #ff0000 is 1 in b.tif but 0", "--colors"])
    assert cli.json(*files, "--band-pred", 1)["overall"]["accuracy"] == 1
    assert not warned(cli, *files, "--remap-pred", "0=1,1=0")
    write("b.tif", red, grey, blue)
    assert not warned(cli, *files)
    orders = {"a": (red, green, blue), "b": (red, blue, green)}
    folders = tiles(lambda f, n: write(f"{f}/{n}.png", *orders[n]))
    cli.refuses(*folders, saying="palettes differ")
    cli.refuses("roc", *folders[1:], "--positive=1", "--one-vs-rest", saying="palettes differ")


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.tif", {"compress": "jpeg"})])
def test_lossy_masks(cli, name, options):
    for edge, is_exact in (16, True), (13, False):
        mask = np.uint8((edge > ROWS) & (edge > COLUMNS)) * 255
        files = geo.raster(name, mask, **PICTURE, **options), geo.raster("b.png", mask, **PICTURE)
        if is_exact:
            assert cli.json("confusion", *files)["matrix"] == [[512, 0], [0, 256]]
            assert not warned(cli, "confusion", *files)
        else:
            cli.refuses("roc", *files, "--positive", 255, saying=[name, "lossy"])
            assert cli.json("roc", *files[::-1], "--positive", 255)["overall"]["auc"] == 1


def test_a_lossy_mask_of_0_and_1(cli):
    mask = np.uint8((ROWS > 4) & (COLUMNS < 27))
    files = geo.raster("a.png", mask, **PICTURE), geo.raster("b.jpg", mask, **PICTURE)
    cli.refuses("confusion", *files, saying=["lossy", "--threshold", "--remap-pred"])
    geo.raster("b.jpg", mask * 255, **PICTURE)
    cli.refuses("confusion", *files, "--remap-pred=255=1", saying="lossy")
    assert raster.confusion(*files, remap_pred={v: v // 128 for v in range(256)}).accuracy() == 1
    assert raster.confusion(*files, threshold=128).accuracy() == 1


@pytest.mark.parametrize("method", ["BILINEAR", "LANCZOS", "BOX"])
def test_soft_edges_are_not_classes(cli, method):
    disc = np.uint8(np.hypot(*(np.indices((256, 256)) - 120.3)) < 80) * 255
    soft = np.array(Image.fromarray(disc).resize((64, 64), Image.Resampling[method]))
    hard = np.uint8(soft > 127) * 255
    folders = tiles(
        lambda f, n: Image.fromarray(soft if f + n == "tb" else hard).save(f"{f}/{n}.png")
    )
    for files in folders[1:], ("p/b.png", "t/b.png"), ("t/b.png", "t/b.png"):
        cli.refuses("confusion", *files, saying=["b.png", "along edges"])
    cli.refuses("roc", "t", "p", "--positive=255", "--one-vs-rest", saying="along edges")
    assert raster.confusion("t", "p", remap_true={v: v // 128 * 255 for v in range(256)}).mcc() == 1
    assert raster.confusion("t", "p", labels=np.unique(soft)).n == 2 * soft.size


@pytest.mark.parametrize("slices", [1, 3])
def test_soft_edges_in_npy_files(cli, slices):
    disc = np.uint8(np.hypot(*(np.indices((256, 256)) - 120.3)) < 80) * 255
    soft = np.stack([Image.fromarray(disc).resize((64, 64), Image.Resampling.BILINEAR)] * slices)
    np.save("soft.npy", soft)
    np.save("hard.npy", np.uint8(soft > 127) * 255)
    for files in ("soft.npy", "hard.npy"), ("hard.npy", "soft.npy"):
        cli.refuses("confusion", *files, saying=["soft.npy", "along edges"])
    assert raster.confusion(*files, remap_pred={v: v // 128 * 255 for v in range(256)}).mcc() == 1
    assert raster.confusion(*files, labels=np.unique(soft)).n == soft.size
    rng = np.random.default_rng(0)
    scattered = np.uint8(rng.integers(40, size=soft.shape) * (rng.random(soft.shape) < 0.3))
    np.save("scattered.npy", scattered)
    assert raster.confusion("scattered.npy", "scattered.npy").accuracy() == 1


def test_the_corners_of_a_world_map_are_not_counted():
    rows, columns = np.indices((90, 180)) + 0.5
    # Mollweide's outline is the ellipse that touches the edges of this grid.
    inside = np.hypot(rows / 45 - 1, columns / 90 - 1) < 1
    grid = "ESRI:54009", from_origin(-18_040_096, 9_020_048, 200_445.5, 200_445.5)
    true, pred = np.uint8(rows < 30), np.uint8(columns < 50)
    files = geo.raster("a.tif", true, *grid), geo.raster("b.tif", pred, *grid)
    expected = fm.confusion(true[inside], pred[inside])
    assert raster.confusion(*files).matrix.tolist() == expected.matrix.tolist()
    mars = geo.raster("mars.tif", TRUE, "+proj=sinu +R=3396190", from_origin(0, 0, 100, 100))
    assert raster.confusion(mars, mars).n == TRUE.size


def test_many_small_objects_are_classes():
    objects = np.zeros((64, 64), "u1")
    objects[2::8, 2::8] = objects[3::8, 2::8] = np.arange(1, 65).reshape(8, 8)
    files = geo.raster("a.png", objects, **PICTURE), geo.raster("b.png", objects // 9, **PICTURE)
    assert raster.confusion(*files) == fm.confusion(objects, objects // 9)


@pytest.mark.parametrize("ending", ["png", "tif", "bmp"])
def test_a_mask_of_one_bit_among_others(cli, ending):
    folders = tiles(lambda f, n: Image.fromarray(np.uint8(VALID) * 255).save(f"{f}/{n}.png"), "abc")
    Path("t/b.png").unlink()
    Image.fromarray(VALID).save(f"t/b.{ending}")
    cli.refuses(*folders, saying="255")
    assert cli.json(*folders, "--remap-true", "1=255")["overall"]["accuracy"] == 1


def test_white_against_one(cli):
    mask = np.uint8(ROWS == 0)
    np.save("t.npy", mask * 255)
    np.save("p.npy", mask)
    cli.refuses("confusion", "t.npy", "p.npy", saying=["--remap-true", "255=1", "--labels"])
    assert cli.json("confusion", "t.npy", "p.npy", "--labels", "0,1,255")["labels"] == [0, 1, 255]
    assert not warned(cli, "confusion", "t.npy", "p.npy", "--remap-true", "255=1")
    assert not warned(cli, "confusion", "t.npy", "t.npy")
    folders = tiles(lambda f, n: np.save(f"{f}/{n}.npy", mask * (255 if f + n == "pb" else 1)))
    cli.refuses(*folders, saying="--remap-pred")


def test_an_agreement_raster_replaces_the_old_one_whole(cli):
    crs = "+proj=eqearth +lon_0=11 +datum=WGS84"
    for name in PAIR[1:]:
        geo.raster(name, TRUE, crs)
    kept = {*Path().iterdir(), Path("a.png"), Path("a.wld")}
    for name in "a.tif", "a.tif.ovr", "a.tif.msk", "a.tif.aux.xml", "a.tfw", "a.png", "a.wld":
        Path(name).write_text("old")
    cli.json(*PAIR, "--agreement", "a.tif")
    assert set(Path().iterdir()) - {Path("a.tif.aux.xml")} == kept | {Path("a.tif")}
    with rasterio.open("a.tif") as written, rasterio.open("true.tif") as given:
        assert written.crs == given.crs


def test_an_agreement_raster_that_is_cut_off_as_it_closes(cli, monkeypatch):
    def check_after_loss(path, *expected, check=_geotiff._is_whole):
        os.truncate(path, path.stat().st_size - 50)
        return check(path, *expected)

    monkeypatch.setattr(_geotiff, "_is_whole", check_after_loss)
    Path("a.tif").write_text("old")
    before = set(Path().iterdir())
    assert cli(*PAIR, "--agreement", "a.tif").status == 3
    assert (Path("a.tif").read_text(), set(Path().iterdir())) == ("old", before)
