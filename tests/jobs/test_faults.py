"""Hostile surroundings: threads, forks, signals, pipes, full disks and containers."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import classified, scored
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from fastmetrics import _container, _files
from fastmetrics._reductions.scratch import parse_memory
from fastmetrics._threads import thread_count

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


INHERITED = []


def auc_with_more(seed):
    """Spill further scores beside those of the parent process, and read both."""
    (accumulator,) = INHERITED
    accumulator.update(*scored(20_000, seed))
    return accumulator.result().auc()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_processes_share_a_spill_and_add_to_it():
    def right(*seeds):
        parts = [scored(20_000, seed) for seed in seeds]
        return pytest.approx(roc_auc_score(*map(np.concatenate, zip(*parts, strict=True))))

    with fm.RocAccumulator(memory="20kB", threads=1) as accumulator:
        INHERITED[:] = [accumulator]
        assert auc_with_more(0) == right(0)
        with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
            aucs = pool.map_async(auc_with_more, [1, 2, 3], 1).get(timeout=300)
        assert aucs == [right(0, seed) for seed in (1, 2, 3)]
        assert auc_with_more(4) == right(0, 4)


@pytest.mark.parametrize(
    "late",
    [
        "atexit.register(evaluate)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), evaluate())).start()",
    ],
)
def test_a_call_after_the_main_thread_has_ended(late):
    code = f"""
import atexit, threading, numpy as np, fastmetrics as fm
def evaluate():
    labels = np.arange(3_000_000) % 3
    print(fm.confusion(labels, labels // 2 * 2, threads=2).accuracy())
{late}"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stdout == f"{2 / 3}\n", ran.stderr


@pytest.mark.parametrize(
    ("membership", "limits", "threads", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "600000000"}, 3, 200e6),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1, 1e9),
        ("0::/a", {"a/memory.max": "max", "a/memory.high": "1000000000"}, 64, 400e6),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {
                "cpu/cpu.cfs_quota_us": "400000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "300000000",
            },
            4,
            50e6,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, 1e9),
        ("0::/", {"cpu.max": "9900000 100000", "memory.max": str(2**63 - 4096)}, 64, 1e9),
    ],
)
def test_the_defaults_respect_a_container(
    membership, limits, threads, memory, tmp_path, monkeypatch
):
    for name, text in (limits | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(_container, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_container, "HIERARCHY", tmp_path)
    monkeypatch.setattr("fastmetrics._threads.cpu_limit", _container.cpu_limit.__wrapped__)
    uncached = _container.memory_limit.__wrapped__
    monkeypatch.setattr("fastmetrics._reductions.scratch.memory_limit", uncached)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("FASTMETRICS_THREADS", raising=False)
    assert (thread_count(None), parse_memory(None)) == (threads, memory)
    assert (thread_count(80), parse_memory("2GB")) == (80, 2e9)


def test_cores_are_counted_without_a_posix_call(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert fm.confusion([0], [0]).n == 1


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_spilling_run_and_leaves_nothing(tmp_path, sent, status):
    flags = "--true", "y", "--score", "s", "--memory", "1MB", "--spill-dir", ".", "--html", "r.html"
    # A shell ignores Ctrl-C for tests in the background, and the command would inherit that.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(
        [*COMMAND, "roc", "-", *flags], cwd=tmp_path, bufsize=0, stdin=-1, stdout=-1, stderr=-1
    )
    signal.signal(signal.SIGINT, earlier)
    with process:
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
    # No report makes a dense matrix, so this one is given the 5 GB of 25,000 classes to make.
    np.save(tmp_path / "a.npy", np.arange(25_000))
    code = (
        "import resource, fastmetrics as fm; from fastmetrics._cli import main\n"
        "fm.Confusion.skipped = property(lambda result: result.matrix)\n"
        "resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)); main()"
    )
    ran = subprocess.run(
        [sys.executable, "-c", code, "confusion", "a.npy", "a.npy"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert (ran.returncode, ran.stdout) == (3, b"")
    assert ran.stderr.startswith(b"error: Out of memory")


ROC = "roc", "t.csv", "--true", "y", "--score", "s"


@pytest.fixture
def scores(cli):
    Path("t.csv").write_text("y,s,g\n0,0.1,Zürich\n1,0.35,Zürich\n0,0.4,b\n1,0.8,b\n", "utf-8")


def in_shell(line, *arguments):
    """The finished command, which stands for "$@" in a line of the shell."""
    line = f"export PYTHONDONTWRITEBYTECODE=1; {line}"  # a size limit would cut those files short
    return subprocess.run(["sh", "-c", line, "sh", *COMMAND, *arguments], capture_output=True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    "line",
    [
        '"$@" > /dev/full 2>&1',
        'PYTHONUNBUFFERED=1 "$@" > /dev/full 2>&1',
        '"$@" >&-',
        'ulimit -f 8; head -c 4000 /dev/zero > log; PYTHONUNBUFFERED=1 "$@" >> log',
    ],
)
def test_a_report_that_is_not_out_is_status_3_and_keeps_the_baseline(line, scores):
    fm.roc([0, 1], [0.1, 0.9]).save("last.npz")
    flags = "--baseline", "last.npz", "--save", "last.npz", "--require", "change.auc>-1"
    assert in_shell(line, *ROC, *flags).returncode == 3
    assert fm.load("last.npz").auc() == 1
    assert {path.name for path in Path().iterdir()} <= {"t.csv", "last.npz", "log"}


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    "output", ["--save=o.npz", "--curve=o.csv", "--groups=o.parquet", "--html=o.html"]
)
def test_a_full_disk_is_status_3_and_names_the_file(output, scores):
    ran = in_shell('ulimit -f 0; "$@"', *ROC, "--by", "g", output)
    assert ran.returncode == 3
    assert output.partition("=")[2].encode() in ran.stderr
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@posix_only
def test_csv_is_utf_8_in_any_locale(scores):
    line = 'LC_ALL=C PYTHONCOERCECLOCALE=0 PYTHONUTF8=0 "$@"'
    assert "Zürich".encode() in in_shell(line, *ROC, "--by", "g", "--format", "csv").stdout


@posix_only
def test_a_replaced_output_keeps_its_mode_its_link_and_its_format(scores, cli):
    names = {"--save": "o.npz", "--curve": "o.csv", "--groups": "groups.csv", "--html": "o.html"}
    for number, name in enumerate(names.values()):
        Path(str(number)).touch()
        Path(str(number)).chmod(0o640)
        Path(name).symlink_to(str(number))
    assert cli(*ROC, "--by", "g", *(f"{flag}={name}" for flag, name in names.items())).status == 0
    for name in map(Path, names.values()):
        assert (name.is_symlink(), name.stat().st_mode & 0o777) == (True, 0o640)
    assert Path("groups.csv").read_bytes().startswith(b"g,n,")
    with _files.whole_file("o.npz") as draft:
        assert draft.stat().st_mode & 0o077 == 0


@posix_only
def test_only_the_draft_of_a_job_that_is_dead_is_removed(tmp_path):
    code = (
        "import sys; from fastmetrics._files import whole_file\n"
        "with whole_file(sys.argv[1]) as draft: print(draft, flush=True); input()"
    )
    target, result = tmp_path / "o.npz", fm.confusion([0], [0])
    with subprocess.Popen([sys.executable, "-c", code, target], stdin=-1, stdout=-1) as writer:
        draft = Path(writer.stdout.readline().decode().strip())
        result.save(target)
        assert draft.exists()
        writer.kill()
    result.save(target)
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("flag", ["--save", "--html", "--curve", "--baseline"])
def test_an_address_is_not_taken_for_a_local_output(flag, scores, cli):
    rule = "change.auc>0" if flag == "--baseline" else "auc>0"
    address = "store://bucket/o.npz"
    cli.refuses(*ROC, flag, address, "--require", rule, saying=[address, "is an address"])
