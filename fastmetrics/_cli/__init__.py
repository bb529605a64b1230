"""The fastmetrics command."""

import contextlib
import os
import signal
import sys
from collections.abc import Sequence

from .._errors import InputError, MissingExtraError, SpillError, collect_warnings, without_secrets

PASSED, FAILED_REQUIREMENT, BAD_INPUT, OTHER_FAILURE = range(4)
INTERRUPTED, CLOSED_PIPE, TERMINATED = 130, 141, 143  # as shells report those signals


def main() -> None:
    """Run the command line, and exit."""
    # As an exception, so that files that are half written are removed on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:  # while the libraries load
        status = INTERRUPTED
    if status in (CLOSED_PIPE, OTHER_FAILURE):  # or Python tries to flush again, and complains
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    from cyclopts import CycloptsError

    from . import terminal
    from .commands import app

    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        with collect_warnings() as warnings, terminal.progress_bar():
            output = command(*bound.args, **bound.kwargs)
        return PASSED if output is None or terminal.show(output, warnings) else FAILED_REQUIREMENT
    except (InputError, MissingExtraError, CycloptsError) as error:
        terminal.complain("error", without_secrets(str(error)))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except Exception as error:  # noqa: BLE001 (a scheduler must never mistake a crash for status 1)
        terminal.complain("error", without_secrets(_explained(error)))
        return OTHER_FAILURE


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. Lower `threads`, or for roc, `memory`. {error}"
    return (
        str(error.strerror) if isinstance(error, SpillError) else f"{type(error).__name__}: {error}"
    )
