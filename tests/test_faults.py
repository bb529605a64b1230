"""Hostile surroundings: threads, forks, signals, pipes and memory caps."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import classified, scored

import fastmetrics as fm

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs forks, signals or rlimits")
COMMAND = [sys.executable, "-m", "fastmetrics"]


def figures(seed):
    return fm.confusion(*classified(700, seed=seed), threads=2), fm.roc(
        *scored(700, seed), threads=2
    ).auc()


def test_calls_from_many_threads(small_chunks):
    expected = list(map(figures, range(16)))
    shared = sum(fm.roc(*scored(200, seed)) for seed in range(3))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(figures, range(16))) == expected
        assert len(set(pool.map(lambda _: shared.ks(), range(16)))) == 1


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_first_use(small_chunks):
    expected = figures(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(figures, [0]).get(timeout=60) == expected


def test_cores_are_counted_without_a_posix_call(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert fm.confusion([0], [0]).n == 1


@posix_only
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_spilling_run_and_leaves_nothing(tmp_path, sent, status):
    flags = "--true", "y", "--score", "s", "--memory", "1MB", "--spill-dir", ".", "--html", "r.html"
    with subprocess.Popen(
        [*COMMAND, "roc", "-", *flags], cwd=tmp_path, bufsize=0, stdin=-1, stdout=-1, stderr=-1
    ) as process:
        process.stdin.write(b"y,s\n")
        for _ in range(40):  # the pipe takes these only as fast as the command reads them
            process.stdin.write(b"1,0.75\n0,0.25\n" * 75_000)
        process.send_signal(sent)
        assert (process.wait(60), process.stdout.read(), process.stderr.read()) == (
            status,
            b"",
            b"",
        )
    assert not any(tmp_path.iterdir())


@posix_only
def test_an_interrupt_stops_work_that_would_take_hours():
    endless = np.broadcast_to(np.uint8(3), 10**13)
    fm.confusion(endless[:10], endless[:10])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        fm.confusion(endless, endless)
    signal.signal(signal.SIGALRM, previous)


def test_a_closed_pipe_is_quiet(tmp_path):
    fm.confusion(np.arange(300), np.arange(300)).save(tmp_path / "r.npz")
    with subprocess.Popen(
        [*COMMAND, "merge", "r.npz", "--format", "csv"], cwd=tmp_path, stdout=-1, stderr=-1
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced cap on address space")
def test_a_memory_cap_is_a_clear_error(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(25_000))
    code = (
        "import resource; from fastmetrics._cli import main\n"
        "resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)); main()"
    )
    ran = subprocess.run(
        [sys.executable, "-c", code, "confusion", "a.npy", "a.npy"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert (ran.returncode, ran.stdout) == (3, b"")
    assert ran.stderr.startswith(b"error: Out of memory")
