"""A wheel holds the kernels of the usual jobs, which run only where they are right."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from test_kernel_cache import imported_numba, needs_avx2, processor, start, summing

ROOT = Path(__file__).parents[2]
DOT = "summing._dot(float64[:], float64[:], float64[:])"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def build(folder, signatures, **environment):
    """The wheel of a copy of the project that lists only some kernels."""
    for name in "fastmetrics", "kernels", "shipping":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)
    (folder / "shipping" / "signatures.txt").write_text("\n".join(signatures))
    code = "import sys; sys.path[0] = 'shipping'; import backend; backend.build_wheel('dist')"
    subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, check=True
    )
    (wheel,) = (folder / "dist").iterdir()
    return wheel


def kernels_in(wheel):
    return [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".kernel")]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by someone whose own settings of Numba must not show, and with one stale line."""
    signatures = "summing.gone(int)", DOT
    return build(tmp_path_factory.mktemp("project"), signatures, NUMBA_BOUNDSCHECK="1")


@pytest.fixture
def installed(wheel, tmp_path, monkeypatch):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "site" / "fastmetrics_kernels"


@needs_avx2
def test_the_wheel_names_its_platform_and_runs_with_other_releases_or_no_numba(wheel, installed):
    assert wheel.name.endswith(f"{platform.machine().lower()}.whl")
    assert "-py3-none-" in wheel.name
    assert len(kernels_in(wheel)) == 1
    elsewhere = f"""
import llvmlite
sys.modules["numba"] = None
sys.version, llvmlite.__version__, np.__version__ = "3.99", "0.99", np.__version__[:2] + "99"
{processor(aes=False)}
"""
    assert summing("f8", elsewhere, NUMBA_NUM_THREADS="1").wait() == 0


@needs_avx2
def test_a_higher_level_runs_the_wheels_code(installed):
    avx512 = {f"avx512{name}": True for name in ("f", "bw", "cd", "dq", "vl")}
    assert summing("f8", f"sys.modules['numba'] = None\n{processor(**avx512)}").wait() == 0


WITHOUT_NUMBA = """
from fastmetrics_kernels.summing import dot
sys.modules["numba"] = None
try: dot(np.ones(3), np.ones(3))
except ImportError: pass
else: sys.exit(1)
"""


@pytest.mark.slow
@needs_avx2
@pytest.mark.parametrize(
    ("prelude", "settings"),
    [
        (processor(avx2=False), {}),
        ("np.__version__ = '99.0'", {}),
        ("sys.platform = 'another'", {}),
        ("", {"NUMBA_BOUNDSCHECK": "1"}),
        ("", {"NUMBA_DISABLE_JIT": "1"}),
        ("", {"NUMBA_CPU_NAME": "generic"}),
        ("", {"NUMBA_ENABLE_AVX": "0"}),
    ],
    ids=["avx2", "numpy", "system", "boundscheck", "jit", "cpu", "avx"],
)
def test_the_wheels_code_is_not_run_where_it_may_be_wrong(installed, prelude, settings):
    assert start(prelude + WITHOUT_NUMBA, **settings).wait() == 0


@pytest.mark.slow
@needs_avx2
@pytest.mark.parametrize("changed", ["windows.py", "shipped/*"])
def test_an_edited_source_or_a_damaged_file_is_compiled_again(installed, changed):
    (path,) = installed.glob(changed)
    path.write_bytes(path.read_bytes() + b"#")
    assert [*imported_numba(summing("f8")), *imported_numba(summing("f8"))] == [True, False]


def test_a_crash_of_the_compiler_leaves_a_wheel_for_any_platform(tmp_path):
    (tmp_path / "numba.py").write_text("import os; os._exit(9)")
    wheel = build(tmp_path / "project", [DOT], PYTHONPATH=str(tmp_path))
    assert (wheel.name.endswith("py3-none-any.whl"), kernels_in(wheel)) == (True, [])


def test_an_editable_install_neither_fetches_nor_runs_the_compiler(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    backend = runpy.run_path("shipping/backend.py")
    assert "numba" in str(backend["get_requires_for_build_wheel"]())
    assert "numba" not in str(backend["get_requires_for_build_editable"]())
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("it compiled"))
    list(
        WheelBuilder(str(ROOT)).build(
            directory=str(tmp_path), versions=["editable"], hooks_only=True
        )
    )


@pytest.mark.slow
def test_the_build_lists_every_kernel_of_the_usual_jobs(monkeypatch):
    monkeypatch.undo()  # the suite's own cache has most of them
    called = subprocess.check_output([sys.executable, ROOT / "shipping/usual_jobs.py"], text=True)
    listed = (ROOT / "shipping/signatures.txt").read_text("utf-8")
    advice = "Run: python shipping/usual_jobs.py > shipping/signatures.txt"
    assert called.strip()
    assert set(called.splitlines()) <= set(listed.splitlines()), advice
