"""The confusion matrix as a kind of result: its metrics, in the order of a report."""

import functools
from operator import methodcaller

from .._core.kind import Extras, Kind, Saving
from .._core.metric import Confidence, Metric, Scope
from .._estimate import Estimate
from .._inputs.labels import Label
from .._plain import Json
from . import drawing, saving
from .formulas import PROPORTIONS, SYNONYMS, Counts, KappaWeights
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


def _interval(
    name: str, cm: Confusion, label: Label | None, how: Confidence, weights: KappaWeights = None
) -> Estimate:
    return cm.interval(name, label, weights=weights, **how)


def _estimated(name: str, title: str, *, listed: bool = True) -> Metric[Confusion]:
    interval = functools.partial(_interval, name)
    return Metric(name, methodcaller(name), title, interval=interval, lists_interval=listed)


def _disagreement(part: str, title: str) -> Metric[Confusion]:
    return Metric(part, lambda cm: getattr(cm.disagreement(), part), title)


def _average(average: str, name: str) -> Metric[Confusion]:
    return Metric(f"{average}.{name}", methodcaller(name, average=average), scope=Scope.AVERAGE)


def _by_class(name: str) -> Metric[Confusion]:
    is_proportion = SYNONYMS.get(name, name) in PROPORTIONS
    return Metric(
        name,
        lambda cm: getattr(cm, name)().tolist(),
        _CLASS_TITLES.get(name, ""),
        Scope.CLASS,
        functools.partial(_interval, name) if is_proportion else None,
        lists_interval=name in _LISTED_INTERVALS,
    )


def _tally(name: str, *parts: str) -> Metric[Confusion]:
    def masses(cm: Confusion) -> list[float]:
        number = int if cm._cells.masses.dtype.kind == "i" else float
        columns = (getattr(cm._counts, part) for part in parts)
        return [number(sum(own)) for own in zip(*columns, strict=True)]

    return Metric(name, masses, scope=Scope.CLASS)


METRICS: tuple[Metric[Confusion], ...] = (
    _estimated("accuracy", "Overall accuracy"),
    _estimated("error_rate", "Error rate", listed=False),
    Metric("expected_accuracy", Confusion.expected_accuracy, "Chance agreement (Pe)"),
    _estimated("kappa", "Kappa"),
    Metric("mcc", Confusion.mcc, "MCC"),
    Metric("balanced_accuracy", Confusion.balanced_accuracy, "Balanced accuracy"),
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


def _extras(kappa_weights: KappaWeights) -> Extras[Confusion]:
    if kappa_weights is None:
        return Extras()
    weighted: Metric[Confusion] = Metric(
        f"kappa_{kappa_weights}",
        lambda cm: cm.kappa(kappa_weights),
        f"Kappa, {kappa_weights} weights",
        interval=functools.partial(_interval, "kappa", weights=kappa_weights),
    )
    return Extras((weighted,))


CONFUSION: Kind[Confusion] = Kind(
    name="confusion",
    noun="a confusion matrix",
    metrics=METRICS,
    head=_head,
    classes=lambda cm: cm._legend.entries(),
    view=VIEW,
    plots={
        "matrix": drawing.matrix,
        "normalized": drawing.normalized,
        "accuracy": drawing.accuracy,
    },
    main_plots=("matrix", "accuracy"),
    saving=Saving(saving.write, saving.read),
    options=("kappa_weights",),
    extras=_extras,
)
