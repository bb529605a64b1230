"""What each argument may be, whatever the data, and the errors and warnings to give.

Those are scikit-learn's own classes, which its users filter and catch. They are looked up only
when needed, since importing scikit-learn takes about a second.
"""

import functools
import importlib
import inspect
import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from .._errors import InputError, UndefinedMetricWarning, listing, quoted, warn
from .._inputs.containers import is_sparse


class ParameterError(InputError, TypeError):
    """An argument has the wrong type or value. Like scikit-learn's error, it is both kinds."""


def warn_undefined(message: str) -> None:
    """Warn that a metric has no value on this data."""
    category = _import_or("sklearn.exceptions", "UndefinedMetricWarning", UndefinedMetricWarning)
    warn(message, category)


def _import_or(module: str, name: str, ours: type) -> Any:
    try:
        return getattr(importlib.import_module(module), name, ours)
    except ImportError:
        return ours


P = ParamSpec("P")
R = TypeVar("R")


class Rule(NamedTuple):
    """A test of an argument, and the words for what passes it."""

    wanted: str
    accepts: Callable[[Any], Any]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wanted}, or {other.wanted}", lambda v: self.accepts(v) or other.accepts(v)
        )


def one_of(*words: str) -> Rule:
    """The rule that an argument is one of some strings."""
    return Rule(listing(words), lambda v: isinstance(v, str) and v in words)


def _number(wanted: str, accepts: Callable[[Any], Any]) -> Rule:
    return Rule(wanted, lambda v: isinstance(v, Real) and accepts(v))


def _is_array(value: object) -> bool:
    sized = any(hasattr(value, name) for name in ("__len__", "shape", "__array__"))
    return sized and not np.isscalar(value) and not is_sparse(value)


NONE = Rule("None", lambda v: v is None)
BOOLEAN = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
TEXT = Rule("a string", lambda v: isinstance(v, str))
LABEL = Rule("a class label", lambda v: isinstance(v, Real | str | np.bool_))
AVERAGE = one_of("micro", "macro", "weighted", "samples") | NONE
WARN_0_OR_1 = one_of("warn") | _number("0 or 1", lambda v: v in (0, 1))
_NAN = _number("NaN", math.isnan)
ARRAY = Rule("a dense array or a list", _is_array)
_MATRIX = ARRAY | Rule("a sparse matrix", is_sparse)
MULTILABEL = {"y_true": _MATRIX, "y_pred": _MATRIX}

_USUAL = {
    **dict.fromkeys(["y_true", "y_pred", "y_proba", "y_score", "y1", "y2", "x", "y"], ARRAY),
    **dict.fromkeys(["labels", "sample_weight", "target_names"], ARRAY | NONE),
    **dict.fromkeys(["adjusted", "drop_intermediate", "normalize", "output_dict"], BOOLEAN),
    "average": one_of("binary") | AVERAGE,
    "beta": _number("a number, 0 or more", lambda v: v >= 0),
    "digits": _number("a whole number, 0 or more", lambda v: v >= 0 and isinstance(v, Integral)),
    "k": _number("a whole number, 1 or more", lambda v: v >= 1 and isinstance(v, Integral)),
    "max_fpr": _number("a share above 0 and up to 1", lambda v: 0 < v <= 1) | NONE,
    "multi_class": one_of("raise", "ovr", "ovo"),
    "pos_label": LABEL | NONE,
    "replace_undefined_by": _number("a number from -1 to 1", lambda v: -1 <= v <= 1) | _NAN,
    "scale_by_half": BOOLEAN | one_of("auto"),
    "warn_for": Rule("a list, tuple or set", lambda v: isinstance(v, list | tuple | set)),
    "weights": one_of("linear", "quadratic") | NONE,
    "zero_division": WARN_0_OR_1 | _NAN,
}


def checked(**unusual: Rule) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Check a function's arguments by their names, with some rules of its own."""
    rules = _USUAL | unusual

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checking(*args: P.args, **kwargs: P.kwargs) -> R:
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                if not rules[name].accepts(value):
                    module = "sklearn.utils._param_validation"
                    error = _import_or(module, "InvalidParameterError", ParameterError)
                    raise error(f"`{name}` is {quoted(value)}; give {rules[name].wanted}.")
            return function(*args, **kwargs)

        return checking

    return decorate
