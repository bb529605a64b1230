"""The figures that lead a report, and the gaps among its groups."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    region = random.choice([*"abcd"], 600, p=[0.5, 0.3, 0.17, 0.03])
    y = (random.random(600) < 0.4) * 1
    old, new = (random.normal(y + (region == "b"), noise) for noise in (1, 0.6))
    columns = {"y": y, "old": old, "new": new, "p": (old > 0.6) * 1, "q": (new > 0.6) * 1}
    return pd.DataFrame(columns | {"region": region, "device": random.choice([*"xy"], 600)})


def fairness(rows, column="region"):
    scorers = {
        "selection_rate[1]": fair.selection_rate,
        "false_positive_rate[1]": fair.false_positive_rate,
        "recall[1]": metrics.recall_score,
        "accuracy": metrics.accuracy_score,
    }
    frame = fair.MetricFrame(
        metrics=scorers, y_true=rows.y, y_pred=rows.p, sensitive_features=rows[column]
    )
    return frame.difference().add_prefix("gap.").to_dict(), frame.ratio().add_prefix(
        "ratio."
    ).to_dict()


def test_gaps_and_ratios_are_fairlearns(rows):
    gaps, ratios = fairness(rows)
    cm = fm.confusion(rows.y, rows.p, by=rows.region)
    assert cm.figures(*gaps, *ratios) == pytest.approx(gaps | ratios)
    for name, value in (gaps | ratios).items():
        _, _, low, high = cm.interval(name)
        assert 0 <= low <= value <= high <= 1


def test_small_groups_are_left_out_and_the_worst_slicing_counts(rows, cli):
    (gaps, ratios), (device_gaps, device_ratios) = (
        fairness(rows[rows.region != "d"]),
        fairness(rows, "device"),
    )
    expected = {name: max(gaps[name], device_gaps[name]) for name in gaps}
    expected |= {name: min(ratios[name], device_ratios[name]) for name in ratios}
    options = {"true": "y", "pred": "p", "slice": ["device", "region"], "min_group_size": 50}
    result = table.confusion(rows, require=[f"{name}<=1" for name in expected], **options)
    assert [r["value"] for r in result.to_dict()["requirements"]] == pytest.approx(
        [*expected.values()]
    )
    assert result.figures(*expected) == pytest.approx(expected)
    Path("old.json").write_text(json.dumps(result.to_dict()))
    rule = "change.gap.selection_rate[1]<=0"
    again = table.confusion(
        rows, require=rule, baseline="old.json", metric="gap.accuracy", **options
    )
    assert again.to_dict()["requirements"][0]["baseline"] == pytest.approx(
        expected["gap.selection_rate[1]"]
    )
    assert again.to_dict()["metrics"] == {"gap.accuracy": pytest.approx(expected["gap.accuracy"])}


def test_the_gap_of_two_shares_has_newcombes_interval():
    # Newcombe (1998), example (a) of table II, by method 10: 56/70 less 48/80.
    right = np.r_[np.arange(70) < 56, np.arange(80) < 48]
    cm = fm.confusion(np.ones(150, bool), right, by=np.arange(150) < 70)
    assert cm.interval("gap.accuracy")[2:] == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_gap_among_pixels_needs_clusters_for_an_interval():
    true, pred = np.random.default_rng(0).integers(0, 2, (2, 3, 8, 8))
    with pytest.raises(fm.InputError, match="neighbours are not independent"):
        fm.confusion(true, pred, by=[1, 2, 3]).interval("gap.accuracy")


def test_a_gap_takes_two_groups_and_has_no_paired_test(rows):
    cm = fm.confusion(rows.y, rows.p, by=np.zeros(600, int))
    with pytest.warns(fm.UndefinedMetricWarning, match="takes two groups"):
        assert math.isnan(cm.interval("gap.accuracy").high)
    with pytest.raises(fm.InputError, match="no paired test"):
        cm.compare(cm, "gap.accuracy")


def test_the_first_figure_sorts_the_groups_in_its_own_direction(rows):
    names = ["false_positive_rate[yes]", "macro.fbeta(beta=2)"]
    result = table.confusion(
        rows, true="y", pred="p", by="region", names="1=yes", metric=names, require="each.npv[1]>0"
    )
    assert list(result.to_dict()["metrics"]) == names
    text = str(pickle.loads(pickle.dumps(result)))
    assert text.index("macro.fbeta(beta=2)") < text.index("accuracy  ")
    header, _, *lines = text.partition("\nGroups\n")[2].splitlines()
    assert header.split() == ["region", "Samples", *names, "npv[yes]"]
    rates = rows[rows.y == 0].groupby("region").p.mean().sort_values(ascending=False)
    assert [(x.split()[0], x.split()[2]) for x in lines[:4]] == [
        (region, f"{rate:.4f}") for region, rate in rates.items()
    ]


def test_challengers_are_tested_on_the_first_figure(rows):
    name = "recall_at_fpr(0.1)"
    options = {"true": "y", "score": ["old", "new"]}
    data = table.roc(rows, metric=[name, "auc"], intervals=True, **options).to_dict()
    test = fm.compare(rows.y, rows.old, rows.new, name)
    assert data["challengers"][0]["comparison"]["p_value"] == pytest.approx(test.p_value)
    assert data["metrics"][name] == fm.roc(rows.y, rows.old).interval(name)._asdict()
    by_region = table.roc(rows, metric="mean.ndcg_at(20)", by="region", **options)
    old, new = (fm.roc(rows.y, rows[score], by=rows.region) for score in ("old", "new"))
    z = by_region.to_dict()["challengers"][0]["comparison"]["z"]
    assert z == old.compare(new, "mean.ndcg_at(20)").z
    assert "paired test of groups" in str(by_region)


@pytest.mark.parametrize(("job", "side"), [(table.roc, "score"), (table.confusion, "pred")])
def test_means_are_not_paired_if_each_model_lacks_other_samples(job, side):
    rows = pd.DataFrame({"y": [0, 1] * 6, "g": [*"aaaaaabbbbbb"]})
    rows = rows.assign(old=[0.0, 1, 1] * 4, new=[1.0, 1, 0] * 4)
    rows.loc[0, "old"] = rows.loc[2, "new"] = np.nan  # both in group a, whose sizes stay equal
    options = {side: ["old", "new"], "metric": "mean.auc" if side == "score" else "mean.accuracy"}
    with pytest.raises(fm.InputError, match="share only 10 of 11"):
        job(rows, true="y", by="g", missing="skip", **options)


def test_an_interval_that_is_asked_for_later_has_the_options_of_its_job(rows):
    options = {"level": 0.8, "weights_are_counts": True}
    result = table.roc(rows.assign(w=2), true="y", score="old", weight="w", **options)
    low = result.interval("auc", **options).low
    assert result.figures("auc.low") == {"auc.low": low}
    assert result.check("auc.low>0").to_dict()["requirements"][0]["value"] == low


def test_a_report_holds_its_rules_figures_and_so_can_be_their_baseline(rows, cli):
    options = {"true": "y", "score": "old"}
    first = table.roc(rows, require="recall_at_fpr(0.1)>0", **options)
    assert "Recall at FPR 0.1" in str(first)
    Path("old.json").write_text(json.dumps(first.to_dict()))
    second = table.roc(rows, require="change.recall_at_fpr(.10)==0", baseline="old.json", **options)
    assert second.to_dict()["requirements"][0]["passed"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("recall_at_fpr", r"as in recall_at_fpr\(0.01\)"),
        ("recal_at_fpr(0.1)", r"closest are 'recall_at_fpr\(0.01\)'"),
        ("f1[1]", "come from confusion"),
        ("auc.low", "Leave out .low"),
        ("mean.auc", "needs the groups"),
    ],
)
def test_a_bad_metric_is_refused_before_reading(name, message):
    with pytest.raises(fm.InputError, match=message):
        table.roc("absent.csv", true="y", score="s", metric=name)


def test_a_sketch_says_where_the_figures_that_it_lacks_are():
    with pytest.raises(fm.InputError, match="roc without a sketch"):
        table.roc("absent.csv", true="y", score="s", sketch=True, require="recall_at_fpr(0.1)>0")
    with pytest.raises(fm.InputError, match="roc without a sketch"):
        fm.roc_sketch([0, 1], [0.1, 0.9]).figures("recall_at_fpr(0.1)")


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_of_groups_that_lack_a_grade(weights):
    true, pred, site = np.random.default_rng(0).integers(0, [[5], [5], [12]], (3, 80))
    groups = fm.confusion(true, pred, by=site).groups
    options = {"labels": range(5), "weights": weights}
    each = [
        metrics.cohen_kappa_score(true[site == i], pred[site == i], **options) for i in range(12)
    ]
    np.testing.assert_allclose(groups.column(f"kappa({weights})"), each, atol=1e-12)
    estimates = [group.interval(f"kappa({weights})") for group in groups.values()]
    np.testing.assert_allclose([estimate.value for estimate in estimates], each, atol=1e-12)


def test_the_groups_of_a_leading_gap_show_their_intervals(rows):
    name = "false_positive_rate[1]"
    options = {"true": "y", "pred": "p", "by": "device", "intervals": True}
    report = str(table.confusion(rows, metric=f"gap.{name}", **options))
    for _, group in rows.groupby("device"):
        value, _, low, high = fm.confusion(group.y, group.p).interval(name)
        assert f"{value:.4f} ({low:.4f} to {high:.4f})" in report


@pytest.mark.parametrize("name", ["support[1]", "predicted[1]"])
def test_the_size_of_a_class_can_lead_a_report_with_intervals(rows, name):
    report = str(table.confusion(rows, true="y", pred="p", metric=name, bootstrap=20))
    classes = report[report.index("\nClasses\n") :].splitlines()
    sizes = next(line.split()[1:3] for line in classes if line.startswith("1 "))
    assert sizes == [str(rows.y.sum()), str(rows.p.sum())]
