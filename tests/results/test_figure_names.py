"""A figure has one name: in gates, in `figures()` and in `to_frame()`."""

import math
from pathlib import Path

import numpy as np
import pytest
from samples import classified, scored
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._confusion.kind import METRICS
from fastmetrics._results.names import parse_figure

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = "t,p,y,s0,s1\n1,1,0,.9,.1\n1,2,1,.6,.4\n2,2,0,.5,.5\n2,2,1,.2,.8\n3,1,1,.3,.7\n"


def test_figures_and_frames_are_scikit_learns():
    true, pred = classified(500, 3)
    cm = fm.confusion(true, pred, labels=range(4))
    recall = metrics.recall_score(true, pred, average=None)
    figures, frame = cm.figures(), cm.to_frame()
    assert [figures[f"recall/{label}"] for label in range(3)] == pytest.approx(recall)
    assert figures["kappa"] == pytest.approx(metrics.cohen_kappa_score(true, pred))
    assert math.isnan(figures["recall/3"])
    assert (figures["n"], list(frame.index)) == (500, [0, 1, 2, 3])
    np.testing.assert_allclose(frame["recall"], [*recall, np.nan])
    data = scored(500)
    assert fm.roc(*data).to_frame()["auc"].tolist() == [pytest.approx(metrics.roc_auc_score(*data))]


@pytest.mark.parametrize(
    ("job", "options"),
    [
        (table.confusion, {"true": "t", "pred": "p", "kappa_weights": "linear"}),
        (table.confusion, {"true": "t", "pred": "p", "names": {1: "open water", 2: "3", 3: "a/b"}}),
        (table.confusion, {"true": "t", "pred": "p", "names": {1: "same", 2: "same"}}),
        (table.confusion, {"true": "y", "score": "s1", "threshold": 0.5}),
        (table.roc, {"true": "y", "score": "s1"}),
        (table.roc, {"true": "y", "score": "s1", "sketch": True}),
        (table.roc, {"true": "y", "class_scores": "s0,s1"}),
        (table.area, {"true": "t", "pred": "p", "sizes": "1=5,2=9"}),
    ],
)
def test_a_gate_takes_every_name_of_figures(cli, job, options):
    Path("t.csv").write_text(ROWS)
    result = job("t.csv", **options)
    figures = result.figures()
    gated = job("t.csv", require=[f"{name}>=0" for name in figures], **options)
    values = [rule["value"] for rule in gated.to_dict()["requirements"]]
    np.testing.assert_array_equal(np.array(values, float), list(figures.values()))
    assert len(result.to_frame()) == len(getattr(result, "labels", [None]))


def test_other_spellings(cli):
    Path("t.csv").write_text(ROWS)
    roc = table.roc("t.csv", true="y", score="s1", require="Gini>0")
    assert roc.to_dict()["requirements"][0]["value"] == roc.accuracy_ratio()
    assert "gini" not in roc.figures()
    rules = ["recall/water.low>0", "recall[water].low>0"]
    cm = table.confusion(
        "t.csv", true="t", pred="p", names="1=water", intervals=True, require=rules
    )
    assert {rule["value"] for rule in cm.to_dict()["requirements"]} == {
        cm.interval("recall", 1).low
    }
    assert cm.figures()["recall/water"] == 0.5
    assert cm.to_frame().loc[1, "name"] == "water"


@pytest.mark.parametrize(
    ("text", "closest"),
    [
        ("recal", "recall[class]"),
        ("recall", "recall[class]"),
        ("kappa/1", "kappa"),
        ("mean.kapa", "kappa"),
        ("mIoU", "macro.iou"),
        ("macro.f2", "macro.f1"),
        ("", ""),
        ("a b", ""),
        (None, ""),
    ],
)
def test_an_unknown_name_gets_the_three_closest(text, closest):
    with pytest.raises(fm.InputError) as refusal:
        parse_figure(text, METRICS)
    offered = str(refusal.value).split("The closest are ")[1]
    assert offered.count(",") == 2
    assert offered.lstrip("'\"").startswith(closest)


def test_figures_that_are_named():
    true, pred = classified(300, 3)
    site = np.arange(300) % 7 // 2
    cm = fm.confusion(true, pred, by=site)
    pairs = [(true[site == key], pred[site == key]) for key in range(4)]
    recalls = [metrics.recall_score(*pair, average=None)[1] for pair in pairs]
    expected = {
        "kappa_linear": metrics.cohen_kappa_score(true, pred, weights="linear"),
        "Macro.F1": metrics.f1_score(true, pred, average="macro"),
        "mean.accuracy": np.mean([metrics.accuracy_score(*pair) for pair in pairs]),
        "weighted_mean.recall/1": np.average(recalls, weights=np.bincount(site)),
        "recall[1].low": cm.interval("recall", 1).low,
        "n": 300,
    }
    figures = cm.figures(*expected)
    assert list(figures) == list(expected)
    assert figures == pytest.approx(expected)
    with pytest.raises(fm.InputError, match="needs the groups"):
        fm.confusion(true, pred).figures("mean.accuracy")
    with pytest.raises(fm.InputError, match="Leave out mean"):
        cm.groups.column("mean.accuracy")


def test_a_class_may_end_as_a_part_does():
    cm = fm.confusion(["a.low", "a.low", "b"], ["a.low", "b", "b"])
    assert cm.figures("recall/a.low") == {"recall/a.low": 0.5}
    assert cm.interval("recall/a.low").value == 0.5


def test_figures_with_arguments_are_their_methods():
    true, pred = classified(300, 3)
    site = np.arange(300) % 4
    cm = fm.confusion(true, pred, by=site)
    of_sites = [
        metrics.fbeta_score(true[site == i], pred[site == i], beta=0.5, average=None)
        for i in range(4)
    ]
    expected = {
        "fbeta(beta=2)[1]": metrics.fbeta_score(true, pred, beta=2, average=None)[1],
        "macro.fbeta( Beta = .5 )": metrics.fbeta_score(true, pred, beta=0.5, average="macro"),
        "mean.fbeta(beta=0.5)/2": np.mean(of_sites, axis=0)[2],
        "mean.macro.fbeta(beta=0.5)": np.mean(of_sites),
        "kappa(weights='linear')": metrics.cohen_kappa_score(true, pred, weights="linear"),
        "kappa(quadratic).low": cm.interval("kappa", weights="quadratic").low,
        "fbeta(beta=2)[1].high": cm.interval("fbeta(beta=2)", 1).high,
    }
    assert cm.figures(*expected) == pytest.approx(expected)
    y, score = scored(300)
    roc, partial = fm.roc(y, score), metrics.roc_auc_score(y, score, max_fpr=0.1)
    assert roc.figures("auc(max_fpr=0.1)") == {"auc(max_fpr=0.1)": pytest.approx(partial)}
    test = fm.compare(y, score, -score, "auc(max_fpr=0.1)", replicates=20)
    turned = metrics.roc_auc_score(y, -score, max_fpr=0.1)
    assert test.difference.value == pytest.approx(partial - turned)
    scores = np.random.default_rng(0).dirichlet(np.ones(30), 300)
    many = fm.multiclass_roc(np.arange(300) % 30, scores)
    assert list(many.figures("top_k_accuracy(20)", "ece(15)").values()) == [
        pytest.approx(metrics.top_k_accuracy_score(np.arange(300) % 30, scores, k=20)),
        many.ece(15),
    ]
    assert many.interval("ece(bins=15)", replicates=20).value == many.ece(15)


def test_rules_and_baselines_take_arguments(cli):
    Path("t.csv").write_text(ROWS)
    rules = ["ece(2)<=0.5", "change.auc(max_fpr=0.5)>=0", "each.ece(bins=2)<=1", "ece(3).high<=1"]
    options = {"true": "y", "score": "s1", "by": "t"}
    roc = table.roc("t.csv", save="a.npz", **options)
    gated = table.roc("t.csv", require=rules, baseline="a.npz", bootstrap=20, **options)
    worst = max(group.ece(2) for group in roc.groups.values())
    expected = [roc.ece(2), 0, worst, roc.interval("ece(3)", replicates=20).high]
    assert [rule["value"] for rule in gated.to_dict()["requirements"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ece(0)", "bins is 0"),
        ("ece(1.5)", "bins is 1.5"),
        ("ece(many)", "bins is 'many'"),
        ("ece(1, 2)", r"Write ece\(bins\)"),
        ("auc(0.1)", r"Write auc\(max_fpr=...\)"),
        ("auc(max_fpr=10%)", "'max_fpr=10%' is neither a number"),
        ("auc(max_fpr=print(1))", "is neither a number"),
        ("auc(max_fpr=2)", "max_fpr is 2"),
        ("auc(max_fpr=0.1, max_fpr=0.2)", "max_fpr is given twice"),
        ("ks(1)", "ks takes no arguments"),
    ],
)
def test_a_bad_argument_is_named(text, message):
    with pytest.raises(fm.InputError, match=message):
        fm.roc([0, 1], [0.2, 0.7]).figures(text)


def test_an_average_is_named_as_its_method_takes_it():
    true, pred = [0, 0, 0, 1, 1, 2], [0, 1, 0, 1, 2, 2]
    names = "f1(average=macro)", "fbeta(average='weighted', beta=2)", "fbeta(beta=2, micro)"
    expected = [
        metrics.fbeta_score(true, pred, beta=beta, average=average)
        for beta, average in [(1, "macro"), (2, "weighted"), (2, "micro")]
    ]
    assert list(fm.confusion(true, pred).figures(*names).values()) == pytest.approx(expected)
