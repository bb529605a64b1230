"""Figures at a limit, of one result, its groups and its replicates, against plain loops."""

import math
import tracemalloc
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._ordering.storage import MEMORY
from fastmetrics._results.intervals import replicates_of
from fastmetrics._results.metric import IntervalOptions
from fastmetrics._results.names import figure_of

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")

RATES = "0", "0.1", "0.3", "0.5", "0.7", "1"
AT_A_RATE = "recall_at_fpr", "recall_at_precision", "precision_at_recall", "fpr_at_recall"
AT_K = "precision_at", "recall_at", "ndcg_at"
LIMITS = [(name, rate) for name in AT_A_RATE for rate in RATES]
LIMITS += [(name, k) for name in AT_K for k in (1, 4, 500)]
NAMES = [f"{name}({limit})" for name, limit in LIMITS]
OTHERS = ["auc(max_fpr=0.3)", "captured(0.2)", "captured(1)"]


def at_a_rate(name, rate, y, score):
    """Try every threshold, in fractions."""
    p, n, limit = int(y.sum()), int((~y).sum()), Fraction(rate)
    if not p or (not n and "fpr" in name):
        return math.nan
    points = [(int(y[score >= t].sum()), int((~y)[score >= t].sum())) for t in np.unique(score)]
    if name == "recall_at_fpr":
        return max([0, *(tp / p for tp, fp in points if fp <= limit * n)])
    if name == "recall_at_precision":
        return max([0, *(tp / p for tp, fp in points if tp >= limit * (tp + fp))])
    if name == "precision_at_recall":
        return max(tp / (tp + fp) for tp, fp in points if tp >= limit * p)
    return min(fp / n for tp, fp in [(0, 0), *points] if tp >= limit * p)


def at_k(name, k, y, score):
    """Give each place the mean truth of its tie."""
    hits = sum(y[score == t].mean() for t in np.sort(score)[::-1][:k])
    if name == "precision_at":
        return hits / k if y.size else math.nan
    if not y.any():
        return math.nan
    if name == "recall_at":
        return hits / y.sum()
    return metrics.ndcg_score([y], [score], k=k) if y.size > 1 else 1


def expected(y, score):
    return [(at_k if name in AT_K else at_a_rate)(name, x, y, score) for name, x in LIMITS]


def tied(size, seed=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    y = random.random(size) < 0.4
    return y, (3 * random.normal(y)).round(seed % 2).astype(dtype), random.integers(0, 4, size)


@pytest.mark.slow
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_one_result_is_the_best_of_all_thresholds(seed, lower, small_chunks):
    y, score, counts = tied((1, 3, 20, 700)[seed // 2], seed)
    given = -score if lower else score
    roc = fm.roc(y, given, lower_is_positive=lower)
    np.testing.assert_allclose(list(roc.figures(*NAMES).values()), expected(y, score), 1e-12)
    repeated = expected(y.repeat(counts), score.repeat(counts))
    weighted = fm.roc(y, given, sample_weight=counts, lower_is_positive=lower)
    np.testing.assert_allclose(list(weighted.figures(*NAMES).values()), repeated, 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, 0.1, 1 / 3, 1e-30])
@pytest.mark.parametrize("size", [10, 100])
def test_a_limit_that_is_met_exactly_is_met(size, weight):
    y, score = np.arange(2 * size) % 2, -np.arange(2.0 * size)  # a negative, and then a positive
    weights = weight and np.full(y.size, weight)
    roc = fm.roc(y, score, sample_weight=weights, by=np.zeros(y.size, int))
    for count in range(1, size + 1):
        for name in f"recall_at_fpr({count / size})", f"fpr_at_recall({count / size})":
            values = list(roc.figures(name, f"mean.{name}").values())
            assert values == pytest.approx([count / size] * 2)
    assert roc.recall_at_precision(0.5) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "weighted", "lower"),
    [
        (np.float32, False, False),
        (np.int64, False, True),
        (float, True, False),
        (float, True, True),
    ],
)
def test_groups_are_their_own_results(dtype, weighted, lower):
    sizes = [1, 1, 2, 3, 5, 31, 32, 33, 64, 200, 5000]
    y, score, counts = tied(sum(sizes), 1, dtype)
    groups = np.random.default_rng(0).permutation(np.arange(len(sizes)).repeat(sizes))
    weights = counts / 3 if weighted else None
    roc = fm.roc(y, score, by=groups, sample_weight=weights, lower_is_positive=lower)
    for name in NAMES + OTHERS:
        alone = [group.figures(name)[name] for group in roc.groups.values()]
        np.testing.assert_allclose(roc.groups.column(name), alone, 1e-12, 1e-14, err_msg=name)


def test_groups_with_many_positives_are_sorted_instead():
    y, score, _ = tied(3000, 1)
    groups = np.arange(3000) % 3
    roc = fm.roc(y, score, by=groups)
    columns = [roc.groups.column(name) for name in NAMES]
    each = [expected(y[groups == key], score[groups == key]) for key in range(3)]
    np.testing.assert_allclose(np.transpose(columns), each, 1e-12)


@pytest.mark.parametrize("bins", [1, 10, 1000])
def test_the_calibration_error_of_groups(bins):
    random = np.random.default_rng(0)
    y, score, groups = random.random(300) < 0.5, random.random(300).round(2), random.poisson(3, 300)
    roc = fm.roc(y, score, by=groups, sample_weight=random.integers(1, 4, 300))
    alone = [group.ece(bins) for group in roc.groups.values()]
    np.testing.assert_allclose(roc.groups.column(f"ece({bins})"), alone, 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("clustered", [False, True])
def test_each_replicate_chooses_its_own_threshold(clustered, small_chunks):
    y, score, counts = tied(600, 1)
    options = {"clusters": np.arange(600) // 3, "sample_weight": counts / 3} if clustered else {}
    roc = fm.roc(y, score, lower_is_positive=clustered, **options)
    replicates = replicates_of(roc, IntervalOptions(replicates=6))
    columns = replicates.columns([figure_of(roc, name) for name in NAMES + OTHERS], np.arange(6))
    alone = [list(replicates[i].figures(*NAMES, *OTHERS).values()) for i in range(6)]
    np.testing.assert_allclose(np.transpose(columns), alone, 1e-11, 1e-13)


@pytest.mark.parametrize("clusters", [None, np.arange(600) // 3])
def test_the_calibration_error_of_replicates(clusters, small_chunks):
    y, score, _ = tied(600, 1)
    roc, names = fm.roc(y, score, logits=True, clusters=clusters), ["ece(1)", "ece", "ece(300)"]
    replicates = replicates_of(roc, IntervalOptions(replicates=4))
    columns = replicates.columns([figure_of(roc, name) for name in names], np.arange(4))
    alone = [list(replicates[i].figures(*names).values()) for i in range(4)]
    np.testing.assert_allclose(np.transpose(columns), alone, 1e-10)


def test_replicates_keep_no_sum_for_each_bin():
    random = np.random.default_rng(0)
    roc = fm.roc(random.random(10_000) < 0.5, random.random(10_000))
    roc.interval("ece", replicates=20)  # loads the kernels
    tracemalloc.start()
    try:
        roc.interval("ece(100000)")
        assert tracemalloc.get_traced_memory()[1] < 64e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_perfect_ranking_is_perfect_whatever_its_weights(decimals, lower):
    random = np.random.default_rng(0)
    y, weights = random.random(4000) < 0.3, random.random(4000)
    score = (y + 0.9 * random.random(4000)).round(decimals) * (-1 if lower else 1)
    roc = fm.roc(y, score, by=np.arange(4000) % 10, sample_weight=weights, lower_is_positive=lower)
    names = [f"{name}(0.9)" for name in (*AT_A_RATE, "captured")]
    names += ["average_precision", "ks", "auc(max_fpr=0.1)", "precision_at(1)", "recall_at(500)"]
    for name in *names, "ndcg_at(500)":
        alone = [group.figures(name)[name] for group in roc.groups.values()]
        assert {*roc.groups.column(name), *alone} == {0 if name.startswith("fpr") else 1}


def test_spilled_and_dask_results_give_the_same(tmp_path):
    y, score, _ = tied(400_000, 1)
    score += np.random.default_rng(0).random(y.size, np.float32).round(2) * (score > 0)
    names = [*NAMES, *OTHERS, "ndcg_at(100000)", "precision_at(250000)"]
    in_memory = fm.roc(y, score).figures(*names)
    frame = pd.DataFrame({"y": y, "s": score.astype(np.float32)})
    spilled = table.roc(frame, true="y", score="s", memory="1MB", spill_dir=tmp_path)
    assert spilled._pile.storage is not MEMORY
    assert spilled.figures(*names) == in_memory
    lazy = fm.roc(*(da.from_array(column, 100_000) for column in (y, score)))
    assert lazy.figures(*names) == in_memory


def test_each_class_and_the_averages():
    random = np.random.default_rng(0)
    true, scores = random.integers(0, 3, 90), random.dirichlet(np.ones(3), 90).round(1)
    result = fm.multiclass_roc(true, scores)
    each = [at_a_rate("recall_at_fpr", "0.3", true == i, scores[:, i]) for i in range(3)]
    wanted = {
        "recall_at_fpr(0.3)[1]": each[1],
        "macro.recall_at_fpr(0.3)": np.mean(each),
        "weighted.recall_at_fpr(0.3)": np.average(each, weights=np.bincount(true)),
        "ndcg_at(5)[2]": at_k("ndcg_at", 5, true == 2, scores[:, 2]),
        "auc(max_fpr=0.3)[0]": metrics.roc_auc_score(true == 0, scores[:, 0], max_fpr=0.3),
    }
    assert result.figures(*wanted) == pytest.approx(wanted)
    for name, value in wanted.items():
        _, _, low, high = result.interval(name, replicates=30)
        assert low < value < high


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        ("recall_at_fpr", 5, "`fpr` is 5"),
        ("precision_at_recall", math.nan, "`recall` is nan"),
        ("precision_at", 0.1, "`k` is 0.1"),
        ("ndcg_at", 10**7, "`k` is past 1,000,000"),
    ],
)
def test_a_bad_limit_is_named(name, limit, message):
    with pytest.raises(fm.InputError, match=message):
        getattr(fm.roc([0, 1], [0.2, 0.7]), name)(limit)
