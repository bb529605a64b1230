"""Keep a kernel's machine code on disk, and make it callable. Nothing here imports Numba."""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from . import IMPORTED_SOURCES, read_sources
from .jit import SCALARS
from .targets import Target, architecture, usable_targets

SYMBOL = "kernel"

_PACKAGE = Path(__file__).parent
SHIPPED_FOLDER = _PACKAGE / "shipped"
"""Holds the kernels that were compiled when the wheel was built."""

# Any other variable of Numba's may change the code. The target covers the first two of these.
_NO_SETTING = re.compile("CPU_NAME|CPU_FEATURES|CACHE|THREAD|CUDA|WARNINGS")
_numbers = itertools.count()


def signature_of(function: Callable[..., object], args: tuple[object, ...]) -> str:
    """Name a kernel with its argument types, as in `summing.add(uint8[:,:], None, int)`."""

    def type_of(arg: object) -> str:
        if isinstance(arg, np.ndarray):
            return f"{arg.dtype}[{','.join(':' * arg.ndim)}]"
        if arg is None:
            return "None"
        return "float" if SCALARS[type(arg)] is ctypes.c_double else "int"

    module = function.__module__.removeprefix(f"{__package__}.")
    return f"{module}.{function.__qualname__}({', '.join(map(type_of, args))})"


class CodeFile(NamedTuple):
    """A place for some machine code, and a digest of all that the code must have come from."""

    path: Path
    key: bytes

    def _seal(self, code: bytes) -> bytes:
        """Covers the key too, so that another kernel's or machine's file fails like a cut one."""
        return hashlib.sha256(self.key + code).digest()

    def read(self) -> bytes | None:
        """The code, unless it is absent or not exactly what was written."""
        try:
            data = self.path.read_bytes()
        except OSError:
            return None
        return data[32:] if data[:32] == self._seal(data[32:]) else None

    def write(self, code: bytes) -> None:
        """Keep the code whole, or not at all if the folder does not take it."""
        draft = self.path.with_suffix(f".{os.urandom(6).hex()}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(self._seal(code) + code)
            draft.replace(self.path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()


class Entry:
    """The files for one kernel and one combination of argument types."""

    def __init__(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self._name, self._signature = function.__name__, signature_of(function, args)

    def read(self) -> bytes | None:
        """The code from the wheel or the cache, if either has some that this process may run."""
        for target in usable_targets() if _is_one_release() else []:
            for file in self.shipped(target), *self._cached(target):
                if code := file.read():
                    return code
        return None

    def write(self, code: bytes) -> None:
        """Keep code that this process has compiled."""
        for file in self._cached(usable_targets()[0]) if _is_one_release() else []:
            file.write(code)

    def shipped(self, target: Target, folder: Path = SHIPPED_FOLDER) -> CodeFile:
        """The wheel's file. It serves whichever releases of Numba and Python are installed."""
        return self._file(folder, target)

    def _cached(self, target: Target) -> list[CodeFile]:
        """The cache's files, which another release of the compiler writes anew."""
        compiler = llvmlite.__version__, _numba_version()
        return [self._file(folder, target, compiler) for folder in _cache_folders()]

    def _file(self, folder: Path, *made_with: object) -> CodeFile:
        described = repr((self._signature, made_with)).encode()
        key = hashlib.sha256(_surroundings() + described).digest()
        return CodeFile(folder / f"{self._name}-{key[:12].hex()}.kernel", key)


def _is_one_release() -> bool:
    """False after an upgrade, since this process may then hold modules of both releases."""
    return bool(IMPORTED_SOURCES) and read_sources() == IMPORTED_SOURCES


def _cache_folders() -> list[Path]:
    """The package's folder serves every user, and the user's folder outlasts a reinstall."""
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(given, "fastmetrics")]
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return [_PACKAGE / "__pycache__", *([user / "fastmetrics"] if user.is_absolute() else [])]


@functools.cache
def _surroundings() -> bytes:
    """A digest of all that a kernel's code depends on, but for its arguments and its target."""
    names = [name for name in os.environ if name.startswith("NUMBA_")]
    settings = [(name, os.environ[name]) for name in sorted(names) if not _NO_SETTING.search(name)]
    # The system sets the format of the code and its way of calling. The code reads array objects,
    # whose fields follow Python's header, and which NumPy keeps in place within a major release.
    system = sys.platform, architecture()
    array_layout = object.__basicsize__, np.__version__.partition(".")[0]
    digest = hashlib.sha256(repr((system, array_layout, settings)).encode())
    for name in sorted(IMPORTED_SOURCES):
        digest.update(IMPORTED_SOURCES[name])
    return digest.digest()


@functools.cache
def _numba_version() -> bytes:
    """The file that states Numba's release, which is read far faster than Numba is imported."""
    numba = importlib.util.find_spec("numba")
    if numba and numba.origin:
        with contextlib.suppress(OSError):
            return Path(numba.origin).with_name("_version.py").read_bytes()
    return b""


@functools.cache
def _linker() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


def linked(code: bytes, args: tuple[object, ...]) -> Callable[..., int] | None:
    """The code as a function, or None if it needs a symbol that this process lacks."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    try:
        tracker = library.export_symbol(SYMBOL).link(_linker(), f"kernel{next(_numbers)}")
    except RuntimeError:
        return None
    address = tracker[SYMBOL]
    tracker.detach()  # so that the code is never unloaded: a thread may be in it at exit
    # A C function releases the GIL. An array arrives as the object itself.
    types = [SCALARS.get(type(arg), ctypes.py_object) for arg in args]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *types)(address)
