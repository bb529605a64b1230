"""Whole processes: tables, spilling, a cluster, and starting up."""

import json
import shutil
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from contest import SCALE, US, command, contest, needing, python, size
from inputs import labels, probabilities

import fastmetrics as fm
from fastmetrics import table

PANDAS, POLARS = "pandas and scikit-learn", "Polars and rapidstats"


def predictions(folder, suffix):
    """50M rows with an id, two classes, a binary truth and a float32 score."""
    if not (path := folder / f"predictions{suffix}").exists():
        (true, pred), (sick, score) = labels(10, np.int64), probabilities(samples=50e6)
        rows = pa.table(
            {
                "id": np.arange(true.size),
                "true": true,
                "pred": pred,
                "sick": sick.astype(np.int64),
                "score": score,
            }
        )
        (pq.write_table if suffix == ".parquet" else pyarrow.csv.write_csv)(
            rows, draft := path.with_stem("draft")
        )
        draft.rename(path)
    return path


def metric(name):
    return lambda output: json.loads(output)["overall"][name]


def roc(path):
    return command("roc", path, "--true", "sick", "--score", "score", parse=metric("auc"))


def confusion(path):
    return command("confusion", path, "--true", "true", "--pred", "pred", parse=metric("kappa"))


def with_pandas(path, function, columns):
    return python(
        f"import pandas, sklearn.metrics as m\n"
        f"d = pandas.read_parquet(r'{path}', columns={columns})\n"
        f"print(m.{function}(*(d[c] for c in d)))"
    )


@contest("`roc` on 50M rows of Parquet, whole process", {PANDAS: 10, POLARS: None}, rounds=2)
def test_parquet_roc(folder):
    path = predictions(folder, ".parquet")
    with_polars = python(
        "import polars, rapidstats\n"
        f"d = polars.read_parquet(r'{path}', columns=['sick', 'score'])\n"
        "print(rapidstats.metrics.roc_auc(d['sick'], d['score']))"
    )
    return {
        US: roc(path),
        PANDAS: with_pandas(path, "roc_auc_score", ["sick", "score"]),
        POLARS: needing("rapidstats", with_polars),
    }


@contest("`confusion` on 50M rows of Parquet, whole process", {PANDAS: None}, 400, rounds=2)
def test_parquet_confusion(folder):
    path = predictions(folder, ".parquet")
    return {US: confusion(path), PANDAS: with_pandas(path, "cohen_kappa_score", ["true", "pred"])}


@contest("`confusion` on 500M rows of Parquet, whole process", {}, 400, rounds=1)
def test_ten_times(folder):
    (parts := folder / "parts").mkdir(exist_ok=True)
    for part in (parts / f"{number}.parquet" for number in range(10)):
        if not part.exists():
            shutil.copy(predictions(folder, ".parquet"), part)
    return {US: confusion(parts)}


def from_csv(job, columns):
    @contest(
        f"`{job.__name__}` on 50M rows of CSV, whole process",
        {"pyarrow, only reading": 1 / 1.5},
        rounds=2,
    )
    def test(folder):
        path = predictions(folder, ".csv")
        options = f"c.ConvertOptions(include_columns={columns})"
        code = f"import pyarrow.csv as c; c.read_csv(r'{path}', convert_options={options})"
        return {US: job(path), "pyarrow, only reading": python(code, lambda _: None)}

    return test


test_csv_roc, test_csv_confusion = (
    from_csv(roc, ["sick", "score"]),
    from_csv(confusion, ["true", "pred"]),
)


@contest("Refusing a mistyped column of a CSV with 10,000 columns", {"pyarrow, only reading": 1})
def test_wide_csv(folder):
    names = [f"feature{i}" for i in range(10_000)]
    rows = [",".join(names), *[",".join("1" * len(names))] * 1000]
    (path := folder / "wide.csv").write_text("\n".join(rows))

    def refuse():
        with pytest.raises(fm.InputError, match="no column 'scroe'"):
            table.roc(path, true="feature0", score="scroe")

    def read():
        pyarrow.csv.read_csv(path)

    return {US: refuse, "pyarrow, only reading": read}


# Each batch is one set of 2M probabilities times its own factor, which costs next to nothing.
BATCHES = """
import numpy as np, fastmetrics as fm
random = np.random.default_rng(0)
y = random.random({batch}, "f4") < 0.3
base = 1 / (1 + np.exp(-random.standard_normal(y.size, "f4") - y))
factors = np.linspace(0.9, 1, {batches}, dtype="f4")
"""
SPILLED = """
with fm.RocAccumulator(memory={memory}) as accumulator:
    for factor in factors:
        accumulator.update(y, base * factor)
    print(accumulator.result().auc())
"""
IN_MEMORY = "print(fm.roc(np.tile(y, factors.size), np.outer(factors, base).ravel()).auc())"
ON_DASK = """
import dask.array as da, distributed
limit = {{"memory_limit": "1GB", "threads_per_worker": 1, "dashboard_address": None}}
if __name__ == "__main__":
    with distributed.Client(n_workers=2, host="127.0.0.1", **limit):
        scores = da.outer(da.from_array(factors, 2), da.from_array(base, -1))
        truth = da.broadcast_to(da.from_array(y, -1), scores.shape, scores.chunks)
        print(fm.roc(truth, scores).auc())
"""


def beyond_memory(work, samples, code, goal, megabytes):
    @contest(f"Exact AUC of {work}, whole process", {"ours, in memory": goal}, megabytes, rounds=1)
    def test(folder):
        start = BATCHES.format(batch=size(2e6), batches=int(samples / 2e6) if SCALE == 1 else 6)
        bounded = start + code.format(memory=int(512e6 * SCALE))
        return {US: python(bounded), "ours, in memory": python(start + IN_MEMORY)}

    return test


test_100m = beyond_memory('100M float32 with `memory="512MB"`', 100e6, SPILLED, 0.25, 800)
test_1b = beyond_memory('1 billion float32 with `memory="512MB"`', 1e9, SPILLED, 0.25, 800)
test_dask = beyond_memory(
    "300M float32 (1.2 GB) on two Dask workers of 1 GB", 300e6, ON_DASK, None, None
)

FIRST = "import numpy as np; y = np.arange(1000) % 3 == 0; s = np.sin(np.arange(1000.0))\n"
OUR_FIRST = FIRST + "import fastmetrics as fm; print(fm.roc(y, s).auc())"


@contest(
    "A new process to its first AUC, cache warm",
    {"only importing NumPy": 1 / 2.5, "scors": None, "scikit-learn": 1.2},
    rounds=9,
)
def test_start(folder):
    return {
        US: python(OUR_FIRST),
        "only importing NumPy": python("import numpy", lambda _: None),
        "scors": needing("scors", python(FIRST + "import scors; print(scors.roc_auc(y, s))")),
        "scikit-learn": python(
            FIRST + "from sklearn.metrics import roc_auc_score as f; print(f(y, s))"
        ),
    }


def cold(work, code):
    @contest(f"A new process to its first {work}, cache empty", {}, rounds=1)
    def test(folder):
        return {
            US: python(code, environment=lambda: {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)})
        }

    return test


test_cold_auc = cold("AUC", OUR_FIRST)
test_cold_kappa = cold(
    "Kappa", FIRST + "import fastmetrics as fm; print(fm.confusion(y + 2, (s > 0) + 2).kappa())"
)
