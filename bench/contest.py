"""A contest is one piece of work, done by fastmetrics and by its peers in the same run."""

import importlib.util
import os
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, field

import numpy as np
import pytest

US = "fastmetrics"
ONE_THREAD = "ours, on one thread"
SCALE = float(os.environ.get("FASTMETRICS_BENCH_SCALE", "1"))
"""Shrinks every input, to check quickly that the benchmarks still run and agree."""

CONTESTS = []


def size(samples):
    return max(int(samples * SCALE), min(int(samples), 20_000))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def lead(theirs, ours):
    return f"{theirs / ours:,.{2 if theirs < 10 * ours else 0}f}×"


@dataclass
class Contest:
    work: str
    goals: dict
    """For each peer, how many times sooner we mean to finish, or None to only compare."""
    prepare: object
    megabytes: float | None
    """The most memory that we mean to use: beyond the inputs, or in all for a process."""
    rounds: int
    compared: object
    """Turns an answer into numbers."""
    seconds: dict = field(default_factory=dict)
    peers: list = field(default_factory=list)
    """The contenders that gave our answer."""
    used_megabytes: float | None = None
    calls: dict | None = None
    answer: object = None

    def run(self, contender, benchmark, folder):
        if self.calls is None:
            for other in CONTESTS:
                other.calls = other.answer = None  # free their inputs
            self.calls = self.prepare(folder)
        call = self.calls[contender]
        slow = "scikit-learn" in contender and self.rounds < 100 and not isinstance(call, Process)
        rounds = 1 if SCALE < 1 else 2 if slow else self.rounds
        answer = benchmark.pedantic(
            call, rounds=rounds, warmup_rounds=contender == US and rounds > 1
        )
        self.seconds[contender] = benchmark.stats["min"]
        if contender == US:
            self.answer = answer
            self.used_megabytes = self.megabytes and _megabytes(call, rounds)
        elif answer is not None and self.answer is not None:  # a yardstick has no answer
            np.testing.assert_allclose(self.compared(answer), self.compared(self.answer), rtol=1e-9)
            self.peers.append(contender)


def contest(work, goals, megabytes=None, rounds=9, compared=np.asarray):
    """Make a test of a function that prepares the inputs and returns each contender's call."""

    def make_test(prepare):
        entry = Contest(work, goals, prepare, megabytes, rounds, compared)
        CONTESTS.append(entry)

        @pytest.mark.parametrize("contender", [US, *goals])
        @pytest.mark.benchmark(group=work)
        def test(contender, benchmark, folder):
            entry.run(contender, benchmark, folder)

        return test

    return make_test


def _megabytes(call, rounds):
    if isinstance(call, Process):
        return max(call.peak_megabytes[-rounds:])  # not the warm-up, which may compile
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


class Process:
    """A command whose output `parse` turns into the answer. GNU time measures its memory."""

    def __init__(self, command, parse=lambda output: None, environment=dict):
        self.command, self.parse, self.environment = list(map(str, command)), parse, environment
        self.peak_megabytes = []

    def __call__(self):
        ran = subprocess.run(
            ["time", "-f", "%M", *self.command],
            capture_output=True,
            text=True,
            # Python keeps bytecode, as it does for any installed package.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | self.environment(),
        )
        assert ran.returncode == 0, ran.stderr
        self.peak_megabytes.append(int(ran.stderr.split()[-1]) * 1024 / 1e6)
        return self.parse(ran.stdout)


def needing(module, process):
    """A peer's process, which is skipped if the peer is not installed."""
    if importlib.util.find_spec(module):
        return process
    return lambda: pytest.skip(f"{module} is not installed")


def python(code, parse=float, **options):
    return Process([sys.executable, "-c", code], parse, **options)


def command(*arguments, parse):
    return Process([sys.executable, "-m", "fastmetrics", *arguments, "--format", "json"], parse)
