"""Counting and ordering as Dask graphs."""
