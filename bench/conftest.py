"""Print the table of all contests, and with --write put it and its headlines into the docs."""

import importlib.metadata
import json
import platform
import re
from pathlib import Path

import headlines
import pytest
from contest import CONTESTS, ONE_THREAD, SCALE, US, duration, lead

from fastmetrics._threads import thread_count

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "numpy numba scikit-learn opencv-python-headless scors rapidstats polars-ds polars pandas "
    "pyarrow deltalake rasterio dask torchmetrics"
)


def pytest_addoption(parser):
    parser.addoption("--write", action="store_true", help="replace the table in the docs")
    parser.addoption("--files", type=Path, help="keep the generated input files in this folder")
    parser.addoption(
        "--ours-in", type=Path, help="run no peers, and only the rows in this JSON list, or null"
    )


def pytest_collection_modifyitems(config, items):
    if path := config.getoption("--ours-in"):
        rows = json.loads(path.read_text())
        items[:] = [
            item
            for item in items
            if item.callspec.params["contender"] == US
            and (rows is None or item.get_closest_marker("benchmark").kwargs["group"] in rows)
        ]


@pytest.fixture(scope="session")
def folder(request, tmp_path_factory):
    kept = request.config.getoption("--files") or tmp_path_factory.mktemp("inputs")
    (kept / str(SCALE)).mkdir(parents=True, exist_ok=True)
    return (kept / str(SCALE)).absolute()


def verdict(met):
    return "met" if met else "**missed**"


def rows():
    for entry in CONTESTS:
        if US not in entry.seconds:
            continue
        ours, lines = entry.seconds[US], []
        for peer, goal in entry.goals.items():
            if theirs := entry.seconds.get(peer):
                aim = "" if goal is None else f"{goal:.3g}×, {verdict(theirs / ours >= goal)}"
                lines.append([peer, duration(theirs), lead(theirs, ours), aim])
        if (alone := entry.seconds.get(ONE_THREAD)) and (cores := thread_count(None)) > 1:
            share = max((cores * ours / alone - 1) / (cores - 1), 0)  # Amdahl's law, solved for it
            lines.append(["serial share", f"{share:.0%}", "", ""])
        if entry.megabytes:
            aim = f"{entry.megabytes:g} MB, {verdict(entry.used_megabytes <= entry.megabytes)}"
            lines.append(["our memory", f"{entry.used_megabytes:.0f} MB", "", aim])
        for number, line in enumerate(lines or [[""] * 4]):
            yield ["", "", *line] if number else [entry.work, duration(ours), *line]


def table(machine):
    installed = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    versions = ", ".join(
        f"{name} {installed[name]}" for name in PACKAGES.split() if name in installed
    )
    header = [
        ["Work", "Our time", "Against", "Its time", "Our lead", "Goal"],
        ["---", "--:", "---", "--:", "--:", "---"],
    ]
    lines = [f"| {' | '.join(row)} |" for row in [*header, *rows()]]
    return "\n".join([f"{machine}, {thread_count(None)} cores. {versions}.", "", *lines])


def pytest_terminal_summary(terminalreporter, config):
    cpu = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", cpu)
    text = table((name[1] if name else platform.processor()) + " with AVX-512" * ("avx512f" in cpu))
    terminalreporter.write_line(text)
    if config.getoption("--write"):
        replace(ROOT / "bench" / "README.md", "table", text)
        for path in ROOT / "docs" / "performance.md", ROOT / "README.md":
            replace(path, "headlines", headlines.table())
        headlines.draw(ROOT / "docs" / "speed.png")


def replace(path, mark, text):
    """Put text between a mark in a page and the next end mark."""
    before, rest = path.read_text("utf-8").split(start := f"<!-- {mark} -->\n")
    path.write_text(before + start + text + rest[rest.index("\n<!-- end -->") :], "utf-8")
