"""AUC from arrays, through the public API."""

import numpy as np
import polars as pl
import pytest
from contest import US, contest, size
from inputs import THREADS, labels, logits, on_threads, probabilities, sort
from sklearn.metrics import roc_auc_score

import fastmetrics as fm


def ours(true, scores, **options):
    return lambda: fm.roc(true, scores, **options).auc()


@contest("Yardstick: a sort on each core at once", {"the same, one after another": None}, rounds=15)
def test_cores(folder):
    """Not our code: shows what the second core is worth, which bounds our lead over np.sort."""
    parts = [logits(samples=2e6)[1]] * THREADS
    return {
        US: lambda: len(on_threads(np.sort, parts)),
        "the same, one after another": lambda: len([*map(np.sort, parts)]),
    }


def against_peers(dtype):
    goals = {"np.sort": 1.3, "scors": 10, "rapidstats": 10, "polars-ds": None, "scikit-learn": None}

    @contest(
        f"AUC, 10M {np.dtype(dtype)} probabilities",
        goals,
        12.5 * np.dtype(dtype).itemsize,
        rounds=5,
    )
    def test(folder):
        true, scores = probabilities(dtype)
        frame, need = pl.DataFrame({"y": true.astype(np.uint32), "s": scores}), pytest.importorskip
        return {
            US: ours(true, scores),
            "np.sort": sort(scores),
            "scors": lambda: need("scors").roc_auc(true, scores),
            "rapidstats": lambda: need("rapidstats").metrics.roc_auc(true, scores),
            "polars-ds": lambda: frame.select(need("polars_ds").query_roc_auc("y", "s")).item(),
            "scikit-learn": lambda: roc_auc_score(true, scores),
        }

    return test


def against_sort(work, make, *arguments, goal=1.3, rounds=9, **options):
    @contest(f"AUC, {work}", {"np.sort": goal}, rounds=rounds)
    def test(folder):
        true, scores = make(*arguments, **options)
        return {US: ours(true, scores), "np.sort": sort(scores)}

    return test


test_float32, test_float64 = against_peers(np.float32), against_peers(np.float64)
test_logits32 = against_sort("10M float32 logits", logits, np.float32)
test_logits64 = against_sort("10M float64 logits", logits, np.float64)
test_rare32 = against_sort(
    "10M float32, 0.3% positives", probabilities, np.float32, positives=0.003
)
test_rare64 = against_sort(
    "10M float64, 0.3% positives", probabilities, np.float64, positives=0.003
)
test_1m = against_sort("1M float32", probabilities, samples=1e6, goal=None)
test_500m = against_sort("500M float32", probabilities, samples=500e6, goal=None, rounds=2)


@contest("AUC, 10M uint8 scores", {"np.sort of float32": 5})
def test_bytes(folder):
    true, scores = probabilities()
    return {US: ours(true, (255 * scores).astype(np.uint8)), "np.sort of float32": sort(scores)}


@contest("Sketch, 10M float32 probabilities", {"np.sort": 4})
def test_sketch(folder):
    true, scores = probabilities()
    return {US: lambda: fm.roc_sketch(true, scores).auc(), "np.sort": sort(scores)}


def awkward(work, arrange):
    @contest(f"AUC, 10M float32, {work}", {"ours, on random scores": 0.5})
    def test(folder):
        true, scores = probabilities()

        def random():
            fm.roc(true, scores).auc()

        return {US: ours(true, arrange(scores).copy()), "ours, on random scores": random}

    return test


test_sorted = awkward("sorted", np.sort)
test_reversed = awkward("reversed", lambda scores: np.sort(scores)[::-1])
test_constant = awkward(
    "99% one value",
    lambda s: np.where(np.random.default_rng(1).random(s.size) < 0.01, s, np.float32(0.5)),
)


@contest("Weighted AUC, 10M", {"scikit-learn": 20}, rounds=5)
def test_weighted(folder):
    data = probabilities()
    weights = {"sample_weight": np.random.default_rng(1).random(data[0].size)}
    return {US: ours(*data, **weights), "scikit-learn": lambda: roc_auc_score(*data, **weights)}


ONE_AUC = "scikit-learn, one AUC"


def one_auc(true, scores):
    def call():
        roc_auc_score(true, scores)

    return call


@contest("A result for each of 10,000 groups in 10M, and its AUC", {ONE_AUC: 8}, rounds=4)
def test_groups(folder):
    data = probabilities()
    groups = np.random.default_rng(1).integers(data[0].size // 1000, size=data[0].size)
    return {
        US: lambda: [roc.auc() for roc in fm.roc_by(groups, *data).values()],
        ONE_AUC: one_auc(*data),
    }


@contest("Paired DeLong test, 10M", {ONE_AUC: 5}, rounds=4)
def test_paired(folder):
    true, scores = probabilities()
    other = scores + np.random.default_rng(1).random(scores.size, np.float32)
    return {US: lambda: fm.compare_auc(true, scores, other).z, ONE_AUC: one_auc(true, scores)}


@contest("One-against-rest AUC, 1M × 10", {"scikit-learn": 40})
def test_multiclass(folder):
    true, pred = labels(10, np.int64, 1e6)
    scores = (
        np.random.default_rng(1).random((size(1e6), 10), np.float32)
        + np.eye(10, dtype=np.float32)[pred]
    )
    scores /= scores.sum(1, keepdims=True)
    return {
        US: lambda: fm.multiclass_roc(true, scores).auc(),
        "scikit-learn": lambda: roc_auc_score(true, scores, multi_class="ovr"),
    }
