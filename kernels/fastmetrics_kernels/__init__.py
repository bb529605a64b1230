"""Numba loops over flat arrays. Internal to fastmetrics: nothing here is a public interface."""
