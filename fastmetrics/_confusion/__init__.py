"""Counting pairs of labels, and everything that is read off the counts."""
