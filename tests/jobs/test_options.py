"""No option is passed over in silence, whatever the command and the kind of source."""

import warnings
from pathlib import Path
from unittest import mock

import geo
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics import raster, table
from fastmetrics._jobs.options import options_of

# A value of each option that changes the result, or that whatever reads it objects to.
VALUES = {
    **dict.fromkeys(["true", "pred", "score", "class_scores", "lower", "weight", "by"], "absent"),
    **dict.fromkeys(["strata", "cluster", "x", "y", "crs", "layer", "zone_field"], "absent"),
    "slice": "absent",
    "date_order": "dmy",
    **dict.fromkeys(
        ["suffix_true", "suffix_pred", "memory", "require", "truth", "id", "metric"], "absent"
    ),
    **dict.fromkeys(["mask", "zones", "strata_map", "challenger", "baseline"], "absent/a.tif"),
    **dict.fromkeys(["out", "agreement", "save", "plot", "html", "groups", "curve"], "absent/a"),
    **dict.fromkeys(["ignore_true", "ignore_pred", "nodata_true", "nodata_pred", "outside"], 2),
    **dict.fromkeys(["band_true", "band_pred", "band_score", "block", "seed", "size"], 9),
    **dict.fromkeys(["threshold", "ignore_score", "nodata_score", "level", "expected"], 0.25),
    **dict.fromkeys(["cost_fp", "cost_fn", "min_precision", "min_recall", "max_fpr"], 2),
    **dict.fromkeys(["threads", "bootstrap", "per_class", "min_per_class", "target_se"], -1),
    **dict.fromkeys(["remap_true", "remap_pred"], "2=1"),
    **dict.fromkeys(["threshold_true", "ignore_edges", "by_block"], 2),
    "labels": "2,1,0,9",
    "background": "1",
    "names": "0=a,1=b,2=c",
    "positive": 2,
    "share_of": 1,
    "title": "A title",
    "missing": "raise",
    "encoding": "absent",
    "sizes": "0=500,1=600,2=700",
    "align": "pred",
    "colors": "auto",
    "matrix": "true",
    "na": "0",
    "decimal": ",",
    "best": "f1",
    "method": "wald",
    "kappa_weights": "linear",
    "min_group_size": -1,
    "rows": "pred",
    "spill_dir": "absent/a",
    "scheduler": "absent",
}

# These ask for what happens anyway: the grids agree, and each sample counts once.
USUAL = {"align", "unweighted", "weights_are_counts"}
# This sets the level of whichever intervals are drawn or printed, which may be none.
USUAL |= {"level"}

BINARY = {"positive": 1, "one_vs_rest": True}
SIZES = {"sizes": "0=100,1=200,2=300"}
PRED = {"true": "t", "pred": "p"}
SCORE = {"true": "t", "score": "s", **BINARY}
CLASS_SCORES = {"true": "t", "class_scores": "s0,s1,s2"}
LABELS = {"multilabel": True, "true": "t0,t1"}
POINTS = {"true": "t", "x": "x", "y": "y", "crs": "map"}
CUT = {"threshold": 0.5, **BINARY}

# The function, its files and options, and what else is usual for them.
JOBS = {
    "rasters": (raster.confusion, "t.tif p.tif", {}, ""),
    "cut raster": (raster.confusion, "t.tif s.tif", CUT, ""),
    "score raster": (raster.roc, "t.tif s.tif", BINARY, ""),
    "npy": (raster.confusion, "t.npy p.npy", {}, "missing"),
    "npy scores": (raster.roc, "t.npy s.npy", BINARY, "missing"),
    "tiles": (raster.confusion, "t p", {}, ""),
    "points": (raster.confusion, "rows.csv p.tif", POINTS, "missing"),
    "score at points": (raster.roc, "points.gpkg s.tif", {"true": "t", **BINARY}, "missing"),
    "polygons": (raster.confusion, "boxes.gpkg p.tif", {"true": "t"}, "missing"),
    "area of a map": (raster.area, "points.gpkg p.tif", {"true": "t"}, "missing"),
    "sample": (raster.sample, "p.tif", {"out": "drawn.csv", "per_class": 3}, ""),
    "table": (table.confusion, "rows.csv", PRED, "missing decimal"),
    "predictions": (table.confusion, "rows.csv", PRED | {"pred": ["p", "q"]}, "missing decimal"),
    "cut column": (table.confusion, "rows.csv", SCORE | CUT, "missing"),
    "largest column": (table.confusion, "rows.csv", CLASS_SCORES, "missing"),
    "score": (table.roc, "rows.csv", SCORE, "missing"),
    "sketch": (table.roc, "rows.csv", SCORE | {"sketch": True}, "missing"),
    "scores": (table.roc, "rows.csv", SCORE | {"score": ["s", "s0"]}, "missing"),
    "class scores": (table.roc, "rows.csv", CLASS_SCORES, "missing"),
    "labels": (
        table.confusion,
        "rows.csv",
        LABELS | {"pred": "p0,p1"},
        "missing decimal ignore_true ignore_pred",
    ),
    "scores of labels": (table.roc, "rows.csv", LABELS | {"score": "s0,s1"}, "missing ignore_true"),
    "area of a table": (table.area, "rows.csv", PRED | SIZES, "missing decimal"),
    "matrix": (table.confusion, "matrix.csv", {"matrix": "pred"}, "missing decimal"),
    "area of a matrix": (table.area, "matrix.csv", {"matrix": "pred", **SIZES}, "missing decimal"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("options"), np.random.default_rng(0)
    true, other = random.integers(3, size=(2, 8, 8), dtype=np.uint8)
    pred = np.where(random.random((8, 8)) < 0.7, true, other)
    score = np.float32(random.integers(4, size=(8, 8)) + (true == 1)) / 4
    for name, pixels in {"t": true, "p": pred, "s": score}.items():
        geo.raster(root / f"{name}.tif", pixels)
        np.save(root / f"{name}.npy", pixels)
        (root / name).mkdir()
        geo.raster(root / name / "a.tif", pixels)
    points = geo.centres(*np.divmod(np.arange(64), 8))
    geo.vector(root / "points.gpkg", points, t=true.ravel())
    geo.vector(root / "boxes.gpkg", [geo.box((i, i + 1.4), (0, 8)) for i in (0, 3, 6)], t=[0, 1, 2])
    columns = {"t": true, "p": pred, "q": other, "s": score}
    columns |= {f"s{i}": (random.integers(4, size=(8, 8)) + (true == i)) / 4 for i in range(3)}
    columns |= {f"{side}{i}": columns[side] == i for side in "tp" for i in range(2)}
    rows = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    rows["x"], rows["y"] = [point.x for point in points], [point.y for point in points]
    rows.to_csv(root / "rows.csv", index=False)
    (root / "matrix.csv").write_text(",0,1,2\n0,9,1,2\n1,1,8,3\n2,2,1,7\n")
    return root


def outcome(function, files, options):
    with warnings.catch_warnings(action="ignore"):
        result = function(*files.split(), **options)
    drawn = Path(options["out"]).read_text() if "out" in options else None
    return result.to_dict(), str(result), drawn


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_each_option_changes_something_or_is_usual_or_is_refused(job, folder, monkeypatch):
    monkeypatch.chdir(folder)
    refusing = mock.Mock(side_effect=fm.InputError("There is no cluster."))  # so none is sought
    monkeypatch.setattr("fastmetrics._jobs.run.require_extra", refusing)
    function, files, given, also_usual = JOBS[job]
    plain, passed_over = outcome(function, files, given), set()
    for option in options_of(function.__name__):
        name = option.name
        value = not given.get(name) if option.metadata["kind"] is bool else VALUES[name]
        if given.get(name) == value:
            value = None
        try:
            if outcome(function, files, given | {name: value}) == plain:
                passed_over.add(name)
        except fm.InputError:
            continue
    assert not passed_over - USUAL - set(also_usual.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("confusion a.tif b.tif --missing raise", "--missing does not apply to rasters"),
        ("confusion a.tif b.tif --positive 1", "to rasters of predicted classes"),
        ("confusion a.tif b.tif --cluster c", "use --block"),
        ("confusion a.npy b.npy --band-true 2", "--band-true does not apply to .npy files"),
        ("confusion a.shp b.tif --true t --na x", "--na does not apply to a vector file"),
        ("roc a.csv --true t --score a --score b --save r", "to tables of several scores"),
        ("roc a.csv --true t --score a --sketch --cluster c", "does not apply with --sketch"),
        ("confusion a.csv --true t --pred p --weight w --unweighted", "--unweighted does not"),
        ("area a.csv b.tif --true t --fpc", "--fpc does not apply without --sizes"),
    ],
)
def test_a_refusal_says_what_it_is_about_before_any_file_is_opened(cli, arguments, words):
    cli.refuses(*arguments.split(), saying=words)


@pytest.mark.parametrize(
    ("job", "usual"),
    [
        ("rasters", {"missing": "skip", "unweighted": True}),
        ("npy", {"band_true": 1, "band_pred": 1}),
        ("polygons", {"nodata_true": "none", "unweighted": True, "crs": geo.UTM}),
        ("matrix", {"missing": "raise"}),
    ],
)
def test_asking_for_what_happens_anyway_is_accepted(job, usual, folder, monkeypatch):
    monkeypatch.chdir(folder)
    function, files, given, _ = JOBS[job]
    assert outcome(function, files, given | usual) == outcome(function, files, given)
