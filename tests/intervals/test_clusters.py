"""Clusters stay with a result wherever it goes: into groups, sums, files, thresholds and jobs."""

import io
import pickle

import dask.array as da
import geo
import numpy as np
import pandas as pd
import pytest
from samples import classified, scored
from scipy import special

import fastmetrics as fm
from fastmetrics import raster, table
from fastmetrics._ordering import by_group
from fastmetrics.raster._bands import grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE, FEW = 1200, {"replicates": 50}
(TRUE, PRED), (POSITIVE, SCORE) = classified(SIZE), scored(SIZE, decimals=2)
CLUSTER, SITE = np.arange(SIZE) // 12, np.array([*"abc"])[np.arange(SIZE) % 7 % 3]
FRAME = pd.DataFrame({"t": TRUE, "p": PRED, "y": POSITIVE, "s": SCORE, "c": CLUSTER, "g": SITE})
BOTH = pytest.mark.parametrize(
    ("function", "data", "name"),
    [(fm.confusion, (TRUE, PRED), "macro.f1"), (fm.roc, (POSITIVE, SCORE), "average_precision")],
)


@BOTH
def test_clusters_change_no_figure(function, data, name):
    result = function(*data, clusters=CLUSTER)
    assert result.to_dict() == function(*data).to_dict()
    assert result.interval(name, **FEW) != function(*data).interval(name, **FEW)


@BOTH
def test_keys_of_any_kind_and_on_the_leading_axes_are_the_same_clusters(function, data, name):
    wanted = function(*data, clusters=CLUSTER).interval(name, **FEW)
    images = [side.reshape(100, 3, 4) for side in data]
    results = [
        function(*images, clusters=np.arange(100)),
        function(*data, clusters=CLUSTER.astype(str)),
        function(*data, clusters=CLUSTER * 2.0**40),
        function(
            *(da.from_array(side, 500) for side in data), clusters=da.from_array(CLUSTER, 500)
        ),
        function(*(s[:590] for s in data), clusters=CLUSTER[:590].astype(str))
        + function(*(s[590:] for s in data), clusters=CLUSTER[590:])
        + function([], [], clusters=[]),
    ]
    for result in *results, pickle.loads(pickle.dumps(results[0])):
        assert result.interval(name, **FEW) == wanted


@BOTH
def test_a_cluster_whose_samples_are_all_skipped_is_not_there(function, data, name):
    used = CLUSTER % 9 != 4
    skipping = function(*data, clusters=np.where(used, CLUSTER, np.nan), where=used)
    removed = function(*(side[used] for side in data), clusters=CLUSTER[used])
    assert skipping.interval(name, **FEW) == removed.interval(name, **FEW)


@BOTH
@pytest.mark.parametrize("large", [3, 4096])
def test_each_group_has_its_own_clusters(function, data, name, large, monkeypatch, tmp_path):
    monkeypatch.setattr(by_group, "LARGE", large)
    halves = [
        function(*(side[own] for side in data), by=SITE[own], clusters=CLUSTER[own])
        for own in (slice(None, 605), slice(605, None))
    ]
    halves[0].save(tmp_path / "half")
    plain = function(*data, by=SITE)
    for result in (
        function(*data, by=SITE, clusters=CLUSTER),
        fm.load(tmp_path / "half") + halves[1],
    ):
        assert result.to_dict() == plain.to_dict()
        assert result.interval(name, **FEW) == function(*data, clusters=CLUSTER).interval(
            name, **FEW
        )
        for key, group in result.groups.items():
            alone = function(*(side[key == SITE] for side in data), clusters=CLUSTER[key == SITE])
            assert group.interval(name, **FEW) == alone.interval(name, **FEW)
        assert sum(result.groups.values()).interval(name, **FEW) == result.interval(name, **FEW)


@BOTH
def test_refusals(function, data, name):
    with pytest.raises(fm.InputError, match="Only one of the results has clusters"):
        function(*data, clusters=CLUSTER) + function(*data)
    with pytest.raises(fm.InputError, match="cluster is missing for 12 samples"):
        function(*data, clusters=np.where(CLUSTER == 3, np.nan, CLUSTER), by=SITE)
    with pytest.raises(fm.InputError, match=r"`clusters` has shape \(5,\)"):
        function(*data, clusters=range(5))


@pytest.mark.parametrize("weights", [None, np.arange(SIZE) % 5 / 3])
@pytest.mark.parametrize("lower", [False, True])
def test_a_matrix_at_a_threshold_keeps_the_clusters(weights, lower):
    given = {"clusters": CLUSTER, "sample_weight": weights}
    roc = fm.roc(POSITIVE, np.float32(SCORE), lower_is_positive=lower, by=SITE, **given)
    best = roc.best_threshold()
    for threshold in 0.3, best.threshold:
        cm = roc.at(threshold=threshold)
        flags = np.float32(SCORE) <= threshold if lower else np.float32(SCORE) >= threshold
        wanted = fm.confusion(POSITIVE, flags, **given).interval("recall", True)
        assert cm.interval("recall", True) == pytest.approx(wanted, rel=1e-12)
    chosen = best.confusion.interval("recall", True)
    assert chosen.value == pytest.approx(wanted.value)
    assert chosen.se >= wanted.se  # the choice of the threshold varies too
    with pytest.raises(fm.InputError, match="`threshold`"):
        roc.at(flagged=0.5).interval("accuracy")


def test_one_class_of_a_multiclass_roc_keeps_the_clusters():
    scores = special.softmax(np.eye(4)[PRED] + SCORE[:, None] * [1, 0, -1, 0], axis=1)
    result = fm.multiclass_roc(TRUE, scores, clusters=CLUSTER)
    wanted = fm.roc(TRUE == 2, scores[:, 2], clusters=CLUSTER).interval()
    assert result[2].interval() == result.interval("auc", 2) == wanted


def as_json(estimate):
    return estimate._asdict()


def test_a_table_job_reports_every_interval(cli):
    FRAME.to_csv("t.csv")
    flags = "confusion", "t.csv", "--true", "t", "--pred", "p"
    cm = fm.confusion(TRUE, PRED, clusters=CLUSTER)
    found = cli.json(*flags, "--cluster", "c", "--require", "macro.iou.low>0.1")
    intervals = found["intervals"]
    assert [intervals[key] for key in ("replicates", "seed", "clusters")] == [1000, 0, 100]
    assert intervals["accuracy"] == as_json(cm.interval("accuracy"))
    assert intervals["averages"]["macro"]["iou"] == as_json(cm.interval("macro.iou"))
    assert intervals["classes"][2]["f1"] == as_json(cm.interval("f1", 2))
    assert found["requirements"][0]["value"] == cm.interval("macro.iou").low

    plain = fm.confusion(TRUE, PRED)
    intervals = cli.json(*flags, "--bootstrap", 50, "--seed", 4)["intervals"]
    assert [intervals[key] for key in ("replicates", "seed", "clusters")] == [50, 4, None]
    assert intervals["kappa"] == as_json(plain.interval("kappa"))
    assert intervals["mcc"] == as_json(plain.interval("mcc", seed=4, **FEW))
    assert cli.json(*flags, "--intervals")["intervals"].keys() == {
        "level",
        "methods",
        "accuracy",
        "kappa",
        "classes",
    }

    text = cli(*flags, "--cluster", "c").out
    low, high = cm.interval("macro.iou")[2:]
    assert "1,000 bootstrap replicates of 100 clusters; seed 0" in text
    assert f"({low:.4f} to {high:.4f})" in text
    rows = pd.read_csv(io.StringIO(cli(*flags, "--cluster", "c", "--format", "csv").out))
    assert rows.set_index("metric").low["macro.iou"] == pytest.approx(low)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "result", "name"),
    [
        ("confusion --true t --pred p", lambda **k: fm.confusion(TRUE, PRED, **k), "mcc"),
        (
            "confusion --true y --score s --threshold 1",
            lambda **k: fm.confusion(POSITIVE, SCORE >= 1, **k),
            "mcc",
        ),
        ("roc --true y --score s", lambda **k: fm.roc(POSITIVE, SCORE, **k), "ks"),
    ],
)
def test_parts_with_groups_and_clusters_merge(cli, flags, result, name):
    for part, rows in enumerate((FRAME[:605], FRAME[605:])):
        rows.to_parquet(path := f"{part}.parquet") if part else rows.to_csv(path := "0.csv")
        given = "--by", "g", "--cluster", "c", "--bootstrap", 2, "--save", f"{part}.npz"
        assert cli(*flags.split(), path, *given).status == 0
    whole = result(by=SITE, clusters=CLUSTER)
    assert "intervals" not in cli.json("merge", "0.npz", "1.npz")
    found = cli.json("merge", "0.npz", "1.npz", "--intervals", "--require", f"{name}.se<1")
    assert found["intervals"][name] == as_json(whole.interval(name))
    wanted = [whole.groups[key].interval(name) for key in "abc"]
    assert [group["intervals"][name] for group in found["groups"]] == list(map(as_json, wanted))
    cli("merge", "0.npz", "1.npz", "--intervals", "--groups", "g.csv")
    assert pd.read_csv("g.csv")[f"{name}.low"].tolist() == pytest.approx([e.low for e in wanted])


def test_spilled_clusters(cli):
    positive, scores = scored(300_000)
    clusters = np.where(np.arange(300_000) < 20_000, 0, np.arange(300_000) % 999)
    pd.DataFrame({"y": positive, "s": scores, "c": clusters}).to_parquet(
        "t.parquet", row_group_size=9000
    )
    spilled = table.roc("t.parquet", true="y", score="s", cluster="c", bootstrap=20, memory="2MB")
    wanted = fm.roc(positive, scores, clusters=clusters).interval("ks", replicates=20)
    assert spilled.to_dict()["intervals"]["ks"] == as_json(wanted)


MAPS = [np.uint8(side).reshape(30, 40) for side in (TRUE, PRED)]
ROWS, COLUMNS = np.indices((30, 40))


@pytest.mark.slow
def test_blocks_are_counted_from_the_first_pixel(cli, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW", 256)
    squares = ROWS // 7 * 6 + COLUMNS // 7
    wanted = fm.confusion(*MAPS, clusters=squares).interval("kappa", **FEW)
    tiled = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    files = [geo.raster(f"{i}.tif", side, **tiled) for i, side in enumerate(MAPS)]
    for i, side in enumerate(MAPS):
        np.save(f"{i}.npy", np.asfortranarray(side))
    places = geo.centres(ROWS.ravel(), COLUMNS.ravel())
    points = geo.vector("p.gpkg", places, code=TRUE, plot=squares.ravel())
    boxes = [geo.box((r, r + 1), (c, c + 1)) for r, c in np.ndindex(30, 40)]
    polygons = geo.vector("b.gpkg", boxes, code=TRUE, plot=squares.ravel())
    for result in (
        raster.confusion(*files, block=7, bootstrap=2),
        raster.confusion(*files, block=7, zones=files[0], bootstrap=2),
        raster.confusion("0.npy", "1.npy", block=7, bootstrap=2),
        raster.confusion(points, files[1], true="code", block=7, bootstrap=2),
        raster.confusion(points, files[1], true="code", cluster="plot", bootstrap=2),
        raster.confusion(polygons, files[1], true="code", cluster="plot", bootstrap=2),
    ):
        assert result.interval("kappa", **FEW) == wanted
    roc = raster.roc(*files, positive=1, one_vs_rest=True, block=7)
    assert roc.interval() == fm.roc(MAPS[0] == 1, MAPS[1], clusters=squares).interval()


def test_the_blocks_of_one_place_join_and_those_of_others_do_not(cli, tmp_path):
    def clusters(*saved):
        return cli.json("merge", *saved, "--bootstrap", 2)["intervals"]["clusters"]

    for name, west in ("a", 0), ("again", 0), ("b", 1200):
        place = geo.from_origin(geo.WEST + west, geo.NORTH, 30, 30)
        for side, pixels in zip("tp", MAPS, strict=True):
            (tmp_path / side).mkdir(exist_ok=True)
            geo.raster(f"{side}/{name}.tif", pixels, transform=place)
        raster.confusion(f"t/{name}.tif", f"p/{name}.tif", block=10, bootstrap=2, save=name)
    assert (clusters("a", "again"), clusters("a", "b")) == (12, 24)
    assert cli.json("confusion", "t", "p", "--block", 10)["intervals"]["clusters"] == 36


@pytest.mark.parametrize("ending", [".tif", ".npy"])
def test_intervals_of_a_raster_need_blocks(cli, ending):
    write = np.save if ending == ".npy" else geo.raster
    files = [f"{i}{ending}" for i in range(2)]
    for name, side in zip(files, MAPS, strict=True):
        write(name, side)
    for flags in ["--intervals"], ["--bootstrap", 20], ["--challenger", files[0]]:
        cli.refuses("confusion", *files, *flags, saying="--block")
    scored = {"positive": 1, "one_vs_rest": True}
    for result in raster.confusion(*files, save="a.npz"), raster.roc(*files, **scored):
        with pytest.raises(fm.InputError, match="`block`"):
            result.interval("auc" if isinstance(result, fm.Roc) else "accuracy")
    cli.refuses("merge", "a.npz", "--intervals", saying="--block")
    flat = fm.confusion(TRUE, PRED).interval("accuracy")
    assert raster.confusion(*files, block=1).interval("accuracy") == flat
    assert cli.json("confusion", *files, "--block", 1, "--require", "macro.iou.low>0")


def test_flat_arrays_in_files_are_independent(cli):
    for i, side in enumerate([TRUE, PRED]):
        np.save(f"{i}.npy", side)
    flat = fm.confusion(TRUE, PRED).interval("accuracy")
    assert raster.confusion("0.npy", "1.npy", intervals=True).interval("accuracy") == flat


def test_tiles_polygons_and_cubes_are_clusters(cli, tmp_path):
    def se(result):
        return result.interval("accuracy", replicates=4000).se

    volumes = [side.reshape(10, 3, 5, 8) for side in MAPS]
    for folder, side in zip("tp", volumes, strict=True):
        (tmp_path / folder).mkdir()
        for i, volume in enumerate(side):
            np.save(f"{folder}/{i}.npy", volume)
    tiles = raster.confusion("t", "p", bootstrap=2)
    assert tiles.to_dict()["intervals"]["clusters"] == 10
    assert se(tiles) == pytest.approx(se(fm.confusion(*volumes, clusters=range(10))), rel=0.1)
    assert cli.json("confusion", "t", "p", "--challenger", "t")["challengers"]
    cubes = raster.confusion("t", "p", block=2, bootstrap=2)
    assert cubes.to_dict()["intervals"]["clusters"] == 10 * 2 * 3 * 4

    geo.raster("map.tif", MAPS[1])
    geo.vector("b.gpkg", [geo.box((r, r + 1), (0, 40)) for r in range(30)], code=MAPS[0][:, 0])
    rows = fm.confusion(MAPS[0][:, :1].repeat(40, 1), MAPS[1], clusters=range(30))
    assert se(raster.confusion("b.gpkg", "map.tif", true="code", intervals=True)) == se(rows)
    flags = "confusion", "b.gpkg", "map.tif", "--true", "code", "--intervals"
    cli.refuses(*flags, "--outside", 0, saying="--block")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("roc t.csv --true y --score s --sketch --cluster c", ["--cluster", "sketch"]),
        ("roc t.csv --true y --score s --sketch --bootstrap 9", ["--bootstrap", "sketch"]),
        ("roc t.csv --true y --score s --block 9", ["--block", "tables"]),
        ("roc t.csv --true y --score s --bootstrap 0", ["--bootstrap is 0"]),
        ("roc t.csv --true y --score s --intervals --seed 1", ["--seed", "--bootstrap"]),
        ("roc t.csv --true y --score s --intervals --require ks.low>0", ["--bootstrap 1000"]),
        ("roc t.csv --true y --score s --cluster c --require n.low>0", ["interval of n"]),
        ("roc t.csv --true y --score s --bootstrap 9 --weight c", ["--weights-are-counts"]),
        ("roc t.csv --true y --score s --cluster plot", ["plot"]),
        ("confusion a.tif a.tif --cluster c", ["--cluster", "--block"]),
        ("confusion a.tif a.tif --block 0", ["--block is 0"]),
    ],
)
def test_refused_flags(cli, flags, words):
    FRAME.to_csv("t.csv")
    geo.raster("a.tif", MAPS[0])
    cli.refuses(*flags.split(), saying=words)


@BOTH
def test_the_pixels_of_images_have_no_interval_without_clusters(function, data, name, tmp_path):
    images = [side.reshape(100, 3, 4) for side in data]
    flat, result = function(*data), function(*images)
    grouped = function(*images, by=np.arange(100) % 2)
    grouped.save(tmp_path / "saved")
    marked = [
        flat + result,
        pickle.loads(pickle.dumps(result)),
        fm.load(tmp_path / "saved").groups[1],
        function(*(side.tolist() for side in images)),
        function(*map(da.from_array, images)),
    ]
    for each in marked:
        assert each.to_dict()["n"] == each.n
        with pytest.raises(fm.InputError, match="`clusters`"):
            each.interval(name, **FEW)
    with pytest.raises(fm.InputError, match="`clusters`"):
        fm.compare(*images, images[1], name)
    by_image = function(*images, clusters=np.arange(100)).interval(name, **FEW)
    assert by_image == function(*data, clusters=CLUSTER).interval(name, **FEW)
    columns = function(*(side[:, None] for side in data))
    assert columns.interval(name, **FEW) == flat.interval(name, **FEW)


def test_what_is_made_from_the_scores_of_pixels_has_no_interval_either():
    positive, score = POSITIVE.reshape(30, 40), SCORE.reshape(30, 40)
    with fm.RocAccumulator() as accumulator:
        accumulator.update(positive, score)
        roc = accumulator.result()
    by_class = fm.multiclass_roc(positive * 1, np.stack([-score, score]), class_axis=0)
    for refused in (
        roc.interval,
        by_class[1].interval,
        fm.roc_by(CLUSTER.reshape(30, 40) % 2, positive, score)[0].interval,
        lambda: roc.at(threshold=0.5).interval("accuracy"),
        lambda: fm.compare_auc(positive, score, -score),
    ):
        with pytest.raises(fm.InputError, match="`clusters`"):
            refused()
