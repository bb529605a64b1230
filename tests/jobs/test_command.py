"""What the command prints, writes and exits with."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import classified, scored

import fastmetrics as fm
from fastmetrics import _errors, table
from fastmetrics._jobs import demo

CONFUSION = "confusion", "t.csv", "--true", "cover", "--pred", "map"
ROC = "roc", "t.csv", "--true", "y", "--score", "s"


@pytest.fixture(autouse=True)
def predictions(cli):
    Path("t.csv").write_text(
        "cover,map,y,s,day\n" + "water,water,1,0.9,1\n" * 3 + "water,land,1,0.2,1\n"
        "land,land,0,0.4,2\nland,land,0,0.1,1\n"
    )


def test_the_confusion_matrix(cli):
    assert (
        "True \\ Predicted    land   water  Total  Recall\n"
        "-----------------------------------------------\n"
        "land                   2       0      2  1.0000\n"
        "water                  1       3      4  0.7500\n"
        "-----------------------------------------------\n"
        "Total                  3       3      6\n"
        "Precision         0.6667  1.0000\n"
    ) in cli(*CONFUSION).out


@pytest.mark.parametrize("classes", [20, 150])
def test_many_classes_stay_readable(classes):
    true, pred = classified(200_000, classes)
    lines = str(fm.confusion(true, pred)).splitlines()
    assert max(map(len, lines)) <= 120
    assert any(line.startswith(f"{classes - 1} ") for line in lines)
    assert ("Largest confusions" in lines) == (classes == 150)


def test_nearly_perfect_is_not_shown_as_perfect():
    assert re.search(
        r"Overall accuracy +0\.999999\n",
        str(fm.Confusion.from_matrix([[999_999, 1], [0, 0]], rows="true")),
    )


def test_the_roc_report(cli):
    ran = cli(*ROC, "--curve", "curve.csv", "--best", "recall")
    for words in (
        "Positive    1, at higher",
        "AUC",
        "0.8750",
        "Deciles",
        "Best threshold by recall: 0.2",
    ):
        assert words in ran.out
    assert "interval" not in ran.out
    curve = pd.read_csv("curve.csv")
    assert curve[["fpr", "tpr"]].values.tolist() == [
        [0, 0],
        [0, 0.75],
        [0.5, 0.75],
        [0.5, 1],
        [1, 1],
    ]
    assert curve.threshold[1:].tolist() == [0.9, 0.4, 0.2, 0.1]
    assert "--lower-is-positive" in cli(*ROC, "--positive", 0).err
    assert cli.json(*ROC, "--cost-fp", 1, "--cost-fn", 9)["best_threshold"]["threshold"] == 0.2


def test_infinities_in_json(cli):
    Path("t.csv").write_text("y,s\n1,inf\n0,-Infinity\n")
    assert cli.json(*ROC)["best_threshold"]["threshold"] == "inf"


def test_csv_holds_the_figures_of_json(cli):
    flags = *CONFUSION, "--by", "day", "--intervals"
    data, rows = (
        cli.json(*flags),
        pd.read_csv(io.StringIO(cli(*flags, "--format", "csv").out), float_precision="round_trip"),
    )
    kappa = rows[(rows.metric == "kappa") & (rows.scope == "pooled")]
    assert kappa[["value", "se", "low", "high"]].iloc[0].to_dict() == data["intervals"]["kappa"]
    assert rows[(rows.metric == "matrix") & (rows.day == 1)].value.tolist() == [1, 0, 1, 3]


def test_labels_stay_text(cli):
    labels = ["=1+1", "+x", "-x", "@x", "[red]x[/red]", "\x1b[2Jx", "a\u202eb", "森林"]
    pd.DataFrame({"cover": labels, "map": labels}).to_csv("t.csv")
    cells = {
        cell
        for row in csv.reader(io.StringIO(cli(*CONFUSION, "--format", "csv").out))
        for cell in row
    }
    assert {"'=1+1", "'+x", "'-x", "'@x", "森林"} <= cells
    ran = cli(*CONFUSION)
    assert all(text in ran.out for text in ("[red]x[/red]", "\\x1b[2Jx", "a\\u202eb"))
    assert "\x1b" not in ran.out + ran.err + cli(*CONFUSION, "--labels", "x").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "rule", "passes"),
    [
        (ROC, "auc>=0.875", True),
        (ROC, "auc>0.875", False),
        (ROC, " AUC <= .875 ", True),
        (ROC, "auc<0.875", False),
        (ROC, "positives==4", True),
        (ROC, "n>=1e6", False),
        (ROC, "skipped.share<0.01", True),
        ((*ROC, "--intervals"), "auc.low>=0.8", False),
        ((*ROC, "--intervals"), "auc>=0.8", True),
        (CONFUSION, "recall[water]>=0.9", False),
        (CONFUSION, "recall[land]>=0.9", True),
        (CONFUSION, "recall[ice]>=0", False),
        ((*CONFUSION, "--labels", "water,land,ice"), "recall[ice]<=1", False),
        (CONFUSION, "macro.iou>0.6", True),
        (("area", *CONFUSION[1:], "--sizes", "water=30,land=60"), "area[water]>=50", True),
    ],
)
def test_gates(cli, command, rule, passes):
    ran = cli(
        *command, "--require", "n>0", "--require", rule, "--format", "json", "--html", "r.html"
    )
    assert ran.status == (0 if passes else 1)
    assert [r["passed"] for r in json.loads(ran.out)["requirements"]] == [True, passes]
    assert (f"failed: {rule}" in ran.err) != passes
    assert Path("r.html").exists()


@pytest.mark.parametrize(
    "rule",
    [
        "kappa>0",
        "auc",
        "auc=>1",
        "auc[1]>0",
        "auc.low>0",
        "auc>nan",
        "__import__('os')>0",
        "auc>0 and n>0",
    ],
)
def test_bad_gates_are_refused_before_any_data_is_read(cli, rule):
    cli.refuses("roc", "absent.csv", *ROC[2:], "--require", rule, saying="--require")


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["nonsense"], "nonsense"),
        ([*ROC, "--intervalls"], "Is it --intervals?"),
        ([*ROC, "--format", "xml"], "xml"),
        (["confusion", "a.tif"], "Give two files"),
        (["confusion", "t.csv"], "--true"),
        ([*CONFUSION, "--align", "true"], "--align does not apply to tables"),
        (["confusion", "a.tif", "b.tif", "--by", "x"], "--by does not apply to rasters"),
        ([*CONFUSION, "--threshold", "1"], "--threshold does not apply"),
        ([*ROC, "--weight", "day", "--intervals"], "--weights-are-counts"),
        ([*ROC, "--min-precision", "2"], "--min-precision"),
        ([*ROC, "--level", "95"], "--level"),
        ([*ROC, "--lower", "x"], "--lower"),
        ([*ROC, "--encoding", "klingon"], "--encoding"),
        ([*ROC, "--plot", "p.bmp"], "--plot"),
        (["roc", "absent.csv", *ROC[2:], "--html", "absent/r.html"], "Cannot write"),
        ([*ROC, "--html", "."], "Cannot write"),
        ([*ROC, "--curve", "./t.csv"], "also an input"),
        ([*ROC, "--curve", "a", "--save", "a"], "also --save"),
    ],
)
def test_bad_usage(cli, arguments, saying):
    cli.refuses(*arguments, saying=saying)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="Is it weight"):
        table.roc("t.csv", true="y", score="s", weights="day")


def test_any_other_failure_is_status_3(cli, monkeypatch):
    Path("r.html").write_text("earlier")
    monkeypatch.setattr("fastmetrics._results.plotting.page", lambda result: 1 / 0)
    assert cli(*ROC, "--html", "r.html") == (3, "", "error: ZeroDivisionError: division by zero\n")
    assert {path.name: path.read_text()[:7] for path in Path().iterdir()} == {
        "r.html": "earlier",
        "t.csv": "cover,m",
    }


def test_a_missing_extra_is_one_line(cli, monkeypatch):
    monkeypatch.setitem(_errors._EXTRAS, "table", ["not_installed"])
    cli.refuses(*ROC, saying='pip install ".[table]"')


def test_merging_saved_parts_with_their_groups(cli):
    positive, scores = scored(300)
    frame = pd.DataFrame({"y": positive, "s": scores, "day": np.arange(300) // 70}).sort_values("y")
    frame.to_csv("t.csv")
    for number in range(3):
        frame[100 * number : 100 * number + 100].to_csv("part.csv")
        assert (
            cli("roc", "part.csv", *ROC[2:], "--by", "day", "--save", f"{number}.npz").status == 0
        )
    whole = cli.json(*ROC, "--by", "day", "--intervals")
    for memory in "1GB", "1kB":
        merged = cli.json("merge", "2.npz", "0.npz", "1.npz", "--intervals", "--memory", memory)
        assert merged | {"source": None} == whole | {"source": None}
    for flags, saying in [
        (["--by", "day", "--lower-is-positive"], "directions"),
        (["--by", "day", "--positive", "0"], "positive labels"),
        (["--by", "day", "--sketch"], "kind roc_sketch"),
        ([], "grouped differently"),
    ]:
        cli(*ROC, *flags, "--save", "other.npz")
        cli.refuses("merge", "0.npz", "other.npz", saying=["other.npz does not belong", saying])
    cli.refuses("merge", "0.npz", "0.npz", saying="twice")


@pytest.mark.slow
def test_the_demo_evaluates_its_scene(cli, monkeypatch):
    monkeypatch.setattr(demo, "SIDE", 400)
    truth, mapped, score = demo.scene(400)
    data = cli.json("demo", "--require", "auc>0.8", "--require", "recall[Water]>0.5")
    assert data["matrix"] == fm.confusion(truth, mapped, ignore_true=255).matrix.tolist()
    assert data["roc"]["overall"]["auc"] == fm.roc(truth == 1, score, where=truth != 255).auc()
    assert all(words in cli("demo").out for words in ("synthetic", "Time", "Kappa", "AUC"))
