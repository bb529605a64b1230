"""Confusion matrices from arrays, through the public API, with the labels not given."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contest import US, contest, size
from inputs import labels, read, with_nodata
from sklearn.metrics import confusion_matrix

import fastmetrics as fm


def ours(true, pred, **options):
    return lambda: fm.confusion(true, pred, **options).matrix


def calc_hist(true, pred, classes):
    """Values outside its range, such as nodata 255, are left out."""

    def call():
        images = [side.reshape(1000, -1) for side in (true, pred)]
        return pytest.importorskip("cv2").calcHist(
            images, [0, 1], None, [classes] * 2, [0, classes] * 2
        )

    return call


def bincount(true, pred, classes, keep=None, weights=None):
    """The usual idiom, told the number of classes, in the narrowest type that holds a cell."""
    dtype = np.result_type(true, pred, np.min_scalar_type(classes**2))

    def call():
        cells = (true.astype(dtype, copy=False) * classes + pred).ravel("K")
        cells = cells if keep is None else cells[keep()]
        cells = cells.astype(np.intp) if dtype.kind == "f" else cells
        return np.bincount(cells, weights, classes**2).reshape(classes, classes)

    return call


@contest(
    "50M uint8 pairs, 10 classes", {"scikit-learn": 80, "OpenCV calcHist": 1, "read": 0.45}, 32
)
def test_bytes(folder):
    pair = labels(10)
    peers = {
        "scikit-learn": lambda: confusion_matrix(*pair),
        "OpenCV calcHist": calc_hist(*pair, 10),
    }
    return {US: ours(*pair), "read": read(*pair)} | peers


@contest("50M int64 pairs, 10 classes", {"np.bincount": 4, "read": 1 / 1.5}, 32)
def test_int64(folder):
    pair = labels(10, np.int64)
    return {US: ours(*pair), "np.bincount": bincount(*pair, 10), "read": read(*pair)}


def two_classes(dtype, folder):
    pair = labels(2, dtype)
    return {US: ours(*pair), "read": read(*pair)}


test_two_bytes = contest("50M uint8 pairs, 2 classes", {"read": 1 / 1.5}, rounds=40)(
    functools.partial(two_classes, np.uint8)
)
test_booleans = contest("50M bool pairs", {"read": 1 / 1.5}, rounds=40)(
    functools.partial(two_classes, bool)
)


def nodata(classes, run, goal):
    @contest(
        f"50M uint8, {classes} classes, {'long runs' if run > 1 else 'noisy'}, 10% nodata",
        {"OpenCV calcHist": goal},
        rounds=20,
    )
    def test(folder):
        true, pred = labels(classes, run=run)
        true = with_nodata(true, 255, run=run)
        declared = range(classes)
        return {
            US: lambda: among(fm.confusion(true, pred, ignore_true=255), declared),
            "OpenCV calcHist": calc_hist(true, pred, classes),
        }

    return test


def among(cm, classes):
    """The matrix over all classes, of which a small input may lack some."""
    matrix = np.zeros((len(classes),) * 2)
    matrix[np.ix_(cm.labels, cm.labels)] = cm.matrix
    return matrix


test_noisy, test_runs = nodata(10, 1, 2), nodata(10, 200, 2)
test_noisy_150, test_runs_150 = nodata(150, 1, 1.2), nodata(150, 200, 1.2)

AWKWARD = {"np.bincount": 4}


@contest("50M float32 pairs with NaN", AWKWARD, 32, rounds=5)
def test_floats(folder):
    true, pred = labels(10, np.float32)
    true = with_nodata(true, np.nan)
    return {
        US: ours(true, pred, missing="skip"),
        "np.bincount": bincount(true, pred, 10, lambda: ~np.isnan(true)),
    }


@contest("50M int16 pairs with -9999", AWKWARD, 32, rounds=5)
def test_int16(folder):
    true, pred = labels(10, np.int16)
    true = with_nodata(true, -9999)
    return {
        US: ours(true, pred, ignore_true=-9999),
        "np.bincount": bincount(true, pred, 10, lambda: true != -9999),
    }


@contest("50M uint8 pairs with two nodata codes", AWKWARD, 32, rounds=5)
def test_two_codes(folder):
    true, pred = labels(10)
    true = with_nodata(true, 255)
    true[::50] = 254
    return {
        US: ours(true, pred, ignore_true=[254, 255]),
        "np.bincount": bincount(true, pred, 10, lambda: true < 254),
    }


@contest("50M pairs, uint8 against int64", AWKWARD, 32, rounds=5)
def test_mixed(folder):
    true, pred = labels(10)
    pred = pred.astype(np.int64)
    return {US: ours(true, pred), "np.bincount": bincount(true, pred, 10)}


@contest("50M uint8 pairs in Fortran order", AWKWARD, 32, rounds=5)
def test_fortran(folder):
    pair = [side.reshape(1000, -1, order="F") for side in labels(10)]
    return {US: ours(*pair), "np.bincount": bincount(*pair, 10)}


@contest("50M uint8 pairs with `where`", AWKWARD, 32, rounds=5)
def test_where(folder):
    pair = labels(10)
    where = with_nodata(np.ones(pair[0].size, bool), False)
    return {US: ours(*pair, where=where), "np.bincount": bincount(*pair, 10, lambda: where)}


@contest("50M uint8 pairs with weights", {"np.bincount": 2.5}, 32, rounds=5)
def test_weights(folder):
    pair = labels(10)
    weights = np.random.default_rng(2).random(pair[0].size)
    return {
        US: ours(*pair, sample_weight=weights),
        "np.bincount": bincount(*pair, 10, weights=weights),
    }


@contest("50M int64 pairs, 1,000 classes", {"np.bincount": 2}, rounds=5)
def test_many_classes(folder):
    pair = labels(1000, np.int64)
    return {US: ours(*pair), "np.bincount": bincount(*pair, 1000)}


COVERS = "bare crops forest grassland moss shrubland snow urban water wetland"


def strings(name, container, goal=1 / 4):
    @contest(f"5M string pairs from {name}", {"Polars group-by": goal}, rounds=5)
    def test(folder):
        words = np.array(COVERS.split())
        frame = pl.DataFrame(
            {str(i): words[side] for i, side in enumerate(labels(10, samples=5e6))}
        )

        def group_by():
            return frame.group_by("0", "1").len().sort("0", "1")["len"].to_numpy().reshape(10, 10)

        return {US: ours(*(container(side) for side in frame)), "Polars group-by": group_by}

    return test


test_polars = strings("Polars", lambda series: series, 2 / 3)
test_pandas = strings("pandas", lambda series: pd.Series(series.to_list(), dtype="string[pyarrow]"))
test_arrow = strings("Arrow", lambda series: series.to_arrow().cast(pa.string()))


def level(samples):
    @contest(f"{samples / 1e6:.0f}M uint8 pairs, 10 classes", {"read": None}, 32)
    def test(folder):
        pair = [np.resize(side, size(samples)) for side in labels(10, samples=min(samples, 50e6))]
        return {US: ours(*pair), "read": read(*pair)}

    return test


test_1m, test_500m = level(1e6), level(500e6)
