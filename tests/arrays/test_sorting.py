"""Our sort agrees with NumPy's, stays inside its buffers, and compiles for other processors."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fastmetrics._ordering import key_sort
from fastmetrics_kernels import jit, segments, sorting, sweeping, vectors
from fastmetrics_kernels.vectors import TILE_NEGATIVES, VECTOR_BYTES, WINDOW_BYTES, sort_windows

GUARD = 64

pytestmark = pytest.mark.parametrize("dtype", [np.uint32, np.uint64])


class Guarded:
    """Arrays between guards of zeros, which would sort to the front if they were read."""

    def __init__(self):
        self.buffers = []

    def __call__(self, values):
        self.buffers.append(np.pad(values, GUARD))
        return self.buffers[-1][GUARD:-GUARD]

    def check(self):
        for buffer in self.buffers:
            assert not buffer[:GUARD].any()
            assert not buffer[-GUARD:].any()


def assert_sorts(keys):
    guarded = Guarded()
    sizes = zip(sorting.scratch_sizes(keys), (keys.dtype, np.uint32, np.uint16), strict=True)
    result = guarded(keys)
    scratch = [guarded(np.ones(size, dtype)) for size, dtype in sizes]
    sorting.sort(result, np.array([0, keys.size]), *scratch)
    guarded.check()
    assert np.array_equal(result, np.sort(keys))


def shapes(size, dtype):
    """Keys that take each of the sort's paths."""
    random, largest = np.random.default_rng(size), np.iinfo(dtype).max
    even = random.integers(largest, size=size, dtype=dtype, endpoint=True)
    window = WINDOW_BYTES // even.itemsize
    yield even
    yield even >> random.integers(8 * even.itemsize, size=size).astype(dtype)
    yield largest - even % 2
    yield largest - even % 50
    yield np.where(even % 8, 12_345 + (even >> 3) % 2, even)
    for tie in window, window + 1:  # the most windows, and the most buckets that must wait
        yield np.arange(size, dtype=dtype)[::-1] // tie * 1000 + even % 3


def test_every_short_length(dtype):
    for size in range(300):
        for keys in shapes(size, dtype):
            assert_sorts(keys)


@pytest.mark.parametrize("buckets", [sorting.MAX_BUCKETS, 4 * sorting.MAX_BUCKETS + 1])
def test_lengths_at_which_the_buckets_change(dtype, buckets):
    threshold = buckets * sorting.BUCKET_BYTES // dtype().itemsize
    for size in range(threshold - 2, threshold + 3):
        for keys in shapes(size, dtype):
            assert_sorts(keys)


def test_every_width_of_span(dtype):
    random = np.random.default_rng(0)
    for bits in range(1, 8 * dtype().itemsize + 1):
        for span in 2**bits - 2, 2**bits - 1, 2 ** (bits - 1):
            keys = random.integers(span, size=700, dtype=dtype, endpoint=True)
            keys[:2] = span, 0
            assert_sorts(keys)
            assert_sorts(~keys)


@pytest.mark.slow
@given(data=st.data())
def test_any_keys(dtype, data):
    centres = data.draw(arrays(dtype, st.integers(1, 40)))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    size, spread = data.draw(st.integers(0, 3000)), data.draw(st.integers(0, 31))
    assert_sorts(random.choice(centres, size) + random.integers(2**spread, size=size, dtype=dtype))


@pytest.mark.parametrize("threshold", ["FEW", "LONG", "MANY"])
def test_lengths_at_which_the_method_changes(dtype, threshold, monkeypatch):
    for name, size in {"FEW": 640, "LONG": 1000, "MANY": 2000}.items():
        monkeypatch.setattr(key_sort, name, size)
    limit = getattr(key_sort, threshold)
    for size in *range(limit - 2, limit + 3), *range(limit // 16 - 1, limit // 16 + 2):
        for keys in shapes(size, dtype):
            order = key_sort.ascending_order(keys)
            assert np.array_equal(np.sort(order), np.arange(size))
            assert np.array_equal(keys[order], np.sort(keys))
            guarded = Guarded()
            key_sort.sort_keys(result := guarded(keys))
            guarded.check()
            assert np.array_equal(result, np.sort(keys))


def test_segments_are_sorted_apart_in_the_scratch_of_the_longest(dtype):
    lengths = np.random.default_rng(0).permutation([0, 0, 1, 1, *range(70), 700])
    edges = np.append(0, lengths.cumsum())
    for keys in shapes(edges[-1], dtype):
        guarded = Guarded()
        sizes = zip(sorting.scratch_sizes(keys[:700]), (dtype, np.uint32, np.uint16), strict=True)
        scratch = [guarded(np.ones(size, kind)) for size, kind in sizes]
        sorting.sort(result := guarded(keys), edges, *scratch)
        guarded.check()
        assert np.array_equal(result, np.concatenate([*map(np.sort, np.split(keys, edges))]))


@pytest.mark.parametrize("size", [1, *range(key_sort.FEW - 1, key_sort.FEW + 4), 40_000])
def test_weights_stay_with_their_keys(dtype, size):
    for keys in shapes(size, dtype):
        guarded = Guarded()
        result, positions = guarded(keys), guarded(np.arange(size, dtype=float))
        key_sort.sort_with_weights(result, positions)
        guarded.check()
        assert np.array_equal(result, np.sort(keys))
        assert np.array_equal(result, keys[positions.astype(int)])
        assert np.unique(positions).size == size


def test_weights_are_sorted_range_by_range(dtype):
    random = np.random.default_rng(0)
    edges = np.append(0, random.permutation([1, 1, *range(1, 70), 255, 256, 257, 4096]).cumsum())
    for keys in shapes(edges[-1], dtype):
        keys = np.concatenate([*map(random.permutation, np.split(np.sort(keys), edges))])
        guarded = Guarded()
        result, positions = guarded(keys), guarded(np.arange(keys.size, dtype=float))
        key_sort.sort_with_weights(result, positions, edges)
        guarded.check()
        assert np.array_equal(result, np.sort(keys))
        assert np.array_equal(result, keys[positions.astype(int)])
        assert np.unique(positions).size == keys.size


@pytest.mark.parametrize("lower", [False, True])
def test_sweeps_of_keys_count_ties_of_every_length_at_every_place(dtype, lower):
    random = np.random.default_rng(0)
    for longest, share in itertools.product([*range(1, 16), 70, 600], [0.02, 0.5]):
        scores = np.repeat(np.arange(1500), random.integers(1, longest + 1, 1500))
        scores = scores[: random.integers(1, 1500)]
        keys = np.sort(2 * scores + (random.random(scores.size) < share)).astype(dtype)
        positives, negatives = scores[keys % 2 == 1, None], scores[keys % 2 == 0]
        sweeping.rank_sums(keys, np.array([0, keys.size]), *(totals := np.empty((2, 1), np.int64)))
        won = (negatives < positives).sum() + (negatives <= positives).sum()
        assert totals.ravel().tolist() == [positives.size, won]
        flagged = scores <= positives if lower else scores >= positives
        precisions = (3 + flagged[:, keys % 2 == 1].sum(axis=1)) / (8 + flagged.sum(axis=1))
        sweeping.sum_precisions(keys, lower, 3, 5, parts := np.empty(2))
        assert parts.sum() == pytest.approx(precisions.sum(), rel=1e-14)


@pytest.mark.parametrize("kind", "fiu")
def test_tiles_count_only_the_pairs_of_their_group(dtype, kind):
    random, score_type = np.random.default_rng(0), np.dtype(f"{kind}{dtype().itemsize}")
    values = np.array([-9, -1, 0, 1, 2]).astype(score_type)  # unsigned ones get their top bit
    if kind == "f":
        values = np.append(values, np.array([-np.inf, -0.0, np.inf], score_type))
    sizes = np.array([(negatives, positives) for negatives in range(35) for positives in range(10)])
    edges = np.append(0, sizes.cumsum())
    scores = random.choice(values, edges[-1] + TILE_NEGATIVES)
    classes = np.split(scores, edges[1:])
    expected = [
        (negatives < positives[:, None]).sum() + (negatives <= positives[:, None]).sum()
        for negatives, positives in zip(classes[:-1:2], classes[1::2], strict=True)
    ]
    for compare_pairs in segments.compare_pairs, segments.compare_pairs.__wrapped__:  # and its twin
        guarded = Guarded()
        compare_pairs(guarded(scores), edges, pairs := guarded(np.ones(len(sizes), np.int64)))
        guarded.check()
        assert pairs.tolist() == expected


@jit.kernel
def compiled_windows(source: jit.Array, starts: jit.Array, target: jit.Out, overhang: jit.Out):
    sort_windows(source, starts, target, overhang)


def test_the_vector_code_equals_its_plain_twin(dtype):
    random, window = np.random.default_rng(0), WINDOW_BYTES // dtype().itemsize
    for size in range(1, 300):
        source = random.integers(np.iinfo(dtype).max, size=size + window, dtype=dtype)
        starts = random.integers(size + 1, size=VECTOR_BYTES // source.itemsize, dtype=np.uint32)
        starts.sort()
        guarded = Guarded()
        results = [guarded(np.ones(length, dtype)) for length in (size, window)]
        expected = [np.ones(length, dtype) for length in (size, window)]
        compiled_windows(source, starts, *results)
        vectors.sort_windows(source, starts, *expected)
        guarded.check()
        assert all(map(np.array_equal, results, expected))


@pytest.mark.slow
def test_the_sort_is_plain_python_with_the_jit_off(dtype):
    code = f"""
import numpy as np, test_sorting
for keys in test_sorting.shapes(200, np.{dtype.__name__}):
    test_sorting.assert_sorts(keys)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    folder = Path(__file__).parent
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=folder, check=True)


def on_aarch64(kernel, *dtypes):
    """The assembly of a kernel that takes arrays."""
    import llvmlite.binding as llvm

    from fastmetrics_kernels import compiler

    arguments = tuple(np.empty(0, dtype) for dtype in dtypes)
    (compiled,) = compiler.through_numba(kernel.__wrapped__, arguments).overloads.values()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    code = compiled.library.get_llvm_str()
    assert "@llvm.x86" not in code
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return machine.emit_assembly(module)


@pytest.mark.slow
def test_the_sort_compiles_to_vector_code_for_aarch64(dtype):
    assembly = on_aarch64(sorting.sort, dtype, int, dtype, np.uint32, np.uint16)
    assert ("umin\tv" if dtype is np.uint32 else "cmgt\tv") in assembly


def test_tiles_compile_to_vector_code_for_aarch64(dtype):
    assert "fcmgt\tv" in on_aarch64(segments.compare_pairs, f"f{dtype().itemsize}", int, int)
