"""Lets `python -m fastmetrics` run the command."""

from ._cli import launch

launch()
