"""docs/api.md has every public name, with its arguments and its present docstring."""

import inspect
import json
import re
from pathlib import Path

import pytest
from public import PUBLIC, members

import fastmetrics as fm
from fastmetrics import raster, sklearn, table

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^#+ `?([^`\n]*)`?\n(.*?)(?=^#|\Z)", PAGE, re.DOTALL | re.MULTILINE))
STALE = "docs/api.md is out of date. Run: python docs/make_api.py"


def words(text):
    """Text without its layout."""
    return " ".join(re.findall(r"[^\s`*:-]+", re.sub("Args:|Examples:|```pycon", "", text)))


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
    linked = "".join(SECTIONS[heading] for heading in re.findall(r"See \[`?([\w ]+)", text))
    inherited = dir(fm.Confusion) if thing is fm.Logits else []
    for member_name, member in members(thing).items() if inspect.isclass(thing) else ():
        if member_name not in inherited:
            assert re.search(rf"\b{member_name}\b", text), f"{member_name}: {STALE}"
            if inspect.isroutine(member) or type(member) is property:
                check(member, text + linked)


@pytest.mark.parametrize("module", [raster, table, sklearn])
def test_modules(module):
    check(module, SECTIONS[module.__name__])


def test_named_tuples():
    pinned = json.loads((ROOT / "tests" / "interface.json").read_text("utf-8"))["records"]
    for name, fields in pinned.items():
        assert f"{name} ({fields.replace(' ', ', ')})" in words(SECTIONS["Named tuples"]), STALE
        assert name in PUBLIC


def test_no_private_name_shows():
    assert not re.findall(r"(?<![\w`])_[a-z]\w+|`_[a-z]\w+", PAGE)
