"""GeoTIFFs of 10 classes in patches, compressed with DEFLATE."""

import json
import math
import os
import re
import shutil
import sys
from pathlib import Path

import decoding
import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from contest import SCALE, US, Process, command, contest, needing
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from fastmetrics import raster

BY_HAND = "a script with rasterio and OpenCV"
TILE, PATCH = 512, 32
SIDE, LARGE_SIDE = 20_480, 63_488
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 200_000, 0, -10, 5_000_000)}


def geotiff(folder, side, role, layout="tiled"):
    """The truth, or a map that has 15% of its patches redrawn and is 3 pixels out of register."""
    side = TILE * math.ceil(side * math.sqrt(SCALE) / TILE)
    if (path := folder / f"{role}-{side}-{layout}.tif").exists():
        return path
    blocks = {"tiled": True, "blockxsize": TILE, "blockysize": TILE} if layout == "tiled" else {}
    profile = {"width": side, "height": side, "count": 1, "dtype": "uint8", "compress": "deflate"}
    random, draft = np.random.default_rng(0), path.with_stem("draft")
    with rasterio.open(draft, "w", **profile, **PLACE, **blocks, num_threads="all_cpus") as file:
        for top in range(0, side, TILE):
            true, other = random.integers(1, 11, (2, TILE // PATCH, side // PATCH), np.uint8)
            pred = np.where(random.random(true.shape) < 0.85, true, other)
            rows = np.roll(
                (pred if role == "pred" else true).repeat(PATCH, 1), 3 * (role == "pred"), 1
            )
            file.write(rows.repeat(PATCH, 0), 1, window=Window(0, top, side, TILE))
    return draft.rename(path)


def pair(folder, side=SIDE, layouts=("tiled", "tiled")):
    return [geotiff(folder, side, *how) for how in zip(("true", "pred"), layouts, strict=True)]


def ours(files):
    return command("confusion", *files, parse=lambda output: json.loads(output)["matrix"])


def program(name, *arguments, parse):
    if shutil.which(name):
        return Process([name, *arguments], parse)
    return lambda: pytest.skip(f"{name} is not installed")


def r_kappa_matrix(output):
    """It prints the map in rows, in panels of some columns each, and the totals last."""
    panels = re.findall(r"cat#.*?\n(.*?)Col Sum", output, re.DOTALL)
    rows = [[line.split("\t")[1:] for line in panel.splitlines()] for panel in panels]
    return np.hstack([[list(map(int, filter(str.strip, row))) for row in panel] for panel in rows])[
        :, :-1
    ].T


@contest(
    "20,480² GeoTIFF pair, whole process",
    {"a process that only decodes": 0.5, BY_HAND: None, "Orfeo ToolBox": 4, "GRASS r.kappa": 4},
    200,
    rounds=5,
)
def test_command(folder):
    true, pred = pair(folder)
    table, script = folder / "orfeo.csv", Path(__file__).with_name("by_hand.py")
    orfeo = "-in", pred, "-ref", "raster", "-ref.raster.in", true, "-out", table
    grass = (
        f"r.external '{true}' output=t; r.external '{pred}' output=p; g.region raster=t; "
        "r.kappa -w classification=p reference=t"
    )
    return {
        US: ours([true, pred]),
        "a process that only decodes": Process([sys.executable, decoding.__file__, true, pred]),
        BY_HAND: needing("cv2", Process([sys.executable, script, true, pred, 10], json.loads)),
        "Orfeo ToolBox": program(
            "otbcli_ComputeConfusionMatrix",
            *orfeo,
            parse=lambda _: np.loadtxt(table, delimiter=","),
        ),
        "GRASS r.kappa": program(
            "grass", "--tmp-location", true, "--exec", "sh", "-c", grass, parse=r_kappa_matrix
        ),
    }


@contest(
    "A sample of 1,000 from the 20,480² map, whole process",
    {"ours, confusion on the pair": 1 / 3},
    400,
    rounds=5,
)
def test_sample(folder):
    true, pred = pair(folder)
    design = "--size", 1000, "--out", folder / "sample.gpkg"
    return {
        US: command(
            "sample",
            pred,
            *design,
            parse=lambda output: [stratum["pixels"] for stratum in json.loads(output)["strata"]],
        ),
        "ours, confusion on the pair": command(
            "confusion", true, pred, parse=lambda output: np.sum(json.loads(output)["matrix"], 0)
        ),
    }


def as_tiles(path):
    """A folder with a file for each block of a map."""
    if not (tiles := path.with_suffix("")).exists():
        (draft := path.with_name("draft-tiles")).mkdir(exist_ok=True)
        with rasterio.open(path) as file, rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=True):
            for (row, column), window in file.block_windows():
                place = {"width": TILE, "height": TILE, "transform": file.window_transform(window)}
                with rasterio.open(
                    draft / f"{row}_{column}.tif", "w", **file.profile | place
                ) as tile:
                    tile.write(file.read(window=window))
        draft.rename(tiles)
    return tiles


@contest("The 20,480² map as 1,600 tiles, whole process", {"ours, one file": 1 / 1.5}, rounds=5)
def test_mosaic(folder):
    true, pred = pair(folder)
    mosaic = ours([true, as_tiles(pred)])
    mosaic.command = ["prlimit", "--nofile=128", *mosaic.command]
    return {US: mosaic, "ours, one file": ours([true, pred])}


@contest(
    "20,480² pair by squares of 256, to a GeoTIFF, whole process",
    {"ours, without squares": 1 / 2},
    400,
    rounds=5,
)
def test_by_block(folder):
    files = pair(folder)
    squares = "--by-block", 256, "--groups", folder / "local.tif"
    return {US: ours([*files, *squares]), "ours, without squares": ours(files)}


@contest(
    "20,480² pair without edges of 2 pixels, whole process",
    {"ours, with edges": 1 / 3},
    400,
    rounds=5,
)
def test_ignore_edges(folder):
    def pixels(output):
        report = json.loads(output)
        return report["n"] + report["skipped"]["excluded"]

    files = pair(folder)
    return {
        US: command("confusion", *files, "--ignore-edges", 2, parse=pixels),
        "ours, with edges": command("confusion", *files, parse=pixels),
    }


def decode(files):
    return lambda: decoding.decode(files)


@contest("20,480² GeoTIFF pair, after imports", {"only decoding": 0.5}, rounds=5)
def test_after_imports(folder):
    files = pair(folder)
    return {US: lambda: raster.confusion(*files).matrix, "only decoding": decode(files)}


def growth(*layouts):
    """4.03 billion pixels are 9.6 times 419 million, so a lead of 1/9.6 is in proportion."""
    smaller = "ours, on 419M pixels"

    @contest(
        f"4 billion pixels, {' against '.join(layouts)}, whole process",
        {smaller: (SIDE / LARGE_SIDE) ** 2},
        400,
        rounds=1,
    )
    def test(folder):
        return {
            US: ours(pair(folder, LARGE_SIDE, layouts)),
            smaller: command("confusion", *pair(folder, SIDE, layouts), parse=lambda _: None),
        }

    return test


test_tiled, test_striped, test_crossed = (
    growth("tiled", "tiled"),
    growth("striped", "striped"),
    growth("tiled", "striped"),
)


@contest(
    "Flood maps in two projections, 28M pixels", {"rasterio warp and np.bincount": 1}, rounds=2
)
def test_aligned(folder):
    if not (data := os.environ.get("FASTMETRICS_TEST_DATA")) or SCALE < 1:
        pytest.skip("needs the reference data, and cannot be shrunk")
    files = sorted(Path(data, "rasters", "gval_flood_diff_crs").glob("*.tif"))

    def warp():
        with rasterio.open(files[0]) as truth, rasterio.open(files[1]) as mapped:
            grid = {key: getattr(truth, key) for key in ("crs", "transform", "width", "height")}
            true, pred = truth.read(1), WarpedVRT(mapped, tolerance=1e-7, **grid).read(1)
        counted = (true != -9999) & (pred != -9999)
        return np.bincount(true[counted] + pred[counted] // 2).reshape(2, 2)

    return {
        US: lambda: raster.confusion(*files, align="true", remap_pred="1=0").matrix,
        "rasterio warp and np.bincount": warp,
    }


@pytest.mark.filterwarnings("ignore:These figures assume")
@contest(
    "100,000 points in 1% of a 4-billion-pixel map",
    {"rasterio sample": None, "only decoding the map": None},
    rounds=2,
)
def test_points(folder):
    mapped, points, random = (
        geotiff(folder, LARGE_SIDE, "pred"),
        folder / "points.gpkg",
        np.random.default_rng(0),
    )
    with rasterio.open(mapped) as file:
        places = np.transpose(
            file.xy(*random.integers(file.width // 10, size=(2, max(int(1e5 * SCALE), 5000))))
        )
    codes = random.integers(1, 11, len(places))
    points.unlink(missing_ok=True)
    pyogrio.raw.write(
        str(points),
        shapely.to_wkb(shapely.points(places)),
        [codes],
        ["code"],
        crs=PLACE["crs"],
        geometry_type="Point",
    )

    def sample():
        with rasterio.open(mapped) as file:
            pred = np.concatenate(list(file.sample(places)))
        return np.bincount(10 * codes + pred - 11, minlength=100).reshape(10, 10)

    return {
        US: lambda: raster.confusion(points, mapped, true="code").matrix,
        "rasterio sample": sample,
        "only decoding the map": decode([mapped]),
    }


def ones(path, side, pixel=10, left=0, **layout):
    """A map of one class, unless it is there already."""
    place = PLACE["transform"] * rasterio.Affine(pixel / 10, 0, left, 0, pixel / 10, 0)
    profile = {"dtype": "uint16", "compress": "deflate", "crs": PLACE["crs"], "transform": place}
    if not path.exists():
        with rasterio.open(path, "w", "GTiff", side, side, 1, **profile, **layout) as file:
            file.write(np.ones((side, side), np.uint16), 1)
    return path


def squares(across):
    """Squares of 2 × 2 pixels, one in each 4 × 4."""
    x, y = PLACE["transform"] * tuple(4 * np.indices((across, across)).reshape(2, -1) + 1)
    return shapely.box(x, y - 20, x + 20, y)


def polygons(path, shapes):
    path.unlink(missing_ok=True)
    wkb, codes = shapely.to_wkb(shapes), np.minimum(np.arange(len(shapes)), 1)
    pyogrio.raw.write(str(path), wkb, [codes], ["code"], crs=PLACE["crs"], geometry_type="Polygon")
    return path


def shrunk(side):
    return math.ceil(side * math.sqrt(SCALE))


def counting(*arguments):
    return command("confusion", *arguments, parse=lambda output: json.loads(output)["n"])


@contest("12,000² GeoTIFF of one strip, whole process", {"ours, tiled": 0.4}, rounds=2)
def test_one_strip(folder):
    side = shrunk(12_000)
    strip = ones(folder / f"strip-{side}.tif", side, blockysize=side)
    tiled = ones(folder / f"ones-{side}.tif", side, tiled=True)
    return {US: counting(strip, strip), "ours, tiled": counting(tiled, tiled)}


@contest("12,000² map aligned onto 100², whole process", {"ours, 4,000²": 0.3}, 300, rounds=2)
def test_coarse_grid(folder):
    coarse = ones(folder / "coarse.tif", 100)
    large, small = (
        counting(coarse, ones(folder / f"fine-{n}.tif", n, 1000 / n, tiled=True), "--align=true")
        for n in (shrunk(12_000), shrunk(4000))
    )
    return {US: large, "ours, 4,000²": small}


@contest("A polygon with 10,000 filled holes, whole process", {"ours, 25": 0.4}, 350, rounds=2)
def test_holes(folder):
    mapped = ones(folder / "ones-400.tif", 400)

    def filled(across):
        with rasterio.open(mapped) as file:
            holes, outline = squares(across), shapely.box(*file.bounds).exterior
        shapes = [shapely.Polygon(outline, shapely.get_exterior_ring(holes)), *holes]
        return counting(polygons(folder / f"holes-{across}.gpkg", shapes), mapped, "--true=code")

    return {US: filled(shrunk(100)), "ours, 25": filled(5)}


@contest("10,000 zones over 100 tiles, whole process", {"ours, one file": 0.5}, rounds=2)
def test_zones_over_tiles(folder):
    across, side = shrunk(10), 40
    (tiles := folder / f"tiles-{across}").mkdir(exist_ok=True)
    for i in range(across**2):
        ones(tiles / f"{i}.tif", side, left=side * i)
    whole = ones(folder / f"ones-{side * across}.tif", side * across)
    zones = "--zones", polygons(folder / "zones.gpkg", squares(10 * across)), "--zone-field=code"
    return {US: counting(tiles, tiles, *zones), "ours, one file": counting(whole, whole, *zones)}
