"""Small calls, and loops that add them up: where set-up is most of the time."""

import functools

import numpy as np
import pandas as pd
import pytest
from contest import SCALE, US, contest
from inputs import labels, probabilities
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from fastmetrics import table

TORCH, UNCHECKED = "torchmetrics", "torchmetrics without its checks"


def in_turn(function, inputs):
    """A call on each input. On only one, the processor would learn the branches of a sort."""
    return lambda: [function(*arguments) for arguments in inputs]


@contest("One AUC of 1,000 samples", {"scikit-learn": 20, "scors": 1}, rounds=3000)
def test_auc(folder):
    data = probabilities(np.float64, 1000)
    scors = functools.cache(lambda: pytest.importorskip("scors").roc_auc)  # looked up only once
    return {
        US: lambda: fm.roc(*data).auc(),
        "scikit-learn": lambda: roc_auc_score(*data),
        "scors": lambda: scors()(*data),
    }


@contest("20 AUCs, each of 1,000 other samples", {"scors": 1.4}, rounds=1000)
def test_aucs(folder):
    inputs = [probabilities(np.float64, 1000, seed=seed) for seed in range(20)]
    scors = functools.cache(lambda: in_turn(pytest.importorskip("scors").roc_auc, inputs))
    return {US: in_turn(lambda *data: fm.roc(*data).auc(), inputs), "scors": lambda: scors()()}


def one_accuracy(samples, goal):
    peer = "np.bincount and a trace"

    @contest(f"One accuracy of {samples:,} int64 pairs", {peer: goal}, rounds=3000)
    def test(folder):
        true, pred = labels(10, np.int64, samples)

        def idiom():
            return np.bincount(true * 10 + pred, minlength=100).reshape(10, 10).trace() / true.size

        return {US: lambda: fm.confusion(true, pred).accuracy(), peer: idiom}

    return test


test_accuracy = one_accuracy(1000, 1 / 2.5)
test_longer_accuracy = one_accuracy(100_000, 1.4)


def loop_of_tensors(make_batch, classes, **options):
    """A validation loop, with a running total and with torchmetrics, as each is by default."""
    torch = pytest.importorskip("torch")
    metrics = pytest.importorskip("torchmetrics.classification")
    steps = range(max(int(100 * SCALE), 3))
    batches = [tuple(map(torch.from_numpy, make_batch(step))) for step in steps]

    def ours():
        total = 0
        for target, output in batches:
            total += fm.confusion(target, output, **options)
        return total.matrix

    def theirs(**checks):
        metric = metrics.MulticlassConfusionMatrix(classes, **checks)
        for target, output in batches:
            metric.update(output, target)
        return metric.compute().numpy()

    return {US: ours, TORCH: theirs, UNCHECKED: functools.partial(theirs, validate_args=False)}


@contest("`+=` of 100 tensors of 256 labels, 10 classes", {TORCH: 2.5, UNCHECKED: None}, rounds=50)
def test_tensors(folder):
    return loop_of_tensors(lambda step: labels(10, np.int64, 256, seed=step), 10, labels=range(10))


@contest("`+=` of 100 tensors of 256 × 1,000 logits", {TORCH: 4, UNCHECKED: None})
def test_logits(folder):
    def batch(step):
        random = np.random.default_rng(step)
        return random.integers(1000, size=256), random.standard_normal((256, 1000), np.float32)

    return loop_of_tensors(batch, 1000, class_axis=1)


@contest("`+=` of 1,000 batches of 256, 50,257 classes", {"ours, 1,000 classes": 0.5})
def test_vocabulary(folder):
    def loop(classes):
        pair = labels(classes, np.int64, 1000 * 256)
        batches = [[side[i : i + 256] for side in pair] for i in range(0, pair[0].size, 256)]

        def call():
            sum(fm.confusion(*batch, labels=range(classes)) for batch in batches).accuracy()

        return call

    return {US: loop(50_257), "ours, 1,000 classes": loop(1000)}


@contest("`+=` of 200 batches of 256, 1,000 classes", {"a np.bincount loop": 3}, rounds=5)
def test_loop(folder):
    pair = labels(1000, np.int64, 200 * 256)
    batches = [[side[i : i + 256] for side in pair] for i in range(0, pair[0].size, 256)]

    def ours():
        total = 0
        for true, pred in batches:
            total += fm.confusion(true, pred, labels=range(1000))
        return total.matrix

    def idiom():
        total = np.zeros(1000**2, np.int64)
        for true, pred in batches:
            total += np.bincount(true * 1000 + pred, minlength=1000**2)
        return total.reshape(1000, 1000)

    return {US: ours, "a np.bincount loop": idiom}


def growth(kind, make, read):
    """A lead of 0.1 is in proportion. A merge of sorted runs adds a logarithm to that."""
    tenth = "ours, a tenth of the steps"

    @contest(f"`+=` of 5,000 {kind} of 256 samples", {tenth: 0.07}, rounds=3)
    def test(folder):
        parts = [make(folder, seed) for seed in range(50)]

        def loop(steps):
            return read(sum(parts * max(int(steps * SCALE) // len(parts), 1)))

        def yardstick():
            loop(500)

        return {US: lambda: loop(5000), tenth: yardstick}

    return test


def matrix(folder, seed):
    return fm.confusion(*labels(1000, np.int64, 256, seed=seed))


def class_scores(folder, seed):
    scores = np.random.default_rng(seed).random((256, 10), np.float32)
    return fm.multiclass_roc(labels(10, np.int64, 256, seed=seed)[0], scores)


def by_group(folder, seed):
    true, pred = labels(10, np.int64, 256, seed=seed)
    pd.DataFrame({"t": true, "p": pred, "g": seed * 4 + true % 4}).to_parquet(folder / "part.pq")
    return table.confusion(folder / "part.pq", true="t", pred="p", by="g")


def ranked(function):
    return lambda folder, seed: function(*probabilities(np.float32, 256, seed=seed))


test_matrices = growth("matrices", matrix, fm.Confusion.accuracy)
test_rocs = growth("ROCs", ranked(fm.roc), fm.Roc.auc)
test_sketches = growth("sketches", ranked(fm.roc_sketch), fm.RocSketch.auc)
test_multiclass = growth("multiclass ROCs", class_scores, fm.MulticlassRoc.auc)
test_groups = pytest.mark.filterwarnings("ignore::UserWarning")(
    growth("grouped matrices", by_group, lambda total: total.groups[0].accuracy())
)
