"""Log loss, Brier score, reliability and their kin, beside scikit-learn."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import classified, scored
from scipy import special
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import fastmetrics as fm
from fastmetrics._ordering import by_group

SIZE = 900
POSITIVE, LOGITS = scored(SIZE)
PROBABILITY = special.expit(LOGITS - 1)
WEIGHTS = np.arange(SIZE) % 4 / 3
TRUE, PRED = classified(SIZE)
SHARES = special.softmax(np.eye(4)[PRED] + np.random.default_rng(1).normal(size=(SIZE, 4)), axis=1)


def close(expected):
    return pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_losses_and_their_parts(dtype, weights, small_chunks):
    scores = PROBABILITY.astype(dtype)
    roc, data = fm.roc(POSITIVE, scores, sample_weight=weights), (POSITIVE, np.float64(scores))
    brier = metrics.brier_score_loss(*data, sample_weight=weights)
    assert roc.brier() == close(brier)
    assert roc.log_loss() == close(metrics.log_loss(*data, sample_weight=weights))
    fitted = (
        IsotonicRegression(out_of_bounds="clip").fit(data[1], POSITIVE, weights).predict(data[1])
    )
    best = metrics.brier_score_loss(POSITIVE, fitted, sample_weight=weights)
    base = np.average(POSITIVE, weights=weights)
    spread = base * (1 - base)
    assert roc.brier_parts() == pytest.approx((brier - best, spread - best, spread), rel=1e-10)


@pytest.mark.parametrize("bins", [1, 7, 10, 1000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_reliability_with_scores_on_the_edges(dtype, bins, small_chunks):
    scores = PROBABILITY.round(1).astype(dtype)
    roc = fm.roc(POSITIVE, scores)
    observed, predicted = calibration_curve(POSITIVE, scores, n_bins=bins)
    found = roc.reliability(bins)
    assert (found.observed, found.predicted) == (close(observed), close(predicted))
    assert found.n.sum() == SIZE
    assert roc.ece(bins) == close(found.n @ abs(observed - predicted) / SIZE)


def test_the_figures_do_not_depend_on_how_the_work_is_split(request):
    def figures(rows):
        roc, each = (
            fm.roc(POSITIVE[rows], PROBABILITY[rows]),
            fm.multiclass_roc(TRUE[rows], SHARES[rows]),
        )
        return [(r.log_loss(), r.brier(), r.ece()) for r in (roc, each)], roc.brier_parts()

    wanted = figures(np.arange(SIZE))
    request.getfixturevalue("small_chunks")
    assert figures(np.arange(SIZE)[::-1]) == wanted


def test_nothing_is_clipped():
    assert fm.roc([0, 1], [0, 1]).log_loss() == 0
    assert fm.roc([0, 0], [1e-300, 1e-300]).log_loss() == 1e-300
    assert fm.roc([0, 1, 1], [0, 1, 0], sample_weight=[1, 1, 0]).log_loss() == 0
    assert fm.multiclass_roc([0, 1], [[1, 0], [1, 0]]).log_loss() == math.inf
    with pytest.warns(UserWarning, match="infinite"):
        assert math.isnan(fm.compare([0, 1], [0, 0], [0.5, 0.5], "log_loss").p_value)
    with pytest.warns(UserWarning, match="infinite"):
        failed = fm.roc([0, 1, 1], [0.2, 1, 0]).interval("log_loss")
    assert failed.value == math.inf
    assert math.isnan(failed.low)


@pytest.mark.parametrize("name", ["log_loss", "brier", "ece", "reliability", "brier_parts"])
def test_what_is_no_probability_is_refused(name):
    for scores, words in ([0.5, 1.25], "1.25"), ([-0.1, 0.5], "-0.1"), ([0, np.inf], "inf"):
        with pytest.raises(fm.InputError, match=f"from 0 to 1, but a score is {words}\\."):
            getattr(fm.roc([0, 1], scores), name)()
    with pytest.raises(fm.InputError, match="lower_is_positive"):
        getattr(fm.roc([0, 1], [0.2, 0.1], lower_is_positive=True), name)()


def test_without_samples_they_are_undefined():
    for result in fm.roc([], []), fm.multiclass_roc([0], [[0.5, 0.5]], where=[False]):
        for figure in result.log_loss, result.brier, result.ece:
            with pytest.warns(fm.UndefinedMetricWarning, match="no samples"):
                assert math.isnan(figure())
    assert fm.roc([], []).reliability().n.size == 0


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_score_for_each_class(weights):
    result, given = (
        fm.multiclass_roc(TRUE, SHARES, sample_weight=weights),
        {"sample_weight": weights},
    )
    assert result.log_loss() == close(metrics.log_loss(TRUE, SHARES, **given))
    assert result.brier() == close(metrics.brier_score_loss(TRUE, SHARES, **given))
    for k in 1, 2, 3:
        assert result.top_k_accuracy(k) == close(
            metrics.top_k_accuracy_score(TRUE, SHARES, k=k, **given)
        )
    for average in "macro", "weighted":
        wanted = metrics.average_precision_score(TRUE, SHARES, average=average, **given)
        assert result.average_precision(average) == close(wanted)
    assert result.ece(15) == fm.roc(SHARES.argmax(1) == TRUE, SHARES.max(1), **given).ece(15)
    two = fm.multiclass_roc(POSITIVE * 1, np.column_stack([1 - PROBABILITY, PROBABILITY]), **given)
    assert two.brier() == close(fm.roc(POSITIVE, PROBABILITY, **given).brier())


def test_the_top_class_is_the_first_largest():
    ties = SHARES.round(1)
    wanted = fm.confusion(TRUE, ties, class_axis=1).accuracy()
    assert fm.multiclass_roc(TRUE, ties).top_k_accuracy(1) == wanted
    assert fm.multiclass_roc(TRUE, -ties, lower_is_positive=True).top_k_accuracy(1) == wanted
    assert fm.multiclass_roc(TRUE, ties).top_k_accuracy(4) == 1
    with pytest.warns(UserWarning, match="do not add up to 1"):
        fm.multiclass_roc(TRUE, SHARES / 2).log_loss()
    with pytest.raises(fm.InputError, match="`k` is 0"):
        fm.multiclass_roc(TRUE, ties).top_k_accuracy(0)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("large", [20, 4096])
def test_the_columns_of_groups(weights, large, monkeypatch):
    monkeypatch.setattr(by_group, "LARGE", large)
    keys = np.sqrt(np.arange(SIZE) + 2).astype(int)
    groups = fm.roc(POSITIVE, PROBABILITY, sample_weight=weights, by=keys).groups
    for name in "log_loss", "brier", "ece":
        assert groups.column(name) == close([getattr(own, name)() for own in groups.values()])


@pytest.mark.slow
def test_the_command(cli):
    columns = {
        "y": POSITIVE,
        "p": PROBABILITY,
        "raw": LOGITS,
        "hard": PROBABILITY.round(),
        "t": TRUE,
    }
    pd.DataFrame(columns | {f"p{i}": SHARES[:, i] for i in range(4)}).to_csv("t.csv")
    flags, roc = ("roc", "t.csv", "--true", "y", "--score"), fm.roc(POSITIVE, PROBABILITY)
    found = cli.json(
        *flags, "p", "--calibration", "--bootstrap", 50, "--by", "t", "--html", "r.html"
    )
    assert [found["overall"][key] for key in ("log_loss", "brier", "ece")] == [
        roc.log_loss(),
        roc.brier(),
        roc.ece(),
    ]
    assert pd.DataFrame(found["reliability"]).to_dict("list") == {
        k: v.tolist() for k, v in roc.reliability()._asdict().items()
    }
    assert found["intervals"]["brier"] == roc.interval("brier", replicates=50)._asdict()
    assert "brier" in found["across_groups"]
    assert "reliability" not in cli.json(*flags, "p")
    (gate,) = cli.json(*flags, "p", "--require", "brier<0.3")["requirements"]
    assert gate["value"] == roc.brier()
    assert ",reliability.observed," in cli(*flags, "p", "--calibration", "--format", "csv").out
    cli.refuses(*flags, "raw", "--calibration", saying="from 0 to 1")
    cli.refuses(*flags, "p", "--calibration", "--sketch", saying="--calibration")

    certain = *flags, "hard", "--calibration", "--bootstrap", 20, "--by", "t"
    assert cli.json(*certain)["overall"]["log_loss"] == "inf"
    assert (
        cli(*certain, "--require", "log_loss<9", "--html", "r.html", "--groups", "g.csv").status
        == 1
    )
    assert cli.json(*certain, "--require", "log_loss>9")["requirements"][0]["value"] == "inf"
    assert pd.read_csv("g.csv").log_loss.tolist() == [math.inf] * 4

    each = fm.multiclass_roc(TRUE, SHARES)
    found = cli.json(
        "roc",
        "t.csv",
        "--true",
        "t",
        "--class-scores",
        "p0,p1,p2,p3",
        "--calibration",
        "--require",
        "top_2_accuracy>0",
    )
    assert (found["overall"]["ece"], found["requirements"][0]["value"]) == (
        each.ece(),
        each.top_k_accuracy(2),
    )
