"""Several slicings from one read, against pandas with scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table

SLICINGS = ["region", "age", "device,region", "time:week"]
SCORE = {"true": "y", "score": "s"}
PRED = {"true": "y", "pred": "p"}


def rows(seed=0, size=1500):
    random = np.random.default_rng(seed)
    y = (random.random(size) < 0.4).astype(int)
    s = (y + random.normal(size=size)).round(2)
    seconds = pd.to_timedelta(random.integers(0, 21 * 86400, size), unit="s")
    return pd.DataFrame(
        {
            "y": y,
            "s": s,
            "t": s + random.normal(size=size),
            "p": (s >= 0.5).astype(int),
            "q": (s >= 0.9).astype(int),
            "0": 1 / (1 + np.exp(s - 0.495)),
            "1": 1 / (1 + np.exp(0.495 - s)),
            "w": random.random(size),
            "region": random.choice(["north", "south", "east"], size),
            "device": random.choice(["ios", "web"], size),
            "age": random.integers(8, 12, size),
            "user": random.integers(0, 60, size),
            "time": pd.Timestamp("2024-05-06") + seconds,
        }
    )


def slices(frame):
    """The rows of each slice, by its key."""
    values = {
        "region": frame.region,
        "age": frame.age.astype(str),
        "device,region": frame.device + ", " + frame.region,
        "time:week": frame.time.dt.to_period("W").dt.start_time.dt.strftime("%Y-%m-%d"),
    }
    return {(name, key): part for name in values for key, part in frame.groupby(values[name])}


def auc(part):
    return metrics.roc_auc_score(part.y, part.s, sample_weight=part.w)


def accuracy(part):
    return metrics.accuracy_score(part.y, part.p, sample_weight=part.w)


KINDS = {
    "score": (table.roc, SCORE, "auc", auc),
    "spilled": (table.roc, SCORE | {"memory": "200kB"}, "auc", auc),
    "class scores": (table.roc, {"true": "y", "class_scores": "0,1"}, "auc/1", auc),
    "classes": (table.confusion, PRED, "accuracy", accuracy),
    "cut": (table.confusion, SCORE | {"threshold": 0.5}, "accuracy", accuracy),
    "largest": (table.confusion, {"true": "y", "class_scores": "1,0"}, "accuracy", accuracy),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_slices_equal_pandas_and_save_and_add(kind, tmp_path):
    job, options, figure, expected = KINDS[kind]
    frame = rows()
    whole = job(frame, slice=SLICINGS, weight="w", **options)
    parts = [frame[frame.region == "east"], frame[frame.region != "east"]]
    for i, part in enumerate(parts):
        job(part, slice=SLICINGS, weight="w", save=tmp_path / f"{i}.npz", **options)
    added = fm.load(tmp_path / "0.npz") + fm.load(tmp_path / "1.npz")
    by_key = slices(frame)
    for result in whole, added:
        assert result.n == len(frame)
        assert result.figures(figure)[figure] == pytest.approx(expected(frame))
        values = dict(zip(result.groups, result.groups.column(figure), strict=True))
        assert values == pytest.approx({key: expected(part) for key, part in by_key.items()})
    assert whole.groups["age", 9].n == (frame.age == 9).sum()
    assert whole.groups["device,region", ("web", "east")].n == len(
        by_key["device,region", "web, east"]
    )


def test_a_sketch_has_slices():
    frame = rows()
    sketch = table.roc(frame, slice=["region", "age"], sketch=True, **SCORE)
    east = frame[frame.region == "east"]
    assert sketch.n == len(frame)
    assert sketch.groups["region", "east"] == fm.roc_sketch(east.y, east.s)


@pytest.mark.parametrize("kind", ["score", "classes", "cut", "class scores"])
def test_clusters_hold_each_sample_once(kind, tmp_path):
    job, options, figure, _ = KINDS[kind]
    frame, options = rows(size=400), options | {"cluster": "user", "bootstrap": 20}
    job(frame, slice=["region", "device"], save=tmp_path / "a.npz", **options)
    sliced, plain = fm.load(tmp_path / "a.npz"), job(frame, **options)
    east = job(frame[frame.region == "east"], **options)
    for ours, theirs in (sliced, plain), (sliced.groups["region", "east"], east):
        expected = theirs.interval(figure, replicates=50)
        assert ours.interval(figure, replicates=50) == pytest.approx(expected)
    assert sliced.compare(plain, figure, replicates=50).difference.value == 0


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"cluster": "user", "bootstrap": 20}])
@pytest.mark.parametrize(
    ("job", "models"), [(table.roc, {"score": ["s", "t"]}), (table.confusion, {"pred": ["p", "q"]})]
)
def test_challengers_are_sliced_and_tested_once(job, models, more):
    frame = rows(size=400)
    sliced, plain = (
        job(frame, true="y", **models, **more, **keys).to_dict()["challengers"][0]
        for keys in ({"slice": ["region", "device"]}, {"by": "device"})
    )
    assert sliced["comparison"] == plain["comparison"]
    assert [g["overall"] for g in sliced["groups"][:2]] == [g["overall"] for g in plain["groups"]]


def test_skipped_rows_count_once_and_in_each_slicing():
    frame = rows()
    frame.loc[frame.index % 5 == 0, "y"] = np.nan
    frame.loc[frame.index % 7 == 0, "region"] = None
    for job, options in (table.roc, SCORE), (table.confusion, PRED):
        result = job(frame, slice=["region", "age"], missing="skip", **options)
        assert result.skipped.total == frame.y.isna().sum()
        lacking = frame[frame.region.isna()]
        assert result.groups["region", None].skipped.total == lacking.y.isna().sum()


def test_many_slicings_of_many_values_are_not_crossed():
    random = np.random.default_rng(0)
    keys = {
        f"k{i}": random.integers(0, 2**62, 300)[random.integers(0, 300, 900)] for i in range(12)
    }
    frame = rows(size=900).assign(**keys)
    result = table.confusion(frame, slice=list(keys), **PRED)
    assert len(result.groups) == frame[list(keys)].nunique().sum()


def test_values_stay_apart(tmp_path):
    text = 'y,p,a,b,"a,c",n,x\n1,1,"u, v",w,k,7,7.0\n0,1,u,"v, w",k,7,7.0\n0,0,(none),,l,7,7.0\n'
    (tmp_path / "a.csv").write_text(text)
    result = table.confusion(tmp_path / "a.csv", slice=["a,b", "a,c", "n", "x"], **PRED)
    assert result.groups.column("n").tolist() == [1, 1, 1, 2, 1, 3, 3]
    assert result.groups["a,b", ("(none)", None)].accuracy() == 1


@pytest.mark.parametrize("baseline", ["last.npz", "last.json"])
def test_a_baseline_of_slices(baseline, tmp_path):
    before = rows()
    result = table.roc(before, slice=SLICINGS, save=tmp_path / "last.npz", **SCORE)
    (tmp_path / "last.json").write_text(json.dumps(result.to_dict()))
    today = before.assign(s=before.s.where(before.age != 9, before.t), w=1)
    rule = {"require": "each.change.auc>=-0.03", "baseline": tmp_path / baseline}
    (verdict,) = table.roc(today, slice=SLICINGS, **rule, **SCORE).to_dict()["requirements"]
    now, then = slices(today), slices(before.assign(w=1))
    changes = {key: auc(now[key]) - auc(then[key]) for key in now}
    failures = {tuple(f["group"].values()): f["value"] for f in verdict["failures"]}
    assert ("age", "9") in failures
    assert failures == pytest.approx({key: x for key, x in changes.items() if x < -0.03})


def test_slices_on_dask(tmp_path):
    from distributed import Client

    frame = rows()
    for i in range(2):
        frame[i::2].to_parquet(tmp_path / f"{i}.parquet")
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        for job, options, figure, expected in map(KINDS.get, ["score", "classes"]):
            result = job(tmp_path, slice=SLICINGS, weight="w", scheduler=client, **options)
            values = dict(zip(result.groups, result.groups.column(figure), strict=True))
            assert values == pytest.approx({k: expected(x) for k, x in slices(frame).items()})
            assert result.n == len(frame)


def test_refusals():
    frame = rows(size=200)
    with pytest.raises(fm.InputError, match="`slice` does not apply with `by`"):
        table.roc(frame, slice="region", by="age", **SCORE)
    with pytest.raises(fm.InputError, match="no column 'colour'"):
        table.roc(frame, slice="region,colour", **SCORE)
    with pytest.raises(fm.InputError, match="sliced differently"):
        table.roc(frame, slice="region", **SCORE) + table.roc(frame, slice="age", **SCORE)
    with pytest.raises(fm.InputError, match="Rename one column"):
        fm.roc(frame.y, frame.s, by={"slicing": frame.age, "value": frame.region})
