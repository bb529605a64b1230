"""A score for each class."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from samples import classified
from scipy.special import softmax
from sklearn.metrics import log_loss, roc_auc_score

import fastmetrics as fm
from fastmetrics import table

NAMES = np.array(["oak", "ash", "elm", "fir"])


def probabilities(size=240, seed=0):
    true, pred = classified(size, 4, seed)
    votes = np.random.default_rng(seed).integers(1, 4, (size, 4)) + 2 * np.eye(4)[pred]
    return true, votes / votes.sum(1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
def test_against_scikit_learn(seed, small_chunks):
    true, scores = probabilities(seed=seed)
    result = fm.multiclass_roc(true, scores, threads=1 + seed)
    for average in "macro", "weighted":
        assert result.auc(average) == pytest.approx(
            roc_auc_score(true, scores, multi_class="ovr", average=average)
        )
    assert result.auc("hand_till") == pytest.approx(roc_auc_score(true, scores, multi_class="ovo"))
    assert result[2].auc() == fm.roc(true == 2, scores[:, 2]).auc()
    turned = fm.multiclass_roc(true, -scores, lower_is_positive=True)
    assert turned.to_dict()["overall"] == pytest.approx(result.to_dict()["overall"])


def test_weights_are_repeats(small_chunks):
    true, scores = probabilities()
    weights = np.random.default_rng(1).integers(4, size=true.size)
    weighted = fm.multiclass_roc(true, scores, sample_weight=weights)
    repeated = fm.multiclass_roc(true.repeat(weights), scores.repeat(weights, axis=0))
    for average in "macro", "weighted", "hand_till":
        assert weighted.auc(average) == pytest.approx(repeated.auc(average))


def test_columns_are_matched_by_name_and_never_by_an_assumed_order():
    true, scores = probabilities()
    expected = fm.multiclass_roc(true, scores).auc("hand_till")
    frame = pd.DataFrame(scores, columns=NAMES)
    for given, labels in [
        (frame, None),
        (frame, sorted(NAMES)),
        (pl.from_pandas(frame.add_prefix("p_")), None),
        (dict(frame.rename(columns=str.upper).items()), None),
        (xr.DataArray(scores, {"tree": NAMES}, ["sample", "tree"]), None),
        (scores, NAMES),
        (frame.set_axis(list("wxyz"), axis=1), NAMES),
    ]:
        assert fm.multiclass_roc(NAMES[true], given, labels=labels).auc("hand_till") == expected
    for truth, given in (NAMES[true], scores), (true + 1, scores), (NAMES[true], frame.iloc[:, :3]):
        with pytest.raises(fm.InputError, match=r"No score is known.*`labels`"):
            fm.multiclass_roc(truth, given)


def test_declared_classes_outrank_names_that_only_resemble_them():
    true, scores = probabilities()
    frame = pd.DataFrame(scores, columns=["p1", "p2", "p3", "p4"])
    assert fm.multiclass_roc(true, frame, labels=range(4)) == fm.multiclass_roc(true, scores)
    with pytest.raises(fm.InputError, match="class 0"):
        fm.multiclass_roc(true, frame)


def test_images_need_their_class_axis():
    true, scores = probabilities()
    images = true.reshape(2, 10, 12), scores.reshape(2, 10, 12, 4).transpose(0, 3, 1, 2)
    assert fm.multiclass_roc(*images, class_axis=1).auc() == fm.multiclass_roc(true, scores).auc()
    with pytest.raises(fm.InputError, match="class_axis"):
        fm.multiclass_roc(*images)


def test_a_class_that_never_occurs_is_left_out():
    true, scores = probabilities()
    result = fm.multiclass_roc(true, scores, ignore_true=3)
    with pytest.warns(fm.UndefinedMetricWarning, match="leave out 3"):
        assert result.auc() == pytest.approx(np.mean([result[i].auc() for i in range(3)]))


def test_results_add_by_label_and_keep_no_hold_on_their_input():
    true, scores = probabilities()
    expected = fm.multiclass_roc(true, scores).to_dict()
    columns = np.asfortranarray(scores)
    first = fm.multiclass_roc(true[:99], columns[:99])
    second = fm.multiclass_roc(true[99:], columns[99:, [1, 2, 3, 0]], labels=[1, 2, 3, 0])
    columns[:] = 0
    assert (first + second).to_dict() == expected


@pytest.mark.parametrize("seed", range(10))
def test_hand_and_till_with_fractional_weights(seed):
    random = np.random.default_rng(seed)
    true, scores, weights = (
        random.integers(3, size=200),
        random.random((200, 3)),
        random.random(200),
    )
    pairs = [(i, np.isin(true, [i, j])) for i, j in itertools.permutations(range(3), 2)]
    aucs = [
        roc_auc_score(true[rows] == i, scores[rows, i], sample_weight=weights[rows])
        for i, rows in pairs
    ]
    result = fm.multiclass_roc(true, scores, sample_weight=weights)
    assert result.auc("hand_till") == pytest.approx(np.mean(aucs), abs=1e-12)


def test_scores_that_add_up_to_more_than_1_have_no_losses():
    true, scores = probabilities()
    result = fm.multiclass_roc(true, scores * 1.1)
    for figure in result.log_loss, result.brier, result.ece:
        with pytest.raises(fm.InputError, match=r"add up to 1\.1"):
            figure()
    assert result.top_k_accuracy(1) == np.mean(scores.argmax(1) == true)


def test_logits_are_ranked_by_their_softmax():
    random = np.random.default_rng(0)
    true = random.integers(3, size=200)
    logits = random.normal(size=(200, 3)) + np.eye(3)[true] + random.normal(0, 900, (200, 1))
    shares, result = softmax(logits, axis=1), fm.multiclass_roc(true, logits, logits=True)
    assert result.auc() == pytest.approx(roc_auc_score(true, shares, multi_class="ovr"))
    assert result.log_loss() == pytest.approx(log_loss(true, shares))
    with pytest.warns(UserWarning, match="`logits=True`"):
        assert fm.multiclass_roc(true, logits) == fm.multiclass_roc(true, logits, logits=False)
    with pytest.raises(fm.InputError, match="softmax is undefined"):
        fm.multiclass_roc([0], [[0, np.inf]], logits=True)


@pytest.mark.filterwarnings("ignore:The AUC is below")
@pytest.mark.parametrize("options", [{}, {"cluster": "c"}, {"weight": "w"}])
def test_the_roc_of_a_class_keeps_the_groups(options):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.random((200, 3)), columns=["p0", "p1", "p2"])
    frame["t"], frame["g"], frame["c"] = (rng.integers(n, size=200) for n in (3, 4, 20))
    frame["w"] = rng.random(200)
    frame.loc[frame.g == 3, "t"] = 9  # a group whose rows are all skipped
    options = options | {"true": "t", "by": "g", "ignore_true": 9}
    roc = table.roc(frame, class_scores="p0,p1,p2", **options)[2]
    alone = table.roc(frame, score="p2", positive=2, one_vs_rest=True, **options)
    assert list(roc.groups) == [0, 1, 2, 3]
    assert roc.groups[3].skipped == alone.groups[3].skipped
    for key, rows in frame[frame.g < 3].groupby("g"):
        weights = rows.w if "weight" in options else None
        wanted = roc_auc_score(rows.t == 2, rows.p2, sample_weight=weights)
        assert roc.groups[key].auc() == pytest.approx(wanted)
        assert roc.groups.column("auc")[key] == pytest.approx(wanted)
    if "cluster" in options:
        assert roc.groups[1].interval() == alone.groups[1].interval()
        assert roc.interval() == alone.interval()
