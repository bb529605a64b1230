"""Each function of arrays takes `by`, and a group's result is that of its own samples."""

import subprocess
import sys

import numpy as np
import pytest

import fastmetrics as fm

RANDOM = np.random.default_rng(3)
SIZE = 600
TRUE = RANDOM.integers(3, size=SIZE)
SCORES = RANDOM.dirichlet(np.ones(3), SIZE)
SCORE = SCORES[:, 1].round(2)
PRED = np.where(RANDOM.random(SIZE) < 0.7, TRUE, SCORES.argmax(axis=1))
WEIGHTS = RANDOM.integers(1, 5, SIZE).astype(float)
WHERE = RANDOM.random(SIZE) < 0.9
CODES = RANDOM.integers(4, size=SIZE)
KEYS = {
    "small": CODES,
    "far apart": CODES * 10**12 - 5,
    "text": np.array(["north", "east", "10", "9"])[CODES],
    "with None": np.array(["b", None, "a", "c"], object)[CODES],
}
CALLS = {
    "confusion": (fm.confusion, TRUE, PRED),
    "roc": (fm.roc, TRUE == 1, SCORE),
    "roc_sketch": (fm.roc_sketch, TRUE == 1, SCORE),
    "multiclass_roc": (fm.multiclass_roc, TRUE, SCORES),
}


@pytest.mark.slow
@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("name", CALLS)
def test_a_group_is_the_call_on_its_samples(name, keys):
    evaluate, true, other = CALLS[name]
    result = evaluate(true, other, by=keys, sample_weight=WEIGHTS, where=WHERE)
    assert result == evaluate(true, other, sample_weight=WEIGHTS, where=WHERE)
    assert set(result.groups) == set(keys.tolist())
    for key, group in result.groups.items():
        rows = keys == key
        assert group == evaluate(
            true[rows], other[rows], sample_weight=WEIGHTS[rows], where=WHERE[rows]
        )
    assert result.groups.copy() == dict(result.groups.items())


@pytest.mark.parametrize("name", ["roc_sketch", "multiclass_roc"])
def test_a_key_for_each_image(name):
    evaluate, true, other = CALLS[name]
    true, other = true.reshape(6, 10, 10), other.reshape(6, 10, 10, *other.shape[1:])
    options = {"class_axis": -1} if name == "multiclass_roc" else {}
    result = evaluate(true, other, by=list("abcabc"), **options)
    assert list(result.groups) == ["a", "b", "c"]
    assert result.groups["b"] == evaluate(true[1::3], other[1::3], **options)


@pytest.mark.parametrize("name", ["roc_sketch", "multiclass_roc"])
def test_groups_add_and_are_saved(name, tmp_path):
    evaluate, true, other = CALLS[name]
    keys = KEYS["text"]
    halves = slice(300), slice(300, None)
    sum(evaluate(true[h], other[h], by=keys[h]) for h in halves).save(tmp_path / "sum.npz")
    assert fm.load(tmp_path / "sum.npz").groups.copy() == {
        key: evaluate(true[keys == key], other[keys == key]) for key in keys[:50].tolist()
    }


def test_groups_of_a_multiclass_roc_have_their_own_clusters():
    clusters, rows = np.arange(SIZE) // 5, CODES == 2
    group = fm.multiclass_roc(TRUE, SCORES, by=CODES, clusters=clusters).groups[2]
    alone = fm.multiclass_roc(TRUE[rows], SCORES[rows], clusters=clusters[rows])
    ours, theirs = (result.interval("macro.auc", replicates=50) for result in (group, alone))
    assert tuple(ours) == pytest.approx(tuple(theirs))


@pytest.mark.parametrize("memory", [None, "8kB"])
@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_an_accumulator_joins_groups_across_batches(keys, memory):
    positive = TRUE == 1
    with fm.RocAccumulator(memory=memory) as accumulator:
        # In order of key, so that the batches hold different keys.
        for rows in np.array_split(CODES.argsort(kind="stable"), 5):
            accumulator.update(positive[rows], SCORE[rows], by=keys[rows], where=WHERE[rows])
            result = accumulator.result()
        assert result == fm.roc(positive, SCORE, where=WHERE)
        assert result.groups.copy() == {
            key: fm.roc(positive[keys == key], SCORE[keys == key], where=WHERE[keys == key])
            for key in set(keys.tolist())
        }


@pytest.mark.parametrize("names", [["b", "c", "a", "b"], [7, -3, 10**12, 7], [2, 1, 0, 2]])
def test_an_accumulator_takes_a_key_for_each_image(names):
    true, score = (TRUE == 1).reshape(4, 10, 15), SCORE.reshape(4, 10, 15)
    with fm.RocAccumulator() as accumulator:
        accumulator.update(true[:2], score[:2], by=names[:2])
        accumulator.update(true[2:], score[2:], by=names[2:])
        groups = accumulator.result().groups
    assert list(groups) == sorted(set(names))
    assert groups[names[0]] == fm.roc(true[::3], score[::3])
    with pytest.raises(fm.InputError, match="pixels"):
        groups[names[0]].interval("auc")


@pytest.mark.parametrize(("first", "second"), [(None, [1, 2]), ([1, 2], None)])
def test_an_accumulator_refuses_keys_for_only_some_batches(first, second):
    with fm.RocAccumulator() as accumulator:
        accumulator.update([0, 1], [0.2, 0.7], by=first)
        with pytest.raises(fm.InputError, match="every batch"):
            accumulator.update([0, 1], [0.4, 0.1], by=second)
        assert accumulator.result().n == 2


def test_a_first_call_loads_no_reports():
    program = (
        "import sys, fastmetrics as fm; fm.confusion([0, 1], [0, 1]).accuracy();"
        "assert not {'fastmetrics._catalog', 'fastmetrics._confusion.kind'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("strata", [None, np.array(["x", "y", "z"])[np.arange(SIZE) % 3]])
def test_a_group_of_a_stratified_sample_is_a_domain(keys, strata):
    stratum_of = PRED if strata is None else strata
    sizes = dict(zip(np.unique(stratum_of).tolist(), [1000, 300, 7000], strict=True))
    result = fm.stratified(TRUE, PRED, sizes, strata=strata, by=keys)
    assert result == fm.stratified(TRUE, PRED, sizes, strata=strata)
    assert set(result.groups) == set(keys.tolist())
    for key, group in result.groups.items():
        # Cochran's estimate of a total, of the indicator of a true class within the domain.
        inside = (keys == key) & (TRUE == 1)
        samples = [(size, inside[stratum_of == stratum]) for stratum, size in sizes.items()]
        variance = sum(size**2 * hits.var(ddof=1) / hits.size for size, hits in samples)
        assert group.area(1).value == pytest.approx(
            sum(size * hits.mean() for size, hits in samples)
        )
        assert group.area(1).se == pytest.approx(variance**0.5)


def test_an_accumulator_and_a_stratified_sample_take_several_columns():
    by = {"side": KEYS["text"], "odd": np.arange(SIZE) % 2}
    rows = (KEYS["text"] == "east") & (by["odd"] == 1)
    with fm.RocAccumulator() as accumulator:
        for batch in np.array_split(CODES.argsort(kind="stable"), 3):
            keys = {name: column[batch] for name, column in by.items()}
            accumulator.update(TRUE[batch] == 1, SCORE[batch], by=keys)
        assert accumulator.result().groups["east", 1] == fm.roc(TRUE[rows] == 1, SCORE[rows])
    design = {"sizes": {0: 500, 1: 900, 2: 70_000}, "strata": np.arange(SIZE) % 3}
    of_columns = fm.stratified(TRUE, PRED, by=by, **design).groups["east", 1]
    assert of_columns == fm.stratified(TRUE, PRED, by=rows, **design).groups[True]


@pytest.mark.parametrize(("dtype", "weighted"), [(np.float32, False), (np.float16, True)])
@pytest.mark.parametrize("spacing", [1, 10**9])
def test_rows_in_the_order_of_their_groups_give_what_shuffled_ones_do(
    dtype, weighted, spacing, monkeypatch
):
    monkeypatch.setattr("fastmetrics._ordering.ordered_groups.MIN_BATCH", 1)
    monkeypatch.setattr("fastmetrics._arrays.arrays.CHUNK", 1000)
    random = np.random.default_rng(0)
    sizes = [*random.integers(1, 90, 60), 5000, 3, 2500, 1, 1, 999]
    key = spacing * np.arange(len(sizes)).repeat(sizes)
    true, score = random.random(key.size) < 0.3, random.normal(size=key.size).astype(dtype)
    weights = random.integers(1, 4, key.size) if weighted else None
    in_order, shuffled = (
        fm.roc(
            true[rows],
            score[rows],
            by=key[rows],
            sample_weight=weights if weights is None else weights[rows],
        )
        for rows in (np.arange(key.size), random.permutation(key.size))
    )
    assert in_order == shuffled
    assert in_order.groups.copy() == shuffled.groups.copy()
