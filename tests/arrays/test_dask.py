"""Dask gives the results of plain arrays, on local schedulers and on a cluster of processes."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import geo
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from samples import awkward, classified, everything, scored

import fastmetrics as fm
from fastmetrics._dask import shuffle
from fastmetrics._reductions import scratch
from fastmetrics.raster._bands import grid
from fastmetrics.table import _typed

pytestmark = pytest.mark.filterwarnings("ignore:DeLong's interval has no width")


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(shuffle, "LOCAL_ENTRIES", 0)
    monkeypatch.setattr(shuffle, "FAN_OUT", 3)
    # Closing a client twice, as one test does, would leave Dask set to use it.
    with dask.config.set(scheduler=None), Client(cluster) as connected:
        yield connected


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_arrays_in_any_chunking(scheduler, monkeypatch):
    monkeypatch.setattr(scratch, "DEFAULT_MEMORY", "3kB")
    true, pred = (side.reshape(20, 30) for side in classified(600))
    scores = scored(600)[1].reshape(20, 30)
    lazy_true, lazy_pred = da.from_array(true, (7, 11)), da.from_array(pred[None], (1, 20, 4))
    options = {"where": pred != 3, "ignore_true": [2, 3]}
    with dask.config.set(scheduler=scheduler):
        assert fm.confusion(lazy_true, lazy_pred, **options) == fm.confusion(true, pred, **options)
        assert fm.confusion_by(pred, xr.DataArray(lazy_true), pred) == fm.confusion_by(
            pred, true, pred
        )
        for function in fm.roc, fm.roc_sketch:
            assert function(lazy_true, da.from_array(scores, 9), **options) == function(
                true, scores, **options
            )
        masked = np.ma.masked_equal(true, 1)
        assert fm.confusion(da.from_array(masked, 8, asarray=False), lazy_pred) == fm.confusion(
            masked, pred
        )
        assert fm.confusion(lazy_true[lazy_true > 0], true[true > 0]).accuracy() == 1
        with pytest.raises(fm.InputError, match="shape"):
            fm.confusion(lazy_true, lazy_true.T)


@pytest.mark.slow
def test_series_in_any_partitioning():
    true, pred = classified(100)
    frame = pd.DataFrame(
        {"true": np.array([*"abc", None])[true], "pred": np.array([*"abcd"])[pred]}
    )
    expected = fm.confusion(frame.true, frame.pred, missing="skip")
    lazy = dd.from_pandas(frame, 4)
    for other in lazy.pred, dd.from_pandas(frame, 3).pred, frame.pred:
        assert fm.confusion(lazy.true, other, missing="skip") == expected
    ordered = lazy.pred.astype(pd.CategoricalDtype(list("dcbae"), ordered=True))
    assert fm.confusion(ordered, lazy.pred).labels == tuple("dcbae")


@pytest.mark.slow
@pytest.mark.parametrize("name", awkward(10))
def test_a_cluster_gives_identical_figures(name, client):
    positive, scores = awkward(3000)[name]
    chunks = ((1, 0, 999, *[250] * 8),)
    result = fm.roc(da.from_array(positive, chunks), da.from_array(scores, chunks))
    assert everything(result) == everything(fm.roc(positive, scores))


def test_the_workers_share_the_scores_and_the_client_has_none(client, tmp_path):
    positive, scores = scored(20_000)
    scores.sort()
    result = fm.roc(da.from_array(positive, 2000), scores, sample_weight=np.abs(scores))
    sizes = {}
    for block in result._sweep.run:
        sizes[block.data.holder.key] = sizes.get(block.data.holder.key, 0) + block.data.size
    assert max(sizes.values()) < 2300
    expected = fm.roc(positive, scores, sample_weight=np.abs(scores)).to_dict()["overall"]
    result.save(tmp_path / "r.npz")
    copies = (
        pickle.loads(pickle.dumps(result)),
        fm.load(tmp_path / "r.npz"),
        result + fm.roc([], []),
    )
    for same in result, *copies:
        assert same.to_dict()["overall"] == pytest.approx(expected, abs=1e-12)
    client.close()
    with pytest.raises(fm.InputError, match="no longer connected"):
        result.ks()
    assert copies[0].ks() == pytest.approx(expected["ks"])


def test_a_small_result_outlives_its_client(cluster):
    positive, scores = scored(500)
    with Client(cluster):
        result = fm.roc(da.from_array(positive, 100), scores)
    assert result == fm.roc(positive, scores)


def test_the_graph_does_not_grow_as_chunks_squared():
    def tasks(chunks):
        submitted = []
        shuffle._exchange(lambda *task: submitted.append(task), [None] * chunks, {}, 0, chunks)
        return len(submitted)

    assert tasks(256) < 6 * tasks(64)


@pytest.mark.slow
def test_the_commands_run_on_a_cluster(cluster, cli, monkeypatch):
    monkeypatch.setattr(shuffle, "LOCAL_ENTRIES", 0)
    monkeypatch.setattr(_typed, "ROWS_PER_SHARE", 300)
    monkeypatch.setattr(grid, "WINDOW", 64)
    (true, pred), (positive, scores) = classified(1600), scored(1600)
    frame = pd.DataFrame({"t": true, "p": pred, "y": positive, "s": scores})
    frame[:1000].to_parquet("a.parquet", row_group_size=150)
    frame[1000:].to_csv("b.csv")
    for name in "tps":
        geo.raster(f"{name}.tif", frame[name].to_numpy("f4").reshape(40, 40), blockysize=1)
    for command in [
        "confusion a.parquet b.csv --true t --pred p --by y",
        "confusion a.parquet --true y --score s --threshold 0.5",
        "roc a.parquet b.csv --true y --score s --by t --intervals --curve c.csv",
        "roc a.parquet --true y --score s --metric recall_at_fpr(0.1) --metric ndcg_at(300)",
        "confusion t.tif p.tif --zones t.tif",
        "roc t.tif s.tif --positive 1 --one-vs-rest --sketch",
    ]:
        assert cli.json(*command.split(), "--scheduler", cluster.scheduler_address) == cli.json(
            *command.split()
        )
    flags = "roc", "b.csv", "--true", "t", "--score", "s", "--scheduler", cluster.scheduler_address
    cli.refuses(*flags, saying="--positive")


@pytest.mark.slow
def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path):
    positive, scores = scored(8000)
    marker = tmp_path / "died"

    def fatal_once(block, block_id=None):
        if block_id == (5,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(scores, 1000).map_blocks(fatal_once, meta=scores[:0])
    result, expected = fm.roc(positive, lazy), fm.roc(positive, scores).to_dict()
    assert marker.exists()
    assert result.to_dict() == expected
    client.wait_for_workers(2)
    holder = client.who_has([result._sweep.run[0].data.holder])
    client.restart_workers(
        next(iter(holder.values()))
    )  # and again, now that it holds sorted scores
    assert result.to_dict() == expected


@pytest.mark.slow
@pytest.mark.parametrize("logits", [False, True])
def test_workers_read_calibration_and_limits_off_their_own_scores(client, logits):
    random = np.random.default_rng(0)
    positive, scores = random.random(500) < 0.4, random.random(500)
    lazy = fm.roc(da.from_array(positive, 250), scores, logits=logits)
    local = fm.roc(positive, scores, logits=logits)
    for name in "brier", "ece(15)", "log_loss", "recall_at_fpr(0.1)", "ndcg_at(20)":
        expected = local.interval(name, replicates=20)
        assert lazy.interval(name, replicates=20) == pytest.approx(expected)
    np.testing.assert_allclose(lazy.reliability(), local.reliability())
