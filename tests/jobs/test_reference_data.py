"""Real files give the results that other tools computed for them."""

import json

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

EXACT, SKLEARN = "exact rational arithmetic", "scikit-learn"


def close(expected):
    return pytest.approx(expected, rel=1e-11, abs=1e-13)


def read(path):
    return json.loads(path.read_text("utf-8"))


def by_tool(folder, tool):
    values = read(folder / "expected.json")["values_by_tool"]
    return next(found for name, found in values.items() if name.startswith(tool))


NLCD = "11=1,21=2,22=2,23=2,31=3,41=4,42=4,43=4,52=5,71=6,81=7,82=7,90=8,95=8"
BOTH = "1,2,3,4,5,6,7,8,11,21,22,23,31,41,42,43,52,71,81,82,90,95"
NC = "nc_vector_reference"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "variant", "reference", "flags"),
    [
        ("newguinea_landcover", None, None, ""),
        ("newguinea_float_nan", None, None, ""),
        ("newguinea_maskband_derived", None, None, ""),
        ("gval_flood_diff_crs", None, None, "--align true --remap-pred 1=0"),
        ("zion_nlcd_legends", None, None, f"--align pixels --remap-true {NLCD}"),
        ("zion_nlcd_legends", "no_remap_should_warn", None, f"--align pixels --labels {BOTH}"),
        (NC, None, None, "--true id"),
        (NC, "points_wgs84_geojson", "points_wgs84.geojson", "--true id"),
        (NC, "polygons_pixel_centre", "landsat96_polygons.shp", "--true id"),
        (NC, "polygons_pixel_centre", "polygons.gpkg", "--true ID"),
        (NC, "polygons_all_touched", "polygons.gpkg", "--true id --all-touched"),
        (NC, "raster_labelled_pixels", "labelled_pixels.tif", ""),
    ],
)
def test_rasters(data, cli, case, variant, reference, flags):
    folder = data / "rasters" / case
    about = read(folder / "expected.json")
    expected = about["variants"][variant] if variant else about["expected"]
    got = cli.json(
        "confusion",
        folder / (reference or about["reference"]),
        folder / about["map"],
        *flags.split(),
    )
    assert [got[key] for key in ("labels", "matrix", "n")] == [
        expected[k] for k in ("labels", "matrix", "n")
    ]
    skipped = [got["skipped"][key] for key in ("total", "true_only", "pred_only", "both")]
    assert skipped == list(expected["skipped"].values())
    assert got["overall"]["accuracy"] == close(expected["overall_accuracy"])
    assert got["overall"]["kappa"] == close(expected["kappa"])
    for key in "users_accuracy", "producers_accuracy":
        assert [entry[key] for entry in got["classes"]] == expected[key]
    warned = any("barely overlap" in warning for warning in got.get("warnings", ()))
    assert warned == (variant == "no_remap_should_warn")


def test_class_names_come_from_the_file(data, cli):
    folder = data / "rasters" / "newguinea_landcover"
    assert (
        "2 Forest"
        in cli("confusion", folder / "landcover2015.tif", folder / "landcover2001.tif").out
    )


def test_a_score_on_another_grid(data, cli):
    folder = data / "rasters" / "gval_elevation_score"
    about = read(folder / "expected.json")
    flags = "--positive", 5, "--one-vs-rest", "--align", "pred"
    got = cli.json("roc", folder / about["reference"], folder / about["score"], *flags)
    found = got | got["overall"] | {"skipped": got["skipped"]["total"]}
    for key in "skipped", "n", "positives", "auc", "average_precision", "accuracy_ratio", "ks":
        assert found[key] == close(about["expected"][key])


def assert_exact_figures(got, expected):
    found = got | got["overall"] | {"cap_at_50": got["overall"]["captured_at_50"]}
    for key in "auc", "accuracy_ratio", "ks", "cap_at_50":
        assert found[key] == close(expected[key])
    names = {
        "size": "size",
        "positives": "events",
        "rate": "event_rate",
        "captured": "cumulative_capture",
    }
    for row, decile in zip(got["gains"], expected.get("deciles", ()), strict=False):
        for ours, theirs in (
            names | {"lift": "lift", "cumulative_lift": "cumulative_lift"}
        ).items():
            assert row[ours] == close(decile[theirs])


def assert_delong(got, expected):
    interval = got["intervals"]["auc"]
    assert (interval["value"], interval["se"] ** 2) == close(
        (expected["auc"], expected["delong_var"])
    )
    assert [interval["low"], interval["high"]] == close(expected["delong_ci95"])


@pytest.mark.parametrize(
    ("case", "file", "truth", "score"),
    [
        *(
            ("german_credit", "data.csv", "bad", s)
            for s in ("pd", "pd_challenger", "points", "grade")
        ),
        ("hanley_mcneil_1982", "data.csv", "abnormal", "rating"),
        ("hanley_mcneil_1982", "counts.csv", "abnormal", "rating"),
        *(
            ("wild_dcurves", "df_binary.csv", "cancer", s)
            for s in ("cancerpredmarker", "famhistory")
        ),
    ],
)
def test_scores(data, cli, case, file, truth, score):
    folder, lower, counted = data / "tables" / case, score == "points", file == "counts.csv"
    flags = ["--lower-is-positive"] * lower + [
        "--weight",
        "count",
        "--weights-are-counts",
    ] * counted
    got = cli.json(
        "roc", folder / file, "--true", truth, "--score", score, "--method", "wald", *flags
    )
    assert_exact_figures(got, by_tool(folder, EXACT)[score])
    frame, scikit = pd.read_csv(folder / file), by_tool(folder, SKLEARN)[score]
    roc = fm.roc(
        frame[truth], frame[score], lower_is_positive=lower, sample_weight=frame.get("count")
    )
    assert got["overall"] == close(roc.to_dict()["overall"])
    assert roc.average_precision() == close(scikit["average_precision"])
    assert roc.auc(max_fpr=0.1) == close(scikit["auc_max_fpr_0.1"])
    if case != "wild_dcurves":
        proc = by_tool(folder, "pROC")[score]
        assert_delong(got, proc)
        assert got["best_threshold"]["threshold"] in [
            o["threshold_observed"] for o in proc["youden"]
        ]
        closest = roc.best_threshold("closest").confusion.counts(True).tp
        assert closest in [optimum["tp"] for optimum in proc["closest_topleft"]]


def test_a_challenger_folds_weights_and_a_cut(data, cli):
    folder = data / "tables" / "german_credit"
    table, proc = (folder / "data.csv", "--true", "bad", "--score", "pd"), by_tool(folder, "pROC")
    got = cli.json("roc", *table, "--score", "pd_challenger", "--by", "fold", "--method", "wald")
    test, paired = got["challengers"][0]["comparison"], proc["paired"]["pd_vs_pd_challenger"]
    assert (test["z"], test["p_value"]) == close((paired["statistic"], paired["p_value"]))
    assert [test["difference"]["low"], test["difference"]["high"]] == close(paired["diff_ci95"])
    assert [group["group"]["fold"] for group in got["groups"]] == list(proc["pd_by_fold"])
    for group in got["groups"]:
        assert_delong(group, proc["pd_by_fold"][group["group"]["fold"]])
    weighted = cli.json("roc", *table, "--weight", "amount")
    assert_exact_figures(weighted, by_tool(folder, EXACT)["pd_weighted_by_amount"])
    cut = cli.json("confusion", *table, "--threshold", 0.5)
    assert cut["matrix"] == by_tool(folder, SKLEARN)["pd_at_least_0.5"]["matrix"]


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_ordinal_classes_in_each_fold(data, cli, weights):
    folder = data / "tables" / "hpc_cv"
    table = folder / "data.csv", "--true", "obs", "--by", "Resample"
    classes = cli.json(
        "confusion",
        *table,
        "--pred",
        "pred",
        "--labels",
        "VF,F,M,L",
        "--intervals",
        "--kappa-weights",
        weights,
    )
    scores = cli.json("roc", *table, "--class-scores", "VF,F,M,L")
    assert len(classes["groups"]) == 10
    for cm, roc in zip([classes, *classes["groups"]], [scores, *scores["groups"]], strict=True):
        fold = cm.get("group", {}).get("Resample", "all")
        vcd, yardstick = by_tool(folder, "vcd")[fold], by_tool(folder, "yardstick")[fold]
        assert cm["matrix"] == vcd["matrix"]
        for name in "kappa", f"kappa_{weights}":
            assert (cm["overall"][name], cm["intervals"][name]["se"]) == close(
                (vcd[name], vcd[f"{name}_se"])
            )
        for name in "precision", "recall", "specificity", "f1":
            assert cm["averages"]["macro"][name] == close(yardstick[f"{name}_macro"])
        assert roc["overall"]["hand_till"] == close(yardstick["hand_till"])
        for average in "macro", "weighted":
            assert roc["averages"][average]["auc"] == close(yardstick[f"auc_ovr_{average}"])
    accuracy = classes["intervals"]["accuracy"]
    assert [accuracy["low"], accuracy["high"]] == close(
        by_tool(folder, "stats 4")["all"]["accuracy_ci95_wilson"]
    )


def test_congalton_and_green(data):
    paper = read(data / "published" / "congalton_green.json")
    cm = fm.Confusion.from_matrix(paper["inputs"]["analyst_2"], rows="pred")
    assert cm.users_accuracy() == close(paper["computed"]["ua_2"])
    assert cm.interval("kappa").se ** 2 == close(paper["computed"]["var_fleiss1969_2"])


def area_of(cli, rows, sizes, *flags):
    pd.DataFrame(rows).to_csv("sample.csv", index=False)
    pd.Series(sizes, name="size").to_csv("sizes.csv", index_label="stratum")
    return cli.json(
        "area", "sample.csv", "--true", "reference", "--pred", "map", "--sizes", "sizes.csv", *flags
    )


def rows_of(counts, classes):
    mapped, reference = (np.repeat(index, np.ravel(counts)) for index in np.indices((4, 4)))
    return {"map": np.array(classes)[mapped], "reference": np.array(classes)[reference]}


def assert_estimates(got, computed):
    accuracy = got["overall"]["accuracy"]
    assert (accuracy["value"], accuracy["se"]) == close((computed["oa"], computed["se_oa"]))
    assert np.transpose(got["matrix"]) == close(np.array(computed["proportions"]))
    for ours, theirs in (
        ("users_accuracy", "ua"),
        ("producers_accuracy", "pa"),
        ("area_share", "area_proportion"),
    ):
        assert [entry[ours]["value"] for entry in got["classes"]] == close(computed[theirs])
        assert [entry[ours]["se"] for entry in got["classes"]] == close(computed[f"se_{theirs}"])


def test_olofsson_2014(data, cli):
    paper = read(data / "published" / "olofsson_2014.json")
    given = paper["inputs"]
    sizes = dict(zip(given["classes"], given["mapped_pixels"], strict=True))
    got = area_of(cli, rows_of(given["counts"], given["classes"]), sizes)
    assert got["estimator"] == "olofsson_2014"
    assert_estimates(got, paper["computed"])
    assert [entry["area"]["se"] for entry in got["classes"]] == close(paper["computed"]["se_area"])


def test_stehman_2014(data, cli):
    paper = read(data / "published" / "stehman_2014.json")
    rows = {key: paper["inputs"][key] for key in ("stratum", "map", "reference")}
    got = area_of(cli, rows, paper["inputs"]["stratum_pixels"], "--strata", "stratum", "--fpc")
    assert got["estimator"] == "stehman_2014"
    assert_estimates(got, paper["computed"])


def test_pontius(data, cli):
    paper = read(data / "published" / "pontius_millones_2011_spreadsheet.json")
    given = paper["inputs"]
    got = area_of(
        cli, rows_of(given["sample_counts"], range(4)), dict(enumerate(given["map_stratum_sizes"]))
    )
    for key in "quantity", "allocation", "exchange", "shift":
        assert got["overall"][key] == close(paper["computed"][key])


def of_tool(path, tool):
    return next(v for name, v in read(path)["values_by_tool"].items() if name.startswith(tool))


def assert_reliability(roc, wanted):
    masses = np.array(wanted.get("count") or wanted["weight"])
    found = roc.reliability(wanted["bins"])
    assert found.n == close(masses[masses > 0])
    for ours, theirs in (found.predicted, "mean_predicted"), (found.observed, "observed_rate"):
        assert ours == close([value for value in wanted[theirs] if value is not None])
    assert roc.ece(wanted["bins"]) == close(wanted["ece"])


@pytest.mark.parametrize("score", ["pd", "pd_challenger"])
@pytest.mark.parametrize("weighted", [False, True])
def test_calibration(data, score, weighted):
    folder, case = data / "tables" / "german_credit", score + "_weighted_by_amount" * weighted
    frame, path = pd.read_csv(folder / "data.csv"), folder / "calibration.json"
    roc = fm.roc(frame.bad, frame[score], sample_weight=frame.amount if weighted else None)
    wanted, parts = of_tool(path, SKLEARN)[case], of_tool(path, "model-diagnostics")[case]
    assert (roc.log_loss(), roc.brier()) == close((wanted["log_loss"], wanted["brier"]))
    assert roc.brier_parts()._asdict() | {"brier": roc.brier()} == close(parts)
    assert_reliability(roc, (of_tool(path, "NumPy")[case] if weighted else wanted)["reliability"])


@pytest.mark.parametrize("case", ["all", "weighted_by_fold_number"])
def test_calibration_of_class_scores(data, case):
    folder = data / "tables" / "hpc_cv"
    frame = pd.read_csv(folder / "data.csv")
    weights = None if case == "all" else frame.Resample.str[-2:].astype(int)
    result = fm.multiclass_roc(frame.obs, frame[["VF", "F", "M", "L"]], sample_weight=weights)
    path = folder / "calibration.json"
    wanted = of_tool(path, SKLEARN)[case] | of_tool(path, "NumPy")[case]
    found = {
        "log_loss_unclipped": result.log_loss(),
        "brier": result.brier(),
        "top_1_accuracy": result.top_k_accuracy(1),
        "top_2_accuracy": result.top_k_accuracy(2),
        "average_precision_macro": result.average_precision(),
    }
    assert found == close({name: wanted[name] for name in found})
    for bins in 10, 15:
        assert result.ece(bins) == close(wanted[f"top_label_{bins}_bins"]["ece"])
    for label, own in wanted.get("one_vs_rest", {}).items():
        assert_reliability(result[label], own["reliability"])


def test_mcnemar(data):
    folder = data / "tables" / "hpc_cv"
    frame, path = pd.read_csv(folder / "two_models.csv"), folder / "mcnemar.json"
    for name, rows in [("all", frame), *frame.groupby("Resample")]:
        test = fm.compare(rows.obs, rows.pred_a, rows.pred_b, "accuracy", method="wald")
        assert test.p_value == close(of_tool(path, "statsmodels")[name]["exact"]["p_value"])
        wald = of_tool(path, "NumPy")[name]
        assert test.difference == close((wald["difference"], wald["wald_se"], *wald["wald_ci95"]))


def test_clustered_errors_are_those_of_r_survey(data):
    folder = data / "tables" / "newguinea_two_stage"
    frame, wanted = pd.read_csv(folder / "data.csv"), by_tool(folder, "survey")["clustered"]
    cm = fm.confusion(frame.truth, frame["map"], clusters=frame.cluster)
    figures = {name: wanted[name] for name in ("accuracy", "kappa")}
    figures |= {
        f"{name}/{k}": wanted[f"class_{k}"][name]
        for k in (1, 2, 9)
        for name in ("precision", "recall")
    }
    for name, theirs in figures.items():
        assert cm.interval(name).value == close(theirs["estimate"])
        assert cm.interval(name).se == pytest.approx(theirs["se"], rel=0.1)


@pytest.mark.parametrize("scanner", ["scanner_a", "scanner_b", "scanner_c", "scanner_d"])
def test_clustered_errors_are_obuchowskis(data, scanner):
    folder = data / "tables" / "mitotic_figures"
    frame, wanted = pd.read_csv(folder / "data.csv"), by_tool(folder, "doAUCcluster")
    for name in "microscope", scanner:
        found = fm.roc(frame.truth, frame[name], clusters=frame.roi).interval()
        assert found.se == pytest.approx(wanted[name]["se"], rel=0.1)
    test = fm.compare(frame.truth, frame.microscope, frame[scanner], "auc", clusters=frame.roi)
    paired = wanted["paired"][f"microscope_vs_{scanner}"]
    assert test.difference.value == close(paired["difference"])
    assert test.difference.se == pytest.approx(paired["se"], rel=0.1)
