"""Metrics that take arguments, as in "auc(max_fpr=0.1)". These are parsed, and never evaluated."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

from .._errors import InputError, quoted
from .metric import Metric

R = TypeVar("R")
S = TypeVar("S")

_ARGUMENT = re.compile(
    r"\s*(?:(?P<keyword>[a-z_]+)\s*=\s*)?"
    r"(?:(?P<number>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)|(['\"]?)(?P<word>[a-z_]\w*)\3)\s*",
    re.ASCII | re.IGNORECASE,
)


def family(make: Callable[..., Metric[R]], example: str) -> Metric[R]:
    """Declare the metrics that can be named only with arguments, such as those of `example`.

    `make` has the parameters of the result's method, refuses bad values, and names its metric
    without them.
    """
    positional, keywords = _parse(example)
    return replace(make(*positional, **keywords), with_arguments=make, example=example)


def derived(metric: Metric[R], derive: Callable[[Metric[R]], Metric[S]]) -> Metric[S]:
    """What `derive` makes of a metric, such as its mean over classes, with the same parameters."""
    if (make := metric.with_arguments) is None:
        return derive(metric)

    @functools.wraps(make)
    def make_derived(*positional: object, **keywords: object) -> Metric[S]:
        return derive(make(*positional, **keywords))

    return replace(derive(metric), with_arguments=make_derived, example=metric.example)


def check_count(name: str, value: object) -> int:
    """Refuse an argument, such as a k, that is not a whole number of 1 or more."""
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise InputError(f"`{name}` is {quoted(value)}; give a whole number, 1 or more.")
    return int(value)


def bind(metric: Metric[R], text: str) -> Metric[R]:
    """The metric with the arguments that were typed between its brackets, if any."""
    if not (text.strip() or metric.example):
        return metric
    if metric.with_arguments is None:
        raise InputError(f"{metric.name} takes no arguments.")
    signature = inspect.signature(metric.with_arguments)
    positional, keywords = _parse(text)
    try:
        bound = signature.bind(*positional, **keywords)
    except TypeError:
        names = [
            p.name + "=..." * (p.kind is p.KEYWORD_ONLY) for p in signature.parameters.values()
        ]
        example = f", as in {metric.name}({metric.example})" if metric.example else ""
        raise InputError(f"Write {metric.name}({', '.join(names)}){example}.") from None
    bound.apply_defaults()
    return _bound(metric, bound.args, tuple(bound.kwargs.items()))


@functools.lru_cache(maxsize=4096)  # metrics compare by identity, however they were spelled
def _bound(
    metric: Metric[R], positional: tuple[object, ...], keywords: tuple[tuple[str, object], ...]
) -> Metric[R]:
    assert metric.with_arguments is not None
    made = metric.with_arguments(*positional, **dict(keywords))
    spelled = [*map(str, positional), *(f"{name}={value}" for name, value in keywords)]
    return replace(made, name=f"{metric.name}({', '.join(spelled)})", with_arguments=None)


def _parse(text: str) -> tuple[list[Any], dict[str, Any]]:
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for argument in text.split(",") if text.strip() else ():
        if not (match := _ARGUMENT.fullmatch(argument)):
            raise InputError(
                f"The argument {quoted(argument.strip())} is neither a number, such as 0.01, nor a "
                "plain word."
            )
        value = match["word"].lower() if match["word"] else _number(match["number"])
        if not (keyword := match["keyword"]):
            positional.append(value)
        elif keywords.setdefault(keyword.lower(), value) != value:
            raise InputError(f"The argument {keyword} is given twice.")
    return positional, keywords


def _number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number
