"""The ROC is what sorting by hand gives, whatever the dtype, ties, weights and threads."""

import math
import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from samples import SCORE_DTYPES, awkward, scored, scores_of
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._ordering import ranges, runs
from fastmetrics._ordering.rows import in_slices


def assert_path(roc, positive, scores, weights=None):
    thresholds, tp, fp = zip(*naive.points(positive, scores, weights), strict=True)
    curve = roc.curve()
    assert math.isnan(curve.thresholds[0])
    assert curve.thresholds[1:].tolist() == list(thresholds)
    assert curve.tpr == pytest.approx([0, *(float(v / tp[-1]) for v in tp)], abs=1e-14)
    assert curve.fpr == pytest.approx([0, *(float(v / fp[-1]) for v in fp)], abs=1e-14)
    assert (curve.tpr[-1], curve.fpr[-1], curve.flagged[-1]) == (1, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", SCORE_DTYPES)
@pytest.mark.parametrize("seed", range(4))
def test_any_dtype_ranks_exactly(dtype, seed, small_chunks):
    random = np.random.default_rng(seed)
    size = [20, 500][seed // 2]
    scores, positive = scores_of(dtype, size, random), np.arange(size) % 3 == 0
    weights = random.random(size) * (np.arange(size) % 5 > 0) if seed % 2 else None
    roc = fm.roc(positive, scores, sample_weight=weights, threads=1 + seed)
    assert_path(roc, positive, scores, weights)
    assert roc.auc() == pytest.approx(naive.auc(positive, scores, weights), abs=1e-14)
    assert (roc.n, roc.positives, roc.negatives) == (size, positive.sum(), (~positive).sum())
    turned = fm.roc(positive, scores, sample_weight=weights, lower_is_positive=True)
    assert turned.auc() == pytest.approx(1 - roc.auc(), abs=1e-14)
    assert turned.curve().thresholds[1:].tolist() == roc.curve().thresholds[:0:-1].tolist()
    for threshold in scores[:5]:
        for result, flagged in (roc, scores >= threshold), (turned, scores <= threshold):
            expected = naive.matrix(positive, flagged, weights, [False, True])[1]
            assert result.at(threshold=threshold).matrix == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_against_scikit_learn(seed, small_chunks):
    positive, scores = scored(400, seed, [None, 1, 0][seed % 3])
    weighted = {"sample_weight": np.random.default_rng(seed).random(400) if seed % 2 else None}
    lower = seed % 4 > 1
    roc = fm.roc(positive, -scores if lower else scores, lower_is_positive=lower, **weighted)
    for max_fpr in None, 0.01, 0.3, 1:
        expected = metrics.roc_auc_score(positive, scores, max_fpr=max_fpr, **weighted)
        assert roc.auc(max_fpr=max_fpr) == pytest.approx(expected, abs=1e-13)
    expected = metrics.average_precision_score(positive, scores, **weighted)
    assert roc.average_precision() == pytest.approx(expected, abs=1e-13)
    precision, recall, _ = metrics.precision_recall_curve(positive, scores, **weighted)
    assert roc.pr_curve().precision == pytest.approx(precision[::-1])
    assert roc.pr_curve().recall == pytest.approx(recall[::-1])
    fpr, tpr, _ = metrics.roc_curve(positive, scores, **weighted)
    assert roc.ks() == pytest.approx(abs(tpr - fpr).max())
    flagged, captured, _ = roc.cap_curve()
    share = np.average(positive, weights=weighted["sample_weight"])
    assert roc.accuracy_ratio() == pytest.approx(
        (np.trapezoid(captured, flagged) - 0.5) / ((1 - share) / 2)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", awkward(10))
def test_large_inputs_at_the_real_chunk_sizes(name):
    positive, scores = awkward(700_001)[name]
    scores = scores.astype(np.float32)
    roc = fm.roc(positive, scores)
    assert roc.auc() == pytest.approx(metrics.roc_auc_score(positive, scores), abs=1e-13)
    assert roc.to_dict() == fm.roc(positive[::-1], scores[::-1], threads=5).to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("name", awkward(10))
def test_large_weighted_inputs_of_64_bits(name):
    positive, scores = awkward(200_001)[name]
    weights = np.random.default_rng(0).random(scores.size, np.float32).round(2)
    roc = fm.roc(positive, scores, sample_weight=weights)
    expected = metrics.roc_auc_score(positive, scores, sample_weight=weights.astype(float))
    assert roc.auc() == pytest.approx(expected, abs=1e-12)
    assert np.array_equal(roc.curve().thresholds[:0:-1], np.unique(scores[weights > 0]))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("decimals", [2, 4])
def test_many_weighted_scores_with_ties(dtype, scale, decimals):
    random = np.random.default_rng(0)
    positive, weights = random.random(90_001) < 0.3, random.random(90_001) + 0.01
    scores = (random.standard_normal(positive.size) + positive).round(decimals).astype(dtype)
    roc = pickle.loads(pickle.dumps(fm.roc(positive, scores, sample_weight=weights * scale)))
    for ours, theirs in (
        (roc.auc(), metrics.roc_auc_score),
        (roc.average_precision(), metrics.average_precision_score),
    ):
        assert ours == pytest.approx(theirs(positive, scores, sample_weight=weights), abs=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64])
@pytest.mark.parametrize("groups", [100, 30_000])
def test_the_auc_of_many_groups_is_their_rank_sum(dtype, groups):
    random = np.random.default_rng(0)
    key, positive = random.integers(groups, size=300_000), random.random(300_000) < 0.3
    scores = (300 * (random.standard_normal(key.size) + positive)).astype(int).astype(dtype)
    ranks = pd.Series(np.unique(scores, return_inverse=True)[1]).groupby(key).rank()
    p, n = (pd.Series(side).groupby(key).sum() for side in (positive, ~positive))
    expected = ((ranks * positive).groupby(key).sum() - p * (p + 1) / 2) / (p * n)
    aucs = fm.roc(positive, scores, by=key).groups.column("auc")
    assert np.array_equal(aucs, expected, equal_nan=True)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("size", [2, 511, 512, 513, 1024, 1025, 5000])
def test_average_precision_is_identical_from_keys_and_from_steps(size, lower):
    positive, scores = scored(size, decimals=2)
    positive[0], scores = True, abs(scores)
    expected = metrics.average_precision_score(positive, -scores if lower else scores)
    from_keys, from_steps = (
        fm.roc(positive, scores, sample_weight=weights, lower_is_positive=lower).average_precision()
        for weights in (None, np.ones(size))
    )
    assert from_keys == from_steps == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["random", "saturated near 1", "many powers of ten"])
def test_ranges_stay_small_however_the_scores_are_spread(name, dtype):
    positive, scores = awkward(1_000_000)[name]
    samples = in_slices(scores.astype(dtype), positive, None, 100_000)
    for unsorted in ranges.partition(samples, 1):
        assert unsorted.keys.size < 4 * ranges.RANGE or np.ptp(unsorted.keys) <= 1


@pytest.mark.parametrize("decimals", [None, 0])
def test_a_share_cuts_ties_pro_rata(decimals, small_chunks):
    positive, scores = scored(100, 1, decimals)
    roc = fm.roc(positive, scores)
    for share in 0, 0.07, 0.333, 0.5, 1:
        assert roc.captured(share) == pytest.approx(naive.captured(positive, scores, share))
        assert roc.at(flagged=share).matrix[:, 1].sum() == pytest.approx(100 * share)
    ends = [naive.captured(positive, scores, i / 7) for i in range(8)]
    for i, row in enumerate(roc.gains(7), 1):
        found = (ends[i] - ends[i - 1]) * positive.sum()
        rate = found / (100 / 7)
        assert row == pytest.approx(
            (i, 100 / 7, found, rate, ends[i], rate / positive.mean(), ends[i] * 7 / i)
        )
    assert (roc.at(flagged=0.07).matrix.dtype.kind == "i") == (decimals is None)


MERITS = {
    "youden": lambda tp, fp, p, n: tp * n - fp * p,
    "closest": lambda tp, fp, p, n: -(((p - tp) * n) ** 2) - (fp * p) ** 2,
    "f1": lambda tp, fp, p, n: 2 * tp / (tp + fp + p),
    "precision": lambda tp, fp, p, n: tp / (tp + fp),
    "recall": lambda tp, fp, p, n: tp,
    "cost": lambda tp, fp, p, n: -(fp + 3 * (p - tp)),
}


@pytest.mark.parametrize("by", MERITS)
@pytest.mark.parametrize(
    "limits", [{}, {"min_precision": 0.5}, {"min_recall": 0.8}, {"max_fpr": 0.2}]
)
def test_best_threshold_is_the_first_of_the_optima(by, limits, small_chunks):
    for seed in range(8):
        scores = scored(60, seed, 1)[1] + (positive := np.arange(60) < 20)
        allowed = [
            (threshold, tp, fp)
            for threshold, tp, fp in naive.points(positive, scores)
            if tp / (tp + fp) >= limits.get("min_precision", 0)
            and tp / 20 >= limits.get("min_recall", 0)
            and fp / 40 <= limits.get("max_fpr", 1)
        ]
        if by != "precision" and limits.keys() <= {"max_fpr"}:
            allowed.append((np.inf, 0, 0))
        threshold, tp, fp = max(allowed, key=lambda point: MERITS[by](*point[1:], 20, 40))
        costs = {"cost_fp": 0.1, "cost_fn": 0.3} if by == "cost" else {}
        best = fm.roc(positive, scores).best_threshold(by, **costs, **limits)
        assert (best.threshold, best.confusion.counts(True)[:2]) == (threshold, (tp, fp))


def test_best_threshold_says_when_there_is_none():
    roc = fm.roc([0, 1, 0], [3, 2, 1])
    with pytest.raises(fm.InputError, match=r"No threshold meets `min_precision=0\.9`"):
        roc.best_threshold(min_precision=0.9)
    with pytest.raises(fm.InputError, match="go together"):
        roc.best_threshold("cost")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("first", [9, np.inf])
@pytest.mark.parametrize(
    "goal",
    [
        {"by": "cost", "cost_fp": 1, "cost_fn": 1},
        {"by": "youden", "max_fpr": 0.7},
        {"by": "closest", "max_fpr": 0.7},
        {"by": "recall", "max_fpr": 0},
        {"by": "f1", "max_fpr": 0},
    ],
)
def test_the_best_threshold_may_flag_nothing(goal, first, sign):
    roc = fm.roc([0, 0, 0, 1], sign * np.array([first, 8, 7, 1]), lower_is_positive=sign < 0)
    best = roc.best_threshold(**goal)
    assert best.confusion.matrix.tolist() == [[3, 0], [1, 0]]
    assert roc.at(threshold=best.threshold) == best.confusion


@pytest.mark.parametrize("max_points", [2, 3, 40, 300, 301, 1000])
def test_thinned_curves_stay_on_the_curve(max_points, small_chunks):
    roc = fm.roc(*scored(300))
    whole, thin = roc.curve(), roc.curve(max_points=max_points)
    assert thin.fpr.size <= max_points
    assert (thin.fpr.size == 301) == (max_points >= 301)
    assert set(zip(thin.fpr, thin.tpr, strict=True)) <= set(zip(whole.fpr, whole.tpr, strict=True))
    assert (thin.fpr[0], thin.tpr[0], thin.fpr[-1], thin.tpr[-1]) == (0, 0, 1, 1)
    assert np.diff(thin.fpr + thin.tpr).max() <= 2 / (max_points - 1) + 1 / roc.positives


@pytest.mark.parametrize(
    ("positive", "scores", "auc"),
    [
        ([1, 0, 0], [1e-10, 0, 0], 1),
        ([1, 0, 1, 0], [99.0, 98.0, 99.5, 98.5], 1),
        ([0, 1], [0.1, np.nextafter(0.1, 1)], 1),
        ([0, 1], [2**62, 2**62 + 1], 1),
        ([1, 0, 1, 0], [0.9, 0.9, 0.5, 0.1], 0.625),
        ([1, 0, 1], [0.3, 0.3, 0.3], 0.5),
        ([1, 0], [0.0, -0.0], 0.5),
        ([1, 1, 0, 0], [1, 3, 2, 4], 0.25),
        ([-1, 1], [-np.inf, np.inf], 1),
    ],
)
def test_faults_of_other_tools(positive, scores, auc):
    assert fm.roc(positive, scores).auc() == auc


def test_ks_is_absolute():
    assert fm.roc([1, 1, 0, 0], [1, 2, 3, 4]).ks() == 1


@pytest.mark.parametrize("truth", [[], [0, 0], [1, 1]])
def test_one_class_is_undefined(truth):
    roc = fm.roc(truth, [0.1, 0.2][: len(truth)])
    with pytest.warns(fm.UndefinedMetricWarning, match="positives"):
        data = roc.to_dict()
    assert data["overall"]["auc"] is data["overall"]["ks"] is None
    with pytest.warns(fm.UndefinedMetricWarning):
        assert len(roc.curve().fpr) == len(roc.gains(len(truth) + 1)) == len(truth) + 1


def test_a_zero_weight_adds_no_point():
    roc = fm.roc([0, 1, 1], [0.1, 0.5, 0.9], sample_weight=[1, 0, 1])
    assert roc.curve().thresholds[1:].tolist() == [0.9, 0.1]
    assert roc.positives == 2


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_weights(scale):
    positive, scores = scored(200)
    plain, scaled = (
        fm.roc(positive, scores),
        fm.roc(positive, scores, sample_weight=np.full(200, scale)),
    )
    assert scaled.to_dict()["overall"] == pytest.approx(plain.to_dict()["overall"])
    assert scaled.best_threshold("closest").threshold == plain.best_threshold("closest").threshold


def test_equal_weights_do_not_drift():
    positive, scores = scored(2_000_000, decimals=5)
    weighted = fm.roc(positive, scores, sample_weight=np.full(scores.size, 0.1))
    plain = fm.roc(positive, scores)
    assert weighted.to_dict()["overall"] == pytest.approx(plain.to_dict()["overall"], abs=1e-14)


def test_pairs_past_64_bits():
    roc = fm.roc([0, 1, 0, 1], np.uint8([1, 1, 2, 3]))
    for _ in range(40):
        roc += roc
    assert (roc.n, roc.auc()) == (2**42, 0.625)


def test_a_threshold_is_rounded_to_float_scores():
    assert fm.roc([1, 0], np.float32([0.7, 0.2])).at(threshold=0.7).accuracy() == 1
    assert fm.roc([1, 0], np.float16([0.1, 0.0])).at(threshold=0.1).accuracy() == 1
    assert fm.roc([1, 0], [3, 2]).at(threshold=2.5).accuracy() == 1
    assert fm.roc([1, 0], [3, 2]).at(threshold=9).labels == (False, True)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ([1, 2, 2], {}, "not implied.*`pos_label`"),
        (["a", "b", "a"], {}, "not implied"),
        ([-1, 0, 1], {}, "not implied"),
        ([0, 1, 255], {"pos_label": 1}, "ignore_true.*one_vs_rest"),
        ([0, 1, 1], {"pos_label": "1"}, "mix text"),
        (["no", "yes", "no"], {"pos_label": "Yes"}, "Check `pos_label`"),
        ([0, 0.5, 1], {}, "not a class label"),
        ([0, np.nan, 1], {}, "missing value"),
    ],
)
def test_the_positive_class_is_never_guessed(truth, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.roc(truth, [1, 2, 3], **options)


def test_a_third_label_in_another_chunk(small_chunks):
    with pytest.raises(fm.InputError, match="apart from the positive"):
        fm.roc([0, 1] * 100 + [2, 1] * 100, range(400), pos_label=1)


@pytest.mark.parametrize(
    ("scores", "message"), [([1, np.nan], "missing"), (["1", "2"], "not a number")]
)
def test_bad_scores(scores, message):
    with pytest.raises(fm.InputError, match=f"y_score.*{message}"):
        fm.roc([0, 1], scores)


def test_skipping_and_one_vs_rest(small_chunks):
    random = np.random.default_rng(0)
    truth, scores, where = (
        random.choice(list("abcx"), 300),
        random.integers(9, size=300),
        random.random(300) < 0.8,
    )
    roc = fm.roc(
        truth,
        scores,
        pos_label="b",
        one_vs_rest=True,
        ignore_true="x",
        ignore_score=[0, 8],
        where=where,
    )
    no_truth, no_score = truth == "x", scores % 8 == 0
    used = where & ~no_truth & ~no_score
    assert_path(roc, truth[used] == "b", scores[used])
    assert (
        roc.skipped
        == fm.confusion(no_truth, no_score, where=where, ignore_true=1, ignore_pred=1).skipped
    )


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_group_is_its_own_roc(dtype, weighted, small_chunks):
    random = np.random.default_rng(0)
    positive, scores = random.random(900) < 0.5, scores_of(dtype, 900, random)
    groups, weights = (
        random.choice(list("cab"), 900),
        random.integers(3, size=900) if weighted else None,
    )
    positive[groups == "c"] = True
    found = fm.roc_by(groups, positive, scores, sample_weight=weights, ignore_score=1)
    assert list(found) == ["a", "b", "c"]
    for key, roc in found.items():
        own = groups == key
        assert roc == fm.roc(
            positive[own],
            scores[own],
            sample_weight=weights[own] if weighted else None,
            ignore_score=1,
        )


def test_adding_widens_without_loss(small_chunks):
    random = np.random.default_rng(0)
    parts = [scores_of(dtype, 90, random) for dtype in ("f4", "f8", "u1", "i4", "f2", "u4")]
    positive = np.arange(90) % 2 == 0
    total = sum(fm.roc(positive, part) for part in parts)
    everything = np.tile(positive, 6), np.concatenate(parts, dtype=float)
    assert_path(total, *everything)
    mixed = total + fm.roc([True], [0.5], sample_weight=[2.5])
    assert_path(
        mixed, np.append(everything[0], True), np.append(everything[1], 0.5), [1] * 540 + [2.5]
    )
    assert pickle.loads(pickle.dumps(mixed)) == mixed != total
    with pytest.raises(fm.InputError, match="No dtype holds"):
        total + fm.roc([True], [2**53 + 1])


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ([0, 1], {"pos_label": 0}, "positive labels"),
        ([0, 1], {"lower_is_positive": True}, "directions"),
        ([-1, 1], {}, "not implied"),
    ],
)
def test_what_does_not_add(truth, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.roc([0, 1], [1, 2]) + fm.roc(truth, [1, 2], **options)


def test_adding_in_a_loop_moves_each_sample_a_few_times(monkeypatch):
    moved, combined = [], runs._combined

    def counting(pieces, *rest):
        moved.extend(piece.size for piece in pieces)
        return combined(pieces, *rest)

    monkeypatch.setattr(runs, "_combined", counting)
    positive, scores = scored(1500 * 40)
    total = sum(
        fm.roc(*part) for part in zip(np.split(positive, 1500), np.split(scores, 1500), strict=True)
    )
    assert total == fm.roc(positive, scores)
    assert scores.size <= sum(moved) <= 3 * scores.size


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u8"])
def test_all_groups_made_at_once_equal_those_made_one_by_one(dtype):
    rng = np.random.default_rng(5)
    groups = np.append(rng.integers(300, size=20_000), np.full(5000, 7))
    positive = rng.random(groups.size) < 0.4
    scores = (rng.normal(size=groups.size) * 20).round().astype("i8").astype(dtype)
    found = fm.roc_by(groups, positive, scores, where=groups != 3)
    assert list(found) == list(range(300))
    for key, roc in found.items():
        own = groups == key
        assert roc == fm.roc(positive[own], scores[own], where=groups[own] != 3)
