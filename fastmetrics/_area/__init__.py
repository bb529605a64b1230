"""Accuracy and area, estimated from a stratified sample."""
