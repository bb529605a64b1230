"""Every container gives the result of the plain arrays, and bad input is refused by name."""

import enum
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from samples import classified, scored
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import sklearn, table


def chunked(values):
    whole = pa.array(values)
    return pa.chunked_array([whole[:10], whole[10:10], whole[10:]])


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "objects": lambda v: np.array(v, object),
    "pandas": lambda v: pd.Series(v, index=range(len(v), 0, -1)),
    "pandas nullable": lambda v: pd.Series(v).convert_dtypes(),
    "pandas on Arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(chunked(v))),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas frame": lambda v: pd.DataFrame({"only": v}),
    "polars": pl.Series,
    "polars in chunks": lambda v: pl.concat([pl.Series(v)[:9], pl.Series(v)[9:]], rechunk=False),
    "arrow": pa.array,
    "arrow in chunks": chunked,
    "arrow dictionary": lambda v: pa.chunked_array(
        [c.dictionary_encode() for c in chunked(v).chunks]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("labels", [[5, -1, 300], ["é", "b", "water"], [True, False, True]])
def test_labels_with_nulls_in_any_container(container, labels, small_chunks):
    true, pred = (np.array(labels)[side] for side in classified(100, 3))
    assert fm.confusion(CONTAINERS[container](true.tolist()), pred) == fm.confusion(true, pred)
    holed = CONTAINERS[container](
        [None if i % 50 == 45 else v for i, v in enumerate(true.tolist())]
    )
    masked = np.ma.array(true, mask=np.arange(100) % 50 == 45)
    assert fm.confusion(holed, pred, missing="skip") == fm.confusion(masked, pred)
    with pytest.raises(
        fm.InputError, match=r'y_true has a missing value .* index 45.*missing="skip"'
    ):
        fm.confusion(holed, pred)


@pytest.mark.parametrize("container", CONTAINERS)
def test_scores_with_nulls_in_any_container(container, small_chunks):
    positive, scores = scored(100)
    holed = CONTAINERS[container]([None, *scores[1:].tolist()])
    result = fm.roc(CONTAINERS[container](positive.tolist()), holed, missing="skip")
    assert result.auc() == fm.roc(positive[1:], scores[1:]).auc()
    assert result.skipped.pred_only == 1


@pytest.mark.parametrize("dtype", ["U", "S", "T", ">U9"])
def test_numpy_text(dtype, small_chunks):
    words = ["", "a", "ab", "ba", "woodland"]
    true, pred = classified(200, 5)
    cm = fm.confusion(np.array(words, dtype)[true], np.array(words, object)[pred], labels=words)
    assert cm.labels == tuple(words)
    assert np.array_equal(cm.matrix, fm.confusion(true, pred).matrix)


def test_tensors():
    torch = pytest.importorskip("torch")
    positive, scores = scored(100)
    for dtype in torch.float32, torch.bfloat16, torch.float16:
        tensor = torch.tensor(scores, dtype=dtype, requires_grad=True)
        assert fm.roc(torch.tensor(positive), tensor) == fm.roc(positive, tensor.double().tolist())


def test_memory_maps_are_read_and_nothing_is_modified(tmp_path):
    positive, scores = scored(500)
    np.save(tmp_path / "scores.npy", scores)
    before = scores.copy()
    assert fm.roc(positive, np.load(tmp_path / "scores.npy", "r")) == fm.roc(positive, scores)
    assert np.array_equal(scores, before)


def test_xarrays_must_agree():
    true = xr.DataArray([[0, 1], [1, 1]], coords={"y": [20, 10], "x": [1, 2]})
    assert fm.confusion(true, true.expand_dims(band=[1])).accuracy() == 1
    with pytest.raises(fm.InputError, match="dimensions"):
        fm.confusion(true, true.T)
    with pytest.raises(fm.InputError, match="'y' coordinates"):
        fm.confusion(true, true.sortby("y"))


def test_one_and_true_and_one_point_zero_are_one_label():
    cm = fm.confusion([True, False, True], [1.0, 0.0, 2.0])
    assert [(type(label), label) for label in cm.labels] == [(int, 0), (int, 1), (int, 2)]
    assert cm.matrix.trace() == 2
    assert [type(label) for label in fm.confusion([True], [False]).labels] == [bool, bool]


def test_booleans_whose_byte_is_not_one():
    image = np.uint8([255, 0, 1, 255]).view(bool)
    assert fm.confusion(image, [True, False, True, False]).matrix.tolist() == [[1, 0], [1, 2]]
    assert fm.roc([1, 0, 0, 1], image).auc() == 0.75
    assert fm.roc(image, [3, 1, 2, 0]).positives == 3


def test_enums_count_as_their_values():
    kind = enum.Enum("kind", {"A": "a", "B": "b"}, type=str)
    assert fm.confusion([kind.A, kind.B], ["a", "a"]).labels == ("a", "b")


def test_large_integers_in_a_list_are_not_rounded():
    assert fm.confusion([2**53 + 1, 1.0], [2**53, 1]).accuracy() == 0.5


@pytest.mark.parametrize(
    "ordered",
    [
        lambda v, order: pd.Categorical(v, order, ordered=True),
        lambda v, order: pl.Series(v, dtype=pl.Enum(order)),
        lambda v, order: pa.array(pd.Categorical(v, order, ordered=True)),
    ],
)
def test_an_ordered_categorical_declares_the_order(ordered):
    order = ["low", "mid", "high"]
    assert fm.confusion(ordered(["high", "low"], order), ["low", "low"]).labels == tuple(order)
    with pytest.raises(fm.InputError, match="conflicting orders"):
        fm.confusion(ordered(["low"], order), ordered(["low"], order[::-1]))


@pytest.mark.slow
def test_ignored_values_are_compared_in_the_arrays_own_dtype():
    assert fm.confusion(np.float32([-9999.9, 1]), [1, 1], ignore_true=-9999.9).n == 1
    assert fm.confusion(np.uint8([254, 1]), [1, 1], ignore_true=-1).n == 2
    assert fm.confusion(np.uint8([0, 1]), [1, 1], ignore_true=0.5).n == 2
    assert fm.confusion(["void", "a"], ["a", "a"], ignore_true="void").n == 1
    assert fm.confusion([np.nan, 1], [1, 1], ignore_true=np.nan).n == 1
    assert fm.roc([0, 1], np.float32([1, np.inf]), ignore_score=1e300).n == 2


@pytest.mark.slow
def test_what_is_skipped_need_not_be_valid():
    where, weights = [True, False, True], [1, np.nan, -1]
    cm = fm.confusion(
        [1, 0.5, 9], [1, np.nan, np.nan], where=where, ignore_true=9, sample_weight=weights
    )
    assert (cm.labels, cm.skipped.excluded, cm.skipped.both) == ((1,), 1, 1)


@pytest.mark.parametrize(
    ("true", "pred", "options", "message"),
    [
        ([0, 1], [0, 1, 1], {}, r"y_true has shape \(2,\) and y_pred has shape \(3,\)"),
        (np.zeros((2, 3)), np.zeros((3, 2)), {}, "shape"),
        ([0, 1], [0], {}, "shape"),
        ([0, 1], [0.2, 0.9], {}, "y_pred holds 0.2.* use roc"),
        ([0, 1], [0, np.nan], {}, "y_pred has a missing value .* index 1"),
        (np.asfortranarray([[0, 1, np.nan], [0, 0, 0]]), np.zeros((2, 3)), {}, r"index \(0, 2\)"),
        ([0, 1], ["0", "1"], {}, "mix text"),
        ([0, "a"], [0, "a"], {}, "mix text"),
        ([0, 1], [0, 1j], {}, "complex"),
        (3, 3, {}, "give an array"),
        ([[0], [0, 1]], [0, 1], {}, "cannot be read"),
        ([0, 1], [0, 2], {"labels": [0, 1]}, "y_pred holds 2, outside"),
        ([2, 1], [0, 1], {"labels": [0, 1]}, "y_true holds 2, outside"),
        ([0, 1], [0, 1], {"labels": [0, 1, True]}, "twice"),
        ([0, 1], [0, 1], {"sample_weight": [1, -2]}, "sample_weight holds -2"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.inf]}, "finite"),
        ([0, 1], [0, 1], {"sample_weight": [1, None]}, "missing value"),
        ([0, 1], [0, 1], {"where": [0, 1]}, "give booleans"),
        ([0, 1], [0, 1], {"ignore_true": "0"}, "holds numbers"),
        (["0"], ["0"], {"ignore_pred": 0}, "holds text"),
        ([0, 1], [0, 1], {"missing": "drop"}, "`missing`"),
        ([0, 1], [0, 1], {"threads": 0}, "`threads`"),
    ],
)
def test_bad_input(true, pred, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.confusion(true, pred, **options)


def test_the_environment_sets_the_threads(monkeypatch):
    monkeypatch.setenv("FASTMETRICS_THREADS", "many")
    with pytest.raises(fm.InputError, match="FASTMETRICS_THREADS is 'many'"):
        fm.confusion([0], [0])
    assert fm.confusion([0], [0], threads=1).n == 1


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "import fastmetrics",
            ["numba", "rich", "cyclopts", "jinja2", "pyarrow", "rasterio", "dask"],
        ),
        (
            "from fastmetrics._cli import run; run(['roc', '--help'])",
            ["numba", "rasterio", "pyarrow"],
        ),
    ],
)
def test_libraries_load_at_first_use(code, absent):
    check = f"{code}; import sys; assert not sys.modules.keys() & {set(absent)}"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


@pytest.mark.parametrize("value", [0.7, 0.3, -9999, 1.00390625, 1.01171875])
def test_bfloat16_is_compared_as_torch_compares_it(value, small_chunks, tmp_path):
    torch = pytest.importorskip("torch")
    scores = torch.tensor([0.7, 0.3, -9999, 1, 1.0078125, 1.015625] * 20, dtype=torch.bfloat16)
    truth = torch.arange(120) % 4 // 3
    assert fm.roc(truth, scores, ignore_score=value).skipped.total == (scores == value).sum() == 20
    fm.roc(truth, scores).save(tmp_path / "roc.npz")
    fm.multiclass_roc(truth, torch.stack([-scores, scores], 1)).save(tmp_path / "each.npz")
    with fm.RocAccumulator(memory="1kB") as accumulator:
        accumulator.update(truth, scores)
        for roc in (
            fm.roc(truth[:50], scores[:50]) + fm.roc(truth[50:], scores[50:]),
            fm.load(tmp_path / "roc.npz"),
            fm.load(tmp_path / "each.npz")[1],
            accumulator.result(),
        ):
            assert roc.at(threshold=value) == fm.confusion(truth == 1, scores >= value)
            assert roc.at(threshold=scores[0]) == fm.confusion(truth == 1, scores >= scores[0])
    widened = fm.roc(truth, scores) + fm.roc([1], np.float32([value]))
    assert (
        widened.at(threshold=value).counts(True).fp == (scores.float() >= value)[truth == 0].sum()
    )


def test_containers_that_numpy_cannot_hold_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(fm.InputError, match="to_dense"):
        fm.confusion(torch.tensor([0, 1]).to_sparse(), [0, 1])
    with pytest.raises(fm.InputError, match="Int128"):
        fm.confusion(pl.Series([0, 1], dtype=pl.Int128), [0, 1])


def test_a_data_frame_as_a_matrix_is_paired_by_name():
    true, pred = classified(200, 3)
    expected, table = fm.confusion(true, pred), pd.crosstab(true, pred)
    for frame in table, table[[2, 0, 1]], table[[1, 2, 0]].rename(columns=str):
        assert fm.Confusion.from_matrix(frame, rows="true") == expected
    reordered = fm.Confusion.from_matrix(table.iloc[[2, 0, 1]], [1, 0, 2], rows="true")
    assert reordered == fm.confusion(true, pred, labels=[1, 0, 2])
    renamed = fm.Confusion.from_matrix(table[[2, 0, 1]], ["a", "b", "c"], rows="true")
    assert np.array_equal(renamed.matrix, expected.matrix)
    for frame, saying in (
        (table.rename(columns={2: 3}), "same classes"),
        (pd.crosstab(true.astype(str), pred.astype(str), margins=True), "totals"),
    ):
        with pytest.raises(fm.InputError, match=saying):
            fm.Confusion.from_matrix(frame, rows="true")


@pytest.mark.slow
@pytest.mark.parametrize("container", [*CONTAINERS.values(), np.array])
def test_empty_text_is_missing_unless_it_is_declared(container):
    true, pred = container(["a", "", "b", "a"] * 3), container(["a", "", "a", ""] * 3)
    with pytest.raises(fm.InputError, match="y_true has a missing value"):
        fm.confusion(true, pred)
    skipping = fm.confusion(true, pred, missing="skip")
    assert (skipping.accuracy(), skipping.skipped.both, skipping.skipped.pred_only) == (0.5, 3, 3)
    assert fm.confusion(true, pred, ignore_true="", ignore_pred="") == skipping
    assert fm.confusion(true, pred, labels=["", "a", "b"]).n == 12
    assert sklearn.confusion_matrix(true, pred).sum() == 12


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "ignored"), [("u1", -100), ("u2", -1), ("i1", 255)])
def test_an_ignored_value_that_a_cast_has_wrapped(dtype, ignored):
    true = np.array([0, 1, ignored]).astype(dtype)
    with pytest.raises(fm.InputError, match=f"Ignore {true[2]} instead"):
        fm.confusion(true, [0, 1, 1], ignore_true=ignored)
    assert fm.confusion(true, [0, 1, 1], ignore_true=[ignored, true[2]]).accuracy() == 1
    assert fm.confusion(true[:2], [0, 1], ignore_true=[ignored, -(2**15)]).n == 2


@pytest.mark.parametrize("white", [255, 65_535])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_white_against_one_is_refused(white, dtype):
    ones = np.array([0, 1, 1, 0])
    whites, ones = ones * white, ones.astype(dtype)
    for call in (
        lambda: fm.confusion(whites, ones),
        lambda: fm.confusion_by([1, 1, 2, 2], ones, whites),
        lambda: fm.compare(ones, ones, whites, "accuracy"),
        lambda: table.confusion(pa.table({"t": whites, "p": ones}), true="t", pred="p"),
    ):
        with pytest.raises(fm.InputError, match=f"1 and {white}.*`labels`"):
            call()
    assert fm.confusion(whites, ones, labels=[0, 1, white]).accuracy() == 0.5
    assert fm.confusion(whites, ones, ignore_true=white).accuracy() == 1
    assert fm.confusion([0, 1, white], [white, 1, 0]).n == 3


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [1, 2, 255], ["cat", "dog", "fox"]])
def test_no_small_batch_is_refused(classes):
    random, count = np.random.default_rng(0), len(classes)
    true, scores = random.integers(count, size=150), random.dirichlet(np.ones(count), 150)
    truth, predicted = (np.array(classes)[side] for side in (true, scores.argmax(1)))
    frame = pd.DataFrame(scores, columns=[f"p_{label}".upper() for label in classes])
    of_classes = of_scores = ranking = 0
    for rows in np.split(np.arange(150), np.sort(random.integers(150, size=70))):
        of_classes += fm.confusion(pd.Series(truth[rows], rows), pd.Series(predicted[rows]))
        of_scores += fm.confusion(truth[rows], frame.iloc[rows], class_axis=1)
        ranking += fm.multiclass_roc(truth[rows], frame.iloc[rows])
    expected = metrics.confusion_matrix(truth, predicted)
    assert np.array_equal(of_classes.matrix, expected)
    assert np.array_equal(of_scores.matrix, expected)
    assert ranking.auc() == pytest.approx(metrics.roc_auc_score(true, scores, multi_class="ovr"))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_the_narrow_floats_of_jax_in_every_role(name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    positive, scores = scored(100)
    true, scores, weights = (
        side.astype("f4").astype(dtype) for side in (positive, scores, abs(scores))
    )
    expected = metrics.roc_auc_score(
        positive, scores.astype("f8"), sample_weight=weights.astype("f8")
    )
    assert fm.roc(true, scores, sample_weight=weights, by=true).auc() == pytest.approx(expected)
    assert sklearn.roc_auc_score(true, scores, sample_weight=weights) == pytest.approx(expected)
    assert fm.confusion(true, true, clusters=weights).accuracy() == 1
    both = np.stack([-scores, scores], 1)
    assert fm.confusion(scores > 0, both, class_axis=1).accuracy() == 1
    ranking = fm.multiclass_roc(true, both, sample_weight=weights, logits=False)
    assert ranking.auc() == pytest.approx(expected)
