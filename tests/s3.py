"""An S3 server on loopback: SeaweedFS.

`python tests/s3.py WEED FOLDER` runs it, and writes its address to FOLDER/endpoint once it answers.
Tests use the server that FASTMETRICS_TEST_S3 names, and skip without one.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pyarrow.fs
import pytest

KEY, SECRET, BUCKET = "key-of-the-tests", "secret-of-the-tests", "predictions"
ENDPOINT = os.environ.get("FASTMETRICS_TEST_S3")


def confine(endpoint):
    """Leave the libraries no reason to ask another host for keys or a region."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_REGION="us-east-1",
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )


def client(endpoint):
    return pyarrow.fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )


def folder():
    """The address of a new, empty folder."""
    if not ENDPOINT:
        pytest.skip("FASTMETRICS_TEST_S3 does not name an S3 server; see tests/s3.py")
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


def contents(address):
    """The bytes of each object in a folder, by name."""
    server = client(ENDPOINT)
    entries = server.get_file_info(pyarrow.fs.FileSelector(address.removeprefix("s3://"), True))
    return {e.base_name: server.open_input_file(e.path).read() for e in entries if e.is_file}


def uploaded(path):
    """The address of a new copy of a file or folder."""
    top, server, path = folder().removeprefix("s3://"), client(ENDPOINT), Path(path)
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with server.open_output_stream(f"{top}/{file}", compression=None) as copy:
            copy.write(file.read_bytes())
    return f"s3://{top}/{path}"


def serve(program, folder):
    folder.mkdir(parents=True)
    user = {"name": "tests", "actions": ["Admin", "Read", "List", "Write"]}
    user["credentials"] = [{"accessKey": KEY, "secretKey": SECRET}]
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    with contextlib.ExitStack() as stack:
        flags = {
            f"{part}.port{kind}": stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        flags = {name: free.getsockname()[1] for name, free in flags.items()}
    flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
    flags |= {"dir": ".", "s3": "true", "s3.config": "users.json", "s3.port.iceberg": 0}
    flags |= {"master.volumeSizeLimitMB": 64, "volume.max": 32, "volume.minFreeSpace": 0}
    confine(endpoint := f"http://127.0.0.1:{flags['s3.port']}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    arguments = (f"-{name}={value}" for name, value in flags.items())
    with subprocess.Popen([Path(program).absolute(), "server", *arguments], cwd=folder) as server:
        try:
            deadline = time.monotonic() + 120
            while not _answers(endpoint):
                assert server.poll() is None, "The server stopped."
                assert time.monotonic() < deadline, "The server does not answer."
                time.sleep(0.5)
            (folder / "endpoint").write_text(endpoint)
            server.wait()
        finally:
            server.kill()


def _answers(endpoint):
    with contextlib.suppress(OSError):
        client(endpoint).create_dir(BUCKET)
        with client(endpoint).open_output_stream(f"{BUCKET}/ready") as file:
            file.write(b"1")
        return True
    return False


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
elif ENDPOINT:
    confine(ENDPOINT)  # on import, so that a cluster's workers inherit it
