"""The manual's recipes run, its links lead somewhere, and it names every metric."""

import importlib.util
import os
import posixpath
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import manual
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics import table

ROOT = Path(__file__).parents[2]
PAGES = [page for folder in (".", "bench", "docs") for page in sorted((ROOT / folder).glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w/.]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_metric_is_in_the_index():
    index = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    methods = {
        n
        for kind in (fm.Confusion, fm.Roc)
        for n in dir(kind)
        if n[0] != "_" and callable(getattr(kind, n))
    }
    assert {n for n in methods if f"`{n}" not in index} == {
        "check",
        "from_matrix",
        "plot",
        "report",
        "save",
        "to_dict",
    }


def recipe(page, heading):
    """The first block of code under a heading."""
    section = (ROOT / "docs" / page).read_text("utf-8").partition(f"## {heading}\n")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


@pytest.mark.slow
def test_the_nightly_job(cli, example_files):
    commands = manual.COMMAND.findall((ROOT / "docs" / "jobs.md").read_text("utf-8"))
    first_run, job = (shlex.split(command.replace("\\\n", ""))[1:] for command, _ in commands[:2])
    cli.refuses(*job, saying="does not exist")
    assert cli(*first_run).status == 0
    served = pd.read_csv("served.csv")
    is_fraud = served.case.isin(pd.read_csv("outcomes.csv").query("fraud == 1").case)
    statuses = []
    for scores in served.model, served.model + is_fraud, served.model, served.model, "none":
        served.assign(model=scores).to_csv("served.csv")
        statuses.append(cli(*job[: job.index("--html")]).status)
    assert statuses == [0, 0, 1, 1, 2]
    assert fm.load("nightly.npz").auc() == 1


def test_the_trackers_names(example_files):
    names = {"table": table}
    exec(recipe("jobs.md", "Log the figures to a tracker"), names)
    classes = ["<5 m", ">5 m", "R&D (new)", "n/a/", "Forêt", "a:b"]
    result = fm.confusion(classes, classes)
    metrics = names["tracked"](result) | names["metrics"]
    assert len(names["tracked"](result)) == len(result.figures())
    assert "recall/billing" in metrics
    for name in metrics:  # what MLflow checks, on any system
        assert re.fullmatch(r"[/\w.\- ]{1,250}", name)
        assert posixpath.normpath(name) == name


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_adding_across_two_processes(tmp_path):
    program = recipe("training.md", "Add results across processes") + textwrap.dedent("""
        import sys, torch, torch.distributed as dist
        rank, store = int(sys.argv[1]), sys.argv[2]
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
        torch.manual_seed(0)
        model, x, y = torch.nn.Linear(5, 3), torch.randn(101, 5), torch.randint(3, (101,))
        for size in 101, 1:
            data = torch.utils.data.TensorDataset(x[:size], y[:size])
            batches = torch.utils.data.DataLoader(data, 8, sampler=range(rank, len(data), 2))
            cells = torch.bincount((3 * y + model(x).argmax(1))[:size], minlength=9)
            assert evaluate(model, batches).matrix.ravel().tolist() == cells.tolist()
        dist.destroy_process_group()
    """)
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, "-c", program, r, (tmp_path / "store").as_uri()] for r in "01"]
    processes = [subprocess.Popen(command, env=os.environ | loopback) for command in commands]
    try:
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
