"""Points and polygons in files: vector formats through GDAL, and GeoParquet."""
