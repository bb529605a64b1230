"""The matrix is what a plain loop counts, whatever the dtype, layout, size and threads."""

import tracemalloc

import naive
import numpy as np
import pytest
from samples import classified

import fastmetrics as fm
from fastmetrics._inputs import group_codes

LEGENDS = [
    ("?", [False, True]),
    ("u1", [0, 1]),
    ("u1", [0, 255]),
    ("u1", [0, 1, 2]),
    ("u1", range(15)),
    ("u1", range(16)),
    ("u1", range(255)),
    ("u1", range(256)),
    ("i1", [-128, -1, 0, 127]),
    ("i2", [-9999, 1, 2]),
    (">i2", [-3, 0, 4]),
    ("i8", [-(2**63), -1, 0, 2**63 - 1]),
    ("i8", range(-127, 128)),
    ("i8", range(0, 300_000, 1000)),
    ("u8", [2**64 - 1, 2**64 - 2, 0]),
    ("f2", [-2, 0, 7]),
    ("f4", [2**24, 2**24 + 2, 2**24 + 6]),
    ("f4", [-0.0, 0.0, 1, 254]),
    ("f4", [-1e30, 0, 5]),
]


def assert_counts(cm, true, pred, weights=None):
    labels, matrix = naive.matrix(true, pred, weights)
    assert cm.labels == labels
    np.testing.assert_allclose(cm.matrix, matrix, rtol=0 if weights is None else 1e-14)
    assert cm.n == np.size(true)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "labels"), LEGENDS, ids=lambda value: str(value)[:20])
@pytest.mark.parametrize("run", [1, 31, 500])
def test_whole_blocks_of_any_legend(dtype, labels, run):
    size = 2 * 32768 + 4096 + 77 if len(labels) < 4 else 3 * 4096 + 77
    pair = classified(size // run + 1, len(labels))
    true, pred = (np.array(labels, dtype)[side.repeat(run)[:size]] for side in pair)
    assert_counts(fm.confusion(true, pred), true, pred)


@pytest.mark.slow
@pytest.mark.parametrize("at", [0, 4095, 4096, 32767, 32768, 70_000, 99_999])
@pytest.mark.parametrize(
    ("dtype", "late"), [("u1", 2), ("u1", 200), ("i8", -1), ("i8", 257), ("i8", 2**40)]
)
def test_a_label_that_first_appears_late(at, dtype, late):
    true, pred = (side.astype(dtype) for side in classified(100_000, 2))
    pred[at] = late
    assert_counts(fm.confusion(true, pred), true, pred)
    assert_counts(fm.confusion(pred, true), pred, true)


@pytest.mark.parametrize("stray", [0.5, 1e-30, 1.0000001, np.inf, np.nan])
def test_a_late_float_that_is_no_label_is_refused(stray):
    true = np.tile(np.float32([-1, 0, 1, 2]), 5000)
    pred = true.copy()
    pred[9000] = stray
    with pytest.raises(fm.InputError, match="y_pred"):
        fm.confusion(true, pred)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_skipping_weights_and_threads_against_a_loop(seed, small_chunks):
    random = np.random.default_rng(seed)
    size = int(random.integers(0, 400))
    dtype = ["u1", "i8", "f4"][seed % 3]
    spacing = 1000 if seed % 7 == 0 and dtype != "u1" else 1
    true, pred = (spacing * side.astype(dtype) for side in classified(size, 6, seed))
    ignore_true, ignore_pred = (spacing * random.choice(6, random.integers(3), False) for _ in "tp")
    no_true, no_pred = np.isin(true, ignore_true), np.isin(pred, ignore_pred)
    where = random.random(size) < 0.8 if seed % 2 else None
    weights = random.random(size) * random.integers(2, size=size) if seed % 5 < 2 else None
    given = true
    if seed % 4 == 3:
        given = np.ma.array(true, mask=random.random(size) < 0.2)
        no_true |= given.mask
    if dtype == "f4":
        pred[::9] = np.nan
        no_pred[::9] = True
    cm = fm.confusion(
        given, pred, sample_weight=weights, where=where, ignore_true=ignore_true,
        ignore_pred=ignore_pred, missing="skip", threads=1 + seed % 4,
    )  # fmt: skip
    inside = np.ones(size, bool) if where is None else where
    used = inside & ~no_true & ~no_pred
    assert_counts(cm, true[used], pred[used], None if weights is None else weights[used])
    reasons = (
        ~inside,
        inside & no_true & ~no_pred,
        inside & ~no_true & no_pred,
        inside & no_true & no_pred,
    )
    skipped = cm.skipped
    assert [skipped.excluded, skipped.true_only, skipped.pred_only, skipped.both] == [
        *map(sum, reasons)
    ]
    assert cm.n + skipped.total == size
    assert skipped.share == pytest.approx((~used).sum() / max(size, 1))


def test_masks_and_nodata_over_whole_blocks():
    true, pred = (side.astype("u1") for side in classified(20_000, 10))
    where = np.random.default_rng(1).random(true.size) < 0.5
    true[::7], pred[~where] = 255, 77
    cm = fm.confusion(true, pred, where=where, ignore_true=255)
    used = where & (true != 255)
    assert_counts(cm, true[used], pred[used])
    assert (cm.skipped.excluded, cm.skipped.true_only) == ((~where).sum(), (where & ~used).sum())


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "strided": lambda a: a.repeat(2, axis=2)[:, :, ::2],
    "transposed": lambda a: a.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "extra axes": lambda a: a[None, :, None],
    "unaligned": lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("second", LAYOUTS)
def test_samples_pair_by_position_in_any_layout(first, second, small_chunks):
    true, pred = (side.reshape(3, 5, 41) for side in classified(615))
    assert_counts(fm.confusion(LAYOUTS[first](true), LAYOUTS[second](pred), threads=2), true, pred)


@pytest.mark.parametrize("seed", range(10))
def test_any_split_adds_up_to_the_whole(seed):
    true, pred = classified(60, 9, seed)
    cuts = np.sort(np.random.default_rng(seed).integers(61, size=5))
    parts = zip(np.split(true, cuts), np.split(pred, cuts), strict=True)
    total = sum(fm.confusion(*part, ignore_true=3) for part in parts)
    assert total == fm.confusion(true, pred, ignore_true=3)
    assert total.to_dict() == fm.confusion(true, pred, ignore_true=3).to_dict()


@pytest.mark.parametrize("keys", [[7, -2, 10**12], ["b", "a", None], [0.5, 2.0, np.nan]])
def test_each_group_is_its_own_confusion(keys, small_chunks):
    true, pred = classified(300)
    random = np.random.default_rng(0)
    member, where, weights = (
        random.integers(3, size=300),
        random.random(300) < 0.9,
        random.integers(4, size=300),
    )
    found = fm.confusion_by(
        [keys[i] for i in member], true, pred, where=where, sample_weight=weights, ignore_pred=1
    )
    assert len(found) == 3
    for i, key in enumerate(keys):
        own = member == i
        alone = fm.confusion(
            true[own], pred[own], where=where[own], sample_weight=weights[own], ignore_pred=1
        )
        assert found[key if key == key else None] == alone


def test_many_cells_survive_being_compacted():
    random = np.random.default_rng(0)
    true, pred = random.integers(1500, size=(2, 1_200_000))
    expected = np.bincount(true * 1500 + pred, minlength=1500**2).reshape(1500, 1500)
    assert np.array_equal(fm.confusion(true, pred).matrix, expected)


def test_a_cell_past_32_bits():
    ones = np.broadcast_to(np.uint8(1), 2**32 + 5)
    assert fm.confusion(ones, ones).matrix.tolist() == [[2**32 + 5]]


@pytest.mark.parametrize("weight", [np.float32(1), np.float64(0.1)])
def test_long_sums_of_weights_do_not_drift(weight):
    size = 2**24 + 1001
    ones = np.ones(size, bool)
    cm = fm.confusion(ones, ones, sample_weight=np.full(size, weight))
    assert cm.matrix[0, 0] == pytest.approx(size * float(weight), rel=1e-15)


def test_too_many_classes_are_refused_before_a_large_allocation():
    labels = np.arange(200_000)
    fm.confusion(labels[:300] * 1000, labels[:300])  # compiling is not what is measured
    tracemalloc.start()
    with pytest.raises(fm.InputError, match="more than 25,000 classes"):
        fm.confusion(labels, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_the_two_sides_count_together_toward_the_limit():
    with pytest.raises(fm.InputError, match="more than 25,000 classes"):
        fm.confusion(np.arange(13_000), np.arange(13_000) + 13_000)


def test_groups_are_capped(monkeypatch):
    monkeypatch.setattr(group_codes, "MAX_GROUPS", 10)
    with pytest.raises(fm.InputError, match="more than 10 groups"):
        fm.roc_by(range(11), [0] * 11, [1] * 11)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["u2", "i2", "i4", "f4", "u8"])
@pytest.mark.parametrize(("classes", "size"), [(700, 300), (300, 40_000), (40, 3000)])
@pytest.mark.parametrize("weighted", [False, True])
def test_wide_windows_with_every_way_to_skip(dtype, classes, size, weighted):
    true, pred = (np.array(side + 20_000, dtype) for side in classified(size, classes))
    true[::7], pred[::5], where = 9, 3, np.arange(size) % 11 > 0
    pred[-1] -= classes  # outside the window that the first samples give
    weights = np.linspace(0, 1, size) if weighted else None
    options = {"ignore_true": 9, "ignore_pred": 3, "where": where, "sample_weight": weights}
    cm, used = fm.confusion(true, pred, **options), where & (true != 9) & (pred != 3)
    assert_counts(cm, true[used], pred[used], weights[used] if weighted else None)
    assert cm.skipped.excluded == (~where).sum()
    assert cm.skipped.true_only == (where & (true == 9) & (pred != 3)).sum()
    assert cm.skipped.both == (where & (true == 9) & (pred == 3)).sum()
