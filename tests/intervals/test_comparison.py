"""Two models on the same samples: McNemar's test, the paired bootstrap, and challengers."""

import dask.array as da
import geo
import numpy as np
import pandas as pd
import pytest
from replicates import draws, summary
from samples import classified, scored
from scipy import stats
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import raster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE = 1200
RANDOM = np.random.default_rng(2)
TRUE, A = classified(SIZE)
B = np.where(RANDOM.random(SIZE) < 0.9, A, RANDOM.integers(5, size=SIZE))
POSITIVE, SCORE = scored(SIZE, decimals=1)
RIVAL = (SCORE + RANDOM.normal(size=SIZE)).round(1)
CLUSTER = RANDOM.integers(60, size=SIZE)
FIGURES = pytest.mark.parametrize(
    ("data", "name"),
    [((TRUE, A, B), name) for name in ("accuracy", "macro.f1", "recall[2]")]
    + [((POSITIVE, SCORE, RIVAL), name) for name in ("auc", "average_precision")],
)


@pytest.mark.parametrize(
    ("only_a", "only_b"),
    [
        (0, 0),
        (1, 0),
        (3, 3),
        (2, 9),
        (0, 700),
        (6, 7),
        (10**6, 10**6 + 3000),
        (10**12, 10**12 + 10**6),
    ],
)
def test_mcnemars_p_is_the_binomial_one(only_a, only_b):
    counts = {"sample_weight": [only_a, only_b, 5, 4], "weights_are_counts": True}
    test = fm.compare([*"xxxx"], [*"xyxy"], [*"zxxy"], "accuracy", **counts)
    tosses, n = only_a + only_b, only_a + only_b + 9
    wanted = min(2 * stats.binom.cdf(min(only_a, only_b), tosses, 0.5), 1)
    assert test.p_value == pytest.approx(wanted, rel=1e-9, abs=0)
    se = np.sqrt(tosses - (only_a - only_b) ** 2 / n) / n
    assert test.difference[:2] == pytest.approx(((only_a - only_b) / n, se), rel=1e-12, abs=0)


def test_auc_is_delongs_test():
    data = POSITIVE, SCORE, -RIVAL
    assert fm.compare(*data, "AUC", lower_is_positive=(False, True)) == fm.compare_auc(
        *data[:2], RIVAL
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "name", "oracle"),
    [
        ((TRUE, A, B), "accuracy", metrics.accuracy_score),
        ((TRUE, A, B), "kappa", metrics.cohen_kappa_score),
        ((POSITIVE, SCORE, RIVAL), "auc", metrics.roc_auc_score),
    ],
)
def test_both_models_are_weighed_by_the_same_draws_of_clusters(data, name, oracle, small_chunks):
    (true, a, b), weights = data, np.arange(SIZE) % 7 / 3

    def gap(weights):
        return oracle(true, a, sample_weight=weights) - oracle(true, b, sample_weight=weights)

    each = [gap(weights * own[CLUSTER]) for own in draws([1] * 60).T]
    test = fm.compare(
        *data,
        name,
        clusters=CLUSTER,
        sample_weight=weights,
        level=0.9,
        method="bootstrap",
        replicates=40,
        seed=3,
    )
    assert test.difference == pytest.approx(summary(gap(weights), each), rel=1e-9)
    assert test.p_value == pytest.approx(
        2 * stats.norm.sf(abs(gap(weights)) / np.std(each, ddof=1))
    )


@FIGURES
def test_the_paired_bootstrap_agrees_with_a_cluster_for_each_sample_and_with_formulas(data, name):
    drawn = fm.compare(*data, name, method="bootstrap", replicates=4000).difference
    for keywords in {"clusters": np.arange(SIZE)}, {}:
        other = fm.compare(*data, name, replicates=4000, seed=1, **keywords).difference
        assert drawn.value == pytest.approx(other.value, rel=1e-12)
        assert drawn.se == pytest.approx(other.se, rel=0.06)


@pytest.mark.slow
@FIGURES
@pytest.mark.parametrize("clusters", [None, CLUSTER])
def test_only_the_shared_samples_count_in_any_order(data, name, clusters, request):
    def of(true, a, b, rows, convert=np.asarray, **keywords):
        keys = None if clusters is None else clusters[rows]
        sides = (convert(side[rows]) for side in (true, a, b))
        return fm.compare(
            *sides, name, clusters=keys, method="bootstrap", replicates=50, **keywords
        )

    (true, a, b), rows = data, np.arange(SIZE)
    wanted = of(*data, rows[200:], threads=1)
    request.getfixturevalue("small_chunks")
    holed = true, np.where(rows < 100, np.nan, a), np.where(rows // 100 == 1, np.nan, b)
    assert of(*holed, RANDOM.permutation(SIZE), missing="skip", threads=3) == wanted
    assert of(*holed, rows, lambda side: da.from_array(side, 500), missing="skip") == wanted
    assert np.isnan(of(*holed, rows[:200], missing="skip").p_value)
    assert of(true, a, a, rows)[1:] == (0, 1)


@pytest.mark.parametrize(
    ("name", "keywords", "words"),
    [
        ("n", {}, "`metric` names 'n'"),
        ("accuracy", {"pos_label": 1}, "`pos_label` does not apply"),
        ("recall[7]", {}, "give all in `labels`"),
        ("ks", {"labels": [0, 1]}, "`labels` does not apply"),
        ("accuracy", {"sample_weight": [1, 2]}, "weights_are_counts"),
        ("ks", {"sample_weight": [1, 2]}, "weights_are_counts"),
        ("ks", {"clusters": ["a", None]}, "cluster is missing"),
        ("mcc", {"clusters": ["a", None]}, "cluster is missing"),
    ],
)
def test_refusals(name, keywords, words):
    with pytest.raises(fm.InputError, match=words):
        fm.compare([0, 1], [0, 1], [1, 1], name, **keywords)


def test_scores_are_not_taken_for_classes():
    with pytest.raises(fm.InputError, match="b holds"):
        fm.compare(POSITIVE, POSITIVE, SCORE, "accuracy")


def as_json(test):
    return test._asdict() | {"difference": test.difference._asdict()}


@pytest.mark.slow
@pytest.mark.parametrize("clusters", [None, CLUSTER])
def test_challengers_in_a_table(cli, clusters):
    holed = np.where(np.arange(SIZE) < 30, np.nan, B)
    columns = {"t": TRUE, "a": A, "b": holed, "d": TRUE, "y": POSITIVE, "s": SCORE, "r": RIVAL}
    pd.DataFrame(columns | {"c": CLUSTER, "g": np.arange(SIZE) % 2}).to_csv("t.csv")
    more = ["--by", "g", "--missing", "skip", *([] if clusters is None else ["--cluster", "c"])]
    flags = [
        "confusion",
        "t.csv",
        "--true",
        "t",
        "--pred",
        "a",
        "--pred",
        "b",
        "--pred",
        "d",
        *more,
    ]
    found = cli.json(*flags)
    assert found["matrix"] == fm.confusion(TRUE, A).matrix.tolist()
    for own, name, pred in zip(found["challengers"], "bd", (holed, TRUE), strict=True):
        assert own["source"] == {"pred": {"column": name}}
        assert own["matrix"] == fm.confusion(TRUE, pred, missing="skip").matrix.tolist()
        test = fm.compare(TRUE, A, pred, "accuracy", missing="skip", clusters=clusters)
        assert own["comparison"] == as_json(test)
    ran = cli(*flags)
    assert "share 1,170" in ran.err
    assert ("McNemar" if clusters is None else "bootstrap of clusters") in ran.out
    assert ",b,,,comparison.p_value," in cli(*flags, "--format", "csv").out
    (rival,) = cli.json("roc", "t.csv", "--true", "y", "--score", "s", "--score", "r", *more)[
        "challengers"
    ]
    assert rival["comparison"] == as_json(
        fm.compare(POSITIVE, SCORE, RIVAL, "auc", clusters=clusters)
    )
    cli.refuses(*flags, "--save", "a.npz", saying=["--save", "several predictions"])


def test_a_number_among_words_is_the_same_class_on_every_side(cli, tmp_path):
    (tmp_path / "t.csv").write_text("t,a,b\n1,other,1\n2,2,2\n2,other,2\n1,1,2\n")
    for order, difference in ("ab", -0.25), ("ba", 0.25):
        found = cli.json(
            "confusion", "t.csv", "--true", "t", "--pred", order[0], "--pred", order[1]
        )
        assert found["challengers"][0]["comparison"]["difference"]["value"] == difference


def test_challenging_maps(cli, tmp_path):
    maps = [np.uint8(side).reshape(30, 40) for side in (TRUE, A, B)]
    for name, pixels in zip("tab", maps, strict=True):
        np.save(name, pixels)
        geo.raster(f"{name}.tif", pixels)
        (tmp_path / name).mkdir()
        for half in range(2):
            geo.raster(f"{name}/{half}.tif", pixels[half::2])
    points = geo.vector("p.gpkg", geo.centres(*divmod(np.arange(SIZE), 40)), code=TRUE)
    wanted = as_json(fm.compare(*(pixels.ravel() for pixels in maps), "accuracy"))
    for suffix in ".tif", ".npy", "":
        files = f"t{suffix}", f"a{suffix}", "--challenger", f"b{suffix}"
        found = cli.json("confusion", *files, "--block", 1)
        (rival,) = found["challengers"]
        assert (rival["comparison"], rival["source"]["pred"]["file"]) == (wanted, f"b{suffix}")
    found = raster.confusion(points, "a.tif", true="code", challenger="b.tif").to_dict()
    assert found["challengers"][0]["comparison"] == wanted
    rows, columns = np.indices((30, 40)) // 5
    found = raster.confusion(
        "t.tif", "a.tif", challenger="b.tif", block=5, agreement="x.tif"
    ).to_dict()
    assert found["challengers"][0]["comparison"] == as_json(
        fm.compare(*maps, "accuracy", clusters=rows * 8 + columns)
    )
    cli.refuses(
        "confusion",
        "t.tif",
        "a.tif",
        "--challenger",
        "b.tif",
        "--agreement",
        "b.tif",
        saying="an input",
    )
