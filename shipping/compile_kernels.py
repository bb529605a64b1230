"""Compile the kernels in signatures.txt into a folder: python compile_kernels.py FOLDER.

None of them is run, so the machine that builds need not have their instructions.
"""

import gc
import importlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
sys.path[:0] = str(HERE.parent), str(HERE.parent / "kernels")

from fastmetrics._container import memory_limit  # noqa: E402
from fastmetrics._threads import thread_count  # noqa: E402
from fastmetrics_kernels import machine_code, targets  # noqa: E402

MAX_WORKERS, WORKER_BYTES = 4, 500_000_000
NEIGHBOURS = 3  # signatures that a worker takes at once, since they share compiled helpers


def main(folder: Path) -> None:
    """Compile for the wheel's target, whatever this shell's settings of Numba are."""
    if (target := targets.SHIPPED.get(targets.architecture())) is None:
        return
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=target.cpu, NUMBA_CPU_FEATURES=target.features)
    signatures = (HERE / "signatures.txt").read_text("utf-8").splitlines()
    room = (memory_limit() or sys.maxsize) // WORKER_BYTES
    workers = max(min(thread_count(None), room, MAX_WORKERS), 1)
    # Numba makes many objects that last, and Python would search them for garbage far too often.
    with ProcessPoolExecutor(workers, initializer=gc.set_threshold, initargs=(100_000,)) as pool:
        shipped = list(pool.map(ship, signatures, repeat(folder), chunksize=NEIGHBOURS))
    sys.exit(not all(shipped))


def ship(signature: str, folder: Path) -> bool:
    """Write one kernel's file. Returns whether it compiled."""
    name, _, types = signature.removesuffix(")").partition("(")
    module, _, kernel = name.partition(".")
    try:
        from fastmetrics_kernels import compiler

        function = getattr(importlib.import_module(f"fastmetrics_kernels.{module}"), kernel)
        args = tuple(map(example_of, types.split(", ")))
        if (code := compiler.object_file(function.__wrapped__, args)) is None:
            raise RuntimeError("this release of Numba gave no machine code")
    except Exception as error:  # noqa: BLE001 (the other kernels may still compile)
        print(f"{signature}: {error}", file=sys.stderr)
        return False
    machine_code.Entry(function, args).shipped(targets.usable_targets()[0], folder).write(code)
    return True


def example_of(type_name: str) -> object:
    """An argument of a type as `signature_of` writes it."""
    dtype, bracket, axes = type_name.partition("[")
    if bracket:
        return np.empty((0,) * axes.count(":"), dtype)
    return {"None": None, "int": 0, "float": 0.0}[type_name]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
