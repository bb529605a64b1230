"""The yardstick for rasters: only decode the files. As a script, it imports nothing else."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import rasterio
from rasterio.windows import Window

HEIGHT, WIDTH = 512, 4096


def decode(files):
    """On all cores, with a handle for each thread."""
    own = threading.local()

    def rows(top):
        own.files = getattr(own, "files", None) or [rasterio.open(path) for path in files]
        for file in own.files:
            for left in range(0, file.width, WIDTH):
                file.read(1, window=Window(left, top, WIDTH, HEIGHT))

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with (
        rasterio.Env(GDAL_CACHEMAX=32 << 20),
        rasterio.open(files[0]) as first,
        ThreadPoolExecutor(cores) as pool,
    ):
        list(pool.map(rows, range(0, first.height, HEIGHT)))


if __name__ == "__main__":
    decode(sys.argv[1:])
