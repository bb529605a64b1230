"""A truth in a table of its own gives what pandas' merge gives, or is refused."""

import io
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from sklearn.metrics import accuracy_score, confusion_matrix, roc_auc_score

import fastmetrics as fm
from fastmetrics import table
from fastmetrics.table import _ids, _lines

ROC = {"true": "fraud", "score": "model", "id": "case", "missing": "skip"}
JOB = "roc", "scores.csv", "--truth", "labels.csv", "--true", "fraud", "--score", "model"


@pytest.fixture
def tables(cli, small_chunks, monkeypatch):
    """Scores and labels in different orders. Neighbouring ids are one float."""
    monkeypatch.setattr(_lines, "BLOCK_BYTES", 2000)
    random, size = np.random.default_rng(0), 300
    cases, fraud = 2**62 + np.arange(size), random.integers(2, size=size)
    scores = pd.DataFrame({"case": cases, "model": (random.random(size) + fraud / 2).round(2)})
    scores["region"] = random.choice(["north", "south"], size)
    labels = pd.DataFrame({"case": cases, "fraud": fraud, "amount": random.integers(1, 999, size)})
    labels["judge"] = random.choice(["Ann", "Bo", "Cy"], size)
    return scores[20:].sample(frac=1, random_state=1), labels[:-30].sample(frac=1, random_state=2)


def saved(frame, name):
    if name.endswith(".csv"):
        frame.to_csv(name, index=False)
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True)
    elif name.endswith(".xlsx"):
        frame.astype({"case": str}).to_excel(name, index=False)
    elif name.endswith(".parquet"):
        frame.to_parquet(name, index=False, row_group_size=50)
    else:
        frame.to_parquet(name, index=False, partition_cols=[frame.columns[-1]])
    return name


def delta(frame, name):
    write_deltalake(name, frame.reset_index(drop=True))
    return DeltaTable(name)


SOURCES = {
    **{
        suffix: lambda frame, name, suffix=suffix: saved(frame, name + suffix)
        for suffix in (".csv", ".parquet", ".jsonl", ".xlsx", "-folder")
    },
    "pandas": lambda frame, _: frame.set_index("case"),
    "polars": lambda frame, _: pl.from_pandas(frame.astype({"case": str})),
    "duckdb": lambda frame, _: duckdb.from_df(frame),
    "reader": lambda frame, _: pa.table(frame).to_reader(),
    "delta": delta,
}


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_any_source_on_either_side(tables, source):
    (scores, labels), both = tables, pd.merge(*tables)
    other = "duckdb" if source in ("duckdb", ".csv") else ".csv"
    for i, (first, second) in enumerate([(source, other), (other, source)]):
        given, truth = SOURCES[first](scores, f"scores{i}"), SOURCES[second](labels, f"labels{i}")
        result = table.roc(given, truth=truth, weight="amount", by=["region", "judge"], **ROC)
        assert (result.n, result.skipped.true_only, result.skipped.pred_only) == (250, 30, 20)
        for key, rows in [*both.groupby(["region", "judge"]), (None, both)]:
            expected = roc_auc_score(rows.fraud, rows.model, sample_weight=rows.amount)
            assert (result.groups[key] if key else result).auc() == pytest.approx(expected)
        assert len(result.groups) == 6  # a row without a partner lacks one of the two keys


def test_a_row_without_a_partner_stays_in_its_own_tables_groups(tables):
    scores, labels = tables
    groups = table.roc(scores, truth=labels, slice=["region", "judge"], **ROC).groups
    for region, count in scores[~scores.case.isin(labels.case)].region.value_counts().items():
        assert groups["region", region].skipped.true_only == count
    for judge, count in labels[~labels.case.isin(scores.case)].judge.value_counts().items():
        assert groups["judge", judge].skipped.pred_only == count


def without_source(result):
    """A report without what only one table can have: a group of skipped rows that lack its key."""
    data = {key: value for key, value in result.to_dict().items() if key != "source"}
    if "groups" in data:
        groups = [group for group in data["groups"] if group["n"]]
        for across in data["across_groups"].values():
            across["undefined"] -= len(data["groups"]) - len(groups)
        data["groups"] = groups
    return data


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (table.confusion, {"pred": "guess", "by": "judge"}),
        (table.confusion, {"pred": ["guess", "old_guess"]}),
        (table.confusion, {"score": "model", "threshold": 0.7, "slice": ["judge", "region"]}),
        (table.confusion, {"class_scores": "each"}),
        (table.roc, {"class_scores": "each", "ignore_true": 7}),
        (table.roc, {"score": ["model", "amount"], "cluster": "judge", "bootstrap": 50}),
        (table.roc, {"score": "model", "sketch": True}),
        (table.area, {"pred": "guess", "sizes": {0: 1000, 1: 9000}}),
    ],
)
def test_every_job_equals_that_of_the_merged_table(tables, function, options):
    scores, labels = tables
    scores = scores.assign(guess=1 * (scores.model > 0.7), each=[[1 - s, s] for s in scores.model])
    labels = labels.assign(old_guess=labels.amount % 2)
    merged = pl.from_pandas(scores).join(pl.from_pandas(labels), "case", "full")
    options = options | {"true": "fraud", "missing": "skip"}
    joined = function(scores, truth=labels, id="case", **options)
    assert without_source(joined) == without_source(function(merged, **options))
    rows = pd.merge(scores, labels)
    aligned = function(rows[scores.columns], truth=rows[labels.columns], align="rows", **options)
    assert without_source(aligned) == without_source(function(rows, **options))


def paired(ids, true_ids, **options):
    """The matrix of tables in which each row's class is its place."""
    scored, truth = (pa.table({"id": i, "y": range(len(i))}) for i in (ids, true_ids))
    return table.confusion(scored, truth=truth, id="id", true="y", pred="y", **options)


DAYS = pd.date_range("2026-01-30", periods=2, freq="36h")
MOMENTS = pd.date_range("2026-01-30", periods=4, freq="250ms")


@pytest.mark.parametrize(
    ("ids", "others"),
    [
        ([7, -(2**63), 2**63 - 1, 0], ["7", str(-(2**63)), str(2**63 - 1), "0"]),
        (pa.array([2**64 - 1, 2**63, 5], pa.uint64()), [str(2**64 - 1), str(2**63), "5"]),
        (pa.array([1, 2], pa.int8()), [1.0, 2.0]),
        (["a", "7", "007", "A", "-0", "0"], [" a", "7 ", "\t007", "A", "-0", "0"]),
        (["\N{LATIN SMALL LETTER E WITH ACUTE}", "e"], ["e\N{COMBINING ACUTE ACCENT}", "e"]),
        (pa.array(["a", "b"]).dictionary_encode(), pa.array(["a", "b"], pa.string_view())),
        (DAYS, ["2026-01-30", "2026-01-31 12:00:00"]),
        (MOMENTS, [moment.isoformat() for moment in MOMENTS]),
        (MOMENTS, MOMENTS.strftime("%Y-%m-%d %H:%M:%S.%f")),
        (MOMENTS.tz_localize("UTC"), MOMENTS.strftime("%Y-%m-%dT%H:%M:%S.%fZ")),
        (["v 00:00:00", "v", "1:2.50", "1:2.5"], ["v 00:00:00", "v", "1:2.50", "1:2.5"]),
        (DAYS.tz_localize("UTC").as_unit("s"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ],
)
def test_ids_that_meet(cli, ids, others):
    for sides in (ids, others), (others, ids):
        assert np.array_equal(paired(*sides).matrix, np.eye(len(ids)))


@pytest.mark.parametrize(
    ("ids", "others", "words"),
    [
        ([1, 2, 1], [1, 2], "the id 1 more than once"),
        ([1, 9, 9], [1, 2], "the id 9 more than once"),
        (["a", "b ", "b"], ["a", "b"], "the id 'b' more than once"),
        (["10", "007"], [10, 7], "'007' where|has '007'"),
        (["10", "7.0"], [10, 7], "Write the ids alike"),
        (["10", "AB"], ["10", "ab"], "Write the ids alike"),
        ([1, 2], [3, 4], "No ids meet"),
        (pa.array([2**64 - 1], pa.uint64()), [-1], "No ids meet"),
        ([None, None], [1, None], "No ids meet"),
        ([1, 2**53], [1.0, 2.0**53], "may have been rounded"),
        ([b"\xff", b"a"], [b"\xff", b"a"], "bytes that are not text"),
        ([1, 2], pa.array([], pa.int64()), "has no rows"),
    ],
)
def test_ids_that_are_refused_even_when_skipping(cli, ids, others, words):
    for sides in (ids, others), (others, ids):
        with pytest.raises(fm.InputError, match=words):
            paired(*sides, missing="skip")


@pytest.mark.filterwarnings("ignore")
def test_a_time_is_one_id_whatever_its_neighbours(cli):
    assert paired(MOMENTS.append(DAYS[1:]), MOMENTS[1:].append(DAYS[1:]), missing="skip").n == 4


@pytest.mark.filterwarnings("ignore")
def test_missing_ids_have_no_partner(cli):
    ids, others = [None, "1", "", "2", "a", "A"], [np.nan, 1, np.nan, 2]
    result = paired(ids, others, missing="skip")
    assert (result.n, result.accuracy(), result.skipped.total) == (2, 1, 6)
    with pytest.raises(fm.InputError, match=r"4 of 6 in <Table> \(such as id 'a'\) and 2 of 4"):
        paired(ids, others)
    assert paired(["1", "ab", "aB"], ["1", "Ab"], missing="skip").n == 1


@pytest.mark.filterwarnings("ignore")
def test_texts_that_share_a_hash_stay_apart(cli, monkeypatch):
    text_words = _ids.joining.text_words

    def colliding(offsets, text, salt, words):
        hashes = text_words(offsets, text, salt, words)
        words[:] = np.diff(offsets) if salt < 2 else words
        return hashes

    monkeypatch.setattr(_ids.joining, "text_words", colliding)
    assert paired(["a", "b"], ["a", "b"]).accuracy() == 1
    assert paired(["a", "bb"], ["a", "cc"], missing="skip").n == 1
    assert paired(["1", "bb"], [1, 2], missing="skip").n == 1


def test_several_ids_of_which_one_groups(cli):
    Path("scores.csv").write_text("user,item,p\n1,11,1\n11,1,0\n1,2,1\n3,3,1\n")
    labels = pd.DataFrame({"item": [2, 1, 11, 5], "user": [1, 11, 1, 4], "y": [0, 0, 1, 1]})
    options = {"true": "y", "pred": "p", "by": "user", "missing": "skip"}
    groups = table.confusion("scores.csv", truth=labels, id=["user", "item"], **options).groups
    assert {key: (group.n, group.skipped.total) for key, group in groups.items()} == {
        "1": (2, 0),
        "11": (1, 0),
        **dict.fromkeys("34", (0, 1)),
    }
    assert (groups["1"].accuracy(), groups["11"].accuracy()) == (0.5, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("option", ["by", "slice"])
def test_rules_pass_over_rows_whose_group_is_unknown(tables, option):
    scores, labels = tables
    rules = ["each.auc>0.5", "each.n>10", "each.skipped.share<0.5"]
    keys = {"by": ["region", "judge"], "slice": ["region", "judge", "region,judge"]}[option]
    options = {option: keys, "require": rules, **ROC}
    assert table.roc(scores, truth=labels, save="night.npz", **options).passed
    assert fm.load("night.npz").check(*rules).passed
    options |= {"score": ["model", "new"], "require": "challenger[new].each.auc>0.5"}
    assert table.roc(scores.assign(new=scores.model**2), truth=labels, **options).passed
    labels = labels.assign(judge=labels.judge.where(labels.case.isin(scores.case), "Di"))
    result = table.roc(scores, truth=labels, require=rules[0], **{option: "judge"}, **ROC)
    (failure,) = result.to_dict()["requirements"][0]["failures"]
    assert "Di" in failure["group"].values()


def test_a_name_that_both_tables_have(tables):
    scores, labels = tables[0], tables[1].rename(columns={"judge": "region"})
    with pytest.raises(fm.InputError, match=r"'pred\.region' for the first, or 'truth\.region'"):
        table.roc(scores, truth=labels, by="region", **ROC)
    for name, frame in ("pred.region", scores), ("truth.region", labels):
        groups = table.roc(scores.assign(truth=0), truth=labels, by=name, **ROC).groups
        assert set(groups) == set(frame.region)
    with pytest.raises(fm.InputError, match=r"Neither table has a column 'regoin'.*'amount'"):
        table.roc(scores, truth=labels, by="regoin", **ROC)


@pytest.mark.filterwarnings("ignore")
def test_a_truth_whose_files_differ_in_type(tables):
    scores, labels = tables
    parts = labels[:99].astype({"fraud": float}), labels[99:199], labels[199:].astype({"case": str})
    truth = list(map(saved, parts, ["a.parquet", "b.csv", "c.parquet"]))
    both = pd.merge(scores := scores.assign(guess=1 * (scores.model > 0.7)), labels)
    result = table.confusion(
        scores, truth=truth, id="case", true="fraud", pred="guess", missing="skip"
    )
    assert np.array_equal(result.matrix, confusion_matrix(both.fraud, both.guess))


def test_a_truth_as_people_save_it(cli, monkeypatch):
    Path("scores.csv").write_text("case,topic\na1,cat\nb2,dog\nNA,dog\nc3,cat\n")
    text = 'Labels of May\r\n\r\n Case ;TOPIC\r\n c3 ;dog\r\n;\r\n "a1";cat\r\nNA;cat\r\nb2;dog\r\n'
    Path("labels.csv").write_text(text, "utf-8-sig")
    flags = "--id", "case", "--true", "topic", "--pred", "topic", "--missing", "skip"
    report = cli.json("confusion", "scores.csv", "--truth", "labels.csv", *flags)
    assert report["overall"]["accuracy"] == accuracy_score([*"cdd"], [*"cdc"])
    assert report["source"]["true"] == {"file": "labels.csv", "column": "topic", "id": "case"}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert cli.json("confusion", "scores.csv", "--truth=-", *flags, "--na", "")["n"] == 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give either an --id"),
        ("--id case --align rows", "give either an --id"),
        ("--id region", "labels.csv has no column 'region'"),
        ("--id case", ["30 of 280 in scores.csv", "20 of 270 in labels.csv", "--missing skip"]),
        ("--align rows", "scores.csv has 280 rows and labels.csv has 270"),
        ("--id case --memory 2kB", ["labels.csv within --memory", "A row takes about 3"]),
        ("--id case --missing skip --memory 9.5kB", "the other ids of scores.csv"),
        ("--id case --missing skip --html labels.csv", "which is also an input"),
    ],
)
def test_refusals(cli, tables, flags, words):
    saved(tables[0], "scores.csv"), saved(tables[1], "labels.csv")
    cli.refuses(*JOB, *flags.split(), saying=words)


def test_what_does_not_apply(cli, tables):
    saved(tables[0], "scores"), saved(tables[1], "labels.csv")
    cli.refuses("roc", "scores", *JOB[2:], "--align", "rows", saying="no sure order")
    cli.refuses("roc", "scores", *JOB[4:], "--id", "case", saying="the table in --truth")
    cli.refuses("roc", "a.tif", "b.tif", "--align", "rows", saying="does not apply to rasters")
    with pytest.raises(fm.InputError, match=r"holds -1\.0 at id 4611"):
        table.roc(tables[0], truth=tables[1].assign(amount=-1), weight="amount", **ROC)
