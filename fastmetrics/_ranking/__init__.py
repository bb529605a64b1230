"""Ordering scores, and everything that is read off their order."""
