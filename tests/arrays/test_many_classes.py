"""Results of more declared classes than a whole matrix could hold."""

import json
import pickle

import dask.array as da
import matplotlib as mpl
import numpy as np
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._counting import layout

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")

FIGURES = "accuracy", "kappa", "mcc", "macro.f1", "weighted.iou", "exchange", "n", "skipped.total"


def example(classes, size=6000):
    """Samples of 90 classes from all over the range."""
    random = np.random.default_rng(0)
    used = np.append(np.sort(random.choice(classes - 1, 89, replace=False)), classes - 1)
    true, other = random.choice(used, (2, size))
    return true, np.where(random.random(size) < 0.6, true, other)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [50_257, 100_000])
def test_declared_classes_that_never_occur_change_no_figure(classes, tmp_path):
    true, pred = example(classes)
    row = np.arange(true.size)
    options = {"by": row % 3 * 10**7, "clusters": row // 100, "where": row % 11 > 0}
    many, few = (fm.confusion(true, pred, labels=x, **options) for x in (range(classes), None))
    many.save(tmp_path / "a")
    many, few = fm.load(tmp_path / "a") + pickle.loads(pickle.dumps(many)), few + few
    assert many.figures(*FIGURES) == few.figures(*FIGURES)
    assert many.groups[0].figures(*FIGURES) == few.groups[0].figures(*FIGURES)
    for name in *FIGURES, f"recall/{classes - 1}":
        np.testing.assert_allclose(many.groups.column(name), few.groups.column(name))
    for name in "kappa", "macro.f1":
        assert many.interval(name, replicates=20) == pytest.approx(
            few.interval(name, replicates=20)
        )
    assert many.to_dict()["classes"] == few.to_dict()["classes"]


def test_more_classes_occur_than_16_bits_can_number():
    true = np.arange(70_000)
    pred = np.where(true % 3, true, true[::-1])
    options = {"labels": range(70_000), "by": true % 2}
    lazy = fm.confusion(da.from_array(true, 40_000), pred, **options)
    f1s = [metrics.f1_score(true[i::2], pred[i::2], average="macro") for i in (0, 1)]
    for result in lazy, fm.confusion(true, pred, **options):
        assert result.accuracy() == np.mean(true == pred)
        assert result.groups.column("macro.f1") == pytest.approx(f1s)
    assert result.interval("kappa").value == pytest.approx(result.accuracy(), abs=1e-4)
    test = fm.compare(true, true, pred, "accuracy", labels=range(70_000))
    assert test.difference.value == pytest.approx(np.mean(true != pred))
    few = fm.confusion([0, 1], [0, 0], by=[0, 5])
    assert (few + result).groups.column("n").tolist() == [35_001, 35_000, 1]


def test_an_axis_of_scores_declares_its_classes():
    scores = np.random.default_rng(0).random((70_000, 6), "f4")
    scores[69_999, 0] = 2
    for given, axis in (scores, 0), (scores.T.copy(), 1):
        result = fm.confusion(scores.argmax(0), given, class_axis=axis, by=[0] * 6)
        assert (result.accuracy(), len(result.labels)) == (1, 70_000)


def test_the_report_of_a_million_classes(tmp_path):
    mpl.use("agg")
    true, pred = example(1_000_000)
    result = fm.confusion(true, pred, labels=range(1_000_000))
    data, text = json.loads(json.dumps(result.to_dict())), str(result)
    assert (data["labels"], data["absent_classes"]) == (np.unique(true).tolist(), 999_910)
    assert data["averages"]["macro"]["f1"] == pytest.approx(
        metrics.f1_score(true, pred, average="macro")
    )
    assert "90 occur, of 1,000,000" in text
    assert len(text.splitlines()) < 120
    assert len(result.plot("accuracy").get_yticklabels()) == 50
    result.report(tmp_path / "a.html")
    for ask in lambda: result.matrix, result.plot:
        with pytest.raises(fm.InputError, match="25,000"):
            ask()


def test_the_limits(monkeypatch):
    with pytest.raises(fm.InputError, match="more than 1,000,000 classes"):
        fm.confusion([0], [0], labels=range(10**12))
    with pytest.raises(fm.InputError, match="Axis 1 of y_logits has more than 1,000,000 classes"):
        fm.logits([0], np.broadcast_to(0.0, (1, 1_000_001)), class_axis=1)
    monkeypatch.setattr(layout, "MAX_WIDE_GROUPS", 5)
    with pytest.raises(fm.InputError, match="more than 5 groups"):
        fm.confusion([0] * 6, [0] * 6, labels=range(70_000), by=[*"abcdef"])
