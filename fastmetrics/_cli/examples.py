"""The small synthetic files that the manual's examples read."""

import csv
import json
import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fastmetrics_kernels.jit import Array

from .. import raster
from .._errors import InputError, MissingExtraError, listing, require_extra

TABLES = {
    "scores.csv": "two models' predictions for 6,000 cases",
    "last_week.csv": "the same a week earlier",
    "served.csv": "a fraud model's scores over four weeks",
    "outcomes.csv": "which of those cases were fraud, as far as is known",
}
MAPS = {
    "map.tif": "a land-cover map with four classes",
    "new_map.tif": "a better map of the same place",
    "reference.tif": "the true land cover",
    "probability.tif": "a model's probability of water",
    "class_scores.tif": "a band of scores for each class",
    "districts.geojson": "two regions",
    "points.csv": "a sample of map.tif, with the true class filled in",
    "masks": "true and predicted segmentation masks of 36 images",
}
CASES = 6000


def write_examples(folder: Path) -> str:
    """Write all the files or none, and never over another. Returns a list of them for the user."""
    try:
        require_extra("vector")
        contents, remark = MAPS | TABLES, []
    except MissingExtraError as error:
        contents, remark = TABLES, [f"The maps were not written. {error}"]
    if taken := [name for name in contents if (folder / name).exists()]:
        raise InputError(f"{folder} already has {listing(taken)}. Give `files` a new folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        drafts = tempfile.TemporaryDirectory(dir=folder, prefix=".")
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None
    with drafts:
        draft = Path(drafts.name)
        # NumPy keeps the streams of RandomState for good, so the manual's figures hold.
        if "points.csv" in contents:
            _write_table(draft / "points.csv", _write_maps(draft, np.random.RandomState(0)))
        for seed, name in enumerate(["scores.csv", "last_week.csv"]):
            _write_table(draft / name, _draw_cases(np.random.RandomState(seed)))
        served, outcomes = _draw_payments(np.random.RandomState(0))
        _write_table(draft / "served.csv", served)
        _write_table(draft / "outcomes.csv", outcomes)
        for path in draft.iterdir():
            shutil.move(path, folder / path.name)
    lines = [f"  {name:<19}{content}" for name, content in contents.items()]
    return "\n".join(
        ["These files are synthetic, and show no real place or person:", *lines, *remark]
    )


def _draw_cases(random: np.random.RandomState) -> dict[str, Array]:
    """Draw the columns of an example table. Customers have several cases each, which are alike."""

    def chance(logits: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-logits)))

    customer = random.randint(500, size=CASES)
    region = np.array(["east", "north", "south", "west"])[customer % 4]
    risk = 1.5 * random.standard_normal(CASES) + random.standard_normal(500)[customer] - 1.5
    error = random.standard_normal((2, CASES)) * np.where(region == "south", 1.6, 0.8)
    topics = np.array(["billing", "delivery", "returns"])
    topic = random.choice(3, CASES, p=[0.5, 0.3, 0.2])
    odds = np.exp(2 * (np.eye(3)[topic] * 2 + random.standard_normal((CASES, 3))))
    shares = odds / odds.sum(axis=1, keepdims=True)
    return {
        "customer": customer + 1,
        "region": region,
        "label": (random.random_sample(CASES) < chance(risk)).astype(int),
        "model": chance(0.8 * (risk + error[0])).round(6),
        "candidate": chance(0.9 * (risk + 0.6 * error[1])).round(6),
        "topic": topics[topic],
        "predicted": topics[shares.argmax(axis=1)],
    } | {f"p_{name}": share.round(8) for name, share in zip(topics, shares.T, strict=True)}


def _draw_payments(random: np.random.RandomState) -> tuple[dict[str, Array], dict[str, Array]]:
    """Draw a table of scores, and one of labels in another order that lacks many of the latest."""
    cases, seconds = 100_001 + np.arange(CASES), np.sort(random.randint(28 * 86_400, size=CASES))
    device = random.choice(["app", "web"], CASES)
    fraud = (random.random_sample(CASES) < 0.15).astype(int)
    risk = random.standard_normal(CASES) + fraud * np.where(device == "web", 1.5, 2.2)
    served = {
        "case": cases,
        "time": (np.datetime64("2026-03-02T00:00:00") + seconds).astype(str),
        "region": random.choice(["north", "south"], CASES),
        "device": device,
        "model": (1 / (1 + np.exp(2.5 - risk))).round(6),
    }
    is_pending = (seconds > 21 * 86_400) & (random.random_sample(CASES) < 0.4)
    known = random.permutation(np.flatnonzero(~is_pending))
    return served, {"case": cases[known], "fraud": fraud[known]}


def _write_table(path: Path, columns: dict[str, Array]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([tuple(columns), *rows])


NAMES = ["", "Water", "Forest", "Crops", "Urban"]
SIDE, TILE, PATCH, PIXEL = 600, 100, 10, 30
CRS, WEST, NORTH = "EPSG:32633", 500_000, 5_000_000


def _write_maps(folder: Path, random: np.random.RandomState) -> dict[str, Array]:
    """Write the maps of one scene, and return its points' columns with the reference filled in."""

    def patches(values: Array) -> Array:
        return values.repeat(PATCH, axis=-2).repeat(PATCH, axis=-1)

    shape = (SIDE // PATCH,) * 2
    truth = patches(
        random.choice(np.arange(1, 5, dtype=np.uint8), shape, p=[0.06, 0.55, 0.35, 0.04])
    )
    # As in real maps, errors come in patches, and some places are harder than others.
    hardness = random.uniform(0.6, 1.3, (SIDE // TILE,) * 2).repeat(TILE, 0).repeat(TILE, 1)
    noise = patches(random.standard_normal((4, *shape))) * hardness
    noise += 0.3 * random.standard_normal(noise.shape)
    signal = (truth == np.arange(1, 5)[:, None, None]) * 2.4 + np.c_[[-1, 0, 0, -1]][..., None]
    shares = np.exp(2 * (signal + noise))
    shares = (shares / shares.sum(axis=0)).astype(np.float32)
    mapped, better = (
        np.uint8(1) + (signal + k * noise).argmax(0).astype(np.uint8) for k in (1, 0.8)
    )
    for name, pixels in ("map", mapped), ("new_map", better), ("reference", truth):
        _write_raster(folder / f"{name}.tif", pixels)
        _name_classes(folder / f"{name}.tif.aux.xml")
    _write_raster(folder / "probability.tif", shares[0])
    _write_raster(folder / "class_scores.tif", shares)
    for side, pixels in ("true", truth), ("pred", mapped):
        (folder / "masks" / side).mkdir(parents=True)
        tiles = pixels.reshape(-1, TILE, SIDE // TILE, TILE).swapaxes(1, 2).reshape(-1, TILE, TILE)
        for number, tile in enumerate(tiles, 1):
            _write_raster(folder / "masks" / side / f"image_{number:02}.png", tile, placed=False)
    (folder / "districts.geojson").write_text(json.dumps(_districts()), "utf-8")
    raster.sample(folder / "map.tif", out=folder / "points.csv", target_se=0.015, expected=0.85)
    return _fill_in_reference(folder / "points.csv", truth)


def _write_raster(path: Path, pixels: Array, *, placed: bool = True) -> None:
    import rasterio  # an extra, without which the tables are still written

    from ..raster._bands.gdal import without_placement_warnings

    bands = pixels.reshape(-1, *pixels.shape[-2:])
    profile = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = rasterio.Affine(PIXEL, 0, WEST, 0, -PIXEL, NORTH)
    placement = {"crs": CRS, "transform": place, "compress": "deflate"} if placed else {}
    with (
        without_placement_warnings(),
        rasterio.open(path, "w", dtype=bands.dtype, **profile, **placement) as file,
    ):
        file.write(bands)


def _name_classes(path: Path) -> None:
    root = ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for name in NAMES:
        ElementTree.SubElement(categories, "Category").text = name
    ElementTree.ElementTree(root).write(path)


def _districts() -> dict[str, object]:
    from rasterio.warp import transform_geom

    def district(name: str, top: int, bottom: int) -> dict[str, object]:
        corners = [(-9, top), (-9, bottom), (SIDE + 9, bottom), (SIDE + 9, top), (-9, top)]
        ring = [(WEST + PIXEL * column, NORTH - PIXEL * row) for column, row in corners]
        shape = {"type": "Polygon", "coordinates": [ring]}
        in_degrees = transform_geom(CRS, "EPSG:4326", shape, precision=6)
        return {"type": "Feature", "properties": {"name": name}, "geometry": in_degrees}

    features = [district("North", -9, SIDE // 2), district("South", SIDE // 2, SIDE + 9)]
    return {"type": "FeatureCollection", "features": features}


def _fill_in_reference(path: Path, truth: Array) -> dict[str, Array]:
    names, *rows = csv.reader(path.read_text("utf-8").splitlines())
    columns = dict(zip(names, np.array(rows).T, strict=True))
    across, down = columns["x"].astype(float) - WEST, NORTH - columns["y"].astype(float)
    reference = truth[(down // PIXEL).astype(int), (across // PIXEL).astype(int)]
    return columns | {"reference": reference}
