"""Scores joined to a table of truths, as a whole process."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from contest import US, command, contest, python, size

PART = 20e6

# The AUC is the share of pairs that are in order, where a tie counts half.
DUCKDB = """
import duckdb
duckdb.sql('SET enable_progress_bar = false')
print(duckdb.sql('''
    WITH steps AS (
        SELECT score, sum(sick) AS positives, sum(1 - sick) AS negatives
        FROM '{scores}/*.parquet' JOIN '{labels}/*.parquet' USING (id) GROUP BY score
    ), ranked AS (
        SELECT *, sum(negatives) OVER (ORDER BY score) - negatives / 2 AS below FROM steps
    )
    SELECT sum(positives * below) / sum(positives) / sum(negatives) FROM ranked
''').fetchall()[0][0])
"""


def tables(folder, parts):
    """Folders of scores and of labels, with scattered 64-bit ids in different orders."""
    scores, labels = folder / f"scores-{parts}", folder / f"labels-{parts}"
    rows = size(PART)
    for part in range(parts):
        if (last := labels / f"{parts - 1 - part}.parquet").exists():
            continue
        random = np.random.default_rng(part)
        ids = random.integers(2**58, size=rows) << 4 | part
        sick = random.random(rows) < 0.3
        score = 1 / (1 + np.exp(-random.standard_normal(rows, "f4") - sick))
        order = random.permutation(rows)
        for table in scores, labels:
            table.mkdir(exist_ok=True)
        pq.write_table(pa.table({"id": ids, "score": score}), scores / f"{part}.parquet")
        pq.write_table(pa.table({"id": ids[order], "sick": 1 * sick[order]}), folder / "draft")
        (folder / "draft").rename(last)
    return scores, labels


def joined_roc(scores, labels, *flags):
    columns = "--id", "id", "--true", "sick", "--score", "score"
    return command("roc", scores, "--truth", labels, *columns, *flags, parse=auc)


def auc(output):
    return json.loads(output)["overall"]["auc"]


@contest("`roc --truth` on two Parquet tables of 20M rows, whole process", {"DuckDB": 1}, 1200, 3)
def test_join(folder):
    scores, labels = tables(folder, 1)
    peer = python(DUCKDB.format(scores=scores, labels=labels))
    return {US: joined_roc(scores, labels), "DuckDB": peer}


@contest("`roc --truth --memory 7GB` on two tables of 200M rows, whole process", {}, 7500, 1)
def test_join_ten_times(folder):
    return {US: joined_roc(*tables(folder, 10), "--memory", "7GB")}
