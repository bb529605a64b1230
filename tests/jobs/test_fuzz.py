"""Whatever our own parsers are given, they answer or raise InputError, and never a wrong number."""

import contextlib
import csv
import io
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from saved_files import KEPT, examples, rewritten

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._confusion.kind import CONFUSION, METRICS
from fastmetrics._jobs.gates.rules import parse_gates
from fastmetrics._results.kind import COMMON
from fastmetrics._results.metric import IntervalOptions
from fastmetrics._results.report import Report
from fastmetrics._small_tables import mappings
from fastmetrics.table import _lines

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

fuzz = settings(
    max_examples=int(os.environ.get("FASTMETRICS_FUZZ_EXAMPLES", "100")),
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=25).map("".join)


@pytest.mark.slow
@fuzz
@given(
    texts(
        "n",
        "recall",
        "macro.",
        "iou",
        "skipped.",
        "share",
        "[",
        "]",
        "1",
        ".low",
        ">=",
        "<",
        "0.5",
        "e9",
        " ",
    )
    | st.from_regex(
        r"(n|kappa|f1\[.{1,3}\]|macro\.iou)(\.value|\.se)?[<>]=?-?[0-9.e]{1,4}", fullmatch=True
    )
)
def test_rules(rule):
    report, how = Report.of(fm.confusion([0, 1], [0, 1])), IntervalOptions(0.9)
    with contextlib.suppress(fm.InputError):
        (gate,) = parse_gates(rule, CONFUSION, [*METRICS, *COMMON], METRICS.__contains__)
        assert gate.check(report, how)["passed"] in (True, False)


@fuzz
@given(
    texts("1", "22", "=", ",", ";", "\n", "\t", " ", '"', "a", "-", ".", "e9", "#"), st.booleans()
)
def test_remaps(tmp_path, text, in_a_file):
    if in_a_file:
        (tmp_path / "remap.csv").write_bytes(text.encode(errors="replace"))
    with contextlib.suppress(fm.InputError):
        remap = mappings.remap(tmp_path / "remap.csv" if in_a_file else text, "remap_true", "utf-8")
        assert all(isinstance(label, int | str) for pair in remap.items() for label in pair)


@fuzz
@given(
    texts(
        "y,s\n", "y", "S", ",", ";", "\n", "\r", '"', "0", "1", "0.5", "1,2\n", "0,3\n", "NA", " "
    )
)
def test_any_text_as_a_table(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode(errors="replace"))
    with contextlib.suppress(fm.InputError):
        result = table.roc(tmp_path / "t.csv", true="y", score="s", missing="skip")
        assert result.n + result.skipped.total < len(text.splitlines())


@pytest.mark.slow
@fuzz
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), texts('"', ",", "\n", ";"), st.sampled_from("ab")),
        min_size=1,
        max_size=20,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 200),
)
def test_valid_csv_is_counted_exactly_however_blocks_fall(
    tmp_path, monkeypatch, rows, separator, end, block
):
    monkeypatch.setattr(_lines, "BLOCK_BYTES", block)
    text = io.StringIO()
    # Before Python 3.13, the writer may leave a lone carriage return unquoted.
    rows = [(true, note.replace("\r", "\r\n"), pred) for true, note, pred in rows]
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([("t", "note", "p"), *rows])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode(errors="replace"))
    true, _, pred = zip(*rows, strict=True)
    assert table.confusion(tmp_path / "t.csv", true="t", pred="p") == fm.confusion(true, pred)


@pytest.mark.slow
@fuzz
@given(st.sampled_from(sorted(KEPT.glob("*/*"))), st.data())
def test_damaged_bytes_in_a_saved_file(tmp_path, path, data):
    content = bytearray(path.read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (tmp_path / "r.npz").write_bytes(content)
    with contextlib.suppress(fm.InputError):
        assert fm.load(tmp_path / "r.npz").to_dict() == examples()[path.stem].to_dict()


ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["0", "1", "x", "int8"]),
    st.lists,
    max_leaves=4,
)


@fuzz
@given(st.sampled_from(sorted(KEPT.glob("*/*"))), ANYTHING, st.data())
def test_any_value_in_a_saved_manifest(tmp_path, path, value, data):
    def change(manifest, arrays):
        parts = [manifest, manifest["result"], *manifest.get("groups", ())]
        for grouping in manifest.get("groupings", {}).values():
            columns = grouping["columns"] or grouping["results"][0]
            parts += [grouping, columns, *columns.get("parts", ()), *columns.get("piles", ())]
        part = data.draw(st.sampled_from(parts))
        part[data.draw(st.sampled_from(sorted(part)))] = value

    with contextlib.suppress(fm.InputError):
        loaded = fm.load(rewritten(f"{path.parent.name}/{path.stem}", tmp_path / "r.npz", change))
        assert json.dumps(loaded.to_dict(), allow_nan=False)
