"""A score for each class gives the matrix of `np.argmax`, from every source."""

import itertools
import tracemalloc
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import geo
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rasterio
import xarray as xr
from sklearn.metrics import confusion_matrix

import fastmetrics as fm
from fastmetrics import raster, table
from fastmetrics._inputs import class_scores
from fastmetrics.raster._bands import class_bands

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SPECIAL = [-np.inf, -2.5, -0.0, 0.0, 6e-8, 1, 2.5, np.inf]


def sample(shape, axis, dtype="f4"):
    """Few distinct scores, so that most samples have ties."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        values = np.array([np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max], dtype)
    else:
        values = np.array([0, 0, 1] if dtype.kind == "b" else SPECIAL).astype(dtype)
    scores = rng.choice(values, shape)
    return rng.integers(shape[axis], size=np.delete(shape, axis)), scores


def expected(true, scores, axis, keep=True, **options):
    keep, pred = np.broadcast_to(keep, true.shape), scores.argmax(axis)
    return confusion_matrix(true[keep], pred[keep], labels=range(scores.shape[axis]), **options)


def same(result, matrix):
    np.testing.assert_allclose(result.matrix, matrix, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "?", "i1", "u1", "i4", "i8", "u8", ">f4", "g"])
@pytest.mark.parametrize(("shape", "axis"), [((2, 5, 2100), 1), ((2500, 5), -1), ((40, 300), 1)])
def test_every_type(dtype, shape, axis):
    true, scores = sample(shape, axis, dtype)
    same(fm.confusion(true, scores, class_axis=axis), expected(true, scores, axis))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 19, 70, 255, 256])
@pytest.mark.parametrize("axis", [0, 1])
def test_distinct_scores_and_nan(classes, axis):
    rng = np.random.default_rng(1)
    true, scores = rng.integers(classes, size=700), rng.normal(size=(700, classes)).astype("f4")
    scores[3, 0], scores[5, -1], scores[9, 1] = np.nan, -np.nan, np.nan
    keep = ~np.isnan(scores).any(axis=1)
    scores = scores if axis else scores.T.copy()
    result = fm.confusion(true, scores, class_axis=axis, missing="skip")
    same(result, expected(true, scores, axis, keep))
    assert result.skipped.pred_only == 3
    with pytest.raises(fm.InputError, match=r"y_pred has a missing value .* at index 3"):
        fm.confusion(true, scores, class_axis=axis)


@pytest.mark.parametrize("axis", range(-4, 0))
@pytest.mark.parametrize("chunked", [False, True])
def test_every_layout(axis, chunked, request):
    if chunked:
        request.getfixturevalue("small_chunks")
    true, scores = sample((3, 4, 6, 7), axis)
    wanted = expected(true, scores, axis)
    layouts = [
        scores.transpose(order).copy().transpose(np.argsort(order))
        for order in itertools.permutations(range(4))
    ]
    layouts += [scores.repeat(2, i)[(slice(None),) * i + (np.s_[::2],)] for i in range(4)]
    layouts += [np.flip(np.flip(scores, i).copy(), i) for i in range(4)]
    layouts += [np.pad(scores, 1)[1:-1, 1:-1, 1:-1, 1:-1], scores.astype(object), scores.tolist()]
    for layout in layouts:
        same(fm.confusion(true, layout, class_axis=axis, threads=2), wanted)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [127, 129, 1000])
def test_many_classes_in_many_chunks(classes, monkeypatch):
    monkeypatch.setattr(class_scores, "SCORE_BYTES", 30_000)
    rng = np.random.default_rng(4)
    true, scores = rng.integers(classes, size=600), rng.integers(300, size=(600, classes)) / 4
    scores[[7, 500], [0, -1]], scores[8] = np.nan, -np.inf
    result = fm.confusion(true, scores, class_axis=1, missing="skip", threads=3)
    same(result, expected(true, scores, 1, ~np.isnan(scores).any(axis=1)))
    with pytest.raises(fm.InputError, match="at index 7"):
        fm.confusion(true, scores, class_axis=1)


@pytest.mark.slow
def test_odd_shapes():
    assert fm.confusion([1], [[0, 2, 1]], class_axis=1).labels == (0, 1, 2)
    assert fm.confusion(np.zeros(0, int), np.zeros((0, 3)), class_axis=1).matrix.shape == (3, 3)
    true, scores = sample((1, 3, 4, 5), 1)
    same(fm.confusion(true[:, None], scores, class_axis=1), expected(true, scores, 1))
    repeated = np.broadcast_to(scores, (6, 3, 4, 5))
    truths = true.repeat(6, 0)
    same(fm.confusion(truths, repeated, class_axis=1), expected(truths, repeated, 1))


@pytest.mark.slow
def test_with_every_argument(small_chunks):
    true, scores = sample((4, 3, 50), 1)
    rng, names = np.random.default_rng(2), np.array(["c", "a", "b", "void"])
    weights, where, groups = rng.random((4, 50)), rng.random((4, 50)) < 0.8, true % 2
    truth = names[np.where(weights < 0.1, 3, true)]
    options = {"labels": names[:3], "sample_weight": weights, "where": where}
    options |= {"ignore_true": "void", "ignore_pred": "a"}
    pred = names[scores.argmax(1)]
    found = fm.confusion(truth, scores, class_axis=1, **options)
    same(found, fm.confusion(truth, pred, **options).matrix)
    assert found.skipped == fm.confusion(truth, pred, **options).skipped
    by_group = fm.confusion_by(groups, truth, scores, class_axis=1, **options)
    for key, wanted in fm.confusion_by(groups, truth, pred, **options).items():
        same(by_group[key], wanted.matrix)
        assert by_group[key].labels == ("c", "a", "b")


def test_containers(tmp_path, small_chunks):
    true, scores = sample((6, 3, 20), 1)
    hidden = np.random.default_rng(3).random(scores.shape) < 0.1
    filled = xr.DataArray(np.where(hidden, -9, scores), dims=["i", "class", "x"])
    filled.attrs["_FillValue"] = -9
    masked = np.ma.array(np.where(hidden, np.nan, scores), mask=hidden)
    lazy = da.from_array(masked, (2, 1, 7), asarray=False)
    for y_pred in masked, filled, filled.chunk({"i": 4}), lazy:
        for y_true in true, da.from_array(true, 4):
            result = fm.confusion(y_true, y_pred, class_axis=1)
            same(result, expected(true, scores, 1, ~hidden.any(axis=1)))
    np.save(tmp_path / "s.npy", scores)
    mapped = np.load(tmp_path / "s.npy", mmap_mode="r")
    same(fm.confusion(true, mapped, class_axis=1), expected(true, scores, 1))
    with pytest.raises(fm.InputError, match="dimensions"):
        fm.confusion(xr.DataArray(true, dims=["x", "i"]), filled, class_axis=1)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_tensors(dtype):
    torch = pytest.importorskip("torch")
    true, scores = sample((2, 5, 8, 9), 1)
    scores[0, 0], scores[1, 2, 0, 0] = 3e38, np.nan  # as float16, these bits would be NaN
    tensor = torch.tensor(scores, requires_grad=True).to(getattr(torch, dtype))
    exact = tensor.detach().float().numpy()
    for layout in tensor, tensor.to(memory_format=torch.channels_last):
        result = fm.confusion(torch.tensor(true), layout, class_axis=1, missing="skip")
        same(result, expected(true, exact, 1, ~np.isnan(exact).any(axis=1)))


def test_frames(small_chunks):
    true, scores = sample((200, 3), 1)
    frame = pd.DataFrame(scores, columns=["a", "b", "c"]).astype({"b": "Float64"})
    frame.loc[7, "b"] = pd.NA
    wanted = expected(true, scores, 1, np.arange(200) != 7)
    frames = frame, pl.from_pandas(frame), pa.table(frame), dict(frame), dd.from_pandas(frame, 3)
    for y_pred in frames:
        same(fm.confusion(pd.Series(true), y_pred, class_axis=1, missing="skip"), wanted)
    truth = np.array(["a", "b", "c"])[true]
    by_name = fm.confusion(truth, frame, labels=["c", "b", "a"], class_axis=1, missing="skip")
    same(by_name, wanted[::-1, ::-1])
    with pytest.raises(fm.InputError, match=r"index 7, in y_pred\['b'\]"):
        fm.confusion(true, frame, class_axis=1)


@pytest.mark.parametrize("chunks", [(1, 2, 1, 9), (3, 3, 1, 20)])
def test_a_block_reaches_the_pieces_of_a_dask_array(chunks):
    true, scores = sample((5, 3, 1, 20), 1)
    truth, lazy = da.from_array(true[:, 0], (2, 7)), da.from_array(scores, chunks)
    where = np.random.default_rng(5).random((5, 20)) < 0.7
    result = fm.confusion(truth, lazy, class_axis=1, where=where, by=[*"aabbc"])
    same(result, expected(true, scores, 1, where[:, None]))
    same(result.groups["c"], expected(true[4:], scores[4:], 1, where[4:, None]))


def test_dask_scores_of_unknown_length():
    true, scores = sample((60, 3), 1)
    frame = dd.from_pandas(pd.DataFrame(scores, columns=[*"012"]).assign(t=true), 3)
    lazy, shuffled = frame[[*"012"]], frame.shuffle("t")
    pairs = (frame.t, lazy), (true, lazy), (true, lazy.values), (shuffled.t, shuffled[[*"012"]])
    for y_true, y_pred in pairs:
        same(fm.confusion(y_true, y_pred, class_axis=1), expected(true, scores, 1))


def test_the_scores_are_never_copied_whole():
    scores, true = np.zeros((4, 19, 512, 512), "f4"), np.zeros((4, 512, 512), "u1")
    fm.confusion(true, scores, class_axis=1)
    tracemalloc.start()
    fm.confusion(true, scores, class_axis=1, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 20


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 3, 5), {"class_axis": 2}, r"\(2, 5\), but y_pred has shape \(2, 3, 5\).*axis=1`"),
        ((2, 5), {"class_axis": 1}, "leave `class_axis` out"),
        ((2, 3, 5), {"class_axis": 3}, r"is 3, but y_pred has shape \(2, 3, 5\)"),
        ((2, 1, 5), {"class_axis": 1}, "two classes or more"),
        ((2, 3, 5), {}, "confusion with `class_axis`"),
        ((2, 3, 5), {"class_axis": 1}, "y_true holds 255, but the 3 scores .* `ignore_true`"),
        ((2, 3, 5), {"class_axis": 1, "labels": [0, 255]}, "2 classes, but y_pred has 3"),
    ],
)
def test_refusals(shape, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.confusion(np.full((2, 5), 255), np.zeros(shape), **options)


@pytest.fixture
def columns(cli):
    true, scores = sample((300, 3), 1, "i1")
    frame = pd.DataFrame(scores, columns=["p_c", "p_a", "p_b"]).astype({"p_a": float})
    frame["t"], frame["g"] = np.array(["c", "a", "b"])[true], np.arange(300) % 2
    frame["w"] = np.arange(300) / 7
    frame.to_csv("t.csv")
    frame.to_parquet("t.parquet")
    return frame, true, scores


@pytest.mark.slow
@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_columns(columns, file, cluster):
    frame, true, scores = columns
    options = {"true": "t", "class_scores": "p_c,p_a,p_b", "by": "g", "weight": "w"}
    result = table.confusion(file, save="r.fm", html="r.html", **options)
    assert result.labels == ("c", "a", "b")
    same(result, expected(true, scores, 1, sample_weight=frame.w))
    _, odd = result.groups.values()
    same(odd, expected(true, scores, 1, frame.g == 1, sample_weight=frame.w[1::2]))
    same(fm.load("r.fm"), result.matrix)
    same(table.confusion(file, scheduler=cluster.scheduler_address, **options), result.matrix)
    same(table.confusion(file, labels="b,a,c", **options), result.matrix[::-1, ::-1])
    without = table.confusion(file, labels="b,a,c", ignore_pred="c", **options)
    assert without.skipped.pred_only == (scores.argmax(1) == 0).sum()


def test_columns_that_are_refused(columns, cli):
    command = "confusion", "t.csv", "--true", "t", "--class-scores"
    cli.refuses(*command, "p_a,p_b", saying=["class 'c'", "--labels"])
    cli.refuses(*command, "p_a", saying="two or more")
    for flag in "--pred", "--score", "--threshold", "--ignore-pred":
        cli.refuses(*command, "p_c,p_a,p_b", flag, "1", saying=f"{flag} does not apply")
    Path("t.csv").write_text("t,1,2,other\n1,3,2,1\n2,1,,0\n2,0,1,5\n")
    cli.refuses(*command, "1,2,other", saying=["missing value", "row 3", "'2'"])
    data = cli.json(*command, "1,2,other", "--missing", "skip")
    assert (data["labels"], data["matrix"][1]) == (["1", "2", "other"], [0, 0, 1])


@pytest.fixture
def bands(cli, monkeypatch):
    monkeypatch.setattr(class_bands, "MAX_WINDOW_BYTES", 4000)
    true, scores = sample((3, 40, 50), 0)
    scores[1, 2, 3], scores[2, 30, 40] = np.nan, -9
    geo.raster("true.tif", np.uint8(true + 1))
    geo.raster("scores.tif", scores, nodata=-9, tiled=True, blockxsize=16, blockysize=16)
    return true, scores, ~(np.isnan(scores) | (scores == -9)).any(axis=0)


ARGMAX = {"argmax": True, "labels": "1,2,3"}


def test_bands(bands, cluster):
    true, scores, keep = bands
    wanted = expected(true, scores, 0, keep)
    result = raster.confusion("true.tif", "scores.tif", agreement="a.tif", html="a.html", **ARGMAX)
    same(result, wanted)
    assert (result.labels, result.skipped.pred_only) == ((1, 2, 3), 2)
    with rasterio.open("a.tif") as file:
        assert (file.read(1) == 1).sum() == wanted.trace()
    address = cluster.scheduler_address
    same(raster.confusion("true.tif", "scores.tif", scheduler=address, **ARGMAX), wanted)
    zoned = raster.confusion("true.tif", "scores.tif", zones="true.tif", mask="a.tif", **ARGMAX)
    same(zoned.groups[2], expected(true, scores, 0, keep & (true == 1)))
    geo.raster("top.tif", np.uint8(true + 1)[:25])
    top = raster.confusion("top.tif", "scores.tif", align="true", **ARGMAX)
    same(top, expected(true[:25], scores[:, :25], 0, keep[:25]))
    geo.vector("points.gpkg", geo.centres(range(40), range(40)), code=true.diagonal() + 1)
    points = raster.confusion("points.gpkg", "scores.tif", true="code", **ARGMAX)
    same(points, expected(true, scores, 0, np.eye(40, 50, dtype=bool)))
    geo.vector("area.gpkg", [geo.box((0, 9), (0, 9))], code=[2])
    area = raster.confusion("area.gpkg", "scores.tif", true="code", **ARGMAX)
    same(area, expected(np.ones((9, 9), int), scores[:, :9, :9], 0, keep[:9, :9]))


def test_tiles_of_bands_and_of_arrays(bands):
    true, scores, keep = bands
    for folder, pixels in ("t", np.uint8(true + 1)), ("s", scores):
        Path(folder).mkdir()
        geo.raster(f"{folder}/1.tif", pixels)
        np.save(f"{folder}/2.npy", pixels)
    result = raster.confusion("t", "s", nodata_pred=-9, missing="skip", **ARGMAX)
    same(result, 2 * expected(true, scores, 0, keep))


def test_a_fourth_band_is_alpha_only_without_a_class(cli):
    true, scores = sample((4, 9, 9), 0, "u1")
    geo.raster("s.tif", scores)
    geo.raster("t4.tif", np.uint8(true))
    geo.raster("t3.tif", np.uint8(true % 3))
    four = raster.confusion("t4.tif", "s.tif", argmax=True, labels=range(4))
    same(four, expected(true, scores, 0))
    three = raster.confusion("t3.tif", "s.tif", argmax=True, labels=range(3))
    same(three, expected(true % 3, scores[:3], 0, scores[3] > 0))


def test_bands_that_are_refused(bands, cli):
    command = "confusion", "true.tif", "scores.tif"
    cli.refuses(*command, saying=["3 bands", "--argmax"])
    for flags, words in {
        "": "--labels",
        "--labels 1,2": "2 classes, but scores.tif has 3 bands",
        "--labels a,b,c": "--names",
        "--labels 0,1,2": "true.tif holds 3",
        "--labels 1,2,3 --band-pred 1": "--band-pred does not apply",
        "--threshold 1": "--argmax does not apply",
    }.items():
        cli.refuses(*command, "--argmax", *flags.split(), saying=words)
    cli.refuses(*command, "--band-score", 1, saying="of predicted classes")
    cli.refuses(*command, "--threshold", 1, "--band-pred", 1, saying="of scores at a --threshold")
    with rasterio.open("scores.tif", "r+") as file:
        file.scales = 1, 2, 1
    cli.refuses(*command, "--argmax", "--labels", "1,2,3", saying="scales and offsets")


@pytest.mark.parametrize("lower", [False, True])
def test_a_score_raster_is_cut(bands, lower, cluster):
    true, (*_, score), _ = bands
    options = {"threshold": 1, "positive": 2, "one_vs_rest": True, "lower_is_positive": lower}
    options |= {"ignore_score": 2.5}
    keep = (score != -9) & (score != 2.5)
    wanted = confusion_matrix(true[keep] == 1, (score <= 1 if lower else score >= 1)[keep])
    for more in {"html": "a.html", "zones": "true.tif"}, {"scheduler": cluster.scheduler_address}:
        result = raster.confusion("true.tif", "scores.tif", band_score=3, **options, **more)
        same(result, wanted)
    assert result.labels == ("not 2", "2")
    np.save("t.npy", true + 1)
    np.save("s.npy", score)
    same(raster.confusion("t.npy", "s.npy", nodata_score=-9, **options), wanted)


@pytest.mark.slow
def test_names_say_which_class_a_score_is_of():
    true, scores = sample((90, 3), 1)
    wanted = expected(true, scores, 1)
    for classes, names in (
        ([1, 2, 3],) * 2,
        (["dog", "cat", "fox"],) * 2,
        ([7, 10, 9], ["p7", "p10", "p9"]),
    ):
        truth, frame = np.array(classes)[true], pd.DataFrame(scores, columns=names)
        for y_pred in frame, dd.from_pandas(frame, 2), xr.DataArray(frame):
            result = fm.confusion(truth, y_pred, class_axis=1)
            assert result.labels == tuple(classes)
            same(result, wanted)
        ignoring = fm.confusion(truth, frame, class_axis=1, ignore_pred=classes[0])
        same(ignoring, wanted * [0, 1, 1])
    same(fm.confusion(true, frame, class_axis=1, labels=range(3)), wanted)
    with pytest.raises(fm.InputError, match=r"class 0.*`labels`"):
        fm.confusion(true, frame, class_axis=1)
    with pytest.raises(fm.InputError, match="another place"):
        fm.confusion(["a"], {"b": [1], "a": [0], "x": [0]}, class_axis=1, labels=[*"abc"])


@pytest.mark.parametrize("classes", [[0, 1], ["cat", "dog"]])
@pytest.mark.parametrize("ids", [[100, 101], [100.0, 101.0]])
def test_a_column_of_ids_is_no_class(classes, ids):
    frame = pl.DataFrame({"id": ids, str(classes[0]): [0.9, 0.1], str(classes[1]): [0.1, 0.9]})
    with pytest.raises(fm.InputError, match="'id'"):
        fm.confusion(classes, frame, class_axis=1)
    with pytest.raises(fm.InputError, match="'id'"):
        fm.multiclass_roc(classes, frame)


def test_a_one_hot_truth():
    true, scores = sample((4, 3, 25), 1)
    wanted, one_hot = expected(true, scores, 1), np.moveaxis(np.eye(3)[true], -1, 1)
    for y_true in (
        one_hot,
        one_hot > 0,
        one_hot.tolist(),
        da.from_array(one_hot, 2),
        xr.DataArray(one_hot),
    ):
        same(fm.confusion(y_true, scores, class_axis=1, by=range(4)), wanted)
    ranking = fm.multiclass_roc(one_hot, scores, class_axis=1)
    assert ranking == fm.multiclass_roc(true, scores, class_axis=1)
    for wrong in one_hot * 0.9, one_hot * 0, one_hot * 0 + 1:
        with pytest.raises(fm.InputError, match="not one-hot"):
            fm.confusion(wrong, scores, class_axis=1)


def test_a_one_hot_frame_is_paired_by_name():
    true, scores = sample((90, 3), 1)
    dummies = pd.get_dummies(np.array(["fox", "cat", "dog"])[true])
    frame = pd.DataFrame(scores, columns=["p_fox", "p_cat", "p_dog"])
    result = fm.confusion(dummies, frame, class_axis=1)
    assert result.labels == ("fox", "cat", "dog")
    same(result, expected(true, scores, 1))


@pytest.mark.slow
def test_more_classes_than_a_matrix_holds():
    scores = np.zeros((2, 66_000), "f4")
    scores[0, 65_900] = scores[1, 5] = 1
    assert fm.confusion([65_900, 7], scores, class_axis=1).accuracy() == 0.5
    assert fm.multiclass_roc([65_900, 7], scores).top_k_accuracy(1) == 0.5
