"""Logits of many classes: their matrix, and the rank and the loss of each true class."""
