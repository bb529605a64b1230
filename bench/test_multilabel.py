"""Samples with several labels: a truth and a score in each cell of a wide matrix."""

import numpy as np
from contest import US, contest, size
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._threads import in_order, thread_count

LABELS, THRESHOLD = 1000, 1.5
READING, SORT = "only reading them", "np.sort along the columns"


def cells(rows, share=0.01):
    rng = np.random.default_rng(0)
    shape = size(rows * LABELS) // LABELS + 2, LABELS
    true, scores = np.empty(shape, bool), rng.standard_normal(shape, np.float32)
    for part in np.array_split(true, 16):
        part[:] = rng.random(part.shape, np.float32) < share
    true[0], true[1] = True, False  # scikit-learn has no mean unless each label has both
    scores += true
    return true, scores


def areas(rows, share=0.01):
    true, scores = cells(rows, share)

    def ours():
        result = fm.multilabel_roc(true, scores)
        return result.auc(), result.average_precision()

    def sort():
        np.sort(scores, axis=0)

    peers = metrics.roc_auc_score, metrics.average_precision_score
    return {US: ours, SORT: sort, "scikit-learn": lambda: [of(true, scores) for of in peers]}


def macro_f1(true, pred, threshold=None):
    threads = thread_count(None)

    def read():
        for array in true, pred:
            list(in_order(np.max, np.array_split(array.ravel().view(np.int32), threads), threads))

    def peer():
        flags = pred if threshold is None else pred >= threshold
        return metrics.f1_score(true, flags, average="macro")

    return {
        US: lambda: fm.multilabel_confusion(true, pred, threshold=threshold).f1(average="macro"),
        READING: read,
        "scikit-learn": peer,
    }


AREAS = "Mean AUC and average precision of 100,000 × 1,000 labels"


@contest(f"{AREAS}, 1% of them true", {"scikit-learn": 30, SORT: 1}, megabytes=500, rounds=3)
def test_areas(folder):
    return areas(1e5)


@contest(f"{AREAS}, 30% of them true", {SORT: 1}, megabytes=900, rounds=3)
def test_areas_of_common_labels(folder):
    return areas(1e5, 0.3)


@contest("The same of 1M × 1,000 labels, 1% true", {SORT: 1}, megabytes=5000, rounds=2)
def test_areas_at_ten_times_the_size(folder):
    return areas(1e6)


@contest("Macro F1 of 100,000 × 1,000 scores at a threshold", {READING: 1 / 3}, 80, rounds=5)
def test_f1_of_scores(folder):
    return macro_f1(*cells(1e5), THRESHOLD)


@contest("Macro F1 of 100,000 × 1,000 booleans", {READING: 1 / 3, "scikit-learn": None}, 80, 5)
def test_f1_of_predictions(folder):
    true, scores = cells(1e5)
    return macro_f1(true, scores >= THRESHOLD)


@contest("Macro F1 of 1M × 1,000 scores at a threshold", {READING: 1 / 3}, 700, rounds=3)
def test_f1_at_ten_times_the_size(folder):
    return macro_f1(*cells(1e6), THRESHOLD)
