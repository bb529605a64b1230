"""Each kind's chosen figures with groups, weights, skipping, clusters, joins, files and formats.

The oracles know none of those: they get one group's rows, with skipped rows dropped and weighted
ones repeated.
"""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._cli.terminal import _format_report
from fastmetrics._results.report import report_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE, VOID = 200, 9
LOGITS, TRUTHS, SCORES = ([f"{side}{label}" for label in range(3)] for side in "lts")
LABELS = ["t", "y", *TRUTHS]


def samples():
    """The region b lacks the class 2."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.arange(SIZE), "region": random.choice(["a", "b"], SIZE)})
    rows["time"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(rows.id % 14, "D")
    rows["w"] = random.integers(1, 4, SIZE)
    rows["t"] = random.integers(np.where(rows.region == "b", 2, 3))
    rows[LOGITS] = np.eye(3)[rows.t] + random.normal(size=(SIZE, 3))
    rows.loc[rows.region == "b", "l2"] -= 9
    rows["p"], rows["y"] = rows[LOGITS].to_numpy().argmax(1), (rows.t == 1) * 1
    rows[TRUTHS] = random.integers(2, size=(SIZE, 3))
    rows[SCORES] = expit(rows[TRUTHS].to_numpy() + random.normal(size=(SIZE, 3))).round(2)
    return rows.assign(customer=rows.id % 20)


def recall_at_fpr(true, score, limit):
    fpr, recall, _ = metrics.roc_curve(true, score, drop_intermediate=False)
    return recall[fpr <= limit].max()


def of_classes(rows):
    foreground = sorted({*rows.t, *rows.p} - {0})
    return {
        "macro.f1": metrics.f1_score(rows.t, rows.p, labels=foreground, average="macro"),
        "specificity[2]": (rows.p[rows.t != 2] != 2).mean(),
    }


def of_logits(rows):
    data = rows.t, softmax(rows[LOGITS], 1)
    return {
        "log_loss": metrics.log_loss(*data, labels=range(3)),
        "top_k_accuracy(2)": metrics.top_k_accuracy_score(*data, k=2, labels=range(3)),
    }


def of_a_score(rows):
    return {
        "recall_at_fpr(0.2)": recall_at_fpr(rows.t1, rows.s1, 0.2),
        "ndcg_at(10)": metrics.ndcg_score([rows.t1], [rows.s1], k=10),
    }


def of_a_sketch(rows):
    return {"auc": metrics.roc_auc_score(rows.t1, rows.s1)}


def of_cut_labels(rows):
    true, pred = rows[TRUTHS].to_numpy(), rows[SCORES].to_numpy() >= 0.6
    return {
        "micro.fbeta(beta=2)": metrics.fbeta_score(true.ravel(), pred.ravel(), beta=2),
        "subset_accuracy": (true == pred).all(1).mean(),
    }


def of_ranked_labels(rows):
    return {
        "macro.auc": metrics.roc_auc_score(rows[TRUTHS], rows[SCORES]),
        "recall_at_fpr(0.2)[1]": recall_at_fpr(rows.t1, rows.s1, 0.2),
    }


OF_LOGITS = {"true": "t", "class_scores": LOGITS, "logits": True}
OF_LABELS = {"true": TRUTHS, "score": SCORES, "labels": "0,1,2", "multilabel": True}
KINDS = {
    "background": (table.confusion, {"true": "t", "pred": "p", "background": 0}, of_classes),
    "logits": (table.confusion, OF_LOGITS, of_logits),
    "roc": (table.roc, {"true": "t1", "score": "s1"}, of_a_score),
    "sketch": (table.roc, {"true": "t1", "score": "s1", "sketch": True}, of_a_sketch),
    "multiclass": (table.roc, OF_LOGITS, of_logits),
    "cut labels": (table.confusion, OF_LABELS | {"threshold": 0.6}, of_cut_labels),
    "ranked labels": (table.roc, OF_LABELS, of_ranked_labels),
}
GROUPINGS = {
    "groups": {"by": "region"},
    "clustered slices": {"slice": ["region", "time:week"], "cluster": "customer", "bootstrap": 20},
}


def joined(function, rows, **options):
    """Some labels have not arrived, and some are void."""
    truth = rows.loc[rows.id % 13 > 0, ["id", *LABELS]][::-1].copy()
    truth.loc[truth.id % 11 == 0, LABELS] = VOID
    skipping = {"missing": "skip", "ignore_true": VOID}
    return function(rows.drop(columns=LABELS), truth=truth, id="id", **skipping, **options)


def expected_figures(oracle, rows, grouping):
    """The figures of all rows, and those of each group."""
    rows = rows[(rows.id % 13 > 0) & (rows.id % 11 > 0)]
    rows = rows.loc[rows.index.repeat(rows.w)]
    rows["time:week"] = rows.time.dt.to_period("W").dt.start_time.astype(str)
    pooled, groups, ranges = oracle(rows), {}, []
    first = next(iter(pooled))
    for column in grouping.get("slice") or [grouping["by"]]:
        figures = {key: oracle(group) for key, group in rows.groupby(column)}
        groups |= {key if "by" in grouping else (column, key): figures[key] for key in figures}
        ranges.append(sorted(of_group[first] for of_group in figures.values()))
    pooled[f"gap.{first}"] = max(values[-1] - values[0] for values in ranges)
    pooled[f"ratio.{first}"] = min(values[0] / values[-1] for values in ranges)
    return pooled | ({f"mean.{first}": np.mean(ranges)} if "by" in grouping else {}), groups


@pytest.mark.slow
@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_chosen_figures_reach_every_output(kind, grouping, cli):
    (function, columns, oracle), grouping, rows = KINDS[kind], GROUPINGS[grouping], samples()
    pooled, groups = expected_figures(oracle, rows, grouping)
    options = columns | grouping | {"weight": "w"}
    if kind == "sketch" and "cluster" in grouping:
        with pytest.raises(fm.InputError, match="does not apply"):
            joined(function, rows, **options)
        return
    whole = joined(function, rows, metric=list(pooled), **options)
    for region, part in rows.groupby("region"):
        joined(function, part, save=f"{region}.npz", **options)
    total = fm.load("a.npz") + fm.load("b.npz")
    for result in whole, total:
        assert result.figures(*pooled) == pytest.approx(pooled)
        for key, figures in groups.items():
            assert result.groups[key].figures(*figures) == pytest.approx(figures)
    names = list(next(iter(groups.values())))
    assert total.check(*(f"each.change.{name}==0" for name in names), baseline=whole).passed

    flags = [word for name in pooled for word in ("--metric", name)]
    merged = cli.json("merge", "a.npz", "b.npz", *flags, "--groups", "groups.csv")["metrics"]
    assert list(merged.values()) == pytest.approx(list(pooled.values()))
    listed = pd.read_csv("groups.csv")[[name.replace("[", "/").strip("]") for name in names]]
    assert listed.to_numpy() == pytest.approx(pd.DataFrame(groups.values()).to_numpy())

    wanted = np.append(list(pooled.values()), pd.DataFrame(groups.values()))
    formats = "text", "csv", "markdown", "latex"
    for text in *(_format_report(report_of(whole), name) for name in formats), whole._repr_html_():
        printed = np.array(re.findall(r"\d+\.\d+", text), float)
        assert np.isclose(wanted[:, None], printed, rtol=0, atol=5.1e-5).any(axis=1).all(), text
