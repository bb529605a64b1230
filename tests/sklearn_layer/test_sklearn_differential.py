"""Seeded random calls of every function, with every option, against scikit-learn."""

import inspect
import zlib

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
from sklearn_compare import compare

import fastmetrics.sklearn

CALLS = 100

SCORED = ["roc_curve", "precision_recall_curve", "roc_auc_score", "average_precision_score"]
MEANS = ["log_loss", "brier_score_loss", "top_k_accuracy_score"]
PREDICTED = sorted(set(fastmetrics.sklearn.__all__) - {*SCORED, *MEANS, "auc"})

CLASSES = [
    np.arange(5),
    np.arange(5, dtype=np.uint8),
    np.arange(5, dtype=np.float32),
    np.array([-1, 1, 3, 4, 9]),
    np.array([1, 2, 700, 10**6, 10**12]),
    np.array([False, True]),
    np.array(["ant", "bee", "cat", "dog", "a very long class name"]),
]
CHOICES = {
    "adjusted": [False, True],
    "average": [None, "binary", "micro", "macro", "weighted", "samples"],
    "beta": [0, 0.5, 1, 2.0, np.inf],
    "digits": [0, 2, 5, 14],
    "drop_intermediate": [False, True],
    "k": [1, 1, 2, 3, 300],
    "max_fpr": [None, None, 0.1, 0.5, 1],
    "multi_class": ["raise", "ovr", "ovr", "ovo", "ovo"],
    "output_dict": [False, True],
    "replace_undefined_by": [np.nan, 0, -0.5],
    "scale_by_half": ["auto", False, True],
    "warn_for": [(), ["recall"], {"precision", "f-score"}],
    "weights": [None, "linear", "quadratic"],
    "y_pred": ["deprecated"],
    "zero_division": ["warn", 0, 1.0, np.nan],
}


class Draw:
    """The random parts of one call."""

    def __init__(self, name, seed):
        self.name, self.rng = name, np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.size = self.pick([1, 2, 5, 12, 40, 40])
        self.known = self.pick(CLASSES)
        self.classes = self.known[: self.pick([1, 2, 2, 2, 3, 4])]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def vector(self, values):
        """The values in one of the containers that people pass."""
        forms = [np.asarray, np.asarray, np.ndarray.tolist, pd.Series, lambda v: v[:, None]]
        return self.pick(forms)(values)

    def labels(self):
        values = self.rng.choice(self.classes, self.size)
        return values.astype(object) if values.dtype.kind == "U" and self.pick([0, 1]) else values

    def marks(self, *forms):
        marks = self.rng.random((self.size, 3)) < self.pick([0, 0.3, 0.5, 0.5, 0.9])
        form = self.pick([np.asarray, np.ndarray.tolist, pd.DataFrame, *forms])
        return form(marks.astype(self.pick([bool, np.int8, np.int64, float])))

    def scores(self, *shape):
        scores = self.pick([np.asarray, np.round])(self.rng.normal(0, 2, (self.size, *shape)))
        return scores.astype(self.pick([np.float64, np.float64, np.float32, np.int64, np.int8]))

    def sample_weight(self):
        """Eighths add up exactly, so printed sums and dropped points do not hang on rounding."""
        signed = self.name not in SCORED and self.name != "matthews_corrcoef"
        whole = self.rng.integers(self.pick([-3 * signed, 0, 1, 1]), 20, self.size)
        return self.pick([whole, whole.tolist(), whole / 8, np.float32(whole / 8), whole > 2])

    def option(self, name):
        if name == "sample_weight":
            return self.sample_weight()
        if name == "normalize":
            shares = self.name == "confusion_matrix"
            return self.pick([None, "true", "pred", "all"] if shares else [False, True])
        if name == "pos_label":
            return self.pick([*self.classes.tolist() * 2, self.known[-1].item(), 1])
        if name == "labels" and self.name == "roc_auc_score":
            return self.pick([self.classes, self.classes, self.known[:3], self.classes[::-1]])
        if name == "labels" and self.name in MEANS:
            return self.pick([self.classes, self.classes.tolist(), self.classes[::-1], self.known])
        if name == "labels":
            return self.rng.permutation(self.known)[: self.pick([1, 2, 3, 5])].tolist()
        if name == "target_names":
            return [f"class {i}" * (i + 1) for i in range(self.pick([self.classes.size, 3]))]
        return self.pick(CHOICES[name])

    def options(self):
        parameters = inspect.signature(getattr(sklearn.metrics, self.name)).parameters.values()
        return {
            p.name: self.option(p.name)
            for p in parameters
            if p.kind is p.KEYWORD_ONLY
            and (p.default is p.empty or self.rng.random() < (0.9 if p.name == "average" else 0.5))
        }


def predicted_call(draw):
    if draw.rng.random() < 0.25:
        draw.known = draw.classes = np.arange(3)
        sparse = scipy.sparse.csr_matrix, scipy.sparse.coo_array, scipy.sparse.lil_array
        return [draw.marks(*sparse), draw.marks(*sparse)], draw.options()
    return [draw.vector(draw.labels()), draw.vector(draw.labels())], draw.options()


def scored_call(draw):
    kind = draw.pick(["one score"] if "curve" in draw.name else ["one score", "marks", "classes"])
    if kind == "marks":
        draw.size, draw.classes = min(draw.size, 12), np.array([1])
        return [draw.marks(), draw.scores(3)], draw.options()
    if kind == "one score":
        return [draw.vector(draw.labels()), draw.vector(draw.scores())], draw.options()
    draw.size, draw.known = 30, draw.pick([known for known in CLASSES if known.size > 2])
    draw.classes = np.sort(draw.known[: draw.pick([3, 4])])
    shares = draw.rng.integers(1, 6, (draw.size, draw.classes.size))
    options = draw.options() | (
        {"multi_class": draw.option("multi_class"), "max_fpr": None}
        if draw.name == "roc_auc_score"
        else {"pos_label": 1}
    )
    true = draw.pick([np.asarray, list, pd.Series])(draw.labels())  # scikit-learn fails on columns
    return [true, shares / shares.sum(axis=1, keepdims=True)], options


def mean_call(draw):
    """Few distinct shares, so that there are ties and certain forecasts."""
    top_k, columns = draw.name == "top_k_accuracy_score", max(draw.classes.size, 2)
    counts = draw.rng.integers(4, size=(draw.size, columns))
    counts[~counts.any(axis=1)] = 1
    shares = counts / (counts.sum(axis=1, keepdims=True) + draw.pick([0, 0, 0, 1]))
    shares = draw.pick([shares, shares, np.float32(shares), counts // 3, counts > 1])
    if top_k and draw.pick([0, 1]):
        shares = draw.scores(columns)
    if columns == 2 and draw.rng.random() < (0.9 if top_k else 0.5):
        scores = draw.vector(shares[:, 1])
    else:
        scores = draw.pick([np.asarray, np.asfortranarray, np.ndarray.tolist, pd.DataFrame])(shares)
    true, options = draw.vector(draw.labels()), draw.options()
    if draw.rng.random() < 0.15:
        one_hot = np.eye(columns, dtype=int)[draw.rng.integers(columns, size=draw.size)]
        true = draw.pick([one_hot, one_hot > 0, one_hot.tolist(), draw.marks()])
        options.pop("labels", None)  # both refuse it, but scikit-learn may trip over its message
    if top_k and "sample_weight" in options:  # scikit-learn's sum of booleans stops at 1
        options["sample_weight"] = np.add(options["sample_weight"], 0)
    # scikit-learn works in the precision of the probabilities, and we in float64.
    narrow = shares.dtype == np.float32 and not top_k
    return [true, scores], options | ({"tolerance": 2e-5} if narrow else {})


@pytest.mark.slow
@pytest.mark.parametrize("name", MEANS)
def test_random_means(name):
    calls = [mean_call(Draw(name, seed)) for seed in range(3 * CALLS)]
    answered = sum(compare(name, *args, **options) is None for args, options in calls)
    assert answered > len(calls) / 3


@pytest.mark.slow
@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [0, 1, 2, 3], ["a", "b", "c"]])
def test_means_across_slices(name, labels, monkeypatch):
    rng, size = np.random.default_rng(0), 280_000 // len(labels)
    true, shares = rng.choice(labels, size), rng.dirichlet(np.ones(len(labels)), size)
    data = true, shares[:, 1] if len(labels) == 2 else shares
    options = {"sample_weight": rng.random(size)} | ({"k": 1} if "top_k" in name else {})
    assert compare(name, *data, **options) is None
    answers = set()
    for threads in "123":
        monkeypatch.setenv("FASTMETRICS_THREADS", threads)
        answers.add(getattr(fastmetrics.sklearn, name)(*data, **options))
    assert len(answers) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", PREDICTED + SCORED)
def test_random_calls(name):
    calls = CALLS * (3 if name.endswith("_score") and name in SCORED else 1)
    answered = 0
    for seed in range(calls):
        args, options = (scored_call if name in SCORED else predicted_call)(Draw(name, seed))
        if options.get("max_fpr") and "sample_weight" in options:
            # scikit-learn trips over a partial area whose negatives have no weight.
            options["sample_weight"] = np.add(options["sample_weight"], 1)
        answered += compare(name, *args, **options) is None
    assert answered > calls / 3  # or the comparison would be mostly of refusals


@pytest.mark.parametrize("name", PREDICTED + SCORED)
@pytest.mark.parametrize("weighted", [False, True])
def test_many_samples(name, weighted):
    rng, size = np.random.default_rng(0), 20_000
    true = rng.integers(2, size=size)
    score = np.round(rng.normal(true), 3)
    options = {"beta": 2} if name == "fbeta_score" else {}
    if weighted:
        options["sample_weight"] = rng.random(size)
    if name == "classification_report":
        options["output_dict"] = True
    assert compare(name, true, score if name in SCORED else score > 0.5, **options) is None


def test_curves_across_chunks():
    rng = np.random.default_rng(0)
    true = rng.random(600_000) < 0.3
    for name in "roc_curve", "precision_recall_curve":
        assert compare(name, true, np.float32(rng.normal(true)), drop_intermediate=True) is None


@pytest.mark.parametrize("seed", range(20))
def test_auc(seed):
    draw = Draw("auc", seed)
    x = np.sort(draw.scores())
    compare("auc", draw.vector(draw.pick([x, x[::-1], draw.scores()])), draw.rng.random(x.size))


@pytest.mark.parametrize("name", fastmetrics.sklearn.__all__)
def test_signature(name):
    ours, theirs = (
        [(p.name, p.kind, repr(p.default)) for p in inspect.signature(function).parameters.values()]
        for function in (getattr(fastmetrics.sklearn, name), getattr(sklearn.metrics, name))
    )
    assert ours == theirs
