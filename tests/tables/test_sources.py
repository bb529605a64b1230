"""Frames, streams, Delta Lake tables and nested columns give what their plain columns give."""

import base64
import datetime
import json
import struct
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from sklearn.metrics import confusion_matrix, roc_auc_score

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._arrays import arrays

pytestmark = [
    pytest.mark.usefixtures("cli", "small_chunks"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

PAIR = "--true", "t", "--pred", "p"
VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"t": random.integers(2, size=200), "p": random.integers(2, size=200)})
    frame["s"], frame["rival"] = random.random((2, 200)) + frame.t.to_numpy() / 2
    return frame.assign(g=random.choice(["north", "a b/%20é", "01"], 200))


def assert_as_scikit_learn(given, rows):
    """`given` makes the table, since a stream can be read only once."""
    result = table.confusion(given(), true="t", pred="p", by="g")
    assert result.matrix.tolist() == confusion_matrix(rows.t, rows.p).tolist()
    assert {key: group.n for key, group in result.groups.items()} == dict(rows.g.value_counts())
    report = table.roc(given(), true="t", score=["s", "rival"]).to_dict()
    aucs = [own["overall"]["auc"] for own in (report, *report["challengers"])]
    assert aucs == pytest.approx([roc_auc_score(rows.t, rows[name]) for name in ("s", "rival")])


# Frames and streams


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.assign(other=[object()] * len(rows)),
        lambda rows: rows.set_index("g").astype({"t": "Int8", "p": "category"}),
        lambda rows: rows.astype({"g": object}),
        lambda rows: [rows[:70], pl.from_pandas(rows[70:])],
        lambda rows: pl.from_pandas(rows).cast({"g": pl.Categorical}),
        lambda rows: duckdb.from_df(rows).select("*, error('not named') AS other"),
        pa.table,
        pa.record_batch,
        lambda rows: pa.table(rows).to_reader(7),
    ],
)
def test_frames(rows, convert):
    assert_as_scikit_learn(lambda: convert(rows), rows)


def test_a_stream_is_not_held_in_memory():
    def batches():
        for _ in range(100):
            yield pa.record_batch({"t": [0, 1] * 20, "p": [0, 1] * 20, "x": np.zeros(40)})
            held.append(pa.total_allocated_bytes())

    held, schema = [], pa.schema({"t": pa.int64(), "p": pa.int64(), "x": pa.float64()})
    stream = pa.RecordBatchReader.from_batches(schema, batches())
    assert table.confusion(stream, true="t", pred="p", threads=2).n == 4000
    assert max(held) - held[0] < 20 * 640


def test_a_stream_that_fails_half_way_gives_no_result(rows, monkeypatch):
    def batches():
        yield pa.record_batch(rows)
        raise ConnectionError("the warehouse hung up")

    stream = pa.RecordBatchReader.from_batches(pa.table(rows).schema, batches())
    with pytest.raises(fm.InputError, match="hung up"):
        table.confusion(stream, true="t", pred="p")
    late = "SELECT 1 t, if(range < 2500000, 1, error('late')) p FROM range(3000000)"
    monkeypatch.setattr(arrays, "CHUNK", 1 << 19)
    for query in late, late.replace("2500000", "1"):
        with pytest.raises(fm.InputError, match="late"):
            table.confusion(duckdb.sql(query), true="t", pred="p")


def test_what_a_frame_cannot_do_is_named(rows, cluster):
    holed = rows.assign(p=rows.p.where(rows.index != 150))
    for given, options, saying in [
        (rows, {"scheduler": cluster.scheduler_address}, "Leave out `scheduler`"),
        (rows.drop(columns="p"), {}, "<DataFrame> has no column 'p'; it has 't', 's'"),
        (holed, {}, "column 'p' of <DataFrame> has a missing value .* at row 151"),
        (rows.assign(p=[1, "a"] * 100), {}, "Cannot read <DataFrame>"),
        (pl.from_pandas(rows).lazy(), {}, "collect"),
        ([rows, rows], {}, "twice"),
        (rows[:0], {}, "it is empty"),
    ]:
        with pytest.raises(fm.InputError, match=saying):
            table.confusion(given, true="t", pred="p", **options)


# Delta Lake


@pytest.mark.parametrize("partition_by", [None, ["g"], ["t", "p"]])
def test_delta_after_an_overwrite_a_delete_and_a_compaction(rows, partition_by):
    write_deltalake("d", rows.assign(p=rows.t), partition_by=partition_by)
    write_deltalake("d", rows[:120], mode="overwrite")
    write_deltalake("d", rows[120:].reset_index(drop=True), mode="append")
    assert_as_scikit_learn(lambda: "d", rows)
    DeltaTable("d").delete("s > 1.2")
    assert_as_scikit_learn(lambda: "d", rows := rows[rows.s <= 1.2])
    DeltaTable("d").optimize.compact()
    DeltaTable("d").create_checkpoint()
    assert_as_scikit_learn(lambda: Path("d"), rows)


def test_a_delta_column_that_older_files_lack_is_missing_there(cli, rows):
    write_deltalake("d", rows[["t"]])
    write_deltalake("d", rows[:50], mode="append", schema_mode="merge")
    cli.refuses("confusion", "d", *PAIR, saying="missing value")
    report = cli.json("confusion", "d", *PAIR, "--missing", "skip")
    assert (report["n"], report["skipped"]["total"]) == (50, 200)


def commit(version, *actions):
    Path(f"d/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def as_z85(data):
    b85 = base64.b85encode(data).decode()
    start = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    usual = start[:10] + start[10:].swapcase() + "!#$%&()*+-;<=>?@^_`{|}~"
    return b85.translate(str.maketrans(usual, start + ".-:+=^!/*?&<>()[]{}@%$#"))


def test_rows_in_a_deletion_vector_are_not_counted(cli, rows, cluster):
    write_deltalake("d", rows, configuration={"delta.enableDeletionVectors": "true"})
    log = map(json.loads, Path(f"d/_delta_log/{0:020}.json").read_text().splitlines())
    (file,) = (action["add"] for action in log if "add" in action)
    deleted = [3, 4, 7, 199]
    # The protocol's magic number, and one Roaring bitmap with one array container.
    bitmap = struct.pack("<IQIIIHHI4H", 1681511377, 1, 0, 12346, 1, 0, 3, 16, *deleted)
    vector = {"storageType": "i", "pathOrInlineDv": as_z85(bitmap)}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    removal = {"path": file["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(1, {"remove": removal}, {"add": file | {"deletionVector": vector}})
    assert_as_scikit_learn(lambda: "d", rows.drop(index=deleted))
    shared = "--scheduler", cluster.scheduler_address
    cli.refuses("confusion", "d", *PAIR, *shared, saying=["deletionVectors", "--scheduler"])


def test_delta_columns_that_are_mapped_to_other_names(rows):
    write_deltalake("d", rows, configuration={"delta.columnMapping.mode": "name"})
    assert "t" not in pq.read_schema(next(Path("d").rglob("*.parquet"))).names
    assert_as_scikit_learn(lambda: "d", rows)


def test_delta_tables_that_cannot_be_read_are_named(cli, rows):
    write_deltalake("lake/d", rows, partition_by="t")
    for folder in "lake", "lake/d/t=0":
        cli.refuses("confusion", folder, *PAIR, saying=["lake/d is a Delta", "that folder itself"])
    Path("lake/d").rename("d")
    cli.refuses("confusion", "d", "d", *PAIR, saying="twice")
    next(Path("d").rglob("*.parquet")).unlink()
    cli.refuses("confusion", "d", *PAIR, saying="Cannot read d/t=")
    DeltaTable("d").delete()
    cli.refuses("confusion", "d", *PAIR, saying="no rows")
    for feature in "typeWidening", "rowsOfTomorrow":
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": [feature], "writerFeatures": [feature]}
        commit(2, {"protocol": protocol})
        cli.refuses("confusion", "d", *PAIR, saying=feature)
    commit(2, "damaged")
    cli.refuses("confusion", "d", *PAIR, saying="Cannot read the Delta Lake table")


# Nested columns


def as_vector(scores, sparse):
    if not sparse:
        return {"type": 1, "values": scores}
    indices = np.flatnonzero(scores).tolist()
    values = [scores[i] for i in indices]
    return {"type": 0, "size": len(scores), "indices": indices, "values": values}


def as_parquet(data):
    pq.write_table(data, "t.parquet", row_group_size=120)
    return "t.parquet"


def as_json_lines(data):
    lines = (json.dumps(row) + "\n" for row in data.to_pylist())
    Path("t.jsonl").write_text("".join(lines))
    return "t.jsonl"


def as_delta(data):
    write_deltalake("d", data, mode="overwrite")
    return "d"


CONTAINERS = [as_parquet, as_json_lines, as_delta, pl.from_arrow, lambda data: data.to_reader(9)]
ENCODINGS = {
    "list": pa.array,
    "fixed": lambda lists: pa.array(lists, pa.list_(pa.float64(), 3)),
    "vector": lambda lists: pa.array([as_vector(x, i % 3) for i, x in enumerate(lists)], VECTOR),
}


@pytest.fixture
def classes():
    random = np.random.default_rng(0)
    true = random.integers(3, size=200)
    scores = (random.random((200, 3)) + np.eye(3)[true] / 2) * (random.random((200, 3)) < 0.7)
    return true, scores


@pytest.mark.slow
@pytest.mark.parametrize("contain", CONTAINERS)
@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_elements_fields_and_class_scores(classes, encode, contain):
    true, scores = classes
    lists, labels = encode(scores.tolist()), [{"id": t, "name": "cab"[t]} for t in true.tolist()]
    inner = pa.StructArray.from_arrays([lists], ["a.b"])
    data = pa.table({"label": labels, "p": lists, "model": inner})
    for score in "p[2]", "Model.a.b[2]":
        result = table.roc(
            contain(data), true="label.id", score=score, positive=2, one_vs_rest=True
        )
        assert result.auc() == pytest.approx(roc_auc_score(true == 2, scores[:, 2]))
    wanted = fm.multiclass_roc(true, scores)
    assert table.roc(contain(data), true="label.id", class_scores="p") == wanted
    largest = table.confusion(contain(data), true="label.id", class_scores="p")
    assert largest.matrix.tolist() == confusion_matrix(true, scores.argmax(1)).tolist()
    named = table.roc(contain(data), true="label.name", class_scores="p", labels="c,a,b")
    assert named.auc() == pytest.approx(wanted.auc())
    named = table.confusion(contain(data), true="label.name", class_scores="p", labels="c,a,b")
    assert named.matrix.tolist() == largest.matrix.tolist()


def test_labels_give_the_classes_of_a_list_in_its_order(classes):
    true, scores = classes
    data = pa.table({"t": true, "p": scores[:, ::-1].tolist()})
    result = table.roc(data, true="t", class_scores="p", labels=[2, 1, 0])
    assert result.auc() == pytest.approx(fm.multiclass_roc(true, scores).auc())
    with pytest.raises(fm.InputError, match=r"class 3.*`labels`"):
        table.roc(pa.table({"t": true + 1, "p": data["p"]}), true="t", class_scores="p")


def test_lists_of_class_scores_on_a_cluster(classes, cluster):
    true, scores = classes
    path = as_parquet(pa.table({"t": true, "p": scores.tolist()}))
    result = table.confusion(path, true="t", class_scores="p", scheduler=cluster.scheduler_address)
    assert result.matrix.tolist() == confusion_matrix(true, scores.argmax(1)).tolist()


def test_a_column_of_exactly_that_name_comes_first():
    data = pa.table({"t": [0, 1], "p": [[0, 1], [1, 0]], "p[1]": [0.2, 0.7], "m": [{"s": 2}] * 2})
    data = data.append_column("m.s", data["p[1]"])
    for score in "p[1]", "m.s":
        assert table.roc(as_parquet(data), true="t", score=score).auc() == 1


@pytest.mark.parametrize("contain", CONTAINERS[:2] + CONTAINERS[3:])
@pytest.mark.parametrize(
    ("odd", "element", "whole"),
    [
        ([0.3], "length 1 at row 61, so it has no", "length 1 at row 61"),
        ([0.3, 0.7, 0.1], None, "length 3 at row 61"),
        ([0.3, None], "missing value .* at row 61", "missing value .* at row 61"),
        ([None, 0.7], None, "missing value .* at row 61"),
        (None, "missing value .* at row 61", "missing value .* at row 61"),
    ],
)
def test_uneven_lists_and_nulls(contain, odd, element, whole):
    data = pa.table({"t": [0, 1] * 30 + [1], "p": [[0.8, 0.2], [0.4, 0.6]] * 30 + [odd]})
    for options, saying in ({"score": "p[1]"}, element), ({"class_scores": "p"}, whole):
        if saying is None:
            assert table.roc(contain(data), true="t", **options).n == 61
            continue
        with pytest.raises(fm.InputError, match=saying):
            table.roc(contain(data), true="t", **options)
        if "missing" in saying:
            assert table.roc(contain(data), true="t", missing="skip", **options).n == 60


def test_null_lists_at_the_top_of_a_stream_lose_no_rows():
    data = pa.table({"t": [0, 1] * 50, "p": [None] * 90 + [[0.8, 0.2], [0.4, 0.6]] * 5})
    result = table.roc(data.to_reader(10), true="t", class_scores="p", missing="skip")
    assert (result.n, result.skipped.total, result.auc()) == (10, 90, 1)


@pytest.mark.parametrize("indices", [[0], [0, 2], [1, 1], [-1, 0], None])
def test_a_damaged_sparse_vector(indices):
    odd = {"type": 0, "size": 2, "indices": indices, "values": [0.5, 0.5]}
    data = pa.table({"t": [0, 1], "p": pa.array([as_vector([1, 0], True), odd], VECTOR)})
    with pytest.raises(fm.InputError, match="damaged sparse vector at row 2"):
        table.roc(data, true="t", score="p[1]")


def test_names_that_lead_nowhere(cli):
    path = as_parquet(pa.table({"t": [0, 1], "p": [[1, 0], [0, 1]], "m": [{"s": 2}] * 2}))
    Path("t.csv").write_text("t,p\n0,1\n")
    for file, flag, name, saying in [
        (path, "--score", "m.z", "no field 'z'; it has 's'"),
        (path, "--score", "t[0]", "does not apply to the type int64"),
        (path, "--score", "p[-1]", "counting from 0"),
        (path, "--score", "q[1]", "no column 'q[1]'"),
        (path, "--score", "p", "p[1]"),
        (path, "--class-scores", "t", "holds no lists"),
        ("t.csv", "--class-scores", "p", "holds no lists"),
    ]:
        cli.refuses("roc", file, "--true", "t", flag, name, saying=saying)
    three = "--class-scores", "p", "--labels", "0,1,2"
    cli.refuses("roc", path, "--true", "t", *three, saying="3 classes")


# Ordered categoricals

GRADES = ["low", "unused", "middle", "high", "top"]


@pytest.fixture
def graded(rows):
    ranks = np.sort(np.array([0, 2, 3, 4])[np.minimum(rows.s * 3, 3).astype(int)])
    grades = pd.Categorical.from_codes(ranks, GRADES, ordered=True)
    return pd.DataFrame({"t": rows.t.to_numpy()[rows.s.argsort()], "s": grades}), ranks


def as_enum(frame):
    return pl.from_pandas(frame.astype({"s": str})).cast({"s": pl.Enum(GRADES)})


def saved_by_polars(frame):
    as_enum(frame).write_parquet("t.parquet", row_group_size=50)
    return "t.parquet"


def saved_by_older_polars(frame):
    marked = {"_PL_ENUM_VALUES2": "".join(f"{len(grade)};{grade}" for grade in GRADES)}
    field = pa.field("s", pa.dictionary(pa.int8(), pa.string()), metadata=marked)
    grades = pa.array(frame.s.cat.as_unordered()).cast(field.type)
    return as_parquet(pa.table({"t": frame.t}).append_column(field, grades))


@pytest.mark.parametrize(
    "contain",
    [
        lambda f: f,
        as_enum,
        saved_by_polars,
        saved_by_older_polars,
        lambda f: as_parquet(pa.table(f)),
    ],
)
def test_an_ordered_categorical_ranks_in_its_order(graded, contain):
    frame, ranks = graded
    result = table.roc(contain(frame), true="t", score="s")
    assert result.auc() == pytest.approx(roc_auc_score(frame.t, ranks))
    assert result.curve().thresholds[1:].tolist() == [4, 3, 2, 0]
    cut = table.confusion(contain(frame), true="t", score="s", threshold=3)
    assert cut.matrix.tolist() == confusion_matrix(frame.t, ranks >= 3).tolist()


@pytest.mark.parametrize(("order", "thresholds"), [([0.1, 0.5], [0.5, 0.1]), ([0.5, 0.1], [1, 0])])
def test_ordered_numbers_stay_numbers_if_they_ascend(order, thresholds):
    frame = pd.DataFrame({"t": [0, 1], "s": pd.Categorical(order, order, ordered=True)})
    assert table.roc(frame, true="t", score="s").curve().thresholds[1:].tolist() == thresholds


def test_an_ordered_categorical_among_arrays(graded):
    frame, ranks = graded
    for scores in frame.s, frame.s.array, as_enum(frame)["s"], pa.table(frame)["s"]:
        assert fm.roc(frame.t, scores).auc() == pytest.approx(roc_auc_score(frame.t, ranks))
    holed = frame.s.where(frame.index != 5)
    assert fm.roc(frame.t, holed, missing="skip").n == len(frame) - 1


def test_an_order_that_is_unknown_or_differs_is_refused(graded):
    frame, ranks = graded
    frame.to_parquet("plain.parquet", use_dictionary=False)
    frame.assign(s=ranks).to_csv("numbers.csv")
    turned = frame.assign(s=frame.s.cat.reorder_categories(GRADES[::-1]))
    for given, saying in [
        ("plain.parquet", "does not store the order"),
        ([frame, turned], "Declare the same categories"),
        ([frame, frame.assign(s=ranks)], "Declare the same categories"),
        ([frame.assign(s=ranks), frame], "Declare the same categories"),
        (["numbers.csv", frame], "Declare the same categories"),
        (frame.assign(s=frame.s.cat.as_unordered()), "not a number"),
    ]:
        with pytest.raises(fm.InputError, match=saying):
            table.roc(given, true="t", score="s")
    with pytest.raises(fm.InputError, match="not a number"):
        table.confusion(frame.assign(p=frame.t), true="t", pred="p", weight="s")


# Names, types and keys


def sizes_by(given, by):
    groups = table.confusion(given, true="t", pred="p", by=by).groups
    return {key: group.n for key, group in groups.items()}


def test_queries_of_one_connection_are_all_read(rows):
    connection = duckdb.connect()
    connection.register("scored", rows.assign(i=rows.index))
    halves = "FROM scored WHERE i < 120", "FROM scored WHERE i >= 120"
    assert_as_scikit_learn(lambda: list(map(connection.sql, halves)), rows)
    with pytest.raises(fm.InputError, match="against itself"):
        table.confusion(list(map(connection.sql, halves)), true="t", pred="t")


def test_orc(rows):
    pyarrow.orc.write_table(pa.table(rows), "a.orc", batch_size=16, stripe_size=64)
    assert_as_scikit_learn(lambda: "a.orc", rows)


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_that_parquet_stores_as_deltas(rows, encoding):
    encodings = {"g": encoding}
    pq.write_table(pa.table(rows), "a.parquet", use_dictionary=False, column_encoding=encodings)
    assert_as_scikit_learn(lambda: "a.parquet", rows)


def test_columns_are_named_by_numbers_but_not_given_as_values(rows):
    numbered = pd.DataFrame({0: -rows.s, 1: rows.s, 2: rows.t, 3: rows.g})
    auc = pytest.approx(roc_auc_score(rows.t, rows.s))
    assert table.roc(numbered, true=2, score=1, by=3).auc() == auc
    assert table.roc(numbered, true=2, score=0, lower=0).auc() == auc
    assert table.roc(numbered, true=2, class_scores=numbered.columns[:2]).auc() == auc
    for option in "true", "score", "weight", "by", "cluster":
        for column in rows.s, rows.t.to_numpy(), pl.Series(rows.g), [rows.g]:
            with pytest.raises(fm.InputError, match=f"`{option}` takes a column's name"):
                table.roc(rows, **{"true": "t", "score": "s", option: column})


@pytest.mark.parametrize("form", ["csv", "parquet", "arrow", "pandas", "duckdb"])
def test_a_repeated_column_is_read_if_its_copies_agree(rows, form):
    def joined(copy):
        frame = pd.concat([rows, copy.rename("s")], axis=1)
        both = pa.table(rows).append_column("s", pa.array(copy))
        frame.to_csv("csv")
        pq.write_table(both, "parquet")
        with pa.ipc.new_file("arrow", both.schema) as writer:
            writer.write(both)
        query = duckdb.from_df(rows.assign(other=copy)).select("t, s, other AS s")
        return {"pandas": frame, "duckdb": query}.get(form, form)

    result = table.roc(joined(rows.s), true="t", score="s")
    assert result.auc() == pytest.approx(roc_auc_score(rows.t, rows.s))
    with pytest.raises(fm.InputError, match="more than one column named 's'"):
        table.roc(joined(rows.s.where(rows.index < 199, 0)), true="t", score="s")


def test_uuids_periods_and_intervals_are_text(rows):
    users = [uuid.UUID(int=i % 3) for i in rows.index]
    keys = pa.array([user.bytes for user in users], pa.uuid())
    pq.write_table(pa.table(rows).append_column("user", keys), "users.parquet")
    assert sizes_by("users.parquet", "user") == dict(pd.Series(map(str, users)).value_counts())
    rows["month"] = pd.period_range("2026-01-01", periods=200, freq="D").asfreq("M")
    rows["band"] = pd.cut(rows.s, [-1, 0.5, 2])
    rows["span"] = rows.band.astype("interval[float64, right]")
    for by in "month", "band", "span":
        assert sizes_by(rows, by) == dict(rows[by].map(str).value_counts())
    rows.drop(columns="band").to_parquet("a.parquet")
    # A fresh process has not imported pandas, so Arrow does not know these types.
    command = [sys.executable, "-m", "fastmetrics", "confusion", "a.parquet", *PAIR]
    flags = "--by=month", "--by=span", "--format=json"
    report = json.loads(subprocess.check_output([*command, *flags]))
    assert report["groups"][0]["group"] == {"month": "2026-01", "span": "(-1.0, 0.5]"}


NOON = datetime.datetime(2026, 1, 1, 12, tzinfo=datetime.UTC)


def keyed(key, kind):
    return pa.table({"t": [0, 1], "p": [0, 1], "key": pa.array([key] * 2, kind)})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((NOON, pa.timestamp("us", "UTC")), (NOON, pa.timestamp("ns", "Europe/Paris"))),
        ((NOON.date(), pa.date32()), (datetime.datetime(2026, 1, 1), pa.timestamp("ms"))),
        ((Decimal("70.00"), pa.decimal128(5, 2)), (70, pa.int8())),
        ((Decimal("0.50"), pa.decimal128(5, 2)), (Decimal("0.5"), pa.decimal128(5, 1))),
        ((0.1, pa.float32()), (0.1, pa.float64())),
        ((b"north", pa.binary()), ("north", pa.string())),
    ],
    ids=["zones", "dates", "decimals and integers", "scales", "floats", "bytes"],
)
def test_one_key_is_one_group_whatever_its_type(first, second):
    assert list(sizes_by([keyed(*first), keyed(*second)], "key").values()) == [4]


def test_times_with_and_without_a_zone_are_refused():
    with pytest.raises(fm.InputError, match="time zone in some files"):
        sizes_by([keyed(NOON, pa.timestamp("us", zone)) for zone in ("UTC", None)], "key")


def test_a_delta_tables_log_gives_its_times_their_zone():
    rows = keyed(NOON, pa.timestamp("us", "UTC"))
    write_deltalake("lake", rows)
    (first,) = Path("lake").glob("*.parquet")
    pq.write_table(rows, first, use_deprecated_int96_timestamps=True, store_schema=False)
    write_deltalake("lake", rows, mode="append")
    assert sizes_by("lake", "key") == {"2026-01-01 12:00:00+00:00": 4}


@pytest.mark.slow
def test_a_delta_table_as_an_object_and_as_its_files(rows):
    write_deltalake("lake", rows[:50])
    write_deltalake("lake", rows, mode="overwrite")
    write_deltalake("lake", rows, mode="append")
    assert_as_scikit_learn(lambda: DeltaTable("lake", version=1), rows)
    assert_as_scikit_learn(DeltaTable("lake").file_uris, pd.concat([rows, rows]))
    with pytest.raises(fm.InputError, match="Its log says which files count"):
        table.confusion(Path("lake").glob("*.parquet"), true="t", pred="p")
