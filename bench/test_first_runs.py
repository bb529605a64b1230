"""What a short job pays beside its work: compiling after an install, and starting the command."""

import functools
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from contest import SCALE, US, command, contest, python
from inputs import THREADS, labels, probabilities
from test_rasters import pair

ROOT = Path(__file__).parents[1]
LATER, DUCKDB = "ours, a later run", "DuckDB's count"


@functools.cache
def as_in_a_wheel(folder):
    """A folder with the kernels' package as the build leaves it. A shrunken run compiles none."""
    site = Path(tempfile.mkdtemp(dir=folder))
    package = site / "fastmetrics_kernels"
    shutil.copytree(ROOT / "kernels" / package.name, package)
    if SCALE == 1:
        script = ROOT / "shipping" / "compile_kernels.py"
        subprocess.run([sys.executable, script, package / "shipped"], check=True)
    return site


def first_and_later(folder, *arguments, figure):
    first, later = (
        command(*arguments, parse=lambda output: json.loads(output)["overall"][figure])
        for _ in range(2)
    )
    site = str(as_in_a_wheel(folder))
    first.environment = lambda: {"PYTHONPATH": site, "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=site)}
    return {US: first, LATER: later}


@contest("The first run after an install, on a 2,048² GeoTIFF pair", {LATER: 1 / 1.5}, rounds=5)
def test_first_rasters(folder):
    return first_and_later(folder, "confusion", *pair(folder, 2048), figure="kappa")


@contest("The first `roc --by --bootstrap` after an install", {LATER: 1 / 1.5}, rounds=5)
def test_first_bootstrap(folder):
    sick, score = probabilities(samples=2e5)
    rows = {"sick": sick.astype(np.int64), "score": score, "region": np.arange(sick.size) % 8}
    pq.write_table(pa.table(rows), path := folder / "regions.parquet")
    flags = "--true", "sick", "--score", "score", "--by", "region", "--bootstrap", 200
    return first_and_later(folder, "roc", path, *flags, figure="auc")


COUNT = """
import duckdb
database = duckdb.connect(config={{"threads": {threads}}})
database.execute("set enable_progress_bar = false")
query = "select count(*) from '{path}' group by truth, pred order by truth, pred"
print([count for count, in database.sql(query).fetchall()])
"""


def against_duckdb(copies):
    @contest(
        f"`confusion` on {20 * copies}M rows of Parquet, against a query, whole process",
        {DUCKDB: 1 / 1.5},
        rounds=5,
        compared=np.ravel,
    )
    def test(folder):
        if not (path := folder / f"pairs-{copies}.parquet").exists():
            rows = pa.table(list(labels(10, np.int64, 20e6)), ["truth", "pred"])
            pq.write_table(pa.concat_tables([rows] * copies), draft := path.with_stem("draft"))
            draft.rename(path)
        flags = "--true", "truth", "--pred", "pred"
        return {
            US: command("confusion", path, *flags, parse=lambda out: json.loads(out)["matrix"]),
            DUCKDB: python(COUNT.format(threads=THREADS, path=path), json.loads),
        }

    return test


test_parquet_count, test_parquet_count_ten_times = against_duckdb(1), against_duckdb(10)
