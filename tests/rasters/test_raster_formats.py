"""Rasters that are not local GeoTIFFs, and the tables that name their classes."""

import http.server
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import geo
import numpy as np
import pyogrio.raw
import pytest
import rasterio
import rasterio.shutil
from scipy.io import netcdf_file

import fastmetrics as fm
from fastmetrics import raster

TRUE, PRED = np.random.default_rng(0).integers(1, 4, (2, 24, 32), "i2")
TRUE[:3, :5] = PRED[-2:] = -1
EXPECTED = fm.confusion(*(np.ma.masked_equal(side, -1) for side in (TRUE, PRED)))
NAMES = {1: "Water", 2: "Forêt", 3: "Bare soil"}


@pytest.fixture(autouse=True)
def pair(cli):
    geo.raster("true.tif", TRUE, nodata=-1, tiled=True, blockxsize=16, blockysize=16)
    geo.raster("pred.tif", PRED, nodata=-1)


def check(true, pred):
    """Each stands in for its GeoTIFF, against the other one, each other, and points."""
    for files in ("true.tif", "pred.tif"), (true, "pred.tif"), ("true.tif", pred), (true, pred):
        assert raster.confusion(*files) == EXPECTED
    rows, columns = np.nonzero(TRUE > 0)
    geo.vector("p.gpkg", geo.centres(rows, columns), code=TRUE[rows, columns])
    estimates = (raster.area("p.gpkg", name, true="code").to_dict() for name in (pred, "pred.tif"))
    assert next(estimates)["classes"] == next(estimates)["classes"]


class Ranges(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        path, wanted = Path(self.translate_path(self.path)), self.headers.get("Range")
        if not (wanted and path.is_file()):
            self.send_error(404)
            return
        first, last = map(int, re.findall(r"\d+", wanted))
        part, size = path.read_bytes()[first : last + 1], path.stat().st_size
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{size}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)


@pytest.fixture
def address(monkeypatch):
    """A server of this folder that gives only ranges. GDAL may hold the GIL, so it is a process."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PYTHONPATH", str(Path(geo.__file__).parent), prepend=os.pathsep)
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def zarr(path, values, fill_value=None, **attributes):
    """An array of version 2, in one chunk without compression."""
    about = {"zarr_format": 2, "shape": values.shape, "chunks": values.shape, "order": "C"}
    about |= {"dtype": values.dtype.str, "compressor": None, "filters": None}
    Path(path).mkdir(parents=True, exist_ok=True)
    Path(path, ".zarray").write_text(json.dumps(about | {"fill_value": fill_value}))
    Path(path, ".zattrs").write_text(json.dumps(attributes))
    Path(path, ".".join("0" * values.ndim)).write_bytes(values.tobytes())
    return path


def offered_names(path):
    """What we tell users to type for the rasters in a file. Its quotes vary with rasterio."""
    with pytest.raises(ValueError, match="no bands of its own") as refusal:
        raster.confusion("true.tif", path)
    return str(refusal.value).partition("Name one of ")[2].removesuffix(".").split(", ")


@pytest.mark.filterwarnings("ignore:.*skipped. The estimates")
class TestInPlaceOfAGeoTiff:
    @pytest.mark.slow
    def test_an_address(self, cli, address):
        files = f"{address}/true.tif", f"{address}/pred.tif?version=2"
        check(*files)
        got = cli.json("confusion", *files, "--mask", files[0], "--agreement", "a.tif")
        assert (got["n"], got["source"]["true"]["file"]) == (EXPECTED.n, files[0])
        cli.refuses("confusion", "true.tif", f"{address}/lost.tif", saying=["lost.tif", "404"])

    @pytest.mark.slow
    @pytest.mark.parametrize("step", [1, -1], ids=["top-down", "bottom-up"])
    @pytest.mark.parametrize("follows_cf", [True, False])
    def test_netcdf(self, cli, step, follows_cf):
        with netcdf_file("maps.nc", "w") as file:
            for axis, size, edge, way in ("y", 24, geo.NORTH, -1), ("x", 32, geo.WEST, 1):
                file.createDimension(axis, size)
                centres = edge + way * geo.PIXEL * (np.arange(size) + 0.5)
                variable = file.createVariable(axis, "d", [axis])
                variable[:] = centres[:: step if axis == "y" else 1]
                if follows_cf:
                    variable.standard_name, variable.units = f"projection_{axis}_coordinate", "m"
            file.createVariable("crs", "i", []).crs_wkt = rasterio.CRS.from_string(geo.UTM).wkt
            for name, pixels in ("truth", TRUE), ("cover", PRED):
                variable = file.createVariable(name, "h", ["y", "x"])
                variable[:], variable.grid_mapping = pixels[::step], "crs"
                variable._FillValue = np.int16(-1)
        check("netcdf:maps.nc:truth", 'NETCDF:"maps.nc":cover')
        check(*offered_names("maps.nc"))
        cli.refuses("confusion", "true.tif", "netcdf:maps.nc:lost", saying="lost")

    def test_netcdf_without_coordinates_keeps_its_rows_in_order(self):
        with netcdf_file("bare.nc", "w") as file:
            file.createDimension("y", 24)
            file.createDimension("x", 32)
            variable = file.createVariable("cover", "h", ["y", "x"])
            variable[:], variable._FillValue = PRED, np.int16(-1)
        geo.raster("gdal.tif", PRED, None, None, nodata=-1)
        rasterio.shutil.copy("gdal.tif", "gdal.nc")
        for name in "bare.nc", "gdal.nc":
            assert raster.confusion("true.tif", name, align="pixels") == EXPECTED

    @pytest.mark.slow
    @pytest.mark.filterwarnings("ignore:.*times the ground")
    @pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
    @pytest.mark.parametrize("name", ["map.nc", "map.zarr/cover"])
    def test_axes_in_degrees_in_either_order(self, name, order):
        axes = {"lat": 49.5 - np.arange(24.0), "lon": 0.5 + np.arange(32.0)}
        units = {"lat": "degrees_north", "lon": "degrees_east"}
        pixels = PRED if order[0] == "lat" else PRED.T
        with netcdf_file("map.nc", "w") as file:
            for axis, centres in axes.items():
                file.createDimension(axis, centres.size)
                variable = file.createVariable(axis, "d", [axis])
                variable[:], variable.units = centres, units[axis]
                zarr(f"map.zarr/{axis}", centres, _ARRAY_DIMENSIONS=[axis], units=units[axis])
            variable = file.createVariable("cover", "h", order)
            variable[:], variable._FillValue = pixels, np.int16(-1)
        zarr("map.zarr/cover", pixels, -1, _ARRAY_DIMENSIONS=order)
        Path("map.zarr/.zgroup").write_text('{"zarr_format": 2}')
        geo.raster("true.tif", TRUE, "EPSG:4326", rasterio.Affine(1, 0, 0, 0, -1, 50), nodata=-1)
        for align in [None] if order[0] == "lat" else ["true", "pred"]:
            assert raster.confusion("true.tif", name, align=align) == EXPECTED

    def test_uneven_coordinates_must_agree(self, cli):
        for name, south in ("a.nc", 0), ("b.nc", 0), ("c.nc", 9):
            with netcdf_file(name, "w") as file:
                for axis, size in ("lat", 24), ("lon", 32):
                    file.createDimension(axis, size)
                    file.createVariable(axis, "d", [axis])[:] = south + np.arange(size) ** 2 / 20
                file.createVariable("cover", "h", ["lat", "lon"])[:] = PRED
        assert raster.confusion("a.nc", "b.nc").accuracy() == 1
        cli.refuses("confusion", "a.nc", "c.nc", saying="different grids")

    def test_the_default_fill_value_of_zarr(self, cli):
        true, pred = TRUE.clip(0), PRED.clip(0)
        files = zarr("t.zarr", true, 0), zarr("p.zarr", pred, 0)
        assert raster.confusion(*files) == fm.confusion(true, pred)
        zarr("p.zarr", pred, 0, _ARRAY_DIMENSIONS=["y", "x"])
        cli.refuses("confusion", *files, saying=["fill_value", "--nodata-pred none"])
        assert raster.confusion(*files, nodata_pred="none") == fm.confusion(true, pred)
        zarr("p.zarr", pred, 0, _FillValue=0)
        assert raster.confusion(*files, nodata_true=0) == EXPECTED

    def test_a_zarr_group_without_a_readable_array(self, cli):
        Path("empty.zarr").mkdir()
        Path("empty.zarr/zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
        cli.refuses("confusion", "true.tif", "empty.zarr", saying="empty.zarr")

    def test_zarr(self):
        for name in "true", "pred":
            rasterio.shutil.copy(f"{name}.tif", f"{name}.zarr", driver="Zarr", BLOCKSIZE="8,8")
            options = {"ARRAY_NAME": name.upper(), "APPEND_SUBDATASET": name == "pred"}
            rasterio.shutil.copy(f"{name}.tif", "both.zarr", driver="Zarr", **options)
        check("true.zarr", "pred.zarr/")
        check("both.zarr/TRUE", "both.zarr/PRED")
        check('ZARR:"both.zarr":/TRUE', "ZARR:both.zarr:/PRED")
        check(*offered_names("both.zarr")[-2:])  # older GDAL lists the axes first

    def test_a_vrt(self, cli):
        for name in "true", "pred":
            Path(name).mkdir()
            rasterio.shutil.copy(f"{name}.tif", f"{name}/part.tif")
            rasterio.shutil.copy(f"{name}/part.tif", f"{name}.vrt", driver="VRT")
        check("true.vrt", "pred.vrt")
        Path("pred/part.tif").unlink()
        cli.refuses("confusion", "true.tif", "pred.vrt", saying="part.tif")


def attribute_table(fields, rows, binning=""):
    """`fields` gives the usage of each heading."""
    kinds = [2 * isinstance(cell, str) for cell in rows[0]]
    head = "".join(
        f'<FieldDefn index="{i}"><Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage>'
        "</FieldDefn>"
        for i, ((name, usage), kind) in enumerate(zip(fields.items(), kinds, strict=True))
    )
    body = "".join(
        f'<Row index="{i}">{"".join(f"<F>{cell}</F>" for cell in row)}</Row>'
        for i, row in enumerate(rows)
    )
    Path("pred.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable {binning}>{head}{body}'
        "</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>",
        "utf-8",
    )


def names(cli, pred="pred.tif", *flags):
    classes = cli.json("confusion", "true.tif", pred, *flags)["classes"]
    return {entry["label"]: entry["name"] for entry in classes if "name" in entry}


@pytest.mark.parametrize(
    ("fields", "row", "expected"),
    [
        ({"Code": 5, "Label": 0, "Vegetation": 2}, lambda c, n: (c, "other", n), NAMES),
        ({"ID": 0, "VALUE": 0, "Land Cover": 0}, lambda c, n: (c + 1, c, n), NAMES),
        ({"From": 3, "To": 4, "Class": 2}, lambda c, n: (c, c, n), NAMES),
        ({"From": 3, "To": 4, "Class": 2}, lambda c, n: (c, c + 5, n), {}),
        ({"Value": 5, "Class": 0, "Description": 0}, lambda c, n: (c, 10 * c, n), NAMES),
        ({"Value": 5, "Count": 1, "Red": 6, "Name": 2}, lambda c, n: (c, 70, 9, "#ff0000"), {}),
        ({"Value": 5, "Color_Name": 0, "Author": 0}, lambda c, n: (c, "blue", "Jo"), {}),
    ],
)
def test_the_columns_of_an_attribute_table(cli, fields, row, expected):
    attribute_table(fields, [row(code, NAMES[code]) for code in (3, 1, 2)])
    assert names(cli) == expected


def test_a_name_must_have_one_code(cli):
    def write(*legend):
        attribute_table({"Value": 5, "Name": 2}, list(enumerate(legend, 1)))

    write("Water", "Forest", "Crops")
    Path("pred.tif.aux.xml").rename("true.tif.aux.xml")
    write("Lakes", "forest", "Crops")
    assert cli.json("confusion", "true.tif", "pred.tif")["matrix"] == EXPECTED.matrix.tolist()
    write("forest", "Water", "Crops")
    for flags in [], ["--remap-pred", "3=2"]:
        cli.refuses("confusion", "true.tif", "pred.tif", *flags, saying="legends differ")
    swapped = cli.json("confusion", "true.tif", "pred.tif", "--remap-pred", "1=2,2=1")
    assert swapped["matrix"] == EXPECTED.matrix[:, [1, 0, 2]].tolist()


def test_an_attribute_table_inside_an_erdas_file(cli):
    rows = [(0, ""), *((70, name) for name in NAMES.values())]
    attribute_table({"Histogram": 1, "Class_Names": 2}, rows, 'Row0Min="0" BinSize="1"')
    rasterio.shutil.copy("pred.tif", "pred.img", driver="HFA")
    Path("pred.img.aux.xml").unlink(missing_ok=True)
    assert names(cli, "pred.img") == NAMES
    assert names(cli, "pred.img", "--names", "2=Wood") == NAMES | {2: "Wood"}
    assert names(cli, "pred.img", "--remap-pred", "2=1") == {}


@pytest.mark.parametrize("encoding", ["UTF-8", "CP1252"])
def test_an_arcgis_attribute_table(cli, encoding):
    columns = np.array([*NAMES]), np.array([9.0, 8, 7]), np.array([*NAMES.values()], object)
    pyogrio.raw.write(
        "pred.tif.vat.dbf", None, columns, ["Value", "Count", "ClassName"], encoding=encoding,
        driver="ESRI Shapefile",
    )  # fmt: skip
    assert names(cli) == NAMES
    Path("pred.tif.vat.dbf").write_text("damaged")
    assert "vat.dbf cannot be read" in cli.json("confusion", "true.tif", "pred.tif")["warnings"][0]


if __name__ == "__main__":
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as served:
        print(served.server_port, flush=True)
        served.serve_forever()
