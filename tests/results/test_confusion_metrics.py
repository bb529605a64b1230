"""The formulas, against scikit-learn, statsmodels, published tables and faults of other tools."""

import json
import math
import pickle

import numpy as np
import pytest
from samples import classified
from sklearn import metrics
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

import fastmetrics as fm

# Congalton and Green (1999), analyst 1. The rows are the map.
CONGALTON = [[65, 4, 22, 24], [6, 81, 5, 8], [0, 11, 85, 19], [4, 7, 3, 90]]


def of(rows, labels=None):
    return fm.Confusion.from_matrix(rows, labels, rows="true")


@pytest.mark.parametrize("seed", range(12))
def test_against_scikit_learn(seed):
    pair = classified(300, 2 + seed % 5, seed)
    weighted = {"sample_weight": np.random.default_rng(seed).random(300) if seed % 2 else None}
    cm = fm.confusion(*pair, **weighted)
    close = pytest.approx
    assert cm.accuracy() == close(metrics.accuracy_score(*pair, **weighted))
    assert cm.error_rate() == close(metrics.zero_one_loss(*pair, **weighted))
    assert cm.mcc() == close(metrics.matthews_corrcoef(*pair, **weighted))
    assert cm.balanced_accuracy() == close(metrics.balanced_accuracy_score(*pair, **weighted))
    for weights in None, "linear", "quadratic":
        assert cm.kappa(weights) == close(
            metrics.cohen_kappa_score(*pair, weights=weights, **weighted)
        )
    pe = cm.expected_accuracy()
    assert cm.kappa() == close((cm.accuracy() - pe) / (1 - pe))
    for average in None, "macro", "micro", "weighted":
        options = weighted | {"average": average}
        assert cm.precision(average=average) == close(metrics.precision_score(*pair, **options))
        assert cm.recall(average=average) == close(metrics.recall_score(*pair, **options))
        assert cm.f1(average=average) == close(metrics.f1_score(*pair, **options))
        assert cm.iou(average=average) == close(metrics.jaccard_score(*pair, **options))
        assert cm.fbeta(beta=0.5, average=average) == close(
            metrics.fbeta_score(*pair, beta=0.5, **options)
        )
    squares = metrics.multilabel_confusion_matrix(*pair, **weighted)
    for label, ((tn, fp), (fn, tp)) in enumerate(squares):
        assert cm.counts(label) == close((tp, fp, fn, tn))
        assert cm.specificity(label) == close(tn / (tn + fp))
        assert cm.false_positive_rate(label) == close(fp / (tn + fp))
        assert cm.npv(label) == close(tn / (tn + fn))
        assert cm.prevalence(label) == close((tp + fn) / (tp + fp + fn + tn))


def test_congalton_and_green():
    cm = fm.Confusion.from_matrix(CONGALTON, ["D", "C", "BA", "SB"], rows="pred")
    assert (round(cm.accuracy(), 2), round(cm.kappa(), 2), cm.n) == (0.74, 0.65, 434)
    assert cm.users_accuracy().round(2).tolist() == [0.57, 0.81, 0.74, 0.87]
    assert cm.producers_accuracy().round(2).tolist() == [0.87, 0.79, 0.74, 0.64]
    assert cm.sensitivity("SB") == 90 / 141


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappas_interval_against_statsmodels(weights):
    theirs = cohens_kappa(np.array(CONGALTON), wt=weights)
    expected = theirs.kappa, theirs.std_kappa, theirs.kappa_low, theirs.kappa_upp
    assert of(CONGALTON).interval("kappa", weights=weights, method="wald") == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("hits", "misses"), [(0, 9), (9, 0), (30, 11)])
def test_wilsons_interval_against_statsmodels(hits, misses):
    cm, n = of([[hits, misses], [0, 0]]), hits + misses
    expected = proportion_confint(hits, n, alpha=0.1, method="wilson")
    assert cm.interval("accuracy", level=0.9)[2:] == pytest.approx(expected, abs=1e-15)
    assert cm.interval("producers_accuracy", 0, level=0.9)[2:] == pytest.approx(expected, abs=1e-15)
    assert cm.interval("error_rate")[:2] == pytest.approx(
        (misses / n, (hits * misses / n**3) ** 0.5)
    )


def test_intervals_need_real_counts():
    weighted = fm.confusion([0, 1, 1], [0, 1, 0], sample_weight=[5, 3, 2])
    with pytest.raises(fm.InputError, match="weights_are_counts"):
        weighted.interval("accuracy")
    assert weighted.interval("kappa", weights_are_counts=True) == of([[5, 0], [2, 3]]).interval(
        "kappa"
    )
    with pytest.raises(fm.InputError, match="whole numbers"):
        fm.confusion([0], [0], sample_weight=[0.5]).interval("accuracy", weights_are_counts=True)
    with pytest.raises(fm.InputError, match="rescaled"):
        of([[5, 5], [5, 5]]).with_prevalence({1: 0.5}).interval("accuracy", weights_are_counts=True)


def test_disagreement():
    # 4 errors are swaps, 3 go round a circle, and 5 change the classes' totals.
    assert of([[8, 3, 5], [2, 0, 1], [1, 0, 0]]).disagreement() == pytest.approx(
        (0.25, 0.35, 0.3, 0.05)
    )


def test_another_prevalence():
    cm = of([[80, 20], [5, 45]])
    rare = cm.with_prevalence({0: 0.99, 1: 0.01})
    assert rare.accuracy() == pytest.approx(0.9 * 0.01 + 0.8 * 0.99)
    assert rare.recall() == pytest.approx(cm.recall())
    assert cm.with_prevalence({1: 0.01}).matrix == pytest.approx(rare.matrix)
    with pytest.raises(fm.InputError, match=r"add up to 0\.9"):
        cm.with_prevalence({0: 0.5, 1: 0.4})
    with pytest.raises(fm.InputError, match="no 1 to scale"):
        of([[1, 1], [0, 0]]).with_prevalence({0: 0.5, 1: 0.5})


def test_counts_near_1e18():
    small = np.array([[4, 1, 0], [2, 5, 1], [0, 1, 3]])
    huge, same = of(small * 10**18), of(small)
    assert huge.n == 17 * 10**18
    assert (huge.kappa(), huge.kappa("quadratic"), huge.mcc()) == (
        same.kappa(),
        same.kappa("quadratic"),
        same.mcc(),
    )
    with pytest.raises(fm.InputError, match=r"past 2\*\*63"):
        huge + huge


def test_a_rating_that_never_occurs_keeps_its_place():
    true, pred = [1, 2, 4, 4, 1], [2, 4, 4, 1, 1]
    with pytest.raises(fm.InputError, match="`labels`"):
        fm.confusion(true, pred).kappa("linear")
    expected = metrics.cohen_kappa_score(true, pred, labels=[1, 2, 3, 4], weights="linear")
    assert fm.confusion(true, pred, labels=[1, 2, 3, 4]).kappa("linear") == pytest.approx(expected)


def test_an_ignored_class_is_a_miss_but_is_not_averaged():
    cm = fm.confusion([2, 2, 1, 0], [2, 0, 1, 1], labels=[2, 1], ignore_true=0)
    assert cm.labels == (2, 1, 0)
    assert cm.accuracy() == 2 / 3
    assert (cm.iou(average="macro"), cm.precision(average="micro")) == (0.75, 1)


def test_unseen_classes_are_not_averaged():
    cm = fm.confusion([0, 1], [0, 1], labels=[0, 1, 2])
    assert cm.f1(average="macro") == cm.balanced_accuracy() == 1
    assert math.isnan(cm.f1(2))


def test_a_collapsed_model_cannot_look_good():
    cm = fm.confusion([0] * 98 + [1, 2], [0] * 100)
    with pytest.warns(fm.UndefinedMetricWarning, match="counts 0 for 1, 2"):
        assert cm.precision(average="macro") == pytest.approx(0.98 / 3)
    with pytest.warns(fm.UndefinedMetricWarning, match="single class") as caught:
        assert math.isnan(cm.mcc())
    assert caught[0].filename == __file__
    assert cm.kappa() == 0


def test_rounded_weights_do_not_make_an_undefined_value_defined():
    cm = fm.confusion([0, 1, 2, 3], [0, 0, 0, 0], sample_weight=[0.7, 0.1, 0.2, 0.3])
    assert math.isnan(cm.npv(0))
    assert cm.counts(0).tn == 0


@pytest.mark.parametrize("samples", [[], [7, 7]])
def test_undefined_values_are_null(samples):
    with pytest.warns(fm.UndefinedMetricWarning):
        data = json.loads(json.dumps(fm.confusion(samples, samples).to_dict(), allow_nan=False))
    assert data["overall"]["kappa"] is None
    assert "undefined" in str(fm.confusion(samples, samples))


def test_adding_joins_by_label_and_keeps_declared_orders():
    total = of([[1, 2], [3, 4]], ["z", "m"]) + fm.confusion(["a", "m"], ["z", "m"])
    assert (total.labels, total.matrix.tolist()) == (
        ("z", "m", "a"),
        [[1, 2, 0], [3, 5, 0], [1, 0, 0]],
    )
    chained = of(np.eye(2), ["z", "m"]) + of(np.eye(2), ["m", "b"])
    assert (chained.labels, chained.kappa("linear")) == (("z", "m", "b"), 1)
    for unsettled in total, of(np.eye(2), ["z", "m"]) + of(np.eye(2), ["z", "b"]):
        with pytest.raises(fm.InputError, match="order of the classes"):
            unsettled.kappa("linear")
    with pytest.raises(fm.InputError, match="conflicting"):
        of(np.eye(2), ["z", "m"]) + of(np.eye(2), ["m", "z"])
    with pytest.raises(fm.InputError, match="mix text"):
        total + of(np.eye(2))


def test_results_are_immutable_values():
    given = np.array(CONGALTON)
    cm = of(given)
    given[:] = 0
    twin = pickle.loads(pickle.dumps(cm))
    assert twin == cm == of(CONGALTON) != of(given)
    with pytest.raises(ValueError, match="read-only"):
        twin.matrix[0, 0] = 1
    with pytest.raises(AttributeError):
        cm.n = 1


@pytest.mark.parametrize(
    "m", [[[1, 2, 3], [4, 5, 6]], [[1, -1], [0, 0]], [[np.nan]], [["a"]], [[1], [1, 2]]]
)
def test_what_is_no_matrix(m):
    with pytest.raises(fm.InputError, match="`m`"):
        of(m)


def test_above_2000_classes_the_matrix_is_not_listed():
    labels = np.arange(2001)
    cm = fm.confusion(labels, labels)
    assert cm.to_dict()["matrix"] is None
    assert max(map(len, str(cm).splitlines())) <= 120


@pytest.mark.parametrize("mean", ["macro", "micro", "weighted"])
def test_an_average_over_some_of_the_classes(mean):
    true, pred = classified(300, 5, 0)
    value = fm.confusion(true, pred, background=[0, 3]).iou(average=mean)
    wanted = metrics.jaccard_score(true, pred, labels=[1, 2, 4], average=mean)
    assert value == pytest.approx(wanted)
