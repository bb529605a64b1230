"""Tables and outputs on an S3 server are as local ones are, and no secret gets out."""

import contextlib
import http.server
import os
import queue
import re
import socket
import socketserver
import subprocess
import sys
import threading
from itertools import chain
from pathlib import Path
from unittest import mock

import geo
import numpy as np
import pandas as pd
import pytest
import s3
from deltalake import DeltaTable, write_deltalake
from sklearn.metrics import confusion_matrix

import fastmetrics as fm
from fastmetrics import _buckets
from fastmetrics._errors import quoted, without_secrets

PAIR = "--true", "t", "--pred", "p"
SIGNED = "?X-Amz-Credential=HUSH%2F2026&X-Amz-Signature=HUSH"


@pytest.fixture
def rows(cli):
    random = np.random.default_rng(0)
    return pd.DataFrame(random.integers(3, size=(300, 3)), columns=["t", "p", "g"])


@contextlib.contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def line(monkeypatch):
    """Stands before the S3 server, counts what it sends, and breaks after `limit` bytes.

    It also breaks at each request that matches `unheard`.
    """

    class Line(socketserver.BaseRequestHandler):
        sent, limit, unheard = 0, np.inf, rb"(?!)"

        def handle(self):
            port = int(s3.ENDPOINT.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                threading.Thread(target=self.ask, args=[far], daemon=True).start()
                while Line.sent < Line.limit and (data := far.recv(1 << 16)):
                    Line.sent += len(data)
                    self.request.sendall(data)

        def ask(self, far):
            with contextlib.suppress(OSError):
                while (data := self.request.recv(1 << 16)) and not re.search(Line.unheard, data):
                    far.sendall(data)
                far.shutdown(socket.SHUT_RDWR)

    with serving(Line) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield Line


WRITERS = {
    "a b.csv": pd.DataFrame.to_csv,
    "t.csv.gz": pd.DataFrame.to_csv,
    "t.parquet": pd.DataFrame.to_parquet,
    "no-suffix": pd.DataFrame.to_parquet,
    "t.arrow": pd.DataFrame.to_feather,
    "t.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "t.xlsx": pd.DataFrame.to_excel,
    "folder": lambda rows, path: rows.to_parquet(path, partition_cols=["g"]),
    "delta": lambda rows, path: write_deltalake(path, rows, partition_by="g"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(cli, rows, name):
    WRITERS[name](rows, name)
    remote, local = (
        cli.json("confusion", t, *PAIR, "--by", "g") for t in (s3.uploaded(name), name)
    )
    assert remote["matrix"] == confusion_matrix(rows.t, rows.p).tolist()
    assert remote["groups"] == local["groups"]


def test_folders_hide_markers_and_supply_columns(cli, rows):
    rows.assign(g=rows.g.map({0: "a/b", 1: "c d", 2: "e"})).to_parquet("f", partition_cols=["g"])
    Path("f/_SUCCESS").touch()
    Path("f/_temporary").mkdir()
    rows.to_parquet("f/_temporary/0.parquet")
    address = s3.uploaded("f")
    groups = cli.json("confusion", f"{address}/", *PAIR, "--by", "g")["groups"]
    assert {own["group"]["g"]: own["n"] for own in groups} == dict(
        zip(["a/b", "c d", "e"], np.bincount(rows.g), strict=True)
    )
    (only,) = cli.json("confusion", f"{address}/g=e", *PAIR, "--by", "g")["groups"]
    assert only["group"] == {"g": "e"}
    cli.refuses("confusion", address, f"{address}/g=e", *PAIR, saying="twice")


@pytest.mark.slow
def test_the_current_version_of_a_delta_table(cli, rows, cluster):
    rows = rows.assign(g=rows.g.map({0: "a/b", 1: "c d%20", 2: "e"}))
    for part in rows.assign(p=0), rows:
        write_deltalake("d", part, partition_by="g", mode="overwrite")
    DeltaTable("d").delete("t = 2 AND p = 2")
    kept, address = rows[rows.t + rows.p < 4], s3.uploaded("d")
    for shared in (), ("--scheduler", cluster.scheduler_address):
        report = cli.json("confusion", address, *PAIR, *shared)
        assert report["matrix"] == confusion_matrix(kept.t, kept.p).tolist()
    cli.refuses("confusion", f"{address}/g=e", *PAIR, saying="Delta")
    cli.refuses("confusion", f"{address}?region=us-east-1", *PAIR, saying="environment variables")
    write_deltalake("mapped", rows, configuration={"delta.columnMapping.mode": "name"})
    assert cli.json("confusion", s3.uploaded("mapped"), *PAIR)["n"] == len(rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "kind"),
    [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_other_tables_with_a_log_are_refused(cli, rows, log, kind):
    for file in log, "data/a.csv", "data/b.csv":
        Path("lake/t", file).parent.mkdir(parents=True, exist_ok=True)
        rows.to_csv(f"lake/t/{file}")
    lake = s3.uploaded("lake")
    for folder in lake, f"{lake}/t", f"{lake}/t/data":
        cli.refuses("confusion", folder, *PAIR, saying=kind)
    files = f"{lake}/t/data/a.csv", f"{lake}/t/data/b.csv"
    cli.refuses("confusion", *files, *PAIR, saying=kind)


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow", "delta"])
def test_only_the_named_columns_are_fetched(cli, rows, line, name):
    WRITERS[name](rows.assign(image=[os.urandom(1 << 14) for _ in rows.t]), name)
    assert cli.json("confusion", s3.uploaded(name), *PAIR)["n"] == len(rows)
    assert 0 < line.sent < len(rows) * (1 << 14) / 8


def test_only_the_named_field_is_fetched(cli, rows, line):
    rows.assign(m=[{"image": os.urandom(1 << 14), "id": p} for p in rows.p]).to_parquet("t.parquet")
    assert cli.json("confusion", s3.uploaded("t.parquet"), "--true", "p", "--pred", "m.id")["n"]
    assert line.sent < len(rows) * (1 << 14) / 8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a b.csv", "t.csv.gz", "t.parquet", "t.arrow", "folder", "delta"])
def test_a_connection_that_is_lost_half_way(cli, line, name):
    labels = np.random.default_rng(0).integers(200, size=(200_000, 3))
    WRITERS[name](pd.DataFrame(labels % [200, 200, 2], columns=["t", "p", "g"]), name)
    address = s3.uploaded(name)
    assert cli.json("confusion", address, *PAIR)["n"] == len(labels)
    line.limit = line.sent * 1.7
    cli.refuses("confusion", address, *PAIR, "--save", "r.npz", saying=f"Cannot read {address}")
    assert not Path("r.npz").exists()


@pytest.mark.parametrize("name", ["t.parquet", "delta"])
def test_what_is_missing_or_refused(cli, rows, monkeypatch, name):
    WRITERS[name](rows, name)
    address = s3.uploaded(name)
    for missing in f"s3://no-such-bucket/{name}", "s3://no-such-bucket", f"{address}-2":
        cli.refuses("confusion", missing, *PAIR, saying=[missing, "no such bucket"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "HUSH-another-secret")
    cli.refuses("confusion", address, *PAIR, saying=["Cannot read", "ACCESS_DENIED"])


def test_the_command_ends_cleanly_as_a_process(rows):
    WRITERS["delta"](rows, "delta")
    command = sys.executable, "-m", "fastmetrics", "confusion", s3.uploaded("delta"), *PAIR
    ran = subprocess.run([*command, "--require", "n>1000"], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)


def assert_silent(ran, secret, *files):
    for text in ran.out, ran.err, *(Path(file).read_text("latin-1") for file in files):
        assert secret not in text


def test_keys_in_an_address_stay_out_of_all_that_is_written(cli, rows, monkeypatch):
    rows.to_csv("t.csv")
    address = s3.uploaded("t.csv")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, "other")
    keyed = address.replace("://", f"://{s3.KEY}:{s3.SECRET}@")
    ran = cli("confusion", keyed, *PAIR, "--format", "json", "--html", "r.html", "--save", "r.npz")
    assert address.replace("://", "://***@") in ran.out
    assert_silent(ran, s3.SECRET, "r.html", "r.npz")
    for wrong in keyed + "x", keyed.replace("@", "/HUSH@"), address + SIGNED:
        ran = cli("confusion", wrong, *PAIR)
        assert ran.status == 2
        assert_silent(ran, s3.SECRET)
        assert_silent(ran, "HUSH")


def test_every_output_goes_to_a_bucket_and_is_read_from_it(cli, rows):
    rows.assign(t=rows.t > 0).to_csv("t.csv")
    folder, job = s3.folder(), ("roc", "t.csv", "--true", "t", "--score", "p", "--by", "g")
    keyed = folder.replace("://", f"://{s3.KEY}:{s3.SECRET}@")
    outputs = {
        "--save": "r.npz",
        "--html": "r.html",
        "--groups": "g.parquet",
        "--curve": "c.csv.gz",
    }
    local = cli.json(*job, *chain(*outputs.items()))
    remote = (f"{flag}={keyed}/{name}?region=us-east-1" for flag, name in outputs.items())
    assert cli.json(*job, *remote) == local
    objects = s3.contents(folder)
    assert objects.keys() == set(outputs.values())
    for name in "r.html", "g.parquet", "c.csv.gz":
        assert objects[name] == Path(name).read_bytes()
    fm.load(f"{folder}/r.npz").save(f"{folder}/again.npz")
    total = cli.json("merge", f"{keyed}/r.npz", f"{folder}/again.npz")
    assert (total["n"], total["overall"]["auc"]) == (2 * local["n"], local["overall"]["auc"])
    assert s3.SECRET not in str(total)
    cli.refuses("merge", f"{keyed}/r.npz", f"{folder}/r.npz", saying="twice")
    cli.refuses("merge", f"{keyed}/r.html", saying=["s3://***@", "r.html is not a saved"])
    cli.refuses("merge", f"{folder}/r.npz", "--save", f"{keyed}/r.npz", saying="also an input")
    cli.refuses(*job, "--html", folder, saying="is a folder")
    cli.refuses(*job, "--html", "s3://no-such-bucket/r.html", saying="no such bucket")


def test_maps_and_points_go_to_a_bucket(cli):
    geo.raster("map.tif", np.random.default_rng(0).integers(3, size=(20, 20), dtype="u1"))
    folder = s3.folder()
    drawing = "sample", "map.tif", "--per-class", "5", "--out"
    jobs = {"a.tif": ("confusion", "map.tif", "map.tif", "--agreement"), "p.csv": drawing}
    for name, job in jobs.items():
        assert cli(*job, name).status == cli(*job, f"{folder}/{name}?region=us-east-1").status == 0
    assert s3.contents(folder) == {name: Path(name).read_bytes() for name in jobs}
    cli.refuses(*drawing, f"{folder}/p.csv", saying="may hold interpreted points")


@pytest.mark.slow
@pytest.mark.parametrize("request_", [rb"^PUT ", rb"NUMPY", rb"(?i)x-amz-copy-source"])
def test_a_failed_upload_leaves_the_old_object(cli, rows, line, request_):
    rows.to_csv("t.csv")
    folder = s3.folder()
    fm.confusion([0], [0]).save(f"{folder}/last.npz")
    before, line.unheard = s3.contents(folder), request_
    keyed = folder.replace("://", f"://{s3.KEY}:{s3.SECRET}@")
    ran = cli("confusion", "t.csv", *PAIR, "--save", f"{keyed}/last.npz")
    assert (ran.status, s3.contents(folder)) == (3, before)
    assert "Cannot write s3://***@" in ran.err
    assert_silent(ran, s3.SECRET)


def test_an_interrupted_upload_leaves_the_old_object(cli, monkeypatch):
    folder = s3.folder()
    fm.confusion([0], [0]).save(f"{folder}/last.npz")
    before = s3.contents(folder)
    file = mock.MagicMock(**{"__enter__.return_value.read.side_effect": [b"PK", KeyboardInterrupt]})
    Path("new.npz").touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda *_: file)
        with pytest.raises(KeyboardInterrupt):
            _buckets.upload(Path("new.npz"), _buckets.Address.of(f"{folder}/last.npz"))
    assert s3.contents(folder) == before


@pytest.mark.slow
def test_a_baseline_that_is_absent_or_out_of_reach_is_never_replaced(cli, rows, line):
    rows.to_csv("t.csv")
    folder = s3.folder()
    last = f"{folder}/last.npz"
    job = "confusion", "t.csv", *PAIR, "--baseline", last, "--require", "change.accuracy>0"
    cli.refuses(*job, "--save", last, saying="does not exist")
    assert not s3.contents(folder)
    assert cli(*job[:6], "--save", last).status == 0
    before = s3.contents(folder)
    assert cli(*job, "--save", last).status == 1
    for line.unheard in rb"^HEAD \S+last.npz", rb"^GET \S+last.npz":
        cli.refuses(*job, "--save", last, saying=["Cannot re", last])
    assert s3.contents(folder) == before
    line.unheard = rb"(?!)"
    Path("last.npz").write_bytes(before["last.npz"][:-30])
    damaged = s3.uploaded("last.npz")
    cli.refuses(*job[:6], *job[8:], "--baseline", damaged, "--save", damaged, saying="damaged")


class Ranges(http.server.BaseHTTPRequestHandler):
    """Serves the current folder to those whose address is signed, as GDAL asks for it."""

    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        if f"?{query}" != SIGNED or not Path(name).is_file():
            return self.send_error(403)
        content = Path(name).read_bytes()
        first, last = map(int, self.headers.get("Range", "bytes=0-9999999")[6:].split("-"))
        part = content[first : last + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        return self.command == "GET" and self.wfile.write(part)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_rasters_signature_stays_out_of_all_that_is_written(rows):
    def run(*arguments, start=("-m", "fastmetrics")):
        """In another process, since GDAL would not let this one's server answer."""
        command = sys.executable, *start, "confusion", "true.tif", *arguments
        ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert "HUSH" not in ran.stdout + ran.stderr
        return ran

    pixels = np.random.default_rng(0).integers(3, size=(200, 200), dtype="u1")
    for name in "true", "map", "rival":
        geo.raster(f"{name}.tif", pixels)
    Path("cut.tif").write_bytes(Path("map.tif").read_bytes()[:3000])
    Path("text.tif").write_text("not a raster")
    with serving(Ranges) as host:
        outputs = "--block", "1", "--html", "r.html", "--format", "json"
        ran = run(f"{host}/map.tif{SIGNED}", "--challenger", f"{host}/rival.tif{SIGNED}", *outputs)
        assert ran.returncode == 0, ran.stderr
        assert f"{host}/rival.tif?***" in ran.stdout
        assert "HUSH" not in Path("r.html").read_text("utf-8")
        for name in "cut", "text", "absent":
            assert run(f"{host}/{name}.tif{SIGNED}").returncode == 2
        code = "import sys; from fastmetrics import raster; raster.confusion(*sys.argv[2:])"
        assert "InputError" in run(f"{host}/cut.tif{SIGNED}", start=("-c", code)).stderr


@contextlib.contextmanager
def falling_silent(answers, monkeypatch):
    """A server of the folder's files that answers only so many requests. Yields all that came."""
    requests, is_over = queue.Queue(), threading.Event()

    class Silent(Ranges):
        def parse_request(self):
            requests.put(self.raw_requestline)
            if requests.unfinished_tasks > answers:
                is_over.wait()
                return False
            is_request = super().parse_request()
            self.path += SIGNED
            return is_request

    with serving(Silent) as host:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        settings = {"ENDPOINT_URL": host, "REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
        settings |= dict.fromkeys(["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"], "dummy")
        settings |= dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], os.devnull)
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        try:
            yield host, requests
        finally:
            is_over.set()


@pytest.mark.slow
def test_a_silent_bucket_is_asked_three_times(cli, monkeypatch):
    monkeypatch.setitem(_buckets._GIVING_UP, "s3", {"request_timeout": 1})
    with falling_silent(0, monkeypatch) as (_, requests):
        cli.refuses("confusion", "s3://silent/t.csv", *PAIR, saying="Cannot read s3://silent")
        assert requests.qsize() == 3


@pytest.mark.slow
def test_a_file_beside_a_raster_that_times_out_is_not_taken_for_absent(rows, monkeypatch):
    geo.raster("map.tif", np.ones((4, 4), "u1"))
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "2")
    with falling_silent(4, monkeypatch) as (host, requests):
        command = sys.executable, "-m", "fastmetrics", "confusion", "map.tif", f"{host}/map.tif"
        ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert (ran.returncode, requests.qsize()) == (2, 5)
        assert "does not answer" in ran.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_signal_does_not_wait_for_a_silent_bucket(rows, monkeypatch):
    with falling_silent(0, monkeypatch) as (_, requests):
        command = sys.executable, "-m", "fastmetrics", "confusion", "s3://silent/t.csv", *PAIR
        with subprocess.Popen(command) as process:
            requests.get(timeout=300)
            process.terminate()
        assert (process.returncode, requests.qsize()) == (143, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "'/vsicurl/https://h/a.tif?sv=1&sig=a%3D' failed",
            "'/vsicurl/https://h/a.tif?***' failed",
        ),
        ("a.tif?token=x, band 1: failed", "a.tif?***, band 1: failed"),
        ("/vsicurl?url=https%3A%2F%2Fh%2Fa%3Fsig%3Dx", "/vsicurl?***"),
        ("s3://key:a/b+c@bucket/t", "s3://***@bucket/t"),
        ("https://token@h/t and https:/me:word@h/t", "https://***@h/t and https:/***@h/t"),
        ("PG:host=h password=word", "PG:host=h password=***"),
        ("<Code>No</Code><CanonicalRequest>a\nb</CanonicalRequest>", "<Code>No</Code>***"),
        ("the token HUSH-HUSH-HUSH expired", "the token *** expired"),
        ("hdfs://h:9000/me@work/day=1 or abfs://box@account/t? Is it a=b?", None),
    ],
)
def test_what_counts_as_a_secret(text, expected, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "HUSH-HUSH-HUSH")
    assert without_secrets(text) == (expected or text)
    assert "HUSH" not in quoted(f"s3://key:{'HUSH' * 30}@bucket")
