"""Kernels run from cached machine code, without Numba, and never from code that is not theirs."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastmetrics_kernels
from fastmetrics_kernels import coding, jit, machine_code, targets

DTYPES = ["u1", "i4", "f4", "f8"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    return tmp_path / "fastmetrics"


def start(code, **environment):
    code = f"import sys, numpy as np\n{code}\nprint('numba' in sys.modules)"
    return subprocess.Popen(
        [sys.executable, "-c", code], env=os.environ | environment, stdout=subprocess.PIPE
    )


def summing(dtype, prelude="", **environment):
    """A process that runs one small kernel for a dtype."""
    code = (
        f"{prelude}\nfrom fastmetrics_kernels.summing import dot\n"
        f"assert dot(np.array([1, 2, 3], '{dtype}'), np.ones(3)) == (6, 0)"
    )
    return start(code, **environment)


def imported_numba(*processes):
    printed = [process.communicate()[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return [text == b"True" for text in printed]


@pytest.mark.slow
def test_processes_that_start_together_on_an_empty_cache(cache):
    assert any(imported_numba(*map(summing, DTYPES * 2)))
    assert [path.suffix for path in cache.iterdir()] == [".kernel"] * len(DTYPES)
    assert not any(imported_numba(*map(summing, DTYPES)))


@pytest.mark.slow
def test_a_cut_altered_or_foreign_file_is_written_again(cache):
    imported_numba(*map(summing, DTYPES))
    files = {path: path.read_bytes() for path in cache.iterdir()}
    (empty, _), (cut, half), (altered, code), (foreign, _) = files.items()
    empty.write_bytes(b"")
    cut.write_bytes(half[: len(half) // 2])
    altered.write_bytes(code[:200] + bytes([code[200] ^ 1]) + code[201:])
    foreign.write_bytes(code)
    assert all(imported_numba(*map(summing, DTYPES)))
    assert not any(imported_numba(*map(summing, DTYPES)))


@pytest.mark.slow
def test_edited_source_has_its_own_code(cache, tmp_path):
    copy = copy_of_kernels(tmp_path / "edited")
    with (copy / "windows.py").open("a") as file:
        file.write("# edited")
    assert all(imported_numba(summing("f8"), summing("f8", PYTHONPATH=str(copy.parent))))
    assert len(list(cache.iterdir())) == 2


def copy_of_kernels(site):
    original, ignored = (
        Path(fastmetrics_kernels.__file__).parent,
        shutil.ignore_patterns("*.kernel"),
    )
    return shutil.copytree(original, site / "fastmetrics_kernels", ignore=ignored)


def processor(**features):
    """A prelude that makes this look like another model of processor."""
    return (
        "import llvmlite.binding as b; b.get_host_cpu_name = lambda: 'generic'\n"
        f"seen = b.get_host_cpu_features(); seen.update({features})\n"
        "b.get_host_cpu_features = lambda: seen"
    )


needs_avx2 = pytest.mark.skipif(
    targets.Target("x86-64-v3") not in targets.usable_targets(), reason="needs x86-64-v3"
)


@pytest.mark.slow
@needs_avx2
def test_a_cache_serves_another_processor_of_its_level_and_no_lower_one(cache):
    imported_numba(summing("f8"))
    same_level = summing("f8", processor(aes=False, sse4a=False), NUMBA_NUM_THREADS="1")
    assert imported_numba(same_level, summing("f8", processor(bmi2=False))) == [False, True]


@needs_avx2
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
def test_code_has_only_the_instructions_of_its_level(cache, tmp_path):
    """Numba optimises for the whole of this processor, whatever the level."""
    code = """
from fastmetrics_kernels import compiler, counting, targets
bits = np.zeros(1, "u1")
for level in "x86-64-v2", "x86-64-v3":
    compiler.usable_targets = lambda: [targets.Target(level)]
    arguments = bits, bits, np.zeros((3, 3), int)
    open(level, "wb").write(compiler.object_file(counting.count_binary.__wrapped__, arguments))
"""
    subprocess.run([sys.executable, "-c", f"import numpy as np{code}"], cwd=tmp_path, check=True)
    older, newer = (
        subprocess.check_output(["objdump", "-d", tmp_path / f"x86-64-v{n}"]) for n in (2, 3)
    )
    assert (b"%xmm" in older, b"\tv" in older) == (True, False)  # AVX's names start with a v
    assert (b"%ymm" in newer, b"%zmm" in newer) == (True, False)


@pytest.mark.skipif(not Path("/lib64/ld-linux-x86-64.so.2").exists(), reason="needs glibc on x86")
def test_the_level_is_the_one_that_glibc_finds():
    told = subprocess.check_output(["/lib64/ld-linux-x86-64.so.2", "--help"], text=True)
    if not (levels := re.findall(r"(x86-64-v\d) \(supported", told)):
        pytest.skip("this glibc names no level")
    assert targets.usable_targets()[0] == targets.Target(max(levels))


@pytest.mark.slow
def test_a_cache_outlasts_a_reinstall(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    places = {"PYTHONPATH": str(tmp_path / "site"), "XDG_CACHE_HOME": str(tmp_path / "user")}
    for is_compiled in True, False:
        copy = copy_of_kernels(tmp_path / "site")
        assert imported_numba(summing("f8", **places)) == [is_compiled]
        if is_compiled:
            another_user = places | {"XDG_CACHE_HOME": str(tmp_path / "another")}
            assert imported_numba(summing("f8", **another_user)) == [False]
        shutil.rmtree(copy)


def release(number):
    return f"from .jit import kernel\n@kernel\ndef number():\n    return {number}\n"


def asking(number, prelude=""):
    return f"from fastmetrics_kernels.release import number\n{prelude}\nassert number() == {number}"


@pytest.mark.slow
def test_each_release_in_a_zip_has_its_own_code(cache, tmp_path):
    for number, is_compiled in (1, True), (2, True), (1, False):
        with zipfile.ZipFile(path := tmp_path / "kernels.zip", "w") as archive:
            for name, source in fastmetrics_kernels.read_sources().items():
                archive.writestr(f"fastmetrics_kernels/{name}", source)
            archive.writestr("fastmetrics_kernels/release.py", release(number))
        assert imported_numba(start(asking(number), PYTHONPATH=str(path))) == [is_compiled]


@pytest.mark.slow
def test_a_process_keeps_no_code_after_an_upgrade_under_it(cache, tmp_path):
    copy = copy_of_kernels(tmp_path / "site")
    (copy / "release.py").write_text(release(1))
    upgrade = f"open({str(copy / 'release.py')!r}, 'w').write({release(20)!r})"
    for code in asking(1, upgrade), asking(20):
        assert imported_numba(start(code, PYTHONPATH=str(copy.parent))) == [True]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_while_numba_is_imported_spoils_no_later_call(cache):
    prelude = """
import os, signal
from fastmetrics_kernels.summing import dot
def press(event, details):
    if event == "import" and details[0] == "numba.core.decorators":
        os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(press)
try: dot(np.ones(3), np.ones(3))
except KeyboardInterrupt: pass
else: sys.exit(1)
"""
    assert imported_numba(summing("f8", prelude)) == [True]


def test_nowhere_to_write(cache):
    cache.write_text("a file where the folder should be, which stops the root user too")
    assert imported_numba(summing("f8")) == [True]
    assert list(cache.parent.iterdir()) == [cache]


def test_code_that_needs_an_unknown_symbol_is_neither_run_nor_kept(cache):
    prelude = """
import llvmlite.binding as llvm
from fastmetrics_kernels import compiler
text = "declare i64 @nowhere() define i64 @kernel() { %r = call i64 @nowhere() ret i64 %r }"
def broken(result):
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    return machine.emit_object(llvm.parse_assembly(text))
compiler._with_entry = broken
"""
    imported_numba(summing("f8", prelude))
    assert not cache.exists()


@pytest.mark.slow
def test_bounds_checks_have_their_own_code_which_raises(cache):
    imported_numba(summing("f8"))
    code = """
from fastmetrics_kernels.summing import dot
try: dot(np.ones(3), np.ones(2))
except IndexError: pass
else: sys.exit(1)
"""
    assert imported_numba(start(code, NUMBA_BOUNDSCHECK="1")) == [True]
    assert imported_numba(start(code, NUMBA_BOUNDSCHECK="1")) == [False]


EVERY_KERNEL = """
import fastmetrics as fm
y = np.arange(SIZE) % 3
s, w = np.cos(np.arange(SIZE, dtype="f4")) + y, np.ones(SIZE)
assert fm.confusion(y, y // 2).matrix.trace() == (y == 0).sum()
assert fm.confusion(y, y, sample_weight=w).matrix.trace() == y.size
assert fm.confusion(y[:9] * 999, y[:9] * 999).accuracy() == 1
assert fm.confusion(y > 0, y > 1).accuracy() == (y != 1).mean()
assert fm.confusion_by(y, y << 40, y << 40, sample_weight=w)[1].accuracy() == 1
exact = fm.roc(y > 0, s)
assert abs(fm.roc(y > 0, s, sample_weight=w).ks() - exact.ks()) < 1e-12
assert abs(fm.roc_sketch(y > 0, s).auc() - exact.auc()) < 1e-3
"""


def test_a_second_process_needs_no_numba_for_any_kernel():
    code = EVERY_KERNEL.replace("SIZE", "40_000")
    imported_numba(start(code))
    assert imported_numba(start(code)) == [False]


def test_the_kernels_are_plain_python_with_the_jit_off(cache):
    imported_numba(start(EVERY_KERNEL.replace("SIZE", "300"), NUMBA_DISABLE_JIT="1"))
    assert not cache.exists()


def test_dask_workers_share_the_cache(cluster):
    from distributed import Client

    def mark():
        from fastmetrics_kernels.coding import mark_second

        return mark_second(np.uint16([4, 4, 9]), np.empty(3, "u1")), "numba" in sys.modules

    mark()
    with Client(cluster, set_as_default=False) as client:
        assert list(client.run(mark).values()) == [(2, False)] * 2


def test_an_array_of_another_layout_is_refused():
    values, marks = np.arange(8, dtype="u4") % 2, np.zeros(8, "u1")
    coding.mark_second(values, marks.copy())
    frozen = np.broadcast_to(marks, 8)
    for arguments in (
        (values[::2], marks),
        (values.reshape(2, 4), marks),
        (values, frozen),
    ):
        with pytest.raises(TypeError, match="layout"):
            coding.mark_second(*arguments)
    assert not marks.any()


def second_of_new_types():
    return coding.mark_second(np.int8([3, 3, 3, 5]), np.empty(4, "i2"))


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_loads_a_kernel(monkeypatch):
    linked, loading = machine_code.linked, threading.Event()

    def slowly(*arguments):
        loading.set()
        threading.Event().wait(0.3)
        return linked(*arguments)

    monkeypatch.setattr(machine_code, "linked", slowly)
    fresh = jit.kernel(coding.mark_second.__wrapped__)
    thread = threading.Thread(target=fresh, args=(np.uint16([1, 2]), np.empty(2, "u1")))
    thread.start()
    assert loading.wait(60)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(second_of_new_types).get(timeout=60) == 3
    thread.join()
