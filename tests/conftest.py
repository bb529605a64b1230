"""Fixtures that every test file may use."""

import importlib
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

from fastmetrics import _cli
from fastmetrics._arrays import arrays
from fastmetrics._counting import close_labels
from fastmetrics._ordering import key_sort, ranges, runs, storage
from fastmetrics._results import total
from fastmetrics_kernels import machine_code

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def every_kernel_runs_without_numba():
    """One that needed Numba's runtime would still work, but be compiled anew in every process."""
    linked = machine_code.linked
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            machine_code, "linked", lambda *given: linked(*given) or pytest.fail("symbol")
        )
        yield


@pytest.fixture(autouse=True)
def reports_have_their_usual_width(monkeypatch):
    """Tables wrap at the terminal's width, and a test must not depend on that."""
    monkeypatch.setenv("COLUMNS", "120")


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a few hundred samples take the paths that millions do."""
    monkeypatch.setattr(arrays, "CHUNK", 37)
    monkeypatch.setattr(arrays, "LONG_CHUNK", 97)
    monkeypatch.setattr(ranges, "RANGE", 8)
    monkeypatch.setattr(key_sort, "FEW", 16)
    monkeypatch.setattr(key_sort, "LONG", 40)
    monkeypatch.setattr(close_labels, "LONG", 64)
    monkeypatch.setattr(total, "PATIENCE", 200)
    monkeypatch.setattr(storage, "BLOCK", 11)
    monkeypatch.setattr(runs, "FAN_IN", 4)


@pytest.fixture(scope="session")
def data():
    """The folder of real files with results from other tools."""
    if not (folder := os.environ.get("FASTMETRICS_TEST_DATA")):
        pytest.skip("FASTMETRICS_TEST_DATA does not name the folder of reference data")
    return Path(folder).absolute()


@pytest.fixture(scope="module")
def cluster():
    """Two Dask workers, each a process."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started


class Ran(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """The command, run in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        status = _cli.run(list(map(str, arguments)))
        return Ran(status, *self._capsys.readouterr())

    def json(self, *arguments):
        ran = self(*arguments, "--format", "json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out, parse_constant=pytest.fail)

    def refuses(self, *arguments, saying):
        ran = self(*arguments)
        assert (ran.status, ran.out) == (2, ""), ran.err
        assert ran.err.count("\n") == 1
        for words in [saying] if isinstance(saying, str) else saying:
            assert str(words) in ran.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    from fastmetrics._cli.examples import write_examples

    write_examples(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.fixture
def example_files(cli, examples, monkeypatch):
    """The files of `demo --files`, in the command's folder."""
    shutil.copytree(examples, ".", dirs_exist_ok=True)
    monkeypatch.setenv("COLUMNS", "110")
    importlib.import_module("matplotlib").use("agg")
