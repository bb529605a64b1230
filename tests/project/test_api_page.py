"""docs/api.md has every public name, with its arguments and its present docstring."""

import inspect
import json
import re
from pathlib import Path

import pytest

import fastmetrics as fm
from fastmetrics import raster, sklearn, table
from fastmetrics._inputs.skipped import Skipped
from fastmetrics._jobs.options import options_of
from fastmetrics._results.group_table import Groups
from fastmetrics._sample.result import Sample

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^#+ `?([^`\n]*)`?\n(.*?)(?=^#|\Z)", PAGE, re.DOTALL | re.MULTILINE))
STALE = "docs/api.md is out of date. Run: python docs/make_api.py"
PUBLIC = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in {"": fm, "raster.": raster, "table.": table, "sklearn.": sklearn}.items()
    for name in module.__all__
    if name != "__version__"
} | {kind.__name__: kind for kind in (Sample, Groups, Skipped)}


def words(text):
    """Text without its layout."""
    return " ".join(re.findall(r"[^\s`*:-]+", text.replace("Args:", "")))


def check(thing, text):
    assert thing.__doc__, f"{thing} has no docstring"
    assert words(thing.__doc__) in words(text), f"{thing}: {STALE}"
    if inspect.isfunction(thing):
        arguments = {*inspect.signature(thing).parameters} - {"self"}
        assert arguments <= {*re.findall(r"\w+", text)}, f"{thing}: {STALE}"


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names(name):
    thing = PUBLIC[name]
    text = SECTIONS.get(f"fm.{name}") or SECTIONS.get(name) or SECTIONS["Named tuples"]
    check(thing, text)
    inherited = dir(fm.Confusion) if thing is fm.Logits else []
    for kind in getattr(thing, "__mro__", ()):
        for own in vars(kind) if kind.__module__.startswith("fastmetrics") else ():
            if not own.startswith("_") and own not in inherited:
                assert re.search(rf"\b{own}\b", text), f"{own}: {STALE}"
                if inspect.isroutine(member := getattr(thing, own)) or type(member) is property:
                    check(member, text + SECTIONS["Every result"])


@pytest.mark.parametrize("module", [raster, table, sklearn])
def test_modules(module):
    check(module, SECTIONS[module.__name__])


def test_named_tuples():
    pinned = json.loads((ROOT / "tests" / "interface.json").read_text("utf-8"))["records"]
    for name, fields in pinned.items():
        assert f"{name} ({fields.replace(' ', ', ')})" in words(SECTIONS["Named tuples"]), STALE
    tuples = {kind.__name__: kind for kind in tuple.__subclasses__() if "_roc" in kind.__module__}
    records = fm.confusion([0], [0]).counts(0), fm.confusion([0], [0]).disagreement()
    records += (fm.compare([0, 1], [0, 1], [0, 0], "accuracy"),)
    for kind in *map(type, records), *(tuples[name] for name in pinned if name in tuples):
        check(kind, SECTIONS["Named tuples"])


@pytest.mark.parametrize("command", ["confusion", "roc", "area", "sample"])
def test_options(command):
    rows = dict(re.findall(r"^\| `(\w+)` (.*)", SECTIONS["Options for files"], re.MULTILINE))
    for option in options_of(command):
        assert command in (row := rows.get(option.name, "")), f"{option.name}: {STALE}"
        assert option.metadata["help"] in row, f"{option.name}: {STALE}"


def test_no_private_name_shows():
    assert not re.findall(r"(?<![\w`])_[a-z]\w+|`_[a-z]\w+", PAGE)
