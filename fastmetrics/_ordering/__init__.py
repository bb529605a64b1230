"""Putting scores in order, in memory or through the disk."""
