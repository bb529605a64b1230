"""What fastmetrics raises and warns.

Messages put an argument in backticks, as `missing="skip"`; the command shows those as flags.
Secrets are taken out of every message here, whichever library put them in.
"""

import contextlib
import importlib.util
import inspect
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import TypeAlias

_SECRET = re.compile(
    r"""
    (?<=[^\s?]\?) [\w.%-]+ = [^\s'"]* (?<![.,:;)])  # a query, also after a file's bare name
    | (?<=://) [^\s/:@]* : (?!\d+/) [^\s@]* (?=@)  # a user and a password, which may hold a slash
    | (?<=:/) [^\s/@]+ (?=@)  # the same, after pathlib has dropped a slash
    | (?:(?<=http://)|(?<=https://)) [^\s/@]+ (?=@)  # a token
    | (?<=password=) [^\s'"]+
    | <(Canonical\w+|StringToSign\w*|SignatureProvided|Token-\d)> .*? </\1>  # S3 echoes a request
    """,
    re.VERBOSE | re.DOTALL,
)
_KEY_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE|GS)_\w*(KEY|KEY_ID|TOKEN|SECRET|CONNECTION_STRING)")
_SHORTEST_KEY = 12  # a trial server's key may be a word such as "test", which also names its bucket


def without_secrets(text: str) -> str:
    """Text with *** for passwords, signed query strings, and the environment's cloud keys."""
    for name in filter(_KEY_VARIABLE.fullmatch, os.environ):
        if len(key := os.environ[name]) >= _SHORTEST_KEY:
            text = text.replace(key, "***")
    return _SECRET.sub("***", text)


class InputError(ValueError):
    """An input or argument cannot be used. The message says which, and what resolves it.

    Examples:
        >>> fm.roc([0, 1], [0.2, np.nan])
        Traceback (most recent call last):
        fastmetrics.InputError: y_score has a missing value ... Use `missing="skip"` ...
    """

    __module__ = "fastmetrics"

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_secrets(p) if isinstance(p, str) else p for p in parts))


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on this data. The message gives the reason.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
        ...     print(fm.roc([1, 1], [0.2, 0.8]).auc())  # there is no negative
        nan
    """

    __module__ = "fastmetrics"


Warnings: TypeAlias = dict[str, type[Warning]]
"""Each distinct message, in order, with its category."""

# Our calls pass through the standard library's context managers, cached properties and mappings.
_NOT_CALLERS = frozenset({"fastmetrics", "contextlib", "functools", "collections"})
_collected: ContextVar[Warnings | None] = ContextVar("collected_warnings", default=None)
_troubles: ContextVar[dict[str, list[str]] | None] = ContextVar("troubles", default=None)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's own line, or add to those that `collect_warnings` is keeping."""
    message = without_secrets(message)
    if (collected := _collected.get()) is not None:
        # A warning about several metrics stands for a later one about the first of them.
        if not any(earlier.startswith(message) for earlier in collected):
            collected[message] = category
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_CALLERS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def undefined(metric: str, reason: str) -> float:
    """Warn that `metric` has no value, and return NaN."""
    warn_undefined(metric, f"is undefined: {reason}")
    return float("nan")


def warn_undefined(metric: str, trouble: str) -> None:
    """Warn of a metric's trouble, or leave that to `one_warning_for_each_cause`."""
    if (troubles := _troubles.get()) is None:
        warn(f"{metric} {trouble}.", UndefinedMetricWarning)
    elif metric not in (metrics := troubles.setdefault(trouble, [])):
        metrics.append(metric)


@contextlib.contextmanager
def one_warning_for_each_cause() -> Iterator[None]:
    """Name all the metrics that are undefined for one reason in one warning."""
    troubles: dict[str, list[str]] = {}
    token = _troubles.set(troubles)
    try:
        yield
    finally:
        _troubles.reset(token)
    for trouble, (first, *others) in troubles.items():
        more = f" The same holds for {', '.join(others)}." if others else ""
        warn(f"{first} {trouble}.{more}", UndefinedMetricWarning)


@contextlib.contextmanager
def collect_warnings() -> Iterator[Warnings]:
    """Keep this thread's warnings instead of issuing them."""
    collected: Warnings = {}
    token, outer_troubles = _collected.set(collected), _troubles.set(None)
    try:
        yield collected
    finally:
        _collected.reset(token)
        _troubles.reset(outer_troubles)


def listing(values: Iterable[object], limit: int = 8) -> str:
    """The first few values, for a message."""
    shown = [quoted(value) for value in islice(values, limit + 1)]
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


def quoted(value: object) -> str:
    """One value, for a message."""
    text = repr(value)
    # A password that was cut short of its @ would no longer be recognised.
    return text if len(text) <= 80 else f"{without_secrets(text)[:77]}..."


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return
    raise InputError(f"`{argument}` is {quoted(value)}; choose from {listing(choices, 20)}.")


class SpillError(OSError):
    """Scores could not be written to the scratch disk."""


class MissingExtraError(ImportError):
    """A feature needs packages that were not installed."""


_EXTRAS = {
    "raster": ["rasterio"],
    "vector": ["rasterio", "pyogrio", "shapely"],
    "nifti": ["nibabel"],
    "table": ["pyarrow"],
    "plot": ["matplotlib"],
    "dask": ["dask", "distributed"],
}


def require_extra(extra: str, *modules: str) -> None:
    """Say in one line how to add an extra that is not installed, or lacks the given modules."""
    if not all(map(importlib.util.find_spec, modules or _EXTRAS[extra])):
        raise MissingExtraError(
            f'This needs the {extra} extra: run pip install ".[{extra}]" in the fastmetrics folder.'
        )
