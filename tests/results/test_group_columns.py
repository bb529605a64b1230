"""Groups as columns: each figure is that of the group's samples evaluated alone."""

import csv
import datetime
import itertools
import json
import pickle
import warnings
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._arrays import arrays
from fastmetrics._counting import cells
from fastmetrics._inputs import containers
from fastmetrics._ordering import by_group, ranges, segments
from fastmetrics._results.result import clusters_of
from fastmetrics._roc import groups as ranked_groups

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

KEYS = {
    "dense": lambda codes: codes,
    "negative": lambda codes: (codes - 9).astype(np.int8),
    "sparse": lambda codes: codes * (2**57 + 12345) - 2**62,
    "unsigned": lambda codes: codes.astype(np.uint64) * np.uint64(2**58) + np.uint64(7),
    "text": lambda codes: np.array([f"user {code}" for code in codes]),
    "gaps": lambda codes: np.array([int(code) or None for code in codes], object),
}
SCORES = np.float32, np.float64, np.float16, np.int8, np.uint32, np.int64


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    """So that a few hundred samples span several ranges, chunks and large groups."""
    for module in ranges, segments:
        monkeypatch.setattr(module, "RANGE", 64)
    for module in by_group, ranked_groups:
        monkeypatch.setattr(module, "LARGE", 60)
    monkeypatch.setattr(ranked_groups, "MAX_SWEPT", 90)


def drawn(seed, kind):
    """Keys, the two sides, and the options that have a value for each sample; and the others."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 700))
    keys = list(KEYS.values())[seed % len(KEYS)](np.minimum(rng.geometric(0.15, n) - 1, 24))
    each, options = {}, {"missing": "skip", "ignore_true": 9}
    if rng.random() < 0.5:
        each["sample_weight"] = (
            rng.random(n) * (rng.random(n) < 0.8) * 10.0 ** rng.choice([0, 5, 80])
        )
    if rng.random() < 0.5:
        each["where"] = rng.random(n) < 0.8
    true = rng.integers(0, 2 if kind is fm.roc else 4, n)
    true[rng.random(n) < rng.choice([0, 0.1])] = 9
    if kind is fm.roc:
        other = (rng.normal(size=n) * rng.choice([1, 20])).round(rng.integers(3))
        other = (abs(other) if (dtype := rng.choice(SCORES)) is np.uint32 else other).astype(dtype)
        options["lower_is_positive"] = rng.random() < 0.3
    else:
        other = np.where(rng.random(n) < 0.6, true % 5, rng.integers(0, 5, n)).astype(float)
        options["labels"] = [4, 3, 2, 1, 0, 7] if rng.random() < 0.3 else None
    if other.dtype.kind == "f":
        other[rng.random(n) < rng.choice([0, 0.1])] = np.nan
    return keys, true, other, each, options


def evaluated(kind, data, rows=slice(None), grouped=True):
    keys, true, other, each, options = data
    by = keys[rows] if grouped else None
    return kind(true[rows], other[rows], by=by, **{k: v[rows] for k, v in each.items()}, **options)


def assert_columns(result, kind, data):
    keys, frame = data[0], result.groups.to_frame()
    assert list(result.groups) == sorted(set(keys.tolist()), key=lambda key: (key is None, key))
    for row, (key, own) in enumerate(result.groups.items()):
        alone = evaluated(kind, data, keys == key, grouped=False)
        assert (own.n, own.skipped) == (alone.n, alone.skipped)
        expected, found = alone.figures(), frame.iloc[row]
        assert own.figures() == pytest.approx(expected, rel=1e-13, abs=1e-15, nan_ok=True)
        assert expected.keys() <= {*frame}
        if kind is fm.confusion:  # the group's figures of the classes that only others have
            declared = *data[:4], data[4] | {"labels": result.labels}
            expected = evaluated(kind, declared, keys == key, grouped=False).figures()
        wanted = [expected[name] for name in frame]
        assert dict(found) == pytest.approx(
            dict(zip(frame, wanted, strict=True)), rel=1e-12, abs=1e-14, nan_ok=True
        )
    whole = evaluated(kind, data, grouped=False).figures()
    assert result.figures() == pytest.approx(whole, rel=1e-12, abs=1e-14, nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [fm.roc, fm.confusion])
@pytest.mark.parametrize("seed", range(24))
def test_every_column_is_the_figure_of_each_group_alone(kind, seed):
    data = drawn(seed, kind)
    assert_columns(evaluated(kind, data), kind, data)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [fm.roc, fm.confusion])
@pytest.mark.parametrize("seed", range(100, 112))
def test_columns_survive_adding_pickling_and_saving(kind, seed, tmp_path):
    data = drawn(seed, kind)
    total = sum(evaluated(kind, data, slice(i, None, 7)) for i in range(min(7, data[0].size)))
    pickle.loads(pickle.dumps(total)).save(tmp_path / "saved")
    assert_columns(fm.load(tmp_path / "saved"), kind, data)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [fm.roc, fm.confusion])
@pytest.mark.parametrize("seed", [200, 201, 204, 206])
def test_columns_on_dask(kind, seed):
    keys, true, other, each, options = data = drawn(seed, kind)
    lazy = kind(da.from_array(true, 97), da.from_array(other, 97), by=keys, **each, **options)
    assert_columns(lazy, kind, data)


def test_scattered_parts_are_regrouped_without_changing_a_figure():
    rng = np.random.default_rng(0)
    keys, true, score = rng.integers(0, 200, 3000), rng.random(3000) < 0.4, rng.random(3000)
    parts = (slice(i, i + 10) for i in range(0, 3000, 10))
    total = sum(fm.roc(true[own], score[own], by=keys[own]) for own in parts)
    whole = fm.roc(true, score, by=keys)
    pd.testing.assert_frame_equal(total.groups.to_frame(), whole.groups.to_frame())


def test_columns_agree_with_scikit_learn_and_means_with_numpy():
    rng = np.random.default_rng(1)
    keys, true, score = rng.integers(0, 9, 400), rng.random(400) < 0.4, rng.random(400).round(1)
    true[keys == 3] = False
    with warnings.catch_warnings(action="error"):
        groups = fm.roc(true, score, by=keys).groups
        found = groups.column("auc")
    defined = [key for key in range(9) if key != 3]
    expected = [metrics.roc_auc_score(true[keys == k], score[keys == k]) for k in defined]
    assert np.isnan(found[3])
    assert found[defined] == pytest.approx(expected, abs=1e-15)
    assert groups.mean("auc") == pytest.approx(np.mean(expected))
    sizes = np.bincount(keys)[defined]
    assert groups.mean("auc", weights="n") == pytest.approx(np.average(expected, weights=sizes))
    assert groups.column("gini")[defined] == pytest.approx(2 * np.array(expected) - 1)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("names", [["b", "a", "b"], np.array([[[70]], [[-5]], [[70]]])])
def test_a_key_for_each_image(names, lazy):
    rng = np.random.default_rng(2)
    true, logits = rng.integers(0, 4, (3, 5, 6)), rng.random((3, 4, 5, 6))
    given = da.from_array(true, (2, 3, 6)) if lazy else true
    groups = fm.confusion(given, logits, class_axis=1, by=names).groups
    assert list(groups) == sorted(set(np.ravel(names).tolist()))
    for key, iou in zip(groups, groups.column("iou/2"), strict=True):
        own = np.ravel(names) == key
        pairs = true[own].ravel() == 2, logits[own].argmax(1).ravel() == 2
        assert iou == pytest.approx(metrics.jaccard_score(*pairs))


@pytest.mark.parametrize("shape", [(5,), (3, 6), (2,), (3, 5, 6, 2)])
def test_keys_of_the_wrong_shape_are_refused_with_both_shapes(shape):
    with pytest.raises(fm.InputError) as error:
        fm.roc(np.ones((3, 5, 6), bool), np.ones((3, 5, 6)), by=np.ones(shape, int))
    assert f"y_true has shape (3, 5, 6) and `by` has shape {shape}" in str(error.value)


@pytest.mark.parametrize("container", [list, pl.Series, pa.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("last", ["é", None])
def test_text_keys_in_any_container(container, last):
    keys = ["b", "", "a b", "b", "B", "", last]
    groups = fm.confusion([1] * 7, [1, 1, 0, 0, 1, 1, 0], by=container(keys)).groups
    assert list(groups) == ["", "B", "a b", "b", last]
    assert groups.column("accuracy").tolist() == [1, 1, 0, 0.5, 0]


def test_an_unknown_figure_or_class_is_named():
    groups = fm.confusion(["a", "b"], ["a", "a"], by=[1, 2]).groups
    with pytest.raises(fm.InputError, match="auc"):
        groups.column("auc")
    with pytest.raises(fm.InputError, match=r"No class is called 'c'.*'a'"):
        groups.column("recall/c")


@pytest.fixture
def rows(tmp_path):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"g": rng.integers(0, 80, 4000), "y": rng.integers(0, 2, 4000)})
    frame["s"] = (rng.random(4000) + frame.y / 3).round(2)
    frame["p"] = (frame.s > 0.6).astype(int)
    frame.loc[frame.g == 5, "y"] = 0
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=300)
    return frame, tmp_path / "rows.parquet"


@pytest.mark.parametrize("memory", [None, "20kB"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_job_writes_its_groups_in_place_of_listing_them(rows, tmp_path, suffix, memory):
    (frame, path), out = rows, tmp_path / f"groups{suffix}"
    report = table.roc(path, true="y", score="s", by="g", groups=out, memory=memory).to_dict()
    written = (pd.read_csv if suffix == ".csv" else pd.read_parquet)(out).set_index("g")
    parts = frame[frame.g != 5].groupby("g")
    expected = pd.Series({g: metrics.roc_auc_score(part.y, part.s) for g, part in parts})
    assert written.auc.dropna().to_dict() == pytest.approx(expected.to_dict())
    assert written.n.to_dict() == frame.g.value_counts().to_dict()
    assert "groups" not in json.loads(json.dumps(report))
    assert report["across_groups"]["auc"] == pytest.approx(
        {
            "mean": expected.mean(),
            "weighted_mean": np.average(expected, weights=parts.size()),
            "min": expected.min(),
            "max": expected.max(),
            "undefined": 1,
        }
    )


def test_text_lists_the_fifty_worst_groups_and_json_all(rows):
    result = table.confusion(rows[1], true="y", pred="p", by="g")
    assert len(result.to_dict()["groups"]) == 80
    lines = str(result).splitlines()
    header = next(i for i, line in enumerate(lines) if line.split()[:2] == ["g", "Samples"])
    listed = [
        int(line.split()[0])
        for line in lines[header:]
        if line.split()[:1] and line.split()[0].isdigit()
    ]
    right = (rows[0].y == rows[0].p).groupby(rows[0].g).mean()
    assert listed == right.sort_values(kind="stable").index[:50].tolist()
    assert "30 more are left out" in " ".join(lines)


def test_keys_stay_text_in_a_spreadsheet(tmp_path):
    (path := tmp_path / "rows.csv").write_text("g,y,p\n=1+1,a,a\nx,a,b\n")
    table.confusion(path, true="y", pred="p", by="g", groups=tmp_path / "groups.csv")
    with (tmp_path / "groups.csv").open() as file:
        assert [row["g"] for row in csv.DictReader(file)] == ["'=1+1", "x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": "g.csv"}, "without groups"), ({"groups": "g.txt", "by": "g"}, "end it in")],
)
def test_a_file_of_groups_that_cannot_be_written_is_refused(rows, monkeypatch, options, message):
    monkeypatch.chdir(rows[1].parent)
    with pytest.raises(fm.InputError, match=message):
        table.confusion(rows[1], true="y", pred="p", **options)


@pytest.mark.parametrize("weight", [None, 1e80])
def test_a_group_that_lacks_a_class_has_its_true_negatives(weight):
    true, pred, keys = [0, 0, 0, 0, 1, 0], [0, 0, 0, 1, 1, 0], [*"aaabbb"]
    weights = weight and [weight] * 6
    groups = fm.confusion(true, pred, by=keys, sample_weight=weights).groups
    assert groups.column("false_positive_rate[1]").tolist() == [0, 0.5]
    assert np.isnan(groups.column("recall[1]")[0])
    for lacking in groups["a"], fm.confusion_by(keys, true, pred, sample_weight=weights)["a"]:
        assert (lacking.labels, lacking.recall(average="macro")) == ((0,), 1)
        assert lacking.counts(1) == pytest.approx((0, 0, 0, 3 * (weight or 1)))
        assert lacking.specificity(1) == lacking.figures("specificity[1]")["specificity[1]"] == 1
        with pytest.raises(fm.InputError, match="no class 2"):
            lacking.specificity(2)
    if weight is None:
        expected = fm.confusion(true[:3], pred[:3], labels=[0, 1]).interval("npv", 1)
        assert groups["a"].interval("npv", 1) == groups["a"].interval("npv[1]") == expected
        alone = fm.confusion(true[:3], pred[:3]).figures("macro.npv.low")
        ends = groups["a"].figures("npv[1].low", *alone)
        assert ends == pytest.approx({"npv[1].low": expected.low} | alone, nan_ok=True)


def test_very_uneven_weights_lose_no_digits():
    rng = np.random.default_rng(3)
    (true, pred), keys = rng.integers(0, 3, (2, 600)), np.arange(600) // 6
    weights = 10 ** rng.uniform(-14, 14, 600)
    groups = fm.confusion(true, pred, sample_weight=weights, by=keys, labels=range(3)).groups
    frame = groups.to_frame()
    for key, group in groups.items():
        m = np.full((3, 3), Fraction(0))
        for i in np.flatnonzero(keys == key):
            m[true[i], pred[i]] += Fraction(weights[i])
        n, rows, cols = m.sum(), m.sum(axis=1), m.sum(axis=0)
        if not (variances := (n * n - rows @ rows) * (n * n - cols @ cols)):
            continue
        covariance = n * m.trace() - rows @ cols
        expected = {
            "kappa": covariance / (n * n - rows @ cols),
            "mcc": covariance / float(variances) ** 0.5,
            "npv/0": m[1:, 1:].sum() / m[:, 1:].sum(),
            "specificity/0": m[1:, 1:].sum() / m[1:].sum(),
        }
        figures = group.figures()
        for name, value in expected.items():
            assert [frame[name][key], figures[name]] == pytest.approx([float(value)] * 2, abs=1e-13)


@pytest.mark.parametrize("keyed_by", ["by", "clusters"])
@pytest.mark.parametrize("score_types", [("f8", "f8", "f8"), ("f4", "f8", "i2")])
def test_parts_whose_weights_and_scores_differ_in_dtype(keyed_by, score_types, tmp_path):
    rng = np.random.default_rng(4)
    true, keys = rng.random(150) < 0.4, np.arange(150) % 5
    score, weights = rng.integers(0, 20, 150) + 3 * true, rng.integers(1, 9, 150)
    parts = [
        fm.roc(
            true[i::3],
            score[i::3].astype(score_type),
            sample_weight=weights[i::3].astype(weight_type),
            **{keyed_by: keys[i::3]},
        )
        for i, (score_type, weight_type) in enumerate(zip(score_types, "fdf", strict=True))
    ]
    parts[2].save(tmp_path / "last")
    total = parts[0] + parts[1] + fm.load(tmp_path / "last")
    if keyed_by == "clusters":
        whole = fm.roc(true, score, sample_weight=weights, clusters=keys)
        assert total.interval() == pytest.approx(whole.interval())
    for key, group in total.groups.items():
        rows = keys == key
        expected = metrics.roc_auc_score(true[rows], score[rows], sample_weight=weights[rows])
        assert [group.auc(), total.groups.column("auc")[key]] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("clusters", [None, np.arange(300) // 4])
@pytest.mark.parametrize("lower", [False, True])
def test_the_matrix_at_a_threshold_keeps_its_groups(clusters, lower, tmp_path):
    rng = np.random.default_rng(5)
    true, score, keys = rng.random(300) < 0.4, rng.integers(0, 9, 300), rng.geometric(0.5, 300)
    roc = fm.roc(true, score, by=keys, clusters=clusters, lower_is_positive=lower)
    flags = score <= 4 if lower else score >= 4
    expected = fm.confusion(true, flags, labels=[False, True], by=keys, clusters=clusters)
    roc.at(threshold=4).save(tmp_path / "cut")
    groups = fm.load(tmp_path / "cut").groups
    assert dict(groups) == dict(expected.groups) == dict(roc.at(flagged=flags.mean()).groups)
    assert groups[1].interval("accuracy") == expected.groups[1].interval("accuracy")
    for cut in roc.best_threshold().confusion, *(roc.at(flagged=s) for s in (0, 0.313, 1)):
        assert sum(group.matrix for group in cut.groups.values()) == pytest.approx(cut.matrix)


DAY, UTC = datetime.date(2024, 1, 1), pd.Timestamp("2024-01-01", tz="UTC")
SPELLINGS = {
    "day": [
        *(np.array([DAY] * 2, f"M8[{unit}]") for unit in ("D", "h", "s", "ns")),
        [DAY, datetime.datetime(2024, 1, 1)],
        [DAY] * 2,
        pl.Series([datetime.datetime(2024, 1, 1)] * 2),
        pa.array([DAY] * 2),
    ],
    "zones": [pd.Series([UTC] * 2), pd.Series([UTC.tz_convert("Asia/Tokyo")] * 2)],
    "duration": [np.array([86400] * 2, "m8[s]").astype(f"m8[{unit}]") for unit in ("D", "ns")],
    "whole": [[7, 7], [7.0, 7.0], [Decimal("7.00")] * 2, ["7.0"] * 2],
    "fraction": [[0.1] * 2, np.float32([0.1] * 2), [Decimal("0.10")] * 2],
    "boolean": [[True] * 2, [1, 1]],
    "text": [["a"] * 2, [b"a"] * 2],
}


@pytest.mark.parametrize("spellings", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("kind", [fm.roc, fm.confusion])
def test_one_key_is_one_group_and_one_cluster_in_any_type(kind, spellings, tmp_path):
    parts = [kind([0, 1], [0, 1], by=keys, clusters=keys) for keys in spellings]
    for first, second in itertools.permutations(parts, 2):
        first.save(tmp_path / "first")
        for total in first + second, fm.load(tmp_path / "first") + second:
            assert [group.n for group in total.groups.values()] == [4]
            assert len(clusters_of(total)) == 1


def test_keys_that_differ_stay_apart_and_are_found_in_any_spelling():
    def grouped(keys):
        return fm.confusion([0, 1], [0, 1], by=keys)

    ticks = np.datetime64(DAY, "ns") + np.arange(2)
    groups = (grouped(ticks) + grouped([DAY] * 2)).groups
    assert (groups[DAY].n, groups[ticks[0]].n, groups[ticks[1]].n) == (3, 3, 1)
    assert len((grouped(["1.1", "007"]) + grouped(["1.10", "7"])).groups) == 4
    with pytest.raises(fm.InputError, match="time zone"):
        len((grouped(ticks) + grouped([UTC] * 2)).groups)


KEY_COLUMNS = {
    "small": lambda codes: codes,
    "growing": lambda codes: codes + np.arange(codes.size) // 100 * 1000,
    "sparse": lambda codes: (codes - 1) * 10**15,
    "text": lambda codes: np.array(["9", "10", "a"])[codes],
    "with none": lambda codes: [code or None for code in codes.tolist()],
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("last", KEY_COLUMNS)
@pytest.mark.parametrize("first", KEY_COLUMNS)
def test_each_group_of_several_key_columns_holds_its_own_rows(first, last):
    random = np.random.default_rng(0)
    (true, pred), codes = random.integers(2, size=(2, 300)), random.integers(3, size=(3, 300))
    by = {"a": KEY_COLUMNS[first](codes[0]), "b": codes[1], "c": KEY_COLUMNS[last](codes[2])}
    rights = {}
    rows = zip(*(np.array(column, object).tolist() for column in by.values()), strict=True)
    for key, is_right in zip(rows, true == pred, strict=True):
        rights.setdefault(key, []).append(is_right)
    keys = sorted(rights, key=lambda key: [(part is None, part) for part in key])

    groups = fm.confusion(true, pred, by=by).groups
    assert list(groups) == keys
    assert groups.column("accuracy").tolist() == [np.mean(rights[key]) for key in keys]
    ranked = fm.roc(true, pred, by=by).groups
    assert [ranked[key].n for key in keys] == [len(rights[key]) for key in keys]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_keys_names_its_columns_and_is_saved(frame, tmp_path):
    by = frame({"site": ["b", "a", "b", "b"], "year": [1, 2, 1, 2]})
    result = fm.confusion([0, 1, 1, 0], [0, 1, 0, 1], by=by, clusters=[7, 7, 8, 9])
    result.save(tmp_path / "result")
    total = fm.load(tmp_path / "result") + result
    assert total.groups.to_frame()["n"].to_dict() == {("a", 2): 2, ("b", 1): 4, ("b", 2): 2}
    assert total.groups.to_frame().index.names == ["site", "year"]
    assert list(clusters_of(total.groups["b", 1])) == [7, 8]
    by_year = clusters_of(total).rollup([1])
    assert {year: part.accuracy() for year, part in by_year.items()} == {1: 0.5, 2: 0.5}


def test_tuples_within_one_column_stay_whole():
    keys = pd.Series([("b", 1), ("a", 2), ("b", 1)])
    result = fm.confusion([0, 1, 1], [0, 1, 0], by=keys, clusters=[1, 2, 3])
    groups = (result + pickle.loads(pickle.dumps(result))).groups
    assert {key: group.n for key, group in groups.items()} == {("a", 2): 2, ("b", 1): 4}
    assert groups.to_frame().index.tolist() == [("a", 2), ("b", 1)]


def test_keys_in_bytes_are_saved_as_utf_8_or_refused(tmp_path):
    fm.confusion([0], [0], by=["é".encode()]).save(tmp_path / "good")
    assert list(fm.load(tmp_path / "good").groups) == ["é"]
    frame = pa.table({"true": [0], "pred": [0], "key": ["é".encode()]})
    assert list(table.confusion(frame, true="true", pred="pred", by="key").groups) == ["é"]
    raw = fm.confusion([0], [0], by=[b"\xff"])
    assert (raw + raw).groups[b"\xff"].n == 2
    with pytest.raises(fm.InputError, match="not UTF-8"):
        raw.save(tmp_path / "bad")


def test_a_whole_number_spelled_in_two_ways_in_one_file_is_refused(tmp_path):
    (path := tmp_path / "rows.csv").write_text("true,pred,key\n0,0,7\n1,1,7.0\n")
    with pytest.raises(fm.InputError, match=r"'7' and '7\.0'|\"7\" and \"7\.0\""):
        table.confusion(path, true="true", pred="pred", by="key")


@pytest.mark.parametrize("distinct", [3, 3000])
@pytest.mark.parametrize("prefix", ["", "twelve b", "longer than a view "])
@pytest.mark.parametrize("are_shared", [False, True])
def test_polars_text_is_numbered_by_its_views(distinct, prefix, are_shared, monkeypatch):
    monkeypatch.setattr(containers, "_FEWEST_VIEWS", 1)
    words = [None, "", "\0", "é", *(f"{prefix}{i}" for i in range(distinct))]
    rows = np.random.default_rng(0).integers(len(words), size=6000)
    texts = pl.Series(words).gather(rows) if are_shared else pl.Series([words[i] for i in rows])
    texts = pl.concat([texts, texts], rechunk=are_shared)[5:]
    groups = fm.confusion(*np.ones((2, len(texts)), int), by=texts).groups
    assert dict(zip(groups, groups.column("n"), strict=True)) == Counter(texts.to_list())


@pytest.mark.parametrize("patience", [10_000, 1 << 22])
@pytest.mark.parametrize("groups", [40, 9000])
@pytest.mark.parametrize("spelling", ["dense", "sparse", "other labels first"])
def test_cells_that_wait_unsorted_are_all_counted(spelling, groups, patience, monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK", 10_000)
    monkeypatch.setattr(cells, "PATIENCE", patience)
    monkeypatch.setattr(cells, "SLICE", 3000)
    rng = np.random.default_rng(0)
    keys, (true, pred) = 500 * rng.integers(groups, size=61_000), rng.integers(4, size=(2, 61_000))
    keys = keys // 5 % 9001 if spelling != "sparse" else -keys * 2**30
    if spelling == "other labels first":
        true[:30_000] = true[:30_000].clip(2)
    where = rng.random(keys.size) < 0.95
    result = fm.confusion(true, pred, by=keys, where=where, ignore_true=1)
    distinct, numbers = np.unique(keys, return_inverse=True)
    expected = np.zeros((distinct.size, 4, 4), int)
    np.add.at(expected, (numbers, true, pred), where & (true != 1))
    with np.errstate(invalid="ignore"):
        accuracy = expected.trace(axis1=1, axis2=2) / expected.sum(axis=(1, 2))
    assert list(result.groups) == distinct.tolist()
    assert np.array_equal(result.groups.column("accuracy"), accuracy, equal_nan=True)
    assert np.array_equal(result.matrix, expected.sum(axis=0))
    assert result.n + result.skipped.total == keys.size
