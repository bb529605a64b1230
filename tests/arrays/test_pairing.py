"""The samples of several inputs stay paired, and those without a value are left out."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from samples import classified, scored
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from fastmetrics import sklearn
from fastmetrics._reductions import scratch

SIZE = 600
POSITIVE, SCORE = scored(SIZE)
PLAIN = pd.DataFrame({"id": range(SIZE), "y": POSITIVE * 1, "s": SCORE, "r": -SCORE, "w": 1.0})

REORDERINGS = {
    "shuffle": lambda f: f.shuffle("id"),
    "merge": lambda f: f[["id", "y"]].merge(f[["id", "s", "r", "w"]].shuffle("s"), on="id"),
    "filter": lambda f: (g := f.shuffle("id"))[g.w > 0].dropna(),
    "split": lambda f: f.shuffle("id").repartition(npartitions=9),
    "distinct": lambda f: f.drop_duplicates("id", split_out=4),
}


@pytest.fixture
def frame(monkeypatch):
    monkeypatch.setattr(scratch, "DEFAULT_MEMORY", "3kB")
    with dask.config.set(scheduler="threads", num_workers=6):
        yield dd.from_pandas(PLAIN, npartitions=4)


@pytest.mark.slow
@pytest.mark.parametrize("how", REORDERINGS)
def test_columns_of_a_reordered_frame(how, frame):
    lazy, expected = REORDERINGS[how](frame), fm.roc(POSITIVE, SCORE).auc()
    assert fm.roc(lazy.y, lazy.s, sample_weight=lazy.w, threads=1).auc() == pytest.approx(expected)
    assert fm.confusion(lazy.y, lazy.s > 0) == fm.confusion(POSITIVE, SCORE > 0)
    assert fm.multiclass_roc(lazy.y, lazy[["r", "s"]])[1].auc() == expected


@pytest.mark.slow
def test_every_function_computes_its_columns_together(frame):
    lazy, expected = frame.shuffle("id"), fm.roc(POSITIVE, SCORE).auc()
    assert fm.roc(lazy.y, lazy.s.repartition(npartitions=3)).auc() == expected
    assert fm.roc(lazy.y, lazy.s, where=np.ones(SIZE, bool)).auc() == expected
    assert fm.roc_sketch(lazy.y, lazy.s) == fm.roc_sketch(POSITIVE, SCORE)
    assert fm.compare_auc(lazy.y, lazy.s, lazy.r).difference.value == pytest.approx(
        2 * expected - 1
    )
    assert fm.multiclass_roc(lazy.y, {1: lazy.s, 0: lazy.r})[1].auc() == expected
    named = lazy[["s", "r"]].rename(columns={"s": "p1", "r": "p0"})
    assert fm.multiclass_roc(lazy.y, named)[1].auc() == expected
    assert sklearn.roc_auc_score(lazy.y, lazy.s) == pytest.approx(expected)
    assert sklearn.accuracy_score(lazy.y, lazy.y + 0) == 1
    with fm.RocAccumulator() as accumulator:
        accumulator.update(lazy.y, lazy.s)
        assert accumulator.result().auc() == expected


def test_slices_of_an_array_that_differs_each_time_it_is_computed():
    random = np.random.default_rng(0)
    table = da.from_array(PLAIN[["y", "s", "r"]].to_numpy(), (200, 3))
    table = table.map_blocks(random.permutation, meta=np.empty((0, 0)))
    expected = fm.roc(POSITIVE, SCORE).auc()
    assert fm.roc(table[:, 0], table[:, 1]).auc() == expected
    assert fm.multiclass_roc(table[:, 0], table[:, 1:], labels=[1, 0])[1].auc() == expected


def test_arrays_with_shuffles_of_their_own_are_refused(frame):
    lazy = frame.shuffle("id")
    with pytest.raises(fm.InputError, match="rows may not pair"):
        fm.roc(lazy.y.values, lazy.s.values)
    kept = lazy.persist()
    assert fm.roc(kept.y.values, kept.s.values) == fm.roc(POSITIVE, SCORE)


@pytest.mark.slow
@pytest.mark.parametrize("chunks", [None, 70])
@pytest.mark.parametrize(
    ("dtype", "key", "fill"),
    [("u1", "_FillValue", 255), ("i8", "missing_value", 2**63 - 1), ("f4", "_FillValue", np.nan)],
)
def test_the_fill_value_of_an_xarray(chunks, dtype, key, fill):
    (true, pred), holes = classified(SIZE), np.arange(SIZE) % 7 == 0
    values = true.astype(dtype)
    values[holes] = fill
    filled = xr.DataArray(values, attrs={key: np.dtype(dtype).type(fill)})
    filled, masked = filled.chunk(chunks) if chunks else filled, np.ma.array(true, mask=holes)
    assert fm.confusion(filled, pred, ignore_true=3) == fm.confusion(masked, pred, ignore_true=3)
    assert fm.roc(POSITIVE, filled) == fm.roc(POSITIVE, masked)
    assert fm.confusion_by(filled, true, pred) == fm.confusion_by(masked, true, pred)
    with pytest.raises(fm.InputError, match="sample_weight holds a missing value"):
        fm.confusion(true, pred, sample_weight=filled)


def test_booleans_do_not_inherit_a_fill_value():
    flags = xr.DataArray(POSITIVE, attrs={"_FillValue": 0})
    assert fm.roc(flags, SCORE).n == SIZE


def test_narrow_dictionaries_that_differ_between_chunks():
    words = [[f"{chunk}{i}" for i in range(100)] for chunk in "abc"]
    column = pa.chunked_array(words, pa.dictionary(pa.int8(), pa.string()))
    assert fm.confusion(column, np.ravel(words)).accuracy() == 1


IDS = [f"case-{i}" for i in range(SIZE)]
CASES = PLAIN.assign(p=SCORE > 0, site=np.array(["a", "b"])[POSITIVE * 1]).set_axis(IDS)
GRADES = pd.Categorical.from_codes(np.digitize(SCORE, [0, 1]), [3, 2, 1], ordered=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: fm.confusion(a.y, b.p),
        lambda a, b: fm.confusion(a.y.to_numpy(), a.p, sample_weight=b.w),
        lambda a, b: fm.confusion(a.y, a.p, where=b.p),
        lambda a, b: fm.confusion(a.y, a.p, by=b.site),
        lambda a, b: fm.confusion(
            a[["y", "y"]].set_axis([0, 1], axis=1), np.ones((SIZE, 2)), by=b.site
        ),
        lambda a, b: fm.confusion(a.y, b[["r", "s"]], class_axis=1),
        lambda a, b: fm.confusion(a.y, {0: a.r, 1: b.s}, class_axis=1),
        lambda a, b: fm.confusion(xr.DataArray(a.y), b.p),
        lambda a, b: fm.roc(a.y, a.s, clusters=b.site),
        lambda a, b: fm.roc(a.y, pd.Series(GRADES, IDS)[b.index]),
        lambda a, b: fm.roc(a.y, dd.from_pandas(b, 2, sort=False).s),
        lambda a, b: fm.roc(dd.from_pandas(a, 2, sort=False).y, dd.from_pandas(b, 2, sort=False).s),
        lambda a, b: fm.multiclass_roc(a.y, b[["r", "s"]], labels=[0, 1], logits=False),
        lambda a, b: fm.compare(a.y, a.p, b.p, "accuracy"),
        lambda a, b: fm.compare_auc(a.y, a.s, b.r),
        lambda a, b: fm.stratified(a.y, a.p, {"a": 9000, "b": 9000}, strata=b.site),
        lambda a, b: fm.RocAccumulator().update(a.y, b.s),
    ],
)
def test_one_index_in_two_orders_is_refused(call):
    call(CASES, CASES.copy())
    with pytest.raises(fm.InputError, match=r"\.reindex.*\.to_numpy"):
        call(CASES, CASES[::-1])


def test_which_indexes_contradict_their_positions():
    def accuracy(first, second):
        return fm.confusion(pd.Series([0, 1, 1], first), pd.Series([0, 1, 1], second)).accuracy()

    for first, second in ([7, 0, 2], range(3)), ([*"abc"], [*"xyz"]), ([5, 1, 0], [0, 1, 0]):
        assert accuracy(first, second) == 1
    for first, second in ([2, 0, 1], range(3)), ([*"abc"], [*"cbx"]), ([*"aab"], [*"aba"]):
        with pytest.raises(fm.InputError, match="index"):
            accuracy(first, second)
    assert sklearn.accuracy_score(CASES.y, CASES.y[::-1]) == np.mean(POSITIVE[::-1] == POSITIVE)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_pair_by_their_column_names(container):
    truth = container({"is_rain": POSITIVE, "is_wind": ~POSITIVE})
    expected = roc_auc_score(np.r_[POSITIVE, ~POSITIVE], np.r_[SCORE, -SCORE])
    for rain, wind in ("is_rain", "is_wind"), ("p_rain", "p_wind"):
        assert fm.roc(truth, container({wind: -SCORE, rain: SCORE})).auc() == pytest.approx(
            expected
        )
    assert fm.roc(truth, container({"b": SCORE, "a": -SCORE})).auc() == pytest.approx(expected)
    with pytest.raises(fm.InputError, match="'is_wind' stands in another place"):
        fm.roc(truth, container({"is_wind": -SCORE, "snow": SCORE}))


def test_coordinates_may_differ_by_rounding_alone():
    longitudes = 150 + np.arange(SIZE) * 0.001
    truth = xr.DataArray(POSITIVE, {"x": longitudes})
    assert fm.confusion(truth, truth.assign_coords(x=longitudes.astype("f4"))).n == SIZE
    shifted = truth.assign_coords(x=longitudes + 0.0005)
    with pytest.raises(fm.InputError, match="y_pred and where differ in their 'x'"):
        fm.confusion(truth.drop_vars("x"), truth, where=shifted)


def test_ordered_categories_rank_in_their_order_everywhere():
    expected, grades = roc_auc_score(POSITIVE, GRADES.codes), pd.Series(GRADES)
    lazy = dd.from_pandas(PLAIN.assign(grade=grades), 3)
    on_arrow = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(GRADES)))
    for scores in grades, grades.to_frame(), on_arrow, lazy.grade, lazy.grade.cat.as_unknown():
        assert fm.roc(lazy.y, scores).auc() == pytest.approx(expected)
        difference = fm.compare(lazy.y, scores, np.ones(SIZE), "auc").difference
        assert difference.value == pytest.approx(expected - 0.5)
    with pytest.raises(fm.InputError, match="Remove that category"):
        fm.roc(POSITIVE, grades, ignore_score=1)


@pytest.mark.parametrize("chunks", [None, 2])
def test_a_mask_that_inherited_its_fill_value(chunks):
    def declaring(values):
        array = xr.DataArray(np.uint8(values), attrs={"_FillValue": 0})
        return array.chunk(chunks) if chunks else array

    true, pred = declaring([0, 1, 1, 0]), declaring([0, 1, 0, 1])
    with pytest.raises(fm.InputError, match="fill value 0"):
        fm.confusion(true, pred)
    assert fm.confusion(true.drop_attrs(), pred.drop_attrs()).accuracy() == 0.5
    assert fm.confusion(true, pred, ignore_true=0, ignore_pred=0).n == 1
    assert fm.confusion(true, pred, labels=[1, 2]).n == 1
    assert fm.confusion(true, declaring([0, 1, 2, 2])).n == 2


@pytest.mark.parametrize("chunks", [None, 2])
def test_the_scale_of_an_xarray_is_applied_to_scores(chunks):
    attributes = {"scale_factor": np.float32(0.01), "add_offset": 0.0, "_FillValue": 255}
    stored = xr.DataArray(np.uint8([35, 100, 20, 255, 1]), attrs=attributes)
    stored, truth = stored.chunk(chunks) if chunks else stored, [1, 1, 0, 0, 0]
    assert fm.roc(truth, stored, ignore_score=1) == fm.roc(truth[:3], [0.35, 1, 0.2]) + fm.roc(
        [0, 0], [np.nan] * 2, missing="skip"
    )
    mask = (stored > 30).astype(int).assign_attrs(attributes)
    assert fm.confusion(mask, [1, 1, 0, 1, 0]).accuracy() == 1
    with pytest.raises(fm.InputError, match="decode_cf"):
        fm.roc(truth, (stored * 0.01).assign_attrs(attributes))
