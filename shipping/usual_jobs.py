"""Run the jobs that must need no compiling after an install, and print the kernels that they call.

After a change to these jobs or to a kernel's arguments, renew the list that the build compiles:

    python shipping/usual_jobs.py > shipping/signatures.txt
"""

import contextlib
import io
import os
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import rasterio

import fastmetrics as fm
from fastmetrics._cli import run
from fastmetrics_kernels import jit, machine_code

SIZES = 1 << 10, 1 << 14, 1 << 19  # between the sizes at which the methods change

ON_EXAMPLE_FILES = """
demo
demo --files .
confusion masks/true masks/pred --by-tile
area points.csv map.tif --true reference
"""
ON_EACH_SIZE = """
confusion {size}-a.tif {size}-b.tif
confusion {size}-a-nodata.tif {size}-b.tif
confusion {size}-a-nodata.tif {size}-b-nodata.tif
confusion {size}-sick.tif {size}-sick.tif
roc {size}-sick.tif {size}-score.tif
confusion {size}.parquet --true a --pred b --bootstrap 20
confusion {size}.parquet --true a --pred b --by region
confusion {size}.parquet --true topic --pred guess
confusion {size}.csv --true topic --pred guess --by region --intervals
confusion {size}.csv --true sick --score score --threshold 0.5
roc {size}.csv --true sick --score score --intervals
roc {size}.csv --true sick --score score --by region --bootstrap 20
roc {size}.parquet --true sick --score score --by b --bootstrap 20
"""


def run_usual_jobs() -> None:
    """Run every job in the current folder."""
    run_commands(ON_EXAMPLE_FILES)
    fm.confusion(["forest", "water"], ["water", "water"]).accuracy()
    for size in SIZES:
        columns = draw_columns(size)
        write_files(size, columns)
        run_commands(ON_EACH_SIZE.format(size=size))
        call_on_arrays(columns)


def run_commands(lines: str) -> None:
    """Run each line as a command."""
    for line in lines.strip().splitlines():
        assert run(line.split()) == 0, line


def call_on_arrays(columns: dict[str, np.ndarray]) -> None:
    """Evaluate labels, scores and logits in the types that NumPy and PyTorch give them."""
    a, b, sick, score = (columns[name] for name in ("a", "b", "sick", "score"))
    fm.confusion(a, b).kappa()
    fm.confusion(a, b, ignore_true=-100).kappa()
    for scores in score, score.astype(np.float64):
        for truth in sick, sick == 1, sick.astype(scores.dtype):
            ranking = fm.roc(truth, scores)
            ranking.auc(), ranking.average_precision()
    for shape in (a.size, 10), (a.size // 128, 1000), (1, 10, a.size):
        logits = np.resize(score, shape)
        truth = logits.argmin(axis=1)
        fm.confusion(truth, logits, class_axis=1).accuracy()
        fm.logits(truth, logits, class_axis=1).log_loss()
        fm.logits(truth, logits, class_axis=1, ignore_true=-100).log_loss()


def draw_columns(size: int) -> dict[str, np.ndarray]:
    """Two sides of classes as numbers and as text, a binary truth, a score and a key."""
    random = np.random.default_rng(0)
    a, b, region = random.integers(10, size=(3, size))
    words = np.array(list("abcdefghij"))
    texts = {"topic": words[a], "guess": words[b], "region": words[region]}
    score = (random.random(size) + a % 2 / 2).astype(np.float32)
    return {"a": a, "b": b, "sick": a % 2, "score": score, **texts}


def write_files(size: int, columns: dict[str, np.ndarray]) -> None:
    """Write tables and rasters. The scores are float32, which a CSV turns into float64."""
    pyarrow.parquet.write_table(pa.table(columns), f"{size}.parquet")
    pyarrow.csv.write_csv(pa.table(columns), f"{size}.csv")
    for name in "a", "b", "sick":
        write_raster(f"{size}-{name}.tif", columns[name].astype(np.uint8))
        write_raster(f"{size}-{name}-nodata.tif", columns[name].astype(np.uint8), nodata=255)
    write_raster(f"{size}-score.tif", columns["score"])


def write_raster(path: str, pixels: np.ndarray, nodata: int | None = None) -> None:
    """Write a GeoTIFF of one band."""
    band = pixels.reshape(-1, 512)
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 2e5, 0, -10, 5e6)}
    with rasterio.open(
        path, "w", "GTiff", 512, len(band), 1, dtype=band.dtype, nodata=nodata, **grid
    ) as file:
        file.write(band, 1)


def kernels_of_usual_jobs() -> set[str]:
    """The signatures that the jobs load, in a process that has loaded none before."""
    signatures, load = set(), jit._load

    def note_and_load(function, args):
        signatures.add(machine_code.signature_of(function, args))
        return load(function, args)

    jit._load = note_and_load
    os.environ["FASTMETRICS_THREADS"] = "2"
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        run_usual_jobs()
    return signatures


if __name__ == "__main__":
    print(*sorted(kernels_of_usual_jobs()), sep="\n")
