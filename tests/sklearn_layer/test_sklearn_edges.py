"""Bad and unusual input against scikit-learn, and the few places where we part from it."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.metrics
from sklearn_compare import InvalidParameterError, compare

import fastmetrics.sklearn as ours

TRUE, PRED = [0, 1, 1, 0], [0, 1, 0, 0]
MARKS = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
NAMES = [name for name in ours.__all__ if name != "auc"]
TEXT = np.array(["a", "b", "b", "a"], object)


def required(name):
    return {"beta": 1} if name == "fbeta_score" else {}


BAD_INPUTS = {
    "lengths": (TRUE, PRED[:3], None),
    "empty": ([], [], None),
    "fractions": ([0, 0.5, 1, 0], PRED, None),
    "nan": ([0, np.nan, 1, 0], PRED, None),
    "nan predicted": (TRUE, [0, np.nan, 1, 0], None),
    "inf": ([0, np.inf, 1, 0], PRED, None),
    "inf predicted": (TRUE, [0, -np.inf, 1, 0], None),
    "inf without weight": (TRUE, [0, 1, np.inf, 0], [1, 1, 0, 1]),
    "null": (pd.Series([0, None, 1, 0], dtype="Int64"), PRED, None),
    "objects": (np.array(TRUE, object), PRED, None),
    "bytes": ([b"a", b"b", b"a", b"b"], PRED, None),
    "complex": (np.array(TRUE, complex), PRED, None),
    "three dimensions": (np.zeros((4, 2, 2)), np.zeros((4, 2, 2)), None),
    "ragged": ([[0], [0, 1], [1], []], PRED, None),
    "several outputs": (MARKS.cumsum(axis=0), MARKS, None),
    "marks against labels": (MARKS, PRED, None),
    "scalar": (1, 1, None),
    "string": ("0110", PRED, None),
    "sparse column": (scipy.sparse.csr_array(MARKS[:, :1]), PRED, None),
    "short weights": (TRUE, PRED, [1, 1]),
    "zero weights": (TRUE, PRED, [0, 0, 0, 0]),
    "nan weight": (TRUE, PRED, [1, np.nan, 1, 1]),
    "inf weight": (TRUE, PRED, [1, np.inf, 1, 1]),
    "scalar weight": (TRUE, PRED, 2),
    "matrix of weights": (TRUE, PRED, MARKS),
}
ANSWERED = {
    ("marks against labels", "log_loss"),
    ("nan weight", "top_k_accuracy_score"),
    ("inf weight", "top_k_accuracy_score"),
}


@pytest.mark.parametrize("case", BAD_INPUTS)
def test_bad_input_is_refused_alike(case):
    true, pred, weights = BAD_INPUTS[case]
    for name in NAMES:
        if case == "empty" and ("curve" in name or name == "average_precision_score"):
            with pytest.raises(ValueError, match="one or more samples"):
                getattr(ours, name)(true, pred)  # scikit-learn trips over an index
        elif (case, name) == ("matrix of weights", "top_k_accuracy_score"):
            with pytest.raises(ValueError, match="one value for each sample"):
                getattr(ours, name)(true, pred, sample_weight=weights)  # NumPy's TypeError there
        else:
            refused = compare(name, true, pred, sample_weight=weights, **required(name))
            assert bool(refused) != ((case, name) in ANSWERED)


@pytest.mark.parametrize("name", NAMES)
def test_bad_options_are_refused_alike(name):
    for option in list(inspect.signature(getattr(ours, name)).parameters)[2:]:
        bad = [1] if option == "pos_label" else -7
        assert compare(name, TRUE, PRED, **required(name) | {option: bad}) is InvalidParameterError


UNUSUAL_INPUTS = {
    "text against numbers": (TEXT, PRED),
    "none among text": (np.array(["a", None, "b", "a"], object), TEXT),
    "number among text": (np.array(["a", 1, "b", "a"], object), TEXT),
    "categorical": (pd.Series(TEXT, dtype="category"), pd.Categorical(TEXT[::-1], ["b", "a"])),
    "nullable": (pd.Series(TRUE, dtype="Int64"), pd.Series(PRED, dtype="boolean")),
    "polars": (pl.Series(TEXT.tolist()), pl.Series(["a"] * 4)),
    "integers and floats": (TRUE, [0.0, 1.0, 1.0, 1.0]),
    "a float adds a class": (TRUE, [0.0, 1.0, 2.0, 1.0]),
    "booleans and integers": (np.array(TRUE, bool), [0, 1, 2, 1]),
    "dates": (np.array(TRUE, "M8[D]"), np.array(PRED, "M8[D]")),
    "nothing right": ([0, 0, 1], [1, 1, 0]),
    "other marks": (2 * MARKS, MARKS),
}


@pytest.mark.parametrize("case", UNUSUAL_INPUTS)
def test_unusual_input(case):
    for name in "confusion_matrix", "accuracy_score", "classification_report":
        compare(name, *UNUSUAL_INPUTS[case])


def test_labels_of_the_other_kind():
    compare("f1_score", ["0", "1", "1"], ["0", "1", "0"], labels=[1, 0], average=None)
    compare("f1_score", ["a", "a"], ["a", "a"])
    compare("roc_curve", TEXT, PRED, pos_label=1)
    compare("roc_curve", TRUE, PRED, pos_label="a")
    compare("roc_curve", TRUE, PRED, pos_label=0.5)


def test_repeated_and_empty_labels():
    for labels in [1, 0, 1], []:
        compare("confusion_matrix", TRUE, PRED, labels=labels)
        compare("precision_recall_fscore_support", TRUE, PRED, labels=labels)


def test_more_classes_than_the_core_counts():
    true = np.arange(26_000)
    assert compare("accuracy_score", true, true | 1) is None
    assert compare("f1_score", true, true | 1, average="macro") is None


@pytest.mark.parametrize("rare", [0, 1, 2])
def test_a_class_that_a_spread_of_samples_misses(rare):
    true = np.arange(5000) % 2 if rare == 2 else np.full(5000, 1 - rare)
    true[1] = rare
    compare("roc_auc_score", true, np.random.default_rng(0).random(5000), max_fpr=0.9)


def test_multiclass_scores_must_be_probabilities():
    for scores in np.ones((3, 3)), np.diag([1, 1, np.nan]), np.eye(3) * 1.001:
        assert compare("roc_auc_score", [0, 1, 2], scores, multi_class="ovr") is ValueError


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble, int, bool])
def test_certain_forecasts_in_each_dtype(name, dtype):
    for shares in np.array(PRED, dtype), np.eye(2, dtype=dtype)[PRED]:
        assert compare(name, TRUE, shares, tolerance=1e-3) is None


@pytest.mark.parametrize(("dtype", "gap"), [(np.float64, 2.5e-8), (np.float32, 3.5e-4)])
def test_how_nearly_rows_must_add_up(dtype, gap):
    for excess in gap * np.array([-1.1, -0.9, 0.9, 1.1]):
        shares = np.array([[0.5, 0.5], [0.5, 0.5 + excess]], dtype)
        assert compare("log_loss", [0, 1], shares, tolerance=1e-6) is None


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss", "top_k_accuracy_score"])
def test_a_bad_score_in_the_last_slice(name):
    shares = np.zeros((50_000, 3))
    shares[-1, -1] = np.nan
    assert compare(name, np.arange(50_000) % 3, shares) is ValueError


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
def test_labels_that_name_no_columns(name):
    assert compare(name, MARKS, np.eye(2)[PRED], labels=[0, 1]) is ValueError
    for labels in [0, 1, 1], [0, 1, 2.5], [0, 1, None], []:
        assert compare(name, TRUE, np.eye(3)[PRED], labels=labels) is ValueError


def test_the_old_name_of_the_probabilities():
    assert compare("log_loss", TRUE, y_pred=PRED) is None
    assert compare("log_loss", TRUE, PRED, y_pred=PRED) is ValueError
    assert compare("log_loss", TRUE) is ValueError


def test_warnings_point_at_the_caller():
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning) as caught:
        ours.precision_score([0, 1], [0, 0])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", ["roc_curve", "roc_auc_score", "matthews_corrcoef"])
def test_negative_weights_are_refused_where_they_have_no_meaning(name):
    with pytest.raises(ValueError, match="0 or more"):
        getattr(ours, name)(TRUE, PRED, sample_weight=[1, -1, 1, 1])


def test_integer_weights_never_round_or_wrap():
    with pytest.raises(ValueError, match=r"2\*\*53"):
        ours.confusion_matrix(TRUE, PRED, sample_weight=[2**53, 1, 1, 1])


def test_score_columns_must_cover_the_labels():
    with pytest.raises(ValueError, match="shape"):
        ours.roc_auc_score(np.tile(MARKS, 2), MARKS)


def test_a_stored_zero_is_no_mark_and_stays_stored():
    pred = scipy.sparse.csr_array(np.ones((4, 2)))
    pred.data[:] = MARKS.ravel()
    assert ours.precision_score(MARKS, pred, average="micro") == 1
    assert pred.nnz == 8


def test_a_frame_of_mixed_dtypes():
    assert ours.accuracy_score(pd.DataFrame(MARKS).astype({0: bool}), MARKS) == 1


def test_a_partial_area_without_weight_on_the_negatives():
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning):
        assert np.isnan(ours.roc_auc_score(TRUE, PRED, sample_weight=TRUE, max_fpr=0.5))


def test_auc_of_unsigned_integers():
    assert ours.auc(np.array([2, 0], np.uint8), np.array([200, 200], np.uint8)) == 400


def test_boolean_weights_add_up():
    assert ours.accuracy_score(TRUE, PRED, normalize=False, sample_weight=[True] * 4) == 3
    assert (
        ours.top_k_accuracy_score(TRUE, PRED, k=1, normalize=False, sample_weight=[True] * 4) == 3
    )
