"""Tables in any format, and as people save them, give the result of their columns."""

import datetime
import gzip
import io
import os
import sys
import threading
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import classified, scored

import fastmetrics as fm
from fastmetrics import table
from fastmetrics.table import _lines

NAMES = np.array(["forêt", "eau", "ville", "pré"])
POSITIVE, SCORE = scored(200, decimals=3)
FRAME = pd.DataFrame(
    {
        "id": range(200),
        "truth": NAMES[classified(200)[0]],
        "guess": NAMES[classified(200)[1]],
        "sick": POSITIVE,
        "score": SCORE,
        "site": np.array(["01", "1", "NA"])[np.arange(200) % 3],
    }
)
MATRIX, ROC = fm.confusion(FRAME.truth, FRAME.guess), fm.roc(POSITIVE, SCORE)
CLASSES, SCORES = {"true": "truth", "pred": "guess"}, {"true": "sick", "score": "score"}
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture(autouse=True, params=[97, 1 << 20], ids=["small blocks", "one block"])
def blocks(request, cli, monkeypatch, small_chunks):
    monkeypatch.setattr(_lines, "BLOCK_BYTES", request.param)


def written(text, name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def assert_clean_result(*files, **options):
    assert table.confusion(*files, **CLASSES, **options) == MATRIX
    assert table.roc(*files, **SCORES, **options) == ROC


FORMATS = {
    "t.csv.gz": lambda frame, path: frame.to_csv(path),
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "groups.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=7),
    "t.arrow": lambda frame, path: frame.to_feather(path, chunksize=9),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "folder": lambda frame, path: frame.to_parquet(path, partition_cols=["site", "sick"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    FORMATS[name](FRAME, name)
    assert_clean_result(name)
    assert table.roc(name, **SCORES, by="site").groups == fm.roc_by(FRAME.site, POSITIVE, SCORE)


SAVED_AS = {
    "semicolons and decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.assign(
        score=FRAME.score.map("{:.4f}".format).str.replace(".", ",")
    ).to_csv(),
    "everything quoted": FRAME.to_csv(quoting=1),
    "byte-order mark": "\ufeff" + FRAME.iloc[:, 1:].to_csv(index=False),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "titles": "Nightly scores, truth and guess\n\nsep=,\n,,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n5", "\n\n,,,,,\n  \n5") + ",,,,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": FRAME.to_csv(quoting=2).replace(",", ", "),
    "names in capitals": FRAME.rename(columns=str.upper).to_csv(),
    "true in any case": CLEAN.replace("True", "TRUE", 9).replace("True", "true", 9),
    "1 and 1.0": CLEAN.replace("True", "1.0", 9).replace("True", "1").replace("False", "0"),
    "accents apart": unicodedata.normalize("NFD", CLEAN[:3000]) + CLEAN[3000:],
    "line breaks in a note": FRAME.assign(note='a "b",\nc\n').to_csv(),
    "inch marks in a note": CLEAN.replace(",01\n", ',5" pipe\n'),
}


@pytest.mark.slow
@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(way):
    assert_clean_result(written(SAVED_AS[way]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(cli, encoding):
    written(CLEAN.encode(encoding))
    cli.refuses("confusion", "t.csv", "--true", "truth", "--pred", "guess", saying="--encoding")
    assert_clean_result("t.csv", encoding=encoding)


def test_several_files_and_standard_input(monkeypatch):
    FRAME[:50].to_parquet("a.parquet")
    FRAME[50:90].iloc[:, ::-1].to_csv("b.csv", sep=";")
    for check in (
        lambda *f: table.confusion(*f, **CLASSES) == MATRIX,
        lambda *f: table.roc(*f, **SCORES) == ROC,
    ):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(FRAME[90:].to_csv().encode()))
        )
        assert check("a.parquet", [Path("b.csv"), "-"])
    with pytest.raises(fm.InputError, match="given twice"):
        table.roc("b.csv", "./b.csv", **SCORES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=written, args=(CLEAN, "pipe"), daemon=True).start()
    assert table.roc("pipe", **SCORES) == ROC


def test_what_is_missing(cli):
    flags = (
        "confusion",
        written("a,b,c\nNA,x,1\nx,null,1\n,,1\nNaN,?,1\nx,x,1\n"),
        "--true",
        "a",
        "--pred",
        "b",
    )
    cli.refuses(*flags, saying=["'a' of t.csv", "row 2", "--missing skip"])
    skipped = cli.json(*flags, "--missing", "skip")["skipped"]
    assert (skipped["true_only"], skipped["pred_only"], skipped["both"]) == (2, 1, 1)
    assert cli.json(*flags, "--missing", "skip", "--na", "?")["labels"] == ["NA", "null", "x"]
    written("y,s\n1,2\n0, n/a\n1,\n0,1\n")
    assert table.roc("t.csv", true="y", score="s", na="n/a", missing="skip").n == 2


def test_a_number_that_stands_for_missing():
    written("y,s\n" + "1,2\n0,1\n" * 30 + "0, -999\n1,-999.0\n 9,3\n" + "1,2\n" * 30 + "9.0,3")
    result = table.roc("t.csv", true="y", score="s", na="-999,9", missing="skip")
    assert (result.auc(), result.skipped.pred_only, result.skipped.true_only) == (1, 2, 2)


def test_words_after_many_integers():
    written("a,b\n" + "1,1\n2,2\n" * 60 + "other,2\n" + "1,1\n" * 60)
    with pytest.warns(UserWarning, match="read as text|counts 0"):
        result = table.confusion("t.csv", true="a", pred="b")
    assert result.matrix.tolist() == [[120, 0, 0], [0, 60, 0], [0, 1, 0]]


@pytest.mark.parametrize("word", ["0x10", "0X10"])
def test_a_word_that_looks_hexadecimal_stays_a_word(word):
    written("a,b\n" + "1,1\n" * 120 + f"{word},{word}\n")
    with pytest.warns(UserWarning, match="read as text"):
        assert table.confusion("t.csv", true="a", pred="b", threads=1).labels == (word, "1")


@pytest.mark.parametrize("word", ["0x10", "0X10", "0xFFFFFFFFFFFFFFFF"])
@pytest.mark.parametrize("use", ["score", "weight"])
def test_a_word_that_looks_hexadecimal_is_no_number(word, use):
    written(f"a,b,c\n0,1,3\n1,2,{word}\n1,3,5\n")
    with pytest.raises(fm.InputError, match=f"'{word}' at row 3, which is not a number"):
        table.roc("t.csv", true="a", **{"score": "b", use: "c"})


def test_a_column_that_starts_like_a_geopackage():
    assert table.confusion(written("SQLi,b\n1,1\n0,0\n"), true="SQLi", pred="b").n == 2


def test_labels(cli):
    flags = "confusion", "t.csv", "--true", "a", "--pred", "b"
    written("a,b\n10,9\n-1,2.0\n")
    assert cli.json(*flags)["labels"] == [-1, 2, 9, 10]
    written("a,b\n1,1.0\nother,2\n")
    got = cli.json(*flags)
    assert (got["labels"], "read as text" in got["warnings"][0]) == (["1", "2", "other"], True)
    written("a,b\nWater,water\nbare-soil,bare soil\nwater,Water\nbare soil,bare soil\n")
    assert "'Water', 'water'; 'bare soil', 'bare-soil'" in cli(*flags).err
    written("a,b\n1,x\n")
    cli.refuses(*flags, saying="mix text")
    pd.DataFrame({"a": ["01", "1"], "b": ["1", "01"]}).to_parquet("t.parquet")
    assert table.confusion("t.parquet", true="a", pred="b", labels="1,01").labels == ("1", "01")


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("Title\ny,s\n" + "1,0.5\n\n" * 40 + "0,high\n", ["'s' of t.csv", "'high'", "row 83"]),
        ("y,s\n1,1\n0.5,2\n", ["'y' of t.csv", "0.5", "row 3"]),
        ('y,s\n1,"1,234"\n0,17\n', ["'1,234'", "--decimal"]),
        ("y;s\n1;1.234,5\n0;2,5\n", ["'1.234,5'", "row 2"]),
        ("y,s\n1,0,5\n", ["3 cells at row 2"]),
        ("y,s\n1,2\n0\n", ["1 cells at row 3"]),
        ('y,s,note\n1,2,"open\n0,1,x\n1,3,y\n', ["row 2", "never closed"]),
        ("y,s\n1,2\ny,s\n0,1\n", ["row 3"]),
        ("Title\ny,score,z\n1,2,3\n", ["no column 's'; it has 'y', 'score', 'z'"]),
        ("y,s,s\n1,2,3\n", ["more than one column"]),
        ("y,s\n", ["Nothing could be counted"]),
        ("", ["t.csv is empty"]),
        (b"PK\x03\x04", ["zip archive"]),
        (b"PAR1 and no more", ["truncated"]),
    ],
)
def test_what_cannot_be_read_is_named(cli, text, saying):
    cli.refuses("roc", written(text), "--true", "y", "--score", "s", saying=saying)


def test_damage_and_limits(cli, monkeypatch):
    flags = "--true", "truth", "--pred", "guess"
    cli.refuses(
        "confusion",
        written(gzip.compress(CLEAN.encode())[:-300], "t.csv.gz"),
        *flags,
        saying="truncated",
    )
    cli.refuses("confusion", written(CLEAN + CLEAN), *flags, saying="repeats its header at row 202")
    cli.refuses(
        "confusion", written('{"truth": 1, "guess": 1}\n{"truth', "t.jsonl"), *flags, saying="row 2"
    )
    monkeypatch.setattr(_lines, "MAX_LINE_BYTES", 500)
    cli.refuses(
        "confusion", written("truth,guess\n" + "x" * 2000), *flags, saying="which is the limit"
    )


def test_types_that_change_late():
    written("y,s\n" + "0,1\n1,2\n" * 800 + "1,0.5\n")
    written('{"y":0,"s":1}\n{"s":2,"y":1,"z":[]}\n' * 800 + '{"y":1.0,"s":0.5}', "t.jsonl")
    for name in "t.csv", "t.jsonl":
        assert table.roc(name, true="y", score="s").auc() == 800 / 801


def test_large_integers_are_not_rounded():
    written(f"y,s\n0,{2**60}\n1,{2**60 + 1}\n")
    assert table.roc("t.csv", true="y", score="s").auc() == 1


def test_groups_of_two_columns_and_one_that_is_undefined(cli):
    written(FRAME.assign(half=np.where(POSITIVE & (SCORE > 2), "", FRAME.id // 100)).to_csv())
    ran = cli.json(
        "roc", "t.csv", "--true", "sick", "--score", "score", "--by", "half", "--by", "site"
    )
    assert ran["overall"] == ROC.to_dict()["overall"]
    assert sum(group["n"] for group in ran["groups"]) == 200
    first, last = ran["groups"][0], ran["groups"][-1]
    own = (FRAME.id < 100) & (FRAME.site == "01") & ~(POSITIVE & (SCORE > 2))
    assert (first["group"], first["overall"]["auc"]) == (
        {"half": "0", "site": "01"},
        fm.roc(POSITIVE[own], SCORE[own]).auc(),
    )
    assert (last["group"]["half"], last["overall"]["auc"], "warnings" in ran) == (None, None, False)
    assert "undefined" in last["warnings"][0]


def test_challengers_are_compared_on_shared_rows(cli):
    other = np.where(np.arange(200) < 30, np.nan, -scored(200, 1)[1] - POSITIVE)
    written(FRAME.assign(other=other).to_csv())
    flags = (
        "roc",
        "t.csv",
        "--true",
        "sick",
        "--score",
        "score",
        "--score",
        "other",
        "--missing",
        "skip",
    )
    assert "--lower other" in cli(*flags).err
    got = cli.json(*flags, "--lower", "other")
    expected = fm.compare_auc(
        POSITIVE, SCORE, other, lower_is_positive=(False, True), missing="skip"
    )
    assert (got["n"], got["challengers"][0]["n"], got["challengers"][0]["comparison"]["z"]) == (
        200,
        170,
        expected.z,
    )
    cli.refuses(
        *flags, "--memory", "2kB", saying=["paired test needs all rows in memory", "--memory"]
    )


def test_cutting_a_score():
    FRAME.assign(score=SCORE.astype("f4")).to_parquet("t.parquet")
    threshold = float(SCORE[0])
    for lower, flagged in (False, threshold <= SCORE), (True, threshold >= SCORE):
        got = table.confusion(
            "t.parquet",
            **SCORES,
            threshold=threshold,
            lower_is_positive=lower,
            by="site",
            weight="id",
        )
        assert got == fm.confusion(POSITIVE, flagged, sample_weight=FRAME.id)
        assert got.groups == fm.confusion_by(FRAME.site, POSITIVE, flagged, sample_weight=FRAME.id)


@pytest.mark.parametrize(("positive", "other"), [("0", "1"), ("yes", "no"), ("false", "true")])
def test_a_cut_score_names_its_positive_class(cli, positive, other):
    rows = [(positive, 0.9), (positive, 0.1), (other, 0.2), (other, 0.3)]
    written("t,s\n" + "".join(f"{truth},{score}\n" for truth, score in rows))
    cut = "confusion", "t.csv", "--true", "t", "--score", "s", "--threshold", 0.5
    got = cli.json(*cut, "--positive", positive, "--require", f"recall[{positive}]==0.5")
    assert (got["labels"], got["matrix"]) == ([f"not {positive}", positive], [[2, 0], [1, 1]])
    absent = cli(*cut, "--positive", positive, "--require", f"recall[{other}]>0")
    assert absent.status == 1
    assert f"there are 'not {positive}', '{positive}'" in absent.err


def test_a_rule_on_a_name_that_two_classes_share_is_refused(cli):
    flags = "--true", "t", "--pred", "p", "--names", "1=wet,2=wet", "--require", "recall[wet]>0"
    cli.refuses("confusion", written("t,p\n1,1\n2,1\n"), *flags, saying="classes 1, 2")


def test_dates_as_group_keys_can_be_saved():
    days = [datetime.date(2026, 1, 1 + i % 2) for i in range(200)]
    FRAME.assign(day=days).to_parquet("t.parquet")
    table.roc("t.parquet", **SCORES, by="day", save="r.npz")
    assert fm.load("r.npz").groups["2026-01-02"] == fm.roc(POSITIVE[1::2], SCORE[1::2])
