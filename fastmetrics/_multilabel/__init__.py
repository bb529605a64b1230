"""Samples that each have any number of labels: their counts and their rankings."""
