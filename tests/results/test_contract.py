"""Every kind of result from every source gives one answer, however the work is split.

A new kind or source joins by a line in KINDS or SOURCES.
"""

import functools
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import dask.array as da
import dask.dataframe as dd
import duckdb
import geo
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import s3
from deltalake import write_deltalake
from distributed import Client
from samples import classified

import fastmetrics as fm
from fastmetrics import raster, table
from fastmetrics._catalog import KINDS as DECLARED
from fastmetrics._dask import shuffle
from fastmetrics._results.metric import Scope
from fastmetrics.raster._bands import grid
from fastmetrics.table import _lines, _typed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WIDTH, SIZE, VOID = 16, 320, 9
SIZES = {0: 500, 1: 300, 2: 200}


def samples():
    true, pred = (side.astype("u1") for side in classified(SIZE, 3))
    scores = np.eye(3)[pred] + np.random.default_rng(1).integers(40, size=(SIZE, 3)) / 16
    true[::17] = VOID
    frame = pd.DataFrame({"t": true, "p": pred, "g": np.uint8(np.arange(SIZE) % 3 + 1)})
    for label in range(3):  # a row has one label or two, and lacks some cells or all
        frame[f"t{label}"] = np.where(true == VOID, VOID, (true == label) | (frame.g == label))
        frame.loc[label::7, f"t{label}"] = VOID
        frame[f"p{label}"] = np.uint8(scores[:, label] > 1.5)
        frame[f"l{label}"] = scores[:, label]  # as text is read: a loss has its logits' precision
    return frame.join(pd.DataFrame(scores, columns=["s0", "s1", "s2"], dtype="f4"))


class Kind(NamedTuple):
    function: Callable
    """On arrays: takes the truth, then the columns."""
    command: str
    columns: dict
    """The option that names columns, and their names."""
    options: dict = {}  # noqa: RUF012
    adds: bool = True


def stratified(true, pred, ignore_true, threads):
    return fm.stratified(np.ma.masked_equal(true, ignore_true), np.asarray(pred), SIZES)


def of_class_1(function):
    return lambda *data, **options: function(*data, pos_label=1, one_vs_rest=True, **options)


def of_each_class(true, *scores, **options):
    return fm.multiclass_roc(true, dict(enumerate(scores)), **options)


def of_logits(true, *scores, **options):
    return fm.logits(true, dict(enumerate(scores)), class_axis=1, **options)


def of_each_label(function):
    def evaluate(*columns, **options):
        return function(dict(enumerate(columns[:3])), dict(enumerate(columns[3:])), **options)

    return evaluate


LABELS = {"multilabel": True, "true": "t0,t1,t2", "labels": "0,1,2"}
ONE = {"positive": 1, "one_vs_rest": True}
KINDS = {
    "confusion": Kind(fm.confusion, "confusion", {"pred": "p"}),
    "logits": Kind(of_logits, "confusion", {"class_scores": "l0,l1,l2"}, {"logits": True}),
    "roc": Kind(of_class_1(fm.roc), "roc", {"score": "s1"}, ONE),
    "roc_sketch": Kind(of_class_1(fm.roc_sketch), "roc", {"score": "s1"}, ONE | {"sketch": True}),
    "multiclass_roc": Kind(of_each_class, "roc", {"class_scores": "s0,s1,s2"}),
    "multilabel_confusion": Kind(
        of_each_label(fm.multilabel_confusion), "confusion", {"pred": "p0,p1,p2"}, LABELS
    ),
    "multilabel_roc": Kind(of_each_label(fm.multilabel_roc), "roc", {"score": "s0,s1,s2"}, LABELS),
    "area": Kind(stratified, "area", {"pred": "p"}, {"sizes": SIZES}, adds=False),
}


def names(kind):
    return ",".join([kind.options.get("true", "t"), *kind.columns.values()]).split(",")


def in_memory(convert):
    def evaluate(kind, frame, name, threads=None, scheduler=None):
        columns = [convert(frame[column]) for column in names(kind)]
        return kind.function(*columns, ignore_true=VOID, threads=threads)

    return evaluate


def made_into(make):
    def evaluate(kind, frame, name, **options):
        options |= {"true": "t", "ignore_true": VOID} | kind.columns | kind.options
        return getattr(table, kind.command)(make(frame, name), **options)

    return evaluate


def in_a_table(suffix, write):
    def make(frame, name):
        write(frame, path := f"{name}.{suffix}")
        return path

    return made_into(make)


def as_delta(frame, path):
    write_deltalake(path, frame.reset_index(drop=True), partition_by="g", mode="overwrite")


def on_s3(frame, name):
    frame.to_parquet(path := f"{name}.parquet", row_group_size=50)
    return s3.uploaded(path)


def in_nested_columns(kind, frame, name, **options):
    scores = kind.columns.get("class_scores", "s0,s1,s2").split(",")
    nested = frame.assign(s=list(frame[scores].to_numpy()), p=[{"id": p} for p in frame.p.tolist()])
    columns = {"pred": "p.id", "score": "s[1]", "class_scores": "s"}
    kind = kind._replace(columns={option: columns[option] for option in kind.columns})
    return SOURCES["parquet"].evaluate(kind, nested, name, **options)


def in_maps(write, write_truth=None, **own):
    def evaluate(kind, frame, name, by=None, **options):
        true, pred, zones = (
            writer(f"{name}-{column}", frame[column].to_numpy().reshape(-1, WIDTH))
            for writer, column in zip(
                (write_truth or write, write, write), [*names(kind), "g"], strict=True
            )
        )
        options |= own | kind.options | {"ignore_true": VOID} | ({"zones": zones} if by else {})
        return getattr(raster, kind.command)(true, pred, **options)

    return evaluate


def geotiff(name, pixels):
    return geo.raster(f"{name}.tif", pixels, blockysize=1)


def npy(name, pixels):
    np.save(name, pixels)
    return f"{name}.npy"


def tiles(name, pixels):
    Path(name).mkdir(exist_ok=True)
    for number, tile in enumerate(np.array_split(pixels, 3)):
        geotiff(f"{name}/{number}", tile)
    return name


def points(name, pixels):
    places = geo.centres(*divmod(np.arange(pixels.size), WIDTH))
    return geo.vector(f"{name}.gpkg", places, code=pixels.ravel())


def polygons(name, pixels):
    boxes = [geo.box((r, r + 1), (c, c + 1)) for r, c in np.ndindex(pixels.shape)]
    return geo.vector(f"{name}.gpkg", boxes, code=pixels.ravel())


def one_hot(frame, axis):
    """Scores whose largest is the predicted class."""
    return np.moveaxis(np.eye(3, dtype="f4")[frame.p], 1, axis)


def in_logits(convert):
    def evaluate(kind, frame, name, threads=None, scheduler=None):
        data = frame.t.to_numpy(), convert(one_hot(frame, 0))
        return fm.confusion(*data, class_axis=0, ignore_true=VOID, threads=threads)

    return evaluate


def in_class_columns(kind, frame, name, **options):
    frame = frame.assign(**dict(zip(["s0", "s1", "s2"], one_hot(frame, 0), strict=True)))
    kind = kind._replace(columns={"class_scores": "s0,s1,s2"})
    return SOURCES["csv"].evaluate(kind, frame, name, **options)


def in_class_bands(kind, frame, name, **options):
    def write(name, pixels):
        bands = one_hot(frame, 0).reshape(3, -1, WIDTH)
        return geotiff(name, bands if name.endswith("-p") else pixels)

    return in_maps(write, argmax=True, labels="0,1,2")(kind, frame, name, **options)


class Source(NamedTuple):
    evaluate: Callable
    lacks: str = ""
    """The kinds that it cannot give, and "groups" or "cluster" if it has none."""


MULTILABEL = "multilabel_confusion multilabel_roc"
OF_MAPS = f"logits multiclass_roc area {MULTILABEL}"
OF_CLASS_SCORES = f"{OF_MAPS} roc roc_sketch"
SOURCES = {
    "numpy": Source(in_memory(np.asarray), "groups cluster"),
    "dask arrays": Source(in_memory(lambda c: da.from_array(c.to_numpy(), 90)), "groups"),
    "dask series": Source(in_memory(lambda c: dd.from_pandas(c, 3)), "groups"),
    "csv": Source(in_a_table("csv", pd.DataFrame.to_csv)),
    "parquet": Source(in_a_table("parquet", lambda f, p: f.to_parquet(p, row_group_size=50))),
    "arrow": Source(in_a_table("arrow", lambda f, p: f.to_feather(p, chunksize=50))),
    "jsonl": Source(in_a_table("jsonl", lambda f, p: f.to_json(p, orient="records", lines=True))),
    "workbook": Source(in_a_table("xlsx", pd.DataFrame.to_excel)),
    "delta": Source(in_a_table("delta", as_delta)),
    "s3": Source(made_into(on_s3)),
    "nested columns": Source(in_nested_columns, MULTILABEL),
    "pandas": Source(made_into(lambda frame, _: frame), "cluster"),
    "polars": Source(made_into(lambda frame, _: pl.from_pandas(frame)), "cluster"),
    "duckdb": Source(made_into(lambda frame, _: duckdb.from_df(frame)), "cluster"),
    "stream": Source(made_into(lambda frame, _: pa.table(frame).to_reader(50)), "cluster"),
    "geotiff": Source(in_maps(geotiff), OF_MAPS),
    "npy": Source(in_maps(npy), f"{OF_MAPS} cluster"),
    "tiles": Source(in_maps(tiles), OF_MAPS),
    "points": Source(
        in_maps(geotiff, points, true="code"), f"logits multiclass_roc {MULTILABEL} cluster"
    ),
    "polygons": Source(in_maps(geotiff, polygons, true="code"), OF_MAPS),
    "logits": Source(in_logits(np.asarray), f"{OF_CLASS_SCORES} groups cluster"),
    "dask logits": Source(in_logits(lambda s: da.from_array(s, 90)), f"{OF_CLASS_SCORES} groups"),
    "class columns": Source(in_class_columns, OF_CLASS_SCORES),
    "class bands": Source(in_class_bands, OF_CLASS_SCORES),
}


def crossed(needs=None, but=()):
    pairs = [
        pytest.param(KINDS[kind], source.evaluate, id=f"{kind}-{name}")
        for kind in KINDS.keys() - set(but)
        for name, source in SOURCES.items()
        if not {kind, needs} & set(source.lacks.split())
    ]
    return pytest.mark.parametrize(("kind", "evaluate"), sorted(pairs, key=lambda pair: pair.id))


def expected(kind, frame):
    return SOURCES["numpy"].evaluate(kind, frame, "", threads=1)


def assert_same(result, wanted):
    assert result == wanted
    own, data = wanted.to_dict(), result.to_dict()
    assert json.dumps({key: data[key] for key in own}) == json.dumps(own)


@pytest.fixture
def frame(cli):
    return samples()


@pytest.fixture
def split_finely(request, monkeypatch):
    def split():
        request.getfixturevalue("small_chunks")
        monkeypatch.setattr(grid, "WINDOW", 2 * WIDTH)
        monkeypatch.setattr(_lines, "BLOCK_BYTES", 1500)
        monkeypatch.setattr(_typed, "ROWS_PER_SHARE", 100)
        monkeypatch.setattr(shuffle, "LOCAL_ENTRIES", 0)

    return split


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster, set_as_default=False) as connected:
        yield connected


def test_every_kind_is_crossed():
    assert {kind.name for kind in DECLARED if kind.metrics} == KINDS.keys()


@pytest.mark.slow
@crossed()
def test_any_chunks_and_threads_and_a_pickle(kind, evaluate, frame, split_finely):
    wanted = expected(kind, frame)
    assert wanted.n + wanted.skipped.total == SIZE
    assert_same(evaluate(kind, frame, "whole", threads=1), wanted)
    split_finely()
    assert_same(result := evaluate(kind, frame, "split", threads=3), wanted)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.slow
@crossed(but=[name for name, kind in KINDS.items() if not kind.adds])
def test_parts_add_and_are_saved(kind, evaluate, frame):
    first, second = evaluate(kind, frame[:96], "first"), evaluate(kind, frame[96:], "second")
    assert_same(first + second, expected(kind, frame))
    first.save("first.npz")
    assert_same(second + fm.load("first.npz"), expected(kind, frame))


@pytest.mark.slow
@crossed("groups", but=["area"])
def test_a_group_is_its_own_samples(kind, evaluate, frame, split_finely):
    split_finely()
    halves = [evaluate(kind, frame[i : i + 160], f"from{i}", by="g") for i in (0, 160)]
    halves[0].save("half.npz")
    total = fm.load("half.npz") + pickle.loads(pickle.dumps(halves[1]))
    for result in evaluate(kind, frame, "whole", by="g"), total:
        assert list(map(int, result.groups)) == [1, 2, 3]
        for key, part in result.groups.items():
            assert_same(part, expected(kind, frame[frame.g == int(key)]))


@pytest.mark.slow
@crossed("cluster", but=["area", "multiclass_roc"])
def test_a_cluster(kind, evaluate, frame, split_finely, client):
    wanted = expected(kind, frame)
    split_finely()
    with client.as_current():
        assert_same(evaluate(kind, frame, "shared", scheduler=client), wanted)


@pytest.mark.parametrize("name", MULTILABEL.split())
def test_rows_that_are_kept_have_a_budget_on_a_cluster(name, frame, split_finely, client):
    split_finely()
    with pytest.raises(fm.InputError, match="Raise `memory`"):
        SOURCES["parquet"].evaluate(KINDS[name], frame, "t", scheduler=client, memory="2kB")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["confusion", "logits", "roc"])
def test_the_bootstrap_on_a_cluster(name, frame, split_finely, client):
    evaluate = functools.partial(SOURCES["parquet"].evaluate, KINDS[name], frame, "t", bootstrap=30)
    wanted = evaluate().to_dict()["intervals"]
    split_finely()
    assert evaluate(scheduler=client).to_dict()["intervals"] == wanted


@pytest.mark.slow
@crossed("groups", but=["area", "roc_sketch"])
def test_clusters_reach_the_intervals(kind, evaluate, frame, split_finely, client, request):
    name = request.node.callspec.id.partition("-")[2]
    is_map = evaluate.__qualname__.startswith(("in_maps", "in_class_bands"))
    option = {"block": 4} if is_map else {"cluster": "g"}
    whole = evaluate(kind, frame, "whole", threads=1, bootstrap=30, **option).to_dict()["intervals"]
    assert whole["clusters"] == (3 if "cluster" in option else 24 if name == "tiles" else 20)
    split_finely()
    shared = "cluster" not in SOURCES[name].lacks and kind is not KINDS["multiclass_roc"]
    with client.as_current():
        option |= {"scheduler": client} if shared else {"threads": 3}
        assert (
            evaluate(kind, frame, "whole", bootstrap=30, **option).to_dict()["intervals"] == whole
        )


@pytest.mark.slow
@pytest.mark.parametrize("declared", [k for k in DECLARED if k.metrics], ids=lambda kind: kind.name)
def test_a_gate_reads_every_metric(declared, frame):
    kind = KINDS[declared.name]
    data, figures = expected(kind, frame).to_dict(), {}
    for metric in declared.metrics:
        if metric.scope is Scope.CLASS:
            figures[f"{metric.name}[1]"] = data["classes"][1][metric.name]
        else:
            flat = pd.json_normalize(data.get(metric.scope.value, data)).iloc[0]
            figures[metric.name] = flat.get(metric.name, flat.get(f"{metric.name}.value"))
    result = SOURCES["csv"].evaluate(kind, frame, "all", require=[f"{n}>-9" for n in figures])
    for rule, figure in zip(result.to_dict()["requirements"], figures.values(), strict=True):
        assert rule["value"] == (figure["value"] if isinstance(figure, dict) else figure)
