"""In memory, spilled, added, saved and sketched."""

import errno
import io
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
from samples import SCORE_DTYPES, awkward, classified, everything, scored, scores_of

import fastmetrics as fm
from fastmetrics._reductions import scratch
from fastmetrics._results import total
from fastmetrics_kernels import binning


def batches(*columns):
    """Of uneven sizes, one of them empty."""
    cuts = np.cumsum([0, 1, *[173] * (len(columns[0]) // 173 - 1)])
    return zip(*(np.split(column, cuts) for column in columns), strict=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:DeLong's interval has no width")
@pytest.mark.parametrize("name", awkward(10))
def test_every_path_gives_identical_figures(name, tmp_path, monkeypatch, request):
    positive, scores = awkward(3000)[name]
    expected = everything(fm.roc(positive, scores))
    request.getfixturevalue("small_chunks")
    assert everything(fm.roc(positive, scores)) == expected
    parts = [fm.roc(*batch) for batch in batches(positive, scores)]
    assert everything(sum(parts)) == expected
    for number, part in enumerate(parts):
        part.save(tmp_path / f"{number}.npz")
    assert everything(sum(map(fm.load, tmp_path.iterdir()))) == expected
    with fm.RocAccumulator(memory="8kB") as accumulator:
        for batch in batches(positive, scores):
            accumulator.update(*batch)
        spilled = accumulator.result()
        assert everything(spilled) == expected
        spilled.save(tmp_path / "whole.npz")
        pickled = pickle.dumps(spilled)
    assert (
        everything(fm.load(tmp_path / "whole.npz")) == everything(pickle.loads(pickled)) == expected
    )
    with pytest.raises(fm.InputError, match="inside the `with` block"):
        spilled.auc()


def test_spilling_weights_and_mixed_dtypes(small_chunks):
    positive, scores = scored(2000, decimals=2)
    weights = np.random.default_rng(1).random(2000)
    with fm.RocAccumulator(memory=10_000) as accumulator:
        accumulator.update(positive, np.uint8(positive))
        for batch in batches(positive, scores, weights):
            accumulator.update(*batch[:2], sample_weight=batch[2])
        early = accumulator.result()
        accumulator.update(positive, scores.astype(np.float32))
        whole = np.tile(positive, 3), np.concatenate([positive, scores, scores.astype(np.float32)])
        expected = fm.roc(
            *whole, sample_weight=np.concatenate([np.ones(2000), weights, np.ones(2000)])
        )
        assert accumulator.result().to_dict()["overall"] == pytest.approx(
            expected.to_dict()["overall"], abs=1e-12
        )
        assert early.n == 4000


def test_a_result_that_fitted_outlives_its_block_and_buffers_may_be_reused():
    positive, scores = scored(100)
    buffer = scores.copy()
    with fm.RocAccumulator() as accumulator:
        accumulator.update(positive, buffer)
        buffer[:] = 0
        result = accumulator.result()
    assert result == fm.roc(positive, scores)
    with pytest.raises(fm.InputError, match="closed"):
        accumulator.update(positive, scores)


def test_a_refused_batch_adds_nothing(small_chunks):
    positive, scores = scored(400)
    with fm.RocAccumulator() as accumulator:
        accumulator.update(positive, scores)
        with pytest.raises(fm.InputError, match="missing"):
            accumulator.update(positive, np.append(scores[1:], np.nan))
        assert accumulator.result() == fm.roc(positive, scores)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_memory_stays_within_the_budget(weighted):
    positive, scores = scored(100_000)
    weights = np.abs(scores) if weighted else None

    def accumulate(batches):
        with fm.RocAccumulator(memory="80MB", threads=2) as accumulator:
            for i in range(batches):
                accumulator.update(positive, scores + i * 1e-9, sample_weight=weights)
            accumulator.result().to_dict()
            accumulator.result().curve(max_points=100)

    accumulate(30)  # compiling is not what is measured
    tracemalloc.start()
    accumulate(120)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6 < 120 * scores.nbytes


def test_spill_files_are_closed_on_an_error_and_leave_nothing(tmp_path, monkeypatch):
    opened, original = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **o: opened.append(original(**o)) or opened[-1]
    )

    def interrupted():
        with fm.RocAccumulator(memory=2000, spill_dir=tmp_path) as accumulator:
            accumulator.update(*scored(1000))
            assert not opened[-1].closed
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert all(file.closed for file in opened)
    assert not any(tmp_path.iterdir())


def test_a_full_disk_is_a_clear_error(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: Full())
    with fm.RocAccumulator(memory=2000) as accumulator:
        with pytest.raises(OSError, match=r"No space left.*spill_dir"):
            accumulator.update(*scored(1000))
        with pytest.raises(fm.InputError, match="failed part of the way"):
            accumulator.result()


def test_budgets_and_folders(tmp_path):
    assert [*map(scratch.parse_memory, ["512MB", "1.5 gb", "2KiB", 4096, 1e9])] == [
        512e6,
        1.5e9,
        2048,
        4096,
        1e9,
    ]
    for memory in "lots", "512", -1, "1e99":
        with pytest.raises(fm.InputError, match="`memory`"):
            fm.RocAccumulator(memory=memory)
    with pytest.raises(fm.InputError, match="`spill_dir`"):
        fm.RocAccumulator(spill_dir=tmp_path / "absent")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", SCORE_DTYPES)
@pytest.mark.parametrize("seed", range(4))
def test_the_sketchs_bounds_hold_and_its_points_are_exact(dtype, seed, small_chunks):
    random = np.random.default_rng(seed)
    positive, scores = random.random(300) < 0.4, scores_of(dtype, 300, random)
    if dtype == "f8":
        scores[:200] = 1 - random.random(200) ** 12 * random.choice([1, 1e-4, -1e-4], 200)
    options = {
        "sample_weight": random.random(300) if seed % 2 else None,
        "lower_is_positive": seed > 1,
    }
    sketch = fm.roc_sketch(positive, scores, **options)
    low, high = sketch.auc_bounds()
    assert low <= fm.roc(positive, scores, **options).auc() <= high
    assert sketch.auc() == pytest.approx((low + high) / 2)
    exact, curve = fm.roc(positive, scores.astype(float), **options), sketch.curve(max_points=20)
    for tpr, threshold in zip(curve.tpr[1:], curve.thresholds[1:], strict=True):
        assert exact.at(threshold=threshold).recall(True) == pytest.approx(tpr)


def test_every_bin_starts_at_its_edge():
    numbers = np.arange(binning.BINS)
    edges, bins = binning.lower_edges(numbers), np.empty(numbers.size, np.int32)
    reachable = np.diff(edges, append=np.inf) > 0
    binning.bin_scores(edges, bins)
    assert np.array_equal(bins[reachable], numbers[reachable])
    binning.bin_scores(np.nextafter(edges, -np.inf), bins)
    assert (bins[1:] < numbers[1:]).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("logit", [None, (1, 0), (4, 0), (1, -6), (1, 6)])
def test_the_sketchs_bounds_are_close(logit, dtype):
    positive, z = scored(300_000)
    scores = (z if logit is None else 1 / (1 + np.exp(-(logit[0] * z + logit[1])))).astype(dtype)
    low, high = fm.roc_sketch(positive, scores).auc_bounds()
    assert low <= fm.roc(positive, scores).auc() <= high < low + 1e-3


def test_sketches_add():
    positive, scores = scored(3000)
    assert sum(fm.roc_sketch(*batch) for batch in batches(positive, scores)) == fm.roc_sketch(
        positive, scores
    )
    with pytest.raises(TypeError):
        fm.roc_sketch(positive, scores) + fm.roc(positive, scores)


@pytest.mark.parametrize("function", [fm.confusion, fm.multiclass_roc])
def test_a_long_loop_joins_each_part_a_few_times(function, monkeypatch):
    monkeypatch.setattr(total, "PATIENCE", 500)
    joined, value = [], total.LazySum.value

    def counting(self, join):
        joined.append(self._size if len(self.parts()) > 1 else 0)
        return value(self, join)

    monkeypatch.setattr(total.LazySum, "value", counting)
    true, pred = classified(8 * 3000, 300 if function is fm.confusion else 3)
    other = pred if function is fm.confusion else np.eye(3)[pred]
    labels = {"labels": range(3)} if other.ndim > 1 else {}
    parts = [function(true[i : i + 8], other[i : i + 8], **labels) for i in range(0, true.size, 8)]
    sizes = sum(part._parts._size for part in parts)
    halfway = sum(parts[:1500])
    whole = sum(parts[1500:], halfway)
    assert sum(joined) < 4 * sizes
    assert pickle.loads(pickle.dumps(whole)) == function(true, other)
    assert halfway == function(true[:12_000], other[:12_000])
