"""Rewrite the table of flags in command.md from `Options`: python docs/make_flags.py"""

import re
from dataclasses import fields
from itertools import groupby
from pathlib import Path

from fastmetrics._jobs.options import FORMAT_HELP, Options

PAGE = Path(__file__).with_name("command.md")
START = "<!-- Made by `python docs/make_flags.py`. Edit fastmetrics/_jobs/options.py instead. -->"
END = "<!-- End of the flags -->"
COMMANDS = "confusion", "roc", "area", "sample", "merge", "demo"
GUIDES = {
    "Truth and prediction": "jobs.md",
    "Drawing a sample": "maps.md",
    "Areas": "maps.md",
    "Classes": "rasters.md",
    "Scores": "jobs.md",
    "What to skip": "rasters.md",
    "Groups": "jobs.md",
    "Figures": "metrics.md",
    "Best threshold": "metrics.md",
    "Rules and baselines": "jobs.md",
    "Intervals": "uncertainty.md",
    "The truth in another table": "sources.md",
    "Reading text files": "sources.md",
    "Rasters and tiles": "rasters.md",
    "Points and polygons": "rasters.md",
    "Output": "formats.md",
    "Running": "scale.md",
}


def row(name, placeholder, commands, meaning):
    flag = f"--{name.replace('_', '-')} {placeholder}".strip()
    initials = "".join(command[0] for command in COMMANDS if command in commands).upper()
    meaning = re.sub(r"--[a-z-]+", r"`\g<0>`", meaning)
    return f"|`{flag}` |{initials} |{meaning}"


def rows():
    yield "|Flag |Commands |Meaning"
    yield "|---|---|---"
    for group, options in groupby(fields(Options), lambda option: option.metadata["group"]):
        yield f"|**[{group}]({GUIDES[group]})**"
        for option in options:
            about = option.metadata
            yield row(option.name, about["placeholder"], about["commands"], about["help"])
        if group == "Output":
            yield row("format", "FORMAT", COMMANDS, FORMAT_HELP)


def page():
    """The page as it should be."""
    before, _, rest = PAGE.read_text("utf-8").partition(START)
    _, _, after = rest.partition(END)
    return "\n".join([before + START, *rows(), "", END + after])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
