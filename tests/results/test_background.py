"""A background is counted, but is left out of every average."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import classified
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import raster, table

TRUE, PRED = classified(400, 4)
SITES = np.arange(400) % 3


def averages(true, pred, labels=(1, 2, 3), weights=None):
    """What scikit-learn gives for only some of the classes."""
    scorers = {"iou": metrics.jaccard_score, "dice": metrics.f1_score}
    options = {"labels": list(labels), "sample_weight": weights}
    expected = {
        f"{mean}.{name}": scorer(true, pred, average=mean, **options)
        for mean in ("macro", "micro", "weighted")
        for name, scorer in scorers.items()
    }
    return expected | {
        "balanced_accuracy": metrics.recall_score(true, pred, average="macro", **options),
        "accuracy": metrics.accuracy_score(true, pred, sample_weight=weights),
    }


@pytest.mark.parametrize("weights", [None, np.arange(400) / 7])
def test_averages_leave_it_out_of_the_whole_and_of_each_group(weights):
    cm = fm.confusion(TRUE, PRED, background=[0, 3], by=SITES, sample_weight=weights)
    expected = averages(TRUE, PRED, (1, 2), weights)
    assert cm.figures(*expected) == pytest.approx(expected)
    for site, group in cm.groups.items():
        rows = site == SITES
        expected = averages(
            TRUE[rows], PRED[rows], (1, 2), weights if weights is None else weights[rows]
        )
        assert group.figures(*expected) == pytest.approx(expected)
        assert {name: cm.groups.column(name)[site] for name in expected} == pytest.approx(expected)


def test_it_is_kept_by_sums_files_and_other_ways_to_a_matrix(tmp_path):
    expected, scores = averages(TRUE, PRED), np.eye(4)[PRED]
    parts = [fm.confusion(TRUE[rows], PRED[rows], background=0) for rows in (TRUE > 0, TRUE == 0)]
    sum(parts).save(tmp_path / "a.npz")
    for result in (
        fm.load(tmp_path / "a.npz"),
        pickle.loads(pickle.dumps(sum(parts))),
        fm.confusion(TRUE, scores, class_axis=1, background=0),
        fm.logits(TRUE, scores, class_axis=1, background=0),
        fm.Confusion.from_matrix(metrics.confusion_matrix(TRUE, PRED), rows="true", background=0),
    ):
        assert result.figures(*expected) == pytest.approx(expected)
    assert sum(parts) != fm.confusion(TRUE, PRED)
    with pytest.raises(fm.InputError, match="differ in `background`"):
        parts[0] + fm.confusion(TRUE, PRED)


@pytest.mark.parametrize("clusters", [None, np.arange(400) // 4])
def test_the_mean_of_one_class_has_that_class_s_error(clusters):
    cm = fm.confusion(TRUE, PRED, background=[0, 1, 2], clusters=clusters)
    mean, alone = cm.interval("macro.dice"), cm.interval("dice", 3)
    assert mean[:2] == pytest.approx(alone[:2])
    assert mean[2:] == pytest.approx(alone[2:], abs=0.02)
    test = fm.compare(TRUE, PRED, TRUE, "macro.f1", background=[0, 1, 2], clusters=clusters)
    assert test.difference.value == pytest.approx(alone.value - 1)


def test_jobs_take_it(cli):
    expected = averages(TRUE, PRED)
    np.savetxt("t.csv", np.c_[TRUE, PRED], "%d", ",", header="t,p", comments="")
    for side, values in ("true", TRUE), ("pred", PRED):
        Path(side).mkdir()
        for tile, part in enumerate(values.reshape(2, 10, 20)):
            np.save(f"{side}/{tile}.npy", part)
    of_table = table.confusion("t.csv", true="t", pred="p", background="0")
    for result in of_table, raster.confusion("true", "pred", background=0, by_tile=True):
        assert result.figures(*expected) == pytest.approx(expected)
        assert result.to_dict()["background"] == [0]
        assert "Background" in str(result)
    Path("old.json").write_text(json.dumps(of_table.to_dict()))
    with pytest.raises(fm.InputError, match="differ in `background`"):
        table.confusion("t.csv", true="t", pred="p", baseline="old.json", require="change.kappa>=0")
    with pytest.raises(fm.InputError, match="`background` holds 7, which never occurs"):
        table.confusion("t.csv", true="t", pred="p", background=7)


def test_results_with_different_backgrounds_are_not_compared():
    first, second = (fm.confusion(TRUE, PRED, clusters=SITES, background=b) for b in (0, None))
    with pytest.raises(fm.InputError, match="differ in `background`"):
        first.compare(second, "macro.iou")


@pytest.mark.parametrize(
    ("classes", "background"), [((0, 1), "0"), ((0, 255), 0), ((0, 255), "not 255"), ("ab", "a")]
)
def test_a_score_that_is_cut_takes_it(classes, background):
    is_positive, score = TRUE > 1, PRED / 4
    frame = pd.DataFrame({"t": np.where(is_positive, *classes[::-1]), "s": score, "site": SITES})
    options = {"true": "t", "score": "s", "threshold": 0.5, "positive": classes[1], "by": "site"}
    result = table.confusion(frame, background=background, **options)
    expected = averages(is_positive, score >= 0.5, [True])
    assert result.figures(*expected) == pytest.approx(expected)
    by_site = [metrics.f1_score(is_positive[i::3], score[i::3] >= 0.5) for i in range(3)]
    assert result.groups.column("macro.dice") == pytest.approx(by_site)
    with pytest.raises(fm.InputError, match="`background` holds 7, but the truth holds"):
        table.confusion(frame, background=7, **options)


def test_another_name_of_a_figure_gets_that_figure_s_forms():
    with pytest.raises(fm.InputError, match=r"closest are 'f1\[class\]', 'm\w+\.f1'"):
        fm.confusion(TRUE, PRED).figures("dice")


@pytest.mark.parametrize(
    "options", [{"background": "sky"}, {"background": 9, "labels": range(4)}, {"background": 0.5}]
)
def test_a_background_that_cannot_be_a_class_is_refused(options):
    with pytest.raises(fm.InputError, match="`background`"):
        fm.confusion(TRUE, PRED, **options)
