"""Build with Hatchling, and put the kernels of the usual jobs into the wheel."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import *  # noqa: F403 (the other hooks of a build backend)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """Add the compiler, which an editable install and a source archive do without."""
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    compiler = [line for line in project["dependencies"] if line.startswith(("numba", "numpy"))]
    return build.get_requires_for_build_wheel(config_settings) + compiler


class ShipKernels(BuildHookInterface[Any]):
    """Compile in another process, so that no failure there, even a crash, stops an install."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self._scratch = tempfile.TemporaryDirectory()  # it goes when this hook does
        folder = Path(self._scratch.name)
        script = Path(self.root, "shipping", "compile_kernels.py")
        if subprocess.run([sys.executable, script, folder], cwd=folder).returncode:
            self.app.display_warning("Some kernels did not compile, and will at their first use.")
        places = {str(f): f"fastmetrics_kernels/shipped/{f.name}" for f in folder.glob("*.kernel")}
        if places:
            build_data["force_include"].update(places)
            # The code is for one system and architecture, but for no particular Python or libc.
            tags = (tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
            build_data.update(pure_python=False, tag=f"py3-none-{next(tags)}")
