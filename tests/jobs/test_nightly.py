"""A team's whole nightly job, with its tables and its baseline in a bucket."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3
from sklearn.metrics import roc_auc_score, roc_curve

import fastmetrics as fm

RULE = "each.change.auc>=-0.02"
FLAGS = [
    *("--id", "case", "--missing", "skip", "--true", "fraud", "--score", "model"),
    *("--slice", "region", "--slice", "device", "--slice", "time:week"),
    *("--metric", "recall_at_fpr(0.01)", "--metric", "auc", "--intervals"),
]


def tables_of(night):
    """Three weeks, which move on by one each night. The model gets better, but for one device.

    Some scores have no label yet, and the labels go back further than the scores.
    """
    random, size = np.random.default_rng(0), 10_000
    cases = pd.DataFrame({"case": 2**60 + np.arange(size), "fraud": random.integers(2, size=size)})
    cases["time"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(np.arange(size) * 35 / size, "D")
    cases["region"] = random.choice(["north", "south"], size)
    cases["device"] = random.choice(["app", "kiosk"], size, p=[0.9, 0.1])
    skill = np.where((cases.device == "kiosk") & (night == 2), 0.3, 1 + night / 2)
    cases["model"] = random.standard_normal(size) + skill * cases.fraud
    scores = cases[size * night // 5 : size * (night + 3) // 5].drop(columns="fraud")
    labels = cases[["case", "fraud"]][: size * (night + 3) // 5 - 300]
    return scores, labels.sample(frac=1, random_state=night).astype({"case": str})


@pytest.mark.slow
def test_three_nights_of_which_the_last_fails(cli):
    folder = s3.folder()
    last = f"{folder}/last.npz"

    def run(night, *flags, gate=("--baseline", last, "--require", RULE)):
        scores, labels = tables_of(night)
        for name, rows in ("scores", scores), ("labels", labels):
            Path(name).mkdir(exist_ok=True)
            rows.to_parquet(f"{name}/0.parquet")
        tables = s3.uploaded("scores"), "--truth", s3.uploaded("labels")
        return cli("roc", *tables, *FLAGS, *gate, "--save", last, *flags)

    assert (run(0).status, s3.contents(folder)) == (2, {})
    assert run(0, gate=()).status == 0
    second = run(1, "--html", f"{folder}/report.html")
    assert (second.status, second.out.split(":")[0]) == (0, "Passed"), second.err
    scores, labels = tables_of(1)
    rows, saved = scores.merge(labels.astype({"case": int})), fm.load(last)
    assert (saved.n, saved.skipped.true_only, saved.skipped.pred_only) == (len(rows), 300, 2000)
    rows["time:week"] = rows.time.dt.to_period("W").dt.start_time.dt.strftime("%Y-%m-%d")
    fpr, recall, _ = roc_curve(rows.fraud, rows.model, drop_intermediate=False)
    assert f"{recall[fpr <= 0.01].max():.4f}" in second.out
    for column in "region", "device", "time:week":
        for key, group in rows.groupby(column):
            auc = roc_auc_score(group.fraud, group.model)
            assert saved.groups[column, key].auc() == pytest.approx(auc)
            assert f"{auc:.4f}" in second.out

    before = s3.contents(folder)
    text = run(2, "--html", f"{folder}/report.html")
    markdown, after = run(2, "--format", "markdown"), s3.contents(folder)
    assert (text.status, markdown.status, after["last.npz"]) == (1, 1, before["last.npz"])
    assert "in 1 of 6 groups" in text.err  # the week that came and the one that left pass
    page = html.unescape(after["report.html"].decode()).partition("<body")[2]
    for report in text.out, html.unescape(markdown.out.replace("\\", "")), page:
        verdict = report[: report.index("Samples")]
        assert all(words in verdict for words in ("Failed", RULE, "kiosk")), verdict
