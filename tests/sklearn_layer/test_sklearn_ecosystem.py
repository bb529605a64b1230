"""Our functions inside scikit-learn, under its own tests, and without it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import fastmetrics.sklearn

HERE = Path(__file__).parent

# The first five compare a warning's text by hand. The last wants a sum of weights to wrap around.
EXPECTED_FAILURES = {
    "test_classification_report_zero_division_warning[warn]",
    "test_prf_warnings",
    "test_recall_warnings[warn]",
    "test_precision_warnings[warn]",
    "test_fscore_warnings[warn]",
    "test_confusion_matrix_dtype",
}


def scorers(module):
    options = {
        "accuracy_score": {},
        "balanced_accuracy_score": {"adjusted": True},
        "cohen_kappa_score": {},
        "matthews_corrcoef": {},
        "precision_score": {"pos_label": "no"},
        "recall_score": {"pos_label": "yes"},
        "f1_score": {"average": "macro", "pos_label": None},
        "fbeta_score": {"beta": 2, "average": "weighted", "pos_label": None},
        "jaccard_score": {"average": "micro", "pos_label": None},
        "roc_auc_score": {"response_method": "decision_function"},
        "average_precision_score": {"response_method": "predict_proba", "pos_label": "no"},
        "log_loss": {"response_method": "predict_proba", "greater_is_better": False},
        "brier_score_loss": {"response_method": "predict_proba", "pos_label": "no"},
        "top_k_accuracy_score": {"response_method": "decision_function", "k": 1},
    }
    return {n: sklearn.metrics.make_scorer(getattr(module, n), **o) for n, o in options.items()}


@pytest.mark.slow
def test_scorers_in_parallel_cross_validation():
    x, y = make_classification(200, flip_y=0.2, random_state=0)
    problem = LogisticRegression(), x, np.array(["no", "yes"])[y]
    theirs = scorers(sklearn.metrics)
    for name, scorer in scorers(fastmetrics.sklearn).items():
        found = cross_val_score(*problem, scoring=scorer, cv=2, n_jobs=2, error_score="raise")
        # One at a time: scorers that run together share one column, whatever their `pos_label`.
        expected = cross_val_score(*problem, scoring=theirs[name], cv=2, error_score="raise")
        np.testing.assert_allclose(found, expected, rtol=1e-12)


WITHOUT = """
import sys, warnings
sys.modules["sklearn"] = None
import fastmetrics, fastmetrics.sklearn as metrics
assert "scipy" not in sys.modules

for name in metrics.__all__:
    options = {"beta": 2} if name == "fbeta_score" else {}
    getattr(metrics, name)([0, 0, 1, 1], [0, 1, 1, 1], **options)
assert metrics.f1_score([[0, 1], [1, 1]], [[0, 1], [1, 1]], average="samples") == 1

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    assert metrics.precision_score([0, 1], [0, 0]) == 0
assert [warning.category for warning in caught] == [fastmetrics.UndefinedMetricWarning]
try:
    metrics.f1_score([0, 1], [0, 1], average="mean")
except fastmetrics.InputError as error:
    print(isinstance(error, TypeError))
"""


def test_without_scikit_learn():
    run = subprocess.run([sys.executable, "-c", WITHOUT], capture_output=True, text=True)
    assert run.stdout.strip() == "True", run.stderr


@pytest.mark.slow
def test_scikit_learns_own_tests(tmp_path):
    theirs = Path(sklearn.metrics.__file__).parent / "tests"
    files = [theirs / f"test_{name}.py" for name in ("classification", "ranking", "common")]
    report = tmp_path / "outcomes.json"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "--assert=plain"]
    command += ["-c", os.devnull, "--rootdir", theirs, "-p", "no:cacheprovider"]
    command += ["-p", "sklearn_swap_plugin", f"--outcomes={report}"]
    command += ["-k", "not array_api"]  # these skip themselves, but only after importing torch
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run([*command, *files], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode in (0, 1), run.stdout + run.stderr

    outcomes = json.loads(report.read_text())
    called = {name for outcome in outcomes.values() for name in outcome["called"]}
    assert called == set(fastmetrics.sklearn.__all__)
    failed = [test.partition("::")[2] for test, found in outcomes.items() if not found["passed"]]
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} pass")
    assert len(failed) <= 0.1 * len(outcomes)
    assert set(failed) <= EXPECTED_FAILURES, run.stdout
