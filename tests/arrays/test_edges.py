"""Narrow cases that random data seldom reaches."""

import math

import numpy as np
import pytest
from samples import classified, scored

import fastmetrics as fm
from fastmetrics._small_tables import mappings


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("late", [-3, -1, 4, 9, 10, 11, 30])
def test_a_single_label_outside_those_seen_so_far(dtype, late):
    true = (5 + np.arange(200_001) % 4).astype(dtype)
    true[150_001] = late
    cm = fm.confusion(true, true)
    assert cm.labels == tuple(sorted({5, 6, 7, 8, late}))
    assert cm.counts(late).tp == 1


def test_a_mask_whose_true_is_any_byte():
    true, pred = classified(20_000)
    where = np.uint8([0, 1, 2, 255])[np.arange(true.size) % 4]  # Pillow's True is 255
    got = fm.confusion(true, pred, where=where.view(bool))
    assert got == fm.confusion(true, pred, where=where != 0)
    assert got.n == 15_000


def test_groups_longer_than_a_kernels_block():
    positive, scores = scored(3000)
    groups = np.repeat([0, 1, 2], [700, 2000, 300])
    for key, roc in fm.roc_by(groups, positive, scores).items():
        assert roc == fm.roc(positive[groups == key], scores[groups == key])


@pytest.mark.parametrize("size", [10, 500])
@pytest.mark.parametrize("weight", [np.inf, np.nan, -1e-300])
def test_one_bad_weight_among_many(size, weight, small_chunks):
    weights = np.append(np.ones(size - 1), weight)
    with pytest.raises(fm.InputError, match="finite and not negative"):
        fm.confusion(*classified(size), sample_weight=weights)


@pytest.mark.parametrize("rows", ["true", "pred"])
def test_rounded_weights_leave_no_true_negatives(rows):
    cm = fm.Confusion.from_matrix([[0.5, 0.1, 0.7], [0, 0, 0], [0, 0, 0]], rows=rows)
    assert cm.counts(0).tn == 0


def test_mcc_keeps_its_sign():
    cm = fm.Confusion.from_matrix([[1, 4], [3, 2]], rows="true")
    assert cm.mcc() == pytest.approx((1 * 2 - 4 * 3) / math.sqrt(5 * 5 * 4 * 6))


def test_a_stratum_of_one_unit_that_was_sampled_has_no_error():
    estimate = fm.stratified([0, 0, 1, 1], [0, 0, 0, 1], {0: 30, 1: 1}, fpc=True).accuracy()
    assert estimate.se == pytest.approx(30 / 31 * math.sqrt((1 - 3 / 30) * (2 / 9) / 2))


def test_intervals_end_at_the_limits_of_their_metric():
    for n in range(1, 60):
        cm = fm.Confusion.from_matrix([[n]], rows="true")
        assert (cm.interval("accuracy").high, cm.interval("error_rate").low) == (1, 0)
    contrary = fm.Confusion.from_matrix([[0, 5], [4, 1]], rows="true")
    assert contrary.interval("kappa").low > contrary.interval("kappa", method="wald").low == -1


@pytest.mark.parametrize("weights", [[1, 1.5, 1, 1], [1, 1, 1.5, 1]])
def test_a_fraction_in_either_class_is_no_count(weights):
    roc = fm.roc([0, 0, 1, 1], [1, 3, 2, 4], sample_weight=weights)
    with pytest.raises(fm.InputError, match="whole numbers"):
        roc.interval(weights_are_counts=True)


def test_the_bounds_of_a_sketch_of_a_trillion_samples():
    sketch = fm.roc_sketch([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    for _ in range(38):
        sketch += sketch
    assert (sketch.n, sketch.auc_bounds()) == (2**40, (0.75, 1))


def test_a_null_byte_is_no_list_of_pairs():
    with pytest.raises(fm.InputError, match="neither pairs"):
        mappings.remap("\0", "remap_true", "utf-8")


def test_a_class_that_each_array_spells_in_its_own_way():
    true, pred = ["Water", "forest"] * 50, ["water", "forest"] * 50
    with pytest.raises(fm.InputError, match="'Water' where the prediction has 'water'"):
        fm.confusion(true, pred)
    with pytest.raises(fm.InputError, match="'Water' where the prediction has 'water'"):
        fm.compare(true, true, pred, "accuracy")
    assert fm.confusion(true, pred, labels=["Water", "water", "forest"]).accuracy() == 0.5
    assert fm.confusion([*true, "water"], [*pred, "water"]).accuracy() == 51 / 101
    assert fm.confusion(true[:4], pred[:4]).accuracy() == 0.5
    assert fm.confusion(["O", "x"] * 50, ["o", "x"] * 50).accuracy() == 0.5


@pytest.mark.parametrize("size", [9, 200, 5000])
def test_a_perfect_weighted_ranking_has_an_auc_of_exactly_1(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        score, weight = random.random((2, size))
        assert fm.roc(score > np.median(score), score, sample_weight=weight).auc() == 1
    keys = np.arange(size) % max(size // 20, 1)
    grouped = fm.roc(score > np.median(score), score, sample_weight=weight, by=keys)
    assert set(grouped.groups.to_frame()["auc"].dropna()) == {1}
    assert fm.roc([0, 1, 0, 1], [1, 2, 3, 4], sample_weight=[1, 1e-7, 1e-7, 1]).auc() < 1


def test_a_small_batch_in_which_1_and_255_never_meet_is_counted():
    assert fm.confusion([0, 255, 0], [0, 0, 1]).accuracy() == 1 / 3
