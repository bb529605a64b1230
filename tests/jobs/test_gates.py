"""Rules on groups, baselines and challengers agree with figures that are worked out by hand."""

import io
import json
from pathlib import Path

import geo
import numpy as np
import pandas as pd
import pytest
from samples import classified, scored
from sklearn.metrics import recall_score, roc_auc_score
from statsmodels.stats.contingency_tables import mcnemar

import fastmetrics as fm
from fastmetrics import table

ROC = "--true", "y", "--score", "s"
CONFUSION = "--true", "cover", "--pred", "map"


def day(seed, regions):
    """Region 7 is the noisiest, and region 9 has five rows, all of them negative."""
    random = np.random.default_rng(seed)
    region = np.append(random.choice(regions, 900), [9] * 5)
    y = (random.random(905) < 0.4) * (region != 9)
    noise = random.normal(size=(2, 905))
    cover = random.integers(1, 4, 905)
    columns = {"s": y + noise[0] * (1 + 3 * (region == 7)), "better": 3 * y + noise[1]}
    columns |= {"cover": cover, "map": np.where(noise[0] > 1, 2, cover), "same": cover}
    return pd.DataFrame({"region": region, "y": y * 1, **columns})


OLD, NEW = day(0, [7, 10, 11]), day(1, [7, 10, 12])


def aucs(frame):
    groups = frame[frame.region != 9].groupby("region")
    return pd.Series({key: roc_auc_score(rows.y, rows.s) for key, rows in groups})


@pytest.fixture(autouse=True)
def files(cli):
    OLD.to_parquet("old.parquet")
    NEW.to_csv("new.csv")


@pytest.fixture
def verdict(cli):
    def of(rule, *arguments):
        ran = cli(*arguments, "--require", rule, "--format", "json")
        assert ran.status < 2, ran.err
        (found,) = json.loads(ran.out, parse_constant=pytest.fail)["requirements"]
        assert ran.status == (not found["passed"]) == (f"failed: {rule}" in ran.err)
        return found

    return of


@pytest.fixture(params=["last.json", "last.npz"])
def baseline(request, cli):
    def of(*arguments):
        printed = cli(
            *arguments, "--format", "json", *["--save", "last.npz"] * (arguments[0] != "area")
        )
        Path("last.json").write_text(printed.out)
        return "--baseline", request.param

    return of


def failures(found):
    return [tuple(failure["group"].values()) for failure in found["failures"]]


def test_each_names_the_groups_that_fail(verdict):
    job = "roc", "new.csv", *ROC, "--by", "region"
    found = verdict("each.auc>=0.7", *job)
    assert (found["value"], found["groups_checked"], found["groups_failed"]) == (None, 4, 2)
    assert failures(found) == [("9",), ("7",)]
    found = verdict("each.auc>=0.7", *job, "--min-group-size", 6)
    assert (found["value"], failures(found)) == (pytest.approx(aucs(NEW)[7]), [("7",)])
    assert verdict("each.auc>=0.5", *job, "--min-group-size", 6)["passed"]
    assert not verdict("each.auc>=0.5", *job, "--min-group-size", 5)["passed"]
    assert not verdict("each.auc>=0", *job, "--min-group-size", 1000)["passed"]
    assert verdict("EACH.auc<1", *job, "--min-group-size", 6)["value"] == pytest.approx(
        aucs(NEW).max()
    )


def test_only_the_worst_of_many_failures_are_listed(cli, verdict):
    pd.DataFrame({"g": np.arange(80).repeat(np.arange(80, 0, -1)), "y": 1, "p": 1}).to_parquet(
        "t.pq"
    )
    job = "confusion", "t.pq", "--true", "y", "--pred", "p", "--by", "g"
    found = verdict("each.n>70", *job)
    assert (found["groups_failed"], failures(found)) == (70, [(79 - i,) for i in range(50)])
    assert "; and 60 more)" in cli(*job, "--require", "each.n>70").err


def test_means_over_groups(verdict):
    job, sizes = ("roc", "new.csv", *ROC, "--by", "region"), NEW.region.value_counts()
    assert verdict("mean.auc>0", *job)["value"] == pytest.approx(aucs(NEW).mean())
    weighted = np.average(aucs(NEW), weights=sizes[aucs(NEW).index])
    assert verdict("weighted_mean.auc>0", *job)["value"] == pytest.approx(weighted)


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"lower_is_positive": True},
        {"score": "single"},
        {"weight": "w", "weights_are_counts": True},
        {"cluster": "c", "bootstrap": 20},
    ],
)
@pytest.mark.parametrize("part", ["se", "low", "high"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_aucs_interval_is_each_groups_own(part, more, small_chunks):
    (y, s), random = scored(500), np.random.default_rng(0)
    columns = {"g": random.geometric(0.12, 500), "c": np.arange(500) % 50, "w": 2}
    pd.DataFrame({"y": y, "s": s.round(1), "single": np.float32(s), **columns}).to_parquet("t.pq")
    options = {"true": "y", "score": "s", "by": "g", "intervals": True, "level": 0.9} | more
    data = table.roc("t.pq", **options, require=f"each.auc.{part}>9").to_dict()
    found = {f["group"]["g"]: f["value"] for f in data["requirements"][0]["failures"]}
    own = {group["group"]["g"]: group["intervals"]["auc"][part] for group in data["groups"]}
    assert found == pytest.approx(own, abs=1e-13)
    assert len(set(own.values())) > 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "figure", ["accuracy", "error_rate", "kappa", "recall[2]", "users_accuracy[0]"]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_matrixs_intervals_are_each_groups_own(figure):
    true, pred = classified(400, 3)
    groups = np.random.default_rng(0).geometric(0.12, 400)
    pd.DataFrame({"y": true, "p": pred, "g": groups}).to_parquet("t.pq")
    rule = f"each.{figure}.low>9"
    result = table.confusion("t.pq", true="y", pred="p", by="g", intervals=True, require=rule)
    for failure in (found := result.to_dict()["requirements"][0]["failures"]):
        group = result.groups[failure["group"]["g"]]
        lacks = "[" in figure and int(figure[-2]) not in group.labels
        own = np.nan if lacks else group.interval(figure).low
        np.testing.assert_allclose(np.float64(failure["value"]), own, rtol=0, atol=1e-13)
    assert len(found) == len(result.groups)


def test_a_change_is_this_figure_less_the_baselines(baseline, verdict):
    job = "roc", "new.csv", *ROC, *baseline("roc", "old.parquet", *ROC)
    old, new = roc_auc_score(OLD.y, OLD.s), roc_auc_score(NEW.y, NEW.s)
    found = verdict("change.auc>=-0.01", *job)
    assert [found[k] for k in ("value", "current", "baseline")] == pytest.approx(
        [new - old, new, old]
    )
    assert found["passed"] == (new - old >= -0.01)
    assert verdict("change.positives>0", *job)["value"] == NEW.y.sum() - OLD.y.sum()


@pytest.mark.parametrize("by", [["region"], ["site", "region"]])
def test_groups_are_paired_by_key_whether_numbers_or_text(by, baseline, verdict):
    OLD.assign(site="x").to_parquet("old.parquet")
    NEW.assign(site="x").to_csv("new.csv")
    flags = *ROC, *(word for name in by for word in ("--by", name))
    job = "roc", "new.csv", *flags, *baseline("roc", "old.parquet", *flags)
    changes = (aucs(NEW) - aucs(OLD)).dropna()
    found = {f["group"]["region"]: f for f in verdict("each.change.auc>1", *job)["failures"]}
    assert {int(k): f["value"] for k, f in found.items() if f["value"]} == pytest.approx(
        dict(changes)
    )
    assert [key for key, failure in found.items() if not failure["in_baseline"]] == ["12"]
    found = verdict("each.change.auc>-1", *job, "--min-group-size", 6)
    assert [key[-1] for key in failures(found)] == ["12", "11"]
    assert verdict("mean.change.auc>0", *job)["value"] == pytest.approx(changes.mean())
    in_the_mean = aucs(NEW).mean() - aucs(OLD).mean()
    assert verdict("change.mean.auc>0", *job)["value"] == pytest.approx(in_the_mean)


def test_classes_are_paired_by_label(baseline, verdict):
    OLD[OLD.cover != 1].astype(str).to_parquet("old.parquet")
    flags = *CONFUSION, "--by", "region"
    earlier = baseline("confusion", "old.parquet", *flags)
    job = "confusion", "new.csv", *flags, "--names", "3=water", "--labels", "3,1,2", *earlier
    old, new = (recall_score(f.cover == 3, f["map"] == 3) for f in (OLD, NEW))
    assert verdict("change.recall[water]>0", *job)["value"] == pytest.approx(new - old)
    old, new = (
        recall_score(f.cover == 3, f["map"] == 3) for f in (x[x.region == 7] for x in (OLD, NEW))
    )
    found = {f["group"]["region"]: f for f in verdict("each.change.recall/3>1", *job)["failures"]}
    assert found["7"]["value"] == pytest.approx(new - old)
    for rule in "change.recall[1]>=-1", "change.recall[ice]>=-1", "each.change.recall[1]>=-1":
        assert verdict(rule, *job)["value"] is None


def test_rounding_decides_no_rule(baseline, verdict):
    for name, right in ("a.csv", 90), ("b.csv", 89):
        pd.DataFrame({"cover": 1, "map": np.arange(100) < right}).astype(int).to_csv(name)
    job = "confusion", "b.csv", *CONFUSION, *baseline("confusion", "a.csv", *CONFUSION)
    assert verdict("change.accuracy>=-0.01", *job)["passed"]
    assert not verdict("change.accuracy>-0.01", *job)["passed"]
    job = "roc", "new.csv", *ROC, "--by", "region"
    assert verdict(
        "each.change.average_precision==0", *job, *baseline(*job), "--min-group-size", 6
    )["passed"]


@pytest.mark.parametrize(
    ("earlier", "rule", "saying"),
    [
        (("confusion", *CONFUSION), "change.n>0", "of kind confusion"),
        (("roc", *ROC, "--sketch"), "change.auc>0", "of kind roc_sketch"),
        (("roc", *ROC, "--positive", 0), "change.auc>0", "positive label 0, and this job's is 1"),
        (("roc", *ROC, "--lower-is-positive"), "change.auc>0", "--lower-is-positive"),
        (("roc", *ROC), "each.change.auc>0", "has no groups"),
        (("roc", *ROC, "--by", "cover"), "each.change.auc>0", "grouped by 'cover'"),
    ],
)
def test_an_unlike_baseline_is_refused_before_any_data_is_read(
    earlier, rule, saying, baseline, cli
):
    Path("bad.csv").write_text("region,y,s\n1,1,no number\n")
    flags = *ROC, "--by", "region", "--require", rule, *baseline(*earlier, "old.parquet")
    cli.refuses("roc", "bad.csv", *flags, saying=["--baseline", saying])


def test_a_cut_for_another_class_is_refused(baseline, cli):
    flags = *ROC, "--threshold", 0.5
    earlier = baseline("confusion", "old.parquet", *flags, "--positive", 0)
    job = "confusion", "new.csv", *flags, *earlier
    cli.refuses(*job, "--require", "change.accuracy>0", saying="cannot be compared")


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "the shell empties it"),
        ("[1]", "neither a report"),
        ('{"schema": 1, "kind": "ro', "damaged"),
        ('{"schema": 1, "kind": "roc", "overall": {"ks": 1}}', "does not report auc"),
        ('{"schema": 1, "kind": "roc", "overall": {"auc": "high"}}', "does not report auc"),
    ],
)
def test_a_bad_baseline(text, saying, cli):
    Path("b.json").write_text(text)
    flags = "--baseline", "b.json", "--require", "change.auc>0"
    cli.refuses("roc", "absent.csv", *ROC, *flags, saying=saying)


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--require", "each.auc>0"], "needs the groups"),
        (["--require", "mean.auc>0"], "needs the groups"),
        (["--require", "change.auc>0"], "give a --baseline"),
        (["--require", "change.auc>0", "--baseline", "none.npz"], "none.npz does not exist"),
        (
            ["--require", "change.auc>0", "--baseline", "none.npz", "--save", "none.npz"],
            "To start one, run the job once without --baseline",
        ),
        (["--require", "auc>0", "--baseline", "b.json"], "--baseline does not apply"),
        (["--require", "auc>0", "--min-group-size", 5], "size does not apply"),
        (["--require", "each.auc>0", "--by", "g", "--min-group-size=-1"], "0 or more"),
        (["--require", "each.mean.auc>0", "--by", "g"], "at most one"),
        (["--require", "change.each.auc>0", "--by", "g"], "at most one"),
        (["--require", "each.kappa>0", "--by", "g"], "does not report"),
        (["--require", "each.auc.low>0", "--by", "g"], "Add --intervals"),
        (["--require", "change.auc.low>0", "--intervals"], "has no interval"),
        (["--require", "p_value<0.05"], "does not report"),
        (["--require", "challenger[b].auc>0"], "there are none"),
        (["--require", "challenger[s].auc>0", "--score", "b"], "no challenger 's'; it has 'b'"),
        (["--require", "challenger[b].p_value.low>0", "--score", "b"], "only the difference"),
    ],
)
def test_what_cannot_apply_is_refused_before_a_file_is_opened(flags, saying, cli):
    cli.refuses("roc", "absent.csv", *ROC, *flags, saying=saying)


def test_a_saved_baseline_is_renewed_only_by_a_job_that_passes(cli, verdict):
    cli("roc", "old.parquet", *ROC, "--save", "last.npz")
    job = "roc", "new.csv", *ROC, "--baseline", "last.npz", "--save", "./last.npz"
    old, new = roc_auc_score(OLD.y, OLD.s), roc_auc_score(NEW.y, NEW.s)
    assert "leaves the baseline" in cli(*job, "--require", "change.auc>0.5").err
    assert fm.load("last.npz").auc() == pytest.approx(old)
    assert verdict("change.auc>-0.5", *job)["baseline"] == pytest.approx(old)
    assert fm.load("last.npz").auc() == pytest.approx(new)


def test_no_other_output_replaces_the_baseline(cli):
    Path("last.json").write_text(cli("roc", "old.parquet", *ROC, "--format", "json").out)
    job = "roc", "new.csv", *ROC, "--baseline", "last.json", "--require", "change.auc>-1"
    for output in "--html", "--save":
        cli.refuses(*job, output, "last.json", saying="which is also --baseline")


def test_a_challengers_figures_and_its_test(verdict):
    job = "roc", "new.csv", *ROC, "--score", "cover", "--score", "better", "--by", "region"
    first, better = roc_auc_score(NEW.y, NEW.s), roc_auc_score(NEW.y, NEW.better)
    assert verdict("challenger[better].auc>0", *job)["value"] == pytest.approx(better)
    assert verdict("challenger[Better].difference<0", *job)["value"] == pytest.approx(
        first - better
    )
    assert verdict("challenger[better].each.auc>0.9", *job, "--min-group-size", 6)["passed"]
    for name in "better", "cover":  # the second is significantly worse
        assert verdict(f"challenger[{name}].p_value<0.05", *job)["passed"]
        assert verdict(f"challenger[{name}].difference.high<0", *job)["passed"] == (
            name == "better"
        )
    job = "confusion", "new.csv", *CONFUSION, "--pred", "same"
    exact = mcnemar([[0, 0], [(NEW.cover != NEW["map"]).sum(), 0]]).pvalue
    assert verdict("challenger[same].p_value<1e-20", *job)["value"] == pytest.approx(
        exact, rel=1e-9, abs=0
    )


def test_a_challenging_map_is_named_by_its_file(verdict):
    for name in "cover", "map", "same":
        geo.raster(f"{name}.tif", np.uint8(NEW[name]).reshape(5, -1))
    job = "confusion", "cover.tif", "map.tif", "--challenger", "same.tif", "--block", 1
    assert verdict("challenger[same.tif].recall[1]==1", *job)["passed"]


def test_merged_results_and_areas_are_gated(cli, verdict):
    flags = *ROC, "--by", "region", "--positive", 0, "--lower-is-positive"
    for name in "old.parquet", "new.csv":
        cli("roc", name, *flags, "--save", f"{name[:3]}.npz")
    job = "merge", "old.npz", "new.npz", "--baseline", "old.npz"
    change = aucs(pd.concat([OLD, NEW])) - aucs(OLD)
    assert verdict("mean.change.auc>0", *job)["value"] == pytest.approx(change.mean())

    flags = *CONFUSION, "--sizes", "1=10,2=20,3=70"
    Path("last.json").write_text(cli("area", "old.parquet", *flags, "--format", "json").out)
    old, new = (fm.stratified(f.cover, f["map"], {1: 10, 2: 20, 3: 70}).area(2) for f in (OLD, NEW))
    found = verdict("change.area[2]<0", "area", "new.csv", *flags, "--baseline", "last.json")
    assert found["value"] == pytest.approx(new.value - old.value)


def test_every_format_names_the_groups(cli):
    cli("roc", "old.parquet", *ROC, "--by", "region", "--save", "last.npz")
    NEW.replace({"region": {12: "=<b>new"}}).to_csv("new.csv")
    rule = "each.change.auc>-1"
    job = "roc", "new.csv", *ROC, "--by", "region", "--baseline", "last.npz", "--require", rule
    job += "--min-group-size", 6, "--groups", "g.csv"
    ran = cli(*job, "--html", "r.html")
    assert f"failed: {rule} (in 2 of 4 groups: region =<b>new is not in the baseline; " in ran.err
    assert "region 11 has no samples)" in ran.err
    assert ran.out.partition(f"Groups that fail {rule}")[2].split()[5:9:3] == ["=<b>new", "absent"]
    assert "=&lt;b&gt;new is not in the baseline" in Path("r.html").read_text("utf-8")
    rows = pd.read_csv(io.StringIO(cli(*job, "--format", "csv").out), na_filter=False)
    failed = rows[rows.metric == f"require {rule}"]
    assert failed[["region", "value"]].values.tolist() == [
        [key, "False"] for key in ("", "'=<b>new", "11")
    ]


@pytest.mark.slow
def test_the_zones_of_an_area_estimate(cli, verdict):
    true, pred = (side.astype("u1").reshape(40, 40) + 1 for side in classified(1600, 3))
    rows, columns = np.divmod(np.arange(0, 1600, 7), 40)
    geo.raster("map.tif", pred)
    geo.raster("zones.tif", np.uint8(np.indices((40, 40))[1] // 20 * 8 + 2))
    geo.vector("points.gpkg", geo.centres(rows, columns), code=true[rows, columns])
    job = "area", "points.gpkg", "map.tif", "--true", "code", "--zones", "zones.tif"
    Path("last.json").write_text(json.dumps(data := cli.json(*job)))
    areas = [zone["classes"][1]["area"] for zone in data["groups"]]
    lows = [zone["overall"]["accuracy"]["low"] for zone in data["groups"]]

    assert verdict("each.accuracy.low>0", *job)["value"] == min(lows)
    assert verdict("each.area[2].se<1", *job)["value"] == max(area["se"] for area in areas)
    assert verdict("each.change.area[2]==0", *job, "--baseline", "last.json")["passed"]

    cli(*job, "--groups", "zones.csv")
    written = pd.read_csv("zones.csv")
    assert written.zone.tolist() == [2, 10]
    assert written["area/2.high"].tolist() == pytest.approx([area["high"] for area in areas])
    assert written["accuracy.low"].tolist() == pytest.approx(lows)

    cell = "{value:.2f} ({low:.2f} to {high:.2f})".format(**areas[1])
    for form in "text", "markdown", "latex":
        out = cli(*job, "--format", form, "--html", "r.html").out
        assert cell in out.partition("Area (ha) by zone")[2]
    assert "{value:.1f} <small>{low:.1f} to {high:.1f}<".format(**areas[1]) in Path(
        "r.html"
    ).read_text("utf-8").replace("(", "").replace(")", "")
    long = pd.read_csv(io.StringIO(cli(*job, "--format", "csv").out))
    assert long.query("metric == 'area' and label == 2").se[1:].tolist() == pytest.approx(
        [area["se"] for area in areas]
    )


GROUPED = *CONFUSION, "--by", "region", "--missing", "skip"


def without_region_7(side):
    """Last week's rows again, but region 7 lacks a side or, with None, is gone."""
    if side is None:
        return OLD[OLD.region != 7]
    return OLD.assign(**{side: OLD[side].astype("Int64").mask(OLD.region == 7)})


@pytest.mark.slow
@pytest.mark.parametrize("side", [None, "map", "cover"])
def test_no_rule_on_changes_passes_a_group_that_has_vanished(side, baseline, verdict):
    without_region_7(side).to_parquet("new.parquet")
    job = "confusion", "new.parquet", *GROUPED, *baseline("confusion", "old.parquet", *GROUPED)
    size = (OLD.region == 7).sum()
    for rule in "each.change.accuracy>=-1", "each.change.fn[1]<=0":
        assert failures(verdict(rule, *job, "--min-group-size", size)) == [(7,)]
    for prefixes in "mean.change", "weighted_mean.change", "change.mean", "change.weighted_mean":
        lost = verdict(f"{prefixes}.accuracy>=-1", *job)
        assert not lost["passed"]
        assert lost["missing_data"].endswith(": 7")
    assert verdict("mean.change.accuracy==0", *job, "--min-group-size", size + 1)["passed"]


def test_a_group_below_the_least_size_may_come_and_go(baseline, verdict):
    OLD[OLD.region != 9].to_parquet("new.parquet")
    job = "confusion", "new.parquet", *GROUPED, *baseline("confusion", "old.parquet", *GROUPED)
    assert verdict("each.change.accuracy==0", *job, "--min-group-size", 6)["passed"]
    assert failures(verdict("each.change.accuracy==0", *job, "--min-group-size", 5)) == [(9,)]


@pytest.mark.parametrize("side", ["map", "cover"])
def test_a_group_that_is_wholly_skipped(side, verdict):
    without_region_7(side).to_parquet("new.parquet")
    job = "confusion", "new.parquet", *GROUPED
    skipped = verdict("each.skipped.share<0.1", *job, "--min-group-size", 100)
    assert (skipped["value"], failures(skipped)) == (1, [(7,)])
    assert failures(verdict("each.n>=5", *job)) == [(7,)]
    for rule in "each.accuracy>=0", "each.fn[1]<1000", "mean.accuracy>=0":
        assert verdict(rule, *job)["passed"] == (side == "cover")  # without a truth, nothing is due


def test_a_mean_of_classes_does_not_gain_from_losing_one(baseline, verdict):
    OLD[OLD.cover != 3].to_parquet("new.parquet")
    flags = *CONFUSION, "--labels", "1,2,3"
    job = "confusion", "new.parquet", *flags, *baseline("confusion", "old.parquet", *flags)
    for rule in "macro.recall>=-1", "balanced_accuracy>=-1", "fn[3]<=0":
        assert verdict(f"change.{rule}", *job)["missing_data"].endswith(": 3")
    for rule in "accuracy>=-1", "recall[1]==0":
        assert verdict(f"change.{rule}", *job)["passed"]


def test_an_empty_input_passes_no_rule_and_keeps_the_baseline(cli):
    cli("confusion", "old.parquet", *CONFUSION, "--save", "last.npz")
    OLD[:0].to_parquet("new.parquet")
    flags = "--baseline", "last.npz", "--save", "last.npz", "--require", "change.skipped.share<=0"
    ran = cli("confusion", "new.parquet", *CONFUSION, *flags)
    assert (ran.status, fm.load("last.npz").n) == (1, len(OLD))
    assert "no sample was counted" in ran.err


@pytest.mark.parametrize(
    ("job", "figure"),
    [(("roc", "old.parquet", *ROC), "auc"), (("confusion", "old.parquet", *CONFUSION), "accuracy")],
)
def test_weights_on_one_side_only_are_refused(job, figure, baseline, cli, verdict):
    rule, weighted = f"change.{figure}==0", (*job, "--weight", "region")
    unweighted_baseline = baseline(*job)
    cli.refuses(*weighted, *unweighted_baseline, "--require", rule, saying="has no weights")
    assert verdict("change.n==0", *weighted, *unweighted_baseline)["passed"]
    assert verdict(rule, *weighted, *unweighted_baseline, "--weights-are-counts")["value"]
    weighted_baseline = baseline(*weighted)
    cli.refuses(*job, *weighted_baseline, "--require", rule, saying="has weights")
    assert verdict(rule, *weighted, *weighted_baseline)["passed"]
    cli(*job, "--save", "part.npz")
    cli.refuses("merge", "part.npz", *weighted_baseline, "--require", rule, saying="has weights")


@pytest.mark.parametrize("name", ["trained.npz", "trained.json"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_result_of_arrays_is_a_baseline(name, verdict):
    trained = fm.roc(OLD.y, OLD.s, by=OLD.region, sample_weight=OLD.cover)
    trained.save("trained.npz")
    Path("trained.json").write_text(json.dumps(trained.to_dict()))
    job = "roc", "old.parquet", *ROC, "--by", "region", "--weight", "cover", "--baseline", name
    assert verdict("each.change.auc==0", *job, "--min-group-size", 6)["passed"]


def test_a_link_to_a_lost_baseline_is_refused(cli):
    Path("t.csv").write_text("t,p\n0,0\n1,1\n")
    Path("last.npz").symlink_to("lost.npz")
    flags = "--baseline", "last.npz", "--save", "last.npz", "--require", "change.accuracy>=0"
    cli.refuses("confusion", "t.csv", "--true", "t", "--pred", "p", *flags, saying="Cannot read")
