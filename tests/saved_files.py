"""The files in `saved`: what they hold, and damaged copies of them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._results.grouped import Grouped
from fastmetrics._results.report import job_report
from fastmetrics._results.result import with_groups, with_square_size

KEPT = Path(__file__).parent / "saved"

TRUE, SCORE = [0, 0, 1, 1, 1, 9], np.float32([0.1, 0.5, 0.5, 0.8, 0.3, 0.2])


def sliced(job, **options):
    """A job's result in three slicings, without the job's report."""
    row = np.arange(99)
    columns = {
        "y": row % 2,
        "p": row % 3 % 2,
        "s": row % 7 + row % 2,
        "site": row % 5,
        "user": row // 3,
    }
    columns["time"] = np.datetime64("2024-05-01") + row // 9
    result = job(pa.table(columns), true="y", slice=["site", "time:week", "site,p"], **options)
    return job_report(result).result


def examples():
    """What the files in `saved` hold. Never change these, or write those files again."""
    grouped = fm.confusion(TRUE, [0, 1, 1, 1, 9, 0], labels=[1, 0], ignore_true=9)
    groups = Grouped.of([(1, "north")], [grouped]).named(("day", "site"), typed=False)
    many = np.arange(5000)
    marks = np.where(many[:990] % 13, many[:990] % 3 == 0, 9).reshape(99, 10)
    scores = np.float32(many[:990] % 7).reshape(99, 10)
    of_labels = {"ignore_true": 9, "clusters": many[:99] // 2, "labels": [*"abcdefghij"]}
    far_apart = many[:297].reshape(99, 3) % 7 * 1000.0  # so that no exponential is rounded
    return {
        "multilabel_confusion": fm.multilabel_confusion(
            marks, scores, threshold=4, sample_weight=many[:99] / 8, **of_labels
        ),
        "multilabel_roc_clusters": fm.multilabel_roc(marks, scores, by=many[:99] % 2, **of_labels),
        "confusion": with_groups(grouped, groups),
        "confusion_by": fm.confusion(TRUE, [0, 1, 1, 1, 9, 0], ignore_true=9, by=[*"aabbbc"]),
        "roc_by": fm.roc(TRUE, SCORE, ignore_true=9, sample_weight=SCORE, by=[7, -1, 7, -1, 7, 8]),
        "roc_by_large": fm.roc(many % 3 == 0, many % 7, by=many // 4990),
        "confusion_clusters": fm.confusion(many % 3, many % 4, by=many % 2, clusters=many // 70),
        "roc_clusters": fm.roc(many[:99] % 3 == 0, many[:99] % 7, clusters=many[:99] // 2),
        "confusion_background": fm.confusion(many % 3, many % 4, background=0, by=many % 2),
        "confusion_squares": with_square_size(
            fm.confusion(many % 3, many % 4, by={"x": many % 2 * 60, "y": many % 5 * 60}), (60, 60)
        ),
        "confusion_weighted": fm.confusion(["a", "b"], ["a", "a"], sample_weight=[0.5, 2]),
        "roc": fm.roc(TRUE, SCORE, ignore_true=9),
        "roc_weighted": fm.roc(
            ["n", "y"], [7, 5], pos_label="y", lower_is_positive=True, sample_weight=[0.5, 2]
        ),
        "multiclass_roc_clusters": fm.multiclass_roc(
            many[:99] % 3, many[:297].reshape(99, 3) % 7, clusters=many[:99] // 2
        ),
        "confusion_pixels": fm.confusion(many.reshape(50, 100) % 3, many.reshape(50, 100) % 4),
        "roc_slices": sliced(table.roc, score="s"),
        "confusion_slices_clusters": sliced(table.confusion, pred="p", cluster="user", bootstrap=2),
        "logits_clusters": fm.logits(
            many[:99] % 3, far_apart, class_axis=1, by=many[:99] % 2, clusters=many[:99] // 4
        ),
        "roc_logits": fm.roc(TRUE, 100 * SCORE - 45, ignore_true=9, logits=True),
        "multiclass_roc_logits": fm.multiclass_roc(many[:99] % 3, far_apart, logits=True),
        "roc_sketch": fm.roc_sketch(TRUE, SCORE, ignore_true=9),
        "multiclass_roc": fm.multiclass_roc(TRUE, {9: SCORE, 0: -SCORE, 1: SCORE**2}),
    }


def rewritten(name, target, change):
    with np.load(min(KEPT.glob(f"**/{name}.npz"))) as archive:
        arrays = dict(archive)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    np.savez(target, **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), "u1")})
    return target
