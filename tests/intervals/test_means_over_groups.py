"""The interval of a mean over groups, and paired tests of two results that keep no rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")


def masks(cases=12, seed=0):
    """The truth and two models' predictions, for some cases of 10 by 10 pixels."""
    random = np.random.default_rng(seed)
    true = random.random((cases, 10, 10)) < 0.4
    errs = random.uniform(0.02, 0.2, (cases, 1, 1))
    a, b = (true ^ (random.random(true.shape) < errs + more) for more in (0, 0.04))
    return np.uint8(true), np.uint8(a), np.uint8(b)


def dice(true, pred):
    return 2 * (true & pred).sum((1, 2)) / (true.sum((1, 2)) + pred.sum((1, 2)))


def with_accuracies(accuracies, sizes=None, **keywords):
    """A result whose groups have these accuracies, by the weights of a hit and a miss."""
    count = len(accuracies)
    sizes = np.ones(count, int) if sizes is None else sizes
    weights = np.c_[accuracies, 1 - accuracies].repeat(sizes, 0).ravel()
    pred, by = np.tile([1, 0], sizes.sum()), np.arange(count).repeat(2 * sizes)
    return fm.confusion(np.ones_like(pred), pred, sample_weight=weights, by=by, **keywords)


def test_the_mean_dice_of_images_needs_no_clusters():
    true, pred, _ = masks()
    scores, cm = dice(true, pred), fm.confusion(true, pred, by=np.arange(12))
    estimate, wald = cm.interval("mean.f1[1]"), cm.interval("mean.f1", 1, method="wald")
    assert estimate[:2] == pytest.approx((scores.mean(), stats.sem(scores)))
    assert wald[2:] == pytest.approx(stats.norm.interval(0.95, scores.mean(), stats.sem(scores)))
    low, high = stats.t.interval(0.95, 11, scores.mean(), stats.sem(scores))
    assert 0 <= estimate.low <= low
    assert high - 1e-12 <= estimate.high <= 1
    assert cm.figures("mean.f1/1.low") == {"mean.f1/1.low": estimate.low}


@pytest.mark.parametrize("prefix", ["mean", "weighted_mean"])
@pytest.mark.parametrize("method", [None, "wald", "bootstrap"])
def test_many_groups_get_scipys_bootstrap(prefix, method):
    random = np.random.default_rng(1)
    accuracies, sizes = random.beta(2, 2, 400), random.integers(1, 6, 400)
    weights = sizes if prefix == "weighted_mean" else np.ones(400)
    expected = stats.bootstrap(
        (accuracies, weights),
        lambda values, weights, axis: np.average(values, axis, weights),
        paired=True,
        method="percentile",
        n_resamples=2000,
        random_state=random,
    )
    estimate = with_accuracies(accuracies, sizes).interval(f"{prefix}.accuracy", method=method)
    assert estimate.value == pytest.approx(np.average(accuracies, weights=weights))
    assert estimate.se == pytest.approx(expected.standard_error, rel=0.08)
    assert estimate[2:] == pytest.approx(expected.confidence_interval, abs=0.3 * estimate.se)


@pytest.mark.parametrize("accuracies", [[1, 1, 1, 1, 1], [0.99, 0.98, 0, 1, 0.97]])
def test_the_ends_of_skewed_figures_stay_in_their_range(accuracies):
    estimate = with_accuracies(np.array(accuracies)).interval("mean.accuracy")
    assert 0 <= estimate.low < estimate.high <= 1


def test_a_tally_is_not_taken_for_a_share():
    cm = fm.confusion([0, 0, 0, 1], [1, 1, 1, 1], by=[0, 1, 2, 2])
    assert cm.interval("mean.fp[1]").high > 1


def test_clusters_that_hold_several_groups_are_what_is_drawn():
    true, pred, _ = masks()
    case, patient = np.arange(12), np.arange(12) % 4
    by_patient = dice(true, pred).reshape(3, 4).mean(0)
    estimate = fm.confusion(true, pred, by=case, clusters=patient).interval("mean.f1[1]")
    assert estimate[:2] == pytest.approx((by_patient.mean(), stats.sem(by_patient)))
    alone = fm.confusion(true, pred, by=patient).interval("mean.f1[1]")
    assert fm.confusion(true, pred, by=patient, clusters=case).interval("mean.f1[1]") == alone
    with pytest.raises(fm.InputError, match="clusters span several groups"):
        fm.confusion(true, pred, by=case // 4, clusters=patient).interval("mean.f1[1]")


def test_one_group_has_no_interval():
    with pytest.warns(fm.UndefinedMetricWarning, match="two groups or more"):
        estimate = with_accuracies(np.array([0.75])).interval("mean.accuracy")
    assert estimate.value == 0.75
    assert np.isnan(estimate[1:]).all()


def test_a_rule_on_an_end(tmp_path):
    true, pred, _ = masks()
    rows = {"t": true.ravel(), "p": pred.ravel(), "case": np.arange(12).repeat(100)}
    pd.DataFrame(rows).to_csv(path := tmp_path / "t.csv")
    cm = table.confusion(path, true="t", pred="p", by="case", require="mean.f1[1].low>=0.5")
    expected = fm.confusion(true, pred, by=np.arange(12)).interval("mean.f1[1]").low
    assert cm.to_dict()["requirements"][0]["value"] == pytest.approx(expected)


def test_means_get_the_paired_t_test(tmp_path):
    true, a, b = masks(200)
    case = np.arange(200)
    total = sum(fm.confusion(true[part], a[part], by=case[part]) for part in np.split(case, 4))
    fm.confusion(true, b, by=case.astype(str)).save(tmp_path / "b.npz")
    test = total.compare(fm.load(tmp_path / "b.npz"), "mean.f1[1]")
    expected = stats.ttest_rel(dice(true, a), dice(true, b))
    assert test.z == pytest.approx(expected.statistic)
    low, high = expected.confidence_interval()
    assert test.difference.low <= low + 1e-12
    assert test.difference.high >= high - 1e-12
    assert test.difference[2:] == pytest.approx((low, high), abs=0.25 * (high - low))


def test_a_small_gain_in_many_groups_has_the_p_value_of_the_t_test():
    first, second = np.random.default_rng(0).beta(8, 2, (2, 200))
    test = with_accuracies(first).compare(with_accuracies(second), "mean.accuracy")
    assert test.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)


@pytest.mark.parametrize("groups", [5, 10, 30])
def test_a_steady_gain_in_few_groups_is_no_surer_than_that_no_group_fails(groups):
    second = np.random.default_rng(0).uniform(0.7, 0.8, groups)
    first = second * 1.1
    old, new = with_accuracies(second), with_accuracies(first)
    test = new.compare(old, "mean.accuracy")
    gain, loss = (first - second).mean(), first.mean()
    failing = gain / (gain + loss)  # the share of groups whose loss would cancel the others' gain
    assert test.p_value == pytest.approx(stats.binom.pmf(0, groups, failing))
    at_its_level = new.compare(old, "mean.accuracy", level=1 - test.p_value)
    assert at_its_level.difference.low == pytest.approx(0, abs=1e-12)


def test_a_group_that_only_one_has_the_figure_of_is_left_out():
    true, a, b = masks()
    a[0] = 0
    first, second = (fm.confusion(true, pred, by=np.arange(12)) for pred in (a, b))
    with pytest.warns(UserWarning, match="only one result has the figure: 0"):
        test = first.compare(second, "mean.precision[1]")
    precisions = [
        [metrics.precision_score(true[i].ravel(), pred[i].ravel()) for i in range(1, 12)]
        for pred in (a, b)
    ]
    assert test.z == pytest.approx(stats.ttest_rel(*precisions).statistic)


@pytest.mark.parametrize("figure", ["macro.iou", "recall[1]", "auc", "average_precision"])
def test_clusters_pair_results_as_they_pair_rows(figure):
    true, a, b = (mask.ravel() for mask in masks())
    case, make = np.arange(12).repeat(100), fm.confusion
    if figure in ("auc", "average_precision"):
        noise = np.random.default_rng(0).normal(size=(2, true.size))
        a, b, make = a + noise[0], b + noise[1], fm.roc
    first = sum(make(true[half], a[half], clusters=case[half]) for half in np.s_[::2, 1::2])
    second = make(true, b, clusters=case.astype(str), by=case % 2)
    test = first.compare(second, figure, replicates=200)
    expected = fm.compare(true, a, b, figure, clusters=case, replicates=200)
    assert test.difference == pytest.approx(expected.difference)
    assert test.p_value == pytest.approx(expected.p_value)


@pytest.mark.parametrize(("keyword", "figure"), [("by", "mean.accuracy"), ("clusters", "accuracy")])
@pytest.mark.parametrize(
    ("keys", "message"), [([0, 0, 2, 2], "only one has the"), ([0, 1, 1, 1], "differ in size")]
)
def test_other_samples_are_refused(keyword, figure, keys, message):
    first = fm.confusion([0, 1, 0, 1], [0, 1, 1, 1], **{keyword: [0, 0, 1, 1]})
    second = fm.confusion([0, 1, 0, 1], [0, 1, 0, 0], **{keyword: keys})
    with pytest.raises(fm.InputError, match=message):
        first.compare(second, figure)


def test_results_without_keys_cannot_be_paired():
    cm = fm.confusion([0, 1, 0, 1], [0, 1, 1, 1])
    with pytest.raises(fm.InputError, match="same `clusters`"):
        cm.compare(cm, "accuracy")
    with pytest.raises(fm.InputError, match="needs the groups"):
        cm.compare(cm, "mean.accuracy")
    with pytest.raises(fm.InputError, match="give another Confusion"):
        cm.compare(fm.roc([0, 1], [0.1, 0.9]), "accuracy")
