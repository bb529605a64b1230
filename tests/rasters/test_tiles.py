"""Folders of tiles: a result for each pair, and names that end differently."""

import csv
from pathlib import Path

import geo
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics.raster import _tiles
from fastmetrics.raster._bands import grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = np.array(["007", "city/a", "city/b", "void"])
TRUE, PRED = np.random.default_rng(0).integers(0, 2, (2, 4, 12, 16), "u1")
TRUE[3] = TRUE[0, :2] = 255
SCORE = np.random.default_rng(1).normal(TRUE == 1).astype("f4")


def write(folder, tiles, ending=".tif"):
    for name, tile in zip(NAMES, tiles, strict=True):
        (path := Path(folder, name + ending)).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, tile)
        else:
            geo.raster(path, tile, None, None)
    return folder


@pytest.fixture(autouse=True)
def small_parts(cli, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 50)
    monkeypatch.setattr(_tiles, "TILES_PER_PIECE", 3)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [".png", ".npy"])
@pytest.mark.parametrize("block", [None, 5])
def test_a_matrix_for_each_tile(cluster, ending, block):
    folders = write("t", TRUE, ending), write("p", PRED, ending)
    options = {"ignore_true": 255, "block": block, "bootstrap": 50}
    expected = fm.confusion(TRUE, PRED, ignore_true=255, by=NAMES)
    plain = raster.confusion(*folders, **options).to_dict()
    for scheduler in None, cluster:
        got = raster.confusion(*folders, by_tile=True, scheduler=scheduler, **options)
        assert list(got.groups) == NAMES.tolist()
        for name, own in expected.groups.items():
            assert got.groups[name].matrix.tolist() == own.matrix.tolist()
            assert got.groups[name].skipped == own.skipped
        assert [got.to_dict()[key] == plain[key] for key in ("matrix", "intervals")] == [True] * 2


@pytest.mark.slow
def test_a_roc_for_each_tile(cluster):
    folders = write("t", TRUE), write("s", SCORE)
    expected = fm.roc(TRUE, SCORE, ignore_true=255, by=NAMES).groups.column("auc")
    for options in {}, {"scheduler": cluster}, {"block": 4, "bootstrap": 20}, {"memory": "2kB"}:
        got = raster.roc(*folders, by_tile=True, ignore_true=255, **options)
        np.testing.assert_array_equal(got.groups.column("auc"), expected)
    cut = raster.confusion(*folders, by_tile=True, ignore_true=255, threshold=0.5)
    assert cut.groups["city/a"].accuracy() == ((SCORE[1] >= 0.5) == TRUE[1]).mean()


def test_tiles_are_written_saved_and_merged(cli):
    flags = "confusion", write("t", TRUE), write("p", PRED), "--by-tile", "--ignore-true=255"
    cli.json(*flags, "--groups", "tiles.csv", "--save", "a.fm")
    rows = csv.DictReader(Path("tiles.csv").read_text("utf-8-sig").splitlines())
    sizes = dict(zip(NAMES, (TRUE != 255).sum(axis=(1, 2)), strict=True))
    assert {row["tile"]: int(row["n"]) for row in rows} == sizes
    twice = fm.load("a.fm") + fm.load("a.fm")
    assert {name: own.n / 2 for name, own in twice.groups.items()} == sizes
    cli.refuses(*flags, "--zones", "t", saying=["--zones", "--by-tile"])


def test_suffixes_pair_tiles_and_choose_among_them(cli):
    write("t", TRUE, "_gtFine_labelIds.png")
    write("t", PRED, "_gtFine_instanceIds.png")
    folders = "t", write("p", PRED, "_leftImg8bit.png")
    saying = "--suffix-true _gtFine_labelIds", "--suffix-pred _leftImg8bit"
    cli.refuses("confusion", *folders, saying=saying)
    for ending in "_gtFine_labelIds", "_gtFine_labelIds.png":
        got = raster.confusion(
            *folders, suffix_true=ending, suffix_pred="_leftImg8bit", by_tile=True, ignore_true=255
        )
        assert got.matrix.tolist() == fm.confusion(TRUE, PRED, ignore_true=255).matrix.tolist()
        assert list(got.groups) == NAMES.tolist()
    cli.refuses("confusion", *folders, "--suffix-true", "_gt", saying=["'_gt'", "no name in t"])


def test_suffixes_are_suggested_only_if_they_would_do(cli):
    folders = write("t", TRUE, "-mask.png"), write("p", PRED)
    said = cli("confusion", *folders).err
    assert ("--suffix-true" in said, "--suffix-pred" in said) == (True, False)
    got = cli.json("confusion", *folders, "--suffix-true", "-mask", "--ignore-true", 255)
    assert got["n"] + got["skipped"]["total"] == TRUE.size
    Path("p/void.tif").unlink()
    assert "--suffix" not in cli("confusion", *folders).err


def test_both_sides_in_one_folder():
    write("all", TRUE, "/label.png")
    write("all", PRED, "/model.png")
    got = raster.confusion(
        "all", "all", suffix_true="label", suffix_pred="model.png", by_tile=True, ignore_true=255
    )
    assert got.groups["city/b"].accuracy() == (TRUE[2] == PRED[2]).mean()


def test_a_mask_of_another_size_is_not_offered_to_pair_by_position():
    for folder in "t", "p":
        Path(folder).mkdir()
        geo.raster(f"{folder}/a.tif", PRED[0])
    mask = geo.raster("mask.tif", np.tile(PRED[1], (2, 2)))
    with pytest.raises(fm.InputError, match="Choose the grid") as refusal:
        raster.confusion("t", "p", mask=mask)
    assert "pixels" not in str(refusal.value)
    assert raster.confusion("t", "p", mask=mask, align="pred").n == PRED[1].sum()
