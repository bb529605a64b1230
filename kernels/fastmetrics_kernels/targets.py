"""Choose the instructions that kernels may use: a level that many processors share, if one fits."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    """A processor and its features, by LLVM's names."""

    cpu: str
    features: str = ""


SHIPPED = {"x86_64": Target("x86-64-v3"), "aarch64": Target("generic")}
"""The target of a wheel's kernels, for each architecture."""

# The levels of the x86-64 psABI, each with the features that it adds to the one before.
_X86_LEVELS = {
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}


def architecture() -> str:
    """The family of instructions of this process, such as x86_64."""
    name: str = llvm.get_process_triple().partition("-")[0]
    return "aarch64" if name == "arm64" else name


@functools.cache
def usable_targets() -> list[Target]:
    """The targets whose code this process runs. It compiles for the first."""
    features = _host_features()
    cpu, listed = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    is_chosen = cpu is not None or listed is not None
    if listed is None and cpu != "generic":  # Numba's rule
        listed = ",".join("-+"[is_on] + name for name, is_on in sorted(features.items()))
    exact = Target(llvm.get_host_cpu_name() if cpu is None else cpu, listed or "")
    shipped = SHIPPED.get(architecture())
    if is_chosen or shipped is None:
        return [exact]
    if architecture() == "aarch64":
        # Numba optimises for the host, and its scalable vectors would not suit the generic target.
        return [exact, shipped] if features.get("sve") else [shipped]
    best, *lower = _x86_levels(features)
    return [best, shipped] if shipped in lower else [best]


def _host_features() -> dict[str, bool]:
    """LLVM counts a feature as absent if the operating system does not save its registers."""
    try:
        features = dict(llvm.get_host_cpu_features())
    except RuntimeError:  # some systems do not tell
        return {}
    if os.environ.get("NUMBA_ENABLE_AVX") == "0":
        return {name: is_on and not name.startswith("avx") for name, is_on in features.items()}
    return features


def _x86_levels(features: dict[str, bool]) -> list[Target]:
    """The levels that need no other features than these, from the highest down."""
    levels = [Target("x86-64")]
    for name, needed in _X86_LEVELS.items():
        if not all(map(features.get, needed.split())):
            break
        levels.insert(0, Target(name))
    return levels
