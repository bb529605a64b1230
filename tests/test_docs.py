"""The manual's examples run, its links lead somewhere, and it names every flag and metric."""

import re
import shlex
from pathlib import Path

import geo
import matplotlib
import numpy as np
import pandas as pd
import pytest
from samples import classified, scored

import fastmetrics as fm
from fastmetrics._jobs.options import Options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def example_files(cli):
    matplotlib.use("agg")
    true, pred = (side.astype("u1").reshape(40, 40) + 1 for side in classified(1600, 3))
    positive, score = scored(1600)
    for name, pixels in {
        "reference": true,
        "map": pred,
        "probability": np.float32(score.reshape(40, 40)),
        "class_scores": np.float32([pred == code for code in (1, 2, 3)]),
    }.items():
        geo.raster(f"{name}.tif", pixels)
    geo.raster("other_grid.tif", np.uint8([0, 11, 41, 81])[true[5:]])
    for folder, pixels in ("truth_tiles", true), ("predicted_tiles", pred):
        Path(folder).mkdir()
        geo.raster(f"{folder}/1.png", pixels, crs=None, transform=None)
    geo.vector("sample.gpkg", geo.centres(range(40), range(40)), code=true.diagonal())
    geo.vector("districts.gpkg", [geo.box((0, 20), (0, 40))], name=["north"])
    covers = np.array(["", "water", "forest", "crops"])
    frame = pd.DataFrame({"label": positive, "model": score, "candidate": score.round()})
    frame["region"] = np.tile(["north", "south"], 800)
    frame["cover"], frame["mapped"] = covers[true.ravel()], covers[pred.ravel()]
    frame["remapped"], frame["probability"] = np.roll(frame.mapped, 1), 1 / (1 + np.exp(-score))
    frame = frame.join(pd.get_dummies(frame.mapped, prefix="p", dtype=float))
    frame.to_parquet("scores.parquet")
    frame.to_csv("scores.csv")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(python|console)", p.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_examples(page, cli, example_files):
    names = {}
    for kind, code in re.findall(
        r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    ):
        if kind == "python":
            exec(code, names)
            continue
        for line in re.findall(r"^\$ fastmetrics (.*)", code.replace("\\\n", ""), re.MULTILINE):
            ran = cli(*shlex.split(line))
            assert ran.status == 0, f"{line}\n{ran.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w/.]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_flag_is_listed():
    listed = set(re.findall(r"`--([\w-]+)`", (ROOT / "docs" / "command.md").read_text("utf-8")))
    assert listed == {name.replace("_", "-") for name in vars(Options())} | {"format"}


def test_every_metric_is_in_the_index():
    index = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    methods = {
        n
        for kind in (fm.Confusion, fm.Roc)
        for n in dir(kind)
        if n[0] != "_" and callable(getattr(kind, n))
    }
    assert {n for n in methods if f"`{n}" not in index} == {
        "from_matrix",
        "plot",
        "save",
        "to_dict",
    }
