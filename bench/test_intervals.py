"""The bootstrap, calibration, and the intervals of many groups."""

import functools
import json

import numpy as np
import polars as pl
import pytest
from contest import US, command, contest
from inputs import labels, on_threads, probabilities
from sklearn import metrics
from test_rasters import pair

import fastmetrics as fm
from fastmetrics import table

# All 1,000 would take rapidstats minutes, so its goal is a tenth of the 50× that we mean.
TENTH = "rapidstats, only 100 replicates"
SORTED_ONCE = "scors on sorted scores, only 100 replicates"
ALONE = "ours, one score without clusters"


def bootstrap(name, theirs):
    @contest(f"1,000 replicates of `{name}`, 1M float32", {TENTH: 5, SORTED_ONCE: None}, rounds=2)
    def test(folder):
        data = probabilities(samples=1e6)
        wanted = fm.roc(*data).interval(name, method="bootstrap")

        def peer():
            rapidstats = pytest.importorskip("rapidstats")
            resampler = rapidstats.Bootstrap(100, sampling_method="poisson", seed=0)
            low, value, high = getattr(resampler, theirs)(*data)
            # Percentiles of 100 replicates are good to about a quarter of a standard error.
            np.testing.assert_allclose([low, high], wanted[2:], rtol=0, atol=wanted.se)
            return value

        def sorted_once():
            scors, order = pytest.importorskip("scors"), np.argsort(data[1])
            true, score = (column[order] for column in data)
            measure = functools.partial(
                getattr(scors, theirs), true, score, order=scors.Order.ASCENDING
            )

            def replicate(seed):
                draws = np.random.default_rng(seed).poisson(1, true.size).astype("f4")
                return measure(draws + 1e-20)  # a first weight of 0 gives scors's precision a NaN

            ends = np.quantile(on_threads(replicate, range(100)), [0.025, 0.975])
            np.testing.assert_allclose(ends, wanted[2:], rtol=0, atol=wanted.se)
            return measure()

        return {
            US: lambda: fm.roc(*data).interval(name, method="bootstrap").value,
            TENTH: peer,
            SORTED_ONCE: sorted_once,
        }

    return test


def beside_one(work, goal, name, interval):
    @contest(f"1,000 replicates of `{name}`, 1M float32, {work}", {ALONE: goal}, rounds=4)
    def test(folder):
        true, score = probabilities(samples=1e6)
        random = np.random.default_rng(1)
        keys = random.integers(true.size // 100, size=true.size)
        rival = score + random.random(true.size, np.float32) / 10

        def alone():
            fm.roc(true, score).interval(name, method="bootstrap")

        return {US: lambda: interval(true, score, rival, keys, name), ALONE: alone}

    return test


def clustered(true, score, rival, keys, name):
    return fm.roc(true, score, clusters=keys).interval(name)


def paired(true, score, rival, keys, name):
    return fm.compare(true, score, rival, name, method="bootstrap").difference


test_auc = bootstrap("auc", "roc_auc")
test_precision = bootstrap("average_precision", "average_precision")
test_clustered_auc = beside_one("in 10,000 clusters", 1 / 2, "auc", clustered)
test_clustered_precision = beside_one("in 10,000 clusters", 1 / 2, "average_precision", clustered)
test_paired_auc = beside_one("two scores paired", 1 / 3, "auc", paired)
test_paired_precision = beside_one("two scores paired", 1 / 3, "average_precision", paired)

SMALLER = "ours, of 100,000 samples"


@contest("1,000 replicates of `macro.iou`, 19 classes, 100 billion samples", {SMALLER: 1 / 1.5})
def test_matrix(folder):
    small = fm.confusion(*labels(19, samples=1e5))
    large = fm.Confusion.from_matrix(small.matrix * 10**6, rows="true")
    return {
        US: lambda: large.interval("macro.iou"),
        SMALLER: lambda: small.interval("macro.iou") and None,
    }


@contest("`--block 256` on the 20,480² pair, whole process", {"ours, without": 0.5}, 400, rounds=4)
def test_blocks(folder):
    files = pair(folder)

    def matrix(output):
        return json.loads(output)["matrix"]

    return {
        US: command("confusion", *files, "--block", 256, parse=matrix),
        "ours, without": command("confusion", *files, parse=matrix),
    }


@contest("`log_loss()` and `brier()` of 10M, `fm.roc` included", {"scikit-learn": 5}, rounds=5)
def test_losses(folder):
    data = probabilities(np.float64)

    def ours():
        roc = fm.roc(*data)
        return roc.log_loss(), roc.brier()

    return {
        US: ours,
        "scikit-learn": lambda: (metrics.log_loss(*data), metrics.brier_score_loss(*data)),
    }


PLAIN = "ours, without intervals"


def grouped_table(folder, rows, groups):
    true, score = probabilities(samples=rows)
    keys = np.random.default_rng(1).integers(true.size * groups // rows, size=true.size)
    columns = {"g": keys, "true": true, "score": score, "pred": (score > 0.5).astype(true.dtype)}
    pl.DataFrame(columns).write_parquet(path := folder / f"{groups}_groups.parquet")
    return path


def file_of_groups(job, side):
    work = f"`{job.__name__} --by g --groups g.parquet --intervals`, 1M rows in 20,000 groups"

    @contest(work, {PLAIN: 1 / 2}, rounds=5)
    def test(folder):
        path = grouped_table(folder, 1_000_000, 20_000)
        options = {"true": "true", side: side, "by": "g", "groups": folder / "g.parquet"}
        return {
            US: lambda: job(path, intervals=True, **options).n,
            PLAIN: lambda: job(path, **options).n,
        }

    return test


test_roc_groups = file_of_groups(table.roc, "score")
test_confusion_groups = file_of_groups(table.confusion, "pred")

ON_VALUE = "ours, with `each.auc`"


@contest("The rule `each.auc.low>=0`, 10M rows in 1M groups", {ON_VALUE: 1 / 2}, rounds=3)
def test_rule_on_each_low_end(folder):
    path = grouped_table(folder, 10_000_000, 1_000_000)
    options = {"true": "true", "score": "score", "by": "g"}
    return {
        US: lambda: table.roc(path, require="each.auc.low>=0", intervals=True, **options).n,
        ON_VALUE: lambda: table.roc(path, require="each.auc>=0", **options).n,
    }
