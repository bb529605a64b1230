"""The confusion matrix as a kind of result: its metrics, in the order of a report."""

import functools
from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller, truediv
from typing import get_args

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.kind import Extras, Kind, Saving
from .._core.metric import Metric, Scope
from .._plain import Json
from . import columns, drawing, intervals, replicates, saving
from .formulas import PROPORTIONS, SYNONYMS, Counts, KappaWeights, Proportion, f_measure
from .groups import read_groups
from .interval_columns import interval_column
from .result import Confusion
from .view import VIEW

MAX_LISTED_CLASSES = 2000

_AVERAGED = (*SYNONYMS, *(name for name in PROPORTIONS if name != "prevalence"), "f1")
_LISTED_INTERVALS = ("users_accuracy", "producers_accuracy", "precision", "recall", "specificity")
_CLASS_TITLES = {
    "users_accuracy": "User's",
    "producers_accuracy": "Producer's",
    "specificity": "Specificity",
    "f1": "F1",
    "iou": "IoU",
}
DISAGREEMENT_TITLES = {
    "quantity": "Quantity disagreement",
    "allocation": "Allocation disagreement",
    "exchange": "",
    "shift": "",
}


def _overall(
    name: str, title: str, value: Callable[[Confusion], float] | None = None
) -> Metric[Confusion]:
    formula = columns.OVERALL.get(name)
    metric: Metric[Confusion] = Metric(name, value or methodcaller(name), title)
    return metric if formula is None else replace(metric, column=lambda some, _: formula(some))


def _share(name: str, title: str, *, listed: bool = True) -> Metric[Confusion]:
    formula = functools.partial(intervals.of_share, name)
    return replace(_overall(name, title), formula=formula, lists_formula=listed)


def _disagreement(part: str, title: str) -> Metric[Confusion]:
    return _overall(part, title, lambda cm: getattr(cm.disagreement(), part))


def _formula(name: str) -> Proportion:
    return f_measure(1) if name == "f1" else PROPORTIONS[SYNONYMS.get(name, name)]


def _average(average: str, name: str) -> Metric[Confusion]:
    return Metric(
        f"{average}.{name}",
        methodcaller(name, average=average),
        scope=Scope.AVERAGE,
        column=lambda some, _: some.average(average, _formula(name)),
    )


def _by_class(name: str) -> Metric[Confusion]:
    is_proportion = SYNONYMS.get(name, name) in PROPORTIONS
    return Metric(
        name,
        lambda cm: getattr(cm, name)().tolist(),
        _CLASS_TITLES.get(name, ""),
        Scope.CLASS,
        functools.partial(intervals.of_share, name) if is_proportion else None,
        lists_formula=name in _LISTED_INTERVALS,
        column=lambda some, label: some.of_class(label, lambda c: truediv(*_formula(name)(c))),
    )


def _tally(name: str, *parts: str) -> Metric[Confusion]:
    def total(counts: Counts) -> Array:
        return np.asarray(sum(getattr(counts, part) for part in parts))

    def masses(cm: Confusion) -> list[float]:
        return list(map(int if cm._cells.masses.dtype.kind == "i" else float, total(cm._counts)))

    return Metric(
        name,
        masses,
        scope=Scope.CLASS,
        is_listed=lambda _: False,
        column=lambda some, x: some.of_class(x, total),
    )


METRICS: tuple[Metric[Confusion], ...] = (
    _share("accuracy", "Overall accuracy"),
    _share("error_rate", "Error rate", listed=False),
    _overall("expected_accuracy", "Chance agreement (Pe)"),
    replace(_overall("kappa", "Kappa"), formula=functools.partial(intervals.of_kappa, None)),
    _overall("mcc", "MCC"),
    _overall("balanced_accuracy", "Balanced accuracy"),
    *(_disagreement(part, title) for part, title in DISAGREEMENT_TITLES.items()),
    *(_average(how, name) for how in ("macro", "micro", "weighted") for name in _AVERAGED),
    *map(_by_class, (*_AVERAGED, "prevalence")),
    *(_tally(name, name) for name in Counts._fields),
    _tally("support", "tp", "fn"),
    _tally("predicted", "tp", "fp"),
)


def _head(cm: Confusion) -> Json:
    listed = len(cm.labels) <= MAX_LISTED_CLASSES
    return {"labels": cm.labels, "rows": "true", "matrix": cm.matrix if listed else None}


_WEIGHTED_KAPPAS: dict[KappaWeights, Metric[Confusion]] = {
    weights: Metric(
        f"kappa_{weights}",
        methodcaller("kappa", weights),
        f"Kappa, {weights} weights",
        formula=functools.partial(intervals.of_kappa, weights),
    )
    for weights in get_args(get_args(KappaWeights)[0])
}


def _extras(kappa_weights: KappaWeights) -> Extras[Confusion]:
    return Extras() if kappa_weights is None else Extras((_WEIGHTED_KAPPAS[kappa_weights],))


CONFUSION: Kind[Confusion] = Kind(
    name="confusion",
    noun="a confusion matrix",
    metrics=METRICS,
    on_request=tuple(_WEIGHTED_KAPPAS.values()),
    resample=replicates.resample,
    interval_column=interval_column,
    head=_head,
    classes=lambda cm: cm._legend.entries(),
    view=VIEW,
    plots={
        "matrix": drawing.matrix,
        "normalized": drawing.normalized,
        "accuracy": drawing.accuracy,
    },
    main_plots=("matrix", "accuracy"),
    page_plots=("normalized",),
    saving=Saving(saving.write, saving.read, read_groups),
    options=("kappa_weights",),
    extras=_extras,
)
