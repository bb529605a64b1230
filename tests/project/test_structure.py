"""The rules of docs/internals.md hold, and the recipes of CONTRIBUTING.md work."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import fields
from itertools import product
from pathlib import Path

import pytest

import fastmetrics as fm
from fastmetrics._catalog import KINDS
from fastmetrics._jobs import keywords
from fastmetrics._jobs.options import Options, options_of

PACKAGE = Path(fm.__file__).parent
GUIDE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text("utf-8")
MODULES = {
    path.relative_to(PACKAGE): list(ast.walk(ast.parse(path.read_text("utf-8"))))
    for path in PACKAGE.rglob("*.py")
}


def test_no_package_reaches_into_anothers_private_members():
    own = defaultdict(lambda: {"_replace", "_asdict", "_fields"})  # of any named tuple
    used = []
    for path, nodes in MODULES.items():
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                own[path.parts[0]].add(node.name)
            elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                own[path.parts[0]].add(node.target.id)
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                if ast.unparse(node.value) in ("self", "cls"):
                    own[path.parts[0]].add(node.attr)
                else:
                    used.append((path, node.attr))
    assert [(path, name) for path, name in used if name not in own[path.parts[0]]] == []


def test_only_a_kinds_own_package_tests_for_its_name():
    names = {kind.name for kind in KINDS}
    for path, nodes in MODULES.items():
        tests = [node for node in nodes if isinstance(node, ast.Compare | ast.MatchValue)]
        keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys if key]
        found = {n.value for t in tests + keys for n in ast.walk(t) if isinstance(n, ast.Constant)}
        is_own = (
            path.parts[0] in ("_confusion", "_logits", "_roc", "_area", "_sample", "_multilabel")
            or "plots" in path.parts
        )
        assert is_own or not found & names, path


@pytest.mark.parametrize(
    ("source", "command"),
    [*product(["raster", "table"], ["confusion", "roc", "area"]), ("raster", "sample")],
)
def test_the_typed_keywords_are_the_options(source, command):
    typed = getattr(keywords, source.title() + command.title()).__annotations__
    wanted = {f.name for f in options_of(command) if f.metadata["source"] in ("", source)}
    assert typed.keys() == wanted - {"multilabel"} - (
        {"sketch", "class_scores"} if command == "roc" else set()
    )
    assert typed.items() <= {f.name: f.type for f in fields(Options)}.items()


def test_no_reader_sees_all_the_options():
    readers = [path for path in MODULES if path.parts[0] in ("raster", "table", "_vector")]
    seeing = {
        path.stem
        for path in readers
        for node in MODULES[path]
        if getattr(node, "id", None) in ("Options", "OptionPool")
        or getattr(node, "attr", None) == "options"
    }
    assert seeing == {"__init__", "_opening"}


@pytest.mark.slow
def test_what_a_users_type_checker_sees(tmp_path):
    (tmp_path / "user.py").write_text("""
from typing import assert_type
import fastmetrics as fm
from fastmetrics import raster, table

cm = fm.confusion([0, 1], [0, 1])
assert_type(cm.f1(average="macro"), float)
assert_type(cm.recall(1), float)
assert_type(cm.fbeta("a", beta=2), float)
assert_type(cm.users_accuracy().size, int)
assert_type(table.roc("a.csv", true="y", score="s", by=["g"]).auc(), float)
assert_type(table.roc("a.csv", true="y", class_scores="a,b"), fm.MulticlassRoc)
assert_type(raster.roc("a.tif", "b.tif", sketch=True), fm.RocSketch)
assert_type(raster.confusion("a.tif", "b.tif", remap_true={1: 2}).groups[1], fm.Confusion)
raster.confusion("a.tif", "b.tif", remap_ture={1: 2})
""")
    folders = os.pathsep.join([str(PACKAGE.parent), str(PACKAGE.parent / "kernels")])
    options = "--strict", "--follow-imports=silent", "--no-error-summary"
    ran = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "user.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": folders},
        capture_output=True,
        text=True,
    )
    (error,) = re.findall("error: (.*)", ran.stdout)
    assert error.startswith('Unexpected keyword argument "remap_ture"')


@pytest.mark.parametrize("recipe", ["Add a metric", "Add a source"])
def test_a_recipe_works_on_a_copy_of_the_package(recipe, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastmetrics")
    section = GUIDE.partition(f"## {recipe}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```(diff|py)\n(.*?)```", section, re.DOTALL)
    for patch in (text for kind, text in blocks if kind == "diff"):
        for name, lines in re.findall(r"^@@ (\S+)\n((?:[ +].*\n)+)", patch, re.MULTILINE):
            path = tmp_path / "fastmetrics" / name
            old, new = (re.sub(drop, "", lines, flags=re.M) for drop in (r"^ |^\+.*\n", "^[ +]"))
            assert path.read_text("utf-8").count(old) == 1
            path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    code = "\n".join(text for kind, text in blocks if kind == "py")
    assert "assert " in code
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
