"""Tell tables and GeoParquet from rasters by their names, without loading a library."""

from pathlib import Path

from .._files import split_sheet

_TABLES = {
    *(".csv", ".tsv", ".tab", ".parquet", ".geoparquet", ".parq", ".pq", ".arrow", ".feather"),
    *(".jsonl", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}


def is_table(path: str) -> bool:
    """Whether a file is named as a table is, compressed or not."""
    suffixes = Path(split_sheet(path)[0].lower()).suffixes
    compressed = suffixes[-1:] in ([".gz"], [".bz2"], [".zst"])
    return path == "-" or bool(_TABLES.intersection(suffixes[-1 - compressed :]))
