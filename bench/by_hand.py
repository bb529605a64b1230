"""The fastest short script that we know for two GeoTIFFs of bytes: rasterio and OpenCV on threads.

It is told the number of classes, and checks nothing. Run: python by_hand.py TRUE PRED CLASSES
"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import rasterio
from decoding import HEIGHT, WIDTH
from rasterio.windows import Window

paths, classes = sys.argv[1:3], int(sys.argv[3])
thread = threading.local()


def count(window):
    """One window's counts, which are few enough to be exact in OpenCV's float32."""
    thread.files = getattr(thread, "files", None) or [rasterio.open(path) for path in paths]
    pair = [file.read(1, window=window) for file in thread.files]
    return cv2.calcHist(pair, [0, 1], None, [classes] * 2, [1, classes + 1] * 2).astype(int)


with (
    rasterio.Env(GDAL_CACHEMAX=32 << 20),
    rasterio.open(paths[0]) as first,
    ThreadPoolExecutor(os.cpu_count()) as pool,
):
    tops, lefts = range(0, first.height, HEIGHT), range(0, first.width, WIDTH)
    windows = [Window(left, top, WIDTH, HEIGHT) for top in tops for left in lefts]
    print(sum(pool.map(count, windows)).tolist())
