"""The bootstrap: its draws, and its replicates beside scikit-learn's figures."""

import functools
import math
import operator

import numpy as np
import pytest
from replicates import FEW, draws, summary
from samples import SCORE_DTYPES, classified, scored, scores_of
from scipy import special, stats
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._results.intervals import replicates_of
from fastmetrics._results.metric import Figure, IntervalOptions, Scope, Store
from fastmetrics._results.result import kind_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("mean", [1, 2, 63, 64, 1000, 10**9, 10**15])
def test_draws_are_poisson(mean):
    found = draws([mean] * 200, IntervalOptions(replicates=1000)).ravel()
    edges = np.unique(np.floor(mean + math.sqrt(mean) * np.linspace(-3.5, 3.5, 30)).clip(0))
    if mean < 10**6:
        below = stats.poisson.cdf(edges, mean)
    else:
        below = stats.norm.cdf(edges + 0.5, mean, math.sqrt(mean))
    expected = np.diff([0, *below, 1]) * found.size
    assert stats.chisquare(np.bincount(edges.searchsorted(found)), expected).pvalue > 0.001


@pytest.mark.parametrize("axis", [0, 1])
def test_draws_are_unrelated_between_units_and_between_replicates(axis):
    found = np.moveaxis(draws([1] * 2000, IntervalOptions(replicates=2000)), axis, 0)
    z = np.corrcoef(found)[np.triu_indices(2000, 1)] * math.sqrt(2000)
    assert z.std() == pytest.approx(1, abs=0.01)
    assert abs(z).max() < 6.5


def ks(y, s, sample_weight):
    fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=sample_weight)
    return abs(tpr - fpr).max()


OF_SCORES = {
    "auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "ks": ks,
    "brier": metrics.brier_score_loss,
    "log_loss": metrics.log_loss,
}
OF_CLASSES = {
    "accuracy": metrics.accuracy_score,
    "kappa": metrics.cohen_kappa_score,
    "kappa_quadratic": functools.partial(metrics.cohen_kappa_score, weights="quadratic"),
    "mcc": metrics.matthews_corrcoef,
    "macro.iou": functools.partial(metrics.jaccard_score, average="macro"),
    "weighted.f1": functools.partial(metrics.f1_score, average="weighted"),
    "recall[2]": functools.partial(metrics.recall_score, labels=[2], average="macro"),
}
OF_CLASS_SCORES = {
    "auc": functools.partial(metrics.roc_auc_score, multi_class="ovr"),
    "weighted.average_precision": functools.partial(
        metrics.average_precision_score, average="weighted"
    ),
    "log_loss": metrics.log_loss,
    "top_2_accuracy": metrics.top_k_accuracy_score,
}


def inputs(function, size=600, seed=0):
    if function is fm.confusion:
        return classified(size, seed=seed)
    if function is fm.roc:
        positive, scores = scored(size, seed, 1)
        return positive, special.expit(scores)
    true, pred = classified(size, seed=seed)
    noise = np.random.default_rng(seed).normal(size=(size, 4))
    return true, special.softmax(np.eye(4)[pred] + noise, axis=1)


ORACLES = [
    pytest.param(function, name, oracle, id=f"{function.__name__}-{name}")
    for function, oracles in [
        (fm.roc, OF_SCORES),
        (fm.confusion, OF_CLASSES),
        (fm.multiclass_roc, OF_CLASS_SCORES),
    ]
    for name, oracle in oracles.items()
]


@pytest.mark.slow
@pytest.mark.parametrize(("function", "name", "oracle"), ORACLES)
def test_a_replicate_is_the_figure_with_each_cluster_weighed_by_its_draw(
    function, name, oracle, small_chunks
):
    data, random = inputs(function), np.random.default_rng(1)
    clusters, weights = random.integers(50, size=600), random.random(600)
    each = [oracle(*data, sample_weight=weights * own[clusters]) for own in draws([1] * 50).T]
    result = function(*data, sample_weight=weights, clusters=7 * clusters - 20)
    found = result.interval(name, level=0.9, method="bootstrap", replicates=40, seed=3)
    assert found == pytest.approx(summary(oracle(*data, sample_weight=weights), each), rel=1e-9)


@pytest.mark.parametrize("name", OF_SCORES)
def test_a_sample_is_drawn_by_its_place_in_flagging_order(name, small_chunks):
    positive, scores = inputs(fm.roc)
    order = np.lexsort([positive, -scores])
    data, oracle = (positive[order], scores[order]), OF_SCORES[name]
    each = [oracle(*data, sample_weight=own) for own in draws([1] * 600).T]
    found = fm.roc(positive, scores).interval(
        name, level=0.9, method="bootstrap", replicates=40, seed=3
    )
    assert found == pytest.approx(summary(oracle(*data, sample_weight=None), each), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("function", [fm.roc, fm.confusion, fm.multiclass_roc])
def test_every_column_is_the_figure_of_each_replicates_own_result(function, clustered):
    for size in 9, 300:
        result = function(
            *inputs(function, 300),
            where=np.arange(300) < size,
            clusters=np.arange(300) // 3 if clustered else None,
        )
        kind = kind_of(result)
        figures = [
            Figure(metric, result.labels[1] if metric.scope is Scope.CLASS else None)
            for metric in (*kind.metrics, *kind.on_request)
            if metric.column and metric.scope is not Scope.SAMPLES and metric.name != "positives"
        ]
        replicates, numbers = replicates_of(result, FEW), np.arange(40)
        with np.errstate(all="ignore"):
            found = replicates.columns(figures, numbers)
        own = Store.columns(replicates, figures, numbers)
        for figure, a, b in zip(figures, found, own, strict=True):
            np.testing.assert_allclose(a, b, 1e-9, 1e-12, err_msg=figure.metric.name)


@pytest.mark.slow
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", SCORE_DTYPES)
def test_clusters_of_any_scores_are_put_in_order_a_share_at_a_time(
    dtype, lower, small_chunks, monkeypatch
):
    monkeypatch.setattr("fastmetrics._roc.replicates.GATHERED", 128)
    random = np.random.default_rng(0)
    positive, scores = random.random(900) < 0.4, scores_of(dtype, 900, random)
    ranks, clusters = np.unique(scores, return_inverse=True)[1], random.integers(40, size=900)
    oracle = functools.partial(
        metrics.average_precision_score, positive, -ranks if lower else ranks
    )
    each = [oracle(sample_weight=own[clusters]) for own in draws([1] * 40).T]
    roc = fm.roc(positive, scores, lower_is_positive=lower, clusters=clusters)
    found = roc.interval("average_precision", level=0.9, method="bootstrap", replicates=40, seed=3)
    assert found == pytest.approx(summary(oracle(), each), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("function", "name", "oracle"), ORACLES)
def test_a_seed_gives_one_interval_for_any_order_threads_and_parts(
    function, name, oracle, clustered, request, tmp_path
):
    true, pred = inputs(function)

    def of(rows, threads=1):
        clusters = [f"c{row % 41}" for row in rows] if clustered else None
        return function(true[rows], pred[rows], clusters=clusters, threads=threads)

    interval = operator.methodcaller("interval", name, method="bootstrap", replicates=60)
    wanted = interval(of(np.arange(600)))
    request.getfixturevalue("small_chunks")
    shuffled = np.random.default_rng(0).permutation(600)
    assert interval(of(shuffled, 3)) == wanted
    sum(map(of, np.array_split(shuffled[200:], 3))).save(tmp_path / "parts")
    assert interval(of(shuffled[:200]) + fm.load(tmp_path / "parts")) == wanted
    assert of(shuffled).interval(name, method="bootstrap", replicates=60, seed=1) != wanted


def test_spilled_scores_and_counted_rows_give_the_interval_of_the_rows():
    positive, scores = scored(60_000, decimals=3)
    wanted = fm.roc(positive, scores).interval("ks", replicates=50)
    with fm.RocAccumulator(memory="1MB") as spilled:
        for part in np.array_split(np.arange(60_000), 9):
            spilled.update(positive[part], scores[part])
        assert spilled.result().interval("ks", replicates=50) == wanted
    (labels, distinct), counts = np.unique([positive, scores], axis=1, return_counts=True)
    counted = fm.roc(labels, distinct, sample_weight=counts)
    assert counted.interval("ks", replicates=50, weights_are_counts=True) == pytest.approx(wanted)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
@pytest.mark.parametrize(("function", "name"), [(fm.roc, "ks"), (fm.confusion, "mcc")])
def test_the_size_of_weights_does_not_matter(function, name, scale):
    data, clusters = inputs(function), np.arange(600) // 10
    weighted = function(*data, clusters=clusters, sample_weight=np.full(600, scale))
    assert weighted.interval(name, replicates=30) == pytest.approx(
        function(*data, clusters=clusters).interval(name, replicates=30)
    )


def test_the_bootstrap_agrees_with_the_formulas():
    roc, cm = fm.roc(*scored(5000, decimals=1)), fm.confusion(*classified(5000))
    huge = fm.Confusion.from_matrix(cm.matrix * 10**12, rows="true")
    for result, name in (roc, "auc"), (cm, "kappa"), (cm, "recall/1"), (huge, "accuracy"):
        drawn = result.interval(name, method="bootstrap", replicates=5000)
        assert drawn.se == pytest.approx(result.interval(name).se, rel=0.04)
    # The total is fixed, so a class's size varies as its share does.
    support = cm.interval("support", 1, replicates=5000)
    assert support.se == pytest.approx(5000 * cm.interval("prevalence", 1).se, rel=0.04)


def test_a_figure_without_a_column_is_asked_of_each_replicate():
    roc = fm.roc(*inputs(fm.roc))
    share = roc.positives / roc.n
    spread = abs(1 - 2 * share) * math.sqrt(share * (1 - share) / roc.n)
    assert roc.interval("uncertainty", replicates=400).se == pytest.approx(spread, rel=0.1)


@pytest.mark.filterwarnings("error")
def test_an_undefined_interval_says_why():
    positive, scores = scored(300)
    with pytest.warns(fm.UndefinedMetricWarning, match="two clusters"):
        assert math.isnan(fm.roc(positive, scores, clusters=[7] * 300).interval().low)
    with pytest.warns(fm.UndefinedMetricWarning, match="no positives"):
        assert np.isnan(fm.roc([0, 0], [1, 2]).interval("ks")).all()
    with pytest.warns(fm.UndefinedMetricWarning, match="infinite"):
        assert math.isnan(fm.roc([0, 1, 1], [0.5, 0, 0.5]).interval("log_loss").low)
    fm.roc(np.arange(300) < 2, scores).interval("ks")
    fm.roc(positive, scores, clusters=np.arange(300) % 5).interval()


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        (["macro.f1"], {"replicates": 1}, "`replicates` is 1"),
        (["macro.f1"], {"replicates": 10**9}, "100,000"),
        (["macro.f1"], {"seed": -1}, "`seed` is -1"),
        (["macro.f1"], {"seed": None}, "`seed` is None"),
        (["macro.f1"], {"method": "bca"}, "`method`"),
        (["macro.f1"], {"level": 95}, "`level`"),
        (["macro.f1", 1], {}, "takes no `label`"),
        (["f1[1]", 1], {}, "takes no `label`"),
        (["f1"], {}, "takes a class as `label`"),
        (["f1[9]"], {}, "No class is called '9'"),
        (["n"], {}, "no interval"),
        (["auc"], {}, "`metric` names 'auc'"),
    ],
)
def test_refusals(arguments, keywords, words):
    with pytest.raises(fm.InputError, match=words):
        fm.confusion(*classified(50)).interval(*arguments, **keywords)


@pytest.mark.parametrize(("function", "name", "oracle"), ORACLES[1::5])
def test_weights_need_clusters_or_to_be_counts(function, name, oracle):
    weighted = function(*inputs(function), sample_weight=np.full(600, 0.5))
    with pytest.raises(fm.InputError, match=r"weights_are_counts=True.*clusters"):
        weighted.interval(name)
    with pytest.raises(fm.InputError, match="whole numbers"):
        weighted.interval(name, weights_are_counts=True)
