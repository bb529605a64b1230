"""Eight slicings from one read, against one `--by` of the same table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from contest import US, command, contest
from inputs import probabilities

ONE_BY = "ours, with one `--by`"
VALUES = {"region": 20, "device": 3, "plan": 5, "channel": 8}
VALUES |= {"language": 40, "country": 200, "age": 10, "store": 1000}
SLICES = [word for name in VALUES for word in ("--slice", name)]
FIGURES = {"confusion": "accuracy", "roc": "auc"}
MODELS = {"confusion": ("--pred", "pred"), "roc": ("--score", "score")}


def events(folder):
    """10M rows with a truth, a score, a predicted class and eight columns of text."""
    if not (path := folder / "events.parquet").exists():
        true, score = probabilities(samples=10e6)
        random = np.random.default_rng(1)  # the truth was drawn with the seed 0
        columns = {"true": true.astype(np.int64), "pred": (score > 0.5) * 1, "score": score}
        for name, count in VALUES.items():
            texts = pa.array([f"{name} {i}" for i in range(count)])
            columns[name] = texts.take(random.integers(0, count, true.size))
        pq.write_table(pa.table(columns), draft := path.with_stem("draft"))
        draft.rename(path)
    return path


def job(name, path, *keys):
    """A job that writes every group to a file. Its answer is the figure of each region."""
    groups = path.with_name("groups.parquet")

    def of_regions(output):
        rows = pq.read_table(groups).to_pylist()
        return [row[FIGURES[name]] for row in rows if row.get("slicing", "region") == "region"]

    flags = "--true", "true", *MODELS[name], *keys, "--groups", groups
    return command(name, path, *flags, parse=of_regions)


def against_one_by(name, folder):
    path = events(folder)
    return {US: job(name, path, *SLICES), ONE_BY: job(name, path, "--by", "region")}


def ten_times(folder):
    (parts := folder / "events").mkdir(exist_ok=True)
    for i in range(10):
        if not (part := parts / f"{i}.parquet").exists():
            part.write_bytes(events(folder).read_bytes())
    return parts


@contest("`confusion` in eight slicings of 10M rows, whole process", {ONE_BY: 1 / 2}, 400, rounds=3)
def test_confusion(folder):
    return against_one_by("confusion", folder)


@contest("`roc` in eight slicings of 10M rows, whole process", {ONE_BY: 1 / 5}, 1300, rounds=3)
def test_roc(folder):
    return against_one_by("roc", folder)


@contest("`confusion` in eight slicings of 100M rows, whole process", {}, 400, rounds=1)
def test_confusion_ten_times(folder):
    return {US: job("confusion", ten_times(folder), *SLICES)}


@contest("`roc` in eight slicings of 100M rows, whole process", {}, 1300, rounds=1)
def test_roc_ten_times(folder):
    return {US: job("roc", ten_times(folder), *SLICES)}
