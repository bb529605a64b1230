"""Tables that are easily misread give the right value, or are refused by name."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics import _buckets, table
from fastmetrics.table import _lines, _listing
from fastmetrics.table._csv import quotes

CLASSES, SCORES = ("--true", "t", "--pred", "p"), ("--true", "t", "--score", "s")
GOOD = {"t": [0, 1, 1], "p": [0, 1, 0]}

pytestmark = pytest.mark.filterwarnings("ignore:The AUC is below")


@pytest.fixture(autouse=True, params=[23, 1 << 20], ids=["small blocks", "one block"])
def blocks(request, cli, monkeypatch):
    monkeypatch.setattr(_lines, "BLOCK_BYTES", request.param)
    monkeypatch.setenv("FASTMETRICS_THREADS", "3")


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    elif name.endswith(".parquet"):
        pq.write_table(pa.table(content), name)
    elif name.endswith(".jsonl"):
        rows = zip(*content.values(), strict=True)
        saved(name, "".join(json.dumps(dict(zip(content, r, strict=True))) + "\n" for r in rows))
    elif name.endswith(".arrow"):
        pd.DataFrame(content).to_feather(name)
    else:
        pd.DataFrame(content, dtype=object).to_csv(name, index=False)
    return name


def thresholds(name, **options):
    return table.roc(name, true="t", score="s", **options).curve().thresholds[1:].tolist()


# Which files and rows are the input


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_tables_with_a_log_are_refused(cli, log, kind):
    parts = [saved(f"lake/table/day=1/{name}.parquet", GOOD) for name in "ab"]
    saved(f"lake/table/{log}", "{}")
    for folder in "lake", "lake/table", "lake/table/day=1":
        cli.refuses("confusion", folder, *CLASSES, saying=kind)
    assert "warnings" not in cli.json("confusion", parts[0], *CLASSES)
    cli.refuses("confusion", *parts, *CLASSES, saying=kind)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".arrow"])
def test_the_truth_is_not_its_own_prediction(cli, suffix):
    files = [saved(f"{name}{suffix}", GOOD) for name in ("truth", "model")]
    for given in files, files[:1]:
        cli.refuses("confusion", *given, "--true=t", "--pred=T", saying="against itself")
    cli.refuses("confusion", *files, *CLASSES, "--pred=t", saying="against itself")
    cli.refuses("roc", *files, "--true=t", "--score=t", saying="against itself")
    cased = saved(f"cased{suffix}", {"t": GOOD["t"], "T": GOOD["p"]})
    assert table.confusion(cased, true="t", pred="T").accuracy() == 2 / 3


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".arrow"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_that_changes_during_the_job_is_refused(monkeypatch, suffix, in_place):
    path, newer = saved(f"a{suffix}", GOOD), saved(f"b{suffix}", GOOD | {"p": [1, 0, 0]})
    completed = _listing.Part.completed

    def publish(part, columns):
        if in_place:
            Path(path).write_bytes(Path(newer).read_bytes())
        else:
            Path(saved("draft", Path(newer).read_bytes())).replace(path)
        return completed(part, columns)

    monkeypatch.setattr(_listing.Part, "completed", publish)
    with pytest.raises(fm.InputError, match="changed while it was read"):
        table.confusion(path, true="t", pred="p", threads=1)


def test_an_object_that_changes_during_the_job_is_refused(monkeypatch):
    saved("a.parquet", GOOD)
    bucket = pyarrow.fs.SubTreeFileSystem(str(Path.cwd()), pyarrow.fs.LocalFileSystem())
    monkeypatch.setattr(_buckets.Address, "resolved", lambda address: (bucket, address.path[1:]))
    assert table.confusion("s3://bucket/a.parquet", true="t", pred="p").n == 3
    completed = _listing.Part.completed

    def publish(part, columns):
        saved("a.parquet", {"t": [0], "p": [1]})
        return completed(part, columns)

    monkeypatch.setattr(_listing.Part, "completed", publish)
    with pytest.raises(fm.InputError, match="changed while it was read"):
        table.confusion("s3://bucket/a.parquet", true="t", pred="p")


def test_a_refusal_names_its_cause(cli, monkeypatch):
    saved("titled.csv", "# setting\n" * 1000 + "t,p\n0,0\n")
    cli.refuses("confusion", "titled.csv", *CLASSES, saying="999 lines before it")
    cli.refuses("confusion", saved("a.avro", b"Obj\x01\xff"), *CLASSES, saying="an Avro file")
    saved("header.csv", "t,p,année\n0,0,1\n".encode("cp1252"))
    cli.refuses("confusion", "header.csv", *CLASSES, saying="--encoding")
    saved("remark.csv", "t,p,remark\n0,0,été\n1,1,\n".encode("cp1252"))
    assert table.confusion("remark.csv", true="t", pred="p").n == 2
    monkeypatch.setattr(_lines, "BLOCK_BYTES", 64)
    monkeypatch.setattr(_lines, "MAX_LINE_BYTES", 64)
    saved("long.csv", 't,p,note\n0,0,"' + "line\n" * 100 + '"\n')
    cli.refuses("confusion", "long.csv", *CLASSES, saying="the limit for a cell")


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".arrow"])
def test_a_folder_in_the_given_path_only_fills_a_gap(cli, suffix):
    files = [saved(f"t=1/day={day}/a{suffix}", GOOD) for day in (1, 2)]
    for given in files, ["t=1/day=1", "t=1/day=2"], ["t=1"]:
        got = cli.json("confusion", *given, *CLASSES, "--by", "day")
        assert got["matrix"] == [[2, 0], [2, 2]]
        assert [group["group"] for group in got["groups"]] == [{"day": "1"}, {"day": "2"}]
    cli.refuses("confusion", ".", *CLASSES, saying=["holds '0'", "folder t=1"])


def test_linked_partitions(cli):
    saved("t/day=1/a.csv", GOOD)
    Path("t/day=2").symlink_to(Path(saved("far/a.csv", GOOD)).parent.absolute())
    assert cli.json("confusion", "t", *CLASSES)["n"] == 6
    Path("t/day=3").symlink_to("gone")
    cli.refuses("confusion", "t", *CLASSES, saying="day=3")


def test_a_key_that_is_text_in_one_part_and_a_number_in_another(cli):
    saved("t/0.jsonl", "")
    saved("t/a.parquet", GOOD | {"shop": [7] * 3})
    saved("t/b.parquet", GOOD | {"shop": ["7"] * 3})
    got = cli.json("confusion", "t", *CLASSES, "--by", "shop", "--labels", "0,1")
    assert [group["n"] for group in got["groups"]] == [6]


def test_paths_may_come_in_any_container_but_data_may_not():
    paths = [saved(name, GOOD) for name in ("t", "p")]
    for given in paths, np.array(paths), pd.Series(paths), map(Path, paths):
        assert table.confusion(given, true="t", pred="p").n == 6
    for given in GOOD, np.arange(3), pd.Series([0, 1]):
        with pytest.raises(fm.InputError, match=r"fastmetrics\.confusion"):
            table.confusion(given, true="t", pred="p")


def test_damaged_and_joined_parquet(cli):
    marker = np.int64(0x0102030405060708)
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    rows = pa.table({"t": [0, 1], "s": [1, marker]})
    pq.write_table(rows, "a.parquet", write_page_checksum=True, **plain)
    sound = Path("a.parquet").read_bytes()
    damaged = saved("b.parquet", sound.replace(marker.tobytes(), bytes(8)))
    cli.refuses("roc", damaged, *SCORES, saying=["b.parquet", "checksum"])
    cli.refuses("roc", saved("c.parquet", sound * 2), *SCORES, saying="joined end to end")


def test_arrow_streams_whole_joined_and_cut_off(cli):
    def stream(columns):
        with pa.ipc.new_stream(sink := io.BytesIO(), pa.table(columns).schema) as writer:
            writer.write_table(pa.table(columns), 2)
        return sink.getvalue()

    joined = stream(GOOD) + stream({"id": [5], "p": [1], "t": [0]})
    assert cli.json("confusion", saved("any", joined), *CLASSES)["matrix"] == [[1, 1], [1, 1]]
    cli.refuses("confusion", saved("a.arrows", stream(GOOD)[:-8]), *CLASSES, saying="truncated")


def test_joined_gzip_members_are_all_read(cli):
    content = gzip.compress(b"t,p\n0,0\n") + gzip.compress(b"1,1\n1,0\n")
    assert cli.json("confusion", saved("a.csv.gz", content), *CLASSES)["n"] == 3


# Quotes and headers


@pytest.mark.slow
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("labels", [("0", "1"), ("cat", "dog")])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("notes", [('"so', 'a 5" nail'), ('"so', 'it ends"'), '""', ('"so', "")])
def test_stray_quotes_lose_no_rows(cli, separator, labels, place, notes):
    rows = [["t", "p"], *([labels[i % 2], labels[0]] for i in range(7))]
    for row, note in zip(
        rows, ["n", '2" pipe', notes[0], "a", "b", notes[1], "c", "d"], strict=True
    ):
        row.insert(place, note)
    saved("a.csv", "".join(separator.join(row) + "\n" for row in rows))
    cli.refuses("confusion", "a.csv", *CLASSES, saying="quote at row 3")


@pytest.mark.parametrize(
    "note", ['"one\ntwo"', '"Well\nyes, and, no"', '"sizes\n1,2,3"', '"a\nsaid "b" then"', '"\n"']
)
def test_cells_of_several_lines_beside_inch_marks(cli, note):
    saved("a.csv", "t,p,n\n" + f'cat,dog,5" nail\ndog,dog,{note}\n' * 9)
    assert cli.json("confusion", "a.csv", *CLASSES)["matrix"] == [[0, 9], [0, 9]]


def test_rows_end_where_pythons_reader_ends_them():
    random = np.random.default_rng(0)
    for _ in range(500):
        text = "".join(random.choice(list('a,""\n'), 25)) + "\n"
        lines = text.splitlines(keepends=True)
        reader = csv.reader([*lines, "a\n"])
        last = max([0, *(reader.line_num for _ in reader if reader.line_num <= len(lines))])
        assert quotes._last_row_end(text.encode(), ",") == len("".join(lines[:last]))


@pytest.mark.parametrize(
    "text",
    [
        '"Notes\n(free)",t,p\nx,0,0\nx,1,1\nx,1,0\n',
        'Title\r\nt,p,"Notes\r\n\r\n(free, or not)"\r\n0,0,x\r\n1,1,x\r\n1,0,x\r\n',
        't,p,"note\n0,0,x\n1,1,x\n1,0,x\n',
        '"t" "p"\n"a" 0 0\n"b" 1 1\n"c" 1 0\n',
        '"t","p"\n"7",0,0\n"8",1,1\n"9",1,0\n',
        "t\tp\n1\t0\t0\n2\t1\t1\n3\t1\t0\n",
        "t p\n0 0\n1 1\n1 0\n",
        "t and p\nof our run\nt,p\n0,0\n1,1\n1,0\n",
    ],
)
def test_headers(cli, monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert cli.json("confusion", "-", *CLASSES)["matrix"] == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ('t,p,"note\n0,0,x\n1,1,y"\n1,0,x\n', "quote at row 1"),
        ('"t","p"\n"a","b",\n"b","b",\n', "3 cells at row 2"),
        ("id\tt\tp\n1\t0\t0\t1\n2\t1\t1\t1\n", "4 cells at row 2"),
    ],
)
def test_headers_that_do_not_fit_their_rows(cli, text, saying):
    cli.refuses("confusion", saved("a.csv", text), *CLASSES, saying=saying)


# Numbers


def scores(separator, *cells):
    rows = (f"{i % 2}{separator}{cell}\n" for i, cell in enumerate(cells))
    return saved("a.csv", f"t{separator}s\n" + "".join(rows))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("separator", "first", "last", "expected"),
    [
        (",", "1.500", "950", [950, 1.5]),
        ("\t", "1,500", "0,5", [1.5, 0.5]),
        (";", "1.500", "0.125", [1.5, 0.125]),
        (";", "1,500", "2,250", [2.25, 1.5]),
        (";", "1e-05", "0,5", [0.5, 1e-5]),
        (";", "1.500", "950", None),
        (";", "1,000", "950", None),
        (",", '"1,000"', "950", None),
        (";", "1.500", "0,5", None),
        ("\t", "0.5", "0,5", None),
    ],
)
def test_one_decimal_mark_for_a_file(cli, order, separator, first, last, expected):
    name = scores(separator, *([first] * 12 + ["NA"] * 12 + [last] * 12)[::order])
    if expected:
        assert thresholds(name, missing="skip") == expected
    else:
        saying = [first.strip('"'), "--decimal", "row"]
        cli.refuses("roc", name, *SCORES, "--missing", "skip", saying=saying)


def test_a_named_mark_settles_thousands(cli):
    name = scores(";", "1.500", "950", "1 200,5", "2.000.000")
    assert thresholds(name, decimal=",") == [2e6, 1500, 1200.5, 950]
    assert thresholds(scores(";", "1,500", "950"), decimal=".") == [1500, 950]
    saved("a.csv", "t;p\n1.000;1\n950;950\n1;1\n")
    cli.refuses("confusion", "a.csv", *CLASSES, saying=["'1.000' at row 2", "--decimal"])
    assert cli.json("confusion", "a.csv", *CLASSES, "--decimal", ",")["labels"] == [1, 950, 1000]


def test_the_mark_of_scores_bears_on_weights(cli):
    saved("a.csv", "t;s;w\n0;0,5;1.500\n1;0,7;2.500\n")
    cli.refuses("roc", "a.csv", *SCORES, "--weight", "w", saying="'1.500' at row 2")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("low", [2**53, -(2**63), 2**63, 2**64 - 2])
def test_large_integers_stay_apart(cli, name, low):
    saved(name, {"t": [0, 1] * 5, "s": [low, low + 1] * 5})
    assert table.roc(name, true="t", score="s").auc() == 1
    saved(name, {"t": [0, 1, 0], "s": [low, low + 1, 0.5]})
    cli.refuses("roc", name, *SCORES, saying="2**53")
    saved(name, {"t": [1.0, low, low + 1], "p": [1.0, low + 1, low]})
    assert cli.json("confusion", name, *CLASSES)["overall"]["accuracy"] == pytest.approx(1 / 3)
    assert len(cli.json("confusion", name, *CLASSES, "--by", "t")["groups"]) == 3


def test_a_large_code_for_missing_spares_its_neighbour():
    name = scores(",", *[2**62, 2**62 + 1, 2**62 + 2] * 4)
    got = table.roc(name, true="t", score="s", na=[2**62 + 1, -0.5], missing="skip")
    assert (got.n, got.skipped.total) == (8, 4)


@pytest.mark.parametrize("cell", ["<0.01", "12%", "1 200", "high", "s"])
def test_no_advice_drops_data(cli, cell):
    ran = cli("roc", scores(",", 1, 2, cell), *SCORES)
    assert (ran.status, "row 4" in ran.err, "--na" in ran.err) == (2, True, False)


def test_advice_on_a_missing_value_keeps_the_usual_ones(cli):
    cli.refuses("roc", scores(",", 1, 2, "n/a"), *SCORES, saying="NA,NaN,null,n/a")


# Typed files


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl"])
def test_empty_labels_are_missing(cli, name):
    saved(name, {"t": ["a", "b", "", " "], "p": ["a", "b", "", "a"]})
    cli.refuses("confusion", name, *CLASSES, saying=["empty", "row 3"])
    assert cli.json("confusion", name, *CLASSES, "--missing", "skip")["n"] == 2


def test_json_keys_that_come_late_or_twice(cli):
    saved("a.jsonl", '{"t": 1}\n' * 1500 + '{"t": 1, "S": 2}\n{"t": 0, "S": 1}\n')
    assert cli.json("roc", "a.jsonl", *SCORES, "--missing", "skip")["n"] == 2
    saved("a.jsonl", '{"t": 1, "s": 2}\n{"t": 0, "s": 1, "s": 3}\n')
    cli.refuses("roc", "a.jsonl", *SCORES, saying="'s' twice at row 2")


# Spellings and marks


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(("true", "pred"), [("Water", "water"), ("bare soil", "bare_soil")])
def test_a_class_that_each_side_spells_differently(cli, suffix, true, pred):
    path = saved(f"a{suffix}", {"t": [true, "oak"], "p": [pred, "oak"]})
    cli.refuses("confusion", path, *CLASSES, saying=[repr(true), repr(pred), "--labels"])
    apart = cli.json("confusion", path, *CLASSES, "--labels", f"{true},{pred},oak")
    assert apart["overall"]["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("true", "pred"),
    [
        (["a", "A"], ["a", "a"]),
        (["A+", "B"], ["A-", "B"]),
        ([0, "other"], [0, 0]),
        (["+", "-", 0], ["+", 0, 0]),
    ],
)
def test_classes_that_only_look_like_slips_are_counted(cli, true, pred):
    report = cli.json("confusion", saved("a.csv", {"t": true, "p": pred}), *CLASSES)
    assert report["overall"]["accuracy"] == np.mean(
        [t == p for t, p in zip(true, pred, strict=True)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("mark", ["?", "#N/A", "-", "n/a"])
def test_a_mark_among_numbers_is_no_class(cli, mark):
    columns = {"t": ["0", "1", mark], "p": ["0", "1", "1"], "s": [0.1, 0.5, 0.9]}
    path, codes = saved("a.csv", columns), f"NA,NaN,null,{mark}"
    cli.refuses("confusion", path, *CLASSES, saying=["--na", codes])
    cli.refuses("roc", path, *SCORES, "--positive=1", "--one-vs-rest", saying=codes)
    cli.refuses("confusion", saved("a.parquet", columns), *CLASSES, saying="--ignore-true")
    assert table.confusion(path, true="t", pred="p", na=codes, missing="skip").accuracy() == 1
    assert table.confusion("a.parquet", true="t", pred="p", ignore_true=[mark]).accuracy() == 1
    assert cli.json("confusion", path, *CLASSES, f"--labels=0,1,{mark}")["n"] == 3
    lacking = cli.json("confusion", saved("b.csv", GOOD), *CLASSES, f"--labels=0,1,{mark}")
    assert lacking["matrix"] == [[1, 0, 0], [1, 1, 0], [0, 0, 0]]


def test_a_whole_key_that_one_file_writes_as_a_float(cli):
    files = [saved(f"{key}.csv", GOOD | {"g": [key] * 3, "h": ["x"] * 3}) for key in ("7", "7.0")]
    for flags in ["--by=g"], ["--by=h", "--by=g"], ["--cluster=g"], ["--by=h", "--cluster=g"]:
        cli.refuses("confusion", *files, *CLASSES, *flags, saying="'7' and '7.0'")
    for file in files:
        cli.json("confusion", file, *CLASSES, "--by=g", f"--save={file}.npz")
    cli.refuses("merge", *(f"{file}.npz" for file in files), saying="'7' and '7.0'")


def test_keys_that_differ_in_their_numbers_are_not_called_similar(cli):
    keys = ["r1_10", "r11_0", "1.5", "15", "-15"]
    path = saved("a.csv", {"t": [0, 1] * 5, "p": [0, 1] * 5, "g": np.repeat(keys, 2)})
    assert "warnings" not in cli.json("confusion", path, *CLASSES, "--by=g")


def test_text_where_numbers_should_be(cli):
    path = saved("a.jsonl", {"t": [0, 1], "s": ["0.1", "0.8"]})
    cli.refuses("roc", path, *SCORES, saying="not a number but text")
    names = saved("names.txt", "bare soil\nopen water\n")
    cli.refuses("confusion", saved("a.csv", GOOD), *CLASSES, "--names", names, saying="its class")
    with pytest.raises(fm.InputError, match="not UTF-8"):
        fm.confusion([b"\xe9t\xe9"], [b"\xe9t\xe9"])


@pytest.mark.parametrize("blocks", [1 << 20], indirect=True)
@pytest.mark.parametrize("name", ["Total", '"Grand total"', "SUM:"])
def test_a_row_of_totals_is_no_sample(name):
    rows = "id,t,p,s\na,0,0,0.1\nb,1,1,0.8\nc,1,0,0.2\nd,1,1,0.9\n"
    Path("a.csv").write_text(f"{rows}{name},3,2,2.0\n")
    with pytest.raises(fm.InputError, match="row of totals at row 6"):
        table.confusion("a.csv", true="t", pred="p")
    with pytest.raises(fm.InputError, match="row of totals at row 6"):
        table.roc("a.csv", true="t", score="s")
    for text in f"{rows}{name},3,,\n", f"t,p,n\na,a,2\nb,b,1\na,b,1\n{name},,4\n":
        Path("a.csv").write_text(text)
        weight = "n" if text.startswith("t,") else None
        result = table.confusion("a.csv", true="t", pred="p", weight=weight, missing="skip")
        assert result.accuracy() == 3 / 4
    Path("a.csv").write_text(f"{rows}{name},1,1,0.7\n")  # a word that was classified
    assert table.confusion("a.csv", true="t", pred="p").accuracy() == 4 / 5
