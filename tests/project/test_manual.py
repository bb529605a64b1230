"""The examples of the manual and of --help run on the example files, and print what they show."""

import re
import shlex
from pathlib import Path

import manual
import pytest

from fastmetrics._cli.examples import MAPS, TABLES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs" / "api.md")  # its examples run in test_docstrings.py


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if manual.BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, cli, example_files):
    manual.check(page, cli)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["", "confusion", "roc", "sample", "area"])
def test_help_opens_with_examples_that_run(cli, example_files, command):
    text = cli(*command.split(), "--help").out.replace("\\\n", "")
    examples = re.findall(r"^  fastmetrics (?!demo)(.*)", text.partition("╭")[0], re.MULTILINE)
    assert len(examples) > 1
    for example in examples:
        assert cli(*shlex.split(example)).status == 0, example


def test_example_files_never_replace_others(cli):
    Path("here").mkdir()
    Path("here/map.tif").write_text("mine")
    cli.refuses("demo", "--files", "here", saying="already has 'map.tif'")
    assert [path.read_text() for path in Path("here").iterdir()] == ["mine"]
    cli.refuses("demo", "--files", "new", "--intervals", saying="no other option")
    assert "synthetic" in cli("demo", "--files", "new/er").out
    assert {path.name.removesuffix(".aux.xml") for path in Path("new/er").iterdir()} == {
        *MAPS,
        *TABLES,
    }
