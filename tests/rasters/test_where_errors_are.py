"""Hits and misses, figures by square, ignored edges, and a grey truth."""

import csv
import functools
import json
from pathlib import Path

import geo
import geopandas
import numpy as np
import pytest
import rasterio
from rasterio import Affine
from scipy import ndimage

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics.raster._bands import grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
TRUE = RANDOM.integers(0, 4, (5, 6), "u1").repeat(9, 0).repeat(9, 1)[:41, :50]
PRED = np.where(RANDOM.random(TRUE.shape) < 0.8, TRUE, RANDOM.integers(0, 4, TRUE.shape, "u1"))
SCORE = RANDOM.normal(TRUE == 1).astype("f4")
GREY = RANDOM.integers(0, 256, TRUE.shape, "u1")
ROWS, COLUMNS = np.indices(TRUE.shape)
PAIR = "true.tif", "pred.tif"
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.fixture(autouse=True)
def files(cli, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 300)
    for name, pixels in {"true": TRUE, "pred": PRED, "score": SCORE}.items():
        geo.raster(f"{name}.tif", pixels, **TILED)
        np.save(f"{name}.npy", pixels)


def counts(result):
    return result.labels, result.matrix.tolist(), result.skipped


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


def halves(folder, pixels):
    Path(folder, "south").mkdir(parents=True)
    geo.raster(f"{folder}/north.tif", pixels[:20])
    geo.raster(f"{folder}/south/east.tif", pixels[20:])
    return folder


def interior(classes, has_class, reach):
    size = 2 * reach + 1
    greatest = ndimage.maximum_filter(np.where(has_class, classes, -np.inf), size, mode="nearest")
    least = ndimage.minimum_filter(np.where(has_class, classes, np.inf), size, mode="nearest")
    return (greatest == least) | ~has_class


def verdicts(is_true, is_flagged):
    return np.select([is_true & is_flagged, is_true, is_flagged], [1, 2, 3], 4)


class TestEdges:
    @pytest.mark.slow
    @pytest.mark.parametrize("reach", [0, 1, 3])
    @pytest.mark.parametrize(("window", "threads"), [(1, 3), (700, 1), (10**6, 2)])
    @pytest.mark.parametrize("layout", [TILED, {"blockysize": 2}])
    def test_any_windows(self, monkeypatch, reach, window, threads, layout):
        monkeypatch.setattr(grid, "WINDOW", window)
        true = np.where(GREY < 20, -5, TRUE.astype("i2"))
        geo.raster("true.tif", true, nodata=-5, **layout)
        geo.raster("pred.tif", PRED, **layout)
        got = raster.confusion(*PAIR, ignore_edges=reach, threads=threads)
        where = interior(true, true >= 0, reach)
        assert counts(got) == counts(fm.confusion(np.ma.masked_less(true, 0), PRED, where=where))

    @pytest.mark.parametrize("ending", ["tif", "npy"])
    def test_classes_are_remapped_and_ignored_ones_are_none(self, ending):
        true, pred = f"true.{ending}", f"pred.{ending}"
        options = {"remap_true": "3=2", "ignore_true": 0, "ignore_edges": 2}
        got, merged = raster.confusion(true, pred, mask=pred, **options), TRUE.clip(max=2)
        where = interior(merged, TRUE > 0, 2) & (PRED > 0)
        assert counts(got) == counts(fm.confusion(merged, PRED, where=where, ignore_true=0))

    def test_an_edge_just_off_the_map(self):
        part = np.s_[10:35, 10:35]
        geo.raster("part.tif", PRED[part], transform=geo.PLACE * Affine.translation(10, 10))
        got = raster.confusion("true.tif", "part.tif", align="pred", ignore_edges=2)
        where = interior(TRUE, ROWS >= 0, 2)[part]
        assert counts(got) == counts(fm.confusion(TRUE[part], PRED[part], where=where))
        geo.vector("two.gpkg", [geo.box((0, 9), (0, 50)), geo.box((9, 41), (0, 50))], code=[0, 1])
        got = raster.confusion("two.gpkg", "part.tif", true="code", ignore_edges=2)
        assert got.skipped.excluded == 25  # its first row

    @pytest.mark.parametrize("order", "CF")
    def test_a_volume(self, small_chunks, order):
        volume = np.array([TRUE.clip(max=top) for top in (1, 1, 1, 1, 2, 2, 2)], order=order)
        np.save("volume.npy", volume)
        got = raster.confusion("volume.npy", "volume.npy", ignore_edges=1)
        where = interior(volume, volume >= 0, 1)
        assert counts(got) == counts(fm.confusion(volume, volume, where=where))

    def test_polygons_scores_and_refusals(self, cli):
        geo.vector("box.gpkg", [geo.box((5, 30), (8, 40))], code=[1])
        inside = (ROWS >= 5) & (ROWS < 30) & (COLUMNS >= 8) & (COLUMNS < 40)
        got = raster.roc("box.gpkg", "score.tif", true="code", outside=0, ignore_edges=2)
        expected = fm.roc(inside, SCORE, where=interior(inside, ROWS >= 0, 2))
        assert (got.auc(), got.skipped) == (expected.auc(), expected.skipped)
        geo.vector("points.gpkg", geo.centres([1, 2], [1, 2]), code=[0, 1])
        for flag in "--ignore-edges", "--by-block":
            on_map = "confusion", "points.gpkg", "pred.tif", "--true=code"
            cli.refuses(*on_map, flag, 2, saying=[flag, "points"])
            cli.refuses("confusion", *PAIR, f"{flag}=-1", saying=flag)


class TestSquares:
    X = geo.WEST + geo.PIXEL * (COLUMNS // 12 * 12 + 6)
    Y = geo.NORTH - geo.PIXEL * (ROWS // 12 * 12 + 6)

    def test_a_raster_and_a_table_of_figures(self, cli):
        command = "confusion", *PAIR, "--by-block=12", "--metric=accuracy", "--metric=recall[1]"
        cli.json(*command, "--groups=local.tif", "--html=page.html", "--save=a.fm")
        cli.json("merge", "a.fm", "--groups=local.csv")
        with rasterio.open("local.tif") as file:
            assert (file.crs, file.transform) == (geo.UTM, geo.PLACE * Affine.scale(12))
            assert file.descriptions == ("accuracy", "recall[1]")
            bands, index = file.read(), file.index
        rows = list(csv.DictReader(Path("local.csv").read_text().splitlines()))
        assert len(rows) == bands[0].size
        for row in rows:
            here = (int(row["x"]) == self.X) & (int(row["y"]) == self.Y)
            right, of_class = (TRUE == PRED)[here], TRUE[here] == 1
            expected = [right.mean(), right[of_class].mean() if of_class.any() else np.nan]
            place = map(int, index(int(row["x"]), int(row["y"])))  # rasterio 1.4.0 gives floats
            np.testing.assert_allclose(bands[:, *place], expected)
            assert float(row["accuracy"]) == pytest.approx(right.mean())
        assert "in squares of 12 pixels" in Path("page.html").read_text("utf-8")

    @pytest.mark.slow
    @pytest.mark.parametrize("more", [{}, {"block": 5, "bootstrap": 20, "challenger": "true.tif"}])
    def test_with_zones_and_clusters(self, more):
        geo.raster("zones.tif", (COLUMNS // 20).astype("u1"), nodata=2)
        got = raster.confusion(*PAIR, by_block=12, zones="zones.tif", **more).groups
        expected = fm.confusion(TRUE, PRED, by={"zone": COLUMNS // 20, "x": self.X, "y": self.Y})
        in_zones = {key: counts(part) for key, part in expected.groups.items() if key[0] < 2}
        assert {key: counts(part) for key, part in got.items()} == in_zones

    @pytest.mark.slow
    def test_scores_here_and_on_workers(self, cluster):
        options = {"by_block": 12, "positive": 1, "one_vs_rest": True, "threshold": 0.5}
        expected = fm.confusion(TRUE == 1, SCORE >= 0.5, by={"x": self.X, "y": self.Y}).groups
        for more in {"scheduler": cluster}, {"block": 7, "bootstrap": 20}:
            got = raster.confusion("true.tif", "score.tif", **options, **more).groups
            assert list(got) == list(expected)
            assert got.column("accuracy").tolist() == expected.column("accuracy").tolist()

    def test_arrays_and_tiles_go_by_their_first_pixel(self, cli):
        by = {"row": ROWS // 10 * 10, "column": COLUMNS // 10 * 10}
        expected = fm.confusion(TRUE, PRED, by=by).groups
        got = raster.confusion("true.npy", "pred.npy", by_block=10).groups
        assert {key: counts(got[key]) for key in got} == {k: counts(expected[k]) for k in expected}
        folders = halves("t", TRUE), halves("p", PRED)
        tiles = raster.confusion(*folders, by_block=10).groups
        assert counts(tiles["south/east", 10, 30]) == counts(expected[30, 30])
        zones = halves("z", np.where(COLUMNS < 25, np.nan, 1))
        by_zone = raster.confusion(*folders, by_block=10, zones=zones, intervals=True).groups
        here = np.s_[30:40, 25:30]
        assert {key[1] for key in by_zone} == {1}
        assert by_zone["south/east", 1, 10, 20].accuracy() == (TRUE == PRED)[here].mean()
        cli.refuses("confusion", *folders, "--by-block=9", "--groups=a.tif", saying=".csv")
        cli.refuses("confusion", *PAIR, "--zones=true.tif", "--groups=a.tif", saying="--by-block")

    @pytest.mark.slow
    def test_squares_of_other_sizes_are_other_groups(self, cli):
        for side in 4, 12:  # the centre of a large square is that of a small one
            raster.confusion(*PAIR, by_block=side, save=f"{side}.fm")
        cli.refuses("merge", "4.fm", "12.fm", saying="120 by 120, and 360 by 360")
        twice = fm.load("12.fm") + fm.load("12.fm")
        assert set(twice.groups.column("n")) == {2 * 12 * 12, 2 * 12 * 2, 2 * 5 * 12, 2 * 5 * 2}
        Path("sum.json").write_text(json.dumps(twice.to_dict()))
        rule = "each.change.accuracy==0"
        for baseline in twice, "12.fm", "sum.json":
            assert raster.confusion(*PAIR, by_block=12, require=rule, baseline=baseline).passed
            with pytest.raises(fm.InputError, match="different squares"):
                raster.confusion(*PAIR, by_block=4, require=rule, baseline=baseline)
        options = {"positive": 1, "one_vs_rest": True}
        small, large = (raster.roc("true.tif", "score.tif", by_block=s, **options) for s in (4, 12))
        with pytest.raises(fm.InputError, match="different squares"):
            small.at(threshold=0) + large.at(threshold=0)
        for name, pixels in {"true": TRUE, "pred": PRED}.items():
            geo.raster(f"{name}.tif", pixels, transform=geo.PLACE * Affine.scale(3))
        with pytest.raises(fm.InputError, match="different squares"):
            twice + raster.confusion(*PAIR, by_block=12)
        assert (twice + raster.confusion(*PAIR, by_block=4)).n == 3 * TRUE.size

    def test_the_worst_square_is_gated_by_each(self, cli):
        cli.refuses("confusion", *PAIR, "--by-block=9", "--require=min.kappa>0", saying="each.")

    @pytest.mark.parametrize("output", [["--agreement"], ["--by-block=1", "--groups"]])
    def test_an_output_among_tiles_is_never_counted(self, cli, output):
        for folder, pixels in {"t": TRUE, "p": PRED}.items():
            Path(folder).mkdir()
            geo.raster(f"{folder}/tile.tif", pixels)
        cli.json("confusion", "true.tif", "p", *output, "p/output.tif")
        for reference in "true.tif", "t":
            cli.refuses("confusion", reference, "p", saying="output.tif")


class TestClassNames:
    def test_of_an_option(self, cli):
        names = {"names": "0=Rest,1=Water,2=Land,3=Land"}
        got = raster.confusion(
            *PAIR, background="rest", positive="Water", agreement="a.tif", **names
        )
        assert got.f1(average="macro") == fm.confusion(TRUE, PRED, background=0).f1(average="macro")
        assert (read("a.tif") == verdicts(TRUE == 1, PRED == 1)).all()
        with pytest.raises(fm.InputError, match="classes 2, 3 are called 'Land'"):
            raster.confusion(*PAIR, background="Land", **names)
        Path("t.csv").write_text("y,p\na,a\nb,a\n")
        job = "confusion", "t.csv", "--true=y", "--pred=p", "--background=b"
        assert cli.json(*job, "--names=a=b,b=a")["background"] == ["b"]
        cli.refuses(*job, "--names=a=b", saying="one class's label and another's name")

    def test_of_a_legend_and_against_a_baseline(self):
        legend = "".join(f"<Category>{name}</Category>" for name in ("Rest", "Water", "Forest"))
        Path("true.tif.aux.xml").write_text(
            f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{legend}</CategoryNames>'
            "</PAMRasterBand></PAMDataset>"
        )
        job = functools.partial(raster.roc, "true.tif", "score.tif", one_vs_rest=True)
        water = job(positive="Water")
        assert water.auc() == fm.roc(TRUE == 1, SCORE).auc()
        assert job(positive="Water", baseline=water, require="change.auc==0").passed
        with pytest.raises(fm.InputError, match="positive label 1, and this job's is 2"):
            job(positive="Forest", baseline=water, require="change.auc==0")


class TestAgreement:
    def test_two_classes_or_a_positive_one(self, cli):
        merged = {f"remap_{side}": "0=2,1=2" for side in ("true", "pred")}
        raster.confusion(*PAIR, agreement="a.tif", **merged)
        assert (read("a.tif") == verdicts(TRUE == 3, PRED == 3)).all()
        raster.confusion(*PAIR, agreement="a.tif", background=3, **merged)
        assert (read("a.tif") == verdicts(TRUE < 3, PRED < 3)).all()
        cli.refuses("confusion", *PAIR, "--agreement=a.nii.gz", saying="GeoTIFF")
        raster.confusion("true.npy", "pred.npy", agreement="a.tif", positive=1, ignore_pred=0)
        assert (read("a.tif") == verdicts(TRUE == 1, PRED == 1) * (PRED > 0)).all()
        with rasterio.open("a.tif") as file:
            assert "Class 1: 0 skipped, 1 hit, 2 miss, 3 false alarm" in file.descriptions[0]
            assert len({file.colormap(1)[code] for code in range(5)}) == 5
        cli.refuses("confusion", *PAIR, "--agreement=a.tif", "--positive=7", saying="--positive")

    def test_tiles_of_scores(self, cli):
        folders = halves("t", TRUE), halves("s", SCORE)
        cut = "--threshold=0.5", "--positive=1", "--one-vs-rest"
        for flags, is_flagged in ([], SCORE >= 0.5), (["--lower-is-positive"], SCORE <= 0.5):
            cli.json("confusion", *folders, *cut, *flags, "--agreement=out")
            written = np.vstack([read("out/north.tif"), read("out/south/east.tif")])
            assert (written == verdicts(TRUE == 1, is_flagged)).all()
        for output in "t", "s/inner", "a.tif":
            cli.refuses("confusion", *folders, *cut, "--agreement", output, saying="--agreement")
        cli.refuses("confusion", *PAIR, "--agreement=out", saying="folder")

    def test_points(self):
        at = ROWS[::7, ::9].ravel(), COLUMNS[::7, ::9].ravel()
        geo.vector("points.gpkg", geo.centres(*at), code=TRUE[at])
        raster.confusion("points.gpkg", "pred.tif", true="code", positive=1, agreement="a.gpkg")
        words = np.array(["", "hit", "miss", "false alarm", "correct rejection"])
        expected = words[verdicts(TRUE[at] == 1, PRED[at] == 1)]
        written = geopandas.read_file("a.gpkg")
        assert written.verdict.tolist() == expected.tolist()
        assert written.agrees.tolist() == (TRUE[at] == PRED[at]).tolist()


class TestGreyTruth:
    @pytest.mark.parametrize("ending", ["tif", "npy"])
    def test_it_is_cut_after_its_stored_values_are_skipped(self, ending):
        geo.raster("grey.tif", GREY)
        np.save("grey.npy", GREY)
        options = {"threshold_true": 128, "ignore_true": 255, "nodata_true": 1}
        got = raster.confusion(f"grey.{ending}", f"pred.{ending}", remap_true="1=3", **options)
        true = np.ma.array(3 * (GREY >= 128), mask=np.isin(GREY, [1, 255]))
        assert counts(got) == counts(fm.confusion(true, PRED))

    def test_a_scale_and_doubtful_files(self, cli):
        with rasterio.open(geo.raster("scaled.tif", GREY), "r+") as file:
            file.scales = [0.01]
        got = raster.roc("scaled.tif", "score.tif", threshold_true=0.35)
        assert got.auc() == fm.roc(GREY >= 35, SCORE).auc()
        for true, flag, words in [
            ("scaled.tif", "--threshold-true=128", "--threshold-true 1.28"),
            (geo.raster("grey.tif", GREY), "--threshold-true=0.5", "--threshold-true 127.5"),
            (geo.raster("tagged.tif", GREY, nodata=0), "--threshold-true=9", "--nodata-true"),
            (geo.raster("bit.tif", GREY % 2, nbits=1), "--threshold-true=128", "one bit"),
            ("grey.tif", "--threshold-true=x", "a number"),
        ]:
            cli.refuses("roc", true, "score.tif", flag, saying=words)
