"""What the command loads, and what it tunes in a process of its own."""

import json
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CONFUSION = "confusion", "t.parquet", "--true", "y", "--pred", "p"

# Prints the state of the process as the job opens its file, and which modules it has at the end.
WATCHED = """
import atexit, gc, json, os, sys
from fastmetrics import _cli
seen = {}
def look(event, details):
    if event == "import" and details[0] == "pyarrow":
        threads = os.environ.get("OPENBLAS_NUM_THREADS")
        seen["state"] = gc.isenabled(), gc.get_freeze_count() > 0, threads
sys.addaudithook(look)
atexit.register(lambda: print(json.dumps(seen | {"modules": list(sys.modules)})))
"""


@pytest.fixture(autouse=True)
def predictions(cli):
    pq.write_table(pa.table({"y": [0, 1, 2, 2], "p": [0, 1, 1, 2]}), "t.parquet")


def watch(entry, **settings):
    environment = {k: v for k, v in os.environ.items() if k != "OPENBLAS_NUM_THREADS"} | settings
    command = sys.executable, "-c", f"{WATCHED}_cli.{entry}()", *CONFUSION, "--format", "json"
    report, seen = map(json.loads, subprocess.check_output(command, env=environment).splitlines())
    assert report["overall"]["accuracy"] == 0.75
    return seen


def test_only_the_commands_own_process_is_tuned():
    assert watch("main")["state"] == [True, False, None]
    assert watch("launch")["state"] == [True, True, "1"]


def test_a_setting_of_the_user_stands_and_plain_parquet_loads_little(cli):
    cli(*CONFUSION)  # so that the kernels are cached
    seen = watch("launch", OPENBLAS_NUM_THREADS="2")
    assert seen["state"] == [True, True, "2"]
    libraries = {"numba", "pyarrow.compute", "numpy.ma", "rasterio", "jinja2"}
    ours = {"fastmetrics.raster", "fastmetrics._catalog", "fastmetrics._roc.result"}
    assert not (libraries | ours).intersection(seen["modules"])


@pytest.mark.parametrize("flag", ["--ignore-true 2", "--ignore_true 2", "--ignore-true=2"])
def test_every_spelling_of_a_flag_is_offered_to_the_parser(cli, flag):
    assert cli.json(*CONFUSION, *flag.split())["overall"]["accuracy"] == 1


def test_help_and_hints_know_the_flags_that_were_not_typed(cli):
    assert "--ignore-true" in cli(*CONFUSION, "--help").out
    cli.refuses("demo", "--htm", "a.html", saying="--html")
