"""The fastmetrics command as a process: its streams, its signals and its exit status."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from os import _exit  # public, despite its name
from typing import TextIO

from .._errors import InputError, MissingExtraError, SpillError, collect_warnings, without_secrets

PASSED, FAILED_REQUIREMENT, BAD_INPUT, OTHER_FAILURE = range(4)
INTERRUPTED, CLOSED_PIPE = 130, 141  # as shells report those signals
GRACE_SECONDS = 0.5
"""How long a job has to clean up by itself."""
_ENDING = signal.SIGINT, signal.SIGTERM
_SHOW_CURSOR = b"\x1b[?25h\n"
_REUSED_BYTES = 16 << 20
_received: list[int] = []


def launch() -> None:
    """Run the command line in a process that does nothing else, and so can be tuned for it."""
    # No job multiplies large matrices, and OpenBLAS's threads would spin while libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Once glibc has freed a block of this size, it keeps the memory of smaller ones for reuse.
    # Otherwise it hands each batch's memory back, and the system has to map and zero it again.
    bytes(_REUSED_BYTES)
    gc.disable()  # what imports make is no garbage, so searching it is lost time
    try:
        main(when_loaded=_collect_only_new_objects)
    finally:
        gc.freeze()  # Python would search all objects several times as it exits


def _collect_only_new_objects() -> None:
    gc.freeze()
    gc.enable()


def main(when_loaded: Callable[[], None] = lambda: None) -> None:
    """Run the command line, and exit."""
    try:
        sys.stdout, sys.stderr = _reopen_strictly(sys.stdout, 1), _reopen_strictly(sys.stderr, 2)
        _watch_signals()
        status = run(sys.argv[1:], when_loaded)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception:  # noqa: BLE001 (Python's own status for a crash is that of a failed rule)
        status = OTHER_FAILURE
    if _received:  # as a shell reports the first signal
        status = 128 + _received[0]
    if status > FAILED_REQUIREMENT:  # or Python flushes again, fails, and exits with 120
        for descriptor in 1, 2:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.exit(status)


def _watch_signals() -> None:
    """Raise KeyboardInterrupt at Ctrl-C or SIGTERM, and exit by force if the job does not end.

    Python runs a handler only between two of its own steps. A library that waits for a server or a
    pipe takes none, so a thread is told of the signal too.
    """
    for number in _ENDING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as a shell asks for a background job
            signal.signal(number, _interrupt)
    if os.name != "posix":
        return
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    threading.Thread(target=_exit_after_grace, args=(reading,), daemon=True).start()


def _interrupt(number: int, frame: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def _exit_after_grace(pipe: int) -> None:
    while (number := os.read(pipe, 1)[0]) not in _ENDING:
        pass
    time.sleep(GRACE_SECONDS)
    try:
        from .._files import discard_unfinished

        discard_unfinished()
        if os.isatty(2):  # a progress bar may have hidden it
            os.write(2, _SHOW_CURSOR)
    finally:
        _exit(128 + number)


def _reopen_strictly(stream: TextIO | None, descriptor: int) -> TextIO:
    """Reopen a standard stream so that it writes all or raises.

    An unbuffered one passes over a short write.
    """
    if stream is None:  # it was closed. Messages may be lost then, but the report must not be.
        mode = os.O_RDONLY if descriptor == 1 else os.O_WRONLY
        os.dup2(os.open(os.devnull, mode), descriptor)
    by_line, encoding = 1, stream.encoding if stream else None
    buffering = by_line if descriptor == 2 else -1
    return open(descriptor, "w", buffering, encoding, "backslashreplace", closefd=False)


def run(arguments: Sequence[str], when_loaded: Callable[[], None] = lambda: None) -> int:
    """Run a command, and return its exit status."""
    try:
        return _run(arguments, when_loaded)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (BrokenPipeError, SystemExit):  # Rich exits with 1 if nobody reads its help
        return CLOSED_PIPE
    except (InputError, MissingExtraError) as error:
        status, message = BAD_INPUT, str(error)
    except BaseException as error:  # noqa: BLE001 (a panic in a Rust library is no Exception)
        status, message = OTHER_FAILURE, _explain(error)
    with contextlib.suppress(OSError):  # the log's disk may be full too
        _complain(without_secrets(message))
    return status


def _run(arguments: Sequence[str], when_loaded: Callable[[], None]) -> int:
    from .._jobs.request import baseline_replaced_last
    from . import terminal
    from .commands import parse

    command = parse(arguments)
    when_loaded()
    with baseline_replaced_last():
        with collect_warnings() as warnings, terminal.progress_bar():
            output = command()
        passed = output is None or terminal.show(output, warnings)
        sys.stdout.flush()
    return PASSED if passed else FAILED_REQUIREMENT


def _complain(message: str) -> None:
    try:
        from .terminal import complain
    except ImportError:  # the failure is that a library does not load
        print(f"error: {message}", file=sys.stderr)
    else:
        complain("error", message)


def _explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. Lower `threads`, or for roc, `memory`. {error}"
    if isinstance(error, SpillError):
        return str(error.strerror)
    return f"{type(error).__name__}: {error}"
